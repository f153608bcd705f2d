//! Files for the master, which keeps them in `CACHEDIR/minions/ID/files`.

use std::fs;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};

use sylvite_common::capability::Files;
use sylvite_common::function::{Function, Result};
use sylvite_common::functions;
use sylvite_common::glob::Glob;
use sylvite_files::Inside;
use sylvite_macros::function;

use super::{cannot, shown};
use crate::file::spot::{Last, Spot};
use crate::host::blocking;

pub const FUNCTIONS: &[Function] = functions![push, push_dir];

/// Sends a file to a master that has `file_recv: True`. Returns False, and logs why, if it cannot.
#[function("cp.push", example = "salt '*' cp.push /etc/fstab")]
async fn push(
    files: &dyn Files,
    path: PathBuf,
    /// Names it on the master by the path as given, and not by where that leads.
    #[default(false)]
    keep_symlinks: bool,
    /// Its name on the master.
    upload_path: Option<String>,
    #[default(false)] remove_source: bool,
) -> bool {
    let work = async {
        let real = resolve(&path).await?;
        let path = if keep_symlinks { path.clone() } else { real };
        send(files, &path, &upload_path.unwrap_or_else(|| shown(&path))).await?;
        blocking(move || if remove_source { Spot::at(&path, Last::Link)?.unlink() } else { Ok(()) }).await
    };
    went_well(work.await)
}

/// Sends the files below a folder to a master that has `file_recv: True`. Returns False, and logs why, if it cannot.
#[function("cp.push_dir", example = "salt '*' cp.push_dir /etc/modprobe.d glob='*.conf'")]
async fn push_dir(
    files: &dyn Files,
    path: PathBuf,
    /// Only the files whose names match.
    glob: Option<String>,
    /// The folder's name on the master.
    upload_path: Option<String>,
) -> bool {
    let work = async {
        let top = resolve(&path).await?;
        let (name, start) = (upload_path.unwrap_or_else(|| shown(&top)), top.clone());
        let found = blocking(move || below(start, &Glob::new(glob.as_deref().unwrap_or("*")))).await?;
        for file in &found {
            send(files, file, &format!("{name}/{}", shown(file.strip_prefix(&top).unwrap_or(file)))).await?;
        }
        if found.is_empty() { Err(format!("there is no such file in {}", top.display()).into()) } else { Ok(()) }
    };
    went_well(work.await)
}

fn went_well(result: Result<()>) -> bool {
    result.inspect_err(|why| tracing::error!("cannot push to the master: {why}")).is_ok()
}

async fn resolve(path: &Path) -> Result<PathBuf> {
    if !path.is_absolute() {
        return Err(format!("{} is not an absolute path", path.display()).into());
    }
    let path = path.to_owned();
    blocking(move || {
        // The spot has passed the rule for other users' links, and its path has none left.
        let real = Spot::at(&path, Last::Target)?.path;
        fs::canonicalize(real).map_err(cannot("find", &path))
    })
    .await
}

async fn send(files: &dyn Files, path: &Path, name: &str) -> Result<()> {
    let name = Inside::new(name.trim_start_matches('/')).ok_or_else(|| format!("{name} cannot name a file there"))?;
    let file = path.to_owned();
    let opened = blocking(move || Spot::at(&file, Last::Target)?.open()).await?;
    // It is read part by part, and by then its path may lead elsewhere.
    let held = PathBuf::from(format!("/proc/self/fd/{}", opened.as_raw_fd()));
    Ok(files.push(&held, name.as_str()).await.map_err(|why| format!("{}: {why}", path.display()))?)
}

/// A file stands for itself. Symlinks to folders are not followed.
fn below(top: PathBuf, glob: &Glob) -> Result<Vec<PathBuf>> {
    if top.is_file() {
        return Ok(vec![top]);
    }
    let (mut folders, mut files) = (vec![top], Vec::new());
    while let Some(folder) = folders.pop() {
        for entry in
            fs::read_dir(&folder).and_then(Iterator::collect::<Result<Vec<_>, _>>).map_err(cannot("list", &folder))?
        {
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                folders.push(entry.path());
            } else if entry.path().is_file() && glob.matches(&entry.file_name().to_string_lossy()) {
                files.push(entry.path());
            }
        }
    }
    Ok(files)
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use sylvite_common::Map;
    use sylvite_common::capability::{BoxFuture, Fetched, Listing};

    use super::*;

    /// Puts a link in the place of the file before it reads what it is to push.
    struct Swapping(PathBuf);

    impl Files for Swapping {
        fn environments(&self) -> BoxFuture<'_, Result<Vec<String>, String>> {
            unreachable!()
        }

        fn list<'a>(&'a self, _: &'a str) -> BoxFuture<'a, Result<Arc<Listing>, String>> {
            unreachable!()
        }

        fn fetch<'a>(&'a self, _: &'a str, _: &'a str) -> BoxFuture<'a, Result<Option<Fetched>, String>> {
            unreachable!()
        }

        fn options(&self) -> BoxFuture<'_, Result<Arc<Map>, String>> {
            unreachable!()
        }

        fn push<'a>(&'a self, file: &'a Path, _: &'a str) -> BoxFuture<'a, Result<(), String>> {
            fs::remove_file(&self.0).unwrap();
            std::os::unix::fs::symlink("secret", &self.0).unwrap();
            assert_eq!(fs::read_to_string(file).unwrap(), "log");
            Box::pin(async { Ok(()) })
        }
    }

    #[tokio::test]
    async fn the_file_that_was_checked_is_the_one_that_is_sent() {
        let folder = tempfile::tempdir().unwrap();
        ["log", "secret"].into_iter().for_each(|name| fs::write(folder.path().join(name), name).unwrap());
        let path = folder.path().join("log");
        send(&Swapping(path.clone()), &path, "log").await.unwrap();
    }
}
