//! Jobs to listed minions, whose answers are taken one by one as they come.

use std::collections::BTreeSet;
use std::sync::Arc;

use sylvite_common::job::{Call, Outcome, Silence};
use sylvite_common::target::Target;
use sylvite_common::{MinionId, Value};
use sylvite_transport::local::{Progress, Publish};
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use super::Run;
use crate::master::{Asker, Master};

/// What one minion has to say to a job.
#[derive(Clone, Debug)]
pub(crate) enum Said {
    /// For each call, its value and whether it succeeded.
    Returned(Vec<(Value, bool)>),
    /// It is certain that the job did not reach it.
    NotSent(String),
    Silent(String),
}

/// Dropping it ends the wait, and leaves the jobs running.
pub(crate) struct Asking {
    master: Arc<Master>,
    who: Asker,
    metadata: Option<Value>,
    pub awaited: BTreeSet<MinionId>,
    sender: mpsc::Sender<(MinionId, Said)>,
    answers: mpsc::Receiver<(MinionId, Said)>,
    jobs: JoinSet<()>,
}

impl Asking {
    pub fn new(master: &Arc<Master>, who: &Asker, metadata: Option<Value>) -> Self {
        let ((sender, answers), (awaited, jobs)) = (mpsc::channel(16), Default::default());
        Self { master: master.clone(), who: who.clone(), metadata, awaited, sender, answers, jobs }
    }

    /// Leaves out those whose answer to an earlier job is still to come.
    pub fn send(&mut self, ids: impl IntoIterator<Item = MinionId>, calls: Vec<Call>) {
        let ids: BTreeSet<_> = ids.into_iter().filter(|id| self.awaited.insert(id.clone())).collect();
        while self.jobs.try_join_next().is_some() {}
        if !ids.is_empty() {
            let request = Publish::new(Target::list_of(&ids), calls, self.master.config().timeout);
            let request = Publish { metadata: self.metadata.clone(), ..request };
            self.jobs.spawn(follow(self.master.clone(), self.who.clone(), request, ids, self.sender.clone()));
        }
    }

    /// `None` when nobody is awaited. Safe to cancel.
    pub async fn next(&mut self) -> Option<(MinionId, Said)> {
        self.awaited.first()?;
        self.answers.recv().await.inspect(|(id, _)| _ = self.awaited.remove(id))
    }
}

/// Gives exactly one answer for each id.
async fn follow(
    master: Arc<Master>,
    who: Asker,
    request: Publish,
    mut left: BTreeSet<MinionId>,
    answers: mpsc::Sender<(MinionId, Said)>,
) {
    let last = match Run::start(&master, who, request).await {
        Err(why) => Said::NotSent(why),
        Ok(mut run) => loop {
            let all: Vec<_> = match run.next().await {
                Ok(Progress::Returns(all)) => {
                    all.into_iter().map(|it| (it.id, Said::Returned(it.outcomes.iter().map(value).collect()))).collect()
                }
                Ok(Progress::Missing { ids, why }) => ids.into_iter().map(|id| (id, silent(&why))).collect(),
                Ok(Progress::Done) => break Said::Silent("it is no longer among the master's minions".into()),
                Ok(_) => continue,
                Err(why) => break Said::Silent(why),
            };
            for answer in all.into_iter().filter(|(id, _)| left.remove(id)).collect::<Vec<_>>() {
                _ = answers.send(answer).await;
            }
        },
    };
    for id in left {
        _ = answers.send((id, last.clone())).await;
    }
}

fn value(outcome: &Outcome) -> (Value, bool) {
    outcome.read().map_or_else(|why| (why.into(), false), |it| (it, outcome.retcode == 0 && !outcome.failed))
}

fn silent(why: &Silence) -> Said {
    if why.never_reached() { Said::NotSent(why.to_string()) } else { Said::Silent(why.to_string()) }
}

impl Said {
    /// The value of one call, or why there is none. The reason holds no secret.
    pub fn value(&self, at: usize) -> Result<&Value, String> {
        match self {
            Self::NotSent(why) | Self::Silent(why) => Err(why.clone()),
            Self::Returned(all) => match all.get(at).ok_or("its return is cut short")? {
                (value, true) => Ok(value),
                (value, false) => {
                    Err(format!("{:.1000}", value.get("comment").unwrap_or(value).masked().py_str().trim()))
                }
            },
        }
    }
}
