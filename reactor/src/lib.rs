//! From events to the jobs that they set off, on a master or a minion.
//!
//! Each rule has a queue and a task of its own, so that a broken or slow file holds up no other.

mod files;
mod guard;
mod lane;
#[cfg(test)]
mod limits;
mod reaction;
#[cfg(test)]
mod tests;
mod worker;

use std::sync::{Arc, PoisonError, RwLock};

pub use files::render;
pub use reaction::{Action, Reaction};
use sylvite_common::capability::{BoxFuture, Capabilities};
use sylvite_common::config::{ReactorConfig, ReactorRule};
use sylvite_common::event::{Cause, Event};
use sylvite_common::glob::Glob;
use sylvite_common::{MinionId, Value};
use worker::Worker;

/// Dropping it ends its tasks.
pub struct Reactor {
    config: ReactorConfig,
    actor: Arc<dyn Actor>,
    workers: RwLock<Vec<Worker>>,
}

/// The node that reacts.
pub trait Actor: Send + Sync + 'static {
    /// Where a file is rendered.
    fn place(&self) -> BoxFuture<'_, Arc<dyn Capabilities>>;

    /// Ends when a job has been sent, or a function has returned.
    fn act(&self, action: Action, cause: Cause) -> BoxFuture<'_, Result<(), String>>;

    /// Tells of a failure. It has been logged.
    fn report(&self, event: Event);
}

/// An event with its true origin.
#[derive(Clone, Debug)]
pub struct Cue {
    pub event: Event,
    /// `None` for a master's own.
    pub minion: Option<MinionId>,
}

impl Reactor {
    /// It needs a runtime.
    pub fn start(config: &ReactorConfig, actor: Arc<dyn Actor>) -> Self {
        let reactor = Self { config: config.clone(), actor, workers: RwLock::default() };
        reactor.add(&config.rules);
        reactor
    }

    pub fn rules(&self) -> Vec<Arc<ReactorRule>> {
        self.workers.read().unwrap_or_else(PoisonError::into_inner).iter().map(Worker::rule).collect()
    }

    pub fn add(&self, rules: &[Arc<ReactorRule>]) {
        let workers = rules.iter().map(|rule| Worker::start(rule, &self.config, &self.actor));
        self.workers.write().unwrap_or_else(PoisonError::into_inner).extend(workers);
    }

    /// Goes from one config's rules to another's. A rule that is in both keeps its queue, as does one that was added.
    pub fn exchange(&self, old: &[Arc<ReactorRule>], new: &[Arc<ReactorRule>]) {
        let is_among = |rule: &ReactorRule, all: &[Arc<ReactorRule>]| {
            let limits = |it: &ReactorRule| (it.debounce, it.rate, it.total_rate);
            all.iter().any(|it| it.tags == rule.tags && it.file == rule.file && limits(it) == limits(rule))
        };
        let mut workers = self.workers.write().unwrap_or_else(PoisonError::into_inner);
        workers.retain(|it| is_among(&it.rule(), new) || !is_among(&it.rule(), old));
        let running: Vec<_> = workers.iter().map(Worker::rule).collect();
        let lacking = new.iter().filter(|rule| !is_among(rule, &running));
        workers.extend(lacking.map(|rule| Worker::start(rule, &self.config, &self.actor)));
    }

    /// Returns whether there was a rule with that pattern.
    pub fn remove(&self, pattern: &str) -> bool {
        let mut workers = self.workers.write().unwrap_or_else(PoisonError::into_inner);
        workers.extract_if(.., |it| it.rule().tags.as_str() == pattern).count() > 0
    }

    /// Whether an event with this tag could match a rule.
    pub fn wants(&self, tag: &str) -> bool {
        let could_match = |tags: &Glob| tags.matches(tag) || tags.as_str().starts_with("syndic/");
        self.workers.read().unwrap_or_else(PoisonError::into_inner).iter().any(|it| could_match(&it.rule().tags))
    }

    /// It never waits.
    pub fn offer(&self, cue: &Cue) {
        for worker in self.workers.read().unwrap_or_else(PoisonError::into_inner).iter() {
            if let Some(cue) = cue.under(&worker.rule().tags) {
                worker.offer(cue);
            }
        }
    }
}

impl Cue {
    /// The event as a rule with this pattern sees it, if it does. Salt repeats each event from a region under
    /// `syndic/ID/`, so a pattern that starts so gets that form.
    pub fn under(&self, pattern: &Glob) -> Option<Self> {
        let (tag, mut rest) = (&self.event.tag, pattern.as_str());
        if pattern.matches(tag) {
            return self.is_named_by(rest).then(|| self.clone());
        }
        let data = (rest.starts_with("syndic/") && self.minion.is_some()).then(|| self.event.data.unpack())?;
        let path: Vec<String> = data.get("_path")?.as_list()?.iter().map(Value::py_str).collect();
        // Part by part, or the `*` of `syndic/*/salt/auth` would reach into a tag such as `x/salt/auth`.
        let mut syndics = path.iter();
        while let Some((part, after)) = rest.strip_prefix("syndic/").map(|it| it.split_once('/').unwrap_or((it, it))) {
            rest = syndics.next().filter(|syndic| Glob::new(part).matches(syndic)).map(|_| after)?;
        }
        let whole = path.iter().map(|syndic| format!("syndic/{syndic}/")).collect::<String>() + tag;
        let is_match = Glob::new(rest).matches(tag) && pattern.matches(&whole) && self.is_named_by(rest);
        is_match.then(|| Self { event: Event { tag: whole, ..self.event.clone() }, minion: self.minion.clone() })
    }

    /// A `*` also matches slashes, so `salt/beacon/*-prod/load/` would match `salt/beacon/dev/x-prod/load/`. Where a
    /// pattern has a part for the id, the sender's own id must match that part.
    fn is_named_by(&self, pattern: &str) -> bool {
        match (&self.minion, &pattern.splitn(5, '/').collect::<Vec<_>>()[..]) {
            (Some(id), ["salt", "beacon" | "minion", part, _, ..] | ["salt", "state_result", _, part, _]) => {
                Glob::new(part).matches(id.as_str())
            }
            _ => true,
        }
    }
}
