//! What real buses do, played by scripted units on a pseudo-terminal or a socket.

use std::path::PathBuf;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;
use tokio::sync::Notify;
use tokio::task::JoinHandle;

use super::*;
use crate::bus::framing::{rtu_frame, tcp_frame};
use crate::sim::sensor::Sensor;
use crate::sim::{next_request, terminal};

const PROFILE: &str = "extends: modbus\npoints: {a: {holding: 0}, b: {holding: 1}, c: {holding: 5}}";

/// Enough for a busy machine to answer, and little for a test that waits it out.
const QUICK: &str = "reply_timeout: 0.4, late_wait: 0.001";

/// It ends when the port is closed.
struct Cable {
    folder: tempfile::TempDir,
    heard: Arc<Mutex<Vec<Vec<u8>>>>,
    serving: JoinHandle<()>,
}

impl Cable {
    /// `script` is given the unit, the request and the right reply's frame, and says what is sent.
    fn new<F: Future<Output = Vec<u8>> + Send>(script: impl Fn(u8, Vec<u8>, Vec<u8>) -> F + Send + 'static) -> Self {
        let (folder, heard) = (tempfile::tempdir().unwrap(), Arc::<Mutex<Vec<_>>>::default());
        let ((mut from, mut to), log) = (terminal::plug_in(&folder.path().join("tty")).unwrap(), heard.clone());
        let serving = tokio::spawn(async move {
            let (mut sensor, mut received) = (Sensor::new(), Vec::new());
            while let Ok((unit, request)) = next_request(&mut from, &mut received).await {
                log.lock().unwrap().push(request.clone());
                let reply = rtu_frame(unit, &sensor.answer(&request));
                let sent = script(unit, request, reply);
                _ = to.write_all(&sent.await).await;
            }
        });
        Self { folder, heard, serving }
    }

    fn of(script: impl Fn(u8, &[u8], Vec<u8>) -> Vec<u8> + Send + 'static) -> Self {
        Self::new(move |unit, request, reply| std::future::ready(script(unit, &request, reply)))
    }

    fn good() -> Self {
        Self::of(|_, _, reply| reply)
    }

    fn port(&self) -> PathBuf {
        self.folder.path().join("tty")
    }

    fn unit(&self, settings: &str) -> Proxied {
        Proxied::new(PROFILE, &format!("device: {:?}, {settings}", self.port()))
    }

    fn functions_heard(&self) -> Vec<u8> {
        self.heard.lock().unwrap().iter().map(|request| request[0]).collect()
    }
}

fn is_for_c(request: &[u8]) -> bool {
    request[1..3] == [0, 5]
}

#[tokio::test]
async fn units_share_one_port_under_any_name_and_the_last_lets_go() {
    let cable = Cable::good();
    let alias = cable.folder.path().join("alias");
    std::os::unix::fs::symlink(cable.port(), &alias).unwrap();
    let (one, two) = (cable.unit("unit: 1"), Proxied::new(PROFILE, &format!("device: {alias:?}, unit: 2")));
    let both = tokio::join!(one.call("device.read", &["a"]), two.call("device.read", &["b"]));
    assert_eq!(both, (data("{a: 210}"), data("{b: 0}")));
    has(cable.unit("unit: 3, baud: 300").call("test.ping", &[]).await, "another unit uses it with baud 9600");
    drop(one);
    assert_eq!(two.call("test.ping", &[]).await, true.into());
    drop(two);
    cable.serving.await.unwrap();
}

#[tokio::test]
async fn silence_on_a_bad_address_fails_that_call_and_leaves_the_port_open() {
    let cable = Cable::of(|_, request, reply| if is_for_c(request) { Vec::new() } else { reply });
    let unit = cable.unit(QUICK);
    has(unit.call("device.read", &["c"]).await, "cannot read c: unit 1 did not answer the read of holding register 5");
    assert_eq!(unit.call("device.read", &["a"]).await, data("{a: 210}"));
    assert!(!cable.serving.is_finished());
}

#[tokio::test]
async fn a_silent_unit_waits_off_the_bus() {
    let cable = Cable::of(|unit, _, reply| if unit == 2 { Vec::new() } else { reply });
    let (good, silent) = (cable.unit("unit: 1"), cable.unit("unit: 2, reply_timeout: 0.05, late_wait: 3600"));
    has(silent.call("test.ping", &[]).await, "unit 2 did not answer");
    assert_eq!(silent.call("net.connected", &[]).await, data("{out: false}"));
    let busy = async {
        for _ in 0..5 {
            assert_eq!(good.call("test.ping", &[]).await, true.into());
        }
    };
    tokio::select! {
        returned = silent.call("test.ping", &[]) => panic!("it was not left alone: {returned:?}"),
        () = busy => {}
    }
}

#[tokio::test]
async fn a_late_rtu_reply_is_not_taken_for_the_next() {
    let released = Arc::new(Notify::new());
    let gate = released.clone();
    let cable = Cable::new(move |_, request, reply| {
        let gate = gate.clone();
        async move {
            if is_for_c(&request) {
                gate.notified().await;
            }
            reply
        }
    });
    let unit = cable.unit("reply_timeout: 0.4, late_wait: 0.4");
    let started = std::time::Instant::now();
    has(unit.call("device.read", &["c"]).await, "did not answer");
    // The next call has begun by the time that the reply comes. One that was a reply behind would read b as 210.
    let (next, ()) = tokio::join!(unit.call("device.read", &["b"]), async {
        tokio::time::sleep(Duration::from_millis(50)).await;
        released.notify_one();
    });
    assert_eq!(next, data("{b: 0}"));
    assert!(started.elapsed() >= Duration::from_millis(800), "it asked again before `late_wait` was over");
    assert_eq!(unit.call("device.read", &["a"]).await, data("{a: 210}"));
}

