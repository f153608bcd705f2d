//! The compiler, the requisites and the outputter, on the tree in `trees/engine`.

use super::*;

const TREE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fleet/needs_salt/trees/engine");

fn minions(fleets: &[Fleet; 2]) -> [Rc<Node>; 2] {
    let options = format!("file_client: local\nfile_roots: {{base: [{TREE}]}}\ngrains: {{role: web}}");
    fleets.each_ref().map(|fleet| fleet.lone_minion("m", &(options.clone() + "\nstate_output_profile: False")))
}

/// A line for each state, in the order of the run.
fn results(run: &Run) -> Vec<String> {
    let mut states: Vec<_> =
        run.data()["local"].as_object().unwrap_or_else(|| panic!("{run}")).clone().into_iter().collect();
    states.sort_by_key(|(_, state)| state["__run_num__"].as_u64());
    let line = |(key, mut state): (String, Value)| {
        state["changes"].as_object_mut().unwrap().remove("pid");
        // Salt names what has changed for `watch` alone.
        if key.contains("listener_") || key.contains("watching-any") {
            state["changes"].as_object_mut().unwrap().values_mut().for_each(|names| *names = Value::Null);
        }
        // Salt lists the failed ones in any order.
        if key.contains("any-of-none") {
            let mut words: Vec<_> = state["comment"].as_str().unwrap().split([' ', ',']).collect();
            words.sort();
            state["comment"] = json!(words);
        }
        state["changes"].sort_all_objects();
        format!("{key} {} {} {}", state["result"], state["changes"], state["comment"])
    };
    states.into_iter().map(line).collect()
}

#[test]
#[ignore = "needs Salt"]
fn states_run_in_the_same_order_with_the_same_results() {
    let (fleets, mut differences) = (both(), Differences::default());
    let nodes = minions(&fleets);
    for call in
        ["apply pillar='{word: given}'", "sls requisites", "sls failhard", "sls_id one lib.one", "apply web test=True"]
    {
        let line = format!("salt-call --retcode-passthrough state.{call}");
        let [salt, sylvite] = nodes.each_ref().map(|node| node.json(&line));
        differences.compare(call, salt.code, sylvite.code);
        let [salt, sylvite] = [salt, sylvite].each_ref().map(results);
        differences.compare(call, salt.len(), sylvite.len());
        salt.into_iter().zip(sylvite).for_each(|(salt, sylvite)| differences.compare(call, salt, sylvite));
    }
    differences.expect_none();
}

#[test]
#[ignore = "needs Salt"]
fn a_tree_and_its_run_are_shown_alike() {
    let (fleets, mut differences) = (both(), Differences::default());
    let nodes = minions(&fleets);
    for call in ["show_top", "show_sls web", "show_low_sls requisites", "show_highstate", "show_lowstate"] {
        let [salt, sylvite] = nodes.each_ref().map(|node| node.json(&format!("salt-call state.{call}")).data());
        differences.compare(call, salt, sylvite);
    }
    for flags in
        ["shown --force-color", "shown --state-output=changes", "shown --state-output=mixed_id --state-verbose=False"]
    {
        differences.compare_text(&nodes, &format!("salt-call state.apply {flags}"));
    }
    differences.compare_text(&nodes, "salt-call --retcode-passthrough state.apply nowhere");
    differences.expect_none();
}
