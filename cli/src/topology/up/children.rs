//! The daemons of a fleet, as processes that cannot outlive this one.

use std::fs::{self, File};
use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{self, Command, ExitStatus, Stdio};
use std::time::Duration;

use nix::sys::signal::{Signal, kill};
use nix::unistd::{Pid, getpid, getppid};
use sylvite_common::MinionId;
use sylvite_topology::file::{Daemon, Node, Topology};
use tokio::signal::unix::{SignalKind, signal};

use crate::failure::{Context, Failure};
use crate::output::text::clean_lines;
use crate::topology::render::Folder;

/// How long the daemons have to stop before they are killed.
const GRACE: Duration = Duration::from_secs(5);

/// How many of its last lines are shown for a daemon that failed.
const SHOWN_LINES: usize = 15;

pub struct Children {
    binary: PathBuf,
    all: Vec<Child>,
    /// Comes when any of them ends.
    change: tokio::signal::unix::Signal,
}

pub struct Child {
    pub id: MinionId,
    pub daemon: Daemon,
    folder: Folder,
    process: Option<process::Child>,
}

/// A daemon that has ended by no wish of this process.
pub struct Ended {
    name: String,
    status: ExitStatus,
    log: String,
}

impl Children {
    /// Starts none of them yet.
    pub fn new(topology: &Topology, dir: &Path, binary: &Path) -> io::Result<Self> {
        let child = |node: &Node, daemon| Child {
            id: node.id.clone(),
            daemon,
            folder: Folder::of(dir, node.id.as_str()),
            process: None,
        };
        let all = topology.nodes().iter().flat_map(|node| node.daemons().map(move |it| child(node, it))).collect();
        Ok(Self { binary: binary.to_owned(), all, change: signal(SignalKind::child())? })
    }

    pub fn iter(&self) -> impl Iterator<Item = &Child> {
        self.all.iter()
    }

    pub fn start(&mut self, daemon: Daemon) -> Result<(), Failure> {
        self.all.iter_mut().filter(|child| child.daemon == daemon).try_for_each(|it| it.start(&self.binary).map(drop))
    }

    /// Starts those that have ended, and returns a line about each.
    pub fn revive(&mut self) -> Vec<String> {
        let stopped = self.all.iter_mut().filter(|child| child.process.is_none());
        let revive = |child: &mut Child| match child.start(&self.binary) {
            Ok(pid) => format!("{} runs again, as process {pid}.", child.name()),
            Err(failure) => clean_lines(&failure.message),
        };
        let lines: Vec<_> = stopped.map(revive).collect();
        if lines.is_empty() { vec!["Every daemon is running.".into()] } else { lines }
    }

    /// Safe to cancel.
    pub async fn next_end(&mut self) -> Ended {
        loop {
            if let Some((status, child)) = self.all.iter_mut().find_map(|child| Some((child.reap()?, child))) {
                return Ended { name: child.name(), status, log: child.log() };
            }
            self.change.recv().await;
        }
    }

    /// Returns once all have ended. They are killed after [`GRACE`], or when `impatience` ends.
    pub async fn stop(&mut self, impatience: impl Future<Output = ()>) {
        for pid in self.all.iter().filter_map(Child::pid).map(|pid| Pid::from_raw(pid.cast_signed())) {
            // One that the user has frozen must run in order to stop. A child that is not yet reaped takes any signal.
            _ = kill(pid, Signal::SIGTERM).and_then(|()| kill(pid, Signal::SIGCONT));
        }
        let all_ended = async {
            while self.all.iter().any(|child| child.process.is_some()) {
                self.next_end().await;
            }
        };
        tokio::select! {
            _ = tokio::time::timeout(GRACE, all_ended) => {}
            () = impatience => {}
        }
        for mut process in self.all.iter_mut().filter_map(|child| child.process.take()) {
            _ = process.kill().and_then(|()| process.wait());
        }
    }
}

impl Child {
    pub fn name(&self) -> String {
        format!("The {} of {}", self.daemon.command(), self.id)
    }

    pub fn pid(&self) -> Option<u32> {
        self.process.as_ref().map(process::Child::id)
    }

    /// The end of what it has written since it last started, indented, with a newline before each line.
    pub fn log(&self) -> String {
        let text = clean_lines(&String::from_utf8_lossy(&fs::read(self.output()).unwrap_or_default()));
        let skipped = text.lines().count().saturating_sub(SHOWN_LINES);
        text.lines().skip(skipped).map(|line| format!("\n    {line}")).collect()
    }

    fn start(&mut self, binary: &Path) -> Result<u32, Failure> {
        let spawn = || {
            let output = File::create(self.output())?;
            let mut command = command(binary);
            // The binary takes its role from its name, which the user may have changed.
            command.arg0("sylvite").arg(self.daemon.command()).arg("-c").arg(self.folder.config_dir());
            command.stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output);
            // Ctrl-C then reaches this process alone, which tells it from a daemon's failure.
            command.process_group(0).current_dir(self.folder.path()).spawn()
        };
        let process = spawn().context(format_args!("cannot start the {} of {}", self.daemon.command(), self.id))?;
        Ok(self.process.insert(process).id())
    }

    fn reap(&mut self) -> Option<ExitStatus> {
        let status = self.process.as_mut()?.try_wait().ok()??;
        self.process = None;
        Some(status)
    }

    fn output(&self) -> PathBuf {
        self.folder.path().join(format!("{}.out", self.daemon.command()))
    }
}

impl Ended {
    /// What happened and `advice`, with the log of one that did not simply obey a signal.
    pub fn report(&self, advice: Option<&str>) -> String {
        let advice = advice.map(|it| format!(" {it}")).unwrap_or_default();
        let how = match (self.status.code(), self.status.signal().map(Signal::try_from)) {
            (Some(0), _) => return format!("{} has stopped.{advice}", self.name),
            (Some(code), _) => format!("has failed with exit code {code}"),
            (_, Some(Ok(signal))) => format!("was ended by {signal}"),
            _ => format!("has ended with {}", self.status),
        };
        format!("{} {how}.{advice}{}", self.name, self.log)
    }
}

/// A command whose process gets SIGTERM when the thread that starts it ends, even by SIGKILL.
#[allow(unsafe_code)]
pub fn command(program: &Path) -> Command {
    let parent = getpid();
    let tie = move || {
        nix::sys::prctl::set_pdeathsig(Signal::SIGTERM)?;
        // The parent may have died before that.
        if getppid() == parent { Ok(()) } else { Err(io::ErrorKind::Interrupted.into()) }
    };
    let mut command = Command::new(program);
    // SAFETY: between fork and exec the closure makes two system calls, and neither allocates nor takes a lock.
    unsafe { command.pre_exec(tie) };
    // Where systemd started this process, the daemons must not speak for it.
    command.env_remove("NOTIFY_SOCKET");
    command
}
