//! `gitfs`: the branches and tags of git repositories as environments.

mod repository;

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use repository::Repository;
use sylvite_common::capability::{BoxFuture, Fetched, Files, Listing};
use sylvite_common::config::{GitRemote, GitfsConfig};
use sylvite_common::{Map, map};
use tokio::sync::{OnceCell, Semaphore};
use tokio::task::JoinSet;

use crate::{Inside, Roots, stack};

const MAX_FETCHING: usize = 8;

/// It fetches when it is first asked for anything, and after that on [`Self::update`].
pub struct Gitfs {
    remotes: Vec<(GitRemote, Arc<Repository>)>,
    repositories: Vec<Arc<Repository>>,
    first_update: OnceCell<()>,
}

/// What one remote adds to one environment.
struct Mount<'a> {
    checkout: Roots,
    root: &'a str,
    mountpoint: &'a str,
}

/// Checkouts as one environment. No symlink in one leads out of it.
pub fn confined(saltenv: &str, checkouts: Vec<PathBuf>) -> Roots {
    let rules = Arc::new(map! { "fileserver_followsymlinks" => false });
    Roots::new([(saltenv.to_owned(), checkouts)].into(), rules)
}

impl Gitfs {
    pub fn new(config: &GitfsConfig, cachedir: &Path) -> Self {
        let (cache, mut by_url) = (cachedir.join("sylvite/gitfs"), HashMap::new());
        let mut repository = |remote: &GitRemote| {
            let new = || Arc::new(Repository::new(remote.origin.clone(), &cache));
            by_url.entry(remote.origin.url.clone()).or_insert_with(new).clone()
        };
        let remotes = config.remotes.iter().map(|remote| (remote.clone(), repository(remote))).collect();
        Self { remotes, repositories: by_url.into_values().collect(), first_update: OnceCell::new() }
    }

    /// Fetches every remote. One that fails is logged, and goes on serving what it had.
    pub async fn update(&self) -> Result<(), String> {
        let fetch = |it: Arc<Repository>| async move { it.fetch().await.inspect_err(|why| tracing::error!("{why}")) };
        let fetched = in_turns(self.repositories.iter().cloned().map(fetch).collect()).await;
        let failures: Vec<_> = fetched.into_iter().filter_map(Result::err).collect();
        if failures.is_empty() { Ok(()) } else { Err(failures.join("\n")) }
    }

    pub fn repositories(&self) -> &[Arc<Repository>] {
        &self.repositories
    }

    /// Ends when every remote has been tried once.
    pub async fn ready(&self) {
        self.first_update.get_or_init(async || _ = self.update().await).await;
    }

    async fn mount<'a>(
        remote: &'a GitRemote,
        repository: &Repository,
        saltenv: &str,
    ) -> Result<Option<Mount<'a>>, String> {
        let own = remote.saltenvs.get(saltenv);
        let named = remote.all_saltenvs.as_deref().or(own.and_then(|it| it.reference.as_deref()));
        let reference = match named.or((saltenv == "base").then_some(&remote.base)) {
            _ if !remote.serves(saltenv) => return Ok(None),
            Some(reference) => reference,
            // A peer names only branches and tags, and not a commit with a file that has since been removed.
            None if saltenv != remote.base && repository.has(saltenv) => saltenv,
            None => return Ok(None),
        };
        Ok(repository.checkout(reference).await?.map(|checkout| Mount {
            checkout: confined("base", vec![checkout]).off_thread(),
            root: own.and_then(|it| it.root.as_ref()).unwrap_or(&remote.root),
            mountpoint: own.and_then(|it| it.mountpoint.as_ref()).unwrap_or(&remote.mountpoint),
        }))
    }
}

