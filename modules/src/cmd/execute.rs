//! Runs a command and judges how it went.

use sylvite_common::Map;
use sylvite_common::capability::{End, Finished, Host, ThisJob};
use sylvite_common::function::{Error, FromArg, Kwargs, Result};
use sylvite_common::glob::Glob;

use super::options::Options;
use super::values::{Encoding, Items, LogLevel};

pub struct Ran {
    pub pid: u32,
    /// `None` for a command in the background.
    pub retcode: Option<i32>,
    pub job_retcode: i32,
    pub stdout: String,
    pub stderr: String,
}

/// Where stderr goes unless the caller says.
#[derive(PartialEq)]
pub enum Stderr {
    Merged,
    Apart,
}

pub async fn execute(
    host: &dyn Host,
    job: Option<&dyn ThisJob>,
    options: Options,
    unknown: Kwargs,
    stderr: Stderr,
) -> Result<Ran> {
    warn_of_unused(&options, &unknown);
    check_permitted(host.opts(), &options.cmd.join(" "))?;
    let finished = host.run(options.command(stderr == Stderr::Merged)?, job).await?;
    let mut ran = Ran::new(finished, &options);
    ran.log(&options);
    if options.hide_output {
        (ran.stdout, ran.stderr) = Default::default();
    }
    if options.raise_err && ran.job_retcode != 0 { Err(Error::new(ran.stdout)) } else { Ok(ran) }
}

/// Salt passes over these in silence, so existing trees carry them.
fn warn_of_unused(options: &Options, unknown: &Kwargs) {
    for name in unknown.0.keys().map(|name| name.py_str()).filter(|name| !name.starts_with("__")) {
        tracing::warn!("cmd has no argument {name:?}, so it has no effect");
    }
    if options.bg && (options.stdin.is_some() || options.timeout.is_some()) {
        tracing::warn!("stdin and timeout have no effect on a command with bg=True");
    }
}

fn check_permitted(opts: &Map, line: &str) -> Result<()> {
    let listed = |option: &str| -> Result<Option<bool>> {
        let Some(patterns) = opts.get(option).filter(|it| it.is_truthy()) else { return Ok(None) };
        let patterns = Vec::<String>::from_arg(patterns.clone()).map_err(|why| format!("Option '{option}' {why}"))?;
        Ok(Some(patterns.iter().any(|pattern| Glob::new(pattern).matches(line))))
    };
    if listed("cmd_blacklist_glob")? == Some(true) || listed("cmd_whitelist_glob")? == Some(false) {
        return Err(format!("The shell command \"{line}\" is not permitted").into());
    }
    Ok(())
}

impl Ran {
    fn new(finished: Finished, options: &Options) -> Self {
        let (mut stdout, mut stderr) = (text(finished.stdout, options), text(finished.stderr, options));
        let retcode = match finished.end {
            End::Exited(status) if is_excused(status, &stdout, &stderr, options) => Some(0),
            End::Exited(status) => Some(status),
            End::Detached => None,
            End::TimedOut => {
                let seconds = options.timeout.unwrap_or_default();
                (stdout, stderr) =
                    (format!("{} : Timed out after {seconds} seconds", options.cmd.join(" ")), "".into());
                Some(1)
            }
        };
        let job_retcode = retcode.filter(|_| !options.ignore_retcode).unwrap_or(0);
        Self { pid: finished.pid, retcode, job_retcode, stdout, stderr }
    }

    fn log(&self, options: &Options) {
        let level = options.output_loglevel.unwrap_or(LogLevel::Debug);
        if self.job_retcode != 0 && level != LogLevel::Quiet {
            // The rest of the line may hold secrets, and so may a variable that it starts with.
            let program = options.cmd.first().and_then(|line| line.split_whitespace().next()).unwrap_or("");
            let program = program.split_inclusive('=').next().unwrap_or_default();
            tracing::error!("Command '{}' failed with return code: {}", program.escape_debug(), self.job_retcode);
        }
        for (label, text) in [("stdout", &self.stdout), ("stderr", &self.stderr)] {
            if !text.is_empty() {
                level.log(label, text);
            }
        }
    }
}

fn text(output: Vec<u8>, options: &Options) -> String {
    let mut text = options.output_encoding.unwrap_or(Encoding::Utf8).decode(output);
    if options.rstrip {
        text.truncate(text.trim_end().len());
    }
    text
}

fn is_excused(status: i32, stdout: &str, stderr: &str, options: &Options) -> bool {
    let holds =
        |text: &str, signs: &Option<Items<String>>| signs.iter().flat_map(|it| &it.0).any(|it| text.contains(it));
    options.success_retcodes.as_ref().is_some_and(|codes| codes.0.contains(&status))
        || holds(stdout, &options.success_stdout)
        || holds(stderr, &options.success_stderr)
}
