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
        if !signature.is_of(&self.sha256, || self.whole())? {
            return Err("the signature is not that of this image by this key".into());
        }
        verified.push(signature);
        Ok(())
    }

    fn whole(&self) -> Result<Vec<u8>> {
        match self.size {
            size if size > MAX_WHOLE => Err(format!("Ed25519 is for up to {} MiB: use ECDSA", MAX_WHOLE >> 20).into()),
            size => self.read(0, size).map_err(|why| format!("cannot read it: {why}").into()),
        }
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

#[cfg(test)]
mod limits {
    use aws_lc_rs::digest::digest;
    use sylvite_common::testing::{at_limit, at_limit_async};

    use super::*;

    fn sparse(len: u64) -> tempfile::NamedTempFile {
        let file = tempfile::NamedTempFile::new().unwrap();
        file.as_file().set_len(len).map(|()| file).unwrap()
    }

    fn hash_of(bytes: &[u8]) -> Hash {
        Hash { algorithm: &SHA256, hex: hex(digest(&SHA256, bytes).as_ref()) }
    }

    #[test]
    fn an_image() {
        // Its copy cannot be written, so one that is not too large gets only as far as that.
        let failure = |len| {
            let image = sparse(len);
            Snapshot::take(image.path(), File::open(image.path()).unwrap(), hash_of(b"")).err().unwrap().to_string()
        };
        assert!(failure(0).contains("it is empty") && failure((16 << 30) + 1).contains("it is over 16 GiB"));
        assert!([1, 16 << 30].map(failure).iter().all(|it| it.contains("cannot copy it")));
        let small = || Snapshot::take(sparse(1).path(), tempfile::tempfile().unwrap(), hash_of(&[0])).unwrap();
        at_limit(256 << 20, "up to 256 MiB", |n| {
            Snapshot { file: sparse(n as u64).into_file(), size: n as u64, ..small() }.whole()
        });
    }

    #[tokio::test]
    async fn what_goes_with_it() {
        at_limit_async(1 << 20, "over 1 MiB", async |n| crate::source::read_small(sparse(n as u64).path(), "a").await)
            .await;
        at_limit(86_400, "to 86400 seconds", |n| crate::order::seconds("wait", n as f64));
        let told = |len: usize| plain_name(&format!("salt://d/a{}é", "x".repeat(len - 2)));
        assert_eq!([100, 101].map(told), [format!("a{}_", "x".repeat(98)), "x".repeat(99) + "_"]);
    }
}
