//! The functions of `pkg` that install, remove and upgrade.

use sylvite_common::function::{Error, Function, Result};
use sylvite_common::{Map, Value, functions};
use sylvite_macros::{FromArgs, function};
use sylvite_render::Place;

use super::backends::Action;
use super::debconf;
use super::manager::Manager;
use super::options::Options;
use super::wanted::Wanted;

pub const FUNCTIONS: &[Function] = functions![refresh_db, install, remove, purge, upgrade, autoremove];

#[derive(FromArgs)]
struct Names {
    /// One package, or several between commas.
    name: Option<String>,
    /// A list of names, or of maps from a name to its version.
    pkgs: Option<Vec<Wanted>>,
    /// For `name`: an exact version, a glob, or conditions such as `>=1.2, <2`.
    version: Option<String>,
}

impl Names {
    fn wanted(self, manager: &Manager) -> Result<Vec<Wanted>> {
        manager.named(Wanted::all(self.name.as_deref(), self.version.as_deref(), self.pkgs)?)
    }
}

/// Fetches the repositories' lists of packages.
#[function("pkg.refresh_db", example = "salt '*' pkg.refresh_db")]
fn refresh_db(
    place: &Place,
    #[flatten(cache_valid_time)] options: Options,
    /// apt: fail if a repository cannot be reached.
    #[default(false)]
    failhard: bool,
) -> Result<Value> {
    Manager::plain(place)?.backend.refresh(&options, failhard)
}

/// Installs or upgrades packages, and returns the `old` and `new` version of each that changed.
#[function("pkg.install", example = "salt '*' pkg.install nginx")]
fn install(
    place: &Place,
    #[flatten(name)] names: Names,
    #[default(false)] refresh: bool,
    #[flatten(fromrepo, skip_verify)] options: Options,
    /// A file of answers to load into debconf first.
    debconf: Option<String>,
    /// A list of maps from a name to the URL or path of its file.
    #[named]
    sources: Option<Vec<Wanted>>,
    #[named]
    #[default(false)]
    reinstall: bool,
    #[named]
    #[default("base")]
    saltenv: String,
) -> Result<Map> {
    let (manager, sources) = (Manager::new(place, options)?, sources.unwrap_or_default());
    if !sources.is_empty() && names.pkgs.as_ref().is_some_and(|it| !it.is_empty()) {
        return Err(Error::Invocation("Only one of \"pkgs\" and \"sources\" is permitted.".into()));
    }
    let wanted = names.wanted(&manager)?;
    if refresh {
        manager.refresh()?;
    }
    debconf.map(|it| debconf::set_file(place, it, saltenv.clone())).transpose()?;
    let targets = match sources.is_empty() {
        true => manager.resolve(&wanted)?,
        false => sources.iter().map(|it| manager.fetch(it, &saltenv)).collect::<Result<_>>()?,
    };
    manager.install(&targets, reinstall)?.into_result()
}

/// Removes packages, and returns the `old` and `new` version of each that changed.
#[function("pkg.remove", example = "salt '*' pkg.remove nginx")]
fn remove(place: &Place, #[flatten(name, pkgs)] names: Names, #[flatten] options: Options) -> Result<Map> {
    let manager = Manager::new(place, options)?;
    manager.remove(&names.wanted(&manager)?, false)?.into_result()
}

/// Removes packages with their configuration.
#[function("pkg.purge", example = "salt '*' pkg.purge nginx")]
fn purge(place: &Place, #[flatten(name, pkgs)] names: Names, #[flatten] options: Options) -> Result<Map> {
    let manager = Manager::new(place, options)?;
    manager.remove(&names.wanted(&manager)?, true)?.into_result()
}

/// Upgrades all packages, or the named ones, and returns the `old` and `new` version of each that changed.
#[function("pkg.upgrade", example = "salt '*' pkg.upgrade")]
fn upgrade(
    place: &Place,
    #[default(true)] refresh: bool,
    /// apt and zypper: add and remove packages where an upgrade needs it.
    #[default(false)]
    dist_upgrade: bool,
    #[named] name: Option<String>,
    #[named] pkgs: Option<Vec<Wanted>>,
    #[flatten] options: Options,
    /// Another name for `downloadonly`.
    #[named]
    #[default(false)]
    download_only: bool,
) -> Result<Map> {
    let manager = Manager::new(place, Options { downloadonly: download_only || options.downloadonly, ..options })?;
    let names: Vec<_> = Names { name, pkgs, version: None }.wanted(&manager)?.into_iter().map(|it| it.name).collect();
    if refresh {
        manager.refresh()?;
    }
    manager.act("upgrading", Action::Upgrade { is_full: dist_upgrade }, &names)?.into_result()
}

/// Removes the packages that were installed for others and are no longer needed.
#[function("pkg.autoremove", example = "salt '*' pkg.autoremove list_only=True")]
fn autoremove(place: &Place, #[default(false)] list_only: bool, #[default(false)] purge: bool) -> Result<Value> {
    let manager = Manager::plain(place)?;
    if list_only {
        let mut names = manager.backend.unneeded()?;
        names.sort();
        return Ok(names.into());
    }
    manager.act("removing", Action::Autoremove { purges: purge }, &[])?.into_result().map(Value::from)
}
