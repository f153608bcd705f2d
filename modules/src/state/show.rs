//! `state.show_*`: what a tree comes to, with nothing applied.

use sylvite_common::capability::Capabilities;
use sylvite_common::function::{Function, Reply, Result};
use sylvite_common::{Map, Value, functions};
use sylvite_macros::function;
use sylvite_state::{Chunk, High};

use super::session::{Options, Session, Stop};

pub const FUNCTIONS: &[Function] =
    functions![show_sls, show_low_sls, show_highstate, show_lowstate, show_top, show_states, sls_exists];

/// Returns the named SLS files and their includes as data.
#[function("state.show_sls", example = "salt '*' state.show_sls nginx")]
async fn show_sls(
    place: &dyn Capabilities,
    mods: Vec<String>,
    #[flatten(test, queue)] options: Options,
) -> Result<Reply> {
    options.show_named(place, move |session| Ok(session.high(&session.named(&mods))?.into())).await
}

/// Returns the states of the named SLS files in order, as they are written.
#[function("state.show_low_sls", example = "salt '*' state.show_low_sls nginx")]
async fn show_low_sls(
    place: &dyn Capabilities,
    mods: Vec<String>,
    #[flatten(test, queue)] options: Options,
) -> Result<Reply> {
    options.show_named(place, move |session| Ok(listed(session.high(&session.named(&mods))?.chunks()))).await
}

/// Returns as data all that the top file gives this minion.
#[function("state.show_highstate", example = "salt '*' state.show_highstate")]
async fn show_highstate(place: &dyn Capabilities, #[flatten(queue)] options: Options) -> Result<Reply> {
    options.show(place, |session| Ok(of_top(session)?.into())).await
}

/// Returns the states that a highstate would run, in order, once they are extended and excluded.
#[function("state.show_lowstate", example = "salt '*' state.show_lowstate")]
async fn show_lowstate(place: &dyn Capabilities, #[flatten(queue)] options: Options) -> Result<Reply> {
    options.show(place, |session| Ok(listed(of_top(session)?.low(&session.settings)?))).await
}

/// Returns, by environment, the SLS files that the top file gives this minion.
#[function("state.show_top", example = "salt '*' state.show_top")]
async fn show_top(place: &dyn Capabilities, #[flatten(queue)] options: Options) -> Result<Reply> {
    let by_environment = |(environment, names): (String, Vec<String>)| (environment.into(), names.into());
    options
        .show(place, move |session| Ok(session.matches()?.into_iter().map(by_environment).collect::<Map>().into()))
        .await
}

/// Lists the SLS files that a highstate would run states from.
#[function("state.show_states", example = "salt '*' state.show_states")]
async fn show_states(place: &dyn Capabilities, #[flatten(queue)] options: Options) -> Result<Reply> {
    let names = |chunks: Vec<Chunk>| chunks.iter().map(|it| (it.text("__sls__").into(), Value::Null)).collect::<Map>();
    options.show(place, move |session| Ok(names(of_top(session)?.low(&session.settings)?).into_keys().collect())).await
}

/// Returns whether the named SLS files are there and compile.
#[function("state.sls_exists", example = "salt '*' state.sls_exists nginx")]
async fn sls_exists(
    place: &dyn Capabilities,
    mods: Vec<String>,
    #[flatten(test, queue)] options: Options,
) -> Result<Reply> {
    options.show_named(place, move |session| Ok(session.high(&session.named(&mods)).is_ok().into())).await
}

fn of_top(session: &Session) -> Result<High, Stop> {
    session.high(&session.matches()?)
}

fn listed(chunks: Vec<Chunk>) -> Value {
    chunks.into_iter().map(|chunk| chunk.low).collect()
}
