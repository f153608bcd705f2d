//! Changes that are undone unless they are confirmed, through a real proxy.

use std::rc::Rc;

use super::*;

struct Lab {
    top: Rc<Node>,
    proxy: Rc<Node>,
    peer: Netconfd,
    _fleet: Fleet,
}

impl Lab {
    fn new(options: &[&str]) -> Self {
        let fleet = Fleet::sylvite();
        let (peer, files) = (Netconfd::start(&fleet, "device", options, ""), fleet.node("files"));
        files.write("port.jinja", interface("{{ port }}", "{{ text }}"));
        files.write("top.sls", "base: {r1: [r1]}");
        files.write("r1.sls", "proxy: {password: in-the-pillar}");
        let roots = format!("{{base: [{}]}}", files.root.display());
        let top = fleet.master("top", &format!("{{file_roots: {roots}, pillar_roots: {roots}}}"));
        let mut proxy = peer.login();
        proxy["proxytype"] = "netconf".into();
        let proxy = fleet.proxy("r1", &top, &json!({"proxy": proxy}).to_string());
        top.wait_for_minions(&["r1"]);
        Self { top, proxy, peer, _fleet: fleet }
    }

    fn call(&self, line: &str) -> Value {
        self.top.json(&format!("salt r1 {line}")).data()["r1"].take()
    }

    #[track_caller]
    fn ok(&self, line: &str) -> Value {
        let returned = self.call(line);
        assert_eq!(returned["result"], true, "{line}: {returned}");
        returned
    }

    #[track_caller]
    fn fails(&self, line: &str, reason: &str) -> Value {
        let returned = self.call(line);
        let is_as_expected = returned["result"] == false && returned["comment"].as_str().unwrap().contains(reason);
        assert!(is_as_expected, "expected {reason:?} from {line}: {returned}");
        returned
    }

    fn has(&self, store: &str) -> Vec<String> {
        Client::of(&self.peer).interfaces(store)
    }

    /// What `meanwhile` does, no proxy has any part in.
    fn kill_proxy(&mut self, meanwhile: impl FnOnce(&mut Netconfd)) {
        self.proxy.kill("salt-proxy");
        meanwhile(&mut self.peer);
        self.proxy.start_proxy();
        self.top.wait_for_minions(&["r1"]);
    }
}

fn port(name: &str, text: &str) -> String {
    format!("template_name=salt://port.jinja port={name} text={text}")
}

/// `net.stage` has an argument `text` of its own.
fn stage(change: &str, name: &str, text: &str) -> String {
    format!("net.stage change={change} template_name=salt://port.jinja context='{{port: {name}, text: {text}}}'")
}

fn each_step_holds(options: &[&str], protection: &str) -> Lab {
    let mut lab = Lab::new(options);
    lab.ok(&format!("net.load_template {}", port("e0", "old")));
    let staged = lab.ok(&stage("a", "e0", "new"));
    assert_eq!(staged["protection"], protection);
    assert_eq!(staged["comment"].as_str().unwrap().contains("weaker"), protection == "proxy");
    assert!(staged["diff"].as_str().unwrap().contains("+    <description>new</description>"), "{staged}");
    let other = format!("net.load_template {}", port("e1", "other"));
    for line in [&*other, "net.commit", "net.discard_config", "netconf.rpc '<commit/>'", &stage("b", "e1", "x")] {
        lab.fails(line, "the change a is staged");
    }
    Client::of(&lab.peer).fails("netconf.lock", json!({}), &format!("which {} holds from 127.0.0.1", user()));
    assert_eq!(lab.has("running"), ["e0=old"]);

    let after = lab.ok("net.commit_staged change=a revert_in=600")["after"].take();
    assert_eq!(lab.has("running"), ["e0=new"]);
    lab.kill_proxy(|_| {});
    for line in [&*other, "net.rollback", "netconf.rpc '<commit><persist-id>sylvite-a</persist-id></commit>'"] {
        lab.fails(line, "the commit a awaits");
    }
    lab.ok("net.cancel_commit early missing_ok=True");
    let seen = |lab: &Lab| pick(&lab.ok("net.config_digest change=a"), &["digest", "pending"]);
    assert_eq!(seen(&lab), json!({"digest": after, "pending": true}));
    (0..2).for_each(|_| drop(lab.ok("net.cancel_commit a")));
    assert_eq!(seen(&lab), json!({"digest": staged["before"], "pending": false}));
    lab.fails("net.confirm_commit a", "not in effect");
    lab.fails(&stage("early", "e0", "new"), "cancelled already");
    lab.fails("net.cancel_commit nothing", "Unable to find commit #nothing.");
    lab.fails("net.confirm_commit nothing", "Unable to find commit #nothing.");

    lab.ok(&stage("c", "e1", "kept"));
    lab.ok("net.commit_staged change=c revert_in=600");
    lab.kill_proxy(|_| {});
    (0..2).for_each(|_| assert_eq!(lab.ok("net.confirm_commit c")["comment"], "Commit #c confirmed."));
    lab.fails("net.cancel_commit c missing_ok=True", "has been confirmed");
    assert_eq!(lab.ok(&stage("d", "e1", "kept"))["diff"], "");
    Client::of(&lab.peer).finds_it_free();
    assert_eq!(lab.has("running"), ["e0=old", "e1=kept"]);
    lab
}

