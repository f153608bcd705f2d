//! Which jobs and events someone may read: their own, and what they could have asked for themselves.

use std::collections::HashSet;
use std::sync::Arc;

use sylvite_common::entry::{Entry, JobEntry};
use sylvite_common::event::Event;
use sylvite_common::job::{Call, Job};
use sylvite_common::rules::{ALWAYS_ALLOWED, Kind};
use sylvite_common::target::Target;
use sylvite_common::{MinionId, Value};

use super::rights::{Right, Rights};
use crate::master::{Asker, Master};

#[derive(Clone, Copy)]
pub(crate) struct Sight<'a> {
    master: &'a Master,
    who: &'a Asker,
    rights: &'a Rights,
}

impl<'a> Sight<'a> {
    /// `None` for someone who may read everything, which is what the runner `state.event` does.
    pub fn of(master: &'a Master, who: &'a Asker) -> Option<Self> {
        let rights = who.rights.as_deref().filter(|it| !it.include(Kind::Runner, "state.event"))?;
        Some(Self { master, who, rights })
    }

    /// Those of these minions whose part in the job is not theirs to read.
    pub fn hidden(&self, job: &Job, ids: &[MinionId]) -> HashSet<MinionId> {
        if self.who.has_sent(job) {
            return HashSet::new();
        }
        job.calls.iter().flat_map(|call| self.beyond(self.rights.fitting(Kind::Minion, call), ids)).collect()
    }

    /// Whether any part of the job can be theirs, whichever its minions are.
    pub fn may_show(&self, job: &Job) -> bool {
        self.who.has_sent(job) || job.calls.iter().all(|call| self.rights.fitting(Kind::Minion, call).next().is_some())
    }

    /// The job as if it had been for their minions alone.
    pub fn job(&self, entry: &JobEntry) -> Option<JobEntry> {
        let (hidden, mut entry) = (self.hidden(&entry.job, &entry.minions), entry.clone());
        entry.minions.retain(|id| !hidden.contains(id));
        if matches!(entry.job.target, Target::List(_)) && !hidden.is_empty() {
            Arc::make_mut(&mut entry.job).target = Target::list_of(&entry.minions);
        }
        (self.who.has_sent(&entry.job) || !entry.minions.is_empty()).then_some(entry)
    }

    /// Those on which they may run anything at all.
    pub fn minions(&self, mut ids: Vec<MinionId>) -> Vec<MinionId> {
        let hidden: HashSet<_> = self.beyond(self.rights.on_minions(), &ids).into_iter().collect();
        ids.retain(|id| !hidden.contains(id));
        ids
    }

    /// `saltutil.find_job` needs no rule, and shows a job's arguments. These minions must not be asked.
    pub async fn hidden_from_finding(&self, calls: &[Call]) -> Result<HashSet<MinionId>, String> {
        let (mut hidden, mut named) = (HashSet::new(), Vec::new());
        for call in calls.iter().filter(|call| call.fun == ALWAYS_ALLOWED) {
            let (args, kwargs) = Call::from_salt(&call.fun, call.arg().as_list().unwrap_or_default()).split();
            named.extend(args.first().into_iter().chain(kwargs.get("jid")).map(|it| it.exposed().py_str()));
        }
        // Salt's minions read the argument as YAML once more.
        for jid in named.iter().filter_map(|it| it.trim_matches(|c: char| !c.is_alphanumeric()).parse().ok()) {
            if let Some(Entry::Job(it)) =
                self.master.journal.job(&jid).await.map_err(|why| why.to_string())?.map(|it| it.entry)
            {
                hidden.extend(self.hidden(&it.job, &it.minions));
            }
        }
        Ok(hidden)
    }

    pub fn event(&self, event: &Event, minion: Option<&MinionId>) -> bool {
        match (minion, &event.tag.splitn(3, '/').collect::<Vec<_>>()[..]) {
            (Some(id), ["salt", "job" | "state_result", ..]) => {
                let run = Call::new("state.apply");
                self.beyond(self.rights.fitting(Kind::Minion, &run), std::slice::from_ref(id)).is_empty()
            }
            (Some(id), _) => !self.minions(vec![id.clone()]).is_empty(),
            (None, ["salt", "run" | "wheel", ..]) => {
                let data = event.data.unpack();
                self.who.is(data.get("user").and_then(Value::as_str), data.get("eauth").and_then(Value::as_str))
            }
            (None, ["salt", "auth" | "key"]) => self.rights.include(Kind::Wheel, "key.list_all"),
            (None, ["sylvite", "rollout", ..]) => self.rights.include(Kind::Runner, "rollout.status"),
            (None, _) => false,
        }
    }

    /// The minions that none of these rules is for.
    fn beyond<'b>(&self, rights: impl Iterator<Item = &'b Right>, ids: &[MinionId]) -> Vec<MinionId> {
        rights.fold(ids.to_vec(), |left, right| self.master.with(|core| right.outside(&core.census, &left)))
    }
}
