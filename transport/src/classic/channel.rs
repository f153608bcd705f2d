//! A node's requests to a Salt master that has accepted it, and its reading of that master's publications.

use std::time::{Duration, SystemTime};

use sylvite_common::capability::Environments;
use sylvite_common::config::{ClassicUpstream, PROTOCOL_VERSION, RsaHash, Upstream};
use sylvite_common::value::unpack_salt;
use sylvite_common::{Map, MinionId, Value, map};

use super::handshake::{Algorithms, Grant, SignIn, TOKEN_TEXT, named};
use super::request::signed_part;
use super::{AesKey, ClassicError, MAX_LOAD_ITEMS, Requester, Subscriber, bytes_of, new_nonce, text_of};
use super::{SYNDICS_TOPIC, topic_of};
use crate::keys::{KeyPair, PublicKey, Trust};
use crate::link::DialError;

const AUTH_TIMEOUT: Duration = Duration::from_secs(30);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(180);

/// Each of a Salt master's workers notices a new session key in its own time.
const TRIES: usize = 3;

pub struct Channel {
    requester: Requester,
    id: MinionId,
    key: KeyPair,
    trust: Trust,
    config: ClassicUpstream,
    grant: Grant,
    token: Value,
}

/// The shared key as one subscriber has come to know it.
pub struct Reader {
    key: AesKey,
    serial: i128,
    master: PublicKey,
    needs_signature: bool,
}

impl Channel {
    pub async fn open(
        mut requester: Requester,
        id: &MinionId,
        key: &KeyPair,
        trust: &Trust,
        config: &ClassicUpstream,
    ) -> Result<Self, DialError> {
        let grant = sign_in(&mut requester, id, key, trust, config).await?;
        let token = Value::Bytes(key.sign_x931(TOKEN_TEXT).map_err(ClassicError::from)?);
        let (id, key, trust, config) = (id.clone(), key.clone(), trust.clone(), config.clone());
        Ok(Self { requester, id, key, trust, config, grant, token })
    }

    pub async fn subscribe(&mut self, upstream: &Upstream, as_syndic: bool) -> Result<Subscriber, ClassicError> {
        let port = self.config.publish_port.unwrap_or(self.grant.publish_port);
        if !self.requester.is_tcp() {
            let topic = if as_syndic { SYNDICS_TOPIC.to_owned() } else { topic_of(&self.id) };
            return Subscriber::zeromq(upstream, port, self.config.zmq_filtering.then_some(topic)).await;
        }
        let load = self.grant.shared.seal(&map! { "id" => &self.id, "tok" => self.token.clone() }.into(), "")?;
        let hello = map! { "enc" => "aes", "load" => Value::Bytes(load), "version" => PROTOCOL_VERSION };
        Subscriber::tcp(upstream, port, hello.into()).await
    }

    /// The master's answer to a load, which gets this node's id unless it has one.
    pub async fn request(&mut self, load: Map) -> Result<Value, DialError> {
        self.ask(load, |channel, reply, nonce| {
            channel.grant.session.open(reply.as_bytes().ok_or(ClassicError::Unreadable)?, nonce)
        })
        .await
    }

    pub async fn pillar(&mut self, grains: Value, from: Environments) -> Result<Map, DialError> {
        let mut load = map! { "cmd" => "_pillar", "ver" => "2", "grains" => grains, "saltenv" => from.saltenv, "pillarenv" => from.pillarenv };
        load.extend(map! { "pillar_override" => Map::new(), "extra_minion_data" => Map::new() });
        let pillar = self.ask(load, Self::open_pillar).await?;
        Ok(pillar.into_map().ok_or(ClassicError::Declined)?)
    }

    /// The envelope for a load, and the nonce that its reply will carry.
    pub fn seal(&self, mut load: Map) -> Result<(Value, String), ClassicError> {
        let (nonce, now) = (new_nonce()?, SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs());
        load.entry("id".into()).or_insert_with(|| (&self.id).into());
        load.extend(map! { "nonce" => &nonce, "ts" => now, "tok" => self.token.clone() });
        if self.config.minion_sign_messages {
            let signature = self.key.sign(&signed_part(&load), self.config.signing)?;
            load.insert("sig".into(), Value::Bytes(signature));
        }
        let sealed = Value::Bytes(self.grant.session.seal(&load.into(), "")?);
        let mut envelope = map! { "enc" => "aes", "load" => sealed, "version" => PROTOCOL_VERSION, "id" => &self.id };
        envelope.extend(Algorithms::of(&self.config).names());
        Ok((envelope.into(), nonce))
    }

