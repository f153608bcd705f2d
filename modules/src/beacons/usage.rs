//! The beacons that hold a figure of the host against a limit.

use serde::Deserialize;
use sylvite_common::beacon::{Config, Found, Sensor, call};
use sylvite_common::capability::{BoxFuture, Capabilities};
use sylvite_common::function::{FromArg, Result};
use sylvite_common::{Map, Value, map};

use super::Named;
use crate::file::pattern::{Flags, Pattern};

/// Each counter of `network_info`, and its name in `status.netdev`.
const COUNTERS: [(&str, &str); 8] = [
    ("bytes_sent", "tx_bytes"),
    ("bytes_recv", "rx_bytes"),
    ("packets_sent", "tx_packets"),
    ("packets_recv", "rx_packets"),
    ("errin", "rx_errs"),
    ("errout", "tx_errs"),
    ("dropin", "rx_drop"),
    ("dropout", "tx_drop"),
];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Load {
    averages: Averages,
    #[serde(default)]
    onchangeonly: bool,
    emitatstartup: Option<bool>,
    #[serde(skip)]
    last: Option<[f64; 3]>,
}

/// The least and the most for each.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Averages {
    #[serde(rename = "1m")]
    one: Option<[f64; 2]>,
    #[serde(rename = "5m")]
    five: Option<[f64; 2]>,
    #[serde(rename = "15m")]
    fifteen: Option<[f64; 2]>,
}

struct Memory {
    name: &'static str,
    function: &'static str,
    limit: f64,
}

struct Disks(Vec<(Pattern, f64)>);

struct Traffic(Vec<Marks>);

struct Marks {
    interface: String,
    is_greater: bool,
    counts: Vec<(&'static str, u64)>,
}

pub fn load(config: &mut Config) -> Result<Box<dyn Sensor>> {
    let load: Load = config.read()?;
    load.ranges().iter().flatten().next().ok_or("`averages` needs one of `1m`, `5m` and `15m`")?;
    Ok(Box::new(load))
}

impl Load {
    fn ranges(&self) -> [Option<[f64; 2]>; 3] {
        [self.averages.one, self.averages.five, self.averages.fifteen]
    }

    fn is_news(&mut self, now: [f64; 3]) -> bool {
        let last = self.last.replace(now).filter(|_| self.onchangeonly);
        if last.is_none() && self.onchangeonly && self.emitatstartup == Some(false) {
            return false;
        }
        let side = |load: f64, [least, most]: [f64; 2]| i8::from(load > most) - i8::from(load < least);
        let has_left = |at: usize, range| {
            side(now[at], range) != 0 && last.is_none_or(|it| side(it[at], range) != side(now[at], range))
        };
        self.ranges().into_iter().enumerate().any(|(at, range)| range.is_some_and(|range| has_left(at, range)))
    }
}

impl Sensor for Load {
    fn look<'a>(&'a mut self, place: &'a dyn Capabilities, found: &'a mut Found) -> BoxFuture<'a, Result<()>> {
        Box::pin(async {
            let loads = call(place, "status.loadavg", []).await?;
            let now = ["1-min", "5-min", "15-min"].map(|it| number(&loads, it));
            found.events.extend(self.is_news(now).then(|| map! { "1m" => now[0], "5m" => now[1], "15m" => now[2] }));
            Ok(())
        })
    }
}

pub fn memory(config: &mut Config) -> Result<Box<dyn Sensor>> {
    Memory::of(config, "memusage", "ps.virtual_memory")
}

pub fn swap(config: &mut Config) -> Result<Box<dyn Sensor>> {
    Memory::of(config, "swapusage", "ps.swap_memory")
}

impl Memory {
    fn of(config: &mut Config, name: &'static str, function: &'static str) -> Result<Box<dyn Sensor>> {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct Options {
            percent: Value,
        }
        Ok(Box::new(Self { name, function, limit: percent("percent", &config.read::<Options>()?.percent)? }))
    }
}

impl Sensor for Memory {
    fn look<'a>(&'a mut self, place: &'a dyn Capabilities, found: &'a mut Found) -> BoxFuture<'a, Result<()>> {
        Box::pin(async {
            let used = number(&call(place, self.function, []).await?, "percent");
            found.events.extend((used >= self.limit).then(|| map! { self.name => used }));
            Ok(())
        })
    }
}

