//! The beacons that any device can have: a figure that crosses a limit, a return that matches, and drift.

use indexmap::IndexMap;
use serde::Deserialize;
use sylvite_common::beacon::{Config, Found, Kind, Sensor, call, try_call};
use sylvite_common::capability::{BoxFuture, Capabilities, Capability};
use sylvite_common::function::{FromArg, Result};
use sylvite_common::job::Call;
use sylvite_common::value::traverse;
use sylvite_common::{Map, Value, map};

use crate::{Device, Pattern};

pub const BEACONS: [Kind; 3] = [
    Kind { name: "threshold", make: thresholds },
    Kind { name: "napalm", make: matches },
    crate::history::drift::BEACON,
];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Thresholds {
    points: IndexMap<String, Limits>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Limits {
    above: Option<f64>,
    below: Option<f64>,
    hysteresis: f64,
    /// With `key`, where the figure is if it is not a point of the profile.
    function: Option<String>,
    key: Option<String>,
    #[serde(skip)]
    level: Level,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Level {
    Low,
    #[default]
    Normal,
    High,
}

struct Matches(Vec<(Call, Value, Shape)>);

/// What a return is held against.
enum Shape {
    /// Under `*`, any value will do.
    Keys(Vec<(Value, Shape)>),
    AnyOf(Vec<Shape>),
    /// A pattern for a text, which for a number may be a comparison.
    Text(Pattern, Option<(&'static str, f64)>),
    Equal(Value),
}

fn thresholds(config: &mut Config) -> Result<Box<dyn Sensor>> {
    let thresholds: Thresholds = config.read()?;
    for (name, limits) in &thresholds.points {
        limits.check().map_err(|why| format!("points.{name}: {why}"))?;
    }
    Ok(Box::new(thresholds))
}

impl Limits {
    fn check(&self) -> Result<(), &'static str> {
        match (self.below, self.above) {
            (None, None) => Err("it needs `above` or `below`"),
            (below, above) if [below, above].iter().flatten().any(|it| !it.is_finite()) => {
                Err("a limit must be finite")
            }
            _ if !(0.0..f64::INFINITY).contains(&self.hysteresis) => Err("`hysteresis` must be 0 or more"),
            (Some(below), Some(above)) if below + self.hysteresis > above => {
                Err("`above` must exceed `below` by at least the `hysteresis`")
            }
            _ if self.function.is_some() != self.key.is_some() => Err("`function` and `key` go together"),
            _ => Ok(()),
        }
    }

    /// The level that it has left, if it has.
    fn handle(&mut self, figure: f64) -> Option<Level> {
        let slack = |level| if self.level == level { self.hysteresis } else { 0.0 };
        let level = match (self.above, self.below) {
            (Some(above), _) if figure > above - slack(Level::High) => Level::High,
            (_, Some(below)) if figure < below + slack(Level::Low) => Level::Low,
            _ => Level::Normal,
        };
        Some(std::mem::replace(&mut self.level, level)).filter(|old| *old != level)
    }
}

impl Level {
    fn name(self) -> &'static str {
        ["low", "normal", "high"][self as usize]
    }
}

impl Sensor for Thresholds {
    fn look<'a>(&'a mut self, place: &'a dyn Capabilities, found: &'a mut Found) -> BoxFuture<'a, Result<()>> {
        Box::pin(async {
            holds_lease(place)?;
            // Each source is asked once.
            let mut sources = IndexMap::new();
            for function in self.points.values().map(|it| it.function.clone()).collect::<indexmap::IndexSet<_>>() {
                let points = self.points.iter().filter(|it| it.1.function.is_none()).map(|it| it.0.into());
                let returned = match &function {
                    Some(function) => out(function, call(place, function, []).await),
                    None => try_call(place, &Call { args: points.collect(), ..Call::new("device.read") }).await,
                };
                sources.insert(function, returned.inspect_err(|why| found.problems.push(why.to_string())).ok());
            }
            for (name, limits) in &mut self.points {
                let Some(Value::Map(all)) = &sources[&limits.function] else { continue };
                let value = limits.key.as_ref().map_or_else(|| all.get(&**name), |key| traverse(all, key, ":"));
                let value = value.cloned().unwrap_or_default();
                match value.as_bool().map_or_else(|| f64::from_arg(value.clone()), |it| Ok(it.into())) {
                    Ok(figure) => found.events.extend(limits.handle(figure).map(|old| {
                        let state = limits.level.name();
                        map! { "tag" => format!("{name}/{state}"), "point" => name, "value" => value, "state" => state, "previous" => old.name() }
                    })),
                    Err(why) => found.problems.push(format!("{name} {why}")),
                }
            }
            Ok(())
        })
    }
}

pub(crate) fn holds_lease(place: &dyn Capabilities) -> Result<()> {
    Ok(Device::find(place).map_or(Ok(()), |device| device.fence().check())?)
}

/// What is in NAPALM's envelope, or the whole of a return that has none.
fn out(function: &str, returned: Result<Value>) -> Result<Value> {
    let returned = returned?;
    match (returned.get("result"), returned.get("out")) {
        (Some(result), _) if !result.is_truthy() => {
            Err(format!("{function}: {}", returned.get("comment").unwrap_or(result).py_str()).into())
        }
        (_, Some(out)) => Ok(out.clone()),
        _ => Ok(returned),
    }
}

