//! The events that wait for one rule: debounced, limited, and served a minion at a time, so that a flood from one
//! delays no other. It has no clock.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use sylvite_common::MinionId;
use sylvite_common::config::{Rate, ReactorRule};

use crate::Cue;

/// A tag that is never quiet is reacted to all the same, after this many times its `debounce`.
const MAX_POSTPONED: u32 = 10;
/// How much of the backlog one minion may fill: one part in this many.
const SHARES: usize = 10;

type Sender = Option<MinionId>;

pub(crate) struct Lane {
    rule: Arc<ReactorRule>,
    backlog: usize,
    senders: HashMap<Sender, Queue>,
    /// Those that have an event ready, in the order in which they are served.
    turns: VecDeque<Sender>,
    weight: usize,
    total: Allowance,
    settling: HashMap<(Sender, String), Settling>,
    due: BTreeMap<(Instant, u64), (Sender, String)>,
    count: u64,
    sweep_at: usize,
}

#[derive(Default)]
struct Queue {
    ready: VecDeque<Cue>,
    /// Of those that are ready and those that are settling.
    weight: usize,
    allowance: Allowance,
}

struct Settling {
    cue: Cue,
    due: (Instant, u64),
    at_the_latest: Instant,
}

/// When all that it has let pass will have been made up for.
#[derive(Clone, Copy, Default)]
struct Allowance(Option<Instant>);

