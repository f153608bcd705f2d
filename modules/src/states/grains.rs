//! `grains.*`: states for the minion's own grains file.

use sylvite_common::capability::Grains;
use sylvite_common::function::{FromArg, Result};
use sylvite_common::job::Call;
use sylvite_common::value::traverse;
use sylvite_common::{Map, Value, map};
use sylvite_macros::FromArgs;
use sylvite_state::{Planned, Report, Stage, State, StateFunction, states};

pub const STATES: &[StateFunction] = states![Present, Absent, Exists, Append, ListPresent, ListAbsent];

/// Every change is one call of `grains.set`.
struct Setting {
    call: Call,
    dry: Report,
    comment: String,
    /// By default what the call says has changed.
    changes: Option<Map>,
}

macro_rules! setting {
    ($(#[doc = $summary:literal] $state:ident, $name:literal;)*) => {$(
        impl State for $state {
            const NAMES: &[&str] = &[$name];
            const SUMMARY: &str = $summary.trim_ascii();
            type Args = Self;
            type Plan = Setting;

            fn plan(stage: &Stage, args: Self) -> Result<Planned<Setting>> {
                let key = if args.delimiter.is_empty() { args.name.clone() } else { args.name.replace(&args.delimiter, ":") };
                let grains = stage.place.get::<dyn Grains>()?.current();
                args.compare(&key, traverse(&grains, &key, ":"))
            }

            fn describe(setting: Setting) -> Report {
                setting.dry
            }

            fn apply(stage: &Stage, setting: Setting) -> Result<Report> {
                setting.make(stage)
            }
        }
    )*};
}

setting! {
    /// A grain has this value.
    Present, "grains.present";
    /// A grain has no value.
    Absent, "grains.absent";
    /// Fails unless a grain is there.
    Exists, "grains.exists";
    /// A list among the grains ends with this value.
    Append, "grains.append";
    /// A list among the grains holds these values.
    ListPresent, "grains.list_present";
    /// A list among the grains lacks these values.
    ListAbsent, "grains.list_absent";
}

impl Setting {
    fn make(self, stage: &Stage) -> Result<Report> {
        let said = stage.place.call(&self.call)?.value;
        if !said.get("result").is_some_and(Value::is_truthy) {
            return Err(said.get("comment").map(Value::py_str).unwrap_or_default().into());
        }
        let changes = self.changes.or_else(|| said.get("changes")?.as_map().cloned());
        Ok(Report::done(self.comment, changes.unwrap_or_default()))
    }
}

fn set(key: &str, value: impl Into<Value>, force: bool) -> Call {
    Call { fun: "grains.set".into(), args: vec![key.into(), value.into().exposed()], kwargs: map! { "force" => force } }
}

fn not_a_list(key: &str) -> String {
    format!("Grain {key} is not a valid list")
}

#[derive(FromArgs)]
struct Present {
    name: String,
    value: Value,
    #[default(":")]
    delimiter: String,
    #[default(false)]
    force: bool,
}

impl Present {
    fn compare(self, key: &str, now: Option<&Value>) -> Result<Planned<Setting>> {
        let dry = match now {
            Some(now) if now.exposed() == self.value.exposed() => return Ok(Planned::right("Grain is already set")),
            None => Report::would(format!("Grain {key} is set to be added"), map! { "new" => key }),
            Some(_) => {
                let changes = map! { "changed" => map! { key => self.value.clone() } };
                Report::would(format!("Grain {key} is set to be changed"), changes)
            }
        };
        let comment = format!("Set grain {key} to {}", self.value.py_str());
        Ok(Planned::Change(Setting { call: set(key, self.value, self.force), dry, comment, changes: None }))
    }
}

#[derive(FromArgs)]
struct Absent {
    name: String,
    #[default(false)]
    destructive: bool,
    #[default(":")]
    delimiter: String,
    #[default(false)]
    force: bool,
}

impl Absent {
    fn compare(self, key: &str, now: Option<&Value>) -> Result<Planned<Setting>> {
        let (would, did, changes) = match now {
            None => return Ok(Planned::right(format!("Grain {key} does not exist"))),
            Some(_) if self.destructive => (
                format!("Grain {key} is set to be deleted"),
                format!("Grain {key} was deleted"),
                map! { "deleted" => key },
            ),
            Some(Value::Null) => return Ok(Planned::right("Grain is already set")),
            Some(_) => (
                format!("Value for grain {key} is set to be deleted (None)"),
                format!("Value for grain {key} was set to None"),
                map! { "grain" => key, "value" => () },
            ),
        };
        let mut call = set(key, (), self.force);
        call.kwargs.insert("destructive".into(), self.destructive.into());
        let dry = Report::would(would, changes.clone());
        Ok(Planned::Change(Setting { call, dry, comment: did, changes: Some(changes) }))
    }
}

