//! Connections as TCP has them: what arrives is whole and in order, but it may be late, or be the last that does.

use std::collections::VecDeque;
use std::time::Duration;

use sylvite_transport::link::{Down, Hello, Role, Session, Side, Terms, Time, Up};

use crate::shape::{self, Shape};
use crate::trace;
use crate::world::{Body, Step, World};

const HEARTBEAT: Duration = Duration::from_secs(2);

/// How long a node waits for its welcome.
const PATIENCE: Duration = Duration::from_secs(4);

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum End {
    Upper,
    Lower,
}

/// The way between a master and one node below it.
pub(crate) struct Hop {
    nodes: [usize; 2],
    /// That of the master in the lower node's list.
    place: usize,
    /// The lower node's connection, while it has one.
    pub link: Option<usize>,
    pub parted_until: Duration,
    pub frozen_until: [Duration; 2],
}

pub(crate) struct Connection {
    hop: usize,
    /// To each end, with when the last of it arrives.
    on_its_way: [(VecDeque<Packet>, Duration); 2],
    is_closed: [bool; 2],
    is_welcomed: bool,
    /// Nothing gets through any more.
    is_severed: bool,
}

enum Packet {
    Hello(Box<Hello>),
    Welcome(Terms),
    Bytes(Vec<u8>),
    Close,
}

impl End {
    pub const BOTH: [Self; 2] = [Self::Upper, Self::Lower];

    fn other(self) -> Self {
        Self::BOTH[1 - self as usize]
    }
}

impl Hop {
    pub fn all(shape: Shape) -> Vec<Self> {
        let above = |(lower, node): (usize, &(_, &'static [usize]))| {
            node.1.iter().enumerate().map(move |(place, upper)| {
                let (link, parted_until, frozen_until) = Default::default();
                Self { nodes: [*upper, lower], place, link, parted_until, frozen_until }
            })
        };
        shape.iter().enumerate().flat_map(above).collect()
    }

    pub fn node(&self, end: End) -> usize {
        self.nodes[end as usize]
    }

    pub fn end_at(&self, node: usize) -> End {
        if self.node(End::Upper) == node { End::Upper } else { End::Lower }
    }
}

impl World {
    pub fn hop_of(&self, link: usize) -> &Hop {
        &self.hops[self.connections[link].hop]
    }

    pub fn dial(&mut self, hop: usize) {
        let (lower, link) = (self.hops[hop].node(End::Lower), self.connections.len());
        if !self.nodes[lower].is_up() || self.hops[hop].link.is_some() {
            return;
        }
        if self.hops[hop].parted_until > self.now || !self.nodes[self.hops[hop].node(End::Upper)].is_up() {
            let at = self.soon(1000);
            return self.plan(at, Step::Dial(hop));
        }
        let role = if matches!(self.nodes[lower].body, Body::Master(..)) { Role::Syndic } else { Role::Minion };
        let mut hello = Hello::new(&self.nodes[lower].id, role, HEARTBEAT, self.clock(lower));
        hello.has_others = self.shape[lower].1.len() > 1;
        let (on_its_way, is_closed) = Default::default();
        self.connections.push(Connection { hop, on_its_way, is_closed, is_welcomed: false, is_severed: false });
        self.hops[hop].link = Some(link);
        self.send(link, End::Upper, Packet::Hello(hello.into()));
        self.plan(self.now + PATIENCE, Step::GiveUp(link));
    }

    pub fn give_up(&mut self, link: usize) {
        if !self.connections[link].is_welcomed {
            self.hang_up(link, End::Lower);
        }
    }

    pub fn send_bytes(&mut self, link: usize, from: usize, bytes: Vec<u8>) {
        let end = self.hop_of(link).end_at(from);
        if !self.connections[link].is_closed[end as usize] {
            self.send(link, end.other(), Packet::Bytes(bytes));
        }
    }

    fn send(&mut self, link: usize, to: End, packet: Packet) {
        let most = if self.random.u8(..30) == 0 { 400 } else { 8 };
        let at = self.soon(most);
        let Connection { on_its_way, is_severed: false, .. } = &mut self.connections[link] else { return };
        let (packets, last) = &mut on_its_way[to as usize];
        packets.push_back(packet);
        *last = at.max(*last);
        let at = *last;
        self.plan(at, Step::Arrive(link, to));
    }

