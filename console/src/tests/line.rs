use std::sync::mpsc;

use super::peer::Peer;
use super::{Proxied, data, has};

const BOARD: &str = r#"
driver: line
options: {ping: ID, ping_reply: ^board, errors: ^ERR, unsolicited: ^EVENT, settle: 0.02}
points:
  temperature: {read: ALL, pattern: 'T=(\S+)', type: int, scale: 0.1}
  relay: {read: ALL, pattern: 'R=(\S+)', type: bool, write: 'RELAY {value}'}
  setpoint: {write: 'SET {value}', type: int, scale: 0.1, min: 5, max: 30}
  label: {write: 'LABEL {value}'}
"#;

fn board(peer: &mut Peer, mut stall: impl FnMut()) -> std::io::Result<()> {
    peer.echoes = false;
    loop {
        match peer.line()?.as_str() {
            "ID" => peer.say("board 1\n")?,
            "ALL" => peer.say("EVENT door\nT=213 R=1\n")?,
            "SLOW" => {
                stall();
                peer.say("late\n")?;
            }
            "LIST" => peer.say("a\nb\nDONE\n")?,
            "LABEL bad" => peer.say("ERR no\n")?,
            _ => peer.say("OK\n")?,
        }
    }
}

#[tokio::test]
async fn points_are_typed_and_all_checked_before_any_is_written() {
    let (settings, heard) = Peer::on_tcp(|peer| board(peer, || ()));
    let board = Proxied::new(BOARD, &settings);
    assert_eq!(board.call("device.read", &[]).await, data("{temperature: 21.3, relay: true}"));
    assert_eq!(board.call("serial.unsolicited", &[]).await, data("[EVENT door]"));
    assert_eq!(heard.take().iter().filter(|line| *line == "ALL").count(), 1);
    for (value, expected) in [
        ("setpoint=31", "the most is 30"),
        ("setpoint=20.55", "steps of 0.1"),
        ("setpoint=warm", "expected a number"),
        ("temperature=1", "cannot be written"),
        ("label=a;RESET", "not one word"),
        ("colour=red", "no point `colour`"),
    ] {
        has(board.call("device.write", &["relay=False", value]).await, expected);
    }
    has(board.call("device.write", &["relay=False", "setpoint=21.7", "label=bad"]).await, "ERR no; relay was written");
    assert_eq!(heard.take(), ["RELAY 0", "SET 217", "LABEL bad"]);
    assert_eq!(board.call("serial.send", &["LIST", "expect=DONE"]).await, "a\nb\nDONE".into());
    has(board.call("serial.send_bytes", &["49 44 0a", "wait=1"]).await, "62 6f 61 72 64");
    has(board.call("serial.send_bytes", &["0x10"]).await, "with a comma");
    has(board.call("net.config", &[]).await, "this device cannot");
}

#[tokio::test]
async fn a_late_line_is_not_taken_for_the_next_reply() {
    let (folder, (release, released)) = (tempfile::tempdir().unwrap(), mpsc::channel());
    let port = folder.path().join("tty");
    Peer::on_pty(&port, move |peer| board(peer, || released.recv().unwrap()));
    let board = Proxied::new(BOARD, &format!("device: {}, timeout: 1", port.display()));
    has(board.cli("SLOW").await, "did not answer");
    // Pings pile up behind the slow command.
    has(board.cli("ALL").await, "no answer");
    release.send(()).unwrap();
    assert_eq!(board.cli("ALL").await, "T=213 R=1");
}

#[tokio::test]
async fn a_reply_may_end_at_a_prompt_or_in_silence() {
    for (options, prompt) in [("prompt: '^>$', echo: true", "> "), ("quiet: 1", "")] {
        let (settings, _) = Peer::on_tcp(move |peer| peer.serve(prompt, |peer, _| peer.say("one\r\ntwo\r\n")));
        let board = Proxied::new(&format!("{{driver: line, options: {{ping: say hi, {options}}}}}"), &settings);
        assert_eq!(board.cli("list").await, "one\ntwo");
    }
}

#[tokio::test]
async fn a_modem_answers_with_or_without_echo() {
    for echoes in [true, false] {
        let (settings, _) = Peer::on_tcp(move |peer| {
            peer.echoes = echoes;
            peer.serve("", |peer, line| {
                let answer = match line {
                    "AT+CMEE?" => "+CMEE: 0",
                    "AT+CGMI" => "Acme",
                    "AT+CGMM" => "+CGMM: \"M1\"",
                    "AT+CGMR" => "Revision:1.2",
                    "AT+CGSN" => "490154203237518",
                    "AT+CSQ" => "+CREG: 2\r\n+CSQ: 20,99",
                    "AT+COPS?" => "+COPS: 0,0,\"Example Net\",7",
                    "AT+CREG?" => "RING\r\n+CREG: 0,5",
                    "AT+CFUN?" => "+CFUN: 1",
                    "AT+CFUN=4" => "",
                    _ => return peer.say("\r\n+CME ERROR: 4\r\n"),
                };
                peer.say(format!("\r\n{answer}\r\n\r\nOK\r\n"))
            })
        });
        let modem = Proxied::new("extends: at", &settings);
        let expected = "{imei: '490154203237518', signal_dbm: -73, bit_error_class: null, operator: Example Net, \
                        registration: roaming, radio: full}";
        assert_eq!(modem.call("device.read", &[]).await, data(expected));
        assert_eq!(modem.call("device.write", &["radio=airplane"]).await, data("{radio: airplane}"));
        has(modem.call("net.facts", &[]).await, "'vendor': 'Acme', 'model': 'M1', 'os_version': '1.2'");
        has(modem.cli("AT+NOPE").await, "refused `AT+NOPE`: +CME ERROR: 4");
        assert_eq!(modem.call("serial.unsolicited", &[]).await, data("['+CREG: 2', RING]"));
    }
}
