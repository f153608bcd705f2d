//! One job while it runs: its calls, its process groups and its live output.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use nix::errno::Errno;
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use sylvite_common::capability::ThisJob;
use sylvite_common::job::{Call, Job, Outcome, Output, Stream};
use sylvite_common::{Map, lock, map};
use sylvite_transport::link::{MAX_RETURN, Time};
use tokio::sync::Notify;

use crate::home::{Home, Notice};
use crate::place::Place;

/// How much followed output may wait for the link. Beyond it, lines are counted and left out.
const MAX_UNSENT_OUTPUT: usize = 1 << 20;

pub(crate) struct Running {
    pub job: Job,
    pub home: Arc<Home>,
    pub sender: Sender,
    state: Mutex<State>,
    /// Rings when the job has been told to end and has no process left.
    ended: Notify,
}

/// Who has asked for a job, and so what becomes of its return.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Sender {
    /// With its place in the list, unless that is not known.
    Master(Option<usize>),
    /// The master hears of the job with its return.
    Itself,
    Unreported,
}

#[derive(Default)]
struct State {
    started: Option<Time>,
    groups: Vec<u32>,
    ended_by: Option<Signal>,
    is_abandoned: bool,
    output: Vec<Output>,
    output_bytes: usize,
    skipped: u64,
}

impl Running {
    pub fn new(job: Job, home: &Arc<Home>) -> Arc<Self> {
        Self::sent_by(Sender::Master(None), job, home)
    }

    pub fn sent_by(sender: Sender, job: Job, home: &Arc<Home>) -> Arc<Self> {
        Arc::new(Self { job, home: home.clone(), sender, state: Mutex::default(), ended: Notify::new() })
    }

    pub fn master(&self) -> Option<usize> {
        if let Sender::Master(master) = self.sender { master } else { None }
    }

    /// `None` if its first call has not begun.
    pub fn elapsed(&self) -> Option<Duration> {
        lock(&self.state).started.map(|at| Time::now().since(at))
    }

    /// Runs the calls in order, and gives an outcome for each.
    pub async fn run(self: Arc<Self>) -> Vec<Outcome> {
        self.run_as(false).await
    }

    /// `is_native` if none of the calls is to a module of the user's, which then need not be looked for.
    pub async fn run_as(self: Arc<Self>, is_native: bool) -> Vec<Outcome> {
        let (place, mut outcomes, mut room) = (Place::new(&self), Vec::new(), Room::default());
        lock(&self.state).started = Some(Time::now());
        for call in &self.job.calls {
            let ran = tokio::select! {
                biased;
                () = self.ended.notified() => None,
                outcome = self.call(&place, call, is_native), if self.ended_by().is_none() => Some(outcome),
            };
            let outcome = match (self.ended_by(), ran) {
                (None, Some(outcome)) => outcome,
                (signal, _) => return self.killed(outcomes, signal.unwrap_or(Signal::SIGTERM)),
            };
            outcomes.push(room.fit(outcome));
        }
        outcomes
    }

    async fn call(&self, place: &Place, call: &Call, is_native: bool) -> Outcome {
        if !self.home.is_whitelisted(&call.fun) {
            return Outcome::failure(1, format!("'{}' is not available.", call.fun));
        } else if let Some(why) = self.blackout(&call.fun).or_else(|| self.home.body.obstacle(&call.fun)) {
            return Outcome::failure(1, format!("ERROR executing '{}': {why}", call.fun));
        }
        let registry = self.home.body.registry();
        if is_native { registry.call_native(place, call).await } else { Box::pin(registry.call(place, call)).await }
    }

    fn blackout(&self, fun: &str) -> Option<String> {
        let why = "Minion in blackout mode. Set 'minion_blackout' to False in its pillar or grains to resume.";
        self.home.is_blacked_out(fun).then(|| why.into())
    }

    /// Ends the job where it stands. Its commands run on.
    pub fn abandon(&self) {
        lock(&self.state).is_abandoned = true;
        self.ended.notify_one();
    }

    fn killed(&self, mut outcomes: Vec<Outcome>, signal: Signal) -> Vec<Outcome> {
        let killed = Outcome::failure(128 + signal as i32, format!("ERROR: The job was ended by {signal}"));
        outcomes.resize(self.job.calls.len(), killed);
        outcomes
    }

    fn ended_by(&self) -> Option<Signal> {
        lock(&self.state).ended_by
    }

