//! `manage.*`: which minions answer, at any depth.

use std::cmp::Ordering;

use sylvite_common::function::{Function, Result};
use sylvite_common::target::Target;
use sylvite_common::{Map, MinionId, Value, functions, map};
use sylvite_macros::{FromArgs, function};
use sylvite_modules::SALT_VERSION;
use sylvite_modules::orchestration::{seconds, target};
use sylvite_transport::local::{KeyAction, KeyState};

use super::Runner;

pub(super) const FUNCTIONS: &[Function] = functions![status, up, down, versions];

#[derive(FromArgs)]
struct Whom {
    #[default("*")]
    tgt: Value,
    /// `glob`, `pcre`, `list`, `grain`, `grain_pcre`, `pillar`, `pillar_pcre`, `ipcidr`, `nodegroup`, `compound` or `behind`.
    #[default("glob")]
    tgt_type: String,
    /// Seconds that a connected minion has to answer.
    timeout: Option<f64>,
    /// Salt's second wait, for minions that are silent. It is added to `timeout`.
    gather_job_timeout: Option<f64>,
}

/// Pings the minions, and lists those that are up and those that are down.
#[function("manage.status", example = "salt-run manage.status tgt='web*'", read_only)]
async fn status(
    runner: &Runner,
    /// The lists are returned either way, as in Salt.
    #[default(true)]
    _output: bool,
    #[flatten] whom: Whom,
) -> Result<Map> {
    let (up, down) = ping(runner, whom).await?;
    Ok(map! { "up" => up.iter().collect::<Value>(), "down" => down.iter().collect::<Value>() })
}

/// Lists the minions that answer a ping.
#[function("manage.up", example = "salt-run manage.up", read_only)]
async fn up(runner: &Runner, #[flatten] whom: Whom) -> Result<Value> {
    Ok(ping(runner, whom).await?.0.iter().collect())
}

/// Lists the minions that do not answer a ping.
#[function("manage.down", example = "salt-run manage.down")]
async fn down(
    runner: &Runner,
    /// Delete the keys of this master's own, but never a syndic's, and forget those behind a syndic that is down.
    #[default(false)]
    removekeys: bool,
    #[flatten] whom: Whom,
) -> Result<Value> {
    let (_, down) = ping(runner, whom).await?;
    if removekeys {
        remove_keys(runner, &down).await?;
    }
    Ok(down.iter().collect())
}

/// Sorts the minions by how the release of Salt that each answers as compares with the master's.
#[function("manage.versions", example = "salt-run manage.versions", read_only)]
async fn versions(runner: &Runner) -> Result<Map> {
    let mut groups = Map::new();
    for (id, outcome) in runner.survey(Target::Glob("*".into()), "test.version", runner.timeout).await? {
        let version = outcome.filter(|it| it.retcode == 0).map(|it| it.shown().py_str());
        let label = match version.as_deref().map(|version| numbers(version).cmp(&numbers(SALT_VERSION))) {
            None => "Minion offline",
            Some(Ordering::Less) => "Minion requires update",
            Some(Ordering::Equal) => "Up to date",
            Some(Ordering::Greater) => "Minion newer than master",
        };
        if let Value::Map(group) = groups.entry(label.into()).or_insert_with(|| Map::new().into()) {
            group.insert((&id).into(), version.map_or(false.into(), Value::from));
        }
    }
    groups.insert("Master".into(), SALT_VERSION.into());
    Ok(groups)
}

fn numbers(version: &str) -> Vec<u64> {
    version.split('.').map_while(|part| part.parse().ok()).collect()
}

async fn ping(runner: &Runner, whom: Whom) -> Result<(Vec<MinionId>, Vec<MinionId>)> {
    let timeout = seconds("timeout", whom.timeout)?.unwrap_or(runner.timeout);
    let timeout = timeout.saturating_add(seconds("gather_job_timeout", whom.gather_job_timeout)?.unwrap_or_default());
    let outcomes = runner.survey(target(&whom.tgt, &whom.tgt_type)?, "test.ping", timeout).await?;
    let ids = |up: bool| outcomes.iter().filter(|(_, it)| it.is_some() == up).map(|(id, _)| id.clone()).collect();
    Ok((ids(true), ids(false)))
}

/// `down` is in order.
async fn remove_keys(runner: &Runner, down: &[MinionId]) -> Result<()> {
    let mut keys = runner.master.list_keys(&[KeyState::Accepted]).await.keys;
    runner.master.with(|core| {
        let is_own = |id| core.census.holds(None, id) && core.census.syndics().all(|(syndic, _)| syndic != id);
        keys = keys.iter().filter(|key| down.binary_search(&key.id).is_ok() && is_own(&key.id)).cloned().collect();
        down.iter().for_each(|id| core.census.forget_if_cut_off(id));
    });
    let problems = runner.master.change_keys_for(&runner.who, KeyAction::Delete, keys).await.problems;
    if problems.is_empty() { Ok(()) } else { Err(problems.join("; ").into()) }
}
