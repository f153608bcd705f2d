//! systemd, through `systemctl`.

use std::collections::BTreeSet;
use std::path::Path;

use sylvite_common::function::Result;
use sylvite_common::{Map, Value};
use sylvite_render::Place;

use super::init::{Init, Listing, Service, Verb};
use super::{own, scripts};
use crate::host::{Tool, file_name};

const KINDS: [&str; 11] =
    ["service", "socket", "device", "mount", "automount", "swap", "target", "path", "timer", "slice", "scope"];

/// The states for which `systemctl is-enabled` succeeds.
const ENABLED: [&str; 7] = ["enabled", "enabled-runtime", "alias", "static", "indirect", "generated", "transient"];

const FOLDERS: [&str; 4] =
    ["/etc/systemd/system", "/run/systemd/system", "/usr/lib/systemd/system", "/lib/systemd/system"];

pub struct Systemd<'a>(pub &'a Place);

pub fn is_booted() -> bool {
    Path::new("/run/systemd/system").is_dir()
}

fn unit(name: &str) -> Result<String> {
    let has_kind = file_name(name)?.rsplit_once('.').is_some_and(|it| KINDS.contains(&it.1));
    Ok(if has_kind { name.to_owned() } else { format!("{name}.service") })
}

fn systemctl(command: &str) -> Tool {
    Tool::new("systemctl").args(["--no-pager", "--no-ask-password"]).args(command.split(' '))
}

/// A command that does not wait, since it ends with the unit that it stops.
pub fn unattended(verb: Verb, unit: &str) -> Vec<String> {
    ["systemctl", "--no-block", verb.word(), "--", unit].map(String::from).into()
}

fn has_file(unit: &str) -> bool {
    FOLDERS.iter().any(|it| Path::new(it).join(unit).exists()) || scripts::exists(short(unit))
}

fn short(unit: &str) -> &str {
    unit.strip_suffix(".service").unwrap_or(unit)
}

impl Systemd<'_> {
    pub fn reload(&self) -> Result<()> {
        systemctl("daemon-reload").run(self.0).map(drop)
    }

    pub fn is_masked(&self, name: &str, runtime: bool) -> Result<bool> {
        let link = Path::new(FOLDERS[usize::from(runtime)]).join(unit(name)?).read_link();
        Ok(link.is_ok_and(|it| it == Path::new("/dev/null")))
    }

    pub fn set_masked(&self, name: &str, runtime: bool, is_masked: bool) -> Result<()> {
        if self.is_masked(name, runtime)? != is_masked {
            let tool = systemctl(if is_masked { "mask" } else { "unmask" }).flag("--runtime", runtime);
            tool.args(["--", &unit(name)?]).run(self.0)?;
        }
        Ok(())
    }

    pub fn show(&self, name: &str) -> Result<Map> {
        let text = systemctl("show --").arg(unit(name)?).run(self.0)?;
        Ok(text
            .lines()
            .filter_map(|it| it.split_once('='))
            .map(|(name, value)| (name.into(), property(name, value)))
            .collect())
    }

    fn is_own(&self, unit: &str) -> bool {
        own::unit(self.0).is_some_and(|it| it == unit)
    }

    /// The first two words of each row.
    fn table(&self, command: &str) -> Result<Vec<(String, String)>> {
        let text = systemctl(command).args(["--full", "--no-legend", "--plain"]).run(self.0)?;
        let rows = text.lines().map(str::split_whitespace);
        Ok(rows.filter_map(|mut it| Some((short(it.next()?).to_owned(), it.next()?.to_owned()))).collect())
    }
}

impl Init for Systemd<'_> {
    fn look(&self, name: &str, _: Option<&str>) -> Result<Service> {
        let unit = unit(name)?;
        // Only the files can tell of a template, or of anything in a system that has not booted.
        if !is_booted() || unit.contains("@.") {
            let output = systemctl("is-enabled --").arg(&unit).output(self.0)?;
            let (is_available, is_enabled) = (!["", "not-found"].contains(&output.stdout.trim()), output.code == 0);
            return Ok(Service { id: unit, is_available, is_enabled, ..Service::default() });
        }
        let command = "show --property=Id,LoadState,ActiveState,UnitFileState,NeedDaemonReload,SourcePath --";
        let text = systemctl(command).arg(&unit).run(self.0)?;
        let field =
            |name: &str| text.lines().find_map(|it| it.strip_prefix(name)?.strip_prefix('=')).unwrap_or_default();
        let is_running = ["active", "reloading", "refreshing"].contains(&field("ActiveState"))
            && !(own::is_to_stop() && self.is_own(field("Id")));
        let is_found = !["", "not-found"].contains(&field("LoadState"));
        let is_script = field("SourcePath").contains("/init.d/");
        Ok(Service {
            is_available: is_found || is_running,
            is_running,
            is_enabled: if is_script {
                scripts::is_linked(short(&unit))
            } else {
                ENABLED.contains(&field("UnitFileState"))
            },
            is_stale: field("NeedDaemonReload") == "yes" || (!is_found && has_file(&unit)),
            id: if unit.contains(['*', '?', '[']) || field("Id").is_empty() { unit } else { field("Id").to_owned() },
        })
    }

    fn act(&self, service: &Service, verb: Verb, no_block: bool) -> Result<bool> {
        if self.is_own(&service.id) && own::put_off(self.0, verb, |verb| unattended(verb, &service.id))? {
            return Ok(false);
        }
        systemctl(verb.word()).flag("--no-block", no_block).args(["--", &service.id]).run(self.0).map(|_| !no_block)
    }

    fn set_enabled(&self, service: &Service, is_enabled: bool) -> Result<()> {
        systemctl(if is_enabled { "enable --" } else { "disable --" }).arg(&service.id).run(self.0).map(drop)
    }

    fn list(&self, which: Listing) -> Result<BTreeSet<String>> {
        if which == Listing::Running {
            let names = self.table("list-units --state=running")?.into_iter().map(|it| it.0);
            return Ok(names.filter(|it| !it.ends_with(".scope")).collect());
        }
        let mut units = self.table("list-unit-files")?;
        units.retain(|it| !["generated", "transient"].contains(&it.1.as_str()));
        let mut scripts = scripts::all();
        scripts.retain(|name| units.iter().all(|it| it.0 != *name));
        let state = |name: &str| if scripts::is_linked(name) { "enabled" } else { "disabled" }.to_owned();
        units.extend(scripts.into_iter().map(|it| (it.clone(), state(&it))));
        let wanted = match which {
            Listing::Enabled => Some("enabled"),
            Listing::Disabled => Some("disabled"),
            Listing::Static => Some("static"),
            Listing::All | Listing::Running => None,
        };
        Ok(units.into_iter().filter(|it| wanted.is_none_or(|state| it.1 == state)).map(|it| it.0).collect())
    }

    fn systemd(&self) -> Option<&Systemd<'_>> {
        Some(self)
    }
}

fn property(name: &str, value: &str) -> Value {
    if let Some(fields) = value.strip_prefix('{').and_then(|it| it.strip_suffix('}')) {
        let pairs = fields.split(" ; ").filter_map(|it| it.split_once('='));
        pairs.map(|(name, value)| (name.trim().into(), value.trim().into())).collect::<Map>().into()
    } else if ["Before", "After", "Wants"].contains(&name) {
        value.split_whitespace().collect::<Vec<_>>().into()
    } else {
        value.into()
    }
}
