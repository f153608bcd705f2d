//! Hashes and reads the files that a master serves, off the threads of its sessions.

use std::fs::{self, File, Metadata};
use std::io::{self, Read, Seek, SeekFrom};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use nix::fcntl::OFlag;
use sylvite_common::capability::Fetched;
use sylvite_common::config::HashType;
use sylvite_common::files::if_found;
use sylvite_common::served::Found;
use tokio::sync::Semaphore;

use crate::hash::Hashes;
use crate::{Cache, blocking};

/// A fleet that reads all at once takes only this many threads.
const MAX_READING: usize = 16;

pub struct Reader {
    hashes: Hashes,
    /// Its files are named by their hashes.
    cache: Arc<Cache>,
    follows_symlinks: bool,
    turns: Semaphore,
}

/// One version of a file, which a peer has been told of.
#[derive(Clone)]
pub struct Offer {
    path: PathBuf,
    version: Version,
}

type Version = (u64, u64, u64, i64, i64);

impl Reader {
    pub fn new(cache: Arc<Cache>, follows_symlinks: bool) -> Self {
        Self { hashes: Hashes::default(), cache, follows_symlinks, turns: Semaphore::new(MAX_READING) }
    }

    /// With no `kind`, any hash will do. `None` if the file has gone since it was found.
    pub async fn describe(&self, fetched: Fetched, kind: Option<HashType>) -> Result<Option<(Found, Offer)>, String> {
        let Some((file, status)) = self.open(&fetched.path).await? else { return Ok(None) };
        let digest = match self.cache.digest_at(&fetched.path).filter(|it| kind.is_none_or(|kind| kind == it.kind())) {
            Some(digest) => digest,
            None => self.hashes.of(file, &status, kind.unwrap_or_default()).await?,
        };
        let found = Found { digest, size: Some(status.len()), mode: fetched.mode };
        Ok(Some((found, Offer { path: fetched.path, version: version(&status) })))
    }

    /// The file as it is now, for a peer that reads by path.
    pub async fn offer(&self, fetched: Fetched) -> Result<Option<Offer>, String> {
        Ok(self.open(&fetched.path).await?.map(|(_, status)| Offer { path: fetched.path, version: version(&status) }))
    }

    /// `None` if the file is no longer the one that was offered.
    pub async fn read(&self, offer: Offer, offset: u64, most: usize) -> Result<Option<Bytes>, String> {
        let read = move || {
            let Some((mut file, status)) = open(&offer.path)?.filter(|it| version(&it.1) == offer.version) else {
                return Ok(None);
            };
            let wanted = status.len().saturating_sub(offset).min(most as u64);
            let mut data = Vec::with_capacity(wanted as usize);
            file.seek(SeekFrom::Start(offset.min(status.len())))?;
            file.take(wanted).read_to_end(&mut data)?;
            Ok(Some(data.into()))
        };
        self.in_turn(read).await
    }

    /// Where symlinks are not followed, a path has none in it when it is found. One may have been put there since.
    async fn open(&self, path: &Path) -> Result<Option<(File, Metadata)>, String> {
        let (path, must_be_real) = (path.to_owned(), !self.follows_symlinks && self.cache.digest_at(path).is_none());
        let is_at = |file: &File, path: &Path| {
            let real = fs::read_link(format!("/proc/self/fd/{}", file.as_raw_fd())).or_else(|_| fs::canonicalize(path));
            // The kernel marks a file that has been replaced since it was opened.
            real.is_ok_and(|real| real == path || real.to_string_lossy().strip_suffix(" (deleted)") == path.to_str())
        };
        self.in_turn(move || Ok(open(&path)?.filter(|(file, _)| !must_be_real || is_at(file, &path)))).await
    }

    async fn in_turn<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> io::Result<T> + Send + 'static,
    ) -> Result<T, String> {
        let _turn = self.turns.acquire().await;
        blocking(move || work().map_err(|cause| format!("the master cannot read the file: {cause}"))).await
    }
}

/// Opening a pipe in the ordinary way would wait for ever.
fn open(path: &Path) -> io::Result<Option<(File, Metadata)>> {
    let Some(file) = if_found(File::options().read(true).custom_flags(OFlag::O_NONBLOCK.bits()).open(path))? else {
        return Ok(None);
    };
    let status = file.metadata()?;
    Ok(status.is_file().then_some((file, status)))
}

fn version(status: &Metadata) -> Version {
    (status.dev(), status.ino(), status.size(), status.mtime(), status.mtime_nsec())
}
