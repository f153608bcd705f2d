//! `pkg.installed`.

use sylvite_common::function::Result;
use sylvite_common::{Map, Value, map};
use sylvite_macros::FromArgs;
use sylvite_state::{Others, Planned, Report, Stage, State};

use super::{listed, refresh, report};
use crate::packages::database::change;
use crate::packages::debconf;
use crate::packages::holds::Hold;
use crate::packages::manager::Manager;
use crate::packages::options::Options;
use crate::packages::wanted::{Judge, Wanted};
use crate::states::whole::arguments;

pub struct Installed;

#[derive(FromArgs)]
struct Own {
    name: String,
    /// For `name`: an exact version, a glob, conditions such as `>=1.2, <2`, or `latest`.
    version: Option<String>,
    /// Whether to fetch the lists of packages before installing. By default that is done once in a run.
    refresh: Option<bool>,
    /// In the place of `name`: a list of names, or of maps from a name to its version.
    pkgs: Option<Vec<Wanted>>,
    /// In the place of `name`: a list of maps from a name to the URL or path of its file.
    sources: Option<Vec<Wanted>>,
    /// Let a later version than the one asked for stay.
    #[default(false)]
    allow_updates: bool,
    /// Install them again on every run.
    #[default(false)]
    reinstall: bool,
    /// Whether they are then held.
    hold: Option<bool>,
    /// A file of answers to load into debconf first.
    debconf: Option<String>,
    /// It has no effect, since names are never guessed.
    _skip_suggestions: Option<bool>,
    /// It has no effect: a name is matched with and without the host's architecture.
    _normalize: Option<bool>,
    /// It has no effect: a name that no package has is always met by one that provides it.
    _resolve_capabilities: Option<bool>,
}

arguments!(Args(Own, Options));

pub struct Plan {
    args: Args,
    wanted: Vec<Wanted>,
    /// Those that are missing, or at another version.
    due: Vec<Wanted>,
    holds: Vec<Hold>,
}

impl State for Installed {
    const NAMES: &[&str] = &["pkg.installed"];
    const SUMMARY: &str = "Packages are installed, at the versions asked for.";
    const LACKING: &[&str] = super::LACKING;
    const OTHERS: Others = Others::Warned;
    type Args = Args;
    type Plan = Plan;

    fn plan(stage: &Stage, args: Args) -> Result<Planned<Plan>> {
        let (own, manager) = (&args.0, Manager::new(stage.place, args.1.clone())?);
        let list = match (&own.pkgs, own.sources()) {
            (Some(pkgs), _) if pkgs.is_empty() => return Ok(Planned::right("No packages to install provided")),
            (Some(_), Some(_)) => return Err("Only one of \"pkgs\" and \"sources\" is permitted.".into()),
            (pkgs, sources) => pkgs.as_ref().or(sources).cloned(),
        };
        let mut wanted = manager.named(Wanted::all(Some(&own.name), own.version.as_deref(), list)?)?;
        if own.sources().is_none() && wanted.iter().any(Wanted::is_latest) {
            refresh(stage, &manager, own.refresh)?;
            pin_latest(&manager, &mut wanted)?;
        }
        let due = own.unmet(stage, &manager, &wanted)?;
        let holds = own.hold.map(|it| Hold::plan(&manager, &wanted, it)).transpose()?.unwrap_or_default();
        let plan = Plan { args, wanted, due, holds };
        let is_right = plan.due.is_empty() && !plan.args.0.reinstall && !plan.holds.iter().any(|it| it.is_due);
        Ok(if is_right { Planned::right(plan.only_holds(Hold::comment)) } else { Planned::Change(plan) })
    }

    fn describe(plan: Plan) -> Report {
        let again: Vec<_> = plan.again().map(|it| plan.shown(it)).collect();
        if plan.due.is_empty() && again.is_empty() {
            return Report::would(
                plan.only_holds(|it| if it.is_due { it.forecast() } else { it.comment() }),
                Map::new(),
            );
        }
        let due: Vec<_> = plan.due.iter().map(|it| it.name.clone()).collect();
        let lines = [("installed/updated", &due), ("reinstalled", &again)].into_iter().filter(|it| !it.1.is_empty());
        let lines: Vec<_> =
            lines.map(|(verb, all)| format!("The following packages would be {verb}: {}", listed(all))).collect();
        let changes = due.iter().chain(&again).map(|it| (it.into(), change("", "installed").into()));
        Report::would(lines.join("\n"), changes.collect())
    }

    fn apply(stage: &Stage, plan: Plan) -> Result<Report> {
        let (own, manager) = (&plan.args.0, Manager::new(stage.place, plan.args.1.clone())?);
        let wanted: Vec<_> = plan.due.iter().chain(plan.again()).cloned().collect();
        if wanted.is_empty() {
            Hold::apply(&manager, &plan.holds)?;
            let due = plan.holds.iter().filter(|it| it.is_due).map(|it| (&it.name, it.states(&manager)));
            let changes = due.map(|(name, [old, new])| (name.into(), change(old, new).into())).collect();
            return Ok(Report::done(plan.only_holds(Hold::comment), changes));
        }
        own.debconf.clone().map(|it| debconf::set_file(stage.place, it, stage.saltenv.into())).transpose()?;
        refresh(stage, &manager, own.refresh)?;
        let targets = match own.sources() {
            Some(_) => wanted.iter().map(|it| manager.fetch(it, stage.saltenv)).collect::<Result<_>>()?,
            None => manager.resolve(&wanted)?,
        };
        report(manager.install(&targets, own.reinstall)?, |changes| plan.conclude(stage, &manager, changes))
    }
}

