//! One job: its returns by outcome, the minions of one such group, and one minion's return.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use sylvite_common::entry::{Entry, JobEntry};
use sylvite_common::job::Outcome;
use sylvite_common::rules::Kind;
use sylvite_common::{Jid, Map, MinionId, Value, map};
use sylvite_store::Seq;

use super::fold::{Fold, Folded, Group, Key};
use super::states::{self, Run};
use super::{Query, Result, jobs, refused};
use crate::access::Caller;
use crate::master::Master;

const GROUPS: usize = 20;
const MEMBERS: usize = 200;
const NAMED: usize = 8;

/// How much of a return is shown in a list of groups, and on its own.
const BRIEF_BYTES: usize = 16 << 10;
const WHOLE_BYTES: usize = 1 << 20;
const MAX_KEPT_BRIEFS: usize = 2 * GROUPS;

/// A job as far as it is one user's to read.
struct Seen<'a> {
    entry: JobEntry,
    fold: tokio::sync::MutexGuard<'a, Fold>,
    hidden: HashSet<MinionId>,
    is_running: bool,
}

/// How many minions a group has, and the place of one's return.
struct Tally {
    key: Key,
    count: usize,
    seq: Option<Seq>,
}

pub(super) async fn groups(master: &Master, who: &Caller, query: &Query) -> Result<Map> {
    query.only(&["jid", "own", "outcome", "search", "offset"])?;
    let (outcome, folded) = (query.one_of("outcome", &Group::NAMES)?, find(master, who, query).await?);
    let mut seen = Seen::of(master, who, &folded).await?;
    let (mut tallies, mut counts) = (seen.tally(query.text("search")), [0_usize; Group::NAMES.len()]);
    tallies.iter().for_each(|(rank, it)| counts[*rank] += it.count);
    tallies.retain(|(rank, _)| outcome.is_none_or(|it| it == Group::NAMES[*rank]));
    tallies.sort_by_key(|(rank, it)| (*rank, Reverse(it.count)));
    let (mut shown, mut groups) = (jobs::describe(&seen.entry), Vec::new());
    let counts: Map = Group::NAMES.into_iter().zip(counts).map(|(name, it)| (name.into(), it.into())).collect();
    shown.extend(map! { "running" => seen.is_running, "counts" => counts, "group_count" => tallies.len() });
    let page: Vec<Tally> = query.page(tallies, GROUPS)?.map(|it| it.1).collect();
    let mut named = seen.name(&page, query.text("search"));
    for tally in page {
        let mut group = seen.describe(master, &tally).await?;
        group.insert("minions".into(), named.remove(&tally.key).into());
        groups.push(group);
    }
    shown.extend(map! { "minions" => seen.minions(None).count(), "groups" => groups, "page" => GROUPS });
    Ok(shown)
}

pub(super) async fn members(master: &Master, who: &Caller, query: &Query) -> Result<Map> {
    query.only(&["jid", "own", "group", "search", "offset"])?;
    let (key, folded) = (query.need::<Key>("group")?, find(master, who, query).await?);
    let seen = Seen::of(master, who, &folded).await?;
    let ids: Vec<_> = seen.minions(query.text("search")).filter(|it| it.1.0 == key).map(|it| it.0).collect();
    Ok(map! { "count" => ids.len(), "page" => MEMBERS, "minions" => query.page(ids, MEMBERS)?.collect::<Value>() })
}

pub(super) async fn returned(master: &Master, who: &Caller, query: &Query) -> Result<Map> {
    query.only(&["jid", "own", "id"])?;
    let (id, folded) = (query.need::<MinionId>("id")?, find(master, who, query).await?);
    let seen = Seen::of(master, who, &folded).await?;
    let standing = seen.fold.minions.get(&id).filter(|_| !seen.hidden.contains(&id));
    let &(key, seq) = standing.ok_or_else(|| refused(format!("{id} has no part in this job that you may see")))?;
    let mut shown = verdict(&seen.fold.groups[&key]);
    drop(seen);
    if let Some(seq) = seq {
        let outcomes = read(master, seq).await?;
        shown.insert("return".into(), states::show(&folded.job, &outcomes, Run::of(&outcomes), WHOLE_BYTES).into());
    }
    Ok(shown)
}