#[derive(FromArgs)]
struct Exists {
    name: String,
    #[default(":")]
    delimiter: String,
}

impl Exists {
    fn compare(self, _: &str, now: Option<&Value>) -> Result<Planned<Setting>> {
        Ok(now.map(|_| Planned::right("Grain exists")).ok_or("Grain does not exist")?)
    }
}

#[derive(FromArgs)]
struct Append {
    name: String,
    value: Value,
    #[default(false)]
    convert: bool,
    #[default(":")]
    delimiter: String,
}

impl Append {
    fn compare(self, key: &str, now: Option<&Value>) -> Result<Planned<Setting>> {
        let shown = self.value.py_str();
        let (mut items, would) = match now.ok_or_else(|| format!("Grain {key} does not exist"))? {
            Value::List(items) if items.contains(&self.value) => {
                return Ok(Planned::right(format!("Value {shown} is already in the list for grain {key}")));
            }
            Value::List(items) => (items.clone(), format!("Value {shown} in grain {key} is set to be added")),
            one if self.convert => (
                Option::<Vec<Value>>::from_arg(one.clone())?.unwrap_or_default(),
                format!("Grain {key} is set to be converted to list and value {shown} will be added"),
            ),
            _ => return Err(not_a_list(key).into()),
        };
        let changes = map! { "added" => self.value.clone() };
        items.extend(Vec::<Value>::from_arg(self.value)?);
        let (dry, comment) = (Report::would(would, changes.clone()), format!("Value {shown} was added to grain {key}"));
        Ok(Planned::Change(Setting { call: set(key, items, true), dry, comment, changes: Some(changes) }))
    }
}

#[derive(FromArgs)]
struct ListPresent {
    name: String,
    value: Value,
    #[default(":")]
    delimiter: String,
}

impl ListPresent {
    fn compare(self, key: &str, now: Option<&Value>) -> Result<Planned<Setting>> {
        let (shown, filled) = (self.value.py_str(), now.filter(|it| it.is_truthy()));
        let held = filled.map_or(Some(&[][..]), Value::as_list).ok_or_else(|| not_a_list(key))?;
        let mut items = held.to_vec();
        items.extend(Vec::<Value>::from_arg(self.value)?.into_iter().filter(|item| !held.contains(item)));
        if items.len() == held.len() {
            return Ok(Planned::right(format!("Value {shown} is already in grain {key}")));
        }
        let would = match filled {
            Some(_) => format!("Value {shown} is set to be appended to grain {key}"),
            None => format!("Grain {key} is set to be added"),
        };
        let nested = key.rsplit(':').fold(Value::from(items.clone()), |inner, step| map! { step => inner }.into());
        Ok(Planned::Change(Setting {
            call: set(key, items, true),
            dry: Report::would(would, map! { "new" => now.cloned().unwrap_or_else(|| "".into()) }),
            comment: format!("Append value {shown} to grain {key}"),
            changes: Some(map! { "new" => nested }),
        }))
    }
}

#[derive(FromArgs)]
struct ListAbsent {
    name: String,
    value: Vec<Value>,
    #[default(":")]
    delimiter: String,
}

impl ListAbsent {
    fn compare(self, key: &str, now: Option<&Value>) -> Result<Planned<Setting>> {
        let Some(now) = now.filter(|it| it.is_truthy()) else {
            return Ok(Planned::right(format!("Grain {key} does not exist")));
        };
        let held = now.as_list().ok_or_else(|| not_a_list(key))?;
        let lines = |fate: String| {
            let absent = format!("is absent from grain {key}");
            let line =
                |it: &Value| format!("Value {} {}", it.py_str(), if held.contains(it) { &fate } else { &absent });
            self.value.iter().map(line).collect::<Vec<_>>().join("\n")
        };
        let deleted: Vec<Value> = self.value.iter().filter(|item| held.contains(item)).cloned().collect();
        let comment = lines(format!("was deleted from grain {key}"));
        if deleted.is_empty() {
            return Ok(Planned::right(comment));
        }
        let kept: Value = held.iter().filter(|item| !deleted.contains(item)).cloned().collect();
        let changes = map! { "deleted" => deleted };
        let dry = Report::would(lines(format!("in grain {key} is set to be deleted")), changes.clone());
        Ok(Planned::Change(Setting { call: set(key, kept, true), dry, comment, changes: Some(changes) }))
    }
}
