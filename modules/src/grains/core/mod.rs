//! The core grains of a Linux host. They come from files, not programs, to keep `salt-call` quick.

mod distributions;
mod hardware;
mod names;
mod network;
mod os;
mod process;
mod resolver;
mod system;
mod virtualization;

use std::path::{Path, PathBuf};

use sylvite_common::config::MinionConfig;
use sylvite_common::{Map, VERSION, Value, map};

pub use names::host_name;

use crate::SALT_VERSION;

/// The grains that all minions of this host share. It blocks: usually for a millisecond or two, at worst on slow DNS.
pub fn core(config: &MinionConfig) -> Map {
    of_host(config.enable_fqdns_grains, config.opts.get("enable_gpu_grains").is_none_or(Value::is_truthy))
}

/// As [`core`], with or without the two kinds that are slow.
pub fn of_host(with_fqdns: bool, with_gpus: bool) -> Map {
    let root = Root(Path::new("/"));
    let interfaces = network::Interfaces::list();
    let reverse = if with_fqdns { interfaces.outward() } else { Vec::new() };
    let names = names::Lookups::start(root, &reverse);
    let mut grains = system::grains(root);
    grains.extend(os::grains(root, grains.get("cpuarch").and_then(Value::as_str).unwrap_or("")));
    grains.extend(hardware::grains(root));
    if with_gpus {
        grains.extend(hardware::gpus(root));
    }
    grains.extend(virtualization::grains(root, &grains));
    grains.extend(interfaces.grains());
    grains.extend(network::gateways(root));
    grains.extend(resolver::grains(root));
    grains.extend(process::grains(root));
    grains.extend(names.grains());
    // As in Salt, a name has no address of a version that the host has none of.
    for (own, named) in [("ipv4", "fqdn_ip4"), ("ipv6", "fqdn_ip6")] {
        if !grains.get(own).is_some_and(Value::is_truthy) {
            grains.insert(named.into(), Value::List(Vec::new()));
        }
    }
    grains.extend(of_release());
    grains
}

/// The grains that say which software answers.
pub fn of_release() -> Map {
    map! {
        "saltversion" => SALT_VERSION,
        "saltversioninfo" => numbered(SALT_VERSION),
        // That of the Python which this release of Salt comes with, since formulas branch on it.
        "pythonversion" => numbered("3.11.7.final.0"),
        "sylviteversion" => VERSION,
    }
}

/// The parts of a version, as numbers where they are numbers.
fn numbered(version: &str) -> Vec<Value> {
    version.split('.').map(|part| part.parse::<u64>().map_or_else(|_| part.into(), Value::from)).collect()
}

/// The file system that facts are read from. A file that is missing or forbidden means that the fact is not known.
#[derive(Clone, Copy)]
struct Root<'a>(&'a Path);

impl Root<'_> {
    fn path(self, path: &str) -> PathBuf {
        self.0.join(path.trim_start_matches('/'))
    }

    fn has(self, path: &str) -> bool {
        self.path(path).exists()
    }

    fn read(self, path: &str) -> Option<String> {
        let bytes = std::fs::read(self.path(path)).ok()?;
        Some(
            String::from_utf8_lossy(&bytes)
                .trim_matches(|c: char| c.is_whitespace() || "\0\u{feff}".contains(c))
                .into(),
        )
    }

    fn text(self, path: &str) -> String {
        self.read(path).unwrap_or_default()
    }

    /// The names in a folder, sorted.
    fn list(self, path: &str) -> Vec<String> {
        let entries = self.path(path).read_dir().into_iter().flatten().flatten();
        let mut names: Vec<String> = entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
        names.sort();
        names
    }

    fn program(self, name: &str) -> Option<PathBuf> {
        let folders = ["/usr/bin", "/usr/sbin", "/bin", "/sbin"];
        folders.iter().map(|folder| self.path(folder).join(name)).find(|path| path.is_file())
    }
}

/// Computes grains from made-up files.
#[cfg(test)]
fn from_files<T>(files: &[(&str, &str)], compute: impl FnOnce(Root) -> T) -> T {
    let folder = tempfile::tempdir().unwrap();
    let root = Root(folder.path());
    for (path, text) in files {
        std::fs::create_dir_all(root.path(path).parent().unwrap()).unwrap();
        std::fs::write(root.path(path), text).unwrap();
    }
    compute(root)
}

/// The named grains as one line, with `-` for each that is absent.
#[cfg(test)]
fn shown(grains: &Map, names: &str) -> String {
    names.split(' ').map(|name| grains.get(name).map_or("-".into(), Value::py_str)).collect::<Vec<_>>().join("|")
}
