//! A public key, as a line of `authorized_keys` has it.

use std::fmt;

use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD};
use sha2::Digest;
use sylvite_common::function::{FromArg, Result};
use sylvite_common::{Map, Value, map};

use crate::system::words::{Line, join};

#[derive(Clone, PartialEq)]
pub struct Key {
    /// With commas between them.
    pub options: String,
    pub enc: String,
    pub key: String,
    pub comment: String,
}

/// A type of key, by OpenSSH's name for it.
#[derive(Clone)]
pub struct Enc(pub String);

/// An `options` argument, as its line has it.
#[derive(Clone)]
pub struct Options(pub String);

/// A `fingerprint_hash_type` argument.
#[derive(Clone, Copy)]
pub struct Hash(fn(&[u8]) -> Vec<u8>);

impl Key {
    /// `None` for a comment, and for any other line that has no key.
    pub fn parse(line: &str) -> Option<Self> {
        let line = Some(line.trim()).filter(|it| !it.starts_with('#'))?;
        let mut starts = [0].into_iter().chain(unquoted(line, &[' ', '\t']).map(|at| at + 1));
        let start = starts.find(|at| is_type(line[*at..].split_whitespace().next().unwrap_or_default()))?;
        let (enc, rest) = line[start..].trim_start().split_once([' ', '\t'])?;
        let (key, comment) = key_and_comment(rest);
        let options = line[..start].trim_end().to_owned();
        is_valid(key).then(|| Self { options, enc: enc.into(), key: key.into(), comment: comment.into() })
    }

    pub fn describe(&self, hash: Hash) -> Map {
        let ends: Vec<usize> = unquoted(&self.options, &[',']).chain([self.options.len()]).collect();
        let starts = [0].into_iter().chain(ends.iter().map(|at| at + 1));
        let options = starts.zip(&ends).map(|(start, end)| &self.options[start..*end]).filter(|it| !it.is_empty());
        map! {
            "enc" => &self.enc,
            "comment" => &self.comment,
            "options" => options.collect::<Value>(),
            "fingerprint" => hash.fingerprint(&self.key),
        }
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { options, enc, key, comment } = self;
        write!(f, "{options}{}{enc} {key} {comment}", if options.is_empty() { "" } else { " " })
    }
}

impl Hash {
    pub const SHA256: Self = Self(|key| sha2::Sha256::digest(key).to_vec());

    /// In pairs of hex digits.
    pub fn fingerprint(self, key: &str) -> String {
        join(self.0(&BASE64_STANDARD.decode(key).unwrap_or_default()).iter().map(|byte| format!("{byte:02x}")), ":")
    }

    /// The fingerprint may also be as OpenSSH shows it.
    pub fn matches(self, key: &str, fingerprint: &str) -> bool {
        let Some(digest) = fingerprint.strip_prefix("SHA256:") else {
            return self.fingerprint(key).eq_ignore_ascii_case(fingerprint);
        };
        let key = BASE64_STANDARD.decode(key).unwrap_or_default();
        BASE64_STANDARD_NO_PAD.encode(sha2::Sha256::digest(key)) == digest.trim_end_matches('=')
    }
}

impl FromArg for Hash {
    fn from_arg(value: Value) -> Result<Self, String> {
        Ok(Self(match Option::<String>::from_arg(value)?.unwrap_or_default().to_lowercase().as_str() {
            "md5" => |key| md5::Md5::digest(key).to_vec(),
            "sha1" => |key| sha1::Sha1::digest(key).to_vec(),
            "sha256" | "" => Self::SHA256.0,
            "sha384" => |key| sha2::Sha384::digest(key).to_vec(),
            "sha512" => |key| sha2::Sha512::digest(key).to_vec(),
            other => return Err(format!("must be md5, sha1, sha256, sha384 or sha512, not '{other}'")),
        }))
    }
}

impl FromArg for Enc {
    fn from_arg(value: Value) -> Result<Self, String> {
        let name = match &*String::from_arg(value)? {
            "r" | "rsa" => "ssh-rsa".into(),
            "d" | "dsa" | "dss" => "ssh-dss".into(),
            "e" | "ecdsa" => "ecdsa-sha2-nistp256".into(),
            "ed25519" => "ssh-ed25519".into(),
            name if is_type(name) => name.into(),
            name => return Err(format!("is no type of key: '{}'", name.escape_debug())),
        };
        Ok(Self(name))
    }
}

impl FromArg for Options {
    fn from_arg(value: Value) -> Result<Self, String> {
        let items = Vec::<Option<Line>>::from_arg(value)?;
        let options = join(items.iter().flatten().map(|it| it.trim()).filter(|it| !it.is_empty()), ",");
        // With a space after them, the first that is outside quotes must be that one.
        match unquoted(&format!("{options} "), &[' ', '\t']).next() == Some(options.len()) {
            true => Ok(Self(options)),
            false => Err("must close its quotes, and have no space outside them".into()),
        }
    }
}

pub fn key_and_comment(text: &str) -> (&str, &str) {
    let (key, comment) = text.trim().split_once([' ', '\t']).unwrap_or((text.trim(), ""));
    (key, comment.trim_start())
}

pub fn is_valid(key: &str) -> bool {
    !key.is_empty() && BASE64_STANDARD.decode(key).is_ok()
}

fn is_type(word: &str) -> bool {
    ["ssh-", "ecdsa-", "sk-", "rsa-sha2-"].iter().any(|start| word.starts_with(start))
        && word.chars().all(|it| it.is_ascii_alphanumeric() || "@.-".contains(it))
}

/// Where these characters are, outside double quotes.
fn unquoted(text: &str, wanted: &[char]) -> impl Iterator<Item = usize> {
    let (mut is_quoted, mut before) = (false, ' ');
    text.char_indices().filter_map(move |(at, character)| {
        is_quoted ^= character == '"' && before != '\\';
        before = character;
        (!is_quoted && wanted.contains(&character)).then_some(at)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_key_after_any_options() {
        let check = |line, expected: Option<&str>| {
            let found = Key::parse(line).map(|it| [it.options, it.enc, it.key, it.comment].join("|"));
            assert_eq!(found.as_deref(), expected, "{line}");
        };
        check("ssh-rsa AAAA", Some("|ssh-rsa|AAAA|"));
        check(" no-pty  ssh-ed25519\tAAAA  two words \r", Some("no-pty|ssh-ed25519|AAAA|two words"));
        check(r#"command="x \" ssh-rsa BBBB" ssh-dss AAAA é"#, Some(r#"command="x \" ssh-rsa BBBB"|ssh-dss|AAAA|é"#));
        for line in ["# ssh-rsa AAAA", "ssh-rsa", "ssh-rsa A!AA", "", "command=\"x ssh-rsa AAAA"] {
            check(line, None);
        }
    }
}

#[cfg(test)]
mod fuzz {
    use sylvite_fuzz::Fuzz;

    use super::*;

    #[test]
    fn an_authorized_key_is_read_as_it_is_written() {
        Fuzz::new(["command=\"a \\\"é, ssh-rsa b\",no-pty ssh-ed25519 QUJD ann@a b", "ecdsa-sha2-nistp256\tQQ=="])
            .text(|line| {
                let Some(key) = Key::parse(line) else { return false };
                assert!(Key::parse(&key.to_string()).is_some_and(|again| again.key == key.key));
                !key.describe(Hash::SHA256).is_empty()
            });
    }
}
