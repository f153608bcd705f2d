//! `salt-api`.

use std::path::Path;
use std::sync::Arc;

use sylvite_api::Server;
use sylvite_common::config::{Loaded, MasterConfig};
use tokio::runtime::Builder;

use super::reload::{Next, OfApi};
use super::{Flags, Launch, cores};
use crate::failure::{Exit, Failure};
use crate::flags::{Invocation, LACKING_EVERYWHERE};

pub fn api(invocation: Invocation) -> Exit {
    let (name, flags) = (invocation.name, invocation.parse::<Flags>(&[LACKING_EVERYWHERE]));
    let dir = flags.config.path();
    let Loaded { config, warnings } = load(&dir)?;
    let mut runtime = Builder::new_multi_thread();
    // Large bodies are read on the blocking threads.
    runtime.worker_threads(cores()).max_blocking_threads(2);
    Launch { name, flags, node: config.api.node.clone(), warnings, runtime }.run(|life, runtime| {
        life.on(runtime, async |life| {
            let started = life.unless_stopped(Server::start(config.api.clone(), &config.master)).await;
            let Some(server) = started.transpose()? else { return Ok(()) };
            let (site, measured) = (server.site(), server.site());
            life.report_by(Arc::new(move |report| Box::pin(measured.clone().measure(report))));
            let apply = async |next: &Next<OfApi>| Ok(site.reload(next.config.api.clone(), &next.config.master)?);
            life.ready();
            Ok(server.run(life.reload_in_place(config, || load(&dir), apply)).await?)
        })
    })
}

fn load(dir: &Path) -> Result<Loaded<OfApi>, Failure> {
    let Loaded { config: master, warnings } = MasterConfig::load(dir)?;
    let Some(api) = master.api.clone() else {
        let why = warnings.iter().find(|it| it.message.contains("salt-api cannot start"));
        return Err(Failure::new(why.map_or("the master's config has no `rest_cherrypy`".into(), ToString::to_string)));
    };
    Ok(Loaded { config: OfApi { api, master }, warnings })
}
