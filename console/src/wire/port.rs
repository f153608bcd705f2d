//! A serial port. Opening one raises DTR, which resets many boards, so it stays open from one connection to the next.

use std::io;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll};
use std::time::Duration;

use sylvite_common::lock;
use sylvite_device::{DeviceError, Result, Settings};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio_serial::{ClearBuffer, DataBits, FlowControl, Parity, SerialPort, SerialPortBuilder, SerialStream, StopBits};

use super::Stream;

type Shelf = Arc<Mutex<Option<SerialStream>>>;

pub struct Port {
    pub path: String,
    builder: SerialPortBuilder,
    /// How long a board needs to start after it has been reset.
    boot_wait: Duration,
    idle: Shelf,
}

/// Puts the port back when it is dropped, unless it has failed.
pub struct Borrowed {
    stream: Option<SerialStream>,
    shelf: Shelf,
}

impl Port {
    pub fn from_settings(path: String, settings: &mut Settings) -> Result<Self> {
        let baud = settings.take::<std::num::NonZeroU32>("baud")?.map_or(9600, u32::from);
        let bits = [("8", DataBits::Eight), ("7", DataBits::Seven), ("6", DataBits::Six), ("5", DataBits::Five)];
        let parities = [("none", Parity::None), ("even", Parity::Even), ("odd", Parity::Odd)];
        let flows =
            [("none", FlowControl::None), ("software", FlowControl::Software), ("hardware", FlowControl::Hardware)];
        let builder = tokio_serial::new(&path, baud)
            .data_bits(choose(settings, "data_bits", &bits)?)
            .parity(choose(settings, "parity", &parities)?)
            .stop_bits(choose(settings, "stop_bits", &[("1", StopBits::One), ("2", StopBits::Two)])?)
            .flow_control(choose(settings, "flow_control", &flows)?);
        let boot_wait = settings.take_seconds("boot_wait")?.unwrap_or_default();
        Ok(Self { path, builder, boot_wait, idle: Shelf::default() })
    }

    pub async fn open(&self) -> Result<Borrowed> {
        let idle = lock(&self.idle).take();
        let mut port = Borrowed { stream: idle, shelf: self.idle.clone() };
        if !port.is_plugged_in() {
            port.give_up();
            let builder = self.builder.clone();
            // This locks it, with both `TIOCEXCL` and `flock`.
            let opened = tokio::task::spawn_blocking(move || SerialStream::open(&builder)).await;
            port.stream = Some(opened.map_err(DeviceError::broken)?.map_err(DeviceError::broken)?);
            tokio::time::sleep(self.boot_wait).await;
        }
        Ok(port)
    }
}

/// The first choice is the default.
fn choose<T: Copy>(settings: &mut Settings, name: &str, choices: &[(&str, T)]) -> Result<T> {
    let given = settings.take_value(name).map(|it| it.py_str().to_lowercase());
    let chosen = choices.iter().find(|(word, _)| given.as_deref().is_none_or(|it| it == *word));
    chosen.map(|(_, choice)| *choice).ok_or_else(|| {
        let words: Vec<&str> = choices.iter().map(|(word, _)| *word).collect();
        DeviceError::invalid(format!("the proxy option `{name}` is wrong: expected one of {}", words.join(", ")))
    })
}

impl Borrowed {
    /// A terminal that has been hung up refuses every request.
    fn is_plugged_in(&self) -> bool {
        self.stream.as_ref().is_some_and(|stream| stream.bytes_to_read().is_ok())
    }

    fn stream(&mut self) -> io::Result<Pin<&mut SerialStream>> {
        Ok(Pin::new(self.stream.as_mut().ok_or(io::ErrorKind::NotConnected)?))
    }
}

impl Stream for Borrowed {
    fn give_up(&mut self) {
        self.stream = None;
    }

    fn has_unsent(&self) -> bool {
        self.stream.as_ref().is_some_and(|stream| stream.bytes_to_write().is_ok_and(|count| count > 0))
    }
}

impl Drop for Borrowed {
    fn drop(&mut self) {
        let has_unsent = self.has_unsent();
        if let Some(stream) = self.stream.take() {
            // A command that flow control has held back must not go out after its call has failed. Clearing also takes
            // back bytes that the kernel counts as sent, so it is done only when needed.
            if has_unsent {
                _ = stream.clear(ClearBuffer::Output);
            }
            *lock(&self.shelf) = Some(stream);
        }
    }
}

impl AsyncRead for Borrowed {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        self.stream()?.poll_read(cx, buffer)
    }
}

impl AsyncWrite for Borrowed {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.stream()?.poll_write(cx, bytes)
    }

    /// The port's own would block the thread until the last bit has left.
    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.poll_flush(cx)
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};

    use super::*;

    #[tokio::test]
    async fn what_was_written_just_before_a_port_is_put_back_still_arrives() {
        let (mut board, port) = SerialStream::pair().unwrap();
        let shelf = Shelf::new(Mutex::new(Some(port)));
        for _ in 0..100 {
            let stream = shelf.lock().unwrap().take();
            Borrowed { stream, shelf: shelf.clone() }.write_all(b"boot\n").await.unwrap();
        }
        let mut port = shelf.lock().unwrap().take().unwrap();
        port.write_all(b".").await.unwrap();
        let mut heard = Vec::new();
        while heard.last() != Some(&b'.') {
            board.read_buf(&mut heard).await.unwrap();
        }
        assert_eq!(String::from_utf8(heard).unwrap(), "boot\n".repeat(100) + ".");
    }
}
