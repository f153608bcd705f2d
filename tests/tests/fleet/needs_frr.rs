//! The console driver against FRR's vtysh, on a pseudo-terminal and behind sshd.

use std::rc::Rc;

use sylvite_tests::peers::Frr;

use crate::support::*;

/// The router `r1`, as the top master sees it through a syndic and a proxy.
struct Router {
    top: Rc<Node>,
    frr: Frr,
    _fleet: Fleet,
}

impl Router {
    fn reached(by: impl Fn(&Frr) -> String, options: &str) -> Self {
        let fleet = Fleet::sylvite();
        let (frr, node) = (Frr::start(&fleet), fleet.node("files"));
        let profile = node.write("router.yaml", format!("{{extends: frr, options: {{{options}}}}}"));
        node.write("pillar/top.sls", "base: {r1: [r1]}");
        node.write("pillar/r1.sls", format!("proxy: {{{}, profile: {}}}", by(&frr), profile.display()));
        let top = fleet.master("top", "order_masters: True");
        let region = fleet.syndic("region", &top, &format!("pillar_roots: {{base: [{}/pillar]}}", node.root.display()));
        fleet.proxy("r1", &region, "");
        wait_until("the router's grains", || top.run("salt -G vendor:FRRouting test.ping").code == 0);
        Self { top, frr, _fleet: fleet }
    }

    fn call(&self, line: &str) -> Value {
        self.top.json(&format!("salt r1 {line}")).data()["r1"].take()
    }

    #[track_caller]
    fn out(&self, line: &str) -> Value {
        let mut returned = self.call(line);
        assert_eq!(returned["result"], true, "{line}: {returned}");
        returned["out"].take()
    }

    fn load(&self, text: &str, options: &str) -> Value {
        self.call(&format!("net.load_config {} {options}", self.top.write("candidate", text).display()))
    }

    fn running(&self) -> String {
        self.frr.vtysh(&["show running-config"])
    }

    #[track_caller]
    fn answers_as_frr_does(&self) {
        assert_eq!(self.out("net.facts")["interface_list"], json!(["eth0", "lo"]));
        assert_eq!(self.out("net.interfaces")["eth0"]["is_up"], true);
        assert_eq!(self.out("net.ipaddrs")["eth0"]["ipv4"], json!({"192.0.2.1": {"prefix_length": 24}}));
        let peer = &self.out("bgp.neighbors")["global"]["65002"][0];
        assert_eq!((&peer["up"], &peer["remote_address"]), (&json!(true), &json!("192.0.2.2")));
        assert_eq!(self.out("route.show 198.51.102.7 bgp")["198.51.102.0/24"][0]["next_hop"], "192.0.2.2");
        assert_eq!(self.out("route.show 2001:db8::/32"), json!({}));
        let trimmed = |text: &str| text.trim().lines().map(str::trim_end).collect::<Vec<_>>().join("\n");
        assert_eq!(
            self.out("net.cli 'show interface'")["show interface"],
            trimmed(&self.frr.vtysh(&["show interface"]))
        );
        assert!(self.call("net.cli 'show nonsense'")["comment"].as_str().unwrap().contains("% Unknown command"));
        assert!(self.out("net.config")["running"].as_str().unwrap().contains("\nrouter bgp 65001\n"));
    }
}

#[test]
#[ignore]
fn a_serial_console_is_read_through_its_pager() {
    Router::reached(|frr| frr.serial("more"), "setup: []").answers_as_frr_does();
}

#[test]
#[ignore]
fn a_shell_is_read_and_configured_over_ssh() {
    let router = Router::reached(Frr::ssh, "");
    router.out("net.cli disable");
    router.answers_as_frr_does();
    let description = format!("description why? {}", "long ".repeat(12).trim());
    assert_eq!(router.load(&format!("hostname edge\ninterface eth0\n{description}"), "")["result"], true);
    assert!(router.running().contains(&format!("interface eth0\n {description}\n")));
    assert_eq!(router.out("net.facts")["hostname"], "edge");
}

const CHANGE: &str = "\
ip prefix-list ours seq 5 permit 198.51.101.0/24
route-map out permit 10
 match ip address prefix-list ours
ip route 203.0.113.0/24 192.0.2.2
interface eth0
 description to r2
router bgp 65001
 bgp ebgp-requires-policy
 neighbor 192.0.2.2 timers connect 2
 neighbor 192.0.2.9 remote-as 65009
 neighbor 192.0.2.9 description spare
 address-family ipv4 unicast
  no network 198.51.101.0/24
  neighbor 192.0.2.9 route-map out out
