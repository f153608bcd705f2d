//! Where a job's time went. Each master reads its own journal, and asks the regions that the job was sent to.

mod history;

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use history::History;
use sylvite_common::entry::Origin;
use sylvite_common::{Jid, MinionId};
use sylvite_store::StoreError;
use sylvite_topology::MAX_TIERS;
use sylvite_transport::link::{Answer, Question, Role};
use sylvite_transport::local::{Arrival, Arrivals, Gap, Leg, MAX_SLOWEST, Stage, Trace};

use crate::access::Sight;
use crate::core::Moment;
use crate::master::{Asker, Master};
use crate::survey::{PATIENCE_FOR_CHANGES, ask_as};

/// How many branches of one region are believed.
const MAX_LEGS: usize = 4096;

/// How many minions are looked up in one step on the core.
const AT_ONCE: usize = 4096;

/// The answer to a command. A job that is not theirs to read is as unknown as one that never was.
pub(crate) async fn trace(master: &Arc<Master>, who: &Asker, jid: &Jid, within: Duration) -> Result<Trace, String> {
    let unknown = || format!("there is no job {jid} for minions in this master's job cache");
    let mut history = History::read(master, jid).await.map_err(|why| why.to_string())?.ok_or_else(unknown)?;
    if let Some(sight) = Sight::of(master, who) {
        let (job, all) = (history.entry.job.clone(), history.minions());
        let hidden = sight.hidden(&job, &all);
        if !sight.may_show(&job) || (!hidden.is_empty() && hidden.len() == all.len()) {
            return Err(unknown());
        } else if !hidden.is_empty() {
            history.narrow(|id| !hidden.contains(id));
        }
    }
    let stage = stage(master, &history, within.min(PATIENCE_FOR_CHANGES)).await;
    let ended = history.moment(&Moment::Closed).filter(|_| !history.is_narrowed);
    let History { entry, mut missing, .. } = history;
    let is_running = master.with(|core| {
        core.explain_missing(&entry, &mut missing);
        core.is_running(jid)
    });
    let mut by_reason = BTreeMap::<_, Vec<_>>::new();
    missing.into_iter().for_each(|(id, why)| by_reason.entry(why).or_default().push(id));
    Ok(Trace {
        functions: entry.job.calls.iter().map(|call| call.fun.clone()).collect(),
        user: entry.job.user.clone(),
        origin: entry.origin,
        was_held: entry.job.hold.is_some(),
        is_running,
        ended,
        missing: by_reason.into_iter().collect(),
        stage,
    })
}

/// The answer to the master above.
pub(crate) async fn answer(
    master: &Arc<Master>,
    jid: &Jid,
    only: Option<Vec<MinionId>>,
    within: Duration,
) -> Result<Option<Box<Stage>>, StoreError> {
    let Some(mut history) = History::read(master, jid).await? else { return Ok(None) };
    if let Some(only) = only.map(HashSet::<MinionId>::from_iter) {
        history.narrow(|id| only.contains(id));
    }
    Ok(Some(stage(master, &history, within).await.into()))
}

/// The minions of a job that lie one way.
#[derive(Default)]
struct Way {
    ids: Vec<MinionId>,
    arrivals: Vec<Arrival>,
}

