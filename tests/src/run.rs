//! A command that has ended.

use std::collections::BTreeSet;
use std::fmt;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use serde_json::{Map, Value};

use crate::PATIENCE;

pub struct Run {
    /// As a shell gives it: 128 and the number of the signal, if one ended it.
    pub code: i32,
    pub out: String,
    pub err: String,
    /// From before it was started until it had exited.
    pub elapsed: Duration,
}

impl Run {
    /// A command that hangs is left to the keeper of its group.
    #[track_caller]
    pub fn of(mut command: Command) -> Self {
        let (shown, (sender, receiver)) = (format!("{command:?}"), mpsc::channel());
        std::thread::spawn(move || {
            let start = Instant::now();
            let output = command.stdout(Stdio::piped()).stderr(Stdio::piped()).output();
            sender.send(output.map(|it| Self::new(it.status, &it.stdout, &it.stderr, start.elapsed()))).ok()
        });
        match receiver.recv_timeout(PATIENCE * 2) {
            Ok(Ok(run)) => run,
            Ok(Err(error)) => panic!("cannot start {shown}: {error}"),
            Err(_) => panic!("{shown} did not end"),
        }
    }

    pub(crate) fn new(status: ExitStatus, out: &[u8], err: &[u8], elapsed: Duration) -> Self {
        let code = status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or(0));
        Self { code, out: String::from_utf8_lossy(out).into(), err: String::from_utf8_lossy(err).into(), elapsed }
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "{self}");
        self
    }

    #[track_caller]
    pub fn ok(self) -> Self {
        self.exits(0)
    }

    /// Checks that it failed with this code and gave this reason on stderr.
    #[track_caller]
    pub fn fails(self, code: i32, reason: &str) -> Self {
        assert!(self.err.contains(reason), "expected {reason:?} on stderr of {self}");
        self.exits(code)
    }

    /// The JSON documents on stdout, less any lines of prose between them.
    pub fn documents(&self) -> Vec<Value> {
        let (mut rest, mut found) = (self.out.trim_start(), Vec::new());
        while !rest.is_empty() {
            let mut stream = serde_json::Deserializer::from_str(rest).into_iter();
            let end = match stream.next() {
                Some(Ok(document)) => (found.push(document), stream.byte_offset()).1,
                _ => rest.find('\n').unwrap_or(rest.len()),
            };
            rest = rest[end..].trim_start();
        }
        found
    }

    /// The JSON on stdout, with a stream of one map for each minion joined into one.
    #[track_caller]
    pub fn data(&self) -> Value {
        let mut joined = Map::new();
        for document in self.documents() {
            let Value::Object(map) = document else { return document };
            for (key, value) in map {
                assert!(!joined.contains_key(&key), "{key} is printed twice by {self}");
                joined.insert(key, value);
            }
        }
        joined.into()
    }

    /// The minions that returned `true`.
    pub fn answered(&self) -> BTreeSet<String> {
        let maps = self.documents().into_iter().filter_map(|it| it.as_object().cloned());
        maps.flatten().filter(|(_, value)| *value == true).map(|(id, _)| id).collect()
    }

    /// The job id that `--async`, `-v` or `--show-jid` printed.
    #[track_caller]
    pub fn jid(&self) -> String {
        let is_jid = |word: &&str| word.get(..20).is_some_and(|it| it.bytes().all(|byte| byte.is_ascii_digit()));
        let Some(jid) = self.out.split_whitespace().find(is_jid) else { panic!("no job id in {self}") };
        jid.to_owned()
    }
}

impl fmt::Display for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a command that exited {}\n--- stdout\n{:.4000}\n--- stderr\n{:.4000}", self.code, self.out, self.err)
    }
}
