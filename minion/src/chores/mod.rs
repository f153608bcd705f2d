//! What an agent does unasked. A chore that is not configured costs no task.

pub(crate) mod beacons;
mod mine;
mod reactor;
pub(crate) mod schedule;

use std::sync::Arc;

use tokio::task::AbortHandle;

use crate::home::Home;

#[derive(Default)]
pub(crate) struct Chores {
    mine: Chore<sylvite_common::Value>,
}

/// A task that runs for as long as its settings stay the same.
pub(crate) struct Chore<S>(Option<(S, AbortHandle)>);

impl Chores {
    /// At the start, and whenever the pillar may have changed. Until `has_pillar`, only the config is known.
    pub fn review(&mut self, home: &Arc<Home>, has_pillar: bool) {
        reactor::start(home);
        beacons::review(home, has_pillar);
        schedule::review(home, has_pillar);
        self.mine.set(mine::settings(home).filter(|_| has_pillar), |_| mine::keep_fresh(home.clone()));
    }

    pub fn stop(&mut self, home: &Home) {
        *self = Self::default();
        home.beacons.stop();
        home.agenda.stop();
        *sylvite_common::lock(&home.reactor) = None;
    }
}

impl<S: PartialEq> Chore<S> {
    /// `None` ends it.
    pub fn set<F: Future<Output = ()> + Send + 'static>(&mut self, settings: Option<S>, start: impl FnOnce(&S) -> F) {
        if self.0.as_ref().map(|it| &it.0) != settings.as_ref() {
            let task = settings.as_ref().map(|settings| tokio::spawn(start(settings)).abort_handle());
            *self = Self(settings.zip(task));
        }
    }
}

impl<S> Default for Chore<S> {
    fn default() -> Self {
        Self(None)
    }
}

impl<S> Drop for Chore<S> {
    fn drop(&mut self) {
        self.0.iter().for_each(|it| it.1.abort());
    }
}
