//! Functions that make, move and remove files, and set their owners and modes.

use sylvite_common::function::{Error, Function, Kwargs, Result};
use sylvite_common::{Value, functions};
use sylvite_macros::function;

use super::looking::get_mode;
use crate::file::accounts::Account;
use crate::file::path::{FilePath, normal};
use crate::file::perms::{Mode, Perms, Wanted, umask};
use crate::file::spot::{Last, Spot};
use crate::file::tree::{self, make_folders};
use crate::host::blocking;

pub const FUNCTIONS: &[Function] =
    functions![touch, copy, rename, remove, mkdir, makedirs, symlink, set_mode, chown, chgrp];

/// Sets a file's times, and makes it if it is missing.
#[function("file.touch", example = "salt '*' file.touch /var/run/reboot-required")]
async fn touch(
    name: FilePath,
    /// In seconds since 1970. By default now.
    atime: Option<i64>,
    /// In seconds since 1970. By default now.
    mtime: Option<i64>,
) -> Result<bool> {
    blocking(move || tree::touch(&name, umask())?.set_times(atime, mtime).map(|()| true)).await
}

/// Copies a file, with its owner and mode.
#[function("file.copy", example = "salt '*' file.copy /etc/hosts /etc/hosts.orig")]
async fn copy(
    src: FilePath,
    dst: FilePath,
    /// Copies a folder's content into another.
    #[default(false)]
    recurse: bool,
    /// With `recurse`, leaves nothing of what `dst` held.
    #[default(false)]
    remove_existing: bool,
) -> Result<bool> {
    blocking(move || {
        let src = src.absolute()?;
        let (from, original) = Spot::find(&src, Last::Target)?.ok_or(format!("No such file or directory '{src}'"))?;
        if !original.is_dir() && dst.is_dir() || original.is_dir() && !recurse {
            return Err(Error::Invocation(
                "Only a folder can be copied to a folder, and only with recurse=True".into(),
            ));
        } else if original.is_dir() {
            make_folders(dst.folder(), Perms::default(), umask())?;
        }
        let to = Spot::at(&dst, Last::Target)?;
        if remove_existing { from.copy(&to, Perms::default()) } else { from.copy_over(&to) }.map(|()| true)
    })
    .await
}

/// Renames a file or a folder, within one file system.
#[function("file.rename", example = "salt '*' file.rename /etc/motd /etc/motd.old")]
async fn rename(src: FilePath, dst: FilePath) -> Result<bool> {
    blocking(move || Spot::at(&src.absolute()?, Last::Link)?.rename_to(&Spot::at(&dst, Last::Link)?).map(|()| true))
        .await
}

/// Removes a file, a link, or a folder with all that it holds. Returns False if there was nothing.
#[function("file.remove", example = "salt '*' file.remove /tmp/build")]
async fn remove(path: FilePath, _others: Kwargs) -> Result<bool> {
    blocking(move || Spot::find(&path.absolute()?, Last::Link)?.map_or(Ok(false), |it| it.0.remove().map(|()| true)))
        .await
}

/// Makes a folder, and any that are missing above it.
#[function("file.mkdir", example = "salt '*' file.mkdir /srv/app user=deploy mode=750")]
async fn mkdir(
    dir_path: FilePath,
    #[default(())] user: Account,
    #[default(())] group: Account,
    mode: Option<Mode>,
) -> Result<bool> {
    let wanted = Wanted { user: user.0, group: group.0, mode };
    blocking(move || make_folders(&dir_path, wanted.resolve()?, umask()).map(|()| true)).await
}

/// Makes the folders that a file is to be in. What follows the last slash is not made.
#[function("file.makedirs", example = "salt '*' file.makedirs /srv/app/logs/")]
async fn makedirs(
    path: FilePath,
    #[default(())] user: Account,
    #[default(())] group: Account,
    mode: Option<Mode>,
) -> Result<Option<String>> {
    let wanted = Wanted { user: user.0, group: group.0, mode };
    let folder = FilePath(normal(&path.0[..path.0.rfind('/').map_or(0, |at| at + 1)]));
    blocking(move || match folder.metadata() {
        Ok(found) if found.is_dir() => Ok(Some(format!("Directory '{folder}' already exists"))),
        Ok(_) => Ok(Some(format!("The path '{folder}' already exists and is not a directory"))),
        Err(_) => make_folders(&folder.absolute()?, wanted.resolve()?, umask()).map(|()| None),
    })
    .await
}

/// Makes `path` a symbolic link to `src`.
#[function("file.symlink", example = "salt '*' file.symlink /srv/app/v2 /srv/app/current force=True")]
async fn symlink(
    src: String,
    path: FilePath,
    /// Replaces a file or another link.
    #[default(false)]
    force: bool,
    /// The same, since it is always done in one step.
    #[default(false)]
    atomic: bool,
) -> Result<bool> {
    blocking(move || {
        let spot = Spot::at(&path.clone().absolute()?, Last::Link)?;
        match spot.metadata()?.map(|it| it.is_symlink()) {
            Some(true) if normal(&spot.read_link()?) == normal(&src) => Ok(true),
            Some(true) if !force && !atomic => Err(format!("Found existing symlink: {path}").into()),
            Some(false) if !force && !atomic => Err(format!("Existing path is not a symlink: {path}").into()),
            _ => spot.make_link(src.as_ref(), Perms::default()).map(|()| true),
        }
    })
    .await
}

/// Sets a file's mode, and returns it.
#[function("file.set_mode", example = "salt '*' file.set_mode /etc/shadow 0640")]
async fn set_mode(path: FilePath, mode: Mode) -> Result<Value> {
    let file = path.clone();
    blocking(move || {
        let (spot, _) = Spot::find(&file, Last::Target)?.ok_or(format!("{file}: File not found"))?;
        spot.set(Perms { mode: Some(mode.0), ..Perms::default() })
    })
    .await?;
    get_mode(path, true).await
}

/// Sets a file's owner and group. An empty one stays as it is.
#[function("file.chown", example = "salt '*' file.chown /srv/app deploy www-data")]
async fn chown(path: FilePath, user: Account, group: Account) -> Result<()> {
    blocking(move || {
        let perms = Wanted { user: user.0, group: group.0, mode: None }.resolve()?;
        let found = Spot::find(&path, Last::following(path.exists()))?;
        found.ok_or(format!("{path}: File not found"))?.0.set(perms)
    })
    .await
}

/// Sets a file's group.
#[function("file.chgrp", example = "salt '*' file.chgrp /srv/app www-data")]
async fn chgrp(path: FilePath, group: Account) -> Result<()> {
    chown(path, Account(None), group).await
}
