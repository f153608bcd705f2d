//! The REST driver against the sushy-tools Redfish emulator, and its TLS against OpenSSL.

use sylvite_tests::peers::Sushy;

use crate::support::devices::{refused, top_above};
use crate::support::*;

fn with(mut proxy: Value, options: Value) -> Value {
    proxy.as_object_mut().unwrap().extend(options.as_object().unwrap().clone());
    proxy
}

#[test]
#[ignore]
fn a_server_is_read_and_powered_on_from_the_top() {
    let fleet = Fleet::sylvite();
    let peer = Sushy::start(&fleet, "peer", 2);

    let devices = json!({
        "bmc": with(peer.proxy(), json!({"system": Sushy::id(2)})),
        "unsure": peer.proxy(),
        "stranger": with(peer.proxy(), json!({"password": "wrong-hunter2"})),
        "wary": with(peer.proxy(), json!({"ca_file": null})),
    });
    let top = top_above(&fleet, &devices);
    wait_eq(|| top.json("salt -G hostname:node2 test.ping").answered().len(), 1);
    // It takes effect up to 11 s later.
    assert_eq!(top.data("salt bmc device.read power")["bmc"]["power"], "Off");
    top.run("salt bmc device.write reset=On").ok();

    let interfaces = top.data("salt bmc net.interfaces");
    assert_eq!(interfaces["bmc"]["out"]["02:00:5e:00:53:02"]["mac_address"], "02:00:5E:00:53:02", "{interfaces}");
    let points = top.data("salt bmc device.read")["bmc"].take();
    assert_eq!(points["inventory"]["uuid"], Sushy::id(2), "{points}");
    assert!(points["temperatures"][0]["celsius"].is_number() && points["fans"][0]["reading"].is_number(), "{points}");
    assert_eq!(points["sensors"], Value::Null);

    let system = format!("/redfish/v1/Systems/{}", Sushy::id(2));
    top.run(&format!("salt bmc rest.patch {system} '{{Boot: {{BootSourceOverrideTarget: Pxe}}}}'")).ok();
    assert_eq!(
        top.data(&format!("salt bmc rest.get {system}"))["bmc"]["body"]["Boot"]["BootSourceOverrideTarget"],
        "Pxe"
    );
    assert_eq!(top.json("salt bmc rest.get Absent").exits(1).data()["bmc"]["status"], 404);

    refused(&top, "salt unsure device.write reset=ForceOff", "set the proxy option `system`");
    refused(&top, "salt wary test.ping", "UnknownIssuer");
    assert!(!refused(&top, "salt stranger test.ping", "401 Unauthorized").out.contains("hunter2"));
    wait_eq(|| top.data("salt bmc device.read power")["bmc"]["power"].take(), "On");
}

#[test]
#[ignore]
fn certificates_are_checked_both_ways() {
    let fleet = Fleet::sylvite();
    let node = fleet.node("peer");
    for (name, signer) in [("ca", None), ("own", None), ("server", Some("ca")), ("client", Some("ca"))] {
        Sushy::certify(&node, name, signer);
    }
    let (strict, own) = (node.ports().ret, node.ports().publish);
    let _servers = [
        Sushy::openssl_server(&node, strict, "-cert server.pem -key server.key -CAfile ca.pem -Verify 1"),
        Sushy::openssl_server(&node, own, "-cert own.pem -key own.key -tls1_2"),
    ];
    let file = |name: &str| node.root.join(name);
    let at = |host: &str, port: u16, ca: &str| {
        let url = format!("https://{host}:{port}");
        json!({"proxytype": "rest", "profile": "json", "url": url, "ca_file": file(ca)})
    };
    let client = json!({"cert_file": file("client.pem"), "key_file": file("client.key")});
    let devices = json!({
        "known": with(at("127.0.0.1", strict, "ca.pem"), client.clone()),
        "nameless": at("127.0.0.1", strict, "ca.pem"),
        "misnamed": with(at("localhost", strict, "ca.pem"), client),
        "pinned": at("127.0.0.1", own, "own.pem"),
        "unpinned": at("127.0.0.1", own, "ca.pem"),
        "damaged": at("127.0.0.1", own, "ca.key"),
    });
    let master = top_above(&fleet, &devices);
    let page = |id: &str| master.data(&format!("salt {id} rest.get /"))[id]["body"].to_string();
    assert!(page("known").contains("CN=client"));
    assert!(page("pinned").contains("TLSv1.2"));
    refused(&master, "salt nameless test.ping", "cannot connect to https://127.0.0.1");
    refused(&master, "salt misnamed test.ping", "not valid for name");
    refused(&master, "salt unpinned test.ping", "invalid peer certificate");
    refused(&master, "salt damaged test.ping", "ca.key: it holds no certificate in PEM");
}

#[test]
#[ignore]
fn a_state_sets_a_member_of_a_resource() {
    use crate::support::devices::{converges, single, state_fails};

    let fleet = Fleet::sylvite();
    let peer = Sushy::start(&fleet, "peer", 1);
    let top = top_above(&fleet, &json!({"bmc": peer.proxy()}));
    let state = |data: &str| format!("rest.present Systems/{} data='{data}'", Sushy::id(1));
    let changes = converges(&top, "bmc", &state("{Boot: {BootSourceOverrideTarget: Pxe}}"));
    assert!(changes["diff"].as_str().unwrap().contains("+    \"BootSourceOverrideTarget\": \"Pxe\""), "{changes}");
    state_fails(&top, "bmc", &state("{Name: other}"), "400 Bad Request");
    assert_eq!(single(&top, "bmc", "rest.absent Absent")["comment"], "It is not there");
}
