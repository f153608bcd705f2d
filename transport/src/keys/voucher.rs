//! A master's key as it shows it to minions, with the signature that `master_sign_pubkey` adds.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use sylvite_common::config::{KeySigning, MasterConfig, RsaHash};

use super::{KeyError, KeyPair, pem_lines, read_pem, tidy};

pub struct MasterKey {
    pub pair: KeyPair,
    /// The text of `master.pub`, since Salt's minions compare that and not the key.
    pub text: String,
    /// For each [`RsaHash`].
    signatures: Option<[Vec<u8>; 2]>,
}

impl MasterKey {
    pub fn load_or_create(config: &MasterConfig) -> Result<Self, KeyError> {
        Self::named(config, "master")
    }

    pub(super) fn named(config: &MasterConfig, name: &str) -> Result<Self, KeyError> {
        let (dir, bits) = (&config.node.pki_dir, config.node.keysize);
        let pair = KeyPair::load_or_create(dir, name, bits)?;
        let text = signed_text(&read_pem(&dir.join(format!("{name}.pub")))?.unwrap_or_else(|| pair.public().pem()));
        let signatures = match &config.key_signing {
            KeySigning { is_on: false, .. } => None,
            KeySigning { is_stored: false, key_name, .. } => {
                let signer = KeyPair::load_or_create(dir, key_name, bits)?;
                Some([signer.sign(text.as_bytes(), RsaHash::Sha1)?, signer.sign(text.as_bytes(), RsaHash::Sha224)?])
            }
            KeySigning { file_name, .. } => {
                let path = dir.join(file_name);
                let why = "it holds no signature; `salt-key --gen-signature` writes one";
                let stored = read_pem(&path)?.and_then(|text| decode_signature(&text));
                let stored = stored.ok_or(KeyError::Unusable { path, why })?;
                Some([stored.clone(), stored])
            }
        };
        Ok(Self { pair, text, signatures })
    }

    /// In Base64.
    pub fn signature(&self, hash: RsaHash) -> Option<String> {
        Some(BASE64_STANDARD.encode(&self.signatures.as_ref()?[hash as usize]))
    }
}

/// The content of a `master_pubkey_signature` file for this public key.
pub fn signature_file(signer: &KeyPair, public_pem: &str) -> Result<String, KeyError> {
    Ok(BASE64_STANDARD.encode(signer.sign(signed_text(public_pem).as_bytes(), RsaHash::Sha1)?) + "\n")
}

pub(super) fn signed_text(pem: &str) -> String {
    tidy(pem).trim_end().to_owned()
}

pub(super) fn decode_signature(text: &str) -> Option<Vec<u8>> {
    BASE64_STANDARD.decode(pem_lines(text).collect::<String>()).ok().filter(|bytes| !bytes.is_empty())
}
