//! Which hash a source had when it was last extracted to a folder.

use std::path::PathBuf;

use sylvite_common::config::HashType;
use sylvite_common::files::replace;
use sylvite_common::function::Result;
use sylvite_state::Stage;

use crate::file::proof::{Proof, Purpose};
use crate::file::source::Sources;
use crate::file::spot::Failing;

pub struct Record {
    path: PathBuf,
    /// The hash that the source is to have now.
    hex: String,
}

impl Record {
    /// `None` if none is wanted, or the source has no hash. The first of several sources speaks for all.
    pub fn of(stage: &Stage, sources: &Sources, proof: &Proof, folder: &str, is_wanted: bool) -> Result<Option<Self>> {
        let Some((url, own_hash)) = sources.urls.iter().zip(&sources.hashes).next().filter(|_| is_wanted) else {
            return Ok(None);
        };
        let Some(hash) = proof.expected(stage.place, url, own_hash.as_deref(), stage.saltenv, Purpose::Archive)? else {
            return Ok(None);
        };
        let key = format!("{folder}\0{}", crate::fetching::http::shown(url));
        let key = sylvite_files::digest(HashType::Sha256, key.as_bytes()).or_cannot("hash", folder.as_ref())?;
        Ok(Some(Self {
            path: crate::cp::room_for(stage.place, "archive_hash", stage.saltenv, key.hex())?,
            hex: hash.hex,
        }))
    }

    /// `None` if nothing has been recorded.
    pub fn is_same(&self) -> Option<bool> {
        std::fs::read_to_string(&self.path).ok().map(|recorded| recorded == self.hex)
    }

    pub fn write(&self) -> Result<()> {
        Ok(replace(&self.path, self.hex.as_bytes(), 0o600).map_err(|why| why.to_string())?)
    }
}
