//! Several masters on a real PostgreSQL server.

use sylvite_tests::peers::Postgres;

use super::*;
use crate::support::devices::single;

/// The first leads.
fn pair(fleet: &Fleet, postgres: &Postgres, options: &str) -> [Rc<Node>; 2] {
    // A busy machine must not end a term.
    let options = format!("{}store_lease: 6\n{options}", postgres.options());
    let first = fleet.master("first", &options);
    first.daemon("salt-master").wait_for("this master leads");
    let second = twin_of(fleet, &first, "second", None, &options);
    second.daemon("salt-master").wait_for("this master follows");
    [first, second]
}

#[test]
#[ignore = "needs PostgreSQL"]
fn either_master_serves_everything_and_either_can_be_killed() {
    let fleet = Fleet::sylvite();
    let (postgres, gate) = (Postgres::start(&fleet), Gate::new(&fleet));
    let access =
        "sharedsecret: pw\nexternal_auth: {sharedsecret: {ann: [test.ping]}}\nreactor: [go: [salt://go.sls]]\n";
    let [first, second] = pair(&fleet, &postgres, access);
    let both = format!("master: {}\n", listed(&[&second, &first]));
    let minions = [
        fleet.minion("m1", &first, &both),
        fleet.minion("m2", &first, &format!("{both}master_type: failover")),
        fleet.minion("sensor", &second, ""),
    ];
    let [m1, _, sensor] = &minions;
    for master in [&first, &second] {
        master.write(
            "srv/salt/go.sls",
            format!("go: {{local.cmd.run: [tgt: m1, arg: ['echo go >> {}/log']]}}", m1.root.display()),
        );
        master.wait_for_minions(&["m1", "m2", "sensor"]);
    }
    let as_ann = |master: &Node, flags: &str| {
        master.run_with(&format!("salt {flags} m1 test.ping"), |it| _ = it.env("HOME", &fleet.root))
    };
    as_ann(&second, "-a sharedsecret -T --username ann --password pw").ok();
    second.run("salt m2 event.send go").ok();
    wait_eq(|| log_of(m1), "go");
    sensor.stop("salt-minion");
    let held = second.run(&format!("salt --async --deliver-within 1h sensor {}", append(sensor, "ran"))).ok().jid();
    let mut waiting = second.spawn(&format!("salt --out=json 'm*' {}", gate.call()));
    gate.wait_for(2);

    first.kill("salt-master");
    second.wait_for_minions(&["m1", "m2"]);
    gate.open();
    assert_eq!(waiting.wait().ok().data(), each(&["m1", "m2"], Gate::OUTPUT));
    assert!(second.has("etc/salt/pki/master/minions/sensor"));
    as_ann(&second, "").ok();
    sensor.start("salt-minion");
    wait_eq(|| second.returns_of(&held), json!({"sensor": ""}));
    sensor.stop("salt-minion");
    second.run("salt-key -y -d sensor").ok();

    first.run("salt-key -y -d m1").fails(1, "nothing answers");
    first.start("salt-master");
    assert_eq!(first.data("salt 'm*' test.ping"), each(&["m1", "m2"], true));
    assert!(
        first
            .run("sylvite store status -c $CONF")
            .ok()
            .out
            .contains(&format!(":{} leads, in term 2", second.ports().link))
    );
    second.stop("salt-master");
    first.wait_for_minions(&["m1", "m2"]);
    first.run("salt m2 event.send go").ok();
    wait_eq(|| log_of(m1), "go go");
    assert_eq!((first.keys("minions"), log_of(sensor), gate.arrivals().len()), (json!(["m1", "m2"]), "ran".into(), 2));
    assert_eq!(first.jobs_of("cmd.run").len(), 4);
    second.start("salt-master");
    [&first, &second].iter().for_each(|master| drop(master.run("sylvite audit verify -c $CONF").ok()));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_frozen_leader_is_replaced_and_its_rollout_and_schedule_go_on_once() {
    let fleet = Fleet::sylvite();
    let (postgres, gate) = (Postgres::start(&fleet), Gate::new(&fleet));
    let schedule = "schedule: {tick: {function: test.arg, seconds: 1}}";
    let [first, second] = pair(&fleet, &postgres, schedule);
    let _minions = ["m1", "m2"].map(|id| fleet.minion(id, &second, ""));
    second.wait_for_minions(&["m1", "m2"]);
    second
        .write("roll.yaml", format!("{{name: roll, tgt: '*', fun: cmd.run, arg: ['{}'], waves: [1]}}", gate.command()));
    second.run("sylvite rollout start -c $CONF roll.yaml --detach").ok();
    gate.wait_for(1);

    first.daemon("salt-master").freeze();
    second.daemon("salt-master").wait_for("this master leads");
    first.daemon("salt-master").signal(Signal::SIGCONT);
    first.daemon("salt-master").wait_for("this master follows");
    let (since, events) = (std::time::Instant::now(), Events::of(&first));
    gate.open();
    wait_eq(|| first.data("salt-run rollout.status roll")["status"].take(), "done");
    let ticks = || events.heard().into_iter().filter(|it| it.0 == "sylvite/schedule/due").count() as u64;
    wait_until("four runs", || ticks() >= 4);
    assert!(ticks() <= since.elapsed().as_secs() + 2);
    assert_eq!(gate.arrivals().len(), 2);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_crash_of_postgresql_loses_nothing_that_was_acknowledged() {
    let fleet = Fleet::sylvite();
    let (postgres, gate) = (Postgres::start(&fleet), Gate::new(&fleet));
    postgres.psql("ALTER SYSTEM SET synchronous_commit = off").ok();
    let [first, second] = pair(&fleet, &postgres, "");
    let m1 = fleet.minion("m1", &second, "");
    second.wait_for_minions(&["m1"]);
    let (running, mut jids) = (gate.hold(&first, "m1", 1), Vec::new());
    for is_long in [false, true] {
        jids.extend((0..10).map(|_| {
            retry(PATIENCE, || {
                let run = second.run(&format!("salt --async --deliver-within 1h m1 {}", append(&m1, "x")));
                if run.code == 0 { Ok(run.jid()) } else { Err(run.to_string()) }
            })
        }));
        postgres.crash();
        if is_long {
            gate.open();
            wait_until("the leader to step down", || {
                [&first, &second].iter().any(|it| it.daemon("salt-master").err().contains("steps down"))
            });
        }
        postgres.resume();
        second.wait_for_minions(&["m1"]);
    }
    wait_eq(|| second.returns_of(&running), json!({"m1": Gate::OUTPUT}));
    jids.iter().for_each(|jid| wait_eq(|| first.returns_of(jid), json!({"m1": ""})));
    assert_eq!((log_of(&m1), gate.arrivals().len()), (["x"; 20].join(" "), 1));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_master_that_cannot_begin_its_term_tries_again() {
    let fleet = Fleet::sylvite();
    let postgres = Postgres::start(&fleet);
    let [first, second] = pair(&fleet, &postgres, "");
    postgres.psql("ALTER TABLE sylvite_meta ADD CONSTRAINT no_room CHECK (term < 2)").ok();
    first.stop("salt-master");
    second.daemon("salt-master").wait_for("steps down");
    postgres.psql("ALTER TABLE sylvite_meta DROP CONSTRAINT no_room").ok();
    second.daemon("salt-master").wait_for("this master leads");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_region_of_two_masters_keeps_its_returns_and_its_devices_when_one_is_lost() {
    let fleet = Fleet::sylvite();
    let (postgres, gate) = (Postgres::start(&fleet), Gate::new(&fleet));
    let switches = crate::proxies::Switches::start(&fleet, "--switches 1");
    let twins = "syndics: {a: {minions: '*', region: east}, b: {minions: '*', region: east}}";
    let top = fleet.master("top", &format!("{ABOVE_SYNDICS}{twins}"));
    let pool = format!(
        "proxy_pools: {{dc: {{proxies: [px], inventory: {:?}}}}}",
        switches.node.root.join("sim/inventory.yaml")
    );
    let options = format!("{}store_lease: 6\n{pool}", postgres.options());
    let a = fleet.syndic("a", &top, &options);
    a.daemon("salt-master").wait_for("this master leads");
    let b = twin_of(&fleet, &a, "b", Some(&top), &options);
    let both = format!("master: {}", listed(&[&a, &b]));
    let _nodes = [fleet.minion("web1", &a, &both), fleet.proxy("px", &a, &both)];
    top.wait_for_minions(&["switch0", "web1"]);
    b.daemon("salt-syndic").wait_for("it follows");
    let source = "<system xmlns=\"urn:ietf:params:xml:ns:yang:ietf-system\"><location>Oslo</location></system>";
    single(&top, "switch0", &format!("netconfig.managed x template_source='{source}'"));
    let (history, events) = (top.data("salt switch0 history.list"), Events::of(&top));
    top.run("salt web1 event.send once").ok();
    let jid = gate.hold(&top, "web1", 1);

    ["salt-master", "salt-syndic"].iter().for_each(|daemon| a.kill(daemon));
    gate.open();
    wait_eq(|| top.returns_of(&jid), json!({"web1": Gate::OUTPUT}));
    top.wait_for_minions(&["switch0", "web1"]);
    assert_eq!((top.data("salt switch0 history.list"), events.count("once")), (history, 1));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_master_moves_to_postgresql_and_a_backup_goes_either_way() {
    let fleet = Fleet::sylvite();
    let (postgres, (top, _minions)) = (Postgres::start(&fleet), flat::<2>(&fleet, ""));
    let old = top.run("salt --show-jid m1 test.echo old").ok().jid();
    top.run("sylvite store migrate -c $CONF").fails(1, "names no PostgreSQL server");
    // A busy machine must not end a term.
    let store = format!("{}store_lease: 10\n", postgres.options());
    top.set_options("master", &store);
    top.run("sylvite store migrate -c $CONF").fails(1, "stop this host's master first");
    top.stop("salt-master");
    top.run("salt-master").fails(1, "run `sylvite store migrate`");
    top.run("sylvite store migrate -c $CONF").ok();

    // The new master starts first, with a key of its own lying about.
    let second = fleet.node("second");
    fleet.configure_master(&second, None, &store);
    second.run("salt-master").fails(1, "copy the files `master*`");
    std::fs::remove_file(second.root.join("etc/salt/pki/master/master.pem")).unwrap();
    second.write("etc/salt/pki/master/master.pem", top.read("etc/salt/pki/master/master.pem"));
    second.write("etc/salt/pki/master/minions/stray", top.read("etc/salt/pki/master/minions/m1"));
    second.start("salt-master");
    second.daemon("salt-master").wait_for("this master leads");
    assert_eq!((second.keys("minions"), second.returns_of(&old)), (json!(["m1", "m2"]), json!({"m1": "old"})));
    assert!(second.has("var/cache/salt/master/sylvite/unshared/minions/stray"));
    top.start("salt-master");
    top.wait_for_minions(&["m1", "m2"]);

    top.run("sylvite backup -c $CONF copy").ok();
    let new = top.run("salt --show-jid m1 test.echo new").ok().jid();
    top.run("sylvite restore -c $CONF --yes copy").ok();
    second.daemon("salt-master").wait_for("this master steps down");
    wait_eq(|| top.json(&format!("salt-run jobs.lookup_jid {new}")).out.trim().to_owned(), "{}");
    top.wait_for_minions(&["m1", "m2"]);

    [&top, &second].iter().for_each(|master| master.stop("salt-master"));
    std::fs::copy(
        top.root.join("var/cache/salt/master/sylvite/master.db.migrated"),
        top.root.join("var/cache/salt/master/sylvite/master.db"),
    )
    .unwrap();
    top.run("sylvite store migrate -c $CONF").fails(1, "in use already");
    postgres.psql("UPDATE sylvite_meta SET format = 7").ok();
    let dump = || postgres.psql("SELECT m, l FROM sylvite_meta m, sylvite_leader l").ok().out;
    let before = dump();
    top.run("salt-master").fails(1, "format 7, from a newer release");
    assert_eq!(dump(), before);

    top.set_options("master", "");
    top.run("sylvite restore -c $CONF --yes copy").ok();
    top.start("salt-master");
    top.wait_for_minions(&["m1", "m2"]);
    assert_eq!(top.returns_of(&old), json!({"m1": "old"}));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn the_server_is_checked_by_its_certificate_and_no_error_shows_the_password() {
    let fleet = Fleet::sylvite();
    let postgres = Postgres::start(&fleet);
    let top = fleet.node("top");
    let fails = |options: &str, why: &str| {
        fleet.configure_master(&top, None, options);
        assert!(!top.run("salt-master").fails(1, why).err.contains("hunter2"));
    };
    let store = postgres.options();
    fails(&store.replace("secret", "hunter2"), "password authentication failed");
    fails("store: password=hunter2 colour=blue", "libpq");
    for name in ["db/server", "other"] {
        let names = "-subj /CN=db -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";
        let line = format!("req -x509 -newkey rsa:2048 -nodes {names} -keyout {name}.key -out {name}.crt");
        postgres.run("openssl", &line.split(' ').collect::<Vec<_>>()).ok();
        top.write(name, postgres.node.read(&format!("{name}.crt")));
    }
    fails(&format!("{store}store_ca_file: /db/server"), "server does not support TLS");
    postgres.psql("ALTER SYSTEM SET ssl = on").ok();
    postgres.crash();
    postgres.resume();
    fails(&format!("{store}store_ca_file: /other"), "invalid peer certificate");

    top.write("password", "secret\r\n");
    let options = format!("{}store_ca_file: /db/server\nstore_password_file: /password", store.replace(":secret", ""));
    fleet.configure_master(&top, None, &options);
    postgres.crash();
    top.start("salt-master");
    top.daemon("salt-master").wait_for("keeps trying");
    postgres.resume();
    top.daemon("salt-master").wait_for("this master leads");
    let plain = "SELECT count(*) FILTER (WHERE ssl) > 0, count(*) FILTER (WHERE NOT ssl) FROM pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE application_name = 'sylvite'";
    assert_eq!(postgres.psql(plain).ok().out.trim(), "t|0");
}
