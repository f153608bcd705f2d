//! What Salt does with RSA keys: OAEP, PKCS #1 v1.5 signatures, and one signature with X9.31 padding.

use rsa::hazmat::{rsa_decrypt_and_check, rsa_encrypt};
use rsa::pkcs1::DecodeRsaPrivateKey;
use rsa::pkcs8::{DecodePrivateKey, DecodePublicKey};
use rsa::traits::PublicKeyParts;
use rsa::{BoxedUint, Error, Result};
use rustls::pki_types::PrivateKeyDer;
use sha1::Sha1;
use sha2::Sha224;
use sylvite_common::config::RsaHash;

use super::{KeyPair, PublicKey};

const KEY_BYTES: std::ops::RangeInclusive<usize> = 256..=1024;

impl KeyPair {
    pub fn sign(&self, message: &[u8], hash: RsaHash) -> Result<Vec<u8>> {
        match hash {
            RsaHash::Sha1 => self.rsa()?.pkcs1v15_sign::<Sha1>(message),
            RsaHash::Sha224 => self.rsa()?.pkcs1v15_sign::<Sha224>(message),
        }
    }

    pub(crate) fn decrypt(&self, sealed: &[u8], hash: RsaHash) -> Result<Vec<u8>> {
        match hash {
            RsaHash::Sha1 => self.rsa()?.oaep_decrypt::<Sha1>(sealed),
            RsaHash::Sha224 => self.rsa()?.oaep_decrypt::<Sha224>(sealed),
        }
    }

    /// Of a signature and its negative, the standard takes the smaller.
    pub(crate) fn sign_x931(&self, message: &[u8]) -> Result<Vec<u8>> {
        let key = self.rsa()?;
        let signature = rsa_decrypt_and_check(key, Some(&mut getrandom::SysRng), &padded(key, message)?)?;
        let bytes = key.n().wrapping_sub(&signature).min(signature).to_be_bytes();
        Ok(bytes[bytes.len().saturating_sub(key.size())..].to_vec())
    }

    /// A node that only ever uses the link never makes this.
    fn rsa(&self) -> Result<&rsa::PrivateKey> {
        let parse = || match &self.private.der {
            PrivateKeyDer::Pkcs1(der) => rsa::PrivateKey::from_pkcs1_der(der.secret_pkcs1_der()).ok(),
            der => rsa::PrivateKey::from_pkcs8_der(der.secret_der()).ok(),
        };
        self.private.parsed.get_or_init(|| parse().map(Box::new)).as_deref().ok_or(Error::InvalidModulus)
    }
}

impl PublicKey {
    pub fn verifies(&self, message: &[u8], signature: &[u8], hash: RsaHash) -> bool {
        self.rsa().is_ok_and(|key| match hash {
            RsaHash::Sha1 => key.pkcs1v15_verify::<Sha1>(message, signature).is_ok(),
            RsaHash::Sha224 => key.pkcs1v15_verify::<Sha224>(message, signature).is_ok(),
        })
    }

    /// Whether it has a size that the link would take too.
    pub fn is_usable(&self) -> bool {
        self.rsa().is_ok()
    }

    pub(crate) fn encrypt(&self, message: &[u8], hash: RsaHash) -> Result<Vec<u8>> {
        match hash {
            RsaHash::Sha1 => self.rsa()?.oaep_encrypt::<Sha1>(message),
            RsaHash::Sha224 => self.rsa()?.oaep_encrypt::<Sha224>(message),
        }
    }

    pub(crate) fn verifies_x931(&self, message: &[u8], signature: &[u8]) -> bool {
        let check = || -> Result<bool> {
            let key = self.rsa()?;
            let (found, expected) = (rsa_encrypt(&key, &number(&key, signature)?)?, padded(&key, message)?);
            Ok(found == expected || key.n().wrapping_sub(&found) == expected)
        };
        check().unwrap_or(false)
    }

    fn rsa(&self) -> Result<rsa::PublicKey> {
        let key = rsa::PublicKey::from_public_key_der(self.der()).ok();
        key.filter(|key| KEY_BYTES.contains(&key.size())).ok_or(Error::InvalidModulus)
    }
}

/// `6B BB … BB BA`, the message, `CC`.
fn padded(key: &impl PublicKeyParts, message: &[u8]) -> Result<BoxedUint> {
    let filler = key.size().checked_sub(message.len() + 3).ok_or(Error::MessageTooLong)?;
    number(key, &[&[0x6b], &vec![0xbb; filler][..], &[0xba], message, &[0xcc]].concat())
}

fn number(key: &impl PublicKeyParts, bytes: &[u8]) -> Result<BoxedUint> {
    let number = BoxedUint::from_be_slice(bytes, key.n_bits_precision()).ok();
    number.filter(|number| number < key.n().as_ref()).ok_or(Error::Verification)
}

#[cfg(test)]
mod tests {
    use base64::Engine;
    use base64::prelude::BASE64_STANDARD;

    use super::*;

    /// The signatures were made by Salt 3006's `RSAX931Signer`. One of the two is the negative.
    #[test]
    fn x931_signatures_are_those_of_salt() {
        let key = KeyPair::from_pem(include_str!("vectors/test-only.pem")).unwrap();
        for line in include_str!("vectors/x931.txt").lines() {
            let (text, signature) = line.split_once(' ').unwrap();
            let (text, signature) = (text.as_bytes(), BASE64_STANDARD.decode(signature).unwrap());
            assert_eq!(key.sign_x931(text).unwrap(), signature);
            assert!(key.public().verifies_x931(text, &signature) && !key.public().verifies_x931(b"other", &signature));
            for wrong in [&signature[1..], &[], &[0; 256], &[0xff; 256], &[1; 2000]] {
                assert!(!key.public().verifies_x931(text, wrong));
            }
        }
        assert!(key.sign_x931(&[0; 254]).is_err());
    }
}
