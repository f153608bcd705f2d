//! The forms in which PostgreSQL keeps a password.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hmac::{Hmac, KeyInit, Mac};
use md5::Md5;
use sha2::{Digest, Sha256};
use sylvite_common::function::{FromArg, Result};
use sylvite_common::{Value, hex};

const SCRAM: &str = "SCRAM-SHA-256$";

/// PostgreSQL's default, and the most that is spent on checking a password.
const ROUNDS: u32 = 4096;
const MAX_ROUNDS: u32 = 1_000_000;

/// The argument `encrypted`. The server has kept no password in the clear since its version 10, so False leaves the
/// choice to it.
#[derive(Clone, Copy, PartialEq)]
pub enum Method {
    Servers,
    Md5,
    Scram,
}

impl FromArg for Method {
    fn from_arg(value: Value) -> Result<Self, String> {
        match value.py_str().as_str() {
            "False" => Ok(Self::Servers),
            "True" | "md5" => Ok(Self::Md5),
            "scram-sha-256" => Ok(Self::Scram),
            _ => Err("must be md5, scram-sha-256 or False".into()),
        }
    }
}

/// What to give the server.
pub fn hashed(role: &str, password: &str, method: Option<Method>) -> Result<String> {
    let mut salt = [0; 16];
    getrandom::fill(&mut salt).map_err(|why| format!("Cannot make a salt: {why}"))?;
    Ok(match method.unwrap_or(Method::Md5) {
        _ if is_hash(password) => password.into(),
        Method::Servers => password.into(),
        Method::Md5 => md5(role, password),
        Method::Scram => scram(password, &salt, ROUNDS).ok_or("Cannot hash the password")?,
    })
}

/// Without a method, either form will do: an unchanged password is never stored again in a weaker one.
pub fn is_kept(role: &str, password: &str, kept: &str, method: Option<Method>) -> bool {
    let again = || {
        let (rounds, salt) = kept.strip_prefix(SCRAM)?.split_once('$')?.0.split_once(':')?;
        scram(password, &STANDARD.decode(salt).ok()?, rounds.parse().ok().filter(|it| *it <= MAX_ROUNDS)?)
    };
    (is_hash(password) && kept == password)
        || (method != Some(Method::Scram) && kept == md5(role, password))
        || (method != Some(Method::Md5) && again().is_some_and(|it| it == kept))
}

fn is_hash(text: &str) -> bool {
    let is_md5 = |digits: &str| digits.len() == 32 && digits.bytes().all(|it| it.is_ascii_hexdigit());
    text.starts_with(SCRAM) || text.strip_prefix("md5").is_some_and(is_md5)
}

fn md5(role: &str, password: &str) -> String {
    format!("md5{}", hex(&Md5::digest(format!("{password}{role}"))))
}

/// RFC 5802's stored key and server key. Like the server, it takes a password that SASLprep refuses as it is.
fn scram(password: &str, salt: &[u8], rounds: u32) -> Option<String> {
    let password = stringprep::saslprep(password).unwrap_or(password.into());
    let salted = pbkdf2::pbkdf2_hmac_array::<Sha256, 32>(password.as_bytes(), salt, rounds);
    let key =
        |label: &str| Some(Hmac::<Sha256>::new_from_slice(&salted).ok()?.chain_update(label).finalize().into_bytes());
    let (stored, server) = (STANDARD.encode(Sha256::digest(key("Client Key")?)), STANDARD.encode(key("Server Key")?));
    Some(format!("{SCRAM}{rounds}:{}${stored}:{server}", STANDARD.encode(salt)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_password_is_normalised_before_it_is_hashed() {
        let hash = |password| scram(password, b"salt", 1);
        for (written, meant) in [("a\u{a0}b", "a b"), ("\u{fb01}t", "fit"), ("e\u{301}", "\u{e9}"), ("a\u{ad}b", "ab")]
        {
            assert_eq!(hash(written), hash(meant), "{written:?}");
        }
        assert_ne!(hash("a\u{a0}b\u{7}"), hash("a b\u{7}"));
    }
}
