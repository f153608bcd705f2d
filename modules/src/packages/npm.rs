//! Node.js's packages.

use std::collections::BTreeMap;

use sylvite_common::function::{Error, Result};
use sylvite_common::{Map, map};
use sylvite_macros::FromArgs;
use sylvite_state::{Planned, Report, Stage, State, StateFunction, states};

use super::options::with_variables;
use crate::host::{Tool, operand};
use crate::states::whole::arguments;

pub const STATES: &[StateFunction] = states![Installed, Removed];

#[derive(FromArgs)]
struct Npm {
    name: String,
    /// The project that they are for. Without one they are the system's.
    dir: Option<String>,
    user: Option<String>,
    env: Option<Vec<Map>>,
}

impl Npm {
    fn tool(&self, command: &str) -> Result<Tool> {
        let tool =
            Tool::new("npm").arg(command).flag("--global", self.dir.is_none()).option("--prefix", self.dir.as_ref());
        with_variables(tool.cwd(self.dir.as_deref().unwrap_or("/")).user(self.user.as_deref()), &self.env)
    }

    /// Its status also tells of dependencies that are amiss.
    fn installed(&self, stage: &Stage) -> Result<BTreeMap<String, String>> {
        let output = self.tool("list")?.args(["--json", "--depth=0"]).output(stage.place)?;
        let tree: serde_json::Value =
            serde_json::from_str(&output.stdout).map_err(|_| format!("npm failed: {}", output.message()))?;
        let packages = tree["dependencies"].as_object().into_iter().flatten();
        Ok(packages.filter_map(|(name, it)| Some((name.clone(), it["version"].as_str()?.to_owned()))).collect())
    }
}

#[derive(FromArgs)]
struct Own {
    /// In the place of `name`. Each is a name, perhaps with `@` and a version.
    pkgs: Option<Vec<String>>,
    #[default(false)]
    force_reinstall: bool,
    registry: Option<String>,
}

arguments!(Args(Npm, Own));

struct Installed;

impl State for Installed {
    const NAMES: &[&str] = &["npm.installed"];
    const SUMMARY: &str = "Packages of Node.js are installed.";
    type Args = Args;
    /// With those that are due, and the comment for when npm then changes nothing.
    type Plan = (Args, Vec<String>, String);

    fn plan(stage: &Stage, args: Args) -> Result<Planned<Self::Plan>> {
        let wanted = args.1.pkgs.clone().unwrap_or(vec![args.0.name.clone()]);
        // An earlier state may yet provide npm, its user or its folder. If none does, `apply` fails.
        let (installed, mut met, mut due) = (args.0.installed(stage).unwrap_or_default(), Vec::new(), Vec::new());
        for package in &wanted {
            let (name, version) =
                operand(package)?.rsplit_once('@').filter(|it| !it.0.is_empty()).unwrap_or((package, ""));
            match installed.get(name).filter(|it| !args.1.force_reinstall && [it.as_str(), ""].contains(&version)) {
                Some(version) => met.push(format!("{name}@{version}")),
                None => due.push(package.clone()),
            }
        }
        let comment =
            format!("Package(s) '{}' satisfied by {}", wanted.join(", "), [met, due.clone()].concat().join(", "));
        Ok(if due.is_empty() { Planned::right(comment) } else { Planned::Change((args, due, comment)) })
    }

    fn describe((_, due, _): Self::Plan) -> Report {
        Report::would(format!("NPM package(s) '{}' are set to be installed", due.join(", ")), changes(due))
    }

    fn apply(stage: &Stage, (Args(npm, own), due, unchanged): Self::Plan) -> Result<Report> {
        let (before, mut tool) = (npm.installed(stage)?, npm.tool("install")?);
        // Its URL may hold a password.
        if let Some(registry) = &own.registry {
            tool = tool.env("npm_config_registry", registry);
        }
        tool.arg("--").args(&due).run(stage.place)?;
        // Only npm can tell whether a range, a tag or a URL was met already.
        Ok(match !own.force_reinstall && npm.installed(stage)? == before {
            true => Report::done(unchanged, Map::new()),
            false => Report::done(format!("Package(s) '{}' successfully installed", due.join(", ")), changes(due)),
        })
    }
}

fn changes(due: Vec<String>) -> Map {
    map! { "old" => Vec::<String>::new(), "new" => due }
}

struct Removed;

impl State for Removed {
    const NAMES: &[&str] = &["npm.removed"];
    const SUMMARY: &str = "A package of Node.js is not installed.";
    type Args = Npm;
    type Plan = Npm;

    fn plan(stage: &Stage, npm: Npm) -> Result<Planned<Npm>> {
        let is_there = match npm.installed(stage) {
            Err(Error::CommandNotFound(_)) => false,
            installed => installed?.contains_key(operand(&npm.name)?),
        };
        Ok(if is_there {
            Planned::Change(npm)
        } else {
            Planned::right(format!("Package '{}' is not installed", npm.name))
        })
    }

    fn describe(npm: Npm) -> Report {
        Report::would(format!("Package '{}' is set to be removed", npm.name), Map::new())
    }

    fn apply(stage: &Stage, npm: Npm) -> Result<Report> {
        npm.tool("uninstall")?.args(["--", &npm.name]).run(stage.place)?;
        Ok(Report::done(format!("Package '{}' was successfully removed", npm.name), map! { npm.name => "Removed" }))
    }
}
