//! Salt's own client against our API, and the same requests to Salt's API and to ours.

use super::*;

/// They differ from one call to the next, so only their kinds are compared.
const FLEETING: [&str; 5] = ["token", "start", "expire", "_stamp", "StartTime"];

#[test]
#[ignore = "needs Salt"]
fn pepper_works_unchanged() {
    let fleet = Fleet::sylvite();
    let host = fleet.node_of("host", Commands::salt());
    let (top, [_, _], api) = served(&fleet, certified(&host));
    // With Salt beside it, pepper loads all of Salt's modules to print. Its users seldom have that.
    host.write("alone/salt.py", "raise ImportError");
    let pepper = |words: &str, password: &str| {
        host.run_with(&format!("pepper {words}"), |command| {
            command.env("SALTAPI_URL", format!("https://127.0.0.1:{}", api.port())).env("SSL_CERT_FILE", "ca.pem");
            command.env("SALTAPI_EAUTH", "sharedsecret").env("SALTAPI_USER", "admin").env("SALTAPI_PASS", password);
            command.env("HOME", &host.root).env("PYTHONPATH", "alone").env("no_proxy", "*");
        })
    };
    let returned = |words: &str| pepper(words, Api::PASSWORD).ok().data()["return"].take();

    let pinged = &returned("'*' test.ping")[0];
    assert_eq!([&pinged["m1"]["ret"], &pinged["m2"]["ret"]], [true, true]);
    assert_eq!(returned("-T -L m2 cmd.run 'echo $A' 'env={A: b}'")[0]["m2"]["ret"], "b");
    assert_eq!(returned("--run-uri m1 test.echo hi")[0]["m1"]["ret"], "hi");
    assert_eq!(returned("--batch 1 '*' test.ping").as_array().unwrap().len(), 2);
    assert_eq!(returned("--client wheel key.list match=acc")[0]["data"]["return"], json!({"minions": ["m1", "m2"]}));
    let jid = top.run("salt --show-jid m1 test.true").ok().jid();
    assert_eq!(
        returned(&format!("--client runner jobs.lookup_jid jid={jid}"))[0]["data"]["return"],
        json!({"m1": true})
    );
    pepper("'*' test.ping", "guess").fails(1, "Authentication denied");
}

/// A request, who sends it, one more header, and a body. `JID` is a job that has ended.
#[rustfmt::skip]
fn requests() -> Vec<(&'static str, &'static str, &'static str, String)> {
    let (none, admin, guest) = ("X-None: 0", || Api::credentials("admin"), || Api::credentials("guest"));
    let command = |lowstate: Value| ("POST /", "admin", none, lowstate.to_string());
    let job = |more| command(serde_json::from_str(&joined(json!({"client": "local", "tgt": "m1", "fun": "test.ping"}), more)).unwrap());
    let get = |request, user| (request, user, none, String::new());
    vec![
        get("GET /login", ""), get("GET /nothing", ""), get("GET /login/", ""), get("DELETE /login", ""),
        get("GET /minions", ""), get("GET /jobs", ""), get("GET /keys", ""), get("GET /events", ""), get("GET /stats", ""),
        get("GET /keys", "admin"), get("GET /keys/nobody", "admin"), get("GET /keys", "guest"), get("GET /jobs", "guest"),
        get("GET /jobs/JID", "admin"), get("GET /minions/nobody", "admin"), get("GET /events?token=1", "admin"),
        ("POST /login", "", none, admin().to_string()),
        ("POST /login", "", FORM, format!("eauth=sharedsecret&username=guest&password={}", Api::PASSWORD)),
        ("POST /login", "", none, joined(admin(), json!({"password": "guess"}))),
        ("POST /login", "", none, json!({"username": "admin"}).to_string()),
        ("POST /token", "", none, admin().to_string()),
        ("POST /", "", none, PING.into()),
        ("POST /", "", "X-Auth-Token: c0ffee", PING.into()),
        ("POST /", "guest", none, PING.into()),
        ("POST /", "admin", none, "{".into()),
        ("POST /", "admin", none, String::new()),
        ("POST /", "admin", "Accept: text/xml", PING.into()),
        ("POST /", "admin", "Accept: application/x-yaml", PING.into()),
        ("POST /", "admin", YAML, "- {client: local, tgt: m1, fun: test.echo, arg: é}".into()),
        ("POST /", "admin", FORM, "client=local&tgt=m1&fun=test.arg_clean&arg=1&arg=a+b&arg=n=[2]".into()),
        ("POST /", "admin", none, format!("[{PING}, {PING}]")),
        job(json!({"client": "other"})),
        job(json!({"tgt": "nobody"})),
        job(json!({"tgt": ["m1"], "tgt_type": "list", "full_return": true})),
        job(json!({"tgt": "id|m1", "tgt_type": "grain", "delimiter": "|"})),
        job(json!({"fun": "test.arg_clean", "arg": ["1", "a=1"], "kwarg": {"b": "2"}, "unheard_of": 1})),
        job(json!({"fun": ["test.ping", "test.echo"], "arg": [[], ["a"]]})),
        job(json!({"fun": "test.false", "full_return": true})),
        job(json!({"client": "local_async"})),
        job(json!({"client": "local_async", "tgt": "nobody"})),
        job(json!({"client": "local_batch", "batch": "50%"})),
        job(json!({"client": "local_subset", "subset": 1})),
        command(json!({"client": "runner", "fun": "test.arg", "arg": ["1", "a=2"], "kwarg": {"b": "3"}, "c": "4"})),
        command(json!({"client": "runner", "fun": "test.arg", "arg": [1], "a": 2, "full_return": true})),
        command(json!({"client": "runner_async", "fun": "test.arg"})),
        command(json!({"client": "wheel", "fun": "key.name_match", "match": "m*"})),
        command(json!({"client": "wheel_async", "fun": "key.list_all"})),
        ("POST /minions", "admin", FORM, "tgt=m1&fun=test.ping".into()),
        ("POST /run", "", none, joined(admin(), json!({"client": "local", "tgt": "*", "fun": "test.ping"}))),
        ("POST /run", "", none, joined(guest(), json!({"client": "local", "tgt": "*", "fun": "test.ping"}))),
        ("POST /run", "", none, joined(guest(), json!({"client": "runner", "fun": "test.arg"}))),
        ("POST /run", "", none, PING.into()),
        ("POST /hook/a", "", none, "{}".into()),
        ("POST /hook/a/b", "admin", FORM, "a=1&a=2&b=x+y".into()),
        ("POST /logout", "admin", none, String::new()),
        ("POST /", "admin", none, PING.into()),
    ]
}

