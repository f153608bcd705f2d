//! The limits of a whole master, at their figures and one beyond.

use std::sync::Arc;
use std::time::{Duration, Instant};

use sylvite_common::capability::Errand;
use sylvite_common::config::MasterConfig;
use sylvite_common::id::Epoch;
use sylvite_common::job::{Call, Job};
use sylvite_common::served::FileRequest;
use sylvite_common::target::Target;
use sylvite_common::testing::{at_limit, nth, up_to};
use sylvite_common::{Jid, MinionId, Packed, map};
use sylvite_store::Journal;
use sylvite_transport::link::{Answer, Hello, Question, Role};
use sylvite_transport::local::{Holding, Publish};
use tempfile::TempDir;
use tokio::runtime::{Builder, Runtime};

use crate::core::{Peer, Upper};
use crate::errands::Errands;
use crate::files::{Desk, Patron};
use crate::keys::Verified;
use crate::master::{Asker, Master};
use crate::term::{Start, Term};
use crate::{Settings, publish, runners, server, survey};

/// A master that listens on no port.
pub(crate) struct Bench {
    /// What a test spawns here runs only while the test waits.
    pub runtime: Runtime,
    pub master: Arc<Master>,
    _term: Term,
    _dir: TempDir,
}

impl Bench {
    pub fn start() -> Self {
        Self::with("")
    }

    pub fn with(options: &str) -> Self {
        let (config, dir) = config(&format!("dark: True\norder_masters: True\n{options}"));
        server::lock(&config).unwrap();
        let (journal, settings) = (Journal::open(&server::database(&config)).unwrap(), Settings::new(config));
        let term =
            Term::start(Start { settings, journal, entrances: Arc::default(), mirror: None, news: None }).unwrap();
        let runtime = Builder::new_current_thread().enable_all().build().unwrap();
        Self { runtime, master: term.master.clone(), _term: term, _dir: dir }
    }

    /// Any key will do, so it gets the master's own.
    pub fn accept(&self, id: &str) -> Verified {
        let (id, key) = (id.parse().unwrap(), self.master.gate.own().keys.elder.pair.public().clone());
        let pem = key.pem();
        std::fs::write(self.master.config().node.pki_dir.join(format!("minions/{id}")), pem).unwrap();
        self.runtime.block_on(self.master.handle_key_files(Some([MinionId::clone(&id)].into())));
        self.master.with(|core| Verified::if_accepted(core, &id, &key)).unwrap()
    }

    fn attach(&self, who: &Verified, role: Role) -> Result<Peer, String> {
        let hello = Hello::new(who.id(), role, Duration::from_secs(10), Default::default());
        self.master.with(|core| core.attach(who, &hello)).map(|it| it.0).map_err(|it| it.why)
    }
}

pub(crate) fn config(options: &str) -> (Arc<MasterConfig>, TempDir) {
    let dir = tempfile::tempdir().unwrap();
    std::fs::write(dir.path().join("master"), format!("root_dir: {}\n{options}", dir.path().display())).unwrap();
    (Arc::new(MasterConfig::load(dir.path()).unwrap().config), dir)
}

/// The whole seconds that `work` takes on a paused clock, and what it gives.
pub(crate) async fn timed<T>(work: impl Future<Output = T>) -> (u64, T) {
    let (start, result) = (tokio::time::Instant::now(), work.await);
    (start.elapsed().as_secs(), result)
}

pub(crate) fn job() -> Job {
    Job::new(Jid::generate(None), Target::Glob("*".into()), vec![Call::new("test.ping")], "me")
}

pub(crate) fn x(len: usize) -> String {
    "x".repeat(len)
}

#[test]
fn what_one_peer_may_hold() {
    let bench = Bench::start();
    let (master, _inside) = (&bench.master, bench.runtime.enter());
    let who = bench.accept("m1");
    at_limit(64, "64 salt-call commands", nth(|| bench.attach(&who, Role::Caller)));
    for (role, most) in [(Role::Minion, 64), (Role::Syndic, 4096)] {
        let (peer, mut errands) = (bench.attach(&who, role).unwrap(), Errands::default());
        up_to(most, nth(|| errands.take(master, &peer, 0, None, Errand::MineDelete(x(1))).is_none()));
    }
    let patron =
        || Patron { id: who.id().clone(), role: Role::Minion, server: master.files(), config: master.config() };
    let mut desk = Desk::default();
    up_to(64, nth(|| desk.take(patron(), 0, FileRequest::Options).is_none()));
    at_limit(1 << 20, "larger than", |n| crate::core::unpack_grains(&Packed::new(&map! { "a" => x(n - 8) }.into())));
    at_limit(16, "at most 16 tiers", |n| {
        let upper = Upper { masters: vec![x(1)], place: 0, store: None };
        master.with(|core| core.attach_uplink(&Arc::default(), &upper, (0..n as u64).map(Epoch).collect()))
    });
}

