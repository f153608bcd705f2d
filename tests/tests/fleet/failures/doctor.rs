//! `sylvite doctor`.

use super::reloading::reload;
use super::*;

/// Waits until the doctor's problems are these, as `hop: cause`. Gives all that it then says.
#[track_caller]
pub(super) fn finds(node: &Node, words: &str, expected: &[&str]) -> String {
    retry(PATIENCE, || {
        let run = node.run(&format!("sylvite doctor -c $CONF --out=json {words}"));
        let report: Value = serde_json::from_str(&run.out).map_err(|_| run.err.clone())?;
        let problems = report["findings"].as_array().unwrap().iter().filter(|it| it["grade"] == "problem");
        let named = |it: &Value| {
            let hop = it["hop"].as_str().unwrap().split(" 127.").next().unwrap();
            format!("{hop}: {}", it["cause"].as_str().unwrap())
        };
        if problems.map(named).collect::<Vec<_>>() != expected {
            return Err(run.out);
        }
        assert_eq!(report["ok"], expected.is_empty());
        Ok(run.exits(i32::from(!expected.is_empty())).out)
    })
}

#[test]
fn it_follows_the_way_through_three_tiers_and_names_the_hop() {
    let fleet = Fleet::sylvite();
    let top = fleet.master("top", ABOVE_SYNDICS);
    let east = fleet.syndic("east", &top, ABOVE_SYNDICS);
    let edge = fleet.syndic("edge", &east, "auto_accept: False");
    let web1 = fleet.minion("web1", &edge, NO_HEARTBEAT);
    let there = |cause: &str| format!("master > east > edge: {cause}");
    assert!(finds(&top, "web1", &[&there("key_waiting")]).contains("salt-key -a web1"));
    assert!(finds(&top, "wbe1", &["master: unknown"]).contains("did you mean web1?"));
    finds(&web1, "", &["salt-minion > master: key_waiting"]);

    edge.run("salt-key -y -a web1").ok();
    finds(&top, "web1", &[]);
    finds(&top, "edge", &[]);
    finds(&edge, "", &[]);
    let text = top.run("sylvite doctor -c $CONF web1").ok().out;
    let hops: Vec<_> = text.lines().filter(|it| !it.starts_with(' ')).collect();
    assert_eq!(hops, ["master", "master > east", "master > east > edge", "No problem found."], "{text}");

    web1.daemon("salt-minion").freeze();
    finds(&top, "-t 1 web1", &[&there("frozen")]);
    finds(&web1, "", &["salt-minion: frozen"]);
    web1.kill("salt-minion");
    top.run("salt --async --deliver-within 1h web1 cmd.run true").ok();
    let said = finds(&top, "web1", &[&there("not_connected")]);
    assert!(["from 127.0.0.1:", "closed the connection", "1 job is held"].iter().all(|it| said.contains(it)), "{said}");
    finds(&web1, "", &["salt-minion: daemon"]);

    edge.daemon("salt-master").freeze();
    finds(&top, "-t 1 web1", &["master > east: frozen"]);
    edge.kill("salt-master");
    finds(&top, "web1", &["master > east: syndic_down"]);
    finds(&edge, "", &["salt-syndic: own_master"]);
    assert!(finds(&top, "new9", &["master: unknown"]).contains("syndic edge is down"));
}

#[test]
fn it_names_a_syndic_and_a_claim_that_are_refused() {
    let fleet = Fleet::sylvite();
    let top = fleet.master("top", "");
    let east = fleet.syndic("east", &top, "");
    let _web1 = fleet.minion("web1", &east, "");
    assert!(finds(&top, "web1", &["master: syndic_refused", "master: unknown"]).contains("order_masters"));
    finds(&top, "east", &["master: syndic_refused"]);
    finds(&east, "", &["salt-syndic > master: refused"]);
    reload(&top, &format!("{ABOVE_SYNDICS}syndics: {{east: ['db*']}}"));
    assert!(finds(&top, "web1", &["master: claim_refused"]).contains("outside the syndic's scope"));
}

#[test]
fn it_tells_keys_apart_from_both_ends_and_disturbs_nothing() {
    let fleet = Fleet::sylvite();
    let (top, [m1]) = flat(&fleet, "");
    assert!(finds(&m1, "", &[]).contains("its key is the pinned one"));
    assert_eq!(top.daemon("salt-master").err().matches(" is connected from").count(), 1);

    top.write("etc/salt/pki/master/minions/spare", top.read("etc/salt/pki/master/minions/m1"));
    finds(&top, "spare", &["master: never_seen"]);
    m1.stop("salt-minion");
    m1.set_options("minion", "id: fresh");
    finds(&m1, "", &["salt-minion: daemon", "salt-minion > master: key_unknown"]);
    assert_eq!((top.keys("minions"), top.keys("minions_pre")), (json!(["m1", "spare"]), json!([])));

    let twin = fleet.minion("twin", &top, "id: m1");
    finds(&twin, "", &["salt-minion > master: key_denied"]);
    finds(&top, "m1", &["master: key_denied", "master: not_connected"]);
    twin.stop("salt-minion");
    top.run("salt-key -y -r spare --include-accepted").ok();
    finds(&top, "spare", &["master: key_rejected"]);
    m1.set_options("minion", "id: spare");
    finds(&m1, "", &["salt-minion: daemon", "salt-minion > master: key_rejected"]);
}

