//! What can come next on a line. Whatever cannot be found out is left out in silence.

use std::sync::Arc;
use std::time::Duration;

use clap::Arg;
use sylvite_agentless::Roster;
use sylvite_common::Value;
use sylvite_common::config::MasterConfig;
use sylvite_common::function::Registry;
use sylvite_common::target::Target;
use sylvite_master::Standalone;
use sylvite_transport::local::{Reply, Request};
use tokio::time::error::Elapsed;

use super::line::Line;
use crate::failure::{Failure, code};
use crate::flags::ConfigDir;
use crate::login::Line as ToMaster;
use crate::output;

/// How long a key press waits for the master.
const PATIENCE: Duration = Duration::from_secs(3);

/// With one of these, a target is not made of ids.
const OTHER_TARGETS: [&str; 9] =
    ["pcre", "grain", "grain-pcre", "pillar", "pillar-pcre", "ipcidr", "compound", "nodegroup", "behind"];

/// They need not start with `current`.
pub fn candidates(line: &Line, current: &str) -> Vec<String> {
    if let Some(flag) = &line.open {
        return values(line, flag);
    }
    if current.starts_with('-') {
        return flags(line, current);
    }
    let hosts = sylvite_modules::registry();
    match (line.name.as_str(), &line.positional[..]) {
        ("salt" | "salt-cp" | "doctor", []) => targets(line, current),
        ("salt-ssh", []) => roster(line).unwrap_or_default(),
        ("salt", [_, call @ ..]) => of_call(&[hosts, sylvite_proxy::device_functions()], call),
        ("salt-call", call) | ("salt-ssh", [_, call @ ..]) => of_call(&[hosts], call),
        ("salt-run", call) => of_call(&[sylvite_master::runner_functions()], call),
        ("man", []) => crate::PROGRAM.listed().map(|command| command.0.into()).collect(),
        (_, done) => {
            let next = line.flags.get_positionals().nth(done.len()).map(|it| values(line, it)).unwrap_or_default();
            line.flags.get_subcommands().map(|it| it.get_name().into()).chain(next).collect()
        }
    }
}

fn flags(line: &Line, current: &str) -> Vec<String> {
    let shown = line.flags.get_arguments().filter(|it| !it.is_hide_set());
    let mut named = shown.filter_map(|flag| Some((format!("--{}", flag.get_long()?), flag)));
    match current.split_once('=') {
        Some((typed, _)) => {
            let values = named.find(|it| it.0 == typed).map(|it| values(line, it.1)).unwrap_or_default();
            values.iter().map(|value| format!("{typed}={value}")).collect()
        }
        None => named.map(|it| it.0).collect(),
    }
}

fn values(line: &Line, flag: &Arg) -> Vec<String> {
    match (line.name.as_str(), flag.get_long()) {
        (_, Some("out")) => output::names().map(String::from).into(),
        ("salt-key", Some("accept" | "reject" | "delete" | "finger" | "print")) => ask(line, &Request::ListKeys),
        _ => flag.get_possible_values().iter().map(|it| it.get_name().into()).collect(),
    }
}

/// The function, and then the names of its arguments.
fn of_call(registries: &[&Registry], words: &[String]) -> Vec<String> {
    match words.first() {
        None => registries.iter().flat_map(|it| it.list()).map(|(name, _)| name.into()).collect(),
        Some(fun) => {
            let signatures = registries.iter().filter_map(|it| it.get(fun)).map(|it| (it.signature)());
            signatures.flat_map(|it| it.params().map(|it| format!("{}=", it.name)).collect::<Vec<_>>()).collect()
        }
    }
}

fn targets(line: &Line, current: &str) -> Vec<String> {
    if OTHER_TARGETS.iter().any(|flag| line.has(flag)) {
        return Vec::new();
    }
    let (listed, start) = current.split_at(current.rfind(',').filter(|_| line.has("list")).map_or(0, |at| at + 1));
    ask(line, &Request::Preview(Target::Glob(format!("{start}*")))).iter().map(|id| format!("{listed}{id}")).collect()
}

fn config(line: &Line) -> Result<MasterConfig, Failure> {
    Ok(MasterConfig::load(&ConfigDir::from(line.path("config-dir")).path())?.config)
}

fn roster(line: &Line) -> Result<Vec<String>, Failure> {
    let (config, mut ids) = (Arc::new(config(line)?), Vec::new());
    let file = line.path("roster-file").unwrap_or_else(|| config.ssh.roster_file.clone());
    crate::block_on(async {
        let roster = Roster::load(&file, Standalone::new(config).place()).await?;
        ids.extend(
            roster.addresses().values().filter_map(Value::as_map).flat_map(|file| file.keys()).map(Value::py_str),
        );
        Ok(code::OK)
    })?;
    Ok(ids)
}

/// The ids in the master's answer, by the rights of whoever is typing.
fn ask(line: &Line, request: &Request) -> Vec<String> {
    let mut ids = Vec::new();
    _ = crate::block_on(async {
        let config = config(line)?;
        let master = ToMaster::by_token(&config)?.unwrap_or_else(|| ToMaster::own(&config.node.sock_dir));
        ids = match in_time(master.ask(request)).await??.0 {
            Reply::Minions(ids) => ids.iter().map(ToString::to_string).collect(),
            Reply::Keys(report) => report.keys.iter().map(|key| key.id.to_string()).collect(),
            _ => Vec::new(),
        };
        Ok(code::OK)
    });
    ids
}

async fn in_time<T>(answer: impl Future<Output = T>) -> Result<T, Elapsed> {
    tokio::time::timeout(PATIENCE, answer).await
}

#[cfg(test)]
mod limits {
    use sylvite_common::testing::at_limit_async;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn the_wait_for_the_master() {
        at_limit_async(3000, "elapsed", async |millis| {
            in_time(tokio::time::sleep(Duration::from_millis(millis as u64))).await
        })
        .await;
    }
}
