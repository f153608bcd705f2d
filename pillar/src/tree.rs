//! All the sources of one master, or of a minion that has none, in their order.

use std::path::Path;
use std::sync::Arc;

use sylvite_common::capability::{Capabilities, Environments, Files, Host};
use sylvite_common::config::{Nodegroups, PillarConfig};
use sylvite_common::{Map, Value, map};
use sylvite_render::{GivenGrains, Memo, Overlay, Place, Renderer, Secrets};

use crate::external::Source;
use crate::sls;

pub struct PillarTree {
    pub(crate) config: PillarConfig,
    pub(crate) nodegroups: Nodegroups,
    pub(crate) memo: Memo,
    files: Arc<dyn Files>,
    sources: Vec<Source>,
}

/// One minion's pillar while it is being put together.
pub(crate) struct Compiling<'a> {
    pub tree: &'a PillarTree,
    pub minion: GivenGrains,
    pub wanted: Environments,
    pub place: Place,
    pub secrets: Secrets,
    errors: Vec<String>,
}

impl PillarTree {
    /// `files` are those of `pillar_roots`.
    pub fn new(config: PillarConfig, files: Arc<dyn Files>, nodegroups: Nodegroups, cachedir: &Path) -> Self {
        let sources = config.external.iter().map(|source| Source::new(source, cachedir)).collect();
        Self { config, nodegroups, memo: Memo::default(), files, sources }
    }

    /// Templates run in `base`, with the minion's grains. Failures are listed under `_errors`, and logged in full.
    pub async fn compile(
        self: Arc<Self>,
        base: Arc<dyn Capabilities>,
        minion: GivenGrains,
        mut wanted: Environments,
    ) -> Map {
        wanted.pillarenv = wanted.pillarenv.or_else(|| self.config.environment.clone());
        if self.sources.is_empty() && !self.has_top(&*base, &wanted).await {
            return Map::new();
        }
        let work = move |place| {
            Compiling { tree: &self, minion, wanted, place, secrets: Secrets::default(), errors: Vec::new() }.run()
        };
        Place::new(base).run(work).await.unwrap_or_else(|why| map! { "_errors" => vec![why.to_string()] })
    }

    /// The top files as they render for a minion, or what is wrong with them.
    pub async fn top(
        self: Arc<Self>,
        base: Arc<dyn Capabilities>,
        minion: GivenGrains,
        mut wanted: Environments,
    ) -> Result<Map, Vec<String>> {
        wanted.pillarenv = wanted.pillarenv.or_else(|| self.config.environment.clone());
        let work = move |place| {
            let mut compiling =
                Compiling { tree: &self, minion, wanted, place, secrets: Secrets::default(), errors: Vec::new() };
            let top = sls::top(&mut compiling, self.files.clone());
            if compiling.errors.is_empty() { Ok(top) } else { Err(compiling.errors) }
        };
        Place::new(base).run(work).await.map_err(|why| vec![why.to_string()])?
    }

    /// Most fleets without a pillar then need no thread to find that out.
    async fn has_top(&self, base: &dyn Capabilities, wanted: &Environments) -> bool {
        let Ok(environments) = sls::environments(&*self.files, wanted).await else { return true };
        for environment in environments {
            if self.files.fetch(&environment, &top_file(base)).await != Ok(None) {
                return true;
            }
        }
        false
    }
}

pub(crate) fn top_file(place: &dyn Capabilities) -> String {
    let named = place.host().map(Host::opts).and_then(|opts| opts.get("state_top")?.as_str());
    named.unwrap_or("top.sls").trim_start_matches("salt://").trim_start_matches('/').to_owned()
}

impl Compiling<'_> {
    fn run(mut self) -> Map {
        let (files, mut pillar) = (self.tree.files.clone(), Map::new());
        if self.tree.config.external_first {
            self.add_external(&mut pillar);
            let own = sls::compile(&mut self, files, &pillar);
            self.merge(&mut pillar, own);
        } else {
            pillar = sls::compile(&mut self, files, &pillar);
            self.add_external(&mut pillar);
        }
        let mut pillar = self.secrets.mark(pillar.into()).into_map().unwrap_or_default();
        pillar.extend((!self.errors.is_empty()).then(|| ("_errors".into(), self.errors.into())));
        pillar
    }

    fn add_external(&mut self, pillar: &mut Map) {
        for source in &self.tree.sources {
            match source.read(self, pillar) {
                Ok(data) => self.merge(pillar, data),
                Err(why) => self.fail(format!("Failed to load ext_pillar {}", source.name()), &why),
            }
        }
    }

    pub fn merge(&self, pillar: &mut Map, over: Map) {
        self.tree.config.merging.merge(pillar, over);
    }

    /// Its templates see `so_far` as the pillar, and import from `files`.
    pub fn renderer(&self, files: Option<Arc<dyn Files>>, so_far: &Map) -> Renderer {
        let (id, Environments { pillarenv, saltenv }) = (&self.minion.0, self.wanted.clone());
        let opts = map! { "id" => id, "minion_id" => id, "pillarenv" => pillarenv, "saltenv" => saltenv };
        let mut overlay = Overlay::new(self.place.capabilities.clone(), Arc::new(so_far.clone()), opts);
        (overlay.minion, overlay.files) = (Some(self.minion.clone()), files.or(Some(self.tree.files.clone())));
        Renderer::new(self.place.with(Arc::new(overlay)))
    }

    /// The minion hears no more than what failed, since a message can quote another minion's secret.
    pub fn fail(&mut self, what: String, why: &str) {
        let why = self.secrets.mask(why.into()).py_str();
        tracing::error!("in the pillar of {}: {why}", self.minion.0);
        self.errors.push(match self.tree.config.tells_errors {
            true => format!("{what}, render error:\n{why}"),
            false => format!("{what}. Please see master log for details."),
        });
    }

    /// For a message that quotes nothing.
    pub fn report(&mut self, error: String) {
        tracing::error!("in the pillar of {}: {error}", self.minion.0);
        self.errors.push(error);
    }
}

/// A file or a command may give nothing at all.
pub(crate) fn as_map(value: Value) -> Option<Map> {
    if value.is_truthy() { value.into_map() } else { Some(Map::new()) }
}
