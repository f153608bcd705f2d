//! A peer's public key.

use std::sync::Arc;

use rsa::pkcs1::DecodeRsaPublicKey;
use rsa::pkcs8::der::pem::{LineEnding, encode_string};
use rsa::pkcs8::{EncodePublicKey, SubjectPublicKeyInfoRef};
use rustls::pki_types::SubjectPublicKeyInfoDer;
use rustls::pki_types::pem::PemObject;
use sha2::Digest;
use sylvite_common::config::HashType;

use super::{pem_lines, tidy};

/// A DER `SubjectPublicKeyInfo`, which is also what TLS carries as a raw public key.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PublicKey(Arc<[u8]>);

impl PublicKey {
    pub fn from_der(der: &[u8]) -> Option<Self> {
        let info = SubjectPublicKeyInfoRef::try_from(der).ok()?;
        (info.algorithm.oid == rsa::pkcs1::ALGORITHM_OID).then(|| Self(der.into()))
    }

    /// Reads `PUBLIC KEY`, or the `RSA PUBLIC KEY` that some old installations hold.
    pub fn from_pem(pem: &str) -> Option<Self> {
        let pem = tidy(pem);
        match SubjectPublicKeyInfoDer::from_pem_slice(pem.as_bytes()) {
            Ok(der) => Self::from_der(&der),
            Err(_) => Self::from_der(rsa::PublicKey::from_pkcs1_pem(&pem).ok()?.to_public_key_der().ok()?.as_bytes()),
        }
    }

    pub fn pem(&self) -> String {
        // Encoding fails only on a bad label or a length beyond `usize`.
        encode_string("PUBLIC KEY", LineEnding::LF, &self.0).unwrap_or_default()
    }

    /// As `master_finger` takes it, and as `salt-key` prints it by default.
    pub fn finger(&self) -> String {
        fingerprint(&self.pem(), HashType::Sha256)
    }

    pub fn der(&self) -> &[u8] {
        &self.0
    }
}

/// Salt's fingerprint: the hash of the lines between a PEM file's first and last, as `ab:cd:…`.
pub fn fingerprint(pem: &str, hash: HashType) -> String {
    let body: String = pem_lines(pem).filter(|line| !line.starts_with("-----")).flat_map(|line| [line, "\n"]).collect();
    let digest = match hash {
        HashType::Md5 => md5::Md5::digest(body).to_vec(),
        HashType::Sha1 => sha1::Sha1::digest(body).to_vec(),
        HashType::Sha224 => sha2::Sha224::digest(body).to_vec(),
        HashType::Sha256 => sha2::Sha256::digest(body).to_vec(),
        HashType::Sha384 => sha2::Sha384::digest(body).to_vec(),
        HashType::Sha512 => sha2::Sha512::digest(body).to_vec(),
    };
    digest.iter().map(|byte| format!("{byte:02x}")).collect::<Vec<_>>().join(":")
}
