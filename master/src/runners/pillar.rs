//! `pillar.*`: what this master would give a minion.

use sylvite_common::capability::Environments;
use sylvite_common::function::{Function, Kwargs, Reply, Result};
use sylvite_common::{Map, MinionId, functions, map};
use sylvite_macros::function;
use sylvite_render::GivenGrains;

use super::Runner;

pub(super) const FUNCTIONS: &[Function] = functions![show_pillar, show_top];

/// Compiles a minion's pillar from this master's sources. The remaining named arguments go over its grains.
#[function("pillar.show_pillar", example = "salt-run pillar.show_pillar web1 os=Debian", read_only)]
async fn show_pillar(
    runner: &Runner,
    /// Any id, known or not.
    #[default("*")]
    minion: MinionId,
    #[flatten] from: Sources,
    grains: Kwargs,
) -> Result<Reply> {
    let from = Environments { pillarenv: from.pillarenv, saltenv: from.saltenv };
    let pillar = runner.master.compile_pillar(runner.who.clone(), subject(runner, minion, grains.0), from).await;
    let has_failed = pillar.contains_key("_errors");
    Ok(Reply::new(pillar, has_failed.into()))
}

#[derive(sylvite_macros::FromArgs)]
struct Sources {
    saltenv: Option<String>,
    pillarenv: Option<String>,
}

/// Returns the pillar's top files, as they render for a minion.
#[function("pillar.show_top", example = "salt-run pillar.show_top web1", read_only)]
async fn show_top(
    runner: &Runner,
    #[default("*")] minion: MinionId,
    #[default("base")] saltenv: String,
) -> Result<Reply> {
    let (minion, from) =
        (subject(runner, minion, Map::new()), Environments { pillarenv: None, saltenv: Some(saltenv) });
    let top = runner.master.pillar_top(runner.who.clone(), minion, from).await;
    Ok(top.map_or_else(|errors| Reply::new(errors, 1), |top| Reply::new(top, 0)))
}

fn subject(runner: &Runner, id: MinionId, more: Map) -> GivenGrains {
    let known = runner.master.with(|core| core.census.member(id.as_str()).and_then(|it| it.grains()));
    let mut grains = known.unwrap_or_else(|| map! { "id" => &id, "fqdn" => &id });
    grains.extend(more);
    GivenGrains(id, grains.into())
}
