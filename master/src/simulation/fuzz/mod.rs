//! Whatever minions and syndics say, in any order, a master believes each only about its own, and closes its jobs.

mod script;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use script::{Line, PEERS};
use sylvite_common::config::MasterConfig;
use sylvite_common::entry::Entry;
use sylvite_common::id::Epoch;
use sylvite_common::{Jid, MinionId};
use sylvite_fuzz::Fuzz;
use sylvite_store::Memory;
use sylvite_transport::keys::PublicKey;
use sylvite_transport::link::{Hello, Role, Session, Side, Time};

use super::{Act, Rig, transmit};

const CONFIG: &str = "link: required\norder_masters: True
syndics: {east: {minions: '*', region: r}, twin: {minions: '*', region: r}, west: {minions: 'w*'}}";

struct World {
    config: Arc<MasterConfig>,
    disk: Memory,
    rig: Rig,
    /// The far end of each open link, by its peer's place in `PEERS`.
    links: BTreeMap<usize, Session>,
    published: BTreeSet<Jid>,
    now: Time,
}

/// It has the form of an RSA key, and is only ever compared.
fn key(peer: usize) -> PublicKey {
    let start = b"\x30\x13\x30\x0d\x06\x09\x2a\x86\x48\x86\xf7\x0d\x01\x01\x01\x05\x00\x03\x02\0";
    PublicKey::from_der(&[&start[..], &[peer as u8]].concat()).unwrap()
}

fn start(config: &Arc<MasterConfig>, disk: &Memory) -> Rig {
    let keys = PEERS.iter().enumerate().map(|(at, id)| (id.parse().unwrap(), key(at)));
    Rig::start(config.clone(), disk, keys, 1, None).unwrap()
}

impl World {
    fn new(config: &Arc<MasterConfig>) -> Self {
        let (disk, (links, published)) = (Memory::new(Epoch(1)), Default::default());
        Self { config: config.clone(), rig: start(config, &disk), disk, links, published, now: Time::now() }
    }

    fn take(&mut self, line: &Line) {
        match line.verb {
            "publish" | "hold" if self.published.insert(line.jid()) => {
                _ = self.rig.publish(line.job(), self.now + Duration::from_secs(20), self.now);
            }
            "cancel" => self.rig.cancel(&line.jid(), &line.ids()),
            "wait" => self.now = self.now + Duration::from_secs(7),
            "crash" => (self.rig, self.links) = (start(&self.config, &self.disk), BTreeMap::new()),
            "close" => self.rig.close(line.peer),
            "hello" => self.connect(line),
            _ => self.say(line),
        }
        self.work();
    }

    fn connect(&mut self, line: &Line) {
        self.rig.close(line.peer);
        self.work();
        let id: MinionId = PEERS[line.peer].parse().unwrap();
        let usual = if line.peer < 2 { Role::Minion } else { Role::Syndic };
        let roles = [("minion", Role::Minion), ("syndic", Role::Syndic), ("caller", Role::Caller)];
        let role = roles.into_iter().find(|it| line.has(it.0)).map_or(usual, |it| it.1);
        let hello =
            Hello { has_others: line.has("others"), ..Hello::new(&id, role, Duration::from_secs(60), self.now) };
        let terms = self.rig.handle_hello(line.peer, &hello, &key(line.peer), self.now);
        self.links.extend(terms.map(|terms| (line.peer, Session::new(terms, Side::Lower, self.now))));
    }

    fn say(&mut self, line: &Line) {
        if !self.links.contains_key(&line.peer) {
            self.connect(line);
        }
        let (Some(session), Some(message)) = (self.links.get_mut(&line.peer), line.message()) else { return };
        let mut acts = Vec::new();
        _ = session.send(&message).and_then(|()| transmit(line.peer, session, self.now, &mut acts));
        for act in acts {
            if let Act::Send(link, bytes) = act {
                self.rig.handle_input(link, &bytes, self.now);
            }
        }
    }

    fn work(&mut self) {
        self.rig.journal().commit_by_hand();
        for act in self.rig.work(self.now) {
            if let Act::Close(link) = act {
                self.links.remove(&link);
            }
        }
    }

    /// Returns whether any return was kept.
    fn finish(mut self) -> bool {
        (0..PEERS.len()).for_each(|link| self.rig.close(link));
        for _ in 0..40 {
            self.now = self.now + Duration::from_secs(3600);
            self.work();
        }
        assert_eq!(self.rig.open_jids(), [], "jobs stay open");
        start(&self.config, &self.disk);
        let mut returned = BTreeSet::new();
        for record in self.disk.records().unwrap() {
            match record.entry {
                Entry::Returns { jid, returns } => returns.into_iter().for_each(|it| {
                    check_sender(&it.outcomes[0].value.unpack().py_str(), &it.id);
                    assert!(returned.insert((jid.clone(), it.id)), "a return is kept twice");
                }),
                Entry::Event { event, minion, .. } => match (event.data.unpack().get("sender"), minion) {
                    (Some(sender), Some(id)) => check_sender(&sender.py_str(), &id),
                    (Some(sender), None) => assert!(event.tag.starts_with(&format!("syndic/{}/", sender.py_str()))),
                    (None, _) => {}
                },
                _ => {}
            }
        }
        !returned.is_empty()
    }
}

fn check_sender(sender: &str, id: &MinionId) {
    let is_its_own = sender == id.as_str() || (sender == "west" && id.as_str().starts_with('w'));
    assert!(is_its_own || ["east", "twin"].contains(&sender), "{sender} has spoken for {id}");
}

#[test]
fn messages_from_below() {
    let (config, _dir) = crate::limits::config(CONFIG);
    Fuzz::new([script::SEED]).grammar(script::write).cases(400).text(move |text| {
        let mut world = World::new(&config);
        text.lines().take(100).filter_map(Line::read).for_each(|line| world.take(&line));
        world.finish()
    });
}
