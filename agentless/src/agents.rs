//! The agent's binaries, one for each architecture that this host has one for.

use std::fs::{self, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use aws_lc_rs::digest::{SHA256, digest};
use sylvite_common::files::{self, FileError};
use sylvite_common::hex;
use tokio::sync::OnceCell;

use crate::Error;

const ARCHITECTURES: [&str; 3] = ["x86_64", "aarch64", "armv7"];
const HASH_BYTES: usize = 16;

pub struct Agents {
    dir: PathBuf,
    found: Vec<Agent>,
}

struct Agent {
    arch: &'static str,
    path: PathBuf,
    stamp: String,
    hash: String,
    size: u64,
    /// Read when the first host needs it.
    content: OnceCell<Result<Arc<Vec<u8>>, String>>,
}

impl Agents {
    /// Their hashes are kept in `cachedir` for as long as the files stay the same.
    pub fn find(dir: &Path, cachedir: &Path) -> Result<Self, Error> {
        let own = if std::env::consts::ARCH == "arm" { "armv7" } else { std::env::consts::ARCH };
        let beside = std::env::current_exe().ok().map(|it| it.with_file_name("sylvite-agent"));
        let mut found = Vec::new();
        for arch in ARCHITECTURES {
            let name = format!("sylvite-agent-{arch}");
            let unpacked = beside.as_ref().map(|it| it.with_file_name("../lib/sylvite/agents").join(&name));
            let paths = [Some(dir.join(name)), unpacked, beside.clone().filter(|_| arch == own)];
            let Some(path) = paths.into_iter().flatten().find(|it| it.is_file()) else { continue };
            let note = cachedir.join(format!("sylvite/agent-{arch}"));
            found.push(Agent::at(arch, &path, &note).map_err(FileError::on("read", &path))?);
        }
        Ok(Self { dir: dir.to_owned(), found })
    }

    /// `ARCH-HASH-SIZE` of each.
    pub(crate) fn names(&self) -> impl Iterator<Item = String> {
        self.found.iter().map(|it| format!("{}-{}-{}", it.arch, it.hash, it.size))
    }

    pub(crate) async fn content(&self, arch: &str) -> Result<Arc<Vec<u8>>, String> {
        let agent = self.found.iter().find(|it| it.arch == arch).ok_or_else(|| self.advice(arch))?;
        let (path, stamp) = (agent.path.clone(), agent.stamp.clone());
        let read = move || match fs::read(&path).and_then(|content| Ok((stamp_of(&path.metadata()?), content))) {
            Ok((now, content)) if now == stamp => Ok(Arc::new(content)),
            Ok(_) => Err(format!("{} has just been replaced; try again", path.display())),
            Err(cause) => Err(FileError::on("read", &path)(cause).to_string()),
        };
        let read = async || tokio::task::spawn_blocking(read).await.unwrap_or_else(|error| Err(error.to_string()));
        agent.content.get_or_init(read).await.clone()
    }

    fn advice(&self, arch: &str) -> String {
        if !ARCHITECTURES.contains(&arch) {
            return format!(
                "There is no agent for {arch}, only for Linux on {}. -r needs none.",
                ARCHITECTURES.join(", ")
            );
        }
        let path = self.dir.join(format!("sylvite-agent-{arch}"));
        format!(
            "There is no agent for {arch} on the master. Put a release's sylvite-agent-{arch} at {}.",
            path.display()
        )
    }
}

impl Agent {
    fn at(arch: &'static str, path: &Path, note: &Path) -> io::Result<Self> {
        let status = path.metadata()?;
        let (stamp, noted) = (stamp_of(&status), fs::read_to_string(note).unwrap_or_default());
        let is_hash = |it: &&str| it.len() == 2 * HASH_BYTES && it.bytes().all(|byte| byte.is_ascii_hexdigit());
        let hash = match noted.strip_prefix(&stamp).filter(is_hash) {
            Some(hash) => hash.to_owned(),
            None => hash_anew(path, &stamp, note)?,
        };
        Ok(Self { arch, path: path.to_owned(), stamp, hash, size: status.len(), content: OnceCell::new() })
    }
}

/// It changes whenever the content does.
fn stamp_of(status: &Metadata) -> String {
    format!("{} {} {} {}.{} ", status.dev(), status.ino(), status.len(), status.ctime(), status.ctime_nsec())
}

fn hash_anew(path: &Path, stamp: &str, note: &Path) -> io::Result<String> {
    let digest = digest(&SHA256, &fs::read(path)?);
    let hash = hex(&digest.as_ref()[..HASH_BYTES]);
    let made = note.parent().map_or(Ok(()), files::make_private_dir);
    if let Err(error) = made.and_then(|()| files::replace(note, format!("{stamp}{hash}").as_bytes(), 0o600)) {
        tracing::info!("the agent's hash is not kept: {error}");
    }
    Ok(hash)
}
