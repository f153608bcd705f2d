//! The machine that a minion manages.

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::{BoxFuture, ThisJob};
use crate::function::Result;
use crate::{Map, Value};

pub trait Host: Send + Sync + 'static {
    /// The minion's options.
    fn opts(&self) -> &Map;

    /// The option `disable_modules`, which every call is held against.
    fn disabled(&self) -> Option<&Value> {
        self.opts().get("disable_modules")
    }

    /// Its `cachedir`.
    fn cache_dir(&self) -> &Path;

    /// Runs a command in a process group of its own. Dropping the future leaves the command running.
    fn run<'a>(&'a self, command: Command, job: Option<&'a dyn ThisJob>) -> BoxFuture<'a, Result<Finished>>;

    /// Changes the grains file under a lock, and returns what the edit does. A failed edit writes nothing.
    fn edit_grains_file(&self, edit: GrainsEdit) -> BoxFuture<'_, Result<Value>>;

    /// Where this is a proxy's host, on which the minion may do nothing: the states that it has in place of a host's.
    fn proxied_states(&self) -> Option<&dyn std::any::Any> {
        None
    }
}

/// Where a job leaves what the next minion needs to finish it. `None` outside a job.
pub fn sequel_folder(place: &dyn super::Capabilities) -> Option<PathBuf> {
    let jid = &place.this_job()?.job()?.jid;
    Some(place.host()?.cache_dir().join("sylvite/sequels").join(jid.as_str()))
}

/// Whether a proxy runs this minion.
pub fn is_proxied(place: &dyn super::Capabilities) -> bool {
    place.host().is_some_and(|host| host.proxied_states().is_some())
}

pub type GrainsEdit = Box<dyn FnOnce(&mut Map) -> Result<Value> + Send>;

/// A program to run. It has no `Debug`, because its parts may hold secrets.
#[derive(Clone, Default)]
pub struct Command {
    pub program: Program,
    /// The shell for a script, and for reading another user's profile. By default it is the minion's.
    pub shell: Option<PathBuf>,
    /// By default the user's home.
    pub cwd: Option<PathBuf>,
    pub user: Option<String>,
    pub group: Option<String>,
    pub umask: Option<u32>,
    pub env: Vec<(String, String)>,
    /// Inherits none of the minion's environment.
    pub clean_env: bool,
    pub prepend_path: Option<String>,
    /// Asks for the C locale, except where `env` says otherwise, so that output can be parsed.
    pub c_locale: bool,
    pub stdin: Option<Vec<u8>>,
    /// Sends stderr into stdout.
    pub merge_stderr: bool,
    /// Keeps its output from a caller who follows the job.
    pub hidden: bool,
    pub timeout: Option<Duration>,
    /// Starts it without input or output, and does not wait.
    pub background: bool,
}

#[derive(Clone, PartialEq, Eq)]
pub enum Program {
    /// A file and its arguments, which no shell sees.
    Words(Vec<String>),
    Script(String),
}

impl Default for Program {
    fn default() -> Self {
        Self::Words(Vec::new())
    }
}

pub struct Finished {
    pub pid: u32,
    pub end: End,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    /// Its exit status, or minus the signal that ended it.
    Exited(i32),
    TimedOut,
    /// It runs on in the background.
    Detached,
}
