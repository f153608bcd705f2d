//! Copies of web URLs, in `CACHEDIR/extrn_files/SALTENV/HOST`.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use reqwest::header::IF_NONE_MATCH;
use reqwest::{Method, StatusCode, Url};
use sylvite_common::config::HashType;
use sylvite_common::files::{if_found, replace};
use sylvite_common::function::{Error, Result};
use sylvite_render::Place;
use tempfile::{NamedTempFile, TempPath};

use super::client::{self, Answer, Trust, shown};
use crate::file::checksum::Checksum;
use crate::file::spot::Failing;

/// Salt's default for `http_max_body`.
const MAX_BYTES: u64 = 100 << 30;
/// What a file's name may be, less the room for an ending.
const MAX_NAME: usize = 240;

/// By default the URL is fetched anew, and kept.
#[derive(Clone, Default)]
pub struct Terms {
    /// A copy that has it is not fetched again, and a download without it is an error.
    pub hash: Option<Checksum>,
    pub verify_ssl: Option<bool>,
    /// The server is asked whether the copy is still good.
    pub use_etag: bool,
    /// Without a hash or an ETag, any copy will do.
    pub takes_any_copy: bool,
    /// The copy ends with the [`Download`].
    pub is_fleeting: bool,
}

pub struct Download {
    pub path: PathBuf,
    _fleeting: Option<TempPath>,
}

pub enum Missed {
    /// A mirror may do better.
    Unreachable(Error),
    Other(Error),
}

impl Terms {
    pub fn download(&self, place: &Place, url: &str, saltenv: &str) -> Result<Download, Missed> {
        let parsed = client::parse(url)?;
        let path = crate::cp::room_for(place, "extrn_files", saltenv, &name_in_cache(&parsed))?;
        let (tag_path, kept) = (tag_of(&path), Download { path: path.clone(), _fleeting: None });
        if self.is_fleeting {
            if_found(fs::remove_file(&path)).or_cannot("remove", &path)?;
        } else if self.is_met_by(&path) {
            return Ok(kept);
        }
        let asks = self.use_etag && self.hash.is_none() && path.is_file();
        let tag = asks.then(|| fs::read_to_string(&tag_path).ok()).flatten();
        let mut answer = self.ask(place, parsed, tag.as_deref(), url)?;
        if answer.response.status() == StatusCode::NOT_MODIFIED {
            return Ok(kept);
        }
        let copy = self.receive(place, &mut answer, &path, url)?;
        if self.is_fleeting {
            return Ok(Download { path: copy.to_path_buf(), _fleeting: Some(copy) });
        }
        // The old tag must never vouch for the new content, nor the new tag for the old.
        if_found(fs::remove_file(&tag_path)).or_cannot("remove", &tag_path)?;
        copy.persist(&path).or_cannot("write", &path)?;
        if let Some(tag) = answer.header("etag").filter(|_| self.use_etag) {
            replace(&tag_path, tag.as_bytes(), 0o600).map_err(|why| Error::new(why.to_string()))?;
        }
        Ok(kept)
    }

    fn is_met_by(&self, path: &Path) -> bool {
        File::open(path).is_ok_and(|copy| match &self.hash {
            Some(hash) => hash.is_of(copy),
            None => self.takes_any_copy && !self.use_etag,
        })
    }

    fn ask<'a>(&self, place: &'a Place, url: Url, tag: Option<&str>, named: &str) -> Result<Answer<'a>, Missed> {
        let request =
            client::request(place, Method::GET, url, &Trust { verify_ssl: self.verify_ssl, ..Trust::default() })?;
        let request = tag.into_iter().fold(request, |request, tag| request.header(IF_NONE_MATCH, tag));
        let answer = Answer::to(place, request).map_err(|why| unreachable(named, why))?;
        match answer.response.status() {
            StatusCode::OK | StatusCode::NON_AUTHORITATIVE_INFORMATION | StatusCode::NO_CONTENT => Ok(answer),
            StatusCode::NOT_MODIFIED if tag.is_some() => Ok(answer),
            status => Err(unreachable(named, format!("the server answered {status}"))),
        }
    }

    fn receive(&self, place: &Place, answer: &mut Answer, path: &Path, url: &str) -> Result<TempPath, Missed> {
        let mut copy = NamedTempFile::new_in(path.parent().unwrap_or(path)).or_cannot("write", path)?;
        let limit = client::option(place, "http_max_body")?.unwrap_or(MAX_BYTES);
        answer.copy(&mut copy, limit).map_err(|why| unreachable(url, why))?;
        copy.as_file().sync_all().or_cannot("write", path)?;
        if let Some(hash) = &self.hash {
            hash.check(copy.reopen().or_cannot("read", path)?, url)?;
        }
        Ok(copy.into_temp_path())
    }
}

/// Its path from the folder of its environment. A query may hold a token, so only its hash is there.
pub fn name_in_cache(url: &Url) -> String {
    let hashed = |text: &str| {
        sylvite_files::digest(HashType::Sha256, text.as_bytes()).map(|it| it.hex().to_owned()).unwrap_or_default()
    };
    let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
    let query = url.query().map(|query| format!("-{}", hashed(query))).unwrap_or_default();
    let path = format!("{}{query}", url.path());
    let is_usable = path.split('/').skip(1).all(|step| (1..=MAX_NAME).contains(&step.len())) && path.len() < 2048;
    let path = if is_usable { path } else { format!("/{}", hashed(&path)) };
    format!("{}{port}{path}", url.host_str().unwrap_or_default())
}

/// No URL's path holds a `#`.
fn tag_of(copy: &Path) -> PathBuf {
    let mut path = copy.as_os_str().to_owned();
    path.push("#etag");
    path.into()
}

fn unreachable(url: &str, why: impl std::fmt::Display) -> Missed {
    Missed::Unreachable(format!("Failed to cache {}: {why}", shown(url)).into())
}

impl From<Error> for Missed {
    fn from(error: Error) -> Self {
        Self::Other(error)
    }
}

impl From<Missed> for Error {
    fn from(missed: Missed) -> Self {
        let (Missed::Unreachable(error) | Missed::Other(error)) = missed;
        error
    }
}

#[cfg(test)]
mod limits {
    use std::sync::Arc;

    use sylvite_common::map;
    use sylvite_common::testing::{Slow, at_limit_async};
    use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

    use super::*;

    #[tokio::test]
    async fn a_download() {
        let dir = tempfile::tempdir().unwrap();
        let listener = tokio::net::UnixListener::bind(dir.path().join("server")).unwrap();
        at_limit_async(1000, "larger than 1000 bytes", async |n| {
            let serve = async {
                let mut socket = BufReader::new(listener.accept().await.unwrap().0);
                while socket.read_line(&mut String::new()).await.unwrap() > 2 {}
                _ = socket.write_all(format!("HTTP/1.0 200 OK\r\n\r\n{}", "x".repeat(n)).as_bytes()).await;
            };
            let (client, path) =
                (client::builder().unix_socket(dir.path().join("server")).build().unwrap(), dir.path().join("copy"));
            let fetch = move |place: Place| {
                let mut answer = Answer::to(&place, client.get("http://server/a")).unwrap();
                Terms::default().receive(&place, &mut answer, &path, "a").map_err(Error::from)
            };
            tokio::join!(Place::new(Arc::new(Slow(0, map! { "http_max_body" => 1000 }))).run(fetch), serve).0?
        })
        .await;
    }
}
