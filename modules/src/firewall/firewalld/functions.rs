//! The functions of `firewalld`. Those that change something return `success`.

use sylvite_common::function::{Function, Result, Unsupported};
use sylvite_common::{Map, functions};
use sylvite_macros::{FromArgs, function};
use sylvite_render::Place;

use super::{Scope, Settings, forward, forward_fields, reload, zones};

pub const FUNCTIONS: &[Function] = functions![
    add_interface,
    add_masquerade,
    add_port,
    add_port_fwd,
    add_rich_rule,
    add_service,
    add_source,
    default_zone,
    delete_service,
    delete_zone,
    get_interfaces,
    get_masquerade,
    get_rich_rules,
    get_services,
    get_sources,
    get_zones,
    list_all,
    list_port_fwd,
    list_ports,
    list_services,
    list_zones,
    make_permanent,
    new_service,
    new_zone,
    reload_rules,
    remove_interface,
    remove_masquerade,
    remove_port,
    remove_port_fwd,
    remove_rich_rule,
    remove_service,
    remove_source,
    set_default_zone,
    version,
];

#[derive(FromArgs)]
struct Zone {
    /// By default the default zone.
    zone: Option<String>,
    /// False is about what is in effect. A permanent change takes effect at the next reload.
    #[default(true)]
    permanent: bool,
}

#[derive(FromArgs)]
struct Forwarded {
    zone: String,
    src: String,
    dest: String,
    #[default("tcp")]
    proto: String,
    #[default("")]
    dstaddr: String,
    #[default(true)]
    permanent: bool,
}

/// Returns the version of firewalld.
#[function("firewalld.version", example = "salt '*' firewalld.version", read_only)]
fn version(place: &Place) -> Result<String> {
    Scope::all(place, false).run("--version")
}

/// Puts the permanent settings into effect.
#[function("firewalld.reload_rules", example = "salt '*' firewalld.reload_rules")]
fn reload_rules(place: &Place) -> Result<String> {
    reload(place)
}

/// Makes the settings that are in effect the permanent ones.
#[function("firewalld.make_permanent", example = "salt '*' firewalld.make_permanent")]
fn make_permanent(place: &Place) -> Result<String> {
    Scope::all(place, false).run("--runtime-to-permanent")
}

/// Returns the name of the default zone.
#[function("firewalld.default_zone", example = "salt '*' firewalld.default_zone", read_only)]
fn default_zone(place: &Place) -> Result<String> {
    Scope::all(place, false).run("--get-default-zone")
}

/// Makes a zone the default.
#[function("firewalld.set_default_zone", example = "salt '*' firewalld.set_default_zone public")]
fn set_default_zone(place: &Place, zone: String) -> Result<String> {
    Scope::all(place, false).run(&format!("--set-default-zone={zone}"))
}

/// Returns the names of all zones.
#[function("firewalld.get_zones", example = "salt '*' firewalld.get_zones", read_only)]
fn get_zones(place: &Place, #[default(true)] permanent: bool) -> Result<Vec<String>> {
    Scope::all(place, permanent).words("--get-zones")
}

/// Returns the names of all services.
#[function("firewalld.get_services", example = "salt '*' firewalld.get_services", read_only)]
fn get_services(place: &Place, #[default(true)] permanent: bool) -> Result<Vec<String>> {
    Scope::all(place, permanent).words("--get-services")
}

/// Returns the settings of all zones.
#[function("firewalld.list_zones", example = "salt '*' firewalld.list_zones", read_only)]
fn list_zones(place: &Place, #[default(true)] permanent: bool) -> Result<Map> {
    settings(&Scope::all(place, permanent), "--list-all-zones")
}

/// Returns the settings of a zone.
#[function("firewalld.list_all", example = "salt '*' firewalld.list_all public", read_only)]
fn list_all(place: &Place, #[flatten(zone, permanent)] zone: Zone) -> Result<Map> {
    settings(&zone.scope(place), "--list-all")
}

/// Makes a zone, and with `restart` reloads.
#[function("firewalld.new_zone", example = "salt '*' firewalld.new_zone web")]
fn new_zone(place: &Place, zone: String, #[default(true)] restart: bool) -> Result<String> {
    define(place, &format!("--new-zone={zone}"), restart)
}

/// Removes a zone, and with `restart` reloads.
#[function("firewalld.delete_zone", example = "salt '*' firewalld.delete_zone web")]
fn delete_zone(place: &Place, zone: String, #[default(true)] restart: bool) -> Result<String> {
    define(place, &format!("--delete-zone={zone}"), restart)
}

