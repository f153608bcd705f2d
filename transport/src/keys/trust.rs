//! Whether a node believes that a key is its master's.

use std::path::{Path, PathBuf};

use sylvite_common::config::{HashType, RsaHash, Upstream};
use sylvite_common::files::{self, FileError};

use super::voucher::{decode_signature, signed_text};
use super::{PublicKey, fingerprint, read_pem};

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

    pub fn pinned(&self) -> Result<Option<PublicKey>, FileError> {
        Ok(read_pem(&self.pinned)?.and_then(|pem| PublicKey::from_pem(&pem)))
    }

    /// Fails for a key that is not the configured or the remembered one. Returns whether it needs a signature too.
    pub fn check(&self, key: &PublicKey) -> Result<bool, TrustError> {
        if let Some(expected) = &self.finger {
            let actual = fingerprint(&key.pem(), hash_of(expected));
            if !actual.eq_ignore_ascii_case(expected) {
                return Err(TrustError::Finger { expected: expected.clone(), actual });
            }
        }
        let is_pinned = read_pem(&self.pinned)?.map(|pem| PublicKey::from_pem(&pem).as_ref() == Some(key));
        match (&self.signer, is_pinned) {
            (Some((_, always)), _) => Ok(*always || is_pinned != Some(true)),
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
    pub fn remember(&self, key: &PublicKey) -> Result<(), TrustError> {
        if self.pinned()?.as_ref() != Some(key) {
            self.check(key)?;
            files::replace(&self.pinned, key.pem().as_bytes(), 0o644)?;
        }
        Ok(())
    }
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
