//! One running `ssh`, and what it has printed. All of that may be the target's, and is bounded.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;
use std::time::Duration;

use nix::sys::signal::{Signal, killpg};
use nix::unistd::{Pid, setsid};
use sylvite_common::config::RosterEntry;
use tokio::io::{AsyncReadExt, AsyncWriteExt, Join};
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command};
use tokio::sync::watch;
use tokio::time::{Instant, timeout, timeout_at};

use crate::askpass::Answers;
use crate::report::FATAL;
use crate::{HostKeys, Report, Ssh, ssh};

/// Of each stream of a raw command.
const MAX_OUTPUT: usize = 16 << 20;
/// Of stdout before the agent starts, and of its stderr.
const MAX_NOISE: usize = 256 << 10;

/// For `ssh` to end, once it has no more to do.
const FAREWELL: Duration = Duration::from_secs(10);
/// For the rest of stderr after that. A `ControlPersist` process may hold the pipe for hours.
const LAST_WORDS: Duration = Duration::from_secs(1);

pub(crate) struct Connection {
    child: Child,
    stdin: Option<ChildStdin>,
    stdout: ChildStdout,
    printed: Vec<u8>,
    stderr: watch::Receiver<Vec<u8>>,
    patience: Duration,
    /// For the next step towards a running agent.
    deadline: Instant,
    _answers: Answers,
}

impl Connection {
    /// For the agent's script.
    pub async fn open(ssh: &Ssh, entry: &RosterEntry, remote: &str) -> Result<Self, Report> {
        Self::start(ssh, entry, remote, MAX_NOISE).await
    }

    /// Runs a command to its end, with nothing on stdin.
    pub async fn run(ssh: &Ssh, entry: &RosterEntry, remote: &str) -> Result<Report, Report> {
        Self::start(ssh, entry, remote, MAX_OUTPUT + 1).await?.output().await
    }

    async fn output(mut self) -> Result<Report, Report> {
        self.stdin = None;
        let mut stdout = (&mut self.stdout).take(MAX_OUTPUT as u64 + 1);
        let read = async {
            let is_within = stdout.read_to_end(&mut self.printed).await.is_ok_and(|size| size <= MAX_OUTPUT);
            is_within && self.child.wait().await.is_ok()
        };
        let is_whole = tokio::select! {
            is_whole = read => is_whole,
            true = async { self.stderr.wait_for(|it| it.len() > MAX_OUTPUT).await.is_ok() } => false,
        };
        if is_whole {
            let (retcode, stdout, stderr) = self.end().await;
            // The last of it may have been read only now.
            if self.stderr.borrow().len() <= MAX_OUTPUT {
                return Ok(Report::of_ssh(&stdout, &stderr, retcode));
            }
        }
        Err(Report::failure(format_args!("The command printed over {} MiB.", MAX_OUTPUT >> 20)))
    }

    async fn start(ssh: &Ssh, entry: &RosterEntry, remote: &str, kept: usize) -> Result<Self, Report> {
        Self::of(ssh.command(entry, remote).await, ssh.host_keys, entry, kept)
    }

    fn of(mut command: Command, host_keys: HostKeys, entry: &RosterEntry, kept: usize) -> Result<Self, Report> {
        let started = Answers::give(&mut command, entry, host_keys != HostKeys::Checked)
            .and_then(|answers| Ok((spawn(&mut command)?, answers)));
        let (mut child, _answers) = started.map_err(|cause| match cause.kind() {
            io::ErrorKind::NotFound => Report::failure("There is no `ssh` in PATH. Install OpenSSH's client."),
            _ => Report::failure(format_args!("cannot run ssh: {cause}")),
        })?;
        let (Some(stdout), Some(errors)) = (child.stdout.take(), child.stderr.take()) else {
            return Err(Report::failure("cannot read from ssh"));
        };
        let ((sender, stderr), patience) = (watch::channel(Vec::new()), ssh::timeout(entry));
        tokio::spawn(gather(errors, sender, kept));
        // `ssh` gives up first, and says why.
        let (stdin, deadline) = (child.stdin.take(), Instant::now() + patience + FAREWELL);
        Ok(Self { child, stdin, stdout, printed: Vec::new(), stderr, patience, deadline, _answers })
    }

    /// Stdout and stderr so far.
    pub fn heard(&mut self) -> (String, String) {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        (text(&self.printed), text(&self.stderr.borrow_and_update()))
    }

    pub fn forget_stdout(&mut self) {
        self.printed.clear();
    }

