//! Transactions over three servers behind two syndics.

use super::*;

/// ```text
/// top ── hub
/// ├── east ── r1, r2
/// └── (relay) west ── r3
/// ```
struct Network {
    top: Rc<Node>,
    /// Its file `go` lets the checks pass.
    hub: Rc<Node>,
    relay: Relay,
    r3: Rc<Node>,
    peers: Vec<Netconfd>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    Link,
    Proxy,
    Master,
}

impl Network {
    fn start(fleet: &Fleet) -> Self {
        let top = fleet.master("top", ABOVE_SYNDICS);
        let relay = Relay::to(&top);
        let (east, west) = (fleet.syndic("east", &top, ""), fleet.syndic("west", &relay, ""));
        let (mut peers, mut proxies) = (Vec::new(), Vec::new());
        for (id, above) in [("r1", &east), ("r2", &east), ("r3", &west)] {
            let peer = Netconfd::start(fleet, &format!("device-{id}"), &[], "");
            let mut proxy = peer.login();
            proxy["proxytype"] = "netconf".into();
            proxies.push(fleet.proxy(id, above, &json!({"proxy": proxy}).to_string()));
            peers.push(peer);
        }
        let network = Self { hub: fleet.minion("hub", &top, ""), top, relay, r3: proxies.remove(2), peers };
        network.wait_for_all();
        network
    }

    fn wait_for_all(&self) {
        self.top.wait_for_minions(&["hub", "r1", "r2", "r3"]);
    }

    /// Starts one that gives `e0` this description, and waits for `hub` to let it through.
    fn begin(&self, description: &str, more: &str) -> String {
        _ = std::fs::remove_file(self.hub.root.join("go"));
        let checks = json!([{"fun": "file.file_exists", "arg": self.hub.root.join("go")}]);
        let terms = json!({"tgt": "r*", "text": interface("e0", description), "checks": checks, "check_tgt": "hub"});
        let file = self.top.write("change.yaml", terms.to_string());
        self.top.data(&format!("salt-run transaction.start {file:?} wait=False {more}"))["transaction"]
            .as_str()
            .unwrap()
            .into()
    }

    #[track_caller]
    fn reach(&self, id: &str, status: &str) {
        wait_eq(|| self.top.data(&format!("salt-run transaction.status {id}"))["status"].take(), json!(status));
    }

    fn end(&self, id: &str) -> Value {
        self.top.json(&format!("salt-run transaction.watch {id}")).data()
    }

    /// By the devices' own word.
    fn descriptions(&self) -> Vec<String> {
        self.peers.iter().map(|peer| Client::of(peer).interfaces("running").concat().replace("e0=", "")).collect()
    }

    /// Keeps it in that phase by holding the link to `west`, or the check.
    fn hold_at(&self, phase: &str, description: &str) -> String {
        if phase == "staging" {
            self.relay.freeze();
        }
        let id = self.begin(description, "commit=False revert_in=60");
        if phase != "staging" {
            self.reach(&id, "staged");
        }
        if phase == "committing" {
            self.relay.freeze();
        }
        if !phase.starts_with("stag") {
            self.top.run(&format!("salt-run transaction.commit {id} wait=False")).ok();
        }
        if ["confirming", "undoing"].contains(&phase) {
            self.reach(&id, "checking");
            self.relay.freeze();
            match phase {
                "confirming" => _ = self.hub.write("go", ""),
                _ => _ = self.top.run(&format!("salt-run transaction.abort {id}")).ok(),
            }
        }
        self.reach(&id, phase);
        id
    }

    fn suffer(&self, fault: Fault) {
        match fault {
            Fault::Link => self.relay.cut(),
            Fault::Proxy => self.r3.kill("salt-proxy"),
            Fault::Master => self.top.kill("salt-master"),
        }
        match fault {
            Fault::Link => self.top.wait_for_tree("/syndics/west/connected", json!(false)),
            Fault::Proxy => self.r3.start_proxy(),
            Fault::Master => self.top.start("salt-master"),
        }
        self.relay.heal();
        self.wait_for_all();
    }
}

