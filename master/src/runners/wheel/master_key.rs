//! `master_key.*`. They are apart from `key.*`, so that a rule which grants those does not grant these.

use sylvite_common::function::Result;
use sylvite_common::{Map, Value, map};
use sylvite_macros::function;

use crate::master::Master;
use crate::runners::Runner;

/// Gives the master a new key, which the old one signs for. Both are in use until `master_key.retire`.
#[function("master_key.rotate", example = "salt-run salt.cmd saltutil.wheel master_key.rotate")]
pub(super) async fn rotate(runner: &Runner) -> Result<Map> {
    change(runner, Master::rotate_own_key).await
}

/// Deletes the old key of a rotation. Sylvite's nodes that were away still follow to the new one.
#[function("master_key.retire", example = "salt-run salt.cmd saltutil.wheel master_key.retire")]
pub(super) async fn retire(
    runner: &Runner,
    /// Even if some nodes cannot follow.
    #[default(false)]
    force: bool,
) -> Result<Map> {
    change(runner, move |master, by| master.retire_own_key(by, force)).await
}

/// Returns the fingerprints of the newest key and of an `old` one in use, and the ids that may need that.
#[function("master_key.status", example = "salt-run salt.cmd saltutil.wheel master_key.status", read_only)]
pub(super) async fn status(runner: &Runner) -> Map {
    describe(&runner.master)
}

async fn change(
    runner: &Runner,
    step: impl FnOnce(&Master, &str) -> Result<(), String> + Send + 'static,
) -> Result<Map> {
    let (master, by) = (runner.master.clone(), runner.who.user.clone());
    tokio::task::spawn_blocking(move || step(&master, &by)).await.map_err(|error| error.to_string())??;
    Ok(describe(&runner.master))
}

fn describe(master: &Master) -> Map {
    let keys = master.gate.own().keys.clone();
    map! {
        "finger" => keys.newest.pair.public().finger(),
        "old" => keys.overlap().then(|| keys.elder.pair.public().finger()),
        "cannot_follow" => master.with(|core| core.stragglers()).iter().collect::<Value>(),
    }
}
