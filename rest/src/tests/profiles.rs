use sylvite_device::Recording;

use super::*;
use crate::sim::Simulator;

#[test]
fn the_shipped_profiles_read_their_recordings() {
    for (name, text) in [
        ("json", include_str!("../../recordings/json.yaml")),
        ("redfish", include_str!("../../recordings/redfish.yaml")),
        ("restconf", include_str!("../../recordings/restconf.yaml")),
    ] {
        let (profile, kind) = Library::new(KINDS, Vec::new()).load(name).unwrap();
        for recording in Recording::parse_all(name, text).unwrap() {
            let out = recording.play(&profile, kind).unwrap();
            assert_eq!(recording.differences(&out), [""; 0], "{name} {}", recording.function);
        }
    }
}

#[tokio::test]
async fn the_simulated_switch_is_found_by_host_meta_and_read() {
    let simulator = Simulator::start("leaf1", 0).await.unwrap();
    let switch = Proxied::reaching(simulator.proxy(), Fence::default()).unwrap();
    assert_eq!(switch.call("test.ping", &[]).await, true.into());
    has(
        switch.call("net.facts", &[]).await,
        "'hostname': 'leaf1', 'fqdn': 'leaf1', 'vendor': 'Sylvite', 'model': 'Simul",
    );
    has(
        switch.call("net.interfaces", &[]).await,
        "'eth1/3': {'description': 'spare', 'is_up': False, 'is_enabled': True",
    );
    has(switch.call("net.ipaddrs", &[]).await, "{'198.51.100.5': {'prefix_length': 30}}");
    has(switch.call("net.arp", &[]).await, "'ip': '198.51.100.6'");
    let path = "data/ietf-interfaces:interfaces/interface={name}/description";
    let read = switch.call("rest.get", &[path, "args={name: eth1/2}"]).await;
    assert_eq!(read, data("{status: 200, body: {'ietf-interfaces:description': servers}}"));
}

#[tokio::test]
async fn a_restconf_error_is_data() {
    let simulator = Simulator::start("leaf1", 0).await.unwrap();
    let switch = Proxied::reaching(simulator.proxy(), Fence::default()).unwrap();
    let refused = switch.call("rest.delete", &["data/ietf-system:system"]).await;
    has(refused.clone(), "'result': False");
    has(refused.clone(), "gave 405 Method Not Allowed: operation-not-supported: the simulated switch is read-only");
    has(refused, "'status': 405, 'body': {'ietf-restconf:errors': {'error': [{'error-type': 'protocol'");
    has(switch.call("net.lldp", &[]).await, "'errors': {'status': 404");
}

#[test]
fn a_mistake_in_a_profile_is_named() {
    for (profile, expected) in [
        ("options: {pign: x}", "pign"),
        ("options: {ping: ../x}", "options.ping: the path"),
        ("options: {headers: {'a b': c}}", "options.headers: the header \"a b\""),
        ("options: {login: {post: x}}", "options.login: it needs one of `token_header`"),
        ("options: {login: {post: 'x/{password}', token_value: t}}", "there is no argument {password}"),
        ("points: {a: {value: x}}", "points.a: it needs `read` or `write`"),
        ("points: {a: {read: {get: x, put: y}}}", "points.a: read: it needs one of `get`"),
        ("points: {a: {write: {put: x, body: '{valeu}'}}}", "there is no argument {valeu}"),
        ("points: {a: {write: {put: x, follow: ['*']}}}", "only a `get` can follow `*`"),
        ("points: {a: {write: {get: x}}}", "a `write` cannot be a `get`"),
        ("points: {a: {write: {put: x}, min: 1}}", "`min` and `max` are for the types int and float"),
        ("functions: {net.facts: {fetch: {x: {get: 'https://other/'}}, fields: {}}}", "fetch.x: the path"),
    ] {
        let made = Proxied::fenced(&format!("extends: json\n{profile}"), "url: 'http://127.0.0.1'", Fence::default());
        has(made.err(), expected);
    }
}

#[test]
fn a_mistake_in_the_settings_is_named_without_its_secret() {
    for (url, more, expected) in [
        ("127.0.0.1", "", "`url` is wrong"),
        ("ftp://127.0.0.1", "", "it must begin with https:// or http://"),
        ("http://a:hunter2@127.0.0.1", "", "credentials go in `username` and `password`"),
        ("http://127.0.0.1?key=hunter2", "", "it cannot have a query"),
        ("http://127.0.0.1", "username: a", "`username` and `password` go together"),
        ("http://127.0.0.1", "username: a, password: hunter2, auth: session", "the profile describes no login"),
        ("http://127.0.0.1", "auth: digest", "expected basic, bearer or session"),
        ("http://127.0.0.1", "ca_file: x", "need a `url` with https://"),
        ("http://127.0.0.1", "headers: {X-Key: \"hunter2\\nHost: x\"}", "holds what a header cannot"),
        ("http://127.0.0.1", "http_proxy: true", "expected a URL or `environment`"),
    ] {
        let why = Proxied::fenced("extends: json", &format!("url: '{url}', {more}"), Fence::default()).err().unwrap();
        has(&why, expected);
        assert!(!why.contains("hunter2"), "{why}");
    }
}
