//! `salt-cp`.

use super::*;

/// Whichever of the two is Salt's.
#[track_caller]
pub fn check_copying(master: &Node, minion: &Node) {
    let (id, root) = (minion.root.file_name().unwrap().to_str().unwrap(), minion.root.to_str().unwrap());
    master.write("note", "one\n");
    assert_eq!(master.data(&format!("salt-cp {id} note {root}")), json!({id: {format!("{root}/note"): true}}));
    assert_eq!(minion.read("note"), "one\n");

    let big = noise(MIB + 9);
    fs::set_permissions(master.write("site/bin/big", &big), fs::Permissions::from_mode(0o710)).unwrap();
    fs::create_dir(master.root.join("site/logs")).unwrap();
    let copied = json!({format!("{root}/www/site/bin/big"): true, format!("{root}/www/site/logs"): true});
    assert_eq!(master.data(&format!("salt-cp -C {id} site {root}/www")), json!({id: copied}));
    assert_holds(minion, "www/site/bin/big", &big);
    assert_eq!(minion.root.join("www/site/bin/big").metadata().unwrap().permissions().mode() & 0o777, 0o710);
    assert!(minion.root.join("www/site/logs").is_dir());
}

#[test]
fn files_and_folders_are_copied_and_failures_named() {
    let fleet = Fleet::sylvite();
    let (top, [minion, absent]) = flat(&fleet, "");
    check_copying(&top, &minion);
    absent.stop("salt-minion");

    let (dest, bytes) = (minion.root.join("raw").display().to_string(), noise(100));
    top.write("raw", &bytes);
    let run = top.json(&format!("salt-cp -Cn -L m1,m2 raw {dest}")).exits(1);
    assert_eq!(run.data(), json!({"m1": {&dest: true}, "m2": {&dest: NOT_CONNECTED}}));
    top.run(&format!("salt-cp m1 raw {dest}2")).ok();
    ["raw", "raw2"].iter().for_each(|name| assert_holds(&minion, name, &bytes));

    assert_eq!(top.json(&format!("salt-cp m1 raw {dest}/no/x")).exits(1).data()["m1"], "Destination unavailable");
    top.run(&format!("salt-cp m1 site {dest}")).fails(1, "--chunked");
    top.run(&format!("salt-cp m1 none {dest}")).fails(42, "cannot read none");
    top.run(&format!("salt-cp nobody raw {dest}")).fails(2, "No minions matched");
    top.run("salt-cp m1 raw").fails(64, "Usage");
}
