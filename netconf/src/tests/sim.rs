use std::time::Duration;

use sylvite_common::{Map, Value, map};
use sylvite_device::{Device, DeviceError, Library, Surroundings};

use super::*;
use crate::sim::{Options, Simulator};

fn device(sim: &Simulator, name: &str, options: Map) -> Arc<Device> {
    let mut proxy = sim.proxy(name);
    proxy.extend(options);
    let around = Surroundings::new(Library::new(KINDS, Vec::new()), 8).into();
    Device::new(&"sw".parse().unwrap(), &proxy, around, Fence::default()).unwrap()
}

async fn ping(device: &Device) -> Result<()> {
    device.call(|connection| connection.ping()).await
}

async fn rename(device: &Device, name: &'static str, commits: bool) -> Result<()> {
    let changed = device.call(|connection| {
        Box::pin(async move {
            let config = connection.configure().unwrap();
            let text =
                format!("<system xmlns='urn:ietf:params:xml:ns:yang:ietf-system'><hostname>{name}</hostname></system>");
            config.load(&text, false).await?;
            if commits { config.commit().await } else { Ok(()) }
        })
    });
    changed.await
}

async fn read(device: &Device, fun: &str, path: &[&str]) -> Value {
    let out = device.read(fun, map! { "destination" => "192.0.2.9" }).await.unwrap();
    let first = |it: &'_ Value| it.as_list().map_or_else(|| it.clone(), |all| all[0].clone());
    path.iter().fold(out, |at, key| first(&at).get(key).unwrap_or_else(|| panic!("no {key} in {at:?}")).clone())
}

#[tokio::test]
async fn a_switch_answers_the_ietf_profile() {
    let folder = tempfile::tempdir().unwrap();
    let sim = Simulator::start(folder.path(), Options::default()).await.unwrap();
    let (one, two) = (device(&sim, "sw1", Map::new()), device(&sim, "sw2", Map::new()));
    for (fun, path, expected) in [
        ("net.facts", &["model"][..], Value::from("Simulated switch")),
        ("net.facts", &["interface_list"], vec!["eth0", "eth1", "lo0"].into()),
        ("net.interfaces", &["eth0", "is_up"], true.into()),
        ("net.interfaces", &["eth0", "description"], "uplink".into()),
        ("net.ipaddrs", &["eth0", "ipv4", "192.0.2.2", "prefix_length"], 24.into()),
        ("net.arp", &["ip"], "192.0.2.1".into()),
        ("net.lldp", &["eth0", "remote_system_name"], "spine1".into()),
        ("route.show", &["192.0.2.0/24", "outgoing_interface"], "eth0".into()),
    ] {
        assert_eq!(read(&one, fun, path).await, expected, "{fun}");
    }
    rename(&one, "core", true).await.unwrap();
    assert_eq!(read(&one, "net.facts", &["hostname"]).await, "core".into());
    assert_eq!(read(&two, "net.facts", &["hostname"]).await, "sw2".into());
    one.call(|connection| connection.configure().unwrap().rollback()).await.unwrap();
    assert_eq!(read(&one, "net.facts", &["hostname"]).await, "sw1".into());
}

#[tokio::test]
async fn the_log_shows_who_wrote_and_a_dropped_session_lets_go() {
    let folder = tempfile::tempdir().unwrap();
    let log = folder.path().join("log");
    let sim = Simulator::start(folder.path(), Options { log: Some(log.clone()), ..Options::default() }).await.unwrap();
    let (first, second) = (device(&sim, "a@sw1", Map::new()), device(&sim, "b@sw1", Map::new()));
    rename(&first, "x", false).await.unwrap();
    assert!(rename(&second, "y", true).await.unwrap_err().to_string().contains("lock-denied, session 1"));
    drop(first);
    while rename(&second, "y", true).await.is_err() {}
    let text = std::fs::read_to_string(log).unwrap();
    let events: Vec<_> = text.lines().map(|line| line.split_once(" sw1 ").unwrap().1).collect();
    let expected = "1 a@sw1 open, 1 a@sw1 lock, 1 a@sw1 edit-config, 2 b@sw1 open, 1 a@sw1 close, 2 b@sw1 lock, \
        2 b@sw1 edit-config, 2 b@sw1 commit, 2 b@sw1 discard-changes, 2 b@sw1 unlock";
    assert_eq!(events.join(", "), expected);
}

#[tokio::test]
async fn the_password_is_asked_for_either_way_and_never_shown() {
    for keyboard_interactive in [false, true] {
        let folder = tempfile::tempdir().unwrap();
        let sim =
            Simulator::start(folder.path(), Options { keyboard_interactive, ..Options::default() }).await.unwrap();
        ping(&device(&sim, "sw1", Map::new())).await.unwrap();
        let why = ping(&device(&sim, "sw1", map! { "password" => "hunter2" })).await.unwrap_err().to_string();
        assert!(why.ends_with("cannot log in as sw1: the server refused the password"), "{why}");
    }
}

#[tokio::test]
async fn a_slow_switch_fails_its_own_call_and_loses_its_connection() {
    let folder = tempfile::tempdir().unwrap();
    let sim = Simulator::start(folder.path(), Options { delay: Duration::from_secs(3600), ..Options::default() })
        .await
        .unwrap();
    let slow = device(&sim, "sw1", map! { "timeout" => 0.3 });
    assert!(matches!(ping(&slow).await, Err(DeviceError::Broken(why)) if why.ends_with("within 300ms")));
    assert!(!slow.is_connected());
}

#[tokio::test]
async fn a_switch_that_restarts_is_the_same_device() {
    let folder = tempfile::tempdir().unwrap();
    let sim = Simulator::start(folder.path(), Options::default()).await.unwrap();
    let (switch, mut proxy) = (device(&sim, "sw1", Map::new()), sim.proxy("sw1"));
    ping(&switch).await.unwrap();
    drop(sim);
    while ping(&switch).await.is_ok() {}
    let again = Simulator::start(folder.path(), Options::default()).await.unwrap();
    proxy.shift_remove("port");
    ping(&device(&again, "sw1", proxy)).await.unwrap();
}
