//! What the functions and the states of `pkg` do, whatever the package manager.

use std::collections::BTreeMap;
use std::os::unix::fs::symlink;
use std::path::Path;

use sylvite_common::function::{Error, Result};
use sylvite_common::{Map, map};
use sylvite_render::Place;

use super::backends::{Action, Backend, Family};
use super::database::{Versions, change, changes};
use super::options::Options;
use super::sequel::Sequel;
use super::wanted::{Judge, Wanted};
use crate::file::source::{Found, Sources};
use crate::file::spot::Failing;
use crate::host::operand;

pub struct Manager<'a> {
    pub family: Family,
    pub backend: Box<dyn Backend + 'a>,
    pub options: Options,
    place: &'a Place,
}

/// What changed, even if the manager failed.
pub struct Done {
    pub changes: Map,
    pub failure: Option<String>,
}

/// One package that is to be installed.
pub struct Target {
    pub name: String,
    pub version: Option<String>,
    /// If it is not from a repository.
    pub file: Option<Found>,
}

impl<'a> Manager<'a> {
    pub fn new(place: &'a Place, options: Options) -> Result<Self> {
        let family = Family::of(place)?;
        Ok(Self { family, backend: family.backend(place), options, place })
    }

    pub fn plain(place: &'a Place) -> Result<Self> {
        Self::new(place, Options::default())
    }

    pub fn refresh(&self) -> Result<()> {
        self.backend.refresh(&self.options, false).map(drop)
    }

    pub fn judge(&self) -> Judge {
        Judge { scheme: self.backend.scheme(), ignore_epoch: self.options.ignore_epoch, allow_updates: false }
    }

    /// Checks the names, and gives them as the database has them.
    pub fn named(&self, wanted: Vec<Wanted>) -> Result<Vec<Wanted>> {
        let database = self.backend.database()?;
        wanted.into_iter().map(|it| Ok(Wanted { name: database.normal(operand(&it.name)?).to_owned(), ..it })).collect()
    }

    /// The version that the manager would choose, for each that is not installed at that or a later one.
    pub fn newer(&self, names: &[&str]) -> Result<BTreeMap<String, String>> {
        let (database, mut found) = (self.backend.database()?, self.backend.candidates(names, &self.options)?);
        let is_older = |a: &str, b: &str| self.backend.scheme().compare(a, b).is_lt();
        found.retain(|name, candidate| database.versions(name).iter().all(|it| is_older(it, candidate)));
        Ok(found)
    }

    /// Whether no package has the name, but an installed one stands in for it.
    pub fn is_stood_in_for(&self, name: &str) -> Result<bool> {
        Ok(self.backend.is_provided(name)? && self.backend.candidates(&[name], &self.options)?.is_empty())
    }

    /// Chooses the newest version on offer for each that has conditions.
    pub fn resolve(&self, wanted: &[Wanted]) -> Result<Vec<Target>> {
        let is_bound = |it: &&Wanted| it.version.is_some() && !it.is_latest();
        let names: Vec<_> = wanted.iter().filter(is_bound).map(|it| it.name.as_str()).collect();
        let offers = if names.is_empty() { Versions::new() } else { self.backend.offers(&names, &self.options)? };
        let target = |wanted: &Wanted| {
            let version = match &wanted.version {
                None => None,
                Some(_) if wanted.is_latest() => self.newer(&[&wanted.name])?.into_values().next(),
                Some(_) => Some(self.best(wanted, offers.get(&wanted.name).map_or(&[], Vec::as_slice))?),
            };
            Ok(Target { name: wanted.name.clone(), version, file: None })
        };
        wanted.iter().map(target).collect()
    }

    fn best(&self, wanted: &Wanted, offered: &[String]) -> Result<String> {
        let fitting = offered.iter().filter(|it| self.judge().accepts(wanted, it));
        fitting.max_by(|a, b| self.backend.scheme().compare(a, b)).cloned().ok_or_else(|| {
            let available = if offered.is_empty() { "None".into() } else { offered.join(", ") };
            format!("No version matching '{}' could be found (available: {available})", wanted.shown()).into()
        })
    }

    /// Gets the file that an item of `sources` names.
    pub fn fetch(&self, source: &Wanted, saltenv: &str) -> Result<Target> {
        let url = source.version.clone().ok_or_else(|| Error::Invocation(format!("{} has no source", source.name)))?;
        let found = Sources::one(url).find(self.place, saltenv)?;
        // This applies the rule for other users' links, which the manager would not.
        found.open()?;
        let (name, version) = self.backend.inspect(&absolute(&found)?)?;
        Ok(Target { name, version: Some(version), file: Some(found) })
    }

