//! Turns what a node says on a link into Salt's requests.

use std::convert::Infallible;

use bytes::Bytes;
use sylvite_common::capability::Environments;
use sylvite_common::entry::Entry;
use sylvite_common::event::start_events;
use sylvite_common::job::{Job, Outcome, Return};
use sylvite_common::value::mark_proxy_credentials;
use sylvite_common::{Jid, Map, MinionId, Packed, Value, map};
use tokio::sync::{Mutex, mpsc, watch};

use super::files::SaltFiles;
use super::jobs::Known;
use super::{Downward, Jobs};
use crate::classic::{Channel, ClassicError, MAX_MESSAGE};
use crate::link::{Delivery, DialError, Down, Hello, LinkError, Role, Up};

/// Leaves room in a message for all but the return.
const MAX_RETURN: usize = MAX_MESSAGE - (1 << 20);

pub(super) struct Voice<'a> {
    id: &'a MinionId,
    hello: &'a Hello,
    channel: &'a Mutex<Channel>,
    jobs: &'a Jobs,
    down: &'a Downward,
    /// Set when the node can take jobs.
    ready: watch::Sender<bool>,
    /// A Salt master learns grains only from a request for the pillar.
    told_grains: Option<Packed>,
    held_from: Environments,
}

impl<'a> Voice<'a> {
    pub fn new(
        id: &'a MinionId,
        hello: &'a Hello,
        channel: &'a Mutex<Channel>,
        jobs: &'a Jobs,
        down: &'a Downward,
        ready: watch::Sender<bool>,
    ) -> Self {
        Self { id, hello, channel, jobs, down, ready, told_grains: None, held_from: Environments::default() }
    }

    pub async fn run(mut self, mut to_say: mpsc::UnboundedReceiver<Up>) -> Result<Infallible, DialError> {
        let mut files = SaltFiles::new(self.channel);
        loop {
            match to_say.recv().await.ok_or(LinkError::Closed)? {
                Up::Pillar { number, grains, hold, from, .. } => {
                    let from = from.map(|it| *it).unwrap_or_default();
                    if hold {
                        self.held_from = from.clone();
                    }
                    let pillar = Packed::new(&mark_proxy_credentials(self.pillar(grains, from).await?).into());
                    _ = self.down.send((Down::Pillar { number, pillar, omitted: None }, Bytes::new())).await;
                }
                Up::File { number, request } => {
                    let answer = Box::new(Box::pin(files.answer(*request)).await?);
                    _ = self.down.send((Down::File { number, answer }, Bytes::new())).await;
                }
                Up::Grains(grains) => {
                    if self.told_grains.as_ref() != Some(&grains) {
                        self.pillar(grains, self.held_from.clone()).await?;
                    }
                    self.announce().await?;
                }
                Up::CensusComplete => self.announce().await?,
                Up::Deliver(delivery) => self.deliver(delivery).await?,
                Up::Declined(jid) => self.jobs.forget(&jid),
                Up::Expect { jid, added, .. } => {
                    let data = map! { "minions" => added.iter().collect::<Value>(), "jid" => &jid };
                    let events = vec![map! { "tag" => &jid, "data" => data }];
                    self.say(map! { "cmd" => "_minion_event", "events" => events, "pretag" => self.pretag() }).await?;
                }
                _ => {}
            }
        }
    }

    async fn pillar(&mut self, grains: Packed, from: Environments) -> Result<Map, DialError> {
        self.channel.lock().await.pillar(self.told_grains.insert(grains).unpack(), from).await
    }

    /// A syndic does so on every connection, since nothing else tells a master that its key is a syndic's.
    async fn announce(&self) -> Result<(), DialError> {
        let is_syndic = self.hello.role == Role::Syndic;
        if !self.ready.send_replace(true) && (self.hello.starting || is_syndic) {
            for load in start_events(self.id, is_syndic, self.hello.legacy_events) {
                self.say(load).await?;
            }
        }
        Ok(())
    }

