//! The course of one rollout. It has no sockets, disk or clock: it takes results and the time, and says what to do.

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use sylvite_common::{Jid, MinionId};

use super::spec::Terms;
use super::waves::Wave;

pub struct Rollout {
    pub plan: Plan,
    pub course: Course,
    /// One for each wave that has been sent. Only the last ever changes.
    pub tallies: Vec<Tally>,
    news: Vec<News>,
}

/// What is fixed at the start.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Plan {
    pub terms: Terms,
    pub waves: Vec<Wave>,
    /// How many minions may fail.
    pub budget: usize,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Course {
    pub status: Status,
    /// Why it is not running.
    pub reason: Option<String>,
    pub phase: Phase,
    /// The failures that had been when it was last resumed from a halt.
    forgiven: usize,
    /// Grows with each change.
    pub revision: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    #[default]
    Running,
    Paused,
    /// The budget is spent, and there are waves left.
    Halted,
    Done,
    /// The last wave went over the budget.
    Failed,
    Aborted,
}

/// Of the last wave that was sent.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    #[default]
    Over,
    Applying {
        since: SystemTime,
    },
    Checking {
        ids: Vec<MinionId>,
        attempts_made: u32,
        not_before: SystemTime,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Tally {
    pub jid: Jid,
    pub passed: usize,
    pub failed: BTreeMap<MinionId, String>,
    pub skipped: Vec<MinionId>,
}

/// How one job went on one minion.
#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    Passed,
    Failed(String),
    /// It certainly never had the job.
    Unreached(String),
}

pub type Verdicts = BTreeMap<MinionId, Verdict>;

#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    /// Choose a jid for this wave, and say so with [`Rollout::handle_sending`].
    Open(Wave),
    /// Once the rollout is stored, see to it that this job is sent exactly once, and gather its results.
    Apply {
        wave: Wave,
        jid: Jid,
        since: SystemTime,
    },
    Check {
        ids: Vec<MinionId>,
        not_before: SystemTime,
    },
    /// Until it is resumed or aborted.
    Rest,
    End,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum News {
    Started,
    /// With the wave's index.
    Sent(usize),
    Ended(usize),
    Resumed,
    Became(Status),
}

impl Status {
    pub fn name(self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::Paused => "paused",
            Self::Halted => "halted",
            Self::Done => "done",
            Self::Failed => "failed",
            Self::Aborted => "aborted",
        }
    }

    pub fn is_final(self) -> bool {
        matches!(self, Self::Done | Self::Failed | Self::Aborted)
    }
}

impl Rollout {
    pub fn start(plan: Plan) -> Self {
        Self { plan, course: Course::default(), tallies: Vec::new(), news: vec![News::Started] }
    }

    /// `None` if the parts do not fit together.
    pub fn restore(plan: Plan, course: Course, tallies: Vec<Tally>) -> Option<Self> {
        let fits = tallies.len() <= plan.waves.len() && (course.phase == Phase::Over || !tallies.is_empty());
        fits.then_some(Self { plan, course, tallies, news: Vec::new() })
    }

    /// A wave that is under way is seen through, paused or not.
    pub fn next(&self) -> Action {
        let wave = |index: usize| self.plan.waves.get(index).cloned();
        let action = match (&self.course.phase, self.course.status) {
            (_, status) if status.is_final() => None,
            (Phase::Over, Status::Running) => wave(self.tallies.len()).map(Action::Open),
            (Phase::Over, _) => Some(Action::Rest),
            (Phase::Applying { since }, _) => self.tallies.last().and_then(|tally| {
                Some(Action::Apply { wave: wave(self.tallies.len() - 1)?, jid: tally.jid.clone(), since: *since })
            }),
            (Phase::Checking { ids, not_before, .. }, _) => {
                Some(Action::Check { ids: ids.clone(), not_before: *not_before })
            }
        };
        action.unwrap_or(Action::End)
    }

    pub fn poll_news(&mut self) -> Vec<News> {
        std::mem::take(&mut self.news)
    }

    pub fn failures(&self) -> usize {
        self.tallies.iter().map(|it| it.failed.len()).sum()
    }

    pub fn passes(&self) -> usize {
        self.tallies.iter().map(|it| it.passed).sum()
    }

    /// Returns false if the wave is no longer to be sent.
    pub fn handle_sending(&mut self, jid: Jid, now: SystemTime) -> bool {
        let is_due = matches!(self.next(), Action::Open(_));
        if is_due {
            self.news.push(News::Sent(self.tallies.len()));
            self.tallies.push(Tally { jid, passed: 0, failed: BTreeMap::new(), skipped: Vec::new() });
            self.course.phase = Phase::Applying { since: now };
        }
        is_due
    }

