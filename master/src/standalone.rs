//! A master's files and pillar, served from its config by a command such as `salt-ssh`, with no daemon.

use std::sync::Arc;

use sylvite_common::capability::{Capabilities, Environments, Rebuff};
use sylvite_common::config::MasterConfig;
use sylvite_common::{Map, MinionId, Packed, map};
use sylvite_render::{GivenGrains, Overlay};
use sylvite_transport::link::{Down, LinkError, MAX_GRAINS, Role, Up};
use tokio::task::JoinSet;

use crate::files::{Desk, FileServer, Patron};
use crate::pillar::Pillars;

/// How many pillars one minion may wait for.
const MAX_COMPILING: usize = 64;

const NO_FLEET: &str = "salt-ssh has no mine, no event bus and no other minions to ask";

pub struct Standalone {
    config: Arc<MasterConfig>,
    files: Arc<FileServer>,
    pillars: Pillars,
}

/// Answers one minion, which gets no pillar but its own.
pub struct Counter {
    master: Arc<Standalone>,
    id: MinionId,
    /// They go over those that the minion names.
    grains: Map,
    desk: Desk,
    compiling: JoinSet<Down>,
}

impl Standalone {
    pub fn new(config: Arc<MasterConfig>) -> Arc<Self> {
        let files = Arc::new(FileServer::new(&config));
        Arc::new(Self { pillars: Pillars::new(&config, files.for_pillar()), files, config })
    }

    /// This host, for templates of the master's own.
    pub fn place(&self) -> Arc<dyn Capabilities> {
        let mut overlay = Overlay::new(Arc::new(self.pillars.place.afresh()), Arc::default(), Map::new());
        overlay.files = Some(self.files.files.clone());
        Arc::new(overlay)
    }

    pub fn counter(self: &Arc<Self>, id: MinionId, mut grains: Map) -> Counter {
        grains.extend(map! { "id" => &id });
        Counter { master: self.clone(), id, grains, desk: Desk::default(), compiling: JoinSet::new() }
    }
}

impl Counter {
    /// Returns the answer if there is one at once.
    pub fn take(&mut self, request: Up) -> Result<Option<Down>, LinkError> {
        match request {
            Up::Pillar { number, grains, from, .. } => {
                self.compile(number, &grains, from.map(|it| *it).unwrap_or_default()).map(|()| None)
            }
            Up::File { number, request } => {
                let (server, config) = (self.master.files.clone(), self.master.config.clone());
                Ok(self.desk.take(Patron { id: self.id.clone(), role: Role::Caller, server, config }, number, *request))
            }
            Up::Errand { number, .. } => {
                Ok(Some(Down::Errand { number, answer: Box::new(Err(Rebuff::Failed(NO_FLEET.into()))) }))
            }
            _ => Err(LinkError::Protocol("it sent what is no request")),
        }
    }

    /// The next answer. Safe to cancel.
    pub async fn next(&mut self) -> Result<Down, LinkError> {
        tokio::select! {
            answer = self.desk.next(Role::Caller) => answer,
            Some(pillar) = self.compiling.join_next() => Ok(pillar.map_err(std::io::Error::other)?),
        }
    }

    fn compile(&mut self, number: u64, grains: &Packed, from: Environments) -> Result<(), LinkError> {
        if self.compiling.len() >= MAX_COMPILING {
            return Err(LinkError::Protocol("it asks for too many pillars at once"));
        }
        let grains = (grains.size() <= MAX_GRAINS).then(|| grains.unpack().into_map()).flatten();
        let mut grains = grains.ok_or(LinkError::Protocol("its grains are too large, or no map"))?;
        grains.extend(self.grains.clone());
        let (master, minion) = (self.master.clone(), GivenGrains(self.id.clone(), grains.into()));
        self.compiling.spawn(async move {
            Down::Pillar { number, pillar: master.pillars.compile_alone(minion, from).await, omitted: None }
        });
        Ok(())
    }
}

#[cfg(test)]
mod limits {
    use sylvite_common::testing::{at_limit, nth};

    use super::*;

    #[tokio::test]
    async fn pillars_that_one_host_waits_for() {
        let ((config, _dir), grains) = (crate::limits::config(""), Packed::new(&Map::new().into()));
        let mut counter = Standalone::new(config).counter("m1".parse().unwrap(), Map::new());
        at_limit(64, "too many pillars", nth(|| counter.compile(0, &grains, Environments::default())));
    }
}
