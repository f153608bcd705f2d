//! The keys that may log in as a user.

use sylvite_common::function::{Function, Result};
use sylvite_common::{Map, Value, functions};
use sylvite_macros::{FromArgs, function};
use sylvite_render::Place;

use super::key::{Enc, Hash, Key, Options, is_valid};
use super::store::Store;
use crate::accounts::names_in;
use crate::file::source::Found;
use crate::system::words::Line;

pub const FUNCTIONS: &[Function] = functions![
    auth_keys,
    check_key,
    check_key_file,
    set_auth_key,
    set_auth_key_from_file,
    rm_auth_key,
    rm_auth_key_from_file,
];

const INVALID: &str = "Invalid public ssh key, most likely has spaces or invalid syntax";

/// Where a user's keys are.
#[derive(FromArgs)]
pub struct Authorized {
    /// From the user's home, unless it is absolute. It may hold `%u` and `%h`.
    #[default(".ssh/authorized_keys")]
    config: String,
    #[default(())]
    fingerprint_hash_type: Hash,
}

/// What a line has beside its key.
#[derive(FromArgs)]
pub struct Trimmings {
    #[default("ssh-rsa")]
    enc: Enc,
    comment: Option<Line>,
    #[default(())]
    pub options: Options,
}

/// What a key needs to be in a file, from the least to the most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Need {
    Nothing,
    Add,
    Update,
}

impl Authorized {
    /// A user who does not exist has none.
    pub fn keys(&self, user: &str) -> Result<Vec<Key>> {
        let store = Store::of(Some(user), &self.config)?;
        Ok(store.iter().flat_map(Store::lines).filter_map(|line| Key::parse(line)).collect())
    }

    /// Writes once, so that the user is never without both the old keys and the new.
    pub fn edit(&self, place: &Place, user: &str, wanted: &[Key], unwanted: &[String]) -> Result<()> {
        Store::require(Some(user), &self.config)?.edit(place, |lines| {
            lines.retain(|line| Key::parse(line).is_none_or(|it| !unwanted.contains(&it.key)));
            for key in wanted {
                let mut is_there = false;
                for line in lines.iter_mut() {
                    let Some(old) = Key::parse(line).filter(|it| it.key == key.key) else { continue };
                    is_there = true;
                    if old != *key {
                        *line = key.to_string();
                    }
                }
                lines.extend((!is_there).then(|| key.to_string()));
            }
        })
    }

    fn set(&self, place: &Place, user: &str, wanted: &[Key]) -> Result<&'static str> {
        let need = Need::of_all(wanted, &self.keys(user)?);
        self.edit(place, user, wanted, &[])?;
        Ok(["no change", "new", "replace"][need as usize])
    }

    fn remove(&self, place: &Place, user: &str, unwanted: &[String]) -> Result<&'static str> {
        if !self.keys(user)?.iter().any(|it| unwanted.contains(&it.key)) {
            return Ok("Key not present");
        }
        self.edit(place, user, &[], unwanted).map(|()| "Key removed")
    }
}

impl Trimmings {
    pub fn around(&self, key: &str) -> Result<Key> {
        let (options, enc) = (self.options.0.clone(), self.enc.0.clone());
        let comment = self.comment.as_deref().unwrap_or_default().trim().to_owned();
        is_valid(key).then(|| Key { options, enc, key: key.into(), comment }).ok_or_else(|| INVALID.into())
    }
}

impl Need {
    pub fn of(key: &Key, now: &[Key]) -> Self {
        let copies = now.iter().filter(|it| it.key == key.key);
        copies.map(|it| if it == key { Self::Nothing } else { Self::Update }).max().unwrap_or(Self::Add)
    }

    pub fn of_all(keys: &[Key], now: &[Key]) -> Self {
        keys.iter().map(|key| Self::of(key, now)).max().unwrap_or(Self::Nothing)
    }

    pub fn word(self) -> &'static str {
        ["exists", "add", "update"][self as usize]
    }
}

/// The keys of a source, or `None` if it is missing. Any `options` replace their own.
pub fn keys_in(place: &Place, source: &str, saltenv: &str, options: &str) -> Result<Option<Vec<Key>>> {
    let Some(found) = Found::at(place, source, saltenv)? else { return Ok(None) };
    let mut keys: Vec<Key> = Vec::new();
    for mut key in found.text()?.trim_start_matches('\u{feff}').lines().filter_map(Key::parse) {
        if !options.is_empty() {
            key.options = options.into();
        }
        keys.retain(|it| it.key != key.key);
        keys.push(key);
    }
    if keys.is_empty() {
        return Err(format!("No keys detected in {}. Is file properly formatted?", found.url).into());
    }
    Ok(Some(keys))
}

