//! `jobs.*`: the job cache.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::civil::{Date, DateTime};
use sylvite_common::entry::{Entry, JobEntry};
use sylvite_common::function::{Error, Function, Reply, Result, Unsupported};
use sylvite_common::glob::Glob;
use sylvite_common::job::{Job, Return, Silence};
use sylvite_common::target::Target;
use sylvite_common::{Jid, Map, MinionId, Value, functions, map};
use sylvite_macros::{FromArgs, function};
use sylvite_store::StoreError;

use super::Runner;

pub(super) const FUNCTIONS: &[Function] = functions![list_jobs, list_job, print_job, lookup_jid, exit_success, active];

/// A job with all that became of it.
struct Cached {
    entry: JobEntry,
    returns: BTreeMap<MinionId, Return>,
    /// Those who should have returned and have not, with the reason if they were given up on.
    missing: BTreeMap<MinionId, Option<Silence>>,
}

#[derive(FromArgs)]
struct Search {
    /// A map. A job matches if its metadata has any of these pairs.
    search_metadata: Option<Map>,
    /// Globs for the function, as a list or with commas between.
    search_function: Option<Vec<String>>,
    /// Globs for the target, as it was written.
    search_target: Option<Vec<String>>,
    /// In UTC, as `2026-01-31 08:00` or as a job's `StartTime`.
    start_time: Option<String>,
    end_time: Option<String>,
}

/// Lists the jobs in the cache that match every search that is given.
#[function("jobs.list_jobs", example = "salt-run jobs.list_jobs search_function='cmd.*'", read_only)]
async fn list_jobs(
    runner: &Runner,
    #[default(())] _ext_source: Unsupported,
    outputter: Option<String>,
    #[flatten] search: Search,
    #[default(false)] _display_progress: Unsupported,
) -> Result<Reply> {
    let is_wanted = search.compile()?;
    let mut jobs = Map::new();
    for record in runner.master.journal.jobs().await.map_err(failed)? {
        if let Entry::Job(JobEntry { job, .. }) = record.entry
            && is_wanted(&job)
            && let Some(job) = shown(runner, job).await?
        {
            jobs.insert((&job.jid).into(), describe(&job, None).into());
        }
    }
    Ok(Reply { out: outputter, ..Reply::new(jobs, 0) })
}

/// The job as far as it is this user's to read.
async fn shown(runner: &Runner, job: Arc<Job>) -> Result<Option<Arc<Job>>> {
    let Some(sight) = runner.sight() else { return Ok(Some(job)) };
    let whole = if sight.may_show(&job) { runner.master.journal.job(&job.jid).await.map_err(failed)? } else { None };
    let Some(Entry::Job(entry)) = whole.map(|it| it.entry) else { return Ok(None) };
    Ok(sight.job(&entry).map(|it| it.job))
}

/// Returns a job with its results. `Missing` gives the reason for each minion that was given up on.
#[function("jobs.list_job", example = "salt-run jobs.list_job 20260102030405060708", read_only)]
async fn list_job(
    runner: &Runner,
    jid: Jid,
    #[default(())] _ext_source: Unsupported,
    #[default(false)] _display_progress: Unsupported,
) -> Result<Map> {
    let mut listed = map! { "jid" => &jid };
    listed.extend(report(runner, &jid).await?);
    Ok(listed)
}

/// Returns what `jobs.list_job` does, under the jid.
#[function("jobs.print_job", example = "salt-run jobs.print_job 20260102030405060708", read_only)]
async fn print_job(runner: &Runner, jid: Jid, #[default(())] _ext_source: Unsupported) -> Result<Map> {
    Ok(map! { &jid => report(runner, &jid).await? })
}

/// Returns what each minion returned for a job, or what a runner did.
#[function("jobs.lookup_jid", example = "salt-run jobs.lookup_jid 20260102030405060708", read_only)]
async fn lookup_jid(
    runner: &Runner,
    jid: Jid,
    #[default(())] _ext_source: Unsupported,
    /// Include the minions that have returned.
    #[default(true)]
    returned: bool,
    /// Include the minions that have not.
    #[default(false)]
    missing: bool,
    #[default(false)] _display_progress: Unsupported,
) -> Result<Reply> {
    let Some(cached) = Cached::load(runner, &jid).await? else { return of_runner(runner, &jid).await };
    let returns = cached.returns.iter().filter(|_| returned);
    let mut found: Map = returns.map(|(id, it)| (id.into(), cached.entry.job.returned(&it.outcomes))).collect();
    found.extend(cached.missing.keys().filter(|_| missing).map(|id| (id.into(), "Minion did not return".into())));
    let out = cached.returns.values().next().and_then(|first| first.outcomes.first()?.out.clone());
    Ok(Reply { out, ..Reply::new(found, 0) })
}

