//! What a Python module may ask of us while it runs.

use sylvite_common::capability::Functions;
use sylvite_common::function::{Error, Result};
use sylvite_common::job::Call;
use sylvite_common::{Map, Value, map};
use sylvite_render::Place;

use super::program::Program;
use super::shelf::Kind;
use super::worker::Shelves;

pub fn answer(place: &Place, shelves: &Shelves, mut question: Map) -> Result<Map> {
    let mut take = |key: &str| question.shift_remove(key).unwrap_or_default();
    let (asked, fun) = (take("ask").py_str(), take("fun").py_str());
    let is_state = asked == "state" || take("kind").as_str() == Some("states");
    let is_wanted =
        |kind: Kind| if is_state { kind == Kind::States } else { matches!(kind, Kind::Modules | Kind::Runners) };
    let mut programs = shelves.iter().filter(|it| is_wanted(it.0)).flat_map(|it| Program::all(&it.1));
    match asked.as_str() {
        "names" => Ok(map! { "value" => names(place, is_state, programs)? }),
        "state" => {
            let (low, is_test) = (take("low").into_map().unwrap_or_default(), take("test").is_truthy());
            let value = match programs.find(|it| it.has(place, &fun)) {
                Some(program) => program.state(place, &fun, low, is_test)?,
                None => {
                    sylvite_state::run_alone(place, crate::states::of(&*place.capabilities), &fun, low, is_test).into()
                }
            };
            Ok(map! { "value" => value })
        }
        _ => {
            let (args, kwargs) = (take("args").as_list().unwrap_or_default().to_vec(), take("kwargs").into_map());
            let mut call = Call { fun, args, kwargs: kwargs.unwrap_or_default() };
            if sylvite_common::function::is_disabled(&*place.capabilities, &call.fun) {
                return Err(format!("'{}' is not available.", call.fun).into());
            } else if let Some(program) = programs.find(|it| it.has(place, &call.fun)) {
                return Ok(map! { "value" => program.call(place, &call)?, "retcode" => 0 });
            }
            if sylvite_jinja::takes_no_shell(&call.fun, call.args.len()) {
                let shell = call.kwargs.entry("python_shell".into()).or_default();
                *shell = shell.is_truthy().into();
            }
            // `salt.utils` is made of a minion's functions, in a runner too.
            let function = place.get::<dyn Functions>()?.get(&call.fun).or(crate::registry().get(&call.fun));
            let function = function.ok_or_else(|| format!("'{}' is not available.", call.fun))?;
            let reply = place.wait(function.call(&*place.capabilities, &call))?;
            Ok(map! { "value" => reply.value, "retcode" => reply.retcode })
        }
    }
}

fn names<'a>(place: &Place, is_state: bool, programs: impl Iterator<Item = Program<'a>>) -> Result<Vec<Value>> {
    let mut names: Vec<Value> = match is_state {
        true => crate::states::of(&*place.capabilities)
            .all()
            .flat_map(|state| state.names)
            .map(|name| (*name).into())
            .collect(),
        false => place.get::<dyn Functions>()?.list().into_iter().map(|(name, _)| name.into()).collect(),
    };
    for program in programs {
        let functions = program.functions(place).unwrap_or_default();
        names.extend(functions.keys().map(|name| format!("{}.{name}", program.module).into()));
    }
    Ok(names)
}

pub fn refusal(error: Error) -> Map {
    let kind = match error {
        Error::Invocation(_) => "invocation",
        Error::Arguments(_) => "arguments",
        Error::CommandNotFound(_) => "missing",
        Error::Execution(_) | Error::Exception(_) => "execution",
    };
    map! { "error" => kind, "message" => error.to_string() }
}

pub fn error_of(kind: &str) -> fn(String) -> Error {
    match kind {
        "invocation" => Error::Invocation,
        "arguments" => Error::Arguments,
        "missing" => Error::CommandNotFound,
        "execution" => Error::Execution,
        _ => Error::Exception,
    }
}
