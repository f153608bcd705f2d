//! What the trail says of calls, and of the journal's entries.

use std::sync::Arc;

use sylvite_common::entry::{Entry, JobEntry, Origin};
use sylvite_common::event::Event;
use sylvite_common::function::Registry;
use sylvite_common::job::{Call, Return};
use sylvite_common::target::Target;
use sylvite_common::{Jid, Map, MinionId, Value, map};
use sylvite_modules::orchestration::Desk;
use sylvite_store::Record;

use super::chain::json;
use super::masking::masked;
use super::{Audit, Fact, REFUSAL, Shared, sha256};
use crate::master::Asker;
use crate::runners;

/// Of the arguments in one record, and of a target, as JSON. Beyond it, their start and their hash are recorded.
const MAX_ARGUMENTS: usize = 64 << 10;
const MAX_IN_REFUSAL: usize = 2 << 10;

/// The same for someone who has used up their share.
const FEW_ARGUMENTS: usize = 256;

/// Of the ids in one record, so that it fits a syslog datagram.
const MAX_IDS: usize = 4000;

/// What someone asked for. `request` is `job`, `runner` or `wheel`.
pub(crate) fn asked(request: &str, calls: &[Call], target: Option<&Target>) -> Map {
    let registry = match request {
        "runner" => runners::registry(Desk::Runner),
        "wheel" => runners::registry(Desk::Wheel),
        _ => sylvite_modules::registry(),
    };
    let mut fields = map! { "request" => request };
    fields.extend(described(registry, &calls[..calls.len().min(16)], target, MAX_IN_REFUSAL));
    fields
}

impl Audit {
    pub fn record_call(&self, kind: &'static str, who: &Asker, jid: &Jid, registry: &Registry, call: &Call) {
        let mut fields = who.described();
        fields.insert("jid".into(), jid.into());
        let describe = |most| described(registry, std::slice::from_ref(call), None, most);
        fields.extend(self.shared.within_share(who.via.is_some() || who.user.contains(':'), &who.user, describe));
        self.record(kind, fields);
    }
}

impl Shared {
    /// Nobody but the master's own user can push the past out with long arguments.
    fn within_share(&self, is_limited: bool, user: &str, describe: impl Fn(usize) -> Map) -> Map {
        let whole = describe(MAX_ARGUMENTS);
        let size = if is_limited { json(&whole.clone().into()).len() } else { 0 };
        if size <= 4 * FEW_ARGUMENTS || self.spend(user, size) { whole } else { describe(FEW_ARGUMENTS) }
    }
}

fn described(registry: &Registry, calls: &[Call], target: Option<&Target>, most: usize) -> Map {
    let each =
        |fact: &dyn Fn(&Call) -> Value| if let [call] = calls { fact(call) } else { calls.iter().map(fact).collect() };
    let mut fields = map! {
        "fun" => cut(each(&|call| (&call.fun).into()), most.min(MAX_IN_REFUSAL)),
        "arg" => cut(each(&|call| masked(registry, call)), most),
    };
    fields.extend(target.into_iter().flat_map(|it| map! { "tgt" => cut(it.tgt(), most), "tgt_type" => it.tgt_type() }));
    fields
}

fn cut(value: Value, most: usize) -> Value {
    let text = json(&value);
    if text.len() <= most {
        return value;
    }
    // Its quotes and backslashes are escaped once more.
    let start = &text[..text.floor_char_boundary(most / 2)];
    map! { "start" => start, "bytes" => text.len(), "sha256" => sha256(text.as_bytes()) }.into()
}

/// Adds what the entries call for, which is nothing for most events.
pub(super) fn of_journal(records: &[Arc<Record>], shared: &Shared, facts: &mut Vec<Fact>) {
    let is_alike = |a: &Arc<Record>, b: &Arc<Record>| {
        !returns_of(a).is_empty() && !returns_of(b).is_empty() && a.entry.jid() == b.entry.jid()
    };
    records.chunk_by(is_alike).for_each(|run| of_run(run, shared, facts));
}

fn returns_of(record: &Arc<Record>) -> &[Return] {
    if let Entry::Returns { returns, .. } = &record.entry { returns } else { &[] }
}

