//! `salt-key`, and which keys a master lets in.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::support::*;

const BY_HAND: &str = "auto_accept: False\n";
const PKI: &str = "etc/salt/pki/master";
const OWN_KEY: &str = "etc/salt/pki/minion/minion.pub";

/// A minion that would not dial again for an hour.
const NO_SECOND_TRY: &str = "recon_default: 3600000\nrecon_max: 3600000\nrecon_randomize: False\n";

fn listing(accepted: &[&str], waiting: &[&str], rejected: &[&str], denied: &[&str]) -> Value {
    json!({"minions": accepted, "minions_pre": waiting, "minions_rejected": rejected, "minions_denied": denied})
}

#[test]
fn keys_are_accepted_rejected_and_deleted_by_glob() {
    let fleet = Fleet::sylvite();
    let top = fleet.master("top", BY_HAND);
    let [web1, _, db1, _] = ["web1", "web2", "db1", "db2"].map(|id| fleet.minion(id, &top, NO_SECOND_TRY));
    wait_eq(|| top.data("salt-key -L"), listing(&[], &["db1", "db2", "web1", "web2"], &[], &[]));
    top.run("salt '*' test.ping").exits(2);

    // They come online on the connections on which they waited.
    let accepted = top.run("salt-key -y -a 'web*'").ok().out;
    assert!(accepted.ends_with("Key for minion web1 accepted.\nKey for minion web2 accepted.\n"), "{accepted}");
    top.wait_for_minions(&["web1", "web2"]);
    assert_eq!(top.read(&format!("{PKI}/minions/web1")).trim(), web1.read(OWN_KEY).trim());
    assert_eq!(
        web1.read("etc/salt/pki/minion/minion_master.pub").trim(),
        top.read(&format!("{PKI}/master.pub")).trim()
    );

    top.run("salt-key -y -r db1,web1").ok();
    db1.take("salt-minion").wait().fails(1, "rejected");
    top.run("salt-key -y -d 'db[2-9]'").ok();
    assert_eq!(top.data("salt-key -L"), listing(&["web1", "web2"], &[], &["db1"], &[]));
    assert_eq!(top.data("salt-key -l rej"), json!({"minions_rejected": ["db1"]}));
    assert_eq!(top.data("salt '*' test.ping"), each(&["web1", "web2"], true));

    top.run("salt-key -y -A --include-rejected").ok();
    db1.start("salt-minion");
    top.wait_for_minions(&["db1"]);
    top.run("salt-key -y -D").ok();
    assert_eq!(top.data("salt-key -L"), listing(&[], &[], &[], &[]));
}

#[test]
fn a_change_is_made_only_after_a_yes() {
    let fleet = Fleet::sylvite();
    let top = fleet.master("top", BY_HAND);
    fleet.minion("m1", &top, "");
    wait_eq(|| top.keys("minions_pre"), json!(["m1"]));
    for (flag, answer, code, accepted) in [
        ("-a", "", 1, json!([])),
        ("-a", "n\n", 0, json!([])),
        ("-a", "\n", 0, json!(["m1"])),
        ("-d", "\n", 0, json!(["m1"])),
    ] {
        let typed = fs::File::open(top.write("typed", answer)).unwrap();
        top.run_with(&format!("salt-key {flag} m1"), |command| _ = command.stdin(typed)).exits(code);
        assert_eq!(top.keys("minions"), accepted, "{flag} {answer:?}");
    }
}

#[test]
fn deleting_a_key_closes_its_link_in_the_middle_of_a_job() {
    let fleet = Fleet::sylvite();
    let (top, gate) = (fleet.master("top", BY_HAND), Gate::new(&fleet));
    fleet.minion("m1", &top, "");
    wait_eq(|| top.keys("minions_pre"), json!(["m1"]));
    top.run("salt-key -y -A").ok();
    top.wait_for_minions(&["m1"]);
    let mut job = top.spawn(&format!("salt m1 {} --out=json", gate.call()));
    gate.wait_for(1);
    top.run("salt-key -y -d m1").ok();
    assert_eq!(
        job.wait().exits(1).data(),
        json!({"m1": "Minion did not return. [Connection lost: the job may have run]"})
    );
    wait_eq(|| top.data("salt-key -L"), listing(&[], &["m1"], &[], &[]));
    top.run("salt '*' test.ping").exits(2);
}

