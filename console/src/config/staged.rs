//! A device that has config sessions of its own.
//!
//! It may authorise line by line and so refuse even the abort. Each candidate therefore gets a session with a new
//! name, and edits that could not be dropped never ride along with a later change.

use std::hash::{DefaultHasher, Hasher};

use sylvite_device::{DeviceError, Result};

use super::lines::Line;
use super::rules::SessionCommands;
use super::typist::type_lines;
use super::{Candidate, Editor, Undo};

#[derive(Clone)]
pub struct Staged {
    name: String,
    /// Of the running config that the session began with.
    base: u64,
}

impl Staged {
    pub fn command(&self, template: &str) -> String {
        template.replace("{name}", &self.name)
    }
}

impl Editor {
    pub(super) async fn stage(&mut self, commands: &SessionCommands, lines: &[Line], replace: bool) -> Result<()> {
        let cannot = || DeviceError::unsupported("replace its config: the profile has no `config.session.clear`");
        let clear = replace.then(|| commands.clear.as_ref().ok_or_else(cannot)).transpose()?;
        let staged = match &self.candidate {
            Candidate::Staged(staged) => staged.clone(),
            _ => {
                let name = self.next_name.take().unwrap_or_else(|| format!("sylvite-{:08x}", fastrand::u32(..)));
                Staged { name, base: self.fingerprint().await? }
            }
        };
        self.history.lock().pending = Some(staged.clone());
        self.candidate = Candidate::Staged(staged.clone());
        let typed = async {
            self.session.get_ready().await?;
            for command in [&commands.enter].into_iter().chain(clear) {
                self.session.run(&staged.command(command)).await?;
            }
            type_lines(&mut self.session, lines, &self.rules, None).await
        };
        let typed = typed.await;
        self.leaving_config(typed).await
    }

    pub(super) async fn commit_staged(
        &mut self,
        commands: &SessionCommands,
        staged: &Staged,
        commit: &str,
    ) -> Result<()> {
        // A session is a whole config, and committing it would undo whatever was changed meanwhile.
        if self.fingerprint().await? != staged.base {
            return Err(DeviceError::refused("the running config has changed since the candidate was loaded"));
        }
        if let Some(checkpoint) = &commands.checkpoint {
            self.history.lock().undo = None;
            self.run(&staged.command(checkpoint)).await?;
        }
        self.history.lock().undo = commands.rollback.as_ref().map(|it| Undo::Command(staged.command(it)));
        let committed = self.run(&staged.command(commit)).await;
        let mut history = self.history.lock();
        match &committed {
            Ok(_) => history.pending = None,
            Err(DeviceError::Broken(_)) => {}
            Err(_) => history.undo = None,
        }
        committed.map(drop)
    }

    /// Aborts the session that this or an earlier connection left on the device.
    pub(super) async fn abort_pending(&mut self) -> Result<()> {
        let (pending, rules) = (self.history.lock().pending.clone(), self.rules.clone());
        let (Some(staged), Some(commands)) = (pending, &rules.session) else { return Ok(()) };
        let aborted = self.run(&staged.command(&commands.abort)).await;
        if !matches!(aborted, Err(DeviceError::Broken(_))) {
            self.history.lock().pending = None;
        }
        let stays =
            |why: &str| format!("{why}; the session {} stays on the device, and is not used again", staged.name);
        aborted.map(drop).map_err(|error| error.map_text(&stays))
    }

    async fn fingerprint(&mut self) -> Result<u64> {
        let mut hasher = DefaultHasher::new();
        let running = self.running().await?;
        running.lines().filter(|line| !line.starts_with('!')).for_each(|line| hasher.write(line.as_bytes()));
        Ok(hasher.finish())
    }
}
