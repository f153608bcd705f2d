//! Against a mock with the shapes of NetBox's documentation.

use std::sync::{Arc, Mutex};

use super::*;
use crate::support::web::{Asked, Web, json_reply, reply};

const TOKEN: &str = "nbt_key.hunter2hunter2";

type Fault = Box<dyn Fn(Value, usize) -> Vec<u8> + Send + Sync>;

struct NetBox {
    web: Web,
    devices: Arc<Mutex<Vec<Value>>>,
    /// Gets each page with its offset.
    fault: Arc<Mutex<Option<Arc<Fault>>>>,
}

impl NetBox {
    fn start(devices: Vec<Value>) -> Self {
        let (devices, fault) = (Arc::new(Mutex::new(devices)), Arc::new(Mutex::new(None::<Arc<Fault>>)));
        let (listed, faulty) = (devices.clone(), fault.clone());
        let web = Web::start(move |asked: &Asked| {
            let (first, offset) = asked.line[4..].split_once("&offset=").unwrap_or((&asked.line[4..], "0"));
            let (all, offset): (_, usize) = (listed.lock().unwrap().clone(), offset.parse().unwrap());
            let next = format!("http://{}{first}&offset={}", asked.header("host"), offset + 3);
            let results: Vec<_> = all.iter().skip(offset).take(3).collect();
            let page =
                json!({"count": all.len(), "next": (offset + 3 < all.len()).then_some(next), "results": results});
            let fault = faulty.lock().unwrap().clone();
            match fault {
                _ if asked.header("authorization") != format!("Bearer {TOKEN}") => json_reply(403, json!({})),
                Some(fault) => fault(page, offset),
                None => json_reply(200, page),
            }
        });
        Self { web, devices, fault }
    }

    fn fail(&self, fault: impl Fn(Value, usize) -> Vec<u8> + Send + Sync + 'static) {
        *self.fault.lock().unwrap() = Some(Arc::new(Box::new(fault)));
    }

    fn options(&self, more: &str) -> String {
        let netbox = format!("{{url: '{}', token: {TOKEN}, interval: 0.1, {more}}}", self.web.url);
        format!("proxy_pools: {{dc: {{proxies: [px], lease: 3, netbox: {netbox}}}}}")
    }
}

fn device(id: usize, name: &str, platform: &str) -> Value {
    let slug = |slug: &str| json!({"id": 1, "name": slug.to_uppercase(), "slug": slug});
    json!({
        "id": id, "name": name, "platform": slug(platform), "site": slug("ams1"), "role": slug("spine"), "tenant": null,
        "tags": [slug("blue")], "primary_ip": {"id": id, "address": "127.0.0.1/8"}, "custom_fields": {},
    })
}

/// The devices that the master expects, with no proxy to answer for them.
fn listed(master: &Node) -> Vec<String> {
    keys_of(&master.json("salt '*' test.ping").data())
}

#[test]
fn devices_are_reached_as_netbox_describes_them() {
    let fleet = Fleet::sylvite();
    let switches = Switches::start(&fleet, "--switches 2");
    let [port, password, known_hosts] = ["port", "password", "known_hosts"].map(|name| switches.option(name));
    let mut devices: Vec<Value> =
        [("switch0", "os"), ("web1", "debian"), ("twin", "os"), ("twin", "os"), ("../x", "os")]
            .into_iter()
            .chain([("switch1", "os")])
            .enumerate()
            .map(|(id, (name, platform))| device(id, name, platform))
            .collect();
    for device in &mut devices {
        device["custom_fields"] = json!({"ssh_port": port.parse::<u16>().unwrap(), "unused": null});
        device["config_context"] = json!({"salt": {"username": device["name"]}});
    }
    devices[5]["tenant"] = json!({"slug": "lab"});
    let netbox = NetBox::start(devices);
    let top = fleet.master(
        "top",
        &netbox.options(&format!(
            "filters: {{status: active, site: [ams1, 'a&b']}}, platforms: {{os: {{proxytype: netconf}}}}, \
             defaults: {{password: {password}, known_hosts: {known_hosts}}}, config_context: salt, \
             options: {{port: 'custom_fields:ssh_port', timeout: 'custom_fields:unused'}}"
        )),
    );
    fleet.proxy("px", &top, "");
    top.wait_for_minions(&["switch0", "switch1"]);
    assert_eq!(listed(&top), ["switch0", "switch1"]);
    let grains = json!({"site": "ams1", "role": "spine", "tags": ["blue"], "platform": "os"});
    assert_eq!(top.data("salt -G tenant:lab grains.item site role tags platform"), json!({"switch1": grains}));
    let first = "GET /api/dcim/devices/?status=active&site=ams1&site=a%26b&limit=250&ordering=id";
    assert_eq!(netbox.web.asked("")[0].line, first);
    top.daemon("salt-master").wait_for("leaves out 3 of NetBox's devices: \"twin\": another has its name");

    netbox.devices.lock().unwrap().remove(0);
    wait_eq(|| listed(&top), ["switch1"]);
}

