//! What all command lines share.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use clap::error::{ContextKind, ErrorKind};
use clap::{Arg, ArgAction, ArgMatches, Command};
use sylvite_common::VERSION;
use sylvite_common::config::LogLevel;
use sylvite_modules::SALT_VERSION;

use crate::failure::{Failure, code};
use crate::output::{self, note};

/// A command's name and the words after it.
pub struct Invocation {
    program: &'static str,
    pub name: &'static str,
    pub words: Vec<OsString>,
    /// Is given the command's flags, and ends the process, in place of the command.
    reader: Option<Reader>,
}

pub type Reader = Box<dyn FnOnce(Command) -> crate::failure::Exit>;

/// Flags of Salt's that this release lacks. Each entry lists one flag's spellings, and ends in `=` if it takes a value.
pub type Lacking = &'static [&'static str];

/// Of every Salt command.
pub const LACKING_EVERYWHERE: Lacking = &["--saltfile="];

/// Of the commands that print data.
pub const LACKING_IN_CLIENTS: Lacking = &["--hard-crash", "--saltfile="];

impl Invocation {
    pub fn new(program: &'static str, name: &'static str, words: Vec<OsString>) -> Self {
        Self { program, name, words, reader: None }
    }

    /// One that runs nothing: for the man pages and for completion.
    pub fn to_read(program: &'static str, name: &'static str, reader: Reader) -> Self {
        Self { program, name, words: Vec::new(), reader: Some(reader) }
    }

    /// Reads the flags as Python's optparse would: anywhere on the line, and by any prefix that is unique.
    /// It ends the process after `--help`, `--version` and mistakes.
    pub fn parse<F: clap::Parser>(mut self, lacking: &[Lacking]) -> F {
        let lacking = || lacking.iter().flat_map(|flags| flags.iter().copied());
        let mut command = self.command(F::command()).args(lacking().map(hidden));
        if let Some(reader) = self.reader.take() {
            exit(reader(command));
        }
        let matches = command.try_get_matches_from_mut(&self.words).unwrap_or_else(|error| {
            ambiguity(&command, &error).map_or_else(|| exit_with(&error), |why| exit(Err(Failure::usage(why))))
        });
        if let Some(report) = self.version_report(&matches) {
            exit(output::print(&report).map(|()| code::OK));
        }
        if let Some(flag) = lacking().find(|flag| matches.value_source(flag).is_some()) {
            let flag = flag.trim_end_matches('=').replace(' ', "/");
            exit(Err(Failure::usage(format!("this release of {} does not support {flag}", self.name))));
        }
        F::from_arg_matches(&matches).unwrap_or_else(|error| exit_with(&error))
    }

    fn command(&self, command: Command) -> Command {
        let switch = |name| Arg::new(name).long(name).action(ArgAction::SetTrue).help_heading(None);
        let shown =
            if self.name.starts_with("salt") { self.name.into() } else { format!("{} {}", self.program, self.name) };
        (command.name(self.name).bin_name(shown).no_binary_name(true))
            .infer_long_args(true)
            .args_override_self(true)
            .mut_args(|arg| if arg.get_action().takes_values() { arg.allow_negative_numbers(true) } else { arg })
            .arg(switch("version").help("Print the version"))
            .arg(switch("versions-report").short('V').help("Print the versions of Sylvite and of this system"))
    }

    fn version_report(&self, matches: &ArgMatches) -> Option<String> {
        // Scripts take the second word for the release of Salt whose behaviour they can count on.
        let short = || format!("{} {SALT_VERSION} (Sylvite {VERSION})", self.name);
        matches.get_flag("versions-report").then(versions_report).or_else(|| matches.get_flag("version").then(short))
    }
}

pub fn versions_report() -> String {
    let mut report = format!(
        "Sylvite Version:\n    Sylvite: {VERSION}\n\nAnswers As:\n       Salt: {SALT_VERSION}\n\nSystem Versions:\n"
    );
    if let Ok(host) = nix::sys::utsname::uname() {
        for (name, value) in [("machine", host.machine()), ("release", host.release()), ("system", host.sysname())] {
            report += &format!("{name:>11}: {}\n", value.display());
        }
    }
    report
}

