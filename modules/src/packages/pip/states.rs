//! The states of `pip`.

use std::collections::BTreeMap;

use pep440_rs::{Version, VersionSpecifiers};
use sylvite_common::function::{Error, Result};
use sylvite_common::{Map, map};
use sylvite_macros::FromArgs;
use sylvite_state::{Others, Planned, Report, Stage, State, StateFunction, states};

use super::install::{self, Install};
use super::{Pip, find, listed};
use crate::host::operand;
use crate::packages::database::change;
use crate::states::whole::arguments;

pub const STATES: &[StateFunction] = states![Installed, Removed, UpToDate];

type Packages = BTreeMap<String, String>;

#[derive(FromArgs)]
struct Names {
    /// A requirement such as `django >= 4, < 5`, a URL or a path.
    name: String,
    /// In the place of `name`.
    pkgs: Option<Vec<String>>,
}

arguments!(Setting(Pip, Install));
arguments!(Args(Names, Setting));

impl Setting {
    fn installed(&self, stage: &Stage) -> Result<Packages> {
        listed(stage.place, self.0.tool("list")?.option("--path", self.1.target.as_ref()), "version")
    }

    fn outdated(&self, stage: &Stage) -> Result<Packages> {
        let tool = self.1.sourcing(self.0.tool("list")?).option("--path", self.1.target.as_ref());
        listed(stage.place, tool.arg("--outdated"), "latest_version")
    }

    /// Runs pip, and gives the packages that it has added or replaced, and whether it failed.
    fn install(&self, stage: &Stage, packages: &[String]) -> Result<(Packages, Result<String>)> {
        let before = self.installed(stage)?;
        let outcome = self.1.run(stage.place, &self.0, packages, stage.saltenv)?.success();
        let mut after = self.installed(stage)?;
        after.retain(|name, version| before.get(name) != Some(version));
        Ok((after, outcome))
    }
}

struct Requirement {
    text: String,
    /// A URL or a path has none, unless it says.
    name: Option<String>,
    versions: VersionSpecifiers,
}

impl Requirement {
    fn new(text: &str) -> Result<Self> {
        let (text, is_in_name) = (operand(text.trim())?, |it: char| it.is_ascii_alphanumeric() || "-_.".contains(it));
        let start = text.split_once("#egg=").map_or(text, |it| it.1);
        let (name, rest) = start.split_at(start.find(|it| !is_in_name(it)).unwrap_or(start.len()));
        let rest = rest.split_once(']').map_or(rest, |it| it.1).split(';').next().unwrap_or_default().trim();
        let is_elsewhere = text.contains('/') || text.ends_with(".whl");
        let versions = if is_elsewhere { "" } else { rest }.parse();
        let versions =
            versions.map_err(|_| Error::Invocation(format!("Invalid version specification in package {text}")))?;
        let has_name = !is_elsewhere || start.len() < text.len() || rest.starts_with('@');
        Ok(Self { text: text.into(), name: has_name.then(|| name.into()), versions })
    }

    fn version<'a>(&self, packages: &'a Packages) -> Option<&'a String> {
        find(packages, self.name.as_ref()?)
    }

    fn is_met(&self, packages: &Packages) -> bool {
        let fits = |it: &String| it.parse::<Version>().is_ok_and(|it| self.versions.contains(&it));
        self.version(packages).is_some_and(|it| self.versions.is_empty() || fits(it))
    }
}

struct Installed;

struct Plan {
    setting: Setting,
    due: Vec<Requirement>,
    /// A line for each that is met.
    met: String,
}

impl State for Installed {
    const NAMES: &[&str] = &["pip.installed"];
    const SUMMARY: &str = "Python packages are installed, at the versions asked for.";
    const LACKING: &[&str] = &[
        "use_wheel",
        "no_use_wheel",
        "mirrors",
        "build",
        "download",
        "download_cache",
        "no_install",
        "no_download",
        "install_options",
        "global_options",
        "allow_all_external",
        "allow_external",
        "allow_unverified",
        "process_dependency_links",
        "use_vt",
    ];
    const OTHERS: Others = Others::Warned;
    type Args = Args;
    type Plan = Plan;

    fn plan(stage: &Stage, Args(names, setting): Args) -> Result<Planned<Plan>> {
        let Install { requirements, editable, upgrade, force_reinstall, ignore_installed, .. } = &setting.1;
        if requirements.is_some() || editable.is_some() {
            return Ok(Planned::Change(Plan { setting, due: Vec::new(), met: String::new() }));
        } else if names.pkgs.as_ref().is_some_and(Vec::is_empty) {
            return Ok(Planned::right("No packages to install provided"));
        }
        let wanted =
            names.pkgs.unwrap_or(vec![names.name]).iter().map(|it| Requirement::new(it)).collect::<Result<Vec<_>>>()?;
        // An earlier state may yet provide pip or its user. If none does, the same error comes from `apply`.
        let installed = if *force_reinstall || *ignore_installed {
            Packages::new()
        } else {
            setting.installed(stage).unwrap_or_default()
        };
        let outdated = if *upgrade && !installed.is_empty() { setting.outdated(stage)? } else { Packages::new() };
        let (met, due): (Vec<_>, Vec<_>) =
            wanted.into_iter().partition(|it| it.is_met(&installed) && it.version(&outdated).is_none());
        let met = met.iter().map(|it| format!("Python package {} was already installed\n", it.text)).collect();
        let plan = Plan { setting, due, met };
        Ok(if plan.due.is_empty() { Planned::right(plan.unchanged()) } else { Planned::Change(plan) })
    }