/// Makes a service, and with `restart` reloads.
#[function("firewalld.new_service", example = "salt '*' firewalld.new_service web")]
fn new_service(place: &Place, name: String, #[default(true)] restart: bool) -> Result<String> {
    define(place, &format!("--new-service={name}"), restart)
}

/// Removes a service, and with `restart` reloads.
#[function("firewalld.delete_service", example = "salt '*' firewalld.delete_service web")]
fn delete_service(place: &Place, name: String, #[default(true)] restart: bool) -> Result<String> {
    define(place, &format!("--delete-service={name}"), restart)
}

/// Returns a zone's services.
#[function("firewalld.list_services", example = "salt '*' firewalld.list_services public", read_only)]
fn list_services(place: &Place, #[flatten(zone, permanent)] zone: Zone) -> Result<Vec<String>> {
    zone.scope(place).words("--list-services")
}

/// Returns a zone's open ports.
#[function("firewalld.list_ports", example = "salt '*' firewalld.list_ports public", read_only)]
fn list_ports(place: &Place, #[flatten(zone, permanent)] zone: Zone) -> Result<Vec<String>> {
    zone.scope(place).words("--list-ports")
}

/// Returns a zone's interfaces.
#[function("firewalld.get_interfaces", example = "salt '*' firewalld.get_interfaces public", read_only)]
fn get_interfaces(place: &Place, #[flatten(zone, permanent)] zone: Zone) -> Result<Vec<String>> {
    zone.scope(place).words("--list-interfaces")
}

/// Returns a zone's sources.
#[function("firewalld.get_sources", example = "salt '*' firewalld.get_sources public", read_only)]
fn get_sources(place: &Place, #[flatten(zone, permanent)] zone: Zone) -> Result<Vec<String>> {
    zone.scope(place).words("--list-sources")
}

/// Returns a zone's rich rules.
#[function("firewalld.get_rich_rules", example = "salt '*' firewalld.get_rich_rules public", read_only)]
fn get_rich_rules(place: &Place, #[flatten(zone, permanent)] zone: Zone) -> Result<Vec<String>> {
    zone.scope(place).lines("--list-rich-rules")
}

/// Returns the ports that a zone forwards.
#[function("firewalld.list_port_fwd", example = "salt '*' firewalld.list_port_fwd public", read_only)]
fn list_port_fwd(place: &Place, #[flatten(zone, permanent)] zone: Zone) -> Result<Vec<Map>> {
    Ok(zone.scope(place).lines("--list-forward-ports")?.iter().map(|it| forward_fields(it)).collect())
}

/// Returns whether a zone masquerades.
#[function("firewalld.get_masquerade", example = "salt '*' firewalld.get_masquerade public", read_only)]
fn get_masquerade(place: &Place, #[flatten(zone, permanent)] zone: Zone) -> Result<bool> {
    zone.scope(place).ask("--query-masquerade")
}

/// Adds a service to a zone.
#[function("firewalld.add_service", example = "salt '*' firewalld.add_service ssh")]
fn add_service(place: &Place, service: String, #[flatten(zone, permanent)] zone: Zone) -> Result<String> {
    zone.scope(place).run(&format!("--add-service={service}"))
}

/// Adds masquerading to a zone.
#[function("firewalld.add_masquerade", example = "salt '*' firewalld.add_masquerade public")]
fn add_masquerade(place: &Place, #[flatten(zone, permanent)] zone: Zone) -> Result<String> {
    zone.scope(place).run("--add-masquerade")
}

/// Adds a port to a zone.
#[function("firewalld.add_port", example = "salt '*' firewalld.add_port public 443/tcp")]
fn add_port(
    place: &Place,
    zone: String,
    port: String,
    #[default(true)] permanent: bool,
    _force_masquerade: Option<Unsupported>,
) -> Result<String> {
    Scope::zone(place, Some(&zone), permanent).run(&format!("--add-port={port}"))
}

/// Adds an interface to a zone.
#[function("firewalld.add_interface", example = "salt '*' firewalld.add_interface public eth0")]
fn add_interface(place: &Place, zone: String, interface: String, #[default(true)] permanent: bool) -> Result<String> {
    Scope::zone(place, Some(&zone), permanent).run(&format!("--add-interface={interface}"))
}

/// Adds a source to a zone.
#[function("firewalld.add_source", example = "salt '*' firewalld.add_source public 192.0.2.0/24")]
fn add_source(place: &Place, zone: String, source: String, #[default(true)] permanent: bool) -> Result<String> {
    Scope::zone(place, Some(&zone), permanent).run(&format!("--add-source={source}"))
}

