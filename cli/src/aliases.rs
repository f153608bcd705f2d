//! `sylvite aliases DIR`: symlinks under Salt's names.

use std::fs;
use std::io::ErrorKind;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use crate::failure::{Context, Exit, Failure, code};
use crate::flags::Invocation;
use crate::output::{self, note};

/// Writes symlinks to this binary under Salt's names. It replaces nothing but symlinks to a `sylvite`.
#[derive(clap::Parser)]
struct Flags {
    /// Where to put them, such as /usr/local/bin
    dir: Option<PathBuf>,
}

pub fn main(invocation: Invocation) -> Exit {
    let dir = invocation.parse::<Flags>(&[]).dir.ok_or_else(|| Failure::usage("name a folder: sylvite aliases DIR"))?;
    let binary = std::env::current_exe().context("cannot find this binary")?;
    let links = write(&dir, &binary)?;
    output::print(&links.iter().map(|link| format!("{}\n", link.display())).collect::<String>())?;
    if !std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).any(|it| it == dir) {
        note(format_args!("Add {} to PATH to use them.", dir.display()));
    }
    Ok(code::OK)
}

/// Writes all of the links or none, so that a folder never mixes two programs' commands.
pub fn write(dir: &Path, binary: &Path) -> Result<Vec<PathBuf>, Failure> {
    let links: Vec<_> = crate::PROGRAM.salt_names().map(|name| dir.join(name)).collect();
    let taken: Vec<_> = links.iter().filter(|link| is_taken(link, binary)).map(|link| link.display()).collect();
    if !taken.is_empty() {
        let taken = output::text::sample(&taken, links.len());
        return Err(Failure::new(format!("nothing was written, because another program has these names: {taken}")));
    }
    fs::create_dir_all(dir).context(format_args!("cannot make {}", dir.display()))?;
    for link in &links {
        let cleared =
            fs::remove_file(link).or_else(|it| if it.kind() == ErrorKind::NotFound { Ok(()) } else { Err(it) });
        cleared.and_then(|()| symlink(binary, link)).context(format_args!("cannot write {}", link.display()))?;
    }
    Ok(links)
}

fn is_taken(link: &Path, binary: &Path) -> bool {
    let is_ours = fs::read_link(link).is_ok_and(|target| target == binary || target.ends_with("sylvite"));
    !is_ours && fs::symlink_metadata(link).is_ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_our_own_links_are_replaced() {
        let dir = tempfile::tempdir().unwrap();
        let [salt, key] = ["salt", "salt-key"].map(|name| dir.path().join(name));
        write(dir.path(), "/old/sylvite".as_ref()).unwrap();
        write(dir.path(), "/new/sylvite".as_ref()).unwrap();
        fs::remove_file(&key).unwrap();
        symlink("/opt/saltstack/salt-key", &key).unwrap();

        assert!(write(dir.path(), "/newer/sylvite".as_ref()).unwrap_err().message.ends_with("salt-key"));
        assert_eq!(fs::read_link(salt).unwrap(), Path::new("/new/sylvite"));
        assert_eq!(fs::read_link(key).unwrap(), Path::new("/opt/saltstack/salt-key"));
    }
}
