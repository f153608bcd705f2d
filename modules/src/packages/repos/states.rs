//! `pkgrepo.managed` and `pkgrepo.absent`.

use sylvite_common::function::{Error, FromArgs, Result};
use sylvite_common::{Map, map};
use sylvite_macros::FromArgs;
use sylvite_state::{Others, Planned, Report, Stage, State, StateFunction, states};

use super::{Edit, Terms, family};
use crate::packages::backends::Family;
use crate::packages::manager::Manager;
use crate::packages::states::{refresh, spoil};
use crate::states::whole::arguments;

pub const STATES: &[StateFunction] = states![Managed, Absent];

const CAVEAT: &str = "This may cause pkg states to behave differently than stated if this action is repeated without \
                      test=True, due to the differences in the configured repositories.";

#[derive(FromArgs)]
struct Name {
    /// For apt the source's line, and otherwise the repository's short name.
    name: String,
}

arguments!(Args(Name, Terms));

struct Managed;

impl State for Managed {
    const NAMES: &[&str] = &["pkgrepo.managed"];
    const SUMMARY: &str = "A repository is set up. For dnf and zypper, any other argument is one of its settings.";
    const LACKING: &[&str] = super::LACKING;
    const OTHERS: Others = Others::Taken;
    type Args = Args;
    type Plan = (Args, Edit);

    fn plan(stage: &Stage, Args(Name { name }, mut terms): Args) -> Result<Planned<Self::Plan>> {
        let mut others = crate::states::others(stage, Args::PARAMS);
        others.retain(|key, _| !Self::LACKING.contains(&key.py_str().as_str()));
        if others.contains_key("repo") {
            return Err(
                "'repo' is not a supported argument for this state. The 'name' argument is probably what was intended."
                    .into(),
            );
        }
        (terms.enabled, terms.disabled) = (terms.is_enabled()?.or(Some(true)), None);
        terms.humanname.get_or_insert_with(|| name.clone());
        let edit = terms.manage(stage.place, &name, others).map_err(|why| failure(&name, &why))?;
        Ok(match edit.changes.is_empty() {
            true => Planned::right(format!("Package repo '{name}' already configured")),
            false => Planned::Change((Args(Name { name }, terms), edit)),
        })
    }

    fn describe((Args(Name { name }, _), edit): Self::Plan) -> Report {
        Report::would(format!("Package repo '{name}' would be configured. {CAVEAT}"), edit.changes)
    }

    fn apply(stage: &Stage, (Args(Name { name }, terms), edit): Self::Plan) -> Result<Report> {
        let changes = edit.apply(stage.place, stage.saltenv).map_err(|why| failure(&name, &why))?;
        spoil(stage);
        let (manager, refreshes) = (Manager::plain(stage.place)?, terms.refreshes(stage.place)?);
        Ok(match terms.import_key(stage.place, &name).and_then(|()| refresh(stage, &manager, Some(refreshes))) {
            Ok(()) => Report::done(format!("Configured package repo '{name}'"), changes),
            Err(why) => Report::failed(failure(&name, &why), changes),
        })
    }
}

struct Absent;

impl State for Absent {
    const NAMES: &[&str] = &["pkgrepo.absent"];
    const SUMMARY: &str = "A repository is not set up. When it is removed, so are the keys of `keyid`.";
    const LACKING: &[&str] = super::LACKING;
    const OTHERS: Others = Others::Warned;
    type Args = Args;
    type Plan = (Args, Edit);

    fn plan(stage: &Stage, Args(Name { mut name }, terms): Args) -> Result<Planned<Self::Plan>> {
        if family(stage.place)? == Family::Apt {
            name = terms.ppa(&name)?.map_or(name, |it| format!("ppa:{it}"));
        } else if terms.keyid.is_some() {
            return Err("Repo key management is not implemented for this platform".into());
        }
        let edit = match terms.remove(stage.place, &name) {
            // Trees name the repositories of all families here, and what apt cannot read it does not have.
            Err(Error::Invocation(_)) if !name.starts_with("deb") => Edit::default(),
            edit => edit.map_err(|why| failure(&name, &why))?,
        };
        Ok(match edit.writes.is_empty() {
            true => Planned::right(format!("Package repo {name} is absent")),
            false => Planned::Change((Args(Name { name }, terms), edit)),
        })
    }

    fn describe((Args(Name { name }, _), _): Self::Plan) -> Report {
        Report::would(format!("Package repo '{name}' will be removed. {CAVEAT}"), Map::new())
    }

    fn apply(stage: &Stage, (Args(Name { name }, terms), edit): Self::Plan) -> Result<Report> {
        edit.apply(stage.place, stage.saltenv)?;
        spoil(stage);
        let mut report = Report::done(format!("Removed repo {name}"), map! { "repo" => name });
        for id in terms.keyid.iter().flatten() {
            if let Err(why) = id.remove(stage.place) {
                return Ok(Report::failed(
                    format!("{}, but failed to remove key: {why}", report.comment),
                    report.changes,
                ));
            }
            report.comment += &format!(", and keyid {}", id.0);
            report.changes.insert("keyid".into(), id.0.as_str().into());
        }
        Ok(report)
    }
}

fn failure(name: &str, why: &Error) -> String {
    format!("Failed to configure repo '{name}': {why}")
}
