//! The versions of one device's config, in a folder that only its owner can read: an index, and a file for each content.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::files::{self, FileError};
use crate::{Map, MinionId, Packed, Value, hex, map};

pub const MAX_CONFIG: usize = 16 << 20;
const MAX_VERSIONS: usize = 100;
/// Of all the distinct contents of one device.
const MAX_BYTES: usize = 64 << 20;
/// Of one version. The oldest give way.
const MAX_LABELS: usize = 32;
const MAX_LABEL: usize = 200;
const MAX_NOTES: usize = 16;
const HEADER: &str = "sylvite-history 1\n";

/// What a device asks of its history.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Order {
    /// Answered by `{version, new}`. `config` is text, marked as a secret. `at` is in Unix seconds, and by default now.
    Save { config: Packed, label: String, at: Option<i64> },
    /// Answered by `[{version, time, labels, size}]`, oldest first.
    List,
    /// Answered by its text as a secret, or by null.
    Read(u64),
    /// The same, for the newest version with this label.
    Labelled(String),
    /// Remembers a short text, and is answered by the one before it.
    Note { name: String, text: String },
}

pub struct History {
    dir: PathBuf,
}

#[derive(Default, Serialize, Deserialize)]
struct Index {
    versions: Vec<Version>,
    notes: BTreeMap<String, String>,
}

#[derive(Serialize, Deserialize)]
struct Version {
    number: u64,
    at: i64,
    labels: Vec<String>,
    size: usize,
    hash: String,
}

impl Order {
    pub fn save(config: &str, label: &str, at: Option<i64>) -> Self {
        Self::Save { config: Packed::new(&Value::secret(config)), label: label.into(), at }
    }
}

impl History {
    pub fn of(cachedir: &Path, id: &MinionId) -> Self {
        Self { dir: cachedir.join("sylvite/history").join(id.as_str()) }
    }

    pub fn exists(&self) -> bool {
        self.dir.join("index").exists()
    }

    /// It blocks, and what it changes is on disk when it returns.
    pub fn obey(&self, order: Order) -> Result<Value, String> {
        let writes = matches!(order, Order::Save { .. } | Order::Note { .. });
        let (_lock, mut index) = if writes || self.exists() { self.open()? } else { (None, Index::default()) };
        match order {
            Order::Save { config, label, at } => match config.unpack().exposed() {
                Value::Str(config) => self.save(index, &config, label, at).map(Value::from),
                _ => Err("a config must be text".into()),
            },
            Order::List => Ok(index.versions.iter().map(Version::described).collect()),
            Order::Read(number) => self.content(index.versions.iter().find(|it| it.number == number)),
            Order::Labelled(label) => self.content(index.versions.iter().rfind(|it| it.labels.contains(&label))),
            Order::Note { name, text } => {
                [&name, &text].into_iter().try_for_each(|it| check_label(it))?;
                let old = index.notes.remove(&name).unwrap_or_default();
                if old != text {
                    _ = (index.notes.len() >= MAX_NOTES).then(|| index.notes.pop_first());
                    index.notes.extend((!text.is_empty()).then_some((name, text)));
                    self.write(&index)?;
                }
                Ok(old.into())
            }
        }
    }

    /// Offers the oldest version to another history, as the orders that save it there.
    pub fn oldest(&self) -> Result<Option<(u64, Vec<Order>)>, String> {
        let (_lock, index) = self.open()?;
        let Some(version) = index.versions.first() else { return Ok(None) };
        let config = self.content(Some(version))?.exposed().py_str();
        let orders = version.labels.iter().map(|label| Order::save(&config, label, Some(version.at)));
        Ok(Some((version.number, orders.collect())))
    }

    /// Drops the labels that another history has taken, and the version if it has got no others meanwhile.
    pub fn forget(&self, number: u64, labels: &[String]) -> Result<(), String> {
        let (_lock, mut index) = self.open()?;
        for version in index.versions.iter_mut().filter(|it| it.number == number) {
            version.labels.retain(|it| !labels.contains(it));
        }
        index.versions.retain(|it| !it.labels.is_empty());
        match index.versions.is_empty() {
            true => self.sweep(|_| false),
            false => self.write(&index).and_then(|()| self.sweep(|name| index.needs(name))),
        }
    }

