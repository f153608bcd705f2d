//! Connections that no accepted key stands behind, and bytes that are not the link's.

use std::io::{Read, Write};
use std::net::TcpStream;

use sylvite_transport::link::{Greeting, Hello, MAX_MAIN_MESSAGE, Role};

use super::peer::Stranger;
use crate::support::*;

/// Far more than any of these tests should cost the master, and less than it would keep of them without its limits.
const MOST_GROWTH_MIB: f64 = 64.0;

/// A master with one accepted minion, that takes no more keys by itself.
struct Besieged {
    top: Rc<Node>,
    minion: Rc<Node>,
    memory_before: f64,
}

impl Besieged {
    fn start(fleet: &Fleet, options: &str) -> Self {
        let top = fleet.master("top", &format!("auto_accept: False\n{options}"));
        let minion = fleet.minion("m1", &top, "");
        wait_eq(|| top.keys("minions_pre"), json!(["m1"]));
        top.run("salt-key -y -A").ok();
        top.wait_for_minions(&["m1"]);
        let memory_before = top.daemon("salt-master").private_mib();
        Self { top, minion, memory_before }
    }

    #[track_caller]
    fn check_unharmed(&self) {
        assert_eq!(self.top.data("salt m1 test.ping"), json!({"m1": true}));
        self.minion.stop("salt-minion");
        self.minion.start("salt-minion");
        self.top.wait_for_minions(&["m1"]);
        let master = self.top.daemon("salt-master");
        assert!(master.private_mib() - self.memory_before < MOST_GROWTH_MIB, "{} MiB", master.private_mib());
        assert!(!master.err().contains("panicked"));
    }

    fn connect(&self) -> TcpStream {
        let socket = TcpStream::connect(loopback(self.top.ports().link)).unwrap();
        socket.set_read_timeout(Some(PATIENCE)).and(socket.set_write_timeout(Some(PATIENCE))).unwrap();
        socket
    }
}

fn noise(random: &mut fastrand::Rng, length: usize) -> Vec<u8> {
    std::iter::repeat_with(|| random.u8(..)).take(length).collect()
}

#[track_caller]
fn wait_until_closed(socket: &mut TcpStream) {
    let end = socket.read_to_end(&mut Vec::new()).map_err(|error| error.kind());
    assert!(matches!(end, Ok(_) | Err(std::io::ErrorKind::ConnectionReset)), "{end:?}");
}

#[test]
fn an_id_that_is_a_path_or_a_version_that_is_unknown_is_refused_in_words() {
    let fleet = Fleet::sylvite();
    let top = fleet.master("top", "");
    let stranger = Stranger::new(&top, 1);
    let key = stranger.key(0);
    for id in ["../x", "..", "a/b", "", ".hidden", "a\nb", "\x1b[2J", &"x".repeat(256)] {
        let why = stranger.refusal(&key, &Stranger::hello(id, Role::Minion));
        assert!(why.contains("is not a valid id"), "{id:?}: {why}");
    }
    let future = Hello { oldest: 900, newest: 901, ..Stranger::hello("future", Role::Minion) };
    assert_eq!(stranger.refusal(&key, &future), "it speaks link versions 1..=1, not 900..=901");
    assert_eq!((top.keys("minions"), top.has("etc/salt/pki/master/x")), (json!([]), false));
    assert!(!top.daemon("salt-master").err().contains('\x1b'));

    let flexible = Hello { oldest: 1, ..future };
    assert!(matches!(stranger.greet(&key, &flexible).1, Greeting::Welcome(terms) if terms.version == 1));
}

#[test]
fn random_bytes_end_only_their_own_connection() {
    let (fleet, mut random) = (Fleet::sylvite(), fastrand::Rng::with_seed(1));
    let siege = Besieged::start(&fleet, "");
    for _ in 0..100 {
        let mut socket = siege.connect();
        _ = socket.write_all(&noise(&mut random, 20 << 10));
        wait_until_closed(&mut socket);
    }
    let stranger = Stranger::new(&siege.top, 1);
    let key = stranger.key(0);
    for length in [0, 1, 200, 2048, 2049, u16::MAX] {
        let greeting = [&length.to_be_bytes()[..], &noise(&mut random, length.into())];
        stranger.write_until_closed(stranger.connect(&key), greeting);
    }
    assert_eq!(siege.top.keys("minions_pre"), json!([]));

    let (waiting, greeting) = stranger.greet(&key, &Stranger::hello("eager", Role::Minion));
    assert_eq!(greeting, Greeting::Waiting);
    stranger.write_until_closed(waiting, [&b"anything before it is accepted"[..]]);
    siege.check_unharmed();
}

