//! Topology files, the demo and the swarm.

use std::collections::BTreeSet;
use std::path::Path;

use crate::support::*;

const FILE: &str = "
defaults:
  minion_config: {recon_default: 20, recon_max: 200}
master:
  id: top
  host: 127.0.0.1
  port: TOP_PORT
  master_config: {interface: 127.0.0.1}
  minions: hub
  syndics:
    east:
      host: 127.0.0.1
      port: EAST_PORT
      master_config: {interface: 127.0.0.1}
      minions:
        web[1-2]:
          grains: {role: web}
";

const LAST_LINE: &str = "Ctrl-C stops the fleet";

fn write_file(host: &Node, top: &Ports, east: &Ports) {
    host.write(
        "fleet.yaml",
        FILE.replace("TOP_PORT", &top.link.to_string()).replace("EAST_PORT", &east.link.to_string()),
    );
}

/// Pastes the line that `up` gives for another terminal.
fn ping_as_told(host: &Node, told: &str) -> Value {
    let line = told.split_once("From another terminal:\n").and_then(|(_, rest)| rest.lines().next()).unwrap();
    let (_binary, words) = line.split_once(" salt ").unwrap();
    host.data(&format!("sylvite salt {words}"))
}

fn folder_of(told: &str) -> &Path {
    Path::new(told.lines().next().and_then(|line| line.rsplit_once(", in ")).unwrap().1)
}

#[test]
fn check_names_each_mistake_and_nothing_is_rendered_from_it() {
    let fleet = Fleet::sylvite();
    let host = fleet.node("host");
    write_file(&host, host.ports(), &Ports::claim());
    host.run("sylvite topology check fleet.yaml").ok();
    host.write("wrong.yaml", "master:\n  host: 127.0.0.1\n  minons: [a]\n  minions: [b, ../x, b]\n");
    let report = host.run("sylvite topology check wrong.yaml").exits(1).out;
    for part in ["wrong.yaml:3", "`minions`", "wrong.yaml:4", "../x", "3 errors"] {
        assert!(report.contains(part), "{part} is not in {report}");
    }
    host.run("sylvite topology render wrong.yaml out").exits(1);
    assert!(!host.has("out"));
}

#[test]
fn rendered_folders_run_as_they_are_and_keep_their_keys() {
    let fleet = Fleet::sylvite();
    let [host, top, east, hub, web1] = ["host", "top", "east", "hub", "web1"].map(|name| fleet.node(name));
    write_file(&host, top.ports(), east.ports());
    host.run("sylvite topology render fleet.yaml out").ok();
    let key = host.read("out/web1/etc/salt/pki/minion/minion.pem");
    host.run("sylvite topology render fleet.yaml out").ok();
    assert_eq!(host.read("out/web1/etc/salt/pki/minion/minion.pem"), key);

    // Each folder stands for its host's `/`.
    for node in [&top, &east, &hub, &web1] {
        std::fs::rename(host.root.join("out").join(node.root.file_name().unwrap()).join("etc"), node.root.join("etc"))
            .unwrap();
        std::os::unix::fs::symlink("etc/salt", node.root.join("conf")).unwrap();
        ["master", "minion"].iter().for_each(|role| node.set_options(role, &format!("root_dir: {:?}", node.root)));
    }
    [&top, &east].iter().for_each(|node| node.start("salt-master"));
    east.start("salt-syndic");
    [&hub, &web1].iter().for_each(|node| node.start("salt-minion"));
    top.wait_for_minions(&["hub", "web1"]);
    assert_eq!(top.data("salt -G role:web test.ping"), json!({"web1": true}));
    assert_eq!(
        top.json("salt '*' test.ping").exits(1).data(),
        json!({"hub": true, "web1": true, "web2": NOT_CONNECTED})
    );
    assert_eq!(top.keys("minions"), json!(["east", "hub"]));
}

