//! Visits many hosts, so many at a time.

use std::path::Path;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use sylvite_common::config::RosterEntry;
use sylvite_common::job::Call;
use sylvite_common::{Map, MinionId, Packed, map};
use sylvite_master::Standalone;
use sylvite_minion::visit::{Order, Task};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, watch};

use crate::connection::Connection;
use crate::{Agents, Enroller, Host, Keeping, NO_KEY, Report, Ssh, key, launch, serve};

/// A host that has said nothing for this long lets the next have its turn, and waits for another if it does answer.
const SILENCE: Duration = Duration::from_secs(2);
/// How many may be waited for in that way.
const MAX_SILENT: usize = 128;

/// The pipes of one `ssh`, and room for the files that its agent reads.
const FILES_FOR_EACH: u64 = 16;

pub struct Tour {
    pub purpose: Purpose,
    pub ssh: Ssh,
    pub keeping: Keeping,
    pub deploys_key: bool,
    pub master: Arc<Standalone>,
    /// Once it is true, no host is begun, and the jobs that run are interrupted.
    pub interrupt: watch::Receiver<bool>,
}

pub enum Purpose {
    /// For the login shell, with no agent.
    Raw(String),
    Call(Agents, Call),
    Enroll(Agents, Enroller),
}

struct Turn {
    held: Option<OwnedSemaphorePermit>,
    turns: Arc<Semaphore>,
    silent: Arc<Semaphore>,
}

impl Tour {
    /// Gives one report for each host, as they come.
    pub fn start(self, hosts: Vec<Host>, at_once: usize) -> mpsc::Receiver<(MinionId, Report)> {
        sylvite_transport::raise_open_files(FILES_FOR_EACH * (at_once + MAX_SILENT) as u64);
        let ((sender, reports), tour) = (mpsc::channel(1), Arc::new(self));
        let queue = Turn::queue(at_once);
        tokio::spawn(async move {
            for Host { id, entry } in hosts {
                let mut turn = queue();
                turn.take().await;
                let (tour, sender) = (tour.clone(), sender.clone());
                tokio::spawn(async move {
                    let visit = async { tour.visit(&id, &entry.map_err(Report::failure)?, &mut turn).await };
                    let (Ok(report) | Err(report)) = visit.await;
                    // The turn lasts until then, so that a slow reader holds up new work and no returns pile up.
                    _ = sender.send((id, report)).await;
                });
            }
        });
        reports
    }

    async fn visit(&self, id: &MinionId, entry: &RosterEntry, turn: &mut Turn) -> Result<Report, Report> {
        let key = entry.key.as_deref().filter(|it| *it != NO_KEY);
        if let Some(key) = key.filter(|it| !it.starts_with('~') && !Path::new(it).exists()) {
            return Err(Report::failure(format_args!("There is no key at {key}.")));
        }
        if self.deploys_key {
            self.unless_interrupted(turn.while_silent(self.deploy(key, entry))).await?;
        }
        match &self.purpose {
            Purpose::Raw(command) => self.unless_interrupted(Connection::run(&self.ssh, entry, command)).await,
            Purpose::Call(agents, call) => {
                let connection = self.unless_interrupted(self.launch(entry, agents, turn)).await?;
                let task = Task::Call { call: call.clone(), options: Packed::new(&options(entry).into()) };
                self.order(connection, id, entry, &call.fun, task).await
            }
            Purpose::Enroll(agents, enroller) => {
                let connection = self.unless_interrupted(self.launch(entry, agents, turn)).await?;
                let (enrolment, made) = enroller.admit(id).await.map_err(Report::failure)?;
                let report = self.order(connection, id, entry, "enroll", Task::Enroll(enrolment)).await;
                if let Some(token_id) = made {
                    enroller.revoke(token_id).await;
                }
                report
            }
        }
    }

    async fn deploy(&self, key: Option<&str>, entry: &RosterEntry) -> Result<(), Report> {
        let key = key.ok_or_else(|| Report::failure("There is no key to deploy. Name one with --priv."))?;
        let command = key::deployment(key::public_key(key.as_ref()).map_err(Report::failure)?);
        let report = Connection::run(&self.ssh, entry, &command).await?;
        if report.retcode == 0 { Ok(()) } else { Err(report) }
    }

    async fn launch(&self, entry: &RosterEntry, agents: &Agents, turn: &mut Turn) -> Result<Connection, Report> {
        let mut connection = Connection::open(&self.ssh, entry, &launch::command(entry, agents, self.keeping)).await?;
        let cue = turn.while_silent(launch::next_cue(&mut connection, entry, true)).await?;
        launch::finish(&mut connection, entry, agents, cue).await.map(|()| connection)
    }

    async fn order(
        &self,
        mut connection: Connection,
        id: &MinionId,
        entry: &RosterEntry,
        fun: &str,
        task: Task,
    ) -> Result<Report, Report> {
        let (order, counter) = (Order { id: id.clone(), task }, self.master.counter(id.clone(), entry.grains.clone()));
        let outcome = serve::serve(&mut connection, order, counter, self.interrupted()).await?;
        connection.close().await;
        connection.heard().1.lines().for_each(|line| tracing::info!("{id}: {line}"));
        Ok(Report::of(fun, outcome))
    }

    async fn interrupted(&self) {
        _ = self.interrupt.clone().wait_for(|it| *it).await;
    }

    async fn unless_interrupted<T>(&self, work: impl Future<Output = Result<T, Report>>) -> Result<T, Report> {
        tokio::select! {
            biased;
            () = self.interrupted() => Err(Report::failure("salt-ssh was interrupted.")),
            done = work => done,
        }
    }
}

/// The agent's config.
fn options(entry: &RosterEntry) -> Map {
    // There is no bus for such events, whatever the master's own option says.
    let mut options = map! { "state_events" => false };
    options.extend(entry.minion_opts.clone());
    let mut grains = options.get("grains").and_then(|it| it.as_map()).cloned().unwrap_or_default();
    grains.extend(entry.grains.clone());
    options.extend(map! { "grains" => grains });
    options
}

impl Turn {
    /// Gives the turns of one tour.
    fn queue(at_once: usize) -> impl Fn() -> Self {
        let [turns, silent] = [at_once, MAX_SILENT].map(|count| Arc::new(Semaphore::new(count)));
        move || Self { held: None, turns: turns.clone(), silent: silent.clone() }
    }

    async fn take(&mut self) {
        if self.held.is_none() {
            self.held = self.turns.clone().acquire_owned().await.ok();
        }
    }

    /// Has a turn again when it returns, unless the host has failed.
    async fn while_silent<T>(&mut self, answer: impl Future<Output = Result<T, Report>>) -> Result<T, Report> {
        let (mut answer, silent) = (pin!(answer), self.silent.clone());
        let room = async {
            tokio::time::sleep(SILENCE).await;
            silent.acquire_owned().await
        };
        let _room = tokio::select! {
            answer = &mut answer => return answer,
            room = room => room,
        };
        self.held = None;
        let answer = answer.await?;
        self.take().await;
        Ok(answer)
    }
}

#[cfg(test)]
mod limits {

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn silent_hosts() {
        let (queue, start) = (Turn::queue(1), tokio::time::Instant::now());
        for silent in 0..=128 {
            let mut turn = queue();
            turn.take().await;
            assert_eq!(start.elapsed().as_secs(), 2 * silent);
            tokio::spawn(async move { turn.while_silent::<()>(std::future::pending()).await.is_ok() });
        }
        assert!(tokio::time::timeout(Duration::from_secs(3600), queue().take()).await.is_err());
    }
}
