//! What a function may ask of the place where it runs.

use std::any::Any;
use std::pin::Pin;
use std::sync::Arc;

use crate::job::Stream;
use crate::{Jid, Map, MinionId};

pub type BoxFuture<'a, T> = Pin<Box<dyn Future<Output = T> + Send + 'a>>;

/// The place where a function runs: a minion, `salt-call` or a master. Each supplies what it can.
pub trait Capabilities: Any + Send + Sync {
    fn grains(&self) -> Option<&dyn Grains> {
        None
    }

    fn jobs(&self) -> Option<&dyn Jobs> {
        None
    }

    fn this_job(&self) -> Option<&dyn ThisJob> {
        None
    }
}

/// The grains of the minion.
pub trait Grains: Send + Sync {
    fn id(&self) -> &MinionId;

    fn current(&self) -> Arc<Map>;

    /// Computes the grains anew, and tells the master before the job's return does.
    fn refresh(&self) -> BoxFuture<'_, Result<(), String>>;
}

/// The other jobs that run on the minion.
pub trait Jobs: Send + Sync {
    /// Each job as `saltutil.running` shows it, with its `jid`, oldest first.
    fn running(&self) -> BoxFuture<'_, Result<Vec<Map>, String>>;

    /// Signals the job's process groups, and returns the job's `pid`, or `None` if it is not running.
    fn signal<'a>(&'a self, jid: &'a Jid, signal: i32) -> BoxFuture<'a, Result<Option<u32>, String>>;
}

/// The job that a function is part of.
pub trait ThisJob: Send + Sync {
    /// A process group that the job has started, to be signalled with it.
    fn add_process_group(&self, group: u32);

    fn remove_process_group(&self, group: u32);

    /// Whether the caller wants output as it appears.
    fn is_followed(&self) -> bool;

    /// Shows the caller a line, without its line ending. It never waits.
    fn show(&self, stream: Stream, line: &str);
}
