//! What a master's journal holds, and what travels up a link until it is acknowledged.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::event::Event;
use crate::job::{Job, Return, Silence};
use crate::{Jid, MinionId};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Entry {
    Job(JobEntry),
    Returns {
        jid: Jid,
        returns: Vec<Return>,
    },
    Missing {
        jid: Jid,
        ids: Vec<MinionId>,
        why: Silence,
    },
    /// These minions were expected, and turned out not to match.
    Dropped {
        jid: Jid,
        ids: Vec<MinionId>,
    },
    Event {
        event: Event,
        /// The minion that it tells of; `None` for an event of a master's own.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        minion: Option<MinionId>,
        /// On a link, the entry's number in the sender's journal, by which a repeat is known.
        #[serde(default)]
        serial: u64,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct JobEntry {
    pub job: Arc<Job>,
    pub origin: Origin,
    /// Who was expected to answer when the job was sent.
    pub minions: Vec<MinionId>,
    /// The syndics that it was sent to.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub syndics: Vec<MinionId>,
}

/// Where a job was made, seen from the master that records it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    Here,
    Above,
    /// At a master below this one.
    Below,
    /// By `salt-call` on the one minion that runs it.
    Minion,
}

impl Entry {
    pub fn jid(&self) -> Option<&Jid> {
        match self {
            Self::Job(entry) => Some(&entry.job.jid),
            Self::Returns { jid, .. } | Self::Missing { jid, .. } | Self::Dropped { jid, .. } => Some(jid),
            Self::Event { .. } => None,
        }
    }

    /// How many sequence numbers it takes in a journal: one for each return, so that returns can be stored together
    /// and still be read from any one of them.
    pub fn count(&self) -> u64 {
        match self {
            Self::Returns { returns, .. } => returns.len().max(1) as u64,
            _ => 1,
        }
    }

    /// Roughly the bytes that it takes, for the limits of queues.
    pub fn size(&self) -> usize {
        let of_ids = |ids: &[MinionId]| ids.iter().map(|id| 16 + id.as_str().len()).sum::<usize>();
        128 + match self {
            Self::Job(entry) => entry.job.size() + of_ids(&entry.minions),
            Self::Returns { returns, .. } => returns.iter().map(Return::size).sum(),
            Self::Missing { ids, .. } | Self::Dropped { ids, .. } => of_ids(ids),
            Self::Event { event, .. } => event.tag.len() + event.data.size(),
        }
    }

    /// As the master above gets it.
    pub fn untimed(&self) -> Self {
        let Self::Returns { jid, returns } = self else { return self.clone() };
        Self::Returns { jid: jid.clone(), returns: returns.iter().map(|it| it.clone().timed(None)).collect() }
    }

    pub fn masked(&self) -> Self {
        match self {
            Self::Job(entry) => Self::Job(JobEntry { job: Arc::new(entry.job.masked()), ..entry.clone() }),
            Self::Returns { jid, returns } => {
                Self::Returns { jid: jid.clone(), returns: returns.iter().map(Return::masked).collect() }
            }
            Self::Missing { .. } | Self::Dropped { .. } => self.clone(),
            Self::Event { event, minion, serial } => {
                Self::Event { event: event.masked(), minion: minion.clone(), serial: *serial }
            }
        }
    }
}
