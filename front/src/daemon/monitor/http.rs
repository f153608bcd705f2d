//! As much HTTP as two paths need: one request on a connection, and no body.

use std::io;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::time::timeout;

use super::Monitor;

/// With the request's first line.
const MAX_HEAD: usize = 8 << 10;

/// For the request, and again for taking the answer.
const PATIENCE: Duration = Duration::from_secs(5);

const TEXT: &str = "text/plain; charset=utf-8";
const FIGURES: &str = "text/plain; version=0.0.4; charset=utf-8";

pub(super) async fn answer(monitor: &Monitor, mut socket: impl AsyncRead + AsyncWrite + Unpin) -> io::Result<()> {
    let head = timeout(PATIENCE, read_head(&mut socket)).await??;
    let (status, kind, body) = match head.as_deref().map(method_and_path) {
        None => ("431 Request Header Fields Too Large", TEXT, format!("a request has at most {MAX_HEAD} bytes\n")),
        Some(None) => ("400 Bad Request", TEXT, "this port speaks HTTP/1.1, without TLS\n".into()),
        Some(Some(("GET" | "HEAD", "/metrics"))) => ("200 OK", FIGURES, monitor.read(true).await.into_figures()),
        Some(Some(("GET" | "HEAD", "/health"))) => {
            let report = monitor.read(false).await;
            (if report.is_healthy() { "200 OK" } else { "503 Service Unavailable" }, TEXT, report.health())
        }
        Some(Some(("GET" | "HEAD", _))) => ("404 Not Found", TEXT, "there are /metrics and /health\n".into()),
        Some(Some(_)) => ("405 Method Not Allowed", TEXT, "it takes GET and HEAD\n".into()),
    };
    let mut text = format!(
        "HTTP/1.1 {status}\r\nContent-Type: {kind}\r\nContent-Length: {}\r\nAllow: GET, HEAD\r\n\
         Cache-Control: no-store\r\nX-Content-Type-Options: nosniff\r\nConnection: close\r\n\r\n",
        body.len()
    );
    if !head.is_some_and(|it| it.starts_with("HEAD ")) {
        text.push_str(&body);
    }
    timeout(PATIENCE, send(socket, &text)).await?
}

/// `None` if it is too long.
async fn read_head(socket: &mut (impl AsyncRead + Unpin)) -> io::Result<Option<String>> {
    let (mut head, mut filled) = (vec![0; MAX_HEAD], 0);
    while filled < MAX_HEAD {
        let (from, count) = (filled.saturating_sub(2), socket.read(&mut head[filled..]).await?);
        if count == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        filled += count;
        let has = |end: &[u8]| head[from..filled].windows(end.len()).any(|it| it == end);
        // What starts with no method, as TLS does, would never send the empty line.
        if has(b"\n\r\n") || has(b"\n\n") || !head[0].is_ascii_uppercase() {
            return Ok(Some(String::from_utf8_lossy(&head[..filled]).into()));
        }
    }
    Ok(None)
}

fn method_and_path(head: &str) -> Option<(&str, &str)> {
    let mut words = head.lines().next()?.split(' ');
    let (method, target, version) = (words.next()?, words.next()?, words.next()?);
    version.starts_with("HTTP/1.").then_some((method, target.split('?').next()?))
}

async fn send(mut socket: impl AsyncRead + AsyncWrite + Unpin, text: &str) -> io::Result<()> {
    socket.write_all(text.as_bytes()).await?;
    // To close with some of the request unread would reset the connection, and lose the answer.
    socket.shutdown().await?;
    tokio::io::copy(&mut socket.take(8 * MAX_HEAD as u64), &mut tokio::io::sink()).await.map(drop)
}

#[cfg(test)]
mod fuzz {
    use sylvite_fuzz::Fuzz;

    use super::*;

    #[test]
    fn requests_for_metrics() {
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        Fuzz::new(["GET /metrics?a HTTP/1.1\r\nHost: a\r\n\r\n", "HEAD /health HTTP/1.0\n\n"]).bytes(move |bytes| {
            let (first, second) = bytes.split_at(bytes.len().saturating_sub(bytes.len() % 4));
            let head = |mut stream| runtime.block_on(read_head(&mut stream)).ok().map(|it| it.is_some());
            assert_eq!(head(first.chain(second)), head(bytes.chain(&[][..])));
            method_and_path(&String::from_utf8_lossy(bytes)).is_some()
        });
    }
}

#[cfg(test)]
mod limits {

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_client_that_sends_or_takes_too_little() {
        for sent in ["GET /a HTTP/1.1\n", "GET /a HTTP/1.1\n\n"] {
            let ((near, mut far), start) = (tokio::io::duplex(32), tokio::time::Instant::now());
            far.write_all(sent.as_bytes()).await.unwrap();
            let error = answer(&Monitor::new("a", None), near).await.unwrap_err();
            assert_eq!((error.kind(), start.elapsed().as_secs()), (io::ErrorKind::TimedOut, 5));
        }
    }
}
