//! The jobs with effects that an agent has started, so that it starts none twice and owns up to any that it lost.
//!
//! The file has a fixed size and is written in place, so a minion whose disk is full can still be sent the command that
//! frees it. After the header come slots: a state, the number of calls, a serial of 8 bytes, and the jid.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use sylvite_common::Jid;
use sylvite_common::files::{self, FileError};

use super::{after_header, set_aside};
use crate::MinionError;

const HEADER: &str = "sylvite-ledger 1\n";

/// It divides a sector, so a slot is written whole or not at all. The header takes the place of one.
const SLOT: usize = 64;
const SLOTS: usize = 1023;

const STARTED: u8 = b'S';
const DONE: u8 = b'D';

pub struct Ledger {
    path: PathBuf,
    slots: Vec<Slot>,
}

struct Slot {
    jid: Jid,
    calls: u8,
    serial: u64,
    /// The master has acknowledged its return.
    done: bool,
    index: usize,
}

#[derive(Debug, PartialEq)]
pub enum Refused {
    Repeat,
    Full,
}

/// A slot that has yet to be written.
pub struct Write {
    path: PathBuf,
    offset: u64,
    bytes: [u8; SLOT],
}

impl Ledger {
    pub fn load(dir: &Path) -> Result<Self, MinionError> {
        let path = dir.join("ledger");
        let bytes = files::if_found(std::fs::read(&path)).map_err(FileError::on("read", &path))?;
        let mut slots = Vec::new();
        if let Some(bytes) = bytes {
            match after_header(&path, &bytes, HEADER)?.filter(|_| bytes.len() == SLOT * (SLOTS + 1)) {
                Some(_) => slots = Self::of_image(&bytes).slots,
                None => set_aside(&path)?,
            }
        }
        Ok(Self { path, slots })
    }

    /// From the bytes of a file, or of their start, and with no file of its own.
    pub fn of_image(bytes: &[u8]) -> Self {
        let slots = bytes.as_chunks().0.iter().skip(1).enumerate().filter_map(Slot::parse);
        Self { path: PathBuf::new(), slots: slots.collect() }
    }

    /// Takes the file's room on the disk now, and not with the first job.
    pub fn prepare(&self) -> Result<(), FileError> {
        create(&self.path)
    }

    /// The jobs whose returns the master has not acknowledged, each with its number of calls.
    pub fn unfinished(&self) -> impl Iterator<Item = (&Jid, usize)> {
        self.slots.iter().filter(|slot| !slot.done).map(|slot| (&slot.jid, slot.calls.into()))
    }

    pub fn has(&self, jid: &Jid) -> bool {
        self.slots.iter().any(|slot| slot.jid == *jid)
    }

    /// The job may start when the result has been committed. The oldest finished job gives up its slot.
    pub fn begin(&mut self, jid: &Jid, calls: usize) -> Result<Write, Refused> {
        if self.has(jid) {
            return Err(Refused::Repeat);
        }
        let serial = self.slots.iter().map(|slot| slot.serial.saturating_add(1)).max().unwrap_or(0);
        let mut slot =
            Slot { jid: jid.clone(), calls: calls.try_into().unwrap_or(u8::MAX), serial, done: false, index: 0 };
        if self.slots.len() < SLOTS {
            // Slots are in order of index, and the first gap is the first that is not where its index says.
            slot.index = self.slots.iter().enumerate().take_while(|(index, slot)| slot.index == *index).count();
        } else {
            let oldest = self.slots.iter().filter(|slot| slot.done).min_by_key(|slot| slot.serial);
            slot.index = oldest.ok_or(Refused::Full)?.index;
            self.slots.remove(slot.index);
        }
        let write = slot.write(&self.path);
        self.slots.insert(slot.index, slot);
        Ok(write)
    }

    /// Does not wait for the disk: if this is lost, the job is reported as interrupted to a master that knows better.
    pub fn finish(&mut self, jid: &Jid) -> Result<(), FileError> {
        self.mark_done(jid).map_or(Ok(()), |write| write.put().map(drop))
    }

    pub fn mark_done(&mut self, jid: &Jid) -> Option<Write> {
        let slot = self.slots.iter_mut().find(|slot| slot.jid == *jid)?;
        slot.done = true;
        Some(slot.write(&self.path))
    }
}

