//! One host of a fleet: a folder with config, the daemons that run from it, and the commands typed there.

use std::cell::{Cell, OnceCell, Ref, RefCell};
use std::collections::BTreeMap;
use std::fs;
use std::net::TcpStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use nix::sys::signal::Signal;

use crate::{Above, Commands, PATIENCE, Ports, Process, Run, loopback, retry, wait_until};

/// What a developer's shell may hold that would change what a command does.
const UNSET: [&str; 5] = ["SUDO_USER", "NO_COLOR", "NOTIFY_SOCKET", "SALT_CONFIG_DIR", "PYTHONPATH"];

pub struct Node {
    pub root: PathBuf,
    commands: RefCell<Commands>,
    /// The process group of commands that run in the foreground.
    group: i32,
    ports: OnceCell<Ports>,
    daemons: RefCell<BTreeMap<String, Process>>,
    spawned: Cell<usize>,
}

impl Node {
    pub(crate) fn new(root: PathBuf, commands: Commands, group: i32) -> Self {
        fs::create_dir(&root).unwrap_or_else(|error| panic!("cannot make {}: {error}", root.display()));
        let (ports, daemons, spawned) = Default::default();
        Self { root, commands: commands.into(), group, ports, daemons, spawned }
    }

    /// Puts other commands in the place of the node's own, which it gives back. Its files stay as they are.
    pub fn install(&self, commands: Commands) -> Commands {
        self.commands.replace(commands)
    }

    /// Writes a file below the node's folder, such as `conf/grains`.
    pub fn write(&self, path: &str, text: impl AsRef<[u8]>) -> PathBuf {
        let file = self.root.join(path);
        fs::create_dir_all(file.parent().unwrap()).and_then(|()| fs::write(&file, text)).unwrap();
        file
    }

    /// Like [`Self::write`], for a file that is to be run.
    pub fn write_program(&self, path: &str, text: impl AsRef<[u8]>) -> PathBuf {
        self.copy_program(&self.write(".program", text), path)
    }

    /// Another process does it. Open for writing here, the file could be busy in a child that another test is starting.
    pub fn copy_program(&self, from: &Path, path: &str) -> PathBuf {
        let (mut install, file) = (Command::new("install"), self.root.join(path));
        install.arg("-D").args([from, &file]);
        Run::of(install).ok();
        file
    }

    #[track_caller]
    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.root.join(path)).unwrap_or_else(|error| panic!("cannot read {path}: {error}"))
    }

    pub fn has(&self, path: &str) -> bool {
        self.root.join(path).exists()
    }

    /// Replaces the options that the `master` or `minion` was made with, from its next start on.
    pub fn set_options(&self, role: &str, yaml: &str) {
        self.write(&format!("conf/{role}.d/options.conf"), yaml);
    }

    /// A line as an operator types it. `$CONF` is this node's config folder, which Salt's commands get unasked.
    fn command(&self, line: &str) -> Command {
        let conf = self.root.join("conf");
        let words = shlex::split(line).unwrap_or_else(|| panic!("unbalanced quotes in {line}"));
        let mut command = self.commands.borrow().command(&words[0]);
        if words[0].starts_with("salt") {
            command.arg("-c").arg(&conf);
        }
        command.args(words[1..].iter().map(|word| word.replace("$CONF", conf.to_str().unwrap())));
        command.current_dir(&self.root).env("TMPDIR", &self.root).env("SHELL", "/bin/sh").stdin(Stdio::null());
        UNSET.iter().for_each(|name| _ = command.env_remove(name));
        command
    }

    #[track_caller]
    pub fn run(&self, line: &str) -> Run {
        self.run_with(line, |_| {})
    }

    #[track_caller]
    pub fn run_with(&self, line: &str, adjust: impl FnOnce(&mut Command)) -> Run {
        let mut command = self.command(line);
        adjust(command.process_group(self.group));
        Run::of(command)
    }

    /// Runs the line with `--out=json`.
    #[track_caller]
    pub fn json(&self, line: &str) -> Run {
        self.run(&format!("{line} --out=json"))
    }

    pub fn spawn(&self, line: &str) -> Process {
        self.spawn_with(line, |_| {})
    }

    pub fn spawn_with(&self, line: &str, adjust: impl FnOnce(&mut Command)) -> Process {
        let number = self.spawned.replace(self.spawned.get() + 1);
        let log = format!("{number:02}-{}", line.split(' ').next().unwrap_or_default());
        Process::start(self.command(line), &self.root.join(log), adjust)
    }

    /// Starts `salt-master`, `salt-syndic` or `salt-minion`. A master is listening when this returns.
    #[track_caller]
    pub fn start(&self, daemon: &str) {
        let earlier = self.daemons.borrow_mut().insert(daemon.to_owned(), self.spawn(daemon));
        assert!(earlier.is_none(), "{daemon} was running");
        // Salt listens on `ret_port`, and Sylvite on `link_port`.
        let answers = |port| TcpStream::connect(loopback(port)).is_ok();
        wait_until("a master to listen", || {
            assert!(daemon != "salt-master" || self.daemon(daemon).is_running(), "the master did not start");
            daemon != "salt-master" || answers(self.ports().link) || answers(self.ports().ret)
        });
    }

    /// Starts `salt-proxy`, with the folder's name as its id.
    pub fn start_proxy(&self) {
        let proxy = self.spawn(&format!("salt-proxy --proxyid {:?}", self.root.file_name().unwrap()));
        assert!(self.daemons.borrow_mut().insert("salt-proxy".into(), proxy).is_none(), "salt-proxy was running");
    }

    #[track_caller]
    pub fn daemon(&self, name: &str) -> Ref<'_, Process> {
        Ref::map(self.daemons.borrow(), |daemons| &daemons[name])
    }

    /// Sends SIGTERM, and checks that the daemon ends well.
    #[track_caller]
    pub fn stop(&self, daemon: &str) {
        self.take(daemon).end_with(Signal::SIGTERM).ok();
    }

    #[track_caller]
    pub fn kill(&self, daemon: &str) {
        drop(self.take(daemon));
    }

    #[track_caller]
    pub fn take(&self, daemon: &str) -> Process {
        self.daemons.borrow_mut().remove(daemon).expect("the daemon is not running")
    }

    /// Waits until each of the minions answers this master.
    #[track_caller]
    pub fn wait_for_minions(&self, ids: &[&str]) {
        retry(PATIENCE, || {
            // Salt waits out its timeout for a minion that was not yet listening.
            let run = self.json(&format!("salt -t 2 -L '{}' test.ping", ids.join(",")));
            let answered = run.answered();
            ids.iter().all(|id| answered.contains(*id)).then_some(()).ok_or_else(|| format!("{ids:?} to answer {run}"))
        });
    }

    pub(crate) fn kill_all(&self) {
        self.daemons.borrow_mut().clear();
    }

    /// What was started here in the background has printed, oldest first.
    pub(crate) fn logs(&self) -> Vec<PathBuf> {
        let is_log = |path: &Path| path.extension().is_some_and(|it| it == "out" || it == "err");
        let paths = fs::read_dir(&self.root).into_iter().flatten().flatten().map(|entry| entry.path());
        let mut logs: Vec<_> = paths.filter(|path| is_log(path)).collect();
        logs.sort();
        logs
    }
}

impl Above for Node {
    fn ports(&self) -> &Ports {
        self.ports.get_or_init(Ports::claim)
    }
}
