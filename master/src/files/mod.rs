//! The files that this master serves, and the sources of its pillar.

mod desk;
mod line;

use std::sync::Arc;

pub(crate) use desk::{Desk, Patron};
pub(crate) use line::{Asked, Line};
use sylvite_common::Map;
use sylvite_common::capability::Files;
use sylvite_common::config::{Backend, FileRules, MasterConfig};
use sylvite_common::served::Tree;
use sylvite_files::{Cache, Gitfs, Mirror, Reader, Roots, Stack, Uploads};

use crate::master::Master;

/// What minions are told of the master's options, beside those that start with `jinja_`.
const PUBLIC_OPTIONS: [&str; 12] = [
    "state_top",
    "state_top_saltenv",
    "top_file_merging_strategy",
    "env_order",
    "default_top",
    "nodegroups",
    "failhard",
    "state_auto_order",
    "state_events",
    "renderer",
    "renderer_blacklist",
    "renderer_whitelist",
];

pub(crate) struct FileServer {
    /// All of the backends as one.
    pub files: Arc<Stack>,
    backends: Vec<(Backend, Arc<dyn Files>)>,
    pub gitfs: Option<Arc<Gitfs>>,
    pillar: Arc<Stack>,
    pub line: Arc<Line>,
    cache: Arc<Cache>,
    pub reader: Reader,
    pub uploads: Uploads,
    options: Arc<Map>,
}

impl FileServer {
    pub fn new(config: &MasterConfig) -> Self {
        Self::with(config, Cache::new(&config.node.cachedir, config.files.cache_size).into(), Arc::default(), None)
    }

    /// For a new config. It keeps the cache and the line to the master above.
    pub fn renewed(&self, config: &MasterConfig, keeps_git: bool) -> Self {
        Self::with(config, self.cache.clone(), self.line.clone(), self.gitfs.clone().filter(|_| keeps_git))
    }

    fn with(config: &MasterConfig, cache: Arc<Cache>, line: Arc<Line>, gitfs: Option<Arc<Gitfs>>) -> Self {
        let (settings, cachedir, options) = (&config.files, &config.node.cachedir, Arc::new(config.opts.clone()));
        let above = |tree| Arc::new(Mirror::new(line.clone(), cache.clone(), tree)) as Arc<dyn Files>;
        let open = || gitfs.unwrap_or_else(|| Arc::new(Gitfs::new(&settings.gitfs, cachedir)));
        let gitfs = settings.backends.contains(&Backend::Git).then(open);
        let source = |backend| match backend {
            Backend::Roots => Some(Arc::new(Roots::new(settings.roots.clone(), options.clone()).off_thread()) as _),
            Backend::Git => gitfs.clone().map(|it| it as Arc<dyn Files>),
            Backend::Above => config.is_region.then(|| above(Tree::Files)),
        };
        let backends: Vec<_> = settings.backends.iter().filter_map(|it| Some((*it, source(*it)?))).collect();

        // As in Salt, the patterns of files to ignore do not apply to pillar.
        let follows_symlinks = FileRules::of(&options).is_ok_and(|rules| rules.follow_symlinks);
        let rules = Arc::new(sylvite_common::map! { "fileserver_followsymlinks" => follows_symlinks });
        let mut pillar = vec![Arc::new(Roots::new(config.pillar_roots.clone(), rules).off_thread()) as Arc<dyn Files>];
        pillar.extend((settings.pillar_from_above && config.is_region).then(|| above(Tree::Pillar)));
        Self {
            files: Stack::new(backends.iter().map(|it| it.1.clone()).collect(), options.clone()).into(),
            backends,
            gitfs,
            pillar: Arc::new(Stack::new(pillar, options.clone())),
            reader: Reader::new(cache.clone(), follows_symlinks),
            uploads: Uploads::new(cachedir, settings.max_pushed),
            line,
            cache,
            options,
        }
    }

    /// Its own `pillar_roots`, then those of the master above under `pillar_from_above`. Its options are all of this
    /// master's.
    pub fn for_pillar(&self) -> Arc<dyn Files> {
        self.pillar.clone()
    }

    /// Some of the backends, in the order of the config.
    pub fn only(&self, wanted: &[Backend]) -> Stack {
        let sources = self.backends.iter().filter(|it| wanted.contains(&it.0)).map(|it| it.1.clone());
        Stack::new(sources.collect(), self.options.clone())
    }

    /// A tree from above was written for the options there, so they hold where this master has none of its own.
    pub async fn public_options(&self) -> Result<Map, String> {
        let mut options = Map::new();
        if let Some(above) = self.above() {
            options = Map::clone(&*above.options().await?);
        }
        options.extend(Map::clone(&self.options));
        options
            .retain(|name, _| name.as_str().is_some_and(|it| PUBLIC_OPTIONS.contains(&it) || it.starts_with("jinja_")));
        Ok(options)
    }

    fn above(&self) -> Option<&dyn Files> {
        self.backends.iter().find(|it| it.0 == Backend::Above).map(|it| &*it.1)
    }
}

impl Master {
    /// Notes what a region needs in order to say, while its link is down, that a file is not above.
    pub async fn survey_files_above(self: Arc<Self>) {
        let survey = async {
            if let Some(above) = self.files().above() {
                above.options().await?;
                above.environments().await?;
                above.list("base").await?;
            }
            if self.config().files.pillar_from_above {
                self.files().pillar.environments().await?;
                self.files().pillar.list("base").await?;
            }
            Ok::<_, String>(())
        };
        if let Err(why) = survey.await {
            tracing::warn!("cannot list the files of the master above: {why}");
        }
    }

    pub async fn update_gitfs_regularly(self: Arc<Self>) {
        let mut servers = self.files.watch();
        loop {
            let gitfs = servers.borrow_and_update().gitfs.clone();
            let is_replaced =
                |it: &Arc<FileServer>| it.gitfs.as_ref().map(Arc::as_ptr) != gitfs.as_ref().map(Arc::as_ptr);
            let update = async {
                let Some(gitfs) = &gitfs else { return std::future::pending().await };
                gitfs.ready().await;
                loop {
                    tokio::time::sleep(self.config().files.gitfs.update_interval).await;
                    // It logs its failures.
                    _ = gitfs.update().await;
                }
            };
            tokio::select! {
                () = update => {}
                () = async { _ = servers.wait_for(is_replaced).await } => {}
            }
        }
    }
}
