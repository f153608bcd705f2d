//! The promises that are checked at the end, against what each master's disk holds.

use std::collections::BTreeMap;

use sylvite_common::entry::Entry;
use sylvite_common::job::Silence;
use sylvite_common::{Jid, MinionId};

use crate::faults::FOR_GOOD;
use crate::model::{Promise, Sent};
use crate::trace;
use crate::world::{Body, World};

type Findings = Vec<(Promise, String)>;

/// One job, as one master has it.
#[derive(Default)]
struct Cached<'a> {
    copies: usize,
    minions: &'a [MinionId],
    /// Whether each of a minion's returns is a failure.
    returns: BTreeMap<&'a MinionId, Vec<bool>>,
    /// The last reason that was given.
    missing: BTreeMap<&'a MinionId, &'a Silence>,
}

impl World {
    pub fn audit(&mut self) {
        for node in 0..self.nodes.len() {
            let (mut found, name) = (Findings::new(), self.shape[node].0);
            match &self.nodes[node].body {
                Body::Minion(_, Some(agent)) if agent.is_settled() => {}
                Body::Master(disk, Some(rig)) => {
                    let open = rig.open_jids().into_iter();
                    found.extend(open.map(|jid| (Promise::NoSilence, format!("{} is still open", trace::job(&jid)))));
                    let entries =
                        Vec::from_iter(disk.records().expect("the journal is damaged").into_iter().map(|it| it.entry));
                    self.model.jobs.values().for_each(|sent| self.audit_job(node, sent, &entries, &mut found));
                    self.audit_events(node, &entries, &mut found);
                    entries.iter().for_each(|entry| self.model.note(|| format!("{name} has {}", trace::entry(entry))));
                }
                _ => found.push((Promise::NoSilence, "it has not come to rest".into())),
            }
            found.into_iter().for_each(|(promise, what)| self.model.breach(promise, format!("at {name}, {what}")));
        }
    }

    fn audit_job(&self, node: usize, sent: &Sent, entries: &[Entry], found: &mut Findings) {
        let (jid, cached) = (&sent.job.jid, Cached::of(&sent.job.jid, entries));
        let mut fail = |promise, what: String| found.push((promise, format!("{} {what}", trace::job(jid))));
        if cached.copies > 1 {
            fail(Promise::NoReturnTwice, "is recorded twice".into());
        }
        for (id, _) in cached.returns.iter().filter(|it| it.1.len() > 1) {
            fail(Promise::NoReturnTwice, format!("has two returns of {id}"));
        }
        for id in sent.ran.iter().filter(|id| self.is_above(node, id)) {
            // Of two twins, only one has to know the job.
            let is_owed =
                node == 0 || cached.minions.contains(id) || (node >= sent.master && self.shape != crate::shape::TWINS);
            match cached.returns.get(id).map(|it| it[0]) {
                None if is_owed => fail(Promise::NoLostReturn, format!("has no return of {id}")),
                Some(true) if !sent.interrupted.contains(id) => {
                    fail(Promise::NoLostReturn, format!("lacks the result of {id}"))
                }
                _ => {}
            }
            if cached.missing.get(id).is_some_and(|why| why.never_reached())
                || (node == 0 && sent.ruled_out.contains(id))
            {
                fail(Promise::NoSurprise, format!("ran on {id}, which it was said not to"));
            }
        }
        if node != sent.master {
            return;
        }
        if let Some(awaited) = &sent.awaited {
            fail(Promise::NoSilence, format!("leaves its caller waiting for {awaited:?}"));
        }
        let tag = format!("sylvite/held/{jid}/new");
        let is_held = entries.iter().any(|it| matches!(it, Entry::Event { event, .. } if event.tag == tag));
        if is_held && sent.within == FOR_GOOD && !sent.is_cancelled {
            let lacking = sent.expected.iter().filter(|id| !cached.returns.contains_key(id));
            lacking.for_each(|id| fail(Promise::HeldJobsArrive, format!("never reached {id}")));
        }
    }

    fn audit_events(&self, node: usize, entries: &[Entry], found: &mut Findings) {
        let mut heard = BTreeMap::<&MinionId, Vec<&String>>::new();
        for entry in entries {
            if let Entry::Event { event, minion: Some(id), .. } = entry {
                heard.entry(id).or_default().push(&event.tag);
            }
        }
        if self.shape == crate::shape::TWINS && node == 0 {
            // What one twin has taken may be passed by what the other takes later.
            heard.values_mut().for_each(|tags| tags.sort());
        }
        for tags in heard.values().filter(|tags| !tags.is_sorted_by(|a, b| a < b)) {
            found.push((Promise::EventsOnceInOrder, format!("the events are {tags:?}")));
        }
        let is_owed = |id| node == 0 || (self.is_above(node, id) && self.shape != crate::shape::TWINS);
        for (tag, id) in self.model.events.iter().filter(|(_, id)| is_owed(id)) {
            if !heard.get(id).is_some_and(|tags| tags.contains(&tag)) {
                found.push((Promise::NoLostEvent, format!("{tag} is lost")));
            }
        }
    }

    fn is_above(&self, master: usize, id: &MinionId) -> bool {
        self.nodes.iter().position(|it| it.id == *id).is_some_and(|node| self.leads_to(node, master))
    }

    fn leads_to(&self, node: usize, master: usize) -> bool {
        node == master || self.shape[node].1.iter().any(|above| self.leads_to(*above, master))
    }
}

impl<'a> Cached<'a> {
    fn of(jid: &Jid, entries: &'a [Entry]) -> Self {
        let mut cached = Self::default();
        for entry in entries.iter().filter(|it| it.jid() == Some(jid)) {
            match entry {
                Entry::Job(it) => (cached.copies, cached.minions) = (cached.copies + 1, &it.minions),
                Entry::Returns { returns, .. } => {
                    returns.iter().for_each(|it| cached.returns.entry(&it.id).or_default().push(it.outcomes[0].failed));
                }
                Entry::Missing { ids, why, .. } => cached.missing.extend(ids.iter().map(|id| (id, why))),
                Entry::Dropped { .. } | Entry::Event { .. } => {}
            }
        }
        cached
    }
}
