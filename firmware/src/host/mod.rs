//! `firmware.*` on a Linux minion, by its own updater.

mod how;
mod note;

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::Duration;

use how::{How, Reboot, VersionFrom, Words};
use note::{Note, Staged};
use sylvite_common::capability::{Capabilities, Command, End, Host, Program};
use sylvite_common::function::{Function, Kwargs, Result, require};
use sylvite_common::{Map, files, functions};
use sylvite_macros::function;

use crate::source::read_small;
use crate::update::{Outcome, run};
use crate::{Delivery, Image, Order, Target};

pub const FUNCTIONS: &[Function] = functions![version, update];

const VERSION_TIMEOUT: Duration = Duration::from_secs(60);

/// The job's return is to leave before the host goes down. The command's words stay arguments.
const AFTER_A_MOMENT: &str = r#"sleep 5; exec "$@""#;

/// How many of an updater's last lines an error has.
const LAST_LINES: usize = 10;

/// Returns the version of the firmware that runs: `VERSION_ID` in /etc/os-release, or what `version_file` or
/// `version_command` gives.
#[function("firmware.version", example = "salt 'gateway*' firmware.version")]
async fn version(place: &dyn Capabilities, how: Kwargs) -> Result<String> {
    Machine::new(place, how)?.version().await
}

/// Checks an image, and has the host's `updater` install it: rauc, swupdate, mender, or a list of words. With
/// `reboot=True` the host then restarts.
#[function(
    "firmware.update",
    example = "salt gateway1 firmware.update salt://fw/2.1.0.raucb salt://fw/SHA256SUMS 2.1.0 updater=rauc reboot=True"
)]
async fn update(
    place: &dyn Capabilities,
    #[flatten(source, source_hash, version)] order: Order,
    how: Kwargs,
) -> Result<Map> {
    let (machine, wanted) = (Machine::new(place, how)?, &order.version.0);
    machine.updater()?;
    let _folder = Folder::claim(&machine.folder)?;
    // Reading the version takes away the note of an update that has succeeded.
    let running = machine.version().await.ok();
    let mut outcome = match machine.note.of(wanted)?.filter(|_| !order.force) {
        None => run(place, &machine, &order).await?,
        Some(Staged::InThisBoot) => {
            Outcome { staged: Some(wanted.clone()), ..Outcome::unchanged(running, String::new()) }
        }
        Some(Staged::BeforeThisBoot) => {
            let now = running.as_deref().unwrap_or("a version that cannot be read");
            let why = format!("Version {wanted} was installed, but the host came back with {now}");
            let comment = format!("{why}. To try again, call firmware.update with force=True");
            Outcome { result: false, ..Outcome::unchanged(running, comment) }
        }
    };
    if outcome.staged.is_some() {
        let next = machine.reboot().await?;
        outcome.comment = format!("Version {wanted} is staged, and {next}. Verify it then with firmware.version");
    }
    Ok(outcome.into())
}

struct Machine<'a> {
    place: &'a dyn Capabilities,
    host: &'a dyn Host,
    how: How,
    note: Note,
    folder: PathBuf,
}

impl<'a> Machine<'a> {
    fn new(place: &'a dyn Capabilities, how: Kwargs) -> Result<Self> {
        let host = require::<dyn Host>(place)?;
        let own = host.cache_dir().join("sylvite");
        Ok(Self { place, host, how: How::read(how.0)?, note: Note::within(&own), folder: own.join("firmware") })
    }

    fn updater(&self) -> Result<&Words> {
        Ok(self.how.updater.as_ref().ok_or("`updater` is required: rauc, swupdate, mender, or a list of words")?)
    }

    /// What it printed on stdout.
    async fn run(&self, words: Words, limit: Duration) -> Result<String> {
        let name = words.first().cloned().unwrap_or_default();
        let command = Command { timeout: Some(limit), ..command(words) };
        let finished = self.host.run(command, self.place.this_job()).await?;
        let [out, err] = [&finished.stdout, &finished.stderr].map(|it| String::from_utf8_lossy(it));
        let lines: Vec<&str> = out.lines().chain(err.lines()).collect();
        let said = lines[lines.len().saturating_sub(LAST_LINES)..].join("\n");
        match finished.end {
            End::Exited(0) => Ok(out.into_owned()),
            End::Exited(status) => Err(format!("{name} ended with status {status}: {said}").into()),
            End::TimedOut | End::Detached => Err(format!("{name} did not end within {limit:?}: {said}").into()),
        }
    }

