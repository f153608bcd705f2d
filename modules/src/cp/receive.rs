//! The minion's end of `salt-cp`.

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use flate2::read::MultiGzDecoder;
use sylvite_common::function::{Function, Reply, Result};
use sylvite_common::{Map, Value, functions};
use sylvite_macros::function;

use super::put::{self, Mode, ORDINARY};
use super::shown;
use crate::file::spot::{Last, Spot};
use crate::file::text;
use crate::host::blocking;

pub const FUNCTIONS: &[Function] = functions![recv, recv_chunked];

const MAX_CHUNK: u64 = 64 << 20;

/// Writes the files that `salt-cp` sends, and returns whether each was written.
#[function("cp.recv", example = "salt '*' cp.recv '{motd: Welcome}' /etc/motd")]
async fn recv(
    /// The content of each, by its name where it came from.
    files: Map,
    dest: PathBuf,
) -> Result<Reply> {
    blocking(move || {
        if !dest.is_dir() && !dest.parent().is_some_and(Path::is_dir) {
            return Ok(Reply::new("Destination unavailable", 1));
        }
        let mut written = Map::new();
        for (name, content) in &files {
            let (name, content) = (name.py_str(), content.as_bytes().ok_or("the content of a file must be text")?);
            let mut to = dest.clone();
            to.extend(Path::new(&name).file_name().filter(|_| dest.is_dir()));
            let result = put::write(content, &to, Mode::IfNew(ORDINARY));
            let is_written = result.inspect_err(|why| tracing::error!("{why}")).is_ok();
            written.insert(shown(&to).into(), is_written.into());
        }
        let retcode = i32::from(!written.values().all(Value::is_truthy));
        Ok(Reply::new(written, retcode))
    })
    .await
}

/// Writes a part of a file that `salt-cp -C` sends. Returns True, or why it could not.
#[function("cp.recv_chunked", example = "salt '*' cp.recv_chunked /etc/motd V2VsY29tZQo= compressed=False")]
async fn recv_chunked(
    dest: PathBuf,
    /// In Base64. With None, `dest` is made a folder.
    chunk: Value,
    #[default(false)] append: bool,
    /// Whether the chunk has been through gzip.
    #[default(true)]
    compressed: bool,
    mode: Option<u32>,
) -> Result<Reply> {
    let write = move || {
        if chunk == Value::Null {
            return put::folder(&dest);
        }
        let data = unpack(&chunk, compressed).map_err(|why| why.to_string())?;
        if append {
            return text::append(&Spot::at(&dest, Last::Target)?, &data);
        }
        put::has_folder(&dest, true)?;
        put::write(&data[..], &dest, mode.map_or(Mode::IfNew(ORDINARY), Mode::Exactly))
    };
    blocking(move || Ok(write().map_or_else(|cause| Reply::new(cause.to_string(), 1), |()| Reply::new(true, 0)))).await
}

fn unpack(chunk: &Value, compressed: bool) -> io::Result<Vec<u8>> {
    let packed = chunk.as_bytes().and_then(|text| STANDARD.decode(text).ok());
    let packed = packed.ok_or_else(|| io::Error::other("the chunk is not Base64"))?;
    if !compressed {
        return Ok(packed);
    }
    let mut data = Vec::new();
    if MultiGzDecoder::new(&packed[..]).take(MAX_CHUNK + 1).read_to_end(&mut data)? as u64 > MAX_CHUNK {
        return Err(io::Error::other(format!("the chunk holds more than {} MiB", MAX_CHUNK >> 20)));
    }
    Ok(data)
}
