//! Every route, with no credentials and with too few.

use super::*;

/// They say nothing of the fleet.
#[rustfmt::skip]
const OPEN: [&str; 7] = [
    "GET /", "GET /run", "GET /login", "GET /openapi.json", "GET /console", "GET /console/files/{file}",
    "GET /console/session",
];
/// They need an account, and no rule.
#[rustfmt::skip]
const FOR_ANY_USER: [&str; 8] = [
    "POST /login", "POST /token", "POST /logout", "GET /stats", "POST /hook", "POST /hook/{path}",
    "GET /console/functions", "GET /console/functions/{fun}",
];
/// They show each user what is theirs.
const STREAMS: [&str; 3] = ["GET /events", "GET /ws", "GET /ws/{token}"];

/// The description is made from the router's own table.
fn routes(api: &Api) -> Vec<String> {
    let paths = api.send("GET /openapi.json", &[], "").json()["paths"].take();
    let methods =
        |path: String| keys_of(&paths[&path]).into_iter().map(move |it| format!("{} {path}", it.to_uppercase()));
    keys_of(&paths).into_iter().flat_map(methods).collect()
}

/// What the route would carry out, for each client where it takes one.
fn bodies(route: &str) -> Vec<Value> {
    let command = |client: &str| match client.split('_').next() {
        Some("local") => json!({"client": client, "tgt": "m1", "fun": "test.version"}),
        Some("runner") => json!({"client": client, "fun": "manage.up"}),
        _ => json!({"client": client, "fun": "key.delete", "match": "m1"}),
    };
    let clients = "local local_async local_batch local_subset runner runner_async wheel wheel_async";
    match route {
        "POST /" | "POST /run" => clients.split(' ').map(command).collect(),
        "POST /minions" => vec![command("local")],
        "POST /keys" => vec![json!({"mid": "intruder"})],
        "POST /console/run" => vec![json!({"tgt": "m1", "tgt_type": "glob", "fun": "test.version"})],
        "POST /console/keys" => vec![json!({"action": "accept", "keys": [{"id": "m2", "region": [], "pem": ""}]})],
        _ => vec![json!({})],
    }
}

#[test]
fn every_route_refuses_those_with_no_credentials_or_too_few() {
    let fleet = Fleet::sylvite();
    let (top, [_], api) = served(&fleet, json!({}));
    let jid = top.run("salt --async m1 test.true").ok().jid();
    let (guest, revoked) = (api.log_in("guest"), api.log_in("admin"));
    api.send("POST /logout", &[&revoked], "").returned();
    let (events, routes) = (Events::of(&top), routes(&api));
    assert!(routes.len() >= 23, "{routes:?}");

    let mut let_in = Vec::new();
    for route in routes.iter().filter(|it| !OPEN.contains(&it.as_str())) {
        let mut claims =
            vec![("X-None: 0", json!({})), (&revoked, json!({})), ("Authorization: Bearer a.b.c", json!({}))];
        if ![&FOR_ANY_USER[..], &STREAMS].concat().contains(&route.as_str()) {
            claims.extend([(guest.as_str(), json!({})), (&guest, Api::credentials("guest"))]);
        }
        for (header, credentials) in claims {
            let parts =
                [("{mid}", "m1"), ("{jid}", &jid), ("{path}", "a/b"), ("{token}", header.rsplit(' ').next().unwrap())];
            let request = parts
                .iter()
                .fold(route.replace("{view}", "tree").replace("{fun}", "test.ping"), |route, (name, value)| {
                    route.replace(name, value)
                });
            for body in bodies(route) {
                let body = if route.starts_with("POST") { joined(body, credentials.clone()) } else { String::new() };
                let mut connection = api.connect();
                connection.write(&request, &[header], &body);
                let status = connection.head().unwrap().status;
                let_in.extend((status != 401).then(|| format!("{status} to {route} with {header} and {body}")));
            }
        }
    }
    assert!(let_in.is_empty(), "{let_in:#?}");
    let acts = ["salt/job/", "salt/run/", "salt/wheel/", "salt/key", "salt/netapi/"];
    let is_act = |tag: &str| acts.iter().any(|start| tag.starts_with(start)) && !tag.contains(&jid);
    assert_eq!(events.until_now().into_iter().filter(|it| is_act(&it.0)).collect::<Vec<_>>(), []);

    let trail = top.run("sylvite audit show -c $CONF").ok().out;
    assert!(trail.lines().any(|line| line.contains("127.0.0.1") && line.contains("no credentials")), "{trail}");
    let echo = json!({"client": "local", "tgt": "m1", "fun": "test.echo", "arg": "hi"}).to_string();
    assert_eq!(api.send("POST /", &[&guest], &echo).returned(), json!([{"m1": "hi"}]));
}

#[test]
fn wrong_passwords_are_refused_and_then_slowed() {
    let fleet = Fleet::sylvite();
    let (_, [], api) = served(&fleet, json!({}));
    let with = |password: &str| joined(Api::credentials("admin"), json!({"password": password}));
    for (route, password) in [("POST /login", ""), ("POST /token", "guess")] {
        assert_eq!(api.send(route, &[], &with(password)).status, 401);
    }
    let mut answers = (0..20).map(|_| api.send("POST /login", &[], &with("guess")));
    let slowed = answers.find(|it| it.status != 401).expect("no login was slowed");
    slowed.fails(429, "too many failed logins");
    assert!(slowed.headers["retry-after"].parse::<u32>().unwrap() > 0);
}
