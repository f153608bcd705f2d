//! One rule at work: it renders its file for one event after another, and reports what goes wrong.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant, SystemTime};

use sylvite_common::config::{ReactorConfig, ReactorRule};
use sylvite_common::event::{Cause, Event};
use sylvite_common::{Value, lock, map};
use tokio::sync::{Notify, Semaphore};
use tokio::task::AbortHandle;

use crate::lane::{Dropped, Lane};
use crate::{Action, Actor, Cue, Reaction, files};

/// Of each kind, for one rule. The next report says how many went unreported.
const REPORT_EVERY: Duration = Duration::from_secs(1);
/// After this, the rule goes on to its next event.
const MAX_RENDER: Duration = Duration::from_secs(60);

pub(crate) struct Worker(Arc<Shared>, AbortHandle);

struct Shared {
    rule: Arc<ReactorRule>,
    actor: Arc<dyn Actor>,
    max_depth: u8,
    lane: Mutex<Lane>,
    wake: Notify,
    /// Places for the functions that it runs.
    places: Arc<Semaphore>,
    /// By kind: when one was last reported, and how many have been left out since.
    reports: Mutex<BTreeMap<&'static str, (Instant, u64)>>,
}

impl Worker {
    pub fn start(rule: &Arc<ReactorRule>, config: &ReactorConfig, actor: &Arc<dyn Actor>) -> Self {
        let shared = Arc::new(Shared {
            rule: rule.clone(),
            actor: actor.clone(),
            max_depth: config.max_depth,
            lane: Mutex::new(Lane::new(rule.clone(), config.backlog)),
            wake: Notify::new(),
            places: Arc::new(Semaphore::new(config.workers)),
            reports: Mutex::default(),
        });
        Self(shared.clone(), tokio::spawn(shared.run()).abort_handle())
    }

    pub fn rule(&self) -> Arc<ReactorRule> {
        self.0.rule.clone()
    }

    pub fn offer(&self, cue: Cue) {
        let offered = self.0.lane().offer(cue, Instant::now());
        offered.map_or_else(|dropped| self.0.report_drop(dropped), |()| self.0.wake.notify_one());
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.1.abort();
    }
}

impl Shared {
    fn lane(&self) -> MutexGuard<'_, Lane> {
        lock(&self.lane)
    }

    async fn run(self: Arc<Self>) {
        loop {
            let (next, due) = {
                let mut lane = self.lane();
                (lane.poll(Instant::now()), lane.poll_timeout())
            };
            match (next, due) {
                (Some(Ok(cue)), _) => self.react(cue).await,
                (Some(Err(dropped)), _) => self.report_drop(dropped),
                (None, Some(due)) => _ = tokio::time::timeout_at(due.into(), self.wake.notified()).await,
                (None, None) => self.wake.notified().await,
            }
        }
    }

    async fn react(self: &Arc<Self>, cue: Cue) {
        let rendered = in_time(files::render(self.actor.place().await, &self.rule.file, &cue.event)).await;
        for reaction in rendered {
            match reaction {
                Err(why) => self.report("error", &cue, &why),
                Ok(_) if cue.event.depth > self.max_depth => return,
                // The report of a loop may raise an alarm, from which nothing more follows.
                Ok(_) if cue.event.depth == self.max_depth && !cue.event.tag.ends_with("/reactor/loop") => {
                    let why =
                        format!("{} reactions in a row have led to it, so this looks like a loop", cue.event.depth);
                    return self.report("loop", &cue, &why);
                }
                Ok(reaction) => self.carry_out(reaction, &cue).await,
            }
        }
    }

    /// Jobs are sent in order. Functions run beside each other.
    async fn carry_out(self: &Arc<Self>, Reaction { id, action }: Reaction, cue: &Cue) {
        let stamp = cue.event.data.unpack().get("_stamp").map(Value::py_str).unwrap_or_default();
        let (tag, reactor) = (cue.event.tag.chars().take(1024).collect(), self.rule.file.clone());
        let cause = Cause { tag, stamp, minion: cue.minion.clone(), reactor, depth: cue.event.depth + 1 };
        let (this, cue, is_job) = (self.clone(), cue.clone(), matches!(action, Action::Local { .. }));
        let act = async move {
            if let Err(why) = this.actor.act(action, cause).await {
                this.report("error", &cue, &format!("ID '{id}': {why}"));
            }
        };
        if is_job {
            return act.await;
        }
        let place = self.places.clone().acquire_owned().await;
        tokio::spawn(async move { drop((act.await, place)) });
    }

    fn report_drop(&self, Dropped(cue, limit): Dropped) {
        self.report("dropped", &cue, &format!("it is beyond the rule's `{limit}`"));
    }

    fn report(&self, kind: &'static str, cue: &Cue, why: &str) {
        let (mut reports, now) = (lock(&self.reports), Instant::now());
        if let Some((_, unreported)) = reports.get_mut(kind).filter(|(last, _)| now < *last + REPORT_EVERY) {
            return *unreported += 1;
        }
        let unreported = reports.insert(kind, (now, 0)).map_or(0, |it| it.1);
        drop(reports);
        let (file, tag, why) = (&self.rule.file, format!("{:.256}", cue.event.tag), format!("{why:.4096}"));
        tracing::error!("reactor {file} on {}: {why}", tag.escape_debug());
        let data = map! { "reactor" => file, "tag" => tag, "id" => cue.minion.as_ref(), "reason" => why, "unreported" => unreported };
        let event =
            Event::new(format!("sylvite/reactor/{kind}"), data, SystemTime::now().try_into().unwrap_or_default());
        self.actor.report(Event { depth: cue.event.depth.saturating_add((kind != "loop").into()), ..event });
    }
}

async fn in_time(rendering: impl Future<Output = Vec<Result<Reaction, String>>>) -> Vec<Result<Reaction, String>> {
    let rendered = tokio::time::timeout(MAX_RENDER, rendering).await;
    rendered.unwrap_or_else(|_| vec![Err(format!("it was not rendered within {MAX_RENDER:?}"))])
}

#[cfg(test)]
mod limits {
    use sylvite_common::testing::at_limit_async;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn rendering() {
        at_limit_async(60_000, "not rendered within 60s", async |millis| {
            let rendering = async {
                tokio::time::sleep(Duration::from_millis(millis as u64)).await;
                Vec::new()
            };
            in_time(rendering).await.pop().transpose()
        })
        .await;
    }
}
