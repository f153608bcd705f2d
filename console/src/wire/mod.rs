//! Bytes to and from a device, whatever carries them.

mod endpoint;
mod port;
mod telnet;

use std::future::poll_fn;
use std::io;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, Waker, ready};

pub use endpoint::Endpoint;
use sylvite_device::{DeviceError, Fence, Result};
use telnet::Telnet;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::task::coop::unconstrained;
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
        let (mut backlog, mut heard, mut cx) = (Vec::new(), 0, Context::from_waker(waker));
        // Once the task has had its share of the runtime, a stream would seem empty that is not.
        loop {
            let Poll::Ready(read) = pin!(unconstrained(poll_fn(|cx| self.poll_piece(cx)))).poll(&mut cx) else {
                return Ok(backlog);
            };
            let (size, data) = read.map_err(|why| self.fail(why))?;
            backlog.extend(data);
            heard += size;
            if heard > MAX_BACKLOG {
                self.stream = None;
                return Err(DeviceError::broken(format!(
                    "the device sent more than {} MiB unasked",
                    MAX_BACKLOG >> 20
                )));
            }
        }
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
        loop {
            let (_, data) = ready!(self.poll_piece(cx))?;
            if !data.is_empty() {
                return Poll::Ready(Ok(data));
            }
        }
    }

    /// How many bytes one read took, and those of them that are not telnet's own.
    fn poll_piece(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<(usize, Vec<u8>)>> {
        ready!(self.poll_send(cx))?;
        let mut space = [0; 8192];
        let mut buffer = ReadBuf::new(&mut space);
        ready!(Pin::new(self.stream.as_mut().ok_or(io::ErrorKind::NotConnected)?).poll_read(cx, &mut buffer))?;
        Poll::Ready(match (&mut self.telnet, buffer.filled()) {
            (_, []) => Err(io::Error::other("the other end closed it")),
            (Some(telnet), bytes) => Ok((bytes.len(), telnet.receive(bytes, &mut self.outgoing))),
            (None, bytes) => Ok((bytes.len(), bytes.to_vec())),
        })
    }

    fn fail(&mut self, why: io::Error) -> DeviceError {
        self.stream.take().iter_mut().for_each(|stream| stream.give_up());
        DeviceError::broken(format!("the connection is lost: {why}"))
    }
}

#[cfg(test)]
pub(crate) mod limits {
    use sylvite_common::testing::at_limit_async;
    use tokio::io::{AsyncWriteExt, DuplexStream};

    use super::*;

    impl Stream for DuplexStream {}

    /// A wire on which the device has sent `bytes`, and the device's end.
    pub async fn after(bytes: &[u8]) -> (Wire, DuplexStream) {
        let (near, mut far) = tokio::io::duplex(2 << 20);
        far.write_all(bytes).await.unwrap();
        let (telnet, outgoing, fence, is_fresh) = Default::default();
        (Wire { stream: Some(Box::new(near)), telnet, outgoing, fence, is_fresh }, far)
    }

    #[tokio::test]
    async fn unasked_text() {
        at_limit_async(1 << 20, "more than 1 MiB unasked", async |n| {
            let (mut wire, _far) = after(&vec![b'x'; n]).await;
            wire.backlog(Waker::noop()).map(|all| assert_eq!(all.len(), n))
        })
        .await;
    }
}
