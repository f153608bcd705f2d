//! Whether a device differs from its states: a dry run, on demand or as a beacon.

use std::time::Duration;

use serde::Deserialize;
use sylvite_common::beacon::{Config, Found, Kind, Pace, Sensor, try_call};
use sylvite_common::capability::{BoxFuture, Capabilities};
use sylvite_common::config_text;
use sylvite_common::function::{Function, Reply, Result};
use sylvite_common::history::{Order, digest};
use sylvite_common::job::Call;
use sylvite_common::json::Json;
use sylvite_common::{Map, Value, functions, map};
use sylvite_macros::function;

use super::ask;
use crate::states::DIFF_HEADING;

pub const FUNCTIONS: &[Function] = functions![check];
pub(crate) const BEACON: Kind = Kind { name: "drift", make };

const INTERVAL: Duration = Duration::from_secs(3600);
/// Of all diffs together, so that they fit in an event.
const MAX_DIFFS: usize = 256 << 10;
/// They do something at each run, and so say nothing of the device.
const ACTIONS: [&str; 4] = ["module.", "event.", "netconfig.commit_confirmed", "netconfig.commit_cancelled"];

#[derive(Default)]
struct Drift {
    /// For each state that would change something: its `function`, `name` and `diff`.
    states: Map,
    errors: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Watch {
    mods: Vec<String>,
    saltenv: Option<String>,
    #[serde(skip)]
    name: String,
    /// The digest of the drift that was last reported, which is empty for none.
    #[serde(skip)]
    told: Option<String>,
}

/// Says whether the device has `drifted` from its states, with the diff of each. It fails if a state cannot tell.
#[function("drift.check", example = "salt '*' drift.check")]
async fn check(
    place: &dyn Capabilities,
    /// SLS files. By default, all that the top file gives the device.
    mods: Option<Vec<String>>,
    saltenv: Option<String>,
) -> Result<Reply> {
    let drift = Drift::find(place, mods.unwrap_or_default(), saltenv).await?;
    let (drifted, retcode) = (drift.is_there(), i32::from(!drift.errors.is_empty()));
    Ok(Reply::new(map! { "drifted" => drifted, "states" => drift.states, "errors" => drift.errors }, retcode))
}

impl Drift {
    async fn find(place: &dyn Capabilities, mods: Vec<String>, saltenv: Option<String>) -> Result<Self> {
        // It must never be the reason why a real run is refused.
        let kwargs = map! { "mods" => mods, "saltenv" => saltenv, "test" => true, "concurrent" => true };
        Ok(Self::of(try_call(place, &Call { kwargs, ..Call::new("state.apply") }).await?))
    }

    fn of(returned: Value) -> Self {
        let (mut drift, mut room) = (Self::default(), MAX_DIFFS);
        match returned {
            Value::Map(results) => results.iter().for_each(|(tag, it)| drift.take(&tag.py_str(), it, &mut room)),
            Value::List(errors) => drift.errors.extend(errors.iter().map(Value::py_str)),
            other => drift.errors.push(other.py_str()),
        }
        drift
    }

    fn take(&mut self, tag: &str, result: &Value, room: &mut usize) {
        let part = |name: &str| result.get(name).map(Value::py_str).unwrap_or_default();
        let function =
            format!("{}.{}", tag.split("_|-").next().unwrap_or(tag), tag.rsplit("_|-").next().unwrap_or(tag));
        let (comment, changes) = (part("comment"), result.get("changes").filter(|it| it.is_truthy()));
        match result.get("result") {
            Some(Value::Bool(false)) => {
                self.errors.push(format!("{}: {}", part("name"), config_text::masked(&comment)))
            }
            Some(Value::Null) if !ACTIONS.iter().any(|it| function.starts_with(it)) => {
                let mut diff = config_text::masked(&match (changes.and_then(|it| it.get("diff")?.as_str()), changes) {
                    (Some(diff), _) => diff.to_owned(),
                    (None, Some(changes)) => Json { indent: Some(2), ..Json::default() }.dump(changes),
                    (None, None) => comment.split_once(DIFF_HEADING).map_or(&*comment, |it| it.1).to_owned(),
                });
                if diff.len() > *room {
                    diff = format!("{}\n(the rest is left out)", &diff[..diff.floor_char_boundary(*room)]);
                }
                *room = room.saturating_sub(diff.len());
                let found = map! { "function" => function, "name" => part("name"), "diff" => diff };
                let id = result.get("__id__").filter(|id| !self.states.contains_key(*id)).cloned();
                self.states.insert(id.unwrap_or_else(|| tag.into()), found.into());
            }
            _ => {}
        }
    }

    /// `None` if none was found, but not every state could look.
    fn is_there(&self) -> Option<bool> {
        Some(!self.states.is_empty()).filter(|is_there| *is_there || self.errors.is_empty())
    }

    /// Of the lines that differ, and not of where they are: a change elsewhere in the config moves them.
    fn digest(&self) -> String {
        let of_state = |(id, found): (&Value, &Value)| {
            let diff = found.get("diff").and_then(Value::as_str).unwrap_or_default();
            let lines = diff.lines().filter(|it| !diff.starts_with("@@") || it.starts_with(['+', '-']));
            format!("{}\n{}\n", id.py_str(), lines.collect::<Vec<_>>().join("\n"))
        };
        if self.states.is_empty() {
            String::new()
        } else {
            digest(&self.states.iter().map(of_state).collect::<String>())
        }
    }
}

fn make(config: &mut Config) -> Result<Box<dyn Sensor>> {
    Ok(Box::new(Watch { name: format!("drift {}", config.name), ..config.read()? }))
}

impl Sensor for Watch {
    fn pace(&self) -> Pace {
        Pace::Every(INTERVAL)
    }

    fn look<'a>(&'a mut self, place: &'a dyn Capabilities, found: &'a mut Found) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            crate::beacons::holds_lease(place)?;
            let renewed = place.renewed();
            let place = renewed.as_deref().unwrap_or(place);
            let drift = Drift::find(place, self.mods.clone(), self.saltenv.clone()).await?;
            let (digest, is_whole) = (drift.digest(), drift.errors.is_empty());
            found.problems.extend(drift.errors);
            // A look that is not whole can find a drift, but cannot tell that it is another, or gone.
            let is_open = self.told.as_ref().is_some_and(|it| !it.is_empty());
            if self.told.as_ref() == Some(&digest) || (!is_whole && (is_open || digest.is_empty())) {
                return Ok(());
            }
            // The history remembers what was reported before a restart, or by another proxy.
            let noted = ask(place, Order::Note { name: self.name.clone(), text: digest.clone() }).await;
            let noted = noted.inspect_err(|why| found.problems.push(why.clone())).ok().map(|it| it.py_str());
            if self.told.replace(digest.clone()).or(noted).unwrap_or_default() != digest {
                let (drifted, states) = (!digest.is_empty(), drift.states);
                let tag = if drifted { "found" } else { "gone" };
                found.events.push(map! { "tag" => tag, "drifted" => drifted, "states" => states });
            }
            Ok(())
        })
    }
}

#[cfg(test)]
mod limits {
    use sylvite_common::testing::up_to;

    use super::*;

    #[test]
    fn the_diffs_of_one_drift() {
        let result = |len: usize| map! { "result" => (), "changes" => map! { "diff" => &"x ".repeat(len)[..len] } };
        up_to(256 << 10, |n| {
            let drift = Drift::of(map! { "a" => result(1000), "b" => result(n - 1000) }.into());
            !drift.states["b"].get("diff").unwrap().py_str().ends_with("(the rest is left out)")
        });
    }
}
