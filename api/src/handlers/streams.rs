//! `/events` and `/ws`. The master chooses the events, and ends a stream when its token ends.

use std::convert::Infallible;
use std::pin::pin;
use std::time::Duration;

use axum::body::Body;
use axum::extract::FromRequestParts;
use axum::extract::ws::{Message, WebSocket, WebSocketUpgrade};
use axum::http::header;
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use sylvite_common::event::Event;
use sylvite_common::map;
use sylvite_transport::local::{Client, Proof, Reply, Request};

use crate::caller::Caller;
use crate::exchange::Exchange;
use crate::formats::to_json;
use crate::front::Visit;
use crate::problem::{Problem, Result};

pub const EVENT_STREAM: &str = "text/event-stream";

/// What a WebSocket's client says when it wants the events to start.
const READY: &str = "websocket client ready";
const MAX_MESSAGE_BYTES: usize = 4096;

/// A quiet stream says something this often, so that no proxy closes it and a client that has gone is noticed.
const HEARTBEAT: Duration = Duration::from_secs(15);

struct Feed {
    visit: Visit,
    client: Client,
}

pub async fn events(exchange: Exchange, caller: Caller) -> Result<Response> {
    let feed = Feed::open(&exchange, &caller).await?;
    // Some libraries take a blank line for an empty event, and scripts around curl expect a tag first in each paragraph.
    let is_library = exchange.header(header::ACCEPT).is_some_and(|it| it.contains(EVENT_STREAM));
    let beat = if is_library { ":\n" } else { "\n" };
    let batches = stream::unfold(feed, move |mut feed| async move { Some((feed.next_text(beat).await?, feed)) });
    let texts = stream::iter(["retry: 400\n".to_owned()]).chain(batches).map(Ok::<_, Infallible>);
    Ok(([(header::CONTENT_TYPE, format!("{EVENT_STREAM};charset=utf-8"))], Body::from_stream(texts)).into_response())
}

pub async fn websocket_of_token(exchange: Exchange) -> Result<Response> {
    let caller = Caller::new(&exchange.visit, Proof::Token(exchange.param.clone().unwrap_or_default())).await?;
    websocket(exchange, caller).await
}

pub async fn websocket(mut exchange: Exchange, caller: Caller) -> Result<Response> {
    let feed = Feed::open(&exchange, &caller).await?;
    let upgrade = WebSocketUpgrade::from_request_parts(&mut exchange.head, &()).await;
    let upgrade = bounded(upgrade.map_err(|why| Problem::bad(why.body_text()))?);
    Ok(upgrade.on_upgrade(async |mut socket| {
        _ = relay(&mut socket, feed).await;
        _ = socket.send(Message::Close(None)).await;
    }))
}

async fn relay(socket: &mut WebSocket, mut feed: Feed) -> Result<(), axum::Error> {
    let (mut is_ready, mut too_late) = (false, pin!(tokio::time::sleep(feed.visit.api.config.limits.idle)));
    loop {
        tokio::select! {
            message = socket.recv() => match message.transpose()? {
                None => return Ok(()),
                Some(Message::Text(text)) => {
                    is_ready |= text.as_str() == READY;
                    socket.send(Message::text("server received message")).await?;
                }
                // The next read sends the answer to it.
                Some(Message::Close(_)) => return socket.recv().await.transpose().map(drop),
                Some(_) => {}
            },
            events = feed.next(), if is_ready => {
                let Some(events) = events else { return Ok(()) };
                for event in &events {
                    socket.send(Message::text(data_line(event))).await?;
                }
            }
            () = tokio::time::sleep(HEARTBEAT), if is_ready => socket.send(Message::Ping(Default::default())).await?,
            () = &mut too_late, if !is_ready => return Ok(()),
        }
    }
}

impl Feed {
    async fn open(exchange: &Exchange, caller: &Caller) -> Result<Self> {
        if exchange.head.uri.query().is_some_and(|query| !query.is_empty()) {
            return Err(Problem::bad(
                "a stream takes no query: `format_events` is not supported, and a token goes in a header",
            ));
        }
        let mut client = caller.ask(&Request::Events { after: None }).await?;
        let Reply::Subscribed = client.next().await? else { return Err(Problem::unexpected_reply()) };
        Ok(Self { visit: exchange.visit.clone(), client })
    }

    async fn next_text(&mut self, beat: &str) -> Option<String> {
        let Ok(events) = tokio::time::timeout(HEARTBEAT, self.next()).await else { return Some(beat.into()) };
        Some(events?.iter().map(lines).collect())
    }

    /// `None` at the end. Safe to cancel.
    async fn next(&mut self) -> Option<Vec<Event>> {
        let reply = tokio::select! {
            reply = self.client.next() => reply,
            () = self.visit.api.stopping() => return None,
        };
        let Ok(Reply::Events(events)) = reply else { return None };
        Some(events.into_iter().map(|(_, event)| event).collect())
    }
}

