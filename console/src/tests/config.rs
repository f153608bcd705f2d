use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use super::console::IOS;
use super::peer::{Heard, Peer};
use super::{Proxied, has};

type Running = Arc<Mutex<Vec<String>>>;
type Stores = Arc<Mutex<BTreeMap<String, Vec<String>>>>;

/// Lines take effect at once, and `hang up` ends the connection.
fn direct() -> (Proxied, Heard, Running) {
    let running = Running::default();
    let lines = running.clone();
    let (settings, heard) = Peer::on_tcp(move |peer| {
        peer.serve("sw1#", |peer, line| {
            if line == "show running-config" {
                return peer.say(format!(
                    "Building configuration...\r\n!\r\n{}\r\nend\r\n",
                    lines.lock().unwrap().join("\r\n")
                ));
            }
            if line != "configure terminal" {
                return Ok(());
            }
            loop {
                let line = peer.ask("sw1(config)#")?;
                match (line.strip_prefix("no "), line.strip_prefix("banner motd ")) {
                    (Some(words), _) => lines.lock().unwrap().retain(|it| !it.starts_with(words)),
                    (_, Some(delimiter)) => {
                        peer.say("Enter the text.\r\n")?;
                        let text = std::iter::from_fn(|| peer.line().ok().filter(|it| it != delimiter));
                        let text = text.collect::<Vec<_>>().join("\r\n");
                        lines.lock().unwrap().push(format!("banner motd ^C\r\n{text}\r\n^C"));
                    }
                    _ if line == "end" => break,
                    _ if line == "hang up" => return Err(std::io::Error::other("hung up")),
                    _ if line.starts_with("bad") || line.starts_with("banner") => peer.say("% Invalid input\r\n")?,
                    _ => lines.lock().unwrap().push(line),
                }
            }
            Ok(())
        })
    });
    (Proxied::new(IOS, &settings), heard, running)
}

#[tokio::test]
async fn a_dry_run_sends_nothing_and_a_refused_line_undoes_the_others() {
    let (switch, heard, running) = direct();
    has(switch.load("ntp server a", &["test=True"]).await, "'diff': '+ntp server a'");
    assert_eq!(heard.take(), ["show running-config"]);
    has(switch.load("description why?", &[]).await, "'result': True");
    assert!(heard.take().contains(&"write memory".into()));
    has(switch.load("ntp server a\nno description\nbad\nntp server b", &[]).await, "refused `bad`");
    assert_eq!(*running.lock().unwrap(), ["description why?"]);
    has(switch.load("ntp server a", &["replace=True"]).await, "cannot replace");

    running.lock().unwrap().push("theirs".into());
    has(switch.call("net.rollback", &[]).await, "'result': True");
    assert_eq!(*running.lock().unwrap(), ["theirs"]);
    has(switch.call("net.rollback", &[]).await, "no commit");
}

#[tokio::test]
async fn a_commit_that_lost_its_connection_can_be_rolled_back() {
    let (switch, _, running) = direct();
    has(switch.load("ntp server a\nhang up", &[]).await, "net.rollback undoes them");
    has(switch.call("net.rollback", &[]).await, "'result': True");
    assert_eq!(running.lock().unwrap().len(), 0);
}

#[tokio::test]
async fn a_banner_gets_no_prompts_and_is_never_run_as_commands() {
    let (switch, heard, running) = direct();
    let banner = "banner motd @\n  Keep out ^\nother#\nend\n@";
    has(switch.load(banner, &[]).await, "'result': True");
    assert_eq!(*running.lock().unwrap(), ["banner motd ^C\r\n  Keep out ^\r\nother#\r\nend\r\n^C"]);
    has(switch.load(banner, &[]).await, "Already configured");
    has(switch.call("net.rollback", &[]).await, "'result': True");
    has(switch.load("banner odd @\nreload\n@", &[]).await, "Invalid input");
    assert!(!heard.take().contains(&"reload".into()));
}

/// It has sessions, and refuses to abort one that holds the line `sticky`.
fn staged() -> (Proxied, Stores) {
    let stores = Arc::new(Mutex::new(BTreeMap::from([("running".to_owned(), Vec::new())])));
    let shared = stores.clone();
    let (settings, _) = Peer::on_tcp(move |peer| {
        let get = |name: &str| shared.lock().unwrap().get(name).cloned().unwrap_or_default();
        let set = |name: &str, lines: Vec<String>| _ = shared.lock().unwrap().insert(name.into(), lines);
        peer.serve("leaf1#", |peer, line| {
            match line.split(' ').collect::<Vec<_>>()[..] {
                ["show", "running-config"] => peer.say(get("running").join("\r\n") + "\r\n")?,
                ["show", "session-config", "named", name, "diffs"] => {
                    let added = get(name).into_iter().filter(|it| !get("running").contains(it));
                    peer.say(format!(
                        "--- a\r\n+++ b\r\n{}",
                        added.map(|it| format!("+{it}\r\n")).collect::<String>()
                    ))?;
                }
                ["configure", "session", name, "abort"] if get(name).contains(&"sticky".into()) => {
                    peer.say("% Authorization denied\r\n")?;
                }
                ["configure", "session", name, verb] => {
                    set("running", get(if verb == "commit" { name } else { "running" }));
                    shared.lock().unwrap().remove(name);
                }
                ["configure", "session", name] => {
                    set(name, get("running"));
                    loop {
                        match peer.ask("leaf1(config-s-sylvit)#")?.as_str() {
                            "end" => break,
                            "hang up" => return Err(std::io::Error::other("hung up")),
                            "bad" => peer.say("% Authorization denied\r\n")?,
                            "rollback clean-config" => set(name, Vec::new()),
                            line => set(name, [get(name), vec![line.into()]].concat()),
                        }
                    }
                }
                ["copy", "running-config", file] => set(file, get("running")),
                ["configure", "replace", file] => set("running", get(file)),
                _ => {}
            }
            Ok(())
        })
    });
    (Proxied::new("{extends: eos, options: {settle: 0.02}}", &settings), stores)
}

#[tokio::test]
async fn edits_that_could_not_be_aborted_never_ride_along() {
    let (switch, stores) = staged();
    has(switch.load("sticky\nbad", &[]).await, "stays on the device");
    has(switch.load("vlan 1", &[]).await, "'diff': '+vlan 1'");
    assert_eq!(stores.lock().unwrap()["running"], ["vlan 1"]);
    has(switch.load("vlan 2", &["replace=True"]).await, "'result': True");
    assert_eq!(stores.lock().unwrap()["running"], ["vlan 2"]);
    has(switch.call("net.rollback", &[]).await, "'result': True");
    assert_eq!(stores.lock().unwrap()["running"], ["vlan 1"]);
}

#[tokio::test]
async fn a_session_is_not_left_behind_and_overwrites_nobody() {
    let (switch, stores) = staged();
    has(switch.load("vlan 1\ncommit", &["test=True"]).await, "a command, not config");
    has(switch.load("vlan 1\nhang up", &[]).await, "connection is lost");
    has(switch.load("vlan 2", &["test=True"]).await, "'diff': '+vlan 2'");
    has(switch.load("vlan 3", &["commit=False"]).await, "'diff': '+vlan 3'");
    stores.lock().unwrap().insert("running".into(), vec!["theirs".into()]);
    has(switch.call("net.commit", &[]).await, "has changed since");
    assert_eq!(*stores.lock().unwrap(), BTreeMap::from([("running".into(), vec!["theirs".into()])]));
}
