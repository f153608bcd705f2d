//! `sdb.get` and `vault.read_secret`: secrets by their address.

use sylvite_common::capability::{Capabilities, Host, Pillar};
use sylvite_common::function::{Error, Function, Result};
use sylvite_common::sdb::{self, Address};
use sylvite_common::{Value, functions};
use sylvite_macros::function;

use crate::vault::Vault;

pub const FUNCTIONS: &[Function] = functions![get, read_secret];

/// Returns the value at `sdb://PROFILE/KEY`. The profile is a map in the config or the pillar, whose `driver` is env,
/// yaml or vault.
#[function("sdb.get", example = "salt '*' sdb.get sdb://osenv/HOME", read_only)]
async fn get(
    place: &dyn Capabilities,
    uri: Value,
    /// Fail on a text that is no such address, and do not return it.
    #[default(false)]
    strict: bool,
) -> Result<Value> {
    match look_up(place, &uri).await? {
        None if strict => {
            Err(Error::Invocation(format!("{} is not sdb://PROFILE/KEY with a known profile", uri.py_repr())))
        }
        found => Ok(found.unwrap_or(uri)),
    }
}

/// Returns the secret at a path in Vault, or one key of it.
#[function("vault.read_secret", example = "salt '*' vault.read_secret secret/db password", read_only)]
async fn read_secret(
    place: &dyn Capabilities,
    path: String,
    key: Option<String>,
    default: Option<Value>,
) -> Result<Value> {
    let secret = Vault::of(place)?.read(&path).await?.map(Value::from);
    let found = key.iter().fold(secret, |secret, key| secret?.get(key).cloned());
    found.or(default).ok_or_else(|| Error::new(format!("Failed to read secret! Vault gave nothing for {path}")))
}

/// What an `sdb://` address stands for, and any other value as it is.
pub async fn resolve(place: &dyn Capabilities, value: Value) -> Result<Value> {
    Ok(look_up(place, &value).await?.unwrap_or(value))
}

async fn look_up(place: &dyn Capabilities, uri: &Value) -> Result<Option<Value>, String> {
    let Some(Address { profile, key }) = uri.as_str().and_then(Address::parse) else { return Ok(None) };
    let pillar = place.pillar().map(Pillar::current).unwrap_or_default();
    let profile = place.host().map(Host::opts).and_then(|opts| opts.get(profile)).or(pillar.get(profile));
    match profile.map(|profile| (profile, profile.get("driver").and_then(Value::as_str))) {
        Some((_, Some("vault"))) => from_vault(&Vault::of(place)?, key).await.map(Some),
        Some((profile, Some(_))) => sdb::get(profile, key).map(Some),
        _ => Ok(None),
    }
}

/// `PATH/KEY` or `PATH?KEY`; failing that, the whole secret at `PATH/KEY`.
async fn from_vault(vault: &Vault, address: &str) -> Result<Value, String> {
    let (path, key) = address.split_once('?').or(address.rsplit_once('/')).ok_or("expected PATH/KEY in Vault")?;
    Ok(match vault.read(path).await? {
        Some(mut secret) => secret.swap_remove(key).unwrap_or_default(),
        None => vault.read(&format!("{path}/{key}")).await?.into(),
    })
}
