//! `salt.runner`, `salt.wheel` and `salt.parallel_runners`: the master's own functions as steps of an orchestration.

use sylvite_common::function::{Error, FromArg, FromArgs, Result};
use sylvite_common::job::Call;
use sylvite_common::{Map, Value, map};
use sylvite_macros::FromArgs;
use sylvite_render::Place;
use sylvite_state::{Others, Planned, Report, Stage, State};

use super::{Called, Desk, call_of, conductor, jobs};

/// Each has a thread.
const MAX_PARALLEL: usize = 256;

#[derive(FromArgs)]
pub struct Runner {
    /// The runner, which is given the other arguments as well.
    name: String,
    arg: Option<Vec<Value>>,
    kwarg: Option<Map>,
}

impl State for Runner {
    const NAMES: &[&str] = &["salt.runner"];
    const SUMMARY: &str = "In an orchestration: calls a runner.";
    const OTHERS: Others = Others::Taken;
    type Args = Self;
    type Plan = Call;

    fn plan(stage: &Stage, args: Self) -> Result<Planned<Call>> {
        let mut call = call_of(&args.name, &args.arg.unwrap_or_default(), args.kwarg);
        call.kwargs.extend(crate::states::others(stage, Self::PARAMS));
        ready(stage, call).map(Planned::Change)
    }

    fn describe(call: Call) -> Report {
        Report::would(format!("Runner function '{}' would be executed.", call.fun), Map::new())
    }

    fn apply(stage: &Stage, call: Call) -> Result<Report> {
        Ok(report(&format!("Runner function '{}'", call.fun), run(stage.place, Desk::Runner, call, stage.saltenv)?))
    }
}

#[derive(FromArgs)]
pub struct Wheel {
    /// The function, which is given the other arguments.
    name: String,
}

impl State for Wheel {
    const NAMES: &[&str] = &["salt.wheel"];
    const SUMMARY: &str = "In an orchestration: calls a wheel function.";
    const OTHERS: Others = Others::Taken;
    type Args = Self;
    type Plan = Call;

    fn plan(stage: &Stage, args: Self) -> Result<Planned<Call>> {
        ready(stage, call_of(&args.name, &[], Some(crate::states::others(stage, Self::PARAMS)))).map(Planned::Change)
    }

    fn describe(call: Call) -> Report {
        Report::would(format!("Wheel function '{}' would be executed.", call.fun), Map::new())
    }

    fn apply(stage: &Stage, call: Call) -> Result<Report> {
        Ok(report(&format!("Wheel function '{}'", call.fun), run(stage.place, Desk::Wheel, call, stage.saltenv)?))
    }
}

fn ready(stage: &Stage, mut call: Call) -> Result<Call> {
    conductor(&*stage.place.capabilities)?;
    jobs::mark(stage, &mut call);
    Ok(call)
}

fn run(place: &Place, desk: Desk, call: Call, saltenv: &str) -> Result<Called> {
    let (master, mut step) = (conductor(&*place.capabilities)?, map! { "type" => desk.name(), "name" => &call.fun });
    step.extend(match desk {
        Desk::Runner => map! { "args" => call.args.clone(), "kwargs" => call.kwargs.clone() },
        Desk::Wheel => map! { "args" => call.kwargs.clone() },
    });
    master.announce(step);
    Ok(place.wait(master.call(desk, call, saltenv)))
}

/// Salt's runners also tell of a failure by a key `Error`.
fn result(called: &Called) -> (bool, Value) {
    let value = called.outcome.value.unpack();
    (!called.outcome.failed && value.get("Error").is_none(), value)
}

fn report(subject: &str, called: Called) -> Report {
    let (is_good, value) = result(&called);
    let comment = format!("{subject} {}.", if is_good { "executed" } else { "failed" });
    Report { result: Some(is_good), jid: Some(called.jid), ..Report::done(comment, map! { "return" => value }) }
}

#[derive(FromArgs)]
pub struct Parallel {
    _name: String,
    /// For each a label, and under it a list with its `name`, `arg` and `kwarg`. The label is the name by default.
    runners: Value,
}

impl State for Parallel {
    const NAMES: &[&str] = &["salt.parallel_runners"];
    const SUMMARY: &str = "In an orchestration: calls several runners at once.";
    const OTHERS: Others = Others::Warned;
    type Args = Self;
    type Plan = Vec<(String, Call)>;

