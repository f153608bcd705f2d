//! A job and the ways in which it can end.

use std::fmt;
use std::num::NonZeroU64;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::event::Cause;
use crate::function::{parse_value, split_named};
use crate::id::Epoch;
use crate::target::Target;
use crate::{Jid, Map, MinionId, Packed, Value};

/// The most items of one return that a daemon unpacks. Each may be one byte on the link, and a hundred in memory.
const MAX_ITEMS: usize = 4 << 20;

/// What to run, and where. It is the same at every tier.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Job {
    pub jid: Jid,
    pub target: Target,
    /// One function, or several that run in order.
    pub calls: Vec<Call>,
    pub user: String,
    /// Whether the caller watches the output of commands as it appears.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub follow: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub metadata: Option<Value>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause: Option<Box<Cause>>,
    /// Its name in the schedule of the minion that started it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub schedule: Option<Box<str>>,
    /// Absent for root and the master's own user on its host.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub via: Option<Box<Via>>,
    /// The user's rules, which a Salt master leaves to its syndic to apply.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub limits: Option<Box<Value>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hold: Option<Box<Hold>>,
    /// The jobs of one batch have the same, by which their caller finds them after a restart.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub series: Option<Epoch>,
}

/// The job waits, until its deadline, for minions that it cannot reach.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hold {
    /// How long its caller waits for a minion to start it.
    pub timeout: Duration,
    /// It takes the place of the same user's held jobs of this name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
}

/// How a user came in.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Via {
    /// The backend, or `local` for an account of the master's host.
    pub eauth: String,
    /// An address, or `local:ACCOUNT`.
    pub from: String,
    /// A runner of theirs has sent the job, with the master's rights.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub by_runner: bool,
}

impl Job {
    pub fn new(jid: Jid, target: Target, calls: Vec<Call>, user: impl Into<String>) -> Self {
        let (metadata, cause, schedule, via, limits, hold, series) = Default::default();
        Self {
            jid,
            target,
            calls,
            user: user.into(),
            follow: false,
            metadata,
            cause,
            schedule,
            via,
            limits,
            hold,
            series,
        }
    }

    /// How many reactions in a row have led to it.
    pub fn depth(&self) -> u8 {
        self.cause.as_ref().map_or(0, |cause| cause.depth)
    }

    /// Salt's `fun`: a name, or a list of them.
    pub fn fun(&self) -> Value {
        self.one_or_list(|call| call.fun.as_str().into())
    }

    /// Salt's `arg`: a list of arguments, or a list of such lists.
    pub fn arg(&self) -> Value {
        self.one_or_list(if self.schedule.is_some() { Call::plain_arg } else { Call::arg })
    }

    /// Salt's `return`: one value, or a map from each function to its value.
    pub fn returned(&self, outcomes: &[Outcome]) -> Value {
        self.by_function(outcomes, |outcome| outcome.read_as_one_of(outcomes.len()).unwrap_or_else(Value::from))
    }

    /// One minion's result, as Salt's events and job cache show it.
    pub fn result(&self, outcomes: &[Outcome]) -> Map {
        let mut result = crate::map! {
            "return" => self.returned(outcomes),
            "retcode" => self.by_function(outcomes, |outcome| outcome.retcode.into()),
            "success" => self.by_function(outcomes, |outcome| (!outcome.failed).into()),
        };
        if let [outcome] = outcomes {
            result.extend(outcome.out.as_ref().map(|out| ("out".into(), out.into())));
        }
        result
    }

    /// One fact of the outcome, or for several functions a map from each to that fact.
    pub fn by_function(&self, outcomes: &[Outcome], fact: impl Fn(&Outcome) -> Value) -> Value {
        match (&self.calls[..], outcomes) {
            ([_], [outcome]) => fact(outcome),
            (calls, _) => {
                calls.iter().zip(outcomes).map(|(call, it)| (Value::from(&call.fun), fact(it))).collect::<Map>().into()
            }
        }
    }

    /// Roughly the bytes that it takes, for the limits of queues.
    pub fn size(&self) -> usize {
        let parts = [self.fun(), self.arg(), self.target.tgt(), self.metadata.clone().into()];
        self.user.len()
            + self.via.as_ref().map_or(0, |it| it.eauth.len() + it.from.len())
            + self.limits.as_deref().map_or(0, |it| Packed::new(it).size())
            + self.schedule.as_deref().map_or(0, str::len)
            + self.hold.as_ref().and_then(|it| it.name.as_deref()).map_or(0, str::len)
            + parts.iter().map(|part| Packed::new(part).size()).sum::<usize>()
    }

