//! The switches' own record of who wrote to them.

use std::fs::File;
use std::io::Write;
use std::path::Path;

use sylvite_common::files::FileError;

pub(super) struct Log(Option<File>);

/// One session of one switch.
pub(super) struct Visitor {
    pub switch: String,
    pub session: u32,
    pub user: String,
}

impl Log {
    pub fn open(path: Option<&Path>) -> Result<Self, FileError> {
        let open = |path| File::options().append(true).create(true).open(path).map_err(FileError::on("open", path));
        path.map(open).transpose().map(Self)
    }

    /// The line is in the file before the client has its reply.
    pub fn record(&self, Visitor { switch, session, user }: &Visitor, event: &str) {
        let Some(mut file) = self.0.as_ref() else { return };
        let line = format!("{} {switch} {session} {user} {event}\n", jiff::Timestamp::now().as_microsecond());
        if let Err(why) = file.write_all(line.as_bytes()) {
            tracing::warn!("the simulated switch cannot write its log: {why}");
        }
    }
}
