//! `sylvite rotate`: new keys for a minion and for a master.

use sylvite_common::config::{MinionConfig, ProxyConfig};
use sylvite_common::{Map, MinionId, Value, map};
use sylvite_transport::link::{follow_masters, rotate_key};

use crate::failure::{Exit, Failure, code};
use crate::flags::{ConfigDir, Invocation, LogFlags};
use crate::output;
use crate::wheel::{Wheel, field};

/// The old key signs for the new one, so no link is lost and nobody has to accept anything.
#[derive(clap::Parser)]
enum Flags {
    /// Replace the key that this host's minion, syndic and salt-call share
    Minion(Host),
    /// Give this host's master a new key, beside its old one
    Master(Wheel),
    /// Have this host pin its masters' new keys now
    Follow(Host),
    /// Delete the master's old key
    Retire {
        /// Even if some nodes cannot follow to the new one
        #[arg(long)]
        force: bool,
        #[command(flatten)]
        wheel: Wheel,
    },
    /// Show the master's keys, and who may need the old one
    Status(Wheel),
}

#[derive(clap::Args)]
struct Host {
    #[command(flatten)]
    config: ConfigDir,
    /// As this proxy, and not as the host's minion and syndic
    #[arg(long, value_name = "ID")]
    proxyid: Option<MinionId>,
    #[command(flatten)]
    log: LogFlags,
}

pub fn main(invocation: Invocation) -> Exit {
    match invocation.parse(&[]) {
        Flags::Minion(host) => crate::block_on(async {
            let MinionConfig { node, upstream, id, .. } = host.load()?;
            let key = rotate_key(&node, &upstream, &id).await?;
            output::print(&format!("{id} has a new key: {}", key.finger())).map(|()| code::OK)
        }),
        Flags::Follow(host) => crate::block_on(async {
            let MinionConfig { node, upstream, id, .. } = host.load()?;
            for (master, key) in follow_masters(&node, &upstream, &id).await? {
                output::print(&format!("{id} knows the master {master} by {}", key.finger()))?;
            }
            Ok(code::OK)
        }),
        Flags::Master(wheel) => wheel.call("master_key.rotate", Map::new(), |it| Some(rotated(it))),
        Flags::Retire { force, wheel } => wheel.call("master_key.retire", map! { "force" => force }, |it| {
            Some(format!("The old key is deleted. The master's key is {}", field(it, "finger")))
        }),
        Flags::Status(wheel) => wheel.call("master_key.status", Map::new(), |_| None),
    }
}

fn rotated(status: &Value) -> String {
    format!(
        "The master has a new key: {}\n\
         Minions and syndics pin it within an hour, or at once after `salt '*' link.follow_master`.\n\
         Then delete the old one with `sylvite rotate retire`.",
        field(status, "finger")
    )
}

impl Host {
    fn load(&self) -> Result<MinionConfig, Failure> {
        let config = match &self.proxyid {
            Some(id) => ProxyConfig::load(&self.config.path(), id)?.config.minion,
            None => MinionConfig::load(&self.config.path(), sylvite_modules::grains::host_name)?.config,
        };
        crate::log::start_for_command(&self.log, &config.node)?;
        Ok(config)
    }
}