impl Mount<'_> {
    async fn fetch(&self, path: &Inside) -> Result<Option<Fetched>, String> {
        let Some(path) = moved(path.as_str(), self.mountpoint, self.root) else { return Ok(None) };
        // Git keeps only whether a file is a program.
        let mode = |fetched: &Fetched| if fetched.mode & 0o100 == 0 { 0o644 } else { 0o755 };
        Ok(self.checkout.fetch("base", &path).await?.map(|it| Fetched { mode: mode(&it), ..it }))
    }

    async fn list(&self) -> Result<Listing, String> {
        let (all, mounted) =
            (self.checkout.list("base").await?, |path: &String| moved(path, self.root, self.mountpoint));
        let above = Path::new(self.mountpoint).ancestors().filter_map(Path::to_str).filter(|it| !it.is_empty());
        Ok(Listing {
            files: all.files.iter().filter_map(mounted).collect(),
            dirs: all.dirs.iter().filter_map(mounted).chain(above.map(str::to_owned)).collect(),
            symlinks: all.symlinks.iter().filter_map(|(path, to)| Some((mounted(path)?, to.clone()))).collect(),
        })
    }
}

/// A path that is below one folder, as it would be below another.
fn moved(path: &str, from: &str, to: &str) -> Option<String> {
    let rest = if from.is_empty() { path } else { path.strip_prefix(from)?.strip_prefix('/')? };
    Some(if to.is_empty() { rest.to_owned() } else { format!("{to}/{rest}") })
}

impl Files for Gitfs {
    fn environments(&self) -> BoxFuture<'_, Result<Vec<String>, String>> {
        Box::pin(async {
            self.ready().await;
            let mut all = BTreeSet::new();
            for (remote, repository) in &self.remotes {
                let own =
                    repository.references().into_iter().map(|it| if it == remote.base { "base".into() } else { it });
                let mapped = remote.saltenvs.iter().filter(|it| it.1.reference.is_some()).map(|it| it.0.clone());
                all.extend(own.chain(mapped).filter(|name| remote.serves(name)));
            }
            Ok(all.into_iter().collect())
        })
    }

    fn list<'a>(&'a self, saltenv: &'a str) -> BoxFuture<'a, Result<Arc<Listing>, String>> {
        Box::pin(async {
            self.ready().await;
            let mut listings = Vec::new();
            for (remote, repository) in &self.remotes {
                if let Some(mount) = Self::mount(remote, repository, saltenv).await? {
                    listings.push(mount.list().await?);
                }
            }
            Ok(Arc::new(stack::merge(listings.iter())))
        })
    }

    fn fetch<'a>(&'a self, saltenv: &'a str, path: &'a str) -> BoxFuture<'a, Result<Option<Fetched>, String>> {
        Box::pin(async {
            let Some(path) = Inside::new(path) else { return Ok(None) };
            self.ready().await;
            for (remote, repository) in &self.remotes {
                if let Some(mount) = Self::mount(remote, repository, saltenv).await?
                    && let Some(fetched) = mount.fetch(&path).await?
                {
                    return Ok(Some(fetched));
                }
            }
            Ok(None)
        })
    }

    fn options(&self) -> BoxFuture<'_, Result<Arc<Map>, String>> {
        Box::pin(async { Ok(Arc::default()) })
    }
}

async fn in_turns<T: Send + 'static>(fetches: Vec<impl Future<Output = T> + Send + 'static>) -> Vec<T> {
    let (turns, mut running) = (Arc::new(Semaphore::new(MAX_FETCHING)), JoinSet::new());
    for (fetch, turns) in fetches.into_iter().zip(std::iter::repeat(turns)) {
        running.spawn(async move {
            let _turn = turns.acquire().await;
            fetch.await
        });
    }
    running.join_all().await
}

#[cfg(test)]
mod limits {
    use tokio::time::{Duration, Instant, sleep};

    #[tokio::test(start_paused = true)]
    async fn fetches_at_once() {
        for (count, seconds) in [(8, 1), (9, 2)] {
            let start = Instant::now();
            super::in_turns((0..count).map(|_| async { sleep(Duration::from_secs(1)).await }).collect()).await;
            assert_eq!(start.elapsed().as_secs(), seconds);
        }
    }
}
