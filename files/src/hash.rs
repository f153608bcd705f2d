//! The hashes of files, and a memory of them.

use std::collections::HashMap;
use std::fs::{File, Metadata};
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::sync::Mutex;
use std::time::SystemTime;

use sylvite_common::config::HashType;
use sylvite_common::served::Digest;
use sylvite_common::{hex, lock};

use crate::blocking;
use crate::flights::Flights;

/// Some file systems keep times to two seconds. A file that changed more recently could change again unseen.
const SETTLED_SECONDS: i64 = 3;

const MAX_REMEMBERED: usize = 200_000;

pub fn digest(kind: HashType, content: impl Read) -> io::Result<Digest> {
    let hash = match kind {
        HashType::Md5 => hash::<md5::Md5>(content),
        HashType::Sha1 => hash::<sha1::Sha1>(content),
        HashType::Sha224 => hash::<sha2::Sha224>(content),
        HashType::Sha256 => hash::<sha2::Sha256>(content),
        HashType::Sha384 => hash::<sha2::Sha384>(content),
        HashType::Sha512 => hash::<sha2::Sha512>(content),
    };
    Digest::new(kind, &hex(&hash?)).map_err(io::Error::other)
}

/// A file's name that stands for a key of any form.
pub(crate) fn name_for(key: &[u8]) -> String {
    hex(&<sha2::Sha256 as sha2::Digest>::digest(key))
}

fn hash<H: sha2::Digest>(mut content: impl Read) -> io::Result<Vec<u8>> {
    let (mut hasher, mut buffer) = (H::new(), vec![0; 64 << 10]);
    loop {
        match content.read(&mut buffer) {
            Ok(0) => return Ok(hasher.finalize().to_vec()),
            Ok(read) => hasher.update(&buffer[..read]),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
}

/// Tells one version of a file from the next. No program can set the time of a change, as it can `mtime`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Stamp {
    file: (u64, u64),
    size: u64,
    changed: (i64, i64),
}

impl Stamp {
    fn of(status: &Metadata) -> Self {
        Self { file: (status.dev(), status.ino()), size: status.size(), changed: (status.ctime(), status.ctime_nsec()) }
    }
}

/// Hashes each version of a file once, however many ask.
#[derive(Default)]
pub(crate) struct Hashes {
    known: Mutex<HashMap<(Stamp, u8), Digest>>,
    flights: Flights<(Stamp, u8), Result<Digest, String>>,
}

impl Hashes {
    /// `status` is the open file's own.
    pub async fn of(&self, file: File, status: &Metadata, kind: HashType) -> Result<Digest, String> {
        let key = (Stamp::of(status), kind as u8);
        let known = || lock(&self.known).get(&key).cloned();
        let work = async {
            if let Some(digest) = known() {
                return Ok(digest);
            }
            let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs() as i64;
            let read = move || io::Result::Ok((digest(kind, (&file).take(key.0.size))?, Stamp::of(&file.metadata()?)));
            let (digest, after) = blocking(move || read().map_err(|cause| cause.to_string())).await?;
            if after == key.0 && now.saturating_sub(after.changed.0) >= SETTLED_SECONDS {
                let mut known = lock(&self.known);
                if known.len() >= MAX_REMEMBERED {
                    known.clear();
                }
                known.insert(key, digest.clone());
            }
            Ok(digest)
        };
        match known() {
            Some(digest) => Ok(digest),
            None => self.flights.run(key, work).await,
        }
    }
}
