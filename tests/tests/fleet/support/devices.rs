//! Devices that are reached through every tier.

use super::*;

/// A top master, with a syndic below it and one deltaproxy below that. `devices` gives each id its `proxy:` pillar.
pub fn top_above(fleet: &Fleet, devices: &Value) -> Rc<Node> {
    let (devices, pillar) = (devices.as_object().unwrap(), fleet.node("pillar"));
    let ids: Vec<&str> = devices.keys().map(String::as_str).collect();
    let (controller, mut matches) = (json!({"proxytype": "deltaproxy", "ids": ids}), json!({}));
    for (id, proxy) in ids.iter().copied().zip(devices.values()).chain([("controller", &controller)]) {
        pillar.write(&format!("{id}.sls"), format!("{:#}", json!({"proxy": proxy})));
        matches[id] = json!([id]);
    }
    pillar.write("top.sls", format!("{:#}", json!({"base": matches})));
    let top = fleet.master("top", ABOVE_SYNDICS);
    let east = fleet.syndic("east", &top, &format!("pillar_roots: {{base: [{:?}]}}", pillar.root));
    fleet.proxy("controller", &east, "metaproxy: deltaproxy");
    let listed = format!("salt -L {} test.true", ids.join(","));
    wait_eq(|| top.json(&listed).answered().len(), ids.len());
    top
}

/// Runs a job that must fail, with that reason in what is returned.
#[track_caller]
pub fn refused(master: &Node, line: &str, reason: &str) -> Run {
    let run = master.json(line).exits(1);
    assert!(run.out.contains(reason), "expected {reason:?} from {run}");
    run
}

/// Applies one state to a device, and returns its result.
pub fn single(master: &Node, id: &str, line: &str) -> Value {
    let run = master.json(&format!("salt {id} state.single {line}"));
    run.data()[id].as_object().and_then(|all| all.values().next().cloned()).unwrap_or_else(|| panic!("{run}"))
}

/// A dry run foretells a change, a run makes it, and neither finds anything after that. Returns the run's changes.
#[track_caller]
pub fn converges(master: &Node, id: &str, line: &str) -> Value {
    let [dry, mut run, dry_again, again] =
        [" test=True", "", " test=True", ""].map(|more| single(master, id, &format!("{line}{more}")));
    assert_eq!((&dry["result"], &run["result"]), (&Value::Null, &json!(true)), "{line}: {dry} {run}");
    assert_ne!(run["changes"], json!({}), "{line}: {run}");
    for again in [dry_again, again] {
        assert_eq!(pick(&again, &["result", "changes"]), json!({"result": true, "changes": {}}), "{line}: {again}");
    }
    run["changes"].take()
}

/// A state that must fail, with that reason in its comment.
#[track_caller]
pub fn state_fails(master: &Node, id: &str, line: &str, reason: &str) {
    let run = single(master, id, line);
    assert!(run["result"] == false && run["comment"].as_str().unwrap().contains(reason), "expected {reason:?}: {run}");
}