/// Says for each minion of a job whether it returned with the code 0.
#[function("jobs.exit_success", example = "salt-run jobs.exit_success 20260102030405060708", read_only)]
async fn exit_success(runner: &Runner, jid: Jid, #[default(())] _ext_source: Unsupported) -> Result<Map> {
    let Some(cached) = Cached::load(runner, &jid).await? else { return Ok(Map::new()) };
    let succeeded = |id| cached.returns.get(id).is_some_and(|it| it.outcomes.iter().all(|it| it.retcode == 0));
    Ok(cached.minions().into_iter().map(|id| (id.into(), succeeded(id).into())).collect())
}

/// Asks every minion which jobs it is running.
#[function("jobs.active", example = "salt-run jobs.active", read_only)]
async fn active(runner: &Runner, #[default(false)] _display_progress: Unsupported) -> Result<Map> {
    let mut running: BTreeMap<Jid, (Value, Vec<_>)> = BTreeMap::new();
    for (id, outcome) in runner.survey(Target::Glob("*".into()), "saltutil.running", runner.timeout).await? {
        let Some(Value::List(jobs)) = outcome.map(|it| it.shown()) else { continue };
        for job in jobs {
            let Some(jid) = job.get("jid").and_then(|jid| jid.as_str()?.parse().ok()) else { continue };
            let pid = job.get("pid").cloned();
            running.entry(jid).or_insert((job, Vec::new())).1.push((id.clone(), pid));
        }
    }
    let mut active = Map::new();
    for (jid, (told, mut minions)) in running {
        let cached = Cached::load(runner, &jid).await?;
        if runner.sight().is_some() {
            minions.retain(|(id, _)| cached.as_ref().is_some_and(|it| it.missing.contains_key(id)));
        }
        if minions.is_empty() {
            continue;
        }
        let minions: Vec<Map> = minions.into_iter().map(|(id, pid)| map! { &id => pid }).collect();
        let mut job = cached.as_ref().map_or_else(|| as_told(&jid, &told), |it| describe(&it.entry.job, None));
        let returned: Value = cached.iter().flat_map(|it| it.returns.keys()).collect();
        job.extend(map! { "Running" => minions, "Returned" => returned });
        active.insert((&jid).into(), job.into());
    }
    Ok(active)
}

/// The data of a runner's last event, under the master's id.
async fn of_runner(runner: &Runner, jid: &Jid) -> Result<Reply> {
    let last = runner.master.journal.of_job(jid).await.map_err(failed)?.pop().map(|record| record.entry);
    let Some(Entry::Event { event, .. }) = last else { return Ok(Reply::new(Map::new(), 0)) };
    if runner.sight().is_some_and(|sight| !sight.event(&event, None)) {
        return Ok(Reply::new(Map::new(), 0));
    }
    let data = event.data.unpack();
    let out = data.get("return").and_then(|it| it.get("outputter")).map(Value::py_str);
    Ok(Reply { out, ..Reply::new(map! { &runner.master_id().await? => data }, 0) })
}

async fn report(runner: &Runner, jid: &Jid) -> Result<Map> {
    let Some(cached) = Cached::load(runner, jid).await? else {
        let error = "Cannot contact returner or no job with this jid";
        return Ok(map! { "Error" => error, "StartTime" => jid.start_time(), "Result" => Map::new() });
    };
    let job = &cached.entry.job;
    let mut report = describe(job, Some(cached.minions().into_iter().collect()));
    let results: Map = cached.returns.iter().map(|(id, it)| (id.into(), job.result(&it.outcomes).into())).collect();
    report.insert("Result".into(), results.into());
    let reasons = cached.missing.iter().filter_map(|(id, why)| Some((id.into(), why.as_ref()?.message().into())));
    report.extend(Some(reasons.collect::<Map>()).filter(|it| !it.is_empty()).map(|it| ("Missing".into(), it.into())));
    Ok(report)
}

pub(super) fn describe(job: &Job, minions: Option<Value>) -> Map {
    let mut described = map! {
        "Function" => job.fun(),
        "Arguments" => job.arg(),
        "Target" => job.target.tgt(),
        "Target-type" => job.target.tgt_type(),
        "User" => &job.user,
    };
    described.extend(job.metadata.clone().map(|metadata| ("Metadata".into(), metadata)));
    described.extend(job.schedule.as_deref().map(|name| ("Schedule".into(), name.into())));
    described.extend(job.cause.as_deref().map(|cause| ("Cause".into(), cause.into())));
    described.extend(minions.map(|minions| ("Minions".into(), minions)));
    described.insert("StartTime".into(), job.jid.start_time().into());
    described
}

