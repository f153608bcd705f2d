//! The keys with which a host or a user proves who it is.

use std::path::{Path, PathBuf};

use sylvite_common::function::{Function, Result};
use sylvite_common::{Map, Value, functions};
use sylvite_macros::function;
use sylvite_render::Place;

use crate::accounts::{names_in, user};
use crate::file::spot::Failing;
use crate::system::config;

pub const FUNCTIONS: &[Function] = functions![host_keys, user_keys];

const USUAL: [&str; 4] = ["id_rsa", "id_dsa", "id_ecdsa", "id_ed25519"];

/// Returns the host's own keys, by type. The private ones are among them unless `private` is False.
#[function("ssh.host_keys", example = "salt '*' ssh.host_keys private=False", read_only)]
fn host_keys(
    _place: &Place,
    keydir: Option<PathBuf>,
    #[default(true)] private: bool,
    #[default(true)] certs: bool,
) -> Result<Map> {
    let (folder, mut keys) = (keydir.unwrap_or("/etc/ssh".into()), Map::new());
    for entry in folder.read_dir().or_cannot("list", &folder)?.flatten() {
        let name = entry.file_name().to_string_lossy().into_owned();
        let Some((kind, ending)) = name.strip_prefix("ssh_host_").and_then(|it| it.rsplit_once("_key")) else {
            continue;
        };
        if ending == ".pub" || (ending.is_empty() && private) || (ending == "-cert.pub" && certs) {
            keys.insert(format!("{kind}{ending}").into(), text_of(&entry.path()).into());
        }
    }
    Ok(keys)
}

/// Returns the keys in users' `.ssh` folders, by user. The private ones are among them unless `prvfile` is False.
#[function("ssh.user_keys", example = "salt '*' ssh.user_keys ann prvfile=False", read_only)]
fn user_keys(
    place: &Place,
    /// One, a list, or by default all.
    user: Option<Vec<String>>,
    /// A file in place of the usual ones, or False for none.
    pubfile: Option<Value>,
    prvfile: Option<Value>,
) -> Result<Map> {
    let files = [(pubfile, ".pub"), (prvfile, "")].map(|(given, ending)| match given {
        Some(Value::Bool(false)) => Vec::new(),
        Some(Value::Str(name)) if !name.is_empty() => vec![name],
        _ => USUAL.map(|name| format!("{name}{ending}")).into(),
    });
    let mut all = Map::new();
    for name in user.map_or_else(|| names_in(place, "passwd"), Ok)? {
        let Some(folder) = user::find(&name)?.map(|it| it.dir.join(".ssh")) else { continue };
        let key = |file: &String| {
            let title = file.rsplit('/').next().filter(|_| file.starts_with('/')).unwrap_or(file);
            Some(text_of(&folder.join(file))).filter(|it| !it.is_empty()).map(|text| (title.into(), text.into()))
        };
        let keys: Map = files.iter().flatten().filter_map(key).collect();
        all.extend((!keys.is_empty()).then(|| (name.into(), keys.into())));
    }
    Ok(all)
}

/// Empty if it cannot be read.
fn text_of(path: &Path) -> String {
    config::read(path).unwrap_or_default().join("\n").trim().to_owned()
}
