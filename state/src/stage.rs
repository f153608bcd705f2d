//! What a state has to work with.

use std::sync::{Mutex, MutexGuard, PoisonError};

use sylvite_common::function::{Reply, Result};
use sylvite_common::job::Call;
use sylvite_common::{Map, Value};
use sylvite_render::{Place, Renderer};

pub struct Stage<'a> {
    /// Its pillar and options are those of this run.
    pub place: &'a Place,
    pub renderer: &'a Renderer,
    /// The state's whole declaration, with `__id__`, `__sls__` and its requisites.
    pub low: &'a Map,
    /// Where its `salt://` files are, unless they say otherwise.
    pub saltenv: &'a str,
    pub(crate) notes: &'a Mutex<Map>,
}

impl Stage<'_> {
    pub fn call(&self, fun: &str, args: Vec<Value>, kwargs: Map) -> Result<Reply> {
        self.place.call(&Call { fun: fun.to_owned(), args, kwargs })
    }

    /// What states leave for later ones of the same run, each kind under a key of its own.
    pub fn notes(&self) -> MutexGuard<'_, Map> {
        self.notes.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The arguments that are not the engine's.
    pub fn others(&self) -> impl Iterator<Item = (&Value, &Value)> {
        self.low.iter().filter(|(name, _)| !name.as_str().is_some_and(crate::compile::is_engines))
    }

    /// The state's `umask`, for what it makes. The process's own is shared by all jobs, and is left alone.
    pub fn umask(&self) -> Option<u32> {
        crate::compile::umask(self.low.get("umask")?)
    }
}
