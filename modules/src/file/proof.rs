//! The arguments with which a state vouches for its source.

use std::path::Path;

use sylvite_common::function::Result;
use sylvite_macros::FromArgs;
use sylvite_render::Place;

use super::checksum::Checksum;
use super::source::{Found, Sources};
use super::spot::{Last, Spot};
use crate::fetching::http::{Missed, Terms, is_web, shown};

#[derive(Clone, FromArgs)]
pub struct Proof {
    /// A hash, `TYPE=HASH`, or the URL or path of a file of hashes.
    pub source_hash: Option<String>,
    /// The name that the source has in a file of hashes.
    source_hash_name: Option<String>,
    /// Takes a web source without a hash.
    #[default(false)]
    pub skip_verify: bool,
    verify_ssl: Option<bool>,
    /// Takes a web source without a hash, and fetches it again when its ETag changes.
    #[default(false)]
    use_etag: bool,
    /// False leaves no copy of a web source in the cache.
    pub keep_source: Option<bool>,
}

/// What the source is wanted for.
#[derive(Clone, Copy)]
pub enum Purpose<'a> {
    /// To be this file. If that has the hash already, it stands in for the source.
    Copy(&'a Path),
    /// To be rendered into this file, or added to it.
    Text(&'a Path),
    Archive,
}

impl Proof {
    pub fn with_hash(source_hash: Option<String>) -> Self {
        Self {
            source_hash,
            source_hash_name: None,
            skip_verify: false,
            verify_ssl: None,
            use_etag: false,
            keep_source: None,
        }
    }

    /// The first of the sources that is there, once it has passed.
    pub fn find(&self, place: &Place, sources: &Sources, saltenv: &str, purpose: Purpose) -> Result<Found> {
        let mut failures = String::new();
        for (url, own_hash) in sources.urls.iter().zip(&sources.hashes) {
            match self.fetch(place, url, own_hash.as_deref(), saltenv, purpose) {
                Ok(Some(found)) => return Ok(found),
                Ok(None) => {}
                Err(Missed::Unreachable(why)) if sources.is_list => failures += &format!("\n{why}"),
                Err(missed) => return Err(missed.into()),
            }
        }
        Err(format!("{}{failures}", sources.missing(saltenv)).into())
    }

    fn fetch(
        &self,
        place: &Place,
        url: &str,
        own_hash: Option<&str>,
        saltenv: &str,
        purpose: Purpose,
    ) -> Result<Option<Found>, Missed> {
        let hash = || self.expected(place, url, own_hash, saltenv, purpose);
        if !is_web(url) {
            let Some(found) = Found::at(place, url, saltenv)? else { return Ok(None) };
            // As in Salt, the master's word is enough for a file.
            let is_vouched = url.starts_with("salt://") && !matches!(purpose, Purpose::Archive);
            if !is_vouched && let Some(hash) = hash()? {
                hash.check(found.open()?, url)?;
            }
            return Ok(Some(found));
        }
        let hash = hash()?;
        if hash.is_none() && !self.skip_verify && !self.use_etag {
            let hint = "please set source_hash or set skip_verify to True";
            return Err(Missed::Other(
                format!("Unable to verify upstream hash of source file {}, {hint}", shown(url)).into(),
            ));
        }
        if let (Purpose::Copy(path), Some(hash)) = (purpose, &hash)
            && Spot::at(path, Last::Target).and_then(|it| it.open()).is_ok_and(|file| hash.is_of(file))
        {
            return Ok(Some(Found::standing_in(url, path)));
        }
        let takes_any_copy = !matches!(purpose, Purpose::Archive);
        let is_fleeting = self.keep_source == Some(false);
        let terms = Terms { hash, verify_ssl: self.verify_ssl, use_etag: self.use_etag, takes_any_copy, is_fleeting };
        Found::on_web(place, url, saltenv, &terms).map(Some)
    }

    /// The hash that this source must have. One that a list of sources gives it comes first.
    pub fn expected(
        &self,
        place: &Place,
        url: &str,
        own_hash: Option<&str>,
        saltenv: &str,
        purpose: Purpose,
    ) -> Result<Option<Checksum>> {
        let Some(given) = own_hash.or(self.source_hash.as_deref()).filter(|it| !it.is_empty() && !self.skip_verify)
        else {
            return Ok(None);
        };
        if !given.starts_with('/') && !given.contains("://") {
            return Checksum::parse(given).map(Some);
        }
        let found = match is_web(given) {
            true => {
                Some(Found::on_web(place, given, saltenv, &Terms { verify_ssl: self.verify_ssl, ..Terms::default() })?)
            }
            false => Found::at(place, given, saltenv)?,
        };
        let text = found.ok_or_else(|| format!("Source hash file {} not found", shown(given)))?.text()?;
        let target = match purpose {
            Purpose::Copy(path) | Purpose::Text(path) => path.to_str().unwrap_or_default(),
            Purpose::Archive => "",
        };
        let named = self.source_hash_name.as_deref().unwrap_or_default();
        let names = [named, last_step(target), target, last_step(url.split(['?', '#']).next().unwrap_or(url)), url];
        let hash = Checksum::listed(&text, &names);
        Ok(Some(hash.ok_or_else(|| format!("Source hash file {} holds no hash", shown(given)))?))
    }
}

fn last_step(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}