#[test]
fn a_second_key_under_one_id_is_denied_until_an_operator_chooses_it() {
    let fleet = Fleet::sylvite();
    let (top, [first]) = flat(&fleet, "");
    let second = fleet.minion("second", &top, "id: m1\ngrains: {which: second}");
    wait_eq(|| top.data("salt-key -L"), listing(&["m1"], &[], &[], &["m1"]));
    let printed = top.data("salt-key -p m1");
    assert_eq!(printed["minions"]["m1"].as_str().map(str::trim), Some(first.read(OWN_KEY).trim()));
    assert_eq!(printed["minions_denied"]["m1"].as_str().map(str::trim), Some(second.read(OWN_KEY).trim()));
    assert_eq!(top.data("salt m1 grains.get which"), json!({"m1": ""}));

    first.stop("salt-minion");
    top.run("salt-key -y -d m1").ok();
    wait_eq(|| top.json("salt m1 grains.get which").data(), json!({"m1": "second"}));
}

#[test]
fn lists_of_ids_accept_and_reject_keys_and_rejection_comes_first() {
    let fleet = Fleet::sylvite();
    let top = fleet.node("top");
    let lists =
        [("sign", "# Ours\r\nweb*\r\ndb\\d\r\n"), ("reject", "web13\n")].map(|(name, ids)| top.write(name, ids));
    lists.iter().for_each(|path| fs::set_permissions(path, fs::Permissions::from_mode(0o644)).unwrap());
    top.write(&format!("{PKI}/minions_autosign/once"), "");
    let [sign, reject] = lists;
    fleet.configure_master(&top, None, &format!("{BY_HAND}autosign_file: {sign:?}\nautoreject_file: {reject:?}"));
    top.start("salt-master");
    ["web1", "web13", "db1", "db1x", "once"].iter().for_each(|id| _ = fleet.minion(id, &top, ""));
    wait_eq(|| top.data("salt-key -L"), listing(&["db1", "once", "web1"], &["db1x"], &["web13"], &[]));
    assert!(!top.has(&format!("{PKI}/minions_autosign/once")));

    // A list that anyone may write to lets nobody in.
    fs::set_permissions(&sign, fs::Permissions::from_mode(0o666)).unwrap();
    fleet.minion("web2", &top, "");
    wait_eq(|| top.keys("minions_pre"), json!(["db1x", "web2"]));
}

#[test]
fn a_minion_obeys_only_the_master_whose_key_it_knows() {
    let fleet = Fleet::sylvite();
    let top = fleet.master("top", "");
    let finger = top.data("salt-key -F")["local"]["master.pub"].take();
    let sure = fleet.minion("sure", &top, &format!("master_finger: {finger}"));
    let misled = fleet.minion("misled", &top, &format!("master_finger: '{}'", ["00"; 32].join(":")));
    misled.daemon("salt-minion").wait_for(&format!("its key has the fingerprint {}", finger.as_str().unwrap()));
    top.wait_for_minions(&["sure"]);
    assert_eq!(top.data("salt-key -L"), listing(&["sure"], &[], &[], &[]));

    sure.stop("salt-minion");
    top.stop("salt-master");
    ["pem", "pub"].iter().for_each(|end| fs::remove_file(top.root.join(format!("{PKI}/master.{end}"))).unwrap());
    top.start("salt-master");
    sure.set_options("minion", "");
    sure.start("salt-minion");
    sure.daemon("salt-minion").wait_for("minion_master.pub; if the master has a new key");
    assert_eq!(top.json("salt sure test.ping").exits(1).data(), json!({"sure": NOT_CONNECTED}));
    fs::remove_file(sure.root.join("etc/salt/pki/minion/minion_master.pub")).unwrap();
    top.wait_for_minions(&["sure"]);
}

#[test]
fn a_generated_key_is_private_is_never_overwritten_and_can_be_placed_by_hand() {
    let fleet = Fleet::sylvite();
    let (top, minion) = (fleet.master("top", BY_HAND), fleet.node("m1"));
    let generate = "salt-key --gen-keys minion --gen-keys-dir ../m1/etc/salt/pki/minion";
    let finger = top.data(generate)["return"].take();
    let private = minion.root.join("etc/salt/pki/minion/minion.pem");
    assert_eq!(private.metadata().unwrap().permissions().mode() & 0o077, 0);
    top.run(generate).fails(1, "already exists");

    top.write(&format!("{PKI}/minions/m1"), minion.read(OWN_KEY).replace('\n', "\r\n"));
    assert_eq!(top.data("salt-key -f m1"), json!({"minions": {"m1": finger}}));
    fleet.configure_minion(&minion, &top, "");
    minion.start("salt-minion");
    top.wait_for_minions(&["m1"]);
}

