//! The command line of `ssh`. Whatever is not said on it is left to the user's SSH config.

use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use nix::unistd::{Uid, User};
use sylvite_common::config::RosterEntry;
use tokio::process::Command;

use crate::NO_KEY;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);

pub struct Ssh {
    pub host_keys: HostKeys,
    /// In place of the user's and the system's.
    pub config_file: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum HostKeys {
    Checked,
    /// A host that is new is believed, and one whose key has changed is not.
    AcceptNew,
    Unchecked,
}

/// For the login, and for each step after it until the agent runs.
pub(crate) fn timeout(entry: &RosterEntry) -> Duration {
    entry.timeout.unwrap_or(DEFAULT_TIMEOUT)
}

impl Ssh {
    pub(crate) async fn command(&self, entry: &RosterEntry, remote: &str) -> Command {
        let mut ssh = self.up_to_host(entry);
        if entry.user.is_none() && !self.names_user(entry).await {
            ssh.args(["-o", "User=root"]);
        }
        ssh.arg("--").args(&entry.host).arg(remote);
        ssh
    }

    /// Salt logs in as root, where `ssh` would take the local user's name.
    async fn names_user(&self, entry: &RosterEntry) -> bool {
        let Some(own) = User::from_uid(Uid::current()).ok().flatten() else { return false };
        if own.name == "root" {
            return true;
        }
        let shown = self.up_to_host(entry).args(["-G", "--"]).args(&entry.host).stdin(Stdio::null()).output().await;
        let shown = shown.map(|it| String::from_utf8_lossy(&it.stdout).into_owned()).unwrap_or_default();
        shown.lines().any(|line| line.strip_prefix("user ").is_some_and(|name| name != own.name))
    }

    fn up_to_host(&self, entry: &RosterEntry) -> Command {
        let mut ssh = Command::new("ssh");
        ssh.args([if entry.tty { "-tt" } else { "-T" }, "-x", "-e", "none"]);
        if let Some(file) = &self.config_file {
            ssh.arg("-F").arg(file);
        }
        let key = entry.key.clone().filter(|it| it != NO_KEY);
        for (flag, value) in [("-l", entry.user.clone()), ("-p", entry.port.map(|it| it.to_string())), ("-i", key)] {
            ssh.args(value.iter().flat_map(|value| [flag, value]));
        }
        for forward in entry.remote_port_forwards.iter().flat_map(|all| all.split(',')) {
            ssh.args(["-R", forward.trim()]);
        }
        for option in entry.ssh_options.iter().map(|it| unquoted(it)).chain(self.options(entry)) {
            ssh.arg("-o").arg(option);
        }
        ssh
    }

    fn options(&self, entry: &RosterEntry) -> Vec<String> {
        let mut options = vec![
            "LogLevel=ERROR",
            "RemoteCommand=none",
            "ServerAliveInterval=20",
            "NumberOfPasswordPrompts=1",
            "KbdInteractiveAuthentication=no",
            if entry.passwd.is_some() { "PasswordAuthentication=yes" } else { "PasswordAuthentication=no" },
        ];
        options.extend((entry.passwd.is_some() || entry.priv_passwd.is_some()).then_some("BatchMode=no"));
        options.extend(entry.identities_only.then_some("IdentitiesOnly=yes"));
        options.extend(match self.host_keys {
            HostKeys::Checked => &[][..],
            HostKeys::AcceptNew => &["StrictHostKeyChecking=accept-new"],
            HostKeys::Unchecked => {
                &["StrictHostKeyChecking=no", "UserKnownHostsFile=/dev/null", "GlobalKnownHostsFile=/dev/null"]
            }
        });
        let timeout = format!("ConnectTimeout={}", timeout(entry).as_secs());
        options.into_iter().map(String::from).chain([timeout]).collect()
    }
}

/// Salt splits its command line as a shell would, so rosters have `ProxyCommand="ssh -W %h:%p gate"`.
fn unquoted(option: &str) -> String {
    let inside = |text: &str| {
        let quote = text.chars().next().filter(|it| ['"', '\''].contains(it))?;
        Some(text[1..].strip_suffix(quote).filter(|it| !it.contains(quote))?.to_owned())
    };
    let value = || {
        let (name, value) = option.split_once('=').filter(|(name, _)| name.to_lowercase().ends_with("command"))?;
        Some(format!("{name}={}", inside(value)?))
    };
    inside(option).or_else(value).unwrap_or_else(|| option.to_owned())
}
