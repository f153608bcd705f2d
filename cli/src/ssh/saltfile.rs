//! A Saltfile, whose section `salt-ssh` stands for flags that come before those that were typed.

use std::ffi::OsString;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use sylvite_common::{Value, yaml};

use crate::failure::Failure;
use crate::output::note;

/// Salt's name for each flag's value.
const FLAGS: [(&str, &str); 26] = [
    ("config_dir", "config-dir"),
    ("roster", "roster"),
    ("roster_file", "roster-file"),
    ("raw_shell", "raw"),
    ("static", "static"),
    ("ssh_max_procs", "max-procs"),
    ("ssh_wipe", "wipe"),
    ("rand_thin_dir", "rand-thin-dir"),
    ("regen_thin", "regen-thin"),
    ("extra_filerefs", "extra-filerefs"),
    ("ssh_user", "user"),
    ("ssh_priv", "priv"),
    ("ssh_priv_passwd", "priv-passwd"),
    ("ssh_passwd", "passwd"),
    ("ssh_askpass", "askpass"),
    ("ssh_identities_only", "identities-only"),
    ("ssh_sudo", "sudo"),
    ("ssh_options", "ssh-option"),
    ("ssh_remote_port_forwards", "remote-port-forwards"),
    ("ignore_host_keys", "ignore-host-keys"),
    ("no_host_keys", "no-host-keys"),
    ("output", "out"),
    ("state_output", "state-output"),
    ("state_verbose", "state-verbose"),
    ("log_level", "log-level"),
    ("ssh_log_file", "log-file"),
];

/// The flags that the named file stands for, or else the usual one.
pub fn flags(named: Option<&Path>) -> Result<Vec<OsString>, Failure> {
    let Some(path) = named.map(Path::to_owned).or_else(usual) else { return Ok(Vec::new()) };
    let (document, mut flags) = (yaml::read_document(&path)?, Vec::new());
    for (name, value) in document.value.get("salt-ssh").and_then(Value::as_map).into_iter().flatten() {
        let name = name.py_str();
        let Some((_, flag)) = FLAGS.iter().find(|it| it.0 == name) else {
            let (path, line) = (path.display(), document.line_of(&["salt-ssh", &name]));
            note(format_args!("warning: {path}:{line}: `{name}` is not supported here, and has no effect"));
            continue;
        };
        for item in value.as_list().unwrap_or(std::slice::from_ref(value)) {
            flags.extend(match item {
                Value::Null => None,
                Value::Bool(is_on) if name != "state_verbose" => is_on.then(|| format!("--{flag}").into()),
                _ => Some(format!("--{flag}={}", item.py_str()).into()),
            });
        }
    }
    Ok(flags)
}

/// A Saltfile can run commands, so one that another user has left in the working folder is passed over.
fn usual() -> Option<PathBuf> {
    let is_trusted = |path: &PathBuf| {
        let Ok(status) = path.metadata() else { return false };
        let sudoer = std::env::var("SUDO_UID").ok().and_then(|it| it.parse().ok());
        let is_own = [Some(0), Some(nix::unistd::geteuid().as_raw()), sudoer].contains(&Some(status.uid()));
        if !is_own {
            note(format_args!("warning: {} is another user's, and is read only with --saltfile", path.display()));
        }
        is_own && status.is_file()
    };
    ["Saltfile".into()].into_iter().chain(std::env::home_dir().map(|it| it.join(".salt/Saltfile"))).find(is_trusted)
}
