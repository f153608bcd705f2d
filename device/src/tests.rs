//! The rules that hold for every driver, tried on one whose device is a script.

mod limits;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use sylvite_common::value::mark_credentials;
use sylvite_common::{Map, Value, map, yaml};
use tokio::time::{Instant, sleep};

use crate::*;

const PROFILE: &str = "
driver: script
functions:
  net.lldp:
    fetch: {peers: {say: '[{at: eth0, id: 0200.5e00.5301}, {at: eth0, id: core}, {at: lo, id: x}]'}}
    each: {peer: peers}
    where: peer.at != 'lo'
    fields: {interface: 'peer.at', remote_chassis_id: peer.id, remote_system_capab: \"'router'\"}
  route.show:
    fetch: {table: {say: '[0.0.0.0/0, 10.0.0.0/8, 10.1.0.0/16]'}, extra: {say: refuse, optional: true}}
    each: {prefix: table}
    fields: {prefix: prefix, protocol: \"'static'\", preference: \"'5'\"}
";

static SCRIPT: Kind = Kind {
    name: "script",
    proxytypes: &["netconf", "ssh"],
    files: &[("ietf.yaml", PROFILE), ("junos.yaml", "extends: ietf")],
    functions: &[],
    check: |_| Ok(()),
    make: |settings, context| Ok(Box::new(Script { host: settings.require("host")?, fence: context.fence })),
    parse: |_, _, reply| yaml::load(reply).map_err(DeviceError::invalid),
};

static KINDS: &[&Kind] = &[&SCRIPT];

thread_local! {
    /// What the devices have seen, each with the second of the test's paused clock.
    static SEEN: (Instant, Mutex<Vec<String>>) = (Instant::now(), Mutex::default());
}

fn see(what: &str) {
    SEEN.with(|(start, seen)| seen.lock().unwrap().push(format!("{what}@{}", start.elapsed().as_secs())));
}

fn seen() -> String {
    SEEN.with(|(_, seen)| std::mem::take(&mut *seen.lock().unwrap()).join(" "))
}

struct Script {
    host: String,
    fence: Fence,
}

struct Session {
    fence: Fence,
    is_kept: bool,
}

impl Driver for Script {
    fn address(&self) -> String {
        self.host.clone()
    }

    fn connect(&self) -> BoxFuture<'_, Result<Box<dyn Connection>>> {
        Box::pin(async {
            see("open");
            match self.host.as_str() {
                "down" => Err(DeviceError::refused("hunter2 is wrong")),
                "mute" => std::future::pending().await,
                _ => Ok(Box::new(Session { fence: self.fence.clone(), is_kept: false }) as _),
            }
        })
    }
}

impl Connection for Session {
    fn is_open(&mut self) -> bool {
        true
    }

    fn ping(&mut self) -> BoxFuture<'_, Result<()>> {
        see("ping");
        Box::pin(async { Ok(()) })
    }

    fn fetch<'a>(&'a mut self, request: &'a Value, _: &'a Map) -> BoxFuture<'a, Result<String>> {
        self.cli(request.get("say").unwrap().as_str().unwrap())
    }

    fn cli<'a>(&'a mut self, command: &'a str) -> BoxFuture<'a, Result<String>> {
        Box::pin(async move {
            self.fence.check()?;
            match command {
                "hang" => std::future::pending().await,
                "slow" => sleep(Duration::from_secs(2)).await,
                "keep" => self.is_kept = true,
                "refuse" => return Err(DeviceError::refused("no")),
                _ => {}
            }
            Ok(command.to_owned())
        })
    }

    fn holds_candidate(&self) -> bool {
        self.is_kept
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        see("close");
    }
}

fn around() -> Arc<Surroundings> {
    Arc::new(Surroundings::new(Library::new(KINDS, Vec::new()), 1))
}

fn device_in(around: Arc<Surroundings>, options: &str, fence: Fence) -> Result<Arc<Device>> {
    let proxy = mark_credentials(yaml::load(&format!("{{{options}}}")).unwrap().into_map().unwrap());
    Device::new(&"sw1".parse().unwrap(), &proxy, around, fence)
}

fn device(options: &str) -> Arc<Device> {
    device_in(around(), &format!("proxytype: netconf, timeout: 5, {options}"), Fence::default()).unwrap()
}

async fn cli(device: &Device, command: &'static str) -> String {
    device.call(|connection| connection.cli(command)).await.unwrap_or_else(|error| error.to_string())
}

