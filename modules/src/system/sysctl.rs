//! `sysctl.*`: the kernel's settings.

use std::fs;
use std::path::PathBuf;

use sylvite_common::function::{Error, FromArg, Function, Result};
use sylvite_common::{Map, Value, functions, map};
use sylvite_macros::{FromArgs, function};
use sylvite_render::Place;
use sylvite_state::{Stage, StateFunction, states};

use super::config::{self, ConfigFile};
use super::has_systemd;
use super::plan::{Of, Plan, Whole, change, done, right};
use super::words::{Line, Word};
use crate::file::spot::Failing;
use crate::host::Tool;

pub const FUNCTIONS: &[Function] = functions![get, assign, persist, show, default_config];
pub const STATES: &[StateFunction] = states![Of<Present>];

#[derive(FromArgs)]
struct Present {
    name: Word,
    value: Value,
    /// By default /etc/sysctl.d/99-salt.conf under systemd, and otherwise /etc/sysctl.conf.
    config: Option<PathBuf>,
}

/// A setting, and how far it is made.
struct Setting {
    name: Word,
    value: Line,
    is_running: bool,
    /// With the setting in it.
    file: ConfigFile,
    was_listed: bool,
}

impl Whole for Present {
    const NAMES: &[&str] = &["sysctl.present"];
    const SUMMARY: &str = "Sees that a setting of the kernel has a value, now and after a restart.";

    fn plan(self, _: &Stage) -> Result<Plan> {
        let Self { name, value: given, config } = self;
        let value = Line::from_arg(given.clone()).map_err(|why| format!("Argument 'value' {why}"))?;
        let setting = Setting::new(name.clone(), value.clone(), config)?;
        let would = match (setting.is_running, setting.was_listed) {
            (true, _) if !setting.file.is_changed() => {
                return right(format!("Sysctl value {name} = {value} is already set"));
            }
            (_, true) => format!("Sysctl option {name} would be changed to {value}"),
            (false, _) => format!("Sysctl option {name} set to be changed to {value}"),
            (true, _) => format!(
                "Sysctl value is currently set on the running system but not in a config file. \
                 Sysctl option {name} set to be changed to {value} in config file."
            ),
        };
        change(would, move |_| {
            setting.make().map_err(|why| format!("Failed to set {name} to {value}: {why}"))?;
            done(format!("Updated sysctl value {name} = {value}"), map! { &name => given })
        })
    }
}

impl Setting {
    fn new(name: Word, value: Line, config: Option<PathBuf>) -> Result<Self> {
        let is_wanted = |text: &str| text.split_whitespace().eq(value.split_whitespace());
        let is_running = fs::read_to_string(path_of(&name)?).is_ok_and(|now| is_wanted(&now));
        let (mut file, mut was_listed) = (ConfigFile::open(config.unwrap_or_else(usual_config))?, false);
        if !file.exists() {
            file.lines.extend(["#", "# Kernel sysctl configuration", "#"].map(String::from));
        }
        for line in &mut file.lines {
            let Some((_, old)) = entry(line).filter(|it| *it.0 == *name) else { continue };
            was_listed = true;
            if !is_wanted(old) {
                *line = format!("{name} = {value}");
            }
        }
        file.lines.extend((!was_listed).then(|| format!("{name} = {value}")));
        Ok(Self { name, value, is_running, file, was_listed })
    }

    /// The kernel comes first, so that a value which it refuses is not kept for the next start.
    fn make(self) -> Result<()> {
        if !self.is_running {
            write(&self.name, &self.value)?;
        }
        self.file.make_folder()?;
        self.file.save()
    }
}

/// Returns a setting of the running kernel.
#[function("sysctl.get", example = "salt '*' sysctl.get net.ipv4.ip_forward", read_only)]
fn get(_place: &Place, name: Word) -> Result<String> {
    let path = path_of(&name)?;
    Ok(fs::read_to_string(&path).or_cannot("read", &path)?.trim_end().to_owned())
}

/// Changes a setting of the running kernel.
#[function("sysctl.assign", example = "salt '*' sysctl.assign net.ipv4.ip_forward 1")]
fn assign(_place: &Place, name: Word, value: Line) -> Result<Map> {
    write(&name, &value).map(|()| map! { &name => &value })
}

/// Changes a setting of the kernel, and keeps it for the next start.
#[function("sysctl.persist", example = "salt '*' sysctl.persist net.ipv4.ip_forward 1")]
fn persist(_place: &Place, name: Word, value: Line, config: Option<PathBuf>) -> Result<&'static str> {
    let setting = Setting::new(name, value, config)?;
    if setting.is_running && !setting.file.is_changed() {
        Ok("Already set")
    } else {
        setting.make().map(|()| "Updated")
    }
}

/// Returns all the settings of the running kernel, or those of a file.
#[function("sysctl.show", example = "salt '*' sysctl.show", read_only)]
fn show(place: &Place, #[default(false)] config_file: Value) -> Result<Map> {
    let lines = match config_file.is_truthy() {
        true => config::read(config_file.py_str())?,
        // It fails for any that only root may read.
        false => Tool::new("sysctl").arg("-a").output(place)?.stdout.lines().map(String::from).collect(),
    };
    Ok(lines.iter().filter_map(|line| entry(line)).map(|(name, value)| (name.into(), value.into())).collect())
}

/// Returns the file in which settings are kept by default.
#[function("sysctl.default_config", example = "salt '*' sysctl.default_config", read_only)]
fn default_config(_place: &Place) -> String {
    usual_config().display().to_string()
}

fn usual_config() -> PathBuf {
    if has_systemd() { "/etc/sysctl.d/99-salt.conf" } else { "/etc/sysctl.conf" }.into()
}

fn entry(line: &str) -> Option<(&str, &str)> {
    let (name, value) = line.trim().split_once('=').filter(|it| !it.0.starts_with(['#', ';']))?;
    Some((name.trim_end(), value.trim_start()))
}

fn write(name: &str, value: &str) -> Result<()> {
    let path = path_of(name)?;
    if !path.is_file() {
        return Err(format!("sysctl {name} does not exist").into());
    }
    fs::write(&path, format!("{value}\n")).or_cannot("write", &path)
}

/// Whichever of `.` and `/` comes first parts the steps, and the other stands for a dot.
fn path_of(name: &str) -> Result<PathBuf> {
    let between = name.chars().find(|it| ['.', '/'].contains(it)).unwrap_or('.');
    let steps: Vec<String> = name.split(between).map(|step| step.replace('/', ".")).collect();
    if name.contains('=') || steps.iter().any(|step| ["", ".", ".."].contains(&step.as_str())) {
        return Err(Error::Invocation(format!("'{name}' is not the name of a setting")));
    }
    Ok(format!("/proc/sys/{}", steps.join("/")).into())
}
