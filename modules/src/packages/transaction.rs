//! Runs a package manager so that it waits for its lock, and outlives the minion.

use std::fs::{self, File};
use std::io::Read;
use std::path::Path;
use std::time::{Duration, Instant};

use sylvite_common::capability::sequel_folder;
use sylvite_common::function::{Error, Result};
use sylvite_common::job::Call;
use sylvite_render::Place;

use super::backends::Family;
use super::options::{Options, with_variables};
use crate::host::{Output, Tool, private_folder, which};
use crate::services::own;

pub const INTERRUPTED: &str = "The package manager was interrupted. It may have run in part or whole.";

const LOCK_LIMIT: Duration = Duration::from_secs(15 * 60);
const LONGEST_PAUSE: Duration = Duration::from_secs(3);
const MAX_OUTPUT: u64 = 16 << 20;

/// What apt, dpkg, dnf, yum, zypper and apk say when another process has the lock.
const LOCKED: [&str; 7] = [
    "Could not get lock",
    "locked by another process",
    "already locked by",
    "exiting as configured by exit_on_lock",
    "System management is locked",
    "Unable to lock database: Resource temporarily unavailable",
    "Unable to lock database: temporary error",
];

/// On a pipe, the manager would die of its next line once the minion had gone.
const TO_FILES: &str =
    r#"echo $$ >"$0/pid"; "$@" >"$0/stdout" 2>"$0/stderr"; status=$?; echo $status >"$0/status"; exit $status"#;

const QUIET: [(&str, &str); 4] = [
    ("DEBIAN_FRONTEND", "noninteractive"),
    ("APT_LISTBUGS_FRONTEND", "none"),
    ("APT_LISTCHANGES_FRONTEND", "none"),
    ("UCF_FORCE_CONFFOLD", "1"),
];

/// Runs it again for as long as another process has the lock.
pub fn patiently(place: &Place, attempt: impl FnMut() -> Result<Output>) -> Result<Output> {
    let began = Instant::now();
    while_locked(place, || began.elapsed(), attempt)
}

fn while_locked(
    place: &Place,
    waited: impl Fn() -> Duration,
    mut attempt: impl FnMut() -> Result<Output>,
) -> Result<Output> {
    let mut pause = Duration::from_millis(200);
    loop {
        let output = attempt()?;
        // A package's script that meets the lock meets that of its own manager.
        let says = |words: &str| output.stderr.contains(words) || output.stdout.contains(words);
        if output.code == 0 || !LOCKED.into_iter().any(says) || says("E: Sub-process") {
            return Ok(output);
        }
        tracing::info!("waiting for the lock of the package manager");
        if waited() > LOCK_LIMIT || !place.sleep(pause) {
            return Err(format!("Gave up after {} s: {}", waited().as_secs(), output.message()).into());
        }
        pause = LONGEST_PAUSE.min(pause * 2);
    }
}

/// Runs what changes packages.
pub fn run(place: &Place, family: Family, words: &[String], options: &Options) -> Result<()> {
    let program = family.program();
    let file = which(program).ok_or_else(|| Error::CommandNotFound(format!("{program} is not installed")))?;
    // Packages may be being removed because the disk is full, and /run is in memory.
    let scratch = private_folder("/run").or_else(|_| private_folder(std::env::temp_dir()))?;
    let folder = sequel_folder(&*place.capabilities).filter(|it| it.is_dir()).unwrap_or(scratch.path().into());
    let tool = shell(place).args(["-c", TO_FILES, &folder.to_string_lossy(), &file]).args(words);
    let output = own::sparing(place, &folder, with_variables(tool, &options.env)?, |tool| {
        patiently(place, || {
            // The shell may be killed before it writes its own.
            _ = fs::remove_file(folder.join("status"));
            let mut output = tool.clone().output(place)?;
            output.stdout += &read(&folder, "stdout");
            output.stderr += &read(&folder, "stderr");
            Ok(output)
        })
    })?;
    judge(family, output.code, &output.stdout, &output.stderr)
}

/// How a run ended that an earlier minion began.
pub fn outcome(folder: &Path, family: Family) -> Result<()> {
    let code = read(folder, "status").trim().parse().map_err(|_| INTERRUPTED)?;
    judge(family, code, &read(folder, "stdout"), &read(folder, "stderr"))
}

/// In a scope of its own, it is not stopped with the minion's unit.
fn shell(place: &Place) -> Tool {
    let is_wanted = || {
        let call = Call { args: vec!["systemd.scope".into(), true.into()], ..Call::new("config.get") };
        place.call(&call).is_ok_and(|it| it.value.is_truthy())
    };
    let tool = match own::enclosing_unit().is_some() && nix::unistd::geteuid().is_root() && is_wanted() {
        true => Tool::new("systemd-run").args(["--scope", "--quiet", "--description=Sylvite: packages", "/bin/sh"]),
        false => Tool::new("/bin/sh"),
    };
    QUIET.into_iter().fold(tool, |tool, (name, value)| tool.env(name, value))
}

/// The file is missing if the shell did not start, which its own output then explains.
fn read(folder: &Path, name: &str) -> String {
    let mut bytes = Vec::new();
    _ = File::open(folder.join(name)).and_then(|it| it.take(MAX_OUTPUT).read_to_end(&mut bytes));
    String::from_utf8_lossy(&bytes).into_owned()
}

/// Unmet dependencies and what a failing script said are on stdout.
fn judge(family: Family, code: i32, stdout: &str, stderr: &str) -> Result<()> {
    if family.is_fine(code) {
        return Ok(());
    }
    let lines: Vec<_> = stdout.lines().map(str::trim_end).collect();
    let said = [stderr.trim(), &lines[lines.len().saturating_sub(25)..].join("\n")].join("\n");
    Err(format!("{} failed with status {code}: {}", family.program(), said.trim()).into())
}

#[cfg(test)]
mod limits {

    use super::*;

    #[test]
    fn output() {
        let dir = tempfile::tempdir().unwrap();
        let kept = |len| {
            File::create(dir.path().join("stdout")).unwrap().set_len(len).unwrap();
            read(dir.path(), "stdout").len()
        };
        assert_eq!([16 << 20, (16 << 20) + 1].map(kept), [16 << 20; 2]);
    }

    #[tokio::test]
    async fn the_wait_for_a_lock() {
        let place = Place::new(std::sync::Arc::new(crate::tests::limits::Bare));
        sylvite_common::testing::at_limit(15 * 60, "Gave up after 901 s", |n| {
            let mut outputs = vec![crate::host::ended(0, ""), crate::host::ended(100, "E: Could not get lock")];
            while_locked(&place, || Duration::from_secs(n as u64), || Ok(outputs.pop().unwrap()))
        });
    }
}
