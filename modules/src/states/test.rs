//! `test.*`: states that touch nothing, for trying trees and requisites out.

use sylvite_common::capability::Pillar;
use sylvite_common::function::{FromArg, Result};
use sylvite_common::value::traverse;
use sylvite_common::{Map, Value, map};
use sylvite_macros::FromArgs;
use sylvite_state::{Others, Planned, Report, Stage, State, StateFunction, states};

pub const STATES: &[StateFunction] = states![
    Nop,
    Parameters,
    SucceedWithoutChanges,
    FailWithoutChanges,
    SucceedWithChanges,
    FailWithChanges,
    Configurable,
    ShowNotification,
    CheckPillar,
    ModWatch
];

/// What a dry run reports, and what a real one does.
struct Pretence {
    dry: Report,
    real: Report,
}

macro_rules! pretending {
    ($(#[doc = $summary:literal] $state:ident, $name:literal, $args:ty, $others:ident, $pretend:expr;)*) => {$(
        struct $state;

        impl State for $state {
            const NAMES: &[&str] = &[$name];
            const SUMMARY: &str = $summary.trim_ascii();
            const OTHERS: Others = Others::$others;
            type Args = $args;
            type Plan = Pretence;

            fn plan(stage: &Stage, args: $args) -> Result<Planned<Pretence>> {
                let pretend: fn(&Stage, $args) -> Result<Pretence> = $pretend;
                pretend(stage, args).map(Planned::Change)
            }

            fn describe(plan: Pretence) -> Report {
                plan.dry
            }

            fn apply(_: &Stage, plan: Pretence) -> Result<Report> {
                Ok(plan.real)
            }
        }
    )*};
}

pretending! {
    /// Does nothing, whatever it is given.
    Nop, "test.nop", Named, Taken, |_, _| Ok(Report::done("Success!", Map::new()).into());
    /// Holds the parameters of a `stateconf` file, and does nothing.
    Parameters, "stateconf.set", Named, Taken, |_, _| Ok(Report::done("", Map::new()).into());
    /// Succeeds, with no changes.
    SucceedWithoutChanges, "test.succeed_without_changes", Commented, Taken, |_, args| {
        Ok(Report::done(args.or("Success!"), Map::new()).into())
    };
    /// Fails, with no changes.
    FailWithoutChanges, "test.fail_without_changes", Commented, Taken, |_, args| Ok(Pretence {
        dry: Report::failed("If we weren't testing, this would be a failure!", Map::new()),
        real: Report::failed(args.or("Failure!"), Map::new()),
    });
    /// Succeeds, and pretends to have changed something.
    SucceedWithChanges, "test.succeed_with_changes", Commented, Taken, |_, args| Ok(Pretence {
        dry: Report::would("If we weren't testing, this would be successful with changes", pretended()),
        real: Report::done(args.or("Success!"), pretended()),
    });
    /// Fails, and pretends to have changed something.
    FailWithChanges, "test.fail_with_changes", Commented, Taken, |_, args| Ok(Pretence {
        dry: Report::would("If we weren't testing, this would be failed with changes", pretended()),
        real: Report::failed(args.or("Failure!"), pretended()),
    });
    /// Gives the result, changes and comment that it is told to.
    Configurable, "test.configurable_test_state", Configuration, Refused, |_, args| Ok(args.pretend());
    /// Shows a text as its comment.
    ShowNotification, "test.show_notification", Notification, Taken, |_, args| {
        let text = args.text.filter(Value::is_truthy).ok_or("Missing required argument text.")?;
        Ok(Report::done(text.py_str(), Map::new()).into())
    };
    /// Fails unless the pillar has these keys, of these types.
    CheckPillar, "test.check_pillar", Expected, Refused, |stage, args| {
        Ok(args.check(&stage.place.get::<dyn Pillar>()?.current())?.into())
    };
    /// Lists the watched states that changed.
    ModWatch, "test.mod_watch", Watching, Taken, |stage, args| Ok(args.answer(stage).into());
}

impl From<Report> for Pretence {
    fn from(report: Report) -> Self {
        Self { dry: report.clone(), real: report }
    }
}

fn pretended() -> Map {
    map! { "testing" => map! { "old" => "Unchanged", "new" => "Something pretended to change" } }
}

