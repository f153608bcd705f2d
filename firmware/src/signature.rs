//! Detached signatures, as `openssl dgst -sha256 -sign` and, for Ed25519, `openssl pkeyutl -sign -rawin` make them.

use aws_lc_rs::digest::Digest;
use aws_lc_rs::signature::{
    ECDSA_P256_SHA256_ASN1, ECDSA_P384_SHA256_ASN1, ED25519, ParsedPublicKey, RSA_PKCS1_2048_8192_SHA256,
    VerificationAlgorithm,
};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use sylvite_common::function::Result;

use crate::Order;
use crate::source::{Shelf, read_small};

const OVER_DIGESTS: [&dyn VerificationAlgorithm; 3] =
    [&ECDSA_P256_SHA256_ASN1, &ECDSA_P384_SHA256_ASN1, &RSA_PKCS1_2048_8192_SHA256];

#[derive(Clone, PartialEq)]
pub struct Signature {
    /// A `SubjectPublicKeyInfo`.
    key: Vec<u8>,
    bytes: Vec<u8>,
}

impl Signature {
    pub async fn fetch(shelf: &Shelf<'_>, order: &Order) -> Result<Option<Self>> {
        let (signature, key) = match (&order.signature, &order.public_key) {
            (Some(signature), Some(key)) => (signature, key),
            (None, None) => return Ok(None),
            _ => return Err("`signature` and `public_key` go together".into()),
        };
        let pem = match key {
            text if text.contains("-----BEGIN") => text.clone().into_bytes(),
            path if path.starts_with('/') => read_small(path.as_ref(), path).await?,
            url => shelf.read("public_key", url).await?,
        };
        let key = key_in(&String::from_utf8_lossy(&pem)).ok_or("`public_key` holds no PUBLIC KEY in PEM")?;
        let bytes = shelf.read("signature", signature).await?;
        Ok(Some(Self { key, bytes: str::from_utf8(&bytes).ok().and_then(from_base64).unwrap_or(bytes) }))
    }

    /// Ed25519 signs the message and not a digest, so it alone asks for the `whole` image.
    pub fn is_of(&self, sha256: &Digest, whole: impl FnOnce() -> Result<Vec<u8>>) -> Result<bool> {
        if let Ok(key) = ParsedPublicKey::new(&ED25519, &self.key) {
            return Ok(key.verify_sig(&whole()?, &self.bytes).is_ok());
        }
        let key = OVER_DIGESTS.into_iter().find_map(|algorithm| ParsedPublicKey::new(algorithm, &self.key).ok());
        let key = key.ok_or("`public_key` must be Ed25519, ECDSA on P-256 or P-384, or RSA of 2048 to 8192 bits")?;
        Ok(key.verify_digest_sig(sha256, &self.bytes).is_ok())
    }
}

fn key_in(pem: &str) -> Option<Vec<u8>> {
    from_base64(pem.split_once("-----BEGIN PUBLIC KEY-----")?.1.split_once("-----END PUBLIC KEY-----")?.0)
}

fn from_base64(text: &str) -> Option<Vec<u8>> {
    STANDARD.decode(text.trim_start_matches('\u{feff}').split_whitespace().collect::<String>()).ok()
}
