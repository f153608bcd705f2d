//! URLs, redirects, retries, pages and bad replies.

use std::sync::atomic::{AtomicBool, Ordering};

use super::server::*;
use super::*;
use crate::address;

const JSON: &str = "extends: json";

#[test]
fn an_argument_stays_within_its_segment() {
    let root = address::root("http://127.0.0.1/api/").unwrap();
    for (path, value, expected) in [
        ("ports/{x}", "a/b?c=d#e", Ok("/api/ports/a%2Fb%3Fc%3Dd%23e")),
        ("ports/{x}", "%2e%2e", Ok("/api/ports/%252e%252e")),
        ("ports/{x}", "a\r\nHost: b", Ok("/api/ports/a%0D%0AHost%3A%20b")),
        ("ports?name={x}", "a&all=1", Ok("/api/ports?name=a%26all%3D1")),
        ("/api/ports", "", Ok("/api/ports")),
        ("/apiary", "", Ok("/api/apiary")),
        ("", "", Ok("/api/")),
        ("ports/{x}", "..", Err("`..` as a segment")),
        ("ports/{x}", "", Err("an empty argument")),
        ("%2E%2e/admin", "", Err("`..` as a segment")),
        ("//other/x", "", Err("with no host")),
        ("http://other/x", "", Err("with no host")),
        ("a\\..\\b", "", Err("backslash")),
    ] {
        let url = address::below(&root, path, &sylvite_common::map! { "x" => value });
        match expected {
            Ok(expected) => assert_eq!(url.unwrap().as_str(), format!("http://127.0.0.1{expected}")),
            Err(expected) => has(url.unwrap_err().to_string(), expected),
        }
    }
}

#[tokio::test]
async fn what_is_sent_is_escaped_and_typed() {
    let server = Server::new(|_, _| response(201, &["Location: /made", "ETag: \"2\""], "")).await;
    let device = server.device(JSON, "token: hunter2, headers: {X-Site: east}");
    let put = device.call("rest.put", &["a", "{n: 1}", "query={q: 'a&b', all: true}", "if_match=abc"]).await;
    assert_eq!(put, data("{status: 201, body: null, etag: '\"2\"', location: /made}"));
    let heard = server.heard("PUT /a?q=a%26b&all=true").await;
    let headers = ["authorization", "x-site", "if-match", "content-type"].map(|name| heard.header(name).unwrap());
    assert_eq!((headers, &*heard.body), (["Bearer hunter2", "east", "\"abc\"", "application/json"], "{\"n\":1}"));
    has(device.call("rest.delete", &["a", "if_match=\"a\\r\\nHost: b\""]).await, "holds what a header cannot");
}

#[tokio::test]
async fn no_redirect_or_link_leads_to_another_origin() {
    let other = Server::new(|_, _| ok("[]")).await;
    let away = other.url.clone();
    let server = Server::new(move |request, _| match &*request.target {
        "/moved" => response(302, &["Location: /here"], ""),
        "/circle" => response(302, &["Location: /circle"], ""),
        "/away" => response(307, &[&format!("Location: {away}/x")], ""),
        "/paged" => response(200, &[&format!("Link: <{away}/x>; rel=next")], "[]"),
        _ => ok(&format!("{{link: '{away}/x'}}")),
    })
    .await;
    let device = server.device("extends: json\npoints: {p: {read: {get: here, follow: [link]}}}", "token: hunter2");
    has(device.call("rest.get", &["moved"]).await, "'status': 200");
    has(device.call("rest.post", &["moved"]).await, "'status': 302");
    has(device.call("rest.get", &["circle"]).await, "redirected more than 5 times");
    for (fun, word) in [("rest.get", "away"), ("rest.post", "away"), ("rest.get", "paged"), ("device.read", "p")] {
        has(device.call(fun, &[word]).await, "which is not the origin of `url`");
    }
    assert_eq!(other.lines(), [""; 0]);
}

#[tokio::test]
async fn an_http_proxy_is_used_when_it_is_named() {
    let (server, proxy) = (Server::new(|_, _| ok("direct")).await, Server::new(|_, _| ok("proxied")).await);
    has(server.device(JSON, &format!("http_proxy: '{}'", proxy.url)).call("rest.get", &["a"]).await, "proxied");
    assert_eq!((server.lines().len(), proxy.count(&format!("GET {}/a", server.url))), (0, 1));
}

/// It runs another test in a process of its own, since an environment is the whole process's.
#[tokio::test]
async fn the_environments_proxy_is_not_used_unasked() {
    let proxy = Server::new(|_, _| ok("proxied")).await;
    let mut test = tokio::process::Command::new(std::env::current_exe().unwrap());
    test.env_clear().envs(["http_proxy", "HTTP_PROXY", "ALL_PROXY"].map(|name| (name, &proxy.url)));
    has(
        String::from_utf8(test.arg("a_restconf_error_is_data").output().await.unwrap().stdout).unwrap(),
        "ok. 1 passed",
    );
    assert_eq!(proxy.lines(), [""; 0]);
}

