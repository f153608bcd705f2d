//! The same modules under real Salt 3006, and Salt's own modules under Sylvite.

use super::*;

fn salts_python() -> String {
    let Commands::Folder(bin) = Commands::salt() else { unreachable!() };
    format!("{}/python", bin.display())
}

#[test]
#[ignore = "needs Salt"]
fn modules_states_and_grains_answer_as_under_salt() {
    let observe = |commands| {
        let fleet = Fleet::of(commands);
        let pillar = format!("pillar_roots: {{base: [{}/solo/srv/pillar]}}", fleet.root.display());
        let options = format!("{}file_client: local\ngrains: {{role: web}}\n{pillar}", roots());
        let node = fleet.lone_minion("solo", &options);
        node.write("srv/pillar/top.sls", "base: {'*': [data]}");
        node.write("srv/pillar/data.sls", "owner: ann");
        let mut seen = Vec::new();
        for call in [
            "saltutil.sync_all",
            "saltutil.sync_modules",
            "grains.item shelf above role",
            "store.list a b c d=[1]",
            "store.world",
            "store.helpers",
            "store.caught",
            "test.extra",
            "sys.list_functions bundle",
            "sys.argspec store.list",
            "store.refuse",
            "store.exact tea colour=red",
            "absent.read",
            "state.apply test=True",
            "state.apply",
        ] {
            let run = node.json(&format!("salt-call --retcode-passthrough {call}"));
            let data =
                serde_json::from_str(&run.data()["local"].to_string().replace(&*node.root.to_string_lossy(), ""));
            let mut data: Value = data.unwrap();
            match call {
                "saltutil.sync_all" => data
                    .as_object_mut()
                    .unwrap()
                    .values_mut()
                    .for_each(|it| it.as_array_mut().unwrap().sort_by_key(Value::to_string)),
                _ if call.starts_with("state.") => data = json!(trial::results(&data)),
                _ if data.is_null() => {
                    let error = run.err.lines().rfind(|it| it.contains(['\'', '='])).unwrap();
                    data = error.trim_start_matches("ERROR executing 'store.exact': ").into();
                }
                _ => {}
            }
            seen.push((call, run.code, data));
        }
        seen
    };
    let pairs = observe(Commands::salt()).into_iter().zip(observe(Commands::sylvite()));
    let wrong: Vec<_> =
        pairs.filter(|(a, b)| a != b).map(|(a, b)| format!("{}\n{} {}\n{} {}", a.0, a.1, a.2, b.1, b.2)).collect();
    assert!(wrong.is_empty(), "Salt's and ours differ:\n{}", wrong.join("\n"));
}

#[test]
#[ignore = "needs Salt"]
fn a_script_gets_the_same_from_either_client() {
    let [salt, ours] = [Commands::salt(), Commands::sylvite()].map(|commands| {
        let fleet = Fleet::of(commands.clone()).with(&commands);
        let (top, _minions) = flat::<1>(&fleet, "");
        let Commands::Binary(binary) = commands else { return run_script(&mut Command::new(salts_python()), &top) };
        run_script(
            Command::new("python3").env("PYTHONPATH", format!("{HERE}/../../../../python")).env("SYLVITE", binary),
            &top,
        )
    });
    assert_eq!(salt[0], json!({"m1": true}));
    assert_eq!(salt, ours);
}

#[test]
#[ignore = "needs Salt"]
fn what_we_lack_runs_from_salts_package() {
    let fleet = Fleet::sylvite();
    let top =
        fleet.master("top", &format!("salt_fallback: {}\next_pillar: [cmd_yamlex: 'echo from: salt']", salts_python()));
    let m1 = fleet.minion("m1", &top, &format!("salt_fallback: {}", salts_python()));
    top.wait_for_minions(&["m1"]);
    top.write("srv/salt/fix.patch", "--- a\n+++ a\n@@ -1 +1 @@\n-old\n+new\n");
    top.write("srv/salt/_modules/own.py", "import salt.utils.hashutils as h\ndef both(text):\n    return [h.md5_digest(text)[:4], __salt__['hashutil.base64_b64encode'](text)]");
    let path = m1.write("a", "old\n");
    top.write(
        "srv/salt/t.sls",
        format!(
            "{}: {{file.patch: [source: salt://fix.patch]}}\n{{{{ salt['random.hash']('a')[:4] }}}}: test.nop",
            path.display()
        ),
    );
    assert_eq!(top.data("salt m1 pillar.get from"), json!({"m1": "salt"}));
    assert_eq!(top.data("salt-run test.arg 1")["args"], json!([1]));
    top.run("salt m1 saltutil.sync_modules").ok();
    assert_eq!(top.data("salt m1 own.both a"), json!({"m1": ["0cc1", "YQ=="]}));
    for (words, content) in [("test=True", "old\n"), ("", "new\n")] {
        let results = trial::results(&top.data(&format!("salt m1 state.apply t {words}"))["m1"]);
        assert_eq!((m1.read("a"), results.contains_key("1f40")), (content.into(), true), "{results:?}");
    }
    assert!(top.run("salt m1 win_path.exists a").exits(1).out.contains("'win_path' __virtual__ returned False"));

    let solo = fleet.lone_minion("solo", "salt_fallback: /bin/false");
    solo.run("salt-call --local random.hash a").fails(255, "'random.hash' is not available");
    solo.run("salt-call --local test.ping").ok();
}
