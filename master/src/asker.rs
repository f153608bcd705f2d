//! On whose behalf work is done.

use std::sync::Arc;

use sylvite_common::event::{Cause, Event};
use sylvite_common::job::{Job, Via};
use sylvite_common::{Map, MinionId, map};

use crate::access::Rights;

/// On whose behalf a job or a runner is started.
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub(crate) struct Asker {
    pub user: String,
    pub cause: Option<Box<Cause>>,
    #[serde(default)]
    pub via: Option<Box<Via>>,
    /// They limit what a runner shows this user. What it does, it does with the master's rights.
    #[serde(skip)]
    pub rights: Option<Arc<Rights>>,
}

impl Asker {
    pub fn user(name: impl Into<String>) -> Self {
        Self { user: name.into(), ..Self::default() }
    }

    /// Who it is and from where, for the audit trail.
    pub fn described(&self) -> Map {
        let mut described = map! { "user" => &self.user };
        described.extend(match (&self.via, &self.cause) {
            (Some(via), _) => map! { "eauth" => &via.eauth, "from" => &via.from },
            (None, Some(cause)) => map! { "from" => "reactor", "cause" => &**cause },
            (None, None) => map! { "from" => if self.user.starts_with("peer:") { "minion" } else { "local" } },
        });
        described
    }

    /// Themselves, and not by a runner.
    pub fn has_sent(&self, job: &Job) -> bool {
        job.via.as_ref().is_some_and(|via| !via.by_runner && self.is(Some(&job.user), Some(&via.eauth)))
    }

    /// One name in two backends may be two people.
    pub fn is(&self, user: Option<&str>, eauth: Option<&str>) -> bool {
        user == Some(&self.user) && eauth == self.via.as_ref().map(|it| it.eauth.as_str())
    }

    /// With a `depth`, the minion asks in the course of a reaction.
    pub fn peer(id: &MinionId, depth: u8) -> Self {
        let (tag, stamp, reactor) = Default::default();
        let cause = (depth > 0).then(|| Cause { tag, stamp, minion: Some(id.clone()), reactor, depth }.into());
        Self { cause, ..Self::user(format!("peer:{id}")) }
    }

    /// An event of this work, by which the reactor can tell a loop.
    pub fn event(&self, tag: impl Into<String>, data: Map) -> Event {
        Event { depth: self.cause.as_ref().map_or(0, |cause| cause.depth), ..crate::events::now(tag, data) }
    }
}
