//! OpenSSH's file of host keys.
//!
//! russh's reader would do but that it skips `@revoked` lines and wildcards, and takes an unreadable file for an empty one.

use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::PathBuf;
use std::sync::Mutex;

use aws_lc_rs::hmac;
use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use russh::keys::{Algorithm, HashAlg, PublicKey, parse_public_key_base64};
use sylvite_common::lock;
use sylvite_device::{DeviceError, Result};

use crate::target::Host;

/// Devices that share a host and a file record its key once.
static RECORDING: Mutex<()> = Mutex::new(());

/// What one file says of one host. Its methods block.
pub(crate) struct KnownHosts {
    path: PathBuf,
    /// `host`, or `[host]:port` off port 22.
    name: String,
    accept_new: bool,
    entries: Vec<Entry>,
}

struct Entry {
    line: usize,
    /// `None` if it is damaged or of an unknown type. The host still counts as known.
    key: Option<PublicKey>,
    is_revoked: bool,
}

impl KnownHosts {
    pub fn new(host: &Host) -> Self {
        let name = host.name.to_ascii_lowercase();
        let name = if host.port == 22 { name } else { format!("[{name}]:{}", host.port) };
        Self { path: host.known_hosts.clone(), name, accept_new: host.accept_new_host_key, entries: Vec::new() }
    }

    pub fn load(self) -> Result<Self> {
        Ok(Self { entries: entries(&self.read()?, &self.name), ..self })
    }

    fn read(&self) -> Result<String> {
        match std::fs::read(&self.path) {
            Ok(bytes) => Ok(String::from_utf8_lossy(&bytes).into_owned()),
            Err(why) if why.kind() == io::ErrorKind::NotFound => Ok(String::new()),
            Err(why) => Err(DeviceError::broken(format!("cannot read {}: {why}", self.path.display()))),
        }
    }

    pub fn algorithms(&self) -> Vec<Algorithm> {
        self.entries.iter().filter(|it| !it.is_revoked).filter_map(|it| Some(it.key.as_ref()?.algorithm())).collect()
    }

    pub fn check(self, key: &PublicKey) -> Result<()> {
        if self.is_known(key)? {
            return Ok(());
        }
        let (name, path) = (&self.name, self.path.display());
        let written = PublicKey::from(key.key_data().clone()).to_openssh().map_err(DeviceError::broken)?;
        if !self.accept_new {
            return Err(DeviceError::broken(format!(
                "the host key {} is not in {path}. If the device shows the same fingerprint, add the line \
                 `{name} {written}` to that file; or set `accept_new_host_key: true` to record the first key seen",
                describe(key)
            )));
        }
        let _alone = lock(&RECORDING);
        let text = self.read()?;
        let now = Self { entries: entries(&text, name), ..self };
        if !now.is_known(key)? {
            let start = if text.is_empty() || text.ends_with('\n') { "" } else { "\n" };
            let (name, path) = (&now.name, now.path.display());
            let unwritable = |why| DeviceError::broken(format!("cannot record the host key in {path}: {why}"));
            now.append(&format!("{start}{name} {written}\n")).map_err(unwritable)?;
            tracing::warn!("recorded the host key {} of {name} in {path}", describe(key));
        }
        Ok(())
    }

    /// False only for a host that has no key on file. A key of another type counts as a changed one.
    fn is_known(&self, key: &PublicKey) -> Result<bool> {
        let is_it = |entry: &&Entry| entry.key.as_ref().is_some_and(|it| it.key_data() == key.key_data());
        let (name, path) = (&self.name, self.path.display());
        if let Some(Entry { line, .. }) = self.entries.iter().filter(is_it).find(|it| it.is_revoked) {
            return Err(DeviceError::broken(format!("the host key {} is revoked at {path}:{line}", describe(key))));
        }
        match self.entries.iter().find(|it| !it.is_revoked) {
            None => Ok(false),
            Some(_) if self.entries.iter().any(|it| is_it(&it)) => Ok(true),
            Some(Entry { line, .. }) => Err(DeviceError::broken(format!(
                "the host key has changed: it is now {}, which is not the key at {path}:{line}. Someone may be \
                 intercepting the connection. If the device was replaced, run `ssh-keygen -R '{name}' -f {path}` and \
                 add the new key",
                describe(key)
            ))),
        }
    }

    fn append(&self, line: &str) -> io::Result<()> {
        if let Some(folder) = self.path.parent() {
            std::fs::DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        }
        std::fs::File::options().append(true).create(true).mode(0o644).open(&self.path)?.write_all(line.as_bytes())
    }
}

fn describe(key: &PublicKey) -> String {
    format!("{} {}", key.algorithm(), key.fingerprint(HashAlg::Sha256))
}

fn entries(text: &str, name: &str) -> Vec<Entry> {
    let entry = |(index, line): (usize, &str)| {
        let mut words = line.split_ascii_whitespace().peekable();
        let is_revoked = words.next_if_eq(&"@revoked").is_some();
        words.next().filter(|hosts| !hosts.starts_with(['#', '@']) && names(hosts, name))?;
        let key = words.nth(1).and_then(|key| parse_public_key_base64(key).ok());
        Some(Entry { line: index + 1, key, is_revoked })
    };
    text.trim_start_matches('\u{feff}').lines().enumerate().filter_map(entry).collect()
}

fn names(hosts: &str, name: &str) -> bool {
    if let Some((salt, hash)) = hosts.strip_prefix("|1|").and_then(|rest| rest.split_once('|')) {
        let (Ok(salt), Ok(hash)) = (BASE64.decode(salt), BASE64.decode(hash)) else { return false };
        return hmac::verify(&hmac::Key::new(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, &salt), name.as_bytes(), &hash)
            .is_ok();
    }
    let fits = |pattern: &str| wildcard(pattern.as_bytes(), name.as_bytes());
    hosts.split(',').any(fits) && !hosts.split(',').filter_map(|it| it.strip_prefix('!')).any(fits)
}

/// Only `*` and `?` are special, since brackets are part of a name with a port.
fn wildcard(mut pattern: &[u8], mut name: &[u8]) -> bool {
    let mut after_star: Option<(&[u8], &[u8])> = None;
    loop {
        match (pattern, name, after_star) {
            ([b'*', rest @ ..], ..) => (pattern, after_star) = (rest, Some((rest, name))),
            ([], [], _) => return true,
            ([want, rest @ ..], [got, more @ ..], _) if *want == b'?' || want.eq_ignore_ascii_case(got) => {
                (pattern, name) = (rest, more);
            }
            (.., Some((rest, [_, more @ ..]))) => (pattern, name, after_star) = (rest, more, Some((rest, more))),
            _ => return false,
        }
    }
}

#[cfg(test)]
mod fuzz {
    use sylvite_fuzz::Fuzz;

    use super::*;

    #[test]
    fn known_hosts() {
        let key = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAcHBwcHBwcHBwcHBwcHBwcHBwcHBwcHBwcHBwcHBwcH";
        let seeds = [
            format!("# a\n|1|YQ==|Yg== {key}\n*.EX?mple,!b.example {key} note"),
            format!("@revoked [a]:1,a.example {key}"),
        ];
        Fuzz::new(seeds).text(|text| entries(text, "a.example").iter().any(|it| it.key.is_some()));
    }
}
