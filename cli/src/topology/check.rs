//! Finds a file's mistakes, among them the options that a daemon would refuse.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use sylvite_common::config::{ConfigError, Loaded, MasterConfig, MinionConfig, Problem, SyndicConfig};
use sylvite_common::files::FileError;
use sylvite_common::yaml::{self, Document};
use sylvite_topology::file::{Daemon, Findings, Node, Role, Topology};

use crate::check_config::quote;
use crate::failure::{Context, Failure};
use crate::output::text::{clean, count};
use crate::output::{Color, Palette, note};

/// Every problem is listed, and this many have their line quoted.
const MAX_QUOTED: usize = 100;

pub struct Checked {
    file: PathBuf,
    topology: Topology,
    findings: Findings,
}

impl Checked {
    pub fn read(file: &Path) -> Result<Self, Failure> {
        Self::new(file, &yaml::read_document(file).map_err(unreadable)?)
    }

    pub fn new(file: &Path, document: &Document) -> Result<Self, Failure> {
        let (topology, mut findings) = Topology::read(file, document);
        let mut tried = HashSet::new();
        for node in topology.nodes() {
            let settings: Vec<_> = node.roles().map(|role| node.settings(role)).collect();
            let has_any = settings.iter().any(|it| !it.is_empty());
            if has_any && tried.insert((node.daemons().collect::<Vec<_>>(), settings)) {
                try_config(&topology, node, &mut findings).context("cannot check the config options")?;
            }
        }
        Ok(Self { file: file.to_owned(), topology, findings })
    }

    pub fn is_sound(&self) -> bool {
        self.findings.errors.is_empty()
    }

    /// The fleet, unless the file has errors. Whatever was found goes to stderr.
    pub fn accept(self) -> Result<Topology, Failure> {
        if let Some(problems) = self.problems(Palette::default()).strip_suffix('\n') {
            note(problems);
        }
        match self.findings.errors.len() {
            0 => Ok(self.topology),
            errors => Err(Failure::new(format!("{} has {}", self.file.display(), count(errors, "error")))),
        }
    }

    pub fn report(&self, palette: Palette) -> String {
        let Findings { errors, warnings, .. } = &self.findings;
        let fleet = if self.is_sound() { format!(" ({})", super::census(&self.topology)) } else { String::new() };
        let (errors, warnings) = (count(errors.len(), "error"), count(warnings.len(), "warning"));
        format!("{}{}{fleet}: {errors}, {warnings}", self.problems(palette), clean(&self.file.to_string_lossy()))
    }

    fn problems(&self, palette: Palette) -> String {
        let errors = self.findings.errors.iter().map(|it| (it, palette.bold(Color::Red, "error")));
        let warnings = self.findings.warnings.iter().map(|it| (it, palette.bold(Color::Yellow, "warning")));
        let mut all: Vec<_> = errors.chain(warnings).collect();
        all.sort();
        // A pipe has been read to its end, and opening it again would wait for ever.
        let quoted = if self.file.is_file() { MAX_QUOTED } else { 0 };
        let line = |index, problem| (index < quoted).then(|| quote(problem)).flatten().unwrap_or_default();
        all.iter().enumerate().map(|(index, (it, kind))| format!("{kind}: {it}\n{}\n", line(index, it))).collect()
    }
}

/// `[web[1-3], db]` looks right and is not YAML, and the parser's words do not say why.
fn unreadable(error: yaml::FileError) -> Failure {
    let text = error.path.is_file().then(|| fs::read_to_string(&error.path).ok()).flatten().unwrap_or_default();
    let at_fault = error.position.and_then(|(line, column)| {
        let mut rest = text.lines().nth(line.checked_sub(1)?)?.chars().skip(column.checked_sub(1)?);
        rest.next().zip(rest.next())
    });
    match at_fault {
        Some(('[', '0'..='9')) => {
            Failure::new(format!("{error}; inside [ ] or {{ }}, a range needs quotes: 'web[1-3]'"))
        }
        _ => error.into(),
    }
}

/// Gives a node's config to the loaders that its daemons use.
fn try_config(topology: &Topology, node: &Node, findings: &mut Findings) -> Result<(), Failure> {
    let folder = tempfile::tempdir()?;
    let dir = folder.path();
    for role in node.roles() {
        let path = dir.join(role.name());
        fs::write(&path, yaml::dump(&topology.config(node, role, None).into()))
            .map_err(FileError::on("write", &path))?;
    }
    for daemon in node.daemons() {
        let (errors, warnings) = match daemon {
            Daemon::Master => split(MasterConfig::load(dir)),
            Daemon::Syndic => split(SyndicConfig::load(dir, String::new)),
            Daemon::Minion => split(MinionConfig::load(dir, String::new)),
        };
        // What no option caused comes from a mistake in the tree, which is reported where it was made.
        let is_first = findings.errors.is_empty();
        for problem in errors {
            if let Some(line) = line_of(&problem, node).or(is_first.then_some(node.line)) {
                findings.error(line, problem.message);
            }
        }
        warnings
            .iter()
            .for_each(|problem| findings.warn(line_of(problem, node).unwrap_or(node.line), &problem.message));
    }
    Ok(())
}

fn split<T>(loaded: Result<Loaded<T>, ConfigError>) -> (Vec<Problem>, Vec<Problem>) {
    loaded.map_or_else(|error| (error.problems, error.warnings), |loaded| (Vec::new(), loaded.warnings))
}

/// Where the topology file sets the option that a loader's message starts with.
fn line_of(problem: &Problem, node: &Node) -> Option<usize> {
    let role = Role::ALL.into_iter().find(|role| problem.file.ends_with(role.name()))?;
    let named = problem.message.strip_prefix('`')?;
    let is_named = |name: &str| named.strip_prefix(name).is_some_and(|rest| rest.starts_with(['`', '.']));
    node.settings(role).into_iter().rfind(|setting| is_named(&setting.name)).map(|setting| setting.line)
}
