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
