use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};

use sylvite_device::Fence;

use super::peer::Peer;
use super::{Proxied, data, has};

pub const IOS: &str = "{extends: iosxe, options: {settle: 0.02, banners: [{when: Ctrl-Y, send: \"\\x19\"}]}}";
const ACCOUNT: &str = "username: ops, password: sesame, enable_password: please";
const LOG: &str = "*Mar 11 00:01:02.345: %LINK-3-UPDOWN: Interface Gi1, changed state to up";

fn guarded(peer: &mut Peer) -> std::io::Result<()> {
    while (peer.ask("Username: ")?, peer.ask_unseen("Password: ")?) != ("ops".into(), "sesame".into()) {
        peer.say("% Login invalid\r\n")?;
    }
    peer.say("Last login: today\r\n")?;
    while peer.ask("sw1>")? != "enable" || peer.ask_unseen("Password: ")? != "please" {}
    peer.serve(
        "sw1#",
        |peer, line| if line == "idle" { peer.say("sw1#\r\nTimed out\r\n").and(guarded(peer)) } else { Ok(()) },
    )
}

#[tokio::test]
async fn a_login_passes_banners_and_enables() {
    let (settings, heard) = Peer::on_tcp(|peer| {
        peer.say(b"\xff\xfb\x01\xff\xfd\x18#######\r\nWelcome#\r\nmore>\r\n* Enter Ctrl-Y to begin *\r\n")?;
        let keys: Vec<u8> = std::iter::from_fn(|| peer.key().ok().filter(|key| *key != 0x19)).collect();
        assert!(keys.windows(6).any(|replies| replies == b"\xff\xfd\x01\xff\xfc\x18"));
        guarded(peer)
    });
    let switch = Proxied::new(&IOS.replace("0.02", "0.05"), &format!("{settings}, {ACCOUNT}"));
    assert_eq!(switch.cli("say hello").await, "hello");
    assert_eq!(heard.take(), ["ops", "sesame", "enable", "please", "say hello"]);
}

#[tokio::test]
async fn a_wrong_password_is_tried_once_and_not_shown() {
    for (account, expected, lines) in [
        ("username: ops, password: mistaken", "the login was refused", 2),
        ("username: ops", "`password` is not set", 1),
        ("username: ops, password: sesame, enable_password: mistaken", "`enable` was refused", 4),
    ] {
        let (settings, heard) = Peer::on_tcp(guarded);
        let error = Proxied::new(&IOS.replace("0.02", "0.1"), &format!("{settings}, {account}")).cli("say hello").await;
        has(&error, expected);
        assert!(!error.contains("mistaken"));
        assert_eq!(heard.take().len(), lines);
    }
}

#[tokio::test]
async fn a_console_is_taken_over_wherever_it_was_left() {
    type Before = fn(&mut Peer) -> std::io::Result<()>;
    let half_typed: Before = |peer| {
        peer.typed = "reload".into();
        peer.line().map(drop)
    };
    let confirming: Before = |peer| peer.key().map(|key| assert_ne!(key, b'\r'));
    let paging: Before = |peer| {
        peer.say(" --More-- ")?;
        while peer.key()? != b'q' {}
        peer.say("\r\n")
    };
    let configuring: Before = |peer| {
        while peer.ask("sw1(config-if)#")? != "end" {}
        Ok(())
    };
    let at_a_password: Before = |peer| peer.ask_unseen("Password: ").map(|line| assert_eq!(line, ""));
    for before in [half_typed, confirming, paging, configuring, at_a_password] {
        let (settings, heard) = Peer::on_tcp(move |peer| before(peer).and_then(|()| peer.serve("sw1#", |_, _| Ok(()))));
        assert_eq!(Proxied::new(IOS, &format!("{settings}, {ACCOUNT}")).cli("say hello").await, "hello");
        assert_eq!(heard.take().into_iter().filter(|line| line != "end").collect::<Vec<_>>(), ["say hello"]);
    }
}

#[tokio::test]
async fn a_session_that_the_device_ended_is_logged_in_again() {
    let (settings, heard) = Peer::on_tcp(guarded);
    let switch = Proxied::new(&IOS.replace("0.02", "0.1"), &format!("{settings}, {ACCOUNT}"));
    has(switch.cli("idle").await, "Username");
    heard.take();
    assert_eq!(switch.cli("say hello").await, "hello");
    assert_eq!(heard.take().first().unwrap(), "ops");
}