    pub fn arrive(&mut self, link: usize, end: End) {
        let hop = self.hop_of(link);
        let (node, place, thaw) = (hop.node(end), hop.place, hop.frozen_until[end as usize]);
        if thaw > self.now {
            return self.plan(thaw, Step::Arrive(link, end));
        }
        let (now, connection) = (self.clock(node), &mut self.connections[link]);
        let packet = connection.on_its_way[end as usize].0.pop_front();
        let Some(packet) = packet.filter(|_| !connection.is_closed[end as usize]) else { return };
        connection.is_welcomed |= matches!(packet, Packet::Welcome(_));
        let name = self.shape[node].0;
        self.model
            .note(|| describe(&packet, end).map(|it| format!("{name} hears on link {link}: {it}")).unwrap_or_default());
        match (packet, &mut self.nodes[node].body) {
            (Packet::Hello(hello), Body::Master(_, Some(rig))) => {
                let key = shape::key(&hello.id.parse().expect("the id is malformed"));
                match rig.handle_hello(link, &hello, &key, now) {
                    Some(terms) => self.send(link, End::Lower, Packet::Welcome(terms)),
                    None => self.hang_up(link, end),
                }
            }
            (Packet::Welcome(terms), Body::Master(_, Some(rig))) => rig.handle_welcome(link, terms, now),
            (Packet::Welcome(terms), Body::Minion(_, Some(agent))) => agent.handle_welcome(link, place, terms, now),
            (Packet::Bytes(bytes), Body::Master(_, Some(rig))) => rig.handle_input(link, &bytes, now),
            (Packet::Bytes(bytes), Body::Minion(_, Some(agent))) => {
                agent.handle_input(link, &bytes, now, &mut self.model)
            }
            (_, body) => {
                match body {
                    Body::Master(_, Some(rig)) => rig.close(link),
                    Body::Minion(_, Some(agent)) => agent.close(link, now),
                    _ => {}
                }
                self.hang_up(link, end);
            }
        }
    }

    /// This end has let go of the connection.
    pub fn hang_up(&mut self, link: usize, end: End) {
        if std::mem::replace(&mut self.connections[link].is_closed[end as usize], true) {
            return;
        }
        let (hop, name) = (self.connections[link].hop, self.shape[self.hop_of(link).node(end)].0);
        self.model.note(|| format!("{name} closes link {link}"));
        self.send(link, end.other(), Packet::Close);
        if end == End::Lower {
            self.hops[hop].link = None;
            let at = self.soon(500);
            self.plan(at, Step::Dial(hop));
        }
    }

    /// Loses all that is on its way. Each end may learn of it at once, or only by the silence.
    pub fn sever(&mut self, link: usize, is_noticed: [bool; 2]) {
        self.connections[link].on_its_way.iter_mut().for_each(|way| way.0.clear());
        for end in End::BOTH.into_iter().filter(|end| is_noticed[*end as usize]) {
            self.send(link, end, Packet::Close);
        }
        self.connections[link].is_severed = true;
    }

    /// Without power, nothing tells the other ends.
    pub fn drop_links(&mut self, node: usize, has_power: bool) {
        for link in 0..self.connections.len() {
            if self.hop_of(link).nodes.contains(&node) {
                if !has_power {
                    self.sever(link, [false; 2]);
                }
                self.hang_up(link, self.hop_of(link).end_at(node));
            }
        }
    }
}

/// For a trace, which leaves out heartbeats.
fn describe(packet: &Packet, end: End) -> Option<String> {
    let bytes = match packet {
        Packet::Hello(hello) => return Some(format!("hello from {}", hello.id)),
        Packet::Welcome(_) | Packet::Close => return None,
        Packet::Bytes(bytes) => bytes,
    };
    let (_, terms) = Hello::new(&"any".parse().ok()?, Role::Minion, HEARTBEAT, Time::default()).negotiate().ok()?;
    let mut session = Session::new(terms, Side::Lower, Time::default());
    session.handle_input(bytes, Time::default()).ok()?;
    let said: Vec<String> = match end {
        End::Upper => {
            std::iter::from_fn(|| session.poll_message::<Up>().ok()?).map(|it| trace::said_up(&it.0)).collect()
        }
        End::Lower => std::iter::from_fn(|| session.poll_message::<Down>().ok()?)
            .map(|it| trace::said_down(&it.0, &it.1))
            .collect(),
    };
    (!said.is_empty()).then(|| said.join("; "))
}
