//! Sessions, and the Redfish profile's walks.

use std::sync::atomic::{AtomicUsize, Ordering};

use super::server::*;
use super::*;

const ACCOUNT: &str = "username: admin, password: 'hunter2\"'";
const LOGIN: &str = "POST /redfish/v1/SessionService/Sessions";

/// Only the token with the number in `valid` is good. Each login makes the next.
async fn controller(valid: Arc<AtomicUsize>) -> Server {
    Server::new(move |request, _| {
        if line(request) == LOGIN {
            assert_eq!(data(&request.body), data("{UserName: admin, Password: 'hunter2\"'}"));
            let number = valid.fetch_add(1, Ordering::Relaxed) + 1;
            return response(201, &[&format!("X-Auth-Token: t{number}"), &format!("Location: /s/{number}")], "{}");
        }
        if request.header("x-auth-token") != Some(&format!("t{}", valid.load(Ordering::Relaxed))) {
            return response(401, &[], "");
        }
        ok(match &*request.target {
            "/redfish/v1/Systems" => "{Members: [], Members@odata.nextLink: /more}",
            "/more" => "{Members: [{'@odata.id': /sys/1}]}",
            "/sys/1" => {
                "{PowerState: 'Off', Links: {Chassis: [{'@odata.id': /box}]},
                  Actions: {'#ComputerSystem.Reset': {target: /sys/1/reset}}}"
            }
            "/box" => "{Sensors: {'@odata.id': /sensors}}",
            "/sensors" => "{Members: [{'@odata.id': /sensors/a}, {'@odata.id': /sensors/b}]}",
            "/sensors/a" | "/sensors/b" => "{Name: Inlet, Reading: 21.5, ReadingUnits: Cel}",
            _ => "{}",
        })
    })
    .await
}

#[tokio::test]
async fn a_session_is_renewed_without_sending_a_change_twice_and_is_ended() {
    let valid = Arc::new(AtomicUsize::new(0));
    let server = controller(valid.clone()).await;
    let device = server.device("extends: redfish", ACCOUNT);
    assert_eq!(device.call("test.ping", &[]).await, true.into());
    valid.fetch_add(1, Ordering::Relaxed);
    assert_eq!(device.call("device.read", &["power"]).await, data("{power: 'Off'}"));
    valid.fetch_add(1, Ordering::Relaxed);
    has(device.call("rest.post", &["act"]).await, "'status': 200");
    assert_eq!((server.count(LOGIN), server.count("POST /redfish/v1/act")), (3, 1));
    drop(device);
    assert_eq!(server.heard("DELETE /s/5").await.header("x-auth-token"), Some("t5"));
}

#[tokio::test]
async fn redfish_is_walked_by_its_links() {
    let server = controller(Arc::default()).await;
    let device = server.device("extends: redfish", ACCOUNT);
    let sensor = "{name: Inlet, type: null, reading: 21.5, units: Cel, health: null}";
    let read = device.call("device.read", &["sensors", "fans"]).await;
    assert_eq!(
        (read, server.count("GET /sys/1")),
        (data(&format!("{{sensors: [{sensor}, {sensor}], fans: null}}")), 1)
    );
    has(device.call("device.write", &["reset=Off"]).await, "expected one of On, ForceOn");
    device.call("device.write", &["reset=on"]).await;
    assert_eq!(server.heard("POST /sys/1/reset").await.body, "{\"ResetType\":\"On\"}");
    let other = server.device("extends: redfish", &format!("{ACCOUNT}, system: 2"));
    has(other.call("device.read", &["power"]).await, "has the members 1; set the proxy option `system`");
}

#[tokio::test]
async fn a_profile_describes_a_login() {
    for place in ["token_value: data/key", "token_cookie: sid"] {
        let server = Server::new(|request, _| match (&*request.target, request.header("cookie")) {
            ("/in", _) => {
                response(200, &["Set-Cookie: a=b", "Set-Cookie: sid=k3y; Secure"], "{\"data\": {\"key\": \"k3y\"}}")
            }
            ("/quote", _) => response(400, &[], "k3y is no good here"),
            (_, Some("sid=k3y")) => ok("{}"),
            _ => response(401, &[], ""),
        })
        .await;
        let login = format!("{{post: in, basic: true, {place}, logout: {{post: out, body: ['{{token}}']}}}}");
        let profile = format!("extends: json\noptions: {{login: {login}, token_headers: {{Cookie: 'sid={{token}}'}}}}");
        let device = server.device(&profile, "username: a, password: hunter2");
        assert_eq!(device.call("test.ping", &[]).await, true.into());
        assert_eq!(server.heard("POST /in").await.header("authorization"), Some("Basic YTpodW50ZXIy"));
        assert!(!device.call("rest.get", &["quote"]).await.py_str().contains("k3y"));
        drop(device);
        assert_eq!(server.heard("POST /out").await.body, "[\"k3y\"]");
    }
}

#[tokio::test]
async fn a_refused_login_shows_no_password() {
    let server = Server::new(|request, _| {
        response(401, &[], &format!("{} {:?}", request.body, request.header("authorization")))
    })
    .await;
    for auth in ["auth: session", "auth: basic"] {
        let why =
            server.device("extends: redfish", &format!("{ACCOUNT}, {auth}")).call("test.ping", &[]).await.py_str();
        has(&why, "401 Unauthorized");
        assert!(!why.contains("hunter2") && !why.contains("YWRtaW46"), "{why}");
    }
}