/// A job that the cache does not have, by a minion's word.
fn as_told(jid: &Jid, told: &Value) -> Map {
    let names =
        [("Function", "fun"), ("Arguments", "arg"), ("Target", "tgt"), ("Target-type", "tgt_type"), ("User", "user")];
    let mut described: Map = names.map(|(name, key)| (name.into(), told.get(key).cloned().into())).into();
    described.insert("StartTime".into(), jid.start_time().into());
    described
}

impl Cached {
    async fn load(runner: &Runner, jid: &Jid) -> Result<Option<Self>> {
        let mut entries = runner.master.journal.of_job(jid).await.map_err(failed)?.into_iter().map(|it| it.entry);
        let Some(Entry::Job(entry)) = entries.next() else { return Ok(None) };
        let (mut returns, mut missing) = (BTreeMap::new(), BTreeMap::new());
        missing.extend(entry.minions.iter().map(|id| (id.clone(), None)));
        for result in entries {
            match result {
                Entry::Returns { returns: all, .. } => returns.extend(all.into_iter().map(|it| (it.id.clone(), it))),
                Entry::Missing { ids, why, .. } => missing.extend(ids.into_iter().map(|id| (id, Some(why.clone())))),
                Entry::Dropped { ids, .. } => ids.iter().for_each(|id| _ = missing.remove(id)),
                Entry::Job(_) | Entry::Event { .. } => {}
            }
        }
        missing.retain(|id, _| !returns.contains_key(id));
        runner.master.with(|core| core.explain_missing(&entry, &mut missing));
        let Some(sight) = runner.sight() else { return Ok(Some(Self { entry, returns, missing })) };
        let minions: Vec<MinionId> = returns.keys().chain(missing.keys()).cloned().collect();
        for id in sight.hidden(&entry.job, &minions) {
            _ = (returns.remove(&id), missing.remove(&id));
        }
        Ok(sight.job(&JobEntry { minions, ..entry }).map(|entry| Self { entry, returns, missing }))
    }

    fn minions(&self) -> Vec<&MinionId> {
        let mut minions: Vec<&MinionId> = self.returns.keys().chain(self.missing.keys()).collect();
        minions.sort_unstable();
        minions
    }
}

impl Search {
    fn compile(self) -> Result<impl Fn(&Job) -> bool> {
        let (from, until) = (digits("start_time", self.start_time)?, digits("end_time", self.end_time)?);
        let (functions, targets) = (globs(self.search_function), globs(self.search_target));
        Ok(move |job: &Job| {
            let has_pair =
                |(key, value)| job.metadata.as_ref().and_then(|it| it.as_map()?.get::<Value>(key)) == Some(value);
            let time = job.jid.as_str().get(..20);
            self.search_metadata.as_ref().is_none_or(|pairs| pairs.iter().any(has_pair))
                && any_matches(&functions, job.fun())
                && any_matches(&targets, job.target.tgt())
                && from.as_deref().is_none_or(|from| time >= Some(from))
                && until.as_deref().is_none_or(|until| time <= Some(until))
        })
    }
}

fn globs(patterns: Option<Vec<String>>) -> Vec<Glob> {
    patterns.iter().flatten().flat_map(|words| words.split(',')).map(|word| Glob::new(word.trim())).collect()
}

/// True if there are no globs.
fn any_matches(globs: &[Glob], one_or_list: Value) -> bool {
    let names = one_or_list.as_list().unwrap_or(std::slice::from_ref(&one_or_list));
    globs.is_empty() || names.iter().filter_map(Value::as_str).any(|name| globs.iter().any(|glob| glob.matches(name)))
}

/// A time as the digits of a jid, which sort as times do.
fn digits(name: &str, time: Option<String>) -> Result<Option<String>> {
    let Some(text) = time else { return Ok(None) };
    let forms = ["%Y, %b %d %H:%M:%S%.f", "%Y, %b %d %H:%M"];
    let time = (text.parse::<jiff::Timestamp>().ok().map(|time| jiff::tz::Offset::UTC.to_datetime(time)))
        .or_else(|| text.parse::<DateTime>().ok())
        .or_else(|| forms.iter().find_map(|form| DateTime::strptime(form, &text).ok()))
        .or_else(|| Date::strptime("%Y, %b %d", &text).ok().map(DateTime::from));
    let wrong =
        || Error::Invocation(format!("Argument '{name}' must be a time such as '2026-01-31 08:00', not '{text}'"));
    Ok(Some(time.ok_or_else(wrong)?.strftime("%Y%m%d%H%M%S%6f").to_string()))
}

fn failed(error: StoreError) -> Error {
    Error::new(error.to_string())
}