fn hidden(flag: &'static str) -> Arg {
    let arg = Arg::new(flag).hide(true).action(ArgAction::Set).allow_hyphen_values(flag.ends_with('='));
    let arg = if flag.ends_with('=') { arg } else { arg.num_args(0).default_missing_value("") };
    flag.trim_end_matches('=').split(' ').fold(arg, |arg, spelling| match spelling.strip_prefix("--") {
        Some(long) if arg.get_long().is_some() => arg.alias(long),
        Some(long) => arg.long(long),
        None => arg.short(spelling.chars().next_back()),
    })
}

/// clap reports a prefix of several flags as an unknown flag.
fn ambiguity(command: &Command, error: &clap::Error) -> Option<String> {
    let word = error.get(ContextKind::InvalidArg).filter(|_| error.kind() == ErrorKind::UnknownArgument)?.to_string();
    let prefix = word.strip_prefix("--")?;
    let longs = command.get_arguments().flat_map(|arg| {
        arg.get_long().into_iter().chain(arg.get_all_aliases().unwrap_or_default()).find(|it| it.starts_with(prefix))
    });
    let longs: Vec<_> = longs.map(|long| format!("--{long}")).collect();
    (longs.len() > 1).then(|| format!("{word} could be any of {}", longs.join(", ")))
}

fn exit_with(error: &clap::Error) -> ! {
    if error.use_stderr() {
        note(error.to_string().trim_end());
        exit(Ok(code::USAGE));
    }
    exit(output::print(&error.to_string()).map(|()| code::OK))
}

fn exit(end: crate::failure::Exit) -> ! {
    std::process::exit(end.unwrap_or_else(|failure| failure.report()).into())
}

#[derive(clap::Args)]
pub struct ConfigDir {
    /// The folder of the config files [default: $SALT_CONFIG_DIR, or /etc/salt]
    #[arg(short, long, value_name = "DIR", help_heading = None)]
    config_dir: Option<PathBuf>,
}

impl From<Option<PathBuf>> for ConfigDir {
    fn from(config_dir: Option<PathBuf>) -> Self {
        Self { config_dir }
    }
}

impl ConfigDir {
    pub fn path(&self) -> PathBuf {
        let from_env = || std::env::var_os("SALT_CONFIG_DIR").filter(|it| !it.is_empty()).map(PathBuf::from);
        absolute(self.config_dir.clone().or_else(from_env).unwrap_or_else(|| "/etc/salt".into()))
    }
}

/// A daemon leaves the folder that it was started in.
pub fn absolute(path: PathBuf) -> PathBuf {
    std::path::absolute(&path).unwrap_or(path)
}

#[derive(Default, clap::Args)]
#[command(next_help_heading = "Logging")]
pub struct LogFlags {
    /// What to log on stderr: quiet, critical, error, warning, info, profile, debug, trace, garbage or all
    #[arg(short, long, value_name = "LEVEL")]
    pub log_level: Option<LogLevel>,
    /// Log to this file
    #[arg(long, value_name = "FILE")]
    pub log_file: Option<PathBuf>,
    /// What to log in the file
    #[arg(long, value_name = "LEVEL")]
    pub log_file_level: Option<LogLevel>,
}

#[derive(clap::Args)]
pub struct NoParse {
    /// Pass the values of these named arguments as text, not as YAML
    #[arg(long, value_name = "NAME,...", value_delimiter = ',', help_heading = None)]
    pub no_parse: Vec<String>,
}

/// A number of seconds, up to a year.
pub fn seconds(text: &str) -> Result<Duration, String> {
    let number = text.parse::<f64>().ok().filter(|number| *number <= 366.0 * 86_400.0);
    number.map(|it| Duration::from_secs_f64(it.max(0.0))).ok_or("it must be a number of seconds, up to a year".into())
}

/// Who became root to run this command.
pub fn sudo_user() -> Option<String> {
    std::env::var("SUDO_USER").ok().filter(|name| !name.is_empty())
}
