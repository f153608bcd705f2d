//! One master in the place of another, on the same folders, while the minions run on.

use super::*;

const PKI: &str = "etc/salt/pki/master";

pub fn there_and_back(salt: &Commands) {
    let mut site = Site::flat(salt, Wire::ZEROMQ);
    let top = site.top.clone();
    site.minion("salts", salt, &top);
    site.minion("ours", &ours(), &top);
    site.wait_for_members();
    // The files, since 3008 prints other fingerprints for them than 3006.
    let keys = || ["master.pub", "minions/salts", "minions/ours"].map(|it| top.read(&format!("{PKI}/{it}")));
    let before = keys();

    let hand_to = |commands: Commands| {
        site.stop_top();
        top.install(commands);
        site.start_top_again();
        site.wait_for_members();
        site.check_jobs();
        assert_eq!(keys(), before);
    };
    hand_to(ours());
    top.run("salt ours link.forget").ok();
    hand_to(salt.clone());
}
