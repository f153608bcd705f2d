//! Lets the next minion finish a `pkg` job whose package manager has restarted this one.
//!
//! While `CACHEDIR/sylvite/sequels/JID` exists, a minion that stops does not return that job as interrupted, and one that
//! starts runs `pkg.resume` in its place.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use sylvite_common::capability::{ThisJob, sequel_folder};
use sylvite_common::function::{Function, Result};
use sylvite_common::{Map, files, functions};
use sylvite_macros::function;
use sylvite_render::Place;

use super::database::{Versions, changes};
use super::manager::{Done, Manager};
use super::transaction;
use crate::services::own;

pub const FUNCTIONS: &[Function] = functions![resume];

/// Each ends with one run of the manager, and returns only what has changed.
const RESUMABLE: [&str; 4] = ["pkg.install", "pkg.upgrade", "pkg.remove", "pkg.autoremove"];

const LOOK_EVERY: Duration = Duration::from_millis(100);

pub struct Sequel<'a> {
    folder: PathBuf,
    job: &'a dyn ThisJob,
}

impl<'a> Sequel<'a> {
    /// A job that has more to do after the manager has none. Neither has one on a full disk, which it may be meant to free.
    pub fn begin(place: &'a Place, before: &Versions) -> Option<Self> {
        let job = place.get::<dyn ThisJob>().ok()?;
        let is_resumable = matches!(&job.job()?.calls[..], [only] if RESUMABLE.contains(&only.fun.as_str()));
        let sequel = Self {
            folder: sequel_folder(&*place.capabilities).filter(|_| is_resumable && own::is_minion(place))?,
            job,
        };
        files::make_private_dir(&sequel.folder).ok()?;
        files::replace(&sequel.folder.join("before"), &serde_json::to_vec(before).ok()?, 0o600).ok().map(|()| sequel)
    }
}

impl Drop for Sequel<'_> {
    fn drop(&mut self) {
        if !self.job.is_ended() {
            _ = fs::remove_dir_all(&self.folder);
        }
    }
}

/// Finishes a job whose package manager restarted the minion. A minion calls it when it starts; in any other job it fails.
#[function("pkg.resume", example = "salt '*' pkg.resume")]
fn resume(place: &Place) -> Result<Map> {
    let folder =
        sequel_folder(&*place.capabilities).filter(|it| it.is_dir()).ok_or("This job has nothing to resume")?;
    let sequel = Sequel { folder, job: place.get::<dyn ThisJob>()? };
    while is_running(&sequel.folder) && !sequel.job.is_ended() {
        std::thread::sleep(LOOK_EVERY);
    }
    let before =
        fs::read(sequel.folder.join("before")).ok().and_then(|it| serde_json::from_slice::<Versions>(&it).ok());
    let manager = Manager::plain(place)?;
    let failure = transaction::outcome(&sequel.folder, manager.family).err().map(|why| why.to_string());
    let changes = changes(&before.ok_or(transaction::INTERRUPTED)?, &manager.backend.database()?.installed);
    Done { changes, failure }.into_result()
}

/// After a reboot another process may have the id, but it does not name the folder.
fn is_running(folder: &Path) -> bool {
    let pid = fs::read_to_string(folder.join("pid")).unwrap_or_default();
    let line = fs::read(format!("/proc/{}/cmdline", pid.trim())).unwrap_or_default();
    line.split(|it| *it == 0).any(|word| word == folder.as_os_str().as_encoded_bytes())
}
