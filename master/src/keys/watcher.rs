//! Notices key files that are added, moved or deleted behind the master's back.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::{Arc, Mutex};

use notify::{Config, Event, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use sylvite_common::{MinionId, lock};
use sylvite_transport::local::KeyState;
use tokio::sync::Notify;

use crate::master::Master;

pub(crate) struct KeyWatcher {
    changed: Arc<Changed>,
    _watcher: RecommendedWatcher,
}

struct Changed {
    /// `None` when the kernel has dropped events, or a whole folder has changed.
    ids: Mutex<Option<BTreeSet<MinionId>>>,
    wake: Notify,
}

impl KeyWatcher {
    pub fn new(pki_dir: &Path) -> notify::Result<Self> {
        let changed = Arc::new(Changed { ids: Mutex::new(Some(BTreeSet::new())), wake: Notify::new() });
        let handler = changed.clone();
        let config = Config::default().with_event_kinds(EventKindMask::CORE);
        let mut watcher = RecommendedWatcher::new(move |event| handler.note(event), config)?;
        watcher.watch(pki_dir, RecursiveMode::Recursive)?;
        Ok(Self { changed, _watcher: watcher })
    }

    pub async fn run(self, master: Arc<Master>) {
        loop {
            self.changed.wake.notified().await;
            let ids = lock(&self.changed.ids).replace(BTreeSet::new());
            master.handle_key_files(ids).await;
        }
    }
}

impl Changed {
    fn note(&self, event: notify::Result<Event>) {
        let is_folder = |path: &Path| KeyState::ALL.iter().any(|state| path.ends_with(state.folder()));
        let paths = event.ok().filter(|event| !event.need_rescan()).map(|event| event.paths);
        let mut ids = lock(&self.ids);
        match (paths.filter(|paths| !paths.iter().any(|path| is_folder(path))), ids.as_mut()) {
            (Some(paths), Some(ids)) => {
                ids.extend(paths.iter().filter_map(|it| it.file_name()?.to_str()?.parse().ok()))
            }
            _ => *ids = None,
        }
        self.wake.notify_one();
    }
}
