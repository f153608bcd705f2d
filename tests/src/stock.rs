//! Keys that every fleet of a test run shares, since making them would take most of the run.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::sync::{Mutex, PoisonError};

use crate::{Commands, Node};

/// Private and public. Salt needs both files.
static PAIRS: Mutex<Vec<[String; 2]>> = Mutex::new(Vec::new());

/// Gives the node's `master` or `minion` the key of that number. A fleet asks for each number once, in order.
pub(crate) fn provide(node: &Node, role: &str, number: usize) {
    let folder = format!("etc/salt/pki/{role}");
    let [private, public] = ["pem", "pub"].map(|kind| format!("{folder}/{role}.{kind}"));
    let mut pairs = PAIRS.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(pair) = pairs.get(number) {
        fs::set_permissions(node.write(&private, &pair[0]), fs::Permissions::from_mode(0o400)).unwrap();
        node.write(&public, &pair[1]);
    } else {
        let own = node.install(Commands::sylvite());
        node.run(&format!("salt-key --gen-keys {role} --gen-keys-dir {folder}")).ok();
        node.install(own);
        pairs.push([node.read(&private), node.read(&public)]);
    }
}
