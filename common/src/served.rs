//! What a node asks of the file server above it, and the answers.

use std::sync::Arc;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::Packed;
use crate::capability::Listing;
use crate::config::HashType;

/// How much of a file is read or pushed at a time.
pub const CHUNK: usize = 512 << 10;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FileRequest {
    Options,
    Environments {
        tree: Tree,
    },
    List {
        tree: Tree,
        saltenv: String,
    },
    Find {
        tree: Tree,
        saltenv: String,
        path: String,
    },
    /// Only for content that a `Find` on the same link has named.
    Read {
        digest: Digest,
        offset: u64,
    },
    /// The parts come in order, and the file counts once `size` bytes have come.
    Push {
        name: String,
        size: u64,
        offset: u64,
        data: Bytes,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Tree {
    Files,
    /// The sources of pillar, for a region.
    Pillar,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FileAnswer {
    Options(Packed),
    Environments(Vec<String>),
    Listing(Arc<Listing>),
    Found(Found),
    /// There is no such file, or the content has to be found again.
    Absent,
    /// Empty at the end of the file.
    Data(Bytes),
    Stored,
    Failed(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Found {
    pub digest: Digest,
    /// A Salt master does not always say.
    pub size: Option<u64>,
    pub mode: u32,
}

/// The name of a content: the kind of hash, a hyphen, and the hash in hex. It is fit to name a file.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Digest(String);

impl Digest {
    pub fn new(kind: HashType, hex: &str) -> Result<Self, &'static str> {
        format!("{}-{hex}", kind.name()).try_into()
    }

    pub fn kind(&self) -> HashType {
        self.0.split('-').next().and_then(|kind| kind.parse().ok()).unwrap_or_default()
    }

    pub fn hex(&self) -> &str {
        self.0.rsplit('-').next().unwrap_or_default()
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for Digest {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let is_sound = text.split_once('-').is_some_and(|(kind, hex)| {
            kind.parse().is_ok_and(|it: HashType| it.name() == kind)
                && (32..=128).contains(&hex.len())
                && hex.bytes().all(|it| matches!(it, b'0'..=b'9' | b'a'..=b'f'))
        });
        if is_sound { Ok(Self(text)) } else { Err("it is not the hash of a file") }
    }
}
