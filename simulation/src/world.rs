//! The nodes, the clock, and the agenda of what happens next.

use std::collections::BTreeMap;
use std::time::Duration;

use sylvite_common::MinionId;
use sylvite_common::id::Epoch;
use sylvite_master::simulation::{Act, Rig};
use sylvite_store::Memory;
use sylvite_transport::link::Time;

use crate::faults::Deed;
use crate::minion::{Agent, Files};
use crate::model::{Model, Promise};
use crate::network::{Connection, End, Hop};
use crate::shape::{self, Shape};
use crate::{Report, Sabotage};

/// Jobs and faults come until then.
pub(crate) const STORM: Duration = Duration::from_secs(12);

/// By then every fault has ended, and the tree has had the time to make up for them.
const END: Duration = Duration::from_secs(50);

/// A schedule with more steps is going round in circles.
const MAX_STEPS: usize = 200_000;

pub(crate) struct World {
    pub now: Duration,
    pub random: fastrand::Rng,
    pub shape: Shape,
    pub nodes: Vec<Node>,
    pub hops: Vec<Hop>,
    pub connections: Vec<Connection>,
    pub model: Model,
    sabotage: Option<Sabotage>,
    agenda: BTreeMap<(Duration, u64), Step>,
    planned: u64,
}

pub(crate) struct Node {
    pub id: MinionId,
    pub body: Body,
    /// What its clock read when the schedule began.
    pub uptime: Duration,
    pub paused_until: Duration,
    /// It dies as soon as its disk commits in the middle of its work, before it has sent what it was about to.
    pub is_doomed: bool,
    wake_at: Option<Duration>,
}

/// What outlasts a crash, and the process while there is one.
pub(crate) enum Body {
    Master(Memory, Option<Box<Rig>>),
    Minion(Files, Option<Box<Agent>>),
}

pub(crate) enum Step {
    Start(usize),
    Wake(usize),
    Dial(usize),
    /// The oldest of what is on its way to this end of a connection.
    Arrive(usize, End),
    GiveUp(usize),
    Do(usize, Deed),
}

impl Node {
    pub fn is_up(&self) -> bool {
        matches!(self.body, Body::Master(_, Some(_)) | Body::Minion(_, Some(_)))
    }
}

impl World {
    pub fn new(seed: u64, sabotage: Option<Sabotage>, with_trace: bool) -> Self {
        let mut random = fastrand::Rng::with_seed(!seed);
        let shape = if seed % 4 == 3 { shape::TWINS } else { shape::TIERS };
        let node = |&(name, _): &(&str, _)| Node {
            id: name.parse().expect("the id is malformed"),
            body: match shape::is_minion(name) {
                true => Body::Minion(Files::default(), None),
                false => Body::Master(Memory::new(Epoch(random.u64(..))), None),
            },
            uptime: Duration::from_secs(random.u64(..100_000_000)),
            paused_until: Duration::ZERO,
            is_doomed: false,
            wake_at: None,
        };
        let nodes = shape.iter().map(node).collect();
        let (hops, model) = (Hop::all(shape), Model::new(seed, with_trace));
        let (now, connections, agenda, planned) = Default::default();
        Self { now, random, shape, nodes, hops, connections, model, sabotage, agenda, planned }
    }

    pub fn run(mut self) -> Report {
        (0..self.nodes.len()).for_each(|node| self.plan(Duration::ZERO, Step::Start(node)));
        self.plan_deeds();
        for _ in 0..MAX_STEPS {
            let Some(((at, _), step)) = self.agenda.pop_first().filter(|it| it.0.0 < END) else {
                self.audit();
                return self.model.report;
            };
            (self.now, self.model.now) = (at, at);
            self.take(step);
        }
        self.model.breach(Promise::NoSilence, "the tree does not come to rest".into());
        self.model.report
    }

    pub fn plan(&mut self, at: Duration, step: Step) {
        self.planned += 1;
        self.agenda.insert((at, self.planned), step);
    }

    /// A time from now, of up to so many milliseconds.
    pub fn soon(&mut self, millis: u64) -> Duration {
        self.now + Duration::from_micros(self.random.u64(1..=millis * 1000))
    }

    pub fn clock(&self, node: usize) -> Time {
        Time::default() + self.nodes[node].uptime + self.now
    }

