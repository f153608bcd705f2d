//! The `highstate` outputter: the results of a state run, and their sum.

use sylvite_common::config::{Detail, StateView};
use sylvite_common::{Map, Value};

use super::text::{clean, clean_lines, lines};
use super::{Color, Palette, nested};

/// Where the values of a state's fields start.
const MARGIN: &str = "              ";
const WIDTH: usize = 80;

/// One state of a run.
pub struct Ran<'a> {
    pub module: &'a str,
    pub id: &'a str,
    pub name: &'a str,
    pub function: &'a str,
    pub result: Option<bool>,
    pub has_changes: bool,
    fields: &'a Value,
}

/// The states in the order in which they ran, if that is what the value holds.
pub fn states_of(value: &Value) -> Option<Vec<Ran<'_>>> {
    let mut states = value.as_map()?.iter().map(Ran::read).collect::<Option<Vec<_>>>()?;
    states.sort_by_key(|state| state.fields.get("__run_num__").and_then(Value::as_int));
    Some(states)
}

fn changed(states: &[Ran]) -> bool {
    states.iter().any(|state| state.has_changes)
}

/// The runs in the changes of `salt.state`.
fn of_minions(changes: &Value) -> Option<&Map> {
    changes.get("ret")?.as_map().filter(|_| changes.get("out") == Some(&"highstate".into()))
}

/// The run in what `state.orchestrate` returns, or in something that has that as its `return`.
fn of_orchestration(fields: &Map) -> Option<&Map> {
    let fields = fields.get("return").and_then(Value::as_map).unwrap_or(fields);
    fields.get("data")?.as_map().filter(|_| fields.get("outputter") == Some(&"highstate".into()))
}

impl<'a> Ran<'a> {
    fn read((key, fields): (&'a Value, &'a Value)) -> Option<Self> {
        let (module, rest) = key.as_str()?.split_once("_|-")?;
        let ((id, rest), result) = (rest.split_once("_|-")?, fields.get("result")?);
        let (name, function) = rest.rsplit_once("_|-")?;
        let result = (*result != Value::Null).then(|| result.is_truthy());
        let has_changes = match fields.get("changes").and_then(of_minions) {
            Some(hosts) => hosts.values().any(|it| states_of(it).map_or(it.as_list().is_none(), |all| changed(&all))),
            None => fields.get("changes").is_some_and(Value::is_truthy),
        };
        Some(Self { module, id, name, function, result, has_changes, fields })
    }

    pub fn is_clean(&self) -> bool {
        self.result == Some(true) && !self.has_changes
    }

    pub fn verdict(&self) -> &'static str {
        match self.result {
            Some(false) => "Failed",
            None => "Differs",
            Some(true) if self.has_changes => "Changed",
            Some(true) => "Clean",
        }
    }

    pub fn field(&self, name: &str) -> Option<String> {
        self.fields.get(name).map(|value| clean_lines(&value.py_str()))
    }

    fn warnings(&self) -> Option<String> {
        let all = self.fields.get("warnings")?.as_list()?.iter().map(Value::py_str);
        Some(clean_lines(&all.collect::<Vec<_>>().join("\n")))
    }

    fn milliseconds(&self) -> f64 {
        self.field("duration").and_then(|text| text.trim_end_matches(" ms").parse().ok()).unwrap_or_default()
    }

    fn ink(&self) -> Ink {
        match self.result {
            Some(false) => Ink::Plain(Color::Red),
            None => Ink::Bold(Color::Yellow),
            Some(true) => Ink::Plain(if self.has_changes { Color::Cyan } else { Color::Green }),
        }
    }
}

#[derive(Clone, Copy)]
enum Ink {
    Plain(Color),
    Bold(Color),
}