    fn save(&self, mut index: Index, config: &str, label: String, at: Option<i64>) -> Result<Map, String> {
        check_label(&label)?;
        if config.len() > MAX_CONFIG {
            return Err(format!("the config is larger than {} MiB", MAX_CONFIG >> 20));
        }
        let hash = digest(config);
        // Written anew if it was damaged.
        if !std::fs::read(self.dir.join(&hash)).is_ok_and(|kept| kept == config.as_bytes()) {
            files::replace(&self.dir.join(&hash), config.as_bytes(), 0o600).map_err(|it| it.to_string())?;
        }
        let number = match index.versions.last_mut().filter(|last| last.hash == hash) {
            Some(last) if last.labels.contains(&label) => return Ok(map! { "version" => last.number, "new" => false }),
            Some(last) => {
                last.labels.push(label);
                last.labels.drain(..last.labels.len().saturating_sub(MAX_LABELS));
                let number = last.number;
                return self.write(&index).map(|()| map! { "version" => number, "new" => false });
            }
            None => index.versions.last().map_or(1, |last| last.number + 1),
        };
        let at = at.unwrap_or_else(|| Timestamp::now().as_second());
        index.versions.push(Version { number, at, labels: vec![label], size: config.len(), hash });
        while index.versions.len() > MAX_VERSIONS || index.bytes() > MAX_BYTES {
            index.versions.remove(0);
        }
        self.write(&index)?;
        self.sweep(|name| index.needs(name)).map(|()| map! { "version" => number, "new" => true })
    }

    fn content(&self, version: Option<&Version>) -> Result<Value, String> {
        let Some(Version { hash, .. }) = version else { return Ok(Value::Null) };
        let path = self.dir.join(hash);
        match std::fs::read_to_string(&path).map_err(|why| FileError::on("read", &path)(why).to_string())? {
            config if digest(&config) == *hash => Ok(Value::secret(config)),
            _ => Err(format!("{} is damaged", path.display())),
        }
    }

    /// Waits for the folder's lock.
    fn open(&self) -> Result<(Option<File>, Index), String> {
        for dir in self.dir.parent().into_iter().chain([&*self.dir]) {
            files::make_private_dir(dir).map_err(|it| it.to_string())?;
        }
        let lock = File::open(&self.dir).and_then(|lock| lock.lock().map(|()| lock));
        let lock = lock.map_err(|why| FileError::on("lock", &self.dir)(why).to_string())?;
        let path = self.dir.join("index");
        let text = files::if_found(files::read_text(&path)).map_err(|why| FileError::on("read", &path)(why));
        let index = match text.map_err(|it| it.to_string())?.as_ref().map(|it| it.strip_prefix(HEADER)) {
            None => Index::default(),
            Some(None) => return Err(format!("{} is in a format that this release does not know", path.display())),
            Some(Some(json)) => {
                serde_json::from_str(json).map_err(|why| format!("{} is damaged: {why}", path.display()))?
            }
        };
        Ok((Some(lock), index))
    }

    fn write(&self, index: &Index) -> Result<(), String> {
        let text = format!("{HEADER}{}\n", serde_json::to_string(index).map_err(|it| it.to_string())?);
        files::replace(&self.dir.join("index"), text.as_bytes(), 0o600).map_err(|it| it.to_string())
    }

    /// Removes the other files, among them any that a crash has left.
    fn sweep(&self, keeps: impl Fn(&str) -> bool) -> Result<(), String> {
        let remove = || {
            let others = std::fs::read_dir(&self.dir)?.flatten().filter(|it| !keeps(&it.file_name().to_string_lossy()));
            others.map(|it| it.path()).try_for_each(std::fs::remove_file)
        };
        remove().map_err(|why| FileError::on("tidy", &self.dir)(why).to_string())
    }
}

impl Index {
    fn needs(&self, file: &str) -> bool {
        file == "index" || self.versions.iter().any(|it| it.hash == file)
    }

    fn bytes(&self) -> usize {
        let contents: BTreeSet<_> = self.versions.iter().map(|it| (&it.hash, it.size)).collect();
        contents.into_iter().map(|it| it.1).sum()
    }
}

impl Version {
    fn described(&self) -> Map {
        let (time, labels) = (Timestamp::from_second(self.at).unwrap_or_default().to_string(), self.labels.clone());
        map! { "version" => self.number, "time" => time, "labels" => labels, "size" => self.size }
    }
}

pub fn digest(text: &str) -> String {
    hex(&Sha256::digest(text))
}

fn check_label(label: &str) -> Result<(), String> {
    match label.len() <= MAX_LABEL && !label.contains(char::is_control) {
        true => Ok(()),
        false => Err(format!("a label has at most {MAX_LABEL} bytes, on one line")),
    }
}
