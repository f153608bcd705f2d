//! The one binary, which behaves as the name that it was called by.

mod access;
mod aliases;
mod audit;
mod call;
mod check_config;
mod client;
mod cp;
mod daemon;
mod demo;
mod doctor;
mod enroll;
mod failure;
mod flags;
mod key;
mod link;
mod lint;
mod log;
mod login;
mod migrate;
mod output;
mod profile;
mod reactor;
mod rollout;
mod rotate;
mod run;
mod salt;
mod simulate;
mod store;
mod swarm;
mod topology;
mod transaction;
mod tree;
mod wheel;

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use failure::{Context, Exit, Failure, code};
use flags::Invocation;

/// Each command's name, summary and entry. Those named `salt…` also answer to a symlink of that name.
type Command = (&'static str, &'static str, fn(Invocation) -> Exit);

const COMMANDS: &[Command] = &[
    ("salt", "Run a function on minions", salt::main),
    ("salt-run", "Run a function on the master", run::main),
    ("salt-call", "Run a function on this host", call::main),
    ("salt-cp", "Copy files to minions", cp::main),
    ("salt-key", "List, accept and remove minions' keys", key::main),
    ("salt-master", "Run a master", daemon::master),
    ("salt-syndic", "Join this host's master to the one above it", daemon::syndic),
    ("salt-minion", "Run a minion", daemon::minion),
    ("salt-proxy", "Run minions for devices that cannot run their own", daemon::proxy),
    ("salt-api", "Serve this host's master over HTTP", daemon::api),
    ("relay", "Join minions to a master that listens on no port", daemon::relay),
    ("enroll", "Make a token for new hosts, or join with one", enroll::main),
    ("rotate", "Give this host's minion or master a new key", rotate::main),
    ("client", "Send a request in JSON to the master, for programs", client::main),
    ("rollout", "Send a job out in waves, and watch or steer it", rollout::main),
    ("transaction", "Change the config of many devices, or of none", transaction::main),
    ("access", "Explain who may run what, and list or revoke tokens", access::main),
    ("audit", "Read or verify the audit trail", audit::main),
    ("backup", "Write this host's master to one file, while it runs", store::backup),
    ("restore", "Put such a file in the place of its store and keys", store::restore),
    ("store", "Move a master to PostgreSQL, or see which of its cluster leads", store::store),
    ("tree", "Draw the fleet below this host's master", tree::main),
    ("doctor", "Say why a minion does not answer", doctor::main),
    ("check-config", "Explain the mistakes in a folder of config", check_config::main),
    ("lint", "Render and compile a state tree, with no fleet", lint::main),
    ("reactor", "Show what an event would set off", reactor::main),
    ("migrate", "Say how a Salt installation would fare under Sylvite", migrate::main),
    ("link", "Open the way back to Salt for a node", link::main),
    ("aliases", "Write symlinks under Salt's names", aliases::main),
    ("topology", "Check, render or run a fleet that one file describes", topology::main),
    ("profile", "Check a device profile against recorded exchanges", profile::main),
    ("demo", "Start a small fleet on this host, and show it", demo::main),
    ("simulate", "Run simulated network devices, for tests", simulate::main),
    ("swarm", "Run many minions in one process, for tests", swarm::main),
];

/// Salt's commands that this release lacks.
const LACKING: &[&str] = &["salt-cloud", "salt-ssh", "spm"];

fn main() -> ExitCode {
    dispatch(std::env::args_os().collect()).unwrap_or_else(|failure| failure.report()).into()
}

fn dispatch(mut words: Vec<OsString>) -> Exit {
    let mut next = || if words.is_empty() { OsString::new() } else { words.remove(0) };
    let called_as = Path::new(&next()).file_name().unwrap_or_default().to_string_lossy().into_owned();
    let is_alias = salt_names().chain(LACKING.iter().copied()).any(|name| name == called_as);
    let name = if is_alias { called_as } else { next().to_string_lossy().into_owned() };
    if let Some(&(name, _, main)) = COMMANDS.iter().find(|command| command.0 == name) {
        return main(Invocation { name, words });
    }
    match name.as_str() {
        "-h" | "--help" | "help" => output::print(&usage())?,
        "--version" => output::print(&format!("sylvite {}", sylvite_common::VERSION))?,
        "-V" | "--versions-report" => output::print(&flags::versions_report())?,
        sylvite_auth::PAM_COMMAND => sylvite_auth::answer_pam_check().context("cannot check a login")?,
        "" => return Err(Failure::usage(format!("name a command\n\n{}", usage()))),
        name if LACKING.contains(&name) => return Err(Failure::new(format!("this release of Sylvite has no {name}"))),
        name => return Err(Failure::usage(format!("there is no command `{name}`\n\n{}", usage()))),
    }
    Ok(code::OK)
}

fn salt_names() -> impl Iterator<Item = &'static str> {
    COMMANDS.iter().map(|command| command.0).filter(|name| name.starts_with("salt"))
}

fn usage() -> String {
    let rows: String = COMMANDS.iter().map(|(name, summary, _)| format!("  {name:<14}{summary}\n")).collect();
    format!("Usage: sylvite COMMAND [ARGS]...\n\nCommands:\n{rows}\n`sylvite COMMAND --help` lists a command's flags.")
}

/// Runs a command's work on this thread alone, which is the quickest to start.
fn block_on(work: impl Future<Output = Exit>) -> Exit {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().context("cannot start")?;
    let end = runtime.block_on(work);
    // A blocked name lookup must not hold up the exit.
    runtime.shutdown_background();
    end
}
