//! The settings of Salt's own wire, and of the choice between it and the link.

use std::time::Duration;

use super::Role;
use super::options::Options;
use super::parse::{self, SECONDS};
use crate::glob::Glob;
use crate::{MinionId, Value};

/// The only version of Salt's protocol that gives each minion a key of its own.
pub const PROTOCOL_VERSION: u32 = 3;

/// The `link` option.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LinkMode {
    Auto,
    Required,
    Off,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transport {
    ZeroMq,
    Tcp,
    /// Whichever the master speaks.
    Detect,
}

/// The hash within OAEP or PKCS #1 v1.5, which is all that Salt's algorithms differ in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum RsaHash {
    #[default]
    Sha1,
    Sha224,
}

/// How a master serves Salt's minions.
#[derive(Clone, Debug)]
pub struct ClassicMaster {
    pub transport: Transport,
    pub publish_port: u16,
    pub ret_port: u16,
    pub zmq_filtering: bool,
    /// Who may use it; `None` for anyone.
    pub minions: Option<Vec<Glob>>,
    /// `None` is for ever.
    pub publish_session: Option<Duration>,
    pub rotate_aes_key: bool,
    /// What publications are signed with, if they are.
    pub publish_signing: Option<RsaHash>,
    pub require_minion_sign_messages: bool,
    pub drop_messages_signature_fail: bool,
    pub gather_job_timeout: Duration,
    pub syndic_wait: Duration,
}

/// How a node reaches a Salt master.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ClassicUpstream {
    pub transport: Transport,
    pub ret_port: u16,
    /// `None` for the one that the master names.
    pub publish_port: Option<u16>,
    pub zmq_filtering: bool,
    pub encryption: RsaHash,
    pub signing: RsaHash,
    pub sign_pub_messages: bool,
    pub minion_sign_messages: bool,
}

/// The signature of a master's own key.
#[derive(Clone, Debug)]
pub struct KeySigning {
    /// `master_sign_pubkey`.
    pub is_on: bool,
    /// Whether the signature is read from its file, and not made at each start.
    pub is_stored: bool,
    /// The names in `pki_dir` of the key pair that signs, and of that file.
    pub key_name: String,
    pub file_name: String,
}

/// A node's `verify_master_pubkey_sign`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KeyVerifying {
    /// The name of a public key in `pki_dir`.
    pub name: String,
    /// Whether even the key that is remembered needs a signature.
    pub always: bool,
}

impl RsaHash {
    pub const ENCRYPTION: [(&str, Self); 2] = [("OAEP-SHA1", Self::Sha1), ("OAEP-SHA224", Self::Sha224)];
    pub const SIGNING: [(&str, Self); 2] = [("PKCS1v15-SHA1", Self::Sha1), ("PKCS1v15-SHA224", Self::Sha224)];

    pub fn encryption_name(self) -> &'static str {
        Self::ENCRYPTION[self as usize].0
    }

    pub fn signing_name(self) -> &'static str {
        Self::SIGNING[self as usize].0
    }

    fn read(options: &mut Options, name: &str, names: &[(&str, Self)]) -> Self {
        options.get(name, |value| parse::choice(value, names)).unwrap_or_default()
    }
}

impl LinkMode {
    /// YAML reads a bare `off` as False.
    pub(super) fn read(options: &mut Options) -> Self {
        let names = [("auto", Self::Auto), ("required", Self::Required), ("off", Self::Off)];
        let read = |value: &Value| if *value == false.into() { Ok(Self::Off) } else { parse::choice(value, &names) };
        options.get("link", read).unwrap_or(Self::Auto)
    }
}

