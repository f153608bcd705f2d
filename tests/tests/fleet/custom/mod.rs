//! The user's own code: the modules in `tree`, those in `faulty`, and a script.

mod needs_salt;

use std::process::Command;

use crate::support::*;

const HERE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fleet/custom");

fn roots() -> String {
    format!("file_roots: {{base: [{HERE}/tree]}}\n")
}

/// What `script.py` prints last, with a master of one minion.
fn run_script(python: &mut Command, top: &Node) -> Value {
    let output = python.arg("-B").arg(format!("{HERE}/script.py")).arg(top.root.join("conf")).output().unwrap();
    let text = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success(), "{text}{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_str(text.lines().last().unwrap()).unwrap()
}

#[test]
fn a_master_serves_modules_and_runs_its_own() {
    let fleet = Fleet::sylvite();
    let top = fleet.master("top", &format!("{}ext_pillar: [ledger: {{book: red}}]", roots()));
    top.write("srv/pillar/top.sls", "base: {'*': [computed]}");
    top.write(
        "srv/pillar/computed.sls",
        "#!py\ndef run():\n    return {'owner': salt['bundle.hello']() + grains['id']}",
    );
    let synced = top.data("salt-run saltutil.sync_all");
    assert_eq!(
        pick(&synced, &["runners", "pillar"]),
        json!({"runners": ["runners.census"], "pillar": ["pillar.ledger"]})
    );
    let [m1, _] = ["m1", "m2"].map(|id| fleet.minion(id, &top, "extmod_blacklist: {modules: [lamp]}"));
    top.wait_for_minions(&["m1", "m2"]);
    let ledgers = json!({"m1": ["m1", "hellom1", "m1", "red", 1], "m2": ["m2", "hellom2", "m2", "red", 1]});
    assert_eq!(top.data("salt * pillar.get ledger"), ledgers);
    assert_eq!(top.data("salt-run census.count m1"), json!({"count": 1, "up": ["m1", "m2"]}));
    assert!(top.run("salt-run -d census").ok().out.contains("Counts minions."));

    // A highstate fetches them, and its own templates have the new grains.
    assert!(top.run("salt m1 store.exact tea").exits(1).out.contains("'store.exact' is not available"));
    assert!(top.run("salt m1 state.apply").ok().out.contains("computed-base-top-hello-hellom1"));
    assert_eq!(m1.read("door"), "2 teas\n");
    let stray = top.run("salt m1 state.single sign.shown door colour=red").exits(1);
    assert!(stray.out.contains("'colour' is an invalid keyword argument for 'sign.shown'"), "{stray}");
    for absent in ["lamp.switch", "store.unmet"] {
        assert!(top.run(&format!("salt m1 {absent}")).exits(1).out.contains("is not available"), "{absent}");
    }
    m1.stop("salt-minion");
    m1.start("salt-minion");
    top.wait_for_minions(&["m1", "m2"]);
    assert_eq!(top.data("salt -G shelf:top store.exact tea"), json!({"m1": {"tea": 1}}));
}

