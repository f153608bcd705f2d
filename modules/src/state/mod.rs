//! `state.*`: applies state trees, and shows what they come to.

mod lint;
mod session;
mod show;
mod turn;

use session::{Options, Session, Stop};
use sylvite_common::capability::{Capabilities, Described, Sort};
use sylvite_common::function::{Error, Function, Kwargs, Reply, Result};
use sylvite_common::{Map, Value, functions, map};
use sylvite_macros::function;
use sylvite_render::{Place, Renderer};
use sylvite_state::{High, Matches, Settings, Tree};

pub use show::FUNCTIONS as SHOW;

pub const FUNCTIONS: &[Function] = functions![apply, dry_run, highstate, top, sls, sls_id, single, lint::lint];

/// Applies the named SLS files, or else all that the top file gives this minion.
#[function("state.apply", example = "salt '*' state.apply nginx,users test=True", out = "highstate")]
async fn apply(place: &dyn Capabilities, mods: Option<Vec<String>>, #[flatten] options: Options) -> Result<Reply> {
    match mods.filter(|mods| !mods.is_empty()) {
        Some(mods) => sls(place, mods, options).await,
        None => highstate(place, options).await,
    }
}

/// `state.apply` with `test=True`.
#[function("state.test", example = "salt '*' state.test nginx", out = "highstate")]
async fn dry_run(place: &dyn Capabilities, mods: Option<Vec<String>>, #[flatten] options: Options) -> Result<Reply> {
    apply(place, mods, Options { test: Some(true), ..options }).await
}

/// Applies all that the top file gives this minion.
#[function("state.highstate", example = "salt '*' state.highstate", out = "highstate")]
async fn highstate(place: &dyn Capabilities, #[flatten(test, queue)] options: Options) -> Result<Reply> {
    options.run(place, apply_top).await
}

/// Applies all that another top file gives this minion.
#[function("state.top", example = "salt '*' state.top canary_top.sls", out = "highstate")]
async fn top(place: &dyn Capabilities, topfn: String, #[flatten(test, queue)] options: Options) -> Result<Reply> {
    options.run_with(place, map! { "state_top" => topfn }, true, apply_top).await
}

/// Applies the named SLS files.
#[function("state.sls", example = "salt '*' state.sls nginx,users saltenv=prod", out = "highstate")]
async fn sls(
    place: &dyn Capabilities,
    mods: Vec<String>,
    #[flatten(test, exclude, queue)] options: Options,
) -> Result<Reply> {
    options.run_named(place, move |session| session.apply(session.high(&session.named(&mods))?, None)).await
}

/// Applies the states of one id in the named SLS files, after those that they require.
#[function("state.sls_id", example = "salt '*' state.sls_id /etc/motd base", out = "highstate")]
async fn sls_id(
    place: &dyn Capabilities,
    id_: String,
    mods: Vec<String>,
    #[flatten(test, queue)] options: Options,
) -> Result<Reply> {
    options.run_named(place, move |session| session.apply(session.high(&session.named(&mods))?, Some(&id_))).await
}

/// Applies one state, whose arguments are the remaining named ones.
#[function("state.single", example = "salt '*' state.single file.absent name=/tmp/old", out = "highstate")]
async fn single(
    place: &dyn Capabilities,
    fun: String,
    name: String,
    #[flatten(test, queue)] options: Options,
    arguments: Kwargs,
) -> Result<Reply> {
    let Some((module, fun)) = fun.split_once('.') else { return Ok(Reply::new("Invalid function passed", 1)) };
    let mut arguments = arguments.0;
    // Salt hands these to the state as well as reading them itself.
    arguments.extend(options.force.map(|force| ("force".into(), force.into())));
    let (high, function) = (High::single(module, fun, &name, arguments), format!("{module}.{fun}"));
    // For a host's state on a device, the run itself says why there is none.
    if [crate::STATES, crate::states::of(place)].iter().all(|states| states.get(&function).is_none())
        && Described::custom(place, Sort::State, &function, false).await?.is_none()
    {
        return Ok(Reply::new(vec![format!("Specified state '{function}' was not found")], 1));
    }
    Options { force: Some(true), ..options }.run(place, move |session| session.apply(high, None)).await
}

/// Those in which the top file gives this minion something.
pub fn environments(place: &Place) -> Result<Vec<String>> {
    let (settings, renderer) = (Settings::of(place)?, Renderer::new(place.clone()));
    let matches = Tree::new(place, &renderer, &settings).matches(settings.text("saltenv").as_deref());
    let matches = matches.map_err(|why| format!("Unable to render top file(s): {why}"))?;
    Ok(matches.into_iter().map(|(saltenv, _)| saltenv).collect())
}

fn apply_top(session: &mut Session) -> Result<Reply, Stop> {
    let matches: Matches = session.matches().map_err(|why| nothing(format!("Unable to render top file: {why}")))?;
    if matches.is_empty() {
        return Err(nothing(
            "No Top file or master_tops data matches found. Please see master log for details.".into(),
        ));
    }
    if session.settings.flag("autoload_dynamic_modules", true) {
        session.sync(matches.iter().map(|(saltenv, _)| saltenv.clone()).collect(), &[])?;
    }
    let high = session.high(&matches)?;
    if high.is_empty() { Err(nothing("No states found for this minion".into())) } else { session.apply(high, None) }
}

/// Salt words a run that has nothing to do as a state that failed.
fn nothing(comment: String) -> Stop {
    let result = map! { "result" => false, "comment" => comment, "name" => "No States", "changes" => Map::new(), "__run_num__" => 0 };
    Stop::Reply(Reply::new(Value::from(map! { "no_|-states_|-states_|-None" => result }), session::FAILED))
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}