pub fn write(hosts: &Map, view: StateView, palette: Palette, failed: bool, out: &mut String) {
    let mut page = Page { view, palette, out };
    // The job cache has a runner's event under the master's id.
    let cached = hosts.values().next().and_then(Value::as_map).filter(|it| hosts.len() == 1 && it.contains_key("jid"));
    for (host, value) in of_orchestration(cached.unwrap_or(hosts)).unwrap_or(hosts) {
        let name = clean(&host.py_str()).into_owned();
        match (states_of(value), value) {
            (Some(states), _) => page.run(&name, &states),
            (_, Value::List(errors)) => page.errors(&name, errors),
            _ => nested::write(&Map::from_iter([(host.clone(), value.clone())]).into(), palette, failed, page.out),
        }
    }
}

struct Page<'a> {
    view: StateView,
    palette: Palette,
    out: &'a mut String,
}

impl Page<'_> {
    fn errors(&mut self, host: &str, errors: &[Value]) {
        let ink = Ink::Bold(Color::Red);
        self.line("", ink, &format!("{host}:"));
        self.line("    ", ink, "Data failed to compile:");
        for error in errors {
            self.line("", ink, &format!("----------\n    {}", clean_lines(&error.py_str())));
        }
    }

    fn run(&mut self, host: &str, states: &[Ran]) {
        let worst = states.iter().find(|it| it.result == Some(false)).or(states.iter().find(|it| it.result.is_none()));
        self.line("", worst.map_or(Ink::Plain(Color::Green), Ran::ink), &format!("{host}:"));
        let StateView { output, verbose, terse, exclude, .. } = self.view;
        for state in states.iter().filter(|state| verbose || !state.is_clean()) {
            let name = clean_lines(if output.by_id { state.id } else { state.name });
            match output.detail {
                Detail::Terse => self.terse(state, &name),
                Detail::Mixed if state.result != Some(false) => self.terse(state, &name),
                Detail::Changes if state.is_clean() => self.terse(state, &name),
                Detail::Filter if terse.has(state.result) => self.terse(state, &name),
                Detail::Filter if exclude.has(state.result) => {}
                _ => self.full(state, &name),
            }
        }
        self.summary(host, states);
    }

    fn terse(&mut self, state: &Ran, name: &str) {
        if let Some(warnings) = state.warnings() {
            self.out.push_str(&self.palette.bold(Color::Red, &format!("Warnings:\n{warnings}")));
        }
        let (module, function, verdict) = (clean(state.module), clean(state.function), state.verdict());
        let mut line = format!(" Name: {name} - Function: {module}.{function} - Result: {verdict}");
        if let Some((start, duration)) = self.times(state) {
            line += &format!(" - Started: {start} - Duration: {duration}");
        }
        self.line(" ", state.ink(), &line);
    }

    fn full(&mut self, state: &Ran, name: &str) {
        let (ink, id) = (state.ink(), clean_lines(state.id));
        let comment = state.field("comment").unwrap_or_default().trim().replace('\n', &format!("\n{MARGIN}"));
        let mut fields =
            vec![("ID", id.clone()), ("Function", clean(&[state.module, state.function].join(".")).into())];
        fields.extend((name != id).then(|| ("Name", name.to_owned())));
        fields.extend([("Result", Value::from(state.result).py_str()), ("Comment", comment)]);
        fields.extend(self.times(state).into_iter().flat_map(|(start, took)| [("Started", start), ("Duration", took)]));
        self.line("", ink, "----------");
        fields.iter().for_each(|(label, text)| self.line("    ", ink, &format!("{label:>8}: {text}")));
        let mut changes = "     Changes:   ".to_owned();
        if let Some(changed) = state.fields.get("changes").filter(|it| it.is_truthy()) {
            changes.push('\n');
            match of_minions(changed).or_else(|| of_orchestration(changed.as_map()?)) {
                Some(hosts) => self.within(hosts, &mut changes),
                None => nested::write_at(MARGIN.len(), changed, self.palette, &mut changes),
            }
            changes.truncate(changes.trim_end().len());
        }
        self.line("", ink, &changes);
        if let Some(warnings) = state.warnings() {
            self.line("   ", Ink::Bold(Color::Red), &format!(" Warnings: {}", wrapped(&warnings)));
        }
    }

    /// The runs that a step of an orchestration caused.
    fn within(&self, hosts: &Map, out: &mut String) {
        let mut runs = String::new();
        write(hosts, self.view, self.palette, false, &mut runs);
        out.extend(runs.lines().flat_map(|line| [MARGIN, line, "\n"]));
    }

    fn times(&self, state: &Ran) -> Option<(String, String)> {
        let start = state.field("start_time").filter(|_| self.view.profile)?;
        Some((start, state.field("duration").map(|it| it + " ms").unwrap_or_default()))
    }

    fn summary(&mut self, host: &str, states: &[Ran]) {
        let count = |test: &dyn Fn(&Ran) -> bool| states.iter().filter(|state| test(state)).count();
        let [right, failed, pending] = [Some(true), Some(false), None].map(|result| count(&|it| it.result == result));
        let (changed, warned) = (count(&|it| it.has_changes), count(&|it| it.warnings().is_some()));
        let digits = if states.is_empty() { 0 } else { right.max(failed).max(pending).max(warned).to_string().len() };
        let width = "Succeeded: ".len() + digits;
        let counted = |label: &str, count: usize| format!("{label}: {count:>0$}", width - label.len() - 2);
        let (rule, cyan) = ("-".repeat(width), Ink::Plain(Color::Cyan));
        self.line("", cyan, &format!("\nSummary for {host}\n{rule}"));
        let notes = [
            (pending > 0).then(|| self.palette.bold(Color::Yellow, &format!("unchanged={pending}"))),
            (changed > 0).then(|| self.palette.paint(Color::Green, &format!("changed={changed}"))),
        ];
        let notes = notes.into_iter().flatten().collect::<Vec<_>>().join(", ");
        self.out.push_str(&self.palette.paint(Color::Green, &counted("Succeeded", right + pending)));
        self.out.push_str(&if notes.is_empty() { "\n".into() } else { format!(" ({notes})\n") });
        self.line("", if failed > 0 { Ink::Plain(Color::Red) } else { cyan }, &counted("Failed", failed));
        if warned > 0 {
            self.line("", Ink::Bold(Color::Red), &counted("Warnings", warned));
        }
        self.line("", cyan, &format!("{rule}\nTotal states run: {:>1$}", states.len(), width - 7));
        if self.view.profile {
            let (total, unit) = total_time(states);
            self.line("", cyan, &format!("Total run time: {total:>0$.3} {unit}", width - 5));
        }
    }

    fn line(&mut self, indent: &str, ink: Ink, text: &str) {
        let painted = match ink {
            Ink::Plain(color) => self.palette.paint(color, text),
            Ink::Bold(color) => self.palette.bold(color, text),
        };
        self.out.extend([indent, &painted, "\n"]);
    }
}

/// Of the states that ran side by side, only the longest counts.
fn total_time(states: &[Ran]) -> (f64, &'static str) {
    let (parallel, serial): (Vec<_>, Vec<_>) = states.iter().partition(|it| it.fields.get("__parallel__").is_some());
    let longest = parallel.into_iter().map(Ran::milliseconds).fold(0.0, f64::max);
    let total = serial.into_iter().map(Ran::milliseconds).fold(longest, |sum, each| sum + each);
    if total > 999.0 { (total / 1000.0, "s") } else { (total, "ms") }
}

fn wrapped(text: &str) -> String {
    let mut rows = Vec::<String>::new();
    for word in lines(text).flat_map(str::split_whitespace) {
        match rows.last_mut().filter(|row| MARGIN.len() + row.chars().count() + word.chars().count() < WIDTH) {
            Some(row) => row.extend([" ", word]),
            None => rows.push(word.to_owned()),
        }
    }
    rows.join(&format!("\n{MARGIN}"))
}
