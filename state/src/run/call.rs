//! One chunk, once its requisites allow it: its conditions, its state, its check, and again if it is to retry.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use sylvite_common::capability::Grains;
use sylvite_common::glob::Glob;
use sylvite_common::{Map, Value, map};
use sylvite_render::Renderer;

use super::callee::Callee;
use super::{Runner, conditions, slots};
use crate::compile::{Node, one_or_many};
use crate::{Chunk, Report, Stage};

pub(super) const PANICKED: &str = "An exception occurred in this state: the log has its message";

pub(super) struct Caller<'a> {
    pub runner: &'a Runner<'a>,
    pub renderer: &'a Renderer,
    pub notes: &'a Mutex<Map>,
    pub nodes: &'a [Node],
}

#[derive(Clone)]
pub(super) struct Ended {
    pub report: Report,
    /// False where `onfail` or `onchanges` kept it from running.
    pub ran: bool,
    /// Its own conditions kept it from running, and so from answering what it watches.
    pub skip_watch: bool,
    pub started: jiff::Timestamp,
    pub took: Duration,
    /// Those that a renderer of its own has seen.
    pub secrets: Vec<String>,
}

struct Retry {
    attempts: i128,
    until: bool,
    interval: i128,
    splay: i128,
}

impl Ended {
    fn of(report: Report) -> Self {
        let (started, took, secrets) = (jiff::Timestamp::now(), Duration::ZERO, Vec::new());
        Self { report, ran: true, skip_watch: false, started, took, secrets }
    }

    pub fn failed(comment: String) -> Self {
        Self::of(Report::failed(comment, Map::new()))
    }

    pub fn skipped(comment: &str) -> Self {
        Self { ran: false, ..Self::of(Report::done(comment, Map::new())) }
    }
}

