//! `salt-key --gen-signature`: signs the master's key, so that the key which signs need not stay on the master.

use std::path::PathBuf;

use sylvite_common::config::MasterConfig;
use sylvite_common::files;
use sylvite_transport::keys::{KeyError, KeyPair, PublicKey, read_pem, signature_file};

use crate::failure::Failure;

#[derive(clap::Args)]
#[command(next_help_heading = "With --gen-signature")]
pub struct SignatureFlags {
    /// The key to sign with [default: master_sign.pem in pki_dir]
    #[arg(long = "priv", value_name = "FILE", requires = "gen_signature")]
    private: Option<PathBuf>,
    /// The key to sign [default: master.pub in pki_dir]
    #[arg(long = "pub", value_name = "FILE", requires = "gen_signature")]
    public: Option<PathBuf>,
    /// Where to write the signature [default: pki_dir]
    #[arg(long, value_name = "DIR", requires = "gen_signature")]
    signature_path: Option<PathBuf>,
    /// Make the key to sign with, if there is none
    #[arg(long, requires = "gen_signature")]
    auto_create: bool,
}

impl SignatureFlags {
    /// Returns the file that it wrote.
    pub fn write(&self, config: &MasterConfig, bits: u32) -> Result<PathBuf, Failure> {
        let (dir, name) = (&config.node.pki_dir, &config.key_signing.key_name);
        let public = self.public.clone().unwrap_or_else(|| dir.join("master.pub"));
        let pem = read_pem(&public)?.filter(|pem| PublicKey::from_pem(pem).is_some());
        let pem = pem.ok_or(KeyError::Unusable { path: public, why: "there is no public key there" })?;
        let signer = match &self.private {
            None if self.auto_create => KeyPair::load_or_create(dir, name, bits)?,
            private => KeyPair::load(&private.clone().unwrap_or_else(|| dir.join(format!("{name}.pem"))))?,
        };
        let path = self.signature_path.as_ref().unwrap_or(dir).join(&config.key_signing.file_name);
        if !files::create(&path, signature_file(&signer, &pem)?.as_bytes(), 0o644)? {
            return Err(Failure::new(format!("{} already exists; delete it first", path.display())));
        }
        Ok(path)
    }
}
