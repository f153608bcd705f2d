//! The event that a state's result makes, under `fire_event` or the option `state_events`.

use sylvite_common::capability::{Events, Grains};
use sylvite_common::job::Call;
use sylvite_common::{Value, map};

use super::Runner;
use crate::Chunk;

/// `total` is the number of states in the run. An event that cannot be sent does not fail its state.
pub(super) fn tell(runner: &Runner, chunk: &Chunk, result: &Value, total: usize) {
    let (place, asked) = (runner.place, chunk.low.get("fire_event").filter(|it| it.is_truthy()));
    if asked.is_none() && !runner.settings.flag("state_events", false) {
        return;
    }
    let (Some(job), Ok(minion)) = (runner.job.and_then(|it| it.job()), place.get::<dyn Grains>()) else { return };
    let (jid, id, field) = (&job.jid, minion.id(), |key| result.get(key).map(Value::py_str).unwrap_or_default());
    let mut data = map! { "ret" => result.clone() };
    let tag = match asked {
        Some(Value::Str(name)) => format!("salt/state_result/{jid}/{id}/{name}"),
        Some(_) => format!("salt/state_result/{jid}/{id}/{}", field("name")),
        None => {
            data.insert("len".into(), total.into());
            format!("salt/job/{jid}/prog/{id}/{}", field("__run_num__"))
        }
    };
    let sent = if runner.settings.text("__role").as_deref() == Some("master") {
        place.get::<dyn Events>().and_then(|events| Ok(place.wait(events.fire(tag, data))?))
    } else {
        let kwargs = map! { "data" => data, "tag" => tag, "preload" => map! { "jid" => jid } };
        place.call(&Call { kwargs, ..Call::new("event.fire_master") }).map(drop)
    };
    if let Err(why) = sent {
        tracing::warn!("cannot send the event of the state {}: {why}", field("__id__"));
    }
}
