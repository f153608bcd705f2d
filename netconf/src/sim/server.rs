//! The simulator's SSH server and its NETCONF sessions.

use std::borrow::Cow;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use russh::keys::PrivateKey;
use russh::server::{self, Auth, ChannelOpenHandle, Msg, Response, Session};
use russh::{Channel, ChannelId, MethodKind};
use sylvite_common::lock;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;

use super::Shared;
use super::log::Visitor;
use super::switch::{self, Switch};
use crate::framing::Framer;
use crate::hello::Hello;
use crate::rpc;
use crate::xml::{self, Element};

const MAX_REQUEST: usize = 1 << 20;
const MAX_SWITCHES: usize = 100_000;

pub(super) async fn serve(listener: TcpListener, key: PrivateKey, shared: Arc<Shared>) {
    let method =
        if shared.options.keyboard_interactive { MethodKind::KeyboardInteractive } else { MethodKind::Password };
    let config = Arc::new(server::Config {
        keys: vec![key],
        methods: [method][..].into(),
        auth_rejection_time: Duration::ZERO,
        inactivity_timeout: None,
        ..server::Config::default()
    });
    let mut connections = JoinSet::new();
    loop {
        match listener.accept().await {
            Ok((socket, _)) => _ = connections.spawn(connection(socket, config.clone(), shared.clone())),
            Err(why) => {
                tracing::warn!("the simulated switch cannot accept a connection: {why}");
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        }
        while connections.try_join_next().is_some() {}
    }
}

/// russh gives its own task one end of a pipe, so that ending this task closes the socket.
async fn connection(mut socket: TcpStream, config: Arc<server::Config>, shared: Arc<Shared>) {
    _ = socket.set_nodelay(true);
    let (mut near, far) = tokio::io::duplex(64 << 10);
    let login = Login { shared, user: String::new(), channel: None, sessions: JoinSet::new() };
    let run = async { server::run_stream(config, far, login).await?.await };
    // A client that leaves, however it does, is no fault of the simulator's.
    _ = tokio::join!(run, tokio::io::copy_bidirectional(&mut socket, &mut near));
}

struct Login {
    shared: Arc<Shared>,
    user: String,
    channel: Option<Channel<Msg>>,
    /// They end with the connection, even in the middle of a delay.
    sessions: JoinSet<Option<()>>,
}

impl Login {
    fn check(&mut self, user: &str, password: &[u8]) -> Auth {
        let is_name = user.len() <= 255 && user.bytes().all(|it| it.is_ascii_graphic()) && !switch_of(user).is_empty();
        let expected = self.shared.password.expose().as_bytes();
        self.user = user.into();
        let is_right = aws_lc_rs::constant_time::verify_slices_are_equal(password, expected).is_ok();
        if is_name && is_right { Auth::Accept } else { Auth::reject() }
    }
}

fn switch_of(user: &str) -> &str {
    user.rsplit_once('@').map_or(user, |(_, switch)| switch)
}

impl server::Handler for Login {
    type Error = russh::Error;

    async fn auth_password(&mut self, user: &str, password: &str) -> Result<Auth, Self::Error> {
        Ok(self.check(user, password.as_bytes()))
    }

    async fn auth_keyboard_interactive<'a>(
        &'a mut self,
        user: &str,
        _: &str,
        response: Option<Response<'a>>,
    ) -> Result<Auth, Self::Error> {
        Ok(match response {
            Some(mut answers) => self.check(user, &answers.next().unwrap_or_default()),
            None => {
                let prompts = Cow::Borrowed(&[(Cow::Borrowed("Password: "), false)][..]);
                Auth::Partial { name: "".into(), instructions: "".into(), prompts }
            }
        })
    }

    async fn channel_open_session(
        &mut self,
        channel: Channel<Msg>,
        reply: ChannelOpenHandle,
        _: &mut Session,
    ) -> Result<(), Self::Error> {
        self.channel = Some(channel);
        reply.accept().await;
        Ok(())
    }

    async fn subsystem_request(&mut self, id: ChannelId, name: &str, session: &mut Session) -> Result<(), Self::Error> {
        let channel = self.channel.take_if(|channel| channel.id() == id && name == "netconf");
        let Some((channel, visit)) = channel.and_then(|it| Some((it, Visit::begin(&self.shared, &self.user)?))) else {
            return session.channel_failure(id);
        };
        self.sessions.spawn(visit.converse(channel));
        session.channel_success(id)
    }

    async fn shell_request(&mut self, id: ChannelId, session: &mut Session) -> Result<(), Self::Error> {
        session.channel_failure(id)
    }
}

