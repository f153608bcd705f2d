//! The clients, and the forms that a command may take.

use super::*;

#[test]
fn jobs_are_run_and_minions_that_are_down_are_named() {
    let fleet = Fleet::sylvite();
    let (top, [_, _, m3], api) = served(&fleet, json!({}));
    let (token, mut connection) = (api.log_in("admin"), api.connect());
    let mut run = |lowstate: Value| connection.send("POST /", &[&token], &lowstate.to_string()).returned();
    m3.stop("salt-minion");
    wait_eq(|| top.data("salt-run manage.down"), json!(["m3"]));

    let ping = |more| serde_json::from_str(&joined(json!({"tgt": "*", "fun": "test.ping"}), more)).unwrap();
    assert_eq!(run(ping(json!({"client": "local"}))), json!([{"m1": true, "m2": true, "m3": false}]));
    let mut batch = run(ping(json!({"client": "local_batch", "batch": 1}))).as_array().unwrap().clone();
    batch.sort_by_key(Value::to_string);
    assert_eq!(batch, [json!({"m1": true}), json!({"m2": true}), json!({"m3": false})]);
    assert_eq!(keys_of(&run(ping(json!({"client": "local_subset", "subset": 1})))[0]).len(), 1);
    let halted = json!({"client": "local_batch", "tgt": "m[12]", "fun": "cmd.run", "arg": "exit 1", "batch": "1", "failhard": true});
    assert_eq!(run(halted).as_array().unwrap().len(), 1);

    let started =
        run(json!({"client": "local_async", "tgt": "m1", "fun": "test.echo", "arg": "é", "metadata": {"a": 1}}));
    let jid = started[0]["jid"].as_str().unwrap();
    wait_eq(|| api.send(&format!("GET /jobs/{jid}"), &[&token], "").returned(), json!([{"m1": "é"}]));
    let job = &api.send("GET /jobs/", &[&token], "").returned()[0][jid];
    assert_eq!(pick(job, &["User", "Metadata"]), json!({"User": "admin", "Metadata": {"a": 1}}));
    let by_number = format!(r#"{{"client": "runner", "fun": "jobs.lookup_jid", "jid": {jid}}}"#);
    assert_eq!(api.send("POST /", &[&token], &by_number).returned(), json!([{"m1": "é"}]));
}

#[test]
fn a_command_may_be_json_yaml_or_a_form() {
    let fleet = Fleet::sylvite();
    let (_, [_], api) = served(&fleet, json!({}));
    let token = api.log_in("admin");
    let yaml = "- client: local\n  tgt: m1\n  fun: test.arg\n  arg: [1, a & b, 'n=[2]']\n  kwarg: {k: é}\n";
    let json =
        r#"{"client": "local", "tgt": "m1", "fun": "test.arg", "arg": [1, "a & b", "n=[2]"], "kwarg": {"k": "é"}}"#;
    for (kind, body) in [
        (YAML, yaml.to_owned()),
        (YAML, format!("\u{feff}{}", yaml.replace('\n', " \r\n"))),
        ("Content-Type: Application/JSON; charset=utf-8", format!("\u{feff}{json}\r\n")),
        ("Content-Type: text/plain", json.into()),
        (FORM, "client=local&tgt=m1&fun=test.arg&arg=1&arg=a+%26+b&arg=n=[2]&kwarg={k:+%C3%A9}&timeout=30".into()),
    ] {
        let got = &api.send("POST /", &[&token, kind], &body).returned()[0]["m1"];
        let expected = (&json!([1, "a & b"]), json!({"n": [2], "k": "é"}));
        assert_eq!((&got["args"], pick(&got["kwargs"], &["n", "k"])), expected, "{body}");
    }
    let answer = api.send("POST /", &[&token, "Accept: application/json;q=0.5, application/x-yaml"], PING);
    assert_eq!((&*answer.headers["content-type"], &*answer.body), ("application/x-yaml", "return:\n- m1: true\n"));
}

#[test]
fn a_bad_command_is_explained_and_keeps_its_whole_request_from_running() {
    let fleet = Fleet::sylvite();
    let (top, [_], api) = served(&fleet, json!({}));
    let token = api.log_in("admin");
    for (wrong, reason) in [
        (json!({"client": "ssh"}), "`client` is 'ssh'"),
        (json!({"fun": null}), "there is no `fun`"),
        (json!({"tgt": null}), "there is no `tgt`"),
        (json!({"tgt_type": "guess"}), "there is no matcher 'guess'"),
        (json!({"timeout": "soon"}), "`timeout`"),
        (json!({"timeout": 1e300}), "up to a year"),
        (json!({"subset": 0}), "`subset` must be"),
        (json!({"batch": "most"}), "`batch`"),
        (json!({"kwarg": [1]}), "`kwarg`"),
        (json!({"ret": "mysql"}), "`ret` is not supported"),
        (json!({"fun": ["test.ping", "test.true"], "arg": [[]]}), "a list for each"),
    ] {
        let good = json!({"client": "local", "tgt": "m1", "fun": "test.version"});
        api.send("POST /", &[&token], &format!("[{good}, {}]", joined(good.clone(), wrong))).fails(400, reason);
    }
    assert_eq!(top.jobs_of("test.version"), [""; 0]);
    api.send("POST /", &[&token], "{\n\"client\"}").fails(400, "line 2");
    api.send("POST /", &[&token], &"[".repeat(10_000)).fails(400, "recursion limit");
    api.send("POST /", &[&token, YAML], "a: &x [1]\nb: [*x, *x]").fails(400, "anchors");
    api.send("POST /", &[&token, "Content-Type: text/xml"], "<a/>").fails(406, "Content-Type");
    api.send("GET /jobs/nonsense", &[&token], "").fails(400, "jid");

    top.stop("salt-master");
    api.send("POST /", &[&token], PING).fails(503, "the master is not available");
}

#[test]
fn a_batch_and_a_runner_go_on_when_their_client_has_gone() {
    let fleet = Fleet::sylvite();
    let (top, [_, _], api) = served(&fleet, json!({}));
    let (token, gate, events) = (api.log_in("admin"), Gate::new(&fleet), Events::of(&top));
    let mut connection = api.connect();
    let batch = json!({"client": "local_batch", "tgt": "*", "fun": "cmd.run", "arg": [gate.command()], "batch": 1});
    connection.write("POST /", &[&token], &batch.to_string());
    gate.wait_for(1);
    drop(connection);
    let runner = json!({"client": "runner", "fun": "salt.cmd", "arg": ["cmd.run", gate.command()], "timeout": 0.05});
    api.send("POST /", &[&token], &runner.to_string()).fails(504, "goes on");
    gate.wait_for(2);
    gate.open();
    wait_eq(|| events.heard().iter().filter(|(_, data)| data["return"] == Gate::OUTPUT).count(), 3);
}

#[test]
fn a_key_is_made_once() {
    let fleet = Fleet::sylvite();
    let (top, [], api) = served(&fleet, json!({}));
    let body = joined(Api::credentials("admin"), json!({"mid": "web9"}));
    let archive = api.send("POST /keys", &[], &body);
    assert_eq!(archive.headers["content-disposition"], r#"attachment; filename="saltkeys-web9.tar""#);
    let tar = top.write("keys.tar", &archive.body);
    assert!(std::process::Command::new("tar").arg("xf").arg(tar).current_dir(&top.root).status().unwrap().success());
    assert_eq!(top.read("minion.pub").trim(), top.read("etc/salt/pki/master/minions/web9").trim());
    assert!(top.read("minion.pem").contains("PRIVATE KEY"));
    api.send("POST /keys", &[], &body).fails(409, "`force`");
}
