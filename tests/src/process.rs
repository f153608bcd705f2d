//! A daemon, or a command that runs in the background.

use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill, killpg};
use nix::time::ClockId;
use nix::unistd::Pid;

use crate::keeper::Keeper;
use crate::{PATIENCE, Run, retry, wait_until};

/// Dropping it kills the process and its children.
pub struct Process {
    child: Child,
    keeper: Keeper,
    logs: [PathBuf; 2],
    started: Instant,
}

impl Process {
    /// Its stdout and stderr go to `LOG.out` and `LOG.err`, unless `adjust` sends them elsewhere.
    pub fn start(mut command: Command, log: &Path, adjust: impl FnOnce(&mut Command)) -> Self {
        let (keeper, logs) = (Keeper::new(), ["out", "err"].map(|it| log.with_extension(it)));
        let [out, err] = logs.each_ref().map(|path| File::create(path).unwrap());
        adjust(command.process_group(keeper.group()).stdout(out).stderr(err));
        let child = command.spawn().unwrap_or_else(|error| panic!("cannot start {command:?}: {error}"));
        Self { child, keeper, logs, started: Instant::now() }
    }

    pub fn pid(&self) -> i32 {
        self.child.id() as i32
    }

    pub fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.pid()), signal).unwrap();
    }

    /// Stops it as a hung host would: its sockets stay open and it says nothing. SIGCONT undoes it.
    pub fn freeze(&self) {
        self.signal(Signal::SIGSTOP);
        wait_until("a process to stop", || Stat::of(self.pid()).is_some_and(|stat| stat.state == "T"));
    }

    pub fn out(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.logs[0]).unwrap()).into()
    }

    pub fn err(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.logs[1]).unwrap()).into()
    }

    /// Waits for the text on stdout or stderr.
    #[track_caller]
    pub fn wait_for(&self, text: &str) {
        wait_until(&format!("{text:?} to be printed"), || self.out().contains(text) || self.err().contains(text));
    }

    pub fn is_running(&self) -> bool {
        is_running(self.pid())
    }

    #[track_caller]
    pub fn wait(&mut self) -> Run {
        let status = retry(PATIENCE, || self.child.try_wait().unwrap().ok_or_else(|| "a process to end".into()));
        Run::new(status, self.out().as_bytes(), self.err().as_bytes(), self.started.elapsed())
    }

    #[track_caller]
    pub fn end_with(&mut self, signal: Signal) -> Run {
        self.signal(signal);
        self.wait()
    }

    /// Proportional memory, with that of its children: a shared page is split among the processes that map it.
    pub fn pss_mib(&self) -> f64 {
        self.sum_mib("smaps_rollup", "Pss:")
    }

    /// The same without the program's own pages, whose share depends on what else is running.
    pub fn private_mib(&self) -> f64 {
        self.sum_mib("smaps_rollup", "Anonymous:")
    }

    /// The most that it has ever had resident.
    pub fn peak_mib(&self) -> f64 {
        self.sum_mib("status", "VmHWM:")
    }

    fn sum_mib(&self, file: &str, field: &str) -> f64 {
        let kib = |pid| {
            let text = fs::read_to_string(format!("/proc/{pid}/{file}")).ok()?;
            text.lines().find_map(|line| line.strip_prefix(field)?.trim_end_matches("kB").trim().parse::<f64>().ok())
        };
        self.members().filter_map(kib).sum::<f64>() / 1024.0
    }

    /// User and system time of all its threads, with that of its children that are still running. It is read from the
    /// kernel's clock for each process, since `/proc` counts in steps of 10 ms.
    pub fn cpu_time(&self) -> Duration {
        let used = |pid| ClockId::pid_cpu_clock_id(Pid::from_raw(pid)).and_then(ClockId::now).ok();
        self.members().filter_map(used).map(Duration::from).sum()
    }

    fn members(&self) -> impl Iterator<Item = i32> {
        let group = self.keeper.group();
        all_pids().filter(move |pid| *pid != group && Stat::of(*pid).is_some_and(|it| it.group == group))
    }

    /// Its children, their children and so on, wherever their process groups are.
    pub fn descendants(&self) -> Vec<i32> {
        let parents: Vec<_> = all_pids().filter_map(|pid| Some((pid, Stat::of(pid)?.parent))).collect();
        let (mut found, mut next) = (vec![self.pid()], 0);
        while let Some(&parent) = found.get(next) {
            found.extend(parents.iter().filter(|it| it.1 == parent).map(|it| it.0));
            next += 1;
        }
        found.split_off(1)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // The keeper has not been waited for, so the group's id cannot have passed to another.
        _ = killpg(Pid::from_raw(self.keeper.group()), Signal::SIGKILL);
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

/// False for a process that has ended, even if nobody has waited for it.
pub fn is_running(pid: i32) -> bool {
    Stat::of(pid).is_some_and(|stat| stat.state != "Z")
}

fn all_pids() -> impl Iterator<Item = i32> {
    fs::read_dir("/proc").unwrap().filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok())
}

struct Stat {
    state: String,
    parent: i32,
    group: i32,
}

impl Stat {
    fn of(pid: i32) -> Option<Self> {
        let text = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
        let mut fields = text.rsplit_once(')')?.1.split_whitespace();
        let mut next = || fields.next();
        Some(Self { state: next()?.into(), parent: next()?.parse().ok()?, group: next()?.parse().ok()? })
    }
}
