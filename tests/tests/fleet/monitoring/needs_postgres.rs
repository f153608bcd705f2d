//! The masters of a cluster.

use sylvite_tests::peers::Postgres;

use super::*;

#[test]
#[ignore = "needs PostgreSQL"]
fn a_follower_is_well_while_it_has_a_leader_and_its_database() {
    let (fleet, [of_first, of_second, of_syndic]) = (Fleet::sylvite(), [(); 3].map(|()| Port::claim()));
    let postgres = Postgres::start(&fleet);
    let nowhere = Ports::claim();
    let above = format!("syndic_master: 127.0.0.1\nsyndic_master_port: {}\n", nowhere.ret);
    // A busy machine must not end a term.
    let options = |port: &Port| format!("{}store_lease: 30\n{above}{}", postgres.options(), port.option());
    let first = fleet.master("first", &options(&of_first));
    of_first.shows(&["sylvite_master_leader 1", "sylvite_spool_limit_bytes 4294967296"]);
    of_first.has_some("sylvite_store_bytes");

    let second = fleet.node("second");
    fleet.configure_master(&second, None, &options(&of_second));
    second.write("etc/salt/pki/master/master.pem", first.read("etc/salt/pki/master/master.pem"));
    second.start("salt-master");
    of_second.says("ok", &format!("it follows 127.0.0.1:{}", first.ports().link));
    of_second.shows(&["sylvite_master_leader 0"]);
    fleet.configure_minion(&second, &second, &format!("syndic_{}", of_syndic.option()));
    fleet.start(&second, "salt-syndic", "minion");
    of_syndic.says("ok", "it stands by");
    postgres.crash();
    of_second.says("failing", "it cannot take part in its cluster");
}