#[tokio::test(start_paused = true)]
async fn calls_take_turns_and_only_one_that_hangs_costs_the_connection() {
    let device = device("host: up");
    assert_eq!(tokio::join!(cli(&device, "slow"), cli(&device, "slow")), ("slow".into(), "slow".into()));
    assert_eq!(cli(&device, "refuse").await, "no");
    assert_eq!(cli(&device, "hang").await, "the device did not answer within 5s");
    assert!(!device.is_connected());
    assert_eq!(cli(&device, "next").await, "next");
    assert!(tokio::time::timeout(Duration::from_secs(1), cli(&device, "hang")).await.is_err());
    assert_eq!(seen(), "open@0 close@9 open@9 close@10");
}

#[tokio::test(start_paused = true)]
async fn a_device_that_is_slow_to_connect_holds_its_place_for_one_second() {
    let around = around();
    let make = |host| device_in(around.clone(), &format!("proxytype: netconf, host: {host}"), Fence::default());
    let (mute, up) = (make("mute").unwrap(), make("up").unwrap());
    let (failure, answer) = tokio::join!(cli(&mute, "x"), cli(&up, "x"));
    assert_eq!((failure.as_str(), answer.as_str()), ("cannot connect to mute: no answer within 60s", "x"));
    assert_eq!(seen(), "open@0 open@1");
}

#[tokio::test(start_paused = true)]
async fn the_keeper_backs_off_pings_when_idle_and_ends_a_kept_candidate() {
    let down = device("host: down, password: hunter2");
    assert_eq!(cli(&down, "x").await, "cannot connect to down: ********** is wrong");
    _ = tokio::time::timeout(Duration::from_secs(300), down.keep()).await;
    assert!((9..=15).contains(&seen().split(' ').count()));

    let up = device("host: up, keepalive: 40, candidate_timeout: 100, always_alive: false");
    assert_eq!((cli(&up, "x").await, cli(&up, "keep").await), ("x".into(), "keep".into()));
    _ = tokio::time::timeout(Duration::from_secs(300), up.keep()).await;
    assert_eq!(seen(), "open@300 close@300 open@300 ping@340 ping@380 ping@400 close@400");
}

#[tokio::test(start_paused = true)]
async fn without_its_lease_a_device_is_neither_written_to_nor_dialled() {
    let is_held = Arc::new(AtomicBool::new(true));
    let lease = is_held.clone();
    let device = device_in(around(), "proxytype: netconf, host: up", Fence::new(move || lease.load(Ordering::Relaxed)));
    let device = device.unwrap();
    assert_eq!(cli(&device, "x").await, "x");
    is_held.store(false, Ordering::Relaxed);
    for _ in 0..2 {
        assert!(cli(&device, "x").await.ends_with("no longer holds the device's lease"));
    }
    assert_eq!(seen(), "open@0 close@0");
}

#[tokio::test]
async fn rows_become_napalms_shapes() {
    let device = device("host: up");
    let peers = device.read("net.lldp", Map::new()).await.unwrap();
    let [first, second] = peers.get("eth0").unwrap().as_list().unwrap() else { panic!("{peers:?}") };
    let facts =
        ["remote_chassis_id", "remote_port", "remote_system_capab"].map(|name| first.get(name).unwrap().py_repr());
    assert_eq!(facts, ["'02:00:5E:00:53:01'", "''", "['router']"]);
    assert_eq!((second.get("remote_chassis_id"), peers.get("lo")), (Some(&"core".into()), None));
    assert_eq!(device.read("net.lldp", map! { "interface" => "eth9" }).await, Ok(map! { "eth9" => () }.into()));

    for (destination, expected) in [("10.1.2.3", "10.1.0.0/16"), ("10.0.0.0/8", "10.0.0.0/8"), ("10.2.0.0/16", "")] {
        let routes =
            device.read("route.show", map! { "destination" => destination }).await.unwrap().into_map().unwrap();
        assert_eq!(routes.keys().map(Value::py_str).collect::<String>(), expected);
        let first = routes.values().map(|paths| &paths.as_list().unwrap()[0]);
        assert!(
            first.map(|it| (it.get("preference"), it.get("age"))).all(|it| it == (Some(&5.into()), Some(&(-1).into())))
        );
    }
    let lacking = device.read("net.arp", Map::new()).await.unwrap_err().to_string();
    assert_eq!(lacking, "this device cannot answer net.arp: the profile ietf does not define it");
}

