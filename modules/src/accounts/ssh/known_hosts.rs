//! The hosts that a user, or the whole system, knows.

use std::collections::BTreeSet;

use sylvite_common::function::{Function, Result};
use sylvite_common::{Map, Value, functions, map};
use sylvite_macros::{FromArgs, function};
use sylvite_render::Place;

use super::host_key::{HostKey, Remote, describe};
use super::key::{Enc, Hash, is_valid};
use super::store::Store;
use crate::system::words::Word;

pub const FUNCTIONS: &[Function] =
    functions![get_known_host_entries, recv_known_host_entries, check_known_host, set_known_host, rm_known_host];

/// Which file, and which host's lines in it.
pub struct Known {
    user: Option<String>,
    pub config: String,
    remote: Remote,
}

/// The keys that a host is to have.
#[derive(FromArgs)]
pub struct Wanted {
    /// Of the key that the host must show: in hex with colons, or as `SHA256:...`.
    pub fingerprint: Option<String>,
    /// With it the host is not asked. It needs `enc`.
    pub key: Option<String>,
    pub port: Option<u16>,
    pub enc: Option<Enc>,
    /// From the user's home, unless it is absolute. Without a user it is /etc/ssh/ssh_known_hosts.
    pub config: Option<String>,
    #[default(true)]
    hash_known_hosts: bool,
    /// In seconds.
    #[default(5)]
    timeout: u16,
    #[default(())]
    pub fingerprint_hash_type: Hash,
}

impl Known {
    pub fn new(user: Option<String>, config: Option<String>, host: Word, port: Option<u16>) -> Self {
        let [user, config] = [user, config].map(|it| it.filter(|it| !it.is_empty()));
        let usual = if user.is_some() { ".ssh/known_hosts" } else { "/etc/ssh/ssh_known_hosts" };
        Self { user, config: config.unwrap_or(usual.into()), remote: Remote::new(host, port) }
    }

    /// A user who does not exist knows none.
    pub fn keys(&self) -> Result<Vec<HostKey>> {
        let store = Store::of(self.user.as_deref(), &self.config)?;
        Ok(store.iter().flat_map(Store::lines).filter_map(|line| self.remote.key_in(line)).collect())
    }

    /// It fails for a user who does not exist.
    pub fn check_user(&self) -> Result<()> {
        Store::require(self.user.as_deref(), &self.config).map(drop)
    }

    /// Replaces its keys of one type, or all, and says so.
    pub fn replace(&self, place: &Place, enc: Option<&Enc>, keys: &[HostKey]) -> Result<String> {
        let mut store = Store::require(self.user.as_deref(), &self.config)?;
        store.edit(place, |lines| {
            lines.retain(|line| self.remote.key_in(line).is_none_or(|it| !it.is_of(enc)));
            lines.extend(keys.iter().map(HostKey::line));
        })?;
        Ok(format!("{} updated.", store.path.display()))
    }
}

impl Wanted {
    pub fn check(&self) -> Result<()> {
        match &self.key {
            Some(_) if self.enc.is_none() => Err(r#"Required argument "enc" if using "key" argument."#.into()),
            Some(key) if !is_valid(key) => Err("Argument 'key' is not a key in Base64".into()),
            Some(key) if !self.has_fingerprint(key) => Err("The 'key' does not have that 'fingerprint'".into()),
            _ => Ok(()),
        }
    }

    /// Whether the host need not be asked.
    fn is_pinned_in(&self, stored: &[HostKey]) -> bool {
        let is_it = |it: &HostKey| match &self.key {
            Some(key) => *key == it.key && it.is_of(self.enc.as_ref()),
            None => self.fingerprint.is_some() && self.has_fingerprint(&it.key),
        };
        stored.iter().any(is_it)
    }

    /// The keys to store, or `None` if they are stored. Under a fingerprint, the host's other keys are unproven.
    pub fn fetch(&self, place: &Place, known: &Known, stored: &[HostKey]) -> Result<Option<Vec<HostKey>>> {
        if self.is_pinned_in(stored) {
            return Ok(None);
        } else if let Some((key, enc)) = self.key.clone().zip(self.enc.clone()) {
            return Ok(Some(vec![known.remote.entry(enc.0, key, self.hash_known_hosts)?]));
        }
        let mut keys = known.remote.scan(place, self.enc.as_ref(), self.timeout, self.hash_known_hosts)?;
        keys.retain(|it| self.has_fingerprint(&it.key));
        if keys.is_empty() {
            return Err(
                "Remote host public keys found but none of their fingerprints match the one you have provided".into()
            );
        }
        Ok((self.bare(&keys) != self.bare(stored)).then_some(keys))
    }

    pub fn changes(&self, old: &[HostKey], new: &[HostKey]) -> Map {
        let hash = Some(self.fingerprint_hash_type);
        let with_port = |it: &HostKey| {
            let host = it.hosts.strip_prefix('[')?.rsplit_once("]:").filter(|_| self.key.is_some())?.0;
            Some(
                vec![
                    map! { "hostname" => host, "enc" => &it.enc, "key" => &it.key, "port" => self.port.map(u32::from) },
                ]
                .into(),
            )
        };
        let new = new.first().and_then(with_port).unwrap_or_else(|| describe(new, hash.filter(|_| self.key.is_none())));
        map! { "old" => describe(old, hash), "new" => new }
    }

    fn has_fingerprint(&self, key: &str) -> bool {
        self.fingerprint.as_ref().is_none_or(|it| self.fingerprint_hash_type.matches(key, it))
    }

    fn bare<'a>(&self, keys: &'a [HostKey]) -> BTreeSet<&'a str> {
        keys.iter().filter(|it| it.is_of(self.enc.as_ref())).map(|it| it.key.as_str()).collect()
    }
}

