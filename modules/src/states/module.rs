//! `module.*`: calls functions. The old form has one in `name`; the new form has each as an argument.

use sylvite_common::capability::Described;
use sylvite_common::function::{FromArg, FromArgs, Result};
use sylvite_common::job::Call;
use sylvite_common::{Map, Value, map};
use sylvite_macros::FromArgs;
use sylvite_state::{Others, Planned, Report, Stage, State, StateFunction, states};

pub const STATES: &[StateFunction] = states![Run, Wait];

/// A parameter of one of these names would be taken for the state's own, so the old form puts `m_` before it.
const PREFIXED: [&str; 5] = ["name", "names", "fun", "state", "saltenv"];

#[derive(FromArgs)]
struct Args {
    name: String,
}

enum Calls {
    Old(Call, Vec<String>),
    /// Each under its key, which may be the function's name, a colon and a label.
    New(Vec<(String, Call)>),
}

struct Run;

impl State for Run {
    const NAMES: &[&str] = &["module.run", "module.mod_watch"];
    const SUMMARY: &str =
        "Calls the function in `name` with the other arguments, or each function that is an argument.";
    const LACKING: &[&str] = &["returner"];
    const OTHERS: Others = Others::Taken;
    type Args = Args;
    type Plan = Calls;

    fn plan(stage: &Stage, args: Args) -> Result<Planned<Calls>> {
        let given = super::others(stage, Args::PARAMS);
        let find = |fun: &str| stage.place.wait(Described::function(&*stage.place.capabilities, fun)).ok().flatten();
        if given.is_empty() || given.keys().any(|key| !key.py_str().contains('.')) {
            let missing = || format!("Module function {} is not available", args.name);
            return old_form(find(&args.name).ok_or_else(missing)?, args.name, given).map(Planned::Change);
        }
        let mut calls: Vec<_> = given.into_iter().map(|(key, items)| new_form(key.py_str(), items)).collect();
        let missing: Vec<&str> = calls.iter().map(|it| &*it.1.fun).filter(|fun| find(fun).is_none()).collect();
        if !missing.is_empty() {
            return Err(format!("Unavailable function{}: {}.", plural(&missing), missing.join(", ")).into());
        }
        for (_, call) in calls.iter_mut().filter(|it| !it.1.kwargs.contains_key("runas")) {
            call.kwargs.extend(find(&call.fun).map(|it| runas(&it, &call.fun)).transpose()?.flatten());
        }
        Ok(Planned::Change(Calls::New(calls)))
    }

    fn describe(calls: Calls) -> Report {
        let comment = match calls {
            Calls::Old(call, _) => format!("Module function {} is set to execute", call.fun),
            Calls::New(calls) => {
                let names: Vec<&str> = calls.iter().map(|it| &*it.1.fun).collect();
                format!("Function{} {} to be executed.", plural(&names), names.join(", "))
            }
        };
        Report::would(comment, Map::new())
    }

    fn apply(stage: &Stage, calls: Calls) -> Result<Report> {
        let (call, warnings) = match calls {
            Calls::Old(call, warnings) => (call, warnings),
            Calls::New(calls) => return Ok(call_each(stage, calls)),
        };
        let threw = |why| format!("Module function {} threw an exception. Exception: {why}", call.fun);
        let value = stage.renderer.call(&call).map_err(threw)?.value;
        let (result, comment) = (Some(has_succeeded(&value)), format!("Module function {} executed", call.fun));
        Ok(Report { result, comment, changes: map! { "ret" => value }, warnings, jid: None })
    }
}

struct Wait;

impl State for Wait {
    const NAMES: &[&str] = &["module.wait", "module.watch"];
    const SUMMARY: &str = "As `module.run`, but only when a state that it watches has changed.";
    const LACKING: &[&str] = Run::LACKING;
    const OTHERS: Others = Others::Taken;
    type Args = Args;
    type Plan = std::convert::Infallible;

    fn plan(_: &Stage, _: Args) -> Result<Planned<Self::Plan>> {
        Ok(Planned::right(""))
    }

    fn describe(plan: Self::Plan) -> Report {
        match plan {}
    }

