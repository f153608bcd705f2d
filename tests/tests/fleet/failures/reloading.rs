//! SIGHUP.

use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixDatagram;

use super::*;

const RELOADED: &str = "has reloaded its config";
const REFUSED: &str = "keeps the config that it had";

/// Sends SIGHUP, and gives what the daemon logs until it has said `end`.
#[track_caller]
fn hang_up(daemon: &Process, end: &str) -> String {
    let before = daemon.err().len();
    daemon.signal(Signal::SIGHUP);
    retry(PATIENCE, || {
        let said = daemon.err().split_off(before);
        if said.contains(end) { Ok(said) } else { Err(said) }
    })
}

#[track_caller]
pub(super) fn reload(master: &Node, options: &str) -> String {
    master.set_options("master", options);
    hang_up(&master.daemon("salt-master"), RELOADED)
}

fn links_of(master: &Node, who: &str) -> usize {
    master.daemon("salt-master").err().matches(&format!("{who} is connected from")).count()
}

#[test]
fn a_master_takes_a_good_config_under_a_running_job_and_nothing_of_a_bad_one() {
    let fleet = Fleet::sylvite();
    let ((top, [m1]), gate) = (flat(&fleet, ""), Gate::new(&fleet));
    let (events, mut waiting) = (Events::of(&top), top.spawn(&format!("salt m1 {}", gate.call())));
    gate.wait_for(1);

    top.set_options("master", "publisher_acl_blacklist: {modules: [test.echo]}\ntimeout: soon\n");
    assert!(hang_up(&top.daemon("salt-master"), REFUSED).contains("options.conf:2"));
    top.set_options("master", "root_dir: /elsewhere");
    assert!(hang_up(&top.daemon("salt-master"), REFUSED).contains("`root_dir` has changed"));
    top.set_options("master", "");
    top.run("salt m1 test.echo x").ok();

    top.write("new/files/name", "new");
    top.write("new/files/go.sls", "go: {local.event.send: [tgt: m1, arg: [reacted]]}");
    top.write("new/pillar/top.sls", "base: {'*': [name]}");
    top.write("new/pillar/name.sls", "name: new");
    let root = top.root.display();
    let options = format!(
        "file_roots: {{base: [{root}/new/files]}}\npillar_roots: {{base: [{root}/new/pillar]}}\nnodegroups: {{all: m1}}\n\
         publisher_acl_blacklist: {{modules: [test.echo]}}\npeer: {{m1: [test.ping]}}\nreactor: [go: [salt://go.sls]]\n\
         schedule: {{tick: {{function: test.arg, seconds: 1}}}}\nevent_sinks: {{disk: {{file: /out/events}}}}\n\
         link_port: 1\npki_dir: /other\n"
    );
    assert!(reload(&top, &options).contains("until salt-master is restarted: `link_port`, `pki_dir`"));
    let changed = "event_sinks file_roots nodegroups peer pillar_roots publisher_acl_blacklist reactor schedule";
    assert_eq!(
        pick(&events.wait_for("sylvite/config/reloaded"), &["changed", "needs_restart"]),
        json!({"changed": changed.split(' ').collect::<Vec<_>>(), "needs_restart": ["link_port", "pki_dir"]})
    );
    assert_eq!(top.data("salt -N all cp.get_file_str salt://name"), json!({"m1": "new"}));
    assert_eq!(top.data("salt m1 pillar.items"), json!({"m1": {"name": "new"}}));
    assert_eq!(m1.data("salt-call publish.publish m1 test.ping timeout=30"), json!({"local": {"m1": true}}));
    top.run("salt m1 test.echo x").fails(1, "bars test.echo");
    top.run("salt m1 event.send go").ok();
    events.wait_for("reacted");
    events.wait_for("sylvite/schedule/due");
    wait_until("the sink to be fed", || top.has("out/events") && top.read("out/events").contains("reacted"));

    let again = reload(&top, "link_port: 1\nlog_level: warning");
    assert!(again.contains("restarted: `link_port`\n"), "{again}");
    assert_eq!(top.data("salt-run reactor.list"), json!([]));
    gate.open();
    assert!(waiting.wait().ok().out.contains("passed"));
    fleet.minion("m2", &top, "");
    top.wait_for_minions(&["m1", "m2"]);
    assert_eq!((links_of(&top, "minion m1"), links_of(&top, "minion m2"), top.has("other")), (1, 0, false));
}

