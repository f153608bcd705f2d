//! Answers the prompts of `ssh`, which runs this same binary for each.
//!
//! The answers wait in a file in memory that only this user can open, so they are on no disk, on no command line, and
//! in no environment that `SendEnv` could pass on.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::process::ExitCode;

use nix::sys::memfd::{MFdFlags, memfd_create};
use nix::unistd::{getppid, getsid};
use sylvite_common::Value;
use sylvite_common::config::RosterEntry;
use tokio::process::Command;

const ANSWERS: &str = "SYLVITE_ASKPASS";
const NEW_HOST: &str = "The authenticity of host";

/// It must be kept for as long as `ssh` runs.
pub(crate) struct Answers {
    _file: File,
}

impl Answers {
    pub fn give(ssh: &mut Command, entry: &RosterEntry, accepts_new_keys: bool) -> io::Result<Self> {
        let mut file = File::from(memfd_create("answers", MFdFlags::MFD_CLOEXEC)?);
        let [password, passphrase] = [&entry.passwd, &entry.priv_passwd].map(|it| exposed(it.as_ref()));
        file.write_all(format!("{}\n{password}\n{passphrase}", if accepts_new_keys { "yes" } else { "" }).as_bytes())?;
        ssh.env(ANSWERS, format!("/proc/{}/fd/{}", std::process::id(), file.as_raw_fd()));
        ssh.env("SSH_ASKPASS", std::env::current_exe()?).env("SSH_ASKPASS_REQUIRE", "force");
        // Before OpenSSH 8.4, it takes this and the lack of a terminal.
        ssh.env("DISPLAY", std::env::var_os("DISPLAY").unwrap_or_else(|| "none".into()));
        Ok(Self { _file: file })
    }
}

pub(crate) fn exposed(secret: Option<&Value>) -> String {
    secret.map(|it| it.exposed().py_str()).unwrap_or_default()
}

/// `None` unless it was `ssh` that started this process, with a question.
pub fn answer_prompt() -> Option<ExitCode> {
    let path = std::env::var_os(ANSWERS)?;
    let words: Vec<_> = std::env::args_os().skip(1).collect();
    let [prompt] = &words[..] else { return None };
    let prompt = Some(prompt.to_string_lossy()).filter(|it| it.contains(' '))?;
    let answers = std::fs::read_to_string(path).unwrap_or_default();
    Some(match choose(&prompt, &answers).filter(|it| !it.is_empty()) {
        Some(answer) => u8::from(writeln!(io::stdout(), "{answer}").is_err()).into(),
        None => {
            let shown = prompt.split("\nAre you sure").next().unwrap_or_default();
            let heading = if prompt.starts_with(NEW_HOST) { "" } else { "salt-ssh has no answer to: " };
            _ = writeln!(io::stderr(), "{heading}{}", shown.trim_end());
            ExitCode::FAILURE
        }
    })
}

fn choose<'a>(prompt: &str, answers: &'a str) -> Option<&'a str> {
    // The `ssh` to a jump host is a child of the one that leads the session, and gets none of the target's secrets.
    let is_for_target = getsid(None) == Ok(getppid());
    let line = if prompt.starts_with(NEW_HOST) && !prompt.contains("keys of different type are already known") {
        0
    } else if is_for_target && prompt.starts_with("Enter passphrase for") {
        2
    } else if is_for_target && prompt.trim_end().to_lowercase().ends_with("password:") {
        1
    } else {
        return None;
    };
    answers.split('\n').nth(line)
}
