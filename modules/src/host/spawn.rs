//! Starts a command. It blocks until the program is loaded.

use std::fs::File;
use std::io::{self, PipeReader};
use std::os::fd::OwnedFd;
use std::process::Stdio;

use nix::libc;
use nix::sys::stat::{Mode, umask};
use nix::unistd::{self, AccessFlags};
use sylvite_common::capability::{Command, Program};
use sylvite_common::function::{Error, Result};
use tokio::net::unix::pipe::Receiver;
use tokio::process::{self, Child};

use super::account::{self, Account};
use super::environment::{self, Variables};

/// A running command. Its pid also names its process group.
pub struct Started {
    pub child: Child,
    pub pid: u32,
    pub stdout: Option<Receiver>,
    pub stderr: Option<Receiver>,
}

pub fn spawn(command: &Command, inherited: Variables) -> Result<Started> {
    withhold_descriptors();
    let mut process = program(command)?;
    process.current_dir(account::working_folder(command)?);
    process.env_clear().envs(environment::of_command(command, inherited));
    set_apart(&mut process, Account::of(command)?, command.umask);
    let started = connect(&mut process, command).and_then(|(stdout, stderr)| {
        let child = process.spawn()?;
        Ok(Started { pid: child.id().ok_or(io::ErrorKind::NotFound)?, child, stdout, stderr })
    });
    // Only the program is named: its arguments may hold secrets.
    started.map_err(|why| format!("Unable to run command '{}': {why}", process.as_std().get_program().display()).into())
}

fn program(command: &Command) -> Result<process::Command> {
    let shell = command.shell.clone().unwrap_or_else(environment::default_shell);
    let is_needed = command.shell.is_some() || matches!(command.program, Program::Script(_));
    if is_needed && !(shell.is_file() && unistd::access(&shell, AccessFlags::X_OK).is_ok()) {
        return Err(format!("The shell {} is not available", shell.display()).into());
    }
    let mut process;
    match &command.program {
        Program::Script(script) => {
            process = process::Command::new(shell);
            process.arg("-c").arg(script);
        }
        Program::Words(words) => {
            let (file, arguments) = words.split_first().ok_or_else(|| Error::new("The command is empty"))?;
            process = process::Command::new(file);
            process.args(arguments);
        }
    }
    Ok(process)
}

/// Our own files close on `exec`, but those that the minion inherited may not, and a command may run as anyone.
#[allow(unsafe_code)]
fn withhold_descriptors() {
    // SAFETY: with this flag the call closes nothing and touches no memory. Before Linux 5.11 it fails harmlessly.
    unsafe { libc::syscall(libc::SYS_close_range, 3_u32, u32::MAX, libc::CLOSE_RANGE_CLOEXEC) };
}

/// Gives the child its own process group, ids and umask.
#[allow(unsafe_code)]
fn set_apart(process: &mut process::Command, account: Option<Account>, mask: Option<u32>) {
    // A background group that prompts on the terminal is stopped for ever, whereas without a terminal it fails at once.
    let has_terminal = File::open("/dev/tty").is_ok();
    if account.is_none() && mask.is_none() && !has_terminal {
        // Without a hook std can use `posix_spawn`, which does not copy the page tables of a large process.
        process.process_group(0);
        return;
    }
    let hook = move || {
        unistd::setsid()?;
        if let Some(mask) = mask {
            umask(Mode::from_bits_truncate(mask));
        }
        Ok(account.as_ref().map_or(Ok(()), Account::assume)?)
    };
    // SAFETY: between `fork` and `exec` the hook makes system calls only; it neither allocates nor takes a lock.
    unsafe { process.pre_exec(hook) };
}

fn connect(process: &mut process::Command, command: &Command) -> io::Result<(Option<Receiver>, Option<Receiver>)> {
    if command.background {
        process.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        return Ok((None, None));
    }
    let receiver = |reader: PipeReader| Receiver::from_owned_fd(OwnedFd::from(reader));
    let (stdout, stdout_end) = io::pipe()?;
    let (stderr, stderr_end) = match command.merge_stderr {
        true => (None, stdout_end.try_clone()?),
        false => io::pipe().map(|(reader, writer)| (Some(reader), writer))?,
    };
    process.stdin(if command.stdin.is_some() { Stdio::piped() } else { Stdio::null() });
    process.stdout(stdout_end).stderr(stderr_end);
    Ok((Some(receiver(stdout)?), stderr.map(receiver).transpose()?))
}
