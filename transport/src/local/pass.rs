//! How someone other than the master's own user says who they are.

use std::fmt;

use serde::{Deserialize, Serialize};
use sylvite_common::Value;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Pass {
    pub proof: Proof,
    /// The address of the API's client. It is believed only of the master's own user and root.
    pub from: Option<std::net::IpAddr>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Proof {
    Password {
        eauth: String,
        username: String,
        password: String,
    },
    /// From an earlier login.
    Token(String),
    /// From the OpenID Connect provider.
    Bearer(String),
    /// The API's word for a client without an account. It may fire a webhook and be refused, and nothing else.
    Stranger,
}

/// Who someone is, in the terms of Salt's tokens.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Session {
    /// Only in the answer to a login.
    pub token: Option<String>,
    pub name: String,
    pub eauth: String,
    pub groups: Vec<String>,
    /// Seconds since 1970.
    pub start: f64,
    pub expire: f64,
    /// Their rules, as the config has them.
    pub perms: Vec<Value>,
}

/// Its text may be shown to whoever asked.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "snake_case")]
pub enum Denial {
    /// The password or the token is not good.
    #[error("{0}")]
    Unknown(String),
    /// No rule allows it.
    #[error("{0}")]
    Forbidden(String),
    #[error("too many failed logins: try again in {seconds} s")]
    Slowed { seconds: u64 },
}

impl fmt::Debug for Proof {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Proof(..)")
    }
}
