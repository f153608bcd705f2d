//! `salt-api`.

use sylvite_api::Server;
use sylvite_common::config::{Loaded, MasterConfig};
use tokio::runtime::Builder;

use super::{Flags, Launch, cores};
use crate::failure::{Exit, Failure};
use crate::flags::{Invocation, LACKING_EVERYWHERE};

pub fn api(invocation: Invocation) -> Exit {
    let (name, flags) = (invocation.name, invocation.parse::<Flags>(&[LACKING_EVERYWHERE]));
    let Loaded { config: master, warnings } = MasterConfig::load(&flags.config.path())?;
    let Some(config) = master.api.clone() else {
        let why = warnings.iter().find(|it| it.message.contains("salt-api cannot start"));
        return Err(Failure::new(why.map_or("the master's config has no `rest_cherrypy`".into(), ToString::to_string)));
    };
    let mut runtime = Builder::new_multi_thread();
    // Large bodies are read on the blocking threads.
    runtime.worker_threads(cores()).max_blocking_threads(2);
    let launch = Launch { name, flags, node: config.node.clone(), warnings, runtime };
    launch.run(Server::start(config, &master), Server::run)
}