    /// The master would not take the wave's job, so nobody has it.
    pub fn handle_refusal(&mut self, why: &str) {
        if matches!(self.next(), Action::Apply { .. }) {
            let reason = format!("wave {} could not be sent: {why}", self.tallies.len());
            self.tallies.pop();
            self.course.phase = Phase::Over;
            self.turn(Status::Paused, Some(reason));
        }
    }

    pub fn handle_results(&mut self, verdicts: Verdicts, now: SystemTime) {
        let (Action::Apply { .. }, Some(tally)) = (self.next(), self.tallies.last_mut()) else { return };
        let (terms, mut ids) = (&self.plan.terms, Vec::new());
        for (id, verdict) in verdicts {
            match verdict {
                Verdict::Passed => ids.push(id),
                Verdict::Unreached(_) if terms.skip_offline => tally.skipped.push(id),
                Verdict::Failed(why) | Verdict::Unreached(why) => _ = tally.failed.insert(id, why),
            }
        }
        if ids.is_empty() {
            self.end_wave();
        } else {
            self.course.phase = Phase::Checking { ids, attempts_made: 0, not_before: now + terms.soak };
        }
    }

    /// With no check to make, each has passed. Only those that fail are checked again.
    pub fn handle_checks(&mut self, verdicts: Verdicts, now: SystemTime) {
        let (Action::Check { .. }, Phase::Checking { attempts_made, .. }) = (self.next(), &self.course.phase) else {
            return;
        };
        let Some(tally) = self.tallies.last_mut() else { return };
        let (attempts_made, mut failed) = (attempts_made + 1, BTreeMap::new());
        for (id, verdict) in verdicts {
            match verdict {
                Verdict::Passed => tally.passed += 1,
                Verdict::Failed(why) | Verdict::Unreached(why) => _ = failed.insert(id, format!("check: {why}")),
            }
        }
        let (attempts, interval) =
            self.plan.terms.check.as_ref().map_or((1, Duration::ZERO), |it| (it.attempts, it.interval));
        if failed.is_empty() || attempts_made >= attempts {
            tally.failed.extend(failed);
            self.end_wave();
        } else {
            let ids = failed.into_keys().collect();
            self.course.phase = Phase::Checking { ids, attempts_made, not_before: now + interval };
        }
    }

    fn end_wave(&mut self) {
        let (number, failures) = (self.tallies.len(), self.failures().saturating_sub(self.course.forgiven));
        self.course.phase = Phase::Over;
        self.news.push(News::Ended(number - 1));
        let fault = if failures > self.plan.budget {
            Some(format!("{failures} failed, and the budget is {}", self.plan.budget))
        } else {
            // Otherwise the next wave would go out with no canary.
            (self.passes() == 0).then(|| "no minion has passed yet".to_owned())
        };
        match (fault, number == self.plan.waves.len()) {
            (None, true) => self.turn(Status::Done, None),
            (fault @ Some(_), is_last) => self.turn(if is_last { Status::Failed } else { Status::Halted }, fault),
            (None, false) if self.plan.waves[number - 1].hold && self.course.status == Status::Running => {
                self.turn(Status::Paused, Some(format!("held after wave {number}")));
            }
            (None, false) => {}
        }
    }

    pub fn pause(&mut self, user: &str) -> Result<(), String> {
        self.must_be(self.course.status == Status::Running)?;
        self.turn(Status::Paused, Some(format!("paused by {user}")));
        Ok(())
    }

    /// After a halt, the budget begins anew.
    pub fn resume(&mut self) -> Result<(), String> {
        self.must_be(matches!(self.course.status, Status::Paused | Status::Halted))?;
        if self.course.status == Status::Halted {
            self.course.forgiven = self.failures();
        }
        (self.course.status, self.course.reason) = (Status::Running, None);
        self.news.push(News::Resumed);
        Ok(())
    }

    pub fn abort(&mut self, user: &str) -> Result<(), String> {
        self.must_be(!self.course.status.is_final())?;
        self.turn(Status::Aborted, Some(format!("aborted by {user}")));
        Ok(())
    }

    fn must_be(&self, is_possible: bool) -> Result<(), String> {
        if is_possible { Ok(()) } else { Err(format!("its status is {}", self.course.status.name())) }
    }

    fn turn(&mut self, status: Status, reason: Option<String>) {
        (self.course.status, self.course.reason) = (status, reason);
        self.news.push(News::Became(status));
    }
}
