//! What lies behind a Salt syndic, as far as its returns and its master's events give it away.

use std::collections::HashSet;

use sylvite_common::job::{Job, Return};
use sylvite_common::{Jid, MinionId, Packed, Value};
use sylvite_topology::{Change, MAX_TIERS, Sighting};
use sylvite_transport::classic::{MAX_MESSAGE, loads, text_of};
use sylvite_transport::link::{LinkError, MAX_GRAINS, Role, Up};

use super::Classic;
use super::requests::as_event_data;
use crate::core::{Core, Peer};
use crate::events;
use crate::keys::Verified;

const MAX_NESTED: usize = 10_000;

/// Whom the masters behind one syndic expected to answer one job.
#[derive(Default)]
pub(super) struct Lists {
    ids: HashSet<MinionId>,
    /// The masters that have said, each by the syndics on the way to it.
    from: HashSet<Vec<MinionId>>,
}

impl Lists {
    pub fn has_any(&self) -> bool {
        !self.from.is_empty()
    }
}

impl Classic {
    /// A Salt master that had this `cachedir` kept a file for each of its syndics.
    pub(super) fn adopt_syndics(&self) {
        let files =
            std::fs::read_dir(self.master.config().node.cachedir.join("syndics")).into_iter().flatten().flatten();
        for id in files.filter_map(|file| file.file_name().to_str()?.parse().ok()) {
            self.master.with(|core| core.expect_syndic(&id));
        }
    }

    pub(super) fn handle_syndic_start(&self, who: &Verified) -> Result<(), LinkError> {
        self.attach(who, Role::Syndic)?;
        self.discover();
        Ok(())
    }

    pub(super) async fn take_syndic_returns(&self, who: &Verified, load: &Value) -> Result<(), LinkError> {
        let peer = self.attach(who, Role::Syndic)?;
        for part in load.get("load").and_then(Value::as_list).unwrap_or(std::slice::from_ref(load)) {
            let (Some(jid), Some(results)) = (loads::jid(part), part.get("return").and_then(Value::as_map)) else {
                continue;
            };
            // Salt's syndic mixes the load's own fields in with the results.
            let results = results.iter().filter(|(_, result)| result.get("return").is_some());
            let results = results.filter_map(|(id, result)| Some((id.as_str()?.parse().ok()?, result))).collect();
            self.take_results(&peer, jid, part, results).await?;
        }
        Ok(())
    }

    async fn take_results(
        &self,
        peer: &Peer,
        jid: Jid,
        part: &Value,
        results: Vec<(MinionId, &Value)>,
    ) -> Result<(), LinkError> {
        let (syndic, mut returns, mut room) = (peer.id(), Vec::new(), MAX_MESSAGE);
        let is_probe = self.is_own_probe(&jid);
        for (id, result) in results {
            let is_believed = self.sight(syndic, &id, Sighting::Answered);
            if !is_probe {
                // Each result is repeated for each function that the load names.
                let it = Return::new(id, loads::outcomes(part.get("fun"), result));
                room = room.checked_sub(it.size()).ok_or(LinkError::TooLarge(MAX_MESSAGE))?;
                returns.push(it);
            } else if is_believed && let Some(grains) = self.take_answer(&jid, &id, part.get("fun"), result) {
                let fits = Packed::of_map(&grains).size() <= MAX_GRAINS;
                self.sight(syndic, &id, Sighting::Grains(if fits { grains } else { Default::default() }));
            }
        }
        if returns.is_empty() {
            return Ok(());
        }
        let added = returns.iter().map(|it| it.id.clone()).collect();
        let expect = Up::Expect { jid: jid.clone(), added, dropped: Vec::new(), settled: false, is_first: false };
        self.master.with(|core| core.handle_report(peer, expect))?;
        // A Salt master's jids are as plain as this one's.
        let own_jid = || if jid.suffix().is_some() { jid.clone() } else { jid.with_suffix_of(syndic) };
        self.keep_returns(peer, Some(jid.clone()), own_jid, part, returns).await
    }

    /// Returns whether the id is that syndic's to speak for.
    fn sight(&self, syndic: &MinionId, id: &MinionId, sighting: Sighting) -> bool {
        let (was_known, is_held) = self.master.with(|core| {
            let was_known = core.census.member(id.as_str()).is_some();
            core.handle_sighting(syndic, id, sighting);
            (was_known, core.census.holds(Some(syndic), id))
        });
        if is_held && !was_known {
            self.look.notify_one();
        }
        is_held
    }

    pub(super) fn take_syndic_events(&self, who: &Verified, events: &[Value]) -> Result<(), LinkError> {
        let syndic = self.attach(who, Role::Syndic)?.id().clone();
        let mut last = "";
        for (tag, data) in events.iter().filter_map(|event| Some((text_of(event, "tag")?, event.get("data")?))) {
            let (path, own_tag) = split_path(tag);
            path.iter().for_each(|id| self.handle_nested(&syndic, id));
            let job = own_tag.strip_prefix("salt/job/").and_then(|rest| rest.strip_suffix("/new")).unwrap_or(own_tag);
            // A Salt master repeats each event from a syndic of its own under that syndic's name.
            let is_repeat = !path.is_empty() && std::mem::replace(&mut last, own_tag) == own_tag;
            last = own_tag;
            match (job.parse::<Jid>(), data.get("minions").and_then(Value::as_list)) {
                (Ok(jid), Some(ids)) => self.take_list(&syndic, &jid, path, ids),
                _ if is_repeat => {}
                _ => self.take_regional_event(&syndic, tag, data),
            }
        }
        Ok(())
    }

