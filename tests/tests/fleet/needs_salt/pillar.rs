//! The pillar of the trees in `trees/pillar`.

use super::*;

const TREES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fleet/needs_salt/trees/pillar");

#[test]
#[ignore = "needs Salt"]
fn environments_includes_strategies_and_external_sources_give_the_same_pillar() {
    let (fleets, mut differences) = (both(), Differences::default());
    let nodes = fleets.each_ref().map(|fleet| fleet.lone_minion("m", ""));
    let external = format!(
        "ext_pillar:\n- cmd_yaml: 'echo \"app: {{port: 9, for: %s}}\"'\n- cmd_json: echo '{{\"j\":[1]}}'\n\
         - file_tree: {{root_dir: {TREES}/ext, keep_newline: ['certs/*']}}"
    );
    for (options, arguments) in [
        (external.as_str(), "pillar='{app: {given: 1}}'"),
        (&format!("{external}\next_pillar_first: True\npillar_merge_lists: True"), ""),
        ("pillar_includes_override_sls: True\nenv_order: [dev, base]", ""),
        ("pillar_source_merging_strategy: overwrite\npillarenv: base", ""),
        ("pillarenv: dev", ""),
    ] {
        let roots = format!("pillar_roots: {{base: [{TREES}/base], dev: [{TREES}/dev]}}");
        let all = format!("file_client: local\ngrains: {{role: web}}\n{roots}\n{options}");
        nodes.iter().for_each(|node| node.set_options("minion", &all));
        let [salt, sylvite] = nodes.each_ref().map(|node| node.json(&format!("salt-call pillar.items {arguments}")));
        // Salt's JSON has a file's content as Python writes bytes.
        let salt = salt.ok().out.replace("\"b'", "\"").replace("'\"", "\"").replace("\\\\n", "\\n");
        let (salt, sylvite) = (serde_json::from_str::<Value>(&salt).unwrap(), sylvite.ok().data());
        assert!(salt["local"]["app"].is_object() && salt["local"]["_errors"].is_null(), "{salt}");
        differences.compare(options, salt, sylvite);
    }
    differences.expect_none();
}