fn matches(config: &mut Config) -> Result<Box<dyn Sensor>> {
    let entry = |(function, written): &(Value, Value)| {
        let wrong = |why: &str| format!("{}: {why}", function.py_str());
        let mut wanted = written.as_map().cloned().ok_or_else(|| wrong("what to match must be a map"))?;
        let args = wanted.shift_remove("_args").map(Vec::from_arg).transpose().map_err(|why| wrong(&why))?;
        let kwargs = wanted.shift_remove("_kwargs").map(Map::from_arg).transpose();
        let kwargs = kwargs.map_err(|why| wrong(&format!("`_kwargs` {why}")))?.unwrap_or_default();
        let (call, wanted) = (Call { fun: function.py_str(), args: args.unwrap_or_default(), kwargs }, wanted.into());
        Ok(Shape::new(&wanted).map(|shape| (call, wanted, shape)).map_err(|why| wrong(&why))?)
    };
    Ok(Box::new(Matches(config.options.iter().map(entry).collect::<Result<_>>()?)))
}

impl Shape {
    fn new(written: &Value) -> Result<Self, String> {
        Ok(match written {
            Value::Map(map) => Self::Keys(
                map.iter().map(|(key, it)| Ok((key.clone(), Self::new(it)?))).collect::<Result<_, String>>()?,
            ),
            Value::List(items) => Self::AnyOf(items.iter().map(Self::new).collect::<Result<_, _>>()?),
            Value::Str(text) => {
                let comparison = |sign| Some((sign, text.strip_prefix(sign)?.trim().parse().ok()?));
                let comparison = ["<", ">", "<=", ">=", "==", "!="].into_iter().find_map(comparison);
                Self::Text(Pattern::at_start(&format!("(?i){text}"))?, comparison)
            }
            other => Self::Equal(other.clone()),
        })
    }

    fn fits(&self, value: &Value) -> bool {
        let number = |it: &Value| f64::from_arg(it.clone()).ok().filter(|_| it.as_str().is_none());
        match (self, value) {
            (Self::Keys(keys), Value::Map(map)) => keys.iter().all(|(key, shape)| match key.as_str() {
                Some("*") => map.values().any(|it| shape.fits(it)),
                _ => map.get(key).or_else(|| map.get(&*key.py_str())).is_some_and(|it| shape.fits(it)),
            }),
            (Self::AnyOf(shapes), _) => shapes.iter().any(|it| it.fits(value)),
            (_, Value::List(items)) => items.iter().any(|it| self.fits(it)),
            (Self::Text(pattern, _), Value::Str(text)) => pattern.is_in(text),
            (Self::Text(_, Some((sign, limit))), _) => number(value).is_some_and(|it| match it.total_cmp(limit) {
                order if *sign == "!=" => order.is_ne(),
                order => sign.contains(['<', '=', '>'][(order as i8 + 1) as usize]),
            }),
            (Self::Equal(wanted), _) => wanted == value || number(wanted).is_some_and(|it| Some(it) == number(value)),
            _ => false,
        }
    }
}

impl Sensor for Matches {
    fn look<'a>(&'a mut self, place: &'a dyn Capabilities, found: &'a mut Found) -> BoxFuture<'a, Result<()>> {
        Box::pin(async {
            holds_lease(place)?;
            let os = place.grains().and_then(|it| it.current().get("os").map(Value::py_str)).unwrap_or_default();
            for (call @ Call { fun, args, kwargs }, wanted, shape) in &self.0 {
                let returned = try_call(place, call).await;
                match out(fun, returned.clone()) {
                    Ok(out) if shape.fits(&out) => found.events.push(map! {
                        "tag" => format!("{os}/{fun}"), "fun" => fun, "args" => args.clone(), "kwargs" => kwargs.clone(),
                        "data" => returned?, "match" => wanted.clone(),
                    }),
                    outcome => found.problems.extend(outcome.err().map(|why| why.to_string())),
                }
            }
            Ok(())
        })
    }
}

#[cfg(test)]
mod tests {
    use sylvite_common::yaml::load;

    use super::*;

    #[test]
    fn a_figure_that_wavers_at_a_limit_changes_level_once() {
        let mut limits = Limits { above: Some(80.0), below: Some(10.0), hysteresis: 2.0, ..Limits::default() };
        let levels =
            [80.0, 80.1, 79.0, 81.0, 78.0, 9.0, 11.9, 90.0].map(|it| limits.handle(it).map(|_| limits.level.name()));
        assert_eq!(levels, [None, Some("high"), None, None, Some("normal"), Some("low"), None, Some("high")]);
    }

    #[test]
    fn a_return_fits_where_every_key_does() {
        let out = load("{e0: {is_up: true, mtu: 1500, note: Core}, e1: {is_up: false, mtu: 9000.0, peers: [{as: 7}]}}");
        for (written, fits) in [
            ("{'*': {is_up: false}}", true),
            ("{e0: {is_up: false}}", false),
            ("{'*': {is_up: true, mtu: '> 1500'}}", false),
            ("{'*': {is_up: true, mtu: '>= 1500'}}", true),
            ("{e1: {mtu: 9000, peers: {as: '!= 8'}}}", true),
            ("{e0: {note: [edge, co]}}", true),
            ("{e2: {is_up: true}}", false),
        ] {
            assert_eq!(Shape::new(&load(written).unwrap()).unwrap().fits(out.as_ref().unwrap()), fits, "{written}");
        }
    }
}
