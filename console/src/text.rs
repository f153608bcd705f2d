//! Text on its way to a device, and from it.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use serde::{Deserialize, Deserializer};
use sylvite_common::lock;
pub use sylvite_device::section;
use sylvite_device::{DeviceError, Result};
use tokio::sync::mpsc;

const MAX_COMMAND: usize = 4000;
const LINES_KEPT: usize = 100;
/// For each listener.
pub const LINES_WAITING: usize = 4096;
const CHARS_SHOWN: usize = 400;

/// Everything that is typed as a line passes through here.
pub fn one_line(text: &str) -> Result<&str> {
    if text.contains(char::is_control) {
        return Err(DeviceError::invalid("a command cannot hold a line break or another control character"));
    }
    // A terminal silently drops what does not fit its line buffer.
    if text.len() > MAX_COMMAND {
        return Err(DeviceError::invalid(format!("a command has at most {MAX_COMMAND} bytes")));
    }
    Ok(text)
}

/// A device's words for an error: on one line, and cut short between words so that no part of a password is left.
pub fn brief(text: &str) -> String {
    let mut length = 0;
    let words = text.split(|it: char| it.is_whitespace() || it.is_control()).filter(|it| !it.is_empty());
    let fitting = words.take_while(|word| {
        length += word.len() + 1;
        length <= CHARS_SHOWN
    });
    fitting.collect::<Vec<_>>().join(" ")
}

pub fn refusal(command: &str, reply: &str) -> DeviceError {
    DeviceError::refused(format!("the device refused `{}`: {}", brief(command), brief(reply)))
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Encoding {
    #[default]
    Utf8,
    Latin1,
}

impl Encoding {
    pub fn decode(self, bytes: Vec<u8>) -> Result<String> {
        match self {
            Self::Latin1 => Ok(bytes.into_iter().map(char::from).collect()),
            Self::Utf8 => String::from_utf8(bytes).map_err(|error| {
                let at = error.utf8_error().valid_up_to();
                DeviceError::invalid(format!(
                    "the reply is not UTF-8 at byte {at}; check `baud`, or set the profile's option `encoding: latin1`"
                ))
            }),
        }
    }

    pub fn encode(self, text: &str) -> Result<Vec<u8>> {
        let narrow = |it: char| u8::try_from(it).map_err(|_| DeviceError::invalid(format!("Latin-1 has no {it:?}")));
        match self {
            Self::Latin1 => text.chars().map(narrow).collect(),
            Self::Utf8 => Ok(text.into()),
        }
    }
}

/// The last lines that a device sent unasked. They outlive its connections.
#[derive(Clone, Default)]
pub struct Unsolicited(Arc<Mutex<Overheard>>);

#[derive(Default)]
struct Overheard {
    last: VecDeque<String>,
    ears: Vec<(mpsc::Sender<String>, Arc<AtomicBool>)>,
}

/// Gets each such line as it comes.
pub struct Ear {
    pub lines: mpsc::Receiver<String>,
    pub has_missed: Arc<AtomicBool>,
}

impl Unsolicited {
    pub fn push(&self, line: &str) {
        self.tell(line);
        let lines = &mut self.lock().last;
        if lines.len() == LINES_KEPT {
            lines.pop_front();
        }
        lines.push_back(brief(line));
    }

    /// To the listeners alone.
    pub fn tell(&self, line: &str) {
        self.lock().ears.retain(|(ear, has_missed)| {
            let sent = ear.try_send(if line.len() > MAX_COMMAND { brief(line) } else { line.into() });
            has_missed.fetch_or(sent.is_err(), Ordering::Relaxed);
            !ear.is_closed()
        });
    }

    pub fn listen(&self) -> Ear {
        let ((sender, lines), has_missed) = (mpsc::channel(LINES_WAITING), Arc::<AtomicBool>::default());
        self.lock().ears.push((sender, has_missed.clone()));
        Ear { lines, has_missed }
    }

    pub fn take(&self) -> Vec<String> {
        std::mem::take(&mut self.lock().last).into()
    }

    fn lock(&self) -> MutexGuard<'_, Overheard> {
        lock(&self.0)
    }
}

#[derive(Clone, Copy)]
pub struct Seconds(pub Duration);

impl<'de> Deserialize<'de> for Seconds {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match f64::deserialize(deserializer)? {
            seconds if (0.001..=60.0).contains(&seconds) => Ok(Self(Duration::from_secs_f64(seconds))),
            _ => Err(serde::de::Error::custom("expected 0.001 to 60 seconds")),
        }
    }
}
