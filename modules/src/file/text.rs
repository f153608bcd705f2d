//! A text file that is read whole, changed, and written back.

use std::fs::Metadata;
use std::io::{self, Read, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;

use rustix::fs::OFlags;
use sylvite_common::Value;
use sylvite_common::function::{FromArg, Result};

use super::draft::Draft;
use super::perms::{ORDINARY, Perms};
use super::spot::{Failing, Last, Spot};

pub const MAX_BYTES: u64 = 64 << 20;

/// A byte that is not UTF-8 is held as this code point plus its value, and so is written back as it was.
const STRAY: u32 = 0x10_ff00;

/// /proc, /sys and the two kinds of cgroup, whose files are settings of the kernel and cannot be replaced.
const KERNEL_FILE_SYSTEMS: [i128; 4] = [0x9fa0, 0x6265_6572, 0x0027_e0eb, 0x6367_7270];

pub struct Text {
    pub content: String,
    pub metadata: Metadata,
    spot: Spot,
    has_strays: bool,
}

/// A `backup` argument: what is added to the file's name for a copy of its old content.
pub struct Backup(pub Option<String>);

/// An `encoding` argument.
#[derive(Clone, Copy)]
pub struct Utf8;

impl Text {
    /// `None` if there is no such file.
    pub fn read(path: &Path) -> Result<Option<Self>> {
        let Some((spot, metadata)) = Spot::find(path, Last::Target)? else { return Ok(None) };
        let bytes = read(&spot)?;
        if !is_text(&bytes) {
            return Err(format!("Cannot perform string replacements on a binary file: {}", path.display()).into());
        }
        let mut content = String::with_capacity(bytes.len());
        for chunk in bytes.utf8_chunks() {
            content += chunk.valid();
            content.extend(chunk.invalid().iter().filter_map(|byte| char::from_u32(STRAY + u32::from(*byte))));
        }
        Ok(Some(Self { has_strays: content.len() != bytes.len(), content, metadata, spot }))
    }

    pub fn require(path: &Path) -> Result<Self> {
        Self::read(path)?.ok_or_else(|| format!("{}: file not found", path.display()).into())
    }

    /// Stray bytes are shown as Latin-1.
    pub fn diff(&self, new: &str) -> String {
        let diff = super::diff::unified(&self.content, new);
        if self.has_strays { diff.chars().map(|it| stray(it).map_or(it, char::from)).collect() } else { diff }
    }

    /// Writes nothing if the content is the same.
    pub fn save(&self, new: &str, backup: &Backup) -> Result<()> {
        if new == self.content {
            return Ok(());
        }
        if let Some(ending) = &backup.0 {
            let mut name = self.spot.name.clone();
            name.push(ending);
            let perms = Perms::default().or(&self.metadata);
            Draft::write(&self.spot.beside(&name), &mut &self.encode(&self.content)[..], perms)?.commit()?;
        }
        write(&self.spot, &self.encode(new), Perms::default().or(&self.metadata))
    }

    /// As [`append_lines`], so what has been written since it was read is kept.
    pub fn append(&self, lines: &str) -> Result<()> {
        append_lines(&self.spot, lines)
    }

    fn encode(&self, text: &str) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(text.len());
        for character in text.chars() {
            match stray(character).filter(|_| self.has_strays) {
                Some(byte) => bytes.push(byte),
                None => bytes.extend(character.encode_utf8(&mut [0; 4]).bytes()),
            }
        }
        bytes
    }
}

fn stray(character: char) -> Option<u8> {
    u32::from(character).checked_sub(STRAY)?.try_into().ok()
}

pub fn read(spot: &Spot) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    spot.open()?.take(MAX_BYTES + 1).read_to_end(&mut bytes).or_cannot("read", &spot.path)?;
    if bytes.len() as u64 > MAX_BYTES {
        return Err(format!("Cannot read {}: it is larger than {} MiB", spot.path.display(), MAX_BYTES >> 20).into());
    }
    Ok(bytes)
}

