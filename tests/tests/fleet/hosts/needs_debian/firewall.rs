//! iptables, nftables and firewalld.

use super::{apply, compare};
use crate::support::*;

/// A neighbour at 192.0.2.2, and listeners of ours on the ports 80 and 81.
pub const NEIGHBOUR: &str = "
ip netns add other; ip link add eth0 type veth peer name eth0 netns other
ip addr add 192.0.2.1/24 dev eth0; ip link set eth0 up
nsenter --net=/run/netns/other sh -c 'ip addr add 192.0.2.2/24 dev eth0; ip link set eth0 up'
python3 >/dev/null 2>&1 -c '
import os, signal, socket
held = [socket.create_server((\"\", port)) for port in (80, 81)]
os.fork() or signal.pause()'
";

/// Those of 80 and 81 that the neighbour can connect to.
pub fn open_ports(machine: &Machine) -> String {
    let connect = "nsenter --net=/run/netns/other timeout 2 bash -c \": </dev/tcp/192.0.2.1/$port\"";
    machine.shell(&format!("for port in 80 81; do if {connect}; then echo -n \"$port \"; fi; done")).ok().out
}

#[test]
#[ignore = "needs a Debian root and Salt"]
fn iptables_rules_are_as_under_salt_and_filter_traffic() {
    let tree = "
web: {iptables.chain_present: []}
old: {iptables.chain_absent: []}
established worded: {iptables.append: [chain: INPUT, match: conntrack, ctstate: 'RELATED,ESTABLISHED', jump: ACCEPT, save: true]}
jump unforeseen: {iptables.append: [table: filter, chain: INPUT, i: eth0, jump: web, position: last]}
http: {iptables.append: [chain: web, proto: tcp, dport: 80, source: 192.0.2.0/24, connstate: NEW, comment: 'the $web; site', jump: ACCEPT]}
many: {iptables.append: [chain: web, protocol: udp, dports: [53, 123], if: '!lo', jump: LOG, log-prefix: 'seen: ']}
flags: {iptables.append: [chain: web, proto: tcp, tcp-flags: 'SYN,FIN SYN,FIN', jump: REJECT, reject-with: tcp-reset]}
first: {iptables.insert: [chain: INPUT, position: 1, source: 127.0.0.1, jump: ACCEPT]}
late unforeseen: {iptables.insert: [chain: web, position: -1, source: 198.51.100.1, jump: DROP]}
gone: {iptables.delete: [chain: OUTPUT, destination: 198.51.100.2, jump: DROP]}
six worded: {iptables.append: [family: ipv6, chain: INPUT, source: '::1', jump: ACCEPT, save: /etc/six]}
nat: {iptables.append: [table: nat, chain: POSTROUTING, o: eth0, jump: MASQUERADE]}
both: {iptables.append: [rules: [{name: a, chain: FORWARD, i: a0, jump: DROP}, {name: b, chain: FORWARD, i: b0, jump: DROP}]]}
emptied always: {iptables.flush: [table: mangle, chain: INPUT]}
broken unforeseen worded: {iptables.append: [chain: INPUT, dport: 1, jump: ACCEPT]}
closed worded: {iptables.set_policy: [chain: INPUT, policy: DROP, save: true]}
";
    let setup = "iptables -N old; iptables -A old -j DROP; iptables -A OUTPUT -d 198.51.100.2 -j DROP; iptables -t mangle -A INPUT -j ACCEPT";
    let probe = r"{ iptables-save; ip6tables-save; cat /etc/iptables/rules.v4 /etc/six; } | sed '/^#/d; s/ \[.*\]$//'";
    let machine = compare(Init::None, &format!("{NEIGHBOUR}{setup}"), tree, probe);
    assert_eq!(open_ports(&machine), "80 ");

    let rule = "filter INPUT rule='-p tcp --dport 81 -m comment --comment \"$(touch /ran) a\" -j ACCEPT'";
    let append = || machine.value(&format!("network.iptables_append {rule}"));
    assert_eq!((append(), append(), open_ports(&machine)), (json!(true), json!(false), "80 81 ".into()));
    let listed = &machine.value("iptables.get_rules")["filter"]["INPUT"];
    let last = json!({"protocol": ["tcp"], "match": ["tcp", "comment"], "destination_port": ["81"], "comment": ["$(touch /ran) a"], "jump": ["ACCEPT"]});
    assert_eq!((&listed["policy"], &listed["rules"][3]), (&json!("DROP"), &last));
    machine.value(&format!("iptables.delete {rule}"));
    assert_eq!(machine.value(&format!("iptables.check {rule}")), false);

    let before = machine.shell("iptables -S").out;
    machine.call("iptables.append filter INPUT rule='-p nothing'").fails(1, "unknown protocol");
    machine.call("iptables.flush filter chain=-Z").fails(1, "starts with '-'");
    assert!(machine.call("state.single iptables.chain_absent web").exits(1).out.contains("a rule jumps to it"));
    assert_eq!(machine.shell("iptables -S; test ! -e /ran").ok().out, before);

    machine.write("/etc/salt/minion.d/save.conf", "iptables.save_filters: [-A web]");
    machine.value("iptables.save");
    let saved = machine.value("iptables.get_saved_rules");
    assert_eq!([&saved["filter"]["web"]["rules"], &saved["filter"]["INPUT"]["policy"]], [&json!([]), &json!("DROP")]);
}

#[test]
#[ignore = "needs a Debian root and Salt"]
fn nftables_rules_are_as_under_salt_and_filter_traffic() {
    let tree = "
filter: {nftables.table_present: []}
old: {nftables.table_absent: []}
input unforeseen: {nftables.chain_present: [name: input, table_type: filter, hook: input, priority: 0]}
http worded: {nftables.append: [table: filter, chain: input, source: 192.0.2.0/24, proto: tcp, dport: 80, jump: accept, save: true]}
first: {nftables.insert: [table: filter, chain: input, position: 0, connstate: established, match: state, jump: accept]}
";
    let machine = compare(Init::None, &format!("{NEIGHBOUR}nft add table old"), tree, "nft list ruleset");
    assert_eq!(open_ports(&machine), "80 81 ");

    // Salt adds such rules again on every run, or fails.
    let tree = "
closed: {nftables.set_policy: [chain: input, policy: drop]}
respelled: {nftables.append: [chain: input, source: 192.0.2.2/32, proto: tcp, dports: '81,ssh', counter: true, comment: a; b, jump: accept]}
ping: {nftables.append: [chain: input, proto: icmp, jump: accept]}
http: {nftables.delete: [chain: input, source: 192.0.2.1/24, proto: tcp, dport: 80, jump: accept, save: /etc/saved]}
";
    machine.write("/srv/salt/tree.sls", tree);
    for has_changes in [true, false] {
        let results = apply(&machine, "tree");
        assert!(
            results.values().all(|it| it["result"] == true && (it["changes"] != json!({})) == has_changes),
            "{results:?}"
        );
    }
    assert_eq!(open_ports(&machine), "81 ");
    let before = machine.shell("nft -s list ruleset").out;
    for (line, reason) in [
        ("nftables.append filter input rule='accept; flush ruleset'", "holds `;`"),
        ("nftables.flush 'filter; flush ruleset'", "cannot be a name"),
        ("nftables.append filter input rule='tcp dprot 1 accept'", "syntax error"),
        ("state.single nftables.append name=a chain=input i=lo jump=accept", "'i' is not a part"),
    ] {
        let run = machine.call(line).exits(1);
        assert!(run.to_string().contains(reason), "{run}");
    }
    assert_eq!(machine.shell("nft -s list ruleset").out, before);
    assert_eq!(machine.shell("nft flush ruleset; nft -f /etc/saved; nft -s list ruleset").ok().out, before);
    assert_eq!(machine.value("nftables.get_policy filter input"), "drop");
    machine.value("state.single nftables.chain_absent input");
    assert_eq!(machine.value("nftables.get_rules"), json!(["table ip filter {\n}"]));
}

#[test]
#[ignore = "needs a Debian root and Salt"]
fn firewalld_zones_filter_traffic() {
    let machine = Machine::start(Commands::sylvite(), Init::Systemd);
    let tree = "
site: {firewalld.service: [ports: [80/tcp]]}
edge:
  firewalld.present:
    - default: true
    - masquerade: true
    - services: [site]
    - ports: {{ pillar.get('ports', []) }}
    - prune_ports: true
    - port_fwd: ['8080:80:tcp']
    - block_icmp: [echo-request]
    - rich_rules: [rule service name=ssh accept, rule accept source address=198.51.100.1 family=ipv4]
    - prune_rich_rules: true
";
    machine.write("/srv/salt/tree.sls", tree);
    assert!(apply(&machine, "tree test=True").values().all(|it| it["result"].is_null()));
    machine.shell(&format!("{NEIGHBOUR}add firewalld; systemctl start firewalld")).ok();
    let first = apply(&machine, "tree pillar='{ports: [81/tcp]}'");
    assert_eq!(first["edge"]["changes"]["default"], json!({"old": "public", "new": "edge"}), "{first:?}");
    assert_eq!(open_ports(&machine), "80 81 ");
    let second = apply(&machine, "tree");
    assert_eq!(second["site"]["comment"], "'site' is already in the desired state.");
    assert_eq!(second["edge"]["changes"], json!({"ports": {"old": ["81/tcp"], "new": []}}));
    assert_eq!(open_ports(&machine), "80 ");
    assert_eq!(machine.value("firewalld.list_port_fwd edge permanent=False")[0]["Destination port"], "80");
    machine.call("firewalld.add_port edge 80").fails(1, "INVALID_PORT");
}
