//! Hosts with networks of their own, which end with the test. It needs root, iproute2 and nftables.
//!
//! ```text
//! top 192.0.2.2 ── 192.0.2.1 hub 198.51.100.1 ── 198.51.100.2 web1
//! ```

use super::*;

const DROP_INBOUND: &str = "table inet wall {
    chain in { type filter hook input priority 0; policy drop; ct state established accept; tcp dport 22 counter; }
}
";

struct Network {
    tools: Rc<Node>,
    holder: Process,
}

impl Network {
    /// The node's commands run in it from now on.
    fn of(fleet: &Fleet, node: &Node) -> Self {
        let tools = system(fleet, &format!("net-{}", node.root.file_name().unwrap().display()));
        let holder = tools.spawn("env unshare -n sh -c 'ip link set lo up && echo apart && exec sleep infinity'");
        holder.wait_for("apart");
        let Commands::Binary(binary) = node.install(Commands::Folder(tools.root.clone())) else {
            panic!("not Sylvite")
        };
        for name in ["sylvite", "salt", "salt-call", "salt-master", "salt-minion", "salt-syndic"] {
            let first = name.trim_start_matches("sylvite");
            let script = format!("#!/bin/sh\nexec nsenter -n -t {} {binary:?} {first} \"$@\"\n", holder.pid());
            tools.write_program(name, script);
        }
        Self { tools, holder }
    }

    fn run(&self, line: &str) -> Run {
        self.tools.run(&format!("env nsenter -n -t {} {line}", self.holder.pid()))
    }

    fn join(&self, other: &Self, name: &str, subnet: &str) {
        self.run(&format!("ip link add {name} type veth peer name {name} netns {}", other.holder.pid())).ok();
        for (end, host) in [(self, 1), (other, 2)] {
            end.run(&format!("ip addr add {subnet}.{host}/24 dev {name}")).ok();
            end.run(&format!("ip link set {name} up")).ok();
        }
    }

    /// Every socket that could take a first packet: TCP that listens, UDP and raw.
    fn listening(&self) -> String {
        self.run("ss -H -l -n -t -u -w").ok().out
    }
}

#[test]
#[ignore = "needs root, iproute2 and nftables"]
fn a_master_with_no_listening_socket_reaches_a_minion_that_drops_all_inbound() {
    let fleet = Fleet::sylvite();
    let ((top, finger), hub, web1) = (master_to_be(&fleet, "top"), fleet.node("hub"), fleet.node("web1"));
    let [top_net, hub_net, web_net] = [&top, &hub, &web1].map(|node| Network::of(&fleet, node));
    hub_net.join(&top_net, "inner", "192.0.2");
    hub_net.join(&web_net, "outer", "198.51.100");
    for net in [&top_net, &web_net] {
        net.tools.write("wall.nft", DROP_INBOUND);
        net.run("nft -f wall.nft").ok();
    }

    let _relay = start_relay(&hub, &finger, "interface: 0.0.0.0\nlink_port: 4507");
    let _master = start_dark(&top, "interface: 0.0.0.0\ndial_relays: [192.0.2.1]");
    web1.write("conf/minion", format!("root_dir: {:?}\nid: web1\nmaster: 198.51.100.1\n", web1.root));
    web1.start("salt-minion");
    top.wait_for_minions(&["web1"]);
    assert!(top.data("salt web1 cmd.run 'ip -br addr'")["web1"].as_str().unwrap().contains("198.51.100.2"));

    assert_eq!((top_net.listening(), web_net.listening()), (String::new(), String::new()));
    assert!(hub_net.listening().contains(":4507"));
    assert!(web_net.run("nft list ruleset").ok().out.contains("packets 0"));
    let _knock = hub_net
        .tools
        .spawn(&format!("env nsenter -n -t {} bash -c ': </dev/tcp/198.51.100.2/22'", hub_net.holder.pid()));
    wait_until("the firewall to drop a knock", || !web_net.run("nft list ruleset").ok().out.contains("packets 0"));

    // A syndic's port is no relay for other hosts.
    fleet.configure_minion(&hub, &hub, "");
    fleet.configure_master(&hub, None, &format!("syndic_listen: 4508\nsyndic_finger: '{finger}'"));
    let syndic = ready(hub.spawn("salt-syndic"));
    web1.set_options("minion", "link_port: 4508");
    web1.run("salt-call test.ping").exits(1);
    syndic.wait_for("this port is for the master above");
}

#[test]
#[ignore = "needs root and iproute2"]
fn a_master_that_has_no_port_left_for_a_link_says_so_and_takes_it_later() {
    let fleet = Fleet::sylvite();
    let ((top, finger), hub) = (master_to_be(&fleet, "top"), fleet.node("hub"));
    let [top_net, hub_net] = [&top, &hub].map(|node| Network::of(&fleet, node));
    hub_net.join(&top_net, "inner", "192.0.2");
    let last_port =
        |port| top_net.run(&format!("sh -c 'echo 40000 {port} >/proc/sys/net/ipv4/ip_local_port_range'")).ok();
    // One is for the line.
    last_port(40_001);
    let _relay = start_relay(&hub, &finger, "interface: 0.0.0.0\nlink_port: 4507");
    let master = start_dark(&top, "dial_relays: [192.0.2.1]");
    let start = |id: &str| {
        let node = fleet.node(id);
        node.install(Commands::Folder(hub_net.tools.root.clone()));
        node.write("conf/minion", format!("root_dir: {:?}\nid: {id}\nmaster: 192.0.2.1\nlink: required\n", node.root));
        node.start("salt-minion");
        node
    };
    master.wait_for("has a line");
    let _first = start("m1");
    top.wait_for_minions(&["m1"]);
    let second = start("m2");
    master.wait_for("cannot call for");
    assert_eq!(top.data("salt * test.ping"), json!({"m1": true}));

    last_port(40_009);
    // Sooner than it would dial again by itself.
    second.kill("salt-minion");
    second.start("salt-minion");
    top.wait_for_minions(&["m1", "m2"]);
}
