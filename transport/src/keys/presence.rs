//! A minion's word, by its key, that it can be reached by the way that a challenge came.

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use sylvite_common::MinionId;
use sylvite_topology::KeyMark;

use super::{KeyError, KeyPair, PublicKey};

/// Room for a key and a signature of the largest size.
const MAX_BYTES: usize = 2200;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Challenge([u8; 32]);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Presence {
    pub id: MinionId,
    key: Bytes,
    signature: Bytes,
}

impl Challenge {
    pub fn new() -> Option<Self> {
        let mut random = [0; 32];
        aws_lc_rs::rand::fill(&mut random).ok().map(|()| Self(random))
    }

    pub fn answer(&self, id: &MinionId, key: &KeyPair) -> Result<Presence, KeyError> {
        let key = key.latest()?.0;
        let signature = key.sign_statement(&self.words(id))?;
        Ok(Presence { id: id.clone(), key: Bytes::copy_from_slice(key.public().der()), signature })
    }

    /// The key that has signed it, if one has.
    pub fn signer(&self, Presence { id, key, signature }: &Presence) -> Option<KeyMark> {
        PublicKey::from_der(key).filter(|key| key.has_stated(&self.words(id), signature)).map(|key| key.mark())
    }

    fn words(&self, id: &MinionId) -> Vec<u8> {
        [b"sylvite: this minion is here\0", &self.0[..], id.as_str().as_bytes()].concat()
    }
}

impl Presence {
    pub fn is_small(&self) -> bool {
        self.key.len() + self.signature.len() <= MAX_BYTES
    }
}

impl PublicKey {
    pub fn mark(&self) -> KeyMark {
        let digest = Sha256::digest(self.der());
        let (words, _) = digest.as_chunks();
        KeyMark([u64::from_be_bytes(words[0]), u64::from_be_bytes(words[1])])
    }
}
