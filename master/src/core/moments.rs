//! Moments of the latest jobs that the journal does not have, for traces. They are on the journal's clock.

use std::collections::VecDeque;

use jiff::Timestamp;
use sylvite_common::{Jid, MinionId};

/// A job takes three, and one for each branch.
const REMEMBERED: usize = 16_384;

#[derive(Clone, PartialEq)]
pub(crate) enum Moment {
    TakenUp,
    Sent,
    /// This syndic has said that it has the job.
    Confirmed(MinionId),
    /// Nobody is awaited any more.
    Closed,
}

#[derive(Default)]
pub(crate) struct Moments(VecDeque<(Jid, Moment, Timestamp)>);

impl Moments {
    pub(super) fn note(&mut self, jid: &Jid, moment: Moment, at: Timestamp) {
        (self.0.len() == REMEMBERED).then(|| self.0.pop_front());
        self.0.push_back((jid.clone(), moment, at));
    }

    pub fn of(&self, jid: &Jid) -> Vec<(Moment, Timestamp)> {
        self.0.iter().filter(|it| it.0 == *jid).map(|it| (it.1.clone(), it.2)).collect()
    }
}