    /// The keys may have changed.
    pub(super) async fn sign_in_again(&mut self) -> Result<(), DialError> {
        self.grant = sign_in(&mut self.requester, &self.id, &self.key, &self.trust, &self.config).await?;
        Ok(())
    }

    pub fn reader(&self) -> Reader {
        let Grant { shared, master, .. } = &self.grant;
        Reader {
            key: shared.clone(),
            serial: 0,
            master: master.clone(),
            needs_signature: self.config.sign_pub_messages,
        }
    }

    async fn ask(
        &mut self,
        load: Map,
        open: impl Fn(&Self, &Value, &str) -> Result<Value, ClassicError>,
    ) -> Result<Value, DialError> {
        for attempt in 0..TRIES {
            if attempt > 0 {
                self.sign_in_again().await?;
            }
            let (envelope, nonce) = self.seal(load.clone())?;
            let reply = self.requester.exchange(envelope, REQUEST_TIMEOUT).await?;
            match open(self, &reply, &nonce) {
                Err(ClassicError::Unreadable) => {}
                opened => return Ok(opened?),
            }
        }
        Err(ClassicError::Declined.into())
    }

    fn open_pillar(&self, reply: &Value, nonce: &str) -> Result<Value, ClassicError> {
        let sealed_key = bytes_of(reply, "key").map_err(|_| ClassicError::Unreadable)?;
        let key = AesKey::from_text(&self.key.decrypt(sealed_key, self.config.encryption)?)?;
        let signed = key.open(bytes_of(reply, "pillar")?, "")?;
        let data = bytes_of(&signed, "data")?;
        if !self.grant.master.verifies(data, bytes_of(&signed, "sig")?, self.config.signing) {
            return Err(ClassicError::Protocol("a pillar is not signed by the master"));
        }
        let data = unpack_salt(data, MAX_LOAD_ITEMS)?;
        if text_of(&data, "nonce") != Some(nonce) || bytes_of(&data, "key")? != sealed_key {
            return Err(ClassicError::Protocol("a pillar answers another request"));
        }
        Ok(data.into_map().and_then(|mut data| data.swap_remove("pillar")).unwrap_or_default())
    }
}

async fn sign_in(
    requester: &mut Requester,
    id: &MinionId,
    key: &KeyPair,
    trust: &Trust,
    config: &ClassicUpstream,
) -> Result<Grant, DialError> {
    let sign_in = SignIn { id, key, trust, algorithms: Algorithms::of(config), nonce: new_nonce()? };
    sign_in.finish(&requester.exchange(sign_in.envelope(), AUTH_TIMEOUT).await?)
}

impl Reader {
    /// Every minion has the shared key, so once the master has been seen to sign, nothing unsigned is believed.
    pub fn open(&mut self, envelope: &Value) -> Result<Value, ClassicError> {
        let sealed = bytes_of(envelope, "load")?;
        let hash = named(envelope.get("sig_algo"), &RsaHash::SIGNING)?;
        match bytes_of(envelope, "sig") {
            Ok(signature) if self.master.verifies(sealed, signature, hash) => self.needs_signature = true,
            Err(_) if !self.needs_signature => {}
            _ => return Err(ClassicError::Protocol("a publication is not signed by the master")),
        }
        let load = self.key.open(sealed, "")?;
        match load.get("serial").and_then(Value::as_int) {
            Some(serial) if serial <= self.serial => return Err(ClassicError::Protocol("a publication is a repeat")),
            serial => self.serial = serial.unwrap_or(self.serial),
        }
        Ok(load)
    }

    /// Goes on from an earlier connection's reader, so that cutting a connection lets no repeat or unsigned one in.
    /// A master that has stopped signing has restarted, and so has a new key.
    pub(super) fn resume(self, earlier: Option<Self>) -> Self {
        earlier.filter(|earlier| earlier.key == self.key).unwrap_or(self)
    }

    /// Serials start again with a new key, and only then.
    pub fn follow(&mut self, newer: Self) {
        if newer.key != self.key {
            (self.key, self.serial) = (newer.key, 0);
        }
    }
}