#[test]
fn a_faulty_module_fails_its_own_call_and_nothing_else() {
    let fleet = Fleet::sylvite();
    let top = fleet.master("top", "");
    for (path, text) in [
        ("_modules/wild.py", include_str!("faulty/wild.py")),
        ("_modules/tool.exec", include_str!("faulty/tool.exec")),
        ("_states/tool.exec", include_str!("faulty/tool.exec")),
        ("_modules/test.py", "\u{feff}def echo(text):  \r\n    return text * 2\r\n"),
        ("_modules/cmd.py", "import no_such_package"),
        ("_modules/torn.py", "\ndef half(:"),
        ("_modules/build.sh", "#!/bin/sh"),
        ("_grains/a.py", "import os\nos.abort()"),
        ("_grains/b.py", "def b():\n    return {'b': 1}"),
        ("calls.sls", "a: {module.run: [wild.crashes: []]}\nb: {module.run: [wild.prints: []]}"),
    ] {
        top.write(&format!("srv/salt/{path}"), text);
    }
    top.write("srv/pillar/top.sls", "base: {'*': [data]}");
    top.write("srv/pillar/data.sls", "proxy: {password: hunter2}");
    let (m1, _hasty) = (fleet.minion("m1", &top, ""), fleet.minion("hasty", &top, "module_timeout: 0.2"));
    top.wait_for_minions(&["hasty", "m1"]);
    let synced = json!(["modules.cmd", "modules.test", "modules.tool", "modules.torn", "modules.wild"]);
    assert_eq!(top.data("salt * saltutil.sync_all")["m1"]["modules"], synced);
    let events = Events::of(&top);
    for (call, code, said) in [
        ("m1 wild.prints", 0, "heard nothing"),
        ("m1 wild.crashes", 1, "Python ended with signal: 6 (SIGABRT)"),
        ("m1 wild.crashes", 1, "last words"),
        ("m1 wild.forks", 0, "the child left with 7"),
        ("m1 wild.exits", 1, "SystemExit: 3"),
        ("hasty wild.hangs", 1, "Python ran out of time"),
        ("m1 wild.raises", 1, "KeyError: '**********'"),
        ("m1 wild.tells", 0, "it is hunter2"),
        ("m1 wild.circular", 1, "nests more than 90 levels"),
        ("m1 wild.recurses", 1, "more than 16 deep"),
        ("m1 torn.half", 1, "(torn.py, line 2)"),
        ("m1 cmd.run 'echo native'", 0, "native"),
        ("m1 test.echo ab", 0, "abab"),
        ("m1 grains.get b", 0, "1"),
        ("m1 state.apply calls", 1, "wild.prints: heard nothing"),
        ("m1 tool.echo '$(a)' --out json", 0, "\"$(a)\""),
        ("m1 tool.fails", 1, "status 4: out of paper"),
        ("m1 tool.babbles", 1, "did not print JSON"),
        ("m1 tool.other", 1, "'tool.other' is not available"),
        ("m1 sys.doc tool", 0, "Gives back its request."),
        ("m1 state.single tool.done x test=True", 0, "Comment: would"),
    ] {
        let run = top.run(&format!("salt {call}")).exits(code);
        assert!(run.out.contains(said), "{call}: {run}");
    }
    assert!(!format!("{:?}", events.until_now()).contains("hunter2"));

    let jid = top.run(&format!("salt --async m1 wild.hangs {}/mark", m1.root.display())).jid();
    wait_until("the module to hang", || m1.has("mark") && !m1.read("mark").is_empty());
    assert_eq!(top.data("salt m1 wild.prints"), json!({"m1": "heard nothing"}));
    top.run(&format!("salt m1 saltutil.kill_job {jid}")).ok();
    wait_until("every Python to end", || m1.daemon("salt-minion").descendants().is_empty());

    std::fs::remove_file(top.root.join("srv/salt/_modules/test.py")).unwrap();
    wait_eq(|| (top.data("salt m1 saltutil.sync_modules"), top.data("salt m1 test.echo ab")).1, json!({"m1": "ab"}));
}

#[test]
fn a_proxy_module_drives_its_device_from_one_process() {
    let fleet = Fleet::sylvite();
    let top = fleet.master("top", &roots());
    top.write("srv/pillar/top.sls", "base: {'*': [lamp]}");
    top.write("srv/pillar/lamp.sls", format!("proxy: {{proxytype: lamp, log: {}/lamp}}", top.root.display()));
    let proxy = fleet.proxy("lamp1", &top, "");
    top.wait_for_minions(&["lamp1"]);
    for count in 1..=2 {
        assert_eq!(top.data("salt -G vendor:lamps lamp.switch"), json!({"lamp1": count}));
    }
    proxy.stop("salt-proxy");
    wait_eq(|| top.read("lamp"), "init\nshutdown\n");
}

#[test]
fn the_python_client_reads_utf8_and_any_amount_of_errors() {
    const ASK: &str = r#"
import salt.exceptions, sylvite_client
answer = sylvite_client.ask(None, padding="x" * 200_000)
assert next(answer) == {"id": "\u00e9"}
try:
    next(answer)
except salt.exceptions.SaltClientError as error:
    print(len(str(error)))
"#;
    // It reads none of the request.
    let script = "exec <&-; head -c 200000 /dev/zero | tr '\\0' e >&2; echo '{\"id\": \"é\"}'; exit 1";
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("client"), script).unwrap();
    // The command's first word is `client`, which `sh` takes for its script.
    let mut python = Command::new("python3");
    python
        .args(["-B", "-c", ASK])
        .current_dir(&folder)
        .env("PYTHONPATH", concat!(env!("CARGO_MANIFEST_DIR"), "/../python"));
    python.envs([("SYLVITE", "sh"), ("LC_ALL", "C"), ("PYTHONUTF8", "0"), ("PYTHONCOERCECLOCALE", "0")]);
    let output = python.output().unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stdout), "200000\n", "{}", String::from_utf8_lossy(&output.stderr));
}
