//! The settings and the condition of the system.

use super::accounts::{compare_calls, refuses};
use super::*;

/// Swap, kernel modules and SELinux belong to the whole kernel, so a script plays their tools.
const STAND_INS: &str = concat!(
    "cat > /usr/local/sbin/stand-in <<'END'\n",
    include_str!("system/stand-in.sh"),
    "END
    bash /usr/local/sbin/stand-in
"
);

#[test]
fn settings_come_out_as_under_salt() {
    let setup = r#"
        useradd -m ann; useradd -m bob
        printf '# Mine\nnet.ipv4.ip_default_ttl=64\nnet.core.somaxconn = 100\n' > /etc/sysctl.d/own.conf
        printf 'top = 1\n\n[one]\n# A note\n#new = 0\nold = 1\nsame = x\n\n[two]\nk = v\n' | tee /{a,b,c}.ini
        printf '#Port 22\nUsePAM yes\nX11Forwarding yes\n' > /sshd_config
        printf '10.0.0.1 old web # note\n10.0.0.2 db\n10.0.0.3 gone stays\n10.0.0.4 a b\n10.0.0.4 c\n' >> /etc/hosts
        printf '0 0 * * * {{ user }} {{ word }}\n' > /srv/salt/crontab
        printf '%s\n' '1 1 * * * mine' '# Lines below here are managed by Salt, do not edit' 'OLD=1' 'SHELL=/bin/sh' \
            '# Why' '# and how SALT_CRON_IDENTIFIER:kept' '7 * * * * before' '1 2 3 4 5 nameless' \
            '# SALT_CRON_IDENTIFIER:gone' '* * * * * gone' '# SALT_CRON_IDENTIFIER:boot' '@reboot boot' |
            crontab -u ann -
        printf '0.0 0 0\n0\nUTC\n' > /etc/adjtime"#;
    let probe = r"
        sysctl net.ipv4.{ip_forward,ip_default_ttl,ip_local_port_range} net.core.somaxconn
        tail -n+1 /etc/sysctl.d/{own,*salt}.conf || true
        tail -n+1 /?.ini /sshd_config | grep .; awk '{$1=$1; print}' /etc/hosts; cat /seen || true
        for user in root ann bob; do crontab -l -u $user || true; done
        readlink /etc/localtime; cat /etc/timezone
        grep -h '^[a-zL]' /etc/locale.gen /etc/default/locale /etc/locale.conf || true; locale -a";
    let machine = compare(Init::Systemd, setup, include_str!("system/settings.sls"), probe);

    // Salt would rewrite every line of these, and lose some.
    machine.write(
        "/d.ini",
        "\u{feff}; Note\r\n[a]\r\n\tx=1 \r\n\tlist=one\r\n\t  two\r\nflag\r\n\r\n[b]\r\ny=1\r\ny=2\r\n",
    );
    assert_eq!(machine.value("ini.get_ini /d.ini"), json!({"a": {"x": "1", "list": "one\n\t  two"}, "b": {"y": "2"}}));
    machine.value("ini.set_option /d.ini '{a: {x: 2}, top: t}' no_spaces=True");
    machine.value("state.single ini.sections_present /d.ini sections=[b,c]");
    let expected = "; Note\ntop=t\n[a]\n\tx=2\n\tlist=one\n\t  two\nflag\n\n[b]\ny=1\ny=2\n\n[c]\n";
    assert_eq!(machine.shell("cat /d.ini").out, expected);
    machine.shell(r"(crontab -l; printf '1\t2\t3\t4\t5\ttabs\n# Last\n') | crontab -").ok();
    assert_eq!(machine.value("cron.set_job root '\"2:4\"' random '*' '*' '*' picked"), "new");
    assert_eq!(machine.value("cron.set_job root '\"2:4\"' random '*' '*' '*' picked"), "present");
    machine.shell("crontab -l | grep -cE '^([234] [0-9]+ .* picked|1 2 3 4 5 tabs|# Last)$' | grep -x 3").ok();

    let before = machine.shell(probe).out;
    refuses(
        &machine,
        &[
            ("sysctl.persist net.ipv4.ip_default_ttl 999", "Invalid argument"),
            ("sysctl.assign net/../../../etc/hostname x", "is not the name of a setting"),
            ("sysctl.persist net.ipv4.ip_forward $'1\\nkernel.x = 1'", "Argument 'value' must be one line"),
            (r#"ini.set_option /a.ini '{one: {k: "v\n[two]"}}'"#, "must be indented"),
            ("ini.set_option /a.ini '{one: {a=b: c}}'", "cannot be the name of an option"),
            ("state.single cron.present $'a\\n* * * * * b'", "Argument 'name' must be one line"),
            ("state.single cron.present a minute=61", "bad minute"),
            ("state.single cron.present a user=-r", "Argument 'user' must not start with '-'"),
            ("hosts.add_host 10.0.0.1 $'a\\n10.0.0.9 b'", "Argument 'alias' must be one line"),
            ("hosts.add_host 10.0.0 a", "is not an IP address"),
            ("timezone.set_zone ../../../etc/shadow", "is not the name of a time zone"),
            ("state.single timezone.system Mars/Olympus", "Can't find a local timezone"),
            ("locale.set_locale '$(id)'", "is not the name of a locale"),
            ("locale.gen_locale xx_XX.UTF-8", "cannot open locale definition file"),
        ],
    );
    assert_eq!(machine.shell(probe).out, before);
}

#[test]
fn mounts_modules_and_labels_come_out_as_under_salt() {
    let setup = r#"
        mkdir -p /m/{same,grown,replaced,gone,source,listed,watched}
        for name in same replaced gone watched; do mount -t tmpfs -o size=1m $name /m/$name; done
        mount -t tmpfs grown /m/grown
        printf '# Mine\ngone /m/gone tmpfs size=1m 0 0\n/dev/x /m/x ext4 defaults 0 2\n' > /etc/fstab
        echo grown /m/grown tmpfs defaults >> /etc/fstab
        echo module > /srv/salt/app.pp"#;
    let probe = "cat /etc/fstab; grep ' /m/' /proc/mounts; ls /m
        tail -n+1 /proc/swaps /stand-in/* /etc/modules-load.d/*.conf /selinux/enforce /etc/selinux/config";
    let machine = compare(Init::None, &format!("{STAND_INS}{setup}"), include_str!("system/kernel.sls"), probe);

    // Under Salt, each of these changes something on every run.
    let changes = |line: &str| {
        let returned = machine.value(&format!("state.single {line}"));
        returned.as_object().unwrap().values().next().unwrap()["changes"].clone()
    };
    for (line, first) in [
        (
            "mount.mounted '/m/a b' device=t fstype=tmpfs mkmnt=True \
             opts=noauto,exec,noatime,size=2M,mode=0750,uid=root",
            "mount",
        ),
        ("mount.mounted '/m/a b' device=t fstype=tmpfs opts=size=2M", "umount"),
        ("mount.mounted /m/bound device=/m/source fstype=none mkmnt=True opts=bind,ro", "mount"),
        ("kmod.present with-dash", "with_dash"),
        ("selinux.module app install=True source=salt://app.pp", "app"),
        ("selinux.module app module_state=Disabled", "app"),
        ("selinux.module app remove=True", "app"),
        ("selinux.mode disabled", "new"),
    ] {
        assert!(changes(line).get(first).is_some(), "{line}");
        assert_eq!(changes(line), json!({}), "{line}");
    }
    machine.shell(r"grep -F '/m/a\040b' /etc/fstab; ! touch /m/bound/file").ok();
    assert_eq!(changes("kmod.present built_in"), json!({}));

    let before = machine.shell(probe).out;
    refuses(
        &machine,
        &[
            ("state.single mount.mounted /m/same device=/dev/never fstype=ext4", "so /m/same stays as it is"),
            ("state.single mount.mounted /m/same device=LABEL=never fstype=ext4", "unable to resolve 'LABEL=never'"),
            (
                "state.single mount.mounted /m/source device=x fstype=tmpfs opts=size=many",
                "mount failed with status 32",
            ),
            ("mount.mount /m/source device=--all", "Argument 'device' must not start with '-'"),
            ("mount.umount /m/same /dev/other", "has same mounted, and not /dev/other"),
            ("mount.set_fstab $'/a\\n/dev/b /c' x tmpfs", "Argument 'name' must be one line"),
            ("state.single kmod.present never persist=True", "Module never not found"),
        ],
    );
    assert_eq!(machine.shell(probe).out, before);
}

/// Of figures that move, only the types count.
fn steady(call: &str, value: Value) -> Value {
    fn shape(value: Value) -> Value {
        match value {
            Value::Object(all) => all.into_iter().map(|(key, it)| (key, shape(it))).collect(),
            Value::Array(all) => all.into_iter().take(1).map(shape).collect(),
            Value::Number(number) => if number.is_f64() { "float" } else { "integer" }.into(),
            Value::String(_) => "text".into(),
            other => other,
        }
    }
    if call.ends_with("| default('shape')") { shape(value) } else { value }
}

#[test]
fn the_functions_answer_as_salts_do() {
    let setup = r#"
        ip link add eth0 address 02:00:00:00:00:01 type veth peer name eth1 address 02:00:00:00:00:02
        for name in eth0 eth1; do ip link set $name addrgenmode none; ip link set $name up; done
        ip addr add 10.1.0.5/16 brd + dev eth0; ip addr add 10.1.0.6/16 dev eth0 label eth0:1
        ip addr add 8.8.4.4/32 dev eth1
        ip addr add fd00::5/64 dev eth0 nodad; ip route add default via 10.1.0.1; ip -6 route add default via fd00::1
        ip neigh add 10.1.0.9 lladdr 02:00:00:00:00:09 dev eth0
        mkdir /m /n; mount -t tmpfs -o size=1m,nr_inodes=100 small /m; echo 'a /x ext4 ro,noatime 0 1' > /etc/fstab
        truncate -s 1M /image; mkswap -q -L 'a b' -U 00000000-0000-0000-0000-000000000001 /image
        printf '[7] [00001] [ts/0] [root] [null] [peer] [0.0.0.0] [2031-01-01T00:00:00,000000+00:00]\n' |
            utmpdump -r > /run/utmp
        cp /bin/sleep /victim; setpriv --reuid nobody /victim 600 >&- 2>&- &
        python3 -c 'import os, socket, time
server = socket.create_server(("127.0.0.1", 7000))
client = socket.create_connection(("127.0.0.1", 7000), source_address=("127.0.0.1", 7001))
if os.fork() == 0: os.closerange(0, 3); time.sleep(600)'"#;
    let calls: Vec<&str> = include_str!("system/calls.txt").lines().collect();
    let machine = compare_calls(Init::None, &format!("{STAND_INS}{setup}"), &calls, steady);

    // Salt needs further programs for these.
    assert_eq!(machine.value("network.arp"), json!({"02:00:00:00:00:09": "10.1.0.9"}));
    assert_eq!(machine.value("dig.A localhost"), json!(["127.0.0.1"]));
    let sockets = machine.value("network.netstat");
    let listening = sockets.as_array().unwrap().iter().find(|it| it["state"] == "LISTEN").unwrap();
    assert_eq!(listening["local-address"], "127.0.0.1:7000");
    assert!(listening["program"].as_str().unwrap().ends_with("/python3"), "{listening}");
    machine.install("bind9-dnsutils dnsmasq-base iputils-ping");
    machine.shell("dnsmasq -R -a 127.0.0.1 --host-record=a.test,10.0.0.1,fd00::1").ok();
    assert_eq!(machine.value("dig.AAAA a.test 127.0.0.1"), json!(["fd00::1"]));
    assert_eq!(machine.value("network.ping 127.0.0.1 return_boolean=True"), true);

    assert_eq!(machine.value("timezone.set_zone Asia/Kolkata"), true);
    assert_eq!(machine.value("timezone.get_offset"), "+0530");
    assert_eq!(machine.value("timezone.get_zone"), "Asia/Kolkata");
    assert_eq!(machine.value("timezone.set_hwclock localtime"), true);
    assert_eq!(machine.value("timezone.get_hwclock"), "localtime");
    assert_eq!(machine.value("network.mod_hostname renamed"), true);
    assert_eq!(machine.shell("hostname; cat /etc/hostname; hostname -i").out, "renamed\nrenamed\n127.0.1.1\n");
    refuses(
        &machine,
        &[
            ("ps.kill_pid 0", "must be above 0"),
            ("ps.pkill ''", "every process would match"),
            ("network.ping host=-f", "must not start with '-'"),
            ("network.mod_hostname 'a;b'", "must be up to 64 letters"),
            ("system.reboot soon", "must be minutes or HH:MM"),
        ],
    );
}

#[test]
fn variables_stay_with_their_job_and_a_reboot_waits_for_the_return() {
    let machine = Machine::start(Commands::sylvite(), Init::Systemd);
    let setup = r"printf 'interface: 127.0.0.1\nauto_accept: True\n' > /etc/salt/master
        for name in master minion; do systemd-run -q -u salt-$name -p Type=notify salt-$name; done";
    machine.shell(setup).ok();
    wait_until("the minion", || machine.shell("salt -t 1 machine test.ping").code == 0);
    let salt = |line: &str| machine.shell(&format!("salt --out json machine {line}")).ok().data()["machine"].take();
    let tree = "own: {environ.setenv: [value: a]}\nlasting: {environ.setenv: [value: b, update_minion: True]}\n";
    machine.write("/srv/salt/tree.sls", format!("{tree}seen: {{cmd.run: [name: echo $own $lasting]}}\n"));
    assert_eq!(trial::results(&salt("state.apply tree"))["seen"]["changes"]["stdout"], "a b");
    assert_eq!(salt("cmd.run 'echo $own $lasting'"), "b");

    // The rest of the run takes longer than the system would to stop.
    machine.write(
        "/srv/salt/tree.sls",
        "system.reboot: module.run\nlater: {cmd.run: [name: sleep 3; systemctl is-active dbus]}\n",
    );
    assert_eq!(trial::results(&salt("state.apply tree"))["later"]["changes"]["stdout"], "active");
    wait_until("the machine to stop", || machine.shell("true").code != 0);
}
