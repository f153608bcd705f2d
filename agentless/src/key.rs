//! The key that `salt-ssh` logs in with, and putting it on hosts.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use sylvite_common::files::{self, FileError};

use crate::{Error, launch};

/// As `priv`, it leaves the choice of keys to `ssh` and its agent.
pub const NO_KEY: &str = "agent-forwarding";

/// The first `echo` is for a file whose last line has no end.
const DEPLOY: &str = r#"
    umask 077;
    cd && mkdir -p .ssh && cd .ssh && touch authorized_keys || exit;
    grep -qF "$1" authorized_keys && exit;
    [ -z "$(tail -c 1 authorized_keys)" ] || echo >>authorized_keys;
    echo "$1 salt-ssh" >>authorized_keys || exit;
    restorecon . authorized_keys 2>/dev/null || true;
"#;

/// Makes it if there is none, and returns whether it did.
pub fn provide_key(path: &Path) -> Result<bool, Error> {
    if path.exists() {
        return Ok(false);
    }
    let folder = path.parent().filter(|it| !it.as_os_str().is_empty()).unwrap_or(".".as_ref());
    files::make_private_dir(folder)?;
    let stage = tempfile::tempdir_in(folder).map_err(FileError::on("write to", folder))?;
    let made = stage.path().join("key");
    keygen(&["-q", "-t", "rsa", "-b", "3072", "-N", "", "-C", "salt-ssh"], &made)?;
    let read = |path: &Path| fs::read(path).map_err(FileError::on("read", path));
    // Another salt-ssh may have been quicker.
    let is_ours = files::create(path, &read(&made)?, 0o600)?;
    if is_ours {
        files::replace(&path.with_added_extension("pub"), &read(&made.with_extension("pub"))?, 0o644)?;
    }
    Ok(is_ours)
}

/// Its type and its data, as in `authorized_keys`.
pub(crate) fn public_key(private: &Path) -> Result<String, Error> {
    let beside = files::read_text(&private.with_added_extension("pub"));
    let line = beside.or_else(|_| keygen(&["-y", "-P", ""], private))?;
    match line.split_whitespace().collect::<Vec<_>>()[..] {
        [kind, data, ..] => Ok(format!("{kind} {data}")),
        _ => Err(Error(format!("{}.pub holds no public key", private.display()))),
    }
}

/// The command that lets the key log in as the user who runs it.
pub(crate) fn deployment(public_key: String) -> String {
    launch::shell(Vec::new(), DEPLOY, [public_key])
}

fn keygen(args: &[&str], file: &Path) -> Result<String, Error> {
    let output = Command::new("ssh-keygen").args(args).arg("-f").arg(file).stdin(Stdio::null()).output();
    let output = output.map_err(|cause| Error(format!("cannot run ssh-keygen, of OpenSSH's client: {cause}")))?;
    match output.status.success() {
        true => Ok(String::from_utf8_lossy(&output.stdout).into_owned()),
        false => Err(Error(format!("ssh-keygen failed: {}", String::from_utf8_lossy(&output.stderr).trim()))),
    }
}
