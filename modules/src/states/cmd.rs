//! `cmd.*`: states that run a command or a script.

use std::path::Path;

use sylvite_common::function::{FromArg, FromArgs, Result};
use sylvite_common::job::Call;
use sylvite_common::{Map, Value, map};
use sylvite_macros::FromArgs;
use sylvite_render::Place;
use sylvite_state::{Others, Planned, Report, Stage, State, StateFunction, states};

use super::stateful;

pub const STATES: &[StateFunction] = states![Run, Script, Wait, WaitScript, ModWatch];

/// Any other argument goes to `cmd.run_all` or `cmd.script`.
#[derive(FromArgs)]
struct Args {
    name: Value,
    #[default(false)]
    stateful: Stateful,
    #[default(false)]
    ignore_timeout: bool,
}

struct Stateful {
    is_on: bool,
    /// What a dry run runs in the place of `name`.
    test_name: Option<Value>,
}

impl FromArg for Stateful {
    fn from_arg(value: Value) -> Result<Self, String> {
        match value {
            Value::List(items) => {
                let test_name = items.iter().find_map(|item| item.get("test_name")).cloned();
                Ok(Self { is_on: !items.is_empty(), test_name })
            }
            flag => bool::from_arg(flag).map(|is_on| Self { is_on, test_name: None }),
        }
    }
}

struct Command {
    args: Args,
    is_script: bool,
    options: Map,
    place: Place,
}

macro_rules! running {
    ($(#[doc = $summary:literal] $state:ident, $names:expr, $is_script:expr;)*) => {$(
        struct $state;

        impl State for $state {
            const NAMES: &[&str] = &$names;
            const SUMMARY: &str = $summary.trim_ascii();
            const LACKING: &[&str] = &["root", "password", "use_vt"];
            const OTHERS: Others = Others::Taken;
            type Args = Args;
            type Plan = Command;

            fn plan(stage: &Stage, args: Args) -> Result<Planned<Command>> {
                let is_script: fn(&Stage) -> Option<bool> = $is_script;
                Ok(is_script(stage).map_or(Planned::right(""), |it| Planned::Change(Command::new(stage, args, it))))
            }

            fn describe(command: Command) -> Report {
                command.rehearse()
            }

            fn apply(_: &Stage, command: Command) -> Result<Report> {
                command.run(&command.args.name)
            }
        }
    )*};
}

running! {
    /// Runs a command in a shell. It takes the options of the function `cmd.run_all` too.
    Run, ["cmd.run"], |_| Some(false);
    /// Fetches a script and runs it. It takes the options of the function `cmd.script` too.
    Script, ["cmd.script"], |_| Some(true);
    /// As `cmd.run`, but only when a state that it watches has changed.
    Wait, ["cmd.wait", "cmd.watch"], |_| None;
    /// As `cmd.script`, but only when a state that it watches has changed.
    WaitScript, ["cmd.wait_script"], |_| None;
    /// Runs the command or the script of a state that watches.
    ModWatch, ["cmd.mod_watch"], |stage| Some(stage.low.get("sfun").is_some_and(|it| it.py_str().ends_with("script")));
}

impl Command {
    fn new(stage: &Stage, args: Args, is_script: bool) -> Self {
        let mut options = super::others(stage, Args::PARAMS);
        options.retain(|name, value| *value != Value::Null && name.as_str() != Some("root"));
        options.extend(stage.low.get("runas").map(|user| ("runas".into(), user.clone())));
        options.extend(stage.umask().map(|mask| ("umask".into(), format!("{mask:03o}").into())));
        options.insert("python_shell".into(), true.into());
        options.extend(is_script.then(|| ("saltenv".into(), stage.saltenv.into())));
        Self { args, is_script, options, place: stage.place.clone() }
    }

    fn rehearse(&self) -> Report {
        let Some(test_name) = &self.args.stateful.test_name else {
            let is_shown = !self.is_script && !self.args.stateful.is_on;
            let changes = is_shown.then(|| ("cmd".into(), self.args.name.clone())).into_iter().collect();
            return Report::would(format!("{} would have been executed", self.title(&self.args.name)), changes);
        };
        match self.run(test_name) {
            Ok(report) if !report.has_failed() && !report.changes.is_empty() => Report { result: None, ..report },
            Ok(report) => report,
            Err(why) => Report::failed(why.to_string(), Map::new()),
        }
    }

    fn run(&self, name: &Value) -> Result<Report> {
        let cwd = self.options.get("cwd").filter(|it| it.is_truthy()).map(Value::py_str);
        if let Some(cwd) = cwd.filter(|cwd| !Path::new(cwd).is_dir()) {
            return Err(format!("Desired working directory \"{cwd}\" is not available").into());
        }
        let call = self.call(name);
        let mut changes = self.place.call(&call)?.value.into_map().unwrap_or_default();
        if changes.contains_key("cache_error") {
            let (source, saltenv) = (call.args[0].py_str(), self.options["saltenv"].py_str());
            return Ok(Report::failed(format!("Unable to cache script {source} from saltenv '{saltenv}'"), changes));
        }
        let has_timed_out = changes.get("retcode") == Some(&1.into())
            && changes.get("stdout").and_then(Value::as_str).is_some_and(|it| it.contains(" : Timed out after "));
        if has_timed_out && self.args.ignore_timeout {
            changes.insert("retcode".into(), 0.into());
        }
        let result = Some(!changes.get("retcode").is_some_and(Value::is_truthy));
        let report = Report { result, ..Report::done(format!("{} run", self.title(name)), changes) };
        Ok(if self.args.stateful.is_on { stateful::reread(report) } else { report })
    }

    /// A script's name is its source unless it has one, and then its arguments unless it has some.
    fn call(&self, name: &Value) -> Call {
        let mut kwargs = self.options.clone();
        if !self.is_script {
            return Call { fun: "cmd.run_all".into(), args: vec![name.clone()], kwargs };
        }
        let line = name.exposed().py_str();
        let (first, rest) = line.split_once(' ').unwrap_or((&line, ""));
        let source = kwargs.shift_remove("source").unwrap_or_else(|| first.into());
        if !kwargs.get("args").is_some_and(Value::is_truthy) {
            kwargs.extend(map! { "args" => rest });
        }
        Call { fun: "cmd.script".into(), args: vec![source], kwargs }
    }

    fn title(&self, name: &Value) -> String {
        let quote = if self.is_script { '\'' } else { '"' };
        format!("Command {quote}{}{quote}", name.py_str())
    }
}
