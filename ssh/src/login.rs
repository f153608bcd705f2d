//! Logging in by key, by password, or by answering prompts with the password.

use std::path::Path;
use std::sync::Arc;

use russh::MethodKind;
use russh::client::{AuthResult, Handle, KeyboardInteractiveAuthResponse as Asked};
use russh::keys::{self, HashAlg, PrivateKey, PrivateKeyWithHashAlg};
use sylvite_device::{DeviceError, Password, Result};

use crate::session::{Client, failed};
use crate::target::Host;
use crate::{blocking, tame};

/// Rounds of keyboard-interactive prompts, empty ones included.
const MAX_ROUNDS: usize = 8;

/// The password is sent by one method only, since devices lock accounts after a few failures.
pub(crate) async fn log_in(handle: &mut Handle<Client>, host: &Host) -> Result<()> {
    let (mut result, mut tried) = (handle.authenticate_none(&host.username).await.map_err(failed)?, Vec::new());
    if let Some(path) = host.key_file.as_ref().filter(|_| offers(&result, MethodKind::PublicKey)) {
        result = by_key(handle, host, path).await?;
        tried.push("the key");
    }
    if let Some(password) = &host.password {
        if offers(&result, MethodKind::Password) {
            result = handle.authenticate_password(&host.username, password.expose()).await.map_err(failed)?;
            tried.push("the password");
        } else if offers(&result, MethodKind::KeyboardInteractive) {
            result = by_prompts(handle, host, password).await?;
            tried.push("the password");
        }
    }
    let AuthResult::Failure { remaining_methods, partial_success } = result else { return Ok(()) };
    let methods = remaining_methods.iter().map(<&str>::from).collect::<Vec<_>>().join(", ");
    let why = match tried.join(" and ") {
        _ if partial_success => format!("the server also wants {methods}"),
        _ if methods.is_empty() && tried.is_empty() => "the server offers no way to log in".into(),
        _ if tried.is_empty() => format!("the server takes only {methods}"),
        tried => format!("the server refused {tried}"),
    };
    Err(DeviceError::broken(format!("cannot log in as {}: {why}", host.username)))
}

fn offers(result: &AuthResult, method: MethodKind) -> bool {
    matches!(result, AuthResult::Failure { remaining_methods, .. } if remaining_methods.contains(&method))
}

async fn by_key(handle: &mut Handle<Client>, host: &Host, path: &Path) -> Result<AuthResult> {
    let (path, passphrase) = (path.to_owned(), host.key_passphrase.clone());
    let key = blocking(move || read_key(&path, passphrase.as_ref())).await?;
    let hash = if key.algorithm().is_rsa() { rsa_hash(handle, host).await? } else { None };
    let key = PrivateKeyWithHashAlg::new(Arc::new(key), hash);
    handle.authenticate_publickey(&host.username, key).await.map_err(failed)
}

/// `None` is SHA-1, which is all that a server knows if it is too old to list what it takes.
async fn rsa_hash(handle: &Handle<Client>, host: &Host) -> Result<Option<HashAlg>> {
    match handle.best_supported_rsa_hash().await.map_err(failed)? {
        Some(Some(hash)) => Ok(Some(hash)),
        _ if host.legacy_algorithms => Ok(None),
        None => Ok(Some(HashAlg::Sha256)),
        Some(None) => Err(DeviceError::broken(
            "the server takes RSA keys only with SHA-1; set `legacy_algorithms: true` for this host to allow that",
        )),
    }
}

fn read_key(path: &Path, passphrase: Option<&Password>) -> Result<PrivateKey> {
    let wrong = |why: &dyn std::fmt::Display| DeviceError::broken(format!("cannot use {}: {why}", path.display()));
    let text = sylvite_common::files::read_text(path).map_err(|why| wrong(&why))?;
    keys::decode_secret_key(&text, passphrase.map(Password::expose)).map_err(|why| match why {
        keys::Error::KeyIsEncrypted => wrong(&"the key is encrypted, so set `key_passphrase`"),
        _ if passphrase.is_some() => wrong(&"`key_passphrase` is wrong, or it is not a private key"),
        why => wrong(&format!("it is not a private key of a known type ({why})")),
    })
}

/// The password answers one hidden prompt. Any further one wants something else, such as a code or a new password.
async fn by_prompts(handle: &mut Handle<Client>, host: &Host, password: &Password) -> Result<AuthResult> {
    let mut asked = handle.authenticate_keyboard_interactive_start(&host.username, None).await.map_err(failed)?;
    let mut password = Some(password);
    for _ in 0..MAX_ROUNDS {
        let prompts = match asked {
            Asked::Success => return Ok(AuthResult::Success),
            Asked::Failure { remaining_methods, partial_success } => {
                return Ok(AuthResult::Failure { remaining_methods, partial_success });
            }
            Asked::InfoRequest { prompts, .. } => prompts,
        };
        let answer = |prompt: &russh::client::Prompt| match password.take_if(|_| !prompt.echo) {
            Some(password) => Ok(password.expose().to_owned()),
            None => Err(DeviceError::broken(format!(
                "cannot log in as {}: the server asks {:?}; the password is wrong or is not enough",
                host.username,
                tame(&prompt.prompt)
            ))),
        };
        let answers = prompts.iter().map(answer).collect::<Result<_>>()?;
        asked = handle.authenticate_keyboard_interactive_respond(answers).await.map_err(failed)?;
    }
    Err(DeviceError::broken(format!("the SSH server sent more than {MAX_ROUNDS} rounds of prompts")))
}