    /// Waits until there is more to be heard.
    pub async fn listen(&mut self) -> Result<(), Report> {
        self.printed.reserve(4096);
        let more = async {
            tokio::select! {
                read = self.stdout.read_buf(&mut self.printed) => read.is_ok_and(|size| size > 0),
                Ok(()) = self.stderr.changed() => true,
            }
        };
        match timeout_at(self.deadline, more).await {
            Ok(true) if self.printed.len() <= MAX_NOISE => Ok(()),
            Ok(true) => Err(Report::failure(format_args!("The login printed over {} KiB.", MAX_NOISE >> 10))),
            Ok(false) => Err(self.fail(None).await),
            Err(_) => Err(self.late()),
        }
    }

    /// A slow line is no failure, as long as it moves.
    pub async fn write(&mut self, bytes: &[u8]) -> Result<(), Report> {
        for chunk in bytes.chunks(32 << 10) {
            let Some(stdin) = &mut self.stdin else { break };
            match timeout(self.patience, stdin.write_all(chunk)).await {
                Ok(Ok(())) => {}
                Ok(Err(_)) => return Err(self.fail(None).await),
                Err(_) => return Err(self.late()),
            }
        }
        self.deadline = Instant::now() + self.patience + FAREWELL;
        Ok(())
    }

    pub fn stream(&mut self) -> Option<Join<&mut ChildStdout, &mut ChildStdin>> {
        Some(tokio::io::join(&mut self.stdout, self.stdin.as_mut()?))
    }

    fn late(&mut self) -> Report {
        let (stdout, stderr) = self.heard();
        let why = format!("{stderr}The host did not start the agent within {} s.", self.patience.as_secs());
        Report::streams(&stdout, &why, FATAL)
    }

    /// Ends it, and says what it said. An exit code of 0 is a failure too, since there was no return.
    pub async fn fail(&mut self, why: Option<String>) -> Report {
        let (retcode, stdout, mut stderr) = self.end().await;
        match why {
            Some(why) => stderr += &why,
            None if matches!(retcode, 126 | 127) && stderr.contains("/agent-") => {
                stderr += "The agent cannot run on this host. It must be a static build for its architecture.";
            }
            None if stderr.is_empty() => stderr += "The login ended before the agent had started.",
            None => {}
        }
        Report::of_ssh(&stdout, &stderr, if retcode == 0 { 1 } else { retcode })
    }

    /// Gives the exit code.
    pub async fn close(&mut self) -> i32 {
        self.stdin = None;
        let Ok(Ok(status)) = timeout(FAREWELL, self.child.wait()).await else { return FATAL };
        status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or(0))
    }

    /// Gives the exit code, stdout and stderr.
    async fn end(&mut self) -> (i32, String, String) {
        let retcode = self.close().await;
        _ = timeout(LAST_WORDS, async { while self.stderr.changed().await.is_ok() {} }).await;
        let (stdout, stderr) = self.heard();
        (retcode, stdout, stderr)
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        // With the way to a jump host. It has an id only while it has not been waited for.
        _ = self.child.id().map(|leader| killpg(Pid::from_raw(leader as i32), Signal::SIGKILL));
    }
}

/// In a session of its own, it can neither prompt on the terminal nor get Ctrl-C before the job has.
#[allow(unsafe_code)]
fn spawn(ssh: &mut Command) -> io::Result<Child> {
    // SAFETY: `setsid` is a bare system call, which takes no lock and allocates nothing.
    unsafe { ssh.pre_exec(|| Ok(setsid().map(drop)?)) };
    ssh.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()
}

/// Keeps the last `kept` bytes.
async fn gather(mut stderr: ChildStderr, heard: watch::Sender<Vec<u8>>, kept: usize) {
    let mut buffer = vec![0; 16 << 10];
    while let Ok(size @ 1..) = stderr.read(&mut buffer).await
        && !heard.is_closed()
    {
        heard.send_modify(|all| {
            all.extend(&buffer[..size]);
            all.drain(..all.len().saturating_sub(kept));
        });
    }
}

#[cfg(test)]
mod limits {
    use sylvite_common::testing::at_limit_async;

    use super::*;

    /// With a shell in the place of `ssh`.
    fn printing(bytes: usize, stream: u8, kept: usize) -> Result<Connection, Report> {
        let mut shell = Command::new("sh");
        shell.args(["-c", &format!("head -c {bytes} /dev/zero >&{stream}")]);
        Connection::of(shell, HostKeys::Checked, &RosterEntry::default(), kept)
    }

    #[tokio::test]
    async fn what_a_host_prints() {
        let why = |report: Report| report.value.py_str();
        for stream in [1, 2] {
            let run = async |n| printing(n, stream, MAX_OUTPUT + 1)?.output().await;
            at_limit_async(16 << 20, "over 16 MiB", async |n| run(n).await.map_err(why)).await;
        }
        let log_in = async |n: usize| {
            let mut connection = printing(n, 1, MAX_NOISE)?;
            while connection.printed.len() < n {
                connection.listen().await?;
            }
            Ok(())
        };
        at_limit_async(256 << 10, "over 256 KiB", async |n| log_in(n).await.map_err(why)).await;
    }
}
