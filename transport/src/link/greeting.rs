//! The first words after TLS: who the lower side is, and whether and how the link goes on.
//!
//! Their form is the same in every version of the link, since they are how the version is agreed.

use std::ops::RangeInclusive;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sylvite_common::MinionId;
use sylvite_common::id::Epoch;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

use super::{LinkError, Petition, Sibling, Time, frame};

/// The versions of the link that this release speaks.
const VERSIONS: RangeInclusive<u16> = 1..=1;

pub(crate) const HEARTBEAT_MS: RangeInclusive<u32> = 100..=3_600_000;

/// All that a peer may send before its key is accepted.
const MAX_GREETING: usize = 2048;
const MAX_LONG_GREETING: usize = 44 << 10;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Hello {
    pub oldest: u16,
    pub newest: u16,
    /// Unchecked, so that a bad id can be refused in words.
    pub id: String,
    pub role: Role,
    /// A proxy with this `id` asks to be the minion of a device whose lease it holds.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub device: Option<MinionId>,
    pub clock: Time,
    pub heartbeat_ms: u32,
    /// This is the daemon's first link since it started.
    #[serde(default)]
    pub starting: bool,
    /// Announce that start under Salt's old tag too.
    #[serde(default)]
    pub legacy_events: bool,
    /// The master's first greeting is to be the signature of its key, or nil.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub wants_signature: bool,
    /// It can follow the master to a new key.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub follows: bool,
    /// Its own key follows an older one, and it can answer [`Greeting::Prove`].
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_rotated: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub petition: Option<Box<Petition>>,
    /// It has other masters, so the return of a job that this one does not know is to be disowned, not dropped.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_others: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sibling: Option<Box<Sibling>>,
    /// It knows the questions `examine` and `retell`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub diagnoses: bool,
    /// It knows the questions `trace` and `backlog`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub traces: bool,
    /// With a petition: it would rather be told its standing in this role.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub standing_as: Option<Role>,
    /// With the master's own key: it is another of the cluster, and passes on a command of this account.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub passes: Option<Box<crate::local::Account>>,
    /// Its bytes cost money.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub metered: bool,
}

/// A host's minion, syndic and `salt-call` share one key, so a session is a key in one of these roles.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Minion,
    Syndic,
    Caller,
    /// A member of a pool, for its lease.
    Proxy,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Greeting {
    /// The key is not accepted yet. This is repeated as a heartbeat until it is.
    Waiting,
    Refused(Refusal),
    /// Frames follow.
    Welcome(Terms),
    /// The id has another key here, so the peer is to send its succession.
    Prove,
    /// The answer to a petition. The connection then closes.
    Granted,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[error("{}", why.replace(char::is_control, " "))]
pub struct Refusal {
    pub why: String,
    /// An operator has rejected the key, so that asking again is of no use until one deletes it.
    #[serde(default)]
    pub rejected: bool,
    /// A proxy asked as a member of a pool and is in none, or as a minion and is in one.
    #[serde(default)]
    pub other_role: bool,
    /// The daemon has a link to this master already, by another of its addresses.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub twice: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Terms {
    pub version: u16,
    pub heartbeat_ms: u32,
    pub compress: bool,
    /// The master takes the errand `history`.
    #[serde(default)]
    pub history: bool,
    /// To a syndic: names the master's store, which is the same for all of a cluster.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub store: Option<Epoch>,
    /// The hello said so, and the master takes digests.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub metered: bool,
}

impl Hello {
    pub fn new(id: &MinionId, role: Role, heartbeat: Duration, clock: Time) -> Self {
        Self {
            oldest: *VERSIONS.start(),
            newest: *VERSIONS.end(),
            id: id.to_string(),
            role,
            device: None,
            clock,
            heartbeat_ms: heartbeat.as_millis().try_into().unwrap_or(u32::MAX),
            starting: false,
            legacy_events: false,
            wants_signature: false,
            follows: false,
            has_rotated: false,
            petition: None,
            has_others: false,
            sibling: None,
            diagnoses: true,
            traces: role == Role::Syndic,
            standing_as: None,
            passes: None,
            metered: false,
        }
    }

    /// The checked id and the terms that the master offers: the newest version that both speak.
    pub fn negotiate(&self) -> Result<(MinionId, Terms), Refusal> {
        let version = self.newest.min(*VERSIONS.end());
        if version < self.oldest.max(*VERSIONS.start()) {
            let (oldest, newest) = (self.oldest, self.newest);
            return Err(Refusal::new(format!("it speaks link versions {VERSIONS:?}, not {oldest}..={newest}")));
        }
        let id = self.id.parse().map_err(Refusal::new)?;
        let heartbeat_ms = self.heartbeat_ms.clamp(*HEARTBEAT_MS.start(), *HEARTBEAT_MS.end());
        Ok((
            id,
            Terms {
                version,
                heartbeat_ms,
                compress: self.role == Role::Syndic || self.metered,
                history: self.role == Role::Minion,
                store: None,
                metered: self.metered,
            },
        ))
    }
}

impl std::fmt::Display for Role {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Minion => "minion",
            Self::Syndic => "syndic",
            Self::Proxy => "proxy",
            Self::Caller => "salt-call",
        })
    }
}

impl Refusal {
    pub fn new(why: impl ToString) -> Self {
        Self { why: why.to_string(), rejected: false, other_role: false, twice: false }
    }
}

impl Terms {
    /// For a bridge. Its end closes the link, so heartbeats have nothing to find.
    pub(crate) fn in_process() -> Self {
        Self {
            version: *VERSIONS.end(),
            heartbeat_ms: *HEARTBEAT_MS.end(),
            compress: false,
            history: false,
            store: None,
            metered: false,
        }
    }

    pub fn heartbeat(&self) -> Duration {
        Duration::from_millis(self.heartbeat_ms.into())
    }

    /// The lower side's check of what it is offered.
    pub fn check(self) -> Result<Self, LinkError> {
        let usable = VERSIONS.contains(&self.version) && HEARTBEAT_MS.contains(&self.heartbeat_ms);
        if usable { Ok(self) } else { Err(LinkError::Protocol("it offered terms that were not asked for")) }
    }
}

pub async fn write_greeting(stream: &mut (impl AsyncWrite + Unpin), message: &impl Serialize) -> Result<(), LinkError> {
    let body = frame::encode(message)?;
    let len = u16::try_from(body.len()).map_err(|_| LinkError::TooLarge(MAX_GREETING))?;
    stream.write_all(&[&len.to_be_bytes()[..], &body].concat()).await?;
    Ok(stream.flush().await?)
}

/// Reads nothing beyond the greeting.
pub async fn read_greeting<M: DeserializeOwned>(stream: &mut (impl AsyncRead + Unpin)) -> Result<M, LinkError> {
    read_up_to(stream, MAX_GREETING).await
}

/// A greeting that holds a succession of keys.
pub async fn read_long_greeting<M: DeserializeOwned>(stream: &mut (impl AsyncRead + Unpin)) -> Result<M, LinkError> {
    read_up_to(stream, MAX_LONG_GREETING).await
}

async fn read_up_to<M: DeserializeOwned>(stream: &mut (impl AsyncRead + Unpin), most: usize) -> Result<M, LinkError> {
    let len = usize::from(stream.read_u16().await?);
    if len > most {
        return Err(LinkError::TooLarge(most));
    }
    let mut body = vec![0; len];
    stream.read_exact(&mut body).await?;
    frame::decode(&body)
}
