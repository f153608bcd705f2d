//! `cache.*` and `mine.*`: what the master holds of its minions.

use sylvite_common::function::{Function, Result};
use sylvite_common::job::Call;
use sylvite_common::{Map, MinionId, Value, functions, map, mine as stored};
use sylvite_macros::{FromArgs, function};
use sylvite_modules::orchestration::target;
use sylvite_topology::Member;

use super::Runner;
use crate::publish::preview;

pub(super) const FUNCTIONS: &[Function] =
    functions![grains, pillar, mine, clear_grains, clear_pillar, clear_mine, clear_mine_func, clear_all, get, update];

#[derive(FromArgs)]
struct Whom {
    tgt: Option<Value>,
    #[default("glob")]
    tgt_type: String,
}

/// Returns the grains that the minions last told, at any depth.
#[function("cache.grains", example = "salt-run cache.grains 'web*'", read_only)]
async fn grains(runner: &Runner, #[flatten(tgt, tgt_type)] whom: Whom) -> Result<Map> {
    whom.show(runner, Member::grains).await
}

/// Returns the pillars that this master's own minions were last given, with secrets masked.
#[function("cache.pillar", example = "salt-run cache.pillar 'web*'", read_only)]
async fn pillar(runner: &Runner, #[flatten(tgt, tgt_type)] whom: Whom) -> Result<Map> {
    whom.show(runner, |it| it.path.is_empty().then(|| it.pillar().unwrap_or_default())).await
}

/// Returns all that the minions have in the mine, at any depth.
#[function("cache.mine", example = "salt-run cache.mine 'web*'", read_only)]
async fn mine(runner: &Runner, #[flatten(tgt, tgt_type)] whom: Whom) -> Result<Map> {
    whom.show(runner, |it| Some(it.mine.as_ref().and_then(|it| it.unpack().into_map()).unwrap_or_default())).await
}

/// Forgets the grains of this master's own minions that are not connected. Without a target, it returns False.
#[function("cache.clear_grains", example = "salt-run cache.clear_grains old1")]
async fn clear_grains(runner: &Runner, #[flatten(tgt, tgt_type)] whom: Whom) -> Result<bool> {
    whom.clear(runner, |id| {
        runner.master.with(|core| {
            core.census.forget_grains(id);
            Ok(())
        })
    })
    .await
}

/// Forgets the pillars of this master's own minions that are not connected.
#[function("cache.clear_pillar", example = "salt-run cache.clear_pillar old1")]
async fn clear_pillar(runner: &Runner, #[flatten(tgt, tgt_type)] whom: Whom) -> Result<bool> {
    whom.clear(runner, |id| {
        runner.master.with(|core| {
            core.census.forget_pillar(id);
            Ok(())
        })
    })
    .await
}

/// Empties the mine of this master's own minions.
#[function("cache.clear_mine", example = "salt-run cache.clear_mine old1")]
async fn clear_mine(runner: &Runner, #[flatten(tgt, tgt_type)] whom: Whom) -> Result<bool> {
    whom.clear(runner, |id| Ok(runner.master.edit_mine(id, Map::clear)?)).await
}

/// Takes one name out of the mine of this master's own minions.
#[function(
    "cache.clear_mine_func",
    example = "salt-run cache.clear_mine_func old1 clear_mine_func_flag=network.ip_addrs"
)]
async fn clear_mine_func(
    runner: &Runner,
    #[flatten(tgt, tgt_type)] whom: Whom,
    /// The name.
    clear_mine_func_flag: String,
) -> Result<bool> {
    let name = clear_mine_func_flag.as_str();
    whom.clear(runner, |id| Ok(runner.master.edit_mine(id, |mine| drop(mine.shift_remove(name)))?)).await
}

/// Does what `cache.clear_grains`, `clear_pillar` and `clear_mine` do.
#[function("cache.clear_all", example = "salt-run cache.clear_all old1")]
async fn clear_all(runner: &Runner, #[flatten(tgt, tgt_type)] whom: Whom) -> Result<bool> {
    let clear = |id: &MinionId| {
        runner.master.with(|core| {
            core.census.forget_grains(id);
            core.census.forget_pillar(id);
        });
        Ok(runner.master.edit_mine(id, Map::clear)?)
    };
    whom.clear(runner, clear).await
}

/// Returns what the minions below this master have in the mine, whoever they allow to read it.
#[function("mine.get", example = "salt-run mine.get 'web*' network.ip_addrs", read_only)]
async fn get(runner: &Runner, tgt: Value, fun: Value, #[default("glob")] tgt_type: String) -> Result<Map> {
    let found = runner.master.read_mine(None, &target(&tgt, &tgt_type)?, stored::names(&fun)).await?;
    Ok(stored::shaped(&fun, found))
}

/// Has minions run `mine.update`.
#[function("mine.update", example = "salt-run mine.update 'web*'")]
async fn update(
    runner: &Runner,
    tgt: Value,
    #[default("glob")] tgt_type: String,
    #[default(false)] clear: bool,
    mine_functions: Option<Value>,
) -> Result<Map> {
    let call =
        Call { kwargs: map! { "clear" => clear, "mine_functions" => mine_functions }, ..Call::new("mine.update") };
    runner.returns(target(&tgt, &tgt_type)?, call, None).await
}

impl Whom {
    async fn ids(&self, runner: &Runner) -> Result<Option<Vec<MinionId>>> {
        let Some(tgt) = &self.tgt else { return Ok(None) };
        Ok(Some(preview(&runner.master, &target(tgt, &self.tgt_type)?).await?))
    }

    async fn show(self, runner: &Runner, part: impl Fn(&Member) -> Option<Map>) -> Result<Map> {
        let ids = self.ids(runner).await?.unwrap_or_default();
        let member = |id: &MinionId| runner.master.with(|core| core.census.member(id.as_str()).cloned());
        Ok(ids.iter().filter_map(|id| Some((id.into(), part(&member(id)?)?.into()))).collect())
    }

    /// Changes nothing if a region's minion is among them, since the region would tell it all again.
    async fn clear(self, runner: &Runner, clear: impl Fn(&MinionId) -> Result<()>) -> Result<bool> {
        let Some(ids) = self.ids(runner).await? else { return Ok(false) };
        let behind = |id: &MinionId| {
            let syndic = runner.master.with(|core| core.census.member(id.as_str())?.path.last().cloned())?;
            Some(format!("{id} is behind {syndic}, whose master is the one to ask; nothing was cleared"))
        };
        ids.iter().find_map(behind).map_or(Ok(()), Err)?;
        ids.iter().try_for_each(clear).map(|()| true)
    }
}
