//! The latest jobs.

use sylvite_common::entry::{Entry, JobEntry};
use sylvite_common::rules::Kind;
use sylvite_common::{Map, Value, map};
use sylvite_store::Seq;

use super::clip::Clip;
use super::{Query, Result, refused};
use crate::access::Caller;
use crate::master::Master;

const PAGE: usize = 40;

/// How far one request looks for jobs that fit: so many jobs, or their bytes.
const MAX_SCANNED: usize = 5000;
const MAX_SCANNED_BYTES: usize = 32 << 20;

/// Without a rule for `jobs.list_jobs`, or with `own`, only those that the user has sent.
pub(super) async fn list(master: &Master, who: &Caller, query: &Query) -> Result<Map> {
    query.only(&["search", "before", "own"])?;
    let sight = who.permit_reading(master, "jobs")?;
    let only_own = query.get("own")?.unwrap_or(false) || !who.may_call(Kind::Runner, "jobs.list_jobs");
    let shown = |entry: JobEntry| {
        let may_fit = (!only_own || who.has_sent(&entry.job)) && sight.is_none_or(|it| it.may_show(&entry.job));
        let entry = may_fit.then(|| sight.map_or_else(|| Some(entry.clone()), |it| it.job(&entry)))??;
        query.text("search").is_none_or(|text| mentions(&entry, text)).then_some(entry)
    };
    let (mut before, mut jobs, mut scanned, mut bytes) = (query.get("before")?.unwrap_or(Seq::MAX), Vec::new(), 0, 0);
    loop {
        let records = master.journal.jobs_before(before).await.map_err(refused)?;
        if records.is_empty() {
            return Ok(map! { "jobs" => jobs, "older" => () });
        }
        for record in records {
            if jobs.len() >= PAGE || scanned >= MAX_SCANNED || bytes >= MAX_SCANNED_BYTES {
                return Ok(map! { "jobs" => jobs, "older" => before.to_string() });
            }
            (before, scanned, bytes) = (record.seq, scanned + 1, bytes + record.entry.size());
            let Entry::Job(entry) = record.entry else { continue };
            jobs.extend(shown(entry).map(|entry| {
                let mut told = describe(&entry);
                told.insert("running".into(), master.with(|core| core.is_running(&entry.job.jid)).into());
                told
            }));
        }
    }
}

pub(super) fn describe(JobEntry { job, minions, .. }: &JobEntry) -> Map {
    let each = job.calls.iter().take(8).map(|call| {
        let (args, kwargs) = (Clip::brief(call.args.clone().into()), Clip::brief(call.kwargs.clone().into()));
        map! { "fun" => format!("{:.200}", call.fun), "args" => args, "kwargs" => kwargs }
    });
    map! {
        "jid" => &job.jid,
        "calls" => each.collect::<Value>(),
        "tgt" => Clip::brief(job.target.tgt()),
        "tgt_type" => job.target.tgt_type(),
        "user" => format!("{:.300}", job.user),
        "minions" => minions.len(),
    }
}

fn mentions(JobEntry { job, .. }: &JobEntry, text: &str) -> bool {
    let names = job.calls.iter().map(|call| call.fun.as_str());
    names.chain([job.jid.as_str(), &job.user]).any(|it| it.contains(text)) || job.target.tgt().py_str().contains(text)
}
