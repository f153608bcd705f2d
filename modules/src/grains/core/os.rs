//! Which distribution this is.

use sylvite_common::{Map, Value, map};

use super::{Root, distributions, numbered};
use crate::shell_words;

pub fn grains(root: Root, cpu: &str) -> Map {
    let release = Assignments::new(&root.read("/etc/os-release").unwrap_or_else(|| root.text("/usr/lib/os-release")));
    let mut grains = lsb_grains(&Assignments::new(&root.text("/etc/lsb-release")), &release);
    let lsb = |name: &str| grains.get(name).and_then(Value::as_str).unwrap_or("").to_owned();
    let name = release.get("NAME").unwrap_or("Linux");
    let is_suse = release.get("CPE_NAME").is_some_and(|cpe| cpe.contains(":suse:") || cpe.contains(":opensuse:"));
    let os = if is_suse { "SUSE".into() } else { distributions::short_name(name) };
    let full_name = if name == "openSUSE Leap" { "Leap" } else { name };
    let ids = ["ID", "ID_LIKE"].into_iter().filter_map(|key| release.get(key)).flat_map(str::split_whitespace);
    let family = distributions::family(&os, ids);
    let version = version(root, name, lsb("lsb_distrib_release"));
    let codename = codename(&os, lsb("lsb_distrib_codename"), &release);
    if matches!(os.as_str(), "Rocky" | "AlmaLinux") {
        grains.insert("lsb_distrib_codename".into(), codename.as_str().into());
    }
    grains.extend(version_grains(&os, full_name, &version));
    grains.extend(map! {
        "os" => &os,
        "os_family" => family,
        "osfullname" => full_name,
        "osrelease" => version,
        "oscodename" => codename,
        "osarch" => if family == "Debian" { debian_architecture(root, cpu) } else { cpu },
    });
    grains
}

fn lsb_grains(lsb: &Assignments, release: &Assignments) -> Map {
    let found = match lsb.get("DISTRIB_ID") {
        Some(id) => [Some(id), lsb.get("DISTRIB_RELEASE"), lsb.get("DISTRIB_CODENAME"), lsb.get("DISTRIB_DESCRIPTION")],
        None => {
            let codename = release.get("VERSION_CODENAME").or(release.get("PRETTY_NAME"));
            [release.get("NAME"), release.get("VERSION_ID"), codename, None]
        }
    };
    let named = ["id", "release", "codename", "description"].into_iter().zip(found);
    named.filter_map(|(name, value)| Some((format!("lsb_distrib_{name}").into(), value?.into()))).collect()
}

fn version(root: Root, name: &str, stated: String) -> String {
    // CentOS Linux states only its major version in os-release, and Debian's testing suite none.
    let is_version = |word: &&str| word.starts_with(|c: char| c.is_ascii_digit());
    match name {
        "CentOS Linux" => root.text("/etc/centos-release").split(' ').find(is_version).map_or(stated, String::from),
        _ if stated.is_empty() => root.text("/etc/debian_version"),
        _ => stated,
    }
}

fn codename(os: &str, stated: String, release: &Assignments) -> String {
    let bracketed = |text: &str| Some(text.split_once('(')?.1.split_once(')')?.0.to_owned());
    match os {
        "Rocky" | "AlmaLinux" => bracketed(&stated).unwrap_or(stated),
        _ if stated.contains("Red Hat") => release.get("VERSION").and_then(bracketed).unwrap_or_default(),
        _ => stated,
    }
}

fn version_grains(os: &str, full_name: &str, version: &str) -> Map {
    let parts = numbered(version);
    let Some(major) = parts.first().filter(|_| !version.is_empty()) else { return Map::new() };
    let name = if matches!(os, "Debian" | "Raspbian") { os } else { full_name };
    let shown = if matches!(os, "Ubuntu" | "Pop") { version.into() } else { major.py_str() };
    let mut grains = map! { "osfinger" => format!("{name}-{shown}"), "osrelease_info" => parts.clone() };
    grains.extend(major.as_int().map(|_| ("osmajorrelease".into(), major.clone())));
    grains
}

fn debian_architecture<'a>(root: Root, cpu: &'a str) -> &'a str {
    let candidates = distributions::debian_architectures(cpu);
    // dpkg lists its own architecture first, but only once a foreign one has been added.
    let listed = root.text("/var/lib/dpkg/arch");
    let native = candidates.iter().find(|name| listed.lines().next() == Some(**name));
    let has_libc = |name: &&&str| root.has(&format!("/var/lib/dpkg/info/libc6:{name}.list"));
    native.or_else(|| candidates.iter().find(has_libc)).or(candidates.first()).copied().unwrap_or(cpu)
}

/// The `NAME=value` lines of a file that a shell could read.
struct Assignments(Vec<(String, String)>);

impl Assignments {
    fn new(text: &str) -> Self {
        let assignment = |line: &str| {
            let (name, value) = line.trim().split_once('=')?;
            Some((name.to_owned(), shell_words::split(value).ok()?.join(" ").trim().to_owned()))
        };
        Self(text.lines().filter_map(assignment).collect())
    }

    fn get(&self, name: &str) -> Option<&str> {
        self.0.iter().rfind(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }
}

#[cfg(test)]
#[path = "os_tests.rs"]
mod tests;
