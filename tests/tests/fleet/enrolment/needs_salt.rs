use super::*;

#[test]
#[ignore = "needs Salt"]
fn salts_minion_works_through_an_overlap_and_not_after_it() {
    let fleet = Fleet::sylvite();
    let top = fleet.master("top", "");
    let host = fleet.with(&Commands::salt()).minion("web1", &top, "");
    top.wait_for_minions(&["web1"]);
    top.run("sylvite rotate master -c $CONF").ok();
    assert_eq!(top.data("salt web1 test.ping")["web1"], true);
    host.run("salt-call test.ping").ok();

    top.run("sylvite rotate retire -c $CONF").fails(1, "(1: web1)");
    top.run("sylvite rotate retire --force -c $CONF").ok();
    host.spawn("salt-call test.ping").wait_for("The master key has changed");
}

#[test]
#[ignore = "needs Salt"]
fn salts_minion_takes_a_new_key_that_is_signed() {
    let fleet = Fleet::sylvite();
    let (top, salt) = (fleet.master("top", "master_sign_pubkey: True"), fleet.with(&Commands::salt()));
    let host = salt.node("web1");
    salt.configure_minion(&host, &top, "verify_master_pubkey_sign: True");
    copy(&top, &format!("{PKI}/master_sign.pub"), &host, &format!("{OWN}/master_sign.pub"));
    host.run("salt-call test.ping").ok();
    top.run("sylvite rotate master -c $CONF").ok();
    top.run("sylvite rotate retire --force -c $CONF").ok();
    host.run("salt-call test.ping").ok();
    assert_eq!(host.read(&format!("{OWN}/minion_master.pub")).trim(), top.read(&format!("{PKI}/master.pub")).trim());
}
