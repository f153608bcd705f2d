//! Many minions that connect at once.

use std::time::Instant;

use super::*;

const AGENTS: usize = 30;

fn swarm(fleet: &Fleet, top: &Node) -> Process {
    let host = fleet.node("swarm");
    fleet.configure_minion(&host, top, "");
    host.spawn(&format!("sylvite swarm -c $CONF --count {AGENTS} --prefix a"))
}

fn wait_for_agents(top: &Node) {
    wait_eq(|| top.json("salt 'a*' test.ping").answered().len(), AGENTS);
}

#[test]
fn a_storm_is_let_in_at_the_rate_and_nobody_is_turned_away() {
    let fleet = Fleet::sylvite();
    let top = fleet.master("top", "");
    let agents = swarm(&fleet, &top);
    wait_for_agents(&top);

    agents.freeze();
    top.set_options("master", "handshake_rate: 15\nlog_level: debug");
    restart(&top, "salt-master");
    let (began, told) = (Instant::now(), agents.err().len());
    agents.signal(Signal::SIGCONT);
    wait_for_agents(&top);
    assert!(began.elapsed().as_secs_f64() > (AGENTS - 2) as f64 / 15.0);
    let log = top.daemon("salt-master").err();
    assert_eq!(log.matches(" is connected from ").count(), AGENTS);
    assert!(!agents.err()[told..].contains("keeps trying") && !log.contains("took too long"));
}

#[test]
fn a_connected_minion_gets_its_pillar_while_newcomers_wait_for_theirs() {
    let fleet = Fleet::sylvite();
    let (top, gate) = (fleet.master("top", ""), Gate::new(&fleet));
    top.write("srv/pillar/top.sls", "base: {'a*': [slow], m1: [quick]}");
    top.write("srv/pillar/slow.sls", format!("{{% do salt['cmd.run']({:?}) %}}", gate.command()));
    top.write("srv/pillar/quick.sls", "is: quick");
    fleet.minion("m1", &top, "");
    top.wait_for_minions(&["m1"]);

    let agents = swarm(&fleet, &top);
    wait_eq(|| agents.err().matches("is linked to the master").count(), AGENTS);
    wait_until("a pillar to be under way", || !gate.arrivals().is_empty());
    assert_eq!(top.data("salt m1 pillar.items"), json!({"m1": {"is": "quick"}}));
    gate.open();
    wait_for_agents(&top);
}