/// What any reader takes for a line break would let the sender of a tag make up events.
fn lines(event: &Event) -> String {
    let breaks = |it: char| it.is_control() || matches!(it, '\u{2028}' | '\u{2029}');
    format!("tag: {}\n{}", event.tag.replace(breaks, " "), data_line(event))
}

fn data_line(event: &Event) -> String {
    format!("data: {}\n\n", to_json(&map! { "tag" => &event.tag, "data" => event.data.unpack().masked() }.into()))
}

fn bounded(upgrade: WebSocketUpgrade) -> WebSocketUpgrade {
    upgrade.read_buffer_size(MAX_MESSAGE_BYTES).max_frame_size(MAX_MESSAGE_BYTES).max_message_size(MAX_MESSAGE_BYTES)
}

#[cfg(test)]
mod limits {
    use hyper::server::conn::http1;
    use hyper_util::rt::TokioIo;
    use sylvite_common::testing::at_limit_async;
    use sylvite_transport::local::MASTER_SOCKET;
    use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream};

    use super::*;

    const HEAD: &str = "GET / HTTP/1.1\r\nHost: a\r\nConnection: upgrade\r\nUpgrade: websocket\r\n\
            Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n";

    /// With the client's end.
    async fn upgraded() -> (WebSocket, DuplexStream) {
        let ((near, mut far), (sender, mut heard)) =
            (tokio::io::duplex(16 << 10), tokio::sync::mpsc::unbounded_channel());
        let service = hyper::service::service_fn(move |request: hyper::Request<hyper::body::Incoming>| {
            let (sender, mut head) = (sender.clone(), request.into_parts().0);
            async move {
                let upgrade = bounded(WebSocketUpgrade::from_request_parts(&mut head, &()).await.unwrap());
                Ok::<_, Infallible>(upgrade.on_upgrade(|socket| async move { _ = sender.send(socket) }))
            }
        });
        tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(near), service).with_upgrades());
        far.write_all(HEAD.as_bytes()).await.unwrap();
        far.read_u8().await.unwrap();
        (heard.recv().await.unwrap(), far)
    }

    async fn receive(len: usize) -> Result<Message, axum::Error> {
        let (mut socket, mut far) = upgraded().await;
        let frame = [&[0x82, 0xfe][..], &(len as u16).to_be_bytes(), &vec![0; 4 + len]].concat();
        far.write_all(&frame).await.unwrap();
        socket.recv().await.unwrap()
    }

    #[tokio::test]
    async fn a_message_to_a_websocket() {
        at_limit_async(4 << 10, "too long", receive).await;
    }

    /// With the socket of its master, which says nothing.
    async fn quiet_feed() -> (Feed, tokio::net::UnixListener) {
        let (dir, (api, seat)) = (tempfile::tempdir().unwrap(), crate::server::limits::seated());
        let master = tokio::net::UnixListener::bind(dir.path().join(MASTER_SOCKET)).unwrap();
        let client = Client::request(dir.path(), &Request::Events { after: None }).await.unwrap();
        (Feed { visit: Visit { api, seat, format: None, what: "".into() }, client }, master)
    }

    #[tokio::test]
    async fn a_quiet_stream_has_a_heartbeat_and_a_websockets_close_is_answered() {
        let ((mut feed, _master), (mut socket, mut far)) = (quiet_feed().await, upgraded().await);
        far.read(&mut [0; 1024]).await.map(|len| assert!(len > 0)).unwrap();
        tokio::time::pause();
        let start = tokio::time::Instant::now();
        assert_eq!((feed.next_text(":\n").await.unwrap().as_str(), start.elapsed().as_secs()), (":\n", 15));

        let ready = [&[0x81, 0x80 | READY.len() as u8, 0, 0, 0, 0], READY.as_bytes()].concat();
        let client = async {
            far.write_all(&ready).await.unwrap();
            far.read_exact(&mut [0; 2 + "server received message".len()]).await.unwrap();
            assert_eq!((far.read_u16().await.unwrap(), start.elapsed().as_secs()), (0x8900, 30));
            far.write_all(&[0x88, 0x80, 0, 0, 0, 0]).await.unwrap();
            assert_eq!(far.read_u16().await.unwrap(), 0x8800);
        };
        tokio::join!(relay(&mut socket, feed), client).0.unwrap();
    }

    #[test]
    fn no_line_break_of_an_event_starts_a_line() {
        let text = "a\ndata: \r\u{85}\u{2028}\u{2029}";
        let lines = lines(&Event::new(text, map! { "text" => text }, Default::default()));
        assert!(lines.is_ascii() && lines.split(['\n', '\r']).count() == 4, "{lines:?}");
    }

    #[tokio::test]
    async fn a_client_that_is_never_ready() {
        let ((feed, _master), (mut socket, _far)) = (quiet_feed().await, upgraded().await);
        tokio::time::pause();
        let start = tokio::time::Instant::now();
        relay(&mut socket, feed).await.unwrap();
        assert_eq!(start.elapsed().as_secs(), 30);
    }
}
