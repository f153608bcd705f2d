//! The example of the reactor's page, with a real firewall and a switch behind a proxy.

use super::firewall::{NEIGHBOUR, open_ports};
use crate::support::*;

/// `top` has `db1` and the switch's proxy, and the syndic `east` has `web1`. They share the machine.
const FLEET: &str = r#"
node() { mkdir -p /n/$1/conf; printf 'root_dir: /n/%s\nkeysize: 2048\n%b\n' $1 "$3" > /n/$1/conf/$2; }
start() { sylvite "$2" -c /n/$1/conf -d "${@:3}" >/n.log 2>&1 || { cat /n.log >&2; false; }; }
mkdir -p /etc/ssh; touch /etc/ssh/authorized_keys
sylvite simulate /n/sim >/sim.log 2>&1 &
until grep -q Simulating /sim.log; do kill -0 $!; sleep 0.05; done
node top master "auto_accept: True\norder_masters: True\nfile_roots: {base: [/example/salt]}\ninclude: /example/master.conf
proxy_pools: {all: {proxies: [proxy], inventory: /n/sim/inventory.yaml}}"
node east master 'auto_accept: True\nret_port: 5506\npublish_port: 5505\nsyndic_master: 127.0.0.1\nsyndic_master_port: 4506'
node east minion 'id: east'
node db1 minion 'id: db1\nmaster: 127.0.0.1\ngrains: {role: db}'
node web1 minion 'id: web1\nmaster: 127.0.0.1\nmaster_port: 5506\ninclude: /example/minion.conf'
node proxy proxy 'master: 127.0.0.1'
start top salt-master; start east salt-master; start east salt-syndic; start db1 salt-minion; start web1 salt-minion
start proxy salt-proxy --proxyid proxy
"#;

#[test]
#[ignore = "needs a Debian root"]
fn a_changed_file_in_a_region_blocks_an_address_and_shuts_a_port() {
    let machine = Machine::start(Commands::sylvite(), Init::None);
    machine.copy(concat!(env!("CARGO_MANIFEST_DIR"), "/../examples/containment"), "/example");
    machine.shell(&format!("{NEIGHBOUR}{FLEET}")).ok();
    let salt = |line: &str| machine.shell(&format!("salt -c /n/top/conf --out json {line}"));
    let is_enabled = || salt("switch0 net.interfaces").data()["switch0"]["out"]["eth1"]["is_enabled"].take();
    wait_eq(|| salt("-L db1,web1,switch0 test.ping").answered().len(), 3);
    assert_eq!((open_ports(&machine).as_str(), is_enabled()), ("80 81 ", json!(true)));

    // The beacon may start a moment after its minion answers.
    wait_eq(|| (machine.shell("echo key >> /etc/ssh/authorized_keys").ok(), is_enabled()).1, json!(false));
    wait_eq(|| machine.shell("iptables -S INPUT").ok().out, "-P INPUT ACCEPT\n-A INPUT -s 192.0.2.2/32 -j DROP\n");
    assert_eq!(open_ports(&machine), "");
}
