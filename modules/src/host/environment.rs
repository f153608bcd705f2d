//! The variables that a command sees.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::time::Duration;

use nix::unistd::Uid;
use sylvite_common::capability::{Command, Program, ThisJob};
use sylvite_common::function::Result;

use super::{account, blocking, overlay, process};

pub type Variables = BTreeMap<OsString, OsString>;

/// How long a user's profile may take to run.
const LOGIN_LIMIT: Duration = Duration::from_secs(10);

/// Parts what a profile prints from the variables after it.
const MARK: &str = "sylvite-environment-follows";

/// Every category but `LC_ALL`, which would override what the caller sets.
const LOCALE: &str = "LANGUAGE LC_ADDRESS LC_COLLATE LC_CTYPE LC_IDENTIFICATION LC_MEASUREMENT LC_MESSAGES \
                      LC_MONETARY LC_NAME LC_NUMERIC LC_PAPER LC_TELEPHONE LC_TIME";

pub fn default_shell() -> PathBuf {
    std::env::var_os("SHELL").filter(|shell| !shell.is_empty()).map_or_else(|| "/bin/sh".into(), PathBuf::from)
}

/// Each layer overrides the one before: the job's, the C locale, the user's login.
pub async fn inherited(command: &Command, job: Option<&dyn ThisJob>) -> Result<Variables> {
    let mut variables = if command.clean_env { Variables::new() } else { overlay::variables(job) };
    if command.c_locale {
        variables.extend(LOCALE.split(' ').map(|name| (name.into(), "C".into())));
    }
    variables.extend(of_login(command, job).await?);
    Ok(variables)
}

/// What it inherits, under what the caller gives it.
pub fn of_command(command: &Command, mut variables: Variables) -> Variables {
    // With it, a child could tell systemd that the minion is stopping.
    variables.remove(OsStr::new("NOTIFY_SOCKET"));
    variables.extend(command.env.iter().map(|(name, value)| (name.into(), value.into())));
    if let Some(first) = &command.prepend_path {
        let mut path = OsString::from(first);
        path.extend(variables.get(OsStr::new("PATH")).into_iter().flat_map(|rest| [OsStr::new(":"), rest]));
        variables.insert("PATH".into(), path);
    }
    variables
}

/// What the command's user would have after logging in; nothing if it names no user.
async fn of_login(command: &Command, job: Option<&dyn ThisJob>) -> Result<Variables> {
    let Some(name) = command.user.clone() else { return Ok(Variables::new()) };
    let user = blocking(move || account::find_user(&name)).await?;
    let mut variables = Variables::new();
    if Uid::effective().is_root() {
        let probed = process::run(probe(command, &user.name), overlay::variables(job), job).await;
        match probed.ok().and_then(|finished| parse(&finished.stdout)) {
            Some(found) => variables = found,
            None => {
                tracing::warn!("cannot read the login environment of {}; only its names and home are set", user.name)
            }
        }
    }
    variables.extend(["USER", "LOGNAME"].map(|name| (name.into(), user.name.clone().into())));
    variables.insert("HOME".into(), user.dir.into());
    Ok(variables)
}

/// `su` is the one way to get all that PAM and the profile set.
fn probe(command: &Command, user: &str) -> Command {
    let shell = command.shell.clone().unwrap_or_else(default_shell);
    let script = format!("echo {MARK}; /usr/bin/env -0");
    let words = ["su", "-s", &shell.to_string_lossy(), "-c", &script, "-l", "--", user];
    Command {
        program: Program::Words(words.map(String::from).into()),
        timeout: Some(LOGIN_LIMIT),
        hidden: true,
        ..Command::default()
    }
}

fn parse(output: &[u8]) -> Option<Variables> {
    let start = output.windows(MARK.len()).position(|window| window == MARK.as_bytes())? + MARK.len() + 1;
    let pairs = output.get(start..)?.split_inclusive(|byte| *byte == 0).filter_map(|entry| {
        let mut parts = entry.strip_suffix(&[0])?.splitn(2, |byte| *byte == b'=').map(OsStr::from_bytes);
        Some((parts.next()?.to_owned(), parts.next()?.to_owned()))
    });
    // These describe the probe's own shell.
    Some(pairs.filter(|(name, _)| !["_", "PWD", "OLDPWD", "SHLVL"].iter().any(|it| name == it)).collect())
}

#[cfg(test)]
mod limits {
    use sylvite_common::capability::{End, Host};
    use sylvite_common::testing::Slow;

    use super::*;

    #[tokio::test]
    async fn reading_a_login() {
        for (seconds, is_ended) in [(10, false), (11, true)] {
            let finished = Slow(seconds, Default::default()).run(probe(&Command::default(), "ann"), None).await;
            assert_eq!(matches!(finished.unwrap().end, End::TimedOut), is_ended);
        }
    }
}