    /// Says what comes next.
    async fn reboot(&self) -> Result<&'static str> {
        let Reboot::By(words) = &self.how.reboot else { return Ok("runs after the next reboot") };
        let delayed = ["/bin/sh", "-c", AFTER_A_MOMENT, "sh"].map(str::to_owned).into_iter().chain(words.clone());
        let started = self.host.run(Command { background: true, ..command(delayed.collect()) }, None).await;
        started.map_err(|why| format!("The image is staged, but the reboot could not be started: {why}"))?;
        Ok("the host reboots in 5 seconds")
    }
}

impl Target for Machine<'_> {
    async fn version(&self) -> Result<String> {
        let text = match &self.how.version {
            VersionFrom::Command(words) => self.run(words.clone(), VERSION_TIMEOUT).await?,
            VersionFrom::File(path) => {
                String::from_utf8_lossy(&read_small(path, &path.to_string_lossy()).await?).into()
            }
        };
        let version = version_in(&text).ok_or("Expected a line with VERSION_ID=, or just one line with the version")?;
        if self.note.of(version).is_ok_and(|staged| staged.is_some()) {
            self.note.remove()?;
        }
        Ok(version.to_owned())
    }

    async fn install(&self, image: &Image, limit: Duration) -> Result<Delivery> {
        let file = self.folder.join(image.name()).display().to_string();
        // Whatever was staged is about to be overwritten.
        self.note.remove()?;
        self.run(self.updater()?.iter().map(|word| word.replace("{image}", &file)).collect(), limit).await?;
        if self.how.reboot == Reboot::NotNeeded {
            return Ok(Delivery::Taken);
        }
        self.note.write(image.version()).map(|()| Delivery::Staged)
    }

    fn folder(&self) -> Option<&Path> {
        Some(&self.folder)
    }
}

fn command(words: Words) -> Command {
    Command { program: Program::Words(words), cwd: Some("/".into()), c_locale: true, ..Command::default() }
}

fn version_in(text: &str) -> Option<&str> {
    let lines: Vec<&str> =
        text.trim_start_matches('\u{feff}').split(['\r', '\n']).map(str::trim).filter(|it| !it.is_empty()).collect();
    let named = lines.iter().find_map(|line| line.strip_prefix("VERSION_ID="));
    let version = named.map(|it| it.trim_matches(['"', '\''])).or(lines.first().copied().filter(|_| lines.len() == 1));
    version.filter(|it| !it.is_empty())
}

/// The image's folder, which one update at a time has. It starts empty, whatever a power cut left there.
struct Folder<'a> {
    path: &'a Path,
    _lock: File,
}

impl<'a> Folder<'a> {
    fn claim(path: &'a Path) -> Result<Self> {
        let make = || files::make_private_dir(path).map_err(|why| why.to_string());
        make()?;
        let lock = files::try_lock(&path.with_extension("lock")).map_err(|why| why.to_string())?;
        let lock = lock.ok_or("Another firmware update is running on this host")?;
        std::fs::remove_dir_all(path).map_err(|why| format!("Cannot empty {}: {why}", path.display()))?;
        make()?;
        Ok(Self { path, _lock: lock })
    }
}

impl Drop for Folder<'_> {
    fn drop(&mut self) {
        _ = std::fs::remove_dir_all(self.path);
    }
}

#[cfg(test)]
mod limits {
    use sylvite_common::testing::at_limit;

    use super::*;

    #[test]
    fn updates_at_once() {
        let dir = tempfile::tempdir().unwrap();
        let (path, mut claims) = (dir.path().join("a"), Vec::new());
        at_limit(1, "Another firmware update", |_| Folder::claim(&path).map(|it| claims.push(it)));
    }
}
