//! The command line of `salt-ssh`.

use std::path::PathBuf;

use sylvite_agentless::{HostKeys, Keeping};
use sylvite_common::Value;
use sylvite_common::config::SshConfig;
use sylvite_common::target::Target;

use crate::failure::Failure;
use crate::flags::{ConfigDir, Lacking, LogFlags, NoParse};
use crate::output::OutputFlags;

pub const USAGE: &str = "salt-ssh [OPTIONS] TARGET FUNCTION [ARGUMENTS]...
       salt-ssh [OPTIONS] TARGET -r COMMAND
       salt-ssh [OPTIONS] TARGET --enroll";

pub const LACKING: Lacking = &[
    "--hard-crash",
    "--jid=",
    "-v --verbose",
    "-G --grain",
    "-P --grain-pcre",
    "-R --range",
    "--delimiter=",
    "--min-extra-modules=",
    "--thin-extra-modules=",
    "--python2-bin=",
    "--python3-bin=",
    "--pre-flight",
    "--update-roster",
    "--scan-ports=",
    "--scan-timeout=",
];

/// Runs a function on hosts that have no minion, through SSH.
#[derive(clap::Parser)]
#[command(override_usage = USAGE)]
pub struct Flags {
    #[arg(hide = true)]
    pub words: Vec<String>,
    #[command(flatten)]
    pub config: ConfigDir,
    /// Take the defaults of flags from this file [default: ./Saltfile, or ~/.salt/Saltfile]
    #[arg(long, value_name = "FILE", env = "SALT_SALTFILE")]
    pub saltfile: Option<PathBuf>,
    /// Run a shell command, with no agent
    #[arg(short, long, alias = "raw-shell")]
    pub raw: bool,
    /// How many hosts to work on at once [default: 25]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=10_000))]
    max_procs: Option<u16>,
    /// Print all returns together at the end
    #[arg(short = 's', long = "static")]
    pub is_static: bool,
    /// Remove the agent and its cache from each host afterwards
    #[arg(short, long)]
    wipe: bool,
    /// Use a folder for this call alone on each host
    #[arg(short = 'W', long)]
    rand_thin_dir: bool,
    /// Send the agent even to a host that has it
    #[arg(short = 't', long, alias = "thin")]
    regen_thin: bool,
    /// Asks Salt to pass over its cache of grains. Here they are computed for every call.
    #[arg(long, alias = "refresh-cache", hide = true)]
    refresh: bool,
    /// Asks Salt to pack further files. Here a host fetches whichever it needs.
    #[arg(long, hide = true)]
    extra_filerefs: Option<String>,
    #[command(flatten)]
    pub parsing: NoParse,

    /// Take the target as a regular expression
    #[arg(short = 'E', long, group = "kind", help_heading = "Targets")]
    pcre: bool,
    /// Take the target as ids with commas between them
    #[arg(short = 'L', long, group = "kind", help_heading = "Targets")]
    list: bool,
    /// Take the target as a group of `ssh_list_nodegroups` or `nodegroups`
    #[arg(short = 'N', long, group = "kind", help_heading = "Targets")]
    nodegroup: bool,
    /// List the hosts of the roster
    #[arg(short = 'H', long, help_heading = "Targets")]
    pub hosts: bool,
    /// The roster [default: `roster` in the folder of the config]
    #[arg(long, value_name = "FILE", help_heading = "Targets")]
    pub roster_file: Option<PathBuf>,
    /// The kind of roster, which must be flat
    #[arg(long, value_name = "KIND", help_heading = "Targets")]
    pub roster: Option<String>,

