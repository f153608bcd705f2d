//! What a function may ask of the place where it runs.

mod extensions;
mod files;
mod fleet;
mod host;
mod opts;
mod schedule;

use std::any::Any;
use std::pin::Pin;
use std::sync::Arc;

pub use extensions::{Described, Extensions, Sort, Task};
pub use files::{Fetched, Files, Listing};
pub use fleet::{Errand, Events, Fleet, Rebuff};
pub use host::{Command, End, Finished, GrainsEdit, Host, Program, is_proxied, sequel_folder};
pub use opts::opts;
pub use schedule::{Schedule, ScheduleOrder, ScheduleView};

use crate::function::{self, Function, Reply};
use crate::job::{Call, Job, Stream};
use crate::{Jid, Map, MinionId};

pub type BoxFuture<'a, T> = Pin<Box<dyn Future<Output = T> + Send + 'a>>;

/// The place where a function runs: a minion, `salt-call` or a master. Each supplies what it can.
pub trait Capabilities: Any + Send + Sync {
    fn grains(&self) -> Option<&dyn Grains> {
        None
    }

    fn pillar(&self) -> Option<&dyn Pillar> {
        None
    }

    fn jobs(&self) -> Option<&dyn Jobs> {
        None
    }

    fn this_job(&self) -> Option<&dyn ThisJob> {
        None
    }

    fn host(&self) -> Option<&dyn Host> {
        None
    }

    fn files(&self) -> Option<&dyn Files> {
        None
    }

    /// The same place, for work on another thread.
    fn shared(&self) -> Option<Arc<dyn Capabilities>> {
        None
    }

    /// The place that a job would get if it started now. One that lasts keeps the files and modules that it has seen.
    fn renewed(&self) -> Option<Arc<dyn Capabilities>> {
        None
    }

    fn link(&self) -> Option<&dyn Link> {
        None
    }

    fn events(&self) -> Option<&dyn Events> {
        None
    }

    fn beacons(&self) -> Option<&dyn Beacons> {
        None
    }

    fn schedule(&self) -> Option<&dyn Schedule> {
        None
    }

    fn fleet(&self) -> Option<&dyn Fleet> {
        None
    }

    fn functions(&self) -> Option<&dyn Functions> {
        None
    }

    fn extensions(&self) -> Option<&dyn Extensions> {
        None
    }

    /// What the minion manages, if that is not a host. The crate that knows its type makes it a [`Capability`].
    fn subject(&self) -> Option<&dyn Any> {
        None
    }
}

/// The grains of the minion.
pub trait Grains: Send + Sync + 'static {
    fn id(&self) -> &MinionId;

    fn current(&self) -> Arc<Map>;

    /// Computes the grains anew, and tells the master before the job's return does. With `pillar`, the pillar
    /// follows if it can be had, since a top file may go by grains.
    fn refresh(&self, pillar: bool) -> BoxFuture<'_, Result<(), String>>;
}

/// The pillar of the minion.
pub trait Pillar: Send + Sync + 'static {
    /// The one that the minion holds.
    fn current(&self) -> Arc<Map>;

    /// What the master would give it now.
    fn compile(&self, wish: PillarWish) -> BoxFuture<'_, Result<Arc<Map>, String>>;

    /// Has the minion hold that.
    fn refresh(&self) -> BoxFuture<'_, Result<(), String>>;
}

/// How one call wants its pillar to differ from the one that the minion holds.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct PillarWish {
    pub from: Environments,
    /// It goes over the pillar on the minion. The master never sees it, so it cannot choose what the minion is given.
    pub overrides: Map,
}

/// The environments that a pillar is asked for in.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Environments {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pillarenv: Option<String>,
    /// It stands in for `pillarenv` where a source says `__env__`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub saltenv: Option<String>,
}

/// The other jobs that run on the minion.
pub trait Jobs: Send + Sync + 'static {
    /// Each job as `saltutil.running` shows it, with its `jid`, oldest first.
    fn running(&self) -> BoxFuture<'_, Result<Vec<Map>, String>>;

    /// Signals the job's process groups, and returns the job's `pid`, or `None` if it is not running.
    fn signal<'a>(&'a self, jid: &'a Jid, signal: i32) -> BoxFuture<'a, Result<Option<u32>, String>>;
}

/// The job that a function is part of.
pub trait ThisJob: Send + Sync + 'static {
    /// A process group that the job has started, to be signalled with it.
    fn add_process_group(&self, group: u32);

    fn remove_process_group(&self, group: u32);

    /// Whether the caller wants output as it appears.
    fn is_followed(&self) -> bool;

    /// Shows the caller a line, without its line ending. It never waits.
    fn show(&self, stream: Stream, line: &str);

    /// Whether it has been told to end. Work on another thread has to look for itself.
    fn is_ended(&self) -> bool {
        false
    }

    fn job(&self) -> Option<&Job> {
        None
    }
}

/// The beacons of the minion. Under `salt-call` they are those of the host's.
pub trait Beacons: Send + Sync + 'static {
    fn ask(&self, order: crate::beacon::Order) -> BoxFuture<'_, Result<crate::Value, String>>;
}

/// The minion's way to its master.
pub trait Link: Send + Sync + 'static {
    /// Replaces the host's key, and returns the new one's fingerprint.
    fn rotate_key(&self) -> BoxFuture<'_, Result<String, String>>;

    /// Pins the key that each master of the host now has, and returns their fingerprints.
    fn follow_master(&self) -> BoxFuture<'_, Result<Map, String>>;

    /// That of this public key in `pki_dir`, or `None` if it is not there.
    fn finger(&self, file: &str, hash: Option<crate::config::HashType>) -> Result<Option<String>, String>;

    /// Both forget that they have met by link.
    fn forget(&self) -> BoxFuture<'_, Result<(), String>>;
}

/// The other functions that can be called here.
pub trait Functions: Send + Sync + 'static {
    /// Every name and alias with its function, in order of name.
    fn list(&self) -> Vec<(&'static str, &'static Function)>;

    fn get(&self, fun: &str) -> Option<&'static Function>;

    fn try_call<'a>(&'a self, place: &'a dyn Capabilities, call: &'a Call) -> BoxFuture<'a, function::Result<Reply>>;
}

/// What a function gets for a parameter of type `&Self` or `Option<&Self>`.
pub trait Capability {
    /// Completes "It needs ..." in the error where it is missing.
    const NAME: &str;

    fn find(place: &dyn Capabilities) -> Option<&Self>;
}

macro_rules! capabilities {
    ($($kind:ident, $name:literal, $find:expr;)*) => {$(
        impl Capability for dyn $kind {
            const NAME: &str = $name;

            fn find(place: &dyn Capabilities) -> Option<&Self> {
                $find(place)
            }
        }
    )*};
}

capabilities! {
    Grains, "a minion's grains", Capabilities::grains;
    Pillar, "a minion's pillar", Capabilities::pillar;
    Jobs, "a minion's running jobs", Capabilities::jobs;
    ThisJob, "a job to be part of", Capabilities::this_job;
    Host, "a host", Capabilities::host;
    Files, "a file server", Capabilities::files;
    Link, "a minion's master", Capabilities::link;
    Events, "an event bus", Capabilities::events;
    Beacons, "a minion's beacons", Capabilities::beacons;
    Schedule, "a minion's schedule", Capabilities::schedule;
    Fleet, "a master", Capabilities::fleet;
    Functions, "the other functions", Capabilities::functions;
    Extensions, "the user's own modules", Capabilities::extensions;
    Capabilities, "a place to run", Some;
}
