//! What a command asks of a master. A connection carries one request and its replies.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use sylvite_common::event::Event;
use sylvite_common::id::Epoch;
use sylvite_common::job::{Call, Outcome, Output, Return, Silence};
use sylvite_common::target::Target;
use sylvite_common::{Jid, Map, MinionId, Value};

use super::{Denial, Diagnosis, Pass, Session};
use crate::link::Terms;

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Request {
    /// Answered by [`Reply::Job`]s, the last of which is [`Progress::Done`].
    Publish(Publish),
    /// Goes on with a `Publish` whose connection was lost, and is answered in the same way.
    Resume { publish: Publish, jids: Vec<Jid>, left: Vec<MinionId> },
    /// Answered by [`Reply::Minions`].
    Preview(Target),
    /// Calls a runner, which is interrupted if the caller hangs up. Answered by [`Reply::Ran`].
    Run { call: Call, timeout: Option<Duration>, sudo_user: Option<String> },
    /// Calls a runner, and does not wait for it. Answered by [`Progress::Published`].
    Start { call: Call, timeout: Option<Duration>, sudo_user: Option<String> },
    /// Answered by [`Reply::Subscribed`], then by [`Reply::Events`] for ever. Without a cursor, they start now.
    Events { after: Option<u64> },
    /// Answered by [`Reply::Tree`].
    Tree,
    /// Answered by [`Reply::Diagnosis`].
    Doctor { id: MinionId, within: Duration },
    /// Answered by [`Reply::Trace`].
    Trace { jid: Jid, within: Duration },
    /// A part of what the web console shows. It changes nothing, and is answered by [`Reply::View`].
    View { name: String, query: Vec<(String, String)> },
    /// Every key of this master, and those that wait in any region. Answered by [`Reply::Keys`].
    ListKeys,
    /// Answered by [`Reply::Keys`] with those that were changed, as they were before.
    ChangeKeys { action: KeyAction, keys: Vec<Key> },
    /// Lets the ids that match these globs speak Salt's wire again. Answered by [`Reply::Minions`].
    ForgetLinks(Vec<String>),
    /// A syndic has a link to one of its `masters`, the one at `place`. After [`Reply::Subscribed`], the socket carries that link's frames.
    Uplink { terms: Terms, masters: Vec<String>, place: usize },
    /// Answered by [`Reply::Leader`].
    Leader,
    /// Answered by [`Reply::Done`] when the master has let go of its store. It starts again when the caller hangs up.
    Pause,
    /// Goes before another request, which then has this person's rights and no others. It is not answered.
    As(Pass),
    /// Gives a token for the password of the [`Pass`]. Answered by [`Reply::Session`].
    Login { lifetime: Option<Duration> },
    /// Answered by [`Reply::Session`].
    WhoAmI,
    /// Revokes the token of the [`Pass`]. Answered by [`Reply::Done`].
    Logout,
    /// Calls a wheel function. Answered by [`Reply::Ran`], or without `wait` by [`Progress::Published`].
    Wheel { call: Call, wait: bool },
    /// Fires `salt/netapi/hook`, with `/PATH` if there is one. Answered by [`Reply::Done`] when the disk has it.
    Hook { path: String, data: Map },
    /// Has the audit trail record what the API refused by itself. Answered by [`Reply::Done`].
    Refused { what: String, why: String },
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reply {
    /// The request failed, and why. Nothing follows.
    Error(String),
    Job(Progress),
    Minions(Vec<MinionId>),
    Ran {
        jid: Jid,
        outcome: Outcome,
    },
    Subscribed,
    /// Each with the cursor that comes after it.
    Events(Vec<(u64, Event)>),
    Tree(Tree),
    Diagnosis(Diagnosis),
    Trace(Box<super::Trace>),
    Keys(KeyReport),
    View(Value),
    /// The request was not allowed. Nothing follows.
    Denied(Denial),
    Session(Session),
    /// The master that leads the cluster, unless it is the one that was asked.
    Leader(Option<String>),
    Done,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Publish {
    pub target: Target,
    pub calls: Vec<Call>,
    /// How long a minion has to start the job. One that has started is waited for as long as its link is up.
    pub timeout: Duration,
    /// Whether to stay for the returns.
    pub wait: bool,
    pub follow: bool,
    /// Run on this many of the connected matches, chosen at random.
    pub subset: Option<usize>,
    pub batch: Option<Batch>,
    pub metadata: Option<Value>,
    /// Who became root to send this. It is recorded as `sudo_NAME`, and grants nothing; `sudo_acl` may limit it.
    pub sudo_user: Option<String>,
    #[serde(default)]
    pub hold: Option<Holding>,
    /// Names a batch, so that it can be resumed.
    #[serde(default)]
    pub series: Option<Epoch>,
}

/// Has a job wait for the minions that it cannot reach.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Holding {
    pub within: Duration,
    /// It takes the place of the same user's held jobs of this name.
    pub name: Option<String>,
}

/// The account at the other end of a daemon's socket, by the kernel's word.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Account {
    pub name: String,
    /// Root, or the master's own user.
    pub is_operator: bool,
}

