//! The bytes to and from a shell or a subsystem.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};

use russh::ChannelStream;
use russh::client::Msg;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use crate::Session;

/// It owns its session, and closes it when dropped.
pub struct Stream {
    channel: ChannelStream<Msg>,
    /// What the peer sent before it confirmed the request.
    early: Vec<u8>,
    session: Session,
}

impl Stream {
    pub(crate) fn new(channel: ChannelStream<Msg>, early: Vec<u8>, session: Session) -> Self {
        Self { channel, early, session }
    }

    /// False once the peer has ended the channel or the connection is lost. It does not wait.
    pub fn is_open(&self) -> bool {
        self.session.is_open()
    }
}

impl AsyncRead for Stream {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        if self.early.is_empty() {
            return Pin::new(&mut self.channel).poll_read(cx, buf);
        }
        let count = buf.remaining().min(self.early.len());
        buf.put_slice(self.early.drain(..count).as_slice());
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Stream {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.channel).poll_write(cx, buf)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.channel).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.channel).poll_shutdown(cx)
    }
}