#[test]
#[ignore]
fn each_step_holds_under_the_devices_timer() {
    let lab = each_step_holds(&["--with-startup=true"], "device");
    assert_eq!(lab.has("startup"), ["e0=old", "e1=kept"]);
    lab.ok("net.stage change=e undo=c");
    lab.ok("net.commit_staged change=e revert_in=600");
    assert_eq!((lab.has("running").len(), lab.has("startup").len()), (1, 2));

    lab.ok("net.cancel_commit e");
    lab.ok(&(stage("f", "e2", "late") + " hold=0.05"));
    wait_eq(|| lab.has("candidate").len(), 2);
    lab.fails("net.commit_staged change=f revert_in=600", "not staged");
    lab.ok(&format!("net.load_template {}", port("e2", "next")));
}

#[test]
#[ignore]
fn each_step_holds_under_the_proxys_timer() {
    let mut lab = each_step_holds(&["--target=running"], "proxy");
    let tested = lab.ok(&format!("net.load_template {} revert_in=5 test=True", port("e0", "brief")));
    assert!(tested["comment"].as_str().unwrap().contains("weaker"), "{tested}");
    lab.ok(&format!("net.load_template {} revert_in=2s", port("e0", "brief")));
    lab.kill_proxy(|_| {});
    let watcher = Client::of(&lab.peer);
    wait_eq(|| watcher.interfaces("running"), ["e0=old", "e1=kept"]);
}

#[test]
#[ignore]
fn a_proxy_that_knows_nothing_of_a_commit_can_end_it() {
    let mut lab = Lab::new(&[]);
    let forget = |lab: &mut Lab| {
        let cache = lab.call("config.get cachedir");
        lab.kill_proxy(|_| {
            std::fs::remove_file(format!("{}/sylvite/devices/r1/changes", cache.as_str().unwrap())).unwrap()
        });
    };
    for (change, end) in [("a", "cancel"), ("b", "confirm")] {
        lab.ok(&stage(change, change, "x"));
        lab.ok(&format!("net.commit_staged change={change} revert_in=600"));
        forget(&mut lab);
        lab.fails(&format!("net.load_template {}", port("e9", "x")), "in-use");
        lab.fails("net.confirm_commit other", "Unable to find");
        lab.ok(&format!("net.{end}_commit {change}"));
    }
    forget(&mut lab);
    lab.ok("net.confirm_commit b");
    lab.fails("net.confirm_commit a", "Unable to find");
    assert_eq!(lab.has("running"), ["b=x"]);
}

