//! One line of a log, in each of its forms. None has a control code, whatever a peer has put into it.

use std::fmt::{self, Write};

use sylvite_common::config::{LogFormat, LogLevel};
use sylvite_common::json::{Escape, Json};
use sylvite_common::{Map, Value, map};
use tracing::field::{Field, Visit};

/// A longer message or field is cut, since much of it may be a peer's.
const MAX_CHARS: usize = 8192;

pub(super) struct Line<'a> {
    pub level: LogLevel,
    module: &'a str,
    number: u32,
    message: String,
    fields: Map,
}

impl<'a> Line<'a> {
    pub fn new(level: LogLevel, module: &'a str, number: u32, message: &str) -> Self {
        Self { level, module, number, message: message.into(), fields: Map::new() }
    }

    pub fn for_console(&self, format: LogFormat) -> String {
        match format {
            LogFormat::Text => format!("[{:<8}] {}\n", self.level_name().to_uppercase(), self.text()),
            LogFormat::Json => self.json(),
        }
    }

    pub fn for_file(&self, format: LogFormat) -> String {
        if format == LogFormat::Json {
            return self.json();
        }
        let (now, pid) = (jiff::ZonedDateTime::now().strftime("%Y-%m-%d %H:%M:%S,%3f").to_string(), std::process::id());
        let (target, number, level) = (self.target(), self.number, self.level_name().to_uppercase());
        format!("{now} [{target:<17}:{number:<4}][{level:<8}][{pid}] {}\n", self.text())
    }

    fn json(&self) -> String {
        let line = map! {
            "time" => format!("{:.6}", jiff::Timestamp::now()),
            "level" => self.level_name(),
            "daemon" => super::PROGRAM.get().copied(),
            "pid" => std::process::id(),
            "target" => self.target(),
            "message" => shortened(&self.message),
            "fields" => self.fields.clone(),
        };
        Json { escape: Escape::NonAscii, separators: Some([",", ":"]), ..Json::default() }.dump(&line.into()) + "\n"
    }

    /// Our own messages say in words what their fields hold. Those of libraries may not.
    fn text(&self) -> String {
        let mut whole = self.message.clone();
        for (name, value) in self.fields.iter().filter(|_| !self.module.starts_with("sylvite")) {
            _ = write!(whole, " {}={}", name.py_str(), value.py_str());
        }
        let mut text = String::new();
        for c in shortened(whole.trim_start()).chars() {
            if c.is_control() { text.extend(c.escape_default()) } else { text.push(c) }
        }
        text
    }

    fn level_name(&self) -> String {
        format!("{:?}", self.level).to_lowercase()
    }

    fn target(&self) -> String {
        self.module.replace("::", ".")
    }

    fn add(&mut self, field: &Field, value: impl Into<Value>) {
        self.fields.insert(field.name().into(), value.into());
    }
}

impl Visit for Line<'_> {
    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        self.record_str(field, &format!("{value:?}"));
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        if field.name() == "message" { self.message = value.into() } else { self.add(field, shortened(value)) }
    }

    fn record_i64(&mut self, field: &Field, value: i64) {
        self.add(field, value);
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        self.add(field, value);
    }

    fn record_bool(&mut self, field: &Field, value: bool) {
        self.add(field, value);
    }
}

fn shortened(text: &str) -> String {
    text.char_indices().nth(MAX_CHARS).map_or_else(|| text.into(), |(end, _)| format!("{}...", &text[..end]))
}

#[cfg(test)]
mod limits {
    use sylvite_common::testing::up_to;

    use super::*;

    #[test]
    fn a_message() {
        for format in [LogFormat::Text, LogFormat::Json] {
            up_to(8192, |n| {
                !Line::new(LogLevel::Info, "sylvite", 1, &"é".repeat(n)).for_console(format).contains("...")
            });
        }
    }
}