/// Of one entry, or of several with returns of one job.
fn of_run(run: &[Arc<Record>], shared: &Shared, facts: &mut Vec<Fact>) {
    let Some(record) = run.last() else { return };
    let results = |jid: &Jid, outcome: &str, ids: Vec<&MinionId>| -> Vec<_> {
        let per_record = (MAX_IDS / (4 + ids.iter().map(|id| id.as_str().len()).max().unwrap_or(0))).max(1);
        let fields = |ids: &[&MinionId]| map! { "jid" => jid, outcome => ids.iter().copied().collect::<Value>() };
        ids.chunks(per_record).map(|ids| ("result", fields(ids))).collect()
    };
    let all = match &record.entry {
        Entry::Job(entry) => vec![("job", job(entry, shared))],
        Entry::Returns { jid, .. } => {
            let (bad, good): (Vec<_>, Vec<_>) = run.iter().flat_map(returns_of).partition(|it| it.has_failed());
            let of = |outcome, all: Vec<&Return>| results(jid, outcome, all.iter().map(|it| &it.id).collect());
            of("succeeded", good).into_iter().chain(of("failed", bad)).collect()
        }
        Entry::Missing { jid, ids, why } => {
            let mut all = results(jid, "missing", ids.iter().collect());
            all.iter_mut().for_each(|it| _ = it.1.insert("reason".into(), why.to_string().into()));
            all
        }
        Entry::Event { event, minion: None, .. } => Vec::from_iter(of_event(event, shared)),
        Entry::Event { .. } | Entry::Dropped { .. } => Vec::new(),
    };
    let count = all.len();
    for (at, (kind, fields)) in all.into_iter().enumerate() {
        let fact = Fact { time: record.time, kind, fields, seq: (at + 1 == count).then_some(record.seq) };
        if !facts.last_mut().is_some_and(|last| last.absorb(&fact)) {
            facts.push(fact);
        }
    }
}

impl Fact {
    /// Returns come one by one, and those that follow each other share a record.
    fn absorb(&mut self, next: &Self) -> bool {
        let is_like =
            self.kind == "result" && next.kind == "result" && self.fields.get("jid") == next.fields.get("jid");
        match (self.fields.get_mut("succeeded"), next.fields.get("succeeded")) {
            (Some(Value::List(ids)), Some(Value::List(more))) if is_like => {
                let size: usize = ids.iter().chain(more).map(|id| 4 + id.as_str().map_or(0, str::len)).sum();
                if size <= MAX_IDS {
                    ids.extend(more.iter().cloned());
                    (self.time, self.seq) = (next.time, next.seq.or(self.seq));
                }
                size <= MAX_IDS
            }
            _ => false,
        }
    }
}

fn job(JobEntry { job, origin, minions, .. }: &JobEntry, shared: &Shared) -> Map {
    let mut fields = Asker { via: job.via.clone(), cause: job.cause.clone(), ..Asker::user(&job.user) }.described();
    let is_limited = job.via.is_some() || job.user.contains(':') || *origin == Origin::Below;
    let origin = match origin {
        Origin::Here => None,
        Origin::Above => Some("above"),
        Origin::Below => Some("region"),
        Origin::Minion => Some("minion"),
    };
    fields.extend(origin.map(|it| ("origin".into(), it.into())));
    fields.extend(origin.filter(|_| job.via.is_none() && job.cause.is_none()).map(|it| ("from".into(), it.into())));
    fields.insert("jid".into(), (&job.jid).into());
    // A minion or a region may have made up any of these.
    fields.values_mut().for_each(|it| *it = cut(std::mem::take(it), MAX_IN_REFUSAL));
    let describe = |most| described(sylvite_modules::registry(), &job.calls, Some(&job.target), most);
    fields.extend(shared.within_share(is_limited, &job.user, describe));
    fields.insert("minions".into(), minions.len().into());
    fields
}

fn of_event(event: &Event, shared: &Shared) -> Option<(&'static str, Map)> {
    let kind = match event.tag.as_str() {
        "salt/key" => "key",
        "salt/auth" | "sylvite/enroll/refused" => REFUSAL,
        _ => return None,
    };
    let mut fields = event.data.masked().unpack().into_map()?;
    fields.retain(|name, _| !["_stamp", "pub", "result"].contains(&name.py_str().as_str()));
    if kind == "key" && !fields.contains_key("by") {
        // Whoever asked for it has been recorded with it.
        return None;
    } else if kind == REFUSAL {
        let is_let_in = fields.get("act").and_then(Value::as_str) == Some("accept");
        fields.insert("request".into(), if event.tag == "salt/auth" { "connect" } else { "enrol" }.into());
        return (!is_let_in && shared.count(format!("{} events", event.tag))).then_some((kind, fields));
    }
    Some((kind, fields))
}

#[cfg(test)]
mod limits {
    use sylvite_common::testing::up_to;

    use super::*;
    use crate::audit::limits::shared;

    #[test]
    fn arguments_beyond_a_share() {
        let shared = shared();
        assert!(shared.spend("me", 256 << 10));
        // As JSON, the arguments take `len` bytes.
        let describe = |len: usize, target: usize, most| {
            let call = Call { args: vec![" ".repeat(len - 4).into()], ..Call::new("test.echo") };
            described(sylvite_modules::registry(), &[call], Some(&Target::Glob("x".repeat(target))), most)
        };
        let is_whole = |len, target| {
            shared.within_share(true, "me", |most| describe(len, target, most))["arg"].as_list().is_some()
        };
        up_to(256, |n| is_whole(n, 2 << 10));
        let around = json(&describe(4, 1, MAX_ARGUMENTS).into()).len() - 4;
        up_to(1 << 10, |n| is_whole(n - around, 1));
    }
}
