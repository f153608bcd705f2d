use std::collections::{BTreeSet, VecDeque};

use super::*;

const LEASE: Duration = Duration::from_secs(6);
const TICK: Duration = Duration::from_millis(250);

fn id(text: &str) -> MinionId {
    text.parse().unwrap()
}

enum Message {
    Assign(Assignment),
    Lease(u64, Duration),
}

#[derive(Clone, Copy, PartialEq)]
enum Health {
    Well,
    Dead,
    Frozen,
    CutOff,
    /// Its messages wait in a buffer.
    Slow,
}

/// A proxy as the protocol has it behave. It starts and stops its devices a tick after it should.
struct Member {
    id: MinionId,
    process: Epoch,
    health: Health,
    /// Its devices have jobs that go on for as long as they may.
    is_busy: bool,
    holding: Holding,
    running: BTreeSet<MinionId>,
    up: VecDeque<(Renewal, Duration)>,
    down: VecDeque<Message>,
}

struct World {
    pool: Pool,
    members: Vec<Member>,
    devices: Vec<MinionId>,
    now: Duration,
    processes: u64,
}

impl World {
    fn new(devices: usize) -> Self {
        let member = |name| Member {
            id: id(name),
            process: Epoch(0),
            health: Health::Well,
            is_busy: false,
            holding: Holding::default(),
            running: BTreeSet::new(),
            up: VecDeque::new(),
            down: VecDeque::new(),
        };
        let (devices, members) = ((0..devices).map(|it| id(&format!("d{it}"))).collect(), ["a", "b", "c"].map(member));
        let mut world =
            Self { pool: Pool::new(&[], true, LEASE, TICK), members: members.into(), devices, now: TICK, processes: 0 };
        world.restart_master();
        world
    }

    fn restart_master(&mut self) {
        self.pool = Pool::new(&["a", "b", "c"].map(id), true, LEASE, self.now);
        self.pool.set_devices(
            self.devices.iter().map(|id| Wanted { id: id.clone(), proxies: Vec::new(), revision: 0 }).collect(),
        );
        (0..3).for_each(|index| self.cut(index));
    }

    fn cut(&mut self, index: usize) {
        let member = &mut self.members[index];
        member.up.clear();
        member.down.clear();
        member.holding.handle_new_link();
        self.pool.handle_disconnect(&member.id);
    }

    fn set(&mut self, index: usize, health: Health) {
        if matches!(health, Health::Dead | Health::CutOff) {
            self.cut(index);
        }
        let member = &mut self.members[index];
        if health == Health::Dead {
            self.processes += 1;
            (member.process, member.holding, member.running) =
                (Epoch(self.processes), Holding::default(), BTreeSet::new());
        }
        member.health = health;
    }

    fn tick(&mut self) {
        self.now += TICK;
        for index in 0..3 {
            self.members[index].step(self.now);
            while self.members[index].health == Health::Well
                && let Some((renewal, asked)) = self.members[index].up.pop_front()
            {
                assert!(self.pool.handle_renewal(&self.members[index].id, renewal, self.now));
                self.tell();
                let version = self.pool.version(&self.members[index].id);
                self.members[index].down.push_back(Message::Lease(version, asked + LEASE));
            }
        }
        self.tell();
        assert!(self.devices.iter().all(|device| self.writers(device).len() <= 1), "two writers at {:?}", self.now);
    }

    fn tell(&mut self) {
        for (to, assignment) in self.pool.poll_moves(self.now).assignments {
            self.members.iter_mut().find(|it| it.id == to).unwrap().down.push_back(Message::Assign(assignment));
        }
    }

    fn writers(&self, device: &MinionId) -> Vec<&str> {
        let writes = |it: &&Member| it.running.contains(device) && it.holding.may_write(device, self.now);
        self.members.iter().filter(writes).map(|it| it.id.as_str()).collect()
    }

    /// Returns each device's writer after that many seconds.
    fn run(&mut self, seconds: u32) -> Vec<String> {
        (0..seconds * 4).for_each(|_| self.tick());
        self.devices.iter().map(|device| self.writers(device).concat()).collect()
    }
}

