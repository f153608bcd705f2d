//! Rollouts as lines for people. With an outputter, only the data of the last answer is printed.

use std::collections::BTreeMap;

use serde::Deserialize;
use sylvite_common::Value;
use sylvite_common::value::from_value;

use crate::failure::{Failure, unexpected_reply};
use crate::output::text::{clean, count, sample};
use crate::output::{Color, Printer};

/// Of one wave's minions.
const MAX_NAMED: usize = 20;
/// Of the waves that are yet to come.
const MAX_WAITING: usize = 5;

/// A rollout, or the plan of one.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Status {
    pub rollout: String,
    pub status: String,
    pub revision: u64,
    name: Option<String>,
    fun: String,
    reason: Option<String>,
    total: usize,
    max_failures: usize,
    wave: usize,
    wave_count: usize,
    passed: usize,
    failed: usize,
    skipped: usize,
    waves: Vec<Wave>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Wave {
    wave: usize,
    region: Option<String>,
    size: usize,
    hold: bool,
    phase: String,
    jid: String,
    passed: usize,
    skipped: usize,
    failures: BTreeMap<String, String>,
    minions: Vec<String>,
}

pub struct View {
    printer: Printer,
    /// The phase of each wave, and the status, as they were last shown.
    shown: Option<(Vec<String>, String)>,
}

impl Status {
    pub fn read(value: &Value) -> Result<Self, Failure> {
        from_value(value).map_err(|_| unexpected_reply())
    }

    fn heading(&self) -> String {
        let id = if self.rollout.is_empty() { "Plan".into() } else { format!("Rollout {}", self.rollout) };
        let name = self.name.as_ref().map(|name| format!(" ({name})")).unwrap_or_default();
        let (minions, waves) = (count(self.total, "minion"), count(self.wave_count, "wave"));
        format!("{id}{name}: {} on {minions} in {waves}; {} may fail", self.fun, self.max_failures)
    }

    fn color(&self) -> Color {
        match self.status.as_str() {
            "done" => Color::Green,
            "running" => Color::Cyan,
            "paused" => Color::Yellow,
            _ => Color::Red,
        }
    }

    fn verdict(&self) -> String {
        let reason = self.reason.as_ref().map(|why| format!(" ({why})")).unwrap_or_default();
        let rest = self.total.saturating_sub(self.passed + self.failed + self.skipped);
        let counts = counts(self.passed, [(self.failed, "failed"), (self.skipped, "offline"), (rest, "to go")]);
        format!("Status: {}{reason}. {counts}.", self.status)
    }
}

fn counts<const N: usize>(passed: usize, others: [(usize, &str); N]) -> String {
    let others = others.into_iter().filter(|it| it.0 > 0).map(|(number, what)| format!(", {number} {what}"));
    format!("{passed} passed{}", others.collect::<String>())
}

impl View {
    pub fn new(printer: Printer) -> Self {
        Self { printer, shown: None }
    }

    /// Shows what is new.
    pub fn follow(&mut self, status: &Status) -> Result<(), Failure> {
        if self.printer.chosen().is_some() {
            return Ok(());
        }
        let (phases, was) = self.shown.take().unwrap_or_else(|| {
            self.printer.data_line(&clean(&status.heading()));
            (Vec::new(), "running".into())
        });
        if status.status == "running" && was != "running" {
            self.line(status.color(), "Resumed.");
        }
        for (index, wave) in status.waves.iter().enumerate() {
            if wave.phase != "waiting" && phases.get(index) != Some(&wave.phase) {
                self.wave(wave, status.wave_count);
            }
        }
        if status.status != "running" && status.status != was {
            self.verdict(status);
        }
        self.shown = Some((status.waves.iter().map(|it| it.phase.clone()).collect(), status.status.clone()));
        self.printer.flush()
    }

    /// Shows the last answer, unless it has been followed.
    pub fn finish(&mut self, value: &Value) -> Result<(), Failure> {
        match value {
            _ if self.printer.chosen().is_some() => self.printer.data(value, None, false),
            _ if self.shown.is_some() => {}
            Value::List(all) => self.list(&all.iter().map(Status::read).collect::<Result<Vec<_>, _>>()?),
            one => {
                let status = Status::read(one)?;
                self.printer.data_line(&clean(&status.heading()));
                let most = if status.rollout.is_empty() { usize::MAX } else { status.wave + MAX_WAITING };
                status.waves.iter().take(most).for_each(|wave| self.wave(wave, status.wave_count));
                if status.waves.len() > most {
                    self.line(Color::Blue, &format!("and {} more", status.waves.len() - most));
                }
                if !status.rollout.is_empty() {
                    self.verdict(&status);
                }
            }
        }
        self.printer.flush()
    }

    fn list(&mut self, all: &[Status]) {
        let width = all.iter().map(|it| it.rollout.len()).max().unwrap_or(2);
        self.printer.data_line(&format!("{:width$}  STATUS   WAVE       PASSED  FAILED   TOTAL  NAME", "ID"));
        for it @ Status { rollout, status, passed, failed, total, .. } in all {
            let (wave, name) = (format!("{}/{}", it.wave, it.wave_count), it.name.as_ref().unwrap_or(&it.fun));
            let row = format!("{rollout:width$}  {status:7}  {wave:9}  {passed:6}  {failed:6}  {total:6}  {name}");
            self.line(it.color(), &row);
        }
    }

    fn wave(&mut self, wave: &Wave, of: usize) {
        let region = wave.region.as_ref().map(|region| format!(" behind {region}")).unwrap_or_default();
        let then = if wave.hold && wave.wave < of { "; then it holds" } else { "" };
        let failed = wave.failures.len();
        let (color, state) = match wave.phase.as_str() {
            "" => (Color::Cyan, sample(&wave.minions, MAX_NAMED) + then),
            "waiting" => (Color::Blue, format!("waiting{then}")),
            "done" => {
                let counts = counts(wave.passed, [(failed, "failed"), (wave.skipped, "offline")]);
                (if failed > 0 { Color::Red } else { Color::Green }, format!("{counts} (job {})", wave.jid))
            }
            phase => (Color::Cyan, format!("{phase} (job {})", wave.jid)),
        };
        self.line(color, &format!("Wave {} of {of}, {}{region}: {state}", wave.wave, count(wave.size, "minion")));
        for (id, why) in wave.failures.iter().take(MAX_NAMED) {
            self.line(Color::Red, &format!("    {id}: {why}"));
        }
        if failed > MAX_NAMED {
            self.line(Color::Red, &format!("    and {} more, which --out=yaml lists", failed - MAX_NAMED));
        }
    }

    fn verdict(&mut self, status: &Status) {
        self.line(status.color(), &status.verdict());
        if ["paused", "halted"].contains(&status.status.as_str()) {
            let id = clean(&status.rollout);
            self.printer
                .data_line(&format!("To go on: sylvite rollout resume {id}\nTo end it: sylvite rollout abort {id}"));
        }
    }

    fn line(&mut self, color: Color, text: &str) {
        let painted = self.printer.palette().paint(color, &clean(text));
        self.printer.data_line(&painted);
    }
}
