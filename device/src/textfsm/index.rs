//! A folder of templates with an index, which says which of them reads which command on which platform.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use sylvite_common::files::read_text;
use sylvite_common::{Map, Value};

use super::Template;
use crate::Pattern;

/// Every method blocks.
pub struct Index {
    path: PathBuf,
    text: String,
}

impl Index {
    /// The templates are beside it.
    pub fn open(path: &Path) -> Result<Self, String> {
        Ok(Self { path: path.to_owned(), text: read(path)? })
    }

    /// Uses the first entry that matches `attributes`, which are by the name of their column. An entry may name several
    /// templates: each later one adds its columns to the rows that have the same keys, or else the same position.
    pub fn run(&self, attributes: &[(&str, &str)], text: &str) -> Result<Vec<Map>, String> {
        let (mut rows, mut keys) = (None::<Vec<Map>>, Vec::new());
        for path in self.templates(attributes)? {
            let (template, found) = Template::run_file(&path, text)?;
            if keys.is_empty() {
                keys = template.columns.iter().filter(|it| it.is_key).map(|it| it.name.to_lowercase()).collect();
            }
            match &mut rows {
                Some(rows) => join(rows, &found, &template, &keys),
                None => rows = Some(found),
            }
        }
        Ok(rows.unwrap_or_default())
    }

    /// The files that [`Self::run`] would read.
    pub(crate) fn templates(&self, attributes: &[(&str, &str)]) -> Result<impl Iterator<Item = PathBuf>, String> {
        Ok(self.find(attributes)?.split(':').map(|name| self.path.with_file_name(name)))
    }

    fn find(&self, attributes: &[(&str, &str)]) -> Result<&str, String> {
        let lines =
            (1..).zip(self.text.lines().map(str::trim)).filter(|(_, it)| !it.is_empty() && !it.starts_with('#'));
        let mut entries = lines.map(|(line, text)| (line, text.split(',').map(str::trim).collect::<Vec<_>>()));
        let header = entries.next().unwrap_or_default().1;
        let column = |name: &str| header.iter().position(|it| *it == name);
        let templates = column("Template").ok_or_else(|| format!("{} has no column Template", self.path.display()))?;
        'entries: for (line, cells) in entries.filter(|(_, cells)| cells.len() == header.len()) {
            for (name, value) in attributes {
                let Some(cell) = column(name).map(|at| cells[at]) else { continue };
                let failed = |why| format!("{}:{line}: {why}", self.path.display());
                if !matches(&if *name == "Command" { completions(cell) } else { cell.into() }, value).map_err(failed)? {
                    continue 'entries;
                }
            }
            return Ok(cells[templates]);
        }
        let wanted: Vec<String> = attributes.iter().map(|(name, value)| format!("{name} {value:?}")).collect();
        Err(format!("{} has no template for {}", self.path.display(), wanted.join(" and ")))
    }
}

impl Template {
    pub(crate) fn run_file(path: &Path, text: &str) -> Result<(std::sync::Arc<Self>, Vec<Map>), String> {
        let failed = |error: super::Error| format!("{}:{}: {}", path.display(), error.line, error.why);
        let template = Self::shared(&read(path)?).map_err(failed)?;
        template.run(text).map(|rows| (template, rows)).map_err(failed)
    }
}

fn read(path: &Path) -> Result<String, String> {
    read_text(path).map_err(|why| format!("cannot read {}: {why}", path.display()))
}

/// Most cells are plain words, and an index has a thousand of them.
fn matches(pattern: &str, value: &str) -> Result<bool, String> {
    if pattern.chars().all(|it| it.is_alphanumeric() || matches!(it, '_' | '-' | ' ')) {
        return Ok(value.starts_with(pattern));
    }
    Ok(Pattern::at_start(pattern)?.is_in(value))
}

/// `sh[[ow]]` stands for `sh`, `sho` and `show`.
fn completions(command: &str) -> String {
    let (mut pattern, mut rest) = (String::new(), command);
    while let Some((before, (letters, after))) =
        rest.split_once("[[").and_then(|it| Some((it.0, it.1.split_once("]]")?)))
    {
        pattern += before;
        pattern.extend(letters.chars().flat_map(|letter| ['(', letter]));
        pattern += &")?".repeat(letters.chars().count());
        rest = after;
    }
    pattern + rest
}

fn join(rows: &mut [Map], more: &[Map], template: &Template, keys: &[String]) {
    let key = |position: usize, row: &Map| match keys {
        [] => vec![Some(position.to_string())],
        _ => keys.iter().map(|key| row.get(key.as_str()).map(Value::py_repr)).collect(),
    };
    let by_key: HashMap<_, _> = more.iter().enumerate().rev().map(|(at, row)| (key(at, row), row)).collect();
    for (position, row) in rows.iter_mut().enumerate() {
        let other = by_key.get(&key(position, row));
        for name in template.columns.iter().map(|it| Value::from(it.name.to_lowercase())) {
            let value = other.and_then(|it| it.get(&name)).cloned().unwrap_or_else(|| "".into());
            row.entry(name).or_insert(value);
        }
    }
}
