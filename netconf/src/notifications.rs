//! The `netconf` beacon: a subscription to notifications (RFC 5277). It has a session of its own, since few devices
//! take other requests on one that is subscribed.

use std::collections::BTreeSet;
use std::time::Duration;

use serde::Deserialize;
use sylvite_common::beacon::{Config, Found, Kind, Pace, Sensor};
use sylvite_common::capability::Capabilities;
use sylvite_common::function::{self, require};
use sylvite_common::{Map, map};
use sylvite_device::{BoxFuture, Device, DeviceError, Result};
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use crate::connection::NetconfDriver;
use crate::functions::filter_of;
use crate::session::Session;
use crate::xml::Element;

pub const BEACON: Kind = Kind { name: "netconf", make };

const NAMESPACE: &str = "urn:ietf:params:xml:ns:netconf:notification:1.0";
/// How often a silent device is asked, over SSH, whether it is still there.
const KEEPALIVE: Duration = Duration::from_secs(15);
/// Notifications that wait for a look. Beyond them, the device waits.
const ROOM: usize = 16;
/// How many notifications with one `eventTime` are known again in a replay.
const MAX_TWINS: usize = 1024;

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Options {
    stream: Option<String>,
    filter: Option<String>,
    xpath: Option<String>,
    namespaces: Option<Map>,
    /// After a break, ask for what was missed.
    replay: bool,
}

#[derive(Default)]
struct Notifications {
    options: Options,
    subscription: Option<Subscription>,
    /// The last `eventTime`, and the hashes of the notifications that had it.
    latest: (String, BTreeSet<u64>),
    /// Those among them that a replay is yet to bring again.
    repeats: BTreeSet<u64>,
}

struct Subscription {
    arrivals: mpsc::Receiver<Result<Element>>,
    held: Option<Result<Element>>,
    _reader: JoinSet<()>,
}

fn make(config: &mut Config) -> function::Result<Box<dyn Sensor>> {
    let options: Options = config.read()?;
    options.request(None)?;
    Ok(Box::new(Notifications { options, ..Notifications::default() }))
}

impl Options {
    fn request(&self, since: Option<&str>) -> Result<Element> {
        let leaf = |name, text: Option<&str>| text.map(|it| Element::leaf(name, it));
        let filter = filter_of(self.filter.clone(), self.xpath.clone(), self.namespaces.clone())?;
        let parts = [leaf("stream", self.stream.as_deref()), filter, leaf("startTime", since)];
        Ok(Element::new("create-subscription").in_namespace(NAMESPACE).with(parts.into_iter().flatten()))
    }
}

impl Notifications {
    async fn subscribe(&mut self, device: &Device, problems: &mut Vec<String>) -> Result<Subscription> {
        let driver = device.driver::<NetconfDriver>().ok_or_else(|| DeviceError::unsupported("speak NETCONF"))?;
        let since = Some(&*self.latest.0).filter(|it| self.options.replay && !it.is_empty());
        let opening = async {
            let mut session = driver.open(Some(KEEPALIVE)).await?;
            session.hello.require("notification", "send notifications")?;
            self.options.xpath.iter().try_for_each(|_| session.hello.require("xpath", "filter by XPath"))?;
            match session.call(self.options.request(since)?).await {
                Err(DeviceError::Refused { why, .. }) if since.is_some() => {
                    problems.push(format!("the device does not replay what was missed: {why}"));
                    session.call(self.options.request(None)?).await.map(|_| session)
                }
                answer => answer.map(|_| session),
            }
        };
        let (session, (sender, arrivals)) = (device.aside(opening).await?, mpsc::channel(ROOM));
        self.repeats = if since.is_some() { self.latest.1.clone() } else { BTreeSet::new() };
        let mut _reader = JoinSet::new();
        _reader.spawn(read(session, sender));
        Ok(Subscription { arrivals, held: None, _reader })
    }

    fn event(&mut self, notification: &Element, device: &Device) -> Option<Map> {
        let content = notification.children.iter().find(|it| it.name != "eventTime")?;
        (content.name != "replayComplete").then_some(())?;
        let time = notification.child_text("eventTime").unwrap_or_default().trim();
        let hasher = std::hash::BuildHasherDefault::<std::hash::DefaultHasher>::new();
        let hash = std::hash::BuildHasher::hash_one(&hasher, (time, content.to_xml()));
        (!self.repeats.remove(&hash)).then_some(())?;
        if self.latest.0 != time {
            self.latest = (time.into(), BTreeSet::new());
        }
        self.latest.1.extend((self.latest.1.len() < MAX_TWINS).then_some(hash));
        Some(map! {
            "tag" => device.scrub(&content.name),
            "stream" => self.options.stream.as_deref().unwrap_or("NETCONF"),
            "time" => device.marked(time),
            "name" => device.marked(&content.name),
            "namespace" => device.marked(&*content.namespace),
            "data" => device.marked(content.children_as_data()),
        })
    }
}

async fn read(mut session: Session, sender: mpsc::Sender<Result<Element>>) {
    loop {
        let next = session.notification().await;
        let is_last = next.is_err();
        if sender.send(next).await.is_err() || is_last {
            return;
        }
    }
}

impl Sensor for Notifications {
    fn pace(&self) -> Pace {
        Pace::Told
    }

    fn look<'a>(
        &'a mut self,
        place: &'a dyn Capabilities,
        found: &'a mut Found,
    ) -> BoxFuture<'a, function::Result<()>> {
        Box::pin(async {
            let device = require::<Device>(place)?;
            device.fence().check()?;
            let mut subscription = match self.subscription.take() {
                Some(subscription) => subscription,
                None => self
                    .subscribe(device, &mut found.problems)
                    .await
                    .map_err(|why| format!("cannot subscribe: {why}"))?,
            };
            let Subscription { arrivals, held, .. } = &mut subscription;
            for arrival in held.take().into_iter().chain(std::iter::from_fn(|| arrivals.try_recv().ok()).take(ROOM)) {
                let notification =
                    arrival.map_err(|why| format!("the subscription has ended: {}", device.scrub(&why.to_string())))?;
                found.events.extend(self.event(&notification, device));
            }
            self.subscription = Some(subscription);
            Ok(())
        })
    }

    fn wait(&mut self) -> BoxFuture<'_, ()> {
        Box::pin(async {
            if let Some(it) = self.subscription.as_mut().filter(|it| it.held.is_none()) {
                it.held = it.arrivals.recv().await.or(Some(Err(DeviceError::broken("its reader has failed"))));
            }
        })
    }
}
