//! Logs to stderr and to a file, at Salt's levels, in its formats or in JSON.

mod line;

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError, RwLock};

use line::Line;
use sylvite_common::config::{LogFormat, LogLevel, NodeConfig};
use sylvite_common::lock;
use tracing::level_filters::LevelFilter;
use tracing::{Event, Level, Metadata, span};

use crate::failure::{Context, Failure};
use crate::flags::{LogFlags, absolute};

static LOG: OnceLock<Log> = OnceLock::new();
static PROGRAM: OnceLock<&str> = OnceLock::new();

struct Log {
    levels: RwLock<Levels>,
    /// It is opened only when its level is not `quiet`.
    file: Mutex<Option<LogFile>>,
}

#[derive(Clone, Copy)]
struct Levels {
    console: LogLevel,
    file: LogLevel,
    /// For the console, and for the file.
    formats: [LogFormat; 2],
}

/// The daemon or the command, as lines of JSON name it.
pub fn name_program(name: &'static str) {
    PROGRAM.get_or_init(|| name);
}

/// A command logs to a file only if its flags name one.
pub fn start_for_command(flags: &LogFlags, node: &NodeConfig) -> Result<(), Failure> {
    start(flags, node, flags.log_file.clone().map(absolute).as_deref())
}

pub fn start(flags: &LogFlags, node: &NodeConfig, file: Option<&Path>) -> Result<(), Failure> {
    set_levels(flags, node, file)?;
    Ok(tracing::subscriber::set_global_default(Subscriber(LOG.get_or_init(Log::quiet)))?)
}

/// Flags outrank the config, at a reload too.
pub fn set_levels(flags: &LogFlags, node: &NodeConfig, file: Option<&Path>) -> Result<(), Failure> {
    // As in Salt, the file follows the console unless it has a level of its own.
    let inherited = flags.log_level.filter(|_| node.log_level_logfile == node.log_level);
    let level = file.map_or(LogLevel::Quiet, |_| flags.log_file_level.or(inherited).unwrap_or(node.log_level_logfile));
    let log = LOG.get_or_init(Log::quiet);
    if let Some(path) = file.filter(|_| level != LogLevel::Quiet && log.file().is_none()) {
        *log.file() = Some(LogFile::open(path).context(format_args!("cannot log to {}", path.display()))?);
    }
    let formats = [node.log_fmt_console, node.log_fmt_logfile];
    let levels = Levels { console: flags.log_level.unwrap_or(node.log_level), file: level, formats };
    *log.levels.write().unwrap_or_else(PoisonError::into_inner) = levels;
    tracing::callsite::rebuild_interest_cache();
    Ok(())
}

/// Says why a daemon ends, in the log file and on the console at any level. Gives the exit code.
pub fn report_failure(failure: &Failure) -> u8 {
    let Some(log) = LOG.get() else { return failure.report() };
    let line = Line::new(LogLevel::Critical, module_path!(), line!(), &failure.message);
    log.to_file(&line);
    if log.levels().formats[0] == LogFormat::Text {
        return failure.report();
    }
    _ = io::stderr().write_all(line.for_console(LogFormat::Json).as_bytes());
    failure.code
}

impl Log {
    fn quiet() -> Self {
        let levels = Levels { console: LogLevel::Quiet, file: LogLevel::Quiet, formats: Default::default() };
        Self { levels: levels.into(), file: Mutex::default() }
    }

    fn levels(&self) -> Levels {
        *self.levels.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn file(&self) -> MutexGuard<'_, Option<LogFile>> {
        lock(&self.file)
    }

    fn lowest(&self) -> LogLevel {
        let Levels { console, file, .. } = self.levels();
        console.min(file)
    }

    fn to_console(&self, line: &Line<'_>) {
        let Levels { console, formats: [format, _], .. } = self.levels();
        if line.level >= console {
            _ = io::stderr().write_all(line.for_console(format).as_bytes());
        }
    }

    fn to_file(&self, line: &Line<'_>) {
        let Levels { file, formats: [_, format], .. } = self.levels();
        if line.level >= file {
            let text = line.for_file(format);
            self.file().iter_mut().for_each(|file| file.append(&text));
        }
    }
}

struct LogFile {
    path: PathBuf,
    file: File,
}

impl LogFile {
    fn open(path: &Path) -> io::Result<Self> {
        Ok(Self { path: path.to_owned(), file: File::options().append(true).create(true).mode(0o640).open(path)? })
    }

    /// Follows the name when logrotate has moved the file. Until a new one can be made, the old one is written.
    fn append(&mut self, text: &str) {
        let identity = |metadata: io::Result<fs::Metadata>| metadata.map(|it| (it.dev(), it.ino())).ok();
        if identity(fs::metadata(&self.path)) != identity(self.file.metadata())
            && let Ok(fresh) = Self::open(&self.path)
        {
            *self = fresh;
        }
        // A full disk must not stop the daemon, and there is nowhere to report it.
        _ = self.file.write_all(text.as_bytes());
    }
}

/// Salt's lines have no place for spans, so this keeps no state for them.
struct Subscriber(&'static Log);

impl tracing::Subscriber for Subscriber {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.is_event() && level_of(*metadata.level()) >= self.0.lowest()
    }

    fn max_level_hint(&self) -> Option<LevelFilter> {
        let levels = [Level::TRACE, Level::DEBUG, Level::INFO, Level::WARN, Level::ERROR];
        Some(levels.into_iter().find(|&level| level_of(level) >= self.0.lowest()).into())
    }

    fn event(&self, event: &Event<'_>) {
        let metadata = event.metadata();
        let mut line = Line::new(level_of(*metadata.level()), metadata.target(), metadata.line().unwrap_or(0), "");
        event.record(&mut line);
        self.0.to_console(&line);
        self.0.to_file(&line);
    }

    fn new_span(&self, _: &span::Attributes<'_>) -> span::Id {
        span::Id::from_u64(1)
    }

    fn record(&self, _: &span::Id, _: &span::Record<'_>) {}

    fn record_follows_from(&self, _: &span::Id, _: &span::Id) {}

    fn enter(&self, _: &span::Id) {}

    fn exit(&self, _: &span::Id) {}
}

fn level_of(level: Level) -> LogLevel {
    match level {
        Level::ERROR => LogLevel::Error,
        Level::WARN => LogLevel::Warning,
        Level::INFO => LogLevel::Info,
        Level::DEBUG => LogLevel::Debug,
        Level::TRACE => LogLevel::Trace,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_is_one_line_and_follows_a_rotated_file() {
        let dir = tempfile::tempdir().unwrap();
        let (path, rotated) = (dir.path().join("minion"), dir.path().join("minion.1"));
        let levels = Levels { console: LogLevel::Quiet, file: LogLevel::Warning, formats: Default::default() }.into();
        let log = Log { levels, file: Some(LogFile::open(&path).unwrap()).into() };
        log.to_file(&Line::new(LogLevel::Error, "a::b", 7, "one\n\x1b[2J"));
        fs::rename(&path, &rotated).unwrap();
        log.to_file(&Line::new(LogLevel::Info, "a::b", 8, "too low"));
        log.to_file(&Line::new(LogLevel::Warning, "a::b", 9, "two"));

        let after_time = |path| fs::read_to_string(path).unwrap()[24..].replace(&std::process::id().to_string(), "PID");
        assert_eq!(after_time(rotated), "[a.b              :7   ][ERROR   ][PID] one\\n\\u{1b}[2J\n");
        assert_eq!(after_time(path), "[a.b              :9   ][WARNING ][PID] two\n");
    }
}
