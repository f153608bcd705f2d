//! Minions whose bytes cost money.

use super::*;

const METERED: &str = "link_metered: True\n";
const BY_TICKET: &str = ", by a ticket";

/// Text that no compression makes much smaller.
fn noise(seed: u64) -> String {
    let mut random = fastrand::Rng::with_seed(seed);
    std::iter::repeat_with(|| random.alphanumeric()).take(20_000).collect()
}

fn bytes(relay: &Relay) -> usize {
    let Traffic { down, up } = relay.traffic();
    down + up
}

/// Has the minion dial again, with `meanwhile` done while it is away. Returns whether its session was resumed.
fn reconnect(top: &Node, relay: &Relay, minion: &Node, meanwhile: impl FnOnce()) -> bool {
    // A relay that is cut takes a connection before it closes it, which would use the ticket up.
    minion.daemon("salt-minion").freeze();
    relay.cut();
    wait_until_down(top, "m1");
    meanwhile();
    relay.heal();
    minion.daemon("salt-minion").signal(Signal::SIGCONT);
    top.wait_for_minions(&["m1"]);
    let log = top.daemon("salt-master").err();
    log.lines().rfind(|line| line.contains("minion m1 is connected")).unwrap().ends_with(BY_TICKET)
}

#[test]
fn a_reconnection_carries_only_what_has_changed() {
    let fleet = Fleet::sylvite();
    let top = fleet.master("top", "");
    top.write("srv/pillar/top.sls", "base: {'*': [own]}");
    let set_pillar = |role: &str| {
        let text = format!("role: {role}\nsite: {{{{ grains.get('site') }}}}\nproxy: {{password: x{}}}", noise(1));
        drop(top.write("srv/pillar/own.sls", text));
    };
    set_pillar("old");
    let relay = Relay::to(&top);
    let minion = fleet.minion("m1", &relay, &format!("{METERED}grains: {{large: x{}}}", noise(2)));
    top.wait_for_minions(&["m1"]);
    let first = bytes(&relay);
    assert!((30_000..45_000).contains(&first), "{first}");

    assert!(reconnect(&top, &relay, &minion, || drop(top.run("salt-run cache.clear_pillar tgt=m1").ok())));
    assert!(bytes(&relay) - first < 4000, "{}", bytes(&relay) - first);
    assert_eq!(top.data("salt -I role:old pillar.get role"), json!({"m1": "old"}));

    assert!(reconnect(&top, &relay, &minion, || {
        set_pillar("new");
        top.run("salt-run cache.clear_grains tgt=m1").ok();
    }));
    assert_eq!(top.data("salt -C 'I@role:new and G@large:x*' pillar.get role"), json!({"m1": "new"}));
    top.run("salt m1 grains.setval site oslo").ok();
    wait_eq(|| top.data("salt m1 pillar.item site"), json!({"m1": {"site": "oslo"}}));

    // The grains outlast the master, and a ticket does not.
    top.stop("salt-master");
    let before = bytes(&relay);
    top.start("salt-master");
    top.wait_for_minions(&["m1"]);
    assert!(bytes(&relay) - before < 13_000 && !top.daemon("salt-master").err().contains(BY_TICKET));
    assert_eq!(top.data("salt -C 'I@site:oslo and G@site:oslo' test.ping"), json!({"m1": true}));
}

#[test]
fn a_ticket_outlives_neither_key_and_lets_no_deleted_one_in() {
    let fleet = Fleet::sylvite();
    let top = fleet.master("top", "auto_accept: False");
    let relay = Relay::to(&top);
    let minion = fleet.minion("m1", &relay, METERED);
    let accept = || {
        wait_eq(|| top.keys("minions_pre"), json!(["m1"]));
        assert_eq!(top.keys("minions"), json!([]));
        top.run("salt-key -y -a m1").ok();
        top.wait_for_minions(&["m1"]);
    };
    accept();
    top.run("salt-key -y -d m1").ok();
    accept();
    assert_eq!(top.daemon("salt-master").err().matches(BY_TICKET).count(), 1);

    let rotate = |step| drop(top.run(&format!("sylvite rotate {step} -c $CONF")).ok());
    assert!(!reconnect(&top, &relay, &minion, || ["master", "retire"].into_iter().for_each(rotate)));
    let pinned = minion.read("etc/salt/pki/minion/minion_master.pub");
    assert_eq!(pinned.trim(), top.read("etc/salt/pki/master/master.pub").trim());
    assert!(reconnect(&top, &relay, &minion, || {}));

    top.run("salt m1 link.rotate_key").ok();
    assert_eq!([(); 2].map(|()| reconnect(&top, &relay, &minion, || {})), [false, true]);
}

#[test]
fn the_mine_is_sent_only_when_it_has_changed() {
    let fleet = Fleet::sylvite();
    let top = fleet.master("top", "");
    let (relay, host) = (Relay::to(&top), fleet.node("host"));
    let file = host.write("value", noise(3)).display().to_string();
    let read = format!("cmd.run: ['echo run >> {}/log; cat {file}']", host.root.display());
    fleet.minion("m1", &relay, &format!("{METERED}mine_interval: 0.001\nmine_functions: {{{read}}}"));
    let mine = || top.data("salt-run cache.mine tgt=m1")["m1"]["cmd.run"].take();
    top.wait_for_minions(&["m1"]);
    wait_eq(mine, noise(3));
    let (before, runs) = (bytes(&relay), || log_of(&host).len() / 4);
    let enough = runs() + 4;
    wait_until("more updates", || runs() >= enough);
    assert!(bytes(&relay) - before < 1000);
    host.write("value", "new");
    wait_eq(mine, "new");
}

#[test]
fn a_job_that_lay_in_a_buffer_beyond_its_deadline_is_not_run_and_a_held_one_says_so() {
    let fleet = Fleet::sylvite();
    let top = fleet.master("top", "");
    let minion = fleet.minion("m1", &top, METERED);
    top.wait_for_minions(&["m1"]);
    minion.daemon("salt-minion").freeze();
    let held = top.run(&format!("salt --async --deliver-within 1s m1 {}", append(&minion, "held"))).ok().jid();
    top.run(&format!("salt -t 1.5 m1 {}", append(&minion, "plain"))).exits(1);
    minion.daemon("salt-minion").signal(Signal::SIGCONT);
    wait_eq(|| top.returns_of(&held), json!({"m1": "ERROR: The job was not run: it came after its deadline"}));
    top.run(&format!("salt m1 {}", append(&minion, "timely"))).ok();
    assert_eq!(log_of(&minion), "timely");
}
