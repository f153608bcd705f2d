//! `device.managed`: the named points of a profile.

use sylvite_common::function::{FromArg, Result};
use sylvite_common::{Map, Value, map};
use sylvite_macros::FromArgs;
use sylvite_state::{Planned, Report, Stage, State};

use super::call;
use crate::Device;

/// What scaling may do to the last digits of a number, as a share of it.
const SCALING: f64 = 1e-12;

#[derive(FromArgs)]
pub(super) struct Managed {
    _name: String,
    /// The name of each point, with its value.
    points: Map,
    /// How far a number may be from its value.
    #[default(0)]
    tolerance: f64,
    /// Reads the points again, and fails unless the device has taken them.
    #[default(true)]
    verify: bool,
}

pub(super) struct Writing {
    args: Managed,
    /// The present values of those that differ.
    old: Map,
}

impl State for Managed {
    const NAMES: &[&str] = &["device.managed"];
    const SUMMARY: &str = "Sees that points of a device have these values. Only those that differ are written.";
    type Args = Self;
    type Plan = Writing;

    fn plan(stage: &Stage, args: Self) -> Result<Planned<Writing>> {
        if args.points.is_empty() || args.tolerance < 0.0 {
            return Err("`points` must name a point, and `tolerance` must be 0 or more".into());
        }
        let old = args.differing(stage, &args.points)?;
        Ok(if old.is_empty() {
            Planned::right("The points have their values")
        } else {
            Planned::Change(Writing { args, old })
        })
    }

    fn describe(writing: Writing) -> Report {
        Report::would("The points would be set", writing.changes(&writing.wanted()))
    }

    fn apply(stage: &Stage, writing: Writing) -> Result<Report> {
        let mut new = writing.wanted();
        call(stage, "device.write", new.clone())?;
        let missed = match writing.args.verify.then(|| writing.args.differing(stage, &new)).transpose() {
            Ok(missed) => missed.unwrap_or_default(),
            Err(why) => {
                return Ok(Report::failed(format!("The points were written, and then: {why}"), writing.changes(&new)));
            }
        };
        if missed.is_empty() {
            return Ok(Report::done("The points were set", writing.changes(&new)));
        }
        let names = missed.keys().map(Value::py_str).collect::<Vec<_>>().join(", ");
        new.extend(missed);
        Ok(Report::failed(
            format!("The device took the write, but reports another value for {names}"),
            writing.changes(&new),
        ))
    }
}

impl Managed {
    fn differing(&self, stage: &Stage, wanted: &Map) -> Result<Map> {
        let read = stage.call("device.read", wanted.keys().cloned().collect(), Map::new())?.value;
        let known = &stage.place.get::<Device>()?.profile().points;
        let differs = |(name, wanted): (&Value, &Value)| {
            let (found, point) = (read.get(&name.py_str()).cloned().unwrap_or_default(), known.get(&name.py_str()));
            let is_right = agrees(&wanted.exposed(), &found.exposed(), point.unwrap_or(&Value::Null), self.tolerance);
            (!is_right).then(|| (name.clone(), found))
        };
        Ok(wanted.iter().filter_map(differs).collect())
    }
}

impl Writing {
    fn wanted(&self) -> Map {
        self.old.keys().map(|name| (name.clone(), self.args.points[name].clone())).collect()
    }

    fn changes(&self, new: &Map) -> Map {
        let changed = self.old.iter().filter(|(name, old)| new[*name] != **old).map(|(name, old)| {
            let is_secret = sylvite_common::config_text::names_secret(&name.py_str());
            let shown = |value: &Value| if is_secret { Value::secret(value.clone()).masked() } else { value.masked() };
            (name.clone(), map! { "old" => shown(old), "new" => shown(&new[name]) }.into())
        });
        changed.collect()
    }
}

/// `point` is what the profile says of it.
fn agrees(wanted: &Value, found: &Value, point: &Value, tolerance: f64) -> bool {
    let (names, figure) = (point.get("values").and_then(Value::as_map), |name| point.get(name).and_then(number));
    let named = names.into_iter().flatten().find(|(number, _)| number.py_str() == wanted.py_str()).map(|it| it.1);
    match (wanted, found) {
        (_, Value::Null) => false,
        _ if named == Some(found) => true,
        (_, Value::Str(found)) => wanted.py_str().trim() == found.trim(),
        (_, Value::Bool(found)) => bool::from_arg(wanted.clone()) == Ok(*found),
        (Value::Int(wanted), Value::Int(found)) => wanted.abs_diff(*found) as f64 <= tolerance,
        _ => number(wanted).zip(number(found)).map_or(wanted == found, |(wanted, found)| {
            let is_short = point.get("type").and_then(Value::as_str) == Some("f32");
            let size = wanted.abs().max((wanted - figure("offset").unwrap_or(0.0)).abs());
            (wanted - found).abs() <= tolerance + size * if is_short { f32::EPSILON.into() } else { SCALING }
        }),
    }
}

fn number(value: &Value) -> Option<f64> {
    value.as_bool().map(f64::from).or_else(|| f64::from_arg(value.clone()).ok())
}
