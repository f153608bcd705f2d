//! A master's keys: one, or two from the start of a rotation until the old one is retired.
//!
//! Each step is one change to the files, and loading finishes whatever follows from it.

use std::fs::{self, File};
use std::sync::Arc;

use sylvite_common::config::MasterConfig;
use sylvite_common::files::{FileError, if_found};

use super::{KeyError, KeyPair, MasterKey, Office, Succession};

const NEXT: &str = "master_next";

pub struct MasterKeys {
    /// `master.pem`, which is shown to peers that cannot follow a succession.
    pub elder: Arc<MasterKey>,
    pub newest: Arc<MasterKey>,
    /// It leads to the newest.
    pub succession: Succession,
}

impl MasterKeys {
    pub fn load_or_create(config: &MasterConfig) -> Result<Self, KeyError> {
        let (dir, elder) = (&config.node.pki_dir, Arc::new(MasterKey::load_or_create(config)?));
        let has_next = dir.join(format!("{NEXT}.pem")).exists();
        let newest = if has_next { Arc::new(MasterKey::named(config, NEXT)?) } else { elder.clone() };
        let path = dir.join("master.succession");
        let mut succession = Succession::load(&path, newest.pair.public(), Office::Master)?;
        if has_next && succession.is_empty() {
            succession = Succession::load(&path, elder.pair.public(), Office::Master)?;
            succession.hand_over(&elder.pair, newest.pair.public(), Office::Master)?;
            succession.save(&path)?;
        }
        Ok(Self { elder, newest, succession })
    }

    pub fn overlap(&self) -> bool {
        !Arc::ptr_eq(&self.elder, &self.newest)
    }

    /// Makes the next key.
    pub fn rotate(config: &MasterConfig) -> Result<Self, KeyError> {
        KeyPair::load_or_create(&config.node.pki_dir, NEXT, config.node.keysize)?;
        Self::load_or_create(config)
    }

    /// Puts the next key in the place of the old one, which is then gone.
    pub fn retire(config: &MasterConfig) -> Result<Self, KeyError> {
        let dir = &config.node.pki_dir;
        let [private, public] = ["pem", "pub"].map(|half| dir.join(format!("{NEXT}.{half}")));
        if_found(fs::remove_file(&public)).map_err(FileError::on("delete", &public))?;
        let moved = if_found(fs::rename(&private, dir.join("master.pem"))).and_then(|_| File::open(dir)?.sync_all());
        moved.map_err(FileError::on("move", &private))?;
        Self::load_or_create(config)
    }
}
