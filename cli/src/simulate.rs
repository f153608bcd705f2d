//! `sylvite simulate`: devices to try proxies on, reached over their real protocols.

use std::path::{Path, PathBuf};
use std::time::Duration;

use sylvite_common::{Map, Value, files, map, yaml};
use sylvite_netconf::sim::Options;

use crate::daemon::stop_signal;
use crate::failure::{Exit, Failure, code};
use crate::flags::{Invocation, absolute, seconds};
use crate::output::note;
use crate::output::text::count;

/// Runs simulated devices on this host until SIGTERM or SIGINT, and writes an inventory that reaches them.
#[derive(clap::Parser)]
struct Flags {
    /// The folder for `inventory.yaml` and the devices' own files
    dir: PathBuf,
    /// How many NETCONF switches to run: switch0, switch1 and so on
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(..=100_000))]
    switches: u32,
    /// Also run a RESTCONF device, rest0
    #[arg(long)]
    rest: bool,
    /// Also run a Modbus sensor on a pseudo-terminal, sensor0
    #[arg(long)]
    sensor: bool,
    /// How long a switch takes to answer
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    delay: Option<Duration>,
    /// How much longer a switch takes for each commit
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    commit_delay: Option<Duration>,
    /// A file in which the switches record their sessions and every write
    #[arg(long, value_name = "FILE")]
    log: Option<PathBuf>,
}

/// A simulator of each kind. Each method gives the `proxy` map that reaches a device, with grains that say what it is.
pub struct Simulated {
    switches: sylvite_netconf::sim::Simulator,
    rest: sylvite_rest::sim::Simulator,
    sensor: sylvite_modbus::sim::Simulator,
}

pub fn main(invocation: Invocation) -> Exit {
    let Flags { dir, switches, rest, sensor, delay, commit_delay, log } = invocation.parse(&[]);
    let dir = absolute(dir);
    sylvite_transport::raise_open_files(u64::MAX);
    crate::block_on(async {
        let stop = stop_signal()?;
        let [delay, commit_delay] = [delay, commit_delay].map(Option::unwrap_or_default);
        let simulated = Simulated::start(&dir, Options { log, delay, commit_delay, ..Options::default() }).await?;
        let names = (0..switches).map(|number| format!("switch{number}"));
        let mut devices: Map = names.map(|name| ((&name).into(), simulated.switch(&name))).collect();
        devices.extend(rest.then(|| ("rest0".into(), simulated.rest())));
        devices.extend(sensor.then(|| ("sensor0".into(), simulated.sensor())));
        let (size, inventory) = (devices.len(), dir.join("inventory.yaml"));
        write_private(&inventory, map! { "devices" => devices })?;
        note(format_args!("Simulating {}, which {} lists.", count(size, "device"), inventory.display()));
        stop.await;
        Ok(code::OK)
    })
}

impl Simulated {
    /// They serve until they are dropped.
    pub async fn start(dir: &Path, options: Options) -> Result<Self, Failure> {
        Ok(Self {
            switches: sylvite_netconf::sim::Simulator::start(dir, options).await?,
            rest: sylvite_rest::sim::Simulator::start("simulated-rest", 0).await?,
            sensor: sylvite_modbus::sim::Simulator::start(dir).await?,
        })
    }

    pub fn switch(&self, name: &str) -> Value {
        labelled(self.switches.proxy(name), "switch")
    }

    pub fn rest(&self) -> Value {
        labelled(self.rest.proxy(), "switch")
    }

    pub fn sensor(&self) -> Value {
        labelled(self.sensor.proxy(), "sensor")
    }
}

fn labelled(mut proxy: Map, role: &str) -> Value {
    proxy.insert("grains".into(), map! { "simulated" => true, "role" => role }.into());
    proxy.into()
}

/// Writes YAML that holds passwords.
pub fn write_private(path: &Path, data: Map) -> Result<(), Failure> {
    path.parent().map(files::make_private_dir).transpose()?;
    Ok(files::replace(path, yaml::dump(&Value::from(data).exposed()).as_bytes(), 0o600)?)
}
