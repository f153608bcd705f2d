//! The file server, in the words of Salt's minion.

use std::io::Write;

use bytes::Bytes;
use flate2::Compression;
use flate2::write::GzEncoder;
use sylvite_common::capability::{Fetched, Files};
use sylvite_common::served::Found;
use sylvite_common::{Map, MinionId, Value, map};
use sylvite_files::{Inside, Upload, empty_dirs};
use sylvite_transport::classic::text_of;
use sylvite_transport::link::LinkError;

use super::Classic;
use crate::keys::Verified;

/// Salt's default `file_buffer_size`.
const CHUNK: usize = 1 << 20;

/// Salt's minion takes the whole of `st_mode`.
const ORDINARY_FILE: u32 = 0o100_000;

impl Classic {
    /// Takes every command that has no other handler. A failure must not pass for an empty tree,
    /// so the request is then refused.
    pub(super) async fn serve_files(&self, who: &Verified, command: &str, load: &Value) -> Result<Value, LinkError> {
        let _caller = self.as_caller(who)?;
        self.answer(who.id(), command, load).await.map_err(LinkError::Refused)
    }

    async fn answer(&self, id: &MinionId, command: &str, load: &Value) -> Result<Value, String> {
        Ok(match command {
            "_master_opts" => self.master_opts().await?.into(),
            "_file_envs" => self.master.files().files.environments().await?.into(),
            "_file_list" | "_file_list_emptydirs" | "_dir_list" | "_symlink_list" => self.list(command, load).await?,
            "_file_hash" => self.describe(load).await?.map_or_else(|| "".into(), |found| hash(&found)),
            "_file_hash_and_stat" => match self.describe(load).await? {
                Some(found) => vec![hash(&found), stat(&found)].into(),
                None => vec![Value::from(""), Value::Null].into(),
            },
            "_file_find" => match self.describe(load).await?.zip(wanted(load)) {
                // Where the file lies on the master is no business of a minion's.
                Some((found, (_, path))) => {
                    map! { "path" => path.as_str(), "rel" => path.as_str(), "stat" => stat(&found) }.into()
                }
                None => map! { "path" => "", "rel" => "" }.into(),
            },
            "_serve_file" => self.read(load).await?.unwrap_or_else(|| map! { "data" => "", "dest" => "" }).into(),
            "_file_recv" => self.receive(id, load).await.into(),
            // As from a Salt master, for a command that it does not know.
            _ => {
                tracing::debug!("{id} asked for {command:.64}, which this master does not have");
                Map::new().into()
            }
        })
    }

    async fn master_opts(&self) -> Result<Map, String> {
        let environments = self.master.files().files.environments().await?;
        let roots: Map = environments.into_iter().map(|name| (name.into(), Value::List(Vec::new()))).collect();
        let mut options = map! {
            "file_roots" => roots,
            "renderer" => "jinja|yaml",
            "state_top" => "top.sls",
            "top_file_merging_strategy" => "merge",
            "default_top" => "base",
            "env_order" => Value::List(Vec::new()),
            "state_auto_order" => true,
        };
        options.extend(self.master.files().public_options().await?.into_iter().filter(|it| it.1 != Value::Null));
        Ok(options)
    }

    async fn list(&self, command: &str, load: &Value) -> Result<Value, String> {
        let listing = self.master.files().files.list(&saltenv(load)).await?;
        let prefix = text_of(load, "prefix").unwrap_or_default().trim_matches('/');
        let paths = match command {
            "_file_list" => listing.files.iter().collect(),
            "_dir_list" => listing.dirs.iter().collect(),
            "_file_list_emptydirs" => empty_dirs(&listing),
            _ => {
                let links = listing.symlinks.iter().filter(|(path, _)| path.starts_with(prefix));
                return Ok(links.map(|(path, target)| (path.into(), target.into())).collect::<Map>().into());
            }
        };
        Ok(paths.into_iter().filter(|path| path.starts_with(prefix)).collect())
    }

    async fn fetch(&self, load: &Value) -> Result<Option<Fetched>, String> {
        let Some((saltenv, path)) = wanted(load) else { return Ok(None) };
        self.master.files().files.fetch(&saltenv, path.as_str()).await
    }

    async fn describe(&self, load: &Value) -> Result<Option<Found>, String> {
        let Some(fetched) = self.fetch(load).await? else { return Ok(None) };
        Ok(self
            .master
            .files()
            .reader
            .describe(fetched, Some(self.master.config().node.hash_type))
            .await?
            .map(|it| it.0))
    }

    async fn read(&self, load: &Value) -> Result<Option<Map>, String> {
        let (reader, Some(offset), Some((_, path))) = (&self.master.files().reader, number(load, "loc"), wanted(load))
        else {
            return Ok(None);
        };
        let Some(fetched) = self.fetch(load).await? else { return Ok(None) };
        let Some(offer) = reader.offer(fetched).await? else { return Ok(None) };
        let data = reader.read(offer, offset, CHUNK).await?.ok_or("the file changed while it was read")?;
        let Some(level) = number(load, "gzip").filter(|level| *level > 0 && !data.is_empty()) else {
            return Ok(Some(map! { "data" => Value::Bytes(data.into()), "dest" => path.as_str() }));
        };
        let mut encoder = GzEncoder::new(Vec::new(), Compression::new(level.min(9) as u32));
        let packed =
            tokio::task::spawn_blocking(move || encoder.write_all(&data).and_then(|()| encoder.finish())).await;
        let packed = packed.map_err(std::io::Error::other).flatten().map_err(|error| error.to_string())?;
        Ok(Some(map! { "data" => Value::Bytes(packed), "dest" => path.as_str(), "gzip" => level }))
    }

    async fn receive(&self, id: &MinionId, load: &Value) -> bool {
        let upload = || {
            let parts: Option<Vec<_>> = load.get("path")?.as_list()?.iter().map(Value::as_str).collect();
            let (offset, data) = (number(load, "loc")?, Bytes::copy_from_slice(load.get("data")?.as_bytes()?));
            Some(Upload { name: parts?.join("/"), size: number(load, "size").unwrap_or(0), offset, data })
        };
        let Some(upload) = upload() else { return false };
        self.master.files().uploads.take(id, upload).await.unwrap_or_else(|why| {
            self.master.gate.complain(format_args!("refused a file from {id}: {why}"));
            false
        })
    }
}

fn number(load: &Value, name: &str) -> Option<u64> {
    load.get(name)?.as_int()?.try_into().ok()
}

/// YAML may have made a number of it.
fn saltenv(load: &Value) -> String {
    load.get("saltenv").map_or_else(|| "base".into(), Value::py_str)
}

/// The environment and the path. A `|` first says that a `?` is part of the name, and does not start a query.
fn wanted(load: &Value) -> Option<(String, Inside)> {
    let written = text_of(load, "path")?;
    let (path, query) = match written.strip_prefix('|') {
        Some(path) => (path, ""),
        None => written.split_once('?').unwrap_or((written, "")),
    };
    let named = query.split('&').find_map(|pair| pair.strip_prefix("saltenv="));
    Some((named.map_or_else(|| saltenv(load), str::to_owned), Inside::new(path)?))
}

fn hash(found: &Found) -> Value {
    map! { "hash_type" => found.digest.kind().name(), "hsum" => found.digest.hex() }.into()
}

/// Python's `os.stat` as a list, with the mode and the size alone filled in.
fn stat(found: &Found) -> Value {
    [u64::from(ORDINARY_FILE | found.mode), 0, 0, 1, 0, 0, found.size.unwrap_or(0), 0, 0, 0].into_iter().collect()
}
