//! The bytes to and from a shell or a subsystem.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use russh::client::Msg;
use russh::{Channel, ChannelMsg, ChannelReadHalf};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use crate::Session;

/// It owns its session, and closes it when dropped.
///
/// russh's own stream takes an empty packet for the end, and panics if it is dropped outside a runtime.
pub struct Stream {
    reader: ChannelReadHalf,
    writer: Pin<Box<dyn AsyncWrite + Send + Sync>>,
    /// What has arrived and has not been read.
    unread: Vec<u8>,
    has_ended: bool,
    session: Session,
}

impl Stream {
    /// `early` is what the peer sent before it confirmed the request.
    pub(crate) fn new(channel: Channel<Msg>, early: Vec<u8>, session: Session) -> Self {
        let (reader, writer) = channel.split();
        Self { reader, writer: Box::pin(writer.make_writer()), unread: early, has_ended: false, session }
    }

    /// False once the peer has ended the channel or the connection is lost. It does not wait.
    pub fn is_open(&self) -> bool {
        !self.has_ended && self.session.is_open()
    }
}

impl AsyncRead for Stream {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        while self.unread.is_empty() && !self.has_ended {
            // Waiting on a queue keeps no state, so it can start anew at each poll.
            let message = ready!(std::pin::pin!(self.reader.wait()).poll(cx));
            match message {
                Some(ChannelMsg::Data { data }) => self.unread = data.into(),
                Some(ChannelMsg::Eof | ChannelMsg::Close) | None => self.has_ended = true,
                Some(_) => {}
            }
        }
        let count = buf.remaining().min(self.unread.len());
        buf.put_slice(&self.unread[..count]);
        self.unread = self.unread.split_off(count);
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Stream {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &[u8]) -> Poll<io::Result<usize>> {
        self.writer.as_mut().poll_write(cx, buf)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.writer.as_mut().poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.writer.as_mut().poll_shutdown(cx)
    }
}
