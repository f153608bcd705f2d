//! From a target to the links that a job has to cross.

use std::collections::BTreeMap;

use sylvite_common::MinionId;
use sylvite_common::job::Silence;
use sylvite_common::target::{Matcher, Subject};

use crate::census::Excerpt;
use crate::{Census, Member};

/// Which minions a job is for, at one tier.
#[derive(Clone, Copy)]
pub struct Selection<'a> {
    pub matcher: &'a Matcher,
    /// The syndics between the master that made the job and this one.
    pub above: &'a [MinionId],
    /// The only ids that the job may run on. A lower tier can narrow this and never widen it.
    pub only: Option<&'a [MinionId]>,
}

/// Where one job goes. A branch with no match is not in it, unless it may hold minions that are not known.
#[derive(Debug, Default, PartialEq)]
pub struct Route {
    /// This master's own matches that are connected.
    pub minions: Vec<MinionId>,
    /// Its own matches that are not.
    pub absent: Vec<MinionId>,
    pub branches: Vec<BranchRoute>,
    /// Whether minions that the census does not have may answer.
    pub is_open_ended: bool,
    /// Whether the job came with the only ids that it may run on.
    pub is_confined: bool,
}

#[derive(Debug, PartialEq)]
pub struct BranchRoute {
    pub syndic: MinionId,
    pub connected: bool,
    /// The matches behind it, by the census. The syndic has the last word.
    pub ids: Vec<MinionId>,
    /// Whether the job must name `ids` as the only ones that it may run on.
    pub confined: bool,
}

impl Census {
    /// The matches, in the order of their ids. Behind a syndic, those that may match a pillar target count.
    pub fn select(&self, selection: Selection<'_>) -> Vec<(&MinionId, &Member)> {
        let (matcher, mut path) = (selection.matcher, selection.above.to_vec());
        let mut grains = Excerpt::new(|name| matcher.reads_grain(name));
        let mut pillar = Excerpt::new(|name| matcher.reads_pillar(name));
        let is_match = |(id, member): &(&MinionId, &Member)| {
            let path = if selection.above.is_empty() {
                &member.path
            } else {
                path.truncate(selection.above.len());
                path.extend_from_slice(&member.path);
                &path
            };
            let pillar = member.path.is_empty().then(|| pillar.of(member.pillar.as_ref()));
            matcher.matches(&Subject { id: id.as_str(), grains: grains.of(member.grains.as_ref()), pillar, path })
        };
        let likely = matcher.clue().filter(|_| selection.only.is_none()).and_then(|clue| self.candidates(clue));
        let mut named: Vec<&str> = match (selection.only.or(likely.as_deref()), selection.matcher.exact_ids()) {
            (Some(only), _) => only.iter().map(MinionId::as_str).collect(),
            (None, Some(exact)) => exact.iter().map(String::as_str).collect(),
            (None, None) => return self.members.iter().filter(is_match).collect(),
        };
        named.sort_unstable();
        named.dedup();
        named.into_iter().filter_map(|id| self.members.get_key_value(id)).filter(is_match).collect()
    }

    pub fn route(&self, selection: Selection<'_>) -> Route {
        let mut route = Route { is_confined: selection.only.is_some(), ..Route::default() };
        let mut behind: BTreeMap<&MinionId, Vec<MinionId>> = BTreeMap::new();
        for (id, member) in self.select(selection) {
            match member.region() {
                Some(syndic) => behind.entry(syndic).or_default().push(id.clone()),
                None if member.connected => route.minions.push(id.clone()),
                None => route.absent.push(id.clone()),
            }
        }
        let all_are_known =
            selection.matcher.exact_ids().is_some_and(|ids| ids.iter().all(|id| self.member(id).is_some()));
        let is_closed = selection.only.is_some() || all_are_known;
        for (syndic, _) in self.branches.iter().filter(|(_, it)| it.connected && it.inexact && !it.is_confined()) {
            if !is_closed {
                behind.entry(syndic).or_default();
                route.is_open_ended = true;
            }
        }
        for (syndic, ids) in behind {
            let Some(branch) = self.branches.get(syndic) else { continue };
            let confined = selection.only.is_some() || branch.is_confined() || (branch.inexact && all_are_known);
            route.branches.push(BranchRoute { syndic: syndic.clone(), connected: branch.connected, ids, confined });
        }
        route
    }
}

impl Route {
    /// Every match, under the syndic that it is behind.
    pub fn by_region(&self) -> impl Iterator<Item = (Option<&MinionId>, &[MinionId])> {
        let own = [(None, &self.minions[..]), (None, &self.absent[..])];
        let behind = self.branches.iter().map(|branch| (Some(&branch.syndic), &branch.ids[..]));
        own.into_iter().chain(behind).filter(|(_, ids)| !ids.is_empty())
    }

    pub fn ids(&self) -> Vec<MinionId> {
        self.by_region().flat_map(|(_, ids)| ids).cloned().collect()
    }

    /// The matches that the job cannot reach.
    pub fn unreachable(&self) -> impl Iterator<Item = (Silence, &[MinionId])> {
        let cut_off = self.branches.iter().filter(|branch| !branch.connected);
        let cut_off = cut_off.map(|branch| (Silence::SyndicDown(branch.syndic.clone()), &branch.ids[..]));
        std::iter::once((Silence::NotConnected, &self.absent[..])).chain(cut_off).filter(|(_, ids)| !ids.is_empty())
    }

    pub fn reachable_branches(&self) -> impl Iterator<Item = &BranchRoute> {
        self.branches.iter().filter(|branch| branch.connected)
    }
}
