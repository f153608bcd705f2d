//! Where a job's `salt://` files come from.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use sylvite_common::capability::Files;
use sylvite_common::config::{Backend, MinionConfig};
use sylvite_common::lock;
use sylvite_files::{Cache, Gitfs, Remote, Roots, Stack};

use crate::home::Home;
use crate::requests::Above;

/// The agents of a proxy share a folder. With a cache each, every one that waits for a file would take a thread.
static CACHES: Mutex<BTreeMap<PathBuf, Arc<Cache>>> = Mutex::new(BTreeMap::new());

pub(crate) fn for_job(home: &Arc<Home>, master: Option<usize>) -> Arc<dyn Files> {
    let config = &home.config;
    if config.local {
        return local(config);
    }
    let new = || Arc::new(Cache::new(&config.node.cachedir, config.files.cache_size));
    Arc::new(Remote::new(
        Arc::new(Above(home.clone(), master)),
        lock(&CACHES).entry(config.node.cachedir.clone()).or_insert_with(new).clone(),
    ))
}

/// Each job that uses `gitfs` fetches its remotes, since no master does.
fn local(config: &MinionConfig) -> Arc<dyn Files> {
    let options = Arc::new(config.opts.clone());
    let source = |backend: &Backend| -> Option<Arc<dyn Files>> {
        match backend {
            Backend::Roots => Some(Arc::new(Roots::new(config.files.roots.clone(), options.clone()))),
            Backend::Git => Some(Arc::new(Gitfs::new(&config.files.gitfs, &config.node.cachedir))),
            Backend::Above => None,
        }
    };
    Arc::new(Stack::new(config.files.backends.iter().filter_map(source).collect(), options))
}