#[test]
fn old_jobs_go_by_the_new_keep_jobs_seconds_and_waiting_keys_by_the_new_policy() {
    let fleet = Fleet::sylvite();
    let top = fleet.master("top", "auto_accept: False");
    let _minions = ["web1", "db1"].map(|id| fleet.minion(id, &top, ""));
    wait_eq(|| top.keys("minions_pre"), json!(["db1", "web1"]));
    let list = top.write("autosign", "web*");
    std::fs::set_permissions(&list, std::fs::Permissions::from_mode(0o600)).unwrap();
    let options = format!("auto_accept: False\nautosign_file: {list:?}\n");
    reload(&top, &options);
    top.wait_for_minions(&["web1"]);
    assert_eq!(top.keys("minions_pre"), json!(["db1"]));

    top.run("salt web1 test.version").ok();
    assert_eq!(top.jobs_of("test.version").len(), 1);
    reload(&top, &format!("{options}keep_jobs_seconds: 1"));
    wait_eq(|| top.jobs_of("test.version").len(), 0);
}

#[test]
fn a_right_that_is_taken_away_is_gone_for_a_token_a_stream_and_a_waiting_command() {
    let fleet = Fleet::sylvite();
    let ((top, [m1, m2]), gate) = (flat(&fleet, ""), Gate::new(&fleet));
    let socket = top.root.join("var/run/salt/master/sylvite-master.sock");
    let mode = || std::fs::metadata(&socket).unwrap().permissions().mode() & 0o777;
    assert_eq!(mode(), 0o600);
    reload(&top, &Api::master_options("{ann: ['.*'], bob: ['.*']}"));
    assert_eq!(mode(), 0o666);

    let api = Api::start(&top, json!({}));
    let [ann, bob] = ["ann", "bob"].map(|user| api.log_in(user));
    let [mut anns, mut bobs] = [&ann, &bob].map(|token| {
        let mut stream = api.connect();
        stream.write("GET /events", &[token], "");
        assert_eq!(stream.head().unwrap().status, 200);
        stream
    });
    let login = format!("-a sharedsecret --username ann --password {}", Api::PASSWORD);
    let mut waiting = top.spawn(&format!("salt {login} m2 {}", gate.call()));
    gate.wait_for(1);

    let narrower = Api::master_options("{ann: [m1: ['.*']]}").replace(Api::PASSWORD, "another");
    reload(&top, &narrower);
    waiting.wait().fails(1, "Authorization error");
    gate.open();
    top.run(&format!("salt {login} m1 test.ping")).fails(1, "Authentication error");
    top.run("salt -a sharedsecret --username ann --password another m1 test.ping").ok();
    let ping = |token: &str, id: &str| {
        let body = json!({"client": "local", "tgt": id, "fun": "test.ping"}).to_string();
        api.send("POST /", &[token, "Content-Type: application/json"], &body).status
    };
    assert_eq!([ping(&ann, "m1"), ping(&ann, "m2"), ping(&bob, "m1")], [200, 401, 401]);

    m2.run("salt-call event.send app/hidden").ok();
    m1.run("salt-call event.send app/shown").ok();
    let mut heard = String::new();
    while !heard.contains("app/shown") {
        heard += &anns.chunk().unwrap();
    }
    assert!(!heard.contains("app/hidden"));
    assert!(std::iter::from_fn(|| bobs.chunk()).all(|it| !it.contains("app/")));
}

#[test]
fn a_scope_widens_on_the_same_link_and_what_it_loses_is_gone_at_once() {
    let fleet = Fleet::sylvite();
    let scopes = |east: &str| format!("{ABOVE_SYNDICS}syndics: {{east: {east}, west: ['db*']}}");
    let top = fleet.master("top", &scopes("[web1]"));
    let (east, west) = (fleet.syndic("east", &top, ""), fleet.syndic("west", &top, ""));
    let _minions = [("web1", &east), ("web2", &east), ("db1", &west)].map(|(id, above)| fleet.minion(id, above, ""));
    top.wait_for_minions(&["db1", "web1"]);
    top.daemon("salt-master").wait_for("outside the syndic's scope");

    reload(&top, &scopes("['web*']"));
    top.wait_for_minions(&["db1", "web1", "web2"]);
    assert_eq!(links_of(&top, "east"), 1);

    reload(&top, &scopes("[web2]"));
    top.run("salt web1 test.ping").exits(2);
    top.wait_for_minions(&["db1", "web2"]);
    assert_eq!(links_of(&top, "west"), 1);

    reload(&top, "");
    top.run("salt db1 test.ping").exits(2);
    west.daemon("salt-syndic").wait_for("it takes no syndics");
    reload(&top, ABOVE_SYNDICS);
    top.wait_for_minions(&["db1", "web1", "web2"]);
}

