//! A host and its keys, as the lines of `known_hosts` have them.

use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hmac::{Hmac, KeyInit, Mac};
use sylvite_common::function::{Error, Result};
use sylvite_common::{Value, map};
use sylvite_render::Place;

use super::key::{Enc, Hash, is_valid};
use crate::accounts::hashing::random_bytes;
use crate::host::Tool;
use crate::system::words::Word;

pub struct Remote {
    name: Word,
    port: u16,
}

#[derive(Clone)]
pub struct HostKey {
    /// Names with commas between them, or the hash of one.
    pub hosts: String,
    pub enc: String,
    pub key: String,
}

impl Remote {
    pub fn new(name: Word, port: Option<u16>) -> Self {
        Self { name, port: port.filter(|it| *it != 0).unwrap_or(22) }
    }

    /// Its key, if the line is one of its own. A pattern that covers it, or an authority's line, is not.
    pub fn key_in(&self, line: &str) -> Option<HostKey> {
        let found = HostKey::parse(line)?;
        let is_own = match found.hosts.strip_prefix("|1|").and_then(|rest| rest.split_once('|')) {
            Some((salt, _)) => self.hashed(&BASE64_STANDARD.decode(salt).ok()?)? == found.hosts,
            None => {
                found.hosts.eq_ignore_ascii_case(&self.label())
                    || found.hosts.split(',').any(|name| name.eq_ignore_ascii_case(&self.label()))
            }
        };
        is_own.then_some(found)
    }

    pub fn entry(&self, enc: String, key: String, is_hashed: bool) -> Result<HostKey> {
        // A hash stands for one name alone.
        let is_hashed = is_hashed && !self.name.contains([',', '*', '?']);
        let hashed = if is_hashed { self.hashed(&random_bytes::<20>()?) } else { None };
        Ok(HostKey { hosts: hashed.unwrap_or_else(|| self.label()), enc, key })
    }

    /// Asks the host, with `timeout` in seconds.
    pub fn scan(&self, place: &Place, enc: Option<&Enc>, timeout: u16, is_hashed: bool) -> Result<Vec<HostKey>> {
        if self.name.contains(['/', '*', '?']) {
            return Err(Error::Invocation(format!("'{}' is not one host that could be asked for its keys", self.name)));
        }
        let tool = Tool::new("ssh-keyscan").option("-p", Some(self.port)).option("-T", Some(timeout));
        let tool = tool.option("-t", enc.map(|it| &it.0)).args(["--", &self.name]);
        let output = tool.timeout(Some(Duration::from_secs(10 * u64::from(timeout) + 30))).output(place)?;
        let keys = output.stdout.lines().filter_map(HostKey::parse).filter(|it| it.is_of(enc));
        let keys = keys.map(|it| self.entry(it.enc, it.key, is_hashed)).collect::<Result<Vec<_>>>()?;
        let said: String =
            output.stderr.lines().filter(|it| !it.starts_with('#')).take(1).flat_map(|it| [": ", it]).collect();
        if keys.is_empty() { Err(format!("Unable to receive remote host keys{said}").into()) } else { Ok(keys) }
    }

    fn label(&self) -> String {
        if self.port == 22 { self.name.to_string() } else { format!("[{}]:{}", self.name, self.port) }
    }

    fn hashed(&self, salt: &[u8]) -> Option<String> {
        let mac = Hmac::<sha1::Sha1>::new_from_slice(salt).ok()?.chain_update(self.label().to_lowercase());
        Some(format!("|1|{}|{}", BASE64_STANDARD.encode(salt), BASE64_STANDARD.encode(mac.finalize().into_bytes())))
    }
}

impl HostKey {
    fn parse(line: &str) -> Option<Self> {
        let mut words = line.split_whitespace().map(String::from);
        let found = Self { hosts: words.next()?, enc: words.next()?, key: words.next()? };
        (!found.hosts.starts_with(['#', '@']) && is_valid(&found.key)).then_some(found)
    }

    pub fn is_of(&self, enc: Option<&Enc>) -> bool {
        enc.is_none_or(|it| it.0 == self.enc)
    }

    pub fn line(&self) -> String {
        format!("{} {} {}", self.hosts, self.enc, self.key)
    }
}

/// None of them is `None`. Without a hash they have no fingerprints.
pub fn describe(keys: &[HostKey], hash: Option<Hash>) -> Value {
    let one = |it: &HostKey| {
        let mut fields = map! { "hostname" => &it.hosts, "key" => &it.key, "enc" => &it.enc };
        fields.extend(hash.map(|hash| ("fingerprint".into(), hash.fingerprint(&it.key).into())));
        fields
    };
    (!keys.is_empty()).then(|| keys.iter().map(one).collect::<Value>()).into()
}
