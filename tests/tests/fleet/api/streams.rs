//! `/events` and `/ws`.

use tungstenite::Message;

use super::*;

fn listen(api: &Api, token: &str) -> Connection {
    let mut stream = api.connect();
    stream.write("GET /events", &[token], "");
    assert_eq!(stream.head().unwrap().headers["content-type"], "text/event-stream;charset=utf-8");
    assert_eq!(stream.chunk().unwrap(), "retry: 400\n");
    stream
}

/// All up to the part that holds the text.
fn until(text: &str, mut next: impl FnMut() -> String) -> String {
    let mut heard = String::new();
    while !heard.contains(text) {
        heard += &next();
    }
    heard
}

#[test]
fn streams_show_what_their_user_may_see_and_end_with_the_token() {
    let fleet = Fleet::sylvite();
    let (top, [m1], api) = served(&fleet, json!({}));
    let (admin, guest) = (api.log_in("admin"), api.log_in("guest"));
    let (mut all, mut own) = (listen(&api, &admin), listen(&api, &guest));
    let url = format!("ws://api/ws/{}", guest.rsplit(' ').next().unwrap());
    let (mut socket, _) = tungstenite::client(url, api.connect().0.into_inner()).unwrap();
    socket.send("websocket client ready".into()).unwrap();
    assert_eq!(socket.read().unwrap(), Message::text("server received message"));

    top.run("salt m1 test.arg not-for-guests").ok();
    m1.run("salt-call event.send 'app/two\n\ndata: lines'").ok();
    api.send("POST /", &[&guest], r#"{"client": "local", "tgt": "m1", "fun": "test.echo", "arg": "hi"}"#).returned();
    let last = r#""return": "hi""#;
    let heard = until(last, || all.chunk().unwrap());
    assert!(heard.contains("not-for-guests") && heard.contains("app/two"), "{heard}");
    for event in heard.split("\n\n").filter(|it| !it.trim().is_empty()) {
        let (tag, data) = event.trim_start().strip_prefix("tag: ").and_then(|it| it.split_once("\ndata: ")).unwrap();
        assert_eq!(serde_json::from_str::<Value>(data).unwrap()["tag"].as_str().unwrap().replace('\n', " "), tag);
    }
    for heard in [until(last, || own.chunk().unwrap()), until(last, || socket.read().unwrap().to_string())] {
        assert!(!heard.contains("not-for-guests"), "{heard}");
    }

    api.send("POST /logout", &[&guest], "").returned();
    while own.chunk().is_some() {}
    while !socket.read().unwrap().is_close() {}
    api.send("GET /events?token=1", &[&admin], "").fails(400, "takes no query");
    top.stop("salt-api");
    while all.chunk().is_some() {}
}
