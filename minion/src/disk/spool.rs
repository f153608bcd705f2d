//! Returns whose acknowledgement is late: a file for each, named by its jid.

use std::fs;
use std::path::{Path, PathBuf};

use sylvite_common::Jid;
use sylvite_common::entry::Entry;
use sylvite_common::files::{FileError, if_found};

use super::{Format, after_header, set_aside};
use crate::MinionError;

const HEADER: &str = "sylvite-spool 1\n";

#[derive(Clone)]
pub(crate) struct Spool(PathBuf);

impl Spool {
    pub fn new(dir: &Path) -> Self {
        Self(dir.join("spool"))
    }

    /// Oldest first.
    pub fn load(&self) -> Result<Vec<Entry>, MinionError> {
        let mut entries = Vec::new();
        for file in if_found(fs::read_dir(&self.0)).map_err(FileError::on("list", &self.0))?.into_iter().flatten() {
            let file = file.map_err(FileError::on("list", &self.0))?;
            let (Some(jid), path) = (file.file_name().to_str().and_then(|it| it.parse::<Jid>().ok()), file.path())
            else {
                continue;
            };
            let bytes = fs::read(&path).map_err(FileError::on("read", &path))?;
            let entry = after_header(&path, &bytes, HEADER)?.and_then(|body| rmp_serde::from_slice::<Entry>(body).ok());
            match entry.filter(|entry| entry.jid() == Some(&jid)) {
                Some(entry) => entries.push(entry),
                None => set_aside(&path)?,
            }
        }
        entries.sort_by(|a, b| a.jid().cmp(&b.jid()));
        Ok(entries)
    }

    /// Blocks until the disk has it, with secrets masked.
    pub fn write(&self, entry: &Entry) -> Result<(), FileError> {
        let Some(name) = entry.jid().map(Jid::as_str) else { return Ok(()) };
        Format { name, header: HEADER }.write(&self.0, Some(&entry.masked()))
    }

    pub fn has(&self, jid: &Jid) -> bool {
        self.0.join(jid.as_str()).exists()
    }

    pub fn remove(&self, jid: &Jid) -> Result<(), FileError> {
        let path = self.0.join(jid.as_str());
        if_found(fs::remove_file(&path)).map(drop).map_err(FileError::on("delete", &path))
    }
}

#[cfg(test)]
mod tests {
    use sylvite_common::Value;
    use sylvite_common::job::{Outcome, Return};

    use super::*;

    #[test]
    fn a_return_comes_back_masked_and_a_torn_one_is_set_aside() {
        let dir = tempfile::tempdir().unwrap();
        let spool = Spool::new(dir.path());
        let [whole, torn] = [1, 2].map(|number| Entry::Returns {
            jid: format!("{number:020}").parse().unwrap(),
            returns: vec![Return { id: "m".parse().unwrap(), outcomes: vec![Outcome::success(&Value::secret("pw"))] }],
        });
        [&whole, &torn].iter().for_each(|entry| spool.write(entry).unwrap());
        let path = spool.0.join(torn.jid().unwrap().as_str());
        fs::write(&path, &fs::read(&path).unwrap()[..30]).unwrap();

        assert_eq!(spool.load().unwrap(), [whole.masked()]);
        assert!(path.with_extension("damaged").exists());
        spool.remove(whole.jid().unwrap()).unwrap();
        assert_eq!(spool.load().unwrap(), []);
    }
}
