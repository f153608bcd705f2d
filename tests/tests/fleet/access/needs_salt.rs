//! The same rules under Salt.

use super::cases::{self, CASES, Verdict};
use super::*;

const ASK: &str = r#"
import json, sys
import salt.client, salt.config, salt.exceptions as errors, salt.runner, salt.wheel
opts = salt.config.client_config("conf/master")
local, verdicts = salt.client.LocalClient(mopts=opts), []
for at, (target, funs, args) in enumerate(json.load(open("cases.json"))):
    login = {"eauth": "sharedsecret", "username": f"u{at}x", "password": sys.argv[1]}
    try:
        if target.startswith("@"):
            client = salt.runner.RunnerClient(opts) if target == "@runner" else salt.wheel.WheelClient(opts)
            named = args[0].pop() if args[0] and isinstance(args[0][-1], dict) else {}
            named.pop("__kwarg__", None)
            client.master_call(fun=funs[0], kwarg={"arg": args[0], "kwarg": named}, **login)
        else:
            local.pub(target, *((funs, args) if funs[1:] else (funs[0], args[0])), tgt_type="compound", **login)
        verdicts.append(True)
    except (errors.AuthorizationError, errors.EauthAuthenticationError):
        verdicts.append(False)
print(json.dumps(verdicts))
"#;

#[test]
#[ignore = "needs Salt"]
fn salt_gives_the_same_verdicts_but_for_those_listed() {
    let fleet = Fleet::sylvite();
    let top = cases::site(&fleet.with(&Commands::salt()), &fleet);
    let case = |(_, target, funs, args, _): &(_, &str, &str, &str, _)| {
        json!([target, funs.split(',').collect::<Vec<_>>(), serde_json::from_str::<Value>(args).unwrap()])
    };
    top.write("cases.json", CASES.iter().map(case).collect::<Value>().to_string());
    top.write("ask.py", ASK);
    let verdicts: Vec<bool> =
        serde_json::from_value(top.run(&format!("python ask.py {PASSWORD}")).ok().data()).unwrap();
    cases::check(&verdicts, &[Verdict::Allowed, Verdict::Stricter]);
}

#[test]
#[ignore = "needs Salt"]
fn our_syndic_applies_the_rules_that_a_salt_master_leaves_to_it() {
    let fleet = Fleet::sylvite();
    let options = format!("{ABOVE_SYNDICS}syndic_wait: 1\n{}", logins("alice: ['web*': [test.ping]]"));
    let top = fleet.with(&Commands::salt()).master("top", &options);
    let east = fleet.syndic("east", &top, "");
    let _minions = ["web1", "db1"].map(|id| fleet.minion(id, &east, ""));
    top.wait_for_minions(&["web1", "db1"]);
    assert_eq!(top.json(&format!("salt {} web1 test.ping", login("alice"))).data(), json!({"web1": true}));
    let refused = top.json(&format!("salt {} db1 test.ping", login("alice"))).data();
    assert!(refused["db1"].as_str().unwrap().contains("no rule lets alice call the function test.ping"), "{refused}");
}
