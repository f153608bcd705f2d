//! Whether a job from the master is started, and how.

use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use sylvite_common::capability::BoxFuture;
use sylvite_common::job::{Job, Outcome};
use sylvite_common::rules::{ALWAYS_ALLOWED, Fit, Kind, Reach, Rule};
use sylvite_common::target::{Matcher, Subject};
use sylvite_transport::link::{Dispatch, Time, Up, decode_job};

use super::Agent;
use crate::disk::Refused;
use crate::home::Notice;
use crate::run::{Running, Sender};

const MAX_RUNNING: usize = 512;

/// Places beyond that for the jobs with which an operator finds and ends the others.
const RESCUE: usize = 32;

/// How many read-only jobs are remembered, against a repeat.
const RECENT: usize = 16;

const LATE: &str = "it came after its deadline";

impl Agent {
    /// A job that is neither started nor answered here is accounted for by the master when its time is up.
    pub(super) fn take_job(&mut self, master: usize, dispatch: &Dispatch, body: &[u8]) {
        let job = match decode_job(body) {
            Ok(job) => job,
            Err(error) => return tracing::error!("cannot read a job: {error}"),
        };
        if let Some(why) = self.why_not(&job) {
            return tracing::warn!("job {} is not run: {why}", job.jid);
        }
        if Time::now() > dispatch.deadline {
            // Its master counts a held job as delivered, though it may have lain in a buffer while the host slept.
            if job.hold.is_some() {
                self.refuse(master, &job, LATE);
            }
            return tracing::warn!("job {} is not run: {LATE}", job.jid);
        }
        let matches = |it: Matcher| self.home.as_subject(&dispatch.path, |subject| it.matches(subject));
        match job.target.compile().map(matches) {
            Ok(false) => self.lines.send(Some(master), &Up::Declined(job.jid)),
            Err(error) => self.refuse(master, &job, &format!("its target cannot be checked here: {error}")),
            Ok(true) if !self.home.as_subject(&dispatch.path, |subject| self.accepts(&job, subject)) => {
                let why = format!("`accept_jobs` on this minion does not let {} run it", job.user);
                tracing::warn!("job {} is not run: {why}", job.jid);
                self.refuse(master, &job, &why);
            }
            // It comes again with the next link.
            Ok(true) if self.stopping && job.hold.is_some() => {}
            Ok(true) if self.stopping => {
                self.refuse(master, &job, "the minion is stopping, or moving to another proxy")
            }
            Ok(true) if is_full_for(&job, self.home.running().len()) => {
                self.refuse(master, &job, "too many others are running")
            }
            Ok(true) if job.hold.is_none() && job.calls.iter().all(|call| self.home.is_read_only(&call.fun)) => {
                self.start_read_only(master, job);
            }
            Ok(true) => self.start_recorded(master, job),
        }
    }

    fn why_not(&self, job: &Job) -> Option<&'static str> {
        // A master sends one held job at a time, and only once on each link.
        if self.outbox.is_full() && job.hold.is_none() {
            Some("too many returns wait for the master")
        } else if self.recent.contains(&job.jid)
            || self.kept.ledger.has(&job.jid)
            || self.home.running().contains_key(&job.jid)
        {
            Some("it has been here before")
        } else {
            None
        }
    }

    fn accepts(&self, job: &Job, subject: &Subject<'_>) -> bool {
        let Some(book) = &self.home.config.accepted else { return true };
        let is_for_here = |rule: &&Arc<Rule>| match &rule.reach {
            Reach::Minions(target) => target.compile().is_ok_and(|it| it.matches(subject)),
            reach => *reach == Reach::AllMinions,
        };
        let pages = book.pages_of(&job.user, &[], false);
        let rules: Vec<_> = pages.iter().flat_map(|page| &page.rules).filter(is_for_here).collect();
        let passes = |call| rules.iter().any(|rule| rule.fit(Kind::Minion, call) == Fit::Fits);
        job.calls.iter().all(|call| call.fun == ALWAYS_ALLOWED || passes(call))
    }

    fn refuse(&mut self, master: usize, job: &Job, why: &str) {
        self.report_refusal(master, &job.jid, vec![Outcome::failure(1, not_run(why)); job.calls.len()]);
    }

    /// Most such jobs end without ever waiting, and then cost neither a task nor a second message.
    fn start_read_only(&mut self, master: usize, job: Job) {
        if self.recent.len() == RECENT {
            self.recent.pop_front();
        }
        self.recent.push_back(job.jid.clone());
        let running = Running::sent_by(Sender::Master(Some(master)), job, &self.home);
        let mut run = Box::pin(running.clone().run_as(true));
        match run.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
            Poll::Ready(outcomes) => self.report(&running, outcomes),
            Poll::Pending => self.spawn(running, run),
        }
    }

    fn start_recorded(&mut self, master: usize, job: Job) {
        let record = match self.kept.ledger.begin(&job.jid, job.calls.len()) {
            Ok(record) => record,
            Err(Refused::Repeat) => return tracing::warn!("job {} is not run: it has been here before", job.jid),
            Err(Refused::Full) => return self.refuse(master, &job, "too many others are unfinished"),
        };
        let running = Running::sent_by(Sender::Master(Some(master)), job, &self.home);
        let job = running.clone();
        let run = async move {
            let recorded = tokio::task::spawn_blocking(|| record.commit().map_err(|error| error.to_string())).await;
            match recorded.unwrap_or_else(|error| Err(error.to_string())) {
                Ok(()) => job.run().await,
                Err(why) => vec![Outcome::failure(1, not_run(&why)); job.job.calls.len()],
            }
        };
        self.spawn(running, Box::pin(run));
    }

    fn spawn(&mut self, running: Arc<Running>, run: BoxFuture<'static, Vec<Outcome>>) {
        let Job { jid, user, .. } = &running.job;
        tracing::info!(%jid, user, "running job {jid} ({}) for {user}", running.job.fun().py_str());
        self.lines.send(running.master(), &Up::Started(jid.clone()));
        self.home.running().insert(jid.clone(), running.clone());
        tokio::spawn(async move {
            let outcomes = run.await;
            running.home.tell(Notice::Finished(running.clone(), outcomes));
        });
    }
}

fn not_run(why: &str) -> String {
    format!("ERROR: The job was not run: {why}")
}

fn is_full_for(job: &Job, running: usize) -> bool {
    let is_rescue = job.calls.iter().all(|call| call.fun == "test.ping" || call.fun.starts_with("saltutil."));
    running >= MAX_RUNNING + if is_rescue { RESCUE } else { 0 }
}

#[cfg(test)]
mod limits {
    use sylvite_common::Jid;
    use sylvite_common::job::Call;
    use sylvite_common::target::Target;
    use sylvite_common::testing::up_to;

    use super::*;

    #[test]
    fn jobs_at_once() {
        for (fun, most) in [("cmd.run", 512), ("test.ping", 512 + 32), ("saltutil.kill_job", 512 + 32)] {
            let job = Job::new(Jid::generate(None), Target::Glob("*".into()), vec![Call::new(fun)], "me");
            up_to(most, |n| !is_full_for(&job, n - 1));
        }
    }
}
