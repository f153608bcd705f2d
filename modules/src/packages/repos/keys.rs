//! The keys that apt checks a repository's signature with.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use sha2::{Digest, Sha256};
use sylvite_common::function::{Error, FromArg, Result};
use sylvite_common::{Value, hex};
use sylvite_render::Place;

use super::entry::Entry;
use super::{Terms, files_in};
use crate::file::source::Sources;
use crate::file::spot::{Failing, Last, Spot};
use crate::host::{Tool, operand, private_folder, which};

/// apt trusts these for every source that names no key of its own.
const TRUSTED: &str = "/etc/apt/trusted.gpg.d";
const MAX_BYTES: u64 = 8 << 20;
const KEYSERVER_LIMIT: Duration = Duration::from_secs(120);
const BEGIN: &str = "-----BEGIN PGP PUBLIC KEY BLOCK-----";
const END: &str = "-----END PGP PUBLIC KEY BLOCK-----";

pub struct Key {
    origin: Origin,
    /// Without one, it is trusted for all.
    path: Option<PathBuf>,
}

enum Origin {
    Url(String),
    Text(String),
    Server(String, Vec<KeyId>),
    Launchpad(String),
}

/// In hexadecimal capitals.
#[derive(Clone)]
pub struct KeyId(pub String);

impl Key {
    /// A key is fetched when its source changes, and when the file that the source names is missing.
    pub fn plan(name: &str, terms: &Terms, entry: &Entry, is_source_right: bool) -> Result<Option<Self>> {
        let invalid = |why: &str| Err(Error::Invocation(why.into()));
        let origin = match (terms.key_url.clone(), terms.key_text.clone(), terms.keyid.clone(), terms.keyserver.clone())
        {
            (Some(url), ..) if url.to_ascii_lowercase().starts_with("http:") && !terms.allow_insecure_key => {
                return invalid("A 'key_url' that uses http needs 'allow_insecure_key'");
            }
            (Some(url), None, None, _) => Origin::Url(url),
            (None, Some(text), None, _) => Origin::Text(text),
            (None, None, Some(ids), Some(server)) => Origin::Server(server, ids),
            (None, None, Some(_), None) => return invalid("both keyserver and keyid options required."),
            (None, None, None, _) => match terms.ppa(name)? {
                Some(ppa) => Origin::Launchpad(ppa),
                None => return Ok(None),
            },
            _ => return invalid("Only one of 'key_url', 'key_text' and 'keyid' may be given"),
        };
        let path =
            entry.option("signed-by").and_then(|it| it.split(',').find(|it| it.starts_with('/'))).map(PathBuf::from);
        let is_due = match &path {
            Some(path) => !path.exists() || !(is_source_right || terms.aptkey),
            None if terms.aptkey => !is_source_right,
            None => return invalid("With 'aptkey: False' the source needs a 'signed-by' option that names a file"),
        };
        Ok(is_due.then_some(Self { origin, path }))
    }

    /// Gives its file and the content for that.
    pub fn fetch(self, place: &Place, saltenv: &str) -> Result<(PathBuf, Vec<u8>)> {
        let given = match self.origin {
            Origin::Text(text) => text.into_bytes(),
            Origin::Url(url) => download(place, url, saltenv)?,
            Origin::Server(server, ids) => receive(place, &server, &ids)?.into_bytes(),
            Origin::Launchpad(ppa) => {
                let archive = ppa.replacen('/', "/+archive/ubuntu/", 1);
                let answer = download(
                    place,
                    format!("https://api.launchpad.net/devel/~{archive}?ws.op=getSigningKeyData"),
                    saltenv,
                )?;
                serde_json::from_slice::<String>(&answer)
                    .map_err(|_| format!("Launchpad has no key for {ppa}"))?
                    .into_bytes()
            }
        };
        let key = binary(given).ok_or("The key is not an OpenPGP public key")?;
        let digest = hex(&Sha256::digest(&key)[..8]);
        let path = self.path.unwrap_or_else(|| format!("{TRUSTED}/sylvite-{digest}.gpg").into());
        // apt goes by the ending.
        let content = if path.extension().is_some_and(|it| it == "asc") { armoured(&key).into_bytes() } else { key };
        Ok((path, content))
    }
}

fn download(place: &Place, url: String, saltenv: &str) -> Result<Vec<u8>> {
    let (found, mut bytes) = (Sources::one(url).find(place, saltenv)?, Vec::new());
    found.open()?.take(MAX_BYTES + 1).read_to_end(&mut bytes).or_cannot("read", found.url.as_ref())?;
    if bytes.len() as u64 > MAX_BYTES { Err(format!("{} is too large for a key", found.url).into()) } else { Ok(bytes) }
}

