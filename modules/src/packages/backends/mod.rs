//! What differs between package managers.

mod apk;
mod apt;
mod dnf;
mod dpkg;
mod rpm;
mod zypper;

use std::collections::BTreeMap;
use std::sync::Arc;

use sylvite_common::Value;
use sylvite_common::function::{Error, Result};
use sylvite_render::Place;

use super::database::{Database, Versions};
use super::options::Options;
use super::version::Scheme;
use crate::host::{grain, provider, which};

#[derive(Clone, Copy, PartialEq)]
pub enum Family {
    Apt,
    Dnf,
    Zypper,
    Apk,
}

/// Names have been through [`crate::host::operand`].
pub trait Backend {
    fn scheme(&self) -> Scheme;

    fn database(&self) -> Result<Arc<Database>>;

    /// Whether an installed package answers to this name besides its own.
    fn is_provided(&self, name: &str) -> Result<bool> {
        Ok(self.database()?.provided.contains(name))
    }

    /// Unless it `is_strict`, apt makes do with the old list of a repository that it cannot reach.
    fn refresh(&self, options: &Options, is_strict: bool) -> Result<Value>;

    /// The versions in the repositories, in any order.
    fn offers(&self, names: &[&str], options: &Options) -> Result<Versions>;

    /// The version of each that the manager would choose.
    fn candidates(&self, names: &[&str], options: &Options) -> Result<BTreeMap<String, String>> {
        let newest = |all: Vec<String>| all.into_iter().max_by(|a, b| self.scheme().compare(a, b));
        Ok(self.offers(names, options)?.into_iter().filter_map(|(name, all)| Some((name, newest(all)?))).collect())
    }

    fn upgrades(&self, is_full: bool, options: &Options) -> Result<BTreeMap<String, String>>;

    /// How the manager is asked for one version.
    fn exactly(&self, name: &str, version: &str) -> String {
        format!("{name}={version}")
    }

    fn act(&self, action: Action, operands: &[String], options: &Options) -> Result<()>;

    /// What [`Action::Autoremove`] would take.
    fn unneeded(&self) -> Result<Vec<String>> {
        Err(lacks("list unneeded packages"))
    }

    fn holds(&self) -> Result<Vec<String>>;

    /// The name and the version of a package's file.
    fn inspect(&self, file: &str) -> Result<(String, String)>;

    fn owner(&self, path: &str) -> Result<String>;

    fn files(&self, name: &str) -> Result<Vec<String>>;
}

#[derive(Clone, Copy, PartialEq)]
pub enum Action {
    Install,
    Downgrade,
    Reinstall,
    Remove,
    Purge,
    /// Of the operands, or of all without any. A full one may add and remove packages.
    Upgrade {
        is_full: bool,
    },
    Autoremove {
        purges: bool,
    },
    Hold,
    Unhold,
}

impl Family {
    pub fn of(place: &Place) -> Result<Self> {
        let name = provider(place, "pkg").unwrap_or_else(|| grain(place, "os_family"));
        Ok(match name.as_str() {
            "aptpkg" | "Debian" => Self::Apt,
            "yumpkg" | "RedHat" => Self::Dnf,
            "zypperpkg" | "zypper" | "Suse" => Self::Zypper,
            "apkpkg" | "apk" | "Alpine" => Self::Apk,
            _ => return Err(format!("The packages of '{name}' are not supported by Sylvite").into()),
        })
    }

    pub fn backend(self, place: &Place) -> Box<dyn Backend + '_> {
        match self {
            Self::Apt => Box::new(apt::Apt(place)),
            Self::Dnf => Box::new(dnf::Dnf(place)),
            Self::Zypper => Box::new(zypper::Zypper(place)),
            Self::Apk => Box::new(apk::Apk(place)),
        }
    }

    pub fn program(self) -> &'static str {
        match self {
            Self::Apt => "apt-get",
            Self::Dnf if which("dnf").is_none() && which("yum").is_some() => "yum",
            Self::Dnf => "dnf",
            Self::Zypper => "zypper",
            Self::Apk => "apk",
        }
    }

    /// With the others, zypper says that patches, a reboot or a restart are due, or that it skipped a repository.
    pub fn is_fine(self, status: i32) -> bool {
        status == 0 || (self == Self::Zypper && matches!(status, 100..=103 | 106))
    }

    pub fn file_ending(self) -> &'static str {
        match self {
            Self::Apt => ".deb",
            Self::Dnf | Self::Zypper => ".rpm",
            Self::Apk => ".apk",
        }
    }
}

fn lacks(what: &str) -> Error {
    Error::new(format!("Sylvite cannot {what} with this package manager"))
}

/// Those of the words that are switched on.
fn switches<const N: usize>(all: [(bool, &str); N]) -> impl Iterator<Item = String> {
    all.into_iter().filter(|it| it.0).map(|it| it.1.to_owned())
}

fn lines(text: &str) -> Vec<String> {
    text.lines().filter(|it| !it.is_empty()).map(String::from).collect()
}

fn grouped(pairs: impl IntoIterator<Item = (String, String)>) -> Versions {
    let mut all = Versions::new();
    pairs.into_iter().for_each(|(name, version)| all.entry(name).or_default().push(version));
    all
}
