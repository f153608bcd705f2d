//! What `environ.*` has changed. The process's own environment stays as it is, since other threads read it.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Mutex;

use sylvite_common::capability::ThisJob;
use sylvite_common::{Jid, lock};

use super::environment::Variables;

/// Nothing says here when a job ends, so the edits of the oldest make way.
const MAX_JOBS: usize = 256;

/// `None` removes a variable.
pub type Edits = BTreeMap<String, Option<String>>;

struct Overlay {
    minion: Edits,
    jobs: VecDeque<(Jid, Edits)>,
}

static OVERLAY: Mutex<Overlay> = Mutex::new(Overlay { minion: Edits::new(), jobs: VecDeque::new() });

/// The environment of a job, or without one that of the minion.
pub fn variables(job: Option<&dyn ThisJob>) -> Variables {
    let overlay = lock(&OVERLAY);
    let own = overlay.jobs.iter().filter(|it| Some(&it.0) == jid(job)).flat_map(|it| &it.1);
    let mut variables: Variables = std::env::vars_os().collect();
    for (name, value) in overlay.minion.iter().chain(own) {
        match value {
            Some(value) => variables.insert(name.into(), value.into()),
            None => variables.remove(std::ffi::OsStr::new(name)),
        };
    }
    variables
}

/// A call that is no minion's job has the process to itself.
pub fn edit(job: Option<&dyn ThisJob>, edits: &Edits, is_lasting: bool) {
    let mut overlay = lock(&OVERLAY);
    if is_lasting || jid(job).is_none() {
        overlay.minion.extend(edits.clone());
    }
    let Some(jid) = jid(job) else { return };
    let at = overlay.jobs.iter().position(|it| it.0 == *jid);
    let mut own = at.and_then(|at| overlay.jobs.remove(at)).map(|it| it.1).unwrap_or_default();
    own.extend(edits.clone());
    overlay.jobs.push_front((jid.clone(), own));
    overlay.jobs.truncate(MAX_JOBS);
}

fn jid(job: Option<&dyn ThisJob>) -> Option<&Jid> {
    Some(&job?.job()?.jid)
}
