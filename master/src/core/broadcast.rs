//! Peers that have no link of their own: they hear one broadcast, acknowledge nothing, and cannot be asked.
//!
//! Whoever sends the broadcast also keeps their time, and says which of them are there.

use std::collections::HashSet;
use std::sync::Arc;

use sylvite_common::job::{Job, Silence};
use sylvite_common::target::Target;
use sylvite_common::{Jid, MinionId};
use sylvite_topology::{Amendment, BranchRoute, Member, Selection, Sender};
use sylvite_transport::link::{Role, Time};
use tokio::sync::{mpsc, oneshot};

use super::Core;

/// Every subscriber gets the whole of a list, so a longer one is avoided where the job's own target will do.
const MAX_LISTED: usize = 64;

/// In order, so that no job is sent under a key after one of its holders has gone.
pub(crate) enum Bulletin {
    Job(Box<Announced>),
    KeyGone(MinionId),
}

pub(crate) struct Announced {
    pub job: Arc<Job>,
    /// Matches those who are to run it, and as far as can be known no others.
    pub target: Target,
    pub deadline: Time,
    pub minions: Vec<MinionId>,
    /// Each with whether minions that are not known here may answer.
    pub syndics: Vec<(MinionId, bool)>,
    /// Closes when the job is done.
    pub done: oneshot::Receiver<()>,
}

impl Core {
    pub fn open_broadcast(&mut self) -> mpsc::UnboundedReceiver<Bulletin> {
        let (sender, bulletins) = mpsc::unbounded_channel();
        self.broadcast = Some(sender);
        bulletins
    }

    pub(super) fn post(&self, bulletin: Bulletin) {
        _ = self.broadcast.as_ref().map(|sender| sender.send(bulletin));
    }

    pub(super) fn broadcast_job(
        &mut self,
        jid: &Jid,
        deadline: Time,
        minions: Vec<MinionId>,
        branches: &[&BranchRoute],
        is_confined: bool,
    ) {
        let Some(job) = self.open.get(jid).map(|open| open.job.clone()) else { return };
        let named: Vec<MinionId> = minions.iter().chain(branches.iter().flat_map(|it| &it.ids)).cloned().collect();
        // A minion judges a target by its own facts, so only a list keeps a job to the ids that were chosen for it.
        let is_open_ended = branches.iter().any(|it| !it.confined);
        let wide = if is_confined { None } else { self.wide_target(&job.target, &named, is_open_ended) };
        let Some(open) = self.open.get_mut(jid) else { return };
        minions.iter().for_each(|id| open.tracker.handle_started(id));
        let mut syndics = Vec::new();
        for BranchRoute { syndic, ids, confined, .. } in branches {
            let is_open_ended = wide.is_some() && !confined;
            open.tracker.handle_expect(syndic, Amendment { added: ids.clone(), dropped: Vec::new() }, !is_open_ended);
            syndics.push((syndic.clone(), is_open_ended));
        }
        if wide.is_some() || !named.is_empty() {
            let (alive, done) = oneshot::channel();
            open.alive.push(alive);
            let target = wide.unwrap_or_else(|| Target::list_of(&named));
            self.post(Bulletin::Job(Box::new(Announced { job, target, deadline, minions, syndics, done })));
        }
    }

    /// The job's own target less those who must not run it, where a list of those who should will not do.
    fn wide_target(&self, target: &Target, named: &[MinionId], is_open_ended: bool) -> Option<Target> {
        let has_syndics = || self.census.syndics().any(|(id, _)| self.may_broadcast_to(id, Role::Syndic));
        if !is_open_ended && (named.len() <= MAX_LISTED || has_syndics()) {
            return None;
        }
        let (matcher, named) = (target.compile().ok()?, named.iter().collect::<HashSet<_>>());
        let matching = self.census.select(Selection { matcher: &matcher, above: &[], only: None });
        let is_blank = |(_, member): &(_, &Member)| member.region().is_none() && !member.has_grains();
        // A minion judges by its own grains and pillar, which may be newer than those here. That must not let it into
        // a batch or a subset that it was not chosen for.
        let is_by_facts = matcher.needs_grains() || matcher.needs_pillar();
        let is_passed_over = |(id, member): &(&MinionId, &Member)| {
            member.connected && !named.contains(id) && self.may_overhear(id, member)
        };
        if is_by_facts && !is_open_ended && matching.iter().any(is_passed_over) {
            return None;
        }
        let unknown = self.census.members().filter(|_| is_by_facts).filter(is_blank);
        let mut left_out: Vec<MinionId> = (matching.into_iter().chain(unknown))
            .filter(|(id, member)| !named.contains(id) && self.may_overhear(id, member))
            .map(|(id, _)| id.clone())
            .collect();
        left_out.sort_unstable();
        left_out.dedup();
        (is_open_ended || left_out.len() < named.len()).then(|| target.without(&left_out)).flatten()
    }

    fn may_overhear(&self, id: &MinionId, member: &Member) -> bool {
        match member.region() {
            Some(syndic) => self.may_broadcast_to(syndic, Role::Syndic),
            None => self.may_broadcast_to(id, Role::Minion),
        }
    }

    /// Those who may be listening, and have not shown it or have not given their grains.
    pub fn unheard(&self) -> Vec<MinionId> {
        let is_own = |id: &&MinionId| {
            self.may_broadcast_to(id, Role::Minion)
                && self.census.check_holder(None, id).is_ok()
                && self.broadcast_peer(id, Role::Minion).is_none()
        };
        let is_behind = |(id, member): &(&MinionId, &Member)| {
            member.region().is_some() && !(member.connected && member.has_grains()) && self.may_overhear(id, member)
        };
        self.keys.keys().filter(is_own).chain(self.census.members().filter(is_behind).map(|it| it.0)).cloned().collect()
    }

    /// Who has yet to answer the job from this sender.
    pub fn awaited(&self, jid: &Jid, from: Sender<'_>) -> Vec<MinionId> {
        self.open.get(jid).map(|open| open.tracker.awaited(from)).unwrap_or_default()
    }

    pub fn give_up_on(&mut self, jid: &Jid, from: Sender<'_>, ids: Vec<MinionId>, why: Silence) {
        if let Some(open) = self.open.get_mut(jid) {
            let ids = open.tracker.handle_missing(from, ids, &why);
            open.report_missing(&self.journal, ids, why);
            self.review(jid);
        }
    }
}
