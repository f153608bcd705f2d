//! Stands for a Salt master at the upper end of a link, so that a minion, a syndic or `salt-call` speaks nothing else.

mod errands;
mod files;
mod jobs;
mod voice;

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
pub(crate) use jobs::Jobs;
use jobs::Known;
use sylvite_common::capability::Errand;
use sylvite_common::{MinionId, Value};
use tokio::io::DuplexStream;
use tokio::sync::{Mutex, mpsc, watch};
use voice::Voice;

use super::{Channel, ClassicError, Reader, Subscriber, loads, text_of};
use crate::link::{
    DialError, Dispatch, Down, Hello, Incoming, Link, LinkError, Role, Side, Terms, Time, Up, encode_job,
};

/// A publication has no deadline. This is only for the way from here to the agent, or through a region.
const START_WITHIN: Duration = Duration::from_secs(30);

/// Publications that cannot be read make a node authenticate no more often than this.
const SIGN_IN_GAP: Duration = Duration::from_millis(250);

pub(crate) struct Bridge {
    pub id: MinionId,
    pub hello: Hello,
    pub channel: Channel,
    /// `salt-call` has none.
    pub subscriber: Option<Subscriber>,
    pub jobs: Jobs,
    pub reader: KeptReader,
    pub master: String,
}

/// It outlasts a connection, and belongs to the bridge that is listening.
pub(crate) type KeptReader = Arc<Mutex<Option<Reader>>>;

type Downward = mpsc::Sender<(Down, Bytes)>;

impl Bridge {
    /// Returns the lower end. The bridge lasts until that is dropped, the master is lost, or `until` ends.
    pub fn start(self, until: impl Future<Output = ()> + Send + 'static) -> (DuplexStream, Terms) {
        let ((lower, upper), terms, now) = (tokio::io::duplex(64 << 10), Terms::in_process(), Time::now());
        let link = Link::new(upper, terms, Side::Upper { theirs: now, ours: now });
        tokio::spawn(async move {
            let (id, master) = (self.id.clone(), self.master.clone());
            tokio::select! {
                () = until => {}
                Err(error) = self.run(link) => match error {
                    DialError::Link(LinkError::Closed) => {}
                    error => tracing::warn!("{id} has lost the Salt master {master}: {error}"),
                },
            }
        });
        (lower, terms)
    }

    async fn run(self, link: Link<DuplexStream>) -> Result<Infallible, DialError> {
        let Self { id, hello, channel, subscriber, jobs, reader, .. } = self;
        let channel = Mutex::new(channel);
        // What is on its way up is bounded by the node's own outbox.
        let ((ups, to_say), (down, to_pass)) = (mpsc::unbounded_channel(), mpsc::channel(64));
        let (errands, to_run) = mpsc::unbounded_channel();
        let (ready, is_ready) = watch::channel(false);
        let ear = Ear { id: &id, role: hello.role, channel: &channel, jobs: &jobs, down: &down };
        let voice = Voice::new(&id, &hello, &channel, &jobs, &down, ready);
        tokio::select! {
            result = pump(link, hello.role, ups, errands, to_pass) => result,
            result = errands::run(hello.role, &channel, &down, to_run) => result,
            result = voice.run(to_say) => result,
            result = ear.run(subscriber, reader, is_ready) => result,
        }
    }
}

/// Keeps the link alive, however long a request takes.
async fn pump(
    mut link: Link<DuplexStream>,
    role: Role,
    ups: mpsc::UnboundedSender<Up>,
    errands: mpsc::UnboundedSender<(u64, Errand)>,
    mut to_pass: mpsc::Receiver<(Down, Bytes)>,
) -> Result<Infallible, DialError> {
    if role == Role::Syndic {
        link.send(&Down::Above(Vec::new()))?;
    }
    loop {
        tokio::select! {
            Some((message, body)) = to_pass.recv() => link.send_loose(&message, body)?,
            incoming = link.next() => match incoming? {
                Incoming::Message(Up::Census(_) | Up::Output { .. }, _) | Incoming::Drained => {}
                Incoming::Message(Up::Errand { number, errand, .. }, _) => _ = errands.send((number, *errand)),
                Incoming::Message(message, _) => _ = ups.send(message),
            },
        }
    }
}

/// Turns publications into jobs.
struct Ear<'a> {
    id: &'a MinionId,
    role: Role,
    channel: &'a Mutex<Channel>,
    jobs: &'a Jobs,
    down: &'a Downward,
}

impl Ear<'_> {
    async fn run(
        &self,
        subscriber: Option<Subscriber>,
        kept: KeptReader,
        mut is_ready: watch::Receiver<bool>,
    ) -> Result<Infallible, DialError> {
        let Some(mut subscriber) = subscriber else { return std::future::pending().await };
        let mut kept = kept.lock().await;
        let reader = self.channel.lock().await.reader().resume(kept.take());
        let (reader, mut may_sign_in) = (kept.insert(reader), Time::now());
        _ = is_ready.wait_for(|ready| *ready).await;
        loop {
            let envelope = subscriber.next().await?;
            let mut opened = reader.open(&envelope);
            if matches!(opened, Err(ClassicError::Unreadable)) {
                tokio::time::sleep(may_sign_in.remaining()).await;
                let mut channel = self.channel.lock().await;
                channel.sign_in_again().await?;
                reader.follow(channel.reader());
                (opened, may_sign_in) = (reader.open(&envelope), Time::now() + SIGN_IN_GAP);
            }
            match opened.map_err(|error| error.to_string()).and_then(|load| self.take(&load)) {
                Ok(job) => _ = self.down.send(job).await,
                Err(why) => tracing::warn!("{} does not run a job from its Salt master: {why}", self.id),
            }
        }
    }

    /// Every node sees every job, so one whose target cannot be read gets no answer.
    fn take(&self, load: &Value) -> Result<(Down, Bytes), String> {
        let mut job = loads::job(load)?;
        job.target.compile().map_err(|error| error.to_string())?;
        let mut path = Vec::new();
        if self.role == Role::Syndic {
            // The master above cannot check such a rule for minions that it does not know, and leaves it to this one.
            let rules = load.get("auth_list").filter(|rules| rules.as_list().is_some_and(|all| !all.is_empty()));
            job.limits = rules.cloned().map(Box::new);
            path.push(self.id.clone());
        }
        if let Some(returner) = text_of(load, "ret").filter(|name| !name.is_empty()) {
            tracing::warn!("job {} names the returner {returner:?}; its return goes only to the master", job.jid);
        }
        let body = encode_job(&job).map_err(|error| error.to_string())?;
        job.limits = None;
        self.jobs.remember(Known { job, master_id: load.get("master_id").cloned(), is_regional: false });
        Ok((Down::Job(Dispatch { deadline: Time::now() + START_WITHIN, path, only: None }), body))
    }
}