#[test]
fn a_bad_or_oversized_frame_ends_only_its_own_link() {
    let (fleet, mut random) = (Fleet::sylvite(), fastrand::Rng::with_seed(2));
    let siege = Besieged::start(&fleet, "");
    let stranger = Stranger::new(&siege.top, 1);
    let (key, hello) = (stranger.key(0), Stranger::hello("rogue", Role::Minion));
    stranger.greet(&key, &hello);
    siege.top.run("salt-key -y -a rogue").ok();

    let frame =
        |lane: u8, flags: u8, body: &[u8]| [&[lane, flags], &(body.len() as u16).to_be_bytes()[..], body].concat();
    let (full, nested) = (vec![0; 16_380], vec![0x91; 16_000]);
    for (bytes, times, reason) in [
        (frame(7, 1, b"x"), 1, "a frame is on an unknown lane"),
        (frame(1, 0x80, b"x"), 1, "a frame has an unknown flag"),
        (frame(1, 1, &[0; 60_000]), 1, "a frame is empty or too long"),
        (frame(0, 0, &full), 1, "larger than the 256 bytes"),
        (frame(1, 0, &full), MAX_MAIN_MESSAGE / full.len() + 1, &format!("larger than the {MAX_MAIN_MESSAGE} bytes")),
        (frame(1, 3, &noise(&mut random, 500)), 1, "a compressed message is too large"),
        (frame(1, 1, &nested), 1, "malformed message"),
    ] {
        stranger.write_until_closed(stranger.greet(&key, &hello).0, std::iter::repeat_n(&bytes[..], times));
        siege.top.daemon("salt-master").wait_for(reason);
    }
    for _ in 0..30 {
        stranger.write_until_closed(stranger.greet(&key, &hello).0, [&frame(1, 1, &noise(&mut random, 300))[..]]);
    }
    siege.check_unharmed();
}

#[test]
fn stalled_handshakes_give_way_to_an_accepted_minion() {
    let fleet = Fleet::sylvite();
    let siege = Besieged::start(&fleet, "");
    allow_open_files(4096);
    let stranger = Stranger::new(&siege.top, 1);
    let key = stranger.key(0);
    let mut oldest = siege.connect();
    let _after_tls: Vec<_> = (0..20).map(|_| stranger.connect(&key)).collect();
    // More than the master has places for. Each sends the start of a TLS record and no more.
    let stalled: Vec<_> = (0..1500).map(|_| siege.connect()).collect();
    stalled.iter().for_each(|mut socket| _ = socket.write_all(&[0x16, 3, 1, 0x3f, 0xff, 1]));
    siege.check_unharmed();
    wait_until_closed(&mut oldest);
}

#[test]
fn a_flood_of_keys_fills_no_more_than_max_pending_keys() {
    let fleet = Fleet::sylvite();
    let siege = Besieged::start(&fleet, "max_pending_keys: 25");
    let stranger = Stranger::new(&siege.top, 100);
    let keys: Vec<_> = (0..100).map(|number| stranger.key(number)).collect();
    let knock =
        |number: usize| stranger.greet(&keys[number % 100], &Stranger::hello(&format!("flood{number}"), Role::Minion));
    let waiting: Vec<_> = (0..25).map(knock).collect();
    assert!(waiting.iter().all(|(_, greeting)| *greeting == Greeting::Waiting));

    std::thread::scope(|scope| {
        // The flood stops when this is dropped, as it is on a failure too.
        let (_flooding, stop) = std::sync::mpsc::channel::<()>();
        scope.spawn(move || {
            let goes_on =
                |number: &usize| *number < 100 || stop.try_recv() == Err(std::sync::mpsc::TryRecvError::Empty);
            (25..).take_while(goes_on).for_each(|number| assert!(matches!(knock(number).1, Greeting::Refused(_))));
        });
        siege.top.daemon("salt-master").wait_for("max_pending_keys (25) are waiting");
        siege.check_unharmed();
    });
    assert_eq!(std::fs::read_dir(siege.top.root.join("etc/salt/pki/master/minions_pre")).unwrap().count(), 25);

    siege.top.run("salt-key -y -d 'flood*'").ok();
    fleet.minion("m2", &siege.top, "");
    wait_eq(|| siege.top.keys("minions_pre"), json!(["m2"]));
}

fn allow_open_files(wanted: u64) {
    use nix::sys::resource::{Resource, getrlimit, setrlimit};
    let (soft, hard) = getrlimit(Resource::RLIMIT_NOFILE).unwrap();
    setrlimit(Resource::RLIMIT_NOFILE, soft.max(wanted), hard).expect("too few files may be open");
}
