//! AES-192-CBC, then HMAC-SHA256 over the result.

use aws_lc_rs::cipher::{
    AES_192, DecryptionContext, PaddedBlockDecryptingKey, PaddedBlockEncryptingKey, UnboundCipherKey,
};
use aws_lc_rs::error::Unspecified;
use aws_lc_rs::hmac;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use sylvite_common::Value;
use sylvite_common::value::{pack_salt, unpack_salt};

use super::{ClassicError, MAX_LOAD_ITEMS, random};

const AES_BYTES: usize = 24;
const IV_BYTES: usize = 16;
const MAC_BYTES: usize = 32;

/// Every plain text starts with this.
const PREFIX: &[u8] = b"pickle::";

/// The key of all publications, of one minion's requests, or of one pillar.
#[derive(Clone, PartialEq, Eq)]
pub struct AesKey([u8; AES_BYTES + MAC_BYTES]);

impl AesKey {
    pub fn generate() -> Result<Self, ClassicError> {
        random().map(Self)
    }

    pub(super) fn from_text(text: &[u8]) -> Result<Self, ClassicError> {
        let bytes = BASE64_STANDARD.decode(text).ok().and_then(|bytes| bytes.try_into().ok());
        bytes.map(Self).ok_or(ClassicError::Protocol("an AES key has the wrong form"))
    }

    pub(super) fn text(&self) -> String {
        BASE64_STANDARD.encode(self.0)
    }

    /// `nonce` ties a reply to its request, and is empty for anything else.
    pub fn seal(&self, value: &Value, nonce: &str) -> Result<Vec<u8>, ClassicError> {
        let sealed = self.encrypt([PREFIX, nonce.as_bytes(), &pack_salt(value)].concat());
        Ok(sealed.map_err(|_| std::io::Error::other("cannot encrypt"))?)
    }

    pub fn open(&self, sealed: &[u8], nonce: &str) -> Result<Value, ClassicError> {
        let plain = self.decrypt(sealed).map_err(|_| ClassicError::Unreadable)?;
        let body = plain.strip_prefix(PREFIX).and_then(|rest| rest.strip_prefix(nonce.as_bytes()));
        Ok(unpack_salt(body.ok_or(ClassicError::Unreadable)?, MAX_LOAD_ITEMS)?)
    }

    fn encrypt(&self, mut text: Vec<u8>) -> Result<Vec<u8>, Unspecified> {
        let context = PaddedBlockEncryptingKey::cbc_pkcs7(self.aes()?)?.encrypt(&mut text)?;
        let mut sealed = [<&[u8]>::try_from(&context)?, &text].concat();
        sealed.extend_from_slice(hmac::sign(&self.mac(), &sealed).as_ref());
        Ok(sealed)
    }

    /// Nothing is decrypted that has not been signed, so the padding can tell a stranger nothing.
    fn decrypt(&self, sealed: &[u8]) -> Result<Vec<u8>, Unspecified> {
        let (signed, tag) = sealed.split_last_chunk::<MAC_BYTES>().ok_or(Unspecified)?;
        hmac::verify(&self.mac(), signed, tag)?;
        let (iv, text) = signed.split_first_chunk::<IV_BYTES>().ok_or(Unspecified)?;
        let (mut text, context) = (text.to_vec(), DecryptionContext::Iv128(iv.into()));
        let len = PaddedBlockDecryptingKey::cbc_pkcs7(self.aes()?)?.decrypt(&mut text, context)?.len();
        text.truncate(len);
        Ok(text)
    }

    fn aes(&self) -> Result<UnboundCipherKey, Unspecified> {
        UnboundCipherKey::new(&AES_192, &self.0[..AES_BYTES])
    }

    fn mac(&self) -> hmac::Key {
        hmac::Key::new(hmac::HMAC_SHA256, &self.0[AES_BYTES..])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_damage_gives_the_same_error() {
        let key = AesKey::generate().unwrap();
        let sealed = key.seal(&"hello".into(), "n1").unwrap();
        assert_eq!(AesKey::from_text(key.text().as_bytes()).unwrap().open(&sealed, "n1").unwrap(), "hello".into());

        let is_unreadable = |bytes: &[u8], nonce| matches!(key.open(bytes, nonce), Err(ClassicError::Unreadable));
        assert!(is_unreadable(&sealed, "n2"));
        for at in 0..sealed.len() {
            let mut flipped = sealed.clone();
            flipped[at] ^= 1;
            assert!(is_unreadable(&flipped, "n1") && is_unreadable(&sealed[..at], "n1"), "{at}");
        }
        // Well signed, and with no padding or none that is right.
        for len in [0, IV_BYTES, IV_BYTES + 5, IV_BYTES + 16] {
            let signed = [&sealed[..len], hmac::sign(&key.mac(), &sealed[..len]).as_ref()].concat();
            assert!(is_unreadable(&signed, "n1"), "{len}");
        }
    }
}