#[derive(FromArgs)]
struct Named {
    _name: Value,
}

#[derive(FromArgs)]
struct Commented {
    _name: Value,
    comment: Option<Value>,
}

impl Commented {
    fn or(self, usual: &str) -> String {
        self.comment.map_or_else(|| usual.to_owned(), |comment| comment.py_str())
    }
}

#[derive(FromArgs)]
struct Notification {
    _name: Value,
    text: Option<Value>,
}

#[derive(FromArgs)]
struct Configuration {
    _name: Value,
    #[default(true)]
    changes: Toss,
    #[default(true)]
    result: Toss,
    comment: Option<String>,
    warnings: Option<Vec<String>>,
}

/// True, False or Random.
struct Toss(bool);

impl FromArg for Toss {
    fn from_arg(value: Value) -> Result<Self, String> {
        match value {
            Value::Bool(flag) => Ok(Self(flag)),
            Value::Str(word) if word.eq_ignore_ascii_case("random") => Ok(Self(fastrand::bool())),
            _ => Err("must be True, False or 'Random'".into()),
        }
    }
}

impl Configuration {
    fn pretend(self) -> Pretence {
        let real = Report {
            result: Some(self.result.0),
            comment: self.comment.unwrap_or_default(),
            changes: if self.changes.0 { pretended() } else { Map::new() },
            warnings: self.warnings.unwrap_or_default(),
            jid: None,
        };
        let comment = if real.comment.is_empty() { "This is a test".into() } else { real.comment.clone() };
        Pretence { dry: Report { result: (!self.changes.0).then_some(true), comment, ..real.clone() }, real }
    }
}

#[derive(FromArgs)]
struct Watching {
    _name: Value,
    #[default(true)]
    result: Value,
    #[default("Watch statement fired.")]
    comment: Value,
    changes: Option<Value>,
}

impl Watching {
    fn answer(self, stage: &Stage) -> Report {
        let changed = stage.low.get("__changed__").cloned().unwrap_or(Value::List(Vec::new()));
        let changes = match self.changes {
            None => map! { "Requisites with changes" => changed },
            Some(given) => given.into_map().unwrap_or_default(),
        };
        Report { result: Some(self.result.is_truthy()), ..Report::done(self.comment.py_str(), changes) }
    }
}

#[derive(FromArgs)]
struct Expected {
    _name: Value,
    present: Option<Vec<String>>,
    boolean: Option<Vec<String>>,
    integer: Option<Vec<String>>,
    string: Option<Vec<String>>,
    listing: Option<Vec<String>>,
    dictionary: Option<Vec<String>>,
    #[default(false)]
    verbose: bool,
}

type Fits = fn(&Value) -> bool;

impl Expected {
    fn check(self, pillar: &Map) -> Result<Report> {
        let kinds: [(_, _, Fits); 6] = [
            (self.present, "None", |_| true),
            (self.boolean, "<class 'bool'>", |it| matches!(it, Value::Bool(_))),
            (self.integer, "<class 'int'>", |it| matches!(it, Value::Int(_) | Value::Bool(_))),
            (self.string, "(<class 'str'>,)", |it| matches!(it, Value::Str(_))),
            (self.listing, "<class 'list'>", |it| matches!(it, Value::List(_))),
            (self.dictionary, "<class 'dict'>", |it| matches!(it, Value::Map(_))),
        ];
        let (mut failed, mut passed) = (String::new(), String::new());
        for (keys, kind, fits) in kinds {
            for key in keys.unwrap_or_default() {
                match traverse(pillar, &key, ":").map(Value::exposed).unwrap_or_default() {
                    Value::Null => failed += &format!("Pillar key \"{key}\" is missing.\n"),
                    value if fits(&value) => passed += &format!("- {key} ({kind})\n"),
                    _ => failed += &format!("Pillar key \"{key}\" is not {kind}.\n"),
                }
            }
        }
        if failed.is_empty() && passed.is_empty() {
            return Err("Name the keys to check, under present, boolean, integer, string, listing or dictionary".into());
        }
        let result = Some(failed.is_empty());
        if self.verbose && !passed.is_empty() {
            failed += &format!("Those keys passed the check:\n{passed}");
        }
        Ok(Report { result, ..Report::done(failed, Map::new()) })
    }
}