/// A new file gets the usual mode.
pub fn put(path: &Path, content: &str) -> Result<()> {
    let spot = Spot::at(path, Last::Target)?;
    write(&spot, content.as_bytes(), Perms::if_new(&spot, ORDINARY)?)
}

/// In place, to a file that exists.
pub fn append(spot: &Spot, bytes: &[u8]) -> Result<()> {
    spot.open_with(OFlags::WRONLY | OFlags::APPEND)
        .and_then(|mut it| it.write_all(bytes))
        .or_cannot("write", &spot.path)
}

/// In place, as a log needs it, after ending the file's last line. The rest of the file is not read.
pub fn append_lines(spot: &Spot, lines: &str) -> Result<()> {
    // It refuses a device or a pipe without opening it.
    spot.open()?;
    let add = || -> io::Result<()> {
        let (mut file, mut last) = (spot.open_with(OFlags::RDWR | OFlags::APPEND)?, *b"\n");
        let length = file.metadata()?.len();
        if length > 0 {
            file.read_at(&mut last, length - 1)?;
        }
        let text = [if last == *b"\n" { "" } else { "\n" }, lines].concat();
        // A full disk must not leave half a line.
        file.write_all(text.as_bytes()).inspect_err(|_| _ = file.set_len(length))?;
        if is_kernels(spot) { Ok(()) } else { file.sync_all() }
    };
    add().or_cannot("write", &spot.path)
}

fn is_kernels(spot: &Spot) -> bool {
    rustix::fs::fstatfs(&spot.folder).is_ok_and(|it| KERNEL_FILE_SYSTEMS.contains(&it.f_type.into()))
}

pub fn write(spot: &Spot, mut bytes: &[u8], perms: Perms) -> Result<()> {
    if is_kernels(spot) {
        return spot.open_with(OFlags::WRONLY).and_then(|mut it| it.write_all(bytes)).or_cannot("write", &spot.path);
    }
    write_from(spot, &mut bytes, perms)
}

pub fn write_from(spot: &Spot, content: &mut impl Read, perms: Perms) -> Result<()> {
    if spot.metadata()?.is_some_and(|it| !it.is_file()) {
        return Err(format!("Cannot write {}: it is not an ordinary file", spot.path.display()).into());
    }
    Draft::write(spot, content, perms)?.commit()
}

/// Judges by the first 512 bytes: no NUL, and either UTF-8 or mostly ASCII.
pub fn is_text(bytes: &[u8]) -> bool {
    let start = &bytes[..bytes.len().min(512)];
    let is_utf8 = str::from_utf8(start).map_or_else(|why| why.error_len().is_none(), |_| true);
    let odd = start.iter().filter(|byte| !matches!(byte, b' '..=b'~' | b'\n' | b'\r' | b'\t' | 8 | 12)).count();
    !start.contains(&0) && (is_utf8 || odd * 10 <= start.len() * 3)
}

/// The local time, for the name of a backup.
pub fn now(format: &str) -> String {
    jiff::tz::TimeZone::system().to_datetime(jiff::Timestamp::now()).strftime(format).to_string()
}

/// Each with its ending.
pub fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.split_inclusive('\n')
}

/// Ends the last line, if there is one.
pub fn terminated(text: &str, ending: &str) -> String {
    format!("{text}{}", if text.is_empty() || text.ends_with('\n') { "" } else { ending })
}

impl FromArg for Backup {
    fn from_arg(value: Value) -> Result<Self, String> {
        match value.is_truthy().then(|| String::from_arg(value)).transpose()? {
            Some(ending) if ending.contains('/') => Err("must be an ending for the file's name, such as .bak".into()),
            ending => Ok(Self(ending)),
        }
    }
}

impl FromArg for Utf8 {
    fn from_arg(value: Value) -> Result<Self, String> {
        let name = String::from_arg(value)?;
        let is_utf8 = name.replace(['-', '_'], "").eq_ignore_ascii_case("utf8");
        is_utf8.then_some(Self).ok_or_else(|| format!("must be utf-8: '{name}' is not supported by Sylvite"))
    }
}
