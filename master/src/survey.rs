//! Questions that travel down the tree and are answered by every master on the way.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use sylvite_common::MinionId;
use sylvite_common::target::Target;
use sylvite_topology::{MAX_TIERS, Selection};
use sylvite_transport::keys::PublicKey;
use sylvite_transport::link::{Answer, Question, Role};
use sylvite_transport::local::{Branch, Key, KeyAction, KeyReport, KeyState, Leaf, Tree};
use tokio::sync::oneshot;
use tokio::time::{Instant, timeout_at};

use crate::core::{Ask, Core};
use crate::master::{Asker, Master};

/// How long the master that was asked first waits for its regions.
pub(crate) const PATIENCE: Duration = Duration::from_secs(5);

/// A change may have thousands of keys to move.
pub(crate) const PATIENCE_FOR_CHANGES: Duration = Duration::from_secs(60);

pub(crate) async fn answer(master: &Arc<Master>, question: Question, within: Duration) -> Answer {
    let within = within.min(PATIENCE_FOR_CHANGES);
    match question {
        Question::Tree => Answer::Tree(tree(master, within).await),
        Question::Matches { target, path } => Answer::Minions(match target.compile() {
            Ok(matcher) => {
                matches(master, &target, Selection { matcher: &matcher, above: &path, only: None }, within).await
            }
            Err(_) => Vec::new(),
        }),
        Question::Prove { challenge, ids } => {
            Answer::Proofs(crate::moves::gather(master, challenge, ids, within).await)
        }
        Question::Examine(id) => {
            Answer::Diagnosis(Box::new(Box::pin(crate::doctor::examine(master, &id, within)).await))
        }
        Question::Retell => {
            master.with(|core| core.census.retell());
            Answer::Minions(Vec::new())
        }
        Question::Trace { jid, only } => {
            let stage = Box::pin(crate::trace::answer(master, &jid, only, within)).await;
            Answer::Trace(stage.inspect_err(|why| tracing::error!("cannot trace job {jid}: {why}")).ok().flatten())
        }
        Question::Backlog => Answer::Backlog(master.sizes(within / 2).await.and_then(|it| it.backlog)),
        Question::WaitingKeys => Answer::Keys(list_keys(master, &[KeyState::Pending], within).await),
        Question::ChangeKeys { action, mut keys } => {
            keys.retain(|key| key.state == KeyState::Pending);
            Answer::Keys(change_keys(master, &Asker::user("the master above"), action, keys, within).await)
        }
    }
}

/// The minions that match, in order. For a pillar target the regions are asked, and behind one that does not answer,
/// all that may match count.
pub(crate) async fn matches(
    master: &Master,
    target: &Target,
    selection: Selection<'_>,
    within: Duration,
) -> Vec<MinionId> {
    let mut route = master.with(|core| core.census.route(selection));
    let question = |syndic: &MinionId| {
        let path = selection.above.iter().chain([syndic]).cloned().collect();
        (syndic.clone(), Question::Matches { target: target.clone(), path })
    };
    let asked = route.reachable_branches().filter(|_| selection.matcher.needs_pillar());
    let mut answers = ask(master, asked.map(|branch| question(&branch.syndic)).collect(), within).await;
    for branch in &mut route.branches {
        if let Some(Some((Answer::Minions(ids), _))) = answers.remove(&branch.syndic) {
            let ids: HashSet<MinionId> = ids.into_iter().collect();
            branch.ids.retain(|id| ids.contains(id));
        }
    }
    let mut ids = route.ids();
    ids.sort_unstable();
    ids
}

pub(crate) async fn tree(master: &Master, within: Duration) -> Tree {
    // What is on disk is acknowledged along with the question, so a region's backlog is what really waits.
    _ = tokio::time::timeout(within / 8, master.journal.commit(master.journal.head())).await;
    let (mut tree, cursor) = master.with(|core| (from_census(core), core.cursor()));
    let questions = tree.branches.iter().map(|branch| (branch.syndic.clone(), Question::Tree));
    let mut answers = ask(master, questions.collect(), within).await;
    for branch in &mut tree.branches {
        if let Some(Some((Answer::Tree(report), round_trip))) = answers.remove(&branch.syndic) {
            (branch.tree, branch.round_trip) = (report, round_trip);
            master.with(|core| prune(&mut branch.tree, MAX_TIERS, &|id| core.census.holds(Some(&branch.syndic), id)));
        }
    }
    tree.waiting_keys = master.gate.waiting_keys();
    if let Some(cursor) = cursor {
        tree.backlog = master.journal.count_after(cursor).await.ok();
    }
    tree
}

fn from_census(core: &Core) -> Tree {
    let (census, mut root) = (&core.census, Tree::default());
    for (syndic, connected) in census.syndics() {
        let refused = census.refused(syndic).map(|(id, why)| (id.clone(), why.to_string())).collect();
        root.branches.push(Branch { connected, refused, inexact: census.is_inexact(syndic), ..branch(syndic) });
    }
    for (id, member) in census.members() {
        let mut tree = &mut root;
        for syndic in &member.path {
            let place = tree.branches.binary_search_by(|branch| branch.syndic.cmp(syndic));
            let index = place.unwrap_or_else(|index| {
                tree.branches.insert(index, branch(syndic));
                index
            });
            tree.branches[index].connected |= member.connected;
            tree = &mut tree.branches[index].tree;
        }
        let classic = member.path.is_empty() && core.broadcast_peer(id, Role::Minion).is_some();
        tree.minions.push(Leaf { id: id.clone(), connected: member.connected, classic });
    }
    root
}

