//! Whether a node believes that a key is its master's.

use std::path::{Path, PathBuf};

use sylvite_common::config::{HashType, RsaHash, Upstream};
use sylvite_common::files::{self, FileError};

use super::voucher::{decode_signature, signed_text};
use super::{Lineage, PublicKey, fingerprint, read_pem};

#[derive(Clone)]
pub struct Trust {
    /// Holds the key of the master that first accepted this node.
    pinned: PathBuf,
    finger: Option<String>,
    /// The key that must have signed the master's, and whether even the pinned one needs that.
    signer: Option<(PathBuf, bool)>,
}

#[derive(Debug, thiserror::Error)]
pub enum TrustError {
    #[error("its key has the fingerprint {actual}, not the configured {expected}")]
    Finger { expected: String, actual: String },
    #[error("its key is not the one in {}; if the master has a new key, delete that file", .0.display())]
    KeyChanged(PathBuf),
    #[error(
        "it shows no signature of its key, which `verify_master_pubkey_sign` asks for: set `master_sign_pubkey` there"
    )]
    Unsigned,
    #[error("its key is not signed by the one in {}", .0.display())]
    BadSignature(PathBuf),
    #[error("{} must hold the public key that signs the master's", .0.display())]
    NoSigner(PathBuf),
    #[error(transparent)]
    File(#[from] FileError),
}

impl Trust {
    pub fn new(pki_dir: &Path, pinned: &str, upstream: &Upstream) -> Self {
        let signer = upstream.key_verifying.as_ref().map(|it| (pki_dir.join(format!("{}.pub", it.name)), it.always));
        Self { pinned: pki_dir.join(pinned), finger: upstream.finger.clone(), signer }
    }

    /// A relay's, in the master that dials it.
    pub(crate) fn by_finger(pinned: PathBuf, finger: &str) -> Self {
        Self { pinned, finger: Some(finger.to_owned()), signer: None }
    }

    pub fn pinned(&self) -> Result<Option<PublicKey>, FileError> {
        Ok(read_pem(&self.pinned)?.and_then(|pem| PublicKey::from_pem(&pem)))
    }

    /// Fails for a key that neither is nor follows the configured and the remembered one. Returns whether it needs a
    /// signature too.
    pub fn check(&self, shown: &Lineage) -> Result<bool, TrustError> {
        self.finger.as_deref().map(|expected| check_finger(shown, expected)).transpose()?;
        let pinned = read_pem(&self.pinned)?.map(|pem| PublicKey::from_pem(&pem));
        let is_pinned = pinned.as_ref().map(|pinned| pinned.as_ref() == Some(&shown.key));
        match (&self.signer, is_pinned) {
            (Some((_, always)), _) => Ok(*always || is_pinned != Some(true)),
            _ if pinned.flatten().is_some_and(|pinned| shown.former.contains(&pinned)) => Ok(false),
            (None, Some(false)) => Err(TrustError::KeyChanged(self.pinned.clone())),
            (None, _) => Ok(false),
        }
    }

    /// `pem` is the master's key, and `signature` is in Base64.
    pub fn check_signature(&self, pem: &str, signature: Option<&str>) -> Result<(), TrustError> {
        let Some((path, _)) = &self.signer else { return Ok(()) };
        let signer = read_pem(path)?.and_then(|pem| PublicKey::from_pem(&pem));
        let signer = signer.ok_or_else(|| TrustError::NoSigner(path.clone()))?;
        let signature = decode_signature(signature.ok_or(TrustError::Unsigned)?).unwrap_or_default();
        // Releases of Salt differ on whether the last line end is signed.
        let texts = [signed_text(pem), signed_text(pem) + "\n"];
        let signs = |hash| texts.iter().any(|text| signer.verifies(text.as_bytes(), &signature, hash));
        if signs(RsaHash::Sha1) || signs(RsaHash::Sha224) {
            Ok(())
        } else {
            Err(TrustError::BadSignature(path.clone()))
        }
    }

    /// The master has accepted this node. Another process of this host may have met another master meanwhile.
    pub fn remember(&self, shown: &Lineage) -> Result<(), TrustError> {
        if self.pinned()?.as_ref() != Some(&shown.key) {
            self.check(shown)?;
            files::replace(&self.pinned, shown.key.pem().as_bytes(), 0o644)?;
        }
        Ok(())
    }
}

pub(crate) fn check_finger(shown: &Lineage, expected: &str) -> Result<(), TrustError> {
    let of = |key: &PublicKey| fingerprint(&key.pem(), hash_of(expected));
    if shown.keys().any(|key| of(key).eq_ignore_ascii_case(expected)) {
        return Ok(());
    }
    Err(TrustError::Finger { expected: expected.to_owned(), actual: of(&shown.key) })
}

/// A fingerprint's length tells its hash, so it holds whatever `hash_type` the two hosts have.
fn hash_of(finger: &str) -> HashType {
    match finger.split(':').count() {
        16 => HashType::Md5,
        20 => HashType::Sha1,
        28 => HashType::Sha224,
        48 => HashType::Sha384,
        64 => HashType::Sha512,
        _ => HashType::Sha256,
    }
}
