//! What a schedule does to the tree: jobs, events and faults.

use std::time::Duration;

use sylvite_common::job::{Call, Hold, Job};
use sylvite_common::target::Target;
use sylvite_common::{Jid, MinionId};

use crate::network::End;
use crate::world::{Body, STORM, Step, World};
use crate::{shape, trace};

/// The longest that a fault lasts, in milliseconds. It is more than three heartbeats.
const LONGEST: u64 = 8000;

/// By then every master has every minion on its disk. A region that forgets one that it has named is a known limit.
const SETTLING: u64 = 3000;

/// A job that is held for this long outlasts the schedule, and so has to be delivered.
pub(crate) const FOR_GOOD: Duration = Duration::from_secs(3600);

/// Each is done to a node, or to its link above.
pub(crate) enum Deed {
    Publish {
        is_held: bool,
    },
    Cancel(Jid, Vec<MinionId>),
    Event,
    Kill,
    /// Like a kill, but the other ends are not told, and a minion loses what it had not synced.
    PowerCut,
    Doom,
    Pause,
    FillDisk,
    FreeDisk,
    Cut,
    Partition,
    Freeze,
}

impl World {
    /// They come in bursts, since most that can go wrong takes several things at once.
    pub fn plan_deeds(&mut self) {
        let (masters, all) = (self.shape.iter().filter(|it| !shape::is_minion(it.0)).count(), self.shape.len());
        let (held_share, most_faults) = (self.random.u8(..4), self.random.usize(1..5));
        for _ in 0..self.random.usize(2..7) {
            let start = Duration::from_millis(self.random.u64(SETTLING..STORM.as_millis() as u64 - 2000));
            let width = [20, 200, 2000][self.random.usize(..3)];
            let mut deeds = Vec::new();
            for _ in 0..self.random.usize(1..4) {
                let node = if self.random.u8(..4) == 0 { self.random.usize(..masters) } else { 0 };
                deeds.push((node, Deed::Publish { is_held: self.random.u8(..4) < held_share }));
            }
            deeds.extend((0..self.random.usize(..4)).map(|_| (self.random.usize(masters..all), Deed::Event)));
            for _ in 0..self.random.usize(..=most_faults) {
                let (any, master, lower) =
                    (self.random.usize(..all), self.random.usize(..masters), self.random.usize(1..all));
                deeds.push(match self.random.u8(..12) {
                    0 => (any, Deed::Kill),
                    1 | 2 => (master, Deed::Kill),
                    3 => (any, Deed::PowerCut),
                    4 => (master, Deed::Doom),
                    5 => (any, Deed::Pause),
                    6 => (master, Deed::FillDisk),
                    7 | 8 => (lower, Deed::Cut),
                    9 => (lower, Deed::Partition),
                    _ => (lower, Deed::Freeze),
                });
            }
            for (node, deed) in deeds {
                let at = start + self.soon(width);
                self.plan(at, Step::Do(node, deed));
            }
        }
    }

    pub fn do_deed(&mut self, node: usize, deed: Deed) {
        let (now, until) = (self.clock(node), self.end_of_fault());
        match (deed, &mut self.nodes[node].body) {
            (Deed::Publish { is_held }, _) => self.publish(node, is_held),
            (Deed::Cancel(jid, ids), Body::Master(_, Some(rig))) => {
                self.model.handle_cancel(&jid);
                rig.cancel(&jid, &ids);
            }
            (Deed::Event, Body::Minion(_, Some(agent))) => agent.post(now, &mut self.model),
            (Deed::Kill, _) => self.crash(node, false),
            (Deed::PowerCut, _) => self.crash(node, true),
            (Deed::Doom, _) => self.nodes[node].is_doomed = true,
            (Deed::Pause, _) if self.now < STORM => {
                self.nodes[node].paused_until = until;
                self.record(node, "pauses", until);
            }
            (Deed::FillDisk, Body::Master(disk, _)) => {
                disk.set_full(true);
                self.plan(until, Step::Do(node, Deed::FreeDisk));
                self.record(node, "full disks", until);
            }
            (Deed::FreeDisk, Body::Master(disk, _)) => disk.set_full(false),
            (deed @ (Deed::Cut | Deed::Partition | Deed::Freeze), _) => self.harm_link(node, &deed, until),
            _ => {}
        }
    }

