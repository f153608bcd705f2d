//! The one binary, which behaves as the name that it was called by.

mod access;
mod aliases;
mod audit;
mod check_config;
mod client;
mod completion;
mod cp;
mod daemon;
mod demo;
mod doctor;
mod enroll;
mod huge_pages;
mod key;
mod link;
mod lint;
mod login;
mod manual;
mod migrate;
mod profile;
mod reactor;
mod rollout;
mod rotate;
mod run;
mod salt;
mod simulate;
mod ssh;
mod store;
mod swarm;
mod topology;
mod trace;
mod transaction;
mod tree;
mod wheel;

use std::process::ExitCode;

use sylvite_front::failure::{Context, Exit, code};
use sylvite_front::program::{Command, Program};
use sylvite_front::{block_on, call, failure, flags, log, output};

const COMMANDS: &[Command] = &[
    ("salt", "Run a function on minions", salt::main),
    ("salt-run", "Run a function on the master", run::main),
    ("salt-call", "Run a function on this host", call::main),
    ("salt-cp", "Copy files to minions", cp::main),
    ("salt-ssh", "Run a function on hosts that have no minion", ssh::main),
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
    ("trace", "Show where a job's time went, hop by hop", trace::main),
    ("check-config", "Explain the mistakes in a folder of config", check_config::main),
    ("lint", "Render and compile a state tree, with no fleet", lint::main),
    ("reactor", "Show what an event would set off", reactor::main),
    ("migrate", "Say how a Salt installation would fare under Sylvite", migrate::main),
    ("link", "Open the way back to Salt for a node", link::main),
    ("aliases", "Write symlinks under Salt's names", aliases::main),
    ("completion", "Print the completion for bash, zsh or fish", completion::script),
    ("man", "Print a command's man page", manual::main),
    ("topology", "Check, render or run a fleet that one file describes", topology::main),
    ("profile", "Check a device profile against recorded exchanges", profile::main),
    ("demo", "Start a small fleet on this host, and show it", demo::main),
    ("simulate", "Run simulated network devices, for tests", simulate::main),
    ("swarm", "Run many minions in one process, for tests", swarm::main),
    ("complete", "", completion::complete),
    (sylvite_auth::PAM_COMMAND, "", check_login),
];

const PROGRAM: Program = Program { name: "sylvite", commands: COMMANDS, lacking: &["salt-cloud", "spm"] };

fn main() -> ExitCode {
    sylvite_agentless::answer_prompt().unwrap_or_else(|| PROGRAM.main())
}

fn check_login(_: flags::Invocation) -> Exit {
    sylvite_auth::answer_pam_check().context("cannot check a login")?;
    Ok(code::OK)
}