    pub fn masked(&self) -> Self {
        let calls = self.calls.iter().map(Call::masked).collect();
        Self { calls, metadata: self.metadata.as_ref().map(Value::masked), ..self.clone() }
    }

    fn one_or_list(&self, fact: impl Fn(&Call) -> Value) -> Value {
        match &self.calls[..] {
            [call] => fact(call),
            calls => calls.iter().map(fact).collect(),
        }
    }
}

/// One function with its arguments.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Call {
    pub fun: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub args: Vec<Value>,
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub kwargs: Map,
}

impl Call {
    pub fn new(fun: &str) -> Self {
        Self { fun: fun.to_owned(), ..Self::default() }
    }

    /// From Salt's list of arguments, in which `name=value` as text is a named one too.
    pub fn from_salt(fun: &str, arg: &[Value]) -> Self {
        let mut call = Self::new(fun);
        for item in arg {
            match (item, item.as_str().and_then(split_named)) {
                (Value::Map(named), _) if named.get("__kwarg__") == Some(&true.into()) => {
                    call.kwargs.extend(Map::clone(named));
                }
                (_, Some((name, text))) => _ = call.kwargs.insert(name.into(), parse_value(text)),
                _ => call.args.push(item.clone()),
            }
        }
        call.kwargs.shift_remove("__kwarg__");
        call
    }

    /// The arguments as Salt lists them: named ones last, in a map marked `__kwarg__`.
    pub fn arg(&self) -> Value {
        let mut list = self.args.clone();
        if !self.kwargs.is_empty() {
            let mut named = self.kwargs.clone();
            named.insert("__kwarg__".into(), true.into());
            list.push(named.into());
        }
        list.into()
    }

    /// As Salt lists those of a scheduled job or a runner: the map has no mark.
    pub fn plain_arg(&self) -> Value {
        self.args.iter().cloned().chain((!self.kwargs.is_empty()).then(|| self.kwargs.clone().into())).collect()
    }

    /// Whether the function hands its arguments on to other nodes, which may store them.
    pub fn is_for_the_fleet(&self) -> bool {
        ["event.", "mine.send", "publish."].iter().any(|start| self.fun.starts_with(start))
    }

    fn masked(&self) -> Self {
        Self {
            fun: self.fun.clone(),
            args: self.args.iter().map(Value::masked).collect(),
            kwargs: self.kwargs.iter().map(|(name, value)| (name.clone(), value.masked())).collect(),
        }
    }
}

/// How one call ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Outcome {
    pub value: Packed,
    #[serde(default, skip_serializing_if = "is_zero")]
    pub retcode: i32,
    /// The opposite of Salt's `success`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub failed: bool,
    /// The outputter that suits the value.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub out: Option<String>,
}

fn is_zero(number: &i32) -> bool {
    *number == 0
}

impl Outcome {
    pub fn success(value: &Value) -> Self {
        Self { value: Packed::new(value), retcode: 0, failed: false, out: None }
    }

    pub fn failure(retcode: i32, message: impl Into<String>) -> Self {
        Self { value: Packed::new(&message.into().into()), retcode, failed: true, out: Some("nested".into()) }
    }

    /// Its value, for a daemon that has it from a minion.
    pub fn read(&self) -> Result<Value, String> {
        self.read_as_one_of(1)
    }

    /// Its value, or in its place why that is not read.
    pub fn shown(&self) -> Value {
        self.read().unwrap_or_else(Value::from)
    }

    fn read_as_one_of(&self, count: usize) -> Result<Value, String> {
        let most = MAX_ITEMS / count;
        self.value.unpack_within(most).map_err(|_| format!("The return is not read: it has more than {most} items."))
    }
}

/// One minion's answer to a job: an outcome for each call.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Return {
    pub id: MinionId,
    /// Most jobs have one call, and every tier copies each return a few times.
    #[serde(with = "crate::few")]
    pub outcomes: SmallVec<[Outcome; 1]>,
    /// For how many microseconds it ran, if that was a millisecond or more. It goes no further than the minion's master.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    ran: Option<NonZeroU64>,
}

impl Return {
    pub fn new(id: MinionId, outcomes: Vec<Outcome>) -> Self {
        Self { id, outcomes: outcomes.into_iter().collect(), ran: None }
    }

    pub fn timed(self, ran: Option<Duration>) -> Self {
        let micros = ran.and_then(|it| u64::try_from(it.as_micros()).ok());
        Self { ran: micros.filter(|it| *it >= 1000).and_then(NonZeroU64::new), ..self }
    }

    pub fn ran(&self) -> Option<Duration> {
        self.ran.map(|micros| Duration::from_micros(micros.get()))
    }

