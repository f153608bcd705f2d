//! What the console is told, by each user's rules and within its limits.

use super::*;

#[test]
fn each_user_is_shown_what_their_rules_allow() {
    let fleet = Fleet::sylvite();
    let (top, api) = top(&fleet, "");
    let _minions = ["web1", "db1"].map(|id| fleet.minion(id, &top, ""));
    top.wait_for_minions(&["web1", "db1"]);
    let [admin, webmaster, onlooker] = ["admin", "webmaster", "onlooker"].map(|name| User::of(&api, name));
    let (wide, beyond) = (admin.runs("*", "test.echo", "wide"), admin.runs("web1", "cmd.run", "'echo beyond'"));
    let own = webmaster.runs("web*", "test.arg", "1 'two words' flag=[a]");

    let returned = &webmaster.sees(&format!("return?jid={own}&id=web1"))["return"]["value"];
    assert_eq!((&returned["args"], &returned["kwargs"]["flag"]), (&json!([1, "two words"]), &json!(["a"])));
    let on_all = json!({"tgt": "*", "tgt_type": "glob", "fun": "test.ping"});
    webmaster.post("run", on_all).fails(401, "on every minion of this target");
    assert_eq!(column(&webmaster.sees("minions")["minions"], "id"), json!(["web1"]));
    assert_eq!(webmaster.sees("minion?id=web1")["grains"]["id"], "web1");
    webmaster.ask("minion?id=db1").fails(400, "no minion db1 that you may see");
    for view in ["tree", "keys", "audit", "rollouts", "rollout?id=x", "transactions", "transaction?id=x"] {
        onlooker.ask(view).fails(401, "no rule lets onlooker");
    }

    assert_eq!(column(&webmaster.sees("jobs")["jobs"], "jid"), json!([own]));
    webmaster.ask(&format!("job?jid={wide}")).fails(400, "that you may see");
    assert_eq!(column(&onlooker.sees("jobs?search=test.echo")["jobs"], "minions"), json!([1]));
    assert_eq!(column(&admin.sees(&format!("job?jid={wide}"))["groups"], "minions"), json!([["db1", "web1"]]));
    let group = onlooker.sees(&format!("job?jid={wide}"))["groups"][0].take();
    assert_eq!(pick(&group, &["count", "minions"]), json!({"count": 1, "minions": ["web1"]}));
    let members = onlooker.sees(&format!("group?jid={wide}&group={}", group["group"].as_str().unwrap()));
    assert_eq!(members["minions"], json!(["web1"]));
    onlooker.ask(&format!("return?jid={wide}&id=db1")).fails(400, "that you may see");
    onlooker.ask(&format!("job?jid={beyond}")).fails(400, "that you may see");
    let [some, all] = [&onlooker, &admin].map(|it| it.sees("events").to_string());
    for (text, is_theirs) in [("ret/web1", true), ("ret/db1", false), ("beyond", false)] {
        assert_eq!((some.contains(text), all.contains(text)), (is_theirs, true), "{text} in {some}");
    }

    // Looking is not on record, unless it is refused.
    assert_eq!(admin.sees("audit?kind=runner")["records"], json!([]));
    let refusals = admin.sees("audit?kind=refusal&user=onlooker&text=manage.status")["records"].take();
    assert_eq!(column(&refusals, "fun"), json!(["manage.status"]));

    // What `netapi_enable_clients` leaves out stays out.
    top.stop("salt-api");
    top.set_options("master", "netapi_enable_clients: [local]");
    let api = Api::start(&top, json!({"root_prefix": "/salt"}));
    let send = |request: &str| api.send(request, &[&admin.token], "");
    send("GET /salt/console/views/tree").fails(400, "the client runner is not in");
    send("GET /salt/console/views/keys").fails(400, "the client wheel is not in");
    send("POST /salt/console/keys").fails(400, "the client wheel is not in");
    send(&format!("GET /salt/console/views/job?jid={own}&own=false")).fails(400, "that you may see");
    assert!(send("GET /salt/console/").body.contains("src=\"/salt/console/files/main.js\""));
}

