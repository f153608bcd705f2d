//! Files and folders that last for one run of a program, and that no other user can read.

use std::fs::Permissions;
use std::io::{self, Read};
use std::os::unix::fs::{PermissionsExt, fchown};
use std::path::Path;

use sylvite_common::function::Result;
use tempfile::{NamedTempFile, TempDir, TempPath};

use super::{find_user, other_runas};

/// A file for the user that a [`super::Tool`] runs as: the one named, or else the state's `runas`.
pub fn lend(mut content: impl Read, user: Option<&str>) -> Result<TempPath> {
    let user = user.filter(|it| !it.is_empty()).map(String::from).or_else(other_runas);
    let owner = user.as_deref().map(find_user).transpose()?.map(|it| it.uid.as_raw());
    let written = NamedTempFile::new().and_then(|mut file| {
        io::copy(&mut content, &mut file)?;
        fchown(file.as_file(), owner, None).map(|()| file.into_temp_path())
    });
    Ok(written.map_err(|why| format!("Cannot write a temporary file: {why}"))?)
}

/// `tempfile` would leave its mode to the umask.
pub fn private_folder(within: impl AsRef<Path>) -> Result<TempDir> {
    let made = tempfile::Builder::new().permissions(Permissions::from_mode(0o700)).tempdir_in(within);
    Ok(made.map_err(|why| format!("Cannot make a temporary folder: {why}"))?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_owner_can_read_them() {
        let mode = |path: &Path| path.metadata().unwrap().permissions().mode() & 0o777;
        let (file, folder) = (lend(&b"key"[..], Some("")).unwrap(), private_folder(std::env::temp_dir()).unwrap());
        assert_eq!((mode(&file), mode(folder.path())), (0o600, 0o700));
        assert_eq!(std::fs::read(&file).unwrap(), b"key");
    }
}
