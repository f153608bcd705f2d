//! `docker_volume.*`.

use sylvite_common::function::Result;
use sylvite_common::{Map, Value, map};
use sylvite_macros::FromArgs;
use sylvite_state::{Planned, Report, Stage};

use super::seeing;
use crate::containers::engine::{Engine, text};
use crate::containers::values::mapping;
use crate::states::whole::{Plan, Whole, change};

#[derive(FromArgs)]
pub struct Present {
    name: String,
    driver: Option<String>,
    /// They count only when the volume is made.
    driver_opts: Option<Value>,
    /// Replaces a volume that has another driver, and so destroys its data.
    #[default(false)]
    force: bool,
}

#[derive(FromArgs)]
pub struct Absent {
    name: String,
    /// A name is enough to find a volume.
    _driver: Option<String>,
}

impl Whole for Present {
    const NAMES: &[&str] = &["docker_volume.present"];
    const SUMMARY: &str = "Keeps a volume.";

    fn plan(self, stage: &Stage) -> Result<Plan> {
        let Self { name, driver, driver_opts, force } = &self;
        let options = mapping(driver_opts.as_ref().map(Value::exposed).unwrap_or_default())
            .map_err(|why| format!("Argument 'driver_opts' {why}"))?;
        let body = map! { "Name" => name, "Driver" => driver.clone(), "DriverOpts" => options };
        seeing(
            stage,
            format!("The volume '{name}' will be created"),
            |engine| find(engine, name),
            |engine, old, would| {
                let would = match (old.as_ref().map(|it| text(it, &["Driver"])), driver) {
                    (None, _) => would,
                    (Some(now), Some(driver)) if now != driver && *force => {
                        format!("The volume '{name}' will be replaced with a new one using the driver '{driver}'")
                    }
                    (Some(now), Some(driver)) if now != driver => {
                        let found = format!("Driver for existing volume '{name}' ('{now}')");
                        return Err(
                            format!("{found} does not match specified driver ('{driver}') and force is False").into()
                        );
                    }
                    _ => return Ok(Planned::right(format!("Volume '{name}' already exists."))),
                };
                let name = name.clone();
                change(would, Map::new(), move |_| {
                    let mut changes = old.map_or(Ok(Map::new()), |_| remove(&engine, &name))?;
                    match engine.post(&["volumes", "create"])?.body(body).send() {
                        // Its options may hold the password of a file server.
                        Ok(made) => changes.insert(
                            "created".into(),
                            made.into_map()
                                .into_iter()
                                .flatten()
                                .filter(|it| it.0.as_str() != Some("Options"))
                                .collect::<Map>()
                                .into(),
                        ),
                        Err(why) => {
                            return Ok(Report::failed(format!("Failed to create volume '{name}': {why}"), changes));
                        }
                    };
                    Ok(Report::done("", changes))
                })
            },
        )
    }
}

impl Whole for Absent {
    const NAMES: &[&str] = &["docker_volume.absent"];
    const SUMMARY: &str = "Removes a volume with its data, unless a container uses it.";

    fn plan(self, stage: &Stage) -> Result<Plan> {
        let name = self.name.clone();
        seeing(
            stage,
            format!("The volume '{name}' will be removed"),
            |engine| find(engine, &self.name),
            |engine, old, would| match old {
                None => Ok(Planned::right(format!("Volume '{name}' already absent"))),
                Some(_) => {
                    change(would, Map::new(), move |_| remove(&engine, &name).map(|changes| Report::done("", changes)))
                }
            },
        )
    }
}

/// Podman also answers to the start of a name.
fn find(engine: &Engine, name: &str) -> Result<Option<Value>> {
    Ok(engine.get(&["volumes", name])?.find()?.filter(|it| text(it, &["Name"]) == name))
}

fn remove(engine: &Engine, name: &str) -> Result<Map> {
    engine.delete(&["volumes", name])?.send().map_err(|why| format!("Failed to remove volume '{name}': {why}"))?;
    Ok(map! { "removed" => true })
}