#[tokio::test]
async fn a_unit_may_take_600_ms() {
    let cable = Cable::new(|_, request, reply| async move {
        if is_for_c(&request) {
            tokio::time::sleep(Duration::from_millis(600)).await;
        }
        reply
    });
    assert_eq!(cable.unit("").call("device.read", &["c"]).await, data("{c: 0}"));
}

#[tokio::test]
async fn an_adapters_echo_is_no_reply_even_to_a_write() {
    let cable = Cable::of(|unit, request, reply| {
        [rtu_frame(unit, request), if is_for_c(request) { Vec::new() } else { reply }].concat()
    });
    let unit = cable.unit(QUICK);
    assert_eq!(unit.call("device.write", &["b=7"]).await, data("{b: 7}"));
    assert_eq!(unit.call("device.read", &["b"]).await, data("{b: 7}"));
    has(
        unit.call("device.write", &["b=8", "c=1"]).await,
        "did not answer the write of holding register 5 within 400ms; b was",
    );
}

#[tokio::test]
async fn a_spoilt_reply_fails_its_own_call_with_the_cause() {
    type Spoil = fn(Vec<u8>) -> Vec<u8>;
    let spoil: [(Spoil, &str); 4] = [
        (|reply| [&reply[..3], &[9, 9], &reply[5..]].concat(), "got a reply with a bad CRC"),
        (|reply| reply[..4].to_vec(), "got 4 bytes that are no whole reply"),
        (|_| vec![0x55; 3000], "flooded"),
        (|_| rtu_frame(1, &[0x83, 11]), "the unit did not answer the gateway"),
    ];
    for (spoil, expected) in spoil {
        let cable = Cable::of(move |_, request, reply| if is_for_c(request) { spoil(reply) } else { reply });
        let unit = cable.unit(QUICK);
        has(unit.call("device.read", &["c"]).await, expected);
        assert_eq!(unit.call("device.read", &["a"]).await, data("{a: 210}"));
    }
}

#[tokio::test]
async fn a_unit_that_ignores_identification_still_has_facts() {
    let cable = Cable::of(|_, request, reply| if request[0] == 43 { Vec::new() } else { reply });
    has(cable.unit(QUICK).call("net.facts", &[]).await, "'result': True");
}

#[tokio::test]
async fn a_port_that_returns_under_another_name_is_reopened() {
    let (cable, other) = (Cable::good(), Cable::good());
    let (unit, port) = (cable.unit(""), cable.port());
    assert_eq!(unit.call("device.write", &["a=1"]).await, data("{a: 1}"));
    cable.serving.abort();
    _ = cable.serving.await;
    std::fs::remove_file(&port).unwrap();
    has(unit.call("test.ping", &[]).await, "No such file");
    std::os::unix::fs::symlink(other.port(), &port).unwrap();
    assert_eq!(unit.call("device.read", &["a"]).await, data("{a: 210}"));
}

#[tokio::test]
async fn nothing_is_written_after_a_wrong_value_or_without_the_lease() {
    let (cable, is_held) = (Cable::good(), Arc::new(AtomicBool::new(true)));
    let lease = is_held.clone();
    let fence = Fence::new(move || lease.load(Ordering::Relaxed));
    let unit = Proxied::fenced(PROFILE, &format!("device: {:?}", cable.port()), fence).unwrap();
    has(unit.call("device.write", &["a=1", "b=65536"]).await, "cannot write b: it does not fit");
    has(unit.call("device.write", &["a=1", "z=1"]).await, "there is no point `z`; the profile has: a, b, c");
    has(unit.call("modbus.write_registers", &["65535", "[1, 2]"]).await, "addresses end at 65535");
    has(unit.call("modbus.read_holding_registers", &["0", "126"]).await, "1 to 125 values");
    is_held.store(false, Ordering::Relaxed);
    has(unit.call("device.write", &["a=1"]).await, "no longer holds");
    assert_eq!(cable.functions_heard(), [3]);
}

#[tokio::test]
async fn neighbours_are_read_together_and_gaps_are_not() {
    for (options, heard) in [("{}", &[3, 3, 3, 6][..]), ("{max_registers: 1, write_multiple: true}", &[3, 3, 3, 3, 16])]
    {
        let cable = Cable::good();
        let unit = Proxied::new(&format!("{PROFILE}\noptions: {options}"), &format!("device: {:?}", cable.port()));
        assert_eq!(unit.call("device.read", &[]).await, data("{a: 210, b: 0, c: 0}"));
        assert_eq!(unit.call("device.write", &["a=1"]).await, data("{a: 1}"));
        assert_eq!(cable.functions_heard(), heard);
    }
}

#[tokio::test]
async fn a_late_tcp_reply_is_told_by_its_transaction() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let unit =
        Proxied::new(PROFILE, &format!("host: 127.0.0.1, port: {}, {QUICK}", listener.local_addr().unwrap().port()));
    tokio::spawn(async move {
        let (mut socket, mut sensor) = (listener.accept().await.unwrap().0, Sensor::new());
        let (mut request, mut owed) = ([0; 12], Vec::new());
        while socket.read_exact(&mut request).await.is_ok() {
            owed.extend(tcp_frame(u16::from_be_bytes([request[0], request[1]]), 1, &sensor.answer(&request[7..])));
            let now = if is_for_c(&request[7..]) { 3 } else { owed.len() };
            socket.write_all(owed.drain(..now).as_slice()).await.unwrap();
        }
    });
    has(unit.call("device.read", &["c"]).await, "no whole reply");
    assert_eq!(unit.call("device.read", &["b"]).await, data("{b: 0}"));
    assert_eq!(unit.call("device.read", &["a"]).await, data("{a: 210}"));
}
