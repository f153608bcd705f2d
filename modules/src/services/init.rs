//! What differs between init systems.

use std::collections::BTreeSet;
use std::path::Path;

use sylvite_common::function::{Error, Result};
use sylvite_render::Place;

use super::scripts::Scripts;
use super::systemd::{self, Systemd};
use crate::host::{grain, provider, which};

pub trait Init {
    /// `sig` is a pattern for the command line of a service whose script cannot tell whether it runs.
    fn look(&self, name: &str, sig: Option<&str>) -> Result<Service>;

    /// Returns whether it is done, and not only under way or put off.
    fn act(&self, service: &Service, verb: Verb, no_block: bool) -> Result<bool>;

    fn set_enabled(&self, service: &Service, is_enabled: bool) -> Result<()>;

    fn list(&self, which: Listing) -> Result<BTreeSet<String>>;

    fn systemd(&self) -> Option<&Systemd<'_>> {
        None
    }

    /// Looks at a service that is about to be changed, with its definition read anew if that has changed.
    fn prepare(&self, name: &str, sig: Option<&str>) -> Result<Service> {
        let service = self.look(name, sig)?;
        match self.systemd().filter(|_| service.is_stale) {
            Some(systemd) => systemd.reload().and_then(|()| self.look(name, sig)),
            None => Ok(service),
        }
    }
}

#[derive(Default)]
pub struct Service {
    /// The name that the init system goes by, if it was asked for by another.
    pub id: String,
    pub is_available: bool,
    pub is_running: bool,
    pub is_enabled: bool,
    /// Its files have changed since systemd read them.
    pub is_stale: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Verb {
    Start,
    Stop,
    Restart,
    Reload,
    ForceReload,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Listing {
    All,
    Enabled,
    Disabled,
    Static,
    Running,
}

impl Verb {
    pub fn word(self) -> &'static str {
        match self {
            Self::Start => "start",
            Self::Stop => "stop",
            Self::Restart => "restart",
            Self::Reload => "reload",
            Self::ForceReload => "force-reload",
        }
    }
}

pub fn of(place: &Place) -> Result<Box<dyn Init + '_>> {
    let is_openrc = || Path::new("/run/openrc").is_dir() || ["Alpine", "Gentoo"].contains(&&*grain(place, "os_family"));
    let detected = || match () {
        () if systemd::is_booted() => "systemd",
        () if is_openrc() => "gentoo_service",
        // In a container or a chroot, Debian's scripts work without an init system. Other families have only units.
        () if grain(place, "os_family") != "Debian" && which("systemctl").is_some() => "systemd",
        () => "debian_service",
    };
    Ok(match provider(place, "service").as_deref().unwrap_or_else(|| detected()) {
        "systemd" | "systemd_service" => Box::new(Systemd(place)),
        "gentoo_service" => Box::new(Scripts { place, is_openrc: true }),
        "debian_service" | "rh_service" | "linux_service" => Box::new(Scripts { place, is_openrc: false }),
        other => return Err(format!("The service provider '{other}' is not supported by Sylvite").into()),
    })
}

pub fn require_systemd(init: &dyn Init) -> Result<&Systemd<'_>> {
    init.systemd().ok_or_else(|| Error::new("It is not available on this minion, which does not run systemd"))
}
