//! apt's files of sources. An edit leaves all other lines and stanzas as they are.

use std::path::{Path, PathBuf};

use sylvite_common::function::Result;

use super::entry::Entry;
use super::{Write, files_in, read};

pub const MAIN: &str = "/etc/apt/sources.list";
pub const FOLDER: &str = "/etc/apt/sources.list.d";

pub struct Sources(Vec<File>);

struct File {
    path: PathBuf,
    blocks: Vec<Block>,
    is_changed: bool,
}

/// A line, or a stanza with the blank lines after it.
struct Block {
    text: String,
    entries: Vec<Entry>,
}

/// The numbers of a file, of a block in it, and of an entry in that.
#[derive(Clone, Copy)]
pub struct At(usize, usize, usize);

impl Sources {
    /// With one more file, which need not exist.
    pub fn read(extra: Option<&Path>) -> Result<Self> {
        let mut paths = [vec![MAIN.into()], files_in(FOLDER, &["list", "sources"])].concat();
        paths.extend(extra.filter(|it| !paths.iter().any(|path| path == it)).map(Path::to_owned));
        paths.into_iter().map(File::read).collect::<Result<_>>().map(Self)
    }

    pub fn all(&self) -> impl Iterator<Item = (At, &Entry)> {
        let blocks =
            self.0.iter().enumerate().flat_map(|(file, it)| it.blocks.iter().enumerate().map(move |it| (file, it)));
        blocks
            .flat_map(|(file, (block, it))| it.entries.iter().enumerate().map(move |it| (At(file, block, it.0), it.1)))
    }

    pub fn path(&self, at: At) -> &Path {
        &self.0[at.0].path
    }

    /// Puts another in an entry's place, or none. Later entries of its stanza may then have other numbers.
    pub fn replace(&mut self, at: At, entry: Option<Entry>) {
        let file = &mut self.0[at.0];
        let (has_stanzas, block) = (has_stanzas(&file.path), &mut file.blocks[at.1]);
        block.entries.splice(at.2..=at.2, entry);
        let remarks = block.text.lines().filter(|it| has_stanzas && it.starts_with('#')).map(|it| format!("{it}\n"));
        block.text = remarks.chain(block.entries.iter().map(|it| written(it, has_stanzas))).collect();
        file.is_changed = true;
    }

    /// With `is_alone`, all else in the file goes.
    pub fn add(&mut self, path: &Path, entry: Entry, is_alone: bool) {
        let Some(file) = self.0.iter_mut().find(|it| it.path == path) else { return };
        file.blocks.retain(|it| !is_alone && !it.text.is_empty());
        let gap = if has_stanzas(path) { "\n\n" } else { "\n" };
        if let Some(last) = file.blocks.last_mut().filter(|it| !it.text.ends_with(gap)) {
            last.text = format!("{}{gap}", last.text.trim_end());
        }
        file.blocks.push(Block { text: written(&entry, has_stanzas(path)), entries: vec![entry] });
        file.is_changed = true;
    }

    /// A file of the folder that is left empty is removed.
    pub fn writes(self) -> Vec<Write> {
        let write = |file: File| {
            let text: String = file.blocks.into_iter().map(|it| it.text).collect();
            let is_kept = !text.trim().is_empty() || file.path == Path::new(MAIN);
            Write { path: file.path, content: is_kept.then_some(text) }
        };
        self.0.into_iter().filter(|it| it.is_changed).map(write).collect()
    }
}

impl File {
    fn read(path: PathBuf) -> Result<Self> {
        let (text, mut texts) = (read(&path)?, Vec::<String>::new());
        let mut is_open = false;
        for line in text.split_inclusive('\n') {
            let is_blank = line.trim().is_empty();
            match texts.last_mut().filter(|_| has_stanzas(&path) && (is_open || is_blank)) {
                Some(last) => *last += line,
                None => texts.push(line.into()),
            }
            is_open = !is_blank;
        }
        let entries = |text: &str| {
            if has_stanzas(&path) { Entry::from_stanza(text) } else { Vec::from_iter(Entry::from_line(text)) }
        };
        let blocks = texts.into_iter().map(|text| Block { entries: entries(&text), text }).collect();
        Ok(Self { path, blocks, is_changed: false })
    }
}

fn has_stanzas(path: &Path) -> bool {
    path.extension().is_some_and(|it| it == "sources")
}

fn written(entry: &Entry, as_stanza: bool) -> String {
    format!("{}\n", if as_stanza { entry.stanza() } else { entry.line() })
}
