//! Compiles one minion's pillar.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

use sylvite_common::config::{Problem, Roots};
use sylvite_common::target::{Nodegroups, Subject};
use sylvite_common::value::{mark_credentials, merge};
use sylvite_common::{Map, MinionId, Value};

use crate::sls::{self, Cache};
use crate::top::{self, Rule};

const MAX_INCLUDE_DEPTH: usize = 64;

/// The `pillar_roots` of one master, or of a minion that has none.
pub struct PillarTree {
    roots: Roots,
    nodegroups: Nodegroups,
    tops: Cache<Vec<Rule>>,
    files: Cache<Map>,
}

/// One minion's pillar while it is being put together.
struct Compiling<'a> {
    tree: &'a PillarTree,
    id: &'a MinionId,
    pillar: Map,
    /// The names from top files so far, and all that the latest of them has brought in.
    applied: HashSet<(String, String)>,
    seen: HashSet<(String, String)>,
    /// For the minion. They say no more than which file failed, since a message can quote another minion's secret.
    errors: Vec<String>,
}

impl PillarTree {
    pub fn new(roots: Roots, nodegroups: Nodegroups) -> Self {
        Self { roots, nodegroups, tops: Cache::new(), files: Cache::new() }
    }

    /// Whether every minion's pillar is empty, which takes no time to find out.
    pub fn is_empty(&self) -> bool {
        self.top_files().next().is_none()
    }

    /// Later files override earlier ones, map by map. Failures are listed under `_errors`, and logged in full. It blocks.
    pub fn compile(&self, id: &MinionId, grains: &Map) -> Map {
        let mut compiling = Compiling {
            tree: self,
            id,
            pillar: Map::new(),
            applied: HashSet::new(),
            seen: HashSet::new(),
            errors: Vec::new(),
        };
        // A top file cannot match on what it is about to make.
        let subject = Subject { id: id.as_str(), grains, pillar: Some(&Map::new()), path: &[] };
        let (tops, failures) = self.tops();
        failures.iter().for_each(|why| compiling.fail("Rendering Primary Top file failed".into(), why));
        merged(&tops).filter(|rule| rule.matcher.matches(&subject)).for_each(|rule| compiling.apply(rule));
        let Compiling { mut pillar, errors, .. } = compiling;
        pillar.extend((!errors.is_empty()).then(|| ("_errors".into(), errors.into())));
        pillar
    }

    /// Where a top file lets grains, which are a minion's own word, decide who gets a device's credentials.
    pub fn warnings(&self) -> Vec<Problem> {
        let has_secret = |path: &PathBuf| {
            let proxy = self.files.get(path, sls::as_map).ok().and_then(|data| data.get("proxy")?.as_map().cloned());
            proxy.is_some_and(|proxy| mark_credentials(proxy.clone()) != proxy)
        };
        let mut warnings = Vec::new();
        for rule in merged(&self.tops().0).filter(|rule| rule.matcher.needs_grains()) {
            let roots = self.roots.get(&rule.environment).map_or(&[][..], Vec::as_slice);
            let files = rule.names.iter().flat_map(|it| sls::expand(roots, it)).filter_map(|it| sls::find(roots, &it));
            let message = format!(
                "it holds credentials, and any minion can claim the grains of `{}`, which gets it",
                rule.target
            );
            warnings.extend(files.filter(has_secret).map(|file| Problem {
                file,
                line: None,
                message: message.clone(),
            }));
        }
        warnings
    }

    /// The rules of each top file, and what is wrong with those that have none.
    fn tops(&self) -> (Vec<Arc<Vec<Rule>>>, Vec<String>) {
        let (mut tops, mut failures) = (Vec::new(), Vec::new());
        for path in self.top_files() {
            match self.tops.get(&path, |document| top::parse(document, &self.nodegroups)) {
                Ok(rules) => tops.push(rules),
                Err(why) => failures.push(why),
            }
        }
        (tops, failures)
    }

