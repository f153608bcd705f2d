//! `salt-ssh`.

mod needs_debian;
mod needs_sshd;
mod roster;

use std::path::{Path, PathBuf};
use std::process::Command;

use sylvite_tests::Commands;

/// Puts the agent into a folder under its architecture's name, without its symbols, which are most of it.
fn small_agent(dir: &Path) -> PathBuf {
    let agent = dir.join(format!("sylvite-agent-{}", std::env::consts::ARCH));
    assert!(Command::new("strip").arg("-o").arg(&agent).arg(Commands::agent_binary()).status().unwrap().success());
    agent
}
