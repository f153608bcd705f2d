//! Turns a node's requests for files into those of Salt's file client.

use std::collections::VecDeque;
use std::sync::Arc;

use bytes::Bytes;
use sylvite_common::capability::Listing;
use sylvite_common::served::{Digest, FileAnswer, FileRequest, Found, Tree};
use sylvite_common::{Map, Packed, Value, map};
use tokio::sync::Mutex;

use crate::classic::{Channel, ClassicError, text_of};
use crate::link::DialError;

/// How many files that have been found can still be read without being found again.
const MAX_FOUND: usize = 256;

pub(super) struct SaltFiles<'a> {
    channel: &'a Mutex<Channel>,
    /// A Salt master serves by environment and path, and not by content.
    found: VecDeque<(Digest, Map)>,
}

impl<'a> SaltFiles<'a> {
    pub fn new(channel: &'a Mutex<Channel>) -> Self {
        Self { channel, found: VecDeque::new() }
    }

    pub async fn answer(&mut self, request: FileRequest) -> Result<FileAnswer, DialError> {
        match self.translate(request).await {
            Ok(Some(answer)) => Ok(answer),
            Ok(None) => Ok(FileAnswer::Failed("the Salt master's file server failed; its log says why".into())),
            Err(DialError::Classic(error @ ClassicError::Declined)) => Ok(FileAnswer::Failed(error.to_string())),
            Err(error) => Err(error),
        }
    }

    /// `None` if the master's reply makes no sense, as when its handler has raised an exception.
    async fn translate(&mut self, request: FileRequest) -> Result<Option<FileAnswer>, DialError> {
        Ok(match request {
            FileRequest::Environments { tree: Tree::Pillar }
            | FileRequest::List { tree: Tree::Pillar, .. }
            | FileRequest::Find { tree: Tree::Pillar, .. } => {
                Some(FileAnswer::Failed("Salt's wire does not carry the sources of pillar".into()))
            }
            FileRequest::Options => self.ask("_master_opts", Map::new()).await?.into_map().map(|mut options| {
                options.retain(|name, value| name.as_str() != Some("file_roots") && *value != Value::Null);
                FileAnswer::Options(Packed::new(&options.into()))
            }),
            FileRequest::Environments { .. } => {
                let names = self.ask("_file_envs", Map::new()).await?;
                names.as_list().map(|names| FileAnswer::Environments(names.iter().map(Value::py_str).collect()))
            }
            FileRequest::List { saltenv, .. } => {
                let load = map! { "saltenv" => saltenv, "prefix" => "" };
                let (files, dirs) =
                    (self.ask("_file_list", load.clone()).await?, self.ask("_dir_list", load.clone()).await?);
                listing(&files, &dirs, &self.ask("_symlink_list", load).await?)
                    .map(|it| FileAnswer::Listing(Arc::new(it)))
            }
            FileRequest::Find { saltenv, path, .. } => self.find(saltenv, path).await?,
            FileRequest::Read { digest, offset } => {
                let place = self.found.iter().rev().find(|it| it.0 == digest).map(|it| it.1.clone());
                let Some(mut load) = place else { return Ok(Some(FileAnswer::Absent)) };
                load.insert("loc".into(), offset.into());
                let reply = self.ask("_serve_file", load).await?;
                reply.get("data").and_then(Value::as_bytes).map(|data| FileAnswer::Data(Bytes::copy_from_slice(data)))
            }
            FileRequest::Push { name, size, offset, data } => {
                let (path, data) = (name.split('/').collect::<Value>(), Value::Bytes(data.into()));
                let load = map! { "path" => path, "size" => size, "loc" => offset, "data" => data };
                let why = "the Salt master refused the file; see its `file_recv` and `file_recv_max_size`";
                let is_stored = self.ask("_file_recv", load).await? == Value::Bool(true);
                Some(if is_stored { FileAnswer::Stored } else { FileAnswer::Failed(why.into()) })
            }
        })
    }

    async fn find(&mut self, saltenv: String, path: String) -> Result<Option<FileAnswer>, DialError> {
        // Unescaped, what follows a `?` would be taken for a query.
        let path = if path.contains('?') || path.starts_with('|') { format!("|{path}") } else { path };
        let load = map! { "saltenv" => saltenv, "path" => path };
        let reply = self.ask("_file_hash_and_stat", load.clone()).await?;
        let Some([hash, stat]) = reply.as_list() else { return Ok(None) };
        if !hash.is_truthy() {
            return Ok(Some(FileAnswer::Absent));
        }
        let Some(found) = found(hash, stat) else { return Ok(None) };
        if self.found.len() == MAX_FOUND {
            self.found.pop_front();
        }
        self.found.push_back((found.digest.clone(), load));
        Ok(Some(FileAnswer::Found(found)))
    }

    async fn ask(&self, command: &str, mut load: Map) -> Result<Value, DialError> {
        load.insert("cmd".into(), command.into());
        self.channel.lock().await.request(load).await
    }
}

/// `stat` is Python's as a list. From `gitfs` it has only the mode.
fn found(hash: &Value, stat: &Value) -> Option<Found> {
    let digest = Digest::new(text_of(hash, "hash_type")?.parse().ok()?, text_of(hash, "hsum")?).ok()?;
    let field = |index: usize| u64::try_from(stat.as_list()?.get(index)?.as_int()?).ok();
    Some(Found { digest, size: field(6), mode: field(0).map_or(0o644, |mode| (mode & 0o7777) as u32) })
}

fn listing(files: &Value, dirs: &Value, symlinks: &Value) -> Option<Listing> {
    let paths = |list: &Value| {
        let paths = list.as_list()?.iter().filter_map(Value::as_str).filter(|path| *path != ".");
        let mut paths: Vec<_> = paths.map(str::to_owned).collect();
        paths.sort();
        Some(paths)
    };
    let mut symlinks: Vec<_> = symlinks.as_map()?.iter().map(|(path, to)| (path.py_str(), to.py_str())).collect();
    symlinks.sort();
    Some(Listing { files: paths(files)?, dirs: paths(dirs)?, symlinks })
}
