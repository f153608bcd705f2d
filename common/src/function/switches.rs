//! `disable_modules` and `whitelist_modules`.

use crate::capability::Capabilities;
use crate::{Map, Value};

/// Salt's options name a module by its file, where that differs from the name that it answers to.
#[rustfmt::skip]
const FILES: [(&str, &str); 22] = [
    ("cmdmod", "cmd"), ("aptpkg", "pkg"), ("yumpkg", "pkg"), ("zypperpkg", "pkg"), ("apkpkg", "pkg"),
    ("systemd_service", "service"), ("debian_service", "service"), ("rh_service", "service"),
    ("gentoo_service", "service"), ("linux_service", "service"), ("useradd", "user"), ("groupadd", "group"),
    ("linux_shadow", "shadow"), ("linux_sysctl", "sysctl"), ("dockermod", "docker"), ("sysmod", "sys"),
    ("ini_manage", "ini"), ("localemod", "locale"), ("debconfmod", "debconf"), ("napalm_network", "net"),
    ("hosts", "host"), ("pip_state", "pip"),
];

/// Whether `disable_modules` takes a function or a state of this name away.
pub fn is_disabled(place: &dyn Capabilities, name: &str) -> bool {
    place.host().and_then(|host| lists(host.disabled(), name)).unwrap_or(false)
}

/// Whether `whitelist_modules` lets a job name this function. Functions may still call each other.
pub fn is_whitelisted(opts: &Map, name: &str) -> bool {
    lists(opts.get("whitelist_modules"), name).unwrap_or(true)
}

/// `None` if the option is not set.
fn lists(option: Option<&Value>, name: &str) -> Option<bool> {
    let written = option.filter(|it| it.is_truthy())?;
    let module = name.split('.').next().unwrap_or(name);
    let mut listed = written.as_list().unwrap_or(std::slice::from_ref(written)).iter().filter_map(Value::as_str);
    Some(listed.any(|it| it == name || it == module || FILES.contains(&(it, module))))
}
