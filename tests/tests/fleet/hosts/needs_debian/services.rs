//! Services, under any init system.

use super::packages::{DEBS, same_returns, single};
use super::*;

/// Units `a` to `n`, which log their starts and reloads, and one that cannot start.
const UNITS: &str = r#"cd /etc/systemd/system
for name in {a..n}; do
    printf '%s\n' [Unit] Description=old [Service] 'ExecStartPre=sh -c "echo start %N >>/tmp/log"' 'ExecStart=sleep infinity' \
        'ExecReload=sh -c "echo reload %N >>/tmp/log"' [Install] WantedBy=multi-user.target >/lib/systemd/system/$name.service
done
mv /lib/systemd/system/n.service .; printf '[Service]\nType=oneshot\nExecStart=false\n' >broken.service
systemctl enable -q c d g; systemctl mask -q i j; systemctl start c d k l n; : >/tmp/log
"#;

#[test]
#[ignore = "needs a Debian root and Salt"]
fn systemd_s_states_do_what_salt_s_do() {
    let probe = "systemctl show -p Id,ActiveState,UnitFileState,Description {a..n}.service; cat /tmp/log";
    compare(Init::Systemd, UNITS, include_str!("services/systemd.sls"), probe);
}

#[test]
#[ignore = "needs a Debian root and Salt"]
fn systemd_s_functions_return_what_salt_s_do() {
    let calls = "
        start('j', unmask=True)
        stop('c')
        status('[a-k]')
        enable('a')
        disable('d')
        get_enabled()
        get_disabled()
        get_running()
        missing('none')
        mask('b')
        masked('b')";
    same_returns(Init::Systemd, UNITS, "service", calls);
}

fn nginx_comes_up(machine: &Machine) {
    machine.write("/srv/salt/tree.sls", include_str!("services/nginx.sls"));
    let changed = |words: &str| {
        let results = apply(machine, &format!("tree {words}"));
        assert!(results.values().all(|it| it["result"] != false), "{results:?}");
        let is_changed = |it: &Value| it["changes"] != json!({}) || it["result"].is_null();
        results.into_iter().filter(|it| is_changed(&it.1)).map(|it| it.0).collect::<Vec<_>>()
    };
    let (page, pid) = (|| machine.shell("curl -s localhost").out, || machine.shell("cat /run/nginx.pid").ok().out);
    assert_eq!(changed("test=True"), ["nginx", "nginx+", "site"]);
    assert_eq!(changed(""), ["nginx", "nginx+", "site"]);
    wait_eq(page, "first");
    let first = pid();
    assert_eq!(changed(""), [""; 0]);
    assert_eq!(changed("pillar='{page: second}'"), ["nginx+", "site"]);
    wait_eq(page, "second");
    assert_eq!(pid(), first, "it was restarted, and not reloaded");

    machine.call("state.single service.dead nginx enable=False").ok();
    assert_eq!((page(), machine.value("service.enabled nginx")), (String::new(), json!(false)));
    assert!(machine.value("service.get_disabled").as_array().unwrap().contains(&json!("nginx")));
    assert_eq!(changed("pillar='{page: second}'"), ["nginx+"]);
    assert_eq!((page(), machine.value("service.enabled nginx")), ("second".into(), json!(true)));
    machine.call("service.start name=--all").fails(1, "starts with '-'");
    machine.call("service.status ../../bin/true").fails(1, "holds a '/'");
}

#[test]
#[ignore = "needs a Debian root"]
fn nginx_comes_up_under_systemd() {
    let machine = Machine::start(Commands::sylvite(), Init::Systemd);
    nginx_comes_up(&machine);
    assert_eq!(machine.value("service.show nginx")["ExecStart"]["path"], "/usr/sbin/nginx");
    machine.shell("echo nonsense >>/etc/nginx/nginx.conf").ok();
    machine.call("service.restart nginx").fails(1, "Job for nginx.service failed");
}

#[test]
#[ignore = "needs a Debian root"]
fn nginx_comes_up_under_sysv() {
    let machine = Machine::start(Commands::sylvite(), Init::None);
    nginx_comes_up(&machine);
    assert_eq!(
        ["^nginx:.master", "no-such-process"].map(|it| machine.value(&format!("service.status x {it}"))),
        [true, false]
    );
}

