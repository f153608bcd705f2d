//! Salt's events: those that a master makes, and those that stand for the entries of its journal.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use jiff::Timestamp;
use sylvite_common::entry::{Entry, JobEntry, Origin};
use sylvite_common::event::{Event, start_events};
use sylvite_common::job::{Job, Return};
use sylvite_common::target::Target;
use sylvite_common::{Jid, Map, MinionId, Value, map};
use sylvite_store::{Journal, Record, Seq, StoreError};
use sylvite_topology::Refusal;
use sylvite_transport::keys::PublicKey;
use sylvite_transport::link::{Hello, Role};
use sylvite_transport::local::KeyAction;

/// The most that an event of a master's own may hold. Those that stand for jobs and returns have no such limit.
pub(crate) const MAX_EVENT: usize = 1 << 20;

const JOBS_REMEMBERED: usize = 256;

pub(crate) fn now(tag: impl Into<String>, data: Map) -> Event {
    Event::new(tag, data, Timestamp::now())
}

pub(crate) fn auth(id: &MinionId, key: &PublicKey, act: &str) -> Event {
    let result = matches!(act, "accept" | "pend");
    now("salt/auth", map! { "result" => result, "act" => act, "id" => id, "pub" => key.pem().trim_end() })
}

pub(crate) fn key_changed(id: &MinionId, action: KeyAction) -> Event {
    let act = match action {
        KeyAction::Accept => "accept",
        KeyAction::Reject => "reject",
        KeyAction::Delete => "delete",
    };
    now("salt/key", map! { "result" => true, "act" => act, "id" => id })
}

pub(crate) fn claim_refused(syndic: &MinionId, id: &MinionId, why: &Refusal) -> Entry {
    let data = map! { "syndic" => syndic, "id" => id, "reason" => why.to_string() };
    Entry::Event { event: now(format!("salt/syndic/{syndic}/refused"), data), minion: None, serial: 0 }
}

/// The events of a daemon's start; none for a daemon that has only reconnected.
pub(crate) fn started(id: &MinionId, hello: &Hello) -> impl Iterator<Item = Entry> {
    let (is_syndic, starting) = (hello.role == Role::Syndic, hello.starting);
    start_events(id, is_syndic, hello.legacy_events).into_iter().filter(move |_| starting).map(move |data| {
        let tag = data.get("tag").map(Value::py_str).unwrap_or_default();
        Entry::Event { event: now(tag, data), minion: (!is_syndic).then(|| id.clone()), serial: 0 }
    })
}

/// In which role the id has started, if that is what the tag says.
pub(crate) fn starter(id: &MinionId, tag: &str) -> Option<Role> {
    let says = |role: &Role| tag == format!("{role}_start") || tag == format!("salt/{role}/{id}/start");
    [Role::Minion, Role::Syndic].into_iter().find(says)
}

/// An event that a minion sends. It cannot pass for the master's own, or for another minion's.
pub(crate) fn from_minion(id: &MinionId, tag: String, mut data: Map) -> Result<Entry, String> {
    let parts: Vec<&str> = tag.splitn(6, '/').collect();
    let is_its_own = match parts[..] {
        ["salt", "minion" | "syndic" | "beacon", named, ..] | ["salt", "job", _, "prog" | "start", named, ..] => {
            named == id.as_str()
        }
        ["salt", "auth" | "cloud" | "cluster" | "job" | "key" | "presence" | "run" | "wheel", ..] => false,
        ["syndic", ..] | ["key"] | [""] => false,
        _ => tag.parse::<Jid>().is_err(),
    };
    if !is_its_own {
        return Err(format!("the tag {:.200} is not one that it may use", Value::from(tag).py_repr()));
    }
    data.insert("id".into(), id.into());
    let event = now(tag, data);
    if event.tag.len() + event.data.size() > MAX_EVENT {
        return Err(format!("it is larger than {} MiB", MAX_EVENT >> 20));
    }
    Ok(Entry::Event { event, minion: Some(id.clone()), serial: 0 })
}

/// An event from a region, as this master has it. Only the start of a minion that the syndic may speak for keeps its
/// tag. All else goes under `syndic/ID/`, so that nothing from below can pass for this master's own.
pub(crate) fn from_below(syndic: &MinionId, event: Event, minion: Option<MinionId>) -> Option<Entry> {
    if event.tag.len() + event.data.size() > 2 * MAX_EVENT {
        return None;
    }
    let minion = minion.filter(|id| {
        starter(id, &event.tag) == Some(Role::Minion) && event.data.unpack().get("id") == Some(&id.into())
    });
    let tag = if minion.is_some() { event.tag } else { format!("syndic/{syndic}/{}", event.tag) };
    Some(Entry::Event { event: Event { tag, data: event.data }, minion, serial: 0 })
}

/// Reads the journal as events, from its own cursor and at its own pace.
pub(crate) struct Listener<'a> {
    journal: &'a Journal,
    cursor: Seq,
    jobs: HashMap<Jid, (Arc<Job>, Origin)>,
}

