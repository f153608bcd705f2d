//! What `scripts/package` makes, installed in a throwaway Debian under systemd.

use std::path::Path;
use std::process::Command;

use super::*;

/// A machine without Sylvite, with the packages in `/root/target/packages`.
fn machine(kind: &str) -> Machine {
    let fleet = Fleet::sylvite();
    let folder = &fleet.node("build").root;
    let script =
        r#"for it in sylvite sylvite-agent; do strip -o $it "$1/$it"; done; "$0" --from . --into out --fast --only $2"#;
    let mut build = Command::new("sh");
    build.args(["-ec", script]).arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("../scripts/package"));
    build.arg(Commands::agent_binary().parent().unwrap()).arg(kind).current_dir(folder);
    let built = build.output().unwrap();
    assert!(built.status.success(), "{}", String::from_utf8_lossy(&built.stderr));
    let machine = Machine::start(Commands::sylvite(), Init::Systemd);
    machine.shell("umount /usr/bin/sylvite; rm -r /usr/bin/{sylvite,salt*} /etc/salt /srv/*").ok();
    machine.copy(folder.join("out").to_str().unwrap(), "/root/target/packages");
    machine
}

/// What Salt's package has that matters here: a command, a unit, and a config file that is the package's.
const SALTS_FILES: &str = r#"
    mkdir -p /tmp/salt/{etc/salt,usr/bin,usr/lib/systemd/system}; cd /tmp/salt
    echo '# master: salt' > etc/salt/minion
    printf '#!/bin/sh\nexec sleep infinity\n' | install /dev/stdin usr/bin/salt-minion
    printf '[Service]\nExecStart=/usr/bin/salt-minion\n[Install]\nWantedBy=multi-user.target\n' > usr/lib/systemd/system/salt-minion.service"#;

const USE_SALT: &str = "
    printf 'master: 127.0.0.1\\nid: veteran\\n' > /etc/salt/minion
    mkdir -p /etc/salt/pki/minion; openssl genrsa -traditional -out /etc/salt/pki/minion/minion.pem 2048
    sha256sum /etc/salt/minion /etc/salt/pki/minion/minion.pem > /root/sums
    systemctl daemon-reload; systemctl enable --now salt-minion";

#[track_caller]
fn has_taken_over(machine: &Machine, binary: &str) {
    machine.shell("sha256sum --check /root/sums; systemctl is-enabled salt-minion").ok();
    let running = machine.shell("readlink /proc/$(systemctl show -P MainPID salt-minion)/exe").ok().out;
    assert_eq!(running.trim(), binary);
}

