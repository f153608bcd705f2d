//! Whether one of the user's modules may have taken the name of a function of ours.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use sylvite_common::{Map, lock};

use super::module_of;
use super::shelf::{Kind, Shelf};

/// One look at the disk serves the minions of a process that get a job at the same moment. It is less than it takes to
/// return one job and be sent the next.
const SAME_MOMENT: Duration = Duration::from_micros(250);

static ALL: Mutex<BTreeMap<Vec<PathBuf>, Arc<Lookout>>> = Mutex::new(BTreeMap::new());

pub struct Lookout {
    folders: Vec<PathBuf>,
    last: Mutex<Option<(Instant, Option<Arc<Shelf>>)>>,
}

impl Lookout {
    /// Minions with the same folders share one.
    pub fn of(opts: &Map) -> Arc<Self> {
        let folders: Vec<_> = Kind::Modules.folders(opts).collect();
        lock(&ALL).entry(folders.clone()).or_insert_with(|| Arc::new(Self { folders, last: Mutex::default() })).clone()
    }

    pub fn may_replace(&self, fun: &str) -> bool {
        let (now, mut last) = (Instant::now(), lock(&self.last));
        last.take_if(|(at, _)| now.duration_since(*at) >= SAME_MOMENT);
        let (_, shelf) = last.get_or_insert_with(|| (now, Shelf::in_folders(self.folders.iter().cloned())));
        shelf.as_ref().is_some_and(|shelf| !shelf.paths(module_of(fun)).is_empty())
    }
}
