//! Reads a template: its values, then its states.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use indexmap::IndexMap;
use sylvite_common::lock;

use super::Error;
use super::rule::{Next, Rule, is_word};
use crate::Pattern;

const MAX_LINES: usize = 10_000;
const TEMPLATES_KEPT: usize = 32;

#[derive(Debug)]
pub struct Template {
    pub(super) columns: Vec<Column>,
    pub(super) states: IndexMap<String, Vec<Rule>>,
}

/// What TextFSM calls a value.
#[derive(Debug, Default)]
pub(super) struct Column {
    pub name: String,
    /// With its outer group named.
    pub source: String,
    pub is_required: bool,
    pub is_key: bool,
    pub fills_down: bool,
    pub fills_up: bool,
    pub is_list: bool,
    /// Set for a list whose pattern has named groups, which make each item a map.
    pub parts: Option<Pattern>,
}

impl Template {
    pub fn parse(text: &str) -> Result<Self, Error> {
        if text.lines().count() > MAX_LINES {
            return Err(Error { line: MAX_LINES, why: format!("a template has at most {MAX_LINES} lines") });
        }
        let numbered = (1..).zip(text.trim_start_matches('\u{feff}').lines().map(str::trim_end));
        let mut lines = numbered.filter(|(_, text)| !text.trim_start().starts_with('#'));
        let mut template = Self { columns: Vec::new(), states: IndexMap::new() };
        for (line, text) in lines.by_ref().take_while(|(_, text)| !text.is_empty()) {
            template.add_column(text).map_err(|why| Error { line, why })?;
        }
        while let Some((line, name)) = lines.find(|(_, text)| !text.is_empty()) {
            if !is_word(name) || template.states.contains_key(name) {
                return Err(Error { line, why: format!("expected the name of a new state, not {name:?}") });
            }
            let rules = lines.by_ref().take_while(|(_, text)| !text.is_empty());
            let rules =
                rules.map(|(line, it)| Rule::parse(line, it, &template.columns).map_err(|why| Error { line, why }));
            template.states.insert(name.to_owned(), rules.collect::<Result<_, _>>()?);
        }
        template.check_states().map(|()| template)
    }

    /// Keeps the last few, since compiling takes far longer than running.
    pub fn shared(text: &str) -> Result<Arc<Self>, Error> {
        static KEPT: Mutex<VecDeque<(String, Arc<Template>)>> = Mutex::new(VecDeque::new());
        let kept = || lock(&KEPT);
        if let Some((_, template)) = kept().iter().find(|(it, _)| it == text) {
            return Ok(template.clone());
        }
        let (template, mut kept) = (Arc::new(Self::parse(text)?), kept());
        kept.truncate(TEMPLATES_KEPT - 1);
        kept.push_front((text.to_owned(), template.clone()));
        Ok(template)
    }

    fn add_column(&mut self, line: &str) -> Result<(), String> {
        let expected = "expected `Value [OPTIONS] NAME (PATTERN)`, or a blank line after the last value";
        let (first, rest) = line.strip_prefix("Value ").and_then(|it| it.split_once(' ')).ok_or(expected)?;
        let (options, (name, pattern)) =
            if rest.starts_with('(') { ("", (first, rest)) } else { (first, rest.split_once(' ').ok_or(expected)?) };
        let inner = pattern.strip_prefix('(').filter(|it| it.ends_with(')') && is_word(name)).ok_or(expected)?;
        if self.columns.iter().any(|it| it.name == name) {
            return Err(format!("the value {name} is declared twice"));
        }
        let mut column = Column { name: name.into(), source: format!("(?P<{name}>{inner}"), ..Column::default() };
        for option in options.split_terminator(',') {
            *match option {
                "Required" => &mut column.is_required,
                "Key" => &mut column.is_key,
                "Filldown" => &mut column.fills_down,
                "Fillup" => &mut column.fills_up,
                "List" => &mut column.is_list,
                _ => return Err(format!("{option:?} is not one of Required, Key, Filldown, Fillup and List")),
            } = true;
        }
        if column.is_list && pattern.contains("(?P<") {
            column.parts = Some(Pattern::at_start(pattern)?);
        }
        self.columns.push(column);
        Ok(())
    }

    fn check_states(&self) -> Result<(), Error> {
        if !self.states.contains_key("Start") {
            return Err(Error { line: 1, why: "there is no state `Start`".into() });
        }
        let is_last = |name: &str| matches!(name, "End" | "EOF");
        for (state, rule) in self.states.iter().flat_map(|(name, rules)| rules.iter().map(move |rule| (name, rule))) {
            let why = match &rule.next {
                _ if is_last(state) => format!("the state `{state}` can have no rules"),
                Next::State(name) if !is_last(name) && !self.states.contains_key(name) => {
                    format!("there is no state `{name}`")
                }
                _ => continue,
            };
            return Err(Error { line: rule.line, why });
        }
        Ok(())
    }
}
