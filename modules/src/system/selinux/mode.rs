//! Whether SELinux enforces its policy.

use std::fs;
use std::path::Path;

use sylvite_common::function::{FromArg, Function, Result};
use sylvite_common::{Value, functions, map};
use sylvite_macros::{FromArgs, function};
use sylvite_render::Place;
use sylvite_state::{Stage, StateFunction, states};

use crate::file::spot::Failing;
use crate::states::whole::change;
use crate::system::config;
use crate::system::plan::{Of, Plan, Whole, done, right};

pub const FUNCTIONS: &[Function] = functions![getenforce, getconfig, setenforce];
pub const STATES: &[StateFunction] = states![Of<Wanted>];

const CONFIG: &str = "/etc/selinux/config";

/// `Enforcing`, `Permissive` or `Disabled`.
#[derive(Clone, Copy)]
struct Mode(&'static str);

#[derive(FromArgs)]
struct Wanted {
    /// `enforcing`, `permissive` or `disabled`.
    name: Mode,
}

impl Whole for Wanted {
    const NAMES: &[&str] = &["selinux.mode"];
    const SUMMARY: &str = "Sees that SELinux is in a mode, now and after a restart.";

    fn plan(self, stage: &Stage) -> Result<Plan> {
        let (Mode(mode), now, configured) = (self.name, getenforce(stage.place)?, getconfig(stage.place)?);
        // Only a restart turns it on or off.
        let reachable = match (now, mode) {
            ("Disabled", _) => now,
            (_, "Disabled") => "Permissive",
            _ => mode,
        };
        let pending = if reachable == mode { "" } else { ", from the next start on" };
        if configured == Some(mode) && now == reachable {
            return right(format!("SELinux is already in {mode} mode{pending}"));
        }
        let changes = map! { "old" => if now == mode { configured } else { Some(now) }, "new" => mode };
        change(format!("SELinux mode is set to be changed to {mode}"), changes.clone(), move |stage| {
            setenforce(stage.place, self.name)?;
            done(format!("SELinux has been set to {mode} mode{pending}"), changes)
        })
    }
}

/// Returns the mode that SELinux is in.
#[function("selinux.getenforce", example = "salt '*' selinux.getenforce", read_only)]
fn getenforce(_place: &Place) -> Result<&'static str> {
    let Some(path) = switch() else { return Ok("Disabled") };
    Ok(if fs::read_to_string(path).or_cannot("read", path)?.trim() == "0" { "Permissive" } else { "Enforcing" })
}

/// Returns the mode that SELinux starts in.
#[function("selinux.getconfig", example = "salt '*' selinux.getconfig", read_only)]
fn getconfig(_place: &Place) -> Result<Option<&'static str>> {
    Ok(config::variable(CONFIG, "SELINUX")?.and_then(|it| Mode::from_arg(it.into()).ok()).map(|it| it.0))
}

/// Sets the mode, now and for the next start, and returns the one that SELinux is in.
#[function("selinux.setenforce", example = "salt '*' selinux.setenforce enforcing")]
fn setenforce(place: &Place, mode: Mode) -> Result<&'static str> {
    if !Path::new(CONFIG).exists() {
        return Err(format!("SELinux is not installed: there is no {CONFIG}").into());
    } else if let Some(path) = switch() {
        fs::write(path, if mode.0 == "Enforcing" { "1" } else { "0" }).or_cannot("write", path)?;
    }
    config::assign(CONFIG, "SELINUX", &mode.0.to_lowercase())?;
    getenforce(place)
}

fn switch() -> Option<&'static Path> {
    ["/sys/fs/selinux/enforce", "/selinux/enforce"].map(Path::new).into_iter().find(|it| it.is_file())
}

impl FromArg for Mode {
    fn from_arg(value: Value) -> Result<Self, String> {
        match &*value.py_str().to_lowercase() {
            "enforcing" | "enforce" | "1" | "on" | "true" => Ok(Self("Enforcing")),
            "permissive" | "0" | "off" | "false" => Ok(Self("Permissive")),
            "disabled" | "disable" => Ok(Self("Disabled")),
            other => Err(format!("must be enforcing, permissive or disabled, not '{other}'")),
        }
    }
}