    fn take(&mut self, step: Step) {
        let node = match step {
            Step::Start(node) | Step::Wake(node) | Step::Do(node, _) => node,
            Step::Dial(hop) => self.hops[hop].node(End::Lower),
            Step::Arrive(link, end) => self.hop_of(link).node(end),
            Step::GiveUp(link) => self.hop_of(link).node(End::Lower),
        };
        if self.nodes[node].paused_until > self.now {
            if matches!(step, Step::Wake(_)) {
                self.nodes[node].wake_at = Some(self.nodes[node].paused_until);
            }
            return self.plan(self.nodes[node].paused_until, step);
        }
        let is_armed = self.arm(node);
        let acts = match step {
            Step::Wake(_) if self.nodes[node].wake_at.take_if(|at| *at == self.now).is_some() => self.work(node),
            Step::Wake(_) => Vec::new(),
            other => {
                self.handle(other);
                let at = self.soon(1);
                self.wake(node, at);
                Vec::new()
            }
        };
        let has_committed = matches!(&self.nodes[node].body, Body::Master(_, Some(rig)) if is_armed && !rig.journal().commit_after(None));
        if has_committed && self.nodes[node].is_doomed {
            self.model.count("kills just after a commit");
            return self.crash(node, false);
        }
        acts.into_iter().for_each(|act| self.carry_out(node, act));
    }

    /// Has a master's disk commit somewhere within the coming step, now and then.
    fn arm(&mut self, node: usize) -> bool {
        let Node { body: Body::Master(_, Some(rig)), is_doomed, .. } = &self.nodes[node] else { return false };
        let is_armed = (*is_doomed && self.now < STORM) || (!is_doomed && self.random.u8(..16) == 0);
        rig.journal().commit_after(is_armed.then(|| self.random.u32(1..4)));
        is_armed
    }

    fn handle(&mut self, step: Step) {
        match step {
            Step::Start(node) => self.start(node),
            Step::Dial(hop) => self.dial(hop),
            Step::Arrive(link, end) => self.arrive(link, end),
            Step::GiveUp(link) => self.give_up(link),
            Step::Do(node, deed) => self.do_deed(node, deed),
            Step::Wake(_) => {}
        }
    }

    fn start(&mut self, node: usize) {
        let (seed, now, id) = (self.random.u64(..), self.clock(node), self.nodes[node].id.clone());
        let below = self.hops.iter().filter(|hop| hop.node(End::Upper) == node);
        let keys = Vec::from_iter(
            below.map(|hop| &self.nodes[hop.node(End::Lower)].id).map(|id| (id.clone(), shape::key(id))),
        );
        self.model.note(|| format!("{id} starts"));
        match &mut self.nodes[node].body {
            Body::Master(disk, rig) => {
                disk.set_full(false);
                let started = Rig::start(shape::config(self.shape, node), disk, keys.into_iter(), seed, self.sabotage);
                *rig = Some(started.expect("a master cannot start").into());
            }
            Body::Minion(files, agent) => {
                let masters = self.shape[node].1.len();
                *agent = Some(Agent::start(id, std::mem::take(files), masters, seed, self.sabotage, now).into());
            }
        }
        for hop in 0..self.hops.len() {
            if self.hops[hop].node(End::Lower) == node {
                let at = self.soon(50);
                self.plan(at, Step::Dial(hop));
            }
        }
    }

    fn work(&mut self, node: usize) -> Vec<Act> {
        let now = self.clock(node);
        let (acts, next) = match &mut self.nodes[node].body {
            Body::Master(_, Some(rig)) => (rig.work(now), rig.poll_timeout(now)),
            Body::Minion(_, Some(agent)) => (agent.work(now, &mut self.model), agent.poll_timeout()),
            _ => return Vec::new(),
        };
        if let Some(next) = next {
            let at = self.soon(1).max(self.now + next.since(now));
            self.wake(node, at);
        }
        acts
    }

    fn wake(&mut self, node: usize, at: Duration) {
        if self.nodes[node].wake_at.is_none_or(|planned| at < planned) {
            self.nodes[node].wake_at = Some(at);
            self.plan(at, Step::Wake(node));
        }
    }

    fn carry_out(&mut self, node: usize, act: Act) {
        match act {
            Act::Send(link, bytes) => self.send_bytes(link, node, bytes),
            Act::Close(link) => self.hang_up(link, self.hop_of(link).end_at(node)),
            Act::Tell(jid, progress) => self.model.handle_progress(&jid, progress),
            Act::Cancelled(jid, ids) => self.model.handle_cancelled(&jid, ids),
        }
    }
}
