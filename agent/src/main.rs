//! The minion and `salt-call` alone, for small devices and for `salt-ssh`.

mod minion;
mod names;
mod resident;
mod restart;
mod trial;

use std::process::ExitCode;

use sylvite_front::failure::Exit;
use sylvite_front::flags::Invocation;
use sylvite_front::program::{Command, Program};
use sylvite_front::{block_on, call, join};

const COMMANDS: &[Command] = &[
    ("salt-minion", "Run a minion", minion::main),
    ("salt-call", "Run a function on this host", call::main),
    ("enroll", "Join a master with a token", enroll),
    ("visit", "", sylvite_front::visit::main),
];

fn main() -> ExitCode {
    names::use_what_is_built_in();
    Program { name: "sylvite-agent", commands: COMMANDS, lacking: &[] }.main()
}

/// A token pins the master, and has the key of a host that shows it accepted.
#[derive(clap::Parser)]
enum Enroll {
    /// Have this host join with a token
    Join(join::Flags),
}

fn enroll(invocation: Invocation) -> Exit {
    let Enroll::Join(flags) = invocation.parse(&[]);
    block_on(flags.join())
}
