//! `--enroll` under systemd, by an account's own SSH config.

use sylvite_tests::{Commands, Init, Machine, wait_until};

const SET_UP: &str = "
chmod +x /usr/lib/sylvite/agents/*
mkdir -p /run/sshd ~/.ssh
for deb in /var/cache/apt/archives/{openssh-server,libwrap0}_*.deb; do
    dpkg-deb --fsys-tarfile $deb | tar -x -C / --keep-directory-symlink
done
useradd --system sshd
for key in /etc/ssh/host ~/.ssh/own; do ssh-keygen -q -t ed25519 -N '' -f $key; done
cp ~/.ssh/own.pub ~/.ssh/authorized_keys
/usr/sbin/sshd -f /dev/null -h /etc/ssh/host -p 2222 -o UsePAM=yes
printf 'Host web1\nHostName 127.0.0.1\nPort 2222\nIdentityFile ~/.ssh/own\n' > ~/.ssh/config
printf 'interface: 127.0.0.1\nssh_priv: agent-forwarding\n' > /etc/salt/master
salt-master -d
";

#[test]
#[ignore = "needs root on Debian"]
fn a_target_with_systemd_gets_a_unit() {
    let (machine, folder) = (Machine::start(Commands::sylvite(), Init::Systemd), tempfile::tempdir().unwrap());
    super::small_agent(folder.path());
    machine.copy(folder.path().to_str().unwrap(), "/usr/lib/sylvite/agents");
    machine.shell(SET_UP).ok();
    let enroll = || machine.shell("sylvite salt-ssh -i web1 --enroll --out=json").ok().data()["web1"]["changed"].take();
    let state = || machine.shell("systemctl show sylvite-agent -p MainPID -p UnitFileState -p ActiveState").ok().out;

    assert_eq!(enroll(), true);
    wait_until("the minion to answer", || machine.shell("salt web1 test.ping").code == 0);
    let first = state();
    assert!(first.contains("=enabled") && first.contains("=active"), "{first}");
    assert_eq!((enroll(), state()), (false.into(), first));
}
