//! One job's place in time.

use std::hash::{DefaultHasher, Hash, Hasher};

use jiff::fmt::strtime;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use sylvite_common::job::Call;
use sylvite_common::{Map, map};

use super::GRACE;
use crate::clock::{Now, shifted};
use crate::definition::Definition;
use crate::moment::Moment;
use crate::rhythm::{Rhythm, first_after};

const SECOND: SignedDuration = SignedDuration::from_secs(1);

/// A clock that goes back further than this was wrong, and jobs do not wait for it to catch up.
const MAX_SETBACK: SignedDuration = SignedDuration::from_hours(3);

/// One write covers all the runs of a job within this.
const COVER: SignedDuration = SignedDuration::from_mins(15);

pub(super) struct Slot {
    /// The job and its node.
    label: String,
    pub definition: Definition,
    pub mark: Mark,
    /// For an interval: the uptime at which this one began.
    since: SignedDuration,
    /// For an interval: about when this one began. It only picks the splay.
    round: Timestamp,
    /// Times on the clock up to this have been dealt with.
    cursor: Timestamp,
    /// The time on the clock that it last ran for.
    done: Option<Timestamp>,
    /// As `cursor`, for the times that were added by hand.
    extra_cursor: Timestamp,
    /// When a run that `skip_during_range` held back is made up for.
    owed: Option<Timestamp>,
    is_starting: bool,
    last_run: Option<Timestamp>,
    skipped: Option<(&'static str, Timestamp)>,
}

/// The job has got to `done`, and may have run as late as `until` without another write.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Mark {
    rhythm: String,
    /// Both are microseconds since 1970.
    done: i64,
    until: i64,
}

impl Slot {
    pub fn new(label: String, definition: Definition, stored: Option<&Mark>, now: &Now) -> Self {
        let stored = stored.filter(|mark| mark.rhythm == definition.signature);
        let done = stored
            .and_then(|it| Timestamp::from_microsecond(now.wall.as_microsecond().min(it.until).max(it.done)).ok());
        let began = done.map_or(now.wall, |done| done.min(now.wall));
        Self {
            label,
            mark: stored.cloned().unwrap_or_else(|| Mark::at(now.wall, &definition, now)),
            since: now.uptime - now.wall.duration_since(began),
            round: began,
            cursor: began,
            done,
            extra_cursor: now.wall,
            owed: None,
            is_starting: definition.runs_on_start && definition.is_enabled,
            last_run: None,
            skipped: None,
            definition,
        }
    }

    /// What passed while it was disabled is not made up for.
    pub fn redefine(self, definition: Definition, now: &Now) -> Self {
        if definition.signature != self.definition.signature {
            Self::new(self.label, definition, None, now)
        } else if definition.is_enabled && !self.definition.is_enabled {
            let (done, last_run) = (self.done, self.last_run);
            Self { done, last_run, is_starting: false, ..Self::new(self.label, definition, None, now) }
        } else {
            Self { definition, ..self }
        }
    }

    pub fn poll(&mut self, now: &Now, running: impl FnOnce() -> usize) -> Option<Call> {
        if !self.definition.is_enabled {
            return None;
        }
        let (turn, is_extra) = (self.take_turn(now), self.take_extra(now));
        let is_skipped = turn.is_some_and(|time| self.is_left_out(time, now));
        let hindrance = match std::mem::take(&mut self.is_starting) {
            true => None,
            false if turn.is_none() && !is_extra => return None,
            false => self.hindrance(now, is_skipped && !is_extra),
        };
        let mut call = self.definition.call.clone();
        if let Some((reason, may_stand_in)) = hindrance {
            self.skip(reason, now);
            call.fun = self.definition.skip_function.clone().filter(|_| may_stand_in)?;
        }
        let call = self.admit(call, now, running)?;
        if let Some(time) = turn {
            self.done = Some(time);
            if !(self.mark.done..=self.mark.until).contains(&time.as_microsecond()) {
                self.mark = Mark::at(time, &self.definition, now);
            }
        }
        Some(call)
    }

