//! `pkg.removed` and `pkg.purged`.

use sylvite_common::function::Result;
use sylvite_macros::FromArgs;
use sylvite_state::{Others, Planned, Report, Stage, State};

use super::{listed, report};
use crate::packages::database::change;
use crate::packages::manager::Manager;
use crate::packages::options::Options;
use crate::packages::wanted::Wanted;
use crate::states::whole::arguments;

pub type Removed = Gone<false>;
pub type Purged = Gone<true>;

pub struct Gone<const PURGES: bool>;

#[derive(FromArgs)]
struct Own {
    name: String,
    /// Remove `name` only at such a version.
    version: Option<String>,
    /// In the place of `name`: a list of names, or of maps from a name to its version.
    pkgs: Option<Vec<Wanted>>,
    /// It has no effect: a name is matched with and without the host's architecture.
    _normalize: Option<bool>,
}

arguments!(Args(Own, Options));

pub struct Plan {
    options: Options,
    wanted: Vec<Wanted>,
    present: Vec<String>,
}

impl<const PURGES: bool> Gone<PURGES> {
    const VERB: &'static str = if PURGES { "purge" } else { "remove" };
}

impl<const PURGES: bool> State for Gone<PURGES> {
    const NAMES: &'static [&'static str] = if PURGES { &["pkg.purged"] } else { &["pkg.removed"] };
    const SUMMARY: &'static str = if PURGES {
        "Packages are not installed, and their configuration is gone."
    } else {
        "Packages are not installed."
    };
    const LACKING: &'static [&'static str] = &["root"];
    const OTHERS: Others = Others::Warned;
    type Args = Args;
    type Plan = Plan;

    fn plan(stage: &Stage, Args(own, options): Args) -> Result<Planned<Plan>> {
        let manager = Manager::new(stage.place, options)?;
        // With an empty list, the state's id is not meant for a name.
        let name = own.pkgs.is_none().then_some(own.name.as_str());
        let wanted = manager.named(Wanted::all(name, own.version.as_deref(), own.pkgs)?)?;
        let (present, database) =
            (Vec::from_iter(manager.present(&wanted, PURGES)?.into_keys()), manager.backend.database()?);
        Ok(if !present.is_empty() {
            Planned::Change(Plan { options: manager.options, wanted, present })
        } else if PURGES {
            Planned::right("None of the targeted packages are installed or partially installed")
        } else if wanted.iter().any(|it| database.installed.contains_key(&it.name)) {
            Planned::right("All specified packages (matching specified versions) are already absent")
        } else {
            Planned::right("All specified packages are already absent")
        })
    }

    fn describe(plan: Plan) -> Report {
        let changes = plan.present.iter().map(|it| (it.into(), change("", &format!("{}d", Self::VERB)).into()));
        Report::would(
            format!("The following packages will be {}d: {}.", Self::VERB, listed(&plan.present)),
            changes.collect(),
        )
    }

    fn apply(stage: &Stage, Plan { options, wanted, present }: Plan) -> Result<Report> {
        let (manager, verb) = (Manager::new(stage.place, options)?, Self::VERB);
        let mut absent: Vec<_> = wanted.iter().map(|it| &it.name).filter(|it| !present.contains(it)).collect();
        absent.sort();
        report(manager.remove(&wanted, PURGES)?, |changes| {
            let left = listed(manager.present(&wanted, PURGES)?.keys());
            Ok(if !left.is_empty() {
                Report::failed(format!("The following packages failed to {verb}: {left}."), changes)
            } else if absent.is_empty() {
                Report::done(format!("All targeted packages were {verb}d."), changes)
            } else {
                let gone = format!("The following packages were {verb}d: {}.", listed(&present));
                Report::done(format!("The following packages were not installed: {} {gone}", listed(absent)), changes)
            })
        })
    }
}
