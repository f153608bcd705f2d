//! Follows a file that grows, through its rotation and its truncation.

use std::fs::File;
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use rustix::fs::inotify::WatchFlags;
use sylvite_common::beacon::{Found, Pace, Sensor};
use sylvite_common::capability::{BoxFuture, Capabilities};
use sylvite_common::function::Result;
use sylvite_common::lock;

use super::inotify::{Rule, Watcher};
use crate::host::blocking;

/// The most that one look reads of a file.
const MAX_READ: u64 = 1 << 20;
/// So much of what was last read is read again, to see that the file is still the one that it was.
const WITNESS: u64 = 256;

/// What makes events of a file's bytes.
pub trait Parser: Send + 'static {
    /// The length of a record, if all have the same.
    const STEP: u64 = 1;

    /// Returns how many bytes it has used. The others come again with more.
    fn parse(&mut self, bytes: &[u8], found: &mut Found) -> usize;
}

pub struct Tail<P> {
    watcher: Watcher,
    reader: Arc<Mutex<Reader<P>>>,
    has_more: bool,
}

struct Reader<P> {
    path: PathBuf,
    parser: P,
    current: Option<Cursor>,
    /// Its writer may not know yet that it has been rotated.
    previous: Option<Cursor>,
    has_started: bool,
}

struct Cursor {
    file: File,
    offset: u64,
    witness: Vec<u8>,
}

impl<P: Parser> Tail<P> {
    pub fn boxed(path: PathBuf, parser: P) -> Box<dyn Sensor> {
        let watcher = Watcher::new(vec![Rule::new(path.clone(), WatchFlags::MODIFY)]);
        let reader = Mutex::new(Reader { path, parser, current: None, previous: None, has_started: false }).into();
        Box::new(Self { watcher, reader, has_more: false })
    }
}

impl<P: Parser> Sensor for Tail<P> {
    fn pace(&self) -> Pace {
        Pace::Told
    }

    fn look<'a>(&'a mut self, _: &'a dyn Capabilities, found: &'a mut Found) -> BoxFuture<'a, Result<()>> {
        Box::pin(async {
            self.watcher.changes(&mut found.problems).await?;
            let (reader, mut so_far) = (self.reader.clone(), std::mem::take(found));
            let read = move || {
                let mut reader = lock(&reader);
                let read =
                    reader.read(&mut so_far).map_err(|why| format!("cannot read {}: {why}", reader.path.display()));
                Ok((so_far, read))
            };
            let (more, read) = blocking(read).await?;
            (*found, self.has_more) = (more, read != Ok(false));
            Ok(read.map(drop)?)
        })
    }

    fn wait(&mut self) -> BoxFuture<'_, ()> {
        if self.has_more { Box::pin(async {}) } else { Box::pin(self.watcher.wait()) }
    }

    fn hush(&mut self) -> BoxFuture<'_, ()> {
        let (reader, has_more) = (self.reader.clone(), self.has_more);
        let skip = move || Ok(lock(&reader).current.as_mut().filter(|_| has_more).map(|it| it.skip(P::STEP)));
        Box::pin(async { _ = blocking(skip).await })
    }
}

impl<P: Parser> Reader<P> {
    /// Returns whether there is more.
    fn read(&mut self, found: &mut Found) -> io::Result<bool> {
        for cursor in [&mut self.previous, &mut self.current].into_iter().flatten() {
            if cursor.read(&mut self.parser, found)? {
                return Ok(true);
            }
        }
        self.previous.take_if(|it| it.file.metadata().map_or(true, |it| it.nlink() == 0));
        let identity = |it: std::fs::Metadata| (it.dev(), it.ino());
        let there = sylvite_common::files::if_found(self.path.metadata())?.map(identity);
        let is_new = there != self.current.as_ref().map(|it| it.file.metadata().map(identity)).transpose()?;
        let opened = there.filter(|_| is_new).map(|_| Cursor::open(&self.path)).transpose()?;
        if is_new {
            self.previous = std::mem::replace(&mut self.current, opened).or(self.previous.take());
        }
        match (std::mem::replace(&mut self.has_started, true), &mut self.current) {
            (false, Some(cursor)) => cursor.skip(P::STEP).map(|()| false),
            (true, Some(cursor)) if is_new => cursor.read(&mut self.parser, found),
            _ => Ok(false),
        }
    }
}

impl Cursor {
    fn open(path: &Path) -> io::Result<Self> {
        // Opening a pipe would wait for its writer.
        let file = File::options().read(true).custom_flags(nix::libc::O_NONBLOCK).open(path)?;
        let is_file = file.metadata()?.is_file();
        is_file
            .then_some(Self { file, offset: 0, witness: Vec::new() })
            .ok_or(io::Error::other("it is not a regular file"))
    }

    fn skip(&mut self, step: u64) -> io::Result<()> {
        self.move_to(self.file.metadata()?.len() / step * step)
    }

    fn move_to(&mut self, offset: u64) -> io::Result<()> {
        (self.witness, self.offset) = (self.before(offset)?, offset);
        Ok(())
    }

    fn before(&self, offset: u64) -> io::Result<Vec<u8>> {
        self.bytes(offset.saturating_sub(WITNESS), offset.min(WITNESS))
    }

    fn bytes(&self, offset: u64, most: u64) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; most as usize];
        let length = self.file.read_at(&mut bytes, offset)?;
        bytes.truncate(length);
        Ok(bytes)
    }

    /// Returns whether there is more.
    fn read(&mut self, parser: &mut impl Parser, found: &mut Found) -> io::Result<bool> {
        if self.before(self.offset)? != self.witness {
            self.move_to(0)?;
        }
        let rest = self.file.metadata()?.len().saturating_sub(self.offset);
        let bytes = self.bytes(self.offset, rest.min(MAX_READ))?;
        let used = parser.parse(&bytes, found);
        self.witness.extend(&bytes[used.saturating_sub(WITNESS as usize)..used]);
        self.witness.drain(..self.witness.len().saturating_sub(WITNESS as usize));
        self.offset += used as u64;
        Ok(rest > MAX_READ)
    }
}
