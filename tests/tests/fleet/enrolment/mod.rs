//! Enrolment tokens, and new keys for minions and masters.

mod master_key;
mod minion_key;
mod needs_salt;
mod tokens;

use crate::support::*;

const BY_HAND: &str = "auto_accept: False\n";
const OWN: &str = "etc/salt/pki/minion";
const PKI: &str = "etc/salt/pki/master";

/// A minion that would not dial again for an hour, so one that answers has kept its link.
const NO_SECOND_TRY: &str = "recon_default: 3600000\nrecon_max: 3600000\nrecon_randomize: False\n";

/// Some fields of each event with this tag.
fn heard(events: &Events, tag: &str, fields: &[&str]) -> Value {
    events.until_now().iter().filter(|it| it.0 == tag).map(|it| pick(&it.1, fields)).collect()
}

fn copy(from: &Node, source: &str, to: &Node, target: &str) {
    _ = std::fs::remove_file(to.root.join(target));
    to.write(target, from.read(source));
}
