//! Files under `salt://`, and the hash that an image must have.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use aws_lc_rs::digest::{Algorithm, SHA256, SHA512};
use sylvite_common::capability::{Capabilities, Files, opts};
use sylvite_common::function::{Result, require};

use crate::{Order, blocking};

/// For a key, a signature or a file of hashes.
const MAX_SMALL: u64 = 1 << 20;

#[derive(Clone, PartialEq)]
pub struct Hash {
    pub algorithm: &'static Algorithm,
    pub hex: String,
}

pub struct Shelf<'a> {
    files: &'a dyn Files,
    saltenv: String,
}

impl<'a> Shelf<'a> {
    pub fn new(place: &'a dyn Capabilities, order: &Order) -> Result<Self> {
        let usual = || opts(place).get("saltenv").and_then(|it| it.as_str()).unwrap_or("base").to_owned();
        Ok(Self { files: require::<dyn Files>(place)?, saltenv: order.saltenv.clone().unwrap_or_else(usual) })
    }

    /// Where it lies in the cache. `argument` names the URL in an error.
    pub async fn fetch(&self, argument: &str, url: &str) -> Result<PathBuf> {
        let path = url.strip_prefix("salt://").ok_or_else(|| format!("`{argument}` must begin with salt://"))?;
        let (path, saltenv) = path.split_once("?saltenv=").unwrap_or((path, &self.saltenv));
        let found = self.files.fetch(saltenv, path).await.map_err(|why| format!("Cannot fetch {url}: {why}"))?;
        Ok(found.ok_or_else(|| format!("{url} is not in the saltenv '{saltenv}'"))?.path)
    }

    pub async fn read(&self, argument: &str, url: &str) -> Result<Vec<u8>> {
        read_small(&self.fetch(argument, url).await?, url).await
    }

    pub async fn hash(&self, order: &Order) -> Result<Hash> {
        let (written, name) = (&order.source_hash, file_name(&order.source));
        if !written.starts_with("salt://") {
            let wrong = "`source_hash` must be a SHA-256 or a SHA-512, or a file of them under salt://";
            return Ok(Hash::parse(written).ok_or(wrong)?);
        }
        let text = String::from_utf8_lossy(&self.read("source_hash", written).await?).into_owned();
        Ok(Hash::listed(&text, name).ok_or_else(|| format!("{written} has no SHA-256 or SHA-512 for {name}"))?)
    }
}

pub async fn read_small(path: &Path, shown: &str) -> Result<Vec<u8>> {
    let (path, shown) = (path.to_owned(), shown.to_owned());
    blocking(move || {
        let mut bytes = Vec::new();
        match File::open(path).and_then(|file| file.take(MAX_SMALL + 1).read_to_end(&mut bytes)) {
            Ok(size) if size as u64 > MAX_SMALL => Err(format!("{shown} is over {} MiB", MAX_SMALL >> 20).into()),
            Ok(_) => Ok(bytes),
            Err(why) => Err(format!("Cannot read {shown}: {why}").into()),
        }
    })
    .await
}

pub fn file_name(url: &str) -> &str {
    let path = url.split_once("?saltenv=").map_or(url, |it| it.0);
    path.rsplit('/').next().unwrap_or(path)
}

impl Hash {
    /// From `HEX` or `KIND=HEX`.
    fn parse(text: &str) -> Option<Self> {
        let (kind, hex) = text.split_once('=').map_or((None, text.trim()), |(kind, hex)| (Some(kind), hex.trim()));
        let (_, algorithm) = [("sha256", &SHA256), ("sha512", &SHA512)].into_iter().find(|(name, algorithm)| {
            hex.len() == algorithm.output_len() * 2 && kind.is_none_or(|it| it.trim().eq_ignore_ascii_case(name))
        })?;
        hex.bytes().all(|it| it.is_ascii_hexdigit()).then(|| Self { algorithm, hex: hex.to_ascii_lowercase() })
    }

    /// As `sha256sum` or `openssl dgst` writes it, or a hash that stands alone.
    fn listed(text: &str, name: &str) -> Option<Self> {
        let is_about = |line: &&str| {
            line.strip_suffix(name).is_some_and(|before| before.ends_with([' ', '\t', '*', '/']))
                || ['(', '/'].iter().any(|before| line.contains(&format!("{before}{name})")))
        };
        let text = text.trim_start_matches('\u{feff}').trim();
        let mut words = text.split(['\r', '\n']).map(str::trim).filter(is_about).flat_map(str::split_whitespace);
        words.find_map(Self::parse).or_else(|| Self::parse(text))
    }
}