    pub fn admit(&mut self, call: Call, now: &Now, running: impl FnOnce() -> usize) -> Option<Call> {
        if self.definition.max_running.is_some_and(|most| running() >= most) {
            self.skip("maxrunning", now);
        } else if self.definition.is_dry {
            self.skip("dry_run", now);
        } else {
            (self.last_run, self.skipped) = (Some(now.wall), self.skipped.filter(|it| it.1 == now.wall));
            return Some(call);
        }
        None
    }

    fn skip(&mut self, reason: &'static str, now: &Now) {
        tracing::info!("the scheduled job {} is skipped: {reason}", self.label);
        self.skipped = Some((reason, now.wall));
    }

    /// Moves on, if its rhythm has come round, and gives the time that it came round for.
    fn take_turn(&mut self, now: &Now) -> Option<Timestamp> {
        if let Rhythm::Every(interval) = self.definition.rhythm {
            let late = now.wall.duration_since(self.end_of(interval, now)?);
            if late.is_negative() {
                return None;
            }
            // The time that it takes to wake must not add up.
            let late = if late < SECOND { late } else { SignedDuration::ZERO };
            (self.since, self.round) = (now.uptime - late, shifted(now.wall, -late));
            return Some(self.round);
        }
        self.cursor = self.cursor.min(now.wall);
        let (limit, widest) = (shifted(now.wall, -GRACE), i64::from(*self.definition.splay.end()));
        let (mut next, mut missed) = (self.next_time(now), None);
        while let Some(time) = next.filter(|time| self.put_off(*time) < limit) {
            missed.get_or_insert(time);
            self.cursor = time.max(shifted(limit, SignedDuration::from_secs(-widest - 1)));
            next = self.next_time(now);
        }
        if let Some(time) = missed {
            tracing::warn!("the scheduled job {} has missed its time of {time} by too much to run", self.label);
            self.skipped = Some(("missed", now.wall));
        }
        let time = next.filter(|time| self.put_off(*time) <= now.wall)?;
        self.cursor = now.wall;
        Some(time)
    }

    fn take_extra(&mut self, now: &Now) -> bool {
        let is_due = self.next_extra(now).is_some_and(|time| time <= now.wall);
        self.extra_cursor = if self.has_caught_up(self.extra_cursor, now) { now.wall } else { self.extra_cursor };
        self.owed.take_if(|time| *time <= now.wall);
        is_due
    }

    fn next_extra(&self, now: &Now) -> Option<Timestamp> {
        let limit = shifted(now.wall, -GRACE);
        let added = first_after(&self.definition.extra_times, self.extra_cursor.max(limit), &now.zone);
        added.into_iter().chain(self.owed.filter(|time| *time > limit)).min()
    }

    fn has_caught_up(&self, time: Timestamp, now: &Now) -> bool {
        time <= now.wall || time.duration_since(now.wall) > MAX_SETBACK
    }

    /// Before its splay. However far the clock goes back, it is never the time that it last ran for.
    fn next_time(&self, now: &Now) -> Option<Timestamp> {
        let next = |after| self.definition.rhythm.next(after, &now.zone);
        let believed = self.done.filter(|done| done.duration_since(now.wall) <= MAX_SETBACK);
        let time = next(believed.map_or(self.cursor, |done| done.max(self.cursor)))?;
        if Some(time) == self.done { next(time) } else { Some(time) }
    }

    /// An interval that ends outside the job's `range` lasts until that opens, or it might never fall within it.
    fn end_of(&self, interval: SignedDuration, now: &Now) -> Option<Timestamp> {
        let end = shifted(now.wall, self.since + interval + self.splay(self.round) - now.uptime);
        let Some((window, is_inverted)) = self.definition.range.filter(|_| self.definition.skip_function.is_none())
        else {
            return Some(end);
        };
        let (is_within, change) = window.at(end.max(now.wall), &now.zone);
        if is_within == is_inverted { change } else { Some(end) }
    }