/// Another user's job takes the rule of `jobs.list_job`, and is not shown with `own`.
async fn find(master: &Master, who: &Caller, query: &Query) -> Result<Arc<Folded>> {
    let jid: Jid = query.need("jid")?;
    let may_read_others = !query.get("own")?.unwrap_or(false) && who.may_call(Kind::Runner, "jobs.list_job");
    let folded = master.views.folds.of(master, &jid).await.map_err(refused)?;
    folded.filter(|it| may_read_others || who.has_sent(&it.job)).ok_or_else(|| unknown(&jid))
}

fn unknown(jid: &Jid) -> sylvite_transport::local::LocalError {
    refused(format!("the job cache has no job {jid} that you may see"))
}

/// With secrets masked.
async fn read(master: &Master, seq: Seq) -> Result<Vec<Outcome>> {
    let (records, _) = master.journal.read(seq - 1, seq, 1).await.map_err(refused)?;
    match records.first().map(|it| &it.entry) {
        Some(Entry::Returns { returns, .. }) if returns.len() == 1 => Ok(returns[0].masked().outcomes.into_vec()),
        _ => Err(refused("the returns of this job are no longer in the job cache")),
    }
}

fn verdict(group: &Group) -> Map {
    let mut told = map! { "outcome" => Group::NAMES[group.rank()] };
    match group {
        Group::Failed(retcode) => told.extend(map! { "retcode" => *retcode }),
        Group::Missing(why) => told.extend(map! { "reason" => why.to_string() }),
        _ => {}
    }
    told
}

impl<'a> Seen<'a> {
    async fn of(master: &Master, who: &Caller, folded: &'a Folded) -> Result<Self> {
        let (Folded { job, origin, .. }, mut fold) = (folded, folded.fold.lock().await);
        let is_running = fold.catch_up(master, &job.jid, *origin).await.map_err(refused)?;
        let mut entry = JobEntry { job: job.clone(), origin: *origin, minions: Vec::new(), syndics: Vec::new() };
        let Some(sight) = who.permit_reading(master, "job")?.filter(|_| !who.has_sent(job)) else {
            return Ok(Self { entry, fold, hidden: HashSet::new(), is_running });
        };
        entry.minions = fold.minions.keys().cloned().collect();
        let hidden = sight.hidden(job, &entry.minions);
        Ok(Self { entry: sight.job(&entry).ok_or_else(|| unknown(&job.jid))?, fold, hidden, is_running })
    }

    /// In order, and with `search` only those whose id holds it.
    fn minions(&self, search: Option<&str>) -> impl Iterator<Item = (&MinionId, &(Key, Option<Seq>))> {
        let is_shown =
            move |id: &MinionId| !self.hidden.contains(id) && search.is_none_or(|it| id.as_str().contains(it));
        self.fold.minions.iter().filter(move |it| is_shown(it.0))
    }

    /// Each with its rank, in the order of their first minions.
    fn tally(&self, search: Option<&str>) -> Vec<(usize, Tally)> {
        let (mut places, mut tallies) = (HashMap::new(), Vec::new());
        for (_, &(key, seq)) in self.minions(search) {
            let place = *places.entry(key).or_insert_with(|| {
                tallies.push((self.fold.groups[&key].rank(), Tally { key, count: 0, seq }));
                tallies.len() - 1
            });
            tallies[place].1.count += 1;
        }
        tallies
    }

    /// The first few minions of each of these groups.
    fn name(&self, page: &[Tally], search: Option<&str>) -> HashMap<Key, Vec<Value>> {
        let mut named: HashMap<_, _> = page.iter().map(|it| (it.key, Vec::new())).collect();
        let mut left: usize = page.iter().map(|it| it.count.min(NAMED)).sum();
        for (id, (key, _)) in self.minions(search) {
            if left == 0 {
                break;
            } else if let Some(ids) = named.get_mut(key).filter(|ids| ids.len() < NAMED) {
                ids.push(id.into());
                left -= 1;
            }
        }
        named
    }

    async fn describe(&mut self, master: &Master, Tally { key, count, seq }: &Tally) -> Result<Map> {
        let mut told = verdict(&self.fold.groups[key]);
        told.extend(map! { "group" => key.to_string(), "count" => *count });
        let Some(seq) = *seq else { return Ok(told) };
        if !self.fold.shown.contains_key(key) {
            let outcomes = read(master, seq).await?;
            let shown = states::show(&self.entry.job, &outcomes, Run::of(&outcomes).map(Run::timeless), BRIEF_BYTES);
            if self.fold.shown.len() >= MAX_KEPT_BRIEFS {
                self.fold.shown.clear();
            }
            self.fold.shown.insert(*key, shown.into());
        }
        told.insert("return".into(), self.fold.shown[key].clone());
        Ok(told)
    }
}
