//! Turns the course of a job into what `salt` prints.

use std::collections::HashMap;

use sylvite_common::job::{Call, Outcome, Return, Silence};
use sylvite_common::{Jid, Map, MinionId, Value, map};
use sylvite_transport::local::{Progress, Publish};

use super::flags::Show;
use super::follow::Followed;
use super::gathered::{self, Answer};
use super::tally::Tally;
use crate::failure::{Exit, Failure, code};
use crate::output::{Printer, note, text};

pub struct View {
    pub printer: Printer,
    show: Show,
    calls: Vec<Call>,
    mode: Mode,
    /// Whether batches would come unasked, from `--batch-safe-limit`.
    has_safe_limit: bool,
    jids: Vec<Jid>,
    /// In a batch, the job of each minion that is running.
    waves: Option<HashMap<MinionId, Jid>>,
    answers: Vec<Answer>,
    followed: Followed,
    tally: Tally,
}

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Stream,
    Detached,
    Static,
    Groups,
    Docs,
}

impl View {
    pub fn new(show: Show, publish: &Publish, printer: Printer) -> Self {
        let mode = match &publish.calls[..] {
            _ if !publish.wait => Mode::Detached,
            _ if show.group => Mode::Groups,
            [call] if call.fun == "sys.doc" => Mode::Docs,
            _ if show.all_at_once => Mode::Static,
            _ => Mode::Stream,
        };
        let has_safe_limit = publish.batch.as_ref().is_some_and(|batch| batch.from > 0);
        let (jids, waves, answers, followed, tally) = Default::default();
        let calls = publish.calls.clone();
        Self { printer, show, calls, mode, has_safe_limit, jids, waves, answers, followed, tally }
    }

    /// Whether anything is printed before the end.
    pub fn streams(&self) -> bool {
        self.mode == Mode::Stream || self.show.follow
    }

    pub fn show(&mut self, progress: Progress) {
        match progress {
            Progress::Expected { ids, .. } => self.tally.expected += ids.len(),
            Progress::Dropped(ids) => self.tally.dropped += ids.len(),
            Progress::Published(jid) => self.published(jid),
            Progress::Wave { jid, ids } => self.wave(jid, ids),
            Progress::Output(output) => self.followed.show(&output, &mut self.printer),
            Progress::Returns(returns) => returns.into_iter().for_each(|it| self.returned(it)),
            Progress::Missing { ids, why } => ids.into_iter().for_each(|id| self.missing(id, &why)),
            Progress::Done => {}
        }
    }

    fn published(&mut self, jid: Jid) {
        let heading = format!("Executing job with jid {jid}");
        let line = match self.show {
            _ if self.mode == Mode::Detached => Some(format!("Executed command with job ID: {jid}")),
            Show { verbose: true, .. } => Some(format!("{heading}\n{}\n", "-".repeat(heading.len()))),
            Show { show_jid: true, .. } => Some(format!("jid: {jid}")),
            _ => None,
        };
        match line {
            // --static promises a stdout that is one document.
            Some(line) if self.show.all_at_once || self.show.group => self.printer.remark(&line),
            Some(line) => self.printer.say(&line),
            None => {}
        }
        self.jids.push(jid);
    }

    fn wave(&mut self, jid: Jid, mut ids: Vec<MinionId>) {
        if self.waves.is_none() && self.has_safe_limit {
            self.printer.remark("\nNOTICE: Too many minions targeted, switching to batch execution.");
        }
        if self.mode == Mode::Stream {
            ids.sort();
            self.printer.remark(&format!("\nExecuting run on {}\n", ids.iter().collect::<Value>().py_repr()));
        }
        self.waves.get_or_insert_default().extend(ids.into_iter().map(|id| (id, jid.clone())));
        self.jids.push(jid);
    }

    fn returned(&mut self, Return { id, outcomes, .. }: Return) {
        let retcode = outcomes.iter().map(|it| it.retcode).filter(|&it| it != 0).max().unwrap_or(0);
        let mut values: Vec<_> = outcomes.iter().map(|it| it.value.unpack()).collect();
        self.tally.returned(&id, retcode);
        if self.mode == Mode::Stream && self.printer.chosen().is_none() && self.followed.remove_shown(&id, &mut values)
        {
            self.followed.show_end(&id, retcode, &mut self.printer);
            if values.iter().all(|value| value.as_str() == Some("")) {
                return;
            }
        }
        let (value, suggested) = match &outcomes[..] {
            [Outcome { out, .. }] if self.calls.len() == 1 => (values.remove(0), out.as_deref()),
            _ => (self.calls.iter().map(|call| Value::from(&call.fun)).zip(values).collect::<Map>().into(), None),
        };
        self.answer(Answer { id, value, retcode, is_missing: false }, suggested);
    }

