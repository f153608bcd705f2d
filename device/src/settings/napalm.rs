//! Salt's `napalm` and `junos` pillars, as our own options.

use sylvite_common::{Map, Value};

use super::{Settings, wrong};
use crate::Result;

/// NAPALM's driver, with the proxytype and the profile that stand in for it.
const DRIVERS: &[(&str, &str, Option<&str>)] = &[
    ("junos", "netconf", Some("junos")),
    ("ios", "ssh", Some("iosxe")),
    ("eos", "ssh", Some("eos")),
    ("iosxr_netconf", "netconf", Some("openconfig")),
    ("iosxr", "ssh", None),
    ("nxos", "ssh", None),
    ("nxos_ssh", "ssh", None),
];

/// Our option, then Salt's names for it.
const RENAMED: &[(&str, &[&str])] = &[
    ("host", &["hostname", "fqdn", "ip"]),
    ("username", &["user"]),
    ("password", &["passwd", "pass"]),
    ("enable_password", &["secret"]),
    ("key_file", &["ssh_private_key_file"]),
];

/// They tune Python libraries, or ask for what is always done: facts are gathered.
const NEEDLESS: &[&str] =
    &["multiprocessing", "use_keys", "gather_facts", "normalize", "huge_tree", "auto_probe", "attempts"];

pub(super) fn translate(settings: &mut Settings) -> Result<()> {
    let driver: String = match settings.proxytype.as_str() {
        "junos" => "junos".into(),
        "napalm" => {
            settings.take("driver")?.or(settings.take("os")?).ok_or_else(|| wrong("driver", "it is required"))?
        }
        _ => return Ok(()),
    };
    let extra: Map = match settings.take_value("optional_args") {
        Some(Value::Map(map)) => *map,
        Some(_) => return Err(wrong("optional_args", "expected a map")),
        None => Map::new(),
    };
    extra.into_iter().for_each(|(name, value)| _ = settings.options.entry(name).or_insert(value));
    for (ours, theirs) in RENAMED.iter().flat_map(|(ours, theirs)| theirs.iter().map(move |name| (ours, name))) {
        if let Some(value) = settings.take_value(theirs) {
            settings.options.entry((*ours).into()).or_insert(value);
        }
    }
    NEEDLESS.iter().chain(&["ssh_strict"]).for_each(|name| _ = settings.take_value(name));
    if settings.take_value("mode").is_some() {
        return Err(wrong("mode", "for a console, use `proxytype: serial` with a console profile"));
    }

    let (_, proxytype, profile) = DRIVERS.iter().find(|(name, ..)| *name == driver).unwrap_or(&("", "ssh", None));
    if !settings.options.contains_key("profile") {
        let lacking = || wrong("driver", format!("no profile ships for `{driver}`, so name one of yours as `profile`"));
        settings.options.insert("profile".into(), profile.ok_or_else(lacking)?.into());
    }
    // NAPALM reaches Junos through the SSH port, where the `junos` proxy uses NETCONF's own.
    if settings.proxytype == "napalm" && driver == "junos" {
        settings.options.entry("port".into()).or_insert(22.into());
    }
    (settings.proxytype, settings.napalm_driver) = ((*proxytype).into(), Some(driver));
    Ok(())
}
