//! `/hook`.

use super::*;

/// The example in GitHub's documentation.
const SECRET: &str = "It's a Secret to Everybody";
const BODY: &str = "Hello, World!";
const SIGNED: &str = "X-Hub-Signature-256: sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17";
const TEXT: &str = "Content-Type: text/plain";

#[test]
fn a_path_with_a_secret_takes_only_what_is_signed_with_it() {
    let fleet = Fleet::sylvite();
    let secrets = json!({"/git/*": SECRET, "other": "another"});
    let options = json!({"webhook_secrets": secrets, "webhook_disable_auth": true, "webhook_url": "in/"});
    let (top, [], api) = served(&fleet, options);
    let events = Events::of(&top);
    for (path, header, body) in [
        ("git/a", SIGNED, "Hello, World?"),
        ("git/a", &SIGNED[..SIGNED.len() - 2], BODY),
        ("git/a", "X-Hub-Signature-256: sha256=", BODY),
        ("git/a", "X-Gitlab-Token: It's", BODY),
        ("git/a", &api.log_in("admin"), BODY),
        ("other", SIGNED, BODY),
        ("other//", "X-None: 0", BODY),
        ("%2F%67it//a", "X-None: 0", BODY),
    ] {
        assert_eq!(api.send(&format!("POST /in/{path}"), &[TEXT, header], body).status, 401, "{path} {header}");
    }
    assert!(events.until_now().iter().all(|(tag, _)| !tag.contains("netapi")));
    assert!(top.run("sylvite audit show -c $CONF").ok().out.contains("signature is wrong"));

    for (path, header, is_kept) in
        [("git/hub", SIGNED, false), ("git/lab", &format!("X-Gitlab-Token: {SECRET}"), false), ("open", SIGNED, true)]
    {
        assert_eq!(api.send(&format!("POST /in/{path}"), &[TEXT, header], BODY).json(), json!({"success": true}));
        let event = events.wait_for(&format!("salt/netapi/hook/{path}"));
        assert_eq!(
            (&event["body"], event["headers"].get(header.split(':').next().unwrap()).is_some()),
            (&json!(BODY), is_kept)
        );
    }
}

#[test]
fn a_webhook_sets_off_a_reaction_and_leaves_its_credentials_behind() {
    let fleet = Fleet::sylvite();
    let sls = "echo:\n  local.test.echo:\n    - tgt: web1\n    - arg: ['{{ data.post.ref }}']\n";
    let sls = fleet.node("files").write("react.sls", sls);
    let reactor = format!("{ABOVE_SYNDICS}reactor: [{{salt/netapi/hook/deploy: [{sls:?}]}}]\n");
    let top = fleet.master("top", &(reactor + &Api::master_options(USERS)));
    fleet.minion("web1", &fleet.syndic("east", &top, ""), "");
    let api = Api::start(&top, json!({}));
    top.wait_for_minions(&["web1"]);
    let (token, events) = (api.log_in("admin"), Events::of(&top));

    let headers =
        [&token, "Cookie: a=b", "Authorization: Basic YTpi", "X-Api-Key: k", "Remote-Addr: 192.0.2.1", "x-b3id: 7"];
    assert_eq!(api.send("POST /hook/deploy", &headers, r#"{"ref": "v2"}"#).status, 200);
    let kept = json!({
        "Host": "api", "Content-Type": "application/json", "Content-Length": "13", "Remote-Addr": "127.0.0.1", "X-B3Id": "7",
    });
    assert_eq!(events.wait_for("salt/netapi/hook/deploy")["headers"], kept);
    wait_until("the reaction", || {
        events.heard().iter().any(|(_, data)| data["id"] == "web1" && data["return"] == "v2")
    });

    api.send("POST /hook/a%0Ab", &[&token], "").fails(400, "no control codes");
    api.send("POST /hook", &[&token, TEXT], &"a".repeat(600_000)).fails(413, "an event holds");
}
