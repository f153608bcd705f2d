//! `salt-call`, and the core grains.

use super::*;

/// Those that describe Python or the process, and those that Sylvite lacks.
const SALTS_OWN: [&str; 8] = ["python", "saltpath", "zmqversion", "zfs_", "lvm", "mdadm", "virtual_hv_", "pid"];

/// Sylvite keeps parts of these that Salt cuts, or finds them another way.
const DIFFERENT: [&str; 4] = ["kernelparams", "dns", "virtual", "virtual_subtype"];

fn lone_minions(fleets: &[Fleet; 2]) -> [Rc<Node>; 2] {
    fleets.each_ref().map(|fleet| fleet.lone_minion("solo", "file_client: local\ngrains: {role: web, at: {rack: 7}}"))
}

#[test]
#[ignore = "needs Salt"]
fn core_grains_are_salts() {
    let (fleets, mut differences) = (both(), Differences::default());
    let grains = |node: Rc<Node>| {
        let run = node.run_with("salt-call grains.items --out=json", |command| _ = command.current_dir("/"));
        run.ok().data()["local"].take()
    };
    let [salt, sylvite] = lone_minions(&fleets).map(grains);
    let is_shared = |name: &String| !SALTS_OWN.iter().any(|it| name.starts_with(it)) && !DIFFERENT.contains(&&**name);
    let names: Vec<_> = keys_of(&salt).into_iter().filter(is_shared).collect();
    assert!(names.len() > 40, "{names:?}");
    names.iter().for_each(|name| differences.compare(name, salt.get(name), sylvite.get(name)));
    differences.expect_none();
}

#[test]
#[ignore = "needs Salt"]
fn salt_call_prints_and_exits_as_salts() {
    let (fleets, mut differences) = (both(), Differences::default());
    let nodes = lone_minions(&fleets);
    for line in [
        "test.ping",
        "grains.item role at:rack absent",
        "grains.setval list '[1, two]' --out=yaml",
        "grains.append list 3.5 --out=txt",
        "cmd.run 'echo a; exit 3'",
        "cmd.run 'echo a; exit 3' --retcode-passthrough --out=raw",
        "no.such",
    ] {
        differences.compare_text(&nodes, &format!("salt-call {line}"));
    }
    differences.compare("the grains file", nodes[0].read("conf/grains"), nodes[1].read("conf/grains"));
    differences.expect_none();
}
