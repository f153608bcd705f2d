//! What a state has to work with.

use std::cell::RefCell;
use std::sync::{Mutex, MutexGuard};

use sylvite_common::function::{Reply, Result};
use sylvite_common::job::Call;
use sylvite_common::{Map, Value, lock};
use sylvite_render::{Place, Renderer};

use crate::Chunk;
use crate::compile::{Kind, Node};

thread_local! {
    static RUNAS: RefCell<Option<String>> = const { RefCell::new(None) };
}

pub struct Stage<'a> {
    /// Its pillar and options are those of this run.
    pub place: &'a Place,
    pub renderer: &'a Renderer,
    /// The state's whole declaration, with `__id__`, `__sls__` and its requisites.
    pub low: &'a Map,
    /// Where its `salt://` files are, unless they say otherwise.
    pub saltenv: &'a str,
    pub(crate) notes: &'a Mutex<Map>,
    pub(crate) chunk: &'a Chunk,
    pub(crate) nodes: &'a [Node],
}

impl Stage<'_> {
    pub fn call(&self, fun: &str, args: Vec<Value>, kwargs: Map) -> Result<Reply> {
        self.renderer.call(&Call { fun: fun.to_owned(), args, kwargs })
    }

    /// What states leave for later ones of the same run, each kind under a key of its own.
    pub fn notes(&self) -> MutexGuard<'_, Map> {
        lock(self.notes)
    }

    /// The declarations of the states that this one has as a `require`.
    pub fn required(&self) -> impl Iterator<Item = &Map> {
        let is_own =
            |low: &Map| ["state", "__id__", "name"].iter().all(|key| low.get(*key) == self.chunk.low.get(*key));
        let requisites = self.nodes.iter().filter(move |node| is_own(&node.chunk.low)).flat_map(|it| &it.requisites);
        requisites.filter(|it| it.0 == Kind::Require).flat_map(|it| &it.1).map(|at| &self.nodes[*at].chunk.low)
    }

    /// The arguments that are not the engine's.
    pub fn others(&self) -> impl Iterator<Item = (&Value, &Value)> {
        self.low.iter().filter(|(name, _)| !name.as_str().is_some_and(crate::compile::is_engines))
    }

    /// The state's `umask`, for what it makes. The process's own is shared by all jobs, and is left alone.
    pub fn umask(&self) -> Option<u32> {
        crate::compile::umask(self.low.get("umask")?)
    }

    /// Does the state's work, during which [`runas`] gives its user.
    pub(crate) fn acting<T>(&self, work: impl FnOnce() -> T) -> T {
        struct Restore(Option<String>);
        impl Drop for Restore {
            fn drop(&mut self) {
                RUNAS.set(self.0.take());
            }
        }
        let _restore = Restore(RUNAS.replace(self.low.get("runas").filter(|it| it.is_truthy()).map(Value::py_str)));
        work()
    }
}

/// The `runas` of the state that this thread is running, which is for every program that the state starts.
pub fn runas() -> Option<String> {
    RUNAS.with_borrow(Clone::clone)
}
