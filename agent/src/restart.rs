//! Starts the minion anew under the same process id, which is the one that an init system knows.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use sylvite_front::daemon::NOTIFY_SOCKET;

#[derive(Clone)]
pub struct Restart {
    /// It may have been replaced by then.
    pub binary: PathBuf,
    pub words: Vec<OsString>,
    systemd: Option<OsString>,
}

impl Restart {
    /// Before the daemon takes systemd's socket out of its environment.
    pub fn new(binary: PathBuf, words: Vec<OsString>) -> Self {
        Self { binary, words, systemd: std::env::var_os(NOTIFY_SOCKET) }
    }

    /// Returns only if the binary cannot be run.
    pub fn now(&self) -> std::io::Error {
        let socket = self.systemd.iter().map(|socket| (NOTIFY_SOCKET, socket));
        Command::new(&self.binary).arg0("sylvite-agent").args(&self.words).envs(socket).exec()
    }

    /// For a build that does not unwind, on a device where nothing else may restart it. The pause is against a tight loop.
    pub fn after_any_panic(self, pause: Duration) {
        std::panic::set_hook(Box::new(move |panic| {
            tracing::error!("the minion starts again, because it {panic}");
            std::thread::sleep(pause);
            let error = self.now();
            tracing::error!("cannot run {}: {error}", self.binary.display());
        }));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_on_any_thread_restarts_the_process() {
        const COPY: &str = "SYLVITE_TEST_COPY";
        if std::env::var_os(COPY).is_some() {
            let words = vec!["-c".into(), "echo again as $$".into()];
            Restart::new("/bin/sh".into(), words).after_any_panic(Duration::ZERO);
            _ = std::thread::spawn(|| panic!()).join();
            return;
        }
        let mut copy = Command::new(std::env::current_exe().unwrap());
        let copy =
            copy.arg("a_panic_on_any_thread").env(COPY, "1").stdout(std::process::Stdio::piped()).spawn().unwrap();
        let again = format!("again as {}\n", copy.id());
        assert!(String::from_utf8_lossy(&copy.wait_with_output().unwrap().stdout).ends_with(&again));
    }
}
