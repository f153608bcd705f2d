//! The function that a chunk names: one of ours, or one that the place's extensions have.

use sylvite_common::capability::{Described, Extensions, Sort, Task, is_proxied};
use sylvite_common::function::Result;
use sylvite_common::{Map, Value, map};
use sylvite_render::{Place, Renderer};

use crate::compile::{is_engines, one_or_many};
use crate::{Chunk, Report, Stage, StateFunction, States};

pub(crate) enum Callee {
    Native(&'static StateFunction),
    Custom(String),
}

impl Callee {
    /// The user's own comes before ours, and ours before Salt's unless we lack one of the arguments. The error is the
    /// reason why there is none.
    pub fn find(place: &Place, states: States, chunk: &Chunk) -> Result<Self, String> {
        let (name, native) = (chunk.function(), states.get(&chunk.function()));
        if sylvite_common::function::is_disabled(&*place.capabilities, &name) {
            return Err(format!("'{name}' is not available: `disable_modules` names its module."));
        }
        // What one of ours watches is never answered by Salt.
        let watcher = states.get(&format!("{}.{}", chunk.module(), chunk.text("sfun")));
        let is_native = native.or(watcher).is_some_and(|it| !it.lacks_any(&chunk.low));
        match (place.wait(Described::custom(&*place.capabilities, Sort::State, &name, is_native)), native) {
            (Ok(Some(_)), _) => Ok(Self::Custom(name)),
            (_, Some(native)) => Ok(Self::Native(native)),
            (Ok(None), None) if is_proxied(&*place.capabilities) => Err(format!(
                "'{name}' is not available on a proxied device, whose states leave the proxy's host alone."
            )),
            (Ok(None), None) => Err(format!("'{name}' is not available.")),
            (Err(why), None) => Err(why.to_string()),
        }
    }

    pub fn check(&self, low: &Map) -> Result<Vec<String>, String> {
        match self {
            Self::Native(function) => function.check(low),
            Self::Custom(name) => {
                match crate::compile::LACKING.iter().find(|it| low.get(**it).is_some_and(Value::is_truthy)) {
                    Some(lacking) => Err(format!("Argument '{lacking}' of {name} is not supported by Sylvite")),
                    None => Ok(Vec::new()),
                }
            }
        }
    }

    pub fn takes(&self, argument: &str) -> bool {
        matches!(self, Self::Native(function) if function.takes(argument))
    }

    pub fn run(&self, stage: &Stage, is_test: bool) -> Report {
        let fun = match self {
            Self::Native(function) => return function.run(stage, is_test),
            Self::Custom(name) => name.clone(),
        };
        let own = stage.low.keys().filter(|name| !name.as_str().is_some_and(is_engines)).cloned().collect();
        let task = Task::State { fun, low: stage.low.clone(), own, saltenv: stage.saltenv.into(), is_test };
        let place = stage.place;
        let reply = place.get::<dyn Extensions>().and_then(|it| place.wait(it.run(&*place.capabilities, task)));
        reply.and_then(|reply| report_of(&reply.value)).unwrap_or_else(Report::of_error)
    }
}

fn report_of(returned: &Value) -> Result<Report> {
    let part =
        |key: &str| returned.get(key).ok_or_else(|| format!("The state's return is not a map with '{key}' in it"));
    let lines = |value: &Value| one_or_many(value).iter().map(|line| line.masked().py_str()).collect::<Vec<_>>();
    Ok(Report {
        result: Some(part("result")?).filter(|it| **it != Value::Null).map(Value::is_truthy),
        comment: lines(&part("comment")?.exposed()).join("\n"),
        changes: part("changes")?.as_map().ok_or("The state's 'changes' are not a map")?.clone(),
        warnings: returned.get("warnings").map(lines).unwrap_or_default(),
        jid: None,
    })
}

/// Runs one of our states for a module that has it in `__states__`. It has no requisites and no conditions.
pub fn run_alone(place: &Place, states: States, name: &str, mut low: Map, is_test: bool) -> Report {
    let (Some(function), Some((module, fun))) = (states.get(name), name.split_once('.')) else {
        return Report::failed(format!("'{name}' is not available."), Map::new());
    };
    low.extend(map! { "state" => module, "fun" => fun });
    let warnings = match function.check(&low) {
        Ok(warnings) => warnings,
        Err(why) => return Report::failed(why, Map::new()),
    };
    let (chunk, renderer, notes) = (&Chunk { low }, &Renderer::new(place.clone()), &Default::default());
    let saltenv =
        [chunk.text("saltenv"), chunk.text("__env__")].into_iter().find(|it| !it.is_empty()).unwrap_or("base");
    let mut report =
        function.run(&Stage { place, renderer, low: &chunk.low, saltenv, notes, chunk, nodes: &[] }, is_test);
    report.warnings.extend(warnings);
    report
}
