//! The states of `pkg`.

mod installed;
mod latest;
mod removed;

use sylvite_common::function::Result;
use sylvite_state::{Report, Stage, StateFunction, states};

use super::manager::{Done, Manager};

pub const STATES: &[StateFunction] =
    states![installed::Installed, latest::Latest, latest::UpToDate, removed::Removed, removed::Purged];

/// The run's note that the lists of packages are fresh.
const FRESH: &str = "pkg.refreshed";

/// What Salt's managers honour in any of these states, and ours do not.
const LACKING: &[&str] =
    &["pkg_verify", "root", "branch", "diff_attr", "advisory_ids", "exclude", "security", "minimal", "novendorchange"];

/// Unless the state says always or never, the lists are fetched once in a run.
pub fn refresh(stage: &Stage, manager: &Manager, asked: Option<bool>) -> Result<()> {
    let is_fresh = stage.notes().contains_key(FRESH);
    if asked.unwrap_or(!is_fresh) {
        manager.refresh()?;
        stage.notes().insert(FRESH.into(), true.into());
    }
    Ok(())
}

/// The repositories have changed.
pub fn spoil(stage: &Stage) {
    stage.notes().shift_remove(FRESH);
}

/// The report of a manager that failed, or else what `judge` makes of its changes.
fn report(done: Done, judge: impl FnOnce(sylvite_common::Map) -> Result<Report>) -> Result<Report> {
    match done.failure {
        Some(why) => Ok(Report::failed(why, done.changes)),
        None => judge(done.changes),
    }
}

fn listed<T: AsRef<str>>(items: impl IntoIterator<Item = T>) -> String {
    items.into_iter().map(|it| it.as_ref().to_owned()).collect::<Vec<_>>().join(", ")
}