impl Transport {
    /// `None` where only the link can be used.
    fn read(options: &mut Options, link: LinkMode) -> Option<Self> {
        let names =
            [("zeromq", Some(Self::ZeroMq)), ("tcp", Some(Self::Tcp)), ("ws", None), ("detect", Some(Self::Detect))];
        let known = if options.role == Role::Master { &names[..3] } else { &names };
        let transport = options.get("transport", |value| parse::choice(value, known)).unwrap_or(Some(Self::ZeroMq));
        match (transport, link) {
            (_, LinkMode::Required) => return None,
            (None, LinkMode::Off) => options.error(&["transport"], "`ws` is not supported, and `link` is off"),
            (None, LinkMode::Auto) => options.warn(&["transport"], "`ws` is not supported, so only the link is spoken"),
            (Some(_), _) => {}
        }
        transport
    }
}

impl ClassicMaster {
    pub(super) fn read(options: &mut Options, link: LinkMode, ret_port: u16) -> Option<Self> {
        let mut seconds =
            |name, default| options.get(name, |value| SECONDS.any(value)).unwrap_or(Duration::from_secs(default));
        let [publish_session, gather_job_timeout, syndic_wait] =
            [seconds("publish_session", 86_400), seconds("gather_job_timeout", 10), seconds("syndic_wait", 5)];
        let hash = RsaHash::read(options, "publish_signing_algorithm", &RsaHash::SIGNING);
        let globs = |value: &Value| Ok(parse::texts(value)?.iter().map(|text| Glob::new(text)).collect());
        let oldest = options.get("minimum_auth_version", |value| parse::integer(value, 0..=PROTOCOL_VERSION));
        if oldest.is_some_and(|version| version < PROTOCOL_VERSION) {
            let why = "only version 3 is spoken, so minions older than Salt 3006.12 or 3007.4 are refused";
            options.warn(&["minimum_auth_version"], why);
        }
        Some(Self {
            publish_port: options.get("publish_port", parse::port).unwrap_or(4505),
            ret_port,
            zmq_filtering: options.flag("zmq_filtering", false),
            minions: options.get("classic_minions", globs),
            publish_session: (!publish_session.is_zero()).then_some(publish_session),
            rotate_aes_key: options.flag("rotate_aes_key", true),
            publish_signing: options.flag("sign_pub_messages", true).then_some(hash),
            require_minion_sign_messages: options.flag("require_minion_sign_messages", false),
            drop_messages_signature_fail: options.flag("drop_messages_signature_fail", false),
            gather_job_timeout,
            syndic_wait,
            transport: Transport::read(options, link)?,
        })
    }

    pub fn allows(&self, id: &MinionId) -> bool {
        self.minions.as_ref().is_none_or(|globs| globs.iter().any(|glob| glob.matches(id.as_str())))
    }
}

impl ClassicUpstream {
    pub(super) fn read(options: &mut Options, link: LinkMode, ret_port: u16) -> Option<Self> {
        Some(Self {
            ret_port,
            // Salt takes 4506 here to mean that the option is not set.
            publish_port: options.get("publish_port", parse::port).filter(|port| *port != 4506),
            zmq_filtering: options.flag("zmq_filtering", false),
            encryption: RsaHash::read(options, "encryption_algorithm", &RsaHash::ENCRYPTION),
            signing: RsaHash::read(options, "signing_algorithm", &RsaHash::SIGNING),
            sign_pub_messages: options.flag("sign_pub_messages", false),
            minion_sign_messages: options.flag("minion_sign_messages", false),
            transport: Transport::read(options, link)?,
        })
    }
}

impl KeySigning {
    pub(super) fn read(options: &mut Options) -> Self {
        Self {
            is_on: options.flag("master_sign_pubkey", false),
            is_stored: options.flag("master_use_pubkey_signature", false),
            key_name: sign_key_name(options),
            file_name: options.text("master_pubkey_signature").unwrap_or_else(|| "master_pubkey_signature".into()),
        }
    }
}

impl KeyVerifying {
    pub(super) fn read(options: &mut Options) -> Option<Self> {
        let (name, always) = (sign_key_name(options), options.flag("always_verify_signature", false));
        (options.flag("verify_master_pubkey_sign", false) || always).then_some(Self { name, always })
    }
}

fn sign_key_name(options: &mut Options) -> String {
    options.text("master_sign_key_name").unwrap_or_else(|| "master_sign".into())
}