    fn end_of_fault(&mut self) -> Duration {
        let most = [100, 1500, LONGEST][self.random.usize(..3)];
        self.soon(most)
    }

    fn record(&mut self, node: usize, kind: &'static str, until: Duration) {
        self.model.count(kind);
        self.model.note(|| format!("FAULT at {} ({kind}) until {until:?}", self.shape[node].0));
    }

    pub fn crash(&mut self, node: usize, loses_power: bool) {
        match &mut self.nodes[node].body {
            Body::Master(_, rig @ Some(_)) => {
                *rig = None;
                self.model.handle_master_lost(node);
            }
            Body::Minion(files, agent @ Some(_)) => {
                *files = agent.take().map(|it| it.crash(loses_power, &mut self.model)).unwrap_or_default();
                if loses_power {
                    self.nodes[node].uptime = Duration::from_secs(self.random.u64(..100_000_000));
                }
            }
            _ => return,
        }
        let until = self.end_of_fault();
        self.nodes[node].is_doomed = false;
        self.record(node, if loses_power { "power cuts" } else { "kills" }, until);
        self.drop_links(node, !loses_power);
        self.plan(until, Step::Start(node));
    }

    fn harm_link(&mut self, node: usize, deed: &Deed, until: Duration) {
        let above = (0..self.hops.len()).filter(|hop| self.hops[*hop].node(End::Lower) == node);
        let Some(hop) = self.random.choice(Vec::from_iter(above)) else { return };
        if let Deed::Freeze = deed {
            let ends = [&End::BOTH[..], &[End::Upper], &[End::Lower]][self.random.usize(..3)];
            ends.iter().for_each(|end| self.hops[hop].frozen_until[*end as usize] = until);
            return self.record(node, "frozen links", until);
        }
        let is_partition = matches!(deed, Deed::Partition);
        if is_partition {
            self.hops[hop].parted_until = until;
        }
        let is_noticed = [self.random.bool(), self.random.bool()];
        self.hops[hop].link.into_iter().for_each(|link| self.sever(link, is_noticed));
        self.record(node, if is_partition { "partitions" } else { "cut links" }, until);
    }

    fn publish(&mut self, node: usize, is_held: bool) {
        let minions =
            Vec::from_iter(self.nodes.iter().map(|it| it.id.clone()).filter(|id| shape::is_minion(id.as_str())));
        let count = self.random.usize(1..3);
        let target = match self.random.u8(..4) {
            0 => Target::Glob("*".into()),
            1 => Target::Glob("web*".into()),
            _ => Target::list_of(&self.random.choose_multiple(minions.iter().cloned(), count)),
        };
        let suffix = if node == 0 { String::new() } else { format!("_{}", self.shape[node].0) };
        let jid: Jid = format!("{:020}{suffix}", self.model.jobs.len()).parse().expect("the jid is malformed");
        let mut job = Job::new(jid.clone(), target, vec![Call::new("cmd.run")], "root");
        let timeout = Duration::from_millis([100, 1000, 5000][self.random.usize(..3)]);
        let mut within = timeout;
        if is_held {
            job.hold = Some(Box::new(Hold { timeout, name: (self.random.u8(..4) == 0).then(|| "name".into()) }));
            within = if self.random.u8(..3) > 0 { FOR_GOOD } else { self.soon(LONGEST) - self.now };
        }
        let now = self.clock(node);
        let Body::Master(_, Some(rig)) = &mut self.nodes[node].body else { return };
        let expected = rig.publish(job.clone(), now + within, now);
        self.model.note(|| {
            format!(
                "{} sends {} to {expected:?} within {within:?}, {:?}",
                self.shape[node].0,
                trace::job(&jid),
                job.hold
            )
        });
        self.model.handle_publish(node, job, within, expected);
        if is_held && self.random.u8(..4) == 0 {
            let at = self.end_of_fault();
            self.plan(at, Step::Do(node, Deed::Cancel(jid, minions)));
        }
    }
}
