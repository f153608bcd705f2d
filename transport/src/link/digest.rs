//! What stands for grains and a pillar on a metered link, when the other side may have them already.

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};
use sylvite_common::Packed;

/// Each side makes it from what it has at that moment. None is stored, since a pillar's would let a secret be guessed.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Digest(Bytes);

/// Part of a request for the pillar.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Digests {
    /// In place of the request's grains, which are then nil.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub grains: Option<Digest>,
    /// Of the one that the minion holds.
    pub pillar: Digest,
}

/// Why the pillar of an answer is nil.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Omitted {
    /// It has been compiled, and has the request's digest.
    Unchanged,
    /// The master has no grains of that digest, so the minion is to ask again with them.
    NeedsGrains,
}

impl Digest {
    pub fn of(value: &Packed) -> Self {
        // Writing bytes to memory cannot fail.
        Self(Bytes::copy_from_slice(&Sha256::digest(rmp_serde::to_vec(value).unwrap_or_default())))
    }
}

impl std::fmt::Debug for Digest {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Digest")
    }
}
