//! Where a program is.

use std::env;
use std::path::{Path, PathBuf};

use nix::unistd::{AccessFlags, access};
use sylvite_common::capability::Host;
use sylvite_common::function::Result;
use sylvite_macros::function;

use super::blocking;

/// Searched after `PATH`, which a service manager may have left short.
const USUAL: [&str; 6] = ["/sbin", "/bin", "/usr/sbin", "/usr/bin", "/usr/local/sbin", "/usr/local/bin"];

/// Returns the path of a program, or None.
#[function("cmd.which", example = "salt '*' cmd.which git", read_only)]
pub async fn which(_host: &dyn Host, cmd: String) -> Result<Option<String>> {
    blocking(move || find(&cmd)).await
}

/// Returns the path of the first of some programs that is installed, or None.
#[function("cmd.which_bin", example = "salt '*' cmd.which_bin '[dnf, yum]'", read_only)]
pub async fn which_bin(_host: &dyn Host, cmds: Vec<String>) -> Result<Option<String>> {
    blocking(move || cmds.iter().find_map(|cmd| find(cmd))).await
}

/// Returns whether a program is installed.
#[function("cmd.has_exec", example = "salt '*' cmd.has_exec git", read_only)]
pub async fn has_exec(_host: &dyn Host, cmd: String) -> Result<bool> {
    blocking(move || find(&cmd).is_some()).await
}

fn find(name: &str) -> Option<String> {
    let runs = |path: &Path| path.is_file() && access(path, AccessFlags::X_OK).is_ok();
    if name.contains('/') {
        return runs(Path::new(name)).then(|| name.to_owned());
    }
    let path = env::var_os("PATH").unwrap_or_default();
    let mut candidates = env::split_paths(&path).chain(USUAL.map(PathBuf::from)).map(|dir| dir.join(name));
    candidates.find(|it| runs(it)).map(|it| it.display().to_string())
}
