//! The functions of `service`.

use sylvite_common::function::{Function, Result, Unsupported};
use sylvite_common::glob::Glob;
use sylvite_common::{Map, Value, functions};
use sylvite_macros::{FromArgs, function};
use sylvite_render::Place;

use super::init::{self, Init, Listing, Service, Verb, require_systemd};

pub const FUNCTIONS: &[Function] = functions![
    start,
    stop,
    restart,
    reload,
    force_reload,
    status,
    enable,
    disable,
    enabled,
    disabled,
    available,
    missing,
    mask,
    unmask,
    masked,
    get_all,
    get_enabled,
    get_disabled,
    get_static,
    get_running,
    show,
    systemctl_reload,
];

#[derive(FromArgs)]
struct Order {
    name: String,
    /// systemd: do not wait until it is done.
    #[default(false)]
    no_block: bool,
    /// systemd: unmask it first.
    #[default(false)]
    unmask: bool,
    /// systemd: lift a mask that lasts until the next boot first.
    #[default(false)]
    unmask_runtime: bool,
}

impl Order {
    fn prepare(&self, init: &dyn Init) -> Result<Service> {
        for (runtime, _) in [(false, self.unmask), (true, self.unmask_runtime)].into_iter().filter(|it| it.1) {
            init.systemd().map(|it| it.set_masked(&self.name, runtime, false)).transpose()?;
        }
        init.prepare(&self.name, None)
    }
}

macro_rules! acting {
    ($($(#[$doc:meta])* $function:ident, $name:literal, $example:literal, $verb:ident;)*) => {$(
        $(#[$doc])*
        #[function($name, example = $example)]
        fn $function(place: &Place, #[flatten(name, no_block, unmask, unmask_runtime)] order: Order) -> Result<bool> {
            let init = init::of(place)?;
            init.act(&order.prepare(&*init)?, Verb::$verb, order.no_block).map(|_| true)
        }
    )*};
}

acting! {
    /// Starts a service.
    start, "service.start", "salt '*' service.start nginx", Start;
    /// Stops a service. The minion's own stops when the job has returned.
    stop, "service.stop", "salt '*' service.stop nginx", Stop;
    /// Restarts a service. The minion's own restarts when the job has returned.
    restart, "service.restart", "salt '*' service.restart nginx", Restart;
    /// Has a service read its configuration again.
    reload, "service.reload", "salt '*' service.reload nginx", Reload;
    /// Reloads a service, or restarts one that cannot reload.
    force_reload, "service.force_reload", "salt '*' service.force_reload nginx", ForceReload;
}

macro_rules! listing {
    ($($(#[$doc:meta])* $function:ident, $name:literal, $example:literal, $which:ident;)*) => {$(
        $(#[$doc])*
        #[function($name, example = $example, read_only)]
        fn $function(place: &Place, _root: Unsupported) -> Result<Vec<String>> {
            init::of(place)?.list(Listing::$which).map(Vec::from_iter)
        }
    )*};
}

listing! {
    /// Returns the names of all services.
    get_all, "service.get_all", "salt '*' service.get_all", All;
    /// Returns the services that start at boot.
    get_enabled, "service.get_enabled", "salt '*' service.get_enabled", Enabled;
    /// Returns the services that could start at boot, and do not.
    get_disabled, "service.get_disabled", "salt '*' service.get_disabled", Disabled;
    /// Returns the units of systemd that can be neither enabled nor disabled.
    get_static, "service.get_static", "salt '*' service.get_static", Static;
    /// Returns the units of systemd that run.
    get_running, "service.get_running", "salt '*' service.get_running", Running;
}

/// Returns whether a service runs. For a glob, it returns a map.
#[function("service.status", example = "salt '*' service.status nginx", read_only)]
fn status(
    place: &Place,
    name: String,
    /// Without systemd: a regular expression for the command line of its process, to go by in the place of its script.
    sig: Option<String>,
) -> Result<Value> {
    let (init, glob) = (init::of(place)?, Glob::new(&name));
    let is_running = |name: &str| init.look(name, sig.as_deref()).map(|it| Value::from(it.is_running));
    if glob.is_literal() {
        return is_running(&name);
    }
    let names = init.list(Listing::All)?.into_iter().filter(|it| glob.matches(it));
    names.map(|it| Ok((it.as_str().into(), is_running(&it)?))).collect::<Result<Map>>().map(Value::from)
}

/// Has a service start at boot.
#[function("service.enable", example = "salt '*' service.enable nginx")]
fn enable(place: &Place, #[flatten(name, no_block, unmask, unmask_runtime)] order: Order) -> Result<bool> {
    let init = init::of(place)?;
    init.set_enabled(&order.prepare(&*init)?, true).map(|()| true)
}

/// Keeps a service from starting at boot.
#[function("service.disable", example = "salt '*' service.disable nginx")]
fn disable(place: &Place, #[flatten(name, no_block)] order: Order) -> Result<bool> {
    let init = init::of(place)?;
    init.set_enabled(&order.prepare(&*init)?, false).map(|()| true)
}

/// Returns whether a service starts at boot.
#[function("service.enabled", example = "salt '*' service.enabled nginx", read_only)]
fn enabled(place: &Place, name: String) -> Result<bool> {
    Ok(init::of(place)?.look(&name, None)?.is_enabled)
}

/// Returns whether a service does not start at boot.
#[function("service.disabled", example = "salt '*' service.disabled nginx", read_only)]
fn disabled(place: &Place, name: String) -> Result<bool> {
    enabled(place, name).map(|it| !it)
}

/// Returns whether there is such a service.
#[function("service.available", example = "salt '*' service.available nginx", read_only)]
fn available(place: &Place, name: String) -> Result<bool> {
    init::of(place)?.look(&name, None).map(|it| it.is_available || it.is_stale)
}

/// Returns whether there is no such service.
#[function("service.missing", example = "salt '*' service.missing nginx", read_only)]
fn missing(place: &Place, name: String) -> Result<bool> {
    available(place, name).map(|it| !it)
}

/// Keeps a unit of systemd from being started at all; with `runtime`, until the next boot.
#[function("service.mask", example = "salt '*' service.mask nginx")]
fn mask(place: &Place, name: String, #[default(false)] runtime: bool) -> Result<bool> {
    require_systemd(&*init::of(place)?)?.set_masked(&name, runtime, true).map(|()| true)
}

/// Lets a masked unit of systemd be started again.
#[function("service.unmask", example = "salt '*' service.unmask nginx")]
fn unmask(place: &Place, name: String, #[default(false)] runtime: bool) -> Result<bool> {
    require_systemd(&*init::of(place)?)?.set_masked(&name, runtime, false).map(|()| true)
}

/// Returns whether a unit of systemd is masked.
#[function("service.masked", example = "salt '*' service.masked nginx", read_only)]
fn masked(place: &Place, name: String, #[default(false)] runtime: bool) -> Result<bool> {
    require_systemd(&*init::of(place)?)?.is_masked(&name, runtime)
}

/// Returns the properties of a unit of systemd.
#[function("service.show", example = "salt '*' service.show nginx", read_only)]
fn show(place: &Place, name: String) -> Result<Map> {
    require_systemd(&*init::of(place)?)?.show(&name)
}

/// Has systemd read all unit files again.
#[function("service.systemctl_reload", example = "salt '*' service.systemctl_reload")]
fn systemctl_reload(place: &Place) -> Result<bool> {
    require_systemd(&*init::of(place)?)?.reload().map(|()| true)
}