/// Gives `work` a gpg that has no keys and no settings.
fn with_gpg<T>(work: impl FnOnce(Tool) -> Result<T>) -> Result<T> {
    // gpg's helpers end when their folder has gone.
    let home = private_folder(std::env::temp_dir())?;
    work(Tool::new("gpg").args(["--batch", "--no-permission-warning", "--homedir", &home.path().to_string_lossy()]))
}

fn receive(place: &Place, server: &str, ids: &[KeyId]) -> Result<String> {
    with_gpg(|gpg| {
        let (ids, asked) = (ids.iter().map(|it| &it.0), asking(gpg.clone(), operand(server)?));
        asked.args(ids.clone()).run(place)?;
        gpg.args(["--armor", "--export"]).args(ids).run(place)
    })
}

/// The packets of one or more public keys, from either form.
fn binary(given: Vec<u8>) -> Option<Vec<u8>> {
    let is_key = |bytes: &Vec<u8>| matches!(bytes.first(), Some(0x98..=0x9a | 0xc6));
    if is_key(&given) {
        return Some(given);
    }
    let block = |text: &str| {
        let lines = text.split_once(END)?.0.lines().map(str::trim);
        STANDARD.decode(lines.filter(|it| !it.contains(':') && !it.starts_with('=')).collect::<String>()).ok()
    };
    let blocks = String::from_utf8_lossy(&given).split(BEGIN).skip(1).map(block).collect::<Option<Vec<_>>>()?;
    Some(blocks.concat()).filter(is_key)
}

fn armoured(key: &[u8]) -> String {
    format!("{BEGIN}\n\n{}{END}\n", key.chunks(48).map(|it| STANDARD.encode(it) + "\n").collect::<String>())
}

impl KeyId {
    /// Without `apt-key`, only a file that holds no other key is removed.
    pub fn remove(&self, place: &Place) -> Result<()> {
        if which("apt-key").is_some() {
            return Tool::new("apt-key").args(["del", &self.0]).run(place).map(drop);
        }
        for path in [TRUSTED, "/etc/apt/keyrings"].into_iter().flat_map(|it| files_in(it, &["gpg", "asc"])) {
            if self.is_alone_in(place, &path)? {
                Spot::at(&path, Last::Link)?.remove()?;
            }
        }
        Ok(())
    }

    fn is_alone_in(&self, place: &Place, path: &Path) -> Result<bool> {
        let listed =
            with_gpg(|gpg| gpg.args(["--with-colons", "--show-keys", &path.to_string_lossy()]).output(place))?.stdout;
        let is_own = |line: &str| line.starts_with("fpr:") && line.ends_with(&format!("{}:", self.0));
        Ok(listed.lines().filter(|it| it.starts_with("pub:")).count() == 1 && listed.lines().any(is_own))
    }
}

impl FromArg for KeyId {
    fn from_arg(value: Value) -> Result<Self, String> {
        let text = match value {
            // YAML has read `0x…`, and dropped any zeros in front.
            Value::Int(number) if number > i128::from(u32::MAX) => format!("{number:016X}"),
            Value::Int(number) => format!("{number:08X}"),
            value => String::from_arg(value)?.trim_start_matches("0x").replace(' ', "").to_uppercase(),
        };
        let is_id = text.len() >= 8 && text.chars().all(|it| it.is_ascii_hexdigit());
        is_id.then_some(Self(text)).ok_or_else(|| "must be at least 8 hexadecimal digits".into())
    }
}

fn asking(gpg: Tool, server: &str) -> Tool {
    gpg.args(["--keyserver", server, "--recv-keys"]).timeout(Some(KEYSERVER_LIMIT))
}

#[cfg(test)]
mod limits {
    use sylvite_common::testing::at_limit_async;

    use super::*;
    use crate::tests::limits::Bare;

    #[tokio::test]
    async fn a_key() {
        let file = tempfile::NamedTempFile::new().unwrap();
        at_limit_async(8 << 20, "too large for a key", async |n| {
            let path = file.as_file().set_len(n as u64).map(|()| file.path().display().to_string()).unwrap();
            Place::new(std::sync::Arc::new(Bare)).run(move |place| download(&place, path, "base")).await?
        })
        .await;
    }

    #[tokio::test]
    async fn a_key_server() {
        crate::host::may_take(2 * 60, |_| asking(Tool::new("gpg"), "a.example")).await;
    }
}

#[cfg(test)]
mod tests {
    use sylvite_common::function::{Args, FromArgs};
    use sylvite_common::map;

    use super::*;

    #[test]
    fn a_key_over_plain_http_is_refused_however_that_is_spelt() {
        for (url, is_taken) in [("http://a/key", false), ("HTTP://a/key", false), ("https://a/key", true)] {
            let given = map! { "key_url" => url, "allow_insecure_key" => false };
            let terms = Terms::from_args(&mut Args::by_name(Terms::PARAMS, &given).unwrap()).unwrap();
            assert_eq!(Key::plan("", &terms, &Entry::default(), false).is_ok(), is_taken, "{url}");
        }
    }
}
