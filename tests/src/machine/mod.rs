//! A throwaway Debian system, with no network but its own loopback. It needs root.

use std::fs;
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::Value;
use tempfile::TempDir;

use crate::{Commands, Process, Run, wait_until};

/// Puts the shell in the cgroup that its first word names, and runs the other words.
const JOIN: &str = r#"mkdir -p "$0" && echo $$ > "$0/cgroup.procs" && exec "$@""#;

#[derive(Clone, Copy, PartialEq)]
pub enum Init {
    /// Services are started by their SysV scripts.
    None,
    Systemd,
}

/// Its minion is called `machine`, and has Salt's usual folders. All that it changes is in memory, and ends with it.
pub struct Machine {
    /// As the host numbers it.
    first_process: i32,
    // These end in this order.
    _namespaces: Process,
    cgroup: Cgroup,
    _folder: TempDir,
}

struct Cgroup(PathBuf);

impl Machine {
    pub fn start(commands: Commands, init: Init) -> Self {
        let base = std::env::var_os("DEBIAN_ROOT").expect("set DEBIAN_ROOT to what scripts/debian-root prints");
        let folder = tempfile::Builder::new().prefix("machine-").tempdir().unwrap();
        let (cgroup, mount) = (Cgroup::named_after(folder.path()), folder.path().join("mount"));
        fs::create_dir(&mount).unwrap();
        let (Commands::Binary(installed) | Commands::Folder(installed)) = commands;
        let mut boot = Command::new("sh");
        boot.args(["-c", JOIN]).arg(&cgroup.0).args(["unshare", "-C", "-i", "-m", "-n", "-p", "-u", "--kill-child"]);
        boot.args(["bash", "-c", include_str!("boot.sh"), "boot"]).arg(base).arg(mount).arg(installed);
        boot.stdin(Stdio::null()).args(match init {
            Init::None => &["/bin/bash", "-c", "sleep infinity & wait"][..],
            Init::Systemd => &["/lib/systemd/systemd"],
        });
        let namespaces = Process::start(boot, &folder.path().join("boot"), |_| {});
        wait_until("a machine to start", || {
            assert!(namespaces.is_running(), "the machine did not start: {}", namespaces.err());
            namespaces.out().contains("ready")
        });
        let machine =
            Self { first_process: namespaces.descendants()[0], _namespaces: namespaces, cgroup, _folder: folder };
        if init == Init::Systemd {
            let state = || machine.shell("systemctl is-system-running --wait").out;
            wait_until("systemd to start", || matches!(state().trim(), "running" | "degraded"));
        }
        machine
    }

    /// Runs a bash script as root, up to its first failure. There, `add PACKAGE...` installs packages from those that
    /// `scripts/debian-root` has fetched. What it leaves running must not hold on to its output.
    #[track_caller]
    pub fn shell(&self, script: &str) -> Run {
        self.feed(script, Stdio::null())
    }

    #[track_caller]
    pub fn install(&self, packages: &str) {
        self.shell(&format!("add {packages}")).ok();
    }

    /// It makes the folders on the way.
    #[track_caller]
    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(content.as_ref()).and_then(|()| file.rewind()).unwrap();
        self.feed(&format!("mkdir -p \"$(dirname '{path}')\"; cat > '{path}'"), file.into()).ok();
    }

    /// Copies what a folder of the host holds.
    #[track_caller]
    pub fn copy(&self, from: &str, to: &str) {
        let mut tar = Command::new("tar").args(["-c", "-C", from, "."]).stdout(Stdio::piped()).spawn().unwrap();
        self.feed(&format!("mkdir -p '{to}'; tar -x -C '{to}'"), tar.stdout.take().unwrap().into()).ok();
        assert!(tar.wait().unwrap().success());
    }

    /// Runs `salt-call` with no master. The line is the shell's to split.
    #[track_caller]
    pub fn call(&self, line: &str) -> Run {
        self.shell(&format!("salt-call --local --out json {line}"))
    }

    /// What a function that must succeed returns.
    #[track_caller]
    pub fn value(&self, line: &str) -> Value {
        self.call(line).ok().data()["local"].take()
    }

    #[track_caller]
    fn feed(&self, script: &str, input: Stdio) -> Run {
        let mut enter = Command::new("sh");
        enter.args(["-c", JOIN]).arg(self.cgroup.0.join("entered")).stdin(input);
        enter.args(["nsenter", "-a", "-t", &self.first_process.to_string()]);
        enter.args(["setpriv", "--bounding-set=-sys_module,-sys_time,-sys_rawio", "env", "-i", "HOME=/root"]);
        enter.args(["PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin", "LANG=C.UTF-8", "bash", "-ec"]);
        enter.arg(format!("add() {{ DEBIAN_FRONTEND=noninteractive apt-get install -qq \"$@\" >&2; }}\n{script}"));
        Run::of(enter)
    }
}

impl Cgroup {
    fn named_after(folder: &Path) -> Self {
        let mounts = fs::read_to_string("/proc/mounts").unwrap();
        let tree = mounts.lines().find(|line| line.contains(" cgroup2 ")).and_then(|line| line.split(' ').nth(1));
        Self(Path::new(tree.expect("no version 2 cgroups are mounted")).join(folder.file_name().unwrap()))
    }
}

impl Drop for Cgroup {
    fn drop(&mut self) {
        // Its processes may still be dying.
        let remove = r#"for _ in $(seq 200); do find "$0" -depth -type d -exec rmdir {} + && break; sleep 0.05; done"#;
        _ = Command::new("sh").args(["-c", remove]).arg(&self.0).stderr(Stdio::null()).status();
    }
}
