//! A master of the test's own, and nodes that speak Salt's wire to it and say whatever a test likes.

use std::cell::Cell;

use sylvite_common::config::{MinionConfig, Transport};
use sylvite_common::{Map, Value as Load, map};
use sylvite_transport::classic::request::BAD_LOAD;
use sylvite_transport::classic::{Channel, ClassicError, Reader, Requester, Subscriber, text_of};
use sylvite_transport::keys::{KeyPair, KeyPool, Trust};
use tokio::runtime::{Builder, Runtime};

use crate::support::*;

pub const BOTH: [Transport; 2] = [Transport::ZeroMq, Transport::Tcp];
pub const JID: &str = "20260102030405060708";

pub struct Site {
    pub top: Rc<Node>,
    transport: Transport,
    pub fleet: Fleet,
    keys: KeyPool,
    keys_taken: Cell<usize>,
    runtime: Runtime,
}

/// A minion that the master counts as connected.
pub struct Member<'a> {
    site: &'a Site,
    pub channel: Channel,
    subscriber: Subscriber,
    reader: Reader,
}

impl Site {
    pub fn start(transport: Transport, options: &str) -> Self {
        let (fleet, runtime) = (Fleet::sylvite(), Builder::new_current_thread().enable_all().build().unwrap());
        let top = fleet.master("top", &format!("{}{options}", option(transport)));
        // It answers only when all its ports are open.
        wait_until("the master to answer", || top.run("salt-run jobs.list_jobs").code == 0);
        wait_until("the request port", || std::net::TcpStream::connect(loopback(top.ports().ret)).is_ok());
        let keys = KeyPool::load_or_create(&fleet.root.join("keys"), 100).unwrap();
        Self { top, transport, fleet, keys, keys_taken: Cell::new(0), runtime }
    }

    pub fn new_key(&self) -> KeyPair {
        self.keys.key(self.keys_taken.replace(self.keys_taken.get() + 1)).unwrap()
    }

    /// A real minion that speaks only Salt's wire, and answers.
    pub fn minion(&self, id: &str) -> Rc<Node> {
        self.minion_as(id, id)
    }

    pub fn minion_as(&self, folder: &str, id: &str) -> Rc<Node> {
        let minion = self.fleet.minion(folder, &self.top, &format!("id: {id}\nlink: off\n{}", option(self.transport)));
        self.top.wait_for_minions(&[id]);
        minion
    }

    pub fn join(&self, id: &str) -> Member<'_> {
        let node = self.fleet.node(id);
        self.fleet.configure_minion(&node, &self.top, "link: off");
        let upstream = MinionConfig::load(&node.root.join("conf"), || id.into()).unwrap().config.upstream;
        let (trust, key, requester) = (Trust::new(&node.root, "master.pub", &upstream), self.new_key(), self.connect());
        let (id, config) = (id.parse().unwrap(), upstream.classic.as_ref().unwrap());
        let mut channel = self.wait(Channel::open(requester, &id, &key, &trust, config)).unwrap();
        let subscriber = self.wait(channel.subscribe(&upstream, false)).unwrap();
        self.wait(channel.pillar(map! { "id" => &id }.into(), Default::default())).unwrap();
        let mut member = Member { site: self, reader: channel.reader(), channel, subscriber };
        member.ask(map! { "cmd" => "_minion_event", "tag" => "minion_start" });
        member
    }

    pub fn connect(&self) -> Requester {
        let socket = self.wait(tokio::net::TcpStream::connect(loopback(self.top.ports().ret))).unwrap();
        self.wait(Requester::open(socket, self.transport)).unwrap()
    }

    /// On a connection of its own.
    #[track_caller]
    pub fn exchange(&self, envelope: impl Into<Load>) -> Load {
        let mut requester = self.connect();
        self.wait(requester.exchange(envelope.into(), PATIENCE)).unwrap()
    }

    /// Whether it gets the reply that every refusal gets.
    #[track_caller]
    pub fn refuses(&self, envelope: impl Into<Load>) -> bool {
        self.exchange(envelope) == BAD_LOAD.into()
    }

    #[track_caller]
    pub fn wait<T>(&self, work: impl Future<Output = T>) -> T {
        self.runtime.block_on(async { tokio::time::timeout(PATIENCE, work).await }).expect("the master is silent")
    }
}

impl Member<'_> {
    #[track_caller]
    pub fn ask(&mut self, load: Map) -> Load {
        self.site.wait(self.channel.request(load)).unwrap()
    }

    /// The envelope of a request.
    pub fn seal(&self, load: Map) -> Map {
        self.channel.seal(load).unwrap().0.into_map().unwrap()
    }

    /// The next `test.echo`, which passes over the master's own questions.
    #[track_caller]
    pub fn next_job(&mut self) -> Result<Load, ClassicError> {
        loop {
            let load = self.reader.open(&self.site.wait(self.subscriber.next()).unwrap())?;
            if text_of(&load, "fun") == Some("test.echo") {
                return Ok(load);
            }
        }
    }
}

pub fn event(tag: &str) -> Map {
    map! { "cmd" => "_minion_event", "tag" => tag, "data" => map! {} }
}

pub fn with(mut map: Map, name: &str, value: impl Into<Load>) -> Map {
    map.insert(name.into(), value.into());
    map
}

fn option(transport: Transport) -> &'static str {
    if transport == Transport::Tcp { "transport: tcp\n" } else { "transport: zeromq\n" }
}
