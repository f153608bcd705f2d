//! A caller's job: check it, choose its minions, send it and follow it.

mod asking;
mod batch;
mod resume;
mod watch;

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

pub(crate) use asking::{Asking, Said};
use batch::Pacer;
use sylvite_common::entry::Origin;
use sylvite_common::job::{Hold, Job, Silence};
use sylvite_common::target::{Matcher, Target};
use sylvite_common::{Jid, MinionId, Value};
use sylvite_modules::orchestration::{Answer, Answers};
use sylvite_topology::{Route, Selection};
use sylvite_transport::link::{Time, encode_job};
use sylvite_transport::local::{Progress, Publish};
use watch::Watch;

use crate::core::{Audience, Launch, Launched, Note, Sink, mailbox};
use crate::master::{Asker, Master};
use crate::{audit, survey};

const TIMEOUTS: std::ops::RangeInclusive<Duration> = Duration::from_millis(100)..=Duration::from_secs(30 * 86_400);

const MAX_HOLD: Duration = Duration::from_secs(30 * 86_400);
const MAX_HOLD_NAME: usize = 200;

/// A job, or a batch of them, as its caller sees it. Dropping it stops a batch, and leaves running jobs alone.
pub(crate) struct Run {
    /// Goes before whatever the job has to say.
    first: VecDeque<Progress>,
    rest: Rest,
    /// Listed ids that nobody has, unless a branch that cannot list its minions turns out to.
    unclaimed: Vec<MinionId>,
}

enum Rest {
    Nothing,
    Job(Watch),
    Batch(Box<Pacer>),
    Resumed(Box<resume::Resumed>),
}

/// A request that has been checked.
struct Order {
    master: Arc<Master>,
    who: Asker,
    request: Publish,
    matcher: Matcher,
}

impl Run {
    pub async fn start(master: &Arc<Master>, who: Asker, request: Publish) -> Result<Self, String> {
        Self::start_within(master, who, request, None).await
    }

    /// `only` has the minions that the user's rules were held against. No other runs it, whatever changes meanwhile.
    pub async fn start_within(
        master: &Arc<Master>,
        who: Asker,
        mut request: Publish,
        mut only: Option<Vec<MinionId>>,
    ) -> Result<Self, String> {
        check(master, &who, &request)?;
        let matcher;
        (request.target, matcher) = resolve(master, &request.target)?;
        let order = Order { master: master.clone(), who, request, matcher };
        let mut run = Self { first: VecDeque::new(), rest: Rest::Nothing, unclaimed: Vec::new() };
        if order.request.subset.is_some() || order.request.batch.is_some() {
            let selection = order.selection(only.as_deref());
            let ids = survey::matches(master, &order.request.target, selection, survey::PATIENCE).await;
            only = Some(order.subset(ids));
        }
        let batch = order.request.batch.clone().map(|batch| (batch, order.route(only.as_deref())));
        match batch.filter(|(batch, route)| route.ids().len() >= batch.from.max(1)) {
            Some((batch, route)) => {
                run.expect(&order, &route);
                run.rest = Rest::Batch(Box::new(Pacer::new(order, batch, route.ids())));
            }
            None => run.send(&order, only.as_deref()).await?,
        }
        Ok(run)
    }

    async fn send(&mut self, order: &Order, only: Option<&[MinionId]>) -> Result<(), String> {
        let (sink, inbox) = mailbox();
        let Some((jid, launched)) = order.launch(only, order.request.wait.then_some(sink))? else { return Ok(()) };
        let unknown = self.expect(order, &launched.route);
        self.first.insert(self.first.len() - usize::from(unknown), Progress::Published(jid));
        if order.request.hold.is_some() {
            // Its caller is about to be told that it is held.
            order
                .master
                .journal
                .commit(launched.seq)
                .await
                .map_err(|error| format!("the job may not be held: {error}"))?;
        }
        if order.request.wait {
            self.rest = Rest::Job(Watch::new(order.master.journal.clone(), inbox));
            return Ok(());
        }
        // The caller leaves with nothing but the jid, which has to be good after a crash.
        self.first.retain(|progress| !matches!(progress, Progress::Missing { .. }));
        order.master.journal.commit(launched.seq).await.map_err(|error| format!("the job may not run: {error}"))
    }

