//! `ini.*`.

mod document;
mod states;

use std::path::PathBuf;

use sylvite_common::function::{Error, Function, Result};
use sylvite_common::{Map, Value, functions, map};
use sylvite_macros::{FromArgs, function};
use sylvite_render::Place;

use self::document::Ini;
use super::words::Line;
use crate::file::text::Utf8;

pub use states::STATES;

pub const FUNCTIONS: &[Function] =
    functions![get_ini, get_section, get_option, set_option, remove_option, remove_section];

#[derive(FromArgs)]
struct Dialect {
    /// Between a key and its value. A space stands for any blanks.
    #[default("=")]
    separator: Line,
    _encoding: Option<Utf8>,
}

impl Dialect {
    fn open(&self, path: PathBuf) -> Result<Ini> {
        Ini::open(path, &self.separator)
    }
}

/// Returns all the options of a file, by section.
#[function("ini.get_ini", example = "salt '*' ini.get_ini /etc/php.ini", read_only)]
fn get_ini(_place: &Place, file_name: PathBuf, #[flatten(separator, _encoding)] dialect: Dialect) -> Result<Map> {
    let ini = dialect.open(file_name)?;
    let sections = ini.sections().into_iter().map(|it| ((&it).into(), ini.options(&it).into()));
    Ok(ini.options("").into_iter().chain(sections).collect())
}

/// Returns the options of a section.
#[function("ini.get_section", example = "salt '*' ini.get_section /etc/php.ini Date", read_only)]
fn get_section(
    _place: &Place,
    file_name: PathBuf,
    section: String,
    #[flatten(separator, _encoding)] dialect: Dialect,
) -> Result<Map> {
    Ok(dialect.open(file_name)?.options(&section))
}

/// Returns the value of an option, or None.
#[function("ini.get_option", example = "salt '*' ini.get_option /etc/php.ini Date date.timezone", read_only)]
fn get_option(
    _place: &Place,
    file_name: PathBuf,
    /// None for what is before the first section.
    section: Option<String>,
    #[default("")] option: String,
    #[flatten(separator, _encoding)] dialect: Dialect,
) -> Result<Option<Value>> {
    Ok(dialect.open(file_name)?.options(&section.unwrap_or_default()).shift_remove(option.as_str()))
}

/// Sets options, and returns what changed.
#[function("ini.set_option", example = "salt '*' ini.set_option /etc/php.ini '{Date: {date.timezone: UTC}}'")]
fn set_option(
    _place: &Place,
    file_name: PathBuf,
    /// Each section with its options. What is not a map is an option before the first section.
    sections: Option<Map>,
    #[flatten(separator, _encoding)] dialect: Dialect,
    /// Writes `key=value`.
    #[default(false)]
    no_spaces: bool,
) -> Result<Map> {
    let mut ini = dialect.open(file_name)?;
    ini.no_spaces = no_spaces;
    let changes = update(&mut ini, "", &sections.unwrap_or_default())?;
    ini.save().map(|()| changes)
}

/// Removes an option, and returns its value.
#[function("ini.remove_option", example = "salt '*' ini.remove_option /etc/php.ini Date date.timezone")]
fn remove_option(
    _place: &Place,
    file_name: PathBuf,
    section: Option<String>,
    #[default("")] option: String,
    #[flatten(separator, _encoding)] dialect: Dialect,
) -> Result<Option<Value>> {
    let mut ini = dialect.open(file_name)?;
    let old = ini.remove(&section.unwrap_or_default(), &option);
    ini.save().map(|()| old)
}

/// Removes a section, and returns its options.
#[function("ini.remove_section", example = "salt '*' ini.remove_section /etc/php.ini Date")]
fn remove_section(
    _place: &Place,
    file_name: PathBuf,
    section: String,
    #[flatten(separator, _encoding)] dialect: Dialect,
) -> Result<Option<Map>> {
    let mut ini = dialect.open(file_name)?;
    let old = ini.has(&section).then(|| ini.options(&section));
    ini.remove_section(&section);
    ini.save().map(|()| old)
}

/// Returns the changes.
fn update(ini: &mut Ini, section: &str, wanted: &Map) -> Result<Map> {
    let mut changes = Map::new();
    for (key, value) in wanted.iter().map(|(key, value)| (key.py_str(), value)) {
        let change = match value.as_map() {
            Some(_) if !section.is_empty() => {
                return Err(Error::Invocation(format!("The option '{key}' of section '{section}' cannot be a map")));
            }
            Some(options) if ini.has(&key) => Some(update(ini, &key, options)?).filter(|it| !it.is_empty()),
            Some(options) => {
                ini.add_section(&key)?;
                let set = update(ini, &key, options)?.into_iter();
                Some(difference((), set.map(|(key, it)| (key, it.get("after").cloned().into())).collect::<Map>()))
            }
            None => {
                let text = value.exposed().py_str();
                let shown = if matches!(value, Value::Secret(_)) { value.masked() } else { text.trim().into() };
                ini.set(section, &key, text.trim())?.map(|before| difference(before, shown))
            }
        };
        changes.extend(change.map(|it| (key.into(), it.into())));
    }
    Ok(changes)
}

fn difference(before: impl Into<Value>, after: impl Into<Value>) -> Map {
    map! { "before" => before.into(), "after" => after.into() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_changes_of_a_new_section_hold_no_secret() {
        let folder = tempfile::tempdir().unwrap();
        let mut ini = Ini::open(folder.path().join("a.ini"), "=").unwrap();
        let secret = Value::secret("hunter2");
        let changes = update(&mut ini, "", &map! { "db" => map! { "port" => 1, "pass" => secret.clone() } }).unwrap();
        assert_eq!(changes, map! { "db" => difference((), map! { "port" => "1", "pass" => secret.masked() }) });
        assert_eq!(ini.options("db"), map! { "port" => "1", "pass" => "hunter2" });
    }
}
