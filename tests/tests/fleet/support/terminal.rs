//! A command on a pseudo-terminal.

use std::fs::File;
use std::io::Read;
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;

use nix::fcntl::OFlag;
use nix::pty::{grantpt, posix_openpt, ptsname_r, unlockpt};

use super::*;

pub struct Terminal {
    process: Process,
    screen: Arc<Mutex<Vec<u8>>>,
    reader: JoinHandle<()>,
}

impl Terminal {
    pub fn run(node: &Node, line: &str) -> Self {
        let mut pty = posix_openpt(OFlag::O_RDWR | OFlag::O_NOCTTY | OFlag::O_CLOEXEC).unwrap();
        grantpt(&pty).and_then(|()| unlockpt(&pty)).unwrap();
        let side = || File::options().write(true).open(ptsname_r(&pty).unwrap()).unwrap();
        let process = node.spawn_with(line, |command| _ = command.stdout(side()).stderr(side()).env("TERM", "xterm"));
        let screen = Arc::<Mutex<Vec<u8>>>::default();
        let (written, mut buffer) = (screen.clone(), [0; 4096]);
        let reader = std::thread::spawn(move || {
            while let Ok(count @ 1..) = pty.read(&mut buffer) {
                written.lock().unwrap().extend(&buffer[..count]);
            }
        });
        Self { process, screen, reader }
    }

    /// All that has been written, with its control codes.
    pub fn written(&self) -> String {
        String::from_utf8_lossy(&self.screen.lock().unwrap()).into()
    }

    /// Waits for the command to succeed.
    #[track_caller]
    pub fn finish(mut self) -> String {
        self.process.wait().ok();
        wait_until("the terminal to close", || self.reader.is_finished());
        self.written()
    }
}
