//! An image that has passed its checks.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

use aws_lc_rs::digest::{Context, Digest, SHA256};
use sylvite_common::capability::{Capabilities, Host};
use sylvite_common::function::{Result, require};
use sylvite_common::{Map, files, hex, map};
use tokio::sync::Mutex;

use crate::signature::Signature;
use crate::source::{Hash, Shelf, file_name};
use crate::{Order, blocking};

const MAX_SIZE: u64 = 16 << 30;

/// For an image that has to be in memory to be verified.
const MAX_WHOLE: u64 = 256 << 20;

const MAX_NAME: usize = 100;

/// The devices of a proxy share one copy. The lock also has copies made, and signatures verified, one at a time.
static IN_USE: Mutex<Vec<Weak<Snapshot>>> = Mutex::const_new(Vec::new());

#[derive(Clone)]
pub struct Image {
    snapshot: Arc<Snapshot>,
    name: String,
    version: String,
}

/// A private copy, hashed as it was written. So what is sent is what was checked, whatever becomes of the original.
struct Snapshot {
    file: File,
    size: u64,
    hash: Hash,
    sha256: Digest,
    verified: Mutex<Vec<Signature>>,
}

impl Image {
    /// The copy has no name, unless a `folder` is given for it.
    pub(crate) async fn fetch(place: &dyn Capabilities, order: &Order, folder: Option<&Path>) -> Result<Self> {
        let (shelf, source) = (Shelf::new(place, order)?, &order.source);
        let (hash, signature) = (shelf.hash(order).await?, Signature::fetch(&shelf, order).await?);
        let (from, name) = (shelf.fetch("source", source).await?, plain_name(source));
        let scratch = require::<dyn Host>(place)?.cache_dir().join("sylvite");
        let named = folder.map(|folder| folder.join(&name));

        let mut in_use = IN_USE.lock().await;
        in_use.retain(|it| it.strong_count() > 0);
        let shared = in_use.iter().filter_map(Weak::upgrade).find(|it| it.hash == hash && named.is_none());
        let snapshot = match shared {
            Some(snapshot) => snapshot,
            None => {
                let made = blocking(move || Snapshot::take(&from, create(named, &scratch)?, hash)).await;
                let snapshot = Arc::new(made.map_err(|why| format!("{source} was not sent: {why}"))?);
                in_use.extend(folder.is_none().then(|| Arc::downgrade(&snapshot)));
                snapshot
            }
        };
        if let Some(signature) = signature {
            let snapshot = snapshot.clone();
            blocking(move || snapshot.verify(signature))
                .await
                .map_err(|why| format!("{source} was not sent: {why}"))?;
        }
        Ok(Self { snapshot, name, version: order.version.0.clone() })
    }

    /// The file's name, in characters that are safe in a header, a command and a path.
    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn version(&self) -> &str {
        &self.version
    }

    pub fn size(&self) -> u64 {
        self.snapshot.size
    }

    /// In hexadecimal.
    pub fn sha256(&self) -> String {
        hex(self.snapshot.sha256.as_ref())
    }

    /// What a profile's requests can say of it.
    pub fn placeholders(&self) -> Map {
        map! { "name" => &self.name, "version" => &self.version, "size" => self.size(), "hash" => self.sha256() }
    }

    /// The same names, to check a profile with.
    pub fn stand_ins() -> Map {
        map! { "name" => "x", "version" => "x", "size" => 1, "hash" => "x" }
    }

    /// Up to `length` bytes from `offset`, and none at the end. They are read on a blocking thread.
    pub fn read(&self, offset: u64, length: usize) -> tokio::task::JoinHandle<io::Result<Vec<u8>>> {
        let snapshot = self.snapshot.clone();
        tokio::task::spawn_blocking(move || snapshot.read(offset, length as u64))
    }
}

impl Snapshot {
    fn take(from: &Path, mut file: File, hash: Hash) -> Result<Self> {
        let failed = |why: io::Error| format!("cannot copy it: {why}");
        let mut original = File::open(from).map_err(failed)?;
        let too_large = || format!("it is over {} GiB", MAX_SIZE >> 30);
        if original.metadata().map_err(failed)?.len() > MAX_SIZE {
            return Err(too_large().into());
        }
        let mut other = (hash.algorithm != &SHA256).then(|| Context::new(hash.algorithm));
        let (mut sha256, mut buffer, mut size) = (Context::new(&SHA256), vec![0; 256 << 10], 0);
        while let count @ 1.. = original.read(&mut buffer).map_err(failed)? {
            size = Some(size + count as u64).filter(|size| *size <= MAX_SIZE).ok_or_else(too_large)?;
            other.iter_mut().chain([&mut sha256]).for_each(|it| it.update(&buffer[..count]));
            file.write_all(&buffer[..count]).map_err(failed)?;
        }
        let sha256 = sha256.finish();
        match hex(other.map_or(sha256, Context::finish).as_ref()) {
            found if found != hash.hex => Err(format!("its hash is {found}, and not {}", hash.hex).into()),
            _ if size == 0 => Err("it is empty".into()),
            _ => Ok(Self { file, size, hash, sha256, verified: Mutex::default() }),
        }
    }

    fn verify(&self, signature: Signature) -> Result<()> {
        let mut verified = self.verified.blocking_lock();
        if verified.contains(&signature) {
            return Ok(());
        }
        let whole = || match self.size {
            size if size > MAX_WHOLE => Err(format!("Ed25519 is for up to {} MiB: use ECDSA", MAX_WHOLE >> 20).into()),
            size => self.read(0, size).map_err(|why| format!("cannot read it: {why}").into()),
        };
        if !signature.is_of(&self.sha256, whole)? {
            return Err("the signature is not that of this image by this key".into());
        }
        verified.push(signature);
        Ok(())
    }

    fn read(&self, offset: u64, length: u64) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; self.size.saturating_sub(offset).min(length) as usize];
        self.file.read_exact_at(&mut bytes, offset).map(|()| bytes)
    }
}

fn create(named: Option<PathBuf>, scratch: &Path) -> Result<File> {
    files::make_private_dir(scratch).map_err(|why| why.to_string())?;
    let file = match named {
        Some(path) => File::create_new(path),
        None => tempfile::tempfile_in(scratch),
    };
    Ok(file.map_err(|why| format!("cannot copy it to {}: {why}", scratch.display()))?)
}

/// Loaders and updaters go by the extension, so it is the end that is kept.
fn plain_name(source: &str) -> String {
    let plain = |it: char| if it.is_ascii_alphanumeric() || "._-".contains(it) { it } else { '_' };
    let name: String = file_name(source).chars().map(plain).collect();
    match name[name.len().saturating_sub(MAX_NAME)..].trim_start_matches(['.', '-']) {
        "" => "image".into(),
        name => name.into(),
    }
}