    /// Names everyone who should answer. Returns whether a `Missing` follows, for listed ids that nobody has.
    fn expect(&mut self, order: &Order, route: &Route) -> bool {
        let expected = |(region, ids): (Option<&MinionId>, &[MinionId])| Progress::Expected {
            region: region.cloned(),
            ids: ids.to_vec(),
        };
        self.first.extend(route.by_region().map(expected));
        self.unclaimed = order.unknown();
        let is_known_now = !route.is_open_ended || order.request.batch.is_some();
        is_known_now && self.report_unclaimed()
    }

    fn report_unclaimed(&mut self) -> bool {
        let ids = std::mem::take(&mut self.unclaimed);
        let any = !ids.is_empty();
        if any {
            let expected = Progress::Expected { region: None, ids: ids.clone() };
            self.first.extend([expected, Progress::Missing { ids, why: Silence::Unknown }]);
        }
        any
    }

    /// Ends with [`Progress::Done`].
    pub async fn next(&mut self) -> Result<Progress, String> {
        loop {
            let progress = match (self.first.pop_front(), &mut self.rest) {
                (Some(progress), _) => return Ok(progress),
                (None, Rest::Nothing) => return Ok(Progress::Done),
                (None, Rest::Job(watch)) => watch.next().await?,
                (None, Rest::Batch(pacer)) => pacer.next().await?,
                (None, Rest::Resumed(resumed)) => match resumed.next().await? {
                    Some(progress) => progress,
                    None => {
                        let Rest::Resumed(resumed) = std::mem::replace(&mut self.rest, Rest::Nothing) else { continue };
                        self.go_on_after(*resumed);
                        continue;
                    }
                },
            };
            match &progress {
                Progress::Expected { ids, .. } => self.unclaimed.retain(|id| !ids.contains(id)),
                Progress::Done if self.report_unclaimed() => {
                    self.rest = Rest::Nothing;
                    continue;
                }
                _ => {}
            }
            return Ok(progress);
        }
    }
}

/// Runs a job of one function, until every minion is accounted for.
pub(crate) async fn gather(master: &Arc<Master>, who: Asker, request: Publish) -> Result<Answers, String> {
    let (mut run, mut answers) = (Run::start(master, who, request).await?, Answers::new());
    let (mut only_jid, mut jids) = (None, HashMap::new());
    loop {
        let outcomes: Vec<_> = match run.next().await? {
            Progress::Returns(all) => {
                all.into_iter().filter_map(|mut it| Some((it.id, Ok(it.outcomes.pop()?)))).collect()
            }
            Progress::Missing { ids, why } => ids.into_iter().map(|id| (id, Err(why.clone()))).collect(),
            Progress::Published(jid) => {
                only_jid = Some(jid);
                continue;
            }
            Progress::Wave { jid, ids } => {
                jids.extend(ids.into_iter().map(|id| (id, jid.clone())));
                continue;
            }
            Progress::Done => return Ok(answers),
            _ => continue,
        };
        for (id, outcome) in outcomes {
            let jid = jids.remove(&id).or_else(|| only_jid.clone());
            answers.insert(id, Answer { jid, outcome });
        }
    }
}

/// Sends one job under a jid that is already on record, for a caller who reads the journal. Returns false if it matches
/// nobody.
pub(crate) fn send_as(master: &Arc<Master>, who: Asker, mut request: Publish, jid: Jid) -> Result<bool, String> {
    check(master, &who, &request)?;
    let matcher;
    (request.target, matcher) = resolve(master, &request.target)?;
    Ok(Order { master: master.clone(), who, request, matcher }.launch_as(jid, None, None)?.is_some())
}

/// The minions that a job with this target would be for.
pub(crate) async fn preview(master: &Master, target: &Target) -> Result<Vec<MinionId>, String> {
    let (target, matcher) = resolve(master, target)?;
    Ok(survey::matches(master, &target, Selection { matcher: &matcher, above: &[], only: None }, survey::PATIENCE)
        .await)
}

fn resolve(master: &Master, target: &Target) -> Result<(Target, Matcher), String> {
    let target = target.expand(&master.config().nodegroups).map_err(|error| error.to_string())?;
    let matcher = target.compile().map_err(|error| error.to_string())?;
    Ok((target, matcher))
}

