//! A minion's pillar, compiled here and sent to that minion alone.

use std::sync::Arc;

use crate::errands::OwnFleet;
use sylvite_common::capability::{Environments, Files};
use sylvite_common::config::MasterConfig;
use sylvite_common::value::{mark_proxy_credentials, merge};
use sylvite_common::{Map, Packed, map};
use sylvite_modules::{LocalHost, OnHost};
use sylvite_pillar::PillarTree;
use sylvite_render::GivenGrains;
use sylvite_transport::link::{LinkError, MAX_PILLAR};
use tokio::sync::Semaphore;

use crate::core::Peer;
use crate::master::{Asker, Master};
use crate::runners::Runner;

/// For each core, since a pillar may wait for a command or a server.
const AT_ONCE: usize = 4;

pub(crate) struct Pillars {
    tree: Arc<PillarTree>,
    /// Where the functions that its templates call are run.
    pub place: OnHost,
    /// A fleet that connects all at once takes only a few threads.
    compiling: Semaphore,
    /// Half as many turns, for minions that are connecting. Those that are connected never queue behind a storm.
    pub newcomers: Semaphore,
}

impl Pillars {
    pub fn new(config: &MasterConfig, files: Arc<dyn Files>) -> Self {
        let tree = PillarTree::new(config.pillar.clone(), files, config.nodegroups.clone(), &config.node.cachedir);
        let compiling = Semaphore::new(AT_ONCE * std::thread::available_parallelism().map_or(1, usize::from));
        let newcomers = Semaphore::new(compiling.available_permits() / 2);
        Self { tree: tree.into(), place: OnHost::new(LocalHost::of_master(config)), compiling, newcomers }
    }

    /// Where no master runs, so that templates have no fleet and no runners.
    pub async fn compile_alone(&self, minion: GivenGrains, from: Environments) -> Packed {
        let _turn = self.compiling.acquire().await;
        pack(self.tree.clone().compile(Arc::new(self.place.afresh()), minion, from).await)
    }
}

fn pack(pillar: Map) -> Packed {
    let packed = Packed::new(&mark_proxy_credentials(pillar).into());
    if packed.size() <= MAX_PILLAR {
        return packed;
    }
    let why = format!("The pillar is larger than {} MiB", MAX_PILLAR >> 20);
    Packed::new(&map! { "_errors" => vec![why] }.into())
}

impl Master {
    /// `hold` says that the minion will hold it, so that pillar targets are to go by it.
    pub async fn pillar(
        self: &Arc<Self>,
        peer: &Peer,
        grains: Map,
        from: Environments,
        hold: bool,
    ) -> Result<Packed, LinkError> {
        let pillars = self.pillars();
        let turn = pillars.compiling.acquire().await;
        let minion = GivenGrains(peer.id().clone(), grains.into());
        let mut pillar = self.compile_pillar(Asker::user(crate::local::own_name()), minion, from).await;
        drop(turn);
        if let Some(settings) = self.with(|core| core.device_settings(peer.id())) {
            merge(&mut pillar, map! { "proxy" => Map::clone(&settings) });
        }
        let packed = pack(pillar);
        let held = hold.then(|| packed.masked().unpack().into_map().unwrap_or_default());
        self.with(|core| core.release_pillar(peer, held)).map(|()| packed)
    }

    /// `who` is the user of what its templates start.
    pub async fn compile_pillar(self: &Arc<Self>, who: Asker, minion: GivenGrains, from: Environments) -> Map {
        self.pillars().tree.clone().compile(self.host_for(who), minion, from).await
    }

    pub async fn pillar_top(
        self: &Arc<Self>,
        who: Asker,
        minion: GivenGrains,
        from: Environments,
    ) -> Result<Map, Vec<String>> {
        self.pillars().tree.clone().top(self.host_for(who), minion, from).await
    }

    /// This host, with the master's fleet and runners.
    pub fn host_for(self: &Arc<Self>, who: Asker) -> Arc<OnHost> {
        let host = self.pillars().place.afresh().within(Arc::new(OwnFleet(self.clone(), who.clone())));
        Arc::new(host.conducted_by(Box::new(Runner::new(self, who, None))))
    }
}

#[cfg(test)]
mod limits {
    use sylvite_common::testing::{nth, up_to};

    use super::*;

    #[test]
    fn pillars() {
        let (config, _dir) = crate::limits::config("");
        let pillars = Pillars::new(&config, crate::files::FileServer::new(&config).for_pillar());
        let cores = std::thread::available_parallelism().unwrap().get();
        for (turns, most) in [(&pillars.compiling, 4 * cores), (&pillars.newcomers, 2 * cores)] {
            up_to(most, nth(|| turns.try_acquire().map(|it| it.forget()).is_ok()));
        }
        up_to(16 << 20, |n| pack(map! { "a" => "x".repeat(n - 8) }).size() == n);
    }
}
