//! The arguments that all `cmd` functions share.

use std::path::PathBuf;
use std::time::Duration;

use sylvite_common::Value;
use sylvite_common::capability::{Command, Program};
use sylvite_common::function::{Error, Result, Unsupported};
use sylvite_macros::FromArgs;

use super::values::{Encoding, Environment, Items, LogLevel, Umask};
use crate::shell_words;

#[derive(FromArgs)]
pub struct Options {
    /// A command line, or a list of a program and its arguments, which no shell sees.
    pub cmd: Vec<String>,
    /// The folder to run in. By default the user's home.
    pub cwd: Option<PathBuf>,
    /// The command's input. The two characters \n stand for a line break.
    pub stdin: Option<Value>,
    /// Leaves \n in `stdin` as it is.
    #[default(false)]
    pub stdin_raw_newlines: bool,
    /// The user to run as, with that user's groups and login environment.
    pub runas: Option<String>,
    /// The primary group to run with.
    pub group: Option<String>,
    /// The shell's path. By default the minion's $SHELL, or /bin/sh.
    pub shell: Option<PathBuf>,
    /// False splits the command into words and runs it without a shell.
    pub python_shell: Option<bool>,
    /// More variables: a map, or a list of maps.
    pub env: Option<Environment>,
    /// Passes on none of the minion's own variables.
    #[default(false)]
    pub clean_env: bool,
    /// Folders to put first in PATH.
    pub prepend_path: Option<String>,
    /// Runs in the C locale.
    #[default(true)]
    pub reset_system_locale: bool,
    /// In octal, such as 027.
    pub umask: Option<Umask>,
    /// Seconds after which the command's whole process group is killed.
    pub timeout: Option<f64>,
    /// Starts the command and returns at once.
    #[default(false)]
    pub bg: bool,
    /// Sends stderr into stdout. By default on for run and shell only.
    pub redirect_stderr: Option<bool>,
    /// Trims white space from the end of the output.
    #[default(true)]
    pub rstrip: bool,
    /// utf-8 (the default), latin-1 or ascii. Bytes that do not fit become U+FFFD.
    pub output_encoding: Option<Encoding>,
    /// The level at which the minion logs the output; quiet logs nothing.
    #[default("debug")]
    pub output_loglevel: Option<LogLevel>,
    /// Returns and shows no output.
    #[default(false)]
    pub hide_output: bool,
    /// Lets the job succeed whatever the exit status.
    #[default(false)]
    pub ignore_retcode: bool,
    /// Makes an error of a failing command's output.
    #[default(false)]
    pub raise_err: bool,
    /// Exit statuses that count as 0.
    pub success_retcodes: Option<Items<i32>>,
    /// Texts that mean success if stdout holds one.
    pub success_stdout: Option<Items<String>>,
    /// Texts that mean success if stderr holds one.
    pub success_stderr: Option<Items<String>>,
    pub _template: Unsupported,
    pub _saltenv: Unsupported,
    pub _log_callback: Unsupported,
    #[default(false)]
    pub _use_vt: Unsupported,
    pub _password: Unsupported,
    #[default(false)]
    pub _encoded_cmd: Unsupported,
}

impl Options {
    pub fn command(&self, merge_stderr: bool) -> Result<Command> {
        let named = |name: &Option<String>| name.clone().filter(|name| !name.is_empty());
        let given = |path: &Option<PathBuf>| path.clone().filter(|path| !path.as_os_str().is_empty());
        Ok(Command {
            program: self.program()?,
            shell: given(&self.shell),
            cwd: given(&self.cwd),
            user: named(&self.runas),
            group: named(&self.group),
            umask: self.umask.as_ref().map(|mask| mask.0),
            env: self.env.as_ref().map(|env| env.0.clone()).unwrap_or_default(),
            clean_env: self.clean_env,
            prepend_path: named(&self.prepend_path),
            c_locale: self.reset_system_locale,
            stdin: self.stdin.as_ref().map(|stdin| self.input(stdin)),
            merge_stderr: self.redirect_stderr.unwrap_or(merge_stderr),
            hidden: self.hide_output,
            timeout: self.limit()?,
            background: self.bg,
        })
    }

    fn program(&self) -> Result<Program> {
        Ok(match &self.cmd[..] {
            [script] if self.python_shell.unwrap_or(true) => Program::Script(script.clone()),
            [line] => Program::Words(shell_words::split(line).map_err(|why| invalid("cmd", why))?),
            words => Program::Words(words.to_vec()),
        })
    }

    fn input(&self, stdin: &Value) -> Vec<u8> {
        match stdin.exposed() {
            Value::Bytes(bytes) => bytes,
            text if self.stdin_raw_newlines => text.py_str().into(),
            text => text.py_str().replace("\\n", "\n").into(),
        }
    }

    fn limit(&self) -> Result<Option<Duration>> {
        let seconds = self.timeout.filter(|seconds| *seconds != 0.0);
        seconds.map(Duration::try_from_secs_f64).transpose().map_err(|why| invalid("timeout", why))
    }
}

fn invalid(name: &str, why: impl std::fmt::Display) -> Error {
    Error::Invocation(format!("Argument '{name}' is wrong: {why}"))
}
