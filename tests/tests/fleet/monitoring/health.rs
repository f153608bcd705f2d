//! Whether a daemon can do its work, and why not.

use super::*;
use crate::dark::{dials, master_to_be, start_dark, start_relay};

#[test]
fn a_minion_says_that_its_key_waits_and_that_its_master_is_gone() {
    let (fleet, [port, of_top]) = (Fleet::sylvite(), [(); 2].map(|()| Port::claim()));
    let top = fleet.master("top", &format!("auto_accept: False\n{}", of_top.option()));
    fleet.minion("m1", &top, &port.option());
    port.says("failing", "run `salt-key -a m1` there");
    of_top.shows(&["sylvite_master_keys_waiting 1", "sylvite_master_minions_known 0", "sylvite_healthy 1"]);
    of_top.has_some(r#"sylvite_master_handshakes_total{result="waiting"}"#);

    top.run("salt-key -y -a m1").ok();
    port.says("ok", "");
    of_top.shows(&["sylvite_master_keys_waiting 0"]);
    top.kill("salt-master");
    port.says("failing", "m1 has no link to the master 127.0.0.1");
    port.shows(&["sylvite_links_up 0", "sylvite_healthy 0"]);
}

#[test]
fn a_relay_is_well_when_its_dark_master_has_dialled_in_whose_port_stays_on_loopback() {
    let (fleet, [port, of_top]) = (Fleet::sylvite(), [(); 2].map(|()| Port::claim()));
    let ((top, finger), relay) = (master_to_be(&fleet, "top"), fleet.node("relay"));
    let _relay = start_relay(&relay, &finger, &port.option());
    port.says("failing", "no master has dialled in");

    let elsewhere = format!("metrics_listen: '192.0.2.1:{}'\n", of_top.0.link);
    top.set_options("master", &format!("dark: True\n{}{elsewhere}", dials(&relay)));
    top.run("salt-master").fails(1, "a dark master opens no port to the network");
    let master = start_dark(&top, &format!("{}{}", dials(&relay), of_top.option()));
    fleet.minion("m1", &relay, "");
    port.shows(&["sylvite_healthy 1", "sylvite_relay_links 1"]);

    top.set_options("master", &format!("{}{elsewhere}", dials(&relay)));
    master.signal(Signal::SIGHUP);
    master.wait_for("is restarted: `dark`, `metrics_listen`");
    of_top.says("ok", "");
}