    fn plan(stage: &Stage, args: Self) -> Result<Planned<Self::Plan>> {
        let runners = by_label(args.runners)?;
        let one = |(label, settings): (Value, Value)| {
            let label = label.py_str();
            let call = read(&label, settings).map_err(|why| Error::Invocation(format!("Runner '{label}': {why}")))?;
            Ok((label, ready(stage, call)?))
        };
        runners.into_iter().map(one).collect::<Result<_>>().map(Planned::Change)
    }

    fn describe(calls: Self::Plan) -> Report {
        let labels: Vec<_> = calls.into_iter().map(|(label, _)| label).collect();
        Report::would(format!("Runners {} would be executed.", labels.join(", ")), Map::new())
    }

    fn apply(stage: &Stage, calls: Self::Plan) -> Result<Report> {
        let (place, saltenv) = (stage.place, stage.saltenv);
        let called = std::thread::scope(|scope| {
            let start = |(label, call)| {
                let work = move || run(place, Desk::Runner, call, saltenv);
                (label, std::thread::Builder::new().stack_size(sylvite_render::STACK).spawn_scoped(scope, work))
            };
            let end = |(label, thread): (String, std::io::Result<std::thread::ScopedJoinHandle<'_, _>>)| {
                let thread = thread.map_err(|error| format!("cannot start a thread: {error}"))?;
                let called: Result<Called> = thread.join().map_err(|_| format!("Runner {label} has panicked"))?;
                Ok((label, result(&called?)))
            };
            calls.into_iter().map(start).collect::<Vec<_>>().into_iter().map(end).collect::<Result<Vec<_>>>()
        })?;
        Ok(summary(called))
    }
}

/// Its settings are a map, or a list of maps.
fn read(label: &str, settings: Value) -> Result<Call, String> {
    let (mut name, mut arg, mut kwarg) = (label.to_owned(), Vec::new(), None);
    let parts = Option::<Vec<Map>>::from_arg(settings).map_err(|why| format!("each of its settings {why}"))?;
    for (key, value) in parts.into_iter().flatten().flatten() {
        let wrong = |why| format!("'{}' {why}", key.py_str());
        match key.as_str() {
            Some("name") => name = FromArg::from_arg(value).map_err(wrong)?,
            Some("arg") => arg = FromArg::from_arg(value).map_err(wrong)?,
            Some("kwarg") => kwarg = FromArg::from_arg(value).map_err(wrong)?,
            _ => return Err(wrong("is not one of name, arg and kwarg".into())),
        }
    }
    Ok(call_of(&name, &arg, kwarg))
}

/// Where all are orchestrations, only what they changed is shown.
fn summary(results: Vec<(String, (bool, Value))>) -> Report {
    let failed: Vec<&str> = results.iter().filter(|(_, it)| !it.0).map(|(label, _)| label.as_str()).collect();
    let comment = match failed[..] {
        [] => "All runner functions executed successfully.".into(),
        [one] => format!("Runner {one} failed."),
        _ => format!("Runners {} failed.", failed.join(", ")),
    };
    let returns: Map = results.iter().map(|(label, (_, value))| (label.into(), value.clone())).collect();
    let is_run = |value: &Value| value.get("outputter") == Some(&"highstate".into()) && value.get("data").is_some();
    let changes = if failed.is_empty() && returns.values().all(is_run) {
        changes_in(&returns.iter().map(|(label, it)| (label.clone(), it.get("data").cloned().into())).collect())
    } else {
        map! { "ret" => returns }
    };
    Report { result: Some(failed.is_empty()), ..Report::done(comment, changes) }
}

fn changes_in(results: &Map) -> Map {
    let changes = |(key, value): (&Value, &Value)| {
        let found = match value.get("changes") {
            Some(changes) if changes.get("out") == Some(&"highstate".into()) => changes.get("ret")?.clone(),
            Some(changes) => changes.clone(),
            None => changes_in(value.as_map()?).into(),
        };
        found.is_truthy().then(|| (key.clone(), found))
    };
    results.iter().filter_map(changes).collect()
}

fn by_label(written: Value) -> Result<Map> {
    let runners = match written {
        name @ Value::Str(_) => map! { name => () },
        other => other.into_map().ok_or("The runners parameter must be a string or dict.")?,
    };
    if runners.len() > MAX_PARALLEL {
        return Err(format!("At most {MAX_PARALLEL} runners can run at once").into());
    }
    Ok(runners)
}

#[cfg(test)]
mod limits {
    use sylvite_common::testing::at_limit;

    use super::*;

    #[test]
    fn parallel_runners() {
        at_limit(256, "At most 256 runners", |n| {
            by_label((0..n).map(|it| (it.into(), Value::Null)).collect::<Map>().into())
        });
    }
}
