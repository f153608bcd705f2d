//! What arrives at a master's request port, and the replies to it.

use sylvite_common::config::PROTOCOL_VERSION;
use sylvite_common::value::pack_salt;
use sylvite_common::{Map, MinionId, Value, map};

use super::handshake::{Algorithms, Knock};
use super::pieces::SMALL;
use super::{AesKey, ClassicError, MAX_LOAD_ITEMS, bytes_of, id_of, text_of};
use crate::keys::{KeyPair, PublicKey};

/// The one reply to all that is not a sound request. On it, Salt's minion authenticates again.
pub const BAD_LOAD: &str = "bad load";

pub enum Envelope {
    Knock(Box<Knock>),
    Sealed(Sealed),
}

/// A request that claims to be from `id`.
pub struct Sealed {
    pub id: MinionId,
    envelope: Value,
}

/// A request under the session key of the id that it names. Only [`Sealed::open`] makes one.
pub struct Request {
    pub load: Value,
    id: MinionId,
    nonce: String,
    session: AesKey,
    algorithms: Algorithms,
}

impl Envelope {
    /// Salt's commands for its own clients come in the clear on this port too. Here they do not exist.
    pub fn read(envelope: Value) -> Result<Self, ClassicError> {
        if envelope.get("version").and_then(Value::as_int).is_none_or(|version| version < PROTOCOL_VERSION.into()) {
            return Err(ClassicError::Protocol("it is older than Salt 3006.12 or 3007.4, or is not Salt"));
        }
        match (text_of(&envelope, "enc"), envelope.get("load")) {
            (Some("clear"), Some(load)) if text_of(load, "cmd") == Some("_auth") => {
                Ok(Self::Knock(Box::new(Knock::read(load)?)))
            }
            (Some("aes"), _) => Ok(Self::Sealed(Sealed { id: id_of(&envelope)?, envelope })),
            _ => Err(ClassicError::Protocol("it asked for something before it authenticated")),
        }
    }
}

impl Sealed {
    /// How many items it may turn into when it is opened. A small one counts for none, as it does for no bytes.
    pub fn weight(&self) -> u32 {
        let len = bytes_of(&self.envelope, "load").map_or(0, <[u8]>::len);
        if len > SMALL { len.min(MAX_LOAD_ITEMS) as u32 } else { 0 }
    }

    pub fn open(&self, session: AesKey) -> Result<Request, ClassicError> {
        let load = session.open(bytes_of(&self.envelope, "load")?, "")?;
        if id_of(&load)? != self.id {
            return Err(ClassicError::Protocol("it made a request in another's name"));
        }
        let nonce = text_of(&load, "nonce").filter(|nonce| nonce.len() == 32);
        let nonce = nonce.ok_or(ClassicError::Protocol("it gives no nonce"))?.to_owned();
        Ok(Request { load, id: self.id.clone(), nonce, session, algorithms: Algorithms::read(&self.envelope)? })
    }
}

impl Request {
    pub fn id(&self) -> &MinionId {
        &self.id
    }

    pub fn nonce(&self) -> &str {
        &self.nonce
    }

    pub fn command(&self) -> &str {
        text_of(&self.load, "cmd").unwrap_or_default()
    }

    /// Whether its `minion_sign_messages` signature is right; `None` if it has none.
    pub fn is_signed_by(&self, key: &PublicKey) -> Option<bool> {
        let signature = self.signature()?;
        Some(key.verifies(&signed_part(self.load.as_map()?), signature, self.algorithms.signing))
    }

    pub fn signature(&self) -> Option<&[u8]> {
        bytes_of(&self.load, "sig").ok()
    }

    /// When Salt's minion sends a load again, it signs it with the signature of its `first` try still inside.
    pub fn is_signed_again_by(&self, key: &PublicKey, first: &[u8]) -> bool {
        let (Some(mut signed), Some(signature)) = (self.load.as_map().cloned(), self.signature()) else { return false };
        signed.retain(|name, _| !matches!(name.as_str(), Some("nonce" | "tok")));
        signed.insert("sig".into(), Value::Bytes(first.into()));
        key.verifies(&pack_salt(&signed.into()), signature, self.algorithms.signing)
    }

    pub fn reply(&self, value: &Value) -> Result<Value, ClassicError> {
        self.session.seal(value, &self.nonce).map(Value::Bytes)
    }

    /// Signed, and under a key that is made for it and that only the holder of `to` can read.
    pub fn reply_with_pillar(&self, pillar: Value, master: &KeyPair, to: &PublicKey) -> Result<Value, ClassicError> {
        let key = AesKey::generate()?;
        let sealed_key = Value::Bytes(to.encrypt(key.text().as_bytes(), self.algorithms.encryption)?);
        let data = pack_salt(&map! { "key" => sealed_key.clone(), "pillar" => pillar, "nonce" => &self.nonce }.into());
        let signature = Value::Bytes(master.sign(&data, self.algorithms.signing)?);
        let sealed = key.seal(&map! { "data" => Value::Bytes(data), "sig" => signature }.into(), "")?;
        Ok(map! { "key" => sealed_key, "pillar" => Value::Bytes(sealed) }.into())
    }
}

/// What `minion_sign_messages` signs.
pub(super) fn signed_part(load: &Map) -> Vec<u8> {
    let mut signed = load.clone();
    signed.retain(|name, _| !matches!(name.as_str(), Some("nonce" | "tok" | "sig")));
    pack_salt(&signed.into())
}
