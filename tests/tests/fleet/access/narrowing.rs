//! What a region or a minion accepts from above.

use super::*;

#[test]
fn a_region_and_a_minion_narrow_by_the_name_that_travels_with_the_job() {
    let fleet = Fleet::sylvite();
    let top = fleet.master("top", &format!("{ABOVE_SYNDICS}{}", logins("'*': ['.*']")));
    let all = format!("{}: ['.*']", user());
    let narrowed = format!(
        "accept_jobs: {{{all}, alice: ['web*': ['test.*']]}}\npublisher_acl_blacklist: {{modules: [test.false]}}"
    );
    let east = fleet.syndic("east", &top, &narrowed);
    fleet.minion("web1", &east, "");
    fleet.minion("web2", &east, &format!("accept_jobs: {{{all}, '*': [test.ping]}}"));
    fleet.minion("db1", &east, "");
    fleet.minion("hub", &top, "");
    top.wait_for_minions(&["web1", "web2", "db1", "hub"]);
    let salt = |user: &str, words: &str| top.json(&format!("salt {} {words}", login(user)));
    let says = |returns: &Value, id: &str, why: &str| {
        assert!(returns[id].as_str().is_some_and(|it| it.contains(why)), "{returns}")
    };

    assert_eq!(salt("alice", "'web*' test.ping").ok().data(), each(&["web1", "web2"], true));
    let returns = salt("alice", "'web*' test.true").exits(1).data();
    assert_eq!(returns["web1"], true);
    says(&returns, "web2", "The job was not run: `accept_jobs` on this minion does not let alice run it");
    let returns = salt("alice", "'*' test.ping").exits(1).data();
    assert_eq!(returns["hub"], true);
    says(&returns, "db1", "its region refuses it: by `accept_jobs`, no rule lets alice call the function test.ping");
    says(&salt("bob", "web1 test.ping").exits(1).data(), "web1", "no rule lets bob");
    says(&top.json("salt web1 test.false").exits(1).data(), "web1", "`publisher_acl_blacklist` bars test.false");
    let refusals = trail(&east, "--kind refusal --user bob");
    assert_eq!(
        pick(&refusals[0], &["fun", "origin", "eauth"]),
        json!({"fun": "test.ping", "origin": "above", "eauth": "sharedsecret"})
    );
}

#[test]
fn a_disabled_module_is_gone_by_every_way_and_a_whitelist_limits_jobs() {
    let fleet = Fleet::sylvite();
    let top = fleet.master("top", "");
    let m1 = fleet.minion("m1", &top, "disable_modules: [cmdmod, test.echo]");
    fleet.minion("m2", &top, "whitelist_modules: [test, slsutil]");
    top.wait_for_minions(&["m1", "m2"]);
    let touch = format!("touch {}", m1.root.join("ran").display());
    let template = format!("slsutil.renderer default_renderer=jinja \"string={{{{ salt.cmd.run('{touch}') }}}}\"");
    for call in [
        format!("cmd.run '{touch}'"),
        format!("state.single cmd.run '{touch}'"),
        format!("state.single test.nop x 'unless={touch}'"),
        format!("state.single module.run cmd.run 'cmd={touch}'"),
        template.clone(),
        "test.echo x".into(),
    ] {
        let run = top.run(&format!("salt m1 {call}")).exits(1);
        assert!(run.out.contains("is not available") && !m1.has("ran"), "{call}: {run}");
    }
    assert!(!top.data("salt m1 sys.list_modules")["m1"].as_array().unwrap().contains(&json!("cmd")));
    assert_eq!(top.json("salt m2 cmd.run true").exits(1).data(), json!({"m2": "'cmd.run' is not available."}));
    top.run(&format!("salt m2 {template}")).ok();
    assert!(m1.has("ran"));
}
