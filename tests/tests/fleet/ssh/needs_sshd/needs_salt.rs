//! Salt's `salt-ssh` and ours, against one sshd.

use serde_json::{Value, json};
use sylvite_tests::peers::Sshd;
use sylvite_tests::{Above, Commands, Fleet};

/// Without the wording of Python's errors.
fn shape(value: &Value) -> Value {
    let Value::Object(map) = value else { return value.clone() };
    let is_error = map.get("retcode") == Some(&json!(255));
    let varies = |key: &str| is_error && key == "stderr";
    map.iter().map(|(key, it)| (key.clone(), if varies(key) { json!(null) } else { shape(it) })).collect()
}

#[test]
#[ignore = "needs Salt and sshd"]
fn returns_and_exit_codes_are_salts() {
    let fleet = Fleet::sylvite();
    let (sshd, desk) = (Sshd::here(&fleet, "target"), fleet.node("desk"));
    crate::ssh::small_agent(&desk.root);
    fleet.configure_master(&desk, None, &format!("{}ssh_agent_dir: {:?}\n", sshd.options(), desk.root));
    desk.write(
        "conf/roster",
        format!("a: {{host: 127.0.0.1}}\nclosed: {{host: 127.0.0.1, port: {}}}\n", desk.ports().ret),
    );
    let lines = ["'*' cmd.run 'echo x; exit 3' --static", "a no.such", "a -r 'echo a;' 'echo b >&2; exit 3'"];
    let run = || lines.map(|line| desk.json(&format!("salt-ssh {line}"))).map(|it| (shape(&it.data()), it.code));
    let ours = run();
    // Here there is a Python, for a module that nobody has synced.
    desk.write("srv/salt/_modules/own.py", "def name() -> str:\n    return 'mine'\n");
    assert_eq!(desk.json("salt-ssh a own.name").ok().data(), json!({"a": "mine"}));

    desk.install(Commands::salt());
    assert_eq!(ours, run());
}
