//! The beacons of proxied devices that need no real peer.

use std::io::{BufRead, BufReader, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::mpsc;

use super::*;

const PROFILES: [(&str, &str); 2] = [
    ("shell", "{driver: console, options: {prompts: {enabled: '^(sw)#$'}, comment: '!', unsolicited: '%LINK'}}"),
    ("board", "{driver: line, options: {newline: \"\\r\", ping: 'ID?', ping_reply: '^board', unsolicited: '^%LINK'}}"),
];

/// A device on TCP, which prints a log message amid the answer to `noisy`. Each connection is handed to the test too.
fn console(is_shell: bool) -> (u16, mpsc::Receiver<TcpStream>) {
    let (listener, (sender, streams)) = (TcpListener::bind("127.0.0.1:0").unwrap(), mpsc::channel());
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            _ = sender.send(stream.try_clone().unwrap());
            for line in BufReader::new(stream.try_clone().unwrap()).split(b'\r').map_while(Result::ok) {
                let line = String::from_utf8_lossy(&line).replace(char::is_control, "");
                let noise = if line == "noisy" { "%LINK e2 down\r\npanic: just output\r\n" } else { "" };
                let answer = if is_shell { format!("{line}\r\n{noise}sw#") } else { format!("{noise}board\r\n") };
                _ = stream.write_all(answer.as_bytes());
            }
        }
    });
    (port, streams)
}

#[test]
fn console_lines_are_heard_between_calls_amid_them_and_after_a_break() {
    let fleet = Fleet::sylvite();
    let (top, files) = (fleet.master("top", ""), fleet.node("profiles"));
    let events = Events::of(&top);
    for (id, profile) in PROFILES {
        let ((port, streams), profile) = (console(id == "shell"), files.write(&format!("{id}.yaml"), profile));
        let proxy = json!({"proxytype": "serial", "profile": profile, "host": "127.0.0.1", "port": port, "always_alive": false});
        fleet.proxy(id, &top, &json!({"proxy": proxy}).to_string());
        wait_until("the device", || top.json(&format!("salt {id} test.ping")).answered().len() == 1);
        let tags = r#"{tags: {link: {regex: "LINK (?P<port>e[0-9]) down"}, panic: {regex: "^panic: (?!just)"}}}"#;
        top.run(&format!("salt {id} beacons.add console '{tags}'")).ok();
        let heard = || {
            let of_beacon = |it: &(String, Value)| it.0.starts_with(&format!("salt/beacon/{id}/console/"));
            events.until_now().into_iter().filter(of_beacon).map(|it| it.1["raw"].clone()).collect::<Vec<_>>()
        };
        let mut stream = streams.try_iter().last().unwrap();
        stream.write_all(b"\r\n%LINK e1 down\r\n%LINK e1 up\r\npanic: no memory\r\n").unwrap();
        wait_eq(heard, ["%LINK e1 down", "panic: no memory"]);
        assert_eq!(events.wait_for(&format!("salt/beacon/{id}/console/link"))["groups"], json!({"port": "e1"}));
        top.run(&format!("salt {id} serial.send noisy")).ok();
        stream.shutdown(Shutdown::Both).unwrap();
        let mut stream = streams.recv_timeout(PATIENCE).unwrap();
        top.run(&format!("salt {id} test.ping")).ok();
        stream.write_all(b"\r\n%LINK e3 down\r\n").unwrap();
        wait_eq(heard, ["%LINK e1 down", "panic: no memory", "%LINK e2 down", "%LINK e3 down"]);
    }
}

#[test]
fn in_a_pool_a_beacon_runs_where_its_device_s_lease_is() {
    let fleet = Fleet::sylvite();
    let switches = fleet.node("switches");
    let simulator = switches.spawn("sylvite simulate sim --switches 1");
    simulator.wait_for("Simulating");
    let inventory = switches.root.join("sim/inventory.yaml");
    let top = fleet
        .master("top", &format!("proxy_pools: {{dc: {{proxies: [px0, px1], inventory: {inventory:?}, lease: 3}}}}"));
    top.write("srv/pillar/top.sls", "base: {'*': [watch]}");
    top.write("srv/pillar/watch.sls", "beacons: {napalm: [{grains.item: {_args: [proxy_id], proxy_id: px}}, {net.interfaces: {'*': {mtu: '> 0'}}}, {interval: 0.2}]}");
    let (events, proxies) = (Events::of(&top), ["px0", "px1"].map(|id| fleet.proxy(id, &top, "")));
    let senders = || {
        let sender = |it: (String, Value)| {
            it.1["data"]["proxy_id"].as_str().filter(|_| it.0.ends_with("/grains.item")).map(String::from)
        };
        events.until_now().into_iter().filter_map(sender).collect::<Vec<_>>()
    };
    wait_until("a match", || {
        events.until_now().iter().any(|it| it.0.ends_with("/net.interfaces") && it.1["data"]["result"] == true)
    });
    let holder = senders().pop().unwrap();
    let process = proxies[usize::from(holder == "px1")].daemon("salt-proxy");
    process.freeze();
    wait_until("the other to take over", || senders().pop().unwrap() != holder);
    let known = senders().len();
    process.signal(nix::sys::signal::Signal::SIGCONT);
    wait_until("more events", || senders().len() > known + 10);
    let mut turns = senders().split_off(known - 1);
    turns.dedup();
    assert!(turns.len() <= 2, "two proxies sent side by side: {:?}", senders());
}
