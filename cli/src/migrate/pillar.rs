//! Reads each pillar file without running it, and finds those that the master cannot use.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use sylvite_common::config::{Nodegroups, Problem, Roots};
use sylvite_common::files::read_text;
use sylvite_common::glob::Glob;
use sylvite_common::value::mark_credentials;
use sylvite_common::yaml::Document;
use sylvite_common::{Map, Value};
use sylvite_device::Settings;
use sylvite_render::{Rule, Top, name_of, resolve_include};

use super::report::Topic::Pillar;
use super::report::Verdict::{Blocks, Differs, Missing};
use super::report::{Finding, Report};
use super::uses::{self, Kind};
use super::{outline, tree};
use crate::output::text::count;

/// The line, if there is one, and the reason.
type Fault = (Option<usize>, String);

/// A name or a glob of names, in an environment.
type Wanted = (String, String);

struct File {
    environment: String,
    name: String,
    path: PathBuf,
    has_secrets: bool,
    /// Of a top file.
    rules: Vec<Rule>,
    /// The files that it brings in.
    rendered: Result<Vec<Wanted>, Fault>,
}

pub(super) fn check(roots: &Roots, nodegroups: &Nodegroups, report: &mut Report) {
    let files = read_all(roots, nodegroups, report);
    judge(&files, report);
    for Problem { file, line, message } in chosen_by_grains(&files) {
        report.add(Pillar.finding(Differs, message, "Choose who gets this file by id.").at(&file, line));
    }
}

/// Where a top file lets grains, which are a minion's own word, decide who gets a secret.
pub fn warnings(roots: &Roots, nodegroups: &Nodegroups) -> Vec<Problem> {
    chosen_by_grains(&read_all(roots, nodegroups, &mut Report::new(PathBuf::new())))
}

fn chosen_by_grains(files: &[File]) -> Vec<Problem> {
    let mut warnings = Vec::new();
    for rule in files.iter().flat_map(|file| &file.rules).filter(|rule| rule.matcher.needs_grains()) {
        let message =
            format!("it holds credentials, and any minion can claim the grains of `{}`, which gets it", rule.target);
        let given = reached(files, &rule.names).into_iter().map(|index| &files[index]).filter(|it| it.has_secrets);
        warnings.extend(given.map(|file| Problem { file: file.path.clone(), line: None, message: message.clone() }));
    }
    warnings
}

fn read_all(roots: &Roots, nodegroups: &Nodegroups, report: &mut Report) -> Vec<File> {
    let mut files = Vec::new();
    for (environment, folders) in roots {
        let environment = if environment == "__env__" { "base" } else { environment };
        let folders = folders.iter().flat_map(|it| tree::expand(&it.to_string_lossy().replace("__env__", environment)));
        for (within, path) in tree::files(&folders.collect::<Vec<_>>(), Pillar, report) {
            let Some(name) = name_of(&within) else { continue };
            let (environment, rules, rendered) = (environment.to_owned(), Vec::new(), Ok(Vec::new()));
            let mut file = File { environment, name, path, has_secrets: false, rules, rendered };
            file.rendered = file.read(&within, nodegroups, report);
            files.push(file);
        }
    }
    files
}

impl File {
    fn read(&mut self, within: &str, nodegroups: &Nodegroups, report: &mut Report) -> Result<Vec<Wanted>, Fault> {
        let text = read_text(&self.path).map_err(|why| (None, format!("cannot read it: {why}")))?;
        self.has_secrets =
            ["-----BEGIN PGP MESSAGE", "sdb.get", "vault.read_secret"].iter().any(|it| text.contains(it));
        let Some(document) = outline_of(&text)? else { return Ok(Vec::new()) };
        let is_template = uses::first_template(&text).is_some();
        let wanted = if self.name == "top" {
            self.read_top(&document, nodegroups)
        } else {
            let proxy = document.value.get("proxy").and_then(Value::as_map);
            self.has_secrets |= proxy.is_some_and(|proxy| mark_credentials(proxy.clone()) != *proxy);
            device(&document, &self.path).into_iter().for_each(|finding| report.add(finding));
            included(&document, &self.environment, within)
        };
        wanted.or_else(|fault| if is_template { Ok(Vec::new()) } else { Err(fault) })
    }

