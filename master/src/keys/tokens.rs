//! Enrolment tokens: a file for each, which holds no secret. They change only while the key folders are held.

use std::error::Error;
use std::fs::{self, File};
use std::path::PathBuf;
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sylvite_common::MinionId;
use sylvite_common::config::MasterConfig;
use sylvite_common::files::{self, FileError, if_found};
use sylvite_common::glob::Glob;

use crate::master::Master;

const FORMAT: u32 = 1;

/// That have neither expired nor been used up.
const MAX_TOKENS: usize = 10_000;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// What one token allows.
#[derive(Serialize, Deserialize)]
pub(crate) struct Grant {
    pub digest: String,
    pub pattern: String,
    pub uses: u32,
    pub used: u32,
    /// In seconds since 1970.
    pub expires: i64,
    pub by: String,
}

#[derive(Serialize, Deserialize)]
struct Stored<T> {
    format: u32,
    grant: T,
}

pub(super) struct Tokens(PathBuf);

/// As people see a token's id.
pub(super) fn name(id: u64) -> String {
    format!("{id:016x}")
}

impl Grant {
    pub(super) fn check(&self, id: &MinionId) -> std::result::Result<(), &'static str> {
        match self.why_dead() {
            Some(why) => Err(why),
            None if Glob::new(&self.pattern).matches(id.as_str()) => Ok(()),
            None => Err("the token is not for this id"),
        }
    }

    fn why_dead(&self) -> Option<&'static str> {
        let expired = (Timestamp::now().as_second() >= self.expires).then_some("the token has expired");
        expired.or((self.used >= self.uses).then_some("the token is used up"))
    }
}

impl Tokens {
    pub fn of(config: &MasterConfig) -> Self {
        Self(config.node.cachedir.join("sylvite/enrolment"))
    }

    pub fn read(&self, id: u64) -> Result<Option<Grant>> {
        let path = self.0.join(name(id));
        let Some(text) = if_found(files::read_text(&path)).map_err(FileError::on("read", &path))? else {
            return Ok(None);
        };
        match serde_json::from_str(&text) {
            Ok(Stored { format: FORMAT, grant }) => Ok(Some(grant)),
            _ => Err(format!("{} is damaged, or from a newer release of Sylvite", path.display()).into()),
        }
    }

    pub fn write(&self, id: u64, grant: &Grant) -> Result<()> {
        files::make_private_dir(&self.0)?;
        Ok(files::replace(&self.0.join(name(id)), &serde_json::to_vec(&Stored { format: FORMAT, grant })?, 0o600)?)
    }

    /// Returns whether there was one, once the disk has forgotten it.
    fn remove(&self, id: u64) -> Result<bool> {
        let path = self.0.join(name(id));
        let removed = if_found(fs::remove_file(&path).and_then(|()| File::open(&self.0)?.sync_all()));
        Ok(removed.map_err(FileError::on("delete", &path))?.is_some())
    }

    /// Those that can still be used. The others are deleted.
    fn sweep(&self) -> Result<Vec<(String, Grant)>> {
        let mut live = Vec::new();
        for entry in if_found(fs::read_dir(&self.0)).map_err(FileError::on("list", &self.0))?.into_iter().flatten() {
            let entry = entry.map_err(FileError::on("list", &self.0))?;
            let Some(id) = entry.file_name().to_str().and_then(|it| u64::from_str_radix(it, 16).ok()) else { continue };
            match self.read(id) {
                Ok(Some(grant)) if grant.why_dead().is_none() => live.push((name(id), grant)),
                Ok(_) => _ = fs::remove_file(entry.path()),
                Err(error) => tracing::warn!("an enrolment token cannot be used: {error}"),
            }
        }
        live.sort_by_key(|(_, grant)| grant.expires);
        Ok(live)
    }
}

impl Master {
    /// Returns the token's name.
    pub async fn add_enrolment(self: &Arc<Self>, id: u64, grant: Grant) -> std::result::Result<String, String> {
        self.with_tokens(move |tokens| match tokens.sweep()?.len() {
            MAX_TOKENS.. => Err(format!("{MAX_TOKENS} tokens are in force; revoke some").into()),
            _ => tokens.write(id, &grant).map(|()| name(id)),
        })
        .await
    }

    pub async fn enrolments(self: &Arc<Self>) -> std::result::Result<Vec<(String, Grant)>, String> {
        self.with_tokens(Tokens::sweep).await
    }

    pub async fn revoke_enrolment(self: &Arc<Self>, id: u64) -> std::result::Result<bool, String> {
        self.with_tokens(move |tokens| tokens.remove(id)).await
    }

    async fn with_tokens<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Tokens) -> Result<T> + Send + 'static,
    ) -> std::result::Result<T, String> {
        let done =
            self.with_folders(|master, _| work(&Tokens::of(&master.config())).map_err(|error| error.to_string()));
        let done = done.await.unwrap_or_else(|| Err("the master is stopping".into()));
        self.share_folder(crate::cluster::Folder::Enrolment).await;
        done
    }
}
