//! A Python process, the socket to it, and what it prints.

use std::io::{self, BufRead, BufReader, ErrorKind, PipeReader, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use sylvite_common::Map;

use super::wire;

const BOOT: &str = include_str!("../../../python/boot.py");

/// The longest message from it.
const MAX_MESSAGE: u64 = 64 << 20;

/// A longer line of its output is logged in pieces.
const MAX_LINE: u64 = 4096;

/// It ends by itself once the socket closes.
pub struct Process {
    child: Option<Child>,
    pub group: u32,
    socket: BufReader<UnixStream>,
    /// The last line that it printed, once its output has ended.
    last_words: mpsc::Receiver<String>,
}

impl Process {
    pub fn start(python: &str) -> io::Result<Self> {
        let ((ours, theirs), (output, written)) = (UnixStream::pair()?, io::pipe()?);
        let mut command = Command::new(python);
        command.args(["-u", "-c", BOOT]).current_dir("/").env_remove("NOTIFY_SOCKET").process_group(0);
        let child = command.stdin(OwnedFd::from(theirs)).stdout(written.try_clone()?).stderr(written).spawn()?;
        let (sender, last_words) = mpsc::channel();
        let process = Self { group: child.id(), child: Some(child), socket: BufReader::new(ours), last_words };
        std::thread::Builder::new().name("python".into()).spawn(move || sender.send(log(output)))?;
        Ok(process)
    }

    /// Sends a message, and waits for the next one. After an error, which completes "Python ...", it has been killed.
    pub fn exchange(&mut self, message: Map, deadline: Instant) -> Result<Map, String> {
        let mut line = Vec::new();
        let read = self
            .send(message, deadline)
            .and_then(|()| (&mut self.socket).take(MAX_MESSAGE).read_until(b'\n', &mut line));
        let why = match read {
            Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut) => {
                "ran out of time: a call has `module_timeout` seconds, and loading a file has 60".into()
            }
            Ok(_) if line.ends_with(b"\n") => match wire::decode(&line) {
                Ok(message) => return Ok(message),
                Err(why) => format!("sent what cannot be read: {why}"),
            },
            Ok(length) if length as u64 == MAX_MESSAGE => format!("sent more than {} MiB", MAX_MESSAGE >> 20),
            _ => return Err(self.ending()),
        };
        self.kill();
        Err(why)
    }

    pub fn send(&mut self, message: Map, deadline: Instant) -> io::Result<()> {
        let left = Some(deadline.saturating_duration_since(Instant::now())).filter(|it| !it.is_zero());
        let (left, socket) = (left.ok_or(ErrorKind::TimedOut)?, self.socket.get_mut());
        socket.set_read_timeout(Some(left)).and(socket.set_write_timeout(Some(left)))?;
        socket.write_all(&wire::encode(message))
    }

    /// With what it has started.
    fn kill(&self) {
        // It has not been waited for, so the id is still its own.
        _ = killpg(Pid::from_raw(self.group.cast_signed()), Signal::SIGKILL);
    }

    fn ending(&mut self) -> String {
        let last_words = self.last_words.recv_timeout(Duration::from_secs(1)).unwrap_or_default();
        self.kill();
        let status = self.child.take().and_then(|mut child| child.wait().ok()).map(|it| it.to_string());
        let lead = if last_words.is_empty() { "" } else { ". It last printed: " };
        format!("ended with {}{lead}{last_words}", status.unwrap_or_default())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if let Some(mut child) = self.child.take() {
            _ = std::thread::Builder::new().name("python".into()).spawn(move || child.wait());
        }
    }
}

/// A line from Python's `logging` starts with a mark and its level. Any other was printed, and may hold anything.
fn log(output: PipeReader) -> String {
    let (mut output, mut line, mut last) = (BufReader::new(output), Vec::new(), String::new());
    while (&mut output).take(MAX_LINE).read_until(b'\n', &mut line).is_ok_and(|length| length > 0) {
        let text = String::from_utf8_lossy(&line);
        let logged = text.strip_prefix('\x01').and_then(|rest| rest.trim_end().split_once(' '));
        match logged.and_then(|(level, text)| Some((level.parse::<u32>().ok()?, text))) {
            Some((40.., text)) => tracing::error!("{text}"),
            Some((30.., text)) => tracing::warn!("{text}"),
            Some((_, text)) => tracing::info!("{text}"),
            None => {
                last = text.trim().into();
                tracing::debug!("Python printed: {last}");
            }
        }
        line.clear();
    }
    last
}

#[cfg(test)]
mod limits {

    use super::*;

    #[test]
    fn a_message_with_its_end() {
        let failure = |len: usize| {
            let ((ours, mut theirs), last_words) = (UnixStream::pair().unwrap(), mpsc::channel().1);
            let child = Command::new("sleep").arg("3600").process_group(0).spawn().unwrap();
            let mut process =
                Process { group: child.id(), child: Some(child), socket: BufReader::new(ours), last_words };
            let writer =
                std::thread::spawn(move || theirs.write_all(("x".repeat(len - 1) + "\n").as_bytes()).map(|()| theirs));
            (process.exchange(Map::new(), Instant::now() + Duration::from_secs(3600)).unwrap_err(), writer).0
        };
        assert!(failure(64 << 20).starts_with("sent what cannot be read"));
        assert_eq!(failure((64 << 20) + 1), "sent more than 64 MiB");
    }

    #[test]
    fn the_depth_of_what_python_sends() {
        sylvite_common::testing::at_limit(90, "more than 90 levels deep", |n| {
            let (wire, value) =
                (include_str!("../../../python/sylvite_worker/wire.py"), "[".repeat(n) + "1" + &"]".repeat(n));
            let ran = Command::new("python3").args(["-c", &format!("{wire}\ntagged({value})")]).output().unwrap();
            ran.status.success().then_some(()).ok_or(String::from_utf8_lossy(&ran.stderr).into_owned())
        });
    }

    #[test]
    fn a_line_that_is_printed() {
        let last_piece = |len: usize| {
            let (output, mut written) = io::pipe().unwrap();
            std::thread::spawn(move || written.write_all(&vec![b'x'; len]));
            log(output).len()
        };
        assert_eq!([4 << 10, (4 << 10) + 1].map(last_piece), [4 << 10, 1]);
    }
}
