//! `-d`: leaves the terminal, while the command that was typed waits to hear how the start went.

use std::fs::File;
use std::io::{self, PipeWriter, Read, Write};

use nix::sys::stat::{Mode, umask};
use nix::unistd::{ForkResult, dup2_stderr, dup2_stdin, dup2_stdout, setsid};

use crate::failure::{Failure, code};

/// The daemon's line to the waiting command. Until it is used, the daemon's errors reach that command's stderr.
pub struct Starter {
    pipe: PipeWriter,
    null: File,
}

/// Returns only in the daemon. It must be called while the process has one thread.
pub fn detach() -> io::Result<Starter> {
    let null = File::options().read(true).write(true).open("/dev/null")?;
    let (mut verdict, pipe) = io::pipe()?;
    if fork()?.is_parent() {
        drop(pipe);
        let mut exit_code = [0];
        if verdict.read_exact(&mut exit_code).is_err() {
            exit_code = [Failure::new("the daemon ended before it was ready").report()];
        }
        std::process::exit(exit_code[0].into());
    }
    setsid()?;
    // Only a session's leader can gain a controlling terminal by opening one.
    if fork()?.is_parent() {
        std::process::exit(code::OK.into());
    }
    umask(Mode::from_bits_truncate(0o022));
    dup2_stdin(&null)?;
    Ok(Starter { pipe, null })
}

#[allow(unsafe_code)]
fn fork() -> nix::Result<ForkResult> {
    // SAFETY: no runtime has started yet, so no other thread can hold a lock that the child would need.
    unsafe { nix::unistd::fork() }
}

impl Starter {
    /// Lets the command end with this exit code.
    pub fn release(mut self, exit_code: u8) {
        // If the command has gone or the streams cannot be replaced, the daemon is none the worse.
        _ = dup2_stdout(&self.null).and(dup2_stderr(&self.null));
        _ = self.pipe.write_all(&[exit_code]);
    }
}
