//! `event.*`: events of the user's own.

use sylvite_common::capability::{Capabilities, Events, opts};
use sylvite_common::function::{Function, Kwargs, Result};
use sylvite_common::{Map, Value, functions, map};
use sylvite_macros::{FromArgs, function};
use sylvite_state::{Others, Planned, Report, Stage, StateFunction, states};

use crate::states::whole::{Of, Plan, Whole, change};

pub const FUNCTIONS: &[Function] = functions![send, fire_master, fire];
pub const STATES: &[StateFunction] = states![Of<Send>, Of<Wait>];

/// Sends an event to the master and every tier above it. Its data is `data` with the other named arguments.
#[function("event.send", example = "salt-call event.send myco/deployed version=1.2 with_grains='[os]'")]
#[allow(clippy::too_many_arguments)]
async fn send(
    place: &dyn Capabilities,
    events: &dyn Events,
    tag: String,
    data: Option<Value>,
    /// Keys to put beside `data`, at the top of the event.
    preload: Option<Map>,
    /// Add the environment: all of it, or a list of names.
    #[default(false)]
    with_env: Value,
    #[default(false)] with_grains: Value,
    #[default(false)] with_pillar: Value,
    /// Add `saltenv` and `pillarenv`.
    #[default(false)]
    with_env_opts: bool,
    others: Kwargs,
) -> Result<bool> {
    let mut all = Map::new();
    let text = |text: std::ffi::OsString| Value::from(&*text.to_string_lossy());
    all.extend(part("environ", &with_env, || std::env::vars_os().map(|(name, it)| (text(name), text(it))).collect()));
    all.extend(part("grains", &with_grains, || place.grains().map(|it| Map::clone(&it.current())).unwrap_or_default()));
    all.extend(part("pillar", &with_pillar, || place.pillar().map(|it| Map::clone(&it.current())).unwrap_or_default()));
    if with_env_opts {
        let opts = opts(place);
        all.extend(["saltenv", "pillarenv"].map(|name| (name.into(), opts.get(name).cloned().into())));
    }
    all.extend(others.0);
    match data {
        Some(Value::Map(data)) => all.extend(*data),
        Some(_) => tracing::warn!("the `data` of the event {tag} is not a map, and is left out"),
        None => {}
    }
    if is_alone(place) {
        fire(events, all, tag).await
    } else {
        fire_master(place, events, all.into(), tag, preload).await
    }
}

/// Sends an event to the master and every tier above it. Returns False where there is no master.
#[function("event.fire_master", example = "salt '*' event.fire_master '{\"up\": true}' myco/status")]
async fn fire_master(
    place: &dyn Capabilities,
    events: &dyn Events,
    data: Value,
    tag: String,
    preload: Option<Map>,
) -> Result<bool> {
    if is_alone(place) {
        return Ok(false);
    }
    let mut load = map! { "id" => (), "cmd" => "_minion_event", "data" => data, "tag" => &tag };
    load.extend(preload.filter(|it| !it.is_empty()).unwrap_or_else(|| map! { "pretag" => () }));
    events.send(tag, load).await.map(|()| true).map_err(not_sent)
}

/// Fires an event on this minion alone, for its own reactor.
#[function("event.fire", example = "salt '*' event.fire '{\"up\": true}' myco/status")]
async fn fire(events: &dyn Events, data: Map, tag: String) -> Result<bool> {
    events.fire(tag, data).await.map(|()| true).map_err(not_sent)
}

fn not_sent(why: String) -> sylvite_common::function::Error {
    format!("The event was not sent: {why}").into()
}

fn is_alone(place: &dyn Capabilities) -> bool {
    let is = |name: &str, text| place.host().and_then(|host| host.opts().get(name)?.as_str()) == Some(text);
    is("file_client", "local") || is("master_type", "disable")
}

fn part(name: &str, wanted: &Value, whole: impl FnOnce() -> Map) -> Option<(Value, Value)> {
    let mut part = wanted.is_truthy().then(whole)?;
    part.retain(|key, _| wanted.as_list().is_none_or(|keys| keys.contains(key)));
    Some((name.into(), part.into()))
}

#[derive(FromArgs)]
struct Send {
    /// The tag.
    name: String,
    data: Option<Value>,
    #[default(true)]
    show_changed: bool,
}

impl Whole for Send {
    const NAMES: &[&str] = &["event.send", "event.fire_master", "event.mod_watch"];
    const SUMMARY: &str = "Sends an event to the master. Its other arguments are those of the function `event.send`.";
    const OTHERS: Others = Others::Taken;

    fn plan(self, stage: &Stage) -> Result<Plan> {
        let changes = if self.show_changed {
            map! { "tag" => &self.name, "data" => self.data.clone() }
        } else {
            Map::new()
        };
        let mut named = crate::states::others(stage, <Self as sylvite_common::function::FromArgs>::PARAMS);
        named.retain(|name, _| name.as_str() != Some("sfun") && !name.py_str().starts_with("__"));
        change("Event would have been fired".into(), changes.clone(), move |stage| {
            let is_sent = stage.call("event.send", vec![self.name.into(), self.data.into()], named)?.value.is_truthy();
            Ok(Report { result: Some(is_sent), ..Report::done("Event fired", changes) })
        })
    }
}

#[derive(FromArgs)]
struct Wait {
    _name: String,
}

impl Whole for Wait {
    const NAMES: &[&str] = &["event.wait"];
    const SUMMARY: &str = "As `event.send`, but only when a state that it watches has changed.";
    const OTHERS: Others = Others::Taken;

    fn plan(self, _: &Stage) -> Result<Plan> {
        Ok(Planned::right(""))
    }
}