#[test]
fn up_runs_a_file_and_its_daemons_do_not_outlive_it() {
    let fleet = Fleet::sylvite();
    let host = fleet.node("host");
    write_file(&host, host.ports(), &Ports::claim());
    let mut up = host.spawn("sylvite topology up fleet.yaml");
    up.wait_for(LAST_LINE);
    assert_eq!(ping_as_told(&host, &up.out()), each(&["hub", "web1", "web2"], true));
    let daemons = up.descendants();
    assert_eq!(daemons.len(), 6);
    up.end_with(Signal::SIGKILL);
    wait_until("the daemons to stop", || !daemons.iter().any(|pid| is_running(*pid)));
}

#[test]
fn the_demo_shows_a_fleet_that_can_be_used_and_ctrl_c_removes_it() {
    let fleet = Fleet::sylvite();
    let host = fleet.node("host");
    let mut demo = host.spawn("sylvite demo");
    demo.wait_for(LAST_LINE);
    let ids = "bastion east-db east-proxy east-web1 east-web2 shop-till1 shop-till2 shop-web sim-rest sim-sensor sim-switch west-web";
    let ids: Vec<&str> = ids.split(' ').collect();
    let (told, daemons) = (demo.out(), demo.descendants());
    assert!(ids.iter().all(|id| told.contains(&format!("{id}:\n    True\n"))), "{told}");
    assert_eq!(told.matches(":\n    hello from process ").count(), 4, "{told}");
    assert_eq!(
        (told.matches("  result: true\n").count(), told.matches("    temperature:\n").count()),
        (2, 1),
        "{told}"
    );
    assert!(told.contains("master  12 of 12 minions up\n") && told.contains("    └── shop  syndic up"), "{told}");
    assert_eq!(ping_as_told(&host, &told), each(&ids, true));
    assert_eq!((daemons.len(), folder_of(&told).exists()), (17, true));

    let after = |text: &str| told.split_once(text).unwrap().1.split(['/', '\n']).next().unwrap();
    let console = std::net::TcpStream::connect(loopback(after("http://127.0.0.1:").parse().unwrap())).unwrap();
    let mut console = Connection(std::io::BufReader::new(console));
    let login =
        json!({"eauth": "sharedsecret", "username": "admin", "password": after("as admin, with the password ")});
    let token = console.send("POST /login", &[], &login.to_string()).headers["x-auth-token"].clone();
    assert_eq!(console.send("GET /console/views/tree", &[&format!("X-Auth-Token: {token}")], "").json()["up"], 12);

    assert_eq!(demo.end_with(Signal::SIGINT).ok().err, "");
    assert!(!folder_of(&told).exists() && !daemons.into_iter().any(is_running));
}

#[test]
fn a_swarm_is_many_minions_each_with_its_own_key_and_link() {
    let fleet = Fleet::sylvite();
    let (top, host) = (fleet.master("top", ABOVE_SYNDICS), fleet.node("host"));
    let east = fleet.syndic("east", &top, "");
    fleet.configure_minion(&host, &east, "");
    let ids: Vec<_> = (0..100).map(|number| format!("bee{number}")).collect();
    let ids: Vec<_> = ids.iter().map(String::as_str).collect();
    let mut swarm = host.spawn("sylvite swarm -c $CONF --count 100 --prefix bee --unlike");
    top.wait_for_minions(&ids);
    assert_eq!(top.data("salt '*' grains.get id"), ids.iter().map(|id| (*id, *id)).collect::<Value>());
    assert_eq!(top.data("salt -G fqdn:bee7.* grains.get host"), json!({"bee7": "bee7"}));
    let fingers = east.data("salt-key -f 'bee*'")["minions"].take();
    assert_eq!(fingers.as_object().unwrap().values().map(Value::as_str).collect::<BTreeSet<_>>().len(), 100);

    east.run("salt-key -y -r bee7 --include-accepted").ok();
    wait_eq(|| top.json("salt 'bee[6-8]' test.ping").data(), each(&["bee6", "bee8"], true));
    swarm.end_with(Signal::SIGTERM).ok();
    top.wait_for_tree("/syndics/east/up", json!([]));

    // It comes back with the same keys.
    let _swarm = host.spawn("sylvite swarm -c $CONF --count 3 --prefix bee");
    top.wait_for_minions(&ids[..3]);
    assert_eq!(east.keys("minions_denied"), json!([]));
}
