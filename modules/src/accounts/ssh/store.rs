//! A file of keys, which is mostly in a home that its user controls.

use std::path::{Path, PathBuf};

use nix::unistd::{Uid, User};
use sylvite_common::function::{Error, Result};
use sylvite_render::Place;

use crate::accounts::user;
use crate::file::perms::Perms;
use crate::file::tree::make_folders;
use crate::host::{Tool, which};
use crate::system::config::ConfigFile;

pub struct Store {
    pub path: PathBuf,
    file: ConfigFile,
    owner: Option<User>,
}

impl Store {
    /// `None` if there is no such user. `config` is from the user's home, and may hold sshd's `%u` and `%h`.
    pub fn of(user: Option<&str>, config: &str) -> Result<Option<Self>> {
        let owner = match user.map(user::find).transpose()? {
            Some(None) => return Ok(None),
            owner => owner.flatten(),
        };
        let path = match &owner {
            Some(owner) => owner.dir.join(expand(config, owner)?),
            None if config.starts_with('/') => config.into(),
            None => return Err(r#"If not specifying a "user", specify an absolute "config"."#.into()),
        };
        Ok(Some(Self { file: ConfigFile::open(&path)?, path, owner }))
    }

    pub fn require(user: Option<&str>, config: &str) -> Result<Self> {
        Self::of(user, config)?.ok_or_else(|| format!("User '{}' does not exist", user.unwrap_or_default()).into())
    }

    pub fn lines(&self) -> &[String] {
        &self.file.lines
    }

    pub fn edit(&mut self, place: &Place, edit: impl FnOnce(&mut Vec<String>)) -> Result<()> {
        edit(&mut self.file.lines);
        if self.file.exists() || !self.file.is_changed() {
            return self.file.save();
        }
        let folder = self.path.parent().unwrap_or(&self.path);
        match self.owner.as_ref().filter(|owner| folder.starts_with(&owner.dir)) {
            Some(owner) if !owner.dir.is_dir() => {
                return Err(format!("The home of {}, {}, does not exist", owner.name, owner.dir.display()).into());
            }
            Some(_) => make_folders(folder, self.perms(0o700), 0)?,
            // Other users' keys may come to be there too.
            None => self.file.make_folder()?,
        }
        self.file.save_as(self.perms(if self.owner.is_some() { 0o600 } else { 0o644 }))?;
        label(place, &[folder, &self.path])
    }

    fn perms(&self, mode: u32) -> Perms {
        let owner = self.owner.as_ref().filter(|_| Uid::effective().is_root());
        Perms { uid: owner.map(|it| it.uid.as_raw()), gid: owner.map(|it| it.gid.as_raw()), mode: Some(mode) }
    }
}

/// Under SELinux, sshd may read only what has the right label.
fn label(place: &Place, paths: &[&Path]) -> Result<()> {
    let Some(tool) = which("restorecon") else { return Ok(()) };
    let output = Tool::new(tool).arg("--").args(paths.iter().map(|it| it.to_string_lossy())).output(place)?;
    if let Err(why) = output.success() {
        tracing::warn!("{why}");
    }
    Ok(())
}

fn expand(config: &str, user: &User) -> Result<String> {
    let (mut path, mut characters) = (String::new(), config.chars());
    while let Some(character) = characters.next() {
        match (character == '%').then(|| characters.next()) {
            None | Some(Some('%')) => path.push(character),
            Some(Some('u')) => path += &user.name,
            Some(Some('U')) => path += &user.uid.to_string(),
            Some(Some('h')) => path += &user.dir.to_string_lossy(),
            Some(_) => return Err(Error::Invocation(format!("Argument 'config' has an unknown %-token: {config}"))),
        }
    }
    Ok(path)
}