impl Slot {
    fn parse((index, bytes): (usize, &[u8; SLOT])) -> Option<Self> {
        let ([state, calls], rest) = bytes.split_first_chunk()?;
        let (serial, jid) = rest.split_first_chunk()?;
        let jid = str::from_utf8(jid).ok()?.trim_end_matches('\0').parse().ok()?;
        Some(Self { jid, calls: *calls, serial: u64::from_be_bytes(*serial), done: *state == DONE, index })
    }

    fn write(&self, path: &Path) -> Write {
        let head = [if self.done { DONE } else { STARTED }, self.calls].into_iter().chain(self.serial.to_be_bytes());
        let mut bytes = [0; SLOT];
        bytes.iter_mut().zip(head.chain(self.jid.as_str().bytes())).for_each(|(place, byte)| *place = byte);
        Write { path: path.to_owned(), offset: (SLOT * (self.index + 1)) as u64, bytes }
    }
}

impl Write {
    /// Blocks until the disk has it.
    pub fn commit(self) -> Result<(), FileError> {
        self.put()?.sync_data().map_err(FileError::on("write", &self.path))
    }

    /// To the bytes that [`Ledger::of_image`] reads.
    pub fn apply(&self, image: &mut Vec<u8>) {
        let place = self.offset as usize..self.offset as usize + SLOT;
        image.resize(image.len().max(place.end), 0);
        image[place].copy_from_slice(&self.bytes);
    }

    fn put(&self) -> Result<File, FileError> {
        create(&self.path)?;
        let file = File::options().write(true).open(&self.path);
        let written = file.and_then(|file| file.write_all_at(&self.bytes, self.offset).map(|()| file));
        written.map_err(FileError::on("write", &self.path))
    }
}

fn create(path: &Path) -> Result<(), FileError> {
    if !path.exists() {
        path.parent().map(files::make_private_dir).transpose()?;
        let mut empty = HEADER.as_bytes().to_vec();
        empty.resize(SLOT * (SLOTS + 1), 0);
        files::create(path, &empty, 0o600)?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn jid(number: usize) -> Jid {
        format!("{number:020}_{}", "f".repeat(32)).parse().unwrap()
    }

    #[test]
    fn a_job_is_refused_and_owned_up_to_after_a_restart() {
        let dir = tempfile::tempdir().unwrap();
        let mut ledger = Ledger::load(dir.path()).unwrap();
        drop(ledger.begin(&jid(0), 1));
        for number in [1, 2] {
            ledger.begin(&jid(number), number).unwrap().commit().unwrap();
        }
        ledger.finish(&jid(1)).unwrap();

        let mut ledger = Ledger::load(dir.path()).unwrap();
        assert_eq!(ledger.unfinished().collect::<Vec<_>>(), [(&jid(2), 2)]);
        assert_eq!(
            [1, 2].map(|number| ledger.begin(&jid(number), 1).err()),
            [Some(Refused::Repeat), Some(Refused::Repeat)]
        );
        assert_eq!([3, 4].map(|number| ledger.begin(&jid(number), 1).unwrap().offset), [64, 256]);
    }

    #[test]
    fn only_a_finished_job_gives_up_its_slot() {
        let dir = tempfile::tempdir().unwrap();
        let mut ledger = Ledger::load(dir.path()).unwrap();
        (0..1023).for_each(|number| drop(ledger.begin(&jid(number), 1).unwrap()));
        assert_eq!(ledger.begin(&jid(SLOTS), 1).err(), Some(Refused::Full));
        [7, 5].iter().for_each(|number| ledger.finish(&jid(*number)).unwrap());
        assert_eq!(ledger.begin(&jid(SLOTS), 1).unwrap().offset, 6 * 64);
        assert_eq!(ledger.begin(&jid(7), 1).err(), Some(Refused::Repeat));
    }

    #[test]
    fn a_damaged_file_is_set_aside_and_a_newer_one_is_left_alone() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("ledger");
        std::fs::write(&path, "sylvite-ledger 2\n").unwrap();
        assert!(matches!(Ledger::load(dir.path()), Err(MinionError::Newer(_))) && path.exists());
        std::fs::write(&path, HEADER).unwrap();
        assert_eq!(Ledger::load(dir.path()).unwrap().unfinished().count(), 0);
        assert!(dir.path().join("ledger.damaged").exists());
    }
}
