//! The ways in which Salt's wire can be set up.

/// Options for every master of a fleet, and for every minion.
#[derive(Clone, Copy, PartialEq)]
pub struct Wire {
    pub master: &'static str,
    pub minion: &'static str,
}

impl Wire {
    pub const ZEROMQ: Self = Self { master: "", minion: "" };

    pub const TCP: Self = Self { master: "transport: tcp\n", minion: "transport: tcp\n" };

    /// No option at its default. The key changes during the long job. Any more often, and a whole session could pass
    /// between two jobs, after which Salt's protocol loses a job that is published just before the next change.
    pub const HARDENED: Self = Self {
        master: "
zmq_filtering: True
publish_signing_algorithm: PKCS1v15-SHA224
signing_algorithm: PKCS1v15-SHA224
master_sign_pubkey: True
require_minion_sign_messages: True
drop_messages_signature_fail: True
publish_session: 7
",
        minion: "
zmq_filtering: True
encryption_algorithm: OAEP-SHA224
signing_algorithm: PKCS1v15-SHA224
sign_pub_messages: True
verify_master_pubkey_sign: True
minion_sign_messages: True
",
    };
}