impl Caller<'_> {
    /// A state that changed nothing itself then answers what it watches, if its module can.
    pub fn run(&self, chunk: &Chunk, changed: Vec<String>) -> Ended {
        let ended = self.with_retries(chunk);
        let is_quiet = ended.report.changes.is_empty() && !ended.skip_watch && !ended.report.has_failed();
        let can_answer = || Callee::find(self.runner.place, self.runner.states, &watcher(chunk, Vec::new())).is_ok();
        if is_quiet && !changed.is_empty() && can_answer() {
            let answered = self.with_retries(&watcher(chunk, changed));
            return Ended { started: ended.started, took: ended.took + answered.took, ..answered };
        }
        ended
    }

    fn with_retries(&self, chunk: &Chunk) -> Ended {
        let mut ended = self.call(chunk, self.runner.is_test);
        let Some(Retry { attempts, until, interval, splay }) = chunk.low.get("retry").and_then(Retry::read) else {
            return ended;
        };
        if self.runner.is_test {
            ended.report.comment += &format!(
                "  The state would be retried every {interval} seconds (with a splay of up to {splay} seconds) a maximum \
                 of {attempts} times or until a result of {} is returned",
                Value::from(until).py_str()
            );
            return ended;
        }
        let (started, began, mut earlier) = (ended.started, Instant::now() - ended.took, String::new());
        for attempt in 1..attempts {
            let seconds = interval.saturating_add(fastrand::i128(0..=splay)).try_into().unwrap_or(u64::MAX);
            if ended.report.result == Some(until) || !self.runner.place.sleep(Duration::from_secs(seconds)) {
                break;
            }
            let (result, comment) = (Value::from(ended.report.result).py_str(), &ended.report.comment);
            earlier += &format!(
                "Attempt {attempt}: Returned a result of \"{result}\", with the following comment: \"{comment}\"\n"
            );
            ended = self.call(chunk, false);
        }
        ended.report.comment.insert_str(0, &earlier);
        Ended { started, took: began.elapsed(), ..ended }
    }

    pub fn call(&self, chunk: &Chunk, is_test: bool) -> Ended {
        let (started, began) = (jiff::Timestamp::now(), Instant::now());
        let attempt = catch_unwind(AssertUnwindSafe(|| self.attempt(chunk, is_test)));
        let ended = attempt.unwrap_or_else(|_| Err(PANICKED.into())).unwrap_or_else(Ended::failed);
        Ended { started, took: began.elapsed(), ..ended }
    }

    fn attempt(&self, chunk: &Chunk, is_test: bool) -> Result<Ended, String> {
        let (function, place) = (self.function(chunk)?, self.runner.place);
        let mut warnings = function.check(&chunk.low)?;
        let conditions = conditions::check(place, &chunk.low, &mut warnings)?;
        if let Some(comment) = conditions {
            return Ok(Ended {
                skip_watch: true,
                ..Ended::of(Report { warnings, ..Report::done(comment, Map::new()) })
            });
        }
        let filled = slots::fill(place, &chunk.low)?;
        filled.iter().flat_map(Map::values).for_each(|value| self.renderer.note_secrets(value, false));
        let chosen = chunk.low.get("saltenv").filter(|_| !self.runner.settings.flag("lock_saltenv", false));
        let saltenv =
            chosen.or(chunk.low.get("__env__")).map(Value::py_str).or_else(|| self.runner.settings.text("saltenv"));
        let (low, saltenv) = (filled.as_ref().unwrap_or(&chunk.low), saltenv.as_deref().unwrap_or("base"));
        let mut report = function.run(
            &Stage { place, renderer: self.renderer, low, saltenv, notes: self.notes, chunk, nodes: self.nodes },
            is_test,
        );
        // A dry run has done nothing that the command could find.
        if let Some(commands) =
            low.get("check_cmd").filter(|it| it.is_truthy() && !is_test && !function.takes("check_cmd"))
        {
            let has_passed = conditions::all_succeed(place, one_or_many(commands))?;
            let comment = format!("check_cmd determined the state {}", if has_passed { "succeeded" } else { "failed" });
            report = Report { result: Some(has_passed), comment, ..report };
        }
        report.warnings.extend(warnings);
        Ok(Ended::of(report))
    }

    fn function(&self, chunk: &Chunk) -> Result<Callee, String> {
        let (name, sls) = (chunk.function(), chunk.text("__sls__"));
        let grains = self.runner.place.get::<dyn Grains>().map(Grains::current).unwrap_or_default();
        let mut disabled =
            grains.get("state_runs_disabled").map(one_or_many).unwrap_or_default().iter().map(Value::py_str);
        if let Some(glob) = disabled.find(|glob| Glob::new(glob).matches(&name)) {
            return Err(format!(
                "The state function \"{name}\" is currently disabled by \"{glob}\" in the grain state_runs_disabled"
            ));
        } else if let Some(umask) =
            chunk.low.get("umask").filter(|it| **it != Value::Null && crate::compile::umask(it).is_none())
        {
            return Err(format!("Invalid umask: {}", umask.py_str()));
        }
        let missing = |why| format!("State '{name}' was not found in SLS '{sls}'\nReason: {why}\n");
        Callee::find(self.runner.place, self.runner.states, chunk).map_err(missing)
    }
}

impl Retry {
    /// A setting of the wrong kind has its default.
    fn read(written: &Value) -> Option<Self> {
        let number = |name, default| written.get(name).and_then(Value::as_int).map_or(default, |it| it.max(0));
        let until = written.get("until").and_then(Value::as_bool).unwrap_or(true);
        let retry = Self {
            attempts: number("attempts", 2),
            until,
            interval: number("interval", 30),
            splay: number("splay", 0),
        };
        (*written != false.into()).then_some(retry)
    }
}

/// The chunk as its module's `mod_watch` gets it.
pub(super) fn watcher(chunk: &Chunk, changed: Vec<String>) -> Chunk {
    let mut low = chunk.low.clone();
    low.extend(map! { "sfun" => chunk.text("fun"), "fun" => "mod_watch", "__changed__" => changed });
    Chunk { low }
}

pub(super) fn listener(chunk: &Chunk, of: &str) -> Chunk {
    let mut low = chunk.low.clone();
    low.insert("__id__".into(), format!("listener_{of}").into());
    Chunk { low }
}