#[tokio::test]
async fn only_idempotent_calls_are_tried_again() {
    let server = Server::new(|request, before| match (&*request.target, before) {
        ("/busy", 0) | ("/always", _) => response(429, &["Retry-After: 0"], ""),
        ("/busy", 1) => response(503, &["Retry-After: Sun, 06 Nov 1994 08:49:37 GMT"], ""),
        ("/cut", 0) => b"Connection: close\r\n".to_vec(),
        ("/later", _) => response(429, &["Retry-After: 120"], ""),
        _ => ok("done"),
    })
    .await;
    let device = server.device(JSON, "");
    for (fun, path, expected, times) in [
        ("get", "busy", "done", 3),
        ("put", "busy", "done", 3),
        ("post", "busy", "gave 429", 1),
        ("patch", "busy", "gave 429", 1),
        ("get", "always", "gave 429", 4),
        ("put", "cut", "done", 2),
        ("post", "cut", "it may have taken effect", 1),
        ("get", "later", "asks to be left for 1", 1),
        ("get", "anything", "asks to be left for 1", 0),
    ] {
        let words = if fun == "get" { &[path][..] } else { &[path, "{}"] };
        has(device.call(&format!("rest.{fun}"), words).await, expected);
        assert_eq!(server.count(&format!("{} /{path}", fun.to_uppercase())), times, "{fun} {path}");
    }
}

#[tokio::test]
async fn retry_after_is_waited_out() {
    let server =
        Server::new(|_, before| if before == 0 { response(429, &["Retry-After: 1"], "") } else { ok("1") }).await;
    let started = std::time::Instant::now();
    assert_eq!(server.device(JSON, "").call("test.ping", &[]).await, true.into());
    assert!(started.elapsed().as_secs() >= 1);
}

#[tokio::test]
async fn pages_are_joined_up_to_a_limit() {
    let server = Server::new(|request, _| match &*request.target {
        "/a" => ok("{rows: [1], more: '?page=2'}"),
        "/a?page=2" => response(200, &["Link: </a>; rel=\"prev\", </a?p=3,4>; rel=\"last next\""], "{\"rows\": [2]}"),
        "/endless" => ok("{rows: [1], more: endless}"),
        _ => ok("{rows: [3], more: null}"),
    })
    .await;
    let device = server.device("extends: json\noptions: {paging: {items: rows, next: more}}", "max_pages: 3");
    assert_eq!(device.call("rest.get", &["a"]).await, data("{status: 200, body: {rows: [1, 2, 3]}}"));
    has(device.call("rest.get", &["a", "pages=False"]).await, "{'rows': [1], 'more': '?page=2'}");
    has(device.call("rest.get", &["endless"]).await, "/endless has more than 3 pages");
}

#[tokio::test]
async fn a_bad_reply_fails_its_own_call_with_the_cause() {
    let json = |body: &str| response(200, &["Content-Type: application/json"], body);
    let raw = |length: usize, body: &[u8]| {
        [format!("HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: {length}\r\n\r\n").as_bytes(), body].concat()
    };
    for (reply, expected) in [
        (json("{\"a\": "), "the reply is not JSON"),
        (json(&"[".repeat(100_000)), "the reply is not JSON"),
        (json(&format!("{}{}", "[".repeat(90), "]".repeat(90))), "nests more than 80 deep"),
        (raw(2, b"\xff\xfe"), "not UTF-8"),
        (raw(100, b"{"), "end of file before message length reached"),
        (raw(1 << 30, b"{"), "the reply is over 64 MiB"),
        (Vec::new(), "the device did not answer within"),
        (response(500, &[], "{\"message\": \"bad token hunter2\"}"), "gave 500 Internal Server Error: bad token *****"),
        (json("\u{feff}[1] \r\n"), "'body': [1]"),
    ] {
        let settings = if reply.is_empty() { "timeout: 1" } else { "token: hunter2" };
        let server =
            Server::new(move |request, _| if request.target == "/bad" { reply.clone() } else { ok("good") }).await;
        let device = server.device(JSON, settings);
        has(device.call("rest.get", &["bad"]).await, expected);
        has(device.call("rest.get", &["next"]).await, "'body': 'good'");
    }
}

#[tokio::test]
async fn points_are_checked_before_any_is_written_and_need_the_lease() {
    let profile = "extends: json
points:
  volts: {read: {get: state}, value: rails/name=main/volts}
  gone: {read: {get: state}, value: absent}
  limit: {write: {put: limit, body: {amps: '{value}'}}, type: int, max: 16}
  label: {write: {post: 'label/{value}'}, type: text}";
    let server = Server::new(|_, _| ok("{rails: [{name: aux, volts: 5}, {name: main, volts: 12.1}]}")).await;
    let is_held = Arc::new(AtomicBool::new(true));
    let lease = is_held.clone();
    let fence = Fence::new(move || lease.load(Ordering::Relaxed));
    let device = Proxied::fenced(profile, &format!("url: '{}'", server.url), fence).unwrap();
    assert_eq!(device.call("device.read", &["volts"]).await, data("{volts: 12.1}"));
    has(device.call("device.read", &["gone"]).await, "cannot read gone: the reply has nothing at absent");
    has(device.call("device.write", &["label=a", "limit=17"]).await, "cannot write limit: the most is 16");
    has(device.call("device.write", &["limit=1", "label=.."]).await, "cannot write label: the path");
    has(device.call("device.write", &["volts=1"]).await, "it is read-only");
    assert_eq!(device.call("device.write", &["limit=10"]).await, data("{limit: 10}"));
    is_held.store(false, Ordering::Relaxed);
    has(device.call("device.write", &["limit=11"]).await, "no longer holds");
    assert_eq!(server.heard("PUT /limit").await.body, "{\"amps\":10}");
    assert_eq!(server.lines().iter().filter(|it| !it.starts_with("GET")).count(), 1);
}