#[test]
fn key_files_that_are_moved_by_hand_take_effect_at_once() {
    let fleet = Fleet::sylvite();
    let top = fleet.master("top", BY_HAND);
    let [_, m2] = [("m1", NO_SECOND_TRY), ("m2", "")].map(|(id, options)| fleet.minion(id, &top, options));
    wait_eq(|| top.keys("minions_pre"), json!(["m1", "m2"]));
    let path = |name: &str| top.root.join(PKI).join(name);
    fs::rename(path("minions_pre/m1"), path("minions/m1")).unwrap();
    fs::rename(path("minions_pre/m2"), path("minions/m2")).unwrap();
    top.wait_for_minions(&["m1", "m2"]);

    fs::rename(path("minions/m2"), path("minions_rejected/m2")).unwrap();
    m2.take("salt-minion").wait().fails(1, "rejected");
    assert_eq!(top.data("salt '*' test.ping"), json!({"m1": true}));
    fs::write(path("minions/m1"), "not a key").unwrap();
    top.wait_for_tree("/down", json!(["m1"]));
}

#[test]
fn keys_can_be_changed_while_the_master_is_stopped() {
    let fleet = Fleet::sylvite();
    let top = fleet.master("top", BY_HAND);
    ["m1", "m2"].iter().for_each(|id| _ = fleet.minion(id, &top, ""));
    wait_eq(|| top.keys("minions_pre"), json!(["m1", "m2"]));
    for (end, change, online) in [(Node::stop as fn(&Node, &str), "-a m1", "m1"), (Node::kill, "-a m2", "m2")] {
        end(&top, "salt-master");
        top.run("salt-key -y -r '*' --include-accepted").ok();
        top.run(&format!("salt-key -y {change} --include-rejected")).ok();
        top.run(&format!("salt-key -y -d m[!{}]", &online[1..])).ok();
        assert_eq!(top.data("salt-key -L"), listing(&[online], &[], &[], &[]));
        top.start("salt-master");
        wait_eq(|| top.json("salt '*' test.ping").data(), each(&[online], true));
        wait_eq(|| top.keys("minions_pre").as_array().map(Vec::len), Some(1));
    }
}

#[test]
fn keys_that_wait_two_tiers_down_are_listed_and_accepted_from_the_top() {
    let fleet = Fleet::sylvite();
    let top = fleet.master("top", &format!("{ABOVE_SYNDICS}{BY_HAND}"));
    let east = fleet.syndic("east", &top, &format!("{ABOVE_SYNDICS}{BY_HAND}"));
    let edge = fleet.syndic("edge", &east, BY_HAND);
    let [web1, _] = ["web1", "web2"].map(|id| fleet.minion(id, &edge, NO_SECOND_TRY));
    for syndic in ["east", "edge"] {
        wait_eq(|| top.keys("minions_pre"), json!([syndic]));
        top.run(&format!("salt-key -y -a {syndic}")).ok();
    }
    wait_eq(|| top.keys("minions_pre"), json!(["web1", "web2"]));
    top.run("salt-key -L").fails(0, "Waiting behind the syndic east/edge: web1, web2");
    assert_eq!(top.data("salt-key -f web1"), edge.data("salt-key -f web1"));
    assert_eq!(
        top.data("salt-key -p web1")["minions_pre"]["web1"].as_str().map(str::trim),
        Some(web1.read(OWN_KEY).trim())
    );
    top.wait_for_tree("/syndics/east/syndics/edge/waiting_keys", json!(2));

    // One id in two places is never accepted in both by one word.
    fleet.minion("twin", &east, "id: web1");
    wait_eq(|| top.keys("minions_pre"), json!(["east/edge/web1", "east/web1", "web2"]));
    top.run("salt-key -y -a web1").fails(1, "east/edge/web1");
    top.run("salt-key -y -a east/edge/web1").ok();
    top.run("salt-key -y -r web2").ok();
    top.wait_for_minions(&["web1"]);
    assert_eq!(edge.data("salt-key -L"), listing(&["web1"], &[], &["web2"], &[]));
    assert_eq!(top.keys("minions"), json!(["east"]));
}

#[test]
fn a_minion_tells_its_fingerprint_and_its_masters() {
    let fleet = Fleet::sylvite();
    let (top, [minion]) = flat::<1>(&fleet, "");
    let (known, told) =
        (top.data("salt-key -F"), |call| minion.data(&format!("salt-call --local {call}"))["local"].take());
    assert_eq!(
        (&told("key.finger"), &told("key.finger_master")),
        (&known["minions"]["m1"], &known["local"]["master.pub"])
    );
    assert_eq!(told("key.finger md5").as_str().map(str::len), Some(47));
    minion.run("salt-call --local key.finger crc").fails(1, "`hash_type`");
    assert_eq!(fleet.lone_minion("new", "").data("salt-call --local key.finger"), json!({"local": ""}));
}