    async fn deliver(&self, Delivery { seq, entries, .. }: Delivery) -> Result<(), DialError> {
        let (mut events, mut returned) = (Vec::new(), Vec::new());
        for entry in entries {
            match entry {
                Entry::Job(entry) => {
                    self.jobs.remember(Known { job: Job::clone(&entry.job), master_id: None, is_regional: true });
                }
                Entry::Returns { jid, returns } if self.hello.role == Role::Syndic => {
                    returned.push(self.of_region(&jid, &returns));
                }
                Entry::Returns { jid, returns } => {
                    for it in &returns {
                        self.say(self.own(&jid, it)).await?;
                    }
                    self.jobs.forget(&jid);
                }
                Entry::Event { event, .. } => events.push(event),
                Entry::Missing { .. } | Entry::Dropped { .. } => {}
            }
        }
        if !events.is_empty() {
            let mut load = super::errands::load_of(events);
            load.extend((self.hello.role == Role::Syndic).then(|| ("pretag".into(), self.pretag().into())));
            self.say(load).await?;
        }
        if !returned.is_empty() {
            self.say(map! { "cmd" => "_syndic_return", "load" => returned }).await?;
        }
        _ = self.down.send((Down::Ack(vec![seq]), Bytes::new())).await;
        Ok(())
    }

    /// The master makes the jid of a job that it did not send.
    fn own(&self, jid: &Jid, it: &Return) -> Map {
        let known = self.jobs.get(jid, it.outcomes.len());
        let mut load = map! { "cmd" => "_return" };
        load.extend(about(&known).into_iter().chain(result(&known.job, it)));
        if known.is_regional {
            load.insert("jid".into(), "req".into());
        }
        load
    }

    fn of_region(&self, jid: &Jid, returns: &[Return]) -> Map {
        let known = self.jobs.get(jid, returns.first().map_or(1, |it| it.outcomes.len()));
        let results: Map = returns.iter().map(|it| ((&it.id).into(), result(&known.job, it).into())).collect();
        let mut load = about(&known);
        load.extend(map! { "id" => self.id, "return" => results });
        // The master above saves this as the job, which it may never have seen.
        let job = crate::classic::loads::publication(&known.job, &known.job.target);
        load.extend(job.filter(|_| known.is_regional).map(|job| ("load".into(), job.into())));
        load
    }

    fn pretag(&self) -> String {
        format!("syndic/{}", self.id)
    }

    /// What the master will never take must not hold up all that comes after it.
    async fn say(&self, load: Map) -> Result<(), DialError> {
        let about = load.get("jid").or(load.get("cmd")).map(Value::py_str).unwrap_or_default();
        match self.channel.lock().await.request(load).await {
            Err(DialError::Classic(error @ ClassicError::Declined)) => tracing::error!("gave up on {about}: {error}"),
            other => drop(other?),
        }
        Ok(())
    }
}

fn about(Known { job, master_id, .. }: &Known) -> Map {
    let mut load = map! { "jid" => &job.jid, "fun" => job.fun(), "fun_args" => job.arg() };
    let user = (!job.user.is_empty()).then(|| (&job.user).into());
    let extras = [("user", user), ("metadata", job.metadata.clone()), ("master_id", master_id.clone())];
    load.extend(extras.into_iter().filter_map(|(name, value)| Some((name.into(), value?))));
    load.extend(job.schedule.as_deref().map(|name| ("schedule".into(), name.into())));
    load
}

/// A Salt master stores a return as it gets it, and shows the caller the same.
fn result(job: &Job, it: &Return) -> Map {
    if it.size() <= MAX_RETURN {
        return job.result(&it.outcomes);
    }
    let why = format!("ERROR: It ran, but returned more than the {} MiB that Salt's wire carries", MAX_RETURN >> 20);
    job.result(&vec![Outcome::failure(1, why); it.outcomes.len()])
}

#[cfg(test)]
mod limits {
    use sylvite_common::job::Call;
    use sylvite_common::target::Target;
    use sylvite_common::testing::up_to;

    use super::*;

    #[test]
    fn a_return() {
        let job = Job::new(Jid::generate(None), Target::Glob("*".into()), vec![Call::new("a.b")], "me");
        let of = |len: usize| Return::new("m1".parse().unwrap(), vec![Outcome::success(&"x".repeat(len).into())]);
        let wrapping = of(1 << 16).size() - (1 << 16);
        up_to(95 << 20, |n| !result(&job, &of(n - wrapping))["return"].as_str().unwrap().starts_with("ERROR"));
    }
}
