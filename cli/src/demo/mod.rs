//! `sylvite demo`: a small fleet on this host, and a tour of it.

mod console;
mod devices;

use console::{Console, Served};
use devices::Devices;
use sylvite_common::yaml::Document;
use sylvite_topology::file::Topology;

use crate::failure::{Context, Exit, Failure, code};
use crate::flags::Invocation;
use crate::output::{self, Color};
use crate::topology::Checked;
use crate::topology::up::{self, Fleet};

const TOPOLOGY: &str = include_str!("demo.yaml");

/// What each step shows, its command and the arguments.
const TOUR: [(&str, &str, &[&str]); 5] = [
    ("Ping every minion, through every tier", "salt", &["*", "test.ping"]),
    (
        "Run a shell command where the grain `role` is `web`",
        "salt",
        &["-G", "role:web", "cmd.run", "echo \"hello from process $$\""],
    ),
    (
        "Ask two simulated switches for their addresses: one speaks NETCONF over SSH, the other RESTCONF",
        "salt",
        &["-G", "role:switch", "net.ipaddrs", "--out=yaml"],
    ),
    (
        "Read a simulated sensor, by Modbus on a serial line",
        "salt",
        &["sim-sensor", "device.read", "temperature", "humidity"],
    ),
    ("Draw the tree", "sylvite", &["tree"]),
];

const IDEAS: [(&str, &str); 7] = [
    ("salt '*' grains.get role --group", "fold equal answers together"),
    ("salt -C 'G@region:west and not *till*' test.ping", "combine targets"),
    ("salt shop-web cmd.run 'date; sleep 2; date' --follow", "see output as it comes"),
    ("salt '*' --subset 3 grains.get region", "ask three, chosen at random"),
    ("salt 'sim-*' net.facts", "one shape from three protocols"),
    ("salt sim-sensor device.write setpoint=22", "set a register by name"),
    ("salt-run jobs.list_jobs", "what has run so far"),
];

/// Starts a master, three syndics, their minions, simulated devices and the web console on loopback, shows a few commands, and runs until Ctrl-C.
#[derive(clap::Parser)]
struct Flags {
    /// Print the demo's topology file, and start nothing
    #[arg(long)]
    print: bool,
}

pub fn main(invocation: Invocation) -> Exit {
    if invocation.parse::<Flags>(&[]).print {
        return output::print(TOPOLOGY).map(|()| code::OK);
    }
    let console = Console::new()?;
    up::run(topology()?, |fleet| console.configure(fleet), async |fleet| tour(fleet, &console).await)
}

fn topology() -> Result<Topology, Failure> {
    Checked::new("demo.yaml".as_ref(), &Document::parse(TOPOLOGY)?)?.accept()
}

async fn tour(fleet: &Fleet, console: &Console) -> Result<(Devices, Served), Failure> {
    let served = console.serve(fleet).await?;
    let devices = Devices::start(fleet).await?;
    fleet.say("So do three simulated devices, through one salt-proxy behind east.")?;
    for (purpose, name, args) in TOUR {
        let line = up::shell_line(name, args);
        fleet.say(&format!("\n# {purpose}\n$ {}", fleet.palette.bold(Color::Cyan, &line)))?;
        let mut command = tokio::process::Command::from(fleet.command(name, args));
        let status = command.kill_on_drop(true).status().await.context(format_args!("cannot run {line}"))?;
        if !status.success() {
            return Err(Failure::new(format!("`{line}` ended with {status}")));
        }
    }
    fleet.say(&up::guide(fleet, &IDEAS, &console.invitation(fleet))).map(|()| (devices, served))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_demo_has_minions_at_every_level() {
        let topology = topology().unwrap();
        let masters = topology.nodes().iter().filter(|node| topology.accepted_by(node).next().is_some());
        assert_eq!(masters.map(|node| node.id.as_str()).collect::<Vec<_>>(), ["master", "east", "west", "shop"]);
    }
}
