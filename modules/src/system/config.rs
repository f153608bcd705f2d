//! A file of settings that is changed line by line.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::Duration;

use sylvite_common::function::Result;
use sylvite_common::lock;

use crate::file::perms::{ORDINARY, Perms, umask};
use crate::file::spot::{Last, Spot};
use crate::file::text::{self, Backup, Text};
use crate::file::tree::make_folders;

/// A mount or a scan of keys may run while its file is held.
const MAX_WAIT: Duration = Duration::from_secs(600);

static TAKEN: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());
static RETURNED: Condvar = Condvar::new();

pub struct ConfigFile {
    /// Without their endings or a byte order mark. A missing file has none.
    pub lines: Vec<String>,
    path: PathBuf,
    old: Option<Text>,
    _turn: Turn,
}

/// Keeps the minion's other jobs, and parallel states, from undoing an edit.
pub struct Turn(PathBuf);

impl ConfigFile {
    pub fn open(path: impl Into<PathBuf>) -> Result<Self> {
        let path = path.into();
        let (turn, old) = (Turn::take(&path)?, Text::read(&path)?);
        Ok(Self { lines: lines_of(old.as_ref()), path, old, _turn: turn })
    }

    pub fn exists(&self) -> bool {
        self.old.is_some()
    }

    pub fn is_changed(&self) -> bool {
        self.lines != lines_of(self.old.as_ref())
    }

    pub fn save(&self) -> Result<()> {
        self.save_as(Perms { mode: Some(ORDINARY & !umask()), ..Perms::default() })
    }

    /// `perms` are for a new file, whose folder must exist.
    pub fn save_as(&self, perms: Perms) -> Result<()> {
        let new: String = self.lines.iter().flat_map(|line| [line, "\n"]).collect();
        match &self.old {
            _ if !self.is_changed() => Ok(()),
            Some(old) => old.save(&new, &Backup(None)),
            None => text::write(&Spot::at(&self.path, Last::Target)?, new.as_bytes(), perms),
        }
    }

    pub fn make_folder(&self) -> Result<()> {
        make_folders(self.path.parent().unwrap_or(&self.path), Perms::default(), 0o022)
    }
}

impl Turn {
    pub fn take(path: &Path) -> Result<Self> {
        Self::take_within(path, MAX_WAIT)
    }

    fn take_within(path: &Path, wait: Duration) -> Result<Self> {
        let taken = lock(&TAKEN);
        let waited = RETURNED.wait_timeout_while(taken, wait, |taken| taken.contains(path));
        match waited.unwrap_or_else(PoisonError::into_inner).0.insert(path.into()) {
            true => Ok(Self(path.into())),
            false => Err(format!("Another job is still changing {}", path.display()).into()),
        }
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        lock(&TAKEN).remove(&self.0);
        RETURNED.notify_all();
    }
}

/// The lines of a file that is only looked at.
pub fn read(path: impl AsRef<Path>) -> Result<Vec<String>> {
    Ok(lines_of(Text::read(path.as_ref())?.as_ref()))
}

/// The last value that a file gives a variable, without quotes.
pub fn variable(path: &str, name: &str) -> Result<Option<String>> {
    Ok(read(path)?.iter().rev().find_map(|line| Some(assigned(line, name)?.trim_matches(['"', '\'']).to_owned())))
}

/// Sets a variable, in a file that a shell could read.
pub fn assign(path: &str, name: &str, value: &str) -> Result<()> {
    let (mut file, line, mut is_set) = (ConfigFile::open(path)?, format!("{name}={value}"), false);
    for old in file.lines.iter_mut().filter(|it| assigned(it, name).is_some()) {
        (*old, is_set) = (line.clone(), true);
    }
    file.lines.extend((!is_set).then_some(line));
    file.save()
}

fn assigned<'a>(line: &'a str, name: &str) -> Option<&'a str> {
    line.trim().strip_prefix(name)?.strip_prefix('=')
}

fn lines_of(text: Option<&Text>) -> Vec<String> {
    text.map_or("", |it| it.content.trim_start_matches('\u{feff}')).lines().map(String::from).collect()
}

#[cfg(test)]
mod limits {
    use super::*;

    #[test]
    fn a_turn_is_refused_after_the_wait_and_given_within_it() {
        let path = Path::new("/a file that two jobs want");
        let first = Turn::take(path).unwrap();
        let refused = Turn::take_within(path, Duration::from_millis(1)).map(drop).unwrap_err();
        assert!(refused.to_string().contains("Another job is still changing /a file"), "{refused}");
        assert!(Turn::take_within(path, Duration::ZERO).is_err(), "a refusal ended the first job's turn");
        let second = std::thread::spawn(|| Turn::take(path).is_ok());
        drop(first);
        assert!(second.join().unwrap());
    }
}
