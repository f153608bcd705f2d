//! Each implementation's minion on the other's file server.

use super::copying::check_copying;
use super::*;

pub fn salts_minion_uses_our_files(salt: &Commands) {
    let fleet = Fleet::sylvite();
    let top = fleet.master("top", "file_recv: True");
    plant(&top);
    let minion = fleet.with(salt).minion("m1", &top, "");
    top.wait_for_minions(&["m1"]);
    check_planted(&top, &minion);
    check_copying(&top, &minion);

    // More requests than one session key serves.
    (0..600).for_each(|number| _ = top.write(&format!("srv/salt/many/{number}"), "x"));
    assert_eq!(call(&top, "m1", "cp.cache_dir salt://many").as_array().map(Vec::len), Some(600));

    top.write("srv/salt/_modules/own.py", "def answer():\n    return 42\n");
    assert_eq!(call(&top, "m1", "saltutil.sync_all")["modules"], json!(["modules.own"]));
    wait_eq(|| call(&top, "m1", "own.answer"), 42);

    top.write("srv/salt/top.sls", "base: {'*': [site]}");
    let recurse = "[source: 'salt://web', include_empty: True, keep_symlinks: True, file_mode: keep]";
    top.write("srv/salt/site.sls", format!("{}/web: {{file.recurse: {recurse}}}", minion.root.display()));
    top.run("salt -t 30 m1 state.apply").ok();
    assert_eq!(minion.read("web/default"), "listen 80\n");
    assert!(minion.root.join("web/default").is_symlink() && minion.root.join("web/logs").is_dir());
    assert_eq!(minion.root.join("web/run").metadata().unwrap().permissions().mode() & 0o777, 0o750);
}

pub fn ours_use_salts_files(salt: &Commands) {
    let fleet = Fleet::sylvite();
    // Salt's default roots are not under `root_dir`.
    let roots = format!("file_roots: {{base: [{:?}]}}", fleet.root.join("top/srv/salt"));
    let top = fleet.with(salt).master("top", &format!("{roots}\nfile_recv: True\nfileserver_list_cache_time: 0"));
    plant(&top);
    top.write("srv/salt/what?", "odd");
    let minion = fleet.minion("m1", &top, "");
    top.wait_for_minions(&["m1"]);
    check_planted(&top, &minion);
    check_copying(&top, &minion);
    assert_eq!(minion.data("salt-call cp.get_file_str salt://what?")["local"], "odd");
}

#[test]
#[ignore = "needs Salt"]
fn a_salt_minion_uses_our_files() {
    salts_minion_uses_our_files(&Commands::salt());
}

#[test]
#[ignore = "needs Salt"]
fn our_minion_uses_a_salt_masters_files() {
    ours_use_salts_files(&Commands::salt());
}
