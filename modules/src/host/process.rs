//! Sees a command through to its end.
//!
//! A task of its own does that, so that a command whose caller has gone keeps its pipes and its timeout, and is reaped.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::pin::pin;
use std::time::Duration;

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use sylvite_common::capability::{Command, End, Finished, ThisJob};
use sylvite_common::function::{Error, Result};
use sylvite_common::job::Stream;
use tokio::io::AsyncWriteExt;
use tokio::process::{Child, ChildStdin};
use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;

use super::capture::{Capture, Lines};
use super::environment::Variables;
use super::spawn::{Started, spawn};

/// How long output is awaited after the command has exited, from children that it left behind.
const LINGER: Duration = Duration::from_secs(1);

pub async fn run(command: Command, inherited: Variables, job: Option<&dyn ThisJob>) -> Result<Finished> {
    let (started, command) = start(command, inherited).await?;
    let pid = started.pid;
    if command.background {
        // Tokio reaps a child that is dropped.
        return Ok(Finished { pid, end: End::Detached, stdout: Vec::new(), stderr: Vec::new() });
    }
    let _membership = job.map(|job| Membership::new(job, pid));
    let follower = job.filter(|job| job.is_followed() && !command.hidden);
    let ((lines, mut shown), (done, finished)) = (mpsc::channel(1), oneshot::channel());
    tokio::spawn(supervise(started, command, follower.is_some().then_some(lines), done));
    if let Some(job) = follower {
        while let Some((stream, lines)) = shown.recv().await {
            lines.iter().for_each(|line| job.show(stream, line));
        }
    }
    finished.await.map_err(lost)?.map_err(|why| format!("Cannot wait for process {pid}: {why}").into())
}

async fn start(command: Command, inherited: Variables) -> Result<(Started, Command)> {
    let (sender, started) = oneshot::channel();
    tokio::task::spawn_blocking(move || {
        // A job that was ended during the spawn never learnt of the group, so nothing else could stop it.
        if let Err(Ok((unclaimed, _))) = sender.send(spawn(&command, inherited).map(|started| (started, command))) {
            kill_group(unclaimed.pid);
        }
    });
    started.await.map_err(lost)?
}

async fn supervise(
    started: Started,
    command: Command,
    lines: Option<Lines>,
    done: oneshot::Sender<io::Result<Finished>>,
) {
    let Started { mut child, pid, stdout, stderr } = started;
    let mut stdout = Capture::new(stdout, Stream::Stdout, lines.clone());
    let mut stderr = Capture::new(stderr, Stream::Stderr, lines);
    let end = {
        let input = feed(child.stdin.take(), command.stdin.unwrap_or_default());
        let piping = async { tokio::join!(input, stdout.read_all(), stderr.read_all()) };
        until_end(piping, wait(&mut child, pid, command.timeout)).await
    };
    let (out, err) = (stdout.finish().await, stderr.finish().await);
    let _ = done.send(end.map(|end| Finished { pid, end, stdout: out, stderr: err }));
    // A daemon that the command left behind would die of SIGPIPE if nobody read on.
    tokio::join!(stdout.read_all(), stderr.read_all());
}

async fn feed(pipe: Option<ChildStdin>, input: Vec<u8>) {
    if let Some(mut pipe) = pipe {
        // A command is free not to read its input.
        let _ = pipe.write_all(&input).await;
    }
}

async fn wait(child: &mut Child, pid: u32, limit: Option<Duration>) -> io::Result<End> {
    let Ok(status) = timeout(limit.unwrap_or(Duration::MAX), child.wait()).await else {
        kill_group(pid);
        return Ok(End::TimedOut);
    };
    status.map(|status| End::Exited(status.code().unwrap_or_else(|| -status.signal().unwrap_or(1))))
}

fn kill_group(group: u32) {
    if let Err(why) = killpg(Pid::from_raw(group.cast_signed()), Signal::SIGKILL) {
        tracing::warn!("cannot kill process group {group}: {why}");
    }
}

fn lost(_: oneshot::error::RecvError) -> Error {
    Error::Exception("lost track of the command".into())
}

/// Keeps a process group in its job, however the wait for it ends.
struct Membership<'a> {
    job: &'a dyn ThisJob,
    group: u32,
}

impl<'a> Membership<'a> {
    fn new(job: &'a dyn ThisJob, group: u32) -> Self {
        job.add_process_group(group);
        Self { job, group }
    }
}

impl Drop for Membership<'_> {
    fn drop(&mut self) {
        self.job.remove_process_group(self.group);
    }
}

async fn until_end<T>(piping: impl Future, ending: impl Future<Output = T>) -> T {
    let (mut piping, mut ending) = (pin!(piping), pin!(ending));
    tokio::select! {
        _ = &mut piping => ending.await,
        end = &mut ending => {
            let _ = timeout(LINGER, piping).await;
            end
        }
    }
}

#[cfg(test)]
mod limits {
    use sylvite_common::testing::at_limit_async;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn output_after_the_end() {
        at_limit_async(1000, "unread", async |millis| {
            let mut result = Err("unread");
            let piping = async {
                tokio::time::sleep(Duration::from_millis(millis as u64)).await;
                result = Ok(());
            };
            until_end(piping, async {}).await;
            result
        })
        .await;
    }
}
