//! The device's end of a line, played by a script on a thread.

use std::fs::File;
use std::io::{Read, Result, Write};
use std::net::TcpListener;
use std::os::fd::OwnedFd;
use std::path::Path;
use std::sync::{Arc, Mutex};

use nix::fcntl::OFlag;
use nix::pty::{grantpt, posix_openpt, ptsname_r, unlockpt};

/// Every line that was entered, over all connections.
#[derive(Clone, Default)]
pub struct Heard(Arc<Mutex<Vec<String>>>);

impl Heard {
    /// Since the last look, and without what only finds the prompt or sets the terminal up.
    pub fn take(&self) -> Vec<String> {
        let mut lines = std::mem::take(&mut *self.0.lock().unwrap());
        lines.retain(|line| !line.is_empty() && !line.starts_with('!') && !line.starts_with("terminal"));
        lines
    }
}

pub struct Peer {
    file: File,
    heard: Heard,
    pub echoes: bool,
    /// What is in the line editor.
    pub typed: String,
}

impl Peer {
    /// Plays the script for each connection, and returns the settings that reach it.
    pub fn on_tcp(script: impl Fn(&mut Self) -> Result<()> + Send + 'static) -> (String, Heard) {
        let (listener, heard) = (TcpListener::bind("127.0.0.1:0").unwrap(), Heard::default());
        let reached = (format!("host: 127.0.0.1, port: {}", listener.local_addr().unwrap().port()), heard.clone());
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                stream.set_nodelay(true).unwrap();
                _ = script(&mut Self::new(stream.into(), heard.clone()));
            }
        });
        reached
    }

    /// Plugs a port in at `link`. It is unplugged when the script ends, and the script ends if the port is closed.
    pub fn on_pty(link: &Path, script: impl FnOnce(&mut Self) -> Result<()> + Send + 'static) -> Heard {
        let master = posix_openpt(OFlag::O_RDWR | OFlag::O_NOCTTY).unwrap();
        grantpt(&master).and_then(|()| unlockpt(&master)).unwrap();
        _ = std::fs::remove_file(link);
        std::os::unix::fs::symlink(ptsname_r(&master).unwrap(), link).unwrap();
        let mut peer = Self::new(master.into(), Heard::default());
        let (heard, link) = (peer.heard.clone(), link.to_owned());
        std::thread::spawn(move || {
            _ = script(&mut peer);
            // Its number is about to be free for somebody else's terminal.
            _ = std::fs::remove_file(link);
        });
        heard
    }

    fn new(fd: OwnedFd, heard: Heard) -> Self {
        Self { file: fd.into(), heard, echoes: true, typed: String::new() }
    }

    pub fn say(&mut self, bytes: impl AsRef<[u8]>) -> Result<()> {
        self.file.write_all(bytes.as_ref())
    }

    pub fn key(&mut self) -> Result<u8> {
        let mut key = [0];
        self.file.read_exact(&mut key).map(|()| key[0])
    }

    /// A line editor that knows Ctrl-U, and needs Ctrl-V before a question mark.
    pub fn line(&mut self) -> Result<String> {
        loop {
            let key = match self.key()? {
                b'\r' | b'\n' => break,
                0x15 => {
                    self.typed.clear();
                    continue;
                }
                0x16 => self.key()?,
                b'?' if self.typed.starts_with("description") => continue,
                ..b' ' => continue,
                key => key,
            };
            self.typed.push(key.into());
            if self.echoes {
                self.say([key])?;
            }
        }
        self.heard.0.lock().unwrap().push(self.typed.clone());
        self.say("\r\n").map(|()| std::mem::take(&mut self.typed))
    }

    pub fn ask(&mut self, prompt: &str) -> Result<String> {
        self.say(prompt).and_then(|()| self.line())
    }

    pub fn ask_unseen(&mut self, prompt: &str) -> Result<String> {
        self.echoes = false;
        self.ask(prompt).inspect(|_| self.echoes = true)
    }

    /// Answers `say WORDS` with the words, and gives every other line to `other`.
    pub fn serve(&mut self, prompt: &str, mut other: impl FnMut(&mut Self, &str) -> Result<()>) -> Result<()> {
        loop {
            let line = self.ask(prompt)?;
            match line.strip_prefix("say ") {
                Some(words) => self.say(format!("{words}\r\n"))?,
                None => other(self, &line)?,
            }
        }
    }
}