#[test]
fn what_strangers_can_have_logged() {
    let (bench, start) = (Bench::start(), Instant::now());
    let count = (0..).take_while(|_| bench.master.gate.may_make_noise()).count();
    let earned = start.elapsed().as_millis().div_ceil(100) as usize;
    assert!((10_000..=10_001 + earned).contains(&count), "{count}");
}

#[test]
fn the_mine() {
    let bench = Bench::start();
    let (master, all) = (&bench.master, Target::Glob("*".into()));
    let why = |rebuff| format!("{rebuff:?}");
    // The value takes five bytes more, and the mine eight.
    let set = |id: &MinionId, len| master.edit_mine(id, |mine| *mine = map! { "a" => x(len) }).map_err(why);
    let read = |names| bench.runtime.block_on(master.read_mine(None, &all, vec!["a".into(); names])).map_err(why);
    at_limit(256, "at most 256 names", read);
    let ids: Vec<_> = (0..64).map(|it| bench.accept(&format!("m{it}")).id().clone()).collect();
    at_limit(1 << 20, "at most 1 MiB", |n| set(&ids[0], n - 8));
    ids.iter().for_each(|id| set(id, (512 << 10) - 5).unwrap());
    at_limit(32 << 20, "more than 32 MiB", |n| set(&ids[0], n - 63 * (512 << 10) - 5).and_then(|()| read(1)));
}

#[test]
fn a_held_job() {
    let bench = Bench::start();
    let (master, _inside, _) = (&bench.master, bench.runtime.enter(), bench.accept("m1"));
    let hold = |target: &str, seconds: usize, name| {
        let request = Publish::new(Target::Glob(target.into()), vec![Call::new("test.ping")], Duration::from_secs(5));
        let request = Publish { hold: Some(Holding { within: Duration::from_secs(seconds as u64), name }), ..request };
        publish::send_as(master, Asker::user("me"), request, master.with(|core| core.new_jid()))
    };
    at_limit(30 * 86_400, "at most 30 days", |n| hold("nobody", n, None));
    at_limit(200, "at most 200 bytes", |n| hold("nobody", 60, Some(x(n))));
    at_limit(100, "100 jobs are held for m1", nth(|| hold("m1", 86_400, None)));
}

#[test]
fn enrolment_tokens() {
    let bench = Bench::start();
    let create = |pattern: usize, expires: usize| {
        let kwargs =
            map! { "pattern" => x(pattern - 1) + "*", "expires" => format!("{expires}s"), "master" => "a.example" };
        let call = Call { kwargs, ..Call::new("enroll.create") };
        let (_, outcome) = bench.runtime.block_on(runners::wheel(&bench.master, &Asker::user("me"), &call));
        if outcome.failed { Err(outcome.value.unpack().py_str()) } else { Ok(()) }
    };
    at_limit(255, "1 to 255 bytes", |n| create(n, 86_400));
    at_limit(366 * 86_400, "up to a year", |n| create(1, n));
    let dir = bench.master.config().node.cachedir.join("sylvite/enrolment");
    let one = std::fs::read_dir(&dir).unwrap().next().unwrap().unwrap().path();
    (2..9_999).for_each(|id| std::fs::hard_link(&one, dir.join(format!("{id:016x}"))).unwrap());
    at_limit(10_000, "10000 tokens are in force", |_| create(1, 86_400));
}

#[test]
fn waiting_for_a_silent_region_and_for_runners() {
    let bench = Bench::start();
    let (master, who) = (&bench.master, bench.accept("east"));
    let hello = Hello::new(who.id(), Role::Syndic, Duration::from_secs(10), Default::default());
    bench.runtime.block_on(async {
        let _link = master.with(|core| core.attach(&who, &hello)).map_err(|it| it.why).unwrap();
        tokio::time::pause();
        for (within, seconds) in [(survey::PATIENCE, 5), (Duration::from_secs(60), 60), (Duration::from_secs(61), 60)] {
            let (took, Answer::Keys(report)) = timed(survey::answer(master, Question::WaitingKeys, within)).await
            else {
                panic!("it is no report")
            };
            assert_eq!(took, seconds);
            assert!(report.problems.concat().contains("syndic east did not answer"));
        }
        let _runner = master.is_stopping.subscribe();
        assert_eq!(timed(runners::stop(master)).await.0, 2);
    });
}
