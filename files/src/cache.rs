//! A private folder of another node's files, each under the hash of its content.
//!
//! Several processes may share it. A file gets its name only once it is whole, checked and on the disk.

use std::fs::{self, File, FileTimes, Metadata};
use std::io::{self, Seek, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, SystemTime};

use sylvite_common::files::{self, FileError, if_found};
use sylvite_common::lock;
use sylvite_common::served::{Digest, Found};

use crate::flights::Flights;
use crate::hash;

/// A file that was used this recently may be about to be read, and is kept whatever the limit.
const IN_USE: Duration = Duration::from_secs(600);

/// A use is noted no more often than this, to spare flash storage.
const NOTE_USE_EVERY: Duration = Duration::from_secs(300);

/// The least that a file counts for.
const BLOCK: u64 = 4096;

pub struct Cache {
    dir: PathBuf,
    limit: u64,
    /// What has been added since the last sweep, if there has been one.
    added: Mutex<Option<u64>>,
    pub(crate) downloads: Flights<Digest, Result<bool, String>>,
}

/// What has come of a content so far. No other process writes to it meanwhile.
pub(crate) struct Part {
    file: File,
    path: PathBuf,
    pub len: u64,
}

impl Cache {
    /// Nothing is made until there is something to keep.
    pub fn new(cachedir: &Path, limit: u64) -> Self {
        Self { dir: cachedir.join("sylvite/files"), limit, added: Mutex::default(), downloads: Flights::default() }
    }

    pub(crate) fn path(&self, digest: &Digest) -> PathBuf {
        self.dir.join(digest.as_str())
    }

    /// The content of a file of this cache.
    pub(crate) fn digest_at(&self, path: &Path) -> Option<Digest> {
        path.strip_prefix(&self.dir).ok()?.to_str()?.to_owned().try_into().ok()
    }

    pub(crate) fn holds(&self, found: &Found) -> bool {
        use_file(&self.path(&found.digest)).is_some_and(|status| found.size.is_none_or(|size| size == status.len()))
    }

    /// Waits for any other process that is fetching it. `None` if that has left nothing to do.
    pub(crate) fn begin(&self, found: &Found) -> io::Result<Option<Part>> {
        self.make_dir().map_err(|error| error.cause)?;
        let path = self.path(&found.digest).with_extension("part");
        while !self.holds(found) {
            let file = File::options().read(true).append(true).create(true).mode(0o600).open(&path)?;
            file.lock()?;
            let status = file.metadata()?;
            if if_found(fs::metadata(&path))?.is_some_and(|named| named.ino() == status.ino()) {
                return Ok(Some(Part { file, path, len: status.len() }));
            }
        }
        Ok(None)
    }

    /// Returns whether it was the content. It is dropped if not.
    pub(crate) fn finish(&self, mut part: Part, digest: &Digest) -> io::Result<bool> {
        part.file.rewind()?;
        if hash::digest(digest.kind(), &part.file)? != *digest {
            return fs::remove_file(&part.path).map(|()| false);
        }
        part.file.sync_data()?;
        fs::rename(&part.path, self.path(digest))?;
        self.count(part.len);
        Ok(true)
    }

    /// What was last noted under a key.
    pub(crate) fn note(&self, key: &[u8]) -> Option<Vec<u8>> {
        let path = self.note_path(key);
        use_file(&path).and_then(|_| fs::read(path).ok())
    }

    pub(crate) fn set_note(&self, key: &[u8], note: &[u8]) -> Result<(), FileError> {
        if self.note(key).as_deref() != Some(note) {
            self.make_dir()?;
            files::replace(&self.note_path(key), note, 0o600)?;
            self.count(note.len() as u64);
        }
        Ok(())
    }

    fn note_path(&self, key: &[u8]) -> PathBuf {
        self.dir.join(format!("note1-{}", hash::name_for(key)))
    }

    fn make_dir(&self) -> Result<(), FileError> {
        self.dir.parent().into_iter().chain([&*self.dir]).try_for_each(files::make_private_dir)
    }

    fn count(&self, bytes: u64) {
        let mut added = lock(&self.added);
        *added = added.map(|it| it + bytes.max(BLOCK)).filter(|it| *it < self.limit / 16);
        if added.is_none() {
            *added = Some(0);
            drop(added);
            self.sweep();
        }
    }

    /// Removes what has gone longest without use, until the rest fits.
    fn sweep(&self) {
        let entries = fs::read_dir(&self.dir).into_iter().flatten().flatten();
        let described =
            entries.filter_map(|it| it.metadata().ok().map(|status| (idle(&status), status.len(), it.path())));
        let mut all: Vec<_> = described.collect();
        all.sort();
        let mut total: u64 = all.iter().map(|it| it.1.max(BLOCK)).sum();
        while let Some((_, size, path)) = all.pop().filter(|it| total > self.limit && it.0 > IN_USE) {
            if let Err(cause) = if_found(fs::remove_file(&path)) {
                tracing::warn!("cannot remove {}: {cause}", path.display());
            }
            total -= size.max(BLOCK);
        }
    }
}

impl Part {
    pub fn append(&mut self, data: &[u8]) -> io::Result<()> {
        self.len += data.len() as u64;
        self.file.write_all(data)
    }
}

fn idle(status: &Metadata) -> Duration {
    let since = |time: io::Result<SystemTime>| time.ok().and_then(|it| it.elapsed().ok()).unwrap_or(Duration::MAX);
    since(status.accessed()).min(since(status.modified()))
}

/// The time of access is set by hand, since many file systems are mounted not to keep it.
fn use_file(path: &Path) -> Option<Metadata> {
    let status = fs::metadata(path).ok()?;
    if idle(&status) > NOTE_USE_EVERY {
        // At worst the file is swept early, and fetched again.
        _ = File::open(path).and_then(|file| file.set_times(FileTimes::new().set_accessed(SystemTime::now())));
    }
    Some(status)
}

#[cfg(test)]
mod limits {
    use sylvite_common::testing::up_to;

    use super::*;

    /// Whether the older of two files, which have `bytes` together, stays in a cache of 1 MiB.
    fn keeps(bytes: usize, times: FileTimes) -> bool {
        let dir = tempfile::tempdir().unwrap();
        let cache = Cache::new(dir.path(), 1 << 20);
        cache.make_dir().unwrap();
        let older = File::create(cache.dir.join("older")).unwrap();
        older.set_len(bytes as u64 - BLOCK).and_then(|()| older.set_times(times)).unwrap();
        cache.set_note(b"a", b"b").unwrap();
        cache.dir.join("older").exists()
    }

    #[test]
    fn what_is_kept() {
        let long_ago = FileTimes::new().set_accessed(SystemTime::UNIX_EPOCH).set_modified(SystemTime::UNIX_EPOCH);
        up_to(1 << 20, |n| keeps(n, long_ago));
        crate::tests::limits::at_age(10 * 60, |times| keeps(2 << 20, times));
    }
}