pub fn missing(source: &str) -> String {
    format!("Source file {source} is missing")
}

fn required(place: &Place, source: &str, saltenv: &str, options: &str) -> Result<Vec<Key>> {
    keys_in(place, source, saltenv, options)?.ok_or_else(|| missing(source).into())
}

/// Returns the keys that may log in as a user. For a list of users, or for all, it returns them by user.
#[function("ssh.auth_keys", example = "salt '*' ssh.auth_keys root", read_only)]
fn auth_keys(
    place: &Place,
    user: Option<Value>,
    #[flatten(config, fingerprint_hash_type)] file: Authorized,
) -> Result<Map> {
    let of = |user: &str| -> Result<Map> {
        Ok(file
            .keys(user)?
            .iter()
            .map(|it| ((&it.key).into(), it.describe(file.fingerprint_hash_type).into()))
            .collect())
    };
    let users = match user.filter(Value::is_truthy) {
        Some(Value::List(users)) => users.iter().map(Value::py_str).collect(),
        Some(user) => return of(&user.py_str()),
        None => names_in(place, "passwd")?,
    };
    // A file that one user has spoilt must not hide the keys of the others.
    let all = users.iter().map(|user| (user.into(), of(user).map_or_else(|why| why.to_string().into(), Value::from)));
    Ok(all.filter(|(_, keys): &(Value, Value)| keys.is_truthy()).collect())
}

/// Returns `exists`, `add` or `update`, as a key is in a user's file, is not, or is with other options.
#[function("ssh.check_key", example = "salt '*' ssh.check_key ann AAAAC3Nz ed25519 laptop '[]'", read_only)]
fn check_key(
    _place: &Place,
    user: String,
    key: String,
    #[flatten(enc, comment, options)] trimmings: Trimmings,
    #[flatten(config)] file: Authorized,
) -> Result<&'static str> {
    Ok(Need::of(&trimmings.around(&key)?, &file.keys(&user)?).word())
}

/// Returns what `ssh.check_key` says of each key in a source.
#[function("ssh.check_key_file", example = "salt '*' ssh.check_key_file ann salt://keys/ann.pub", read_only)]
fn check_key_file(
    place: &Place,
    user: String,
    source: String,
    #[flatten(config)] file: Authorized,
    #[default("base")] saltenv: String,
) -> Result<Map> {
    let (keys, now) = (required(place, &source, &saltenv, "")?, file.keys(&user)?);
    Ok(keys.iter().map(|it| ((&it.key).into(), Need::of(it, &now).word().into())).collect())
}

/// Lets a key log in as a user, and returns `new`, `replace` or `no change`.
#[function("ssh.set_auth_key", example = "salt '*' ssh.set_auth_key ann AAAAC3Nz enc=ed25519")]
fn set_auth_key(
    place: &Place,
    user: String,
    key: String,
    #[flatten(enc, comment, options)] trimmings: Trimmings,
    #[flatten(config)] file: Authorized,
) -> Result<&'static str> {
    file.set(place, &user, &[trimmings.around(&key)?])
}

/// Lets the keys of a source log in as a user.
#[function("ssh.set_auth_key_from_file", example = "salt '*' ssh.set_auth_key_from_file ann salt://keys/ann.pub")]
fn set_auth_key_from_file(
    place: &Place,
    user: String,
    source: String,
    #[flatten(config)] file: Authorized,
    #[default("base")] saltenv: String,
    #[named]
    #[default(())]
    options: Options,
) -> Result<&'static str> {
    file.set(place, &user, &required(place, &source, &saltenv, &options.0)?)
}

/// Stops a key from logging in as a user.
#[function("ssh.rm_auth_key", example = "salt '*' ssh.rm_auth_key ann AAAAC3Nz")]
fn rm_auth_key(
    place: &Place,
    user: String,
    key: String,
    #[flatten(config, fingerprint_hash_type)] file: Authorized,
) -> Result<&'static str> {
    file.remove(place, &user, &[key])
}

/// Stops the keys of a source from logging in as a user.
#[function("ssh.rm_auth_key_from_file", example = "salt '*' ssh.rm_auth_key_from_file ann salt://keys/ann.pub")]
fn rm_auth_key_from_file(
    place: &Place,
    user: String,
    source: String,
    #[flatten(config)] file: Authorized,
    #[default("base")] saltenv: String,
) -> Result<&'static str> {
    let keys: Vec<String> = required(place, &source, &saltenv, "")?.into_iter().map(|it| it.key).collect();
    file.remove(place, &user, &keys)
}
