//! Collects one output of a command, and cuts it into lines for a caller who follows it.

use sylvite_common::job::Stream;
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;
use tokio::sync::mpsc;

/// How much of each stream is kept.
const MAX_OUTPUT: usize = 128 << 20;

/// A longer line is shown in pieces.
const MAX_LINE: usize = 16 << 10;

pub type Lines = mpsc::Sender<(Stream, Vec<String>)>;

pub struct Capture {
    /// `None` once it has ended, or if the stream is not captured.
    pipe: Option<pipe::Receiver>,
    kept: Kept,
    stream: Stream,
    follower: Option<Lines>,
    /// The start of a line that has not ended yet.
    partial: Vec<u8>,
}

impl Capture {
    pub fn new(pipe: Option<pipe::Receiver>, stream: Stream, follower: Option<Lines>) -> Self {
        Self { pipe, kept: Kept::new(MAX_OUTPUT), stream, follower, partial: Vec::new() }
    }

    /// Reads until every writer has closed the pipe. What it has read is kept if it is cancelled.
    pub async fn read_all(&mut self) {
        let mut chunk = Vec::with_capacity(64 << 10);
        while let Some(pipe) = &mut self.pipe {
            chunk.clear();
            if !matches!(pipe.read_buf(&mut chunk).await, Ok(1..)) {
                self.pipe = None;
            }
            self.kept.push(&chunk);
            if let Some(follower) = &self.follower {
                self.partial.extend_from_slice(&chunk);
                // An error means that nobody follows any more.
                let _ = follower.send((self.stream, take_lines(&mut self.partial))).await;
            }
        }
    }

    /// Hands over the output. Whatever is read after this is dropped.
    pub async fn finish(&mut self) -> Vec<u8> {
        if let Some(follower) = self.follower.take().filter(|_| !self.partial.is_empty()) {
            let _ = follower.send((self.stream, vec![String::from_utf8_lossy(&self.partial).into()])).await;
        }
        std::mem::replace(&mut self.kept, Kept::new(0)).into_bytes()
    }
}

struct Kept {
    bytes: Vec<u8>,
    limit: usize,
    dropped: u64,
}

impl Kept {
    fn new(limit: usize) -> Self {
        Self { bytes: Vec::new(), limit, dropped: 0 }
    }

    fn push(&mut self, chunk: &[u8]) {
        let (fits, over) = chunk.split_at(chunk.len().min(self.limit - self.bytes.len()));
        self.bytes.extend_from_slice(fits);
        self.dropped += over.len() as u64;
    }

    fn into_bytes(mut self) -> Vec<u8> {
        if self.dropped > 0 {
            let note =
                format!("\n[Output cut at {} MiB: {} more bytes were dropped]\n", self.limit >> 20, self.dropped);
            self.bytes.reserve_exact(note.len());
            self.bytes.extend(note.bytes());
        }
        self.bytes
    }
}

/// Removes every whole line, and every full piece of a long one, from the front of `buffer`.
fn take_lines(buffer: &mut Vec<u8>) -> Vec<String> {
    let (mut lines, mut rest) = (Vec::new(), &buffer[..]);
    loop {
        let (line, used) = match rest.iter().take(MAX_LINE + 1).position(|byte| *byte == b'\n') {
            Some(end) => (rest[..end].strip_suffix(b"\r").unwrap_or(&rest[..end]), end + 1),
            None if rest.len() > MAX_LINE => {
                let starts_character = |at: &usize| rest[*at] & 0xc0 != 0x80;
                let end = (MAX_LINE - 3..=MAX_LINE).rev().find(starts_character).unwrap_or(MAX_LINE);
                (&rest[..end], end)
            }
            None => break,
        };
        lines.push(String::from_utf8_lossy(line).into_owned());
        rest = &rest[used..];
    }
    buffer.drain(..buffer.len() - rest.len());
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(input: &str, lines: &[&str], left: &str) {
        let mut buffer = input.as_bytes().to_vec();
        assert_eq!(take_lines(&mut buffer), lines);
        assert_eq!(buffer, left.as_bytes());
    }

    #[test]
    fn lines_end_at_a_newline_or_the_limit_but_never_inside_a_character() {
        let almost = "x".repeat((16 << 10) - 1);
        check("a\r\n\nb\nc", &["a", "", "b"], "c");
        check(&format!("{almost}y\n"), &[&format!("{almost}y")], "");
        check(&format!("{almost}yz"), &[&format!("{almost}y")], "z");
        check(&format!("{almost}é\n"), &[&almost, "é"], "");
    }

    #[test]
    fn output_over_the_limit_is_counted_and_noted() {
        let mut kept = Kept::new(1 << 20);
        (0..3).for_each(|_| kept.push(&[b'x'; 600 << 10]));
        assert_eq!(&kept.into_bytes()[(1 << 20) - 1..], b"x\n[Output cut at 1 MiB: 794624 more bytes were dropped]\n");
    }
}
