//! A git repository in a node's folder.

use std::process::Command;

use super::*;

pub fn git(repository: &Node, line: &str) {
    let mut git = Command::new("git");
    git.current_dir(&repository.root).args(["-c", "user.name=t", "-c", "user.email=t@localhost"]).args(line.split(' '));
    let output = git.env("GIT_CONFIG_GLOBAL", "/dev/null").output().unwrap();
    assert!(output.status.success(), "{output:?}");
}
