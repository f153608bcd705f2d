//! The `gpg` renderer, which has the system's `gpg` decrypt each PGP message in a value.

use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use sylvite_common::Value;
use tokio::io::AsyncWriteExt;
use tokio::process::{Child, Command};

use crate::{RenderError, Renderer, Source};

const BEGIN: &str = "-----BEGIN PGP MESSAGE-----";
const END: &str = "-----END PGP MESSAGE-----";
const STATUS: &str = "[GNUPG:] ";
const TIMEOUT: Duration = Duration::from_secs(30);

impl Renderer {
    /// Each text that held a message becomes a secret.
    pub fn decrypted(&self, value: Value, source: &Source) -> Result<Value, RenderError> {
        Ok(match value {
            Value::Str(text) if text.contains(BEGIN) => {
                self.decrypted_text(&text, source)?.map_or(text.into(), Value::secret)
            }
            Value::List(items) => {
                items.into_iter().map(|item| self.decrypted(item, source)).collect::<Result<_, _>>()?
            }
            Value::Map(mut map) => {
                for item in map.values_mut() {
                    *item = self.decrypted(std::mem::take(item), source)?;
                }
                Value::Map(map)
            }
            other => other,
        })
    }

    /// `None` if nothing in it could be decrypted.
    fn decrypted_text(&self, mut rest: &str, source: &Source) -> Result<Option<Value>, RenderError> {
        let (settings, mut plain, mut has_any) = (self.settings(source)?, Vec::new(), false);
        while let Some(start) = rest.find(BEGIN)
            && let Some(length) = rest[start..].find(END).map(|at| at + END.len())
        {
            let message = &rest[start..start + length];
            plain.extend(rest[..start].bytes());
            rest = &rest[start + length..];
            match self.place().wait(decrypt(&unindented(message), &settings.gpg_keydir)) {
                Ok(bytes) => {
                    self.note_secrets(&String::from_utf8_lossy(&bytes).trim_end_matches('\n').into(), true);
                    plain.extend(bytes);
                    has_any = true;
                }
                Err(why) if settings.gpg_must_succeed => return Err(failure(source, message, &why)),
                Err(why) => {
                    tracing::warn!("{}", failure(source, message, &why));
                    plain.extend(message.bytes());
                }
            }
        }
        plain.extend(rest.bytes());
        while plain.pop_if(|last| *last == b'\n').is_some() {}
        Ok(has_any.then(|| String::from_utf8(plain).map_or_else(|it| Value::Bytes(it.into_bytes()), Value::Str)))
    }
}

/// A message may also be written on one line, with `\n` for its line breaks.
fn unindented(message: &str) -> String {
    message.replace("\\n", "\n").lines().flat_map(|line| [line.trim_start(), "\n"]).collect()
}

fn failure(source: &Source, message: &str, why: &str) -> RenderError {
    let longest = message.lines().map(str::trim).max_by_key(|line| line.len()).unwrap_or(BEGIN);
    let line = source.text.lines().position(|line| line.contains(longest)).map_or(0, |index| index + 1);
    RenderError::new(source.path, source.text, line, format!("cannot decrypt this message: {why}"))
}

async fn decrypt(message: &str, keys: &Path) -> Result<Vec<u8>, String> {
    let mut command = Command::new("gpg");
    command.arg("--homedir").arg(keys).args(["--batch", "--no-tty", "--status-fd", "2", "--decrypt"]);
    command.kill_on_drop(true);
    let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    converse(child.map_err(|why| format!("cannot run gpg: {why}"))?, message).await
}

async fn converse(mut child: Child, message: &str) -> Result<Vec<u8>, String> {
    let stdin = child.stdin.take();
    // If gpg stops reading, what it says is the better error.
    let feed = async move { stdin?.write_all(message.as_bytes()).await.ok() };
    let both = tokio::time::timeout(TIMEOUT, async { tokio::join!(feed, child.wait_with_output()).1 }).await;
    let output =
        both.map_err(|_| format!("gpg took more than {} s", TIMEOUT.as_secs()))?.map_err(|why| why.to_string())?;
    // gpg writes the text before it checks it, and its exit code also fails for a signer that it does not know.
    let said = String::from_utf8_lossy(&output.stderr);
    let has = |status| said.lines().any(|line| line.strip_prefix(STATUS) == Some(status));
    let is_damaged = has("DECRYPTION_FAILED") || (has("BEGIN_DECRYPTION") && !has("DECRYPTION_OKAY"));
    if is_damaged || output.stdout.is_empty() {
        return Err(said.lines().rfind(|line| !line.starts_with(STATUS)).unwrap_or("gpg gave nothing").to_owned());
    }
    Ok(output.stdout)
}

#[cfg(test)]
mod limits {

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn one_message() {
        let (child, start) =
            (Command::new("sleep").arg("3600").kill_on_drop(true).spawn().unwrap(), tokio::time::Instant::now());
        assert_eq!(converse(child, "a").await.unwrap_err(), "gpg took more than 30 s");
        assert_eq!(start.elapsed().as_secs(), 30);
    }
}
