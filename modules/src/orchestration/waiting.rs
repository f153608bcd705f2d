//! `salt.wait_for_event`.

use std::time::{Duration, Instant};

use sylvite_common::event::Event;
use sylvite_common::function::{Error, Result};
use sylvite_common::glob::Glob;
use sylvite_common::{Map, Value, map};
use sylvite_macros::FromArgs;
use sylvite_state::{Planned, Report, Stage, State};

use super::{conductor, seconds};

#[derive(FromArgs)]
pub struct WaitForEvent {
    /// A glob for the tag.
    name: String,
    /// An event must come for each of these.
    id_list: Vec<Value>,
    /// The key, in the event or under its `data`, that holds one of them or a list.
    #[default("id")]
    event_id: String,
    /// In seconds.
    #[default(300)]
    timeout: f64,
    /// It can only be `master`.
    #[default("master")]
    node: String,
}

impl State for WaitForEvent {
    const NAMES: &[&str] = &["salt.wait_for_event"];
    const SUMMARY: &str = "In an orchestration: waits for events, counting those that come after it has begun.";
    type Args = Self;
    type Plan = (Self, Duration);

    fn plan(stage: &Stage, args: Self) -> Result<Planned<Self::Plan>> {
        conductor(&*stage.place.capabilities)?;
        if args.node != "master" {
            return Err(Error::Invocation("Argument 'node' can only be master".into()));
        }
        let limit = seconds("timeout", Some(args.timeout))?.unwrap_or_default();
        Ok(Planned::Change((args, limit)))
    }

    fn describe((args, _): Self::Plan) -> Report {
        Report::would(format!("Orchestration would wait for event '{}'", args.name), Map::new())
    }

    fn apply(stage: &Stage, (args, limit): Self::Plan) -> Result<Report> {
        let (master, began, tags) = (conductor(&*stage.place.capabilities)?, Instant::now(), Glob::new(&args.name));
        let (mut awaited, mut seen): (Map, _) = (args.id_list.into_iter().map(|id| (id, ().into())).collect(), vec![]);
        if !awaited.is_empty() {
            let mut is_last = |event: &Event| {
                let named = named_in(&event.data.unpack(), &args.event_id);
                seen.extend(named.into_iter().filter(|id| awaited.shift_remove(id).is_some()));
                awaited.is_empty()
            };
            stage.place.wait(async {
                tokio::time::timeout(limit, master.listen(&tags, &mut is_last)).await.unwrap_or(Ok(()))
            })?;
        }
        let changes = if seen.is_empty() {
            Map::new()
        } else {
            map! { "minions_seen" => seen }
        };
        Ok(match awaited.is_empty() {
            true => Report::done(format!("All events seen in {:.3} seconds.", began.elapsed().as_secs_f64()), changes),
            false => Report::failed("Timeout value reached.", changes),
        })
    }
}

fn named_in(data: &Value, key: &str) -> Vec<Value> {
    let own = data.get(key).filter(|it| **it != Value::Null);
    let found = own.or_else(|| data.get("data")?.get(key));
    found.map(|it| it.as_list().unwrap_or(std::slice::from_ref(it)).to_vec()).unwrap_or_default()
}
