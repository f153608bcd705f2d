//! The beacons that need a whole system to themselves.

use super::*;

const CONFIG: &str = "
master: 127.0.0.1
beacons:
  service: [{services: {cron: {onchangeonly: True, emitatstartup: False, uncleanshutdown: /etc/hosts}}}, {interval: 3600}]
  pkg: [{pkgs: [hello]}, {interval: 3600}]
  journald: [{services: {mine: {SYSLOG_IDENTIFIER: probe, PRIORITY: 3}}}, {disable_during_state_run: True}]
  network_settings: [{interfaces: {lo: {mtu: , ipaddr: }, '^br': {promiscuity: {onvalue: 1}}}}]
  wtmp: []
  btmp: [{users: {eve: }}]
  sh: []
  ready: [{beacon_module: service}, {services: {cron: }}, {interval: 1}]
";

const START: &str = "echo 'auto_accept: True' > /etc/salt/master; mkfifo /tmp/keys; ip link set lo up
    systemd-run -qu shell sh -c 'exec bash <>/tmp/keys'
    systemd-run -qu master salt-master; until salt-run jobs.list_jobs >/dev/null 2>&1; do sleep 0.1; done
    systemd-run -qu events -p StandardOutput=file:/tmp/events salt-run state.event; systemd-run -qu minion salt-minion";

/// Appends a record, as `login` does.
const RECORD: &str = "record() { printf '[%s] [00042] [ts/1] [%s] [pts/1] [far] [192.0.2.1] [2030-01-01T00:00:00,000000+00:00]\\n' \"$2\" \"$3\" |
    utmpdump -r 2>/dev/null >> /var/log/$1; }";

const LONG_COMMANDS: &str = "a=$(printf %04096d 0); /bin/true $a ${a}0
    all=; for _ in {1..63}; do all+=\" $a\"; done; /bin/true $all; /bin/true $all $a; /bin/false\n";

#[test]
#[ignore = "needs a Debian root"]
fn the_system_s_own_changes_are_reported() {
    let machine = Machine::start(Commands::sylvite(), Init::Systemd);
    let needed = std::process::Command::new("ldd").arg("/usr/bin/strace").output().unwrap().stdout;
    for path in String::from_utf8_lossy(&needed)
        .split_whitespace()
        .filter(|it| it.contains("/libunwind"))
        .chain(["/usr/bin/strace"])
    {
        machine.write(path, fs::read(path).unwrap());
    }
    machine.write("/etc/salt/minion", CONFIG);
    machine.shell(&format!("chmod +x /usr/bin/strace; {START}")).ok();
    let heard = |name: &str| {
        let start = format!("salt/beacon/machine/{name}/");
        let event =
            |line: &str| line.strip_prefix(&start).and_then(|it| serde_json::from_str(it.split_once('\t')?.1).ok());
        machine.shell("cat /tmp/events").out.lines().filter_map(event).collect::<Vec<Value>>()
    };
    let expect = |name: &str, keys: &[&str], events: Value| {
        wait_eq(|| heard(name).iter().map(|it| pick(it, keys)).collect::<Value>(), events);
    };
    wait_until("the beacons to have looked", || heard("ready").len() > 1);

    machine.shell("systemctl stop cron; add hello").ok();
    expect(
        "service",
        &["cron", "service_name"],
        json!([{"cron": {"running": false, "uncleanshutdown": true}, "service_name": "cron"}]),
    );
    expect("pkg", &["pkg", "status"], json!([{"pkg": "hello", "status": "installed"}]));

    let log = |text: &str| format!("logger -t probe -p user.err {text}; journalctl --sync");
    machine.call(&format!("state.single cmd.run '{}'", log("by a state"))).ok();
    machine.shell(&format!("logger -t probe -p user.info mild; {}", log("grave"))).ok();
    expect("journald", &["MESSAGE", "_UID"], json!([{"MESSAGE": "grave", "_UID": 0}]));

    machine.shell("ip link add br0 type bridge; ip link set br0 promisc on; ip link set br0 promisc off; ip link set lo mtu 9000").ok();
    let changes = [
        json!({"interface": "br0", "change": {"promiscuity": 1}}),
        json!({"interface": "lo", "change": {"mtu": 9000}}),
    ];
    expect("network_settings", &["interface", "change"], json!(changes));
    machine.shell("ip address add 192.0.2.9/24 dev lo").ok();
    wait_until("the address", || {
        heard("network_settings").last().unwrap()["change"]["ipaddr"][1] == json!(["192.0.2.9", 24])
    });

    machine
        .shell(&format!("{RECORD}; record wtmp 7 ann; record wtmp 8 ' '; record btmp 6 bob; record btmp 6 eve"))
        .ok();
    expect(
        "wtmp",
        &["action", "user"],
        json!([{"action": "login", "user": "ann"}, {"action": "logout", "user": "ann"}]),
    );
    let failure =
        json!({"type": 6, "PID": 42, "line": "pts/1", "user": "eve", "hostname": "far", "time": 1_893_456_000});
    expect("btmp", &["type", "PID", "line", "user", "hostname", "time"], json!([failure]));

    wait_until("the shell's command", || {
        machine.shell(r#"echo "/bin/echo 'a\"b' c" > /tmp/keys"#).ok();
        !heard("sh").is_empty()
    });
    assert_eq!(
        pick(&heard("sh")[0], &["cmd", "args", "user"]),
        json!({"cmd": "/bin/echo", "args": ["/bin/echo", "a\"b", "c"], "user": "root"})
    );

    // An argument of 4 KiB and of a byte more; then commands of 252 and of 256 KiB, and one to end with.
    machine.write("/tmp/long", LONG_COMMANDS);
    machine.shell("cat /tmp/long > /tmp/keys").ok();
    wait_until("the last command", || heard("sh").iter().any(|it| it["cmd"] == "/bin/false"));
    let lengths = |event: &Value| -> Vec<_> {
        event["args"].as_array().unwrap()[1..].iter().map(|it| it.as_str().unwrap().len()).collect()
    };
    let long: Vec<_> = heard("sh").iter().filter(|it| it["cmd"] == "/bin/true").map(lengths).collect();
    assert_eq!(long, [vec![4096; 2], vec![4096; 63]]);
}
