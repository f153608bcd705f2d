use std::collections::BTreeMap;

use sylvite_transport::link::Hello;

use super::*;
use crate::guards::peer::Stranger;

const PROXIES: [&str; 3] = ["px0", "px1", "px2"];
const SWITCHES: usize = 24;

/// As their ids hash.
const SHARES: [usize; 3] = [8, 5, 11];

/// Three proxies behind a syndic, each through a relay of its own.
struct Pool {
    top: Rc<Node>,
    east: Rc<Node>,
    proxies: [(Rc<Node>, Relay); 3],
    switches: Switches,
}

impl Pool {
    fn start(fleet: &Fleet, flags: &str) -> Self {
        let (top, switches) =
            (fleet.master("top", ABOVE_SYNDICS), Switches::start(fleet, &format!("--switches {SWITCHES} {flags}")));
        let inventory = switches.node.root.join("sim/inventory.yaml");
        let options = format!("proxy_pools: {{dc: {{proxies: {PROXIES:?}, inventory: {inventory:?}, lease: 3}}}}");
        let east = fleet.syndic("east", &top, &options);
        let proxies = PROXIES.map(|id| (id, Relay::to(&east))).map(|(id, relay)| (fleet.proxy(id, &relay, ""), relay));
        let pool = Self { top, east, proxies, switches };
        // Devices go on moving for a moment to a proxy that has come late.
        let shares = |holders: BTreeMap<_, String>| PROXIES.map(|id| holders.values().filter(|it| *it == id).count());
        wait_eq(|| shares(pool.wait_for(&PROXIES)), SHARES);
        pool
    }

    /// Until every switch answers, through just these proxies. Returns the proxy of each.
    fn wait_for(&self, proxies: &[&str]) -> BTreeMap<String, String> {
        retry(PATIENCE, || {
            let run = self.top.json("salt -t 1 '*' test.ping,grains.get , proxy_id");
            let answers = run
                .data()
                .as_object()
                .cloned()
                .unwrap_or_default()
                .into_iter()
                .filter(|(_, it)| it["test.ping"] == true);
            let holders: BTreeMap<_, _> =
                answers.map(|(id, it)| (id, it["grains.get"].as_str().unwrap().to_owned())).collect();
            let is_shared = proxies.iter().all(|id| holders.values().any(|it| it == id));
            let is_right =
                holders.len() == SWITCHES && is_shared && holders.values().all(|it| proxies.contains(&&**it));
            is_right.then_some(holders).ok_or_else(|| format!("{proxies:?} to hold every switch {run}"))
        })
    }
}

/// The fault hits `px0` in the middle of a change to one of its switches.
fn survives(fault: impl Fn(&Node, &Relay), recovery: impl Fn(&Fleet, &Node, &Relay)) {
    let fleet = Fleet::sylvite();
    let pool = Pool::start(&fleet, "--delay 0.15");
    let (before, (victim, relay)) = (pool.wait_for(&PROXIES), &pool.proxies[0]);
    let switch = before.iter().find(|(_, proxy)| *proxy == "px0").unwrap().0;
    let jid = pool.top.run(&format!("salt --async {switch} net.load_config {}", rename("old"))).ok().jid();
    wait_until("the change to begin", || pool.switches.log().iter().any(|it| it.event == "lock"));
    fault(victim, relay);

    let after = pool.wait_for(&PROXIES[1..]);
    assert!(before.iter().all(|(switch, proxy)| proxy == "px0" || after[switch] == *proxy), "only px0's switches move");
    pool.top.run(&format!("salt -C 'not {switch}' net.load_config {}", rename("new"))).ok();
    recovery(&fleet, victim, relay);
    wait_eq(|| pool.wait_for(&PROXIES), before.clone());

    // The job is accounted for, and was not run again.
    wait_eq(|| keys_of(&pool.top.data(&format!("salt-run jobs.lookup_jid {jid}"))), [switch.clone()]);
    assert_eq!(pool.switches.log().iter().filter(|it| it.switch == *switch && it.event == "lock").count(), 1);
    pool.top.run(&format!("salt '*' net.load_config {}", rename("last"))).ok();
    pool.switches.assert_one_writer_at_a_time();
}

#[test]
fn the_others_take_over_from_a_proxy_that_is_killed() {
    survives(|node, _| node.kill("salt-proxy"), |_, node, _| node.start_proxy());
}

#[test]
fn a_devices_schedule_goes_with_its_lease() {
    let fleet = Fleet::sylvite();
    let pool = Pool::start(&fleet, "");
    let (holders, events) = (pool.wait_for(&PROXIES), Events::of(&pool.top));
    let switch = holders.iter().find(|(_, proxy)| *proxy == "px0").unwrap().0;
    pool.east.write("srv/pillar/top.sls", format!("base: {{{switch}: [jobs]}}"));
    pool.east.write("srv/pillar/jobs.sls", "schedule: {who: {function: grains.get, args: [proxy_id], seconds: 1}}");
    pool.top.run(&format!("salt {switch} saltutil.refresh_pillar")).ok();
    assert_eq!(crate::schedules::first_run(&events, "who")["return"], "px0");

    // What it runs while it is cut off and its lease lasts is handed in later.
    let (victim, relay) = &pool.proxies[0];
    let kept = victim.root.join("var/cache/salt/proxy/px0/sylvite/devices").join(switch);
    let spool = || -> Vec<String> {
        let files = kept.join("spool").read_dir().into_iter().flatten();
        files.map(|it| it.unwrap().file_name().into_string().unwrap()).filter(|name| name.starts_with('2')).collect()
    };
    relay.cut();
    let runs = || crate::schedules::runs_of(&events, "who");
    wait_until("a run on the next holder", || runs().iter().any(|it| it["return"] != "px0"));
    // The return of `refresh_pillar` may be there too. Only the device's own jids have a suffix.
    let left: Vec<_> = spool().into_iter().filter(|jid| jid.contains('_')).collect();
    relay.heal();
    wait_eq(spool, [""; 0]);
    left.iter().for_each(|jid| wait_eq(|| runs().iter().filter(|it| it["jid"] == *jid).count(), 1));
}