impl Member {
    fn step(&mut self, now: Duration) {
        if matches!(self.health, Health::Dead | Health::Frozen) {
            return;
        }
        let wanted = self.holding.assigned().filter(|id| self.holding.revision(id, now).is_some());
        let mut running: BTreeSet<MinionId> = wanted.cloned().collect();
        running.extend(self.running.iter().filter(|id| self.is_busy && self.holding.may_write(id, now)).cloned());
        std::mem::replace(&mut self.running, running)
            .difference(&self.running)
            .for_each(|id| _ = self.holding.handle_stopped(id));
        while self.health == Health::Well
            && let Some(message) = self.down.pop_front()
        {
            match message {
                Message::Assign(assignment) => {
                    self.holding.handle_assignment(assignment, |id| self.running.contains(id))
                }
                Message::Lease(version, until) => self.holding.handle_lease(version, until, now),
            }
        }
        if self.health != Health::CutOff {
            self.up.push_back((self.holding.renewal(self.process), now));
        }
    }
}

fn share(writers: &[String], of: &str) -> usize {
    writers.iter().filter(|it| *it == of).count()
}

#[test]
fn the_others_take_over_and_only_a_third_moves_when_one_joins() {
    for fault in [Health::Dead, Health::Frozen, Health::CutOff] {
        let mut world = World::new(600);
        let three = world.run(2);
        assert!(["a", "b", "c"].iter().all(|it| (160..240).contains(&share(&three, it))));

        world.set(2, fault);
        assert_eq!(share(&world.run(5), "a"), share(&three, "a"), "its lease is still running");
        let two = world.run(3);
        assert_eq!(share(&two, "a") + share(&two, "b"), 600);
        assert!(three.iter().zip(&two).all(|(before, after)| before == after || before == "c"));

        world.set(2, Health::Well);
        assert_eq!(world.run(3), three);
    }
}

#[test]
fn no_schedule_of_faults_gives_two_writers() {
    for seed in 0..300 {
        let (mut rng, mut world) = (fastrand::Rng::with_seed(seed), World::new(6));
        for _ in 0..25 {
            let healths = [Health::Well, Health::Well, Health::Dead, Health::Frozen, Health::CutOff, Health::Slow];
            match rng.u8(..10) {
                0 => world.restart_master(),
                1 | 2 => world.members[rng.usize(..3)].is_busy ^= true,
                _ => world.set(rng.usize(..3), rng.choice(healths).unwrap()),
            }
            (0..rng.choice([1, 2, 5, 23, 27]).unwrap()).for_each(|_| world.tick());
        }
        world.members.iter_mut().for_each(|member| (member.health, member.is_busy) = (Health::Well, false));
        assert!(world.run(10).iter().all(|writer| writer.len() == 1), "seed {seed}");
    }
}

#[test]
fn a_device_stays_with_the_proxies_that_reach_it_and_is_freed_at_once_by_one_that_leaves() {
    let mut pool = Pool::new(&[id("a"), id("b")], true, LEASE, Duration::ZERO);
    let port = |revision| Wanted { id: id("port"), proxies: vec![id("b")], revision };
    pool.set_devices(vec![port(1)]);
    let (now, renewal) = (LEASE * 2, Renewal { process: Epoch(1), applied: 0, draining: Vec::new(), leaving: false });
    pool.handle_renewal(&id("a"), renewal.clone(), now);
    assert_eq!((pool.poll_moves(now).assignments[0].1.devices.len(), pool.holder(&id("port"))), (0, None));
    pool.handle_renewal(&id("b"), renewal.clone(), now);
    assert_eq!(
        pool.poll_moves(now).assignments,
        [(id("b"), Assignment { version: 1, devices: vec![(id("port"), 1)] })]
    );

    pool.set_devices(vec![port(2)]);
    assert_eq!(
        pool.poll_moves(now).assignments,
        [(id("b"), Assignment { version: 2, devices: vec![(id("port"), 2)] })]
    );
    assert!(!pool.handle_renewal(&id("b"), Renewal { leaving: true, ..renewal }, now));
    assert_eq!((pool.poll_moves(now).freed, pool.holder(&id("port"))), (vec![id("port")], None));
}

#[test]
fn a_device_that_is_busy_moves_when_its_jobs_have_ended() {
    let mut world = World::new(30);
    world.set(2, Health::Dead);
    let two = world.run(8);
    world.members[0].is_busy = true;
    world.set(2, Health::Well);
    let meanwhile = world.run(30);
    assert_eq!(share(&meanwhile, "a"), share(&two, "a"));
    assert!(share(&meanwhile, "b") < share(&two, "b") && !meanwhile.contains(&String::new()));
    world.members[0].is_busy = false;
    assert!(share(&world.run(2), "c") > share(&meanwhile, "c"));
}