/// A NETCONF session. However it ends, the switch lets go of what it held.
struct Visit {
    shared: Arc<Shared>,
    visitor: Visitor,
}

impl Visit {
    fn begin(shared: &Arc<Shared>, user: &str) -> Option<Self> {
        let (name, mut switches) = (switch_of(user), lock(&shared.switches));
        if !switches.contains_key(name) {
            let switch = Switch::new(name).filter(|_| switches.len() < MAX_SWITCHES)?;
            switches.insert(name.into(), switch);
        }
        let session = shared.last_session.fetch_add(1, Ordering::Relaxed).wrapping_add(1);
        let visitor = Visitor { switch: name.into(), session, user: user.into() };
        shared.log.record(&visitor, "open");
        Some(Self { shared: shared.clone(), visitor })
    }

    async fn converse(self, channel: Channel<Msg>) -> Option<()> {
        let (mut stream, mut framer) = (channel.into_stream(), Framer::new(MAX_REQUEST));
        let hello = Hello::build(switch::CAPABILITIES).with([Element::leaf("session-id", self.visitor.session)]);
        stream.write_all(&framer.frame(&hello.to_xml())).await.ok()?;
        let theirs = Hello::read(&next(&mut stream, &mut framer).await?.ok()?).ok()?;
        framer.switch_to_chunks(theirs.has("base:1.1"), MAX_REQUEST);
        loop {
            let request = next(&mut stream, &mut framer).await?.unwrap_or_default();
            let reply = framer.frame(&self.answer(&request).to_xml());
            let options = &self.shared.options;
            let delay = options.delay + request.child("commit").map(|_| options.commit_delay).unwrap_or_default();
            if !delay.is_zero() {
                tokio::time::sleep(delay).await;
            }
            stream.write_all(&reply).await.ok()?;
            if request.child("close-session").is_some() {
                return Some(());
            }
        }
    }

    fn answer(&self, request: &Element) -> Element {
        let content = match request.children.as_slice() {
            [operation] if request.name == "rpc" => self.with_switch(|switch| {
                let content = switch.handle(self.visitor.session, operation);
                if content.name == "ok" && !matches!(&*operation.name, "validate" | "close-session") {
                    self.shared.log.record(&self.visitor, &operation.name);
                }
                content
            }),
            _ => Some(switch::error("malformed-message", "expected an <rpc> with one operation")),
        };
        let reply = Element { attributes: request.attributes.clone(), ..Element::new("rpc-reply") };
        reply.in_namespace(rpc::BASE).with(content)
    }

    fn with_switch<T>(&self, work: impl FnOnce(&mut Switch) -> T) -> Option<T> {
        lock(&self.shared.switches).get_mut(&self.visitor.switch).map(work)
    }
}

impl Drop for Visit {
    fn drop(&mut self) {
        self.with_switch(|switch| {
            switch.leave(self.visitor.session);
            self.shared.log.record(&self.visitor, "close");
        });
    }
}

/// `None` once the session cannot go on.
async fn next(stream: &mut russh::ChannelStream<Msg>, framer: &mut Framer) -> Option<Result<Element, String>> {
    let mut buffer = [0; 2048];
    loop {
        if let Some(message) = framer.poll_message().ok()? {
            return Some(xml::parse(&String::from_utf8_lossy(&message)));
        }
        let count = stream.read(&mut buffer).await.ok().filter(|count| *count > 0)?;
        framer.handle_input(&buffer[..count]);
    }
}