    fn read_top(&mut self, document: &Document, nodegroups: &Nodegroups) -> Result<Vec<Wanted>, Fault> {
        let line = std::cell::Cell::new(None);
        let at = |path: &[&str]| {
            line.set(Some(document.line_of(path)));
            String::new()
        };
        self.rules = Top::parse(&document.value, nodegroups, &at).map_err(|why| (line.get(), why.trim().to_owned()))?;
        Ok(self.rules.iter().flat_map(|rule| rule.names.clone()).collect())
    }
}

/// Of a template, what is YAML once its statements are gone, if anything is.
fn outline_of(text: &str) -> Result<Option<Document>, Fault> {
    for used in uses::in_sls(text, "jinja|yaml", true) {
        let is_lacking = match used.kind {
            Kind::Renderer => !uses::is_renderer(&used.name),
            Kind::Function => !uses::is_function(&used.name),
            Kind::State | Kind::Templating => false,
        };
        if is_lacking {
            return Err((Some(used.line), format!("there is no {} `{}`", used.kind.noun(), used.name)));
        }
    }
    if uses::first_template(text).is_some() {
        let plain = outline::without_statements(text).replace("{{", "<<").replace("}}", ">>");
        return Ok(Document::parse(&plain).ok());
    }
    Document::parse(text).map(Some).map_err(|error| (Some(error.line), error.message))
}

fn judge(files: &[File], report: &mut Report) {
    let tops: Vec<_> = files.iter().map(|file| (file.environment.clone(), "top".to_owned())).collect();
    let (used, mut sound) = (reached(files, &tops), BTreeSet::new());
    for (index, file) in files.iter().enumerate() {
        let Err((line, why)) = &file.rendered else {
            sound.insert(&file.path);
            continue;
        };
        let (verdict, next) = match used.contains(&index) {
            true => (Blocks, "Rewrite it, or keep Salt on this node: minions would lose its data."),
            false => (Missing, "No file that can be rendered names it. Rewrite it if it is in use."),
        };
        report.add(Pillar.finding(verdict, why, next).at(&file.path, *line));
    }
    if !sound.is_empty() {
        report.add(Pillar.works(format!("{} can be rendered", count(sound.len(), "pillar file"))));
    }
}

/// The files with these names, and all that they lead to.
fn reached(files: &[File], named: &[Wanted]) -> BTreeSet<usize> {
    let (mut waiting, mut used, mut asked) = (Vec::from_iter(named), BTreeSet::new(), BTreeSet::new());
    while let Some(wanted @ (environment, name)) = waiting.pop() {
        if !asked.insert(wanted) {
            continue;
        }
        let glob = Glob::new(&name.replace('/', "."));
        for (index, file) in files.iter().enumerate() {
            if file.environment == *environment && glob.matches(&file.name) && used.insert(index) {
                waiting.extend(file.rendered.iter().flatten());
            }
        }
    }
    used
}

fn included(document: &Document, environment: &str, within: &str) -> Result<Vec<Wanted>, Fault> {
    if !matches!(document.value, Value::Map(_) | Value::Null) {
        return Err((Some(1), "expected a map of keys to values".into()));
    }
    let fault = |why: String| (Some(document.line_of(&["include"])), why);
    let items = match document.value.get("include") {
        None | Some(Value::Null) => &[][..],
        Some(written) => written.as_list().ok_or_else(|| fault("`include` must be a list".into()))?,
    };
    let wanted = |item: &Value| {
        let name = item.as_map().and_then(Map::first).map_or(item, |(name, _)| name).py_str();
        let name = resolve_include(&name, within).map_err(|why| fault(format!("the include `{name}`: {why}")))?;
        Ok((environment.to_owned(), name))
    };
    items.iter().map(wanted).collect()
}

fn device(document: &Document, path: &Path) -> Option<Finding> {
    let why = undriven(document.value.get("proxy")?.as_map()?)?;
    let next = "Keep Salt's proxy for this device, or describe it with a profile.";
    Some(Pillar.finding(Missing, why, next).at(path, Some(document.line_of(&["proxy", "proxytype"]))))
}

/// Why no driver takes a `proxy` map. One with no `proxytype` may get it from another file.
pub(super) fn undriven(proxy: &Map) -> Option<String> {
    proxy.get("proxytype").filter(|it| it.as_str() != Some("deltaproxy"))?;
    let is_driven = |proxytype: &str| sylvite_proxy::KINDS.iter().any(|kind| kind.proxytypes.contains(&proxytype));
    match Settings::new(proxy) {
        Ok(settings) if is_driven(&settings.proxytype) => None,
        Ok(settings) => Some(format!("there is no driver for the proxytype `{}`", settings.proxytype)),
        Err(why) => Some(why.to_string()),
    }
}