/// Adds a rich rule to a zone.
#[function(
    "firewalld.add_rich_rule",
    example = "salt '*' firewalld.add_rich_rule public 'rule service name=ssh accept'"
)]
fn add_rich_rule(place: &Place, zone: String, rule: String, #[default(true)] permanent: bool) -> Result<String> {
    Scope::zone(place, Some(&zone), permanent).run(&format!("--add-rich-rule={rule}"))
}

/// Adds a forwarded port to a zone.
#[function("firewalld.add_port_fwd", example = "salt '*' firewalld.add_port_fwd public 80 8080")]
fn add_port_fwd(
    place: &Place,
    #[flatten(zone, src, dest, proto, dstaddr, permanent)] port: Forwarded,
) -> Result<String> {
    port.edit(place, "add")
}

/// Removes a service from a zone.
#[function("firewalld.remove_service", example = "salt '*' firewalld.remove_service ssh")]
fn remove_service(place: &Place, service: String, #[flatten(zone, permanent)] zone: Zone) -> Result<String> {
    zone.scope(place).run(&format!("--remove-service={service}"))
}

/// Removes masquerading from a zone.
#[function("firewalld.remove_masquerade", example = "salt '*' firewalld.remove_masquerade public")]
fn remove_masquerade(place: &Place, #[flatten(zone, permanent)] zone: Zone) -> Result<String> {
    zone.scope(place).run("--remove-masquerade")
}

/// Removes a port from a zone.
#[function("firewalld.remove_port", example = "salt '*' firewalld.remove_port public 443/tcp")]
fn remove_port(place: &Place, zone: String, port: String, #[default(true)] permanent: bool) -> Result<String> {
    Scope::zone(place, Some(&zone), permanent).run(&format!("--remove-port={port}"))
}

/// Removes an interface from a zone.
#[function("firewalld.remove_interface", example = "salt '*' firewalld.remove_interface public eth0")]
fn remove_interface(
    place: &Place,
    zone: String,
    interface: String,
    #[default(true)] permanent: bool,
) -> Result<String> {
    Scope::zone(place, Some(&zone), permanent).run(&format!("--remove-interface={interface}"))
}

/// Removes a source from a zone.
#[function("firewalld.remove_source", example = "salt '*' firewalld.remove_source public 192.0.2.0/24")]
fn remove_source(place: &Place, zone: String, source: String, #[default(true)] permanent: bool) -> Result<String> {
    Scope::zone(place, Some(&zone), permanent).run(&format!("--remove-source={source}"))
}

/// Removes a rich rule from a zone.
#[function(
    "firewalld.remove_rich_rule",
    example = "salt '*' firewalld.remove_rich_rule public 'rule service name=ssh accept'"
)]
fn remove_rich_rule(place: &Place, zone: String, rule: String, #[default(true)] permanent: bool) -> Result<String> {
    Scope::zone(place, Some(&zone), permanent).run(&format!("--remove-rich-rule={rule}"))
}

/// Removes a forwarded port from a zone.
#[function("firewalld.remove_port_fwd", example = "salt '*' firewalld.remove_port_fwd public 80 8080")]
fn remove_port_fwd(
    place: &Place,
    #[flatten(zone, src, dest, proto, dstaddr, permanent)] port: Forwarded,
) -> Result<String> {
    port.edit(place, "remove")
}

impl Zone {
    fn scope(&self, place: &Place) -> Scope {
        Scope::zone(place, self.zone.as_deref(), self.permanent)
    }
}

impl Forwarded {
    fn edit(&self, place: &Place, verb: &str) -> Result<String> {
        let port = forward([&self.src, &self.dest, &self.proto, &self.dstaddr]);
        Scope::zone(place, Some(&self.zone), self.permanent).run(&format!("--{verb}-forward-port={port}"))
    }
}

fn define(place: &Place, option: &str, reloads: bool) -> Result<String> {
    Scope::all(place, true).run(option).and_then(|said| if reloads { reload(place) } else { Ok(said) })
}

fn settings(scope: &Scope, option: &str) -> Result<Map> {
    let fields =
        |settings: Settings| settings.into_iter().map(|(key, lines)| (key.into(), lines.into())).collect::<Map>();
    Ok(zones(&scope.run(option)?)
        .into_iter()
        .map(|(title, settings)| (title.into(), fields(settings).into()))
        .collect())
}
