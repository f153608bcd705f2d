//! The command line of `salt-key`.

use std::path::PathBuf;

use sylvite_common::config::LogLevel;
use sylvite_transport::local::{KeyAction, KeyState};

use super::signature::SignatureFlags;
use crate::flags::{ConfigDir, Lacking, LogFlags};
use crate::output::OutputFlags;

pub const LACKING: Lacking = &["--preserve-minions="];

/// Lists and changes minions' keys. GLOBS are separated by commas.
#[derive(clap::Parser)]
#[command(mut_arg("eauth", |it| it.short(None)))]
pub struct Flags {
    #[command(flatten)]
    pub config: ConfigDir,
    /// Work as this user [default: the `user` option]
    #[arg(short, long)]
    pub user: Option<String>,
    /// Do not ask before a change
    #[arg(short, long)]
    pub yes: bool,
    /// Do not report changes
    #[arg(short, long)]
    pub quiet: bool,
    /// Let -r take accepted keys too
    #[arg(long)]
    include_accepted: bool,
    /// Let -a take rejected keys too
    #[arg(long)]
    include_rejected: bool,
    /// Let -a and -r take denied keys too
    #[arg(long)]
    include_denied: bool,
    /// Both --include-accepted and --include-rejected
    #[arg(long)]
    include_all: bool,
    /// Where --gen-keys writes
    #[arg(long, value_name = "DIR", default_value = ".")]
    pub gen_keys_dir: PathBuf,
    /// The size of the key that --gen-keys makes
    #[arg(long, value_name = "BITS", default_value_t = 2048, value_parser = clap::value_parser!(u32).range(2048..=8192))]
    pub keysize: u32,
    /// The master's `rotate_aes_key` alone decides that, so False gets a warning.
    #[arg(long, hide = true)]
    pub rotate_aes_key: Option<String>,
    #[command(flatten)]
    actions: Actions,
    #[command(flatten)]
    signature: SignatureFlags,
    #[command(flatten)]
    pub output: OutputFlags,
    #[command(flatten)]
    pub login: crate::login::LoginFlags,
    /// What to log on stderr
    #[arg(long, value_name = "LEVEL", help_heading = "Logging")]
    log_level: Option<LogLevel>,
    /// Log to this file
    #[arg(long, value_name = "FILE", help_heading = "Logging")]
    log_file: Option<PathBuf>,
    /// What to log in the file
    #[arg(long, value_name = "LEVEL", help_heading = "Logging")]
    log_file_level: Option<LogLevel>,
}

#[derive(clap::Args)]
#[group(multiple = false)]
#[command(next_help_heading = "Actions")]
struct Actions {
    /// List the keys that are acc(epted), un(accepted), rej(ected) or den(ied), or all
    #[arg(short, long, value_name = "STATE", value_parser = states)]
    list: Option<&'static [KeyState]>,
    /// List all keys, which is the default
    #[arg(short = 'L', long)]
    list_all: bool,
    /// Accept the waiting keys that match
    #[arg(short, long, value_name = "GLOBS")]
    accept: Option<String>,
    /// Accept all waiting keys
    #[arg(short = 'A', long)]
    accept_all: bool,
    /// Reject the waiting keys that match
    #[arg(short, long, value_name = "GLOBS")]
    reject: Option<String>,
    /// Reject all waiting keys
    #[arg(short = 'R', long)]
    reject_all: bool,
    /// Delete the keys that match
    #[arg(short, long, value_name = "GLOBS")]
    delete: Option<String>,
    /// Delete all keys
    #[arg(short = 'D', long)]
    delete_all: bool,
    /// Print the keys that match
    #[arg(short, long, value_name = "GLOBS")]
    print: Option<String>,
    /// Print all keys
    #[arg(short = 'P', long)]
    print_all: bool,
    /// Print the fingerprints of the keys that match
    #[arg(short, long, value_name = "GLOBS")]
    finger: Option<String>,
    /// Print all fingerprints, the master's among them
    #[arg(short = 'F', long)]
    finger_all: bool,
    /// Make a key pair: NAME.pem and NAME.pub
    #[arg(long, value_name = "NAME")]
    gen_keys: Option<String>,
    /// Sign the master's key, for `master_use_pubkey_signature`
    #[arg(long)]
    gen_signature: bool,
}

pub enum Action<'a> {
    List(&'a [KeyState]),
    Change(KeyAction, &'a str),
    Print(&'a str),
    Finger(&'a str),
}

impl Flags {
    pub fn name_to_generate(&self) -> Option<&str> {
        self.actions.gen_keys.as_deref()
    }

    pub fn signature_to_generate(&self) -> Option<&SignatureFlags> {
        self.actions.gen_signature.then_some(&self.signature)
    }

    pub fn action(&self) -> Action<'_> {
        fn globs(some: &Option<String>, all: bool) -> Option<&str> {
            some.as_deref().or(all.then_some("*"))
        }
        let it = &self.actions;
        let change = |action, some, all| globs(some, all).map(|globs| Action::Change(action, globs));
        change(KeyAction::Accept, &it.accept, it.accept_all)
            .or(change(KeyAction::Reject, &it.reject, it.reject_all))
            .or(change(KeyAction::Delete, &it.delete, it.delete_all))
            .or(globs(&it.print, it.print_all).map(Action::Print))
            .or(globs(&it.finger, it.finger_all).map(Action::Finger))
            .unwrap_or(Action::List(it.list.unwrap_or(&KeyState::ALL)))
    }

    /// Whether the action applies to keys in this state.
    pub fn covers(&self, action: KeyAction, state: KeyState) -> bool {
        match (action, state) {
            (KeyAction::Delete, _) | (_, KeyState::Pending) => true,
            (_, KeyState::Denied) => self.include_denied,
            (KeyAction::Accept, KeyState::Rejected) => self.include_rejected || self.include_all,
            (KeyAction::Reject, KeyState::Accepted) => self.include_accepted || self.include_all,
            _ => false,
        }
    }

    /// `-l` lists here, so this command cannot take the shared flags as they are.
    pub fn log(&self) -> LogFlags {
        LogFlags { log_level: self.log_level, log_file: self.log_file.clone(), log_file_level: self.log_file_level }
    }
}

fn states(word: &str) -> Result<&'static [KeyState], &'static str> {
    let by_prefix: [(_, &[_]); 6] = [
        ("acc", &[KeyState::Accepted]),
        ("un", &[KeyState::Pending]),
        ("pre", &[KeyState::Pending]),
        ("rej", &[KeyState::Rejected]),
        ("den", &[KeyState::Denied]),
        ("all", &KeyState::ALL),
    ];
    let found = by_prefix.into_iter().find(|(prefix, _)| word.starts_with(prefix));
    found.map(|(_, states)| states).ok_or("it must be accepted, unaccepted, rejected, denied or all")
}
