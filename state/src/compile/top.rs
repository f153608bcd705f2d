//! The top files of the state tree, made into one.

use std::collections::HashSet;

use sylvite_common::Map;
use sylvite_common::capability::{Files, Grains, Pillar};
use sylvite_common::target::{Nodegroups, Subject};
use sylvite_render::{Rule, Top};

use super::Tree;

/// By environment, the names of SLS files, in order.
pub type Matches = Vec<(String, Vec<String>)>;

impl Tree<'_> {
    /// What the top files give this minion. With `saltenv`, only that environment's top file and entries count.
    pub fn matches(&self, saltenv: Option<&str>) -> Result<Matches, String> {
        let rules = self.merge(self.tops(saltenv)?)?;
        let grains = self.place.get::<dyn Grains>().map_err(|error| error.to_string())?;
        let pillar = self.place.get::<dyn Pillar>().map(Pillar::current).unwrap_or_default();
        let subject = Subject { id: grains.id().as_str(), grains: &grains.current(), pillar: Some(&pillar), path: &[] };
        let mut matches = Matches::new();
        for rule in rules.iter().filter(|rule| saltenv.is_none_or(|only| only == rule.environment)) {
            for (environment, name) in rule.select(&subject) {
                match matches.iter_mut().find(|(known, _)| known == environment) {
                    Some((_, names)) => names.push(name.to_owned()),
                    None => matches.push((environment.to_owned(), vec![name.to_owned()])),
                }
            }
        }
        Ok(matches)
    }

    /// The rules in each environment's top file, and in those that it includes.
    fn tops(&self, saltenv: Option<&str>) -> Result<Vec<(String, Vec<Rule>)>, String> {
        let environments = match saltenv.map(str::to_owned).or_else(|| self.settings.text("state_top_saltenv")) {
            Some(only) => vec![only],
            None => self.environments()?,
        };
        let file = self.settings.text("state_top").unwrap_or_else(|| "top.sls".into());
        let mut nodegroups = Nodegroups::default();
        for (name, definition) in self.settings.get("nodegroups").and_then(|it| it.as_map()).unwrap_or(&Map::new()) {
            nodegroups.insert(&name.py_str(), definition).map_err(|error| error.to_string())?;
        }
        let read = |environment: String| {
            let rules = Top::read(&self.files, &environment, file.trim_start_matches("salt://"), &nodegroups)?;
            Ok((environment, rules.to_vec()))
        };
        environments.into_iter().map(read).collect()
    }

    fn environments(&self) -> Result<Vec<String>, String> {
        let files = self.place.get::<dyn Files>().map_err(|error| error.to_string())?;
        let (mut all, mut ordered) = (self.place.wait(files.environments())?, self.settings.texts("env_order"));
        all.sort_by_key(|name| name != "base");
        ordered.retain(|name| all.contains(name));
        Ok(if ordered.is_empty() { all } else { ordered })
    }

    fn merge(&self, mut tops: Vec<(String, Vec<Rule>)>) -> Result<Vec<Rule>, String> {
        let strategy = self.settings.text("top_file_merging_strategy");
        let of = |(_, rules): &(String, Vec<Rule>), environment: &str| -> Vec<Rule> {
            rules.iter().filter(|rule| rule.environment == environment).cloned().collect()
        };
        Ok(match strategy.as_deref().unwrap_or("merge") {
            // The top file of `base` speaks for any environment, and another for its own if that one does not.
            "merge" => {
                let base =
                    tops.iter().position(|(name, _)| name == "base").map(|at| tops.remove(at).1).unwrap_or_default();
                let spoken_for: HashSet<String> = base.iter().map(|rule| rule.environment.clone()).collect();
                let others = tops.iter().filter(|top| !spoken_for.contains(&top.0)).flat_map(|top| of(top, &top.0));
                base.into_iter().chain(others).collect()
            }
            "same" => {
                let default = self.settings.text("default_top").unwrap_or_else(|| "base".into());
                let fallback = tops.iter().find(|(name, _)| *name == default);
                let own = |top: &(String, Vec<Rule>)| of(fallback.filter(|_| top.1.is_empty()).unwrap_or(top), &top.0);
                tops.iter().flat_map(own).collect()
            }
            "merge_all" => tops.into_iter().flat_map(|(_, rules)| rules).collect(),
            other => return Err(format!("`top_file_merging_strategy` must be merge, same or merge_all, not {other}")),
        })
    }
}
