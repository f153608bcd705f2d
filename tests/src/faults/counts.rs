//! What came of each job, by the minions' files and by the top master's job cache and events.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use serde_json::Value;

use super::client::Client;
use super::plan::Fault;
use super::tree::{MINIONS, Tree};

/// Each job is in one of `finished`, `failed`, `explained`, `refused` and `silent`.
#[derive(Debug, Default)]
pub struct Counts {
    pub jobs: usize,
    /// The cache has its result.
    pub finished: usize,
    /// The cache has an error from the minion, such as that it was interrupted.
    pub failed: usize,
    /// The cache says why there is no return.
    pub explained: usize,
    /// Its sender got an error.
    pub refused: usize,
    pub silent: usize,
    pub ran_twice: usize,
    /// It ran, though the cache says that its minion was not connected.
    pub surprises: usize,
    /// It ran, and the cache has no return.
    pub lost: usize,
    /// The top master announced its return more than once.
    pub doubled: usize,
    /// Its return is in the cache, and was never announced.
    pub unannounced: usize,
    /// For each time that a fault came, the jobs that were running behind it.
    pub hits: BTreeMap<Fault, Vec<usize>>,
    pub elapsed: Duration,
    /// A line for each job that broke a promise.
    pub broken: Vec<String>,
}

#[derive(Debug, Default)]
struct Job {
    jid: Option<String>,
    is_refused: bool,
    runs: usize,
    announced: usize,
    cached: Value,
}

impl Job {
    fn has_return(&self) -> bool {
        !self.cached["ret"].is_null()
    }

    fn is_settled(&self) -> bool {
        if self.has_return() { self.announced > 0 } else { self.runs == 0 && (self.is_refused || self.why().is_some()) }
    }

    fn why(&self) -> Option<&str> {
        self.cached["why"].as_str()
    }
}

impl Counts {
    pub(super) fn take(
        tree: &Tree,
        client: &Client,
        hits: BTreeMap<Fault, Vec<usize>>,
        began: Instant,
        patience: Duration,
    ) -> Self {
        let mut jobs: Vec<Job> = (0..client.sent()).map(|_| Job::default()).collect();
        for (number, answer) in (0..jobs.len()).map(|_| client.answer()) {
            let jid = answer["jid"].as_str().map(String::from);
            jobs[number] = Job { is_refused: jid.is_none(), jid, ..Job::default() };
        }
        let give_up_at = Instant::now() + 3 * patience;
        loop {
            let is_last = Instant::now() > give_up_at;
            read_cache(client, &mut jobs);
            read_files(tree, &mut jobs);
            if is_last || jobs.iter().all(Job::is_settled) {
                break;
            }
            std::thread::sleep(Duration::from_millis(250));
        }
        let mut counts = Self { jobs: jobs.len(), hits, elapsed: began.elapsed(), ..Self::default() };
        for ((number, job), minion) in jobs.iter().enumerate().zip(client.minions()) {
            if !counts.add(number, job) {
                counts.broken.push(format!("job {number} on {}: {job:?}", MINIONS[minion]));
            }
        }
        counts
    }

    /// Returns whether every promise was kept.
    fn add(&mut self, number: usize, job: &Job) -> bool {
        let is_silent = !job.has_return() && job.why().is_none() && !job.is_refused;
        match &job.cached["ret"] {
            ret if number_in(ret) == Some(number) => self.finished += 1,
            Value::Null if job.why().is_some() => self.explained += 1,
            Value::Null => self.refused += usize::from(job.is_refused),
            _ => self.failed += 1,
        }
        let breaches = [
            (&mut self.silent, is_silent),
            (&mut self.ran_twice, job.runs > 1),
            (&mut self.surprises, job.runs > 0 && job.why().is_some_and(|why| why.contains("Not connected"))),
            (&mut self.lost, job.runs > 0 && !job.has_return()),
            (&mut self.doubled, job.announced > 1),
            (&mut self.unannounced, job.has_return() && job.announced == 0),
        ];
        breaches.into_iter().filter(|it| it.1).map(|(count, _)| *count += 1).count() == 0
    }
}

fn read_cache(client: &Client, jobs: &mut [Job]) {
    let open = jobs.iter().enumerate().filter(|(_, job)| !job.has_return());
    let asked = open.filter_map(|(number, job)| job.jid.as_ref().map(|jid| client.look_up(number, jid))).count();
    for (number, answer) in (0..asked).map(|_| client.answer()) {
        jobs[number].cached = answer;
    }
}

fn read_files(tree: &Tree, jobs: &mut [Job]) {
    jobs.iter_mut().for_each(|job| (job.runs, job.announced) = (0, 0));
    (0..MINIONS.len()).flat_map(|minion| tree.log(minion, "ran")).for_each(|number| jobs[number].runs += 1);
    let by_jid: BTreeMap<_, _> = jobs.iter().enumerate().filter_map(|(at, job)| Some((job.jid.clone()?, at))).collect();
    for data in announced(tree) {
        let jid = data["jid"].as_str().unwrap_or_default();
        // The master may have died between taking a job and telling its sender the jid.
        let named = || number_in(&data["fun_args"][0]).or_else(|| number_in(&data["return"]));
        if let Some(job) = by_jid.get(jid).copied().or_else(named).and_then(|number| jobs.get_mut(number)) {
            job.jid.get_or_insert_with(|| jid.into());
            job.announced += 1;
        }
    }
}

/// The data of each return's event at the top. After a crash a sink is given its last batch again, which is known by
/// its cursors. A return that was stored twice has two.
fn announced(tree: &Tree) -> Vec<Value> {
    let (text, mut cursors) = (std::fs::read(tree.top.root.join("events")).unwrap_or_default(), BTreeSet::new());
    let events = text.split(|byte| *byte == b'\n').filter_map(|line| serde_json::from_slice::<Value>(line).ok());
    let is_return = |tag: &str| tag.starts_with("salt/job/") && tag.contains("/ret/");
    let returns = events.filter(|it| it["tag"].as_str().is_some_and(is_return));
    let fresh = returns.filter(|it| it["cursor"].as_str().is_none_or(|cursor| cursors.insert(cursor.to_owned())));
    fresh.map(|mut it| it["data"].take()).collect()
}

/// The last word of a job's command, and the whole of its result.
fn number_in(text: &Value) -> Option<usize> {
    text.as_str()?.rsplit(' ').next()?.parse().ok()
}
