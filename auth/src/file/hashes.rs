//! Whether what a file stores is the hash of a password.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use md5::{Digest, Md5};
use sha_crypt::{PasswordVerifier, ShaCrypt};
use sha1::Sha1;
use sha2::{Sha256, Sha512};
use sylvite_common::config::PasswordHash;
use sylvite_common::hex;

use super::md5_crypt::md5_crypt;
use crate::support::same_secret;

/// The most that `htpasswd` writes.
const MAX_BCRYPT_COST: u32 = 17;
const MAX_ROUNDS: u32 = 10_000_000;
const TOO_COSTLY: &str = "the hash would take too long to check";

pub fn is_hex_digest(hash: PasswordHash, text: &str, stored: &str) -> bool {
    let digest = match hash {
        PasswordHash::Plain => return false,
        PasswordHash::Md5 => Md5::digest(text).to_vec(),
        PasswordHash::Sha256 => Sha256::digest(text).to_vec(),
        PasswordHash::Sha512 => Sha512::digest(text).to_vec(),
    };
    same_secret(&hex(&digest), &stored.to_ascii_lowercase())
}

/// What is not known as a hash is not taken for a plain password, or reading the file would be enough to log in.
pub fn is_apache_hash(password: &str, stored: &str) -> Result<bool, &'static str> {
    if let Some(digest) = stored.strip_prefix("{SHA}") {
        return Ok(same_secret(&STANDARD.encode(Sha1::digest(password)), digest));
    }
    let exceeds = |number: &str, most| number.parse::<u32>().is_ok_and(|number| number > most);
    match stored.split('$').collect::<Vec<_>>()[..] {
        ["", "2a" | "2b" | "2y", cost, _] if exceeds(cost, MAX_BCRYPT_COST) => Err(TOO_COSTLY),
        ["", "2a" | "2b" | "2y", _, _] => bcrypt::verify(password, stored).map_err(|_| "the bcrypt hash is damaged"),
        ["", "5" | "6", rounds, _, _] if exceeds(rounds.trim_start_matches("rounds="), MAX_ROUNDS) => Err(TOO_COSTLY),
        ["", "5" | "6", ..] => Ok(ShaCrypt::default().verify_password(password.as_bytes(), stored).is_ok()),
        ["", id @ ("apr1" | "1"), salt, digest] => Ok(same_secret(&md5_crypt(id, password, salt), digest)),
        _ => Err("the hash is of no supported kind; set the password again with `htpasswd -B`"),
    }
}
