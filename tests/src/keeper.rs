//! Ends a group of processes, even if this process is killed first.

use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};

/// A shell that leads a process group and waits on a pipe. The pipe closes when this is dropped or when this process
/// dies, and the shell then kills its group.
pub(crate) struct Keeper(Child);

/// The kernel sends SIGHUP to an orphaned group that has a stopped member.
const WAIT: &str = "trap '' HUP; read -r _";

/// A daemon that went into the background has left its group, and is known by its pid file. One that is still dying may
/// write into the folder while it is being removed.
const REMOVE: &str = r#"
    for file in "$1"/*.pid; do kill -KILL "$(cat "$file")"; done
    for _ in 1 2 3; do rm -rf "$1" && break; sleep 1; done"#;

impl Keeper {
    pub fn new() -> Self {
        Self::start(Command::new("sh").args(["-c", &format!("{WAIT}; kill -KILL 0")]))
    }

    /// Also kills the processes that `*.pid` files in the folder name, and removes the folder.
    pub fn of_folder(folder: &Path) -> Self {
        Self::start(Command::new("sh").args(["-c", &format!("{WAIT}; {REMOVE}; kill -KILL 0"), "sh"]).arg(folder))
    }

    fn start(shell: &mut Command) -> Self {
        shell.process_group(0).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        Self(shell.spawn().expect("cannot start sh"))
    }

    pub fn group(&self) -> i32 {
        self.0.id() as i32
    }
}

impl Drop for Keeper {
    fn drop(&mut self) {
        // Waiting closes the pipe first.
        _ = self.0.wait();
    }
}
