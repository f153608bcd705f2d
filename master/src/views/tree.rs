//! The map: each branch with its counts. Presence is the census's, as of now; the rest is what the regions last said.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use sylvite_common::job::Call;
use sylvite_common::rules::Kind;
use sylvite_common::{Map, MinionId, Value, map};
use sylvite_topology::Census;
use sylvite_transport::local::{Branch, Tree};
use tokio::sync::watch;

use super::{Query, Result, refused};
use crate::access::Caller;
use crate::master::Master;
use crate::survey;

/// The regions' answer names every minion, so a large fleet is asked less often.
const REST: Duration = Duration::from_secs(2);
const REST_PER_MINION: Duration = Duration::from_micros(200);

/// A region that hangs must not hold up the map.
const WAIT_FOR_REGIONS: Duration = Duration::from_millis(500);

/// Of the top's branches; and of each further master's, as long as the whole stays within the third.
const PAGE: usize = 40;
const MAX_NESTED: usize = 8;
const MAX_DRAWN: usize = 200;
const MAX_NAMED: usize = 8;

#[derive(Default)]
pub(super) struct Soundings(watch::Sender<Sounding>);

#[derive(Default)]
struct Sounding {
    /// Without its minions.
    tree: Arc<Tree>,
    due: Option<Instant>,
    is_under_way: bool,
}

#[derive(Default)]
struct Node {
    connected: bool,
    /// At any depth.
    up: usize,
    total: usize,
    own: usize,
    /// Some of its own: those that are down, and those that are up.
    named: [Vec<MinionId>; 2],
    branches: BTreeMap<MinionId, Node>,
}

/// `at` is the way to the branch that is drawn as the top.
pub(super) async fn show(master: &Arc<Master>, who: &Caller, query: &Query) -> Result<Map> {
    who.permit_call(master, Kind::Runner, &Call::new("manage.status"), None)?;
    query.only(&["at", "offset"])?;
    let told = sound(master).await;
    let mut top = master.with(|core| Node::count(&core.census));
    top.add_empty(&told);
    let (mut node, mut tree, mut branch) = (&top, Some(&*told), None);
    for syndic in query.text("at").into_iter().flat_map(|path| path.split('/')) {
        node = node.branches.get(syndic).ok_or_else(|| refused(format!("there is no branch {syndic:.255}")))?;
        branch = tree.and_then(|it| find(it, syndic));
        tree = branch.map(|it| &it.tree);
    }
    let (mut drawn, mut room) = (node.describe(branch, tree), MAX_DRAWN);
    let page = query.page(node.worst_first(), PAGE)?.map(|(syndic, it)| it.draw(syndic, tree, &mut room));
    drawn.insert("branches".into(), page.collect());
    let ((up, total), waiting) = (node.syndics(), tree.map(waiting_keys));
    drawn.extend(map! { "syndics_up" => up, "syndics" => total, "all_waiting_keys" => waiting, "page" => PAGE });
    Ok(drawn)
}

/// Has the regions asked if that is due, by one task however many people look.
async fn sound(master: &Arc<Master>) -> Arc<Tree> {
    let shared = &master.views.soundings.0;
    let is_mine = shared.send_if_modified(|it| {
        let is_due = !it.is_under_way && it.due.is_none_or(|due| due <= Instant::now());
        it.is_under_way |= is_due;
        is_due
    });
    if is_mine {
        let master = master.clone();
        let task = tokio::spawn(async move {
            let mut tree = survey::tree(&master, survey::PATIENCE).await;
            let rest = rest_for(strip(&mut tree));
            let done = Sounding { tree: tree.into(), due: Some(Instant::now() + rest), is_under_way: false };
            master.views.soundings.0.send_replace(done);
        });
        _ = tokio::time::timeout(WAIT_FOR_REGIONS, task).await;
    }
    shared.borrow().tree.clone()
}

/// Takes the minions out, and counts them.
fn strip(tree: &mut Tree) -> usize {
    tree.branches.sort_by(|a, b| a.syndic.cmp(&b.syndic));
    std::mem::take(&mut tree.minions).len() + tree.branches.iter_mut().map(|it| strip(&mut it.tree)).sum::<usize>()
}

fn find<'a>(tree: &'a Tree, syndic: &str) -> Option<&'a Branch> {
    tree.branches.binary_search_by(|it| it.syndic.as_str().cmp(syndic)).ok().map(|at| &tree.branches[at])
}

fn waiting_keys(tree: &Tree) -> usize {
    tree.branches.iter().map(|it| waiting_keys(&it.tree)).fold(tree.waiting_keys, usize::saturating_add)
}

impl Node {
    fn count(census: &Census) -> Self {
        let mut top = Self { connected: true, ..Self::default() };
        top.branches
            .extend(census.syndics().map(|(id, connected)| (id.clone(), Self { connected, ..Self::default() })));
        census.members().for_each(|(id, member)| top.add(id, &member.path, member.connected));
        top
    }

