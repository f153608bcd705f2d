//! Makes the visiting agent the host's minion. A second time, it changes only what differs.

use std::fs;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use sylvite_common::config::MinionConfig;
use sylvite_common::files::{self, FileError};
use sylvite_common::{Map, MinionId, map};
use sylvite_minion::visit::Enrolment;

use super::service::Service;
use crate::failure::{Context, Failure};

const CONF_DIR: &str = "/etc/salt";
const PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

pub fn enroll(binary: &Path, id: &MinionId, enrolment: &Enrolment) -> Result<Map, Failure> {
    if !nix::unistd::Uid::effective().is_root() {
        return Err(Failure::new("it takes root to install a minion; log in as root, or use --sudo"));
    }
    let (service, path) = (Service::of_this_host()?, Path::new(&enrolment.path));
    let conf = || fs::read(Path::new(CONF_DIR).join(crate::join::FILE)).ok();
    let before = conf();
    // First, since a host that the master refuses is to be left as it was.
    join(binary, id, enrolment)?;
    let is_new = provide(path, &fs::read(binary).map_err(FileError::on("read", binary))?, 0o755)?;
    let config = MinionConfig::load(CONF_DIR.as_ref(), String::new)?.config;
    let is_started = service.run(path, &config.node.pidfile, is_new || conf() != before)?;
    Ok(map! {
        "agent" => &enrolment.path,
        "master" => config.upstream.to_string(),
        "changed" => is_started,
        "comment" => service.describe(),
    })
}

fn join(binary: &Path, id: &MinionId, enrolment: &Enrolment) -> Result<(), Failure> {
    let (token, mut pipe) = std::io::pipe()?;
    pipe.write_all(enrolment.token.as_bytes())?;
    drop(pipe);
    let mut join = command(binary, &["enroll", "join", "-", &format!("--id={id}")]);
    run(join.args(enrolment.master.iter().map(|master| format!("--master={master}"))).stdin(token)).map(drop)
}

/// Returns whether the file was not as it should be.
pub(super) fn provide(path: &Path, content: &[u8], mode: u32) -> Result<bool, Failure> {
    if fs::read(path).is_ok_and(|found| found == content) {
        return Ok(false);
    }
    if let Some(folder) = path.parent() {
        fs::create_dir_all(folder).map_err(FileError::on("make", folder))?;
    }
    files::replace(path, content, mode)?;
    Ok(true)
}

/// With nothing of the login's environment, which a daemon would keep.
pub(super) fn command(program: impl AsRef<Path>, args: &[&str]) -> Command {
    let mut command = Command::new(program.as_ref());
    command.args(args).env_clear().envs([("PATH", PATH), ("HOME", "/root")]).stdin(Stdio::null());
    command
}

/// Gives what it printed.
pub(super) fn run(command: &mut Command) -> Result<String, Failure> {
    let program = command.get_program().display().to_string();
    let output = command.output().context(format_args!("cannot run {program}"))?;
    match String::from_utf8_lossy(&output.stderr).trim() {
        _ if output.status.success() => Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned()),
        "" => Err(Failure::new(format!("{program} failed with {}", output.status))),
        said => Err(Failure::new(said.trim_start_matches("error: "))),
    }
}