#[test]
#[ignore = "needs a Debian root"]
fn openrc_starts_enables_and_revives_a_service() {
    let machine = Machine::start(Commands::sylvite(), Init::None);
    machine.write(
        "/etc/init.d/nap",
        "#!/sbin/openrc-run\ncommand=/bin/sleep command_args=999 command_background=yes pidfile=/run/nap.pid\n",
    );
    // The folder is what OpenRC's own init would have made.
    machine
        .shell("chmod +x /etc/init.d/nap; mkdir -p /run/openrc /etc/runlevels/default; touch /run/openrc/softlevel")
        .ok();
    machine.shell("for deb in /var/cache/apt/archives/{openrc,librc1,libeinfo1}_*; do dpkg-deb --fsys-tarfile $deb | tar -hxC /; done; rc-update -u").ok();
    let changes = |words: &str| single(&machine, words)["changes"].clone();
    assert_eq!([(); 2].map(|()| changes("service.running nap enable=True")), [json!({"nap": true}), json!({})]);
    machine.shell("rc-status default | grep 'nap.*started'; kill $(cat /run/nap.pid)").ok();
    wait_eq(|| machine.value("service.status nap sleep.99[9]"), json!(false));
    single(&machine, "service.running nap sig=sleep.99[9]");
    wait_eq(|| machine.value("service.status nap ^/bin/sleep.99[9]"), json!(true));
    assert_eq!(
        single(&machine, "service.dead nap enable=False")["comment"],
        "Service nap has been disabled, and is dead"
    );
    machine.shell("! pgrep -f '^/bin/sleep 999' && [ ! -L /etc/runlevels/default/nap ]").ok();
}

#[test]
#[ignore = "needs a Debian root"]
fn a_job_that_restarts_its_minion_returns() {
    let machine = Machine::start(Commands::sylvite(), Init::Systemd);
    let setup = r#"
        POSTINST='systemctl stop salt-minion; systemctl start salt-minion' deb restarts 1
        POSTINST='deb-systemd-invoke stop salt-minion.service cron.service' deb stops 1
        POSTINST='/bin/systemctl restart salt-minion; echo still here' deb insists 1
        index
        printf 'interface: 127.0.0.1\nauto_accept: True\n' >/etc/salt/master
        for name in master minion; do
            # By default systemd refuses a sixth start within ten seconds.
            unit='[Unit]\nStartLimitIntervalSec=0\n[Service]\nType=notify\nExecStart=/usr/bin/salt-%s\n'
            printf "$unit" $name >/etc/systemd/system/salt-$name.service
            systemctl start salt-$name
        done"#;
    machine.shell(&format!("{DEBS}{setup}")).ok();
    let pid = || machine.shell("systemctl show --value -p MainPID salt-minion").ok().out;
    let is_up = || machine.shell("salt -t 1 machine test.ping").code == 0;
    let restarting = |call: &str| {
        wait_until("the minion", is_up);
        let before = pid();
        let returned = machine.shell(&format!("salt --out json machine {call}")).ok().data()["machine"].take();
        wait_until("a new minion", || ![before.as_str(), "0\n"].contains(&pid().as_str()));
        returned
    };
    assert_eq!(restarting("service.restart salt-minion"), true);
    assert_eq!(restarting("pkg.install restarts"), json!({"restarts": {"old": "", "new": "1"}}));

    // Each run goes on for longer than a stopping minion waits for its jobs.
    let rest = "later: {cmd.run: [name: sleep 2.5, order: last]}\n";
    let watching = "edit: test.succeed_with_changes\nsalt-minion: {service.running: [watch: [test: edit]]}\n";
    for (id, tree) in [("salt-minion", watching), ("stops", "stops: pkg.installed\nsalt-minion: service.running\n")] {
        machine.write("/srv/salt/tree.sls", format!("{tree}{rest}"));
        let results = trial::results(&restarting("state.apply tree"));
        assert!([id, "later"].iter().all(|it| results[*it]["changes"] != json!({})), "{results:?}");
    }
    assert_eq!(machine.value("service.status cron"), false);

    // This script gets its way, and the next minion finishes the job.
    wait_until("the minion", is_up);
    let jid = machine.shell("salt --async -t 60 machine pkg.install insists").ok().jid();
    let cached = || machine.shell(&format!("salt-run --out json jobs.lookup_jid {jid}")).data();
    let log = || machine.shell("journalctl -o short-monotonic -u salt-minion | tail -n 40; ps -ef").out;
    let returned =
        retry(PATIENCE, || Some(cached()).filter(|it| *it != json!({})).ok_or_else(|| format!("a return\n{}", log())));
    assert_eq!(returned, json!({"machine": {"insists": {"old": "", "new": "1"}}}));
    assert_eq!(machine.shell("ls /var/cache/salt/minion/sylvite/sequels").ok().out, "");
}
