//! Files on the proxy's host that an argument names.

use std::path::{Path, PathBuf};

use sylvite_common::files::read_text;

/// The host's own secrets, and the proxy's memory and environment.
const SYSTEM: [&str; 6] = ["/proc", "/sys", "/dev", "/etc/shadow", "/etc/gshadow", "/etc/ssh"];

/// Where the name leads, unless that is among the `private` files and folders. It blocks.
pub(super) fn resolve(name: &str, private: &[PathBuf]) -> Result<PathBuf, String> {
    let path = Path::new(name.strip_prefix("file://").unwrap_or(name));
    if !path.is_absolute() {
        return Err(format!("{name} is not an absolute path on the proxy's host"));
    }
    let real = path.canonicalize().map_err(|why| format!("cannot read {}: {why}", path.display()))?;
    // A private folder may itself hold a link that leads out of it, so each folder on the way counts too.
    let on_the_way: Vec<PathBuf> = path.ancestors().filter_map(|it| it.canonicalize().ok()).collect();
    let mut closed = private.iter().map(PathBuf::as_path).chain(SYSTEM.map(Path::new));
    let is_within = |folder: PathBuf| on_the_way.iter().any(|it| it.starts_with(&folder));
    let is_key = || {
        read_text(&real)
            .is_ok_and(|text| text.trim_start().starts_with("-----BEGIN ") || text.contains("PRIVATE KEY-----"))
    };
    if closed.any(|it| it.canonicalize().is_ok_and(is_within)) || real.iter().any(|it| it == ".ssh") || is_key() {
        return Err(format!("{name} is among the keys, settings and records of the proxy's host, so it is not read"));
    }
    Ok(real)
}
