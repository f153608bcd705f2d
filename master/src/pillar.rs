//! A minion's pillar, compiled here and sent to that minion alone.

use std::sync::Arc;

use sylvite_common::config::MasterConfig;
use sylvite_common::value::{mark_proxy_credentials, merge};
use sylvite_common::{Map, Packed, map};
use sylvite_render::PillarTree;
use sylvite_transport::link::{LinkError, MAX_PILLAR};
use tokio::sync::Semaphore;

use crate::core::Peer;
use crate::master::Master;

pub(crate) struct Pillars {
    tree: Arc<PillarTree>,
    /// A fleet that connects all at once takes only a few threads.
    compiling: Semaphore,
}

impl Pillars {
    pub fn new(config: &MasterConfig) -> Self {
        let tree = Arc::new(PillarTree::new(config.pillar_roots.clone(), config.nodegroups.clone()));
        Self { tree, compiling: Semaphore::new(std::thread::available_parallelism().map_or(1, usize::from)) }
    }
}

impl Master {
    /// `hold` says that the minion will hold it, so that pillar targets are to go by it.
    pub async fn pillar(&self, peer: &Peer, grains: Map, hold: bool) -> Result<Packed, LinkError> {
        let (tree, id) = (self.pillars.tree.clone(), peer.id().clone());
        let mut pillar = Map::new();
        if !tree.is_empty() {
            let _turn = self.pillars.compiling.acquire().await;
            let compiled = tokio::task::spawn_blocking(move || tree.compile(&id, &grains)).await;
            pillar = compiled.map_err(std::io::Error::other)?;
        }
        if let Some(settings) = self.with(|core| core.device_settings(peer.id())) {
            merge(&mut pillar, map! { "proxy" => Map::clone(&settings) });
        }
        let mut packed = Packed::new(&mark_proxy_credentials(pillar).into());
        if packed.size() > MAX_PILLAR {
            let why = format!("The pillar is larger than {} MiB", MAX_PILLAR >> 20);
            packed = Packed::new(&map! { "_errors" => vec![why] }.into());
        }
        let held = hold.then(|| packed.masked().unpack().into_map().unwrap_or_default());
        self.with(|core| core.release_pillar(peer, held)).map(|()| packed)
    }
}
