//! Runs a template over a text.

use std::time::{Duration, Instant};

use sylvite_common::{Map, Value};

use super::rule::{Next, Record, Rule};
use super::template::Column;
use super::{Error, Template};

const MAX_TIME: Duration = Duration::from_secs(20);

/// Values that fill down are copied into every row, so rows can be far larger than the text.
const MAX_ROW_BYTES: usize = 256 << 20;

struct Machine<'t> {
    columns: &'t [Column],
    /// Null where nothing is assigned.
    cells: Vec<Value>,
    rows: Vec<Vec<Value>>,
    bytes: usize,
}

impl Template {
    /// The rows in the text, with the names of the values in lower case, as Salt gives them. It blocks.
    pub fn run(&self, text: &str) -> Result<Vec<Map>, Error> {
        let cells = self.columns.iter().map(Column::empty).collect();
        let mut machine = Machine { columns: &self.columns, cells, rows: Vec::new(), bytes: 0 };
        let (mut state, began) = ("Start", Instant::now());
        for line in lines(text) {
            let Some(rules) = self.states.get(state).filter(|_| !matches!(state, "End" | "EOF")) else { break };
            state = machine.read(rules, line, || began.elapsed())?.unwrap_or(state);
        }
        if state != "End" && !self.states.contains_key("EOF") {
            machine.save();
        }
        let names: Vec<Value> = self.columns.iter().map(|it| it.name.to_lowercase().into()).collect();
        Ok(machine.rows.into_iter().map(|row| names.iter().cloned().zip(row).collect()).collect())
    }
}

impl Machine<'_> {
    /// Returns the new state, if there is one.
    fn read<'r>(
        &mut self,
        rules: &'r [Rule],
        line: &str,
        spent: impl Fn() -> Duration,
    ) -> Result<Option<&'r str>, Error> {
        for rule in rules {
            let failed = |why| Error { line: rule.line, why };
            if spent() > MAX_TIME || self.bytes > MAX_ROW_BYTES {
                return Err(failed(format!("parsing takes more than {MAX_TIME:?} or {} MiB", MAX_ROW_BYTES >> 20)));
            }
            let shown = || line.chars().take(200).collect::<String>();
            let groups = rule.pattern.regex().captures(line);
            let Some(groups) = groups.map_err(|_| failed(format!("the rule backtracks too much on {:?}", shown())))?
            else {
                continue;
            };
            for &(group, column) in &rule.assigns {
                self.assign(column, groups.get(group).map(|it| it.as_str()));
            }
            match rule.record {
                Record::Keep => {}
                Record::Save => self.save(),
                Record::Clear => self.clear(|column| !column.fills_down),
                Record::ClearAll => self.clear(|_| true),
            }
            match &rule.next {
                Next::Rule => {}
                Next::Line => break,
                Next::State(name) => return Ok(Some(name)),
                Next::Error(why) => {
                    return Err(failed(format!("the rule rejects {:?} {why}", shown()).trim_end().into()));
                }
            }
        }
        Ok(None)
    }

    fn assign(&mut self, index: usize, text: Option<&str>) {
        let column = &self.columns[index];
        match &mut self.cells[index] {
            Value::List(items) => items.push(column.item(text)),
            cell => *cell = text.into(),
        }
        self.bytes += size_of::<Value>();
        let Some(text) = text.filter(|it| column.fills_up && !it.is_empty()) else { return };
        for row in self.rows.iter_mut().rev().take_while(|row| !row[index].is_truthy()) {
            self.bytes += text.len();
            if self.bytes <= MAX_ROW_BYTES {
                row[index] = text.into();
            }
        }
    }

    fn save(&mut self) {
        let lacks_required = self.columns.iter().zip(&self.cells).any(|(it, cell)| it.is_required && !cell.is_truthy());
        let is_empty = self.columns.iter().zip(&self.cells).all(|(it, cell)| *cell == it.empty());
        if !lacks_required && !is_empty {
            self.bytes += self.cells.iter().map(size).sum::<usize>();
            self.rows
                .push(self.cells.iter().map(|it| if *it == Value::Null { "".into() } else { it.clone() }).collect());
        }
        self.clear(|column| !column.fills_down);
    }

    fn clear(&mut self, which: impl Fn(&Column) -> bool) {
        let cells = self.columns.iter().zip(&mut self.cells);
        cells.filter(|(column, _)| which(column)).for_each(|(column, cell)| *cell = column.empty());
    }
}

impl Column {
    fn empty(&self) -> Value {
        if self.is_list { Value::List(Vec::new()) } else { Value::Null }
    }

    fn item(&self, text: Option<&str>) -> Value {
        let parts = self.parts.as_ref().zip(text).and_then(|(pattern, text)| {
            let groups = pattern.regex().captures(text).ok()??;
            let part = |name: &str| (name.into(), groups.name(name).map(|it| it.as_str()).into());
            Some(pattern.regex().capture_names().flatten().map(part).collect::<Map>())
        });
        parts.map_or_else(|| text.into(), Value::from)
    }
}

/// With room for the key that it will get.
fn size(value: &Value) -> usize {
    let inside = match value {
        Value::Str(text) => text.len(),
        Value::List(items) => items.iter().map(size).sum(),
        Value::Map(map) => map.values().map(size).sum(),
        _ => 0,
    };
    inside + 3 * size_of::<Value>()
}

/// As Python's `splitlines`.
fn lines(text: &str) -> impl Iterator<Item = &str> {
    const BREAKS: [char; 9] = ['\r', '\x0b', '\x0c', '\x1c', '\x1d', '\x1e', '\u{85}', '\u{2028}', '\u{2029}'];
    text.lines().flat_map(|line| line.split(BREAKS))
}

#[cfg(test)]
mod limits {
    use sylvite_common::testing::at_limit;

    use super::*;

    #[test]
    fn the_work_on_one_text() {
        let template = Template::parse("Value A (a)\n\nStart\n  ^b\n").unwrap();
        let read = |bytes, millis: usize| {
            let mut machine = Machine { columns: &template.columns, cells: Vec::new(), rows: Vec::new(), bytes };
            machine.read(&template.states["Start"], "a", || Duration::from_millis(millis as u64)).map(drop)
        };
        at_limit(256 << 20, "256 MiB", |bytes| read(bytes, 0));
        at_limit(20_000, "more than 20s", |millis| read(0, millis));
    }
}