    fn describe(plan: Plan) -> Report {
        let Install { requirements, editable, .. } = &plan.setting.1;
        let comment = match (&plan.due[..], requirements) {
            ([], Some(files)) => format!("Requirements file '{}' will be processed.", files.join(",")),
            ([], None) => format!(
                "Package will be installed in editable mode from {}.",
                editable.iter().flatten().cloned().collect::<Vec<_>>().join(",")
            ),
            ([one], _) => format!("Python package {} is set to be installed", one.text),
            (all, _) => all
                .iter()
                .fold("Python package(s) set to be installed:".into(), |text, it| format!("{text}\n{}", it.text)),
        };
        Report::would(comment, Map::new())
    }

    fn apply(stage: &Stage, plan: Plan) -> Result<Report> {
        let (texts, options) = (plan.due.iter().map(|it| it.text.clone()).collect::<Vec<_>>(), &plan.setting.1);
        let (mut new, outcome) = plan.setting.install(stage, &texts)?;
        if outcome.is_ok() && (options.force_reinstall || options.ignore_installed) {
            new = plan.setting.installed(stage)?;
        }
        let named = plan.due.iter().filter_map(|it| Some((it.name.as_ref()?, it.version(&new)?)));
        let mut shown: Vec<_> = if plan.due.iter().all(|it| it.name.is_some()) { named.collect() } else { Vec::new() };
        shown.extend(new.iter().filter(|_| shown.is_empty()).collect::<Vec<_>>());
        let changes =
            shown.iter().map(|(name, version)| (format!("{name}=={version}").into(), "Installed".into())).collect();
        Ok(match (outcome, &options.requirements) {
            (Err(why), _) => Report::failed(
                format!("{}Failed to install packages: {}. Error: {why}", plan.met, texts.join(", ")),
                changes,
            ),
            (Ok(_), Some(_)) if new.is_empty() => Report::done("Requirements were already installed.", changes),
            (Ok(_), Some(files)) => Report::done(
                format!("Successfully processed requirements file {}.", files.join(",")),
                map! { "requirements" => true },
            ),
            (Ok(_), None) if new.is_empty() => Report::done(plan.unchanged(), changes),
            (Ok(_), None) => Report::done(format!("{}All packages were successfully installed", plan.met), changes),
        })
    }
}

impl Plan {
    fn unchanged(&self) -> String {
        format!(
            "{}All specified packages are already installed{}",
            self.met,
            if self.setting.1.upgrade { " and up-to-date" } else { "" }
        )
    }
}

#[derive(FromArgs)]
struct Name {
    name: String,
}

arguments!(RemovedArgs(Name, Pip));

struct Removed;

impl State for Removed {
    const NAMES: &[&str] = &["pip.removed"];
    const SUMMARY: &str = "A Python package is not installed.";
    const LACKING: &[&str] = &["requirements", "log", "proxy", "timeout", "use_vt"];
    type Args = RemovedArgs;
    type Plan = RemovedArgs;

    fn plan(stage: &Stage, args: RemovedArgs) -> Result<Planned<RemovedArgs>> {
        let installed = match args.1.installed(stage.place) {
            Err(Error::CommandNotFound(_)) => Packages::new(),
            Err(why) if why.to_string().contains("No module named pip") => Packages::new(),
            installed => installed?,
        };
        Ok(if find(&installed, &args.0.name).is_some() {
            Planned::Change(args)
        } else {
            Planned::right("Package is not installed.")
        })
    }

    fn describe(args: RemovedArgs) -> Report {
        Report::would(format!("Package {} is set to be removed", args.0.name), Map::new())
    }

    fn apply(stage: &Stage, RemovedArgs(Name { name }, pip): RemovedArgs) -> Result<Report> {
        let output = install::run(
            stage.place,
            &pip,
            pip.tool("uninstall")?.arg("--yes"),
            std::slice::from_ref(&name),
            &[],
            stage.saltenv,
        )?;
        // pip succeeds without removing what is outside its environment.
        let said = format!("{}{}", output.stdout, output.stderr);
        if output.code != 0 || find(&pip.installed(stage.place)?, &name).is_some() {
            return Err(format!("Could not remove package: {}", said.trim()).into());
        }
        Ok(Report::done("Package was successfully removed.", map! { name => "Removed" }))
    }
}

arguments!(UpToDateArgs(Name, Setting));

struct UpToDate;

impl State for UpToDate {
    const NAMES: &[&str] = &["pip.uptodate"];
    const SUMMARY: &str = "No Python package has an upgrade waiting.";
    const LACKING: &[&str] = &["use_vt"];
    type Args = UpToDateArgs;
    type Plan = (Setting, Result<Packages>);

    fn plan(stage: &Stage, UpToDateArgs(_name, setting): UpToDateArgs) -> Result<Planned<Self::Plan>> {
        Ok(match setting.outdated(stage) {
            Ok(outdated) if outdated.is_empty() => Planned::right("System is already up-to-date."),
            outdated => Planned::Change((setting, outdated)),
        })
    }

    fn describe(_: Self::Plan) -> Report {
        Report::would("System update will be performed", Map::new())
    }

    fn apply(stage: &Stage, (mut setting, outdated): Self::Plan) -> Result<Report> {
        let (names, before) = (Vec::from_iter(outdated?.into_keys()), setting.installed(stage)?);
        setting.1.upgrade = true;
        let (new, outcome) = setting.install(stage, &names)?;
        let changes = new
            .iter()
            .map(|(name, new)| (name.into(), change(before.get(name).map_or("", |it| it), new).into()))
            .collect();
        Ok(match outcome {
            Ok(_) => Report::done("Upgrade successful.", changes),
            Err(why) => Report::failed(format!("Upgrade failed: {why}"), changes),
        })
    }
}
