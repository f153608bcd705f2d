//! The jobs that returns are expected for, since Salt's return repeats what was asked.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};

use sylvite_common::job::{Call, Job};
use sylvite_common::target::Target;
use sylvite_common::{Jid, Value, lock};

const MAX_JOBS: usize = 4096;

/// A larger job is remembered without its arguments and target.
const MAX_BYTES: usize = 16 << 10;

/// It outlasts a connection.
#[derive(Clone, Default)]
pub(crate) struct Jobs(Arc<Mutex<BTreeMap<Jid, Arc<Known>>>>);

pub(super) struct Known {
    pub job: Job,
    /// The master that made the job, among several above one Salt syndic.
    pub master_id: Option<Value>,
    /// It was made below the Salt master, which has no record of it.
    pub is_regional: bool,
}

impl Jobs {
    pub(super) fn remember(&self, mut known: Known) {
        let job = &mut known.job;
        if job.size() > MAX_BYTES {
            job.calls = job.calls.iter().map(|call| Call::new(&call.fun)).collect();
            (job.target, job.metadata) = (Target::List(Vec::new()), None);
        }
        let mut all = self.lock();
        if all.len() >= MAX_JOBS {
            all.pop_first();
        }
        all.insert(job.jid.clone(), Arc::new(known));
    }

    /// A job from before this process started has functions with no names.
    pub(super) fn get(&self, jid: &Jid, calls: usize) -> Arc<Known> {
        self.lock().get(jid).cloned().unwrap_or_else(|| {
            let name = |at: usize| Call::new(&if calls == 1 { String::new() } else { at.to_string() });
            let (calls, target) = ((0..calls).map(name).collect(), Target::List(Vec::new()));
            let job = Job::new(jid.clone(), target, calls, "");
            Arc::new(Known { job, master_id: None, is_regional: false })
        })
    }

    pub(super) fn forget(&self, jid: &Jid) {
        self.lock().remove(jid);
    }

    fn lock(&self) -> MutexGuard<'_, BTreeMap<Jid, Arc<Known>>> {
        lock(&self.0)
    }
}
