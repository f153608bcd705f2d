//! `_auth`: a node shows its public key, and the master answers with AES keys that only its holder can read.
//!
//! Anyone can ask in anyone's name. Only a later request under the session key shows who is there.

use sha2::{Digest, Sha256};
use sylvite_common::config::{ClassicUpstream, PROTOCOL_VERSION, RsaHash};
use sylvite_common::value::pack_salt;
use sylvite_common::{Map, MinionId, Value, hex, map};

use super::{AesKey, ClassicError, bytes_of, id_of, new_nonce, text_of, unpack_envelope};
use crate::keys::{KeyPair, MasterKey, PublicKey, Trust};
use crate::link::{DialError, Refusal};

const MAX_NONCE: usize = 64;

/// What the largest key encrypts to. A longer token is cut, and so does not decrypt.
const MAX_TOKEN: usize = 1024;

/// What a minion signs, once, to go with its id.
pub(super) const TOKEN_TEXT: &[u8] = b"salt";

/// The hashes that a node asks for.
#[derive(Clone, Copy)]
pub(super) struct Algorithms {
    pub encryption: RsaHash,
    pub signing: RsaHash,
}

/// A request to be accepted, as the master has it.
pub struct Knock {
    pub id: MinionId,
    pub key: PublicKey,
    nonce: String,
    token: Option<Vec<u8>>,
    algorithms: Algorithms,
}

/// The key of all publications.
pub struct SharedKey {
    pub key: AesKey,
    /// Of its hash, which is made once for all who ask.
    signature: Vec<u8>,
}

/// Why the master gives no keys.
pub enum Denial {
    Pending,
    /// Salt's minion stops on this.
    Rejected,
    /// Salt's minion takes it for `Pending`, and so comes in by itself when the cause has gone.
    NotNow(String),
}

/// What an accepted node is given.
pub(super) struct Grant {
    pub master: PublicKey,
    pub shared: AesKey,
    pub session: AesKey,
    pub publish_port: u16,
}

impl Algorithms {
    pub fn read(message: &Value) -> Result<Self, ClassicError> {
        let encryption = named(message.get("enc_algo"), &RsaHash::ENCRYPTION)?;
        Ok(Self { encryption, signing: named(message.get("sig_algo"), &RsaHash::SIGNING)? })
    }

    pub fn of(config: &ClassicUpstream) -> Self {
        Self { encryption: config.encryption, signing: config.signing }
    }

    pub fn names(self) -> Map {
        map! { "enc_algo" => self.encryption.encryption_name(), "sig_algo" => self.signing.signing_name() }
    }
}

pub(super) fn named(name: Option<&Value>, names: &[(&str, RsaHash)]) -> Result<RsaHash, ClassicError> {
    let Some(name) = name else { return Ok(RsaHash::default()) };
    let found = names.iter().find(|(known, _)| name.as_str() == Some(known));
    found.map(|(_, hash)| *hash).ok_or(ClassicError::Protocol("it names an unknown algorithm"))
}

impl SharedKey {
    pub fn generate(master: &MasterKey) -> Result<Self, ClassicError> {
        let key = AesKey::generate()?;
        Ok(Self { signature: master.pair.sign_x931(hex(&Sha256::digest(key.text())).as_bytes())?, key })
    }

    /// Who a TCP subscriber says it is, and a check of its proof against that id's key.
    pub fn subscriber(&self, envelope: &Value) -> Option<(MinionId, impl FnOnce(&PublicKey) -> bool + use<>)> {
        let load = self.key.open(bytes_of(envelope, "load").ok()?, "").ok()?;
        let token = bytes_of(&load, "tok").ok()?.to_vec();
        Some((id_of(&load).ok()?, move |key: &PublicKey| key.verifies_x931(TOKEN_TEXT, &token)))
    }
}

impl Knock {
    pub(super) fn read(load: &Value) -> Result<Self, ClassicError> {
        let key = text_of(load, "pub").and_then(PublicKey::from_pem).filter(PublicKey::is_usable);
        let nonce = text_of(load, "nonce").filter(|nonce| nonce.len() <= MAX_NONCE);
        Ok(Self {
            id: id_of(load)?,
            key: key.ok_or(ClassicError::Protocol("it shows no RSA key of 2048 to 8192 bits"))?,
            nonce: nonce.ok_or(ClassicError::Protocol("it gives no nonce"))?.to_owned(),
            token: bytes_of(load, "token").ok().map(|token| token[..token.len().min(MAX_TOKEN)].to_vec()),
            algorithms: Algorithms::read(load)?,
        })
    }