#[test]
fn a_minion_waits_for_its_jobs_tells_systemd_and_does_not_start_twice() {
    let fleet = Fleet::sylvite();
    let (top, gate) = (fleet.master("top", ""), Gate::new(&fleet));
    let startup = "startup_states: sls\nsls_list: [first]\n";
    let m1 = fleet.minion("m1", &top, "");
    top.wait_for_minions(&["m1"]);
    m1.stop("salt-minion");
    m1.set_options("minion", startup);
    top.write("srv/salt/first.sls", format!("echo up >> {}/log: cmd.run", m1.root.display()));
    let (events, path) = (Events::of(&top), m1.root.join("notify"));
    let systemd = UnixDatagram::bind(&path).unwrap();
    systemd.set_read_timeout(Some(PATIENCE)).unwrap();
    let hear = || {
        let mut buffer = [0; 256];
        let count = systemd.recv(&mut buffer).unwrap();
        String::from_utf8_lossy(&buffer[..count]).split('\n').next().unwrap().to_owned()
    };
    let minion = m1.spawn_with("salt-minion", |it| _ = it.env("NOTIFY_SOCKET", &path));
    wait_eq(|| log_of(&m1), "up");
    let jid = gate.hold(&top, "m1", 1);

    m1.set_options("minion", &format!("{startup}grains: {{rack: 7}}\nid: other"));
    hang_up(&minion, "until no job is running");
    assert_eq!([hear(), hear(), hear()], ["READY=1", "RELOADING=1", "READY=1"]);
    assert_eq!(top.data("salt m1 grains.get rack"), json!({"m1": ""}));
    gate.open();
    minion.wait_for("until salt-minion is restarted: `id`");
    minion.wait_for("has reloaded its config; changed: `grains`");
    wait_eq(|| top.json("salt -G rack:7 test.ping").out.contains("true"), true);
    assert_eq!(top.returns_of(&jid), json!({"m1": Gate::OUTPUT}));

    m1.set_options("minion", "\nmaster_port: none");
    assert!(hang_up(&minion, REFUSED).contains("options.conf:2"));
    m1.set_options("minion", &format!("{startup}grains: {{rack: 7}}\nlog_level: debug"));
    assert!(hang_up(&minion, RELOADED).contains("changed: `log_level`"));
    wait_eq(|| top.data("salt m1 saltutil.running"), json!({"m1": []}));
    assert_eq!((log_of(&m1), events.count("salt/minion/m1/start"), links_of(&top, "m1")), ("up".into(), 1, 3));
}

#[test]
fn a_syndic_and_a_proxy_take_up_another_master_and_announce_only_their_first_link() {
    let fleet = Fleet::sylvite();
    let (top, nowhere) = (fleet.master("top", ABOVE_SYNDICS), fleet.node("nowhere"));
    let (events, east) = (Events::of(&top), fleet.syndic("east", &nowhere, ""));
    let device = "proxy: {proxytype: dummy}\n";
    let sw1 = fleet.proxy("sw1", &nowhere, device);
    [east.daemon("salt-syndic"), sw1.daemon("salt-proxy")].iter().for_each(|it| it.wait_for("keeps trying"));
    for beat in [7, 8] {
        east.set_options("master", &format!("syndic_master_port: {}\nlink_heartbeat: {beat}", top.ports().ret));
        assert!(hang_up(&east.daemon("salt-syndic"), RELOADED).contains("`link_heartbeat`"));
        sw1.set_options("proxy", &format!("{device}master_port: {}\ngrains: {{beat: {beat}}}", east.ports().ret));
        hang_up(&sw1.daemon("salt-proxy"), RELOADED);
        wait_until("the new grain", || top.json("salt sw1 grains.get beat").out.contains(&format!(": {beat}")));
    }
    assert_eq!((events.count("salt/syndic/east/start"), links_of(&top, "east"), links_of(&east, "sw1")), (1, 2, 2));
    assert!(hang_up(&east.daemon("salt-syndic"), RELOADED).contains("changed: nothing"));
}

#[test]
fn a_syndic_that_cannot_start_with_its_new_config_goes_back_to_the_old() {
    let fleet = Fleet::sylvite();
    let top = fleet.master("top", ABOVE_SYNDICS);
    let east = fleet.syndic("east", &top, "");
    wait_eq(|| links_of(&top, "east"), 1);
    let (taken, finger) = (loopback(top.ports().link), ["00"; 32].join(":"));
    east.set_options("master", &format!("syndic_listen: '{taken}'\nsyndic_finger: '{finger}'"));
    assert!(hang_up(&east.daemon("salt-syndic"), REFUSED).contains("`syndic_listen`"));
    wait_eq(|| links_of(&top, "east"), 2);
}