#[test]
fn the_last_good_inventory_outlasts_bad_answers_and_a_restart() {
    const NAMES: [&str; 4] = ["a", "b", "c", "d"];
    let netbox = NetBox::start(NAMES.iter().enumerate().map(|(id, name)| device(id, name, "os")).collect());
    let (fleet, elsewhere) = (Fleet::sylvite(), Web::start(|_| Vec::new()));
    let top = fleet.master("top", &netbox.options("timeout: 2, platforms: {'*': {proxytype: ssh}}"));
    wait_eq(|| listed(&top), NAMES);

    let edited = |key: &'static str, value: Value, at: usize| {
        move |mut page: Value, offset| {
            page[key] = if offset == at { value.clone() } else { page[key].clone() };
            json_reply(200, page)
        }
    };
    let only = |count: usize| {
        move |page: Value, _| {
            json_reply(200, json!({"count": count, "results": page["results"].as_array().unwrap()[..count]}))
        }
    };
    let faults: [(Fault, &str); 9] = [
        (Box::new(|_, _| reply(502, "", TOKEN.as_bytes())), "it answers 502"),
        (Box::new(|_, _| reply(200, "", b"<html>Log in</html>")), "no list of devices"),
        (Box::new(only(0)), "take away 4 of its 4 devices"),
        (Box::new(only(2)), "take away 2 of its 4 devices"),
        (Box::new(edited("next", Value::Null, 0)), "counts 4 devices but gave 3"),
        (Box::new(edited("count", json!(5), 3)), "changed between two pages"),
        (Box::new(edited("next", json!(elsewhere.url), 0)), "not the origin of `url`"),
        (Box::new(|_, _| reply(302, "Location: /login/\r\n", b"")), "give its own `url`"),
        (
            Box::new(|_, _| {
                loop {
                    std::thread::park()
                }
            }),
            "timed out",
        ),
    ];
    for (fault, reason) in faults {
        netbox.fail(fault);
        top.daemon("salt-master").wait_for(reason);
        assert_eq!(listed(&top), NAMES, "{reason}");
    }
    assert!(elsewhere.asked("").is_empty());
    assert!(!top.daemon("salt-master").err().contains("hunter2"));

    top.kill("salt-master");
    top.run("sylvite check-config -c $CONF").ok();
    top.start("salt-master");
    assert_eq!(listed(&top), NAMES);

    netbox.devices.lock().unwrap().push(device(9, "e", "os"));
    *netbox.fault.lock().unwrap() = None;
    wait_eq(|| listed(&top).len(), 5);
}

#[test]
fn a_mistake_in_the_options_is_named_without_the_token() {
    let fleet = Fleet::sylvite();
    let node = fleet.node("top");
    for (options, reason) in [
        ("url: 'http://me:hunter2@127.0.0.1'", "neither credentials nor a query"),
        ("url: 'http://127.0.0.1', token: hunter2, filters: {site: []}", "filters.site: expected a value"),
        ("url: 'http://127.0.0.1', token: [hunter2]", "`token` must be text"),
        ("url: 'http://127.0.0.1', token_file: missing", "cannot read"),
        ("url: 'https://127.0.0.1', token: hunter2, ca_bundle: master", "holds no certificate"),
    ] {
        let pools = format!("proxy_pools:\n  dc:\n    proxies: [px]\n    netbox: {{platforms: {{os: }}, {options}}}");
        fleet.configure_master(&node, None, &pools);
        let run = node.run("sylvite check-config -c $CONF");
        let said = format!("{}{}", run.out, run.err);
        assert!(run.code != 0 && said.contains(reason) && !said.contains("hunter2"), "{reason}: {run}");
    }
}