    /// Whether any call has failed, or has a retcode.
    pub fn has_failed(&self) -> bool {
        self.outcomes.iter().any(|it| it.failed || it.retcode != 0)
    }

    /// Roughly the bytes that it takes, for the limits of queues.
    pub fn size(&self) -> usize {
        let outcome = |it: &Outcome| 64 + it.value.size() + it.out.as_ref().map_or(0, String::len);
        self.id.as_str().len() + self.outcomes.iter().map(outcome).sum::<usize>()
    }

    pub fn masked(&self) -> Self {
        let outcomes = self.outcomes.iter().map(|it| Outcome { value: it.value.masked(), ..it.clone() }).collect();
        Self { id: self.id.clone(), outcomes, ran: self.ran }
    }
}

/// Why a minion that was expected gave no return.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Silence {
    /// A list named it, and no master knows it.
    Unknown,
    /// Its link was down, so it never got the job.
    NotConnected,
    /// This syndic's link was down, so it never got the job.
    SyndicDown(MinionId),
    /// Its link went down after the job was sent.
    Lost,
    /// This syndic's link went down after the job was sent.
    SyndicLost(MinionId),
    /// It did not say within the timeout that it had started.
    NoResponse,
    /// This syndic did not say within the timeout that it had the job.
    SyndicSilent(MinionId),
    /// It gets the job when it can be reached, and has ended those that were held before.
    Held,
    /// The job was held for it until its deadline.
    Expired,
    /// The job was held for it until it was cancelled or replaced.
    Withdrawn,
}

impl Silence {
    /// Whether it is certain that the job did not run there.
    pub fn never_reached(&self) -> bool {
        matches!(self, Self::Unknown | Self::NotConnected | Self::SyndicDown(_) | Self::Expired | Self::Withdrawn)
    }

    /// One word for programs.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Unknown => "unknown",
            Self::NotConnected => "not_connected",
            Self::SyndicDown(_) => "syndic_down",
            Self::Lost => "lost",
            Self::SyndicLost(_) => "syndic_lost",
            Self::NoResponse => "no_response",
            Self::SyndicSilent(_) => "syndic_silent",
            Self::Held => "held",
            Self::Expired => "expired",
            Self::Withdrawn => "withdrawn",
        }
    }

    /// The whole line that stands in for a return.
    pub fn message(&self) -> String {
        format!("Minion did not return. [{self}]")
    }
}

impl fmt::Display for Silence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unknown => write!(f, "Not connected: no minion has this id"),
            Self::NotConnected => write!(f, "Not connected"),
            Self::SyndicDown(syndic) => write!(f, "Not connected: syndic {syndic} is down"),
            Self::Lost => write!(f, "Connection lost: the job may have run"),
            Self::SyndicLost(syndic) => write!(f, "Connection to syndic {syndic} lost: the job may have run"),
            Self::NoResponse => write!(f, "No response: the job may have run"),
            Self::SyndicSilent(syndic) => write!(f, "No response from syndic {syndic}: the job may have run"),
            Self::Held => write!(f, "Held: the job waits for it"),
            Self::Expired => write!(f, "Not delivered: the job's time ran out"),
            Self::Withdrawn => write!(f, "Not delivered: the job was cancelled or replaced"),
        }
    }
}

/// Which output of a command a followed line came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stream {
    Stdout,
    Stderr,
}

/// Lines that a running job has printed. They are shown live and never stored: the return holds them all.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Output {
    pub id: MinionId,
    pub stream: Stream,
    pub lines: Vec<String>,
    /// How many lines before these were left out because a link or the caller was too slow.
    #[serde(default)]
    pub skipped: u64,
}

#[cfg(test)]
mod limits {
    use super::*;
    use crate::testing::{at_limit, up_to};

    fn nulls(count: usize) -> Outcome {
        let bytes = [&[0xdd][..], &(count as u32).to_be_bytes(), &vec![0xc0; count]].concat();
        Outcome { value: Packed::parse(bytes.into()).unwrap(), ..Outcome::success(&Value::Null) }
    }

    #[test]
    fn the_items_of_a_return() {
        at_limit(4_194_304, "more than 4194304 items", |n| nulls(n).read());
        let calls = (0..64).map(|it| Call::new(&it.to_string())).collect();
        let job = Job::new(Jid::generate(None), Target::Glob("*".into()), calls, "me");
        up_to(4_194_304 / 64, |n| {
            let outcomes = [vec![nulls(n)], vec![nulls(0); 63]].concat();
            job.returned(&outcomes).get("0").unwrap().as_list().is_some()
        });
    }
}
