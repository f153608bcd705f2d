//! The wire, byte by byte.

use std::collections::VecDeque;
use std::task::Waker;
use std::time::Duration;

use sylvite_device::Result;
use tokio::time::Instant;

use crate::text::brief;
use crate::wire::Wire;

/// How much of what the device has said is kept for patterns and errors.
const MAX_HEARD: usize = 8 << 10;

/// The time that last words get to reach a device, which may not answer them.
const LINGER: Duration = Duration::from_millis(250);

pub struct Port<'w> {
    wire: &'w mut Wire,
    unread: VecDeque<u8>,
    /// What has been read since the last write.
    heard: Vec<u8>,
}

impl<'w> Port<'w> {
    pub fn new(wire: &'w mut Wire) -> Self {
        Self { wire, unread: VecDeque::new(), heard: Vec::new() }
    }

    pub async fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.forget();
        self.wire.write(bytes).await
    }

    /// `None` if nothing came in time.
    pub async fn read(&mut self, deadline: Instant) -> Result<Option<u8>> {
        if self.unread.is_empty() {
            self.unread.extend(self.wire.read_before(deadline).await?.unwrap_or_default());
        }
        if self.heard.len() >= MAX_HEARD {
            self.heard.drain(..MAX_HEARD / 2);
        }
        Ok(self.unread.pop_front().inspect(|byte| self.heard.push(*byte)))
    }

    pub async fn read_within(&mut self, span: Duration) -> Result<Option<u8>> {
        self.read(Instant::now() + span).await
    }

    /// Takes all that has arrived, without waiting.
    pub fn drain(&mut self) -> Result<Vec<u8>> {
        Ok(self.unread.drain(..).chain(self.wire.backlog(Waker::noop())?).collect())
    }

    /// Lets what was written leave before the wire is closed. A device that restarts may end the wire itself.
    pub async fn finish(mut self, patience: Duration) {
        let deadline = Instant::now() + patience;
        loop {
            let until = Instant::now() + LINGER;
            while let Ok(Some(_)) = self.read(until).await {}
            if !self.wire.has_unsent() || Instant::now() >= deadline {
                return;
            }
        }
    }

    /// Whether all that has arrived has been read.
    pub fn is_caught_up(&self) -> bool {
        self.unread.is_empty()
    }

    pub fn heard(&self) -> String {
        String::from_utf8_lossy(&self.heard).into_owned()
    }

    pub fn forget(&mut self) {
        self.heard.clear();
    }

    /// The end of an error's message.
    pub fn last_words(&self) -> String {
        let heard = self.heard();
        let lines = heard.lines().map(|line| line.replace(char::is_control, ""));
        let last = lines.rev().find(|line| !line.trim().is_empty());
        last.map(|line| format!("; the device said: {}", brief(line.trim()))).unwrap_or_default()
    }
}
