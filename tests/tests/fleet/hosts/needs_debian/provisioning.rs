//! The command lines of Vagrant's Salt provisioner, with `scripts/bootstrap` and the tree of `examples/vagrant`.

use super::*;

#[test]
#[ignore = "needs a Debian root"]
fn vagrants_commands_provision_a_bare_machine() {
    let machine = Machine::start(Commands::sylvite(), Init::Systemd);
    machine.write("/tmp/bootstrap_salt.sh", include_str!("../../../../../scripts/bootstrap"));
    machine.copy(concat!(env!("CARGO_MANIFEST_DIR"), "/../examples/vagrant"), "/srv");
    let bare = "cp /usr/bin/sylvite /root; umount /usr/bin/sylvite; rm -r /usr/bin/sylvite /usr/bin/salt* /etc/salt";
    machine.shell(&format!("{bare}; chmod +x /tmp/bootstrap_salt.sh")).ok();
    machine.shell("/tmp/bootstrap_salt.sh stable").fails(1, "name its binary with -B");
    machine.shell("/tmp/bootstrap_salt.sh -B /root/sylvite -X stable; which salt-minion; which salt-call").ok();

    let highstate = "salt-call state.highstate --retcode-passthrough --local --id web1 --log-level=debug";
    let run = machine.shell(&format!(r#"{highstate} --force-color pillar='{{"site":{{"greeting":"Hi"}}}}'"#)).ok();
    assert!(run.out.contains("\x1b["), "{run}");
    wait_eq(|| machine.shell("curl -s localhost").out, "Hi\n");
    machine.shell(&format!(r#"{highstate} --no-color pillar='{{"site":{{"port":"x y"}}}}'"#)).exits(2);

    // With `install_master`, `minion_config`, `minion_key` and `seed_master`.
    let upload = "cd /tmp; salt-key --gen-keys minion --gen-keys-dir /tmp; mkdir seeds; cp minion.pub seeds/web1
        printf 'id: web1\\nmaster: 127.0.0.1\\n' > minion; echo 'role: web' > grains";
    machine.shell(&format!("{upload}; ./bootstrap_salt.sh -F -c /tmp -k /tmp/seeds -C -M")).ok();
    wait_until("the minion to answer", || machine.shell("salt -G role:web saltutil.sync_all").code == 0);
    machine.shell("salt '*' state.highstate --verbose --log-level=debug --no-color").ok();
    assert_eq!(machine.shell("curl -s localhost").out, "Hello\n");
}
