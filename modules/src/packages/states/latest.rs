//! `pkg.latest` and `pkg.uptodate`.

use std::collections::BTreeMap;

use sylvite_common::Map;
use sylvite_common::function::{Error, Result};
use sylvite_macros::FromArgs;
use sylvite_state::{Others, Planned, Report, Stage, State};

use super::{listed, refresh, report};
use crate::packages::backends::{Action, Family};
use crate::packages::database::change;
use crate::packages::manager::{Manager, Target};
use crate::packages::options::Options;
use crate::packages::wanted::Wanted;
use crate::states::whole::arguments;

pub struct Latest;

#[derive(FromArgs)]
struct OfLatest {
    name: String,
    /// Whether to fetch the lists of packages first. By default that is done once in a run.
    refresh: Option<bool>,
    /// In the place of `name`.
    pkgs: Option<Vec<Wanted>>,
}

arguments!(LatestArgs(OfLatest, Options));

pub struct Upgrade {
    options: Options,
    newer: BTreeMap<String, String>,
    /// The others, with their versions.
    current: BTreeMap<String, String>,
    /// Those that no repository has, though an earlier state may add one.
    unknown: Vec<String>,
    /// Why the repositories could not be asked, which an earlier state may mend too.
    obstacle: Option<Error>,
}

impl State for Latest {
    const NAMES: &[&str] = &["pkg.latest"];
    const SUMMARY: &str = "Packages are installed at the newest versions on offer.";
    const LACKING: &[&str] = joined![super::LACKING, &["sources", "debconf"]];
    const OTHERS: Others = Others::Warned;
    type Args = LatestArgs;
    type Plan = Upgrade;

    fn plan(stage: &Stage, LatestArgs(own, options): LatestArgs) -> Result<Planned<Upgrade>> {
        if own.pkgs.as_ref().is_some_and(Vec::is_empty) {
            return Ok(Planned::right("No packages to install provided"));
        }
        let manager = Manager::new(stage.place, options)?;
        let wanted = manager.named(Wanted::all(Some(&own.name), None, own.pkgs)?)?;
        let names: Vec<_> = wanted.iter().map(|it| it.name.as_str()).collect();
        let asked = refresh(stage, &manager, own.refresh).and_then(|()| manager.newer(&names));
        let (obstacle, newer, database) = (asked.clone().err(), asked.unwrap_or_default(), manager.backend.database()?);
        let others = names.iter().filter(|it| !newer.contains_key(**it)).map(|it| it.to_string());
        let (current, unknown): (Vec<_>, Vec<_>) =
            others.partition(|it| obstacle.is_none() && database.installed.contains_key(it));
        let current: BTreeMap<_, _> =
            current.into_iter().map(|it| (it.clone(), database.versions(&it).join(","))).collect();
        Ok(match current.len() {
            count if count < names.len() => {
                Planned::Change(Upgrade { options: manager.options, newer, current, unknown, obstacle })
            }
            1 => Planned::right(format!("Package {} is already up-to-date", names[0])),
            2..=10 => Planned::right(format!("All packages are up-to-date ({}).", listed(current.keys()))),
            count => Planned::right(format!("All {count} packages are up-to-date.")),
        })
    }

    fn describe(plan: Upgrade) -> Report {
        let due = listed(plan.newer.keys().chain(&plan.unknown));
        let rest = plan.rest("\n", "are", plan.current.iter().map(|(name, version)| format!("{name} ({version})")));
        let report =
            Report::would(format!("The following packages would be installed/upgraded: {due}{rest}"), Map::new());
        Report { warnings: plan.obstacle.iter().map(Error::to_string).collect(), ..report }
    }

