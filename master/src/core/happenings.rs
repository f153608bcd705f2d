//! The events that minions and syndics deliver: each is journalled once, and no minion can crowd out the others.

mod seen;

use std::time::Duration;

use sylvite_common::entry::Entry;
use sylvite_common::event::Event;
use sylvite_common::id::Epoch;
use sylvite_common::{MinionId, map};
use sylvite_store::{Batch, Table};
use sylvite_transport::link::Time;

use super::{Core, Mark};
use crate::events;

/// How far ahead of its rate a minion may be before it has to wait.
const BURST: Duration = Duration::from_secs(2);
const REPORT_EVERY: Duration = Duration::from_secs(60);

/// A minion that has sent events.
#[derive(Default)]
pub(super) struct Talker {
    seen: seen::Seen,
    /// When it will have been quiet for long enough to make up for them.
    even_at: Time,
    /// Until when nothing more is reported of its flood, and of its refused events.
    hushed: [Time; 2],
}

impl Talker {
    pub fn new(seen: seen::Seen) -> Self {
        Self { seen, ..Self::default() }
    }

    fn charge(&mut self, event: &Event, rate: u32, now: Time) {
        self.even_at = self.even_at.max(now) + Duration::from_secs(event.weight() as u64) / rate;
    }

    fn pause(&self, now: Time) -> Duration {
        self.even_at.since(now).saturating_sub(BURST)
    }

    /// One without a number cannot be a repeat.
    fn is_news(&mut self, id: &MinionId, event: &Event, is_regional: bool, batch: &mut Batch<'_>) -> bool {
        let Some((epoch, serial)) = event.number else { return true };
        let is_news = self.seen.take(epoch, serial, is_regional);
        if is_news {
            batch.set(Table::Talkers, id.as_str(), Some(&self.seen));
        }
        is_news
    }
}

impl Core {
    /// The serials of another journal say nothing about this one's. Twins on one cluster have the same.
    pub(super) fn handle_journal(&mut self, syndic: &MinionId, epoch: Epoch) {
        let is_alike = |(id, mark): &(&MinionId, &Mark)| {
            mark.journal == Some(epoch) && (*id == syndic || self.census.are_twins(id, syndic))
        };
        let serial = self.marks.iter().filter(is_alike).map(|(_, mark)| mark.serial).max().unwrap_or(0);
        self.marks.get_mut(syndic).into_iter().for_each(|mark| *mark = Mark { journal: Some(epoch), serial });
    }

    /// A region that has crashed may pass on again what its minion then gave it again.
    pub(super) fn take_regional_event(
        &mut self,
        syndic: &MinionId,
        event: Event,
        minion: Option<MinionId>,
        serial: u64,
    ) {
        let Some(mark) = self.marks.get_mut(syndic).filter(|mark| serial > mark.serial) else { return };
        mark.serial = serial;
        let (entry, mut batch) = (events::from_below(&self.census, syndic, event, minion), self.journal.batch());
        batch.set(Table::Syndics, syndic.as_str(), Some(mark));
        if let Some(Entry::Event { event, minion: Some(id), .. }) = &entry
            && self.census.is_way_to(Some(syndic), id)
            && !self.talkers.entry(id.clone()).or_default().is_news(id, event, true, &mut batch)
        {
            return;
        }
        entry.map(|entry| batch.append(entry));
    }

    pub fn take_event(&mut self, id: &MinionId, event: Event) {
        let (talker, now) = (self.talkers.entry(id.clone()).or_default(), Time::now());
        talker.charge(&event, self.config.events.minion_rate, now);
        let mut batch = self.journal.batch();
        if !talker.is_news(id, &event, false, &mut batch) {
            return;
        }
        let (entry, is_flood) = (events::from_minion(id, event), !talker.pause(now).is_zero());
        let mut report = |kind: usize, name: &str, why: &dyn Fn() -> String| {
            (talker.hushed[kind] <= now).then(|| {
                talker.hushed[kind] = now + REPORT_EVERY;
                tracing::warn!("minion {id}: {}", why());
                events::own(events::now(format!("sylvite/minion/{id}/{name}"), map! { "id" => id, "reason" => why() }))
            })
        };
        let flood = || "it sends events faster than `minion_event_rate`, and is slowed down".to_owned();
        let flooding = is_flood.then(|| report(0, "flood", &flood)).flatten();
        let entry = entry.map_or_else(|why| report(1, "refused", &|| format!("an event was refused: {why}")), Some);
        entry.into_iter().chain(flooding).for_each(|entry| _ = batch.append(entry));
    }

    /// How long the minion's next events have to wait.
    pub fn pause_for(&self, id: &MinionId) -> Duration {
        self.talkers.get(id).map_or(Duration::ZERO, |it| it.pause(Time::now()))
    }

    pub(super) fn forget_talker(&mut self, id: &MinionId) {
        if self.talkers.remove(id).is_some() {
            self.journal.batch().set(Table::Talkers, id.as_str(), None::<&Mark>);
        }
    }
}

#[cfg(test)]
mod limits {
    use sylvite_common::testing::{nth, up_to};

    use super::*;

    #[test]
    fn the_rate_of_a_minions_events() {
        let rate = crate::limits::config("minion_event_rate: 100").0.events.minion_rate;
        let (mut talker, event) = (Talker::default(), events::now("a", Default::default()));
        // The first second has the burst. In each later one, the event that had to wait counts too.
        for (second, most) in [(1, 200), (2, 99), (3, 99)] {
            let now = Time::default() + Duration::from_secs(second);
            let goes_on = || {
                talker.charge(&event, rate, now);
                talker.pause(now).is_zero()
            };
            up_to(most, nth(goes_on));
        }
    }
}
