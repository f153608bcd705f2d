//! Gives a running master a new config.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::sync::{Arc, Mutex, MutexGuard, Weak};

use sylvite_common::config::{Changes, MasterConfig};
use sylvite_common::{lock, map};
use sylvite_transport::local::MASTER_SOCKET;
use tokio::runtime::Handle;

use crate::events;
use crate::master::Master;
use crate::pillar::Pillars;

/// The config of this process, for the term that is under way and for every later one.
#[derive(Clone)]
pub struct Settings(Arc<Mutex<Current>>);

pub(crate) struct Current {
    pub config: Arc<MasterConfig>,
    pub term: Weak<AtWork>,
}

/// It lives as long as its term.
pub(crate) struct AtWork {
    pub master: Arc<Master>,
    pub runtime: Handle,
}

impl Settings {
    pub(crate) fn new(config: Arc<MasterConfig>) -> Self {
        Self(Arc::new(Mutex::new(Current { config, term: Weak::new() })))
    }

    /// A term holds this while it begins, so that no reload falls between its reading the config and its being known.
    pub(crate) fn lock(&self) -> MutexGuard<'_, Current> {
        lock(&self.0)
    }

    /// Whatever needs a restart must be as it was. It blocks, and the config is in force when it returns.
    pub fn replace(&self, config: MasterConfig, changes: &Changes) {
        let (mut current, config) = (self.lock(), Arc::new(config));
        if config.access.has_guests() != current.config.access.has_guests() {
            set_socket_mode(&config);
        }
        crate::server::warn_of_open_syndics(&config);
        current.config = config.clone();
        if let Some(term) = current.term.upgrade() {
            let _inside = term.runtime.enter();
            term.master.reload(config, changes);
        }
    }
}

fn set_socket_mode(config: &MasterConfig) {
    let (path, mode) =
        (config.node.sock_dir.join(MASTER_SOCKET), if config.access.has_guests() { 0o666 } else { 0o600 });
    if let Err(error) = std::fs::set_permissions(&path, Permissions::from_mode(mode)) {
        tracing::error!("cannot change who may connect to {}: {error}", path.display());
    }
}

impl Master {
    /// The schedule, the sinks, open listeners and the regular chores watch the config by themselves.
    fn reload(self: &Arc<Self>, config: Arc<MasterConfig>, Changes { applied, need_restart }: &Changes) {
        let old = self.config();
        if !applied.is_empty() {
            let keeps_git = !applied.iter().any(|name| name.starts_with("gitfs_"));
            let files = self.files().renewed(&config, keeps_git);
            self.pillars.set(Pillars::new(&config, files.for_pillar()));
            self.files.set(files);
        }
        self.access.reload(&config);
        self.sinks.admit(&config, &self.journal);
        self.gate.config.set(config.clone());
        self.with(|core| core.reload(config.clone()));
        self.config.set(config.clone());
        if !(old.reactor.rules.is_empty() && config.reactor.rules.is_empty()) {
            self.reactor().exchange(&old.reactor.rules, &config.reactor.rules);
            self.first_rule.send_modify(|cursor| _ = cursor.get_or_insert(self.journal.head()));
        }
        self.review_waiting_keys();
        if !applied.is_empty() && config.is_region {
            tokio::spawn(self.clone().survey_files_above());
        }
        let data = map! { "changed" => applied.clone(), "needs_restart" => need_restart.clone() };
        self.fire(events::now("sylvite/config/reloaded", data));
    }
}