    fn top_files(&self) -> impl Iterator<Item = PathBuf> {
        self.roots.values().filter_map(|roots| roots.iter().map(|root| root.join("top.sls")).find(|it| it.is_file()))
    }
}

/// A target that a later top file names again, for the same environment, has only the later file's list.
fn merged(tops: &[Arc<Vec<Rule>>]) -> impl Iterator<Item = &Rule> {
    tops.iter().enumerate().flat_map(move |(index, rules)| {
        let later = move || tops[index + 1..].iter().flat_map(|rules| rules.iter());
        rules
            .iter()
            .filter(move |rule| later().all(|it| (&it.environment, &it.target) != (&rule.environment, &rule.target)))
    })
}

impl<'a> Compiling<'a> {
    fn roots(&self, environment: &str) -> &'a [PathBuf] {
        self.tree.roots.get(environment).map_or(&[], Vec::as_slice)
    }

    fn apply(&mut self, rule: &Rule) {
        for name in rule.names.iter().flat_map(|it| sls::expand(self.roots(&rule.environment), it)).collect::<Vec<_>>()
        {
            let is_there = !rule.ignore_missing || sls::find(self.roots(&rule.environment), &name).is_some();
            if is_there && self.applied.insert((rule.environment.clone(), name.clone())) {
                self.seen.clear();
                self.add(&rule.environment, &name, 0);
            }
        }
    }

    /// What a file includes comes first, so that the file overrides it.
    fn add(&mut self, environment: &str, name: &str, depth: usize) {
        if !self.seen.insert((environment.to_owned(), name.to_owned())) {
            return;
        }
        let Some(path) = sls::find(self.roots(environment), name) else {
            let missing =
                format!("Specified SLS '{name}' in environment '{environment}' is not available on the salt master");
            tracing::error!("in the pillar of {}: {missing}", self.id);
            return self.errors.push(missing);
        };
        let read = self.tree.files.get(&path, sls::as_map).and_then(|data| {
            let mut data = Map::clone(&data);
            let included = includes(data.shift_remove("include"), name, path.ends_with("init.sls"), depth);
            Ok((included.map_err(|why| format!("{}: {why}", path.display()))?, data))
        });
        match read {
            Ok((included, data)) => {
                let roots = self.roots(environment);
                included
                    .iter()
                    .flat_map(|it| sls::expand(roots, it))
                    .for_each(|it| self.add(environment, &it, depth + 1));
                merge(&mut self.pillar, data);
            }
            Err(why) => self.fail(format!("Rendering SLS '{name}' failed"), &why),
        }
    }

    fn fail(&mut self, what: String, why: &str) {
        tracing::error!("in the pillar of {}: {why}", self.id);
        self.errors.push(format!("{what}. Please see master log for details."));
    }
}

/// The names under `include`. One that starts with dots is relative to the folder of the file that has it.
pub fn includes(written: Option<Value>, name: &str, is_init: bool, depth: usize) -> Result<Vec<String>, String> {
    let items = match written {
        None | Some(Value::Null) => return Ok(Vec::new()),
        Some(_) if depth >= MAX_INCLUDE_DEPTH => {
            return Err(format!("includes nest more than {MAX_INCLUDE_DEPTH} deep"));
        }
        Some(Value::List(items)) => items,
        Some(_) => return Err("`include` must be a list".into()),
    };
    let resolve = |item: &Value| {
        let item = item.as_str().ok_or("`include` takes only names; `key` and `defaults` are not supported")?;
        let rest = item.trim_start_matches('.');
        let (dots, own): (usize, Vec<&str>) = (item.len() - rest.len(), name.split(['.', '/']).collect());
        let kept = if dots == 0 { Some(0) } else { (own.len() + usize::from(is_init)).checked_sub(dots) };
        let kept = kept.ok_or_else(|| format!("the include `{item}` leaves the pillar's root"))?;
        Ok([&own[..kept], &[rest]].concat().join("."))
    };
    items.iter().map(resolve).collect()
}
