//! `rest.*` and `yang.*` states, against a store of JSON that answers as RESTCONF does.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};

use super::*;
use crate::support::devices::{converges, single, state_fails};

/// Like a device, it has an order of its own for `tags`, never shows a `password`, and passes over `fixed`.
fn as_kept(value: &mut Value) {
    match value {
        Value::Object(map) => {
            map.retain(|name, _| !["password", "fixed"].contains(&&**name));
            map.get_mut("tags")
                .and_then(Value::as_array_mut)
                .into_iter()
                .for_each(|it| it.sort_by_key(Value::to_string));
            map.values_mut().for_each(as_kept);
        }
        Value::Array(items) => items.iter_mut().for_each(as_kept),
        _ => {}
    }
}

fn patch(old: &mut Value, new: Value) {
    match new {
        Value::Object(map) => map.into_iter().for_each(|(name, it)| patch(&mut old[name], it)),
        Value::Array(mut entries) if entries[0].is_object() => patch(&mut old[0], entries.remove(0)),
        new => *old = new,
    }
}

fn serve(mut stream: &TcpStream, store: &mut BTreeMap<String, Value>) -> Option<()> {
    let mut reader = BufReader::new(stream);
    let head: Vec<String> = (&mut reader).lines().map_while(Result::ok).take_while(|it| !it.is_empty()).collect();
    let length = head.iter().find_map(|it| it.to_lowercase().strip_prefix("content-length: ")?.parse().ok());
    let mut body = vec![0; length.unwrap_or(0)];
    reader.read_exact(&mut body).ok()?;
    let mut body: Value = serde_json::from_slice(&body).unwrap_or_default();
    let [method, path] = head.first()?.split([' ', '?']).take(2).collect::<Vec<_>>().try_into().ok()?;
    as_kept(&mut body);
    let (status, answer) = match (method, store.get_mut(path)) {
        ("GET", Some(found)) => (200, found.to_string()),
        ("PUT", _) => (store.insert(path.into(), body).map_or(201, |_| 200), String::new()),
        ("POST", _) => (store.insert(format!("{path}/{}", body["id"]), body).map_or(201, |_| 409), String::new()),
        ("PATCH", Some(old)) => (patch(old, body), (200, String::new())).1,
        ("DELETE", _) => (store.remove(path).map_or(404, |_| 200), String::new()),
        _ => (404, String::new()),
    };
    let head = format!("HTTP/1.1 {status} X\r\nConnection: close\r\nContent-Type: application/json");
    write!(stream, "{head}\r\nContent-Length: {}\r\n\r\n{answer}", answer.len()).ok()
}

#[test]
fn resources_and_subtrees_converge_over_http() {
    let (fleet, listener) = (Fleet::sylvite(), TcpListener::bind("127.0.0.1:0").unwrap());
    let proxy =
        format!("proxy: {{proxytype: rest, profile: json, url: 'http://{}/api'}}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        let mut store = BTreeMap::new();
        listener.incoming().flatten().for_each(|stream| _ = serve(&stream, &mut store));
    });
    let top = fleet.master("top", "");
    fleet.proxy("d", &top, &proxy);
    wait_until("an answer", || top.run("salt -t 1 d test.ping").out.contains("True"));
    let (converges, fails) = (|line| converges(&top, "d", line), |line, reason| state_fails(&top, "d", line, reason));
    let body = |line: &str| top.data(&format!("salt d rest.get {line}"))["d"]["body"].take();

    let made = converges(
        "rest.present users/7 create=users data='{id: 7, tags: [b, a], password: sesame}' ignore=password unordered=tags",
    );
    assert!(made["diff"].as_str().unwrap().contains("+  \"password\": *****"), "{made}");
    converges("rest.present 'users/{id}' args='{id: 7}' data='{role: ops}'");
    converges("rest.present users/7 data='{role: dev}' method=put");
    assert_eq!(body("users/7"), json!({"id": 7, "tags": ["a", "b"], "role": "dev"}));
    fails("rest.present users/7 data='{fixed: 1}'", "still differs");
    converges("rest.absent users/7");

    let entry = "'m:ports/port[name=eth1/2][unit=0]'";
    let lines = [
        format!("yang.present {entry} data='{{mtu: 1500, tags: [b, a], kind: copper}}'"),
        format!("yang.present {entry} data='{{mtu: 9000}}'"),
        format!("yang.replaced {entry} data='{{tags: [b, a], mtu: 9000}}'"),
        format!("yang.absent {entry}"),
        format!("yang.replaced {entry} data='{{tags: []}}'"),
        format!("yang.present {entry} confirm=True"),
    ];
    converges(&lines[0]);
    assert_eq!(single(&top, "d", &lines[0].replace("copper", "\"m:copper\""))["changes"], json!({}));
    let changed =
        converges(&lines[1])["diff"].as_str().unwrap().lines().filter(|it| it.starts_with(['-', '+'])).count();
    assert_eq!(changed, 2);
    converges(&lines[2]);
    let kept = body("'data/m:ports/port={n},0' args='{n: eth1/2}'");
    assert_eq!(kept, json!({"m:port": [{"name": "eth1/2", "unit": 0, "tags": ["a", "b"], "mtu": 9000}]}));
    converges(&lines[3]);
    fails(&lines[4], "would wipe the node");
    fails(&lines[5], "RESTCONF has no confirmed commit");
    fails("yang.present 'm:a[b=c'", "a `[` is not closed");
    fails("yang.absent ''", "is not a path");
}
