//! Where beacons come from, and how they are changed.

use super::*;

const OWN: &str = r#"
def validate(config):
    return ({"word": "hi"} in config, "it needs the word")

def beacon(config):
    __context__["looks"] = __context__.get("looks", 0) + 1
    return [{"tag": "t", "looks": __context__["looks"], "ping": __salt__["test.ping"](), "config": config}]

def close(config):
    open(__opts__["root_dir"] + "/closed", "w").close()
"#;

#[test]
fn jobs_states_and_salt_call_change_the_running_minion() {
    let fleet = Fleet::sylvite();
    let host = Watched::new(&fleet, "", |_, it| _ = it.write("etc/old", ""));
    let files = format!("{{{}/etc: {{mask: [create]}}}}", host.minion.root.display());
    let is_watching = |name: &str, file: &str| {
        host.sh(&format!("touch etc/{file}"));
        host.changes(name) == [format!("IN_CREATE /etc/{file}")]
    };
    host.minion.run(&format!("salt-call beacons.add inotify '[{{files: {files}}}]'")).ok();
    assert!(is_watching("inotify", "a"));
    for (at, (call, is_on)) in [
        ("disable_beacon inotify", false),
        ("enable_beacon inotify", true),
        ("disable", false),
        ("enable test=True", false),
        ("enable", true),
    ]
    .into_iter()
    .enumerate()
    {
        assert_eq!(host.call(&format!("beacons.{call}"))["result"], true);
        assert_eq!(is_watching("inotify", &at.to_string()), is_on, "{call}");
    }
    let state = |call: &str| {
        let result =
            host.call(&format!("state.single beacon.{call}")).as_object().unwrap().values().next().cloned().unwrap();
        (result["result"].clone(), result["changes"] != json!({}))
    };
    let present = format!("present once beacon_module=inotify files='{files}' save=True");
    assert_eq!(state(&format!("{present} test=True")), (Value::Null, false));
    assert_eq!([state(&present), state(&present)], [(json!(true), true), (json!(true), false)]);
    host.minion.stop("salt-minion");
    host.minion.run("salt-call --local beacons.list").fails(1, "not running");
    host.minion.start("salt-minion");
    host.top.wait_for_minions(&["m1"]);
    assert_eq!(keys_of(&host.call("beacons.list return_yaml=False")), ["enabled", "inotify", "once"]);
    assert_eq!(
        [state("disabled inotify").1, state("disabled inotify").1, state("absent inotify").1],
        [true, false, true]
    );

    assert_eq!(state(&format!("{present} run_once=True")), (json!(true), true));
    assert_eq!([is_watching("once", "b"), is_watching("once", "c")], [true, false]);
    assert_eq!([state("enabled once").1, is_watching("once", "d")], [true, true]);
    host.call("beacons.reset");
    assert_eq!(host.call("beacons.list"), "beacons: {}\n");
}

#[test]
fn a_refresh_restarts_only_what_changed_and_a_bad_config_harms_only_itself() {
    let fleet = Fleet::sylvite();
    let options = "beacons:
      inotfy: []
      relative: [{beacon_module: inotify}, {files: {etc: {}}}]
      masked: {beacon_module: inotify, files: {/etc: {mask: [modfy]}}}
      hasty: [{beacon_module: inotify}, {interval: -1}]
      fine: [{beacon_module: inotify}, {files: {$ROOT/etc: {mask: [create], colour: red}}}]";
    let host = Watched::new(&fleet, options, |top, it| {
        it.write("etc/old", "");
        top.write("srv/pillar/top.sls", "base: {'*': [watch]}");
        top.write("srv/pillar/watch.sls", "{}");
        top.write("srv/salt/_beacons/own.py", OWN);
    });
    assert!(host.problem_of("inotfy").contains("did you mean `inotify`"));
    assert_eq!(host.problem_of("relative"), "it does not run: files.etc: the path must be absolute");
    assert!(host.problem_of("masked").contains("files./etc.mask.0: unknown value `modfy`"));
    assert!(host.problem_of("hasty").contains("`interval` must be from"));
    host.sh("touch etc/new");
    assert_eq!(host.changes("fine"), ["IN_CREATE /etc/new"]);

    assert_eq!(host.call("saltutil.sync_beacons"), json!(["beacons.own"]));
    let refused = host.call("beacons.add own []");
    assert_eq!(refused["comment"], "Beacon own configuration invalid, not adding.\nit needs the word");
    let refresh = |text: &str| {
        host.top.write("srv/pillar/watch.sls", text);
        host.call("saltutil.refresh_pillar wait=True");
        host.call("beacons.list");
    };
    let (same, other) = ("own: [{word: hi}, {interval: 3600}]", "other: [{beacon_module: own}, {word: hi}]");
    refresh(&format!("beacons: {{{same}}}"));
    let first = json!({"looks": 1, "ping": true, "config": [{"word": "hi"}, {"_beacon_name": "own"}]});
    assert_eq!(host.first("own"), ("t".into(), first));
    refresh("{{ broken");
    refresh(&format!("beacons: {{{same}, {other}}}"));
    wait_until("a second look", || host.heard("other").iter().any(|it| it.1["looks"] == 2));
    assert_eq!((host.heard("own").len(), host.minion.has("closed")), (1, false));
    assert_eq!(
        host.call("beacons.delete own")["comment"],
        "Cannot delete beacon item own, it is configured in pillar."
    );
    refresh("{}");
    wait_until("it to be closed", || host.minion.has("closed"));
}
