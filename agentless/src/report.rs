//! What became of one host, in the shapes of Salt's `salt-ssh`.

use std::fmt::Display;

use sylvite_common::job::Outcome;
use sylvite_common::{Value, map};

/// The most that a return may take once encoded.
const MAX_RETURN: usize = 64 << 20;

/// The retcode of `ssh` itself, and Salt's for a function that is not there.
pub(crate) const FATAL: i32 = 255;
/// Salt's retcode for a prompt that it cannot answer.
pub(crate) const UNANSWERED: i32 = 254;

pub struct Report {
    pub value: Value,
    /// The outputter that suits the value.
    pub out: Option<String>,
    pub retcode: i32,
}

impl Report {
    pub(crate) fn streams(stdout: &str, stderr: &str, retcode: i32) -> Self {
        let value = map! { "stdout" => stdout, "stderr" => stderr, "retcode" => retcode }.into();
        Self { value, out: None, retcode }
    }

    pub(crate) fn failure(why: impl Display) -> Self {
        Self::streams("", &why.to_string(), 1)
    }

    pub(crate) fn of(fun: &str, outcome: Outcome) -> Self {
        if outcome.value.size() > MAX_RETURN {
            return Self::failure(format_args!("It ran, but returned over {} MiB.", MAX_RETURN >> 20));
        }
        let value = outcome.value.unpack();
        match value.as_str().filter(|_| outcome.failed && outcome.out.as_deref() == Some("nested")) {
            Some(error) if error.starts_with('\'') => Self::streams("", error, FATAL),
            Some(error) => match error.strip_prefix("ERROR: ") {
                Some(why) => Self::failure(format_args!("Error running '{fun}': {why}")),
                None => Self::failure(error),
            },
            None => Self { value, out: outcome.out, retcode: outcome.retcode },
        }
    }

    /// From what was heard of an `ssh` that has ended.
    pub(crate) fn of_ssh(stdout: &str, stderr: &str, retcode: i32) -> Self {
        if retcode != FATAL {
            return Self::streams(stdout, stderr, retcode);
        }
        let said = stderr.replace("\r\n", "\n");
        if said.contains("REMOTE HOST IDENTIFICATION HAS CHANGED") {
            let details = said.find("The fingerprint for").map_or(&*said, |start| &said[start..]);
            let why = "The host key has changed, so nothing was run. Someone may be posing as this host. \
                If the new key is right, remove the old one; -i does not.";
            Self::streams("", &format!("{why}\n{details}"), FATAL)
        } else if said.contains("Host key verification failed") && !said.contains("revoked") {
            let advice = "The host key needs to be accepted, to auto accept run salt-ssh with the -i flag:";
            Self::streams(&format!("{advice}\n{said}"), "", UNANSWERED)
        } else if said.starts_with("ssh:") {
            Self { value: said.into(), out: None, retcode }
        } else {
            Self::streams(stdout, &said, retcode)
        }
    }
}

#[cfg(test)]
mod limits {
    use sylvite_common::testing::up_to;

    use super::*;

    #[test]
    fn a_return() {
        up_to(64 << 20, |n| Report::of("a.b", Outcome::success(&"x".repeat(n - 5).into())).retcode == 0);
    }
}
