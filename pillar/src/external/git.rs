//! `git`: a pillar tree in each of some branches.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use sylvite_common::Map;
use sylvite_common::config::{GitPillar, GitPillarRemote};
use sylvite_files::{Repository, confined};
use tokio::sync::Mutex;

use crate::sls;
use crate::tree::Compiling;

/// A slower fetch goes on by itself, while the pillar is made from the one before.
const PATIENCE: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub(super) struct Kept {
    repository: Arc<Repository>,
    /// When the last fetch began. It is held until the first has ended.
    fetched: Arc<Mutex<Option<Instant>>>,
}

impl Kept {
    /// One for each remote. Those with one URL share it.
    pub fn all(remotes: &[GitPillarRemote], cache: &Path) -> Vec<Self> {
        let mut all = Vec::<Self>::new();
        for GitPillarRemote { origin, .. } in remotes {
            let earlier = remotes.iter().zip(&all).find(|(it, _)| it.origin.url == origin.url).map(|it| it.1.clone());
            let new = || Self { repository: Repository::new(origin.clone(), cache).into(), fetched: Arc::default() };
            all.push(earlier.unwrap_or_else(new));
        }
        all
    }

    async fn refresh(&self, interval: Duration) {
        let mut fetched = self.fetched.lock().await;
        if fetched.is_some_and(|then| then.elapsed() < interval) {
            return;
        }
        let repository = self.repository.clone();
        let fetch = tokio::spawn(async move { repository.fetch().await.map_err(|why| tracing::error!("{why}")) });
        let patience = if fetched.replace(Instant::now()).is_some() { PATIENCE } else { Duration::MAX };
        _ = tokio::time::timeout(patience, fetch).await;
    }

    /// `None` if the branch is one that a minion has asked for, and there is none such.
    async fn folder(&self, remote: &GitPillarRemote, branch: &str) -> Result<Option<PathBuf>, String> {
        // A minion names only branches and tags, and not a commit with a secret that has since been withdrawn.
        let may_be_read = branch == remote.branch || branch == remote.base || self.repository.has(branch);
        let mut checkout = if may_be_read { self.repository.checkout(branch).await? } else { None };
        if let (None, Some(fallback)) = (&checkout, &remote.fallback) {
            checkout = self.repository.checkout(fallback).await?;
        }
        let Some(checkout) = checkout else {
            let is_optional = remote.branch == "__env__" && !self.repository.references().is_empty();
            return if is_optional { Ok(None) } else { Err(format!("{} gave no branch `{branch}`", remote.origin)) };
        };
        let real = |path: &Path| path.canonicalize().map_err(|cause| format!("{}: `root`: {cause}", remote.origin));
        match real(&checkout.join(&remote.root))? {
            root if root.starts_with(real(&checkout)?) => Ok(Some(root)),
            _ => Err(format!("{}: `root` leads out of the repository", remote.origin)),
        }
    }
}

pub(super) fn read(config: &GitPillar, repositories: &[Kept], compiling: &mut Compiling) -> Result<Map, String> {
    let (wanted, mut folders) = (compiling.wanted.clone(), Vec::new());
    for (remote, kept) in config.remotes.iter().zip(repositories) {
        let (environment, branch) = locate(remote, wanted.pillarenv.as_deref().or(wanted.saltenv.as_deref()));
        if wanted.pillarenv.as_ref().is_none_or(|only| only == environment) {
            compiling.place.wait(kept.refresh(config.update_interval));
            folders.extend(compiling.place.wait(kept.folder(remote, branch))?.map(|folder| (environment, folder)));
        }
    }
    let mut all = Map::new();
    for (environment, folder) in &folders {
        let others = folders.iter().filter(|it| config.shares_includes && it.0 == *environment && it.1 != *folder);
        let roots = [folder].into_iter().chain(others.map(|it| &it.1)).cloned().collect();
        let data = sls::compile(compiling, Arc::new(confined(environment, roots)), &Map::new());
        compiling.merge(&mut all, data);
    }
    Ok(all)
}

/// A remote's environment and branch.
fn locate<'a>(remote: &'a GitPillarRemote, asked: Option<&'a str>) -> (&'a str, &'a str) {
    let branch = match (remote.branch.as_str(), asked) {
        ("__env__", None | Some("base")) => &remote.base,
        ("__env__", Some(asked)) => asked,
        (branch, _) => branch,
    };
    let implied = if branch == remote.base { "base" } else { branch };
    (remote.environment.as_deref().unwrap_or(implied), branch)
}
