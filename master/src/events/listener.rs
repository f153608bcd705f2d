//! The journal as Salt's events.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use jiff::Timestamp;
use sylvite_common::entry::{Entry, JobEntry, Origin};
use sylvite_common::event::Event;
use sylvite_common::job::{Job, Return};
use sylvite_common::target::Target;
use sylvite_common::{Jid, Map, MinionId, Value, map};
use sylvite_store::{Journal, Record, Seq, StoreError};

use crate::access::Sight;

const JOBS_REMEMBERED: usize = 256;

/// Reads from its own cursor and at its own pace. Secrets are masked.
pub(crate) struct Listener<'a> {
    journal: &'a Journal,
    cursor: Seq,
    jobs: HashMap<Jid, (Arc<Job>, Origin)>,
    sight: Option<Sight<'a>>,
}

pub(crate) struct Heard {
    pub event: Event,
    /// The minion that sent it, or whose return it is.
    pub minion: Option<MinionId>,
    /// Where to go on from after it.
    pub cursor: Seq,
}

/// Says by its tag whether an event is worth making.
type Wanted<'a> = &'a (dyn Fn(&str) -> bool + Sync);

impl<'a> Listener<'a> {
    pub fn from_now(journal: &'a Journal) -> Self {
        Self::after(journal, journal.head())
    }

    pub fn after(journal: &'a Journal, cursor: Seq) -> Self {
        Self { journal, cursor: cursor.min(journal.head()), jobs: HashMap::new(), sight: None }
    }

    /// Leaves out what is not this user's to read.
    pub fn within(self, sight: Option<Sight<'a>>) -> Self {
        Self { sight, ..self }
    }

    pub fn cursor(&self) -> Seq {
        self.cursor
    }

    /// Safe to cancel.
    pub async fn next(&mut self, wanted: Wanted<'_>) -> Result<Vec<Heard>, StoreError> {
        loop {
            let events = self.read(wanted).await?;
            if !events.is_empty() {
                return Ok(events);
            }
        }
    }

    /// Waits for the next part of the journal, which may hold none that is wanted.
    pub async fn read(&mut self, wanted: Wanted<'_>) -> Result<Vec<Heard>, StoreError> {
        self.journal.grown_past(self.cursor).await;
        let (records, cursor) = self.journal.read(self.cursor, self.journal.head(), 256 << 10).await?;
        let mut events = Vec::new();
        for record in records {
            self.render(&record, wanted, &mut events).await?;
        }
        self.cursor = cursor;
        Ok(events)
    }

    async fn render(&mut self, record: &Record, wanted: Wanted<'_>, events: &mut Vec<Heard>) -> Result<(), StoreError> {
        let mut add = |tag: String, job: &Job, minion: Option<&MinionId>, cursor, data: &dyn Fn() -> Map| {
            if wanted(&tag) {
                let event = Event { depth: job.depth(), ..Event::new(tag, data(), record.time).masked() };
                events.push(Heard { event, minion: minion.cloned(), cursor });
            }
        };
        match &record.entry {
            Entry::Job(entry) if entry.origin == Origin::Minion => self.remember(entry),
            Entry::Job(entry) => {
                self.remember(entry);
                let narrowed = self.sight.map(|sight| sight.job(entry));
                let Some(entry @ JobEntry { job, minions, .. }) = narrowed.as_ref().map_or(Some(entry), Option::as_ref)
                else {
                    return Ok(());
                };
                let listed = || map! { "minions" => minions.iter().collect::<Value>() };
                add(job.jid.to_string(), job, None, record.before(), &listed);
                add(format!("salt/job/{}/new", job.jid), job, None, record.seq, &|| new_job(entry));
            }
            Entry::Returns { jid, returns } => {
                let tag = |it: &Return| format!("salt/job/{jid}/ret/{}", it.id);
                if !self.jobs.contains_key(jid)
                    && returns.iter().any(|it| wanted(&tag(it)))
                    && let Some(Record { entry: Entry::Job(entry), .. }) = self.journal.job(jid).await?
                {
                    self.remember(&entry);
                }
                let Some((job, origin)) = self.jobs.get(jid) else { return Ok(()) };
                let ids = || returns.iter().map(|it| it.id.clone()).collect::<Vec<_>>();
                let hidden = self.sight.map(|sight| sight.hidden(job, &ids())).unwrap_or_default();
                for (it, cursor) in returns.iter().zip(record.before() + 1..).filter(|it| !hidden.contains(&it.0.id)) {
                    add(tag(it), job, Some(&it.id), cursor, &|| returned(job, *origin, it, record.time));
                }
            }
            Entry::Event { event, minion, .. }
                if wanted(&event.tag) && self.sight.is_none_or(|it| it.event(event, minion.as_ref())) =>
            {
                events.push(Heard { event: event.masked(), minion: minion.clone(), cursor: record.seq });
            }
            Entry::Missing { .. } | Entry::Dropped { .. } | Entry::Event { .. } => {}
        }
        Ok(())
    }

    fn remember(&mut self, entry: &JobEntry) {
        if self.jobs.len() >= JOBS_REMEMBERED {
            self.jobs.clear();
        }
        self.jobs.insert(entry.job.jid.clone(), (entry.job.clone(), entry.origin));
    }
}

fn new_job(JobEntry { job, minions, .. }: &JobEntry) -> Map {
    let mut missing = Vec::new();
    if let Target::List(listed) = &job.target {
        let expected: HashSet<&str> = minions.iter().map(MinionId::as_str).collect();
        missing.extend(listed.iter().filter(|id| !expected.contains(id.as_str())));
    }
    let mut data = map! {
        "jid" => &job.jid,
        "tgt_type" => job.target.tgt_type(),
        "tgt" => job.target.tgt(),
        "user" => &job.user,
        "fun" => job.fun(),
        "arg" => job.arg(),
        "minions" => minions.iter().collect::<Value>(),
        "missing" => missing,
    };
    data.extend(job.cause.as_deref().map(|cause| ("cause".into(), cause.into())));
    data
}

fn returned(job: &Job, origin: Origin, it: &Return, time: Timestamp) -> Map {
    let mut data = map! { "cmd" => "_return", "id" => &it.id };
    data.extend(job.result(&it.outcomes));
    data.extend(map! { "jid" => &job.jid, "fun" => job.fun(), "fun_args" => job.arg(), "user" => &job.user });
    data.extend(job.metadata.clone().map(|metadata| ("metadata".into(), metadata)));
    data.extend(job.schedule.as_deref().map(|name| ("schedule".into(), name.into())));
    if origin == Origin::Minion {
        data.extend(map! { "arg" => job.arg(), "tgt_type" => job.target.tgt_type(), "tgt" => job.target.tgt() });
    }
    data.insert("ts".into(), time.as_second().into());
    data
}
