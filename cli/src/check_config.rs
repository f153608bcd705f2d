//! `sylvite check-config`: explains the mistakes in a folder of config.

use std::collections::BTreeMap;
use std::fs;
use std::io::IsTerminal;
use std::path::Path;

use sylvite_common::Map;
use sylvite_common::config::{ConfigError, Loaded, MasterConfig, MinionConfig, Problem, ProxyConfig, SyndicConfig};
use sylvite_common::value::MASK;

use crate::failure::{Exit, Failure, code};
use crate::flags::{ConfigDir, Invocation};
use crate::output::text::{clean, count};
use crate::output::{self, Color, Palette};

/// How much of a line is quoted. A file written as JSON may be all one line.
const MAX_QUOTED_CHARS: usize = 160;
/// Of a line with one of these, only the option's name is quoted.
const SECRET_WORDS: [&str; 7] = ["pass", "secret", "bindpw", "token", "authorization", "api_key", "api-key"];

/// Reads the master, minion, syndic and proxy config in a folder, and explains each problem. It changes nothing.
#[derive(clap::Parser)]
struct Flags {
    #[command(flatten)]
    config: ConfigDir,
}

/// Each problem once, although a syndic reads the files of both others, and whether it is an error.
#[derive(Default)]
struct Findings {
    roles: Vec<&'static str>,
    problems: BTreeMap<Problem, bool>,
}

pub fn main(invocation: Invocation) -> Exit {
    let dir = invocation.parse::<Flags>(&[]).config.path();
    fs::read_dir(&dir).map_err(|cause| Failure::new(format!("cannot read {}: {cause}", dir.display())))?;
    let findings = Findings::gather(&dir);
    if findings.roles.is_empty() {
        return Err(Failure::new(format!("{} has no master, minion or proxy config", dir.display())));
    }
    output::print(&findings.report(&dir, Palette::detect(std::io::stdout().is_terminal())))?;
    Ok(if findings.errors() > 0 { code::FAILED } else { code::OK })
}

/// What is wrong with the entries of a config's `schedule`.
pub fn bad_jobs(options: &Map) -> Vec<String> {
    let entries = options.get("schedule").and_then(|it| it.as_map()).into_iter().flatten();
    let jobs = entries.filter(|(name, _)| !sylvite_schedule::SETTINGS.contains(&name.py_str().as_str()));
    jobs.filter_map(|(name, entry)| {
        let why = sylvite_schedule::check(&name.py_str(), entry, &Map::new()).err()?;
        let unless = if why.starts_with("`when`:") { ", unless `whens` names its time" } else { "" };
        Some(format!("`schedule`: the job {} will not run{unless}: {why}", name.py_repr()))
    })
    .collect()
}

impl Findings {
    fn gather(dir: &Path) -> Self {
        let has = |role: &str| [role, &format!("{role}.d")].iter().any(|it| fs::symlink_metadata(dir.join(it)).is_ok());
        let host_name = sylvite_modules::grains::host_name;
        let mut findings = Self::default();
        let master = if has("master") { findings.add("master", MasterConfig::load(dir)) } else { None };
        let minion = if has("minion") { findings.add("minion", MinionConfig::load(dir, host_name)) } else { None };
        if has("relay") {
            findings.add("relay", sylvite_common::config::RelayConfig::load(dir));
        }
        let id = "proxy".parse().ok().filter(|_| has("proxy"));
        let proxy = id.and_then(|id| findings.add("proxy", ProxyConfig::load(dir, &id)));
        let agents = minion.iter().chain(proxy.iter().map(|it| &it.minion)).map(|it| &it.opts);
        let jobs = master.iter().map(|it| &it.opts).chain(agents).flat_map(bad_jobs);
        findings.problems.extend(jobs.map(|message| (Problem { file: dir.to_owned(), line: None, message }, false)));
        findings.problems.extend(master.iter().flat_map(sylvite_master::check_inventories).map(|it| (it, true)));
        findings.problems.extend(master.iter().flat_map(sylvite_master::check_rules).map(|it| (it, false)));
        let pillar = master.iter().flat_map(|it| crate::migrate::pillar::warnings(&it.pillar_roots, &it.nodegroups));
        findings.problems.extend(pillar.map(|it| (it, false)));
        // A master file that does not load cannot say whether it is a region's, but its text can.
        let names_one = || fs::read_to_string(dir.join("master")).is_ok_and(|it| it.lines().any(sets_syndic_master));
        if master.map_or_else(names_one, |master| master.is_region) {
            findings.add("syndic", SyndicConfig::load(dir, host_name));
        }
        findings
    }

