//! The findings, and how they are shown.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use sylvite_common::{MinionId, Value, map};

use crate::output::text::clean;
use crate::output::{Color, Palette};

/// In the order of the report, which ends with what matters most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    Works,
    Differs,
    /// Lost in the swap, though the node can do its work without it.
    Missing,
    Blocks,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Topic {
    Options,
    Network,
    Keys,
    Minions,
    Pillar,
    States,
}

/// Sorts so that findings with one next step stand together.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Finding {
    verdict: Verdict,
    topic: Topic,
    next: Option<String>,
    file: Option<PathBuf>,
    line: Option<usize>,
    message: String,
    minions: Vec<MinionId>,
}

/// Holds each finding once, although several daemons may read one file.
pub struct Report {
    pub conf_dir: PathBuf,
    pub roles: Vec<&'static str>,
    findings: BTreeSet<Finding>,
}

impl Verdict {
    const ALL: [Self; 4] = [Self::Works, Self::Differs, Self::Missing, Self::Blocks];

    fn name(self) -> &'static str {
        ["works", "differs", "missing", "blocks"][self as usize]
    }

    fn color(self) -> Color {
        [Color::Green, Color::Cyan, Color::Yellow, Color::Red][self as usize]
    }
}

impl Topic {
    pub fn works(self, message: impl Into<String>) -> Finding {
        let (next, file, line, minions) = Default::default();
        Finding { verdict: Verdict::Works, topic: self, next, file, line, message: message.into(), minions }
    }

    /// Anything that does not simply work comes with a next step.
    pub fn finding(self, verdict: Verdict, message: impl Into<String>, next: impl Into<String>) -> Finding {
        Finding { verdict, next: Some(next.into()), ..self.works(message) }
    }

    pub fn unreadable(self, path: &Path, why: impl std::fmt::Display) -> Finding {
        let next = "Mend it, or run this check as the user that the daemon runs as.";
        self.finding(Verdict::Blocks, format!("cannot read it: {why}"), next).at(path, None)
    }

    fn name(self) -> &'static str {
        ["options", "network", "keys", "minions", "pillar", "states"][self as usize]
    }
}

impl Finding {
    pub fn at(self, file: &Path, line: Option<usize>) -> Self {
        Self { file: Some(file.to_owned()), line, ..self }
    }

    /// All the ids, of which a message names only the first few.
    pub fn about(self, minions: &[MinionId]) -> Self {
        Self { minions: minions.to_vec(), ..self }
    }

    fn data(&self) -> Value {
        Value::from(map! {
            "verdict" => self.verdict.name(),
            "topic" => self.topic.name(),
            "file" => self.file.as_ref().map(|file| file.display().to_string()),
            "line" => self.line,
            "message" => &self.message,
            "next" => self.next.clone(),
            "minions" => self.minions.iter().collect::<Value>(),
        })
    }

    fn text(&self, palette: Palette) -> String {
        let line = self.line.map(|line| format!(":{line}")).unwrap_or_default();
        let place = self.file.as_ref().map(|file| format!("{}{line}: ", file.display())).unwrap_or_default();
        let verdict = palette.bold(self.verdict.color(), &format!("{:<7}", self.verdict.name()));
        format!("{verdict}  {:<7}  {}{}\n", self.topic.name(), clean(&place), clean(&self.message))
    }
}

impl Report {
    pub fn new(conf_dir: PathBuf) -> Self {
        Self { conf_dir, roles: Vec::new(), findings: BTreeSet::new() }
    }

    pub fn add(&mut self, finding: Finding) {
        self.findings.insert(finding);
    }

    pub fn is_blocked(&self) -> bool {
        self.count(Verdict::Blocks) > 0
    }

    pub fn data(&self) -> Value {
        let findings: Value = self.findings.iter().map(Finding::data).collect();
        map! { "ready" => !self.is_blocked(), "roles" => self.roles.clone(), "findings" => findings }.into()
    }

    pub fn text(&self, palette: Palette) -> String {
        let (mut text, findings) = (String::new(), Vec::from_iter(&self.findings));
        for group in findings.chunk_by(|a, b| (a.verdict, &a.next) == (b.verdict, &b.next)) {
            text.extend(group.iter().map(|finding| finding.text(palette)));
            text.extend(group[0].next.iter().map(|next| format!("{:18}next: {}\n", "", clean(next))));
            text.push('\n');
        }
        let counts = Verdict::ALL.map(|verdict| format!("{} {}", verdict.name(), self.count(verdict))).join(", ");
        let end = if self.is_blocked() { "Not ready to swap." } else { "Nothing blocks the swap." };
        let place = self.conf_dir.display().to_string();
        text + &format!("{} ({}): {counts}. {end}", clean(&place), self.roles.join(", "))
    }

    fn count(&self, verdict: Verdict) -> usize {
        self.findings.iter().filter(|finding| finding.verdict == verdict).count()
    }
}