/// An event that sets nothing off, and the limit that it met.
pub(crate) struct Dropped(pub Box<Cue>, pub &'static str);

impl Lane {
    pub fn new(rule: Arc<ReactorRule>, backlog: usize) -> Self {
        let (senders, turns, total, settling, due) = Default::default();
        Self { rule, backlog, senders, turns, weight: 0, total, settling, due, count: 0, sweep_at: 0 }
    }

    pub fn offer(&mut self, cue: Cue, now: Instant) -> Result<(), Dropped> {
        self.sweep(now);
        let Some(quiet) = self.rule.debounce else { return self.admit(cue, now) };
        let key = (cue.minion.clone(), cue.event.tag.clone());
        let at_the_latest = self.take_settling(&key).map_or(now + quiet * MAX_POSTPONED, |it| it.at_the_latest);
        let cue = self.weigh(cue)?;
        self.count += 1;
        let due = ((now + quiet).min(at_the_latest), self.count);
        self.due.insert(due, key.clone());
        self.settling.insert(key, Settling { cue, due, at_the_latest });
        Ok(())
    }

    pub fn poll_timeout(&self) -> Option<Instant> {
        self.due.keys().next().map(|due| due.0)
    }

    pub fn poll(&mut self, now: Instant) -> Option<Result<Cue, Dropped>> {
        while let Some(key) = self.due.first_key_value().filter(|(due, _)| due.0 <= now).map(|it| it.1.clone()) {
            let settled = self.take_settling(&key)?;
            if let Err(dropped) = self.admit(settled.cue, now) {
                return Some(Err(dropped));
            }
        }
        let sender = self.turns.pop_front()?;
        let ready = &mut self.senders.get_mut(&sender)?.ready;
        let cue = ready.pop_front()?;
        self.turns.extend((!ready.is_empty()).then_some(sender));
        self.unweigh(&cue);
        Some(Ok(cue))
    }

    fn admit(&mut self, cue: Cue, now: Instant) -> Result<(), Dropped> {
        let own = self.senders.get(&cue.minion).map(|it| it.allowance).unwrap_or_default();
        let (own, total) = match (own.after_one(self.rule.rate, now), self.total.after_one(self.rule.total_rate, now)) {
            (None, _) => return Err(Dropped(cue.into(), "rate")),
            (_, None) => return Err(Dropped(cue.into(), "total_rate")),
            (Some(own), Some(total)) => (own, total),
        };
        let cue = self.weigh(cue)?;
        let queue = self.senders.entry(cue.minion.clone()).or_default();
        (queue.allowance, self.total) = (own, total);
        self.turns.extend(queue.ready.is_empty().then(|| cue.minion.clone()));
        queue.ready.push_back(cue);
        Ok(())
    }

    /// A sender with nothing waiting always finds room.
    fn weigh(&mut self, cue: Cue) -> Result<Cue, Dropped> {
        let share = if cue.minion.is_some() { self.backlog.div_ceil(SHARES) } else { self.backlog };
        let queue = self.senders.entry(cue.minion.clone()).or_default();
        if queue.weight > 0 && (queue.weight >= share || self.weight >= self.backlog) {
            return Err(Dropped(cue.into(), "reactor_worker_hwm"));
        }
        queue.weight += cue.event.weight();
        self.weight += cue.event.weight();
        Ok(cue)
    }

    fn unweigh(&mut self, cue: &Cue) {
        self.weight -= cue.event.weight();
        self.senders.entry(cue.minion.clone()).and_modify(|queue| queue.weight -= cue.event.weight());
    }

    fn take_settling(&mut self, key: &(Sender, String)) -> Option<Settling> {
        let settling = self.settling.remove(key)?;
        self.due.remove(&settling.due);
        self.unweigh(&settling.cue);
        Some(settling)
    }

    fn sweep(&mut self, now: Instant) {
        if self.senders.len() >= self.sweep_at {
            self.senders.retain(|_, queue| queue.weight > 0 || queue.allowance.0.is_some_and(|even| even > now));
            self.sweep_at = 2 * self.senders.len() + 16;
        }
    }
}

impl Allowance {
    /// `None` if one more would be too many.
    fn after_one(self, rate: Option<Rate>, now: Instant) -> Option<Self> {
        let Some(Rate { count, per }) = rate else { return Some(self) };
        let even = self.0.map_or(now, |even| even.max(now)) + (per / count).max(Duration::from_nanos(1));
        (even <= now + per).then_some(Self(Some(even)))
    }
}

#[cfg(test)]
mod tests {
    use sylvite_common::event::Event;
    use sylvite_common::{map, yaml};

    use super::*;

    /// Each step is `MILLISECONDS MINION TAG`, or `MILLISECONDS` to serve what is ready. An event is known by its time.
    #[track_caller]
    fn check(limits: &str, backlog: usize, steps: &str, expected: &str) {
        let rules = ReactorRule::read_all("*", &yaml::load(&format!("file: {{{limits}}}")).unwrap()).unwrap();
        let (mut lane, start, mut seen) = (Lane::new(rules[0].clone(), backlog), Instant::now(), Vec::new());
        let mut note = |result: Result<Cue, Dropped>| {
            let (cue, why) = result.map_or_else(|it| (*it.0, format!(":{}", it.1)), |cue| (cue, String::new()));
            seen.push(cue.event.data.unpack().get("at").unwrap().py_str() + &why);
        };
        for step in steps.split(',').map(|step| step.split_whitespace().collect::<Vec<_>>()) {
            let now = start + Duration::from_millis(step[0].parse().unwrap());
            if let [at, minion, tag] = step[..] {
                let event = Event::new(tag, map! { "at" => at }, Default::default());
                _ = lane.offer(Cue { event, minion: minion.parse().ok() }, now).map_err(|it| note(Err(it)));
            } else {
                std::iter::from_fn(|| lane.poll(now)).for_each(&mut note);
            }
        }
        assert_eq!((seen.join(" ").as_str(), lane.weight), (expected, 0));
    }

    #[test]
    fn minions_take_turns_and_a_flood_loses_only_its_own() {
        check("", 30, "1 a t, 2 a t, 3 a t, 4 a t, 5 b t, 6", "4:reactor_worker_hwm 1 5 2 3");
        check("", 1, "1 a t, 2 a t, 3 b t, 4", "2:reactor_worker_hwm 1 3");
    }

    #[test]
    fn debounce_takes_the_last_of_each_tag_once_it_is_quiet() {
        check("debounce: 0.1", 100, "0 a t, 10 a u, 20 b t, 50 a t, 105, 120, 149, 150", "10 20 50");
        let restless: String = (0..=12).map(|at| format!("{0} a t, {0}, ", at * 90)).collect();
        check("debounce: 0.1", 100, &(restless + "2000"), "1080");
    }

    #[test]
    fn rates_hold_for_each_minion_and_for_all() {
        check("rate: 2/s", 100, "1 a t, 2 a t, 3 a t, 4 b t, 502 a t, 503 a t, 504", "3:rate 503:rate 1 4 2 502");
        check("total_rate: 1/2s", 100, "1 a t, 2 b t, 2001 b t, 2002", "2:total_rate 1 2001");
    }
}