#[test]
fn on_its_host_it_names_the_config_the_name_the_port_and_the_masters_key() {
    let fleet = Fleet::sylvite();
    let ((top, [m1]), nowhere) = (flat(&fleet, ""), fleet.node("nowhere"));
    let other = fleet.master("other", "");
    m1.set_options("minion", "\nmaster_port: none");
    assert!(finds(&m1, "", &["salt-minion: config"]).contains("options.conf:2"));
    m1.set_options("minion", &format!("master: {}", listed(&[&top, &nowhere, &other])));
    finds(&m1, "", &["salt-minion > master: port", "salt-minion > master: master_key"]);
    m1.set_options("minion", &format!("master_finger: '{}'", ["00"; 32].join(":")));
    finds(&m1, "", &["salt-minion > master: master_key"]);
    m1.set_options("minion", &format!("link_port: {}", top.ports().ret));
    finds(&m1, "-t 1", &["salt-minion > master: tls"]);
    // No resolver is asked for a label that is too long for DNS.
    let name = "x".repeat(70);
    m1.set_options("minion", &format!("master: {name}"));
    assert!(m1.run("sylvite doctor -c $CONF").exits(1).out.contains(&format!("{name} has no address")));
    other.run("sylvite doctor -c $CONF").fails(64, "name a minion");
}

#[test]
fn it_names_a_blackout_and_a_damaged_store_and_needs_the_right_to_the_tree() {
    let fleet = Fleet::sylvite();
    let logins = "sharedsecret: pw\nexternal_auth: {sharedsecret: {ann: ['.*'], bob: ['@runner': [manage.status]]}}";
    let (top, [_m1]) = flat(&fleet, logins);
    let as_user =
        |user| top.run(&format!("sylvite doctor -c $CONF -a sharedsecret --username {user} --password pw m1"));
    as_user("ann").fails(1, "Authorization error");
    as_user("bob").ok();
    top.stop("salt-master");
    top.write("srv/pillar/top.sls", "base: {'*': [dark]}");
    top.write("srv/pillar/dark.sls", "minion_blackout: true");
    top.write("var/cache/salt/master/sylvite/master.db", "damaged ".repeat(1000));
    top.start("salt-master");
    assert!(finds(&top, "m1", &["master: blackout"]).contains("store_damaged"));
}

#[test]
fn it_names_a_device_without_a_lease_and_its_proxy() {
    let fleet = Fleet::sylvite();
    let top = fleet.node("top");
    fleet.configure_master(&top, None, "proxy_pools: {dc: {proxies: [p1], inventory: dc.yaml}}");
    top.write("conf/dc.yaml", r#"devices: {sw1: {proxytype: "odd\e[2J"}}"#);
    fleet.start(&top, "salt-master", "master");
    assert!(finds(&top, "sw1", &["master: no_lease"]).contains("proxy p1 is down"));
    let p1 = fleet.proxy("p1", &top, "");
    finds(&top, "sw1", &["master: device"]);
    let text = top.run("sylvite doctor -c $CONF sw1").exits(1).out;
    assert!(
        text.contains("sw1 says: The device is not set up") && text.contains("odd?[2j") && !text.contains('\x1b'),
        "{text}"
    );
    finds(&p1, "--proxyid p1", &[]);
    p1.kill("salt-proxy");
    finds(&top, "sw1", &["master: device_down", "master: proxy_down"]);
    finds(&top, "p1", &["master: proxy_down"]);
}

mod needs_faketime {
    use super::super::needs_faketime::{set_clock, with_clock};
    use super::*;

    #[test]
    #[ignore = "needs libfaketime"]
    fn it_names_a_clock_that_is_far_off_from_both_ends() {
        let fleet = Fleet::sylvite();
        let (top, [m1]) = flat(&fleet, "");
        top.stop("salt-master");
        set_clock(&top, "+3h");
        let _master = with_clock(&top, "salt-master");
        assert!(finds(&top, "m1", &["master: clock"]).contains("m1 is 180 minutes behind"));
        assert!(finds(&m1, "", &["salt-minion > master: clock"]).contains("180 minutes ahead"));
    }
}
