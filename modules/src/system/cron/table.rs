//! A crontab, laid out as Salt does it: the user's own lines, a mark, and then what is managed.

use std::fmt;

use sylvite_common::{Map, Value, map};

const MARK: &str = "# Lines below here are managed by Salt, do not edit";
pub const IDENTIFIER: &str = "SALT_CRON_IDENTIFIER";
const DISABLED: &str = "#DISABLED#";
pub const FIELDS: [&str; 5] = ["minute", "hour", "daymonth", "month", "dayweek"];

#[derive(Default)]
pub struct Table {
    before: Vec<String>,
    pub variables: Vec<(String, String)>,
    pub jobs: Vec<Job>,
    /// What is below the mark and belongs to no job. Salt would drop it.
    rest: Vec<String>,
}

#[derive(Clone, PartialEq)]
pub struct Job {
    /// Five fields, or one such as `@daily`.
    pub when: Vec<String>,
    pub command: String,
    pub identifier: Option<String>,
    pub comment: Option<String>,
    pub is_disabled: bool,
}

impl Table {
    pub fn parse(text: &str) -> Self {
        let (mut table, mut lines, mut notes) = (Self::default(), text.lines(), Vec::new());
        table.before = lines.by_ref().take_while(|line| line.trim_end() != MARK).map(String::from).collect();
        for line in lines.filter(|line| !line.trim().is_empty() && line.trim_end() != MARK) {
            if let Some(job) = Job::parse(line, &notes) {
                table.jobs.push(job);
                notes.clear();
            } else if line.trim_start().starts_with('#') {
                notes.push(line);
            } else if let Some((name, value)) = line.split_once('=') {
                table.variables.push((name.trim().into(), value.trim().into()));
            } else {
                table.rest.push(line.into());
            }
        }
        table.rest.extend(notes.into_iter().map(String::from));
        table
    }

    /// A job without an identifier goes by its command.
    pub fn find(&self, command: &str, identifier: Option<&str>) -> Option<usize> {
        let by_identifier =
            self.jobs.iter().position(|it| identifier.is_some() && it.identifier.as_deref() == identifier);
        by_identifier.or_else(|| self.jobs.iter().position(|it| it.identifier.is_none() && it.command == command))
    }

    pub fn describe(&self) -> Map {
        let jobs =
            |special| self.jobs.iter().filter(|it| it.is_special() == special).map(Job::describe).collect::<Value>();
        let variables = self.variables.iter().map(|(name, value)| map! { "name" => name, "value" => value });
        map! {
            "pre" => self.before.clone(),
            "crons" => jobs(false),
            "special" => jobs(true),
            "env" => variables.collect::<Value>(),
        }
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.before.iter().try_for_each(|line| writeln!(f, "{line}"))?;
        writeln!(f, "{MARK}")?;
        self.variables.iter().try_for_each(|(name, value)| writeln!(f, "{name}={value}"))?;
        let (special, timed): (Vec<&Job>, _) = self.jobs.iter().partition(|it| it.is_special());
        timed.iter().chain(&special).try_for_each(|job| write!(f, "{job}"))?;
        self.rest.iter().try_for_each(|line| writeln!(f, "{line}"))
    }
}

impl Job {
    /// `notes` are the comments above it.
    fn parse(line: &str, notes: &[&str]) -> Option<Self> {
        let mut rest = line.strip_prefix(DISABLED).unwrap_or(line).trim();
        if !rest.starts_with(|it: char| it.is_ascii_digit() || "*@~".contains(it)) {
            return None;
        }
        let mut when = Vec::new();
        for _ in 0..if rest.starts_with('@') { 1 } else { FIELDS.len() } {
            let (field, after) = rest.split_once([' ', '\t'])?;
            when.push(field.to_owned());
            rest = after.trim_start();
        }
        let identifier = notes.iter().rev().find_map(|it| it.split_once(IDENTIFIER)?.1.get(1..)).map(str::trim_end);
        let identifier = identifier.filter(|it| !["", "NO ID SET"].contains(it)).map(String::from);
        let comment = (!notes.is_empty()).then(|| plain(notes.iter().filter_map(|it| it.split(IDENTIFIER).next())));
        Some(Self { when, command: rest.into(), identifier, comment, is_disabled: line.starts_with(DISABLED) })
    }

    pub fn is_special(&self) -> bool {
        self.when.len() == 1
    }

    pub fn describe(&self) -> Map {
        let keys = if self.is_special() { &["spec"][..] } else { &FIELDS };
        let mut all: Map = keys.iter().zip(&self.when).map(|(key, field)| ((*key).into(), field.into())).collect();
        all.extend(map! {
            "identifier" => self.identifier.as_ref(),
            "cmd" => &self.command,
            "comment" => self.comment.as_ref(),
            "commented" => self.is_disabled,
        });
        all
    }
}

impl fmt::Display for Job {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let comment = self.comment.iter().filter(|it| !it.is_empty()).map(|it| it.replace('\n', "\n# "));
        let notes: Vec<String> = comment.chain(self.identifier.iter().map(|it| format!("{IDENTIFIER}:{it}"))).collect();
        if !notes.is_empty() {
            writeln!(f, "# {}", notes.join(" "))?;
        }
        writeln!(f, "{}{} {}", if self.is_disabled { DISABLED } else { "" }, self.when.join(" "), self.command)
    }
}

/// A comment as it reads back from these lines.
pub fn plain<'a>(lines: impl Iterator<Item = &'a str>) -> String {
    lines.map(|it| it.trim_start_matches(['#', ' ', '\t']).trim_end()).collect::<Vec<_>>().join("\n").trim_end().into()
}

#[cfg(test)]
mod fuzz {
    use sylvite_fuzz::Fuzz;

    use super::*;

    #[test]
    fn a_table_keeps_its_jobs_when_it_is_written_again() {
        let own =
            "A = é\n# one\n# two SALT_CRON_IDENTIFIER:id\n*/5 1 * * mon a  b=c\n#DISABLED#@daily d\nodd\n# last\n";
        Fuzz::new([format!("0 0 * * * theirs\n{MARK}\n{own}")]).text(|text| {
            let jobs = |table: &Table| {
                let mut all: Vec<_> =
                    table.jobs.iter().map(|it| (it.when.clone(), it.command.clone(), it.is_disabled)).collect();
                all.sort();
                all
            };
            let table = Table::parse(text);
            assert_eq!(jobs(&Table::parse(&table.to_string())), jobs(&table));
            table.describe();
            !table.jobs.is_empty()
        });
    }
}