    pub fn install(&self, targets: &[Target], reinstall: bool) -> Result<Done> {
        let (database, links) = (self.backend.database()?, tempfile::tempdir().or_cannot("make", "a folder".as_ref())?);
        let mut steps = [Action::Install, Action::Downgrade, Action::Reinstall].map(|it| (it, Vec::new()));
        let mut again = Map::new();
        for (index, target) in targets.iter().enumerate() {
            let action = self.action_for(target, database.versions(&target.name), reinstall);
            let word = match (&target.file, &target.version) {
                (Some(file), _) => self.with_ending(absolute(file)?, &links.path().join(index.to_string()))?,
                (None, Some(version)) => self.backend.exactly(&target.name, version),
                (None, None) => target.name.clone(),
            };
            steps.iter_mut().filter(|it| it.0 == action).for_each(|it| it.1.push(word.clone()));
            let version = database.versions(&target.name).join(",");
            again.extend(
                (action == Action::Reinstall).then(|| (target.name.as_str().into(), change(&version, &version).into())),
            );
        }
        // Packages that must move together may move both ways, and only dnf needs to be told which.
        if self.family != Family::Dnf && !steps[1].1.is_empty() {
            let forward = std::mem::take(&mut steps[0].1);
            steps[1].1.extend(forward);
        }
        let steps: Vec<_> = steps.iter().filter(|it| !it.1.is_empty()).collect();
        let held = self.holds_to_lift(targets)?;
        let mut done = self.watch("installing", steps.len() == 1 && held.is_empty(), || {
            self.set_held(&held, false)?;
            let result = steps.iter().try_for_each(|(action, words)| self.backend.act(*action, words, &self.options));
            result.and(self.set_held(&held, true))
        })?;
        again.retain(|name, _| done.failure.is_none() && !done.changes.contains_key(name));
        done.changes.extend(again);
        Ok(done)
    }

    /// Managers tell a file from a name by its ending, so one without it is given a link.
    fn with_ending(&self, file: String, link: &Path) -> Result<String> {
        let ending = self.family.file_ending();
        if file.ends_with(ending) {
            return Ok(file);
        }
        let link = format!("{}{ending}", link.display());
        symlink(file, &link).or_cannot("make", link.as_ref()).map(|()| link)
    }

    fn action_for(&self, target: &Target, installed: &[String], reinstall: bool) -> Action {
        let order = |have: &String| target.version.as_ref().map(|it| self.backend.scheme().compare(it, have));
        match installed.last().map(order) {
            Some(Some(order)) if order.is_lt() => Action::Downgrade,
            Some(order) if reinstall && order.is_none_or(|it| it.is_eq()) => Action::Reinstall,
            _ => Action::Install,
        }
    }

    fn holds_to_lift(&self, targets: &[Target]) -> Result<Vec<String>> {
        let may_lift = self.family == Family::Apt || self.options.update_holds;
        let held = if may_lift { self.backend.holds()? } else { Vec::new() };
        Ok(held.into_iter().filter(|name| targets.iter().any(|it| it.name == *name)).collect())
    }

    pub fn set_held(&self, names: &[String], is_held: bool) -> Result<()> {
        let action = if is_held { Action::Hold } else { Action::Unhold };
        if names.is_empty() { Ok(()) } else { self.backend.act(action, names, &Options::default()) }
    }

    /// Those that have something to remove, each with the words that the manager takes for it.
    pub fn present(&self, wanted: &[Wanted], purges: bool) -> Result<BTreeMap<String, Vec<String>>> {
        let database = self.backend.database()?;
        let lists = [Some(&database.installed), Some(&database.broken), purges.then_some(&database.removed)];
        let words = |wanted: &Wanted| {
            let all = lists.iter().flatten().find_map(|it| it.get(&wanted.name))?;
            let fitting = all.iter().filter(|it| self.judge().accepts(wanted, it));
            let word =
                |it: &String| if all.len() > 1 { self.backend.exactly(&wanted.name, it) } else { wanted.name.clone() };
            Some((wanted.name.clone(), fitting.map(word).collect::<Vec<_>>())).filter(|it| !it.1.is_empty())
        };
        Ok(wanted.iter().filter_map(words).collect())
    }

    pub fn remove(&self, wanted: &[Wanted], purges: bool) -> Result<Done> {
        let (before, words) = (self.backend.database()?, self.present(wanted, purges)?.into_values().flatten());
        let (words, action) = (words.collect::<Vec<_>>(), if purges { Action::Purge } else { Action::Remove });
        if words.is_empty() {
            return Ok(Done { changes: Map::new(), failure: None });
        }
        let mut done = self.act("removing", action, &words)?;
        let after = self.backend.database()?;
        done.changes
            .extend(changes(&before.broken, &after.broken).into_iter().filter(|it| words.contains(&it.0.py_str())));
        let removed = changes(&before.removed, &after.removed);
        if purges && self.family == Family::Apt && !(removed.is_empty() && done.changes.is_empty()) {
            done.changes = map! { "removed" => removed, "installed" => done.changes };
        }
        Ok(done)
    }

    pub fn act(&self, doing: &str, action: Action, operands: &[String]) -> Result<Done> {
        self.watch(doing, true, || self.backend.act(action, operands, &self.options))
    }

    fn watch(&self, doing: &str, is_one_run: bool, work: impl FnOnce() -> Result<()>) -> Result<Done> {
        let before = self.backend.database()?;
        let _sequel = is_one_run.then(|| Sequel::begin(self.place, &before.installed));
        let failure = work().err().map(|why| format!("Problem encountered {doing} package(s): {why}"));
        Ok(Done { changes: changes(&before.installed, &self.backend.database()?.installed), failure })
    }
}

impl Done {
    /// What a function returns.
    pub fn into_result(self) -> Result<Map> {
        match self.failure {
            None => Ok(self.changes),
            Some(why) if self.changes.is_empty() => Err(why.into()),
            Some(why) => Err(format!("{why}\nChanges: {}", sylvite_common::Value::from(self.changes).py_repr()).into()),
        }
    }
}

fn absolute(found: &Found) -> Result<String> {
    Ok(std::path::absolute(&found.path).or_cannot("reach", &found.path)?.display().to_string())
}