#[tokio::test]
async fn output_comes_clean_of_pagers_colours_and_logs() {
    let (settings, _) = Peer::on_tcp(|peer| {
        peer.serve("sw1#", |peer, line| match line {
            "paged" => {
                peer.say("one\r\n --More-- ")?;
                assert_eq!(peer.key()?, b' ');
                peer.say(format!("{0}          {0}two\r\n", "\x08".repeat(10)))
            }
            "colours" => "\x1b[1;31mred\x1b[0m\r\nother#\r\n".bytes().try_for_each(|byte| peer.say([byte])),
            "logs" => {
                peer.say(format!("one\r\n\r\n{LOG}\r\ntw{LOG}\r\no\r\nsw1#\r\n{LOG}\r\n")).and(peer.line().map(drop))
            }
            "show logging" => peer.say(format!("Buffer:\r\n{LOG}\r\n")),
            "quoted" => peer.say("a\r\n\r\n pattern \"%LINK-3-UPDOWN: x\"\r\n"),
            "latin" => peer.say(b"caf\xe9\r\n"),
            "wrong" => peer.say("    ^\r\n% Invalid input detected at '^' marker.\r\n"),
            _ => Ok(()),
        })
    });
    let switch = Proxied::new(IOS, &settings);
    assert_eq!(switch.cli("paged").await, "one\ntwo");
    assert_eq!(switch.cli("colours").await, "red\nother#");
    assert_eq!(switch.cli("logs").await, "one\ntwo");
    assert_eq!(switch.call("serial.unsolicited", &[]).await, vec![LOG; 3].into());
    assert_eq!(switch.cli("show logging").await, format!("Buffer:\n{LOG}"));
    assert_eq!(switch.cli("quoted").await, "a\n\n pattern \"%LINK-3-UPDOWN: x\"");
    has(switch.cli("latin").await, "not UTF-8 at byte 3");
    has(switch.cli("wrong").await, "the device refused `wrong`: ^ % Invalid input");
    has(switch.call("serial.send", &["wrong"]).await, "    ^\n% Invalid input");
    drop(switch);
    assert_eq!(Proxied::new(&IOS.replace("settle", "encoding: latin1, settle"), &settings).cli("latin").await, "café");
}

#[tokio::test]
async fn an_echo_may_hold_what_was_not_sent() {
    let (settings, _) = Peer::on_tcp(|peer| {
        loop {
            let line = peer.ask_unseen("sw1#")?;
            let (start, end) = line.split_at(line.len() / 2);
            peer.say(format!("{start} \x08\r\n{LOG}\r\n$ \r{end}  \x08\x08\r\nfine\r\n"))?;
        }
    });
    assert_eq!(Proxied::new(IOS, &settings).cli("show anything").await, "fine");
}

#[tokio::test]
async fn a_prompt_may_be_cut_short_or_renamed() {
    let (settings, heard) = Peer::on_tcp(|peer| {
        let mut name = "a-switch-with-a-very-long-name".to_owned();
        loop {
            while peer.ask(&format!("{name}#"))? != "conf t" {}
            loop {
                match peer.ask(&format!("{name:.20}(config)#"))?.as_str() {
                    "end" => break,
                    line => name = line.strip_prefix("hostname ").unwrap_or(&name).into(),
                }
            }
        }
    });
    let returned = Proxied::new(IOS, &settings).call("net.cli", &["conf t", "hostname b", "x"]).await;
    assert_eq!(returned.get("out"), Some(&data("{conf t: '', hostname b: '', x: ''}")));
    assert_eq!(heard.take(), ["conf t", "hostname b", "x", "end"]);
}

#[tokio::test]
async fn a_question_is_declined_unless_it_has_an_answer() {
    let (settings, _) = Peer::on_tcp(|peer| {
        peer.serve("sw1#", |peer, line| match line {
            "clear counters" => {
                peer.say("Clear all? [confirm]")?;
                let key = peer.key()?;
                peer.say(if key == b'\r' { "\r\ncleared\r\n" } else { "\r\n" })
            }
            _ => Ok(()),
        })
    });
    let switch = Proxied::new(IOS, &settings);
    has(switch.cli("clear counters").await, "asks \"Clear all? [confirm]\"");
    has(switch.call("serial.send", &["clear counters", "answers={confirm: ''}"]).await, "cleared");
}

