//! Goes through the members of a tar or zip archive.

use std::cell::Cell;
use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use sylvite_common::Value;
use sylvite_common::function::{FromArg, Result};
use tar::EntryType;

use super::member::{Kind, Member};
use super::options::Choice;
use crate::file::accounts::{self, Who};
use crate::file::perms::Perms;
use crate::file::source::Found;
use crate::file::spot::Failing;

const MAX_MEMBERS: usize = 1_000_000;
const MAX_BYTES: u64 = 256 << 30;
/// As in Linux.
const MAX_PATH: usize = 4096;
/// What may come between the content of two members. Long names and attributes are held in memory.
const MAX_HEADERS: u64 = 4 << 20;
const MAX_XZ_MEMORY_KIB: u32 = 1 << 20;

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Tar,
    Zip,
}

pub struct Archive {
    pub found: Found,
    pub format: Format,
    pub password: Option<String>,
    pub choice: Choice,
}

type Visit<'a> = &'a mut dyn FnMut(Member, &mut dyn Read) -> Result<()>;

/// Fails once it has given what is left.
struct Rationed<'a, R>(R, &'a Cell<u64>);

impl Format {
    pub fn guess(url: &str) -> Option<Self> {
        let name = url.split(['?', '#']).next()?.to_ascii_lowercase();
        let endings = ["tar", "tar.gz", "tgz", "tar.bz2", "tbz2", "tbz", "tar.xz", "txz", "tar.zst", "tzst"];
        let has = |ending: &str| name.strip_suffix(ending).is_some_and(|it| it.ends_with('.'));
        endings.into_iter().any(has).then_some(Self::Tar).or(has("zip").then_some(Self::Zip))
    }

    pub fn name(self) -> &'static str {
        if self == Self::Tar { "tar" } else { "zip" }
    }
}

impl FromArg for Format {
    fn from_arg(value: Value) -> Result<Self, String> {
        match &*String::from_arg(value)?.to_ascii_lowercase() {
            "tar" => Ok(Self::Tar),
            "zip" => Ok(Self::Zip),
            other => Err(format!("must be tar or zip: '{other}' is not supported by Sylvite")),
        }
    }
}

impl Archive {
    /// Those that are chosen.
    pub fn members(&self) -> Result<Vec<Member>> {
        let mut members = Vec::new();
        self.walk(&mut |member, _| {
            members.push(member);
            Ok(())
        })?;
        Ok(members)
    }

    /// Fails if any content is damaged. Listing a tar archive has read all of it.
    pub fn test(&self) -> Result<()> {
        match self.format {
            Format::Tar => Ok(()),
            Format::Zip => self.walk(&mut |_, content| self.or_broken(io::copy(content, &mut io::sink())).map(drop)),
        }
    }

    pub fn walk(&self, visit: Visit) -> Result<()> {
        let mut tally = Tally::default();
        let mut limited = |member: Member, content: &mut dyn Read| {
            self.or_broken(tally.add(&member))?;
            self.choice.of(member).map_or(Ok(()), |member| visit(member, content))
        };
        let file = BufReader::new(self.found.open()?);
        if self.format == Format::Tar { self.walk_tar(file, &mut limited) } else { self.walk_zip(file, &mut limited) }
    }

    fn walk_tar(&self, file: BufReader<File>, visit: Visit) -> Result<()> {
        let left = Cell::new(MAX_HEADERS);
        let mut archive = tar::Archive::new(Rationed(self.or_broken(decompressed(file))?, &left));
        for entry in self.or_broken(archive.entries())? {
            let mut entry = self.or_broken(entry)?;
            left.set(entry.size().min(MAX_BYTES) + MAX_HEADERS);
            if entry.header().entry_type() != EntryType::XGlobalHeader {
                visit(self.or_broken(tar_member(&entry))?, &mut entry)?;
            }
            self.or_broken(io::copy(&mut entry, &mut io::sink()))?;
            left.set(MAX_HEADERS);
        }
        // The checksum of a compressed stream comes after the archive's end.
        self.or_broken(io::copy(&mut archive.into_inner().take(MAX_HEADERS / 2), &mut io::sink())).map(drop)
    }

    fn walk_zip(&self, file: BufReader<File>, visit: Visit) -> Result<()> {
        let mut archive = self.or_broken(zip::ZipArchive::new(file))?;
        for index in 0..archive.len() {
            let mut entry = self.or_broken(match &self.password {
                Some(password) => archive.by_index_decrypt(index, password.as_bytes()),
                None => archive.by_index(index),
            })?;
            let (name, size) = (PathBuf::from(&*self.or_broken(entry.name())?), entry.size());
            let perms = Perms {
                mode: entry.unix_mode().map(|mode| mode & 0o7777).filter(|mode| *mode != 0),
                ..Perms::default()
            };
            let (is_link, mut kind) = (entry.is_symlink(), if entry.is_dir() { Kind::Folder } else { Kind::File });
            let left = Cell::new(size.saturating_add(1));
            let mut content = Rationed(&mut entry, &left);
            if is_link {
                let mut target = Vec::new();
                self.or_broken((&mut content).take(MAX_PATH as u64 + 1).read_to_end(&mut target))?;
                kind = Kind::Link(OsStr::from_bytes(&target).into());
            }
            visit(Member { path: name.clone(), name, kind, perms, modified: None, size }, &mut content)?;
        }
        Ok(())
    }

