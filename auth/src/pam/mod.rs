//! PAM, asked in a process of its own for each login.
//!
//! Its modules are other people's C. They may crash, hang, fork, leak, set signal handlers or assume one thread, and
//! in the master they would share memory with its private key. A child can be killed, and takes all that with it.

mod child;
mod library;

use std::io;
use std::process::Stdio;

pub use child::answer_pam_check;
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use serde::{Deserialize, Serialize};
use sylvite_common::config::PamConfig;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, Command};

use crate::gate::Gate;
use crate::support::unavailable;
use crate::{Account, Refusal};

/// The master runs its own binary with this argument, which must then call [`answer_pam_check`].
pub const PAM_COMMAND: &str = "pam-check";

const AT_ONCE: usize = 16;
const MAX_MESSAGE: u64 = 4 << 20;

pub struct Pam {
    service: String,
    gate: Gate,
}

/// It goes by a pipe, since others can read a process's arguments.
#[derive(Serialize, Deserialize)]
struct Question {
    service: String,
    name: String,
    password: String,
}

#[derive(Serialize, Deserialize)]
enum Answer {
    Passed { name: String, groups: Vec<String> },
    Wrong(String),
    Unavailable(String),
}

/// Kills the child, and what its modules started, unless it was seen to end.
struct Running(Child);

impl Pam {
    pub fn new(config: &PamConfig) -> Self {
        Self { service: config.service.clone(), gate: Gate::new("PAM", AT_ONCE, config.timeout) }
    }

    pub async fn check(&self, name: &str, password: &str) -> Result<Account, Refusal> {
        let question = Question { service: self.service.clone(), name: name.into(), password: password.into() };
        let asked = async { ask(question).await.map_err(|why| unavailable(format_args!("cannot ask PAM: {why}"))) };
        match self.gate.run(asked).await? {
            Answer::Passed { name, groups } => Ok(Account::new(name, groups)),
            Answer::Wrong(why) => Err(Refusal::Wrong(why)),
            Answer::Unavailable(why) => Err(Refusal::Unavailable(why)),
        }
    }
}

async fn ask(question: Question) -> io::Result<Answer> {
    // This path still leads to the running binary after an upgrade has replaced the file.
    let mut command = Command::new("/proc/self/exe");
    command.arg0("sylvite").arg(PAM_COMMAND).process_group(0);
    let mut child = Running(command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?);
    let (mut input, output) = child.0.stdin.take().zip(child.0.stdout.take()).ok_or(io::ErrorKind::BrokenPipe)?;
    input.write_all(&serde_json::to_vec(&question)?).await?;
    drop(input);
    let mut line = String::new();
    BufReader::new(output.take(MAX_MESSAGE)).read_line(&mut line).await?;
    let status = child.0.wait().await?;
    serde_json::from_str(&line).map_err(|_| io::Error::other(format!("its process gave no answer ({status})")))
}

impl Drop for Running {
    fn drop(&mut self) {
        let Some(id) = self.0.id().and_then(|id| i32::try_from(id).ok()) else { return };
        // pam_exec puts its program in a group of its own. While the child is stopped it starts no more, and the ids
        // of those that it has cannot pass to others.
        _ = killpg(Pid::from_raw(id), Signal::SIGSTOP);
        let started = std::fs::read_to_string(format!("/proc/{id}/task/{id}/children")).unwrap_or_default();
        for leader in started.split_whitespace().filter_map(|id| id.parse().ok()).chain([id]) {
            _ = killpg(Pid::from_raw(leader), Signal::SIGKILL);
        }
    }
}

#[cfg(test)]
mod limits {

    use super::*;
    use crate::limits::crowd;

    #[tokio::test(start_paused = true)]
    async fn at_once_and_for_how_long() {
        let backend = Pam::new(&PamConfig { service: "a".into(), timeout: std::time::Duration::from_secs(7) });
        assert_eq!(crowd(&backend.gate).await, (16, 7));
    }
}