";

#[test]
#[ignore]
fn a_change_is_shown_undone_when_refused_and_rolled_back() {
    let router = Router::reached(|frr| frr.serial("cat"), "");
    let (before, diff) = (router.running(), router.load(CHANGE, "test=True")["diff"].take());
    assert!(diff.as_str().unwrap().contains("  address-family ipv4 unicast\n-  network 198.51.101.0/24"), "{diff}");
    assert_eq!(router.running(), before);

    for (line, reason) in [
        ("nonsense", "% Unknown command"),
        ("router ospf", "ospfd is not running"),
        ("router bgp 1\n bgp router-id 1.1.1.1", "AS is 65001"),
    ] {
        let returned = router.load(&format!("{CHANGE}{line}"), "");
        assert!(returned["comment"].as_str().unwrap().ends_with("Configuration discarded."), "{returned}");
        assert!(returned["comment"].as_str().unwrap().contains(reason), "{returned}");
        assert_eq!(router.running(), before);
    }

    assert_eq!(router.load(CHANGE, "commit=False")["diff"], diff);
    assert_eq!((router.out("net.compare_config"), router.running()), (diff, before.clone()));
    router.out("net.commit");
    assert!(router.running().contains("  neighbor 192.0.2.9 route-map out out\n"));
    // FRR does not show a default, so it cannot be told from a line that is missing.
    assert_eq!(router.load(&CHANGE.replace(" bgp ebgp-requires-policy\n", ""), "")["already_configured"], true);

    router.frr.vtysh(&["configure terminal", "ip route 192.0.2.128/25 blackhole"]);
    router.out("net.rollback");
    assert!(router.running().contains("blackhole"));
    assert_eq!(router.running().replace("ip route 192.0.2.128/25 blackhole\n!\n", ""), before);
}

const PEERING: &str = "\
router bgp 65001
 neighbor {{ peer }} remote-as 65002
 neighbor {{ peer }} timers connect 1
";

#[test]
#[ignore]
fn a_template_brings_bgp_up_and_a_change_that_drops_it_is_rolled_back() {
    let router = Router::reached(Frr::ssh, "");
    router.frr.vtysh(&["configure terminal", "router bgp 65001", "no neighbor 192.0.2.2"]);
    assert_eq!(router.call("check.bgp 192.0.2.2")["result"], false);
    let template = router.top.write("peering.jinja", PEERING);
    let line = format!("net.load_template {template:?} peer=192.0.2.2 checks='[check.bgp]' within=30");
    let returned = router.call(&line);
    assert_eq!(
        pick(&returned, &["result", "protection"]),
        json!({"result": true, "protection": "proxy"}),
        "{returned}"
    );
    assert!(router.frr.saved_bgp().contains("remote-as 65002"), "{returned}");
    assert_eq!(router.call(&line)["already_configured"], true);

    let before = router.running();
    let returned = router.load("router bgp 65001\n neighbor 192.0.2.2 shutdown", "checks='[check.bgp]'");
    assert_eq!(
        pick(&returned, &["result", "rolled_back"]),
        json!({"result": false, "rolled_back": true}),
        "{returned}"
    );
    assert!(returned["comment"].as_str().unwrap().contains("192.0.2.2 is Idle"), "{returned}");
    assert_eq!((router.running(), router.frr.saved_bgp().contains("shutdown")), (before, false));
    assert_eq!(router.call("check.run check.bgp within=30")["result"], true);
}

#[test]
#[ignore]
fn the_proxys_timer_undoes_only_its_own_change_and_a_config_can_be_replaced() {
    let router = Router::reached(|frr| frr.serial("cat"), "");
    let (saved, theirs) = (router.running(), "ip route 192.0.2.128/25 blackhole");
    let returned = router.load("interface eth0\n description brief", "revert_in=2s");
    assert!(returned["comment"].as_str().unwrap().contains("weaker"), "{returned}");
    router.frr.vtysh(&["configure terminal", theirs]);
    wait_until("the change to be undone", || !router.running().contains("brief"));
    assert!(router.running().contains(theirs));

    let returned = router.load(&saved, "replace=True confirm=True");
    assert_eq!((&returned["result"], &returned["diff"]), (&json!(true), &json!(format!("-{theirs}"))), "{returned}");
    assert_eq!(router.running(), saved);
    let refused = router.call("net.cli 'show version' textfsm_parse=True textfsm_template=/proc/self/environ");
    assert!(refused["comment"].as_str().unwrap().contains("is not read"), "{refused}");
}