fn branch(syndic: &MinionId) -> Branch {
    let (refused, tree) = Default::default();
    Branch { syndic: syndic.clone(), connected: false, inexact: false, round_trip: None, refused, tree }
}

/// Leaves out of a region's report the minions that this master does not take its word for, and what lies more than
/// `tiers` below, since the master above would close the link at a report that nests too deeply.
fn prune(tree: &mut Tree, tiers: usize, is_held: &dyn Fn(&MinionId) -> bool) {
    tree.minions.retain(|leaf| is_held(&leaf.id));
    match tiers.checked_sub(1) {
        Some(tiers) => tree.branches.iter_mut().for_each(|branch| prune(&mut branch.tree, tiers, is_held)),
        None => tree.branches.clear(),
    }
}

/// This master's keys in the given states, and the waiting keys of every region.
pub(crate) async fn list_keys(master: &Arc<Master>, states: &'static [KeyState], within: Duration) -> KeyReport {
    let questions = master.with(|core| {
        let can_be_asked = core.census.syndics().filter(|(id, _)| core.broadcast_peer(id, Role::Syndic).is_none());
        can_be_asked.map(|(id, _)| (id.clone(), Question::WaitingKeys)).collect()
    });
    let (own, answers) = tokio::join!(master.list_keys(states), ask(master, questions, within));
    merge(own, answers)
}

pub(crate) async fn change_keys(
    master: &Arc<Master>,
    who: &Asker,
    action: KeyAction,
    keys: Vec<Key>,
    within: Duration,
) -> KeyReport {
    let (own, regional): (Vec<Key>, Vec<Key>) = keys.into_iter().partition(|key| key.region.is_empty());
    let mut by_region: BTreeMap<MinionId, Vec<Key>> = BTreeMap::new();
    for mut key in regional {
        by_region.entry(key.region.remove(0)).or_default().push(key);
    }
    let questions = by_region.into_iter().map(|(syndic, keys)| (syndic, Question::ChangeKeys { action, keys }));
    let (own, answers) =
        tokio::join!(master.change_keys_for(who, action, own), ask(master, questions.collect(), within));
    let report = merge(own, answers);
    for key in report.keys.iter().filter(|key| !key.region.is_empty()) {
        master.record_key(who, action, &key.qualified_name(), &key.pem);
    }
    report
}

fn merge(mut report: KeyReport, answers: Answers) -> KeyReport {
    for (syndic, answer) in answers {
        let Some((Answer::Keys(KeyReport { keys, problems }), _)) = answer else {
            report.problems.push(format!("syndic {syndic} did not answer, so keys that wait behind it are left out"));
            continue;
        };
        report.problems.extend(problems.iter().map(|problem| format!("behind {syndic}: {problem}")));
        let is_sound = |key: &Key| {
            key.state == KeyState::Pending && key.region.len() < MAX_TIERS && PublicKey::from_pem(&key.pem).is_some()
        };
        for mut key in keys.into_iter().filter(is_sound) {
            key.region.insert(0, syndic.clone());
            report.keys.push(key);
        }
    }
    report
}

/// By syndic, the answer and the round-trip time of its link; `None` where there was no answer.
type Answers = BTreeMap<MinionId, Option<(Answer, Option<Duration>)>>;

/// Asks all at once. Each tier gives the next less time, so that it can report which of its own branches was silent.
async fn ask(master: &Master, questions: Vec<(MinionId, Question)>, within: Duration) -> Answers {
    ask_as(master, Role::Syndic, questions, within).await
}

pub(crate) async fn ask_as(
    master: &Master,
    role: Role,
    questions: Vec<(MinionId, Question)>,
    within: Duration,
) -> Answers {
    let deadline = Instant::now() + within;
    let send = |(syndic, question)| {
        let (reply, answer) = oneshot::channel();
        master.with(|core| core.ask(&syndic, role, Ask { question, within: within.mul_f32(0.8), reply }));
        (syndic, answer)
    };
    let mut answers = Answers::new();
    for (syndic, answer) in questions.into_iter().map(send).collect::<Vec<_>>() {
        answers.insert(syndic, timeout_at(deadline, answer).await.ok().and_then(Result::ok));
    }
    answers
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_report_is_cut_off_below_the_last_tier() {
        let above = |tree| Tree { branches: vec![Branch { tree, ..branch(&"s".parse().unwrap()) }], ..Tree::default() };
        let of_tiers = |tiers| (0..tiers).fold(Tree::default(), |tree, _| above(tree));
        let mut report = of_tiers(25);
        prune(&mut report, MAX_TIERS, &|_| true);
        assert_eq!(report, of_tiers(MAX_TIERS));
    }
}