    #[command(flatten)]
    pub login: Login,
    #[command(flatten)]
    pub enrolment: Enrolment,
    #[command(flatten)]
    pub output: OutputFlags,
    #[command(flatten)]
    pub log: LogFlags,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Logging in, where the roster does not say")]
pub struct Login {
    /// The user [default: that of the SSH config, or else root]
    #[arg(long, value_name = "NAME")]
    user: Option<String>,
    /// The private key, which is made if it is not there [default: PKI_DIR/ssh/salt-ssh.rsa]
    #[arg(long = "priv", value_name = "FILE")]
    key: Option<String>,
    /// The passphrase of that key
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    priv_passwd: Option<String>,
    /// The password, which other accounts can see on the command line
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    passwd: Option<String>,
    /// Ask for the password, or read it from stdin
    #[arg(long)]
    askpass: bool,
    /// First add the key to the user's authorized_keys on each host
    #[arg(long)]
    pub key_deploy: bool,
    /// Offer no key of the SSH agent's that the config does not name
    #[arg(long)]
    identities_only: bool,
    /// Run the agent through sudo
    #[arg(long)]
    pub sudo: bool,
    /// Accept and remember the key of a host that is new
    #[arg(short, long)]
    ignore_host_keys: bool,
    /// Check no host's key, and remember none
    #[arg(long)]
    no_host_keys: bool,
    /// As `ssh -o`
    #[arg(long, value_name = "NAME=VALUE")]
    ssh_option: Vec<String>,
    /// As `ssh -R`, with commas between them
    #[arg(long, value_name = "FORWARDS")]
    remote_port_forwards: Option<String>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Installing a minion")]
pub struct Enrolment {
    /// Install the agent as each host's minion, with a token from this host's master or $SYLVITE_TOKEN
    #[arg(long, conflicts_with = "raw")]
    pub enroll: bool,
    /// What those minions are to dial [default: the address in the token]
    #[arg(long, value_name = "HOST[:LINK_PORT]", requires = "enroll")]
    pub enroll_master: Option<String>,
    /// Where to install it
    #[arg(long, value_name = "FILE", requires = "enroll", default_value = "/usr/local/bin/sylvite-agent")]
    #[arg(value_parser = install_path)]
    pub enroll_path: String,
}

impl Flags {
    /// They go over the master's options.
    pub fn apply(&self, config: &mut SshConfig) -> Result<(), Failure> {
        let Login { user, key, priv_passwd, remote_port_forwards, ssh_option, .. } = &self.login;
        let typed = self.login.askpass.then(|| crate::login::ask("passwd", true)).transpose()?;
        let (text, on) = (|it: &Option<String>| it.as_ref().map(Value::from), |is: bool| is.then(|| true.into()));
        for (flag, field, value) in [
            ("user", "user", text(user)),
            ("priv", "priv", text(key)),
            ("priv-passwd", "priv_passwd", text(priv_passwd)),
            ("passwd", "passwd", text(&typed).or(text(&self.login.passwd))),
            ("identities-only", "identities_only", on(self.login.identities_only)),
            ("sudo", "sudo", on(self.login.sudo)),
            ("ssh-option", "ssh_options", Some(ssh_option.iter().collect())),
            ("remote-port-forwards", "remote_port_forwards", text(remote_port_forwards)),
        ] {
            let set = value.map(|value| config.defaults.set(field, &value)).transpose();
            set.map_err(|why| Failure::usage(format!("--{flag}: {why}")))?;
        }
        config.max_procs = self.max_procs.map_or(config.max_procs, usize::from);
        config.roster_file = self.roster_file.clone().unwrap_or_else(|| config.roster_file.clone());
        Ok(())
    }

    pub fn host_keys(&self, config: &SshConfig) -> HostKeys {
        if self.login.no_host_keys || config.no_host_keys {
            HostKeys::Unchecked
        } else if self.login.ignore_host_keys || config.ignore_host_keys {
            HostKeys::AcceptNew
        } else {
            HostKeys::Checked
        }
    }

    pub fn keeping(&self, config: &SshConfig) -> Keeping {
        if self.rand_thin_dir {
            Keeping::Once
        } else if self.wipe || config.wipe {
            Keeping::Wipe
        } else if self.regen_thin {
            Keeping::Renew
        } else {
            Keeping::Keep
        }
    }

    pub fn target(&self, word: &str) -> Target {
        if self.pcre {
            Target::Pcre(word.into())
        } else if self.list {
            Target::List(word.split([',', ' ']).filter(|id| !id.is_empty()).map(String::from).collect())
        } else if self.nodegroup {
            Target::Nodegroup(word.into())
        } else {
            Target::Glob(word.into())
        }
    }
}

/// It goes into a unit file as it is.
fn install_path(text: &str) -> Result<String, &'static str> {
    let is_plain = text.chars().all(|c| c.is_ascii_alphanumeric() || "/._-".contains(c));
    let is_file = text.starts_with('/') && !text.ends_with('/');
    (is_plain && is_file).then(|| text.into()).ok_or("it must be a file's full path, of letters, digits and ._-")
}
