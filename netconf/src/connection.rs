//! The driver, and one session as the device sees it.

use std::sync::Arc;
use std::time::Duration;

use sylvite_common::{Map, Value};
use sylvite_device::{BoxFuture, Configure, Connection, Context, DeviceError, Driver, Fence, Result, Settings};
use sylvite_ssh::Target;

use crate::config::{self, LastCommit, Staged};
use crate::guard::Held;
use crate::profile::{self, Dialect, Options};
use crate::session::Session;

const PORT: u16 = 830;

pub(crate) struct NetconfDriver {
    target: Target,
    fence: Fence,
    lasting: Arc<Lasting>,
}

/// What outlives a session.
#[derive(Default)]
pub(crate) struct Lasting {
    pub options: Options,
    pub last_commit: LastCommit,
}

pub(crate) struct Netconf {
    pub session: Session,
    pub lasting: Arc<Lasting>,
    pub held: Held,
    /// The candidate that is kept here for a device that has none.
    pub staged: Option<Staged>,
}

pub(crate) fn make(settings: &mut Settings, context: Context) -> Result<Box<dyn Driver>> {
    let lasting = Lasting { options: Options::of(&context.profile)?, last_commit: LastCommit::default() };
    let target = Target::from_settings(settings, PORT)?;
    Ok(Box::new(NetconfDriver { target, fence: context.fence, lasting: lasting.into() }))
}

impl NetconfDriver {
    pub async fn open(&self, keepalive: Option<Duration>) -> Result<Session> {
        let stream = self.target.clone().with_keepalive(keepalive).connect().await?.subsystem("netconf").await?;
        Session::open(Box::new(stream), self.fence.clone()).await
    }
}

impl Driver for NetconfDriver {
    fn address(&self) -> String {
        self.target.address()
    }

    fn connect(&self) -> BoxFuture<'_, Result<Box<dyn Connection>>> {
        Box::pin(async { Ok(Box::new(Netconf::new(self.open(None).await?, self.lasting.clone())) as _) })
    }
}

impl Netconf {
    pub fn new(session: Session, lasting: Arc<Lasting>) -> Self {
        Self { session, lasting, held: Held::default(), staged: None }
    }

    pub fn is_junos(&self) -> bool {
        self.lasting.options.dialect == Dialect::Junos
    }

    /// `capability` is as [`Hello::has`](crate::hello::Hello::has) takes it.
    pub fn require(&self, capability: &str, what: &str) -> Result<()> {
        self.session.hello.require(capability, what)
    }
}

impl Connection for Netconf {
    fn is_open(&mut self) -> bool {
        self.session.is_open()
    }

    /// Even a refusal shows that the device is there.
    fn ping(&mut self) -> BoxFuture<'_, Result<()>> {
        Box::pin(async {
            match self.session.call(self.lasting.options.ping()?).await {
                Ok(_) | Err(DeviceError::Refused { .. }) => Ok(()),
                Err(error) => Err(error),
            }
        })
    }

    fn fetch<'a>(&'a mut self, request: &'a Value, args: &'a Map) -> BoxFuture<'a, Result<String>> {
        Box::pin(async { Ok(self.guarded(profile::operation(request, Some(args))?).await?.text) })
    }

    fn cli<'a>(&'a mut self, command: &'a str) -> BoxFuture<'a, Result<String>> {
        Box::pin(async {
            if !self.is_junos() {
                return Err(DeviceError::unsupported("run commands: NETCONF has no standard way to"));
            }
            config::junos::command(&mut self.session, command).await
        })
    }

    fn configure(&mut self) -> Option<&mut dyn Configure> {
        Some(self)
    }

    fn holds_candidate(&self) -> bool {
        self.held.is_anything()
    }
}
