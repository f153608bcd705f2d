//! What a way of reaching devices has to provide.
//!
//! No method needs a timeout of its own: the [`Device`](crate::Device) drops a call that takes too long, and the
//! connection with it. So a dropped connection must leave nothing held on the device, and the next one must not read
//! its late replies.

use std::any::Any;
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use sylvite_common::function::Function;
use sylvite_common::{Map, MinionId, Value};

use crate::{BoxFuture, DeviceError, Profile, Result, Settings};

/// One kind of driver, which a profile names as its `driver`.
pub struct Kind {
    pub name: &'static str,
    /// The values of `proxytype` that it serves.
    pub proxytypes: &'static [&'static str],
    /// The files that ship with it, by name: `NAME.yaml` for a profile, and whatever those refer to.
    pub files: &'static [(&'static str, &'static str)],
    /// Its functions for raw access.
    pub functions: &'static [Function],
    /// Checks a profile's `options`, `points` and requests when it is loaded.
    pub check: fn(&Profile) -> Result<()>,
    /// Takes its own options out of the settings. It does no I/O with the device.
    pub make: fn(&mut Settings, Context) -> Result<Box<dyn Driver>>,
    /// Turns what [`Connection::fetch`] gave for a request into data. It runs on a blocking thread.
    pub parse: fn(&Profile, request: &Value, reply: &str) -> Result<Value>,
}

/// What a driver knows of its device.
#[derive(Clone)]
pub struct Context {
    pub id: MinionId,
    pub profile: Arc<Profile>,
    /// The longest that one call takes.
    pub timeout: Duration,
    pub fence: Fence,
}

/// Says whether this process may still change the device.
#[derive(Clone, Default)]
pub struct Fence(Option<Arc<dyn Fn() -> bool + Send + Sync>>);

impl Fence {
    pub fn new(is_held: impl Fn() -> bool + Send + Sync + 'static) -> Self {
        Self(Some(Arc::new(is_held)))
    }

    /// A driver calls this directly before it sends anything that could change the device, with no wait between.
    pub fn check(&self) -> Result<()> {
        match &self.0 {
            Some(is_held) if !is_held() => Err(DeviceError::broken("this proxy no longer holds the device's lease")),
            _ => Ok(()),
        }
    }
}

/// Lives as long as the device's settings do, across its connections.
pub trait Driver: Any + Send + Sync {
    /// The host, URL or port that is dialled, without credentials.
    fn address(&self) -> String;

    fn connect(&self) -> BoxFuture<'_, Result<Box<dyn Connection>>>;
}

/// A session with a device, used by one call at a time.
pub trait Connection: Any + Send {
    /// False once it is known to be closed. It does not wait.
    fn is_open(&mut self) -> bool;

    /// Between calls: reads what the device has said unasked, and has `waker` told when there is more. Returns as
    /// [`Self::is_open`] does.
    fn overhear(&mut self, _waker: &Waker) -> bool {
        self.is_open()
    }

    /// Has the device itself answer something harmless.
    fn ping(&mut self) -> BoxFuture<'_, Result<()>>;

    /// Makes one request of a profile's `fetch`, with `args` for its placeholders, and gives the reply as text.
    fn fetch<'a>(&'a mut self, request: &'a Value, args: &'a Map) -> BoxFuture<'a, Result<String>>;

    /// Runs one line of the device's command language, and gives its output.
    fn cli<'a>(&'a mut self, _command: &'a str) -> BoxFuture<'a, Result<String>> {
        unsupported("run commands")
    }

    /// The commands of one `net.cli` are over, so the device leaves any mode that they entered.
    fn end_cli(&mut self) -> BoxFuture<'_, Result<()>> {
        Box::pin(std::future::ready(Ok(())))
    }

    fn configure(&mut self) -> Option<&mut dyn Configure> {
        None
    }

    /// Whether it holds a lock or edits between calls. If it does for too long, they are discarded.
    fn holds_candidate(&self) -> bool {
        false
    }

    /// The values of the profile's points; of all that can be read if no name is given.
    fn read_points<'a>(&'a mut self, _names: &'a [String]) -> BoxFuture<'a, Result<Map>> {
        unsupported("read points")
    }

    /// Checks every value before it writes any.
    fn write_points<'a>(&'a mut self, _values: &'a Map) -> BoxFuture<'a, Result<()>> {
        unsupported("write points")
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Datastore {
    Running,
    Candidate,
    Startup,
}

/// A device's config, changed through a candidate. Where the device has none, the driver keeps one itself.
///
/// No method touches edits that this connection did not make.
pub trait Configure: Send {
    /// Empty if the device has no such store.
    fn read(&mut self, store: Datastore) -> BoxFuture<'_, Result<String>>;

    /// Locks if it has not yet, and adds to the candidate. After a failure the caller discards.
    fn load<'a>(&'a mut self, text: &'a str, replace: bool) -> BoxFuture<'a, Result<()>>;

    /// Empty if the candidate would change nothing.
    fn compare(&mut self) -> BoxFuture<'_, Result<String>>;

    /// Commits and unlocks. After a failure the caller discards.
    fn commit(&mut self) -> BoxFuture<'_, Result<()>>;

    /// Drops this connection's edits, if it has any, and unlocks.
    fn discard(&mut self) -> BoxFuture<'_, Result<()>>;

    /// Undoes the last commit.
    fn rollback(&mut self) -> BoxFuture<'_, Result<()>>;
}

impl dyn Connection {
    /// The connection as its driver's own type, for a raw function. `protocol` names that driver in the error.
    pub fn as_own<C: Connection>(&mut self, protocol: &str) -> Result<&mut C> {
        (self as &mut dyn Any).downcast_mut().ok_or_else(|| DeviceError::unsupported(format!("speak {protocol}")))
    }
}

fn unsupported<T: Send + 'static>(what: &str) -> BoxFuture<'static, Result<T>> {
    Box::pin(std::future::ready(Err(DeviceError::unsupported(what))))
}
