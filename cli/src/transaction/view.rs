//! Transactions as lines for people. With an outputter, only the data of the last answer is printed.

use std::collections::BTreeMap;

use serde::Deserialize;
use sylvite_common::Value;
use sylvite_common::value::from_value;

use crate::failure::{Failure, unexpected_reply};
use crate::output::text::{clean, count};
use crate::output::{Color, Printer};

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Status {
    pub transaction: String,
    pub status: String,
    name: Option<String>,
    user: String,
    reason: Option<String>,
    goal: String,
    total: usize,
    holds: BTreeMap<String, Vec<String>>,
    weaker: Vec<String>,
    notes: BTreeMap<String, String>,
    diffs: Vec<Diff>,
}

#[derive(Deserialize)]
struct Diff {
    minions: Vec<String>,
    diff: String,
}

pub struct View {
    printer: Printer,
    owes_diffs: bool,
    /// The status that was last shown.
    shown: Option<String>,
}

impl Status {
    pub fn read(value: &Value) -> Result<Self, Failure> {
        from_value(value).map_err(|_| unexpected_reply())
    }

    pub fn is_final(&self) -> bool {
        ["committed", "rolled_back", "tested", "mixed"].contains(&self.status.as_str())
    }

    fn heading(&self) -> String {
        let name = self.name.as_ref().map(|name| format!(" ({name})")).unwrap_or_default();
        format!("Transaction {}{name} by {} on {}", self.transaction, self.user, count(self.total, "device"))
    }

    fn holding(&self, kind: &str) -> &[String] {
        self.holds.get(kind).map_or(&[], Vec::as_slice)
    }

    fn sentence(&self) -> (Color, String) {
        let changed = count(self.holding("new").len(), "device");
        match self.status.as_str() {
            "staging" => (Color::Cyan, "Staging the change.".into()),
            "staged" => (Color::Yellow, "It is staged, and waits to be committed.".into()),
            "committing" => (Color::Cyan, "Committing, with timers.".into()),
            "checking" => (Color::Cyan, "Running the checks.".into()),
            "confirming" => (Color::Cyan, "Confirming.".into()),
            "undoing" if self.reason.is_none() => (Color::Cyan, "Discarding the change.".into()),
            "undoing" => (Color::Yellow, "Going back.".into()),
            "committed" if self.diffs.is_empty() => (Color::Green, "Every device has this config already.".into()),
            "committed" => (Color::Green, format!("Committed on {changed}.")),
            "tested" => (Color::Green, "Nothing was changed.".into()),
            "rolled_back" => (Color::Red, "Rolled back: every device has its old config.".into()),
            _ => (Color::Red, format!("Not every device is known to have the {} config.", self.goal)),
        }
    }
}

impl View {
    pub fn new(printer: Printer, shows_diffs: bool) -> Self {
        Self { printer, owes_diffs: shows_diffs, shown: None }
    }

    pub fn follow(&mut self, status: &Status) -> Result<(), Failure> {
        if self.printer.chosen().is_some() || self.shown.as_ref() == Some(&status.status) {
            return Ok(());
        }
        if self.shown.replace(status.status.clone()).is_none() {
            self.line(None, &status.heading());
        }
        if status.status != "staging" && std::mem::take(&mut self.owes_diffs) {
            self.diffs(status);
        }
        let (color, sentence) = status.sentence();
        self.line(Some(color), &sentence);
        if status.is_final() {
            self.troubles(status);
        }
        self.printer.flush()
    }

    pub fn finish(mut self, value: &Value) -> Result<(), Failure> {
        match value.as_list() {
            _ if self.printer.chosen().is_some() => self.printer.data(value, None, false),
            Some(all) => {
                for status in all.iter().map(Status::read) {
                    let status = status?;
                    self.line(None, &format!("{}: {}", status.heading(), status.status));
                }
            }
            None => self.follow(&Status::read(value)?)?,
        }
        self.printer.flush()
    }

    fn diffs(&mut self, status: &Status) {
        for Diff { minions, diff } in &status.diffs {
            self.line(Some(Color::Cyan), &format!("{}:", minions.join(", ")));
            for line in diff.lines() {
                let color = [('+', Color::Green), ('-', Color::Red)].into_iter().find(|it| line.starts_with(it.0));
                self.line(color.map(|it| it.1), &format!("    {line}"));
            }
        }
        self.list("Nothing to change", status.holding("unchanged"));
        self.list(
            "With no timer of their own, so that only a proxy that still reaches them can undo it",
            &status.weaker,
        );
    }

    fn troubles(&mut self, status: &Status) {
        status
            .reason
            .iter()
            .filter(|_| status.status != "committed")
            .for_each(|reason| self.line(None, &format!("  {reason}")));
        let is_told = |id: &str, note: &str| {
            status.reason.as_ref().is_some_and(|it| it.starts_with(&format!("{id} ")) && it.ends_with(note))
        };
        for (id, note) in status.notes.iter().filter(|it| !is_told(it.0, it.1)) {
            self.line(None, &format!("  {id}: {note}"));
        }
        if status.status == "mixed" {
            for (kind, label) in
                [("new", "New config"), ("old", "Old config"), ("other", "Neither"), ("unknown", "Not known")]
            {
                self.list(label, status.holding(kind));
            }
            self.line(None, &format!("To mend that: sylvite transaction reconcile {}", status.transaction));
        }
    }

    fn list(&mut self, label: &str, ids: &[String]) {
        if !ids.is_empty() {
            self.line(None, &format!("{label}: {}", ids.join(", ")));
        }
    }

    fn line(&mut self, color: Option<Color>, text: &str) {
        let text = clean(&text.replace('\n', " ")).into_owned();
        let painted = color.map(|color| self.printer.palette().paint(color, &text));
        self.printer.data_line(&painted.unwrap_or(text));
    }
}
