//! apt's sources and keys, and all of dnf and zypper.

use super::*;

const AS_JSON: &str = "import json, sys; print(json.dumps(sys.stdin.read()))";
const SIGNED: &str = include_str!("signed.sh");

#[test]
#[ignore = "needs a Debian root and Salt"]
fn apt_s_sources_are_managed_as_by_salt() {
    let setup = "signed one two; cd /etc/apt/sources.list.d
        echo '#deb file:/old a main' >stale.list; echo '# deb file:/gone a main' >gone.list
        printf '# deb file:/x a main\\n#deb-src file:/x a main\\n' >x.list";
    let probe = "cd /etc/apt; grep -rh . sources.list* | tr -d ' ' | sort; ls keyrings; dpkg -l | grep -c ^ii";
    compare(Init::None, &format!("{DEBS}{SIGNED}{setup}"), include_str!("repositories.sls"), probe);
}

#[test]
#[ignore = "needs a Debian root"]
fn stanzas_keep_what_they_hold_and_keys_come_from_anywhere() {
    let machine = with_debs(&format!(
        "{SIGNED}signed one two three; mkdir -p /keys/pks; cp /srv/salt/three.asc /keys/pks/lookup"
    ));
    let (file, indented) = ("/etc/apt/sources.list.d/a.sources", "$(sed 's/^$/./; s/^/ /' /srv/salt/one.asc)");
    let stanzas = format!(
        "# Ours\nTypes: deb\nURIs: file:/signed/one file:/none\nSuites: ./\nSigned-By:\n{indented}\n\n\nTypes: deb\nX: y"
    );
    machine.shell(&format!("printf '\\xef\\xbb\\xbf%s' \"{stanzas}\" | sed 's/$/\\r/' >{file}")).ok();
    let changes = |words: &str| {
        let [first, second] = [(); 2].map(|()| single(&machine, words));
        assert!(first["result"] == true && second["changes"] == json!({}), "{first} {second}");
        first["changes"].clone()
    };
    assert_eq!(changes("pkgrepo.absent 'deb file:/none ./'"), json!({"repo": "deb file:/none ./"}));
    machine
        .shell(&format!(
            "head -1 {file} | grep Ours; tail -1 {file} | grep 'X: y'; sed -i '$d' {file}; sed -i '$d' {file}"
        ))
        .ok();
    let two = format!("pkgrepo.managed 'deb [signed-by=/etc/apt/keyrings/two.asc] file:/signed/two ./' file={file}");
    changes(&format!("{two} key_text=\"$(python3 -c '{AS_JSON}' </srv/salt/two.asc)\""));
    machine.shell("rm /etc/apt/keyrings/two.asc").ok();
    assert_eq!(changes(&format!("{two} key_url=salt://two.asc")), json!({"key": "/etc/apt/keyrings/two.asc"}));

    machine.shell("python3 -m http.server -b 127.0.0.1 -d /keys 11371 >/dev/null 2>&1 &").ok();
    wait_until("the key server", || machine.shell("curl -s 127.0.0.1:11371").code == 0);
    let id = machine.shell("gpg --with-colons -k =three | grep -m1 ^fpr | cut -d: -f10").ok().out;
    let three = format!("'deb file:/signed/three ./' keyid=0x{}", &id.trim()[24..]);
    changes(&format!("pkgrepo.managed {three} keyserver=hkp://127.0.0.1:11371"));
    assert_eq!(changes("pkg.installed x pkgs='[one, two, three]'").as_object().unwrap().len(), 3);
    machine.shell("mv /usr/bin/apt-key /tmp; ls /etc/apt/trusted.gpg.d/sylvite-*").ok();
    changes(&format!("pkgrepo.absent {three}"));
    machine.shell("! ls /etc/apt/trusted.gpg.d/sylvite-*").ok();

    changes("pkgrepo.managed x ppa=ann/tools key_url=salt://one.asc refresh=False");
    machine.shell("grep 'ppa.launchpadcontent.net/ann/tools/ubuntu bookworm main' /etc/apt/sources.list.d/ann-tools-bookworm.list").ok();
    changes("pkgrepo.absent x ppa=ann/tools");
    let before = machine.value("pkg.list_repos");
    for (words, reason) in
        [("key_url=/etc/passwd", "not an OpenPGP public key"), (r#"dist='"a\ndeb file:/c d"'"#, "single words")]
    {
        machine.call(&format!("pkg.mod_repo 'deb file:/b a main' {words}")).fails(1, reason);
    }
    assert_eq!(machine.value("pkg.list_repos"), before);
}

fn rpms_are_managed(tools: &str, options: &str) {
    let machine = Machine::start(Commands::sylvite(), Init::None);
    machine.write("/etc/salt/minion.d/test.conf", options);
    machine.shell(&format!("add rpm createrepo-c {tools}\n{}", include_str!("rpms.sh"))).ok();
    machine.write("/srv/salt/tree.sls", include_str!("rpm.sls"));
    let changes = |words: &str| {
        let results = apply(&machine, &format!("tree {words}"));
        assert!(results.values().all(|it| it["result"] == true), "{results:#?}");
        Value::from_iter(results.into_iter().map(|(id, it)| (id, it["changes"].clone())).filter(|it| it.1 != json!({})))
    };
    let moved = |name: &str, old: &str, new: &str| json!({name: {"old": old, "new": new}});
    assert!(apply(&machine, "tree test=True").values().all(|it| it["result"] != false));
    let first = json!({
        "local": {"repo": "local"},
        "a": moved("a", "", "1.0-1\nhold"),
        "b": moved("b", "", "3:2.0-1"),
        "c": moved("c", "", "1.0-1"),
    });
    assert_eq!([changes(""), changes("")], [first, json!({})]);
    assert_eq!(changes("pillar='{a: 2.*}'"), json!({"a": moved("a", "1.0-1", "2.0-1")}));
    assert_eq!(changes(""), json!({"a": moved("a", "2.0-1", "1.0-1")}));
    assert_eq!(machine.value("pkg.list_holds"), json!(["a"]));
    assert_eq!(machine.value("pkg.list_upgrades")["c"], "2.0-1");
    assert_eq!(machine.value("pkg.upgrade refresh=False"), moved("c", "1.0-1", "2.0-1"));
    assert_eq!(single(&machine, "pkg.installed also-c")["changes"], json!({}));
    assert_eq!(single(&machine, "pkg.removed b")["changes"], moved("b", "3:2.0-1", ""));
    machine.call("pkg.install none").fails(1, "none");

    let changed =
        single(&machine, r#"pkgrepo.managed local humanname=Local gpgcheck=False enabled=False x='"1\n[b]"'"#);
    assert_eq!(changed["changes"], json!({"enabled": {"old": "1", "new": "0"}, "x": {"old": null, "new": "1\n[b]"}}));
    assert_eq!(single(&machine, "pkgrepo.absent local")["changes"], json!({"repo": "local"}));
    assert_eq!(machine.value("pkg.list_repos"), json!({}));
}

#[test]
#[ignore = "needs a Debian root"]
fn dnf_manages_rpms() {
    rpms_are_managed("dnf dnf-plugins-core", "grains: {os_family: RedHat}");
}

#[test]
#[ignore = "needs a Debian root"]
fn zypper_manages_rpms() {
    rpms_are_managed("zypper", "providers: {pkg: zypperpkg}");
}
