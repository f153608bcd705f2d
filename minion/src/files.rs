//! Where a job's `salt://` files come from.

use std::sync::Arc;

use sylvite_common::capability::Files;
use sylvite_common::config::{Backend, MinionConfig};
use sylvite_files::{Cache, Gitfs, Remote, Roots, Stack};

use crate::home::Home;

pub(crate) fn for_job(home: &Arc<Home>) -> Arc<dyn Files> {
    let config = &home.config;
    if config.local {
        return local(config);
    }
    let cache = home.file_cache.get_or_init(|| Arc::new(Cache::new(&config.node.cachedir, config.files.cache_size)));
    Arc::new(Remote::new(home.clone(), cache.clone()))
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
