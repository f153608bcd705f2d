//! Renders each pillar file as the master would, and finds those that it cannot use.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use sylvite_common::config::{Nodegroups, Problem, Roots};
use sylvite_common::files::read_text;
use sylvite_common::glob::Glob;
use sylvite_common::yaml::Document;
use sylvite_common::{Map, Value};
use sylvite_device::Settings;
use sylvite_render::{PillarTree, includes, parse_top, render};

use super::report::Topic::Pillar;
use super::report::Verdict::{Blocks, Differs, Missing};
use super::report::{Finding, Report};
use super::tree;
use crate::output::text::count;

/// The line, if there is one, and the reason.
type Fault = (Option<usize>, String);

/// A name or a glob of names, in an environment.
type Wanted = (String, String);

struct File {
    environment: String,
    name: String,
    path: PathBuf,
    /// The files that it brings in.
    rendered: Result<Vec<Wanted>, Fault>,
}

pub fn check(roots: &Roots, nodegroups: &Nodegroups, report: &mut Report) {
    let mut files = Vec::new();
    for (environment, folders) in roots {
        for (within, path) in tree::files(folders, Pillar, report) {
            let Some(stem) = within.strip_suffix(".sls") else { continue };
            let name = stem.strip_suffix("/init").unwrap_or(stem).replace('/', ".");
            let rendered = read(&path).and_then(|document| match stem {
                "top" => named_by_top(&document, nodegroups),
                _ => {
                    device(&document, &path).into_iter().for_each(|finding| report.add(finding));
                    included(&document, environment, &name, stem.ends_with("/init"))
                }
            });
            files.push(File { environment: environment.clone(), name, path, rendered });
        }
    }
    judge(&files, report);
    if roots.contains_key("__env__") && !roots.contains_key("base") {
        let message = "`pillar_roots`: `__env__` does not stand for every environment, so the pillar would be lost";
        report.add(Pillar.finding(Blocks, message, "Name each environment in `pillar_roots`."));
    }
    for root in roots.values().flatten().filter(|it| !Glob::new(&it.to_string_lossy()).is_literal() && !it.exists()) {
        let message = "wildcards in `pillar_roots` are not expanded, so its files would be lost";
        report.add(Pillar.finding(Blocks, message, "Name each folder in `pillar_roots`.").at(root, None));
    }
    for Problem { file, line, message } in PillarTree::new(roots.clone(), nodegroups.clone()).warnings() {
        report.add(Pillar.finding(Differs, message, "Choose who gets this file by id.").at(&file, line));
    }
}

fn judge(files: &[File], report: &mut Report) {
    let (used, mut sound) = (in_use(files), BTreeSet::new());
    for (index, file) in files.iter().enumerate() {
        let Err((line, why)) = &file.rendered else {
            sound.insert(&file.path);
            continue;
        };
        let (verdict, next) = match used.contains(&index) {
            true => (Blocks, "Rewrite it as plain YAML, or keep Salt on this node: minions would lose its data."),
            false => (Missing, "No file that can be rendered names it. Rewrite it as plain YAML if it is in use."),
        };
        report.add(Pillar.finding(verdict, why, next).at(&file.path, *line));
    }
    if !sound.is_empty() {
        report.add(Pillar.works(format!("{} can be rendered", count(sound.len(), "pillar file"))));
    }
}

/// The top files, and all that they lead to.
fn in_use(files: &[File]) -> BTreeSet<usize> {
    let mut waiting: Vec<_> = (0..files.len()).filter(|&index| files[index].name == "top").collect();
    let (mut used, mut asked) = (BTreeSet::from_iter(waiting.clone()), BTreeSet::new());
    while let Some(index) = waiting.pop() {
        for (environment, name) in files[index].rendered.iter().flatten().filter(|&wanted| asked.insert(wanted)) {
            let glob = Glob::new(&name.replace('/', "."));
            let is_named = |it: &File| it.environment == *environment && glob.matches(&it.name);
            waiting.extend((0..files.len()).filter(|&index| is_named(&files[index]) && used.insert(index)));
        }
    }
    used
}

fn read(path: &Path) -> Result<Document, Fault> {
    let text = read_text(path).map_err(|why| (None, format!("cannot read it: {why}")))?;
    render(&text).map_err(|(line, why)| (Some(line), why))
}

fn named_by_top(document: &Document, nodegroups: &Nodegroups) -> Result<Vec<Wanted>, Fault> {
    let rules = parse_top(document, nodegroups).map_err(|(line, why)| (Some(line), why))?;
    Ok(rules.iter().flat_map(|rule| rule.names.iter().map(|name| (rule.environment.clone(), name.clone()))).collect())
}

fn included(document: &Document, environment: &str, name: &str, is_init: bool) -> Result<Vec<Wanted>, Fault> {
    if !matches!(document.value, Value::Map(_) | Value::Null) {
        return Err((Some(1), "expected a map of keys to values".into()));
    }
    let names = includes(document.value.get("include").cloned(), name, is_init, 0);
    let names = names.map_err(|why| (Some(document.line_of(&["include"])), why))?;
    Ok(names.into_iter().map(|name| (environment.to_owned(), name)).collect())
}

fn device(document: &Document, path: &Path) -> Option<Finding> {
    let why = undriven(document.value.get("proxy")?.as_map()?)?;
    let next = "Keep Salt's proxy for this device, or describe it with a profile.";
    Some(Pillar.finding(Missing, why, next).at(path, Some(document.line_of(&["proxy", "proxytype"]))))
}

/// Why no driver takes a `proxy` map. One with no `proxytype` may get it from another file.
pub fn undriven(proxy: &Map) -> Option<String> {
    proxy.get("proxytype").filter(|it| it.as_str() != Some("deltaproxy"))?;
    let is_driven = |proxytype: &str| sylvite_proxy::KINDS.iter().any(|kind| kind.proxytypes.contains(&proxytype));
    match Settings::new(proxy) {
        Ok(settings) if is_driven(&settings.proxytype) => None,
        Ok(settings) => Some(format!("there is no driver for the proxytype `{}`", settings.proxytype)),
        Err(why) => Some(why.to_string()),
    }
}
