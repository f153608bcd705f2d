//! The scripts in /etc/init.d, under SysV's tools or OpenRC's.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use sylvite_common::function::Result;
use sylvite_render::Place;

use super::init::{Init, Listing, Service, Verb};
use super::own;
use crate::file::pattern::{Flags, Pattern};
use crate::host::{Tool, file_name, which};

const FOLDER: &str = "/etc/init.d";

pub struct Scripts<'a> {
    pub place: &'a Place,
    pub is_openrc: bool,
}

pub fn exists(name: &str) -> bool {
    which(&format!("{FOLDER}/{name}")).is_some()
}

pub fn all() -> BTreeSet<String> {
    names_in(FOLDER).filter(|it| exists(it)).collect()
}

/// Whether it is started on the way to any of the usual runlevels. systemd does not read the one for booting.
pub fn is_linked(name: &str) -> bool {
    let levels = ["S", "2", "3", "4", "5"].into_iter().skip(super::systemd::is_booted().into());
    let mut links = levels.flat_map(|level| names_in(&format!("/etc/rc{level}.d")));
    links.any(|it| it.starts_with('S') && it.get(3..) == Some(name))
}

fn names_in(folder: &str) -> impl Iterator<Item = String> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().filter_map(|it| it.file_name().into_string().ok())
}

/// OpenRC's runlevels that have it.
fn levels(name: &str) -> Vec<String> {
    names_in("/etc/runlevels").filter(|level| Path::new("/etc/runlevels").join(level).join(name).is_symlink()).collect()
}

fn has_process(sig: &str) -> Result<bool> {
    let pattern = Pattern::new(sig, Flags::NONE)?;
    // The command line of `salt-call` may hold the pattern itself.
    for pid in names_in("/proc").filter(|it| it.parse::<u32>().is_ok_and(|pid| pid != std::process::id())) {
        let line = fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default();
        if !line.is_empty() && pattern.is_in(String::from_utf8_lossy(&line).replace('\0', " ").trim_end())? {
            return Ok(true);
        }
    }
    Ok(false)
}

impl Scripts<'_> {
    /// The wrappers give a script a clean environment.
    fn command(&self, name: &str, verb: &str) -> Vec<String> {
        match which(if self.is_openrc { "rc-service" } else { "service" }) {
            Some(wrapper) => vec![wrapper, name.into(), verb.into()],
            None => vec![format!("{FOLDER}/{name}"), verb.into()],
        }
    }

    fn tool(&self, name: &str, verb: &str) -> Tool {
        let words = self.command(name, verb);
        Tool::new(&words[0]).args(&words[1..])
    }

    fn is_own(&self, name: &str) -> bool {
        name == "salt-minion" && exists(name) && own::is_minion(self.place)
    }

    fn is_enabled(&self, name: &str) -> bool {
        if self.is_openrc { !levels(name).is_empty() } else { is_linked(name) }
    }

    fn is_running(&self, name: &str) -> Result<bool> {
        let is_to_stop = own::is_to_stop() && self.is_own(name);
        Ok(exists(name) && !is_to_stop && self.tool(name, "status").output(self.place)?.code == 0)
    }
}

impl Init for Scripts<'_> {
    fn look(&self, name: &str, sig: Option<&str>) -> Result<Service> {
        let name = file_name(name)?;
        let is_running = sig.filter(|it| !it.is_empty()).map_or_else(|| self.is_running(name), has_process)?;
        let (is_available, is_enabled) = (exists(name), self.is_enabled(name));
        Ok(Service { id: name.into(), is_available, is_running, is_enabled, is_stale: false })
    }

    fn act(&self, service: &Service, verb: Verb, _: bool) -> Result<bool> {
        let word = |verb: Verb| if self.is_openrc && verb == Verb::ForceReload { "restart" } else { verb.word() };
        if self.is_own(&service.id) && own::put_off(self.place, verb, |verb| self.command(&service.id, word(verb)))? {
            return Ok(false);
        }
        // OpenRC will not start a service that has crashed, and cannot always stop it.
        if self.is_openrc && verb == Verb::Start && !service.is_running {
            self.tool(&service.id, "stop").output(self.place)?;
            self.tool(&service.id, "zap").output(self.place)?;
        }
        self.tool(&service.id, word(verb)).run(self.place).map(|_| true)
    }

    fn set_enabled(&self, service: &Service, is_enabled: bool) -> Result<()> {
        let (name, run) = (service.id.as_str(), |tool: Tool| tool.run(self.place).map(drop));
        if self.is_openrc {
            match (is_enabled, service.is_enabled) {
                (true, false) => run(Tool::new("rc-update").args(["add", name, "default"])),
                (false, true) => run(Tool::new("rc-update").args(["del", name]).args(levels(name))),
                _ => Ok(()),
            }
        } else if which("update-rc.d").is_some() {
            // It can only switch links that exist.
            run(Tool::new("update-rc.d").args([name, "defaults"]))?;
            run(Tool::new("update-rc.d").args([name, if is_enabled { "enable" } else { "disable" }]))
        } else {
            run(Tool::new("chkconfig").args([name, if is_enabled { "on" } else { "off" }]))
        }
    }

    fn list(&self, which: Listing) -> Result<BTreeSet<String>> {
        let is_listed = |name: &str| match which {
            Listing::All => Ok(true),
            Listing::Enabled | Listing::Disabled => Ok(self.is_enabled(name) == (which == Listing::Enabled)),
            Listing::Static => Ok(false),
            // Scripts such as `halt` act whatever they are asked.
            Listing::Running => Err("Sylvite can list the running services only under systemd".into()),
        };
        all().into_iter().filter_map(|name| is_listed(&name).map(|it| it.then_some(name)).transpose()).collect()
    }
}
