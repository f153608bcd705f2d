//! The master's files as one job sees them.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, Mutex};

use sylvite_common::capability::{BoxFuture, Fetched, Files, Listing};
use sylvite_common::served::{FileAnswer, FileRequest, Found, Tree};
use sylvite_common::{Map, lock};
use tokio::sync::{OnceCell, Semaphore};

use crate::client::{Client, unexpected};
use crate::{Cache, Inside, MAX_REQUESTS, Upstream};

/// It asks each question once, and keeps to the answer.
pub struct Remote {
    client: Client,
    options: OnceCell<Arc<Map>>,
    environments: OnceCell<Vec<String>>,
    listings: Mutex<HashMap<String, Arc<Listing>>>,
    found: Mutex<HashMap<(String, String), Option<Found>>>,
    /// The master remembers only so many files that have been found and are yet to be read.
    finding: Semaphore,
}

impl Remote {
    pub fn new(upstream: Arc<dyn Upstream>, cache: Arc<Cache>) -> Self {
        let (options, environments, listings, found) = Default::default();
        Self {
            client: Client { upstream, cache },
            options,
            environments,
            listings,
            found,
            finding: Semaphore::new(MAX_REQUESTS / 2),
        }
    }

    async fn find(&self, saltenv: &str, path: &str) -> Result<Option<Found>, String> {
        let Some(path) = Inside::new(path) else { return Ok(None) };
        let key = (saltenv.to_owned(), path.as_str().to_owned());
        // A long job may find that the cache has been swept since.
        let known = lock(&self.found).get(&key).cloned();
        if let Some(known) = known.filter(|it| it.as_ref().is_none_or(|found| self.client.cache.holds(found))) {
            return Ok(known);
        }
        let _turn = self.finding.acquire().await;
        let find = FileRequest::Find { tree: Tree::Files, saltenv: key.0.clone(), path: key.1.clone() };
        let found = self.client.bring(&find, self.client.ask(&find).await?).await?;
        lock(&self.found).insert(key, found.clone());
        Ok(found)
    }
}

impl Files for Remote {
    fn environments(&self) -> BoxFuture<'_, Result<Vec<String>, String>> {
        let ask = async || environments(self.client.ask(&FileRequest::Environments { tree: Tree::Files }).await?);
        Box::pin(async move { self.environments.get_or_try_init(ask).await.cloned() })
    }

    fn list<'a>(&'a self, saltenv: &'a str) -> BoxFuture<'a, Result<Arc<Listing>, String>> {
        Box::pin(async move {
            if let Some(listing) = lock(&self.listings).get(saltenv) {
                return Ok(listing.clone());
            }
            let listing =
                listing(self.client.ask(&FileRequest::List { tree: Tree::Files, saltenv: saltenv.into() }).await?)?;
            Ok(lock(&self.listings).entry(saltenv.into()).or_insert(listing).clone())
        })
    }

    fn fetch<'a>(&'a self, saltenv: &'a str, path: &'a str) -> BoxFuture<'a, Result<Option<Fetched>, String>> {
        Box::pin(async { Ok(self.find(saltenv, path).await?.map(|found| self.client.fetched(&found))) })
    }

    fn options(&self) -> BoxFuture<'_, Result<Arc<Map>, String>> {
        let ask = async || options(self.client.ask(&FileRequest::Options).await?);
        Box::pin(async move { self.options.get_or_try_init(ask).await.cloned() })
    }

    fn push<'a>(&'a self, file: &'a Path, name: &'a str) -> BoxFuture<'a, Result<(), String>> {
        Box::pin(self.client.push(file, name))
    }
}

pub(crate) fn environments(answer: FileAnswer) -> Result<Vec<String>, String> {
    if let FileAnswer::Environments(names) = answer { Ok(names) } else { Err(unexpected(answer)) }
}

/// Whoever copies a folder joins these paths to a local one, so none may climb out of it.
pub(crate) fn listing(answer: FileAnswer) -> Result<Arc<Listing>, String> {
    let FileAnswer::Listing(listing) = answer else { return Err(unexpected(answer)) };
    let mut paths = listing.files.iter().chain(&listing.dirs).chain(listing.symlinks.iter().map(|it| &it.0));
    match paths.find(|path| path.starts_with('/') || path.split('/').any(|part| part == "..")) {
        Some(path) => Err(format!("the master lists {path:.200?}, which is outside its roots")),
        None => Ok(listing.clone()),
    }
}

pub(crate) fn options(answer: FileAnswer) -> Result<Arc<Map>, String> {
    let FileAnswer::Options(options) = answer else { return Err(unexpected(answer)) };
    Ok(Arc::new(options.unpack().into_map().unwrap_or_default()))
}