/// netconfd applies no config, so it is the test that shuts the door.
#[test]
#[ignore]
fn a_change_that_locks_the_proxy_out_is_undone() {
    let mut lab = Lab::new(&[]);
    lab.ok(&format!("net.load_template {} confirm=True", port("e0", "old")));
    lab.peer.refuse_logins();
    let returned = lab.fails(&format!("net.load_template {} confirm=True", port("e0", "shut")), "a new login failed");
    assert_eq!(returned["rolled_back"], true, "through the session that was still open: {returned}");

    lab.ok(&stage("a", "e0", "shut"));
    // What netconfd does unasked, it logs as session 0.
    let own_edits = |peer: &Netconfd| peer.server.out().matches("operation replace on session 0").count();
    let earlier = own_edits(&lab.peer);
    lab.fails("net.commit_staged change=a revert_in=1", "a new login failed");
    lab.kill_proxy(|peer| {
        wait_until("the device's own timer", || own_edits(peer) > earlier);
        peer.accept_logins();
        assert_eq!(Client::of(peer).interfaces("running"), ["e0=old"]);
    });
    lab.fails("net.confirm_commit a", "not in effect");
}

#[test]
#[ignore]
fn a_postponed_commit_outlasts_a_restart() {
    let mut lab = Lab::new(&[]);
    let postpone = |name, when| lab.ok(&format!("net.load_template {} {when}", port(name, "x")))["commit_id"].take();
    let (never, soon) = (postpone("e0", "commit_at=2:30pm"), postpone("e1", "commit_in=3s confirm=True"));
    lab.kill_proxy(|_| {});
    lab.ok(&format!("net.cancel_commit {}", never.as_str().unwrap()));
    wait_eq(|| lab.ok(&format!("net.config_digest {}", soon.as_str().unwrap()))["state"].take(), "confirmed");
    assert_eq!(lab.has("running"), ["e1=x"]);
    lab.fails(&format!("net.commit_postponed {}", never.as_str().unwrap()), "cancelled");
}

#[test]
#[ignore]
fn templates_are_joined_compared_by_meaning_and_kept_from_doing_harm() {
    let lab = Lab::new(&[]);
    let own =
        lab.top.write("own.jinja", "\u{feff}".to_owned() + &interface("{{ grains.id }}", "{{ salt.test.echo(text) }}"));
    let both =
        format!("net.load_template '[salt://port.jinja, {}]' defaults='{{port: e0, text: a}}' text=b", own.display());
    lab.ok(&both);
    assert_eq!(lab.has("running"), ["e0=b", "r1=b"]);
    let running = lab.ok("net.config")["out"]["running"].as_str().unwrap().replace("ianaift", "other");
    let swapped = running.replace(">e0<", ">swap<").replace(">r1<", ">e0<").replace(">swap<", ">r1<");
    let same = lab.ok(&format!("net.load_config {:?} replace=True", lab.top.write("same.xml", swapped)));
    assert_eq!(same["already_configured"], true, "{same}");

    let secret = lab.top.write("secret.jinja", interface("e0", "{{ pillar.proxy.password }}"));
    let shown = lab.ok(&format!("net.load_template {secret:?} test=True"));
    assert!(shown["diff"].as_str().unwrap().contains("+    <description>****"), "{shown}");

    for hollow in ["{% if pillar.get(\"x\") %}x{% endif %}", "<config><!-- {{ 1 }} --><a> </a></config>"] {
        let template = lab.top.write("hollow.jinja", hollow);
        lab.fails(&format!("net.load_template {template:?} replace=True"), "would wipe the device");
    }
    lab.fails("net.load_template salt://port.jinja", "port");
    lab.fails("net.load_config salt://absent", "there is no salt://absent");
    let key = format!("{}/minion.pem", lab.call("config.get pki_dir").as_str().unwrap());
    let (link, settings) = (lab.top.root.join("link"), lab.proxy.root.join("conf/proxy"));
    std::os::unix::fs::symlink(&settings, &link).unwrap();
    for path in [key.into(), settings, link, lab.peer.node.root.join("user_key")] {
        lab.fails(&format!("net.load_config {path:?} debug=True"), "is not read");
        lab.fails(&format!("net.load_template {path:?}"), "is not read");
        let reader = lab.top.write("reader.jinja", format!("{{{{ salt.slsutil.renderer({path:?}) }}}}"));
        lab.fails(&format!("net.load_template {reader:?}"), "reads no files");
    }
    assert_eq!(lab.has("running").len(), 2);
    lab.ok(&format!("net.load_template {:?} replace=True allow_empty=True", lab.top.write("empty", "")));
    assert!(lab.has("running").is_empty());
}