    fn apply(stage: &Stage, plan: Upgrade) -> Result<Report> {
        if let Some(why) = plan.obstacle {
            return Err(why);
        } else if !plan.unknown.is_empty() {
            let lines: Vec<_> = plan.unknown.iter().map(|it| format!("No information found for '{it}'.")).collect();
            return Err(lines.join(" ").into());
        }
        let manager = Manager::new(stage.place, plan.options.clone())?;
        // Given a version, apk would keep the package at it from then on.
        let done = if manager.family == Family::Apk {
            let names: Vec<_> = plan.newer.keys().cloned().collect();
            manager.act("installing", Action::Install, &[vec!["--upgrade".into()], names].concat())?
        } else {
            let target =
                |it: (&String, &String)| Target { name: it.0.clone(), version: Some(it.1.clone()), file: None };
            manager.install(&plan.newer.iter().map(target).collect::<Vec<_>>(), false)?
        };
        report(done, |changes| {
            let database = manager.backend.database()?;
            let is_left_out = |name: &str| plan.options.only_upgrade && database.versions(name).is_empty();
            let failed = plan.newer.iter().filter(|it| !database.versions(it.0).contains(it.1) && !is_left_out(it.0));
            let (failed, rest) = (listed(failed.map(|it| it.0)), plan.rest(" ", "were", plan.current.keys().cloned()));
            let done = listed(plan.newer.keys().filter(|it| !is_left_out(it)));
            Ok(match failed.is_empty() {
                true => Report::done(
                    format!("The following packages were successfully installed/upgraded: {done}{rest}"),
                    changes,
                ),
                false => Report::failed(format!("The following packages failed to update: {failed}{rest}"), changes),
            })
        })
    }
}

impl Upgrade {
    fn rest(&self, gap: &str, verb: &str, shown: impl Iterator<Item = String>) -> String {
        match self.current.len() {
            0 => String::new(),
            1..=10 => format!("{gap}The following packages {verb} already up-to-date: {}", listed(shown)),
            count => format!("{gap}{count} packages {verb} already up-to-date"),
        }
    }
}

pub struct UpToDate;

#[derive(FromArgs)]
struct OfUpToDate {
    _name: String,
    /// Fetch the lists of packages first.
    #[default(false)]
    refresh: bool,
    /// Upgrade only these.
    pkgs: Option<Vec<String>>,
    /// apt and zypper: add and remove packages where an upgrade needs it.
    #[default(false)]
    dist_upgrade: bool,
}

arguments!(UpToDateArgs(OfUpToDate, Options));

impl State for UpToDate {
    const NAMES: &[&str] = &["pkg.uptodate"];
    const SUMMARY: &str = "No installed package has an upgrade waiting.";
    const LACKING: &[&str] = super::LACKING;
    const OTHERS: Others = Others::Warned;
    type Args = UpToDateArgs;
    type Plan = (UpToDateArgs, Map);

    fn plan(stage: &Stage, args: UpToDateArgs) -> Result<Planned<Self::Plan>> {
        let (own, manager) = (&args.0, Manager::new(stage.place, args.1.clone())?);
        refresh(stage, &manager, Some(own.refresh))?;
        let database = manager.backend.database()?;
        let upgrades = manager.backend.upgrades(own.dist_upgrade || own.pkgs.is_some(), &manager.options)?;
        let chosen = upgrades.iter().filter(|it| own.pkgs.as_ref().is_none_or(|names| names.contains(it.0)));
        let due: Map =
            chosen.map(|(name, new)| (name.into(), change(&database.versions(name).join(","), new).into())).collect();
        Ok(if due.is_empty() { Planned::right("System is already up-to-date") } else { Planned::Change((args, due)) })
    }

    fn describe((_, due): Self::Plan) -> Report {
        Report::would("System update will be performed", due)
    }

    fn apply(stage: &Stage, (UpToDateArgs(own, options), due): Self::Plan) -> Result<Report> {
        let names: Vec<_> = due.keys().filter(|_| own.pkgs.is_some()).map(|it| it.py_str()).collect();
        let done = Manager::new(stage.place, options)?.act(
            "upgrading",
            Action::Upgrade { is_full: own.dist_upgrade },
            &names,
        )?;
        report(done, |changes| {
            Ok(match listed(names.iter().filter(|it| !changes.contains_key(it.as_str()))).as_str() {
                "" => Report::done("Upgrade ran successfully", changes),
                missed => Report::failed(format!("The following package(s) failed to update: {missed}"), changes),
            })
        })
    }
}