/// The status of each answer, and the body of each success. Salt tells of a failure in a page of HTML.
fn answers(fleet: &Fleet, top: &Node, minion: &str) -> Vec<Value> {
    fleet.minion(minion, top, "id: m1");
    let api = Api::start(top, json!({}));
    top.wait_for_minions(&["m1"]);
    let (admin, guest) = (api.log_in("admin"), api.log_in("guest"));
    let first = r#"{"client": "local", "tgt": "m1", "fun": "test.echo", "arg": ["a"], "full_return": true}"#;
    let jid = api.send("POST /", &[&admin], first).returned()[0]["m1"]["jid"].take();
    let answer = |(request, user, header, body): (&str, _, _, String)| {
        let token = match user {
            "admin" => &admin,
            "guest" => &guest,
            _ => "X-None: 0",
        };
        let answer = api.send(&request.replace("JID", jid.as_str().unwrap()), &[token, header], &body);
        let body = serde_json::from_str(&answer.body).unwrap_or(Value::from(answer.body));
        json!([answer.status, (answer.status < 300).then(|| steady(body))])
    };
    requests().into_iter().map(answer).collect()
}

/// Salt's sweep of old tokens also removes one that is being written, and that login fails. So this master sweeps
/// once, and has done so.
fn swept_master(salt: &Fleet) -> std::rc::Rc<Node> {
    let (top, stale) = (salt.node("salt"), "var/cache/salt/master/tokens/stale");
    salt.configure_master(&top, None, &format!("{}loop_interval: 3600", Api::master_options(USERS)));
    top.write(stale, "");
    salt.start(&top, "salt-master", "master");
    wait_until("Salt to sweep its tokens", || !top.has(stale));
    top
}

fn steady(value: Value) -> Value {
    let is_jid = |part: &str| part.len() >= 20 && part.bytes().take(20).all(|it| it.is_ascii_digit());
    match value {
        Value::String(text) => {
            text.split('/').map(|it| if is_jid(it) { "JID" } else { it }).collect::<Vec<_>>().join("/").into()
        }
        Value::Array(items) => items.into_iter().map(steady).collect(),
        Value::Object(map) => {
            let kind = |it: &Value| format!("{:?}", std::mem::discriminant(it)).into();
            let entry = |(key, it): (String, Value)| {
                (key.clone(), if FLEETING.contains(&&*key) { kind(&it) } else { steady(it) })
            };
            map.into_iter().map(entry).collect()
        }
        other => other,
    }
}

#[test]
#[ignore = "needs Salt"]
fn answers_are_those_of_salts_api() {
    let fleet = Fleet::sylvite();
    let ours = answers(&fleet, &fleet.master("sylvite", &Api::master_options(USERS)), "sylvite-m1");
    let salt = fleet.with(&Commands::salt());
    let salts = answers(&salt, &swept_master(&salt), "salt-m1");
    let all = requests().into_iter().zip(salts.iter().zip(&ours)).filter(|(_, (salt, ours))| salt != ours);
    let told: Vec<_> =
        all.map(|(request, (salt, ours))| format!("{request:?}\n     Salt: {salt}\n  Sylvite: {ours}")).collect();
    assert!(told.is_empty(), "{}", told.join("\n"));
}
