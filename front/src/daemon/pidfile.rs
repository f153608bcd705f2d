//! The pid file. Its lock, not its content, says that a daemon runs, so a stale file is harmless.

use std::fs::{self, File, TryLockError};
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use nix::libc::{O_NOFOLLOW, O_NONBLOCK};

pub struct PidFile {
    file: File,
    path: PathBuf,
}

impl PidFile {
    pub fn claim(path: &Path, daemon: &str) -> io::Result<Self> {
        let taken = |pid: &str| io::Error::other(format!("{daemon} is already running, as process {pid}"));
        loop {
            let file = open(path)?;
            let metadata = file.metadata()?;
            if !metadata.is_file() || metadata.nlink() > 1 {
                return Err(io::Error::other("it is not a plain file with one name"));
            }
            match file.try_lock() {
                Err(TryLockError::WouldBlock) => return Err(taken(&read_pid(&file))),
                other => other?,
            }
            // A daemon that was stopping may have removed the file between the opening and the lock.
            if !fs::symlink_metadata(path).is_ok_and(|now| now.ino() == metadata.ino()) {
                continue;
            }
            let earlier = read_pid(&file);
            if is_salts(&earlier, daemon) {
                return Err(taken(&earlier));
            }
            if !is_ours(&earlier) {
                file.set_len(0)?;
                file.write_all_at(std::process::id().to_string().as_bytes(), 0)?;
            }
            return Ok(Self { file, path: path.to_owned() });
        }
    }
}

impl Drop for PidFile {
    fn drop(&mut self) {
        let inode = |metadata: io::Result<fs::Metadata>| metadata.map(|it| it.ino()).ok();
        let is_there = inode(fs::symlink_metadata(&self.path)) == inode(self.file.metadata());
        // A daemon that has given up root may not be able to remove it. An empty file names no process.
        if is_there && fs::remove_file(&self.path).is_err() {
            _ = self.file.set_len(0);
        }
    }
}

/// A daemon that has given up root and then executes itself anew finds root's file, which names it already.
fn open(path: &Path) -> io::Result<File> {
    let mut options = File::options();
    let as_it_is = options.read(true).custom_flags(O_NOFOLLOW | O_NONBLOCK).open(path);
    let writable = options.write(true).create(true).mode(0o644).open(path);
    writable.or_else(|refusal| as_it_is.ok().filter(|file| is_ours(&read_pid(file))).ok_or(refusal))
}

fn is_ours(pid: &str) -> bool {
    pid == std::process::id().to_string()
}

fn read_pid(file: &File) -> String {
    let mut bytes = [0; 16];
    _ = file.read_at(&mut bytes, 0);
    String::from_utf8_lossy(&bytes).trim().chars().take_while(char::is_ascii_digit).collect()
}

/// Salt's own daemons write the same file and take no lock.
fn is_salts(pid: &str, daemon: &str) -> bool {
    let command =
        if pid.is_empty() { Err(()) } else { fs::read_to_string(format!("/proc/{pid}/cmdline")).map_err(drop) };
    command.is_ok_and(|it| it.split(['\0', ' ']).next().is_some_and(|it| it.contains("python")) && it.contains(daemon))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stale_file_is_taken_over_and_a_held_one_is_not() {
        let dir = tempfile::tempdir().unwrap();
        let (path, pid) = (dir.path().join("pid"), std::process::id().to_string());
        fs::write(&path, "99999999999 and more").unwrap();
        let first = PidFile::claim(&path, "salt-master").unwrap();
        let second = PidFile::claim(&path, "salt-master").map(drop).unwrap_err();
        assert_eq!(second.to_string(), format!("salt-master is already running, as process {pid}"));
        assert_eq!(fs::read_to_string(&path).unwrap(), pid);
        drop(first);
        assert!(!path.exists());
    }
}
