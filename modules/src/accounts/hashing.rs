//! Password hashes as crypt(3) writes them.

use sha_crypt::{Params, sha256_crypt, sha512_crypt};
use sylvite_common::function::{Error, Result};

const DIGITS: &[u8; 64] = b"./0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
const SALT_LENGTH: usize = 16;

/// The work grows with the square of the length. libxcrypt has the same limit.
const MAX_PASSWORD: usize = 511;
const MAX_ROUNDS: u32 = 10_000_000;

#[derive(Clone, Copy)]
pub enum Scheme {
    Sha256,
    Sha512,
}

impl Scheme {
    /// `setting` is a salt, perhaps after `rounds=N$`. Without one the salt is random.
    pub fn hash(self, password: &str, setting: Option<&str>) -> Result<String> {
        if password.len() > MAX_PASSWORD {
            return Err(Error::Invocation(format!("A password may have at most {MAX_PASSWORD} bytes")));
        }
        let setting = setting.map_or_else(random_salt, |it| Ok(it.to_owned()))?;
        let (rounds, salt) = setting.split_at(setting.rfind('$').map_or(0, |at| at + 1));

        let Some(params) = params(rounds).filter(|_| salt.bytes().all(|byte| DIGITS.contains(&byte))) else {
            let rule =
                format!("letters, digits, '.' and '/', perhaps after rounds=N$ with N from 1000 to {MAX_ROUNDS}");
            return Err(Error::Invocation(format!("A salt must be {rule}")));
        };
        let salt = &salt[..salt.len().min(SALT_LENGTH)];
        let (id, digest) = match self {
            Self::Sha256 => (5, encode(&sha256_crypt(password.as_bytes(), salt.as_bytes(), params), 2)),
            Self::Sha512 => (6, encode(&sha512_crypt(password.as_bytes(), salt.as_bytes(), params), 1)),
        };
        Ok(format!("${id}${rounds}{salt}${digest}"))
    }
}

/// `stored` itself if that is a hash of the password, and otherwise a new one.
pub fn hash_like(password: &str, stored: &str) -> Result<String> {
    let is_hash = |(id, scheme): (&str, Scheme)| {
        let setting = stored.strip_prefix(id).and_then(|rest| rest.rsplit_once('$'));
        setting.is_some_and(|(setting, _)| scheme.hash(password, Some(setting)).is_ok_and(|it| it == stored))
    };
    match [("$5$", Scheme::Sha256), ("$6$", Scheme::Sha512)].into_iter().any(is_hash) {
        true => Ok(stored.to_owned()),
        false => Scheme::Sha512.hash(password, None),
    }
}

pub fn random_bytes<const N: usize>() -> Result<[u8; N]> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).map_err(|why| format!("Cannot get random bytes: {why}"))?;
    Ok(bytes)
}

fn random_salt() -> Result<String> {
    Ok(random_bytes::<SALT_LENGTH>()?.iter().map(|byte| char::from(DIGITS[usize::from(byte % 64)])).collect())
}

/// The crate's own encoder takes no salt as text. Each group has one byte from each third of the digest, and starts
/// `turn` thirds further on than the group before.
fn encode(digest: &[u8], turn: usize) -> String {
    let third = digest.len() / 3;
    let groups = (0..third).map(|at| (0..3).map(|step| digest[at + (at * turn + step) % 3 * third]).collect());
    let rest: Vec<u8> = digest[3 * third..].iter().rev().copied().collect();
    let digits = |group: Vec<u8>| {
        let number = group.iter().fold(0, |number, byte| number << 8 | usize::from(*byte));
        (0..=group.len()).map(move |place| char::from(DIGITS[number >> (6 * place) & 63]))
    };
    groups.chain([rest]).flat_map(digits).collect()
}

fn params(rounds: &str) -> Option<Params> {
    let count = match rounds {
        "" => Some(Params::RECOMMENDED_ROUNDS),
        _ => rounds.strip_prefix("rounds=").and_then(|it| it.trim_end_matches('$').parse().ok()),
    };
    count.filter(|it| *it <= MAX_ROUNDS).and_then(|it| Params::new(it).ok())
}

#[cfg(test)]
mod limits {

    use super::*;

    #[test]
    fn rounds() {
        let is_taken = |count: u32| params(&format!("rounds={count}$")).is_some();
        assert_eq!([999, 1000, 10_000_000, 10_000_001].map(is_taken), [false, true, true, false]);
    }
}
