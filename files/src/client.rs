//! Asks the file server above, and brings contents into the cache.

use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;
use std::sync::Arc;

use sylvite_common::capability::{BoxFuture, Fetched};
use sylvite_common::served::{CHUNK, FileAnswer, FileRequest, Found};

use crate::{Cache, blocking};

/// How many requests a node keeps unanswered on one link.
pub const MAX_REQUESTS: usize = 32;

/// How often a transfer starts over because the file has changed or a link has failed, with nothing gained.
const TRIES: usize = 5;

const NO_LINK: &str = "there is no link to the master that has the files";

/// A node's way to the master above it.
pub trait Upstream: Send + Sync + 'static {
    /// `None` if there is no link, or it is lost before the answer.
    fn ask(&self, request: FileRequest) -> BoxFuture<'_, Option<FileAnswer>>;

    /// Waits a while for a link, and returns whether there is one.
    fn relinked(&self) -> BoxFuture<'_, bool>;
}

#[derive(Clone)]
pub(crate) struct Client {
    pub upstream: Arc<dyn Upstream>,
    pub cache: Arc<Cache>,
}

impl Client {
    /// Asks again on the next link if this one is lost.
    pub async fn ask(&self, request: &FileRequest) -> Result<FileAnswer, String> {
        for _ in 0..TRIES {
            match self.upstream.ask(request.clone()).await {
                Some(FileAnswer::Failed(why)) => return Err(why),
                Some(answer) => return Ok(answer),
                None if self.upstream.relinked().await => {}
                None => break,
            }
        }
        Err(NO_LINK.into())
    }

    /// Follows the `answer` to a `find` until the content is in the cache, and returns what it was in the end.
    pub async fn bring(&self, find: &FileRequest, mut answer: FileAnswer) -> Result<Option<Found>, String> {
        let (mut tries, mut last) = (0, None);
        loop {
            let found = match answer {
                FileAnswer::Found(found) => found,
                FileAnswer::Absent => return Ok(None),
                other => return Err(unexpected(other)),
            };
            let mut has_gained = false;
            if self.cache.holds(&found)
                || self.cache.downloads.run(found.digest.clone(), self.download(&found, &mut has_gained)).await?
            {
                return Ok(Some(found));
            }
            tries += usize::from(last.replace(found.digest.clone()) != Some(found.digest) || !has_gained);
            if tries == TRIES {
                return Err("the file keeps changing on the master, or does not match its hash".into());
            }
            answer = self.ask(find).await?;
        }
    }

    pub fn fetched(&self, found: &Found) -> Fetched {
        Fetched { path: self.cache.path(&found.digest), mode: found.mode & 0o7777 }
    }

    /// Goes on from what the cache has of it. Returns false if the file has to be found again.
    async fn download(&self, found: &Found, has_gained: &mut bool) -> Result<bool, String> {
        let (cache, wanted) = (self.cache.clone(), found.clone());
        let Some(mut part) = in_cache(move || cache.begin(&wanted)).await? else { return Ok(true) };
        while found.size.is_none_or(|size| part.len < size) {
            let data =
                match self.upstream.ask(FileRequest::Read { digest: found.digest.clone(), offset: part.len }).await {
                    Some(FileAnswer::Data(data)) if data.is_empty() => break,
                    Some(FileAnswer::Data(data)) => data,
                    Some(FileAnswer::Absent) => return Ok(false),
                    Some(other) => return Err(unexpected(other)),
                    None if self.upstream.relinked().await => return Ok(false),
                    None => return Err(NO_LINK.into()),
                };
            part = in_cache(move || part.append(&data).map(|()| part)).await?;
            *has_gained = true;
        }
        let (cache, digest) = (self.cache.clone(), found.digest.clone());
        // Bytes that turn out to be wrong are no gain.
        *has_gained = false;
        in_cache(move || cache.finish(part, &digest)).await
    }

    pub async fn push(&self, path: &Path, name: &str) -> Result<(), String> {
        let (mut offset, mut tries) = (0, 0);
        while tries < TRIES {
            let file = path.to_owned();
            let read =
                move || part_of(&file, offset).map_err(|cause| format!("cannot read {}: {cause}", file.display()));
            let (data, size) = blocking(read).await?;
            let end = offset + data.len() as u64;
            match self.ask(&FileRequest::Push { name: name.to_owned(), size, offset, data: data.into() }).await? {
                FileAnswer::Stored if end == size => return Ok(()),
                FileAnswer::Stored => offset = end,
                FileAnswer::Absent => (offset, tries) = (0, tries + 1),
                other => return Err(unexpected(other)),
            }
        }
        Err("the master keeps losing the start of the file".into())
    }
}

/// With the size of the whole as far as can be told, since a log grows and a file in `/proc` does not say.
fn part_of(path: &Path, offset: u64) -> io::Result<(Vec<u8>, u64)> {
    let (mut file, mut data) = (std::fs::File::open(path)?, Vec::new());
    file.seek(SeekFrom::Start(offset))?;
    let end = offset + (&file).take(CHUNK as u64 + 1).read_to_end(&mut data)? as u64;
    let size = if data.len() > CHUNK { end.max(file.metadata()?.len()) } else { end };
    data.truncate(CHUNK);
    Ok((data, size))
}

async fn in_cache<T: Send + 'static>(work: impl FnOnce() -> io::Result<T> + Send + 'static) -> Result<T, String> {
    blocking(move || work().map_err(|cause| format!("cannot write to the cache of files: {cause}"))).await
}

pub(crate) fn unexpected(answer: FileAnswer) -> String {
    match answer {
        FileAnswer::Failed(why) => why,
        _ => "the master's answer does not fit the request".into(),
    }
}