    fn add(&mut self, id: &MinionId, path: &[MinionId], connected: bool) {
        (self.up, self.total) = (self.up + usize::from(connected), self.total + 1);
        self.connected |= connected;
        let Some((syndic, rest)) = path.split_first() else {
            let named = &mut self.named[usize::from(connected)];
            named.extend((named.len() < MAX_NAMED).then(|| id.clone()));
            self.own += 1;
            return;
        };
        self.branches.entry(syndic.clone()).or_default().add(id, rest, connected);
    }

    /// The census knows a syndic of a lower tier only by its minions.
    fn add_empty(&mut self, told: &Tree) {
        for (syndic, node) in &mut self.branches {
            let Some(Branch { tree, .. }) = find(told, syndic.as_str()).filter(|_| node.connected) else { continue };
            for branch in &tree.branches {
                node.branches.entry(branch.syndic.clone()).or_default().connected |= branch.connected;
            }
            node.add_empty(tree);
        }
    }

    /// How many are up at any depth, and how many there are.
    fn syndics(&self) -> (usize, usize) {
        let each = self.branches.values().map(|it| (it.connected, it.syndics()));
        each.fold((0, 0), |sum, (connected, below)| (sum.0 + usize::from(connected) + below.0, sum.1 + 1 + below.1))
    }

    /// By name, unless there are too many for all to be drawn.
    fn worst_first(&self) -> Vec<(&MinionId, &Self)> {
        let mut all: Vec<_> = self.branches.iter().collect();
        if all.len() > MAX_NESTED {
            all.sort_by_key(|(_, it)| (it.connected, it.up == it.total));
        }
        all
    }

    fn draw(&self, syndic: &MinionId, above: Option<&Tree>, room: &mut usize) -> Map {
        let branch = above.and_then(|it| find(it, syndic.as_str()));
        let (tree, count) = (branch.map(|it| &it.tree), self.branches.len().min(MAX_NESTED).min(*room));
        *room -= count;
        let below = self.worst_first().into_iter().take(count).map(|(syndic, it)| it.draw(syndic, tree, room));
        let mut drawn = map! { "syndic" => syndic, "branches" => below.collect::<Value>() };
        drawn.extend(self.describe(branch, tree));
        drawn
    }

    fn describe(&self, branch: Option<&Branch>, tree: Option<&Tree>) -> Map {
        let (branch, tree) = (branch.filter(|_| self.connected), tree.filter(|_| self.connected));
        let marked =
            |up: bool| self.named[usize::from(up)].iter().map(move |id| map! { "id" => id, "connected" => up });
        map! {
            "connected" => self.connected,
            "up" => self.up,
            "total" => self.total,
            "own" => self.own,
            "minions" => marked(false).chain(marked(true)).take(MAX_NAMED).collect::<Value>(),
            "branch_count" => self.branches.len(),
            "round_trip_ms" => branch.and_then(|it| it.round_trip).map(|time| time.as_micros() as f64 / 1e3),
            "backlog" => tree.and_then(|it| it.backlog),
            "waiting_keys" => tree.map(|it| it.waiting_keys),
            "exact" => branch.is_none_or(|it| !it.inexact),
            "refused" => branch.map_or(0, |it| it.refused.len()),
        }
    }
}

fn rest_for(minions: usize) -> Duration {
    REST.max(REST_PER_MINION.saturating_mul(minions.try_into().unwrap_or(u32::MAX)))
}

#[cfg(test)]
mod limits {
    use sylvite_common::testing::up_to;
    use sylvite_topology::Change;

    use super::*;
    use crate::limits::Bench;
    use crate::views::limits::look;

    fn drawn(node: &Value) -> usize {
        node.get("branches").and_then(Value::as_list).unwrap().iter().map(|it| 1 + drawn(it)).sum()
    }

    #[test]
    fn the_map() {
        let bench = Bench::start();
        // The regions are not asked, so the map is that of the census alone.
        bench.master.views.soundings.0.send_modify(|it| it.is_under_way = true);
        let id = |kind: &str, number: usize| format!("{kind}{number}").parse::<MinionId>().unwrap();
        let is_whole = |top: usize, nested: usize| {
            bench.master.with(|core| {
                (0..50).for_each(|it| core.census.remove_branch(&id("s", it)));
                (0..top).for_each(|it| core.census.add_branch(&id("s", it), None));
                for it in 0..nested {
                    let (path, (connected, grains, mine, key)) = (vec![id("n", it)], Default::default());
                    core.census.apply(
                        &id("s", it % top),
                        Change::Member { id: id("m", it), path, connected, grains, mine, key },
                    );
                }
            });
            drawn(&look(&bench, "tree", &[])) == top + nested
        };
        up_to(40, |n| is_whole(n, 0));
        up_to(8, |n| is_whole(1, n));
        up_to(240, |n| is_whole(40, n - 40));
    }

    #[test]
    fn how_often_the_regions_are_asked() {
        up_to(10_000, |n| rest_for(n) == Duration::from_secs(2));
        assert_eq!([0, 100_000].map(rest_for), [2, 20].map(Duration::from_secs));
    }
}
