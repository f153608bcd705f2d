//! An image as the body of a request, read piece by piece as the device takes it.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use http_body::{Body, Frame, SizeHint};
use sylvite_device::Fence;
use sylvite_firmware::Image;
use tokio::task::JoinHandle;

const PIECE: usize = 64 << 10;

pub struct Upload {
    pub media_type: String,
    /// Set when the last byte has been handed over.
    pub is_over: Arc<AtomicBool>,
    head: Vec<u8>,
    tail: Vec<u8>,
    image: Image,
    offset: u64,
    reading: Option<JoinHandle<io::Result<Vec<u8>>>>,
    fence: Fence,
}

/// A field of a form.
pub struct Part {
    pub name: String,
    pub is_json: bool,
    pub text: String,
}

impl Upload {
    pub fn bare(image: &Image, fence: &Fence, media_type: &str) -> Self {
        let (head, tail, is_over) = Default::default();
        let (image, fence) = (image.clone(), fence.clone());
        Self { media_type: media_type.into(), is_over, head, tail, image, offset: 0, reading: None, fence }
    }

    /// Makes it the last part of a form, named `field`.
    pub fn in_form(mut self, parts: &[Part], field: &str) -> Self {
        // No image can hold its own hash.
        let boundary = format!("sylvite{}", &self.image.sha256()[..48]);
        let start = |name: &str| format!("--{boundary}\r\nContent-Disposition: form-data; name=\"{}\"", quoted(name));
        let part = |Part { name, is_json, text }: &Part| {
            let media_type = if *is_json { "\r\nContent-Type: application/json" } else { "" };
            format!("{}{media_type}\r\n\r\n{text}\r\n", start(name))
        };
        let (parts, name): (String, _) = (parts.iter().map(part).collect(), self.image.name());
        let file = format!("{}; filename=\"{name}\"\r\nContent-Type: {}\r\n\r\n", start(field), self.media_type);
        (self.head, self.tail) = ((parts + &file).into(), format!("\r\n--{boundary}--\r\n").into());
        self.media_type = format!("multipart/form-data; boundary={boundary}");
        self
    }

    fn left(&self) -> u64 {
        (self.head.len() + self.tail.len()) as u64 + self.image.size() - self.offset
    }
}

/// As browsers write a field's name.
fn quoted(name: &str) -> String {
    name.replace('"', "%22").replace('\r', "%0D").replace('\n', "%0A")
}

impl Body for Upload {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        let this = self.get_mut();
        let piece = if !this.head.is_empty() {
            std::mem::take(&mut this.head)
        } else if this.offset < this.image.size() {
            let read =
                ready!(Pin::new(this.reading.get_or_insert_with(|| this.image.read(this.offset, PIECE))).poll(cx));
            this.reading = None;
            let piece = read??;
            this.offset += piece.len() as u64;
            piece
        } else if !this.tail.is_empty() {
            std::mem::take(&mut this.tail)
        } else {
            return Poll::Ready(None);
        };
        // The device then gets less than the length that was announced, and can tell.
        this.fence.check().map_err(|why| io::Error::other(why.to_string()))?;
        this.is_over.store(this.left() == 0, Ordering::Relaxed);
        Poll::Ready(Some(Ok(Frame::data(piece.into()))))
    }

    fn size_hint(&self) -> SizeHint {
        SizeHint::with_exact(self.left())
    }
}
