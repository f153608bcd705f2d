//! The `console` beacon: lines that a device prints unasked, and that match.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use indexmap::IndexMap;
use serde::Deserialize;
use sylvite_common::beacon::{Config, Found, Kind, Pace, Sensor};
use sylvite_common::capability::Capabilities;
use sylvite_common::function::{Result, require};
use sylvite_common::{Map, map};
use sylvite_device::{BoxFuture, Device, DeviceError, Pattern};

use crate::line::LineDriver;
use crate::shell::ConsoleDriver;
use crate::text::{Ear, LINES_WAITING};

pub const BEACON: Kind = Kind { name: "console", make };

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Lines {
    tags: IndexMap<String, Tag>,
    /// With what keeps the connection open and read.
    #[serde(skip)]
    ear: Option<(Ear, Arc<()>)>,
    #[serde(skip)]
    held: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Tag {
    regex: Pattern,
}

fn make(config: &mut Config) -> Result<Box<dyn Sensor>> {
    Ok(Box::new(config.read::<Lines>()?))
}

impl Tag {
    /// The named groups, if it is found in the line.
    fn groups(&self, line: &str) -> Result<Option<Map>, String> {
        let regex = self.regex.regex();
        let found = regex.captures(line).map_err(|why| why.to_string())?;
        let names = regex.capture_names().flatten();
        Ok(found.map(|it| names.map(|name| (name.into(), it.name(name).map(|it| it.as_str()).into())).collect()))
    }
}

impl Sensor for Lines {
    fn pace(&self) -> Pace {
        Pace::Told
    }

    fn look<'a>(&'a mut self, place: &'a dyn Capabilities, found: &'a mut Found) -> BoxFuture<'a, Result<()>> {
        Box::pin(async {
            let device = require::<Device>(place)?;
            device.fence().check()?;
            let Some((ear, _)) = &mut self.ear else {
                let lines = device.driver::<ConsoleDriver>().map(|it| &it.unsolicited);
                let lines = lines.or(device.driver::<LineDriver>().map(|it| &it.unsolicited));
                let lines = lines.ok_or_else(|| DeviceError::unsupported("be listened to: it has no console"))?;
                self.ear = Some((lines.listen(), device.overhear()));
                // The device's keeper goes on trying to connect.
                found.problems.extend(device.call(|_| Box::pin(async { Ok(()) })).await.err().map(|it| it.to_string()));
                return Ok(());
            };
            for line in
                self.held.take().into_iter().chain(std::iter::from_fn(|| ear.lines.try_recv().ok()).take(LINES_WAITING))
            {
                let line = device.scrub(&line);
                for (name, tag) in &self.tags {
                    match tag.groups(&line) {
                        Ok(groups) => {
                            found.events.extend(groups.map(|it| map! { "tag" => name, "raw" => &line, "groups" => it }))
                        }
                        Err(why) => found.problems.push(format!("tags.{name}.regex: {why}")),
                    }
                }
            }
            let has_missed = ear.has_missed.swap(false, Ordering::Relaxed);
            found
                .problems
                .extend(has_missed.then(|| "lines were lost: they came faster than they could be read".into()));
            Ok(())
        })
    }

    fn wait(&mut self) -> BoxFuture<'_, ()> {
        Box::pin(async {
            if let Some((ear, _)) = self.ear.as_mut().filter(|_| self.held.is_none()) {
                self.held = ear.lines.recv().await;
            }
        })
    }
}
