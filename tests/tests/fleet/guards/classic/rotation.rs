//! What deleting a key takes from its minion, and what it must not take from the others.

use sylvite_common::config::Transport;
use sylvite_transport::classic::{ClassicError, text_of};

use super::peer::*;
use crate::support::*;

/// Returns when the master has retired the shared key.
fn delete(site: &Site, events: &Events, id: &str) {
    let before = events.count("key");
    site.top.run(&format!("salt-key -y -d {id}")).ok();
    wait_eq(|| events.count("key"), before + 1);
}

#[test]
fn a_deleted_minion_reads_nothing_more_and_is_not_heard() {
    for transport in BOTH {
        let site = Site::start(transport, "");
        let (mut gone, events) = (site.join("gone"), Events::of(&site.top));
        let _minion = site.minion("m1");
        let jid = site.top.run("salt '*' --async test.echo before").ok().jid();
        assert_eq!(text_of(&gone.next_job().unwrap(), "jid"), Some(&*jid));
        assert!(!site.refuses(gone.seal(event("before"))));

        delete(&site, &events, "gone");
        assert!(site.refuses(gone.seal(event("after"))));
        // Over TCP a job goes only to the connections of its targets, so the id is given to another key.
        let _heir = site.minion_as("heir", "gone");
        assert_eq!(site.top.data("salt '*' test.echo after"), each(&["gone", "m1"], "after"));
        assert!(matches!(gone.next_job(), Err(ClassicError::Unreadable)));
        assert!(site.refuses(gone.seal(event("after"))));
        assert_eq!((events.count("before"), events.count("after")), (1, 0));
    }
}

/// The daemon, which `m1` is or is behind, reads nothing while two keys are deleted and a job follows each.
fn check_two_rotations(site: &Site, daemon: &Process) {
    let (_gone, events) = ([site.join("a"), site.join("b")], Events::of(&site.top));
    daemon.freeze();
    let jobs = ["a", "b"].map(|id| {
        delete(site, &events, id);
        (site.top.run(&format!("salt -L m1 --async test.echo {id}")).ok().jid(), id)
    });
    daemon.signal(Signal::SIGCONT);
    jobs.iter().for_each(|(jid, text)| wait_eq(|| site.top.returns_of(jid), json!({"m1": text})));
    // The first was under a key that it never got.
    daemon.wait_for("is not under the key that it should be");
}

#[test]
fn two_rotations_in_a_row_lose_no_job() {
    for transport in BOTH {
        let site = Site::start(transport, "");
        check_two_rotations(&site, &site.minion("m1").daemon("salt-minion"));
    }
}

#[test]
fn two_rotations_in_a_row_lose_no_job_behind_a_syndic() {
    let site = Site::start(Transport::ZeroMq, &format!("{ABOVE_SYNDICS}syndic_wait: 1"));
    let (fleet, east) = (&site.fleet, site.fleet.node("east"));
    fleet.configure_master(&east, Some(site.top.ports()), "");
    fleet.configure_minion(&east, &site.top, "link: off");
    fleet.start(&east, "salt-master", "master");
    fleet.start(&east, "salt-syndic", "minion");
    fleet.minion("m1", &east, "");
    site.top.wait_for_minions(&["m1"]);
    check_two_rotations(&site, &east.daemon("salt-syndic"));
}