    pub fn grant(
        &self,
        master: &MasterKey,
        shared: &SharedKey,
        session: &AesKey,
        publish_port: u16,
    ) -> Result<Value, ClassicError> {
        let Algorithms { encryption, signing } = self.algorithms;
        let for_it = |bytes: &[u8]| self.key.encrypt(bytes, encryption).map(Value::Bytes);
        let mut load = map! {
            "enc" => "pub",
            "pub_key" => &master.text,
            "publish_port" => u32::from(publish_port),
            "aes" => for_it(shared.key.text().as_bytes())?,
            "session" => for_it(session.text().as_bytes())?,
            "sig" => Value::Bytes(shared.signature.clone()),
        };
        load.extend(master.signature(signing).map(|signature| ("pub_sig".into(), signature.into())));
        // A token that does not decrypt comes back as another, so that the reply does not show which it was.
        if let Some(token) = &self.token {
            let decoy = new_nonce()?.into_bytes();
            let token = master.pair.decrypt(token, encryption).ok();
            load.insert("token".into(), token.and_then(|it| for_it(&it).ok()).map_or_else(|| for_it(&decoy), Ok)?);
        }
        self.signed(master, load)
    }

    pub fn deny(&self, master: &MasterKey, denial: Denial) -> Result<Value, ClassicError> {
        let load = match denial {
            Denial::Pending => map! { "ret" => true },
            Denial::Rejected => map! { "ret" => false },
            Denial::NotNow(why) => map! { "ret" => true, "why" => why },
        };
        self.signed(master, load)
    }

    fn signed(&self, master: &MasterKey, mut load: Map) -> Result<Value, ClassicError> {
        load.insert("nonce".into(), (&self.nonce).into());
        let load = pack_salt(&load.into());
        let signature = master.pair.sign(&load, self.algorithms.signing)?;
        Ok(map! { "enc" => "clear", "load" => Value::Bytes(load), "sig" => Value::Bytes(signature) }.into())
    }
}

/// One attempt to be accepted, as the node has it.
pub(super) struct SignIn<'a> {
    pub id: &'a MinionId,
    pub key: &'a KeyPair,
    pub trust: &'a Trust,
    pub algorithms: Algorithms,
    pub nonce: String,
}

impl SignIn<'_> {
    pub fn envelope(&self) -> Value {
        let pem = self.key.public().pem();
        let mut load = map! { "cmd" => "_auth", "id" => self.id, "nonce" => &self.nonce, "pub" => pem.trim_end() };
        load.extend(self.algorithms.names());
        map! { "enc" => "clear", "load" => load, "version" => PROTOCOL_VERSION }.into()
    }

    /// A denial from a master that the node has never met cannot be checked, and is believed.
    pub fn finish(&self, reply: &Value) -> Result<Grant, DialError> {
        let (Ok(signed), Ok(signature)) = (bytes_of(reply, "load"), bytes_of(reply, "sig")) else {
            let said = reply.get("load").and_then(|load| load.get("ret")).unwrap_or(reply).py_repr();
            return Err(DialError::Refused(Refusal::new(format!("it answered {said:.100}"))));
        };
        let load = unpack_envelope(signed)?;
        let master = match text_of(&load, "pub_key") {
            Some(pem) => Some(self.check_master(pem, text_of(&load, "pub_sig"))?),
            None => self.trust.pinned()?,
        };
        let is_signed = master.as_ref().is_none_or(|key| key.verifies(signed, signature, self.algorithms.signing));
        if !is_signed || text_of(&load, "nonce") != Some(&self.nonce) {
            return Err(ClassicError::Protocol("its answer is not signed for this request by the master's key").into());
        }
        match (load.get("ret"), master.filter(|_| load.get("pub_key").is_some())) {
            (None, Some(master)) => self.take_grant(&load, master),
            (ret, _) => Err(self.denied(ret, text_of(&load, "why"))),
        }
    }

    fn check_master(&self, pem: &str, signature: Option<&str>) -> Result<PublicKey, DialError> {
        let key = PublicKey::from_pem(pem).ok_or(ClassicError::Protocol("it shows no RSA key"))?;
        if self.trust.check(&key.clone().into())? {
            self.trust.check_signature(pem, signature)?;
        }
        Ok(key)
    }

    fn take_grant(&self, load: &Value, master: PublicKey) -> Result<Grant, DialError> {
        let key = |name| AesKey::from_text(&self.key.decrypt(bytes_of(load, name)?, self.algorithms.encryption)?);
        let port = load.get("publish_port").and_then(|port| port.py_str().parse().ok());
        let publish_port = port.ok_or(ClassicError::Protocol("it names no publish port"))?;
        let (shared, session) = (key("aes")?, key("session")?);
        self.trust.remember(&master.clone().into())?;
        Ok(Grant { master, shared, session, publish_port })
    }

    fn denied(&self, ret: Option<&Value>, why: Option<&str>) -> DialError {
        DialError::Refused(match (ret, why) {
            (Some(Value::Bool(true)), None) => return DialError::Waiting(self.id.clone()),
            (_, Some(why)) => Refusal::new(why),
            (Some(Value::Bool(false)), _) => {
                Refusal { rejected: true, ..Refusal::new("it has rejected this key, or has another for this id") }
            }
            _ => Refusal::new("it takes no more minions"),
        })
    }
}
