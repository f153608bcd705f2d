use super::*;

#[test]
fn a_master_dials_its_syndic_which_takes_no_other() {
    let fleet = Fleet::sylvite();
    let ((top, finger), (other, _), door) =
        (master_to_be(&fleet, "top"), master_to_be(&fleet, "other"), fleet.node("door"));
    let (east, address) = (fleet.node("east"), loopback(door.ports().link));
    let listens = format!("syndic_listen: '{address}'\n");
    fleet.configure_minion(&east, &east, "");
    fleet.configure_master(&east, None, &listens);
    east.run("salt-syndic").fails(1, "it needs `syndic_finger`");
    east.set_options("master", &format!("{listens}syndic_finger: '{finger}'"));
    fleet.start(&east, "salt-master", "master");
    fleet.start(&east, "salt-syndic", "minion");
    fleet.minion("web1", &east, "");

    let options = format!("{ABOVE_SYNDICS}dial_syndics: ['{address}']\n");
    let impostor = start_dark(&other, &options);
    impostor.wait_for("this is not the master that it serves");
    let _master = start_dark(&top, &options);
    top.wait_for_minions(&["web1"]);
    assert_eq!((top.keys("minions"), other.keys("minions")), (json!(["east"]), json!([])));

    // The commands of the syndic's host reach the master above by the same way.
    east.run("sylvite rotate minion -c $CONF").ok();
    assert_eq!(top.read("etc/salt/pki/master/minions/east"), east.read("etc/salt/pki/minion/minion.pub"));
    east.kill("salt-syndic");
    east.start("salt-syndic");
    top.wait_for_minions(&["web1"]);
}
