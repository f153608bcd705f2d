use super::*;

#[test]
#[ignore = "needs root"]
fn one_that_has_given_up_root_is_upgraded_too() {
    let fleet = Fleet::sylvite();
    let device = Device::start(&fleet, "user: nobody");
    let nobody = nix::unistd::User::from_name("nobody").unwrap().unwrap();
    std::os::unix::fs::chown(device.binary.parent().unwrap(), Some(nobody.uid.as_raw()), None).unwrap();
    assert_eq!(device.upgrade(&device.offer(WORKING, VERSION))["sent"], true);
    device.runs_in_the_same_process();
}