    fn put_off(&self, time: Timestamp) -> Timestamp {
        shifted(time, self.splay(time))
    }

    /// It looks random, and is the same after a restart.
    fn splay(&self, round: Timestamp) -> SignedDuration {
        let (range, mut hasher) = (&self.definition.splay, DefaultHasher::new());
        (&self.label, round.as_second()).hash(&mut hasher);
        let drawn = hasher.finish() % u64::from(range.end() - range.start() + 1);
        SignedDuration::from_secs(i64::from(*range.start()) + drawn as i64)
    }

    /// A time may be named with its splay or without.
    fn is_left_out(&self, time: Timestamp, now: &Now) -> bool {
        let is_interval = matches!(self.definition.rhythm, Rhythm::Every(_));
        let names = [time, if is_interval { time } else { self.put_off(time) }];
        let skipped = |after| first_after(&self.definition.skipped_times, after, &now.zone);
        names.into_iter().any(|time| skipped(shifted(time, -SECOND)).is_some_and(|it| it <= time))
    }

    /// Salt's name for why it may not run now, and whether `skip_function` may.
    fn hindrance(&mut self, now: &Now, is_left_out: bool) -> Option<(&'static str, bool)> {
        let Definition { range, skip_during, after, until, runs_after_skip, .. } = self.definition;
        let has_come = |moment: Moment| moment.around(now.wall, &now.zone).is_some_and(|time| time <= now.wall);
        if until.is_some_and(has_come) {
            Some(("until_passed", false))
        } else if !after.is_none_or(has_come) {
            Some(("after_not_passed", false))
        } else if is_left_out {
            Some(("skip_explicit", true))
        } else if let Some((true, end)) = skip_during.map(|window| window.at(now.wall, &now.zone)) {
            self.owed = end.filter(|_| runs_after_skip);
            Some(("in_skip_range", true))
        } else {
            let (_, is_inverted) = range.filter(|(window, invert)| window.at(now.wall, &now.zone).0 == *invert)?;
            Some(if is_inverted { ("in_skip_range", false) } else { ("not_in_range", true) })
        }
    }

    /// It may yet be skipped then.
    pub fn next_run(&self, now: &Now) -> Option<Timestamp> {
        let regular = match self.definition.rhythm {
            _ if !self.definition.is_enabled => return None,
            _ if self.is_starting => Some(now.wall),
            Rhythm::Every(interval) => self.end_of(interval, now),
            _ => self.next_time(now).map(|time| self.put_off(time)),
        };
        regular.into_iter().chain(self.next_extra(now)).min()
    }

    pub fn status(&self, now: &Now, format: &str) -> Result<Map, String> {
        let shown = |time: Timestamp| {
            let text = strtime::format(format, &time.to_zoned_datetime(now.zone.clone()));
            text.map_err(|why| format!("the format '{format}' is wrong: {why}"))
        };
        let mut status = map! { "_next_fire_time" => self.next_run(now).map(shown).transpose()? };
        if let Some(time) = self.last_run {
            status.extend(map! { "_last_run" => shown(time)? });
        }
        if let Some((reason, time)) =
            if self.definition.is_enabled { self.skipped } else { Some(("disabled", now.wall)) }
        {
            status.extend(map! { "_skipped" => true, "_skip_reason" => reason, "_skipped_time" => shown(time)? });
        }
        Ok(status)
    }
}

impl Mark {
    fn at(time: Timestamp, definition: &Definition, now: &Now) -> Self {
        let gap = match &definition.rhythm {
            Rhythm::Every(interval) => Some(*interval),
            rhythm => {
                let next = |after| rhythm.next(after, &now.zone);
                next(time).and_then(next).map(|second| second.duration_since(time))
            }
        };
        let until = if gap.is_some_and(|gap| gap <= COVER) { shifted(time, COVER) } else { time };
        Self { rhythm: definition.signature.clone(), done: time.as_microsecond(), until: until.as_microsecond() }
    }
}
