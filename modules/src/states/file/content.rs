//! What a file is to hold, and how that differs from what it does.

use std::fs::Metadata;
use std::io::{self, Read, Seek};

use sylvite_common::function::Result;

use crate::file::source::Found;
use crate::file::spot::{Failing, Spot};
use crate::file::{diff, text};

/// A larger file gets no diff, which would swamp the job's return.
const MAX_DIFFED: u64 = 4 << 20;
const CHUNK: u64 = 256 << 10;

pub enum Content {
    Given(Vec<u8>),
    /// A source's template gave it.
    Rendered(String),
    /// It may be larger than memory.
    Source(Found),
}

impl Content {
    pub fn is_sourced(&self) -> bool {
        !matches!(self, Self::Given(_))
    }

    /// With its length.
    pub fn open(&self) -> Result<(Box<dyn Read + '_>, u64)> {
        match self {
            Self::Given(bytes) => Ok((Box::new(&bytes[..]), bytes.len() as u64)),
            Self::Rendered(text) => Ok((Box::new(text.as_bytes()), text.len() as u64)),
            Self::Source(found) => {
                let file = found.open()?;
                let length = file.metadata().or_cannot("read", found.url.as_ref())?.len();
                Ok((Box::new(file), length))
            }
        }
    }

    /// `None` if the file holds just this. `mask` stands in for a diff that is not to be shown.
    pub fn diff(&self, spot: &Spot, metadata: &Metadata, mask: Option<&str>) -> Result<Option<String>> {
        let (mut old, (mut new, length)) = (spot.open()?, self.open()?);
        if metadata.len() == length && are_same(&mut old, &mut new).or_cannot("compare", &spot.path)? {
            return Ok(None);
        } else if mask.is_some() {
            return Ok(mask.map(String::from));
        }
        let (mut new, _) = self.open()?;
        let both = old.rewind().and_then(|()| Ok((start(&mut old, MAX_DIFFED + 1)?, start(&mut new, MAX_DIFFED + 1)?)));
        let (old, new) = both.or_cannot("compare", &spot.path)?;
        Ok(Some(match (text::is_text(&old), text::is_text(&new)) {
            (false, false) => "Replace binary file".into(),
            (false, true) => "Replace binary file with text file".into(),
            (true, false) => "Replace text file with binary file".into(),
            _ if old.len().max(new.len()) as u64 > MAX_DIFFED => "Replace large text file".into(),
            _ => diff::unified(&decode(&old), &decode(&new)),
        }))
    }
}

fn are_same(old: &mut dyn Read, new: &mut dyn Read) -> io::Result<bool> {
    loop {
        let (a, b) = (start(old, CHUNK)?, start(new, CHUNK)?);
        if a != b || (a.len() as u64) < CHUNK {
            return Ok(a == b);
        }
    }
}

fn start(content: &mut dyn Read, length: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(8 << 10);
    content.take(length).read_to_end(&mut bytes).map(|_| bytes)
}

/// A line that is not UTF-8 is taken for Latin-1.
fn decode(bytes: &[u8]) -> String {
    let line = |line: &[u8]| {
        str::from_utf8(line).map_or_else(|_| line.iter().map(|it| char::from(*it)).collect(), String::from)
    };
    bytes.split_inclusive(|byte| *byte == b'\n').map(line).collect()
}