pub fn disks(config: &mut Config) -> Result<Box<dyn Sensor>> {
    let limit = |(mount, limit): &(Value, Value)| {
        let mount = mount.py_str();
        Ok((Pattern::new(&format!("^(?:{mount})$"), Flags::NONE)?, percent(&mount, limit)?))
    };
    Ok(Box::new(Disks(config.options.iter().map(limit).collect::<Result<_>>()?)))
}

impl Sensor for Disks {
    fn look<'a>(&'a mut self, place: &'a dyn Capabilities, found: &'a mut Found) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            let (mounts, mut chosen) = (call(place, "ps.disk_partitions", [true.into()]).await?, Vec::new());
            for (pattern, limit) in &self.0 {
                let points =
                    mounts.as_list().unwrap_or_default().iter().filter_map(|it| it.get("mountpoint")?.as_str());
                for point in points.collect::<indexmap::IndexSet<_>>() {
                    chosen.extend(pattern.starts(point)?.then_some((point, *limit)));
                }
            }
            for (point, limit) in chosen {
                match call(place, "ps.disk_usage", [point.into()]).await.map(|it| number(&it, "percent")) {
                    Ok(used) => {
                        found.events.extend((used >= limit).then(|| map! { "diskusage" => used, "mount" => point }))
                    }
                    Err(why) => found.problems.push(why.to_string()),
                }
            }
            Ok(())
        })
    }
}

pub fn traffic(config: &mut Config) -> Result<Box<dyn Sensor>> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Options {
        interfaces: Named<Named<Value>>,
    }
    let marks = |(interface, mut wishes): (String, Named<Value>)| {
        let wrong = |key: &str, why: &str| format!("interfaces.{interface}.{key} {why}");
        let is_greater = match wishes.shift_remove("type").map(|it| it.py_str()).as_deref() {
            None | Some("equal") => false,
            Some("greater") => true,
            Some(_) => return Err(wrong("type", "must be `equal` or `greater`")),
        };
        let count = |(key, value): (String, Value)| {
            let counter = COUNTERS.iter().find(|it| it.0 == key).ok_or_else(|| wrong(&key, "is not a counter"))?;
            Ok((counter.1, u64::from_arg(value).map_err(|why| wrong(&key, &why))?))
        };
        let counts = wishes.into_iter().map(count).collect::<Result<_, String>>()?;
        Ok(Marks { interface, is_greater, counts })
    };
    Ok(Box::new(Traffic(config.read::<Options>()?.interfaces.into_iter().map(marks).collect::<Result<_, _>>()?)))
}

impl Sensor for Traffic {
    fn look<'a>(&'a mut self, place: &'a dyn Capabilities, found: &'a mut Found) -> BoxFuture<'a, Result<()>> {
        Box::pin(async {
            let all = call(place, "status.netdev", []).await?;
            for Marks { interface, is_greater, counts } in &self.0 {
                let count = |name: &str| all.get(interface)?.get(name)?.as_int();
                let is_met = |(name, mark): &(&str, u64)| {
                    count(name).is_some_and(|it| if *is_greater { it > (*mark).into() } else { it == (*mark).into() })
                };
                if counts.iter().any(is_met) {
                    let info = Map::from(COUNTERS.map(|(key, name)| (key.into(), count(name).map(Value::Int).into())));
                    found.events.push(map! { "interface" => interface, "network_info" => info });
                }
            }
            Ok(())
        })
    }
}

fn percent(name: &str, written: &Value) -> Result<f64> {
    let bare = written.as_str().map_or_else(|| written.clone(), |it| it.replace('%', "").into());
    Ok(f64::from_arg(bare).map_err(|why| format!("`{name}` {why}"))?)
}

fn number(all: &Value, key: &str) -> f64 {
    all.get(key).cloned().and_then(|it| f64::from_arg(it).ok()).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn with_onchangeonly_a_load_is_news_when_it_leaves_its_range() {
        let averages = Averages { one: Some([1.0, 2.0]), five: None, fifteen: None };
        let mut load = Load { averages, onchangeonly: true, emitatstartup: Some(false), last: None };
        let news = [3.0, 3.5, 1.5, 2.0, 2.1, 0.5, 0.4].map(|it| load.is_news([it, 9.0, 9.0]));
        assert_eq!(news, [false, false, false, false, true, true, false]);
    }
}
