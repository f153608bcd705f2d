//! An enrolment token, as the one word that an operator carries to a new host.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use bytes::Bytes;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use sylvite_common::MinionId;

use super::Voucher;
use crate::keys::PublicKey;

/// With the version of the form. It also lets a scanner for secrets know one.
const PREFIX: &str = "sylvite1-";

const SECRET_BYTES: usize = 24;

/// Against a word that was cut or mistyped, which would otherwise look like an impostor or a wrong secret.
const CHECK_BYTES: usize = 4;

#[derive(Serialize, Deserialize)]
pub struct Token {
    pub voucher: Voucher,
    finger: Bytes,
    /// `HOST:PORT` of the master's link, or of its relay.
    pub master: String,
    /// The id that it is for, if its pattern has no wildcard.
    pub only: Option<MinionId>,
}

impl Token {
    pub fn new(key: &PublicKey, master: String, only: Option<MinionId>) -> Result<Self, getrandom::Error> {
        let mut secret = vec![0; SECRET_BYTES];
        getrandom::fill(&mut secret)?;
        let finger = key.finger().split(':').filter_map(|pair| u8::from_str_radix(pair, 16).ok()).collect();
        Ok(Self { voucher: Voucher { id: getrandom::u64()?, secret: secret.into() }, finger, master, only })
    }

    /// As `master_finger` takes it.
    pub fn finger(&self) -> String {
        self.finger.iter().map(|byte| format!("{byte:02x}")).collect::<Vec<_>>().join(":")
    }

    pub fn encode(&self) -> Result<String, rmp_serde::encode::Error> {
        let body = rmp_serde::to_vec(self)?;
        let check = &Sha256::digest(&body)[..CHECK_BYTES];
        Ok(format!("{PREFIX}{}", BASE64_URL_SAFE_NO_PAD.encode([check, &body].concat())))
    }

    /// Blanks and line ends, as mail and terminals add them, are passed over.
    pub fn decode(text: &str) -> Result<Self, &'static str> {
        let word: String = text.chars().filter(|c| !c.is_whitespace() && *c != '\u{feff}').collect();
        let rest = word.strip_prefix(PREFIX).ok_or("that is not an enrolment token, which starts with `sylvite1-`")?;
        let read = || {
            let bytes = BASE64_URL_SAFE_NO_PAD.decode(rest).ok()?;
            let (check, body) = bytes.split_at_checked(CHECK_BYTES)?;
            let token: Self = Sha256::digest(body).starts_with(check).then(|| crate::decode(body))?.ok()?;
            (token.finger.len() == Sha256::output_size()).then_some(token)
        };
        read().ok_or("the token is cut short or mistyped")
    }
}

impl Voucher {
    /// What a master keeps of the secret. That is random, so a plain hash hides it.
    pub fn digest(&self) -> String {
        BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(&self.secret))
    }

    pub fn has_digest(&self, digest: &str) -> bool {
        aws_lc_rs::constant_time::verify_slices_are_equal(self.digest().as_bytes(), digest.as_bytes()).is_ok()
    }
}