#[test]
#[ignore = "needs a throwaway Debian"]
fn the_deb_does_what_the_manual_says_and_takes_the_place_of_salts() {
    let machine = machine("deb");
    for step in steps("../README.md").into_iter().chain(steps("install.md")) {
        match step {
            Step::File { path, text } => machine.write(&path, text),
            Step::Command { line, shown } => follow(&line, &shown, |line| machine.shell(&format!("cd; {line}"))),
        }
    }

    // A region below it, from the same package.
    machine.write("/etc/salt/master.d/top.conf", "order_masters: True\nauto_accept: True\n");
    machine.write("/east/master", "root_dir: /east\nret_port: 5506\npublish_port: 5505\nauto_accept: True\nsyndic_master: localhost\nsyndic_master_port: 4506\n");
    machine.write("/east/minion", "root_dir: /east\nid: east\n");
    machine.write("/leaf/minion", "root_dir: /leaf\nid: leaf\nmaster: localhost\nmaster_port: 5506\n");
    machine
        .shell("systemctl reload salt-master; salt-master -dc /east; salt-syndic -dc /east; salt-minion -dc /leaf")
        .ok();
    follow("salt leaf test.ping; sylvite tree", &["leaf: True … east syndic up".into()], |line| machine.shell(line));
    machine.shell("dpkg --verify sylvite; systemd-analyze verify --man=no /usr/lib/systemd/system/{salt-*[^@],sylvite-*}.service").ok();
    machine.shell("zgrep -q 'GNU LESSER GENERAL PUBLIC' /usr/share/doc/sylvite/third-party.gz").ok();
    machine.shell("zcat /usr/share/man/man1/salt-key.1.gz | grep -q accept; test -x /usr/lib/sylvite/agents/sylvite-agent-$(uname -m)").ok();

    // An upgrade restarts what runs, and a purge leaves the keys.
    let pid = || machine.shell("systemctl show -P MainPID salt-minion").ok().out;
    let before = pid();
    machine.shell("dpkg -i /root/target/packages/sylvite_*.deb").ok();
    assert_ne!(pid(), before);
    machine.shell("apt-get purge -qq sylvite; test -s /etc/salt/pki/master/master.pem; ! systemctl is-active salt-master salt-minion").ok();

    machine.shell("rm -r /etc/salt /etc/systemd/system/*/salt-*").ok();
    let control =
        "Package: salt-minion\\nVersion: 3006.29\\nArchitecture: all\\nMaintainer: none\\nDescription: a stand-in\\n";
    machine
        .shell(&format!(
            "{SALTS_FILES}; mkdir DEBIAN; printf '{control}' > DEBIAN/control; echo /etc/salt/minion > DEBIAN/conffiles
         printf '#!/bin/sh\\nsystemctl stop salt-minion\\n' | install /dev/stdin DEBIAN/prerm
         printf '#!/bin/sh\\ndeb-systemd-helper mask salt-minion.service\\n' | install /dev/stdin DEBIAN/postrm
         dpkg-deb -b . ../salt.deb; dpkg -i ../salt.deb; {USE_SALT}"
        ))
        .ok();
    let swap = machine.shell("apt-get install -y /root/target/packages/sylvite-agent_*.deb").ok();
    assert!(format!("{}{}", swap.out, swap.err).contains("Do not purge Salt's packages"), "{swap}");
    has_taken_over(&machine, "/usr/bin/sylvite-agent");
    machine.shell("apt-get install -y /root/target/packages/sylvite_*.deb").ok();
    has_taken_over(&machine, "/usr/bin/sylvite");

    // As `salt-ssh --enroll` leaves a host.
    machine
        .shell(
            "systemctl disable salt-minion; cp /usr/lib/sylvite/agents/* /usr/local/bin/sylvite-agent; dpkg -r sylvite",
        )
        .ok();
    machine.write(
        "/etc/systemd/system/sylvite-agent.service",
        include_str!("../../../../packaging/systemd/sylvite-agent.service"),
    );
    machine.shell("systemctl enable --now sylvite-agent; dpkg -i /root/target/packages/sylvite-agent_*.deb").ok();
    has_taken_over(&machine, "/usr/bin/sylvite-agent");
    assert_eq!(machine.shell("grep -rl /var/log/salt /etc/logrotate.d").ok().out, "/etc/logrotate.d/sylvite\n");
}

#[test]
#[ignore = "needs a throwaway Debian"]
fn the_rpm_takes_the_place_of_salts_and_keeps_its_config() {
    let machine = machine("rpm");
    machine.install("rpm dnf");
    // Here rpm knows nothing of the system's own packages.
    machine.shell(&format!(
        r#"{SALTS_FILES}; cd /root; ours=$(echo target/packages/sylvite-[0-9]*.rpm)
        make() {{ printf 'Name: %s\nVersion: 1\nRelease: 1\nSummary: -\nLicense: -\n%b\n' "$1" "$2" > spec; rpmbuild -bb --quiet spec; }}
        make base "$(rpm -qpR $ours | grep -v ^rpmlib | sed 's/^/Provides: /')\n%description\n%files"
        make salt-minion '%description\n%install\ncp -a /tmp/salt/. %{{buildroot}}\n%preun\nsystemctl disable --now salt-minion
%files\n%config(noreplace) /etc/salt/minion\n/usr/bin/salt-minion\n/usr/lib/systemd/system/salt-minion.service'
        dnf() {{ command dnf -qy --releasever=1 "$@"; }}
        dnf install rpmbuild/RPMS/*/*.rpm; {USE_SALT}
        dnf install $ours 2>&1 | tee /dev/stderr | grep -q "conflicts with"
        dnf install --allowerasing $ours"#
    )).ok();
    has_taken_over(&machine, "/usr/bin/sylvite");
    machine
        .shell("dnf -qy --releasever=1 remove sylvite; sha256sum --check /root/sums; ! systemctl is-active salt-minion")
        .ok();
}
