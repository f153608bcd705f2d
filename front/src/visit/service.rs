//! Keeps an installed agent running: by systemd where there is one.

use std::fs::{File, TryLockError};
use std::path::Path;
use std::sync::mpsc;
use std::time::Duration;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::install::{command, provide, run};
use crate::failure::{Context, Failure};

const UNIT: &str = "sylvite-agent.service";
const UNIT_TEXT: &str = include_str!("../../../packaging/systemd/sylvite-agent.service");
/// The path in that text.
const USUAL_PATH: &str = "/usr/local/bin/sylvite-agent";

const STOP_WITHIN: Duration = Duration::from_secs(60);

#[derive(Clone, Copy)]
pub(super) enum Service {
    Systemd,
    Daemon,
}

impl Service {
    /// Fails if the host has a minion of another kind, whose config and key this one would share.
    pub fn of_this_host() -> Result<Self, Failure> {
        if !Path::new("/run/systemd/system").is_dir() {
            return Ok(Self::Daemon);
        }
        if is_active("salt-minion.service") && !is_active(UNIT) {
            return Err(Failure::new("salt-minion.service is running here; stop and disable it first"));
        }
        Ok(Self::Systemd)
    }

    /// Returns whether the minion had to be started, as it must be again if it `has_changed`.
    pub fn run(self, binary: &Path, pidfile: &Path, has_changed: bool) -> Result<bool, Failure> {
        match self {
            Self::Systemd => run_unit(binary, has_changed),
            Self::Daemon => run_daemon(binary, pidfile, has_changed),
        }
    }

    pub fn describe(self) -> String {
        match self {
            Self::Systemd => format!("The minion is enrolled, and runs as {UNIT}."),
            Self::Daemon => "The minion is enrolled, and runs as a daemon. \
                This host has no systemd, so nothing starts it again after a reboot."
                .into(),
        }
    }
}

fn systemctl(args: &[&str]) -> Result<String, Failure> {
    run(&mut command("systemctl", args))
}

fn is_active(unit: &str) -> bool {
    systemctl(&["is-active", unit]).is_ok()
}

fn run_unit(binary: &Path, has_changed: bool) -> Result<bool, Failure> {
    let text = UNIT_TEXT.replace(USUAL_PATH, &binary.to_string_lossy());
    let is_new = provide(&Path::new("/etc/systemd/system").join(UNIT), text.as_bytes(), 0o644)?;
    systemctl(&["enable", UNIT])?;
    let must_start = is_new || has_changed || !is_active(UNIT);
    if must_start {
        systemctl(&["restart", UNIT])?;
    }
    Ok(must_start)
}

fn run_daemon(binary: &Path, pidfile: &Path, has_changed: bool) -> Result<bool, Failure> {
    let held = File::open(pidfile).ok().filter(|it| matches!(it.try_lock_shared(), Err(TryLockError::WouldBlock)));
    match held {
        Some(_) if !has_changed => return Ok(false),
        Some(held) => stop(held).context("cannot stop the minion that is running")?,
        None => {}
    }
    run(&mut command(binary, &["salt-minion", "-d"])).context("cannot start the minion").map(|_| true)
}

fn stop(pidfile: File) -> Result<(), Failure> {
    let pid = std::io::read_to_string(&pidfile)?.trim().parse().ok().filter(|pid| *pid > 0);
    kill(Pid::from_raw(pid.ok_or_else(|| Failure::new("its pid file names no process"))?), Signal::SIGTERM)?;
    let (sender, stopped) = mpsc::channel();
    std::thread::spawn(move || {
        let locked = pidfile.lock_shared();
        drop(pidfile);
        sender.send(locked).is_ok()
    });
    let late = |_| Failure::new(format!("it has not ended after {} s", STOP_WITHIN.as_secs()));
    Ok(stopped.recv_timeout(STOP_WITHIN).map_err(late)??)
}