    fn missing(&mut self, id: MinionId, why: &Silence) {
        self.tally.missing(&id, why);
        if !self.show.hide_timeout || self.show.verbose {
            self.answer(Answer { id, value: why.message().into(), retcode: 1, is_missing: true }, None);
        }
    }

    fn answer(&mut self, answer: Answer, suggested: Option<&str>) {
        let jid = self.waves.as_mut().and_then(|waves| waves.remove(&answer.id));
        // The missing come last, as in Salt, where the returns of the others cannot push them off the screen.
        if self.mode != Mode::Stream || answer.is_missing {
            self.answers.push(answer);
        } else {
            self.print(answer, jid, suggested);
        }
    }

    fn print(&mut self, answer: Answer, wave: Option<Jid>, suggested: Option<&str>) {
        // In a batch Salt sets these two beside the return.
        let mut shown = wave.map(|jid| map! { "retcode" => answer.retcode, "jid" => &jid }).unwrap_or_default();
        let failed = answer.retcode != 0 && !answer.is_missing;
        shown.insert((&answer.id).into(), answer.value);
        self.printer.data(&shown.into(), suggested, failed);
    }

    fn show_gathered(&mut self) {
        let answers = std::mem::take(&mut self.answers);
        match self.mode {
            Mode::Static => gathered::show_static(answers, &mut self.printer),
            Mode::Groups => gathered::show_groups(answers, &mut self.printer),
            Mode::Docs => gathered::show_docs(answers, &mut self.printer),
            Mode::Stream | Mode::Detached => answers.into_iter().for_each(|answer| self.print(answer, None, None)),
        }
    }

    /// Prints what was kept for the end, and gives the exit code.
    pub fn finish(mut self) -> Exit {
        if self.tally.expected <= self.tally.dropped && self.tally.targeted() == 0 {
            let sent = if self.jids.is_empty() { " No command was sent, no jid was assigned." } else { "" };
            self.printer.remark(&format!("No minions matched the target.{sent}"));
            self.printer.data(&if self.show.group { Value::List(Vec::new()) } else { Map::new().into() }, None, false);
            self.printer.flush()?;
            return Ok(no_return());
        }
        self.show_gathered();
        if let Some(jid) = self.jids.first().filter(|_| self.tally.held > 0) {
            let count = text::count(self.tally.held, "minion");
            note(format_args!(
                "The job is held for {count}. To see their returns later:\nsalt-run jobs.lookup_jid {jid}"
            ));
        }
        if self.show.summary && self.mode != Mode::Detached {
            self.printer.remark(&self.tally.summary(self.show.verbose));
        }
        self.printer.flush()?;
        let is_batch = self.waves.is_some();
        if is_batch && self.tally.dropped > 0 && self.tally.retcode != 0 {
            note(format_args!("The batch stopped before {}.", text::count(self.tally.dropped, "minion")));
        }
        Ok(match self.tally.retcode {
            0 => code::OK,
            highest if is_batch => code::of(highest),
            _ => {
                note("ERROR: Minions returned with non-zero exit code");
                code::FAILED
            }
        })
    }

    /// Prints what has come so far, and says how to get the rest.
    pub fn abandon(mut self) -> Result<Option<String>, Failure> {
        if !self.answers.is_empty() {
            self.show_gathered();
        }
        self.printer.flush()?;
        let rest = if self.waves.is_some() { "The batch starts no more minions. " } else { "" };
        let mut jids: Vec<_> = self.waves.map_or(self.jids, |waves| waves.into_values().collect());
        jids.sort();
        jids.dedup();
        let lookups: String = jids.iter().map(|jid| format!("\nsalt-run jobs.lookup_jid {jid}")).collect();
        let hint = || format!("{rest}Minions that have the job go on with it. To see their returns:\n{lookups}");
        Ok((!jids.is_empty()).then(hint))
    }
}

pub fn no_return() -> u8 {
    note("ERROR: No return received");
    code::NO_RETURN
}