#[test]
fn salts_pillars_map_onto_ours() {
    let check = |pillar: &str, expected: &str| {
        let mut settings = Settings::new(yaml::load(pillar).unwrap().as_map().unwrap()).unwrap();
        let names = ["profile", "host", "port", "username", "password", "enable_password", "key_file"];
        let values = names.map(|name| settings.take_value(name).map_or("-".into(), |it| it.py_str()));
        assert_eq!(format!("{} {}", settings.proxytype, values.join(" ")), expected);
        assert_eq!(settings.leftovers().count(), 0);
    };
    check("{proxytype: napalm, driver: junos, fqdn: r1, user: u, passwd: p}", "netconf junos r1 22 u p - -");
    check(
        "{proxytype: junos, host: r1, user: u, ssh_private_key_file: k, normalize: true}",
        "netconf junos r1 - u - - k",
    );
    check(
        "{proxytype: napalm, os: ios, ip: r1, pass: p, optional_args: {port: 2, secret: s}}",
        "ssh iosxe r1 2 - p s -",
    );
    let error = device_in(around(), "proxytype: napalm, driver: nxos", Fence::default()).err().unwrap().to_string();
    assert!(error.ends_with("no profile ships for `nxos`, so name one of yours as `profile`"), "{error}");
}

#[test]
fn a_mistake_in_a_profile_is_named_with_its_line() {
    let dir = tempfile::tempdir().unwrap();
    let library = Library::new(KINDS, vec![dir.path().to_owned()]);
    let load = |text: &str| {
        std::fs::write(dir.path().join("ietf.yaml"), text).unwrap();
        library.load("ietf").map(|(profile, _)| profile.functions.keys().cloned().collect::<Vec<_>>())
    };
    assert_eq!(load("\u{feff}extends: ietf \r\nfunctions: {net.lldp: null}\r\n"), Ok(vec!["route.show".into()]));
    for (text, expected) in [
        (
            "extends: ietf\nfunctions:\n  net.arp:\n    fields:\n      ipp: x",
            "ietf.yaml:5: functions.net.arp.fields.ipp: the fields are",
        ),
        (
            "extends: ietf\nfunctions:\n  net.arp:\n    fields: {ip: 'a +'}",
            "ietf.yaml:4: functions.net.arp.fields.ip: syntax error",
        ),
        ("extends: ietf\nfunctions:\n  net.nope: {}", "ietf.yaml:3: functions.net.nope: a profile can define only"),
        ("extends: ./ietf.yaml", "more than 8 deep"),
        ("functions: {}", "needs a `driver`, one of script"),
    ] {
        let error = load(text).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn only_names_in_braces_are_filled() {
    let filled = fill(r#"{"a": {name}} \d{2}"#, &map! { "name" => "x{name}" }, |text| Ok(format!("<{text}>")));
    assert_eq!(filled.unwrap(), r#"{"a": <x{name}>} \d{2}"#);
    assert!(fill("{other}", &Map::new(), |text| Ok(text.into())).is_err());
}

#[test]
fn a_spreadsheets_cells_read_as_the_types_that_are_asked_for() {
    let cells = map! { "proxytype" => "NETCONF", "port" => "22.0", "version" => "15.0", "always_alive" => "FALSE" };
    let mut settings = Settings::new(&cells).unwrap();
    assert_eq!((settings.take("port"), settings.take("always_alive")), (Ok(Some(22u16)), Ok(Some(false))));
    assert_eq!((settings.take("version"), settings.proxytype), (Ok(Some("15.0".to_owned())), "netconf".into()));
}

#[tokio::test(start_paused = true)]
async fn waiting_its_turn_does_not_shorten_a_call() {
    let device = device("host: up");
    let answers = tokio::join!(cli(&device, "slow"), cli(&device, "slow"), cli(&device, "slow"), cli(&device, "slow"));
    assert_eq!([answers.0, answers.1, answers.2], ["slow"; 3]);
    assert_eq!(answers.3, "the device was busy with other calls for 5s");
}

#[tokio::test(start_paused = true)]
async fn a_retired_device_finishes_one_call_and_makes_no_other() {
    let device = device("host: up");
    let (running, waiting, ()) = tokio::join!(cli(&device, "slow"), cli(&device, "slow"), device.retire());
    assert_eq!((running.as_str(), seen().as_str()), ("slow", "open@0 close@2"));
    assert!(waiting.ends_with("so it was not made"), "{waiting}");
}

#[test]
fn a_credential_is_known_however_a_reply_escapes_it() {
    let device = device(r#"host: up, password: 'p&"w'"#);
    let said = vec![r#"p&"w"#, r#"<a>p&amp;"w</a>"#, "p&amp;&quot;w", r#"p&\"w"#, "pw"];
    assert_eq!(device.marked(said).masked(), [vec!["**********"; 4], vec!["pw"]].concat().into());
}
