//! One master, and the other implementation's minions.

use super::*;

/// Minions of both releases, with one of ours on the link beside them.
pub fn under_our_master(wire: Wire) {
    let mut site = Site::flat(&ours(), wire);
    let top = site.top.clone();
    site.minion("old", &Commands::salt(), &top);
    site.minion("new", &Commands::salt_3008(), &top);
    site.minion(Site::SPARE, &Commands::salt(), &top);
    site.minion("linked", &ours(), &top);
    if wire == Wire::ZEROMQ {
        site.proxy("device", &Commands::salt());
    }
    site.check_all();
    for id in ["old", "new"] {
        check_call(&site, id);
        check_events(&site, id);
    }
}

pub fn under_salts_master(salt: &Commands, wire: Wire) {
    let mut site = Site::flat(salt, wire);
    let top = site.top.clone();
    site.minion("host", &ours(), &top);
    site.minion(Site::SPARE, &ours(), &top);
    if wire == Wire::ZEROMQ {
        site.proxy("device", &ours());
    }
    site.check_all();
    check_call(&site, "host");
}

/// `salt-call` signs in beside the running minion, which must still answer afterwards.
fn check_call(site: &Site, id: &str) {
    let member = &site.members[id];
    assert_eq!(member.node.data("salt-call pillar.items"), json!({"local": member.pillar}));
    assert_eq!(site.top.data(&format!("salt {id} test.ping")), each(&[id], true));
}

/// From `salt-call` and from a job.
fn check_events(site: &Site, id: &str) {
    let events = Events::of(&site.top);
    site.members[id].node.run("salt-call event.send from/call size=3").ok();
    site.top.run(&format!("salt {id} event.send from/job size=3")).ok();
    for event in ["from/call", "from/job"].map(|tag| events.wait_for(tag)) {
        assert_eq!((&event["id"], &event["data"]["size"]), (&json!(id), &json!(3)), "{event}");
    }
}
