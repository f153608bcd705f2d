//! Where a program is.

use sylvite_common::capability::Host;
use sylvite_common::function::Result;
use sylvite_macros::function;

use crate::host::{self, blocking};

/// Returns the path of a program, or None.
#[function("cmd.which", example = "salt '*' cmd.which git", read_only)]
pub async fn which(_host: &dyn Host, cmd: String) -> Result<Option<String>> {
    blocking(move || Ok(host::which(&cmd))).await
}

/// Returns the path of the first of some programs that is installed, or None.
#[function("cmd.which_bin", example = "salt '*' cmd.which_bin '[dnf, yum]'", read_only)]
pub async fn which_bin(_host: &dyn Host, cmds: Vec<String>) -> Result<Option<String>> {
    blocking(move || Ok(cmds.iter().find_map(|cmd| host::which(cmd)))).await
}

/// Returns whether a program is installed.
#[function("cmd.has_exec", example = "salt '*' cmd.has_exec git", read_only)]
pub async fn has_exec(_host: &dyn Host, cmd: String) -> Result<bool> {
    blocking(move || Ok(host::which(&cmd).is_some())).await
}
