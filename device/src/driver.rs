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

/// See [`Configure::essence`].
pub type Distiller = Box<dyn FnOnce(&str) -> Result<String> + Send>;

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

    /// Takes out of a config that was read whatever has no meaning. The result may run on a blocking thread.
    fn essence(&self) -> Distiller {
        Box::new(|text| Ok(text.to_owned()))
    }

    /// Loads a whole config that was read from this device earlier.
    fn load_saved<'a>(&'a mut self, text: &'a str) -> BoxFuture<'a, Result<()>> {
        self.load(text, true)
    }

    /// The next candidate is for this change. Says whether the device can undo it by a timer that outlasts the session.
    fn prepare_trial<'a>(&'a mut self, _change: &'a str) -> BoxFuture<'a, Result<bool>> {
        unsupported("undo a change that is not confirmed")
    }

    /// Fails if a commit waits for its confirmation, on a device where the next commit would be taken for that.
    fn check_none_waits(&mut self) -> BoxFuture<'_, Result<()>> {
        Box::pin(std::future::ready(Ok(())))
    }

    /// Has the device check the candidate, if it can.
    fn validate(&mut self) -> BoxFuture<'_, Result<()>> {
        Box::pin(std::future::ready(Ok(())))
    }

    /// As [`Self::commit`], but nothing is saved, and the device's timer is started if one is given.
    fn commit_on_trial<'a>(&'a mut self, _change: &'a str, _timer: Option<Duration>) -> BoxFuture<'a, Result<()>> {
        unsupported("undo a change that is not confirmed")
    }

    /// Confirms a commit that is under the device's timer, or else cancels it. False if it does not wait. Unless this
    /// proxy `has_started` the timer, only one that bears the change's name is touched.
    fn end_trial<'a>(&'a mut self, _change: &'a str, _keep: bool, _has_started: bool) -> BoxFuture<'a, Result<bool>> {
        Box::pin(std::future::ready(Ok(false)))
    }

    /// Undoes a commit that led from one running config to another, which is not known if it was cut short.
    fn restore<'a>(&'a mut self, before: &'a str, _after: Option<&'a str>) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            self.load_saved(before).await?;
            self.commit().await
        })
    }

    /// Makes the running config last through a restart.
    fn save(&mut self) -> BoxFuture<'_, Result<()>> {
        Box::pin(std::future::ready(Ok(())))
    }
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
