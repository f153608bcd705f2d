//! One process, as /proc shows it.

use std::fs;
use std::path::Path;

use nix::unistd::{SysconfVar, sysconf};
use sylvite_common::function::Result;
use sylvite_common::{Map, Value, map};

use crate::file::accounts::{Kind, Who};
use crate::file::spot::Failing;
use crate::system::kernel_text;

/// The kernel cuts a name to this length.
const MAX_NAME: usize = 15;

pub struct Process {
    pub pid: i32,
    name: String,
    /// Those of its `stat` that follow the name.
    fields: Vec<String>,
}

impl Process {
    pub fn all() -> Result<Vec<Self>> {
        let entries = fs::read_dir("/proc").or_cannot("list", Path::new("/proc"))?.flatten();
        Ok(entries.filter_map(|it| Self::of(it.file_name().to_str()?.parse().ok()?)).collect())
    }

    pub fn of(pid: i32) -> Option<Self> {
        let stat = kernel_text(format!("/proc/{pid}/stat")).ok()?;
        let (name, rest) = stat.split_once('(')?.1.rsplit_once(')')?;
        Some(Self { pid, name: name.into(), fields: rest.split_whitespace().map(String::from).collect() })
    }

    /// The ids of a user's, or anybody's. The caller is never among them, though its command line has the pattern.
    pub fn matching(user: Option<&str>, is_meant: impl Fn(&Self) -> Result<bool>) -> Result<Vec<i32>> {
        let is_candidate =
            |it: &Self| it.pid.unsigned_abs() != std::process::id() && user.is_none_or(|user| it.user() == user);
        let candidates = Self::all()?.into_iter().filter(is_candidate);
        candidates.filter_map(|it| is_meant(&it).map(|yes| yes.then_some(it.pid)).transpose()).collect()
    }

    pub fn name(&self) -> String {
        let first = if self.name.len() < MAX_NAME { None } else { self.words().into_iter().next() };
        let whole = first.as_ref().and_then(|it| it.rsplit('/').next()).filter(|it| it.starts_with(&self.name));
        whole.unwrap_or(&self.name).into()
    }

    pub fn words(&self) -> Vec<String> {
        self.file("cmdline").trim_end_matches('\0').split_terminator('\0').map(String::from).collect()
    }

    /// As `ps` shows it.
    pub fn command(&self) -> String {
        Some(self.words().join(" ")).filter(|it| !it.is_empty()).unwrap_or_else(|| format!("[{}]", self.name))
    }

    pub fn user(&self) -> String {
        self.ids("Uid:").first().map(|uid| Who::of(Kind::User, *uid).to_string()).unwrap_or_default()
    }

    pub fn ticks(&self) -> i64 {
        self.number(14) + self.number(15)
    }

    /// In seconds.
    pub fn cpu(&self) -> Map {
        let keys = [("user", 14), ("system", 15), ("children_user", 16), ("children_system", 17), ("iowait", 42)];
        keys.into_iter().map(|(key, field)| (key.into(), self.seconds(field).into())).collect()
    }

    /// In bytes.
    pub fn memory(&self) -> Map {
        let pages: Vec<u64> = self.file("statm").split_whitespace().filter_map(|it| it.parse().ok()).collect();
        let size = sysconf(SysconfVar::PAGE_SIZE).ok().flatten().unwrap_or(4096) as u64;
        let keys = [("rss", 1), ("vms", 0), ("shared", 2), ("text", 3), ("lib", 4), ("data", 5), ("dirty", 6)];
        keys.into_iter()
            .map(|(key, at)| (key.into(), pages.get(at).map_or(0, |it| it.saturating_mul(size)).into()))
            .collect()
    }

    /// By psutil's names. `booted` is in seconds since 1970.
    pub fn describe(&self, booted: i64) -> Map {
        let link = |name| fs::read_link(format!("/proc/{}/{name}", self.pid)).ok().map(|it| it.display().to_string());
        map! {
            "pid" => self.pid,
            "ppid" => self.number(4),
            "name" => self.name(),
            "exe" => link("exe"),
            "cwd" => link("cwd"),
            "cmdline" => self.words(),
            "status" => self.status(),
            "username" => self.user(),
            "uids" => self.ids("Uid:"),
            "gids" => self.ids("Gid:"),
            "create_time" => booted as f64 + self.seconds(22),
            "nice" => self.number(19),
            "num_threads" => self.number(20),
            "num_fds" => fs::read_dir(format!("/proc/{}/fd", self.pid)).ok().map(Iterator::count),
            "cpu_num" => self.number(39),
            "cpu_times" => self.cpu().into_values().collect::<Value>(),
            "memory_info" => self.memory().into_values().collect::<Value>(),
        }
    }

    fn status(&self) -> &'static str {
        match self.fields.first().map_or("", String::as_str) {
            "R" => "running",
            "S" => "sleeping",
            "D" => "disk-sleep",
            "T" => "stopped",
            "t" => "tracing-stop",
            "Z" => "zombie",
            "I" => "idle",
            "P" => "parked",
            _ => "dead",
        }
    }

    /// The real, the effective and the saved one.
    fn ids(&self, title: &str) -> Vec<u32> {
        let status = self.file("status");
        let line = status.lines().find_map(|line| line.strip_prefix(title)).unwrap_or_default();
        line.split_whitespace().take(3).filter_map(|it| it.parse().ok()).collect()
    }

    /// `field` is as proc(5) numbers it.
    fn number(&self, field: usize) -> i64 {
        self.fields.get(field - 3).and_then(|it| it.parse().ok()).unwrap_or(0)
    }

    fn seconds(&self, field: usize) -> f64 {
        self.number(field) as f64 / sysconf(SysconfVar::CLK_TCK).ok().flatten().unwrap_or(100) as f64
    }

    /// Empty once the process has ended.
    fn file(&self, name: &str) -> String {
        kernel_text(format!("/proc/{}/{name}", self.pid)).unwrap_or_default()
    }
}
