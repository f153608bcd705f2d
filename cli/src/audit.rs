//! `sylvite audit`: reads and verifies the audit trail.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde_json::Value;
use sylvite_common::config::MasterConfig;
use sylvite_common::job::Call;
use sylvite_common::value::from_value;
use sylvite_master::{Head, Verified, read_trail, verify_trail};
use sylvite_transport::local::{LocalError, Reply, Request};

use crate::failure::{Context, Exit, Failure, code};
use crate::flags::{ConfigDir, Invocation};
use crate::login::Line;
use crate::output::{self, note};

#[rustfmt::skip]
const KINDS: [&str; 16] = [
    "login", "token", "logout", "revoked", "refusal", "job", "runner", "wheel", "result", "key", "enrolment", "hook",
    "start", "stop", "skipped", "removed",
];

/// Reads or verifies the audit trail.
#[derive(clap::Parser)]
enum Flags {
    /// Check that no record has been changed, added or removed
    Verify {
        #[command(flatten)]
        source: Source,
        /// A record's number and hash, as an earlier run printed them; the trail has to hold it
        #[arg(long, value_name = "N:HASH", value_parser = head)]
        head: Vec<Head>,
        /// The first record that should be there, if earlier files have been moved away
        #[arg(long, value_name = "N")]
        from: Option<u64>,
    },
    /// Print records as JSON lines, oldest first
    Show {
        #[command(flatten)]
        source: Source,
        /// Only what this user did, and what came of it
        #[arg(long, value_name = "NAME")]
        user: Option<String>,
        /// Only records of these kinds, such as job,refusal
        #[arg(long, value_name = "KIND,...", value_delimiter = ',', value_parser = KINDS)]
        kind: Vec<String>,
        /// Only the records of this job
        #[arg(long)]
        jid: Option<String>,
        /// Only records from this time on, in UTC, such as 2026-01-31 or 2026-01-31T08:00
        #[arg(long, value_name = "TIME")]
        since: Option<jiff::civil::DateTime>,
    },
}

#[derive(clap::Args)]
struct Source {
    /// A copy of the trail: a folder, or a sink's file [default: this master's own]
    path: Option<PathBuf>,
    #[command(flatten)]
    config: ConfigDir,
}

pub fn main(invocation: Invocation) -> Exit {
    let flags = invocation.parse(&[]);
    crate::block_on(async {
        match flags {
            Flags::Verify { source, head, from } => verify(source, head, from).await,
            Flags::Show { source, user, kind, jid, since } => {
                let (since, mut theirs) = (since.map(|it| it.to_string()), std::collections::HashSet::new());
                let (path, _) = source.open().await?;
                show(&path, io::stdout().lock(), |record| {
                    let text = |name| record.get(name).and_then(Value::as_str);
                    let is_theirs = user.is_some() && text("user") == user.as_deref();
                    theirs.extend(text("jid").filter(|_| is_theirs).map(String::from));
                    (user.is_none() || is_theirs || text("jid").is_some_and(|it| theirs.contains(it)))
                        && (kind.is_empty() || kind.iter().any(|it| text("kind") == Some(it)))
                        && (jid.is_none() || text("jid") == jid.as_deref())
                        && text("time") >= since.as_deref()
                })
            }
        }
    })
}

impl Source {
    /// Where the trail is. A running master brings it up to date, and says where it ends.
    async fn open(self) -> Result<(PathBuf, Option<Head>), Failure> {
        if let Some(path) = self.path {
            return Ok((path, None));
        }
        let config = MasterConfig::load(&self.config.path())?.config;
        let dir = config.access.audit.ok_or_else(|| Failure::new("`audit` is off on this master"))?.dir;
        let line = Line::own(&config.node.sock_dir);
        // The leader of a cluster has a trail of its own.
        if config.store.is_some() && matches!(line.ask(&Request::Leader).await, Ok((Reply::Leader(Some(_)), _))) {
            return Ok((dir, None));
        }
        match crate::run::run(&line, Call::new("audit.head"), None).await {
            Ok(outcome) if outcome.failed => Err(Failure::new(outcome.value.unpack().py_str())),
            Ok(outcome) => Ok((dir, Some(from_value(&outcome.value.unpack())?))),
            Err(LocalError::NotRunning(_) | LocalError::Denied(_) | LocalError::NotAllowed(_)) => Ok((dir, None)),
            Err(error) => Err(error.into()),
        }
    }
}

async fn verify(source: Source, mut known: Vec<Head>, from: Option<u64>) -> Exit {
    let (path, head) = source.open().await?;
    known.extend(head);
    let Verified { first, head: Head { n, hash } } = verify_trail(&path, from, &known).map_err(Failure::new)?;
    output::print(&format!("Records {first} to {n} are whole.\nHead: {n}:{hash}"))?;
    if known.is_empty() {
        note("warning: with no master to ask and no --head, records cut from the end would not show");
    }
    Ok(code::OK)
}

fn show(path: &Path, out: impl Write, mut is_wanted: impl FnMut(&Value) -> bool) -> Exit {
    let (mut out, mut written, mut damaged) = (io::BufWriter::new(out), Ok(()), 0);
    // The master writes nothing but printable ASCII, so anything else must not reach a terminal.
    let is_clean = |line: &[u8]| line.iter().all(|byte| (b' '..=0x7f).contains(byte));
    let read = read_trail(path, |line| {
        let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line).trim_ascii();
        match serde_json::from_slice(line).ok().filter(|_| is_clean(line)) {
            Some(record) if is_wanted(&record) => written = out.write_all(line).and_then(|()| writeln!(out)),
            Some(_) => {}
            None => damaged += usize::from(!line.is_empty()),
        }
        written.is_ok()
    });
    match written.and_then(|()| out.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => {}
        other => other.context("cannot write to stdout")?,
    }
    read.map_err(Failure::new)?;
    if damaged > 0 {
        return Err(Failure::new(format!("{damaged} lines are not records; `sylvite audit verify` says where")));
    }
    Ok(code::OK)
}

fn head(text: &str) -> Result<Head, String> {
    let (n, hash) =
        text.split_once(':').filter(|it| it.1.len() == 64).ok_or("it must be a number, `:` and a whole hash")?;
    Ok(Head { n: n.parse().map_err(|_| "it must start with a record's number")?, hash: hash.to_lowercase() })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_copy_that_is_cut_short_is_an_error_unless_its_reader_has_gone() {
        struct Unread;
        impl Write for Unread {
            fn write(&mut self, _: &[u8]) -> io::Result<usize> {
                Err(io::ErrorKind::BrokenPipe.into())
            }

            fn flush(&mut self) -> io::Result<()> {
                Ok(())
            }
        }
        let trail = tempfile::NamedTempFile::new().unwrap();
        // Within the buffer, and beyond it.
        for text in [1, 2000].map(|records| "{\"n\":1}\n".repeat(records)) {
            std::fs::write(&trail, &text).unwrap();
            let mut room = vec![0; text.len()];
            let short = show(trail.path(), &mut room[1..], |_| true);
            assert!(short.is_err_and(|it| it.message.starts_with("cannot write to stdout")));
            assert_eq!(show(trail.path(), &mut room[..], |_| true).unwrap(), code::OK);
            assert_eq!(room, text.as_bytes());
            assert_eq!(show(trail.path(), Unread, |_| true).unwrap(), code::OK);
        }
    }
}
