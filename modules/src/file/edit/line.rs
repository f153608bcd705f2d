//! Inserts, replaces or deletes one line.

use sylvite_common::function::Result;
use sylvite_macros::FromArgs;

use super::Words;
use crate::file::pattern::{Flags, Pattern};
use crate::file::text::{self, Backup};

#[derive(FromArgs)]
pub struct Line {
    /// The line.
    pub content: Option<Words>,
    /// Finds the line to replace or delete: a regular expression or a piece of it. By default `content`.
    pub r#match: Option<String>,
    /// ensure, insert, replace or delete.
    pub mode: Option<String>,
    /// For insert: start or end.
    pub location: Option<String>,
    /// Finds the one line that is to follow it.
    pub before: Option<String>,
    /// Finds the one line that it is to follow.
    pub after: Option<String>,
    /// False gives True in the place of the diff.
    #[default(true)]
    pub show_changes: bool,
    /// Keeps a copy of the old file, with the time in its name.
    #[default(false)]
    pub backup: bool,
    /// Makes no error of a missing file.
    #[default(false)]
    pub quiet: bool,
    /// Indents it as its neighbour is.
    #[default(true)]
    pub indent: bool,
}

/// A text's lines. After a final newline comes an empty one, so that the text keeps its ending.
struct Lines<'a> {
    all: Vec<String>,
    content: &'a str,
    indents: bool,
}

impl Line {
    pub fn backup(&self) -> Backup {
        Backup(self.backup.then(|| text::now(".%Y-%m-%d-%H-%M-%S")))
    }

    pub fn edit(&self, text: &str) -> Result<String> {
        let mode = self.mode.as_ref().ok_or("Mode was not defined. How to process the file?")?.to_lowercase();
        let content = self.content.as_ref().map(|it| it.0.as_str());
        let content =
            content.or((mode == "delete").then_some("")).ok_or("Content can only be empty if mode is ['delete']")?;
        let all = text::lines(text).chain(text.ends_with('\n').then_some("")).map(String::from).collect();
        let mut lines = Lines { all, content, indents: self.indent };
        let is_placed = self.before.is_some() || self.after.is_some();
        let sought = self.r#match.as_deref().filter(|it| !it.is_empty()).or((!is_placed).then_some(content));
        match (mode.as_str(), self.location.as_deref()) {
            ("delete", _) => lines.delete(sought)?,
            ("replace", _) => lines.replace(sought)?,
            ("insert", Some("start")) => lines.all.insert(0, content.trim_end().to_owned() + ending(text)),
            ("insert", Some("end")) => lines.all.push(lines.indented_as(lines.all.len().saturating_sub(1))),
            ("insert", Some(other)) => return Err(format!("Unknown location: \"{other}\"").into()),
            ("insert", None) if !is_placed => {
                return Err("On insert either \"location\" or \"before/after\" conditions are required.".into());
            }
            ("insert", None) => lines.insert(self.neighbours(&lines)?)?,
            ("ensure", _) => lines.ensure(self.neighbours(&lines)?)?,
            _ => return Err(format!("Unknown mode: \"{mode}\"").into()),
        }
        Ok(lines.join(ending(text)))
    }

    /// Where the lines of `after` and `before` are.
    fn neighbours(&self, lines: &Lines) -> Result<[Option<usize>; 2]> {
        let only = |name: &str, sought: &Option<String>| match lines.find(sought.as_deref())?[..] {
            [] => Result::<_>::Ok(None),
            [at] => Ok(Some(at)),
            _ => Err(format!("Found more than expected occurrences in \"{name}\" expression").into()),
        };
        Ok([only("after", &self.after)?, only("before", &self.before)?])
    }
}

impl Lines<'_> {
    fn find(&self, sought: Option<&str>) -> Result<Vec<usize>> {
        let Some(sought) = sought.filter(|it| !it.is_empty()) else { return Ok(Vec::new()) };
        let (pattern, mut found) = (Pattern::new(sought, Flags::DOTALL)?, Vec::new());
        for (at, line) in self.all.iter().enumerate() {
            found.extend((line.contains(sought) || pattern.is_in(line)?).then_some(at));
        }
        Ok(found)
    }

    /// The first line that matches, and all that are the same as it.
    fn delete(&mut self, sought: Option<&str>) -> Result<()> {
        let doomed = self.find(sought)?.first().map(|at| self.all[*at].clone());
        self.all.retain(|line| Some(line) != doomed.as_ref());
        Ok(())
    }

    fn replace(&mut self, sought: Option<&str>) -> Result<()> {
        if let Some(&at) = self.find(sought)?.first() {
            self.all[at] = self.indented_as(at);
        }
        Ok(())
    }

    fn insert(&mut self, neighbours: [Option<usize>; 2]) -> Result<()> {
        match neighbours {
            [_, Some(before)] => self.put(before, before.checked_sub(1), before),
            [Some(after), None] => self.put(after + 1, Some(after + 1), after),
            [None, None] => return Err("Neither before or after was found in file".into()),
        }
        Ok(())
    }

    fn ensure(&mut self, neighbours: [Option<usize>; 2]) -> Result<()> {
        match neighbours {
            [Some(_), Some(_)] if self.all.iter().any(|line| line.trim_start() == self.content) => {}
            [Some(after), Some(before)] if after + 1 == before => self.put(before, None, after),
            [Some(after), Some(before)] if after + 2 == before => self.all[after + 1] = self.indented_as(after),
            [Some(_), Some(_)] => {
                return Err("Found more than one line between boundaries \"before\" and \"after\".".into());
            }
            [None, Some(before)] => {
                self.put(before, before.checked_sub(1), before.checked_sub(1).unwrap_or(self.all.len() - 1));
            }
            [Some(after), None] => self.put(after + 1, Some(after + 1), after),
            [None, None] => {
                let why =
                    "Wrong conditions? Unable to ensure line without knowing where to put it before and/or after.";
                return Err(why.into());
            }
        }
        Ok(())
    }

    /// Inserts the line, indented as `model` is, unless `held` is that line already.
    fn put(&mut self, at: usize, held: Option<usize>, model: usize) {
        let line = self.indented_as(model);
        let is_same = |held: &String| [&line, self.content].iter().any(|it| it.trim_end() == held.trim_end());
        if !held.and_then(|held| self.all.get(held)).is_some_and(is_same) {
            self.all.insert(at, line);
        }
    }

    fn indented_as(&self, model: usize) -> String {
        match self.all.get(model).filter(|_| self.indents) {
            Some(model) => model
                .chars()
                .take_while(|it| [' ', '\t'].contains(it))
                .chain(self.content.trim_start().chars())
                .collect(),
            None => self.content.to_owned(),
        }
    }

    fn join(mut self, ending: &str) -> String {
        let last = self.all.pop().unwrap_or_default();
        let ended = |line: String| if line.ends_with('\n') { line } else { line.trim_end().to_owned() + ending };
        self.all.into_iter().map(ended).chain([last]).collect()
    }
}

/// That of the first line.
pub(super) fn ending(text: &str) -> &'static str {
    if text::lines(text).next().is_some_and(|line| line.ends_with("\r\n")) { "\r\n" } else { "\n" }
}
