mod edit;
mod framing;
mod fuzz;
mod junos;
mod limits;
mod profiles;
mod session;
mod sim;
mod xml;

use std::sync::{Arc, Mutex};

use sylvite_device::{Fence, Result};
use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream};

use crate::connection::{Lasting, Netconf};
use crate::framing::Framer;
use crate::session::{Session, Wire};

static KINDS: &[&sylvite_device::Kind] = &[&crate::KIND];

const HELLO: &str = "<hello><capabilities><capability>urn:ietf:params:netconf:base:1.0</capability>\
    <capability>urn:ietf:params:netconf:capability:candidate:1.0</capability></capabilities></hello>";

impl Wire for DuplexStream {
    fn is_open(&self) -> bool {
        true
    }
}

/// The operations that a scripted device was sent.
type Heard = Arc<Mutex<Vec<String>>>;

/// A NETCONF 1.0 device that answers each request with the next bytes, and closes when it has no more.
async fn scripted(hello: &str, answers: Vec<Vec<u8>>, lasting: Lasting, fence: Fence) -> Result<(Netconf, Heard)> {
    let ((near, mut far), heard) = (tokio::io::duplex(64 << 10), Heard::default());
    far.write_all(format!("{hello}]]>]]>").as_bytes()).await.unwrap();
    let record = heard.clone();
    tokio::spawn(async move {
        let mut framer = Framer::new(1 << 20);
        next(&mut far, &mut framer).await?;
        for answer in answers {
            let request = crate::xml::parse(&next(&mut far, &mut framer).await?).unwrap();
            record
                .lock()
                .unwrap()
                .push(request.children[0].to_xml().replace(&format!(" xmlns=\"{}\"", crate::rpc::BASE), ""));
            far.write_all(&answer).await.ok()?;
        }
        Some(())
    });
    Ok((Netconf::new(Session::open(Box::new(near), fence).await?, lasting.into()), heard))
}

async fn next(stream: &mut DuplexStream, framer: &mut Framer) -> Option<String> {
    loop {
        if let Some(message) = framer.poll_message().unwrap() {
            return String::from_utf8(message).ok();
        }
        let mut bytes = Vec::with_capacity(4096);
        stream.read_buf(&mut bytes).await.ok().filter(|count| *count > 0)?;
        framer.handle_input(&bytes);
    }
}

/// Replies with these contents to the requests numbered from 1.
fn replies(contents: &[&str]) -> Vec<Vec<u8>> {
    let reply = |(content, id)| format!("<rpc-reply message-id='{id}'>{content}</rpc-reply>]]>]]>").into_bytes();
    contents.iter().zip(1..).map(reply).collect()
}

/// The names of the operations.
fn names(heard: &Heard) -> Vec<String> {
    heard.lock().unwrap().iter().map(|text| crate::xml::parse(text).unwrap().name).collect()
}
