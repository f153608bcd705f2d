//! `sylvite link forget`: lets a node and its master speak Salt's wire again.

use std::path::Path;

use sylvite_common::MinionId;
use sylvite_common::config::{MasterConfig, MinionConfig, ProxyConfig};
use sylvite_transport::link::{Forgotten, forget};
use sylvite_transport::local::{Client, Reply, Request};

use crate::failure::{Exit, Failure, code, unexpected_reply};
use crate::flags::{ConfigDir, Invocation};
use crate::output::{self, note};

/// Once a node and its master have met by link, both refuse Salt's wire.
#[derive(clap::Parser)]
enum Flags {
    /// Open the way back to Salt, until the two next meet by link
    Forget {
        #[command(flatten)]
        config: ConfigDir,
        /// Forget as this proxy, and not as the host's minion and syndic
        #[arg(long, value_name = "ID", conflicts_with = "globs")]
        proxyid: Option<MinionId>,
        /// Have this host's master forget the ids that match
        #[arg(value_name = "GLOB")]
        globs: Vec<String>,
    },
}

pub fn main(invocation: Invocation) -> Exit {
    let Flags::Forget { config, proxyid, globs } = invocation.parse(&[]);
    let dir = config.path();
    crate::block_on(async {
        if globs.is_empty() { as_node(&dir, proxyid).await } else { as_master(&dir, globs).await }
    })
}

async fn as_node(dir: &Path, proxy: Option<MinionId>) -> Exit {
    let MinionConfig { node, upstream, id, .. } = match proxy {
        Some(id) => ProxyConfig::load(dir, &id)?.config.minion,
        None => MinionConfig::load(dir, sylvite_modules::grains::host_name)?.config,
    };
    for Forgotten { master, untold } in forget(&node, &upstream, &id).await? {
        output::print(&format!("{id} may speak Salt's wire with the master {master} again."))?;
        if let Some(why) = untold {
            note(format_args!(
                "warning: that master was not told: {why}. If it stays Sylvite, run `sylvite link forget {id}` there."
            ));
        }
    }
    Ok(code::OK)
}

async fn as_master(dir: &Path, globs: Vec<String>) -> Exit {
    let sock_dir = MasterConfig::load(dir)?.config.node.sock_dir;
    let Reply::Minions(ids) = Client::request(&sock_dir, &Request::ForgetLinks(globs)).await?.next().await? else {
        return Err(unexpected_reply());
    };
    if ids.is_empty() {
        return Err(Failure::new("no id that has met this master by link matches"));
    }
    ids.iter().try_for_each(|id| output::print(&format!("{id} may speak Salt's wire with this master again.")))?;
    Ok(code::OK)
}
