//! Whatever an archive holds, nothing outside its folder changes.

use std::fs;
use std::io::{Cursor, Write};
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use sylvite_common::map;
use sylvite_fuzz::{Fuzz, Rng, pick};
use sylvite_render::Place;
use tar::EntryType;
use tempfile::TempDir;

use super::member::confine;
use super::reading::{Archive, Format};
use crate::file::source::Found;
use crate::tests::limits::Bare;

/// It is deeper than a name of two steps up can climb, also by way of a link.
const TARGET: &str = "1/2/3/4/to";
const MEMBERS: &str = "folder a\nfile a/b\nlink a/c ../../kept\nhard a/d a/b";

/// A kind, a name, and where a link leads.
type Member<'a> = (&'a str, String, String);

/// Extracting ends with a sync of the whole file system, which costs nothing in memory.
fn scratch() -> TempDir {
    tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir()).unwrap()
}

/// One for each line. Should a guard fail, an absolute name is still below `root`.
fn members<'a>(text: &'a str, root: &Path) -> Vec<Member<'a>> {
    let rooted =
        |name: &str| if name.starts_with('/') { format!("{}/1/2/3/4{name}", root.display()) } else { name.into() };
    let member = |line: &'a str| {
        let mut words = line.split(' ').filter(|it| it.matches("..").count() <= 2);
        Some((words.next()?, rooted(words.next()?), rooted(words.next().unwrap_or("a"))))
    };
    text.lines().filter_map(member).take(12).collect()
}

/// The names go into the headers as they are, which the library's setters would refuse.
fn tar(members: &[Member]) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for (kind, name, target) in members {
        let mut header = tar::Header::new_gnu();
        _ = (&mut header.as_old_mut().name[..]).write(name.as_bytes());
        _ = (&mut header.as_old_mut().linkname[..]).write(target.as_bytes());
        let (kind, content) = match *kind {
            "folder" => (EntryType::Directory, ""),
            "link" => (EntryType::Symlink, ""),
            "hard" => (EntryType::Link, ""),
            "pipe" => (EntryType::Fifo, ""),
            _ => (EntryType::Regular, "new"),
        };
        header.set_entry_type(kind);
        header.set_size(content.len() as u64);
        header.set_mode(0o701);
        header.set_mtime(1);
        header.set_cksum();
        archive.append(&header, content.as_bytes()).unwrap();
    }
    archive.into_inner().unwrap()
}

fn zip(members: &[Member]) -> Vec<u8> {
    let options = zip::write::SimpleFileOptions::default().unix_permissions(0o701);
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (kind, name, target) in members {
        // It refuses a name that it has had.
        _ = match *kind {
            "folder" => archive.add_directory(name, options),
            "link" => archive.add_symlink(name, target, options),
            _ => archive.start_file(name, options).and_then(|()| Ok(archive.write_all(b"new")?)),
        };
    }
    archive.finish().unwrap().into_inner()
}

/// All that is at or below `path`, but for the target.
fn outside(path: PathBuf, found: &mut Vec<String>) {
    if !path.ends_with(TARGET) {
        let it = path.symlink_metadata().unwrap();
        found.push(format!("{path:?} {:?}", (it.mode(), it.uid(), it.nlink(), it.len(), it.modified().unwrap())));
        let inner = it.is_dir().then(|| fs::read_dir(&path).unwrap());
        inner.into_iter().flatten().for_each(|entry| outside(entry.unwrap().path(), found));
    }
}

/// The first line has the format and the state's flags. An empty line starts another archive for the same folder.
fn extract(place: &Place, text: &str) -> bool {
    let (root, sources, (flags, text)) = (scratch(), scratch(), text.split_once('\n').unwrap_or_default());
    let (target, mut before, mut after) = (root.path().join(TARGET), Vec::new(), Vec::new());
    fs::create_dir_all(&target).unwrap();
    fs::create_dir(target.join("../kept")).unwrap();
    fs::write(target.join("../kept/a"), "precious").unwrap();
    symlink("../kept", target.join("out")).unwrap();
    fs::hard_link(target.join("../kept/a"), target.join("../kept/b")).unwrap();
    outside(root.path().into(), &mut before);
    let (is_zip, mut is_extracted) = (flags.contains("zip"), false);
    for listed in text.split("\n\n").take(2) {
        let (source, members) =
            (sources.path().join(if is_zip { "a.zip" } else { "a.tar" }), members(listed, root.path()));
        fs::write(&source, if is_zip { zip(&members) } else { tar(&members) }).unwrap();
        let mut low = map! { "name" => target.to_str(), "source" => source.to_str(), "enforce_toplevel" => false };
        low.extend(["force", "clean", "overwrite"].map(|name| (name.into(), flags.contains(name).into())));
        low.extend(flags.contains("strip").then(|| ("options".into(), "--strip-components=1".into())));
        let report = sylvite_state::run_alone(place, crate::states::of(&Bare), "archive.extracted", low, false);
        is_extracted |= report.comment.contains(" extracted to ");
    }
    outside(root.path().into(), &mut after);
    assert_eq!(before, after);
    is_extracted
}

fn hostile(rng: &mut Rng) -> String {
    let name = |rng: &mut Rng| {
        let mut steps = vec![*pick(rng, &["a", "a", "a", "b", "b", "out", ".", "..", "../kept", "/kept"])];
        steps.extend((0..rng.usize(..3)).map(|_| *pick(rng, &["a", "a", "b", "b", "out", "kept", ".", "..", ""])));
        steps.join("/")
    };
    let mut text: String =
        ["zip ", "force ", "clean ", "overwrite ", "strip"].into_iter().filter(|_| rng.u8(..3) == 0).collect();
    for _ in 0..rng.usize(1..5) {
        let (gap, kind) =
            (pick(rng, &["\n", "\n", "\n\n"]), pick(rng, &["file", "file", "folder", "link", "link", "hard"]));
        text += &format!("{gap}{kind} {} {}", name(rng), name(rng));
    }
    text
}

#[test]
fn members_that_lead_outside() {
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    let place = runtime.block_on(async { Place::new(Arc::new(Bare)) });
    Fuzz::new(["tar", "zip force"].map(|flags| format!("{flags}\n{MEMBERS}\n\nfolder a/c\nfile a/c/a")))
        .words("pipe clean overwrite strip ../ out/")
        .grammar(hostile)
        .cases(500)
        .text(move |text| extract(&place, text));
}

#[test]
fn damaged_archives() {
    let (dir, members) = (scratch(), members(MEMBERS, Path::new("unused")));
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    let mut bzip2 = bzip2::write::BzEncoder::new(Vec::new(), bzip2::Compression::fast());
    let plain = tar(&members);
    gzip.write_all(&plain).and_then(|()| bzip2.write_all(&plain)).unwrap();
    let zstd = zstd::encode_all(&plain[..], 1).unwrap();
    Fuzz::new([zip(&members), gzip.finish().unwrap(), bzip2.finish().unwrap(), zstd, plain])
        .mebibytes(16)
        .cases(1000)
        .bytes(move |bytes| {
            let (path, format) =
                (dir.path().join("a"), if bytes.starts_with(b"PK") { Format::Zip } else { Format::Tar });
            fs::write(&path, bytes).unwrap();
            let archive =
                Archive { found: Found::standing_in("a", &path), format, password: None, choice: Default::default() };
            archive.members().and_then(|members| confine(&members)).and_then(|()| archive.test()).is_ok()
        });
}