impl Own {
    fn sources(&self) -> Option<&Vec<Wanted>> {
        self.sources.as_ref().filter(|it| !it.is_empty())
    }

    fn unmet(&self, stage: &Stage, manager: &Manager, wanted: &[Wanted]) -> Result<Vec<Wanted>> {
        let (database, mut unmet) = (manager.backend.database()?, Vec::new());
        let judge = Judge { allow_updates: self.allow_updates, ..manager.judge() };
        for wanted in wanted {
            let have = database.versions(&wanted.name);
            let is_met = match self.sources() {
                _ if have.is_empty() => wanted.version.is_none() && manager.is_stood_in_for(&wanted.name)?,
                Some(_) => {
                    let packed = Wanted { version: manager.fetch(wanted, stage.saltenv)?.version, ..wanted.clone() };
                    have.iter().any(|it| judge.accepts(&packed, it))
                }
                None => have.iter().any(|it| judge.accepts(wanted, it)),
            };
            unmet.extend((!is_met).then(|| wanted.clone()));
        }
        Ok(unmet)
    }
}

/// Puts the newest version on offer, or else the installed one, in the place of `latest`.
fn pin_latest(manager: &Manager, wanted: &mut [Wanted]) -> Result<()> {
    let names: Vec<_> = wanted.iter().filter(|it| it.is_latest()).map(|it| it.name.as_str()).collect();
    let (newer, database) = (manager.newer(&names)?, manager.backend.database()?);
    for wanted in wanted.iter_mut().filter(|it| it.is_latest()) {
        wanted.version = newer.get(&wanted.name).or(database.versions(&wanted.name).last()).cloned();
    }
    Ok(())
}

impl Plan {
    fn settled(&self) -> impl Iterator<Item = &Wanted> {
        self.wanted.iter().filter(|it| self.due.iter().all(|due| due.name != it.name))
    }

    fn again(&self) -> impl Iterator<Item = &Wanted> {
        self.settled().filter(|_| self.args.0.reinstall)
    }

    /// A source's URL may hold a password.
    fn shown(&self, wanted: &Wanted) -> String {
        if self.args.0.sources().is_some() { wanted.name.clone() } else { wanted.shown() }
    }

    /// The comment when no package has to be installed.
    fn only_holds(&self, line: impl Fn(&Hold) -> String) -> String {
        let has_versions = self.args.0.sources().is_none() && self.wanted.iter().any(|it| it.version.is_some());
        let ending = if has_versions { " and are at the desired version" } else { "" };
        let holds =
            [true, false].into_iter().flat_map(|is_due| self.holds.iter().filter(move |it| it.is_due == is_due));
        holds.fold(format!("All specified packages are already installed{ending}"), |all, it| {
            format!("{all}.\n{}", line(it))
        })
    }

    /// Checks what the manager has done, and sets the holds.
    fn conclude(&self, stage: &Stage, manager: &Manager, mut changes: Map) -> Result<Report> {
        let shown = |all: Vec<&Wanted>| (all.len(), listed(all.into_iter().map(|it| self.shown(it))));
        let failed = self.args.0.unmet(stage, manager, &self.due)?;
        if !failed.is_empty() {
            let comment =
                format!("The following packages failed to install/update: {}", shown(failed.iter().collect()).1);
            return Ok(Report::failed(comment, changes));
        } else if let Err(why) = Hold::apply(manager, &self.holds) {
            return Ok(Report::failed(why.to_string(), changes));
        }
        let mut lines = Vec::from_iter(match shown(self.due.iter().collect()) {
            (0, _) => None,
            (_, names) if names.len() < 20 => Some(format!("The following packages were installed/updated: {names}")),
            (1, _) => Some("1 targeted package was installed/updated.".into()),
            (count, _) => Some(format!("{count} targeted packages were installed/updated.")),
        });
        for hold in self.holds.iter().filter(|it| it.is_due) {
            lines.push(hold.comment());
            let entry = changes.entry(hold.name.as_str().into()).or_default();
            *entry = with_hold(entry, hold.states(manager)).into();
        }
        lines.extend(match shown(self.settled().filter(|_| !self.args.0.reinstall).collect()) {
            (0, _) => None,
            (..=20, names) => Some(format!("The following packages were already installed: {names}")),
            (count, _) => Some(format!("{count} targeted packages were already installed")),
        });
        lines.extend(self.holds.iter().filter(|it| !it.is_due).map(Hold::comment));
        lines.extend(self.again().map(|it| format!("Package {} was reinstalled.", self.shown(it))));
        Ok(Report::done(lines.join("\n"), changes))
    }
}

/// A change of hold goes on a line below that of the version.
fn with_hold(versions: &Value, [old, new]: [&str; 2]) -> Map {
    let below = |key, state| Some(format!("{}\n{state}", versions.get(key)?.py_str()).trim_start().to_owned());
    below("old", old).zip(below("new", new)).map_or_else(|| map! { "new" => new }, |(old, new)| change(&old, &new))
}