    fn add<T>(&mut self, role: &'static str, loaded: Result<Loaded<T>, ConfigError>) -> Option<T> {
        let (config, errors, warnings) = match loaded {
            Ok(Loaded { config, warnings }) => (Some(config), Vec::new(), warnings),
            Err(ConfigError { problems, warnings }) => (None, problems, warnings),
        };
        self.roles.push(role);
        for warning in warnings {
            self.problems.entry(warning).or_insert(false);
        }
        self.problems.extend(errors.into_iter().map(|error| (error, true)));
        config
    }

    fn errors(&self) -> usize {
        self.problems.values().filter(|&&is_error| is_error).count()
    }

    fn report(&self, dir: &Path, palette: Palette) -> String {
        let mut text = String::new();
        for (problem, &is_error) in &self.problems {
            let (color, kind) = if is_error { (Color::Red, "error") } else { (Color::Yellow, "warning") };
            text += &format!("{}: {problem}\n{}\n", palette.bold(color, kind), quote(problem).unwrap_or_default());
        }
        let (errors, warnings) = (self.errors(), self.problems.len() - self.errors());
        let (roles, errors, warnings) = (self.roles.join(", "), count(errors, "error"), count(warnings, "warning"));
        text + &format!("{} ({roles}): {errors}, {warnings}", dir.display())
    }
}

fn sets_syndic_master(line: &str) -> bool {
    line.trim_start_matches([' ', '"', '\u{feff}'])
        .strip_prefix("syndic_master")
        .is_some_and(|it| it.starts_with([':', '"']))
}

pub fn quote(problem: &Problem) -> Option<String> {
    let (number, bytes) = (problem.line?, fs::read(&problem.file).ok()?);
    let text = String::from_utf8_lossy(&bytes);
    let line = without_secret(text.trim_start_matches('\u{feff}').lines().nth(number.checked_sub(1)?)?.trim_end());
    Some(format!("{number:>5} | {}\n", clean(&format!("{line:.MAX_QUOTED_CHARS$}"))))
}

fn without_secret(line: &str) -> String {
    let lower = line.to_lowercase();
    let is_secret = SECRET_WORDS.iter().any(|word| lower.contains(word))
        || line.split_once("://").is_some_and(|(_, rest)| rest.contains('@'));
    // The mistake may be that the colon is missing.
    let body = line.trim_start_matches([' ', '\t', '-']);
    match body.find([':', '=', ' ']).map(|at| line.split_at(line.len() - body.len() + at + 1)) {
        Some((name, rest)) if is_secret && !rest.is_empty() => format!("{} {MASK}", name.trim_end()),
        _ => line.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_syndics_problems_are_told_once_with_their_lines() {
        let dir = tempfile::tempdir().unwrap();
        fs::write(dir.path().join("master"), "syndic_master: top\r\nret_port: many\r\nauto_acept: True\r\n").unwrap();
        fs::write(dir.path().join("minion"), "id: east\n").unwrap();
        let report = Findings::gather(dir.path()).report(dir.path(), Palette::default());
        let quoted: Vec<_> = report.lines().filter(|line| line.contains(" | ")).collect();
        assert_eq!(quoted, ["    2 | ret_port: many", "    3 | auto_acept: True"]);
        assert!(report.ends_with("(master, minion, syndic): 1 error, 1 warning"), "{report}");
    }

    fn report_of(master: &str) -> String {
        let dir = tempfile::tempdir().unwrap();
        fs::write(dir.path().join("master"), master).unwrap();
        Findings::gather(dir.path()).report(dir.path(), Palette::default())
    }

    #[test]
    fn a_quoted_line_keeps_its_secret() {
        let long = format!("stor: postgresql://me:hunter2{}@db/salt", "x".repeat(MAX_QUOTED_CHARS));
        for (line, name) in [
            ("key_pass: hunter2", "key_pass:"),
            ("mysql.pass: hunter2", "mysql.pass:"),
            ("sharedsecret hunter2", "sharedsecret"),
            ("sharedsecret=hunter2", "sharedsecret="),
            ("header: {Authorization: hunter2}", "header:"),
            (&long, "stor:"),
        ] {
            let report = report_of(line);
            assert!(report.contains(&format!("1 | {name} {MASK}\n")) && !report.contains("hunter2"), "{report}");
        }
    }

    #[test]
    fn each_runner_that_takes_any_function_is_pointed_out() {
        let report = |rule: &str| report_of(&format!("publisher_acl: {{alice: [{rule}]}}"));
        for (rule, runner) in [
            ("'@mine'", "mine.update"),
            ("'@survey'", "survey.hash"),
            ("'@survey': ['diff$']", "survey.diff"),
            ("'@state': ['orch$']", "state.orch"),
            ("'@state': ['sls$']", "state.sls"),
            ("'@state': ['orchestrate_single$']", "state.orchestrate_single"),
        ] {
            assert!(report(rule).contains(&format!("includes the runner {runner}, which")), "{}", report(rule));
        }
        assert!(report("'@mine': ['get$']").ends_with("0 errors, 0 warnings"));
    }
}