#[test]
fn a_relay_takes_the_key_of_another_master() {
    let fleet = Fleet::sylvite();
    let relay = fleet.node("relay");
    let (place, port) =
        (format!("root_dir: {:?}\ninterface: 127.0.0.1\nlog_level: info", relay.root), relay.ports().link);
    let configure =
        |finger: &str| relay.write("conf/relay", format!("{place}\nlink_port: {port}\nmaster_finger: '{finger}'"));
    configure(&["00"; 32].join(":"));
    let daemon = relay.spawn("sylvite relay -c $CONF");
    daemon.wait_for("is ready");
    let top = fleet.master("top", &format!("dial_relays: ['127.0.0.1:{port}']"));
    top.daemon("salt-master").wait_for("has no line");
    configure(top.data("salt-key -F")["local"]["master.pub"].as_str().unwrap());
    assert!(hang_up(&daemon, RELOADED).contains("changed: `master_finger`"));
    top.daemon("salt-master").wait_for("has a line");
}

#[test]
fn the_api_changes_its_rules_on_an_open_connection_and_keeps_its_port() {
    let fleet = Fleet::sylvite();
    let top = fleet.master("top", &Api::master_options("{ann: ['@runner']}"));
    let api = Api::start(&top, json!({}));
    let (token, mut open) = (api.log_in("ann"), api.connect());
    let body = json!({"client": "runner", "fun": "test.arg"}).to_string();
    let mut run = || open.send("POST /", &[&token, "Content-Type: application/json"], &body);
    assert_eq!(run().status, 200);
    top.set_options("master", "netapi_enable_clients: [local]");
    top.write("conf/master.d/api.conf", "rest_cherrypy: {host: 127.0.0.1, port: 1, disable_ssl: True}");
    let said = hang_up(&top.daemon("salt-api"), RELOADED);
    assert!(said.contains("restarted: `port`") && said.contains("changed: `netapi_enable_clients`"), "{said}");
    assert!(run().body.contains("netapi_enable_clients"));
    assert_eq!(api.send("GET /", &[], "").status, 200);
}

mod needs_openssl {
    use super::*;

    #[test]
    #[ignore = "needs openssl"]
    fn the_api_reads_its_certificate_again_and_keeps_the_old_one_for_a_bad_one() {
        let fleet = Fleet::sylvite();
        let top = fleet.master("top", &Api::master_options("{}"));
        let host = fleet.node_of("host", Commands::Folder("/usr/bin".into()));
        peers::Sushy::certify(&host, "server", None);
        let files = json!({"ssl_crt": host.root.join("server.pem"), "ssl_key": host.root.join("server.key")});
        let line = format!("openssl s_client -connect {}", loopback(Api::start(&top, files).port()));
        let shows =
            |pem: &str| host.run_with(&line, |it| _ = it.stdin(std::process::Stdio::null())).out.contains(pem.trim());
        let first = host.read("server.pem");
        host.write("server.pem", "torn");
        assert!(hang_up(&top.daemon("salt-api"), REFUSED).contains("cannot use `ssl_crt`") && shows(&first));
        peers::Sushy::certify(&host, "server", None);
        hang_up(&top.daemon("salt-api"), RELOADED);
        assert!(shows(&host.read("server.pem")) && !shows(&first));
    }
}

mod needs_postgres {
    use super::*;

    #[test]
    #[ignore = "needs PostgreSQL"]
    fn a_follower_leads_with_the_config_that_it_has_reloaded() {
        let fleet = Fleet::sylvite();
        let postgres = peers::Postgres::start(&fleet);
        let store = format!("{}store_lease: 6\n", postgres.options());
        let first = fleet.master("first", &store);
        first.daemon("salt-master").wait_for("this master leads");
        let second = twin_of(&fleet, &first, "second", None, &store);
        second.daemon("salt-master").wait_for("this master follows");
        reload(&second, &(store + "sharedsecret: pw\nexternal_auth: {sharedsecret: {ann: ['@runner']}}"));
        let as_ann = || second.run("salt-run -a sharedsecret --username ann --password pw test.arg");
        let leads = |master: &Node| format!("{} leads this cluster", loopback(master.ports().link));
        as_ann().fails(1, "Authentication error");
        assert!(second.run("sylvite doctor -c $CONF m1").out.contains(&leads(&first)));
        first.stop("salt-master");
        second.daemon("salt-master").wait_for("this master leads");
        as_ann().ok();
        assert!(second.run("sylvite doctor -c $CONF m1").out.contains(&leads(&second)));
    }
}
