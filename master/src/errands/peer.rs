//! Jobs and runners that a minion asks for, under `peer` and `peer_run`.

use std::sync::Arc;
use std::time::Duration;

use sylvite_common::capability::{Errand, Rebuff};
use sylvite_common::job::{Call, Outcome};
use sylvite_common::target::Target;
use sylvite_common::{Map, MinionId, Value, map};
use sylvite_transport::local::{Progress, Publish};

use super::mine::refuse_guesses;
use crate::master::{Asker, Master};
use crate::publish::{self, Run};
use crate::runners;

const MAX_WAIT: Duration = Duration::from_secs(3600);
/// What the master above gets beyond the timeout.
const FOR_THE_WAY: Duration = Duration::from_secs(2);
const MAX_ANSWER: usize = 32 << 20;

impl Master {
    /// The highest master whose rules allow it sends the job, since that one reaches the most minions.
    pub(super) async fn publish_for(
        self: &Arc<Self>,
        id: &MinionId,
        depth: u8,
        target: Target,
        call: Call,
        timeout: Duration,
    ) -> Result<Value, Rebuff> {
        refuse_guesses(&target)?;
        let above = self.upward.ask(id, Errand::Publish { target: target.clone(), call: call.clone(), timeout, depth });
        let above = tokio::time::timeout(patience(timeout) + FOR_THE_WAY, above).await;
        if let Some(answer) = above.map_err(|_| "the master above has not answered, so it may have run".to_owned())? {
            return answer;
        }
        let Some(target) = self.confined(id, target.clone(), &call.fun).await? else {
            return Err(self.rebuff(id, &call, Some(&target)));
        };
        collect(self, Asker::peer(id, depth), target, call, timeout).await
    }

    /// The nearest master whose rules allow it runs it.
    pub(super) async fn run_for(
        self: &Arc<Self>,
        id: &MinionId,
        depth: u8,
        call: Call,
        timeout: Duration,
    ) -> Result<Value, Rebuff> {
        if self.config().peers.run.allow(id, &call.fun) {
            return value_of(runners::run(self, Asker::peer(id, depth), &call, Some(patience(timeout))).await.1);
        }
        let above = self.upward.ask(id, Errand::Runner { call: call.clone(), timeout, depth }).await;
        above.unwrap_or_else(|| Err(self.rebuff(id, &call, None)))
    }

    /// Where the rules name targets, the job goes to the very minions that were checked. `None` if it is not allowed.
    async fn confined(&self, id: &MinionId, target: Target, fun: &str) -> Result<Option<Target>, String> {
        let config = self.config();
        let grants: Vec<_> = config.peers.publish.of(id, fun).collect();
        if grants.is_empty() || fun.starts_with("publish.") {
            return Ok(None);
        } else if grants.contains(&None) {
            return Ok(Some(target));
        }
        let wanted = publish::preview(self, &target).await?;
        let mut left = wanted.clone();
        for granted in grants.into_iter().flatten() {
            left = self.not_known_to_match(granted, &left).await?;
        }
        Ok(left.is_empty().then(|| Target::list_of(&wanted)))
    }

    /// A runner has no target.
    fn rebuff(&self, id: &MinionId, call: &Call, target: Option<&Target>) -> Rebuff {
        let (option, kind) = if target.is_some() { ("peer", "job") } else { ("peer_run", "runner") };
        let why = format!("no `{option}` rule lets {id} run {:.100} there", call.fun.escape_debug().to_string());
        if self.gate.may_make_noise() {
            self.deny(&Asker::peer(id, 0), crate::audit::asked(kind, std::slice::from_ref(call), target), why.clone());
        }
        Rebuff::Forbidden(why)
    }
}

/// The returns that come within the timeout. The job runs on after it.
pub(super) async fn collect(
    master: &Arc<Master>,
    who: Asker,
    target: Target,
    call: Call,
    timeout: Duration,
) -> Result<Value, Rebuff> {
    let deadline = tokio::time::Instant::now() + patience(timeout);
    let mut run = Run::start(master, who, Publish::new(target, vec![call], patience(timeout))).await?;
    let (mut returns, mut size) = (Map::new(), 0);
    while let Ok(progress) = tokio::time::timeout_at(deadline, run.next()).await {
        match progress? {
            Progress::Done => break,
            Progress::Returns(all) => {
                size += all.iter().map(|it| it.size()).sum::<usize>();
                check_size(size)?;
                returns.extend(all.iter().filter_map(|it| Some(((&it.id).into(), full(it.outcomes.first()?).into()))));
            }
            _ => {}
        }
    }
    Ok(returns.into())
}

fn full(outcome: &Outcome) -> Map {
    let mut full = map! { "ret" => outcome.shown() };
    full.extend(outcome.out.as_ref().map(|out| ("out".into(), out.into())));
    full
}

pub(super) fn value_of(outcome: Outcome) -> Result<Value, Rebuff> {
    check_size(outcome.value.size()).map(|()| outcome.value.unpack())
}

fn check_size(size: usize) -> Result<(), Rebuff> {
    if size > MAX_ANSWER {
        return Err(format!("it ran, but returned more than {} MiB", MAX_ANSWER >> 20).into());
    }
    Ok(())
}

pub(super) fn patience(asked: Duration) -> Duration {
    asked.min(MAX_WAIT)
}
