//! A microcontroller on a pseudo-terminal, whose loader is lrzsz.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::process::{Child, Stdio};
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use nix::fcntl::OFlag;
use nix::pty::{grantpt, posix_openpt, ptsname_r, unlockpt};
use nix::sys::termios::{SetArg, cfmakeraw, tcgetattr, tcsetattr};

use super::*;

pub struct Board {
    pub port: String,
    node: Rc<Node>,
    /// The commands that it got, and for each transfer the number of bytes.
    pub log: Arc<Mutex<Vec<String>>>,
    /// Keeps the terminal up while nobody else has it.
    _side: File,
}

/// What happens at this byte of a transfer.
#[derive(Clone, Copy)]
pub enum Mishap {
    None,
    Damage(usize),
    /// The loader gives up, as lrzsz does on SIGTERM.
    Cancel(usize),
}

struct Firmware {
    line: File,
    input: Receiver<u8>,
    folder: PathBuf,
    loader: &'static str,
    mishap: Mishap,
    log: Arc<Mutex<Vec<String>>>,
}

impl Board {
    pub fn start(fleet: &Fleet, name: &str, loader: &'static str, mishap: Mishap) -> Self {
        let pty = posix_openpt(OFlag::O_RDWR | OFlag::O_NOCTTY | OFlag::O_CLOEXEC).unwrap();
        grantpt(&pty).and_then(|()| unlockpt(&pty)).unwrap();
        let (port, node, log) = (ptsname_r(&pty).unwrap(), fleet.node(name), Arc::<Mutex<_>>::default());
        let side = File::from(
            nix::fcntl::open(&*port, OFlag::O_NOCTTY | OFlag::O_CLOEXEC, nix::sys::stat::Mode::empty()).unwrap(),
        );
        let mut modes = tcgetattr(&side).unwrap();
        cfmakeraw(&mut modes);
        tcsetattr(&side, SetArg::TCSANOW, &modes).unwrap();
        let (line, (sender, input)) = (File::from(OwnedFd::from(pty)), channel());
        let bytes = std::io::BufReader::new(line.try_clone().unwrap()).bytes();
        std::thread::spawn(move || bytes.map_while(Result::ok).try_for_each(|byte| sender.send(byte)));
        let firmware = Firmware { line, input, folder: node.root.clone(), loader, mishap, log: log.clone() };
        std::thread::spawn(move || firmware.run());
        Self { port, node, log, _side: side }
    }

    pub fn received(&self) -> Vec<u8> {
        std::fs::read(self.node.root.join("fw.bin")).unwrap_or_default()
    }

    pub fn bytes_on_the_line(&self) -> usize {
        self.log.lock().unwrap().iter().find_map(|it| it.parse().ok()).unwrap()
    }
}

impl Firmware {
    fn run(mut self) -> Option<()> {
        let (mut version, mut interval, mut is_booting) = ("1.0.0".to_owned(), "60".to_owned(), false);
        loop {
            let line: Vec<u8> = std::iter::from_fn(|| self.input.recv().ok()).take_while(|it| *it != b'\n').collect();
            let command: String = line.iter().map(|it| char::from(*it)).filter(|it| !it.is_control()).collect();
            self.log.lock().unwrap().push(command.clone());
            let answer = match command.split_once(' ').unwrap_or((&command, "")) {
                _ if line.is_empty() => return None,
                _ if std::mem::take(&mut is_booting) => continue,
                ("ping", _) => "pong",
                ("version", _) => &version,
                ("interval", "") => &interval,
                ("interval", value) => (interval = value.into(), "OK").1,
                ("load", _) if self.load() => "flashed",
                ("load", _) => "ERR incomplete",
                ("boot", _) => {
                    let image = std::fs::read(self.folder.read_dir().ok()?.next()?.ok()?.path()).ok()?;
                    (version, is_booting) = (String::from_utf8_lossy(&image).lines().next()?.into(), true);
                    continue;
                }
                ("quit", _) => "OK",
                _ => "ERR unknown",
            };
            write!(self.line, "{answer}\r\n").ok()?;
        }
    }

    /// lrzsz gets pipes, since it flushes a terminal as it exits and its last answer with it.
    fn load(&mut self) -> bool {
        _ = self.line.write_all(b"loader ready\r\nCRC or Checksum, Ctrl-X to Cancel\r\n");
        let mut words = self.loader.split(' ');
        let mut command = Command::new(words.next().unwrap());
        command
            .args(words)
            .current_dir(&self.folder)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null());
        let mut child = command.spawn().expect("lrzsz is not installed");
        let (mut said, mut line) = (child.stdout.take().unwrap(), self.line.try_clone().unwrap());
        let relay = std::thread::spawn(move || {
            let mut bytes = [0; 64];
            while let Ok(count @ 1..) = said.read(&mut bytes) {
                _ = line.write_all(&bytes[..count]);
            }
        });
        let count = self.feed(&mut child, || relay.is_finished());
        self.log.lock().unwrap().push(count.to_string());
        child.wait().unwrap().success()
    }

    fn feed(&self, child: &mut Child, is_over: impl Fn() -> bool) -> usize {
        let (mut stdin, mut count) = (child.stdin.take().unwrap(), 0);
        while !is_over() {
            let mut bytes: Vec<u8> = match self.input.recv_timeout(Duration::from_millis(10)) {
                Ok(first) => [first].into_iter().chain(self.input.try_iter()).collect(),
                Err(RecvTimeoutError::Timeout) => continue,
                Err(RecvTimeoutError::Disconnected) => break,
            };
            match self.mishap {
                Mishap::Damage(at) if (count..count + bytes.len()).contains(&at) => bytes[at - count] ^= 0x40,
                Mishap::Cancel(at) if count >= at => {
                    _ = nix::sys::signal::kill(nix::unistd::Pid::from_raw(child.id() as i32), Signal::SIGTERM);
                    _ = child.wait();
                    wait_until("the loader's last words", &is_over);
                }
                _ => {}
            }
            count += bytes.len();
            _ = stdin.write_all(&bytes);
        }
        count
    }
}
