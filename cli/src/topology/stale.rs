//! What an earlier render left that the file no longer describes.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::fs;
use std::path::Path;

use sylvite_common::files::FileError;
use sylvite_topology::file::{Node, Role, Topology};

use super::render::Folder;
use super::up::quoted;

/// Withdraws the acceptance of nodes that have left a master, and returns what remains for the user to do.
///
/// Nothing that holds a private key is deleted, since a mistyped id must not cost a node its identity.
pub fn sweep(topology: &Topology, dir: &Path) -> Result<Vec<String>, FileError> {
    let mut notes = Vec::new();
    for master in topology.nodes().iter().filter(|node| node.has(Role::Master)) {
        let folder = Folder::of(dir, master.id.as_str());
        for name in unwanted_keys(topology, master, &folder)? {
            let (path, id) = (folder.accepted().join(&name), name.to_string_lossy());
            fs::remove_file(&path).map_err(FileError::on("delete", &path))?;
            let (above, host, word) = (&master.id, &master.host, quoted(&id));
            notes.push(format!("{id} has left {above}, but {host} accepts it until `salt-key -d {word}` is run there"));
        }
    }
    let nodes: HashMap<_, _> = topology.nodes().iter().map(|node| (node.id.as_str(), node)).collect();
    for name in list(dir)? {
        let folder = Folder::of(dir, &name);
        let node = name.to_str().and_then(|name| nodes.get(name));
        let is_stale = |role: &Role| node.is_none_or(|node| !node.has(*role)) && folder.is_rendered(*role);
        let (id, path) = (name.display(), folder.path().display());
        notes.extend(Role::ALL.into_iter().find(is_stale).map(|role| match node {
            None => format!("{id} is not in the file: delete {path} once its host is retired and its key is deleted"),
            Some(_) => {
                let (config, keys) = (folder.config(role), folder.pki_dir(role));
                format!("{id} is no longer a {}: delete {} and {}", role.name(), config.display(), keys.display())
            }
        }));
    }
    Ok(notes)
}

/// The names of the keys that a master's folder accepts and should not.
pub fn unwanted_keys(topology: &Topology, master: &Node, folder: &Folder) -> Result<Vec<OsString>, FileError> {
    let wanted: HashSet<_> = topology.accepted_by(master).map(|node| node.id.as_str()).collect();
    let mut names = list(&folder.accepted())?;
    names.retain(|name| name.to_str().is_some_and(|name| !name.starts_with('.') && !wanted.contains(name)));
    Ok(names)
}

fn list(dir: &Path) -> Result<Vec<OsString>, FileError> {
    let names = fs::read_dir(dir).and_then(|entries| entries.map(|entry| Ok(entry?.file_name())).collect());
    let mut names: Vec<_> = names.map_err(FileError::on("list", dir))?;
    names.sort();
    Ok(names)
}
