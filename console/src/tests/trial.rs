//! The timers of IOS-XE and EOS, as their manuals describe them.

use std::sync::{Arc, Mutex};

use super::console::IOS;
use super::peer::{Heard, Peer};
use super::{Proxied, has};

#[derive(Default)]
struct Switch {
    running: Vec<String>,
    session: Vec<String>,
    /// The config to go back to, and the line that shows the timer.
    timer: Option<(Vec<String>, String)>,
}

/// It knows the commands of both.
fn switch(profile: &str, has_archive: bool) -> (Proxied, Heard, Arc<Mutex<Switch>>) {
    let state = Arc::new(Mutex::new(Switch::default()));
    let shared = state.clone();
    let (settings, heard) = Peer::on_tcp(move |peer| {
        peer.serve("sw1#", |peer, line| {
            let mut it = shared.lock().unwrap();
            match line.split(' ').collect::<Vec<_>>()[..] {
                ["show", "running-config"] => peer.say(it.running.join("\r\n") + "\r\n")?,
                ["show", "archive"] if has_archive => peer.say("The next archive file will be named flash:a-1\r\n")?,
                ["show", "archive", "config", ..] | ["show", "configuration", "sessions"] => match &it.timer {
                    Some((_, shown)) => peer.say(format!("{shown}\r\n"))?,
                    None => peer.say("%No Rollback Confirmed Change pending\r\n")?,
                },
                ["show", "session-config", ..] => peer.say(format!("+{}\r\n", it.session.join("\r\n+")))?,
                ["configure", "confirm"] | ["configure", "session", _, "commit"] => it.timer = None,
                ["configure", "session", name, "abort"] if it.timer.as_ref().is_none_or(|it| !it.1.contains(name)) => {
                    it.session.clear();
                }
                ["configure", "revert", "now"] | ["configure", "session", _, "abort"] => {
                    it.running = it.timer.take().map_or_else(|| it.running.clone(), |timer| timer.0);
                    it.session.clear();
                }
                ["configure", "session", name, "commit", "timer", _] => {
                    it.timer = Some((it.running.clone(), format!("  {name}  pendingCommitTimer")));
                    let lines = std::mem::take(&mut it.session);
                    it.running.extend(lines);
                }
                ["configure", mode, ..] => {
                    if line.contains("revert timer") {
                        it.timer = Some((it.running.clone(), "Timer value: 2 min".into()));
                    }
                    let typed = std::iter::from_fn(|| peer.ask("sw1(config)#").ok().filter(|line| line != "end"));
                    if mode == "session" { &mut it.session } else { &mut it.running }.extend(typed);
                }
                _ => {}
            }
            Ok(())
        })
    });
    (Proxied::new(profile, &settings), heard, state)
}

#[tokio::test]
async fn a_devices_own_timer_is_started_cancelled_and_confirmed() {
    for (profile, start) in
        [(IOS, "revert timer 2"), ("{extends: eos, options: {settle: 0.02}}", "commit timer 00:01:30")]
    {
        let (proxied, heard, switch) = switch(profile, true);
        for (change, end, expected) in [("a", "net.cancel_commit", 0), ("b", "net.confirm_commit", 1)] {
            has(proxied.call("net.stage", &[change, "text=vlan 2"]).await, "'protection': 'device'");
            has(proxied.call("net.commit_staged", &[change, "90"]).await, "'result': True");
            let sent = heard.take();
            assert!(sent.iter().any(|it| it.ends_with(start)) && !sent.contains(&"write memory".into()), "{sent:?}");
            has(proxied.call(end, &[change]).await, "'result': True");
            assert_eq!(heard.take().iter().filter(|it| *it == "write memory").count(), expected);
            let switch = switch.lock().unwrap();
            assert_eq!((switch.running.len(), &switch.timer), (expected, &None));
        }
        switch.lock().unwrap().timer = Some((Vec::new(), "theirs pendingCommitTimer Timer value".into()));
        has(proxied.load("vlan 3", &[]).await, "awaits its confirmation");
        has(proxied.call("net.confirm_commit", &["c"]).await, "'result': False");
        assert!(switch.lock().unwrap().timer.is_some());
    }
}

#[tokio::test]
async fn without_an_archive_the_timer_is_the_proxys() {
    has(switch(IOS, false).0.load("vlan 2", &["revert_in=1", "test=True"]).await, "weaker");
}