async fn stage(master: &Arc<Master>, history: &History, within: Duration) -> Stage {
    let (own, unplaced, mut branches) = ways(master, history);
    branches.retain(|_, way| !history.is_narrowed || !way.ids.is_empty());
    let question = |(syndic, way): (&MinionId, &Way)| {
        let only = history.is_narrowed.then(|| way.ids.clone());
        (syndic.clone(), Question::Trace { jid: history.entry.job.jid.clone(), only })
    };
    let gaps: Vec<_> = master.with(|core| branches.keys().map(|syndic| core.why_untraceable(syndic)).collect());
    let questions = branches.iter().zip(&gaps).filter(|it| it.1.is_none()).map(|it| question(it.0)).collect();
    let (mut answers, commit) =
        tokio::join!(ask_as(master, Role::Syndic, questions, within), history.last_commit(master, within / 8));
    let leg = |((syndic, way), gap): ((MinionId, Way), Option<Gap>)| {
        let (region, round_trip) = match answers.remove(&syndic).flatten() {
            Some((Answer::Trace(region), round_trip)) => (region.ok_or(Gap::NoRecord), round_trip),
            _ => (Err(gap.unwrap_or(Gap::Silent)), None),
        };
        let region = region.map(|mut it| {
            prune(&mut it, &way.ids.iter().collect(), MAX_TIERS - 1);
            it
        });
        let confirmed = history.moment(&Moment::Confirmed(syndic.clone()));
        Leg { syndic, confirmed, round_trip, returns: summary(way.arrivals), region }
    };
    Stage {
        recorded: history.recorded,
        sent: history.moment(&Moment::Sent),
        commit,
        own: summary(own.arrivals),
        unplaced: summary(unplaced.arrivals),
        legs: branches.into_iter().zip(gaps).map(leg).collect(),
    }
}

/// Its own, those that cannot be placed, and those behind each syndic. The journal does not say who was behind which,
/// so this goes by the census.
fn ways(master: &Master, history: &History) -> (Way, Way, BTreeMap<MinionId, Way>) {
    let (mut own, mut unplaced, entry) = (Way::default(), Way::default(), &history.entry);
    let mut branches: BTreeMap<_, _> = entry.syndics.iter().map(|it| (it.clone(), Way::default())).collect();
    for ids in history.minions().chunks(AT_ONCE) {
        let region_of =
            |core: &crate::core::Core, id: &MinionId| Some(core.census.member(id.as_str())?.region().cloned());
        let regions: Vec<_> = master.with(|core| ids.iter().map(|id| region_of(core, id)).collect());
        for (id, region) in ids.iter().zip(regions) {
            let way = match region {
                // A job of a minion's own names no syndic, and a held one only those that were up.
                Some(Some(syndic)) if entry.origin == Origin::Minion || entry.job.hold.is_some() => {
                    branches.entry(syndic).or_default()
                }
                Some(Some(syndic)) => branches.get_mut(&syndic).unwrap_or(&mut unplaced),
                None if !entry.syndics.is_empty() => &mut unplaced,
                _ => &mut own,
            };
            way.ids.push(id.clone());
            way.arrivals.extend(history.returns.get(id).cloned());
        }
    }
    (own, unplaced, branches)
}

fn summary(mut arrivals: Vec<Arrival>) -> Arrivals {
    arrivals.sort_by_key(|it| std::cmp::Reverse((it.at, it.ran)));
    let (count, at) = (arrivals.len(), |it: Option<&Arrival>| it.map(|it| it.at).unwrap_or_default());
    let (first, median) = (at(arrivals.last()), at(arrivals.get(count / 2)));
    arrivals.truncate(MAX_SLOWEST);
    Arrivals { count, first, median, slowest: arrivals }
}

/// Holds a region's word within limits, and to the minions that the job has behind it.
fn prune(stage: &mut Stage, ids: &HashSet<&MinionId>, tiers: usize) {
    let trim = |it: &mut Arrivals| {
        it.slowest.truncate(MAX_SLOWEST);
        it.slowest.retain(|it| ids.contains(&it.id));
    };
    trim(&mut stage.own);
    trim(&mut stage.unplaced);
    stage.legs.truncate(if tiers == 0 { 0 } else { MAX_LEGS });
    for leg in &mut stage.legs {
        trim(&mut leg.returns);
        leg.region.iter_mut().for_each(|region| prune(region, ids, tiers - 1));
    }
}

#[cfg(test)]
mod limits {

    use super::*;

    #[test]
    fn the_slowest() {
        let summed = |n| summary(vec![Arrival { id: "m1".parse().unwrap(), at: Duration::ZERO, ran: None }; n]);
        assert_eq!([10, 11].map(summed).map(|it| (it.slowest.len(), it.count)), [(10, 10), (10, 11)]);
    }
}
