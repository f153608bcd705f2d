//! Hands a task to the program or the Python module that it is for.

use sylvite_common::capability::{Grains, Host, Sort, Task, ThisJob};
use sylvite_common::function::{Reply, Result};
use sylvite_common::job::Call;
use sylvite_common::{Map, map};
use sylvite_render::Place;

use super::program::Program;
use super::shelf::{Kind, Shelf};
use super::{Custom, limit, module_of};

impl Custom {
    pub(super) fn perform(&self, place: &Place, task: Task) -> Result<Reply> {
        let opts = place.get::<dyn Host>()?.opts();
        let shelf = |sort| Shelf::of(opts, self.kind(sort)).unwrap_or_default();
        let task = match task {
            Task::Call(call) => match Program::of(&shelf(Sort::Function), module_of(&call.fun)) {
                Some(program) => return Ok(Reply::new(program.call(place, &call)?, 0)),
                None => call_of(self.kind(Sort::Function), published(place, &call), call),
            },
            Task::State { fun, mut low, own, saltenv, is_test } => {
                if let Some(program) = Program::of(&shelf(Sort::State), module_of(&fun)) {
                    low.retain(|name, _| own.contains(name));
                    return Ok(Reply::new(program.state(place, &fun, low, is_test)?, 0));
                }
                map! { "do" => "state", "fun" => fun, "low" => low, "own" => own, "saltenv" => saltenv, "test" => is_test }
            }
            Task::Render { path, text, context } => {
                map! { "do" => "render", "path" => path, "text" => text, "context" => context }
            }
            Task::Pillar { module, settings } => {
                let shelf = Shelf::of(opts, Kind::Pillar).unwrap_or_default();
                if let Some(program) = Program::of(&shelf, &module) {
                    let call = Call { args: vec![settings], ..Call::new("ext_pillar") };
                    return Ok(Reply::new(program.call(place, &call)?, 0));
                }
                let missing =
                    || format!("there is no pillar module {module}; `saltutil.sync_pillar` fetches those in `_pillar`");
                self.find(place, Kind::Pillar, &format!("{module}.ext_pillar"), false)?.ok_or_else(missing)?;
                map! { "do" => "pillar", "module" => module, "minion" => place.get::<dyn Grains>()?.id(), "settings" => settings }
            }
        };
        Ok(reply_of(self.0.pool.perform(place, task, limit(opts))?))
    }

    /// Calls a function of the device's proxy module.
    pub(super) fn ask_device(&self, place: &Place, function: &str) -> Result<Reply> {
        let device = self.0.pool.device().ok_or("It is not a device of a proxy module")?;
        let task = call_of(Kind::Proxy, Map::new(), Call::new(&format!("{}.{function}", device.name())));
        Ok(reply_of(self.0.pool.perform(place, task, limit(place.get::<dyn Host>()?.opts()))?))
    }
}

fn call_of(kind: Kind, job: Map, call: Call) -> Map {
    let (args, kwargs) = call.split();
    map! { "do" => "call", "kind" => kind.name(), "fun" => call.fun, "args" => args, "kwargs" => kwargs, "job" => job }
}

/// What Salt tells a function with `**kwargs` of the job that names it.
fn published(place: &Place, call: &Call) -> Map {
    let job = place.get::<dyn ThisJob>().ok().and_then(ThisJob::job).filter(|job| job.calls.contains(call));
    let facts = job.map(|job| {
        map! { "jid" => &job.jid, "fun" => &call.fun, "arg" => job.arg(), "user" => &job.user, "tgt" => job.target.tgt(), "tgt_type" => job.target.tgt_type() }
    });
    facts.into_iter().flatten().map(|(name, value)| (format!("__pub_{}", name.py_str()).into(), value)).collect()
}

fn reply_of(mut answer: Map) -> Reply {
    let mut take = |key: &str| answer.shift_remove(key).unwrap_or_default();
    let retcode = take("retcode");
    let retcode = retcode.as_int().and_then(|it| it.try_into().ok()).unwrap_or(retcode.is_truthy().into());
    Reply { retcode, out: take("out").as_str().map(String::from), value: take("value") }
}