    fn take_regional_event(&self, syndic: &MinionId, tag: &str, data: &Value) {
        let id = text_of(data, "id").and_then(|id| id.parse::<MinionId>().ok());
        let starter = id.as_ref().and_then(|id| events::starter(id, tag));
        if let (Some(id), Some(Role::Syndic)) = (&id, starter) {
            self.handle_nested(syndic, id);
            self.discover();
        }
        if let Some(id) = id.as_ref().filter(|_| starter == Some(Role::Minion))
            && self.sight(syndic, id, Sighting::Started)
        {
            self.look.notify_one();
        }
        let event = events::now(tag, as_event_data(data.clone()));
        let entry = self.master.with(|core| {
            events::from_below(&core.census, syndic, event, id.filter(|id| core.census.holds(Some(syndic), id)))
        });
        entry.map(|entry| self.master.journal.append(entry));
    }

    /// The key is a syndic's, so it is not expected to answer unless a minion has used it too.
    pub(super) fn handle_nested(&self, syndic: &MinionId, id: &MinionId) {
        let mut heard = self.heard();
        if heard.nested.len() < MAX_NESTED && heard.nested.insert(id.clone()) {
            self.master.with(|core| {
                let is_mute = core.census.member(id.as_str()).is_some_and(|it| !it.connected && !it.has_grains());
                is_mute.then(|| core.census.apply(syndic, Change::Gone(id.clone())))
            });
        }
    }

    fn take_list(&self, syndic: &MinionId, jid: &Jid, path: Vec<MinionId>, ids: &[Value]) {
        let mut ids: Vec<MinionId> = ids.iter().filter_map(|id| id.as_str()?.parse().ok()).collect();
        ids.retain(|id| {
            let is_syndic = self.heard().nested.contains(id);
            let is_held = || self.master.with(|core| core.census.holds(Some(syndic), id));
            (!is_syndic || is_held()) && self.sight(syndic, id, Sighting::Listed(path.clone()))
        });
        if let Some(lists) = self.heard().jobs.get_mut(jid).and_then(|job| job.lists.get_mut(syndic)) {
            lists.ids.extend(ids);
            if lists.from.len() < MAX_NESTED {
                lists.from.insert(path);
            }
        }
    }

    /// The wait for minions that nobody here knew of is over. One that is known is dropped only on its own master's word.
    pub(super) fn settle(&self, job: &Job, syndic: &MinionId) {
        let heard = self.heard();
        let Some(Lists { ids, from }) = heard.jobs.get(&job.jid).and_then(|it| it.lists.get(syndic)) else { return };
        let is_by_id = job.target.compile().is_ok_and(|it| !it.needs_grains() && !it.needs_pillar());
        let is_disowned = |core: &Core, id: &MinionId| match core.census.member(id.as_str()) {
            Some(member) => !ids.contains(id) && member.path.get(1..).is_some_and(|path| from.contains(path)),
            None => true,
        };
        self.master.with(|core| {
            let peer = core.broadcast_peer(syndic, Role::Syndic)?;
            let mut dropped = core.awaited(&job.jid, Some(syndic));
            dropped.retain(|id| is_disowned(core, id));
            dropped.iter().filter(|_| is_by_id).for_each(|id| _ = core.census.apply(syndic, Change::Gone(id.clone())));
            let added = ids.iter().cloned().collect();
            core.handle_report(
                &peer,
                Up::Expect { jid: job.jid.clone(), added, dropped, settled: true, is_first: false },
            )
            .ok()
        });
    }
}

/// Takes each `syndic/ID/` off the front of a tag.
fn split_path(mut tag: &str) -> (Vec<MinionId>, &str) {
    let mut path = Vec::new();
    while path.len() < MAX_TIERS
        && let Some((id, rest)) = tag.strip_prefix("syndic/").and_then(|rest| rest.split_once('/'))
        && let Ok(id) = id.parse()
    {
        path.push(id);
        tag = rest;
    }
    (path, tag)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tag_gives_up_only_the_syndics_at_its_front() {
        let check = |tag: &str, path: &[&str], rest: &str| {
            let (ids, own) = split_path(tag);
            assert_eq!((ids.iter().map(MinionId::as_str).collect(), own), (path.to_vec(), rest));
        };
        check("syndic/a/syndic/b/salt/auth", &["a", "b"], "salt/auth");
        ["", "salt/syndic/a/start", "syndic/a", "syndic//x", "syndic/../x"].iter().for_each(|tag| check(tag, &[], tag));
        check(&"syndic/a/".repeat(MAX_TIERS + 1), &["a"; MAX_TIERS], "syndic/a/");
    }
}