#[tokio::test]
async fn a_late_reply_is_not_taken_for_the_next_and_the_port_stays_open() {
    let (folder, (release, released)) = (tempfile::tempdir().unwrap(), mpsc::channel());
    let (port, mut count) = (folder.path().join("tty"), 0);
    Peer::on_pty(&port, move |peer| {
        peer.line()?;
        peer.serve("sw1#", |peer, line| {
            if line != "count" {
                return Ok(());
            }
            count += 1;
            if count == 1 {
                released.recv().unwrap();
            }
            peer.say(format!("count\r\n{count}\r\n"))
        })
    });
    let switch = Proxied::new(IOS, &format!("device: {}, timeout: 2", port.display()));
    has(switch.cli("count").await, "did not answer");
    has(Proxied::new(IOS, &format!("device: {}", port.display())).cli("count").await, "cannot connect");
    release.send(()).unwrap();
    assert_eq!(switch.cli("count").await, "count\n2");
}

#[tokio::test]
async fn an_unplugged_port_is_reopened_when_it_returns() {
    let folder = tempfile::tempdir().unwrap();
    let port = folder.path().join("tty");
    let switch = Proxied::new(IOS, &format!("device: {}, baud: 115200, stop_bits: 2", port.display()));
    for _ in 0..2 {
        has(switch.cli("say hello").await, "No such file");
        Peer::on_pty(&port, |peer| {
            peer.line()?;
            peer.serve("sw1#", |peer, line| {
                if line == "unplug" { peer.say("half").and(Err(std::io::Error::other(""))) } else { Ok(()) }
            })
        });
        assert_eq!(switch.cli("say hello").await, "hello");
        has(switch.cli("unplug").await, "the connection is lost");
    }
}

#[tokio::test]
async fn a_flood_or_an_unknown_prompt_fails_with_its_cause() {
    let (settings, _) = Peer::on_tcp(|peer| peer.serve("[admin@box] ", |_, _| Ok(())));
    has(Proxied::new(IOS, &format!("{settings}, timeout: 1.5")).cli("x").await, "the profile knows: [admin@box]");
    let (settings, _) = Peer::on_tcp(|peer| {
        peer.serve("sw1#", |peer, line| (0..).take_while(|_| line == "flood").try_for_each(|_| peer.say([0; 1 << 16])))
    });
    let switch = Proxied::new(IOS, &format!("{settings}, telnet: false"));
    has(switch.cli("flood").await, "longer than 64 MiB");
    assert_eq!(switch.cli("say hello").await, "hello");
}

#[tokio::test]
async fn nothing_is_typed_with_a_control_character_or_without_the_lease() {
    let ((settings, heard), is_held) =
        (Peer::on_tcp(|peer| peer.serve("sw1#", |_, _| Ok(()))), Arc::new(AtomicBool::new(true)));
    let lease = is_held.clone();
    let switch = Proxied::fenced(IOS, &settings, Fence::new(move || lease.load(Ordering::Relaxed))).unwrap();
    has(switch.call("net.cli", &["say a", "say b\rreload"]).await, "control character");
    has(switch.call("serial.send", &["\"a\\x1areload\""]).await, "control character");
    has(switch.call("serial.send", &["a", "answers={x: \"y\\nreload\"}"]).await, "control character");
    has(switch.load("hostname a\rreload", &[]).await, "control character");
    has(crate::request::word("eth0 | redirect x").unwrap_err().to_string(), "not one word");
    is_held.store(false, Ordering::Relaxed);
    has(switch.cli("say a").await, "lease");
    assert_eq!(heard.take(), [""; 0]);
}

#[tokio::test]
async fn output_is_parsed_by_the_users_templates() {
    let (settings, _) = Peer::on_tcp(|peer| peer.serve("sw1#", |_, _| Ok(())));
    let switch = Proxied::new(IOS, &format!("{settings}, enable_password: please"));
    let folder = switch.folder.path();
    std::fs::write(folder.join("mtu"), "Value MTU (\\d+)\n\nStart\n  ^mtu $MTU\n").unwrap();
    std::fs::write(folder.join("index"), "Template, Platform, Command\nmtu, mine, sa[[y]] mtu\n").unwrap();
    let folder = folder.display();
    for option in [
        format!("path={folder}"),
        format!("template={folder}/mtu"),
        format!("template_dict={{say mtu 9: {folder}/mtu}}"),
    ] {
        let returned =
            switch.call("net.cli", &["say mtu 9", "say x", "textfsm_parse=True", &format!("textfsm_{option}")]).await;
        assert_eq!(returned.get("out"), Some(&data("{say mtu 9: [{mtu: '9'}], say x: x}")), "{returned:?}");
        has(returned, "Unable to process the output from say x");
    }
    assert!(!switch.call("net.cli", &["say please"]).await.masked().py_str().contains("please"));
}