#[test]
fn a_proxy_that_is_frozen_past_its_lease_writes_no_more() {
    survives(
        |node, _| node.daemon("salt-proxy").freeze(),
        |_, node, _| node.daemon("salt-proxy").signal(Signal::SIGCONT),
    );
}

#[test]
fn a_proxy_that_is_cut_off_from_the_master_alone_lets_go() {
    survives(|_, relay| relay.cut(), |_, _, relay| relay.heal());
}

#[test]
fn the_inventory_changes_without_a_restart_and_a_broken_one_changes_nothing() {
    let fleet = Fleet::sylvite();
    let pool = Pool::start(&fleet, "");
    assert_eq!(pool.east.keys("minions"), json!(PROXIES));
    let opened = || pool.switches.log().iter().filter(|it| it.event == "open").count();
    let (inventory, before) = (pool.switches.inventory(), opened());
    let write = |text: &str| _ = pool.switches.node.write("sim/inventory.yaml", text);
    write(&inventory.replace("switch7:", "../x:"));
    pool.east.daemon("salt-master").wait_for("keeps its old inventory");
    pool.wait_for(&PROXIES);

    write(&inventory.replace("switch7:", "added:").replace("role: switch", "role: spine"));
    wait_eq(|| pool.top.json("salt -G role:spine test.ping").answered().len(), SWITCHES);
    assert_eq!(pool.top.data("salt -E 'switch7$|added' grains.get hostname"), json!({"added": "switch7"}));
    assert_eq!(opened(), before + 1);

    pool.proxies[0].0.stop("salt-proxy");
    pool.wait_for(&PROXIES[1..]);
    pool.east.stop("salt-master");
    pool.east.start("salt-master");
    pool.wait_for(&PROXIES[1..]);
}

#[test]
fn only_the_holder_of_its_lease_speaks_for_a_device() {
    let fleet = Fleet::sylvite();
    let pool = Pool::start(&fleet, "");
    let holders = pool.wait_for(&PROXIES);
    let switch = holders.iter().find(|(_, proxy)| *proxy == "px1").unwrap().0;
    let key = sylvite_transport::keys::KeyPair::load_or_create(
        &pool.proxies[0].0.root.join("etc/salt/pki/proxy"),
        "minion",
        2048,
    );
    let (key, stranger) = (key.unwrap(), Stranger::new(&pool.east, 1));
    let hello = |id| Stranger::hello(id, sylvite_transport::link::Role::Minion);
    let as_device = |id| Hello { device: Some(switch.parse().unwrap()), ..hello(id) };
    assert_eq!(stranger.refusal(&key, &as_device("px0")), format!("px0 does not hold the lease of {switch}"));
    assert_eq!(stranger.refusal(&key, &as_device("anyone")), format!("anyone does not hold the lease of {switch}"));
    assert_eq!(stranger.refusal(&key, &hello(switch)), "the id is that of a device in an inventory");

    pool.east.run("salt-key -y -r px0 --include-accepted").ok();
    pool.wait_for(&PROXIES[1..]);
}

#[test]
fn a_change_runs_to_its_end_before_its_device_passes_to_another_pool() {
    let fleet = Fleet::sylvite();
    let (top, switches) = (fleet.master("top", ""), Switches::start(&fleet, "--delay 0.5"));
    // They start before there is any pool.
    ["pa", "pb"].iter().for_each(|id| _ = fleet.proxy(id, &top, ""));
    wait_eq(|| top.json("salt '*' test.true").data(), each(&["pa", "pb"], true));
    top.stop("salt-master");
    top.write("conf/a.yaml", switches.inventory());
    top.write("conf/b.yaml", "devices:");
    top.set_options(
        "master",
        "proxy_pools: {a: {proxies: [pa], inventory: a.yaml, lease: 3}, b: {proxies: [pb], inventory: b.yaml}}",
    );
    top.start("salt-master");
    wait_eq(|| top.json("salt '*' test.ping").data(), json!({"switch0": true}));

    let jid = top.run(&format!("salt --async switch0 net.load_config {}", rename("moved"))).ok().jid();
    wait_until("the change to begin", || switches.log().iter().any(|it| it.event == "lock"));
    top.write("conf/b.yaml", switches.inventory());
    top.daemon("salt-master").wait_for("switch0 is still a device of the pool a");
    top.write("conf/a.yaml", "devices:");
    wait_eq(
        || top.json("salt '*' grains.item proxy_id hostname").data(),
        json!({"switch0": {"proxy_id": "pb", "hostname": "moved"}}),
    );
    wait_eq(|| top.data(&format!("salt-run jobs.lookup_jid {jid}"))["switch0"]["result"].take(), json!(true));
    switches.assert_one_writer_at_a_time();
}
