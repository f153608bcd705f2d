//! Proxies in front of simulated switches, which run in a process of their own.

use std::rc::Rc;
use std::time::Instant;

use sylvite_tests::{Commands, Fleet, Node, Process, Relay, retry};

use crate::Size;
use crate::cases::{START_UP, median, warm_up};

#[derive(Clone, Copy)]
pub struct Held {
    pub mib: f64,
    pub call_ms: f64,
}

#[derive(Clone, Copy)]
pub enum Fault {
    Killed,
    Frozen,
    CutOff,
}

/// One proxy with a NETCONF session to each switch.
pub fn held(commands: Commands, size: &Size) -> Held {
    let fleet = Fleet::of(commands);
    let (top, _switches, ids) = pool(&fleet, &["px0"], size.devices.get(), "");
    let proxy = fleet.proxy("px0", &top, "");
    warm_up(&top, &ids, size);
    let call = || {
        let run = top.json("salt '*' net.interfaces").ok();
        let answers = run.data();
        assert!(ids.iter().all(|id| answers[id]["out"].as_object().is_some_and(|it| !it.is_empty())), "{run}");
        run.elapsed.as_secs_f64() * 1e3
    };
    let call_ms = median((0..size.runs.get()).map(|_| call()).collect());
    Held { call_ms, mib: proxy.daemon("salt-proxy").pss_mib() }
}

/// The seconds from a fault in one proxy of three until every switch answers again.
pub fn takeover(commands: Commands, size: &Size, fault: Fault) -> f64 {
    let (fleet, names) = (Fleet::of(commands), ["px0", "px1", "px2"]);
    let (top, _switches, ids) = pool(&fleet, &names, size.devices.get(), "");
    let relay = Relay::to(&top);
    let victim = fleet.proxy(names[0], &relay, "");
    names[1..].iter().for_each(|name| _ = fleet.proxy(name, &top, ""));
    warm_up(&top, &ids, size);
    assert!(!top.json("salt -G proxy_id:px0 test.ping").answered().is_empty(), "px0 holds no switch");

    let began = Instant::now();
    match fault {
        Fault::Killed => victim.kill("salt-proxy"),
        Fault::Frozen => victim.daemon("salt-proxy").freeze(),
        Fault::CutOff => relay.freeze(),
    }
    retry(START_UP, || {
        let answered = top.json("salt -t 0.3 -C 'not G@proxy_id:px0' test.ping").answered().len();
        if answered == ids.len() { Ok(began.elapsed().as_secs_f64()) } else { Err(format!("more than {answered}")) }
    })
}

/// The seconds that one change takes on half of the switches' number, each of which takes a second to commit.
pub fn transaction(commands: Commands, size: &Size) -> f64 {
    let fleet = Fleet::of(commands);
    let (top, _switches, ids) = pool(&fleet, &["px0"], size.devices.get().div_ceil(2), "--commit-delay 1");
    fleet.proxy("px0", &top, "");
    warm_up(&top, &ids, size);
    let change = |round| {
        let name = format!("<hostname>{{{{ grains.id }}}}-{round}</hostname>");
        let template = format!("<system xmlns=\"urn:ietf:params:xml:ns:yang:ietf-system\">{name}</system>");
        let words = format!("-y tgt='*' 'template_source={template}' checks=test.ping");
        let run = top.json(&format!("sylvite transaction apply -c $CONF {words}")).ok();
        assert_eq!(run.data()["holds"]["new"].as_array().map(Vec::len), Some(ids.len()), "{run}");
        run.elapsed.as_secs_f64()
    };
    median((0..size.runs.get().min(3)).map(change).collect())
}

fn pool(fleet: &Fleet, proxies: &[&str], count: usize, flags: &str) -> (Rc<Node>, Process, Vec<String>) {
    let host = fleet.node("switches");
    let switches = host.spawn(&format!("sylvite simulate . --switches {count} {flags}"));
    switches.wait_for("Simulating");
    let inventory = host.root.join("inventory.yaml");
    let top = fleet.master("top", &format!("proxy_pools: {{dc: {{proxies: {proxies:?}, inventory: {inventory:?}}}}}"));
    (top, switches, (0..count).map(|number| format!("switch{number}")).collect())
}