#[test]
fn histories_are_paged_and_bad_input_is_named() {
    let fleet = Fleet::sylvite();
    let (top, api) = top(&fleet, "");
    fleet.minion("web1", &top, "");
    top.wait_for_minions(&["web1"]);
    let admin = User::of(&api, "admin");
    check_histories(&top, &admin);

    let long = admin.runs("web1", "cmd.run", "'seq 300000'");
    let brief = admin.sees(&format!("job?jid={long}"))["groups"][0]["return"].take();
    let more = admin.sees(&format!("return?jid={long}&id=web1"))["return"].take();
    for (shown, most) in [(brief, 17 << 10), (more, 1025 << 10)] {
        let text = shown["value"].as_str().unwrap();
        assert!(shown["cut"] == true && text.len() < most && text.ends_with(" more bytes"), "{}", text.len());
    }
    let odd = admin.runs("web1", "test.arg", ".nan 9007199254740993");
    assert_eq!(
        admin.sees(&format!("job?jid={odd}"))["groups"][0]["return"]["value"]["args"],
        json!(["nan", "9007199254740993"])
    );

    for (view, why) in [
        ("nonsense", "there is no view 'nonsense'"),
        ("minions?ofset=1", "the view takes no `ofset`"),
        ("minions?offset=-1", "`offset`: "),
        ("minions?tgt_type=range&tgt=a", "there is no matcher 'range'"),
        ("minions?presence=away", "`presence` must be one of up, down"),
        ("job?jid=..%2Fx", "`jid`: "),
        ("tree?at=nowhere", "there is no branch nowhere"),
        ("audit?before=x", "`before` must be"),
    ] {
        admin.ask(view).fails(400, why);
    }
    let order =
        |tgt: &str, words: &str| json!({"tgt": tgt, "tgt_type": "glob", "fun": "test.echo", "arguments": words});
    admin.post("run", order("web1", "'open")).fails(400, "a quote that is not closed");
    admin.post("run", order("nobody*", "")).fails(400, "no minions matched");
    api.send("GET /console/files/../../Cargo.toml", &[], "").fails(404, "no such file");

    // A master that was killed has given up on its jobs, and still takes their returns.
    let gate = Gate::new(&fleet);
    let job = format!("job?jid={}", gate.hold(&top, "web1", 1));
    assert_eq!(admin.sees(&job)["counts"]["waiting"], 1);
    top.kill("salt-master");
    admin.ask(&job).fails(503, "the master is not available");
    top.start("salt-master");
    wait_eq(|| admin.ask(&job).json()["groups"][0]["reason"].take(), "Connection lost: the job may have run");
    gate.open();
    wait_eq(|| admin.sees(&job)["groups"][0]["return"]["value"].take(), Gate::OUTPUT);
}

/// Sends `web1` more jobs than a page holds.
pub(super) fn check_histories(top: &Node, admin: &User) {
    let mut sent: Vec<_> = (0..45).map(|number| admin.runs("web1", "test.echo", &number.to_string())).collect();
    sent.reverse();
    let pages = |view: &str, list: &str| {
        let (mut jids, mut before) = (Vec::new(), Some(String::new()));
        while let Some(place) = before {
            let page = admin.sees(&format!("{view}&before={place}"));
            jids.push(column(&page[list], "jid").as_array().unwrap().clone());
            before = page["older"].as_str().map(String::from);
        }
        jids
    };
    let listed = pages("jobs?search=test.echo", "jobs");
    assert_eq!((listed.len(), json!(listed.concat())), (2, json!(sent)));
    let recorded = pages(&format!("audit?text={}", &sent[0][..2]), "records");
    assert!(recorded.len() > 1 && sent.iter().all(|jid| recorded.concat().iter().filter(|it| *it == jid).count() == 2));
    assert_eq!(top.data("salt-run audit.show kind=job limit=1")["records"][0]["jid"], sent[0]);
}
