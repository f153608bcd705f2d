//! `salt-master`.

use std::sync::Arc;

use sylvite_common::config::{Loaded, MasterConfig};
use sylvite_master::Server;
use tokio::sync::oneshot;

use super::reload::Next;
use super::{Flags, Launch, small_runtime};
use crate::failure::{Exit, Failure};
use crate::flags::{Invocation, LACKING_EVERYWHERE};

pub fn master(invocation: Invocation) -> Exit {
    let (name, flags) = (invocation.name, invocation.parse::<Flags>(&[LACKING_EVERYWHERE]));
    let dir = flags.config.path();
    let load = || MasterConfig::load(&dir).map_err(Failure::from);
    let Loaded { config, warnings } = load()?;
    // The master's work has a runtime of its own.
    let runtime = small_runtime();
    Launch { name, flags, node: config.node.clone(), warnings, runtime }.run(|life, runtime| {
        life.on(runtime, async |life| {
            let Some(server) = life.unless_stopped(Server::start(config.clone())).await.transpose()? else {
                return Ok(());
            };
            let (settings, vitals) = (server.settings(), server.vitals());
            life.report_by(Arc::new(move |report| vitals.read(report)));
            let apply = async |next: &Next<MasterConfig>| {
                let (settings, config, changes) = (settings.clone(), next.config.clone(), next.changes.clone());
                Ok(tokio::task::spawn_blocking(move || settings.replace(config, &changes)).await?)
            };
            life.ready();
            tokio::spawn(crate::huge_pages::gather_regularly());
            // Beside the server, which looks for a stop only between its steps.
            let (stop, is_stopped) = oneshot::channel::<()>();
            let signals = async {
                life.reload_in_place(config, load, apply).await;
                drop(stop);
                std::future::pending().await
            };
            tokio::select! {
                end = server.run(async { _ = is_stopped.await }) => Ok(end?),
                never = signals => never,
            }
        })
    })
}
