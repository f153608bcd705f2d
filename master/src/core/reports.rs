//! What a node below says in passing: messages that are acted on and neither stored nor acknowledged.

use sylvite_common::job::Output;
use sylvite_common::{Jid, Map, MinionId, Packed};
use sylvite_topology::{Amendment, Change, KeyMark, Refusal, Sighting};
use sylvite_transport::link::{LinkError, MAX_GRAINS, Role, Up};

use super::{Core, Moment, Peer};
use crate::events;

impl Core {
    /// An error ends the link.
    pub fn handle_report(&mut self, peer: &Peer, report: Up) -> Result<(), LinkError> {
        if !self.sessions.is_current(peer) {
            return Err(LinkError::Closed);
        }
        let id = peer.id();
        match (peer.role(), report) {
            (Role::Minion, Up::Grains(grains)) => {
                let taken = self.census.minion_up(id, unpack_grains(&grains)?);
                taken.map_err(|_| LinkError::Protocol("its id is held by a syndic"))?;
                self.shelf.stir(id);
            }
            (Role::Minion, Up::Started(jid)) => _ = self.open.get_mut(&jid).map(|it| it.tracker.handle_started(id)),
            (Role::Minion, Up::Declined(jid)) => self.handle_declined(id, &jid),
            (Role::Minion | Role::Syndic, Up::Output { jid, output }) => self.handle_output(peer, &jid, output),
            (Role::Caller, Up::Forget) => self.forget_link(id),
            (Role::Proxy, Up::Renew { renewal, asked }) => self.handle_renewal(id, renewal, asked),
            (Role::Syndic, Up::Journal(epoch)) => self.handle_journal(id, epoch),
            (Role::Syndic, Up::Census(changes)) => changes.into_iter().try_for_each(|it| self.handle_change(id, it))?,
            (Role::Syndic, Up::CensusComplete) => {
                self.census.branch_listed(id);
                self.shelf.stir_all();
            }
            (Role::Syndic, Up::Expect { jid, added, dropped, settled, is_first }) => {
                if is_first {
                    self.handle_held_misses(id, &jid, dropped.clone());
                }
                self.handle_expect(id, &jid, Amendment { added, dropped }, settled);
            }
            _ => return Err(LinkError::Protocol("it sent a message that its role may not")),
        }
        Ok(())
    }

    /// The last check before a pillar is sent: its minion may have lost its key or its lease meanwhile.
    pub fn release_pillar(&mut self, peer: &Peer, held: Option<Map>) -> Result<(), LinkError> {
        match (peer.role(), held) {
            _ if !self.sessions.is_current(peer) => return Err(LinkError::Closed),
            (Role::Minion, Some(masked)) => self.census.set_pillar(peer.id(), masked),
            (Role::Minion | Role::Caller, _) => {}
            (Role::Syndic | Role::Proxy, _) => {
                return Err(LinkError::Protocol("it asked for a pillar, and is no minion"));
            }
        }
        Ok(())
    }

    fn handle_declined(&mut self, id: &MinionId, jid: &Jid) {
        if self.shelf.progress(jid, id).is_some_and(|it| it.sent == Some(super::holds::Way::Own)) {
            self.let_go(jid, [id]);
            if !self.open.get(jid).is_some_and(|open| open.tracker.awaits(None, id)) {
                self.journal.append(sylvite_common::entry::Entry::Dropped { jid: jid.clone(), ids: vec![id.clone()] });
            }
        }
        if let Some(open) = self.open.get_mut(jid)
            && open.tracker.handle_declined(None, id)
        {
            let change = Amendment { added: Vec::new(), dropped: vec![id.clone()] };
            open.amend(&self.journal, None, change);
            self.review(jid);
        }
    }

    fn handle_output(&mut self, peer: &Peer, jid: &Jid, output: Output) {
        if let Some(open) = self.open.get_mut(jid)
            && open.job.follow
            && (peer.role() == Role::Syndic || output.id == *peer.id())
            && open.tracker.awaits(peer.sender(), &output.id)
        {
            open.teller.output(output);
        }
    }

    fn handle_change(&mut self, syndic: &MinionId, change: Change) -> Result<(), LinkError> {
        if let Change::Member { id, grains, mine, .. } = &change {
            self.shelf.stir(id);
            grains.iter().chain(mine).try_for_each(check_size)?;
        }
        if let Some((id, why)) = self.census.apply(syndic, change) {
            self.report_refusal(syndic, &id, &why);
        }
        Ok(())
    }

    /// `key` is the one that has signed for the minion through this syndic, if any has.
    pub fn handle_proof(&mut self, syndic: &MinionId, id: &MinionId, key: Option<KeyMark>) {
        if let Some(why) = self.census.handle_proof(syndic, id, key) {
            self.report_refusal(syndic, id, &why);
        }
        self.shelf.stir(id);
    }

    pub fn handle_sighting(&mut self, syndic: &MinionId, id: &MinionId, sighting: Sighting) {
        if let Some(why) = self.census.sight(syndic, id, sighting) {
            self.report_refusal(syndic, id, &why);
        }
    }

    fn report_refusal(&self, syndic: &MinionId, id: &MinionId, why: &Refusal) {
        tracing::error!("syndic {syndic} claims the minion {id}, which is refused: {why}");
        self.journal.append(events::claim_refused(syndic, id, why));
    }

    fn handle_expect(&mut self, syndic: &MinionId, jid: &Jid, mut change: Amendment, settled: bool) {
        let Some(open) = self.open.get_mut(jid) else { return };
        if open.tracker.awaits_syndic(syndic) {
            self.moments.note(jid, Moment::Confirmed(syndic.clone()), jiff::Timestamp::now());
        }
        change.added.retain(|id| open.tracker.went_through(syndic, id) || self.census.holds(Some(syndic), id));
        let change = open.tracker.handle_expect(syndic, change, settled);
        let dropped = change.dropped.clone();
        open.amend(&self.journal, Some(syndic), change);
        self.let_go(jid, &dropped);
        self.review(jid);
    }
}

fn check_size(grains: &Packed) -> Result<(), LinkError> {
    if grains.size() > MAX_GRAINS { Err(LinkError::TooLarge(MAX_GRAINS)) } else { Ok(()) }
}

pub(crate) fn unpack_grains(grains: &Packed) -> Result<Map, LinkError> {
    check_size(grains)?;
    grains.unpack().into_map().ok_or(LinkError::Protocol("its grains are not a map"))
}
