//! One state run at a time for each minion, whether from its daemon or from `salt-call`.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use sylvite_common::capability::{Capabilities, Grains, Host};
use sylvite_common::files::{self, FileError};
use sylvite_common::function::{Result, require};
use sylvite_common::lock;
use tokio::sync::OwnedMutexGuard;

/// How often a run that waits looks whether that of another process has ended.
const LOOK_EVERY: Duration = Duration::from_millis(50);

type Line = tokio::sync::Mutex<()>;

/// The kernel frees the file's lock if the process dies, so nothing is ever stale.
pub(super) struct Turn {
    file: File,
    _line: OwnedMutexGuard<()>,
}

impl Turn {
    /// Runs of one process that wait get their turns in order. The inner error says who has it.
    pub async fn take(place: &dyn Capabilities, waits: bool) -> Result<Result<Self, String>> {
        let dir = require::<dyn Host>(place)?.cache_dir().join("sylvite/runs");
        let path = dir.join(require::<dyn Grains>(place)?.id().as_str());
        let line = if waits { Some(line_for(&path).lock_owned().await) } else { line_for(&path).try_lock_owned().ok() };
        let lock = || files::make_private_dir(&dir).and_then(|()| files::try_lock(&path)).map_err(|it| it.to_string());
        let Some(_line) = line else { return Ok(Err(holder(&path))) };
        let mut file = loop {
            match lock()? {
                Some(file) => break file,
                None if waits => tokio::time::sleep(LOOK_EVERY).await,
                None => return Ok(Err(holder(&path))),
            }
        };
        // A full disk must not keep away the run that would free it.
        if let Err(error) = file.set_len(0).and_then(|()| file.write_all(describe(place).as_bytes())) {
            tracing::warn!("{}", FileError::on("write", &path)(error));
        }
        Ok(Ok(Self { file, _line }))
    }
}

/// A command that is being started holds a copy of the file for a moment.
impl Drop for Turn {
    fn drop(&mut self) {
        _ = self.file.unlock();
    }
}

fn line_for(path: &Path) -> Arc<Line> {
    static LINES: Mutex<BTreeMap<PathBuf, Weak<Line>>> = Mutex::new(BTreeMap::new());
    let mut lines = lock(&LINES);
    let line = lines.get(path).and_then(Weak::upgrade).unwrap_or_default();
    lines.insert(path.to_owned(), Arc::downgrade(&line));
    line
}

fn describe(place: &dyn Capabilities) -> String {
    let Some(job) = place.this_job().and_then(|it| it.job()) else { return String::new() };
    let (fun, pid, jid) = (job.fun().py_str(), std::process::id(), &job.jid);
    format!("The function \"{fun}\" is running as PID {pid} and was started at {} with jid {jid}", jid.start_time())
}

fn holder(path: &Path) -> String {
    files::read_text(path)
        .ok()
        .filter(|text| !text.is_empty())
        .unwrap_or_else(|| "Another state run is under way".into())
}
