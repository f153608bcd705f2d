//! The same beacons under real Salt 3006.

use super::*;

const BEACONS: &str = r"
loop_interval: 0.2
beacons:
  inotify:
    - files:
        $ROOT/one: {mask: [modify, attrib]}
        $ROOT/tree: {mask: [create, delete, close_write, moved_from, moved_to], recurse: True, auto_add: True, exclude: [$ROOT/tree/*.swp]}
  log: [{file: $ROOT/app.log}, {tags: {bad: {regex: 'ERROR'}}}]
  load: [{averages: {1m: [-2, -1], 5m: [0, 999], 15m: [0, 999]}}, {run_once: True}]
  memusage: [{percent: 0%}, {run_once: True}]
  swapusage: [{percent: 0}, {run_once: True}]
  diskusage: [{/: 0%}, {interval: 1}]
  ps: [{processes: {no-such-thing: stopped}}, {run_once: True}]
  network_info: [{interfaces: {lo: {type: greater, bytes_sent: 1}}}, {run_once: True}]
  cert_info: [{files: [$ROOT/cert.pem]}, {notify_days: -1}, {run_once: True}]
  status: [{loadavg: [1-min]}, {time: all}, {interval: 1}]
  idle: [{beacon_module: status}, {enabled: False}]
";

const CERTIFICATE: &str = "openssl req -x509 -newkey ed25519 -nodes -keyout key.pem -out cert.pem -subj '/C=NO/O=Blå/CN=web' -utf8 \
    -addext subjectAltName=DNS:web,IP:192.0.2.1 -set_serial 1234567890123456789012345 -days 20000 2>/dev/null";

const CALLS: [&str; 13] = [
    "add mine '[{beacon_module: ps}, {processes: {a: running}}]'",
    "add mine '[{beacon_module: ps}, {processes: {a: running}}]'",
    "add absent '[{a: b}]'",
    "modify mine '[{beacon_module: ps}, {processes: {b: running}}]'",
    "modify absent []",
    "disable_beacon mine",
    "enable_beacon absent",
    "enable_beacon mine test=True",
    "delete mine",
    "reset",
    "add ps '[{processes: {a: running}}]'",
    "disable",
    "list",
];

/// Figures that change from one moment to the next are reduced to their kinds.
fn steady(value: &Value) -> Value {
    match value {
        Value::Number(number) => if number.is_f64() { "float" } else { "int" }.into(),
        Value::Object(map) => {
            map.iter().map(|(key, it)| (key, if key == "time" { it.is_string().into() } else { steady(it) })).collect()
        }
        other => other.clone(),
    }
}

fn observe(commands: Commands, certificate: &str) -> Vec<(String, Value)> {
    let fleet = Fleet::of(commands);
    let host = Watched::new(&fleet, BEACONS, |_, it| {
        _ = ["one", "tree/old/a"].map(|path| it.write(path, ""));
        _ = [("app.log", "ERROR old\n"), ("cert.pem", certificate)].map(|(path, text)| it.write(path, text));
    });
    let mut seen = Vec::new();
    for name in ["load", "memusage", "swapusage", "diskusage", "ps", "network_info", "cert_info", "status"] {
        let (end, mut data) = host.first(name);
        // Salt shows the others as Python's objects.
        let extensions = data.pointer_mut("/certificates/0/extensions").and_then(Value::as_array_mut);
        extensions.into_iter().for_each(|all| all.retain(|it| !it["ext_name"].to_string().contains("KeyId")));
        seen.push((format!("{name} {}", end.replace(|it: char| it.is_ascii_digit(), "0")), steady(&data)));
    }
    // Salt has made a round of all its beacons by now.
    host.sh("echo a >> one; chmod 600 one; cd tree; echo a > b; touch c.swp; mv b old/b; rm old/a; mkdir new; echo ERROR new >> ../app.log");
    wait_until("the last change", || host.heard("inotify").iter().any(|it| it.1["path"] == "/tree/new"));
    host.sh("rmdir tree/new");
    wait_until("its end", || host.heard("inotify").iter().any(|it| it.1["change"] == "IN_DELETE|IN_ISDIR"));
    host.events.until_now();
    seen.extend(host.heard("inotify").into_iter().chain([host.first("log")]));
    seen.push(("counts".into(), ["ps", "idle"].map(|name| host.heard(name).len()).into()));
    seen.extend(CALLS.map(|call| (call.to_owned(), host.call(&format!("beacons.{call}")))));
    seen
}

#[test]
#[ignore = "needs Salt"]
fn events_and_returns_are_salt_s() {
    let folder = tempfile::tempdir().unwrap();
    assert!(
        std::process::Command::new("sh").args(["-c", CERTIFICATE]).current_dir(&folder).status().unwrap().success()
    );
    let certificate = fs::read_to_string(folder.path().join("cert.pem")).unwrap();
    let (salt, ours) = (observe(Commands::salt(), &certificate), observe(Commands::sylvite(), &certificate));
    let differences = salt.iter().zip(&ours).filter(|(salt, ours)| salt != ours);
    let text: String =
        differences.map(|(salt, ours)| format!("Salt: {} {}\nours: {} {}\n", salt.0, salt.1, ours.0, ours.1)).collect();
    assert!(text.is_empty() && salt.len() == ours.len(), "{text}");
}
