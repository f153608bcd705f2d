//! The states of `ini`. Each edits the file in memory, and so knows what a real run would do.

use std::path::PathBuf;

use sylvite_common::function::{FromArg, Result};
use sylvite_common::{Map, Value};
use sylvite_macros::FromArgs;
use sylvite_state::{Stage, StateFunction, states};

use super::document::Ini;
use super::{Dialect, difference, update};
use crate::states::whole::arguments;
use crate::system::plan::{Of, Plan, Whole, change, done, right};

pub const STATES: &[StateFunction] =
    states![Of<OptionsPresent>, Of<OptionsAbsent>, Of<SectionsPresent>, Of<SectionsAbsent>];

arguments!(OptionsPresent(Wanted, Dialect));
arguments!(OptionsAbsent(Unwanted, Dialect));
arguments!(SectionsPresent(Sections, Dialect));
arguments!(SectionsAbsent(Sections, Dialect));

#[derive(FromArgs)]
struct Wanted {
    name: PathBuf,
    /// Each section with its options. What is not a map is an option before the first section.
    sections: Option<Map>,
    /// Removes all other options and sections.
    #[default(false)]
    strict: bool,
    /// Writes `key=value`.
    #[default(false)]
    no_spaces: bool,
}

#[derive(FromArgs)]
struct Unwanted {
    name: PathBuf,
    /// Each section with a list of keys. Any other key is an option before the first section.
    sections: Option<Map>,
}

#[derive(FromArgs)]
struct Sections {
    name: PathBuf,
    #[default(())]
    sections: Keys,
}

/// A list, or the keys of a map.
struct Keys(Vec<String>);

/// An edit that is not saved yet.
struct Edit {
    ini: Ini,
    changes: Map,
    /// The comment of a dry run.
    would: String,
}

impl Whole for OptionsPresent {
    const NAMES: &[&str] = &["ini.options_present"];
    const SUMMARY: &str = "Sees that an INI file has these options.";

    fn plan(self, _: &Stage) -> Result<Plan> {
        let Self(Wanted { name, sections, strict, no_spaces }, dialect) = self;
        let (mut edit, all) = (Edit::of(dialect.open(name)?), sections.unwrap_or_default());
        let (sections, options): (Map, Map) = all.into_iter().partition(|it| it.1.as_map().is_some());
        let strict = strict && !(sections.is_empty() && options.is_empty());
        edit.ini.no_spaces = no_spaces;
        edit.changes = update(&mut edit.ini, "", &options)?;
        edit.would = listed(&options, "", |key| edit.changes.contains_key(key));
        if strict {
            let removed = edit.keep_only("", &options, "Removed");
            edit.changes.extend(removed);
            edit.keep_only_sections(&sections);
        }
        for (section, options) in sections.iter().filter_map(|(name, it)| Some((name.py_str(), it.as_map()?))) {
            let (is_new, mut changes) = (!edit.ini.has(&section), Map::new());
            if strict {
                changes = edit.keep_only(&section, options, "Deleted");
            }
            let updated = update(&mut edit.ini, "", &sylvite_common::map! { &section => options.clone() })?;
            changes.extend(updated.into_values().filter_map(Value::into_map).flatten());
            edit.would += &listed(options, &section, |key| is_new || changes.contains_key(key));
            edit.changes.extend((!changes.is_empty()).then(|| (section.into(), changes.into())));
        }
        edit.plan()
    }
}

impl Whole for OptionsAbsent {
    const NAMES: &[&str] = &["ini.options_absent"];
    const SUMMARY: &str = "Sees that an INI file does not have these options.";

    fn plan(self, _: &Stage) -> Result<Plan> {
        let mut edit = Edit::of(self.1.open(self.0.name)?);
        for (name, keys) in self.0.sections.into_iter().flatten().map(|(name, keys)| (name.py_str(), keys)) {
            let removed = match keys {
                Value::List(_) | Value::Map(_) => {
                    let keys = Keys::from_arg(keys).map_err(|why| format!("Each key of section '{name}' {why}"))?.0;
                    let removed = keys.iter().filter_map(|key| Some((key.into(), edit.remove(&name, key)?)));
                    Some(removed.collect::<Map>()).filter(|it| !it.is_empty()).map(Value::from)
                }
                _ => edit.remove("", &name),
            };
            edit.changes.extend(removed.map(|it| (name.into(), it)));
        }
        edit.plan()
    }
}