    fn apply(_: &Stage, plan: Self::Plan) -> Result<Report> {
        match plan {}
    }
}

fn old_form(signature: Described, fun: String, mut given: Map) -> Result<Calls> {
    let (mut call, mut missing) = (Call::new(&fun), String::new());
    given.extend(runas(&signature, &fun)?);
    let key = |name: &str| if PREFIXED.contains(&name) { format!("m_{name}") } else { name.to_owned() };
    let rest = signature.rest.and_then(|name| given.shift_remove(key(&name).as_str()));
    for (index, (name, default)) in signature.params.into_iter().enumerate() {
        let by_position = rest.is_some() && index < signature.positional;
        match (given.shift_remove(key(&name).as_str()), default) {
            (None, None) => missing += &format!(" {}", key(&name)),
            (value, default) if by_position => call.args.extend(value.or(default)),
            (value, _) => call.kwargs.extend(value.map(|value| (name.into(), value))),
        }
    }
    if !missing.is_empty() {
        return Err(format!("The following arguments are missing:{missing}").into());
    }
    call.args.extend(rest.map(Vec::<Value>::from_arg).transpose()?.unwrap_or_default());
    if let Some(kwargs) = given.shift_remove("kwargs") {
        call.kwargs.extend(kwargs.into_map().ok_or("'kwargs' must be a dict.")?);
    }
    let unused = |name: &Value| format!("'{}' is not an argument of {}, and has no effect", name.py_str(), call.fun);
    let warnings = given.keys().map(unused).collect();
    Ok(Calls::Old(call, warnings))
}

/// The state's `runas` as an argument. A function that has no such argument would run as the minion's user.
fn runas(signature: &Described, fun: &str) -> Result<Option<(Value, Value)>> {
    if signature.params.iter().any(|it| it.0 == "runas") {
        Ok(sylvite_state::runas().map(|user| ("runas".into(), user.into())))
    } else if crate::host::other_runas().is_some() {
        Err(format!("Argument 'runas' is not supported by Sylvite for {fun}").into())
    } else {
        Ok(None)
    }
}

/// A map among the items gives arguments by name, and anything else one by position.
fn new_form(key: String, items: Value) -> (String, Call) {
    let mut call = Call::new(key.split(':').next().unwrap_or_default());
    for item in Option::<Vec<Value>>::from_arg(items).ok().flatten().unwrap_or_default() {
        match item {
            Value::Map(named) => call.kwargs.extend(*named),
            item => call.args.push(item),
        }
    }
    (key, call)
}

fn call_each(stage: &Stage, calls: Vec<(String, Call)>) -> Report {
    let (mut failures, mut successes, mut changes) = (Vec::new(), Vec::new(), Map::new());
    for (key, call) in calls {
        let comment = |value: &Value, usual: &str| value.get("comment").map_or(usual.to_owned(), Value::py_str);
        match stage.renderer.call(&call).map(|reply| reply.value) {
            Err(why) => failures.push(format!("'{key}' failed: {why}")),
            Ok(Value::Bool(false)) => failures.push(format!("'{key}': False")),
            Ok(value) if !has_succeeded(&value) => {
                failures.push(format!("'{key}' failed: {}", comment(&value, "(error message N/A)")));
            }
            Ok(value) => {
                let said = if value.as_map().is_some() { comment(&value, "Success") } else { value.py_str() };
                successes.push(format!("{key}: {said}"));
                changes.insert(key.into(), value);
            }
        }
    }
    Report { result: Some(failures.is_empty()), ..Report::done([failures, successes].concat().join(", "), changes) }
}

/// False fails, and so does a false `result` or a `retcode` other than 0 in a map at any depth.
fn has_succeeded(value: &Value) -> bool {
    let is_sound = |(key, item): (&Value, &Value)| match (key.as_str(), item) {
        (Some("result"), Value::Bool(false)) => false,
        (Some("retcode"), code) => *code == 0.into(),
        _ => item.as_map().is_none() || has_succeeded(item),
    };
    value.as_bool().unwrap_or_else(|| value.as_map().is_none_or(|map| map.iter().all(is_sound)))
}

fn plural(names: &[&str]) -> &'static str {
    if names.len() > 1 { "s" } else { "" }
}