    /// Signals the job's commands. A signal that asks for an end ends the job too, once they have gone.
    pub fn signal(&self, number: i32) -> Result<u32, String> {
        use Signal::{SIGHUP, SIGINT, SIGKILL, SIGQUIT, SIGTERM};
        let signal = (number != 0).then(|| Signal::try_from(number)).transpose().map_err(|error| error.to_string())?;
        let mut state = lock(&self.state);
        for group in &state.groups {
            signal_group(*group, signal).map_err(|error| format!("cannot signal process group {group}: {error}"))?;
        }
        if matches!(signal, Some(SIGHUP | SIGINT | SIGKILL | SIGQUIT | SIGTERM)) {
            state.ended_by = signal;
            self.end_if_idle(&state);
        }
        Ok(state.pid())
    }

    fn end_if_idle(&self, state: &State) {
        if state.ended_by.is_some() && state.groups.is_empty() {
            self.ended.notify_one();
        }
    }

    /// As `saltutil.running` shows it.
    pub fn describe(&self) -> Map {
        let (job, pid) = (self.job.masked(), lock(&self.state).pid());
        let mut described = map! {
            "pid" => pid,
            "fun" => job.fun(),
            "arg" => job.arg(),
            "tgt" => job.target.tgt(),
            "jid" => &job.jid,
            "ret" => "",
            "tgt_type" => job.target.tgt_type(),
            "user" => job.user,
        };
        described.extend(job.schedule.map(|name| ("schedule".into(), (*name).into())));
        described.extend(job.metadata.map(|metadata| ("metadata".into(), metadata)));
        described
    }

    /// The lines since the last call, then the count of any that were left out after them.
    pub fn take_output(&self) -> Vec<Output> {
        let mut state = lock(&self.state);
        let (mut output, skipped) = (std::mem::take(&mut state.output), std::mem::take(&mut state.skipped));
        state.output_bytes = 0;
        output.extend((skipped > 0).then(|| Output { skipped, ..self.no_lines(Stream::Stdout) }));
        output
    }

    fn no_lines(&self, stream: Stream) -> Output {
        Output { id: self.home.config.id.clone(), stream, lines: Vec::new(), skipped: 0 }
    }
}

impl State {
    /// A job that runs no command has no process but the minion's.
    fn pid(&self) -> u32 {
        self.groups.first().copied().unwrap_or_else(std::process::id)
    }
}

/// A group that has just ended is no failure.
fn signal_group(group: u32, signal: Option<Signal>) -> Result<(), Errno> {
    match killpg(Pid::from_raw(group as i32), signal) {
        Err(Errno::ESRCH) => Ok(()),
        result => result,
    }
}

impl ThisJob for Place {
    fn add_process_group(&self, group: u32) {
        let mut state = lock(&self.running.state);
        state.groups.push(group);
        if let Some(Err(error)) = state.ended_by.map(|signal| signal_group(group, Some(signal))) {
            tracing::warn!("cannot signal process group {group} of a job that has been ended: {error}");
        }
    }

    fn remove_process_group(&self, group: u32) {
        let mut state = lock(&self.running.state);
        state.groups.retain(|it| *it != group);
        self.running.end_if_idle(&state);
    }

    fn is_ended(&self) -> bool {
        let state = lock(&self.running.state);
        state.ended_by.is_some() || state.is_abandoned
    }

    fn job(&self) -> Option<&Job> {
        Some(&self.running.job)
    }

    fn is_followed(&self) -> bool {
        self.running.job.follow
    }

    fn show(&self, stream: Stream, line: &str) {
        let mut state = lock(&self.running.state);
        if state.output_bytes >= MAX_UNSENT_OUTPUT {
            state.skipped += 1;
            return;
        }
        if state.output.is_empty() {
            self.running.home.tell(Notice::Output(self.running.clone()));
        }
        state.output_bytes += 64 + line.len();
        match state.output.last_mut().filter(|last| last.stream == stream) {
            Some(last) => last.lines.push(line.to_owned()),
            None => state.output.push(Output { lines: vec![line.to_owned()], ..self.running.no_lines(stream) }),
        }
    }
}

/// The bytes that the outcomes of a job's return have taken.
#[derive(Default)]
struct Room(usize);

impl Room {
    fn fit(&mut self, mut outcome: Outcome) -> Outcome {
        if self.0 + outcome.value.size() > MAX_RETURN {
            outcome = Outcome::failure(1, format!("ERROR: It ran, but returned over {} MiB", MAX_RETURN >> 20));
        }
        self.0 += outcome.value.size();
        outcome
    }
}

#[cfg(test)]
mod limits {
    use sylvite_common::testing::up_to;

    use super::*;

    #[test]
    fn a_return() {
        let of = |bytes: usize| Outcome::success(&"x".repeat(bytes - 5).into());
        up_to(264 << 20, |n| {
            let (mut room, mebibyte) = (Room::default(), of(1 << 20));
            assert!((0..263).all(|_| !room.fit(mebibyte.clone()).failed));
            !room.fit(of(n - (263 << 20))).failed
        });
    }
}
