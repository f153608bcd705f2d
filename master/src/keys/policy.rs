//! What the config says to do with a key that is new.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use sylvite_common::MinionId;
use sylvite_common::config::MasterConfig;
use sylvite_common::files::{FileError, if_found, read_text};
use sylvite_common::glob::Glob;
use sylvite_common::target::Target;
use sylvite_transport::local::KeyState;

/// An empty file here, named by an id, gets that id's key accepted once.
pub(crate) const AUTOSIGN_FOLDER: &str = "minions_autosign";

/// With what decided it. Fails if the list of ids to reject cannot be relied on, so that nothing on it slips through.
pub(super) fn first_state(config: &MasterConfig, id: &MinionId) -> Result<(KeyState, Option<&'static str>), String> {
    let autosigned =
        || is_in(config, &config.autosign_file, id).unwrap_or_else(|why| (tracing::warn!("{why}"), false).1);
    Ok(match () {
        () if is_autorejected(config, id)? => (KeyState::Rejected, Some("autoreject_file")),
        () if config.auto_accept => (KeyState::Accepted, Some("auto_accept")),
        () if autosigned() => (KeyState::Accepted, Some("autosign_file")),
        () if take_stub(config, id) => (KeyState::Accepted, Some(AUTOSIGN_FOLDER)),
        () => (KeyState::Pending, None),
    })
}

pub(super) fn is_autorejected(config: &MasterConfig, id: &MinionId) -> Result<bool, String> {
    is_in(config, &config.autoreject_file, id)
}

fn is_in(config: &MasterConfig, file: &Option<PathBuf>, id: &MinionId) -> Result<bool, String> {
    file.as_deref().map_or(Ok(false), |path| is_listed(config, path, id))
}

fn is_listed(config: &MasterConfig, path: &Path, id: &MinionId) -> Result<bool, String> {
    let failed = |cause| FileError::on("read", path)(cause).to_string();
    let Some(metadata) = if_found(fs::metadata(path)).map_err(failed)? else { return Ok(false) };
    let others_may_write = metadata.mode() & if config.permissive_pki_access { 0o002 } else { 0o022 } != 0;
    if others_may_write {
        return Err(format!("{} is not used, because others than its owner may write to it", path.display()));
    }
    Ok(lists_id(&read_text(path).map_err(failed)?, id))
}

/// A line is an id, a glob, or a regular expression for the whole id.
fn lists_id(text: &str, id: &MinionId) -> bool {
    let as_regex = |line: &str| {
        // In a plain host name a dot is a dot: `web.example` must not let `webXexample` in.
        line.contains(['\\', '^', '$', '|', '?', '*', '+', '(', '[', '{'])
            && Target::Pcre(format!(r"(?:{line})\Z")).compile().is_ok_and(|regex| regex.matches_id(id.as_str()))
    };
    let mut lines = text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
    lines.any(|line| line == id.as_str() || Glob::new(line).matches(id.as_str()) || as_regex(line))
}

fn take_stub(config: &MasterConfig, id: &MinionId) -> bool {
    let stub = config.node.pki_dir.join(AUTOSIGN_FOLDER).join(id.as_str());
    let Ok(made) = fs::metadata(&stub).and_then(|metadata| metadata.modified()) else { return false };
    let is_fresh = config.autosign_timeout.is_zero() || made.elapsed().unwrap_or_default() <= config.autosign_timeout;
    fs::remove_file(&stub).is_ok() && is_fresh
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_is_an_id_a_glob_or_a_whole_regular_expression() {
        let text = "db1.example  \r\n# web*\r\n\r\napp-*\r\nedge\\d+|core\r\n(broken\r\n";
        let listed = |id: &str| lists_id(text, &id.parse().unwrap());
        assert!(["db1.example", "app-7", "edge12", "core"].into_iter().all(listed));
        assert!(!["web1", "db1Xexample", "edge12x", "xcore", "broken"].into_iter().any(listed));
    }
}
