//! Where packages come from.

mod apt;
mod entry;
mod functions;
mod ini;
mod keys;
mod sources;
mod states;

use std::path::{Path, PathBuf};

use keys::{Key, KeyId};
use sylvite_common::function::{Error, Result};
use sylvite_common::{Map, map};
use sylvite_macros::FromArgs;
use sylvite_render::Place;

use super::backends::Family;
use super::transaction::patiently;
use crate::file::perms::Perms;
use crate::file::spot::{Last, Spot};
use crate::file::text::{self, Backup, Text};
use crate::file::tree::make_folders;
use crate::host::Tool;

pub use functions::FUNCTIONS;
pub use states::STATES;

/// For dnf and zypper, any other argument is a setting of the repository, such as `baseurl` or `gpgcheck`.
#[derive(FromArgs)]
struct Terms {
    /// dnf and zypper: the name that people see.
    humanname: Option<String>,
    enabled: Option<bool>,
    disabled: Option<bool>,
    comments: Option<Vec<String>>,
    /// Where a new one is written. For apt, a name that ends in `.sources` gets the deb822 format.
    file: Option<PathBuf>,
    /// apt: take all else out of `file`.
    #[default(false)]
    clean_file: bool,
    /// apt: whether to fetch the lists of packages after a change, as by default. zypper: its `autorefresh`.
    refresh: Option<bool>,
    /// apt: another name for `refresh`.
    refresh_db: Option<bool>,
    /// apt: an archive on Launchpad, as `owner/name`, in the place of the source in the name.
    ppa: Option<String>,
    /// apt: in the place of the one in the name.
    uri: Option<String>,
    /// apt: in the place of the one in the name.
    dist: Option<String>,
    /// apt: in the place of those in the name, between commas.
    comps: Option<Vec<String>>,
    /// apt: in the place of those in the name, between commas.
    architectures: Option<Vec<String>>,
    /// apt: the file of its key, in the place of the `signed-by` option in the name.
    signedby: Option<String>,
    /// apt: where its key is.
    key_url: Option<String>,
    /// apt: its key.
    key_text: Option<String>,
    /// apt: the keys to fetch from `keyserver`, or to remove.
    keyid: Option<Vec<KeyId>>,
    keyserver: Option<String>,
    /// apt: with False, the key goes only into the file of `signed-by`, even if that exists.
    #[default(true)]
    aptkey: bool,
    /// apt: allow a `key_url` with plain HTTP.
    #[default(true)]
    allow_insecure_key: bool,
    /// zypper: trust the key that the repository offers.
    #[default(false)]
    gpgautoimport: bool,
}

/// What Salt honours, and we do not.
const LACKING: &[&str] = &["copr", "ppa_auth", "keyid_ppa", "consolidate", "basedir", "root"];

#[derive(Default)]
struct Edit {
    changes: Map,
    writes: Vec<Write>,
    key: Option<Key>,
}

struct Write {
    path: PathBuf,
    /// Without any, the file is removed.
    content: Option<String>,
}

impl Terms {
    fn is_enabled(&self) -> Result<Option<bool>> {
        match (self.enabled, self.disabled) {
            (Some(_), Some(_)) => Err(Error::Invocation("Only one of enabled/disabled is allowed".into())),
            (enabled, disabled) => Ok(enabled.or(disabled.map(|it| !it))),
        }
    }

    /// As `owner/name`.
    fn ppa(&self, name: &str) -> Result<Option<String>> {
        let Some(ppa) = self.ppa.as_deref().or(name.strip_prefix("ppa:")) else { return Ok(None) };
        let is_word = |it: &str| {
            it.starts_with(char::is_alphanumeric)
                && it.chars().all(|it| it.is_ascii_alphanumeric() || "+-.".contains(it))
        };
        match ppa.trim_start_matches("ppa:").split_once('/').filter(|it| is_word(it.0) && is_word(it.1)) {
            Some((owner, name)) => Ok(Some(format!("{owner}/{name}"))),
            None => Err(Error::Invocation(format!("A PPA is named as OWNER/NAME, not '{}'", ppa.escape_debug()))),
        }
    }

    fn manage(&self, place: &Place, name: &str, others: Map) -> Result<Edit> {
        match family(place)? {
            Family::Apt => apt::manage(place, name, self),
            family => ini::manage(family, name, self, others),
        }
    }

    fn remove(&self, place: &Place, name: &str) -> Result<Edit> {
        match family(place)? {
            Family::Apt => apt::remove(place, name, self),
            family => ini::remove(family, name),
        }
    }

    /// Whether the lists of packages are to be fetched at once after a change.
    fn refreshes(&self, place: &Place) -> Result<bool> {
        Ok(family(place)? == Family::Apt && self.refresh_db.or(self.refresh).unwrap_or(true))
    }

    fn import_key(&self, place: &Place, name: &str) -> Result<()> {
        if self.gpgautoimport && family(place)? == Family::Zypper && self.is_enabled()? != Some(false) {
            let tool = Tool::new("zypper").args(["--non-interactive", "--gpg-auto-import-keys", "refresh", name]);
            patiently(place, || tool.clone().output(place))?.success()?;
        }
        Ok(())
    }
}

impl Edit {
    /// The key comes first, so that a repository is not added without it.
    fn apply(self, place: &Place, saltenv: &str) -> Result<Map> {
        if let Some((path, key)) = self.key.map(|it| it.fetch(place, saltenv)).transpose()? {
            put(&path, &key)?;
        }
        for Write { path, content } in self.writes {
            match (content, Text::read(&path)?) {
                (None, _) => Spot::at(&path, Last::Link)?.remove()?,
                (Some(new), Some(old)) => old.save(&new, &Backup(None))?,
                (Some(new), None) => put(&path, new.as_bytes())?,
            }
        }
        Ok(self.changes)
    }
}

/// Anybody may read a new file, since apt reads keys as a user of its own.
fn put(path: &Path, content: &[u8]) -> Result<()> {
    path.parent().map(|it| make_folders(it, Perms::default(), 0o022)).transpose()?;
    let perms = Perms { mode: (!path.exists()).then_some(0o644), ..Perms::default() };
    text::write(&Spot::at(path, Last::Target)?, content, perms)
}

fn family(place: &Place) -> Result<Family> {
    Some(Family::of(place)?)
        .filter(|it| *it != Family::Apk)
        .ok_or_else(|| "Repo management not implemented on this platform".into())
}

/// In order, those that have one of the endings.
fn files_in(folder: &str, endings: &[&str]) -> Vec<PathBuf> {
    let paths = std::fs::read_dir(folder).into_iter().flatten().flatten().map(|it| it.path());
    let mut paths: Vec<_> =
        paths.filter(|it| it.is_file() && endings.iter().any(|end| it.extension() == Some(end.as_ref()))).collect();
    paths.sort();
    paths
}

/// It is empty if the file is missing.
fn read(path: &Path) -> Result<String> {
    Ok(Text::read(path)?.map(|it| it.content.trim_start_matches('\u{feff}').replace("\r\n", "\n")).unwrap_or_default())
}

fn differences(old: &Map, new: &Map) -> Map {
    let keys = new.keys().chain(old.keys()).filter(|it| old.get(*it) != new.get(*it));
    keys.map(|it| (it.clone(), map! { "new" => new.get(it).cloned(), "old" => old.get(it).cloned() }.into())).collect()
}