impl<'a> Listener<'a> {
    pub fn from_now(journal: &'a Journal) -> Self {
        Self { journal, cursor: journal.head(), jobs: HashMap::new() }
    }

    pub async fn next(&mut self) -> Result<Vec<Event>, StoreError> {
        let mut events = Vec::new();
        while events.is_empty() {
            self.journal.grown_past(self.cursor).await;
            let (records, cursor) = self.journal.read(self.cursor, self.journal.head(), 256 << 10).await?;
            for record in records {
                self.render(&record, &mut events).await?;
            }
            self.cursor = cursor;
        }
        Ok(events)
    }

    async fn render(&mut self, record: &Record, events: &mut Vec<Event>) -> Result<(), StoreError> {
        let mut add = |tag: String, data: Map| events.push(Event::new(tag, data, record.time));
        match record.entry.masked() {
            Entry::Job(entry) if entry.origin == Origin::Minion => self.remember(entry),
            Entry::Job(entry) => {
                let jid = &entry.job.jid;
                add(jid.to_string(), map! { "minions" => entry.minions.iter().collect::<Value>() });
                add(format!("salt/job/{jid}/new"), new_job(&entry));
                self.remember(entry);
            }
            Entry::Returns { jid, returns } => {
                if !self.jobs.contains_key(&jid)
                    && let Some(Record { entry: Entry::Job(entry), .. }) = self.journal.job(&jid).await?
                {
                    self.remember(entry);
                }
                let Some((job, origin)) = self.jobs.get(&jid) else { return Ok(()) };
                for it in &returns {
                    add(format!("salt/job/{jid}/ret/{}", it.id), returned(job, *origin, it, record.time));
                }
            }
            Entry::Missing { .. } | Entry::Dropped { .. } => {}
            Entry::Event { event, .. } => events.push(event),
        }
        Ok(())
    }

    fn remember(&mut self, entry: JobEntry) {
        if self.jobs.len() >= JOBS_REMEMBERED {
            self.jobs.clear();
        }
        self.jobs.insert(entry.job.jid.clone(), (entry.job, entry.origin));
    }
}

fn new_job(JobEntry { job, minions, .. }: &JobEntry) -> Map {
    let mut missing = Vec::new();
    if let Target::List(listed) = &job.target {
        let expected: HashSet<&str> = minions.iter().map(MinionId::as_str).collect();
        missing.extend(listed.iter().filter(|id| !expected.contains(id.as_str())));
    }
    map! {
        "jid" => &job.jid,
        "tgt_type" => job.target.tgt_type(),
        "tgt" => job.target.tgt(),
        "user" => &job.user,
        "fun" => job.fun(),
        "arg" => job.arg(),
        "minions" => minions.iter().collect::<Value>(),
        "missing" => missing,
    }
}

fn returned(job: &Job, origin: Origin, it: &Return, time: Timestamp) -> Map {
    let mut data = map! { "cmd" => "_return", "id" => &it.id };
    data.extend(job.result(&it.outcomes));
    data.extend(map! { "jid" => &job.jid, "fun" => job.fun(), "fun_args" => job.arg(), "user" => &job.user });
    data.extend(job.metadata.clone().map(|metadata| ("metadata".into(), metadata)));
    if origin == Origin::Minion {
        data.extend(map! { "arg" => job.arg(), "tgt_type" => job.target.tgt_type(), "tgt" => job.target.tgt() });
    }
    data.insert("ts".into(), time.as_second().into());
    data
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sent(tag: &str, data: Map) -> Result<Entry, String> {
        from_minion(&"me".parse().unwrap(), tag.into(), data)
    }

    #[test]
    fn a_minion_may_use_no_tag_of_the_master_or_of_another() {
        let own = "app/done minion_start salt/minion/me/start salt/beacon/me/inotify//a/b/c salt/job/1/prog/me/0";
        own.split(' ').for_each(|tag| assert!(sent(tag, Map::new()).is_ok(), "{tag}"));
        let others = "salt/minion/you/start salt/syndic/you/start salt/beacon/you/load salt/job/1/prog/you/0 \
            salt/job/1/ret/me salt/job/1/new salt/auth salt/key key salt/run/1/ret salt/presence/change \
            syndic/me/x 20260102030405060708";
        others.split(' ').chain([""]).for_each(|tag| assert!(sent(tag, Map::new()).is_err(), "{tag}"));
    }

    #[test]
    fn a_minions_event_bears_its_id_and_has_a_limit() {
        let Ok(Entry::Event { event, .. }) = sent("x", map! { "id" => "you" }) else { panic!("it was refused") };
        assert_eq!(event.data.unpack().get("id"), Some(&"me".into()));
        assert!(sent("x", map! { "data" => "x".repeat(MAX_EVENT) }).is_err());
        assert!(sent(&"/".repeat(MAX_EVENT), Map::new()).is_err());
    }
}