/// The outage is short, so there is no excuse for a mixed end.
fn all_old_or_all_new_after(fault: Fault) {
    let fleet = Fleet::sylvite();
    let (network, mut old) = (Network::start(&fleet), String::new());
    for phase in ["staging", "staged", "committing", "checking", "confirming", "undoing"] {
        let id = network.hold_at(phase, phase);
        network.suffer(fault);
        network.hub.write("go", "");
        let mut end = network.end(&id);
        if end["status"] == "staged" {
            end = network.top.json(&format!("salt-run transaction.commit {id}")).data();
        }
        let allowed: &[&str] = match (phase, fault) {
            ("confirming", _) => &["committed"],
            ("undoing", _) | (_, Fault::Master) => &["rolled_back"],
            _ => &["committed", "rolled_back"],
        };
        assert!(allowed.contains(&end["status"].as_str().unwrap()), "{fault:?} while {phase}: {end}");
        if end["status"] == "committed" {
            old = phase.into();
        }
        assert_eq!(network.descriptions(), [old.as_str(); 3], "{fault:?} while {phase}: {end}");
        network.peers.iter().for_each(|peer| {
            wait_until("the lock to be free", || Client::of(peer).call("netconf.lock", json!({}))["result"] == true)
        });
    }
}

#[test]
#[ignore]
fn with_the_link_cut_at_each_step() {
    all_old_or_all_new_after(Fault::Link);
}

#[test]
#[ignore]
fn with_a_proxy_killed_at_each_step() {
    all_old_or_all_new_after(Fault::Proxy);
}

#[test]
#[ignore]
fn with_the_master_killed_at_each_step() {
    all_old_or_all_new_after(Fault::Master);
}

#[test]
#[ignore]
fn a_good_change_lands_on_all_and_one_that_a_device_rejects_on_none() {
    let fleet = Fleet::sylvite();
    let network = Network::start(&fleet);
    let apply = |template: &str| {
        let file = network.top.write("change.yaml", json!({"tgt": "r*", "template_source": template}).to_string());
        network.top.run(&format!("sylvite transaction apply -c $CONF -y {file:?}"))
    };
    assert!(apply(&interface("e0", "of {{ grains.id }}")).ok().out.contains("Committed on 3 devices."));
    let good = ["of r1", "of r2", "of r3"];
    assert_eq!(network.descriptions(), good);

    let bad = interface("e0", "second") + "{% if grains.id == 'r3' %}<x xmlns='urn:absent'/>{% endif %}";
    let run = apply(&bad).exits(1);
    assert!(
        run.out.contains("r3 cannot stage the change") && run.out.contains("every device has its old config"),
        "{run}"
    );

    let other = Client::of(&network.peers[1]);
    other.out("netconf.lock");
    other.ok("netconf.edit_config", json!({"config": interface("e9", "theirs")}));
    let run = apply(&interface("e0", "third")).exits(1);
    assert!(run.out.contains("r2 cannot stage the change") && run.out.contains("session"), "{run}");
    assert_eq!(other.interfaces("candidate"), ["e0=of r2", "e9=theirs"]);
    assert_eq!(network.descriptions(), good);
}

#[test]
#[ignore]
fn a_device_that_cannot_be_confirmed_in_time_is_named_and_one_command_mends_it() {
    let fleet = Fleet::sylvite();
    let network = Network::start(&fleet);
    let id = network.begin("new", "revert_in=16 within=8");
    network.reach(&id, "checking");
    network.relay.cut();
    network.hub.write("go", "");
    let end = network.end(&id);
    assert_eq!(end["status"], "mixed", "{end}");
    assert_eq!(pick(&end["holds"], &["new", "unknown"]), json!({"new": ["r1", "r2"], "unknown": ["r3"]}));
    wait_eq(|| network.descriptions(), ["new", "new", ""].map(String::from).to_vec());

    let reconcile = || network.top.run(&format!("sylvite transaction reconcile -c $CONF {id}"));
    assert!(reconcile().exits(1).out.contains("Not known: r3"));
    network.relay.heal();
    network.wait_for_all();
    assert!(reconcile().ok().out.contains("Committed on 3 devices."));
    assert_eq!(network.descriptions(), ["new"; 3]);
}
