//! Requests and their replies, one at a time, over one stream.

use std::time::Duration;

use sylvite_device::{DeviceError, Fence, MAX_REPLY, Result};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

use crate::framing::Framer;
use crate::hello::Hello;
use crate::reply::Reply;
use crate::xml::{self, Element};
use crate::{rpc, sized};

const MAX_HELLO: usize = 4 << 20;

/// How long netconfd gets to answer the first request before it is sent another. It doubles.
const NUDGE: Duration = Duration::from_millis(50);

pub(crate) trait Wire: AsyncRead + AsyncWrite + Send + Unpin {
    fn is_open(&self) -> bool;
}

impl Wire for sylvite_ssh::Stream {
    fn is_open(&self) -> bool {
        self.is_open()
    }
}

pub(crate) struct Session {
    wire: Box<dyn Wire>,
    framer: Framer,
    fence: Fence,
    last_id: u64,
    pub hello: Hello,
}

impl Session {
    pub async fn open(mut wire: Box<dyn Wire>, fence: Fence) -> Result<Self> {
        let mut framer = Framer::new(MAX_HELLO);
        // Ours does not wait for theirs, since a device may wait for ours.
        write(&mut *wire, &framer.frame(&Hello::build(["base:1.0", "base:1.1"]).to_xml())).await?;
        let (_, root) = parse(read(&mut *wire, &mut framer).await?).await?;
        let hello = Hello::read(&root).map_err(DeviceError::broken)?;
        framer.switch_to_chunks(hello.has("base:1.1"), MAX_REPLY);
        let mut session = Self { wire, framer, fence, last_id: 0, hello };
        if session.hello.is_yuma() {
            session.settle().await?;
        }
        Ok(session)
    }

    /// netconfd leaves a request that it read together with our hello unanswered until more bytes come. A pause would
    /// only make that rare, so harmless requests are sent until one is answered.
    async fn settle(&mut self) -> Result<()> {
        let mut patience = NUDGE;
        let mut message = loop {
            self.send(rpc::get_config(rpc::RUNNING, Some(rpc::subtree(Vec::new())))).await?;
            match tokio::time::timeout(patience, read(&mut *self.wire, &mut self.framer)).await {
                Ok(message) => break message?,
                Err(_) => patience *= 2,
            }
        };
        loop {
            let (_, reply) = parse(message).await?;
            if self.is_awaited(&reply) {
                return Ok(());
            }
            message = read(&mut *self.wire, &mut self.framer).await?;
        }
    }

    pub fn is_open(&self) -> bool {
        self.wire.is_open()
    }

    /// Fails with `Refused` if the reply holds an error.
    pub async fn call(&mut self, operation: Element) -> Result<Reply> {
        self.send(operation).await?;
        loop {
            let (text, root) = parse(read(&mut *self.wire, &mut self.framer).await?).await?;
            match &*root.name {
                "notification" => continue,
                "rpc-reply" | "rpc-error" => {}
                other => return Err(DeviceError::broken(format!("the device sent <{other}> in place of a reply"))),
            }
            let (is_awaited, has_id) = (self.is_awaited(&root), root.attribute("message-id").is_some());
            let reply = sized(text.len(), || Ok(Reply::new(text, root))).await?;
            // A device that could not read the request does not know its id.
            if is_awaited || (!has_id && reply.has_errors()) {
                return reply.accepted();
            }
            return Err(DeviceError::broken("the device's reply does not have the request's message-id"));
        }
    }

    /// The next, on a session that has subscribed.
    pub async fn notification(&mut self) -> Result<Element> {
        match parse(read(&mut *self.wire, &mut self.framer).await?).await?.1 {
            root if root.name == "notification" => Ok(root),
            root => Err(DeviceError::broken(format!("the device sent <{}> in place of a notification", root.name))),
        }
    }

    fn is_awaited(&self, reply: &Element) -> bool {
        reply.attribute("message-id").is_some_and(|id| id.parse() == Ok(self.last_id))
    }

    async fn send(&mut self, mut operation: Element) -> Result<()> {
        self.last_id += 1;
        // NETCONF 1.0 has no wildcard.
        if self.framer.is_chunked() {
            rpc::mark_wildcards(&mut operation);
        }
        let only_reads = rpc::only_reads(&operation);
        let request = Element::new("rpc").in_namespace(rpc::BASE).with_attribute("message-id", self.last_id);
        let text = sized(operation.size(), || sendable(request.with([operation]).to_xml())).await?;
        let frame = self.framer.frame(&text);
        if !only_reads {
            self.fence.check()?;
        }
        write(&mut *self.wire, &frame).await
    }
}

fn sendable(text: String) -> Result<String> {
    match text.chars().find(|it| *it < ' ' && !matches!(it, '\t' | '\n' | '\r')) {
        Some(code) => Err(DeviceError::invalid(format!("XML cannot carry the character {code:?}"))),
        None => Ok(text),
    }
}

async fn write(wire: &mut dyn Wire, bytes: &[u8]) -> Result<()> {
    wire.write_all(bytes).await.map_err(|why| DeviceError::broken(format!("cannot write to the device: {why}")))
}

/// Nothing is lost if it is dropped midway.
async fn read(wire: &mut dyn Wire, framer: &mut Framer) -> Result<Vec<u8>> {
    let mut buffer = Vec::with_capacity(8 << 10);
    loop {
        let misframed = |why| DeviceError::broken(format!("cannot read the device's reply: {why}"));
        if let Some(message) = framer.poll_message().map_err(misframed)? {
            return Ok(message);
        }
        buffer.clear();
        match wire.read_buf(&mut buffer).await.map_err(|why| misframed(why.to_string()))? {
            0 if framer.is_midway() => return Err(DeviceError::broken("the device closed the connection mid-reply")),
            0 => return Err(DeviceError::broken("the device closed the connection")),
            _ => framer.handle_input(&buffer),
        }
    }
}

async fn parse(message: Vec<u8>) -> Result<(String, Element)> {
    sized(message.len(), || {
        let text = String::from_utf8(message).map_err(|why| {
            DeviceError::broken(format!("the device's reply is not UTF-8 at byte {}", why.utf8_error().valid_up_to()))
        })?;
        let root =
            xml::parse(&text).map_err(|why| DeviceError::broken(format!("the device sent broken XML: {why}")))?;
        Ok((text, root))
    })
    .await
}
