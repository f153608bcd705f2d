//! Bytes to and from a device, whatever carries them.

mod endpoint;
mod port;
mod telnet;

use std::future::poll_fn;
use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, Waker, ready};

pub use endpoint::Endpoint;
use sylvite_device::{DeviceError, Fence, Result};
use telnet::Telnet;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::time::{Instant, timeout_at};

/// The most that is read between calls. A device that has sent more is dropped, and met afresh.
const MAX_BACKLOG: usize = 1 << 20;

pub struct Wire {
    /// Let go at the first failure, since a port or a terminal server admits only one user.
    stream: Option<Box<dyn Stream>>,
    telnet: Option<Telnet>,
    /// Not yet written.
    outgoing: Vec<u8>,
    fence: Fence,
    /// Whether the device starts a new conversation for it, rather than carrying on an old one.
    pub is_fresh: bool,
}

trait Stream: AsyncRead + AsyncWrite + Unpin + Send {
    /// It has failed, and is not to be used again.
    fn give_up(&mut self) {}

    /// Whether bytes wait in the kernel that closing it would discard.
    fn has_unsent(&self) -> bool {
        false
    }
}

impl Stream for tokio::net::TcpStream {}

impl Stream for sylvite_ssh::Stream {}

impl Wire {
    /// Anything that is typed might change the device, so the lease is checked each time.
    pub async fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.fence.check()?;
        match &self.telnet {
            Some(telnet) => telnet.escape(bytes, &mut self.outgoing),
            None => self.outgoing.extend(bytes),
        }
        poll_fn(|cx| self.poll_send(cx)).await.map_err(|why| self.fail(why))
    }

    pub async fn read(&mut self) -> Result<Vec<u8>> {
        poll_fn(|cx| self.poll_receive(cx)).await.map_err(|why| self.fail(why))
    }

    pub async fn read_before(&mut self, deadline: Instant) -> Result<Option<Vec<u8>>> {
        if Instant::now() >= deadline {
            return Ok(None);
        }
        timeout_at(deadline, self.read()).await.ok().transpose()
    }

    pub fn has_unsent(&self) -> bool {
        self.stream.as_ref().is_some_and(|stream| stream.has_unsent())
    }

    /// What has arrived already. `waker` is told when there is more.
    pub fn backlog(&mut self, waker: &Waker) -> Result<Vec<u8>> {
        let mut backlog = Vec::new();
        while let Poll::Ready(read) = self.poll_receive(&mut Context::from_waker(waker)) {
            backlog.extend(read.map_err(|why| self.fail(why))?);
            if backlog.len() > MAX_BACKLOG {
                self.stream = None;
                return Err(DeviceError::broken(format!(
                    "the device sent more than {} MiB unasked",
                    MAX_BACKLOG >> 20
                )));
            }
        }
        Ok(backlog)
    }

    fn poll_send(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let stream = self.stream.as_mut().ok_or(io::ErrorKind::NotConnected)?;
        while !self.outgoing.is_empty() {
            match ready!(Pin::new(&mut *stream).poll_write(cx, &self.outgoing))? {
                0 => return Poll::Ready(Err(io::ErrorKind::WriteZero.into())),
                count => drop(self.outgoing.drain(..count)),
            }
        }
        Poll::Ready(Ok(()))
    }

    fn poll_receive(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<Vec<u8>>> {
        let mut space = [0; 8192];
        loop {
            ready!(self.poll_send(cx))?;
            let mut buffer = ReadBuf::new(&mut space);
            ready!(Pin::new(self.stream.as_mut().ok_or(io::ErrorKind::NotConnected)?).poll_read(cx, &mut buffer))?;
            let data = match (&mut self.telnet, buffer.filled()) {
                (_, []) => return Poll::Ready(Err(io::Error::other("the other end closed it"))),
                (Some(telnet), bytes) => telnet.receive(bytes, &mut self.outgoing),
                (None, bytes) => bytes.to_vec(),
            };
            if !data.is_empty() {
                return Poll::Ready(Ok(data));
            }
        }
    }

    fn fail(&mut self, why: io::Error) -> DeviceError {
        self.stream.take().iter_mut().for_each(|stream| stream.give_up());
        DeviceError::broken(format!("the connection is lost: {why}"))
    }
}
