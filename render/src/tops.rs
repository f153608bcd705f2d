//! A top file: which SLS files are for which minions.

use std::sync::Arc;

use sylvite_common::target::{Matcher, Nodegroups, Subject, Target};
use sylvite_common::{Map, Value};

use crate::SlsFiles;

const MAX_INCLUDES: usize = 1000;

#[derive(Clone)]
pub struct Rule {
    pub environment: String,
    pub target: String,
    pub matcher: Matcher,
    /// Each with its environment.
    pub names: Vec<(String, String)>,
    pub ignore_missing: bool,
    pub order: i128,
    /// Its list, as it is written.
    pub items: Value,
    /// Those under `subfilter`, which count where this one matches.
    narrower: Vec<Rule>,
}

pub struct Top;

impl Top {
    /// The rules of a top file and of those that it includes; none if there is no such file.
    pub fn read(files: &SlsFiles, saltenv: &str, path: &str, nodegroups: &Nodegroups) -> Result<Arc<[Rule]>, String> {
        let (mut rules, mut included) = (Vec::new(), Vec::<String>::new());
        let (mut next, mut done) = (files.render_path(saltenv, path, None, &Map::new())?, 0);
        while let Some(top) = next {
            rules.push(match top.parsed.rules.get() {
                Some(known) => known.clone(),
                None => {
                    let parsed: Arc<[_]> = Self::parse(top.value(), nodegroups, &|path| top.at(path))?.into();
                    top.parsed.rules.get_or_init(|| parsed).clone()
                }
            });
            for pattern in top.value().get("include").and_then(Value::as_list).unwrap_or_default() {
                let names = files.expand(saltenv, &pattern.py_str())?;
                included.extend(names.into_iter().filter(|name| !included.contains(name)).collect::<Vec<_>>());
            }
            let Some(name) = included.get(done) else { break };
            done += 1;
            if done > MAX_INCLUDES {
                return Err(format!("{path} includes more than {MAX_INCLUDES} files"));
            }
            let missing = || format!("there is no SLS '{name}' to include {}", top.at(&["include"]));
            next = Some(files.render(saltenv, name, &Map::new())?.ok_or_else(missing)?);
        }
        Ok(if rules.len() == 1 { rules.remove(0) } else { rules.concat().into() })
    }

    /// `at` says where a path of keys is in the source, to end a message with.
    pub fn parse(top: &Value, nodegroups: &Nodegroups, at: &dyn Fn(&[&str]) -> String) -> Result<Vec<Rule>, String> {
        let Some(environments) = top.as_map() else {
            let wrong = || Err(format!("expected a map of environments {}", at(&[])));
            return if top.is_truthy() { wrong() } else { Ok(Vec::new()) };
        };
        let mut rules = Vec::new();
        for (environment, targets) in environments.iter().map(|(name, it)| (name.py_str(), it)) {
            match targets {
                _ if environment == "include" => {}
                Value::Null => {}
                Value::Map(targets) => {
                    for (target, items) in targets.iter().map(|(target, items)| (target.py_str(), items)) {
                        let rule = Rule::parse(&environment, &target, items, nodegroups);
                        rules.push(rule.map_err(|why| format!("{why} {}", at(&[&environment, &target])))?);
                    }
                }
                _ => return Err(format!("expected targets under `{environment}` {}", at(&[&environment]))),
            }
        }
        Ok(rules)
    }
}

impl Rule {
    /// The environment and the name of each file that it gives the minion.
    pub fn select(&self, subject: &Subject<'_>) -> Vec<(&str, &str)> {
        if !self.matcher.matches(subject) {
            return Vec::new();
        }
        let own = self.names.iter().map(|(environment, name)| (environment.as_str(), name.as_str()));
        own.chain(self.narrower.iter().flat_map(|rule| rule.select(subject))).collect()
    }

    fn parse(environment: &str, target: &str, items: &Value, nodegroups: &Nodegroups) -> Result<Self, String> {
        let (mut kind, mut ignore_missing, mut order) = ("compound".to_owned(), false, 0);
        let (mut names, mut narrower) = (Vec::new(), Vec::new());
        for item in items.as_list().unwrap_or(std::slice::from_ref(items)).iter().filter(|it| **it != Value::Null) {
            let Some(options) = item.as_map() else {
                names.push((environment.to_owned(), item.py_str()));
                continue;
            };
            for (name, value) in options.iter().map(|(name, value)| (name.py_str(), value)) {
                match (name.as_str(), value) {
                    ("match", _) => kind = value.py_str(),
                    ("ignore_missing", _) => ignore_missing = value.is_truthy(),
                    ("order", _) => order = value.py_str().parse().map_err(|_| "`order` must be a whole number")?,
                    ("subfilter", Value::Map(rules)) => {
                        for (target, items) in rules.iter() {
                            narrower.push(Self::parse(environment, &target.py_str(), items, nodegroups)?);
                        }
                    }
                    (_, Value::Str(sls)) => names.push((name, sls.clone())),
                    _ => {
                        return Err(format!(
                            "`{name}` is not match, order, ignore_missing, subfilter or an environment"
                        ));
                    }
                }
            }
        }
        let parsed = Target::of_type(&kind, &target.into()).ok_or_else(|| format!("there is no matcher `{kind}`"))?;
        let matcher = parsed.expand(nodegroups).and_then(|it| it.compile()).map_err(|error| error.to_string())?;
        let (environment, target) = (environment.to_owned(), target.to_owned());
        Ok(Self { environment, target, matcher, names, ignore_missing, order, items: items.clone(), narrower })
    }
}