impl Publish {
    pub fn new(target: Target, calls: Vec<Call>, timeout: Duration) -> Self {
        let (subset, batch, metadata, sudo_user, hold, series) = Default::default();
        Self { target, calls, timeout, wait: true, follow: false, subset, batch, metadata, sudo_user, hold, series }
    }
}

/// Runs a job on a few minions at a time.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Batch {
    pub size: BatchSize,
    /// How long a place stays empty after its minion has returned.
    pub wait: Duration,
    /// Only a job that matches at least this many minions is run in batches.
    pub from: usize,
    /// Start no more minions once one has failed.
    pub failhard: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum BatchSize {
    Count(usize),
    Percent(f64),
}

/// The course of a job. Every minion that is expected and not dropped ends in `Returns` or `Missing`, once.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Progress {
    /// These minions should answer too. `region` is the syndic below this master that they are behind.
    Expected {
        region: Option<MinionId>,
        ids: Vec<MinionId>,
    },
    /// The job is on its way. This follows the first `Expected`s, and never comes if nothing matched.
    Published(Jid),
    /// In place of `Published`, for a batch: the next job is on its way to these minions.
    Wave {
        jid: Jid,
        ids: Vec<MinionId>,
    },
    /// These minions are no longer expected: they do not match after all, or the batch stopped before them.
    Dropped(Vec<MinionId>),
    Output(Output),
    Returns(Vec<Return>),
    Missing {
        ids: Vec<MinionId>,
        why: Silence,
    },
    Done,
}

/// A master with everything below it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tree {
    /// Its own minions, in order.
    pub minions: Vec<Leaf>,
    pub branches: Vec<Branch>,
    /// How many keys wait to be accepted.
    pub waiting_keys: usize,
    /// Entries of its journal that the master above has yet to acknowledge; unknown while it cannot be asked.
    pub backlog: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Leaf {
    pub id: MinionId,
    /// Whether a job would reach it from the master that was asked.
    pub connected: bool,
    /// Whether it speaks Salt's wire with its master.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub classic: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Branch {
    pub syndic: MinionId,
    pub connected: bool,
    /// Whether a hop at or below the syndic is Salt's wire, so that there may be minions that nobody here knows.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub inexact: bool,
    pub round_trip: Option<Duration>,
    /// Ids that the syndic claims and may not have, each with the reason.
    pub refused: Vec<(MinionId, String)>,
    /// The syndic's own report, or the census where it gives none.
    pub tree: Tree,
}

/// One file in a master's `pki_dir`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Key {
    pub state: KeyState,
    pub id: MinionId,
    /// The syndics on the way to the master that has it; empty for the master that was asked.
    pub region: Vec<MinionId>,
    /// A change applies only if the file still holds this, so the key that was looked at is the one that is accepted.
    pub pem: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum KeyState {
    Accepted,
    Pending,
    Rejected,
    /// A second key that was shown for an id that has one.
    Denied,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum KeyAction {
    Accept,
    Reject,
    Delete,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct KeyReport {
    pub keys: Vec<Key>,
    /// Regions that could not be asked and keys that could not be changed, each as a sentence.
    pub problems: Vec<String>,
}

impl std::str::FromStr for BatchSize {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let size = if text.contains('%') {
            text.trim_matches('%').parse().ok().filter(|it: &f64| *it > 0.0 && it.is_finite()).map(Self::Percent)
        } else {
            text.parse().ok().filter(|&count| count > 0).map(Self::Count)
        };
        size.ok_or_else(|| "it must be a count such as 3 or a share such as 10%, and above zero".into())
    }
}

impl KeyState {
    pub const ALL: [Self; 4] = [Self::Accepted, Self::Pending, Self::Rejected, Self::Denied];

    /// The folder in `pki_dir`, which is also the name in `salt-key`'s output.
    pub fn folder(self) -> &'static str {
        match self {
            Self::Accepted => "minions",
            Self::Pending => "minions_pre",
            Self::Rejected => "minions_rejected",
            Self::Denied => "minions_denied",
        }
    }
}

impl Key {
    /// `east/web9` for a key in a region, and otherwise the id.
    pub fn qualified_name(&self) -> String {
        self.region.iter().chain([&self.id]).map(MinionId::as_str).collect::<Vec<_>>().join("/")
    }
}
