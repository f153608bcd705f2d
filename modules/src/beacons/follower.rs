//! Programs that run for as long as a beacon does, and their output by the line.

use std::process::Stdio;

use sylvite_common::function::Result;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};
use tokio::process::Command;
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use crate::host::which;

/// A longer line is left out.
const MAX_LINE: u64 = 1 << 20;
/// Lines that wait for a look. Beyond them, a program waits.
const ROOM: usize = 64;

pub enum Said {
    Out(String),
    Err(String),
    TooLong,
    End,
}

/// Each program is known by a key. All are killed when this is dropped.
pub struct Followers<K> {
    tasks: JoinSet<()>,
    sender: mpsc::Sender<(K, Said)>,
    said: mpsc::Receiver<(K, Said)>,
    held: Option<(K, Said)>,
}

impl<K: Copy + Send + Sync + 'static> Followers<K> {
    pub fn new() -> Self {
        let (sender, said) = mpsc::channel(ROOM);
        Self { tasks: JoinSet::new(), sender, said, held: None }
    }

    pub fn start(&mut self, key: K, program: &str, arguments: &[&str]) -> Result<()> {
        let mut command = Command::new(which(program).ok_or_else(|| format!("{program} is not installed"))?);
        command.args(arguments).env_clear().current_dir("/").process_group(0).kill_on_drop(true);
        let child = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        let (mut child, sender) = (child.map_err(|why| format!("cannot start {program}: {why}"))?, self.sender.clone());
        while self.tasks.try_join_next().is_some() {}
        self.tasks.spawn(async move {
            let (out, err) = (child.stdout.take(), child.stderr.take());
            tokio::join!(relay(key, out, Said::Out, &sender), relay(key, err, Said::Err, &sender));
            _ = child.wait().await;
            _ = sender.send((key, Said::End)).await;
        });
        Ok(())
    }

    /// What has been said so far.
    pub fn take(&mut self) -> Vec<(K, Said)> {
        self.held.take().into_iter().chain(std::iter::from_fn(|| self.said.try_recv().ok()).take(ROOM)).collect()
    }

    pub async fn wait(&mut self) {
        if self.held.is_none() {
            self.held = self.said.recv().await;
        }
    }
}

async fn relay<K: Copy>(
    key: K,
    pipe: Option<impl AsyncRead + Unpin>,
    said: fn(String) -> Said,
    to: &mpsc::Sender<(K, Said)>,
) {
    let (Some(mut pipe), mut is_midway) = (pipe.map(BufReader::new), false) else { return };
    loop {
        let mut line = Vec::new();
        let Ok(1..) = (&mut pipe).take(MAX_LINE).read_until(b'\n', &mut line).await else { return };
        let is_whole = line.ends_with(b"\n");
        if !std::mem::replace(&mut is_midway, !is_whole) && (is_whole || line.len() as u64 == MAX_LINE) {
            let said =
                if is_whole { said(String::from_utf8_lossy(line.trim_ascii_end()).into()) } else { Said::TooLong };
            _ = to.send((key, said)).await;
        }
    }
}

#[cfg(test)]
mod limits {
    use sylvite_common::testing::at_limit_async;

    use super::*;

    #[tokio::test]
    async fn a_line_with_its_end() {
        at_limit_async(1 << 20, "left out", async |n| {
            let ((sender, mut said), line) = (mpsc::channel(2), "x".repeat(n - 1) + "\n");
            relay((), Some(line.as_bytes()), Said::Out, &sender).await;
            assert_eq!(said.len(), 1);
            if matches!(said.try_recv(), Ok(((), Said::TooLong))) { Err("left out") } else { Ok(()) }
        })
        .await;
    }
}