    fn or_broken<T>(&self, result: Result<T, impl Into<io::Error>>) -> Result<T> {
        result.or_cannot(&format!("read the {} archive", self.format.name()), self.found.url.as_ref())
    }
}

/// By its first bytes, whatever its name.
fn decompressed(mut file: BufReader<File>) -> io::Result<Box<dyn Read>> {
    Ok(match file.fill_buf()? {
        [0x1f, 0x8b, ..] => Box::new(flate2::bufread::MultiGzDecoder::new(file)),
        [b'B', b'Z', b'h', _, 0x31, 0x41, ..] => Box::new(bzip2::bufread::MultiBzDecoder::new(file)),
        [0xfd, b'7', b'z', b'X', b'Z', ..] => {
            Box::new(lzma_rust2::XzReader::new_mem_limit(file, true, MAX_XZ_MEMORY_KIB))
        }
        [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
            Box::new(zstd::Decoder::with_buffer(file)?)
        }
        _ => Box::new(file),
    })
}

fn tar_member(entry: &tar::Entry<impl Read>) -> io::Result<Member> {
    let (header, name) = (entry.header(), entry.path()?.into_owned());
    let target = || Ok::<_, io::Error>(entry.link_name()?.unwrap_or_default().into_owned());
    let kind = match header.entry_type() {
        EntryType::Directory => Kind::Folder,
        EntryType::Symlink => Kind::Link(target()?),
        EntryType::Link => Kind::Hard(target()?),
        EntryType::Char | EntryType::Block | EntryType::Fifo => Kind::Special,
        // The oldest archives mark a folder by its name alone.
        _ if entry.path_bytes().ends_with(b"/") => Kind::Folder,
        _ => Kind::File,
    };
    let id = |kind, name: Option<&str>, number: io::Result<u64>| {
        let known = name.filter(|it| !it.is_empty()).and_then(|name| Who::Name(name.into()).id(kind).ok()?);
        known.or(number.ok().and_then(|it| it.try_into().ok()).filter(|id| *id != u32::MAX))
    };
    let perms = Perms {
        uid: id(accounts::Kind::User, header.username().ok().flatten(), header.uid()),
        gid: id(accounts::Kind::Group, header.groupname().ok().flatten(), header.gid()),
        mode: header.mode().ok().map(|mode| mode & 0o7777),
    };
    let modified = header.mtime().ok().and_then(|it| it.try_into().ok());
    Ok(Member { path: name.clone(), name, kind, perms, modified, size: entry.size() })
}

impl<R: Read> Read for Rationed<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.1.get() == 0 {
            return Err(io::Error::other("a member is larger than it may be"));
        }
        let count = (&mut self.0).take(self.1.get()).read(buffer)?;
        self.1.set(self.1.get() - count as u64);
        Ok(count)
    }
}

/// The members that have been read.
#[derive(Default)]
struct Tally {
    count: usize,
    bytes: u64,
}

impl Tally {
    fn add(&mut self, member: &Member) -> io::Result<()> {
        (self.count, self.bytes) = (self.count + 1, self.bytes.saturating_add(member.size));
        Err(io::Error::other(match &member.kind {
            _ if self.count > MAX_MEMBERS => format!("it has more than {MAX_MEMBERS} members"),
            _ if self.bytes > MAX_BYTES => format!("it holds more than {} GiB", MAX_BYTES >> 30),
            _ if member.name.as_os_str().len() > MAX_PATH => "a name is too long".into(),
            Kind::Link(target) | Kind::Hard(target) if target.as_os_str().len() > MAX_PATH => {
                "a link is too long".into()
            }
            _ => return Ok(()),
        }))
    }
}

#[cfg(test)]
mod limits {
    use sylvite_common::testing::{at_limit, nth};

    use super::*;

    /// A dictionary can have 768 MiB, and next 1 GiB, which leaves no room for the rest.
    #[test]
    fn memory_for_xz() {
        let summed = |bytes: &[u8]| {
            let mut crc = flate2::Crc::new();
            crc.update(bytes);
            [bytes, &crc.sum().to_le_bytes()].concat()
        };
        at_limit(35, "memory", |size| {
            let (stream, block) = (summed(&[0, 0]), summed(&[2, 0, 0x21, 1, size as u8, 0, 0, 0]));
            let file = tempfile::NamedTempFile::new()?;
            std::fs::write(&file, [&b"\xfd7zXZ\0"[..], &stream, &block, b"\x01\0\x01ab"].concat())?;
            decompressed(BufReader::new(file.reopen()?))?.read_exact(&mut [0])
        });
    }

    #[test]
    fn members() {
        let (mut tally, (name, path, perms, modified, size)) = (Tally::default(), Default::default());
        let member = Member { name, path, kind: Kind::File, perms, modified, size };
        at_limit(1_000_000, "more than 1000000 members", nth(|| tally.add(&member)));
    }
}