/// Lists the keys that are stored for a host.
#[function(
    "ssh.get_known_host_entries",
    example = "salt '*' ssh.get_known_host_entries ann git.example.com",
    read_only
)]
fn get_known_host_entries(
    _place: &Place,
    user: Option<String>,
    hostname: Word,
    config: Option<String>,
    port: Option<u16>,
    #[default(())] fingerprint_hash_type: Hash,
) -> Result<Value> {
    Ok(describe(&Known::new(user, config, hostname, port).keys()?, Some(fingerprint_hash_type)))
}

/// Asks a host for its keys.
#[function("ssh.recv_known_host_entries", example = "salt '*' ssh.recv_known_host_entries git.example.com", read_only)]
fn recv_known_host_entries(
    place: &Place,
    hostname: Word,
    enc: Option<Enc>,
    port: Option<u16>,
    #[default(true)] hash_known_hosts: bool,
    #[default(5)] timeout: u16,
    #[default(())] fingerprint_hash_type: Hash,
) -> Result<Value> {
    let keys = Remote::new(hostname, port).scan(place, enc.as_ref(), timeout, hash_known_hosts)?;
    Ok(describe(&keys, Some(fingerprint_hash_type)))
}

/// Returns `exists`, `add` or `update`, as a host is stored, is not, or is with other keys.
#[function("ssh.check_known_host", example = "salt '*' ssh.check_known_host ann git.example.com", read_only)]
fn check_known_host(
    _place: &Place,
    user: Option<String>,
    #[default("")] hostname: Word,
    key: Option<String>,
    fingerprint: Option<String>,
    config: Option<String>,
    port: Option<u16>,
    #[default(())] fingerprint_hash_type: Hash,
) -> Result<&'static str> {
    let stored = Known::new(user, config, hostname, port).keys()?;
    let is_it = |it: &HostKey| match &key {
        Some(key) => *key == it.key,
        None => fingerprint.as_ref().is_none_or(|print| fingerprint_hash_type.matches(&it.key, print)),
    };
    Ok(match stored.iter().any(is_it) {
        true => "exists",
        false if stored.is_empty() => "add",
        false => "update",
    })
}

/// Stores a host's keys.
#[function("ssh.set_known_host", example = "salt '*' ssh.set_known_host ann git.example.com fingerprint=SHA256:...")]
fn set_known_host(
    place: &Place,
    user: Option<String>,
    #[default("")] hostname: Word,
    #[flatten(fingerprint, key, port, enc, config, hash_known_hosts, timeout, fingerprint_hash_type)] wanted: Wanted,
) -> Result<Map> {
    wanted.check()?;
    let known = Known::new(user, wanted.config.clone(), hostname, wanted.port);
    let stored = known.keys()?;
    let Some(keys) = wanted.fetch(place, &known, &stored)? else {
        return Ok(map! { "status" => "exists", "keys" => Value::from_iter(wanted.bare(&stored)) });
    };
    known.replace(place, wanted.enc.as_ref(), &keys)?;
    Ok(map! { "status" => "updated" }.into_iter().chain(wanted.changes(&stored, &keys)).collect())
}

/// Forgets a host's keys.
#[function("ssh.rm_known_host", example = "salt '*' ssh.rm_known_host ann git.example.com")]
fn rm_known_host(
    place: &Place,
    user: Option<String>,
    #[default("")] hostname: Word,
    config: Option<String>,
    port: Option<u16>,
) -> Result<Map> {
    let comment = Known::new(user, config, hostname, port).replace(place, None, &[])?;
    Ok(map! { "status" => "removed", "comment" => comment })
}
