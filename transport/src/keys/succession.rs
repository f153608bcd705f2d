//! Statements by which each key of a node names the one that follows it.

use std::path::Path;

use aws_lc_rs::signature::{RSA_PSS_2048_8192_SHA256, UnparsedPublicKey};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use rsa::pkcs8::SubjectPublicKeyInfoRef;
use rustls::SignatureScheme;
use serde::{Deserialize, Serialize};
use sylvite_common::files;

use super::{KeyError, KeyPair, PublicKey, pem_lines, read_pem};

const HEADER: &str = "sylvite-succession 1";

/// As many as fit in one greeting and one key file, with keys of the largest size.
const MAX_STATEMENTS: usize = 20;

/// Oldest first. The last one names the key that the node has now, which is not in here.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Succession(Vec<Statement>);

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Statement {
    key: Bytes,
    signature: Bytes,
}

/// What a key signs for. A statement for one is worth nothing for the other.
#[derive(Clone, Copy)]
pub enum Office {
    Master,
    Minion,
}

/// A key that a peer holds, and those that have handed over to it, newest first.
#[derive(Clone)]
pub struct Lineage {
    pub key: PublicKey,
    pub former: Vec<PublicKey>,
}

impl Succession {
    /// The statements in the file that lead to `key`. A crash may have left one more, for a key that never came.
    pub(crate) fn load(path: &Path, key: &PublicKey, office: Office) -> Result<Self, KeyError> {
        let Some(text) = read_pem(path)? else { return Ok(Self::default()) };
        let unusable = |why| KeyError::Unusable { path: path.to_owned(), why };
        let mut lines = pem_lines(&text);
        if lines.next() != Some(HEADER) {
            return Err(unusable("it is not a succession of keys in a format that this release reads"));
        }
        let mut all: Vec<_> = lines.map(Statement::parse).collect::<Option<_>>().ok_or(unusable("it is damaged"))?;
        while all.pop_if(|last| last.signer_of(key, office).is_none()).is_some() {}
        Ok(Self(all))
    }

    pub(crate) fn save(&self, path: &Path) -> Result<(), KeyError> {
        let line =
            |it: &Statement| format!("{} {}\n", BASE64_STANDARD.encode(&it.key), BASE64_STANDARD.encode(&it.signature));
        let text = format!("{HEADER}\n{}", self.0.iter().map(line).collect::<String>());
        Ok(files::replace(path, text.as_bytes(), 0o644)?)
    }

    /// It must lead to `old`, and then leads to `new`.
    pub fn hand_over(&mut self, old: &KeyPair, new: &PublicKey, office: Office) -> Result<(), KeyError> {
        let signature = old.sign_statement(&office.words(new))?;
        self.0.push(Statement { key: Bytes::copy_from_slice(old.public().der()), signature });
        self.0.drain(..self.0.len().saturating_sub(MAX_STATEMENTS));
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Goes back from `key` for as long as the signatures hold.
    pub fn leading_to(&self, key: PublicKey, office: Office) -> Lineage {
        let mut former: Vec<PublicKey> = Vec::new();
        for statement in self.0.iter().rev().take(MAX_STATEMENTS) {
            let Some(signer) = statement.signer_of(former.last().unwrap_or(&key), office) else { break };
            former.push(signer);
        }
        Lineage { key, former }
    }
}

impl Statement {
    fn parse(line: &str) -> Option<Self> {
        let ((key, signature), decode) = (line.split_once(' ')?, |text| BASE64_STANDARD.decode(text).ok());
        Some(Self { key: decode(key)?.into(), signature: decode(signature)?.into() })
    }

    fn signer_of(&self, next: &PublicKey, office: Office) -> Option<PublicKey> {
        PublicKey::from_der(&self.key).filter(|key| key.has_stated(&office.words(next), &self.signature))
    }
}

impl KeyPair {
    pub(super) fn sign_statement(&self, words: &[u8]) -> Result<Bytes, KeyError> {
        let signature =
            self.tls.key.choose_scheme(&[SignatureScheme::RSA_PSS_SHA256]).and_then(|it| it.sign(words).ok());
        signature.map(Bytes::from).ok_or_else(|| KeyError::Generate("the present key cannot sign".into()))
    }
}

impl PublicKey {
    pub(super) fn has_stated(&self, words: &[u8], signature: &[u8]) -> bool {
        let numbers =
            SubjectPublicKeyInfoRef::try_from(self.der()).ok().and_then(|it| it.subject_public_key.as_bytes());
        numbers.is_some_and(|it| UnparsedPublicKey::new(&RSA_PSS_2048_8192_SHA256, it).verify(words, signature).is_ok())
    }
}

impl Office {
    fn words(self, next: &PublicKey) -> Vec<u8> {
        let opening: &[u8] = match self {
            Self::Master => b"sylvite: the next key of this master is\0",
            Self::Minion => b"sylvite: the next key of this minion is\0",
        };
        [opening, next.der()].concat()
    }
}

impl Lineage {
    pub fn keys(&self) -> impl Iterator<Item = &PublicKey> {
        std::iter::once(&self.key).chain(&self.former)
    }
}

impl From<PublicKey> for Lineage {
    fn from(key: PublicKey) -> Self {
        Self { key, former: Vec::new() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::keys::KeyPool;

    #[test]
    fn only_an_unbroken_line_of_signatures_counts() {
        let dir = tempfile::tempdir().unwrap();
        let pool = KeyPool::load_or_create(dir.path(), 4).unwrap();
        let [first, second, third, other] = [0, 1, 2, 3].map(|index| pool.key(index).unwrap());
        let former = |line: &Succession, key: &KeyPair, office| line.leading_to(key.public().clone(), office).former;
        let mut line = Succession::default();
        line.hand_over(&first, second.public(), Office::Master).unwrap();
        let mut spliced = line.clone();
        line.hand_over(&second, third.public(), Office::Master).unwrap();
        assert_eq!(former(&line, &third, Office::Master), [second.public().clone(), first.public().clone()]);
        assert_eq!((former(&line, &third, Office::Minion), former(&line, &other, Office::Master)), (vec![], vec![]));
        spliced.hand_over(&other, third.public(), Office::Master).unwrap();
        assert_eq!(former(&spliced, &third, Office::Master), [other.public().clone()]);

        // As after a crash between the last statement and its key, and then an editor.
        let path = dir.path().join("line");
        line.save(&path).unwrap();
        std::fs::write(&path, format!("\u{feff}{}", std::fs::read_to_string(&path).unwrap().replace('\n', " \r\n")))
            .unwrap();
        let loaded = Succession::load(&path, second.public(), Office::Master).unwrap();
        assert_eq!(former(&loaded, &second, Office::Master), [first.public().clone()]);
    }
}