impl Whole for SectionsPresent {
    const NAMES: &[&str] = &["ini.sections_present"];
    const SUMMARY: &str = "Sees that an INI file has these sections.";

    fn plan(self, _: &Stage) -> Result<Plan> {
        let mut edit = Edit::of(self.1.open(self.0.name)?);
        for section in self.0.sections.0 {
            if edit.ini.has(&section) || section.is_empty() {
                edit.would += &format!("Section unchanged {section}.\n");
            } else {
                edit.would += &format!("Created new section {section}.\n");
                edit.ini.add_section(&section)?;
                edit.changes.insert(section.into(), difference((), Map::new()).into());
            }
        }
        edit.plan()
    }
}

impl Whole for SectionsAbsent {
    const NAMES: &[&str] = &["ini.sections_absent"];
    const SUMMARY: &str = "Sees that an INI file does not have these sections.";

    fn plan(self, _: &Stage) -> Result<Plan> {
        let mut edit = Edit::of(self.1.open(self.0.name)?);
        for section in self.0.sections.0 {
            if edit.ini.sections().contains(&section) {
                edit.would += &format!("Deleted section {section}.\n");
                edit.changes.insert((&section).into(), edit.ini.options(&section).into());
                edit.ini.remove_section(&section);
            } else {
                edit.would += &format!("Section {section} does not exist.\n");
            }
        }
        edit.plan()
    }
}

impl Edit {
    fn of(ini: Ini) -> Self {
        Self { ini, changes: Map::new(), would: String::new() }
    }

    fn remove(&mut self, section: &str, key: &str) -> Option<Value> {
        let (old, key) = (self.ini.remove(section, key), titled(key, section));
        self.would +=
            &if old.is_some() { format!("Deleted key {key}.\n") } else { format!("Key {key} does not exist.\n") };
        old
    }

    /// Returns the changes.
    fn keep_only(&mut self, section: &str, wanted: &Map, verb: &str) -> Map {
        let mut others = self.ini.options(section);
        others.retain(|key, _| !has_key(wanted, &key.py_str()));
        for (key, old) in &mut others {
            self.ini.remove(section, &key.py_str());
            self.would += &format!("{verb} key {}.\n", titled(&key.py_str(), section));
            *old = difference(old.clone(), ()).into();
        }
        others
    }

    fn keep_only_sections(&mut self, wanted: &Map) {
        for section in self.ini.sections().into_iter().filter(|it| !has_key(wanted, it)) {
            self.would += &format!("Removed section {section}.\n");
            self.changes.insert((&section).into(), difference(self.ini.options(&section), ()).into());
            self.ini.remove_section(&section);
        }
    }

    fn plan(self) -> Result<Plan> {
        let Self { ini, changes, would } = self;
        if changes.is_empty() {
            return right("No anomaly detected");
        }
        change(would, |_| ini.save().and_then(|()| done("Changes take effect", changes)))
    }
}

impl FromArg for Keys {
    fn from_arg(value: Value) -> Result<Self, String> {
        match value {
            Value::Map(map) => Ok(Self(map.keys().map(Value::py_str).collect())),
            value => Ok(Self(Option::from_arg(value)?.unwrap_or_default())),
        }
    }
}

/// YAML makes numbers of some keys.
fn has_key(map: &Map, key: &str) -> bool {
    map.keys().any(|it| it.py_str() == key)
}

fn listed(options: &Map, section: &str, is_changed: impl Fn(&str) -> bool) -> String {
    let line = |key: String| {
        format!("{} key {}.\n", if is_changed(&key) { "Changed" } else { "Unchanged" }, titled(&key, section))
    };
    options.keys().map(Value::py_str).map(line).collect()
}

fn titled(key: &str, section: &str) -> String {
    if section.is_empty() { key.into() } else { format!("{key} in section {section}") }
}
