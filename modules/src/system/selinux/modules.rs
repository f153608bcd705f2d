//! The modules of a policy.

use sylvite_common::function::{Function, Result};
use sylvite_common::{Map, Value, functions, map};
use sylvite_macros::{FromArgs, function};
use sylvite_render::Place;
use sylvite_state::{Others, Report, Stage, StateFunction, states};

use super::booleans::Switch;
use super::listing;
use crate::file::source::Sources;
use crate::host::{Tool, private_folder};
use crate::system::plan::{Of, Plan, Whole, change, done, right};
use crate::system::words::{Operand, Word};

pub const FUNCTIONS: &[Function] = functions![list_semod, getsemod, setsemod, install_semod, remove_semod];
pub const STATES: &[StateFunction] = states![Of<Module>];

#[derive(FromArgs)]
struct Module {
    name: Word,
    #[default("Enabled")]
    module_state: Switch,
    /// Only `any`: semodule has shown no versions since 2.4.
    #[default("any")]
    version: String,
    /// Installs it from `source` if there is no module of this name.
    #[default(false)]
    install: bool,
    source: Option<Operand>,
    #[default(false)]
    remove: bool,
}

impl Whole for Module {
    const NAMES: &[&str] = &["selinux.module"];
    const SUMMARY: &str = "Sees that a module of SELinux is enabled, disabled or removed.";
    const OTHERS: Others = Others::Warned;

    fn plan(self, stage: &Stage) -> Result<Plan> {
        let (name, saltenv) = (self.name.clone(), stage.saltenv.to_owned());
        let would = match is_enabled(stage.place, &name)? {
            _ if self.install && self.remove => return Err("Cannot install and remove at the same time".into()),
            _ if self.version != "any" => return Err("Argument 'version' is not supported by Sylvite".into()),
            None if self.remove => return right(format!("Module {name} is already absent")),
            Some(_) if self.remove => "removed".into(),
            Some(now) if now == self.module_state.0 => return right(format!("Module {name} is in the desired state")),
            None if self.install => "installed".into(),
            _ => format!("toggled to {}", self.state()),
        };
        change(format!("Module {name} is set to be {would}"), move |place| self.mend(place, &saltenv))
    }
}

impl Module {
    fn state(&self) -> &'static str {
        if self.module_state.0 { "Enabled" } else { "Disabled" }
    }

    fn mend(self, place: &Place, saltenv: &str) -> Result<Report> {
        let (name, state) = (&self.name, self.state());
        if self.remove {
            remove_semod(place, name.clone())?;
            return done(format!("Module {name} has been removed"), map! { name => "Removed" });
        } else if self.install && is_enabled(place, name)?.is_none() {
            install(place, self.source.as_deref().unwrap_or(name), saltenv)?;
        }
        if is_enabled(place, name)?.ok_or(format!("Module {name} is not available"))? != self.module_state.0 {
            setsemod(place, name.clone(), self.module_state)?;
        }
        done(format!("Module {name} has been set to {state}"), map! { name => state })
    }
}

/// Returns every module, with whether it is enabled.
#[function("selinux.list_semod", example = "salt '*' selinux.list_semod", read_only)]
fn list_semod(place: &Place) -> Result<Map> {
    let row = |line: &str| {
        let about = map! { "Enabled" => !line.trim_end().ends_with(" disabled"), "Version" => () };
        Some((line.split_whitespace().nth(1)?.into(), about.into()))
    };
    Ok(listing(place, "semodule", &["-lfull"])?.lines().filter_map(row).collect())
}

/// Returns whether a module is enabled, or an empty map if there is none of that name.
#[function("selinux.getsemod", example = "salt '*' selinux.getsemod apache", read_only)]
fn getsemod(place: &Place, module: String) -> Result<Value> {
    Ok(list_semod(place)?.shift_remove(&*module).unwrap_or(Map::new().into()))
}

/// Enables or disables a module.
#[function("selinux.setsemod", example = "salt '*' selinux.setsemod apache Disabled")]
fn setsemod(place: &Place, module: Word, state: Switch) -> Result<bool> {
    semodule(place, if state.0 { "-e" } else { "-d" }, &module)
}

/// Installs a module from a path or a `salt://` URL.
#[function("selinux.install_semod", example = "salt '*' selinux.install_semod salt://selinux/app.pp")]
fn install_semod(place: &Place, module_path: Operand) -> Result<bool> {
    install(place, &module_path, "base")
}

/// Removes a module.
#[function("selinux.remove_semod", example = "salt '*' selinux.remove_semod app")]
fn remove_semod(place: &Place, module: Word) -> Result<bool> {
    semodule(place, "-r", &module)
}

fn is_enabled(place: &Place, name: &str) -> Result<Option<bool>> {
    Ok(getsemod(place, name.into())?.get("Enabled").and_then(Value::as_bool))
}

fn install(place: &Place, source: &str, saltenv: &str) -> Result<bool> {
    if !source.starts_with("salt://") {
        return semodule(place, "-i", source);
    }
    // The module takes its name and its language from the file's name, which a cache may not keep.
    let found = Sources::one(source.into()).find(place, saltenv)?;
    let folder = private_folder(std::env::temp_dir())?;
    let copy = folder.path().join(source.split('?').next().and_then(|it| it.rsplit('/').next()).unwrap_or_default());
    std::fs::copy(&found.path, &copy).map_err(|why| format!("Cannot copy {source}: {why}"))?;
    semodule(place, "-i", &copy.to_string_lossy())
}

fn semodule(place: &Place, option: &str, module: &str) -> Result<bool> {
    Tool::new("semodule").args([option, module]).run(place).map(|_| true)
}
