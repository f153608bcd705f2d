//! Keys that every fleet of a test run shares, since making them would take most of the run.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::sync::{Mutex, PoisonError};

use crate::Node;

static PRIVATE_KEYS: Mutex<Vec<String>> = Mutex::new(Vec::new());

/// Gives the node's `master` or `minion` the key of that number. A fleet asks for each number once, in order.
pub(crate) fn provide(node: &Node, role: &str, number: usize) {
    let folder = format!("etc/salt/pki/{role}");
    let (path, mut keys) =
        (format!("{folder}/{role}.pem"), PRIVATE_KEYS.lock().unwrap_or_else(PoisonError::into_inner));
    if let Some(key) = keys.get(number) {
        fs::set_permissions(node.write(&path, key), fs::Permissions::from_mode(0o400)).unwrap();
    } else {
        node.run(&format!("salt-key --gen-keys {role} --gen-keys-dir {folder}")).ok();
        keys.push(node.read(&path));
    }
}
