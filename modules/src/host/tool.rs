//! Runs one of the system's programs for a function or a state, and waits for it.

use std::env;
use std::path::{Path, PathBuf};
use std::time::Duration;

use nix::unistd::{AccessFlags, access};
use sylvite_common::capability::{Command, End, Host, Program, ThisJob};
use sylvite_common::function::{Error, Result};
use sylvite_render::Place;

/// Searched after `PATH`, which a service manager may have left short.
const USUAL: [&str; 6] = ["/sbin", "/bin", "/usr/sbin", "/usr/bin", "/usr/local/sbin", "/usr/local/bin"];

/// No shell sees its words. It runs in `/` and in the C locale, so that its output can be parsed.
#[derive(Clone)]
#[must_use]
pub struct Tool {
    program: String,
    arguments: Vec<String>,
    command: Command,
}

pub struct Output {
    program: String,
    /// Its exit status, or minus the signal that ended it.
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Tool {
    pub fn new(program: impl Into<String>) -> Self {
        let command = Command { c_locale: true, hidden: true, cwd: Some("/".into()), ..Command::default() };
        Self { program: program.into(), arguments: Vec::new(), command }
    }

    pub fn arg(self, word: impl AsRef<str>) -> Self {
        self.args([word])
    }

    /// An `Option` will do for one word or none.
    pub fn args(mut self, words: impl IntoIterator<Item: AsRef<str>>) -> Self {
        self.arguments.extend(words.into_iter().map(|word| word.as_ref().to_owned()));
        self
    }

    pub fn flag(self, flag: &str, is_on: bool) -> Self {
        self.args(is_on.then_some(flag))
    }

    /// The option and its value as two words, if there is a value.
    pub fn option(self, option: &str, value: Option<impl ToString>) -> Self {
        self.args(value.into_iter().flat_map(|value| [option.to_owned(), value.to_string()]))
    }

    pub fn env(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.command.env.push((name.into(), value.into()));
        self
    }

    /// The way for a secret, since all users can read a command line.
    pub fn stdin(mut self, input: impl Into<Vec<u8>>) -> Self {
        self.command.stdin = Some(input.into());
        self
    }

    pub fn user(mut self, user: Option<&str>) -> Self {
        self.command.user = user.map(String::from);
        self
    }

    pub fn cwd(mut self, folder: impl Into<PathBuf>) -> Self {
        self.command.cwd = Some(folder.into());
        self
    }

    pub fn timeout(mut self, limit: Option<Duration>) -> Self {
        self.command.timeout = limit;
        self
    }

    /// Its stdout. Any status but 0 is an error.
    pub fn run(self, place: &Place) -> Result<String> {
        self.output(place)?.success()
    }

    /// It fails only if the program is missing, cannot start or runs out of time.
    pub fn output(self, place: &Place) -> Result<Output> {
        let (Self { program, arguments, command }, job) = (self, place.get::<dyn ThisJob>().ok());
        if job.is_some_and(ThisJob::is_ended) {
            return Err(format!("The job was ended before {program} ran").into());
        }
        let file = if program.contains('/') { Some(program.clone()) } else { which(&program) };
        let file = file.ok_or_else(|| Error::CommandNotFound(format!("{program} is not installed")))?;
        let words = Program::Words([file].into_iter().chain(arguments).collect());
        let user = command.user.clone().or_else(super::other_runas);
        let finished = place.wait(place.get::<dyn Host>()?.run(Command { program: words, user, ..command }, job))?;
        let End::Exited(code) = finished.end else { return Err(format!("{program} ran out of time").into()) };
        let [stdout, stderr] = [finished.stdout, finished.stderr].map(|it| String::from_utf8_lossy(&it).into_owned());
        Ok(Output { program, code, stdout, stderr })
    }
}

impl Output {
    pub fn success(self) -> Result<String> {
        match self.code {
            0 => Ok(self.stdout),
            code => Err(format!("{} failed with status {code}: {}", self.program, self.message()).into()),
        }
    }

    /// What it said of a failure.
    pub fn message(&self) -> &str {
        if self.stderr.trim().is_empty() { self.stdout.trim() } else { self.stderr.trim() }
    }
}

/// Refuses a name that a program would take for an option, or a file for two lines.
pub fn operand(name: &str) -> Result<&str> {
    let why = match name {
        "" => "is empty",
        _ if name.starts_with('-') => "starts with '-'",
        _ if name.contains(char::is_control) => "holds a control character",
        _ => return Ok(name),
    };
    Err(Error::Invocation(format!("The name '{}' {why}", name.escape_debug())))
}

/// As [`operand`], for a name that is also that of a file.
pub fn file_name(name: &str) -> Result<&str> {
    match operand(name)? {
        name if name.contains('/') => Err(Error::Invocation(format!("The name '{name}' holds a '/'"))),
        name => Ok(name),
    }
}

/// The path of a program.
pub fn which(name: &str) -> Option<String> {
    let runs = |path: &Path| path.is_file() && access(path, AccessFlags::X_OK).is_ok();
    if name.contains('/') {
        return runs(Path::new(name)).then(|| name.to_owned());
    }
    let path = env::var_os("PATH").unwrap_or_default();
    let mut candidates = env::split_paths(&path).chain(USUAL.map(PathBuf::from)).map(|dir| dir.join(name));
    candidates.find(|it| runs(it)).map(|it| it.display().to_string())
}

#[cfg(test)]
pub(crate) mod limits {
    use sylvite_common::Map;
    use sylvite_common::testing::{Slow, at_limit_async};

    use super::*;

    pub fn ended(code: i32, stderr: &str) -> Output {
        Output { program: "a".into(), code, stdout: String::new(), stderr: stderr.into() }
    }

    /// The tool may take `seconds`, and no more. Its program need not be installed.
    pub async fn may_take(seconds: usize, make: fn(&Place) -> Tool) {
        at_limit_async(seconds, "ran out of time", async |n| {
            let run = move |place: Place| Tool { program: "/a".into(), ..make(&place) }.run(&place);
            Place::new(std::sync::Arc::new(Slow(n, Map::new()))).run(run).await?
        })
        .await;
    }
}
