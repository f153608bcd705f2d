//! Returns whose acknowledgement is late: a file for each, named by its jid.

use std::fs;
use std::path::{Path, PathBuf};

use sylvite_common::Jid;
use sylvite_common::entry::Entry;
use sylvite_common::files::{FileError, if_found};

use super::{Format, after_header, set_aside};
use crate::MinionError;

/// One entry.
const HEADER: &str = "sylvite-spool 1\n";
/// A list of entries: a job of the minion's own, and its return.
const WITH_JOB: &str = "sylvite-spool 2\n";

#[derive(Clone)]
pub(crate) struct Spool(PathBuf);

impl Spool {
    pub fn new(dir: &Path) -> Self {
        Self(dir.join("spool"))
    }

    /// Oldest first.
    pub fn load(&self) -> Result<Vec<Vec<Entry>>, MinionError> {
        let mut all: Vec<Vec<Entry>> = Vec::new();
        for file in if_found(fs::read_dir(&self.0)).map_err(FileError::on("list", &self.0))?.into_iter().flatten() {
            let file = file.map_err(FileError::on("list", &self.0))?;
            let (Some(jid), path) = (file.file_name().to_str().and_then(|it| it.parse::<Jid>().ok()), file.path())
            else {
                continue;
            };
            let bytes = fs::read(&path).map_err(FileError::on("read", &path))?;
            let entries: Option<Vec<Entry>> = match bytes.strip_prefix(HEADER.as_bytes()) {
                Some(body) => sylvite_transport::decode(body).ok().map(|entry| vec![entry]),
                None => after_header(&path, &bytes, WITH_JOB)?.and_then(|body| sylvite_transport::decode(body).ok()),
            };
            match entries.filter(|it| !it.is_empty() && it.iter().all(|entry| entry.jid() == Some(&jid))) {
                Some(entries) => all.push(entries),
                None => set_aside(&path)?,
            }
        }
        all.sort_by(|a, b| a[0].jid().cmp(&b[0].jid()));
        Ok(all)
    }

    /// Blocks until the disk has it, with secrets masked.
    pub fn write(&self, entries: &[Entry]) -> Result<(), FileError> {
        let Some(name) = entries.first().and_then(Entry::jid).map(Jid::as_str) else { return Ok(()) };
        match &entries.iter().map(Entry::masked).collect::<Vec<_>>()[..] {
            [entry] => Format { name, header: HEADER }.write(&self.0, Some(entry)),
            both => Format { name, header: WITH_JOB }.write(&self.0, Some(&both)),
        }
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
            returns: vec![Return::new("m".parse().unwrap(), vec![Outcome::success(&Value::secret("pw"))])],
        });
        [&whole, &torn].iter().for_each(|entry| spool.write(std::slice::from_ref(entry)).unwrap());
        let path = spool.0.join(torn.jid().unwrap().as_str());
        fs::write(&path, &fs::read(&path).unwrap()[..30]).unwrap();

        assert_eq!(spool.load().unwrap(), [[whole.masked()]]);
        assert!(path.with_extension("damaged").exists());
        spool.remove(whole.jid().unwrap()).unwrap();
        assert!(spool.load().unwrap().is_empty());
    }
}