fn check(master: &Master, who: &Asker, request: &Publish) -> Result<(), String> {
    if let Some(why) = master.barred(&who.user, &request.calls) {
        return Err(master.deny(who, audit::asked("job", &request.calls, Some(&request.target)), why).to_string());
    }
    if request.batch.is_some() && !request.wait {
        return Err("a batch is paced while its caller waits, so it cannot be asynchronous".into());
    }
    let Some(hold) = &request.hold else { return Ok(()) };
    let has_secret = |value: &Value| value.masked() != *value;
    Err(match hold {
        _ if request.batch.is_some() || request.subset.is_some() => {
            "a job for a batch or a subset cannot be held".into()
        }
        _ if hold.within > MAX_HOLD => format!("a job is held for at most {} days", MAX_HOLD.as_secs() / 86_400),
        _ if hold.name.as_ref().is_some_and(|it| it.len() > MAX_HOLD_NAME) => {
            format!("the name of a held job has at most {MAX_HOLD_NAME} bytes")
        }
        _ if request.calls.iter().any(|call| has_secret(&call.arg())) => {
            "a job with a secret cannot be held, since it would be stored".into()
        }
        _ => return Ok(()),
    })
}

impl Order {
    fn selection<'a>(&'a self, only: Option<&'a [MinionId]>) -> Selection<'a> {
        Selection { matcher: &self.matcher, above: &[], only }
    }

    fn route(&self, only: Option<&[MinionId]>) -> Route {
        self.master.with(|core| core.census.route(self.selection(only)))
    }

    /// Sends one job. Returns `None` if it matches nobody.
    fn launch(&self, only: Option<&[MinionId]>, sink: Option<Sink<Note>>) -> Result<Option<(Jid, Launched)>, String> {
        self.launch_as(self.master.with(|core| core.new_jid()), only, sink)
    }

    fn launch_as(
        &self,
        jid: Jid,
        only: Option<&[MinionId]>,
        sink: Option<Sink<Note>>,
    ) -> Result<Option<(Jid, Launched)>, String> {
        let Publish { target, calls, timeout, follow, metadata, hold, series, .. } = self.request.clone();
        let timeout = nearest_timeout(timeout);
        let deadline = Time::now() + hold.as_ref().map_or(timeout, |it| it.within);
        let hold = hold.map(|it| Box::new(Hold { timeout, name: it.name }));
        let Asker { user, cause, via, .. } = self.who.clone();
        let job = Job { follow, metadata, cause, via, hold, series, ..Job::new(jid.clone(), target, calls, user) };
        let body = encode_job(&job).map_err(|error| error.to_string())?;
        let launched = self.master.launch(Launch {
            job: Arc::new(job),
            body,
            selection: self.selection(only),
            deadline,
            origin: Origin::Here,
            audience: sink.map_or(Audience::Nobody, Audience::Caller),
        })?;
        Ok(launched.map(|launched| (jid, launched)))
    }

    /// Some of the connected matches; if there are none, some of the others, so that the caller learns why.
    fn subset(&self, matches: Vec<MinionId>) -> Vec<MinionId> {
        let Some(count) = self.request.subset else { return matches };
        let (up, down) = self.by_presence(matches);
        fastrand::choose_multiple(if up.is_empty() { down } else { up }, count.min(1 << 24))
    }

    /// Those that are connected, and those that are not.
    fn by_presence(&self, ids: Vec<MinionId>) -> (Vec<MinionId>, Vec<MinionId>) {
        self.master.with(|core| {
            ids.into_iter().partition(|id| core.census.member(id.as_str()).is_some_and(|member| member.connected))
        })
    }

    fn unknown(&self) -> Vec<MinionId> {
        let (Target::List(listed), None) = (&self.request.target, self.request.subset) else { return Vec::new() };
        let mut unknown: Vec<MinionId> = self.master.with(|core| {
            listed.iter().filter(|id| core.census.member(id).is_none()).filter_map(|id| id.parse().ok()).collect()
        });
        unknown.sort_unstable();
        unknown.dedup();
        unknown
    }
}

fn nearest_timeout(asked: Duration) -> Duration {
    asked.clamp(*TIMEOUTS.start(), *TIMEOUTS.end())
}

#[cfg(test)]
mod limits {

    use super::*;

    #[test]
    fn a_timeout() {
        let (used, days) =
            (|millis| nearest_timeout(Duration::from_millis(millis)).as_millis() as u64, 30 * 86_400_000);
        assert_eq!([99, 100, 101, days - 1, days, days + 1].map(used), [100, 100, 101, days - 1, days, days]);
    }
}
