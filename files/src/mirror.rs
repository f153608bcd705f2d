//! A tree of the master above, as a region serves it.

use std::sync::Arc;

use sylvite_common::Map;
use sylvite_common::capability::{BoxFuture, Fetched, Files, Listing};
use sylvite_common::served::{FileAnswer, FileRequest, Tree};

use crate::client::{Client, unexpected};
use crate::flights::Flights;
use crate::{Cache, Inside, Upstream, blocking, remote};

const NOT_KEPT: &str = "the link to the master above is down, and this region has no copy of what was asked for";

/// A minion must not be able to make a request that the link above cannot carry.
const MAX_REQUEST: usize = 8192;

/// It asks above every time, and notes each answer for when the link is down.
pub struct Mirror {
    client: Client,
    tree: Tree,
    flights: Flights<Vec<u8>, Result<FileAnswer, String>>,
}

impl Mirror {
    pub fn new(upstream: Arc<dyn Upstream>, cache: Arc<Cache>, tree: Tree) -> Self {
        Self { client: Client { upstream, cache }, tree, flights: Flights::default() }
    }

    /// A file that it answers with is in the cache.
    async fn ask(&self, request: FileRequest) -> Result<FileAnswer, String> {
        let key = key_of(&request);
        if key.len() > MAX_REQUEST {
            return Err("the name of the environment is too long".into());
        }
        let work = async {
            let answer = match self.client.upstream.ask(request.clone()).await {
                None => return self.recall(&request).await.ok_or_else(|| NOT_KEPT.to_owned()),
                Some(FileAnswer::Failed(why)) => return Err(why),
                Some(found @ FileAnswer::Found(_)) => {
                    self.client.bring(&request, found).await?.map_or(FileAnswer::Absent, FileAnswer::Found)
                }
                Some(answer) => answer,
            };
            let (cache, key, kept) = (self.client.cache.clone(), key.clone(), answer.clone());
            let note = move || {
                let note = rmp_serde::to_vec_named(&kept).map_err(|error| error.to_string())?;
                cache.set_note(&key, &note).map_err(|error| error.to_string())
            };
            if let Err(why) = blocking(note).await {
                tracing::warn!("an answer from above is not kept for when the link is down: {why}");
            }
            Ok(answer)
        };
        self.flights.run(key.clone(), work).await
    }

    async fn recall(&self, request: &FileRequest) -> Option<FileAnswer> {
        match (self.noted(request).await, request) {
            (Some(FileAnswer::Found(found)), _) if !self.client.cache.holds(&found) => None,
            (None, FileRequest::Find { tree, saltenv, path }) => {
                let listed = self.noted(&FileRequest::List { tree: *tree, saltenv: saltenv.clone() }).await?;
                (!remote::listing(listed).ok()?.files.contains(path)).then_some(FileAnswer::Absent)
            }
            (noted, _) => noted,
        }
    }

    async fn noted(&self, request: &FileRequest) -> Option<FileAnswer> {
        let (cache, key) = (self.client.cache.clone(), key_of(request));
        blocking(move || Ok(cache.note(&key).and_then(|note| rmp_serde::from_slice(&note).ok()))).await.ok()?
    }
}

fn key_of(request: &FileRequest) -> Vec<u8> {
    rmp_serde::to_vec_named(request).unwrap_or_default()
}

impl Files for Mirror {
    fn environments(&self) -> BoxFuture<'_, Result<Vec<String>, String>> {
        Box::pin(async { remote::environments(self.ask(FileRequest::Environments { tree: self.tree }).await?) })
    }

    fn list<'a>(&'a self, saltenv: &'a str) -> BoxFuture<'a, Result<Arc<Listing>, String>> {
        let request = FileRequest::List { tree: self.tree, saltenv: saltenv.into() };
        Box::pin(async { remote::listing(self.ask(request).await?) })
    }

    fn fetch<'a>(&'a self, saltenv: &'a str, path: &'a str) -> BoxFuture<'a, Result<Option<Fetched>, String>> {
        Box::pin(async move {
            let Some(path) = Inside::new(path) else { return Ok(None) };
            let find = FileRequest::Find { tree: self.tree, saltenv: saltenv.into(), path: path.as_str().into() };
            match self.ask(find).await? {
                FileAnswer::Found(found) => Ok(Some(self.client.fetched(&found))),
                FileAnswer::Absent => Ok(None),
                other => Err(unexpected(other)),
            }
        })
    }

    fn options(&self) -> BoxFuture<'_, Result<Arc<Map>, String>> {
        Box::pin(async { remote::options(self.ask(FileRequest::Options).await?) })
    }
}
