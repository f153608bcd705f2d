//! `sylvite simulate`: devices to try proxies on, reached over their real protocols.

use std::path::{Path, PathBuf};
use std::time::Duration;

use sylvite_common::{Map, Value, files, map, yaml};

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
    /// How long a switch takes to answer
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    delay: Option<Duration>,
    /// A file in which the switches record their sessions and every write
    #[arg(long, value_name = "FILE")]
    log: Option<PathBuf>,
}

pub fn main(invocation: Invocation) -> Exit {
    let Flags { dir, switches, delay, log } = invocation.parse(&[]);
    let dir = absolute(dir);
    sylvite_transport::raise_open_files(u64::MAX);
    crate::block_on(async {
        let stop = stop_signal()?;
        let options = sylvite_netconf::sim::Options { log, delay: delay.unwrap_or_default(), ..Default::default() };
        let simulator = sylvite_netconf::sim::Simulator::start(&dir, options).await?;
        let names = (0..switches).map(|number| format!("switch{number}"));
        let devices: Map = names.map(|name| ((&name).into(), labelled(simulator.proxy(&name), "switch"))).collect();
        let (size, inventory) = (devices.len(), dir.join("inventory.yaml"));
        write_private(&inventory, map! { "devices" => devices })?;
        note(format_args!("Simulating {}, which {} lists.", count(size, "device"), inventory.display()));
        stop.await;
        Ok(code::OK)
    })
}

/// The `proxy` map with grains that say what it is.
pub fn labelled(mut proxy: Map, role: &str) -> Value {
    proxy.insert("grains".into(), map! { "simulated" => true, "role" => role }.into());
    proxy.into()
}

/// Writes YAML that holds passwords.
pub fn write_private(path: &Path, data: Map) -> Result<(), Failure> {
    path.parent().map(files::make_private_dir).transpose()?;
    Ok(files::replace(path, yaml::dump(&Value::from(data).exposed()).as_bytes(), 0o600)?)
}
