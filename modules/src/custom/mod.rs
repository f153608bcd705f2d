//! The user's own modules, in Python or as programs, and Salt's under `salt_fallback`.

pub mod beacon;
mod callback;
mod device;
mod finding;
mod grains;
mod lookout;
mod pool;
mod process;
mod program;
mod shelf;
pub mod sync;
mod tasks;
mod wire;
mod worker;

use std::sync::{Arc, Mutex};
use std::time::Duration;

pub use device::ProxyModule;
pub use lookout::Lookout;
use pool::Pool;
use shelf::{Kind, Shelf};
use sylvite_common::capability::{BoxFuture, Capabilities, Described, Extensions, Host, Sort, Task};
use sylvite_common::function::{Reply, Result};
use sylvite_common::{Map, Value, lock};
use sylvite_render::Place;

/// Without `module_timeout`.
const LIMIT: Duration = Duration::from_secs(3600);

/// The modules as one job has them. Python starts at the first need of it, and ends with the job.
#[derive(Clone, Default)]
pub struct Custom(Arc<Shared>);

#[derive(Default)]
struct Shared {
    pool: Pool,
    known: Mutex<finding::Known>,
}

impl Custom {
    /// Its functions are runners.
    pub fn for_runners() -> Self {
        Self(Arc::new(Shared { pool: Pool::new(true, None), ..Shared::default() }))
    }

    pub fn for_device(device: Option<Arc<ProxyModule>>) -> Self {
        Self(Arc::new(Shared { pool: Pool::new(false, device), ..Shared::default() }))
    }

    fn kind(&self, sort: Sort) -> Kind {
        match sort {
            Sort::Function if self.0.pool.is_for_runners => Kind::Runners,
            Sort::Function => Kind::Modules,
            Sort::State => Kind::States,
        }
    }

    async fn on_thread<T: Send + 'static>(
        &self,
        place: &dyn Capabilities,
        work: impl FnOnce(&Self, &Place) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let this = self.clone();
        Place::of(place)?.run(move |place| work(&this, &place)).await?
    }
}

impl Extensions for Custom {
    fn may_have(&self, place: &dyn Capabilities, sort: Sort, name: &str, is_native: bool) -> bool {
        let Some(opts) = place.host().map(Host::opts) else { return false };
        (!is_native && falls_back(opts)) || is_shelved(opts, self.kind(sort), name)
    }

    fn describe<'a>(
        &'a self,
        place: &'a dyn Capabilities,
        sort: Sort,
        name: &'a str,
        is_native: bool,
    ) -> BoxFuture<'a, Result<Option<Described>>> {
        let name = name.to_owned();
        Box::pin(self.on_thread(place, move |this, place| this.find(place, this.kind(sort), &name, is_native)))
    }

    fn list<'a>(&'a self, place: &'a dyn Capabilities, sort: Sort) -> BoxFuture<'a, Result<Vec<(String, Described)>>> {
        let kind = self.kind(sort);
        let Some(shelf) = place.host().and_then(|host| Shelf::of(host.opts(), kind)) else {
            return Box::pin(async { Ok(Vec::new()) });
        };
        Box::pin(self.on_thread(place, move |this, place| {
            let named = |module: &String| {
                let functions = Result::clone(&this.own(place, kind, module)).unwrap_or_default();
                functions.into_iter().map(|(name, it)| (format!("{module}.{name}"), it)).collect::<Vec<_>>()
            };
            Ok(shelf.files.keys().flat_map(named).collect())
        }))
    }

    fn run<'a>(&'a self, place: &'a dyn Capabilities, task: Task) -> BoxFuture<'a, Result<Reply>> {
        Box::pin(self.on_thread(place, move |this, place| this.perform(place, task)))
    }

    fn reload(&self) {
        self.0.pool.clear();
        lock(&self.0.known).clear();
    }
}

fn is_shelved(opts: &Map, kind: Kind, name: &str) -> bool {
    Shelf::of(opts, kind).is_some_and(|shelf| !shelf.paths(module_of(name)).is_empty())
}

fn falls_back(opts: &Map) -> bool {
    opts.get("salt_fallback").is_some_and(Value::is_truthy)
}

fn limit(opts: &Map) -> Duration {
    let seconds = opts.get("module_timeout").and_then(|it| it.py_str().parse().ok());
    seconds.and_then(|it| Duration::try_from_secs_f64(it).ok()).unwrap_or(LIMIT)
}

fn module_of(name: &str) -> &str {
    name.split_once('.').map_or(name, |(module, _)| module)
}
