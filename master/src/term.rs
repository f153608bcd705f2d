//! A master at work, from opening its store until it lets go of it.
//!
//! A term has a runtime of its own. When that is dropped nothing of it is left running, and the process can begin another.

use std::os::unix::net::UnixStream;
use std::sync::{Arc, OnceLock};

use sylvite_common::event::Event;
use sylvite_common::lock;
use sylvite_store::{Journal, Table};
use tokio::runtime::{Builder, Runtime};
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinHandle;

use crate::access::Access;
use crate::audit::Trail;
use crate::below::Door;
use crate::cluster::Mirror;
use crate::core::Core;
use crate::entrances::Entrances;
use crate::keys::{Gate, KeyWatcher};
use crate::master::Master;
use crate::pools::Inventories;
use crate::reload::{AtWork, Settings};
use crate::retention::Ages;
use crate::rollouts::Rollouts;
use crate::schedule::Schedule;
use crate::sinks::Sinks;
use crate::{ServerError, backup, local, moves};

/// More threads than this gain a master little.
const MAX_DEFAULT_THREADS: usize = 8;

/// Dropping it ends it where it stands, as a crash would.
pub(crate) struct Term {
    pub master: Arc<Master>,
    pub pauses: mpsc::Receiver<UnixStream>,
    entrances: Arc<OnceLock<Entrances>>,
    runtime: Option<Runtime>,
    _at_work: Arc<AtWork>,
    work: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

/// What a term is begun with.
pub(crate) struct Start {
    pub settings: Settings,
    pub journal: Journal,
    /// They are opened last, if they are not open yet.
    pub entrances: Arc<OnceLock<Entrances>>,
    pub mirror: Option<Arc<Mirror>>,
    /// Fired first of all.
    pub news: Option<Event>,
}

impl Term {
    /// It blocks.
    pub fn start(Start { settings, journal, entrances, mirror, news }: Start) -> Result<Self, ServerError> {
        let mut current = settings.lock();
        let config = current.config.clone();
        let cores = std::thread::available_parallelism().map_or(1, usize::from).min(MAX_DEFAULT_THREADS);
        let runtime =
            Builder::new_multi_thread().worker_threads(config.worker_threads.unwrap_or(cores)).enable_all().build()?;
        let (handle, journal, pki_dir) = (runtime.handle().clone(), Arc::new(journal), &config.node.pki_dir);
        let _inside = handle.enter();

        // Watching starts before the keys are read, so that no change falls between the two.
        let gate = Gate::new(config.clone())?;
        let watcher = KeyWatcher::new(pki_dir).map_err(|cause| ServerError::Watch { dir: pki_dir.clone(), cause })?;
        let (inventories, devices) = Inventories::read(&config).map_err(ServerError::Inventory)?;
        let (sinks, rollouts) = (Sinks::restore(&config, &journal)?, Rollouts::restore(&journal)?);
        let (schedule, ages) = (Schedule::restore(&config, &journal)?, Ages::restore(&journal)?);
        let (audit, trail) = Trail::open(&config, &journal)?;
        let access = Access::restore(&config, &journal, audit)?;
        let core = Core::restore(config.clone(), journal.clone(), gate.scan()?, devices)?;
        let (mut master, (sender, pauses)) =
            (Master::new(config.clone(), journal, gate, access, sinks, rollouts, core), mpsc::channel(1));
        (master.mirror, master.pauses) = (mirror, sender);
        let master = Arc::new(master);
        let at_work = Arc::new(AtWork { master: master.clone(), runtime: handle.clone() });
        current.term = Arc::downgrade(&at_work);
        let mut term = Self {
            master: master.clone(),
            pauses,
            entrances: entrances.clone(),
            runtime: Some(runtime),
            _at_work: at_work,
            work: None,
        };
        master.transactions.restore(&master.journal)?;

        // Before any minion can be heard.
        let reactor = tokio::spawn(master.clone().react(master.journal.head()));
        news.map(|event| master.fire(event));
        if master.journal.note(backup::RESTORED)?.is_some() {
            // The waves that came after the backup would go out again.
            master.rollouts.list().iter().for_each(|handle| _ = handle.change(&master, |it| it.abort("a restore")));
            master.with(Core::end_all_holds);
            master.journal.batch().set(Table::Notes, backup::RESTORED, None::<&()>);
        }

        let entrances = match entrances.get() {
            Some(open) => open,
            None => Entrances::open(&config).map(|new| entrances.get_or_init(|| new))?,
        };
        let (socket, door) = (entrances.socket()?, Door::open(master.clone(), entrances)?);
        master.rollouts.take_up(&master);
        master.transactions.take_up(&master);
        let (schedule, (last_call, is_called)) = (tokio::spawn(schedule.run(master.clone())), oneshot::channel::<()>());
        let trail = tokio::spawn(trail.keep(master.clone(), async { drop(is_called.await) }));
        let tasks = [
            reactor,
            tokio::spawn(local::serve(master.clone(), socket)),
            tokio::spawn(watcher.run(master.clone())),
            tokio::spawn(inventories.run(master.clone())),
            tokio::spawn(master.clone().update_gitfs_regularly()),
            tokio::spawn(master.clone().feed_sinks()),
            tokio::spawn(master.clone().keep_holds()),
            tokio::spawn(moves::follow(master.clone())),
            tokio::spawn(ages.tidy(master.clone())),
        ];
        let (stop, is_stopped) = oneshot::channel();
        let wind_down = tokio::spawn(async move {
            _ = is_stopped.await;
            schedule.abort();
            master.rollouts.stop();
            master.transactions.stop();
            crate::runners::stop(&master).await;
            drop(door);
            tasks.iter().for_each(|task| task.abort());
            drop(last_call);
            _ = trail.await;
        });
        term.work = Some((stop, wind_down));
        Ok(term)
    }

    /// No other term follows in this process.
    pub async fn stop_for_good(self) -> Result<(), ServerError> {
        self.entrances.get().into_iter().for_each(Entrances::shut);
        self.stop().await
    }

    /// Winds its work down, and commits the journal.
    pub async fn stop(mut self) -> Result<(), ServerError> {
        if let Some((stop, wound_down)) = self.work.take() {
            drop(stop);
            _ = wound_down.await;
        }
        let journal = self.master.journal.clone();
        crate::server::blocking(move || Ok(journal.close()?)).await
    }
}

impl Drop for Term {
    fn drop(&mut self) {
        self.master.journal.abandon();
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
        lock(&self.master.reactor).take();
    }
}
