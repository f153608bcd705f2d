//! `docker_image.*`.

use sylvite_common::function::Result;
use sylvite_common::{Map, Value};
use sylvite_macros::FromArgs;
use sylvite_state::{Others, Planned, Report, Stage};

use super::seeing;
use crate::containers::engine::{Engine, text};
use crate::containers::image;
use crate::states::whole::{Plan, Whole, change};

#[derive(FromArgs)]
pub struct Present {
    name: String,
    tag: Option<String>,
    /// Pulls it on every run, in case the tag has moved.
    #[default(false)]
    force: bool,
    /// A pull may take an hour, whatever this says.
    _client_timeout: Option<f64>,
}

#[derive(FromArgs)]
pub struct Absent {
    name: String,
    /// Several, in the place of `name`.
    images: Option<Vec<String>>,
    /// Removes one that a stopped container uses.
    #[default(false)]
    force: bool,
}

impl Whole for Present {
    const NAMES: &[&str] = &["docker_image.present"];
    const SUMMARY: &str = "Pulls an image that is missing.";
    const LACKING: &[&str] = &["build", "load", "sls", "dockerfile", "insecure_registry"];
    const OTHERS: Others = Others::Warned;

    fn plan(self, stage: &Stage) -> Result<Plan> {
        let name = self.tag.filter(|it| !it.is_empty()).map_or(self.name.clone(), |tag| format!("{}:{tag}", self.name));
        seeing(
            stage,
            format!("Image {name} will be pulled"),
            |engine| id(engine, &name),
            |engine, old, would| {
                if old.is_some() && !self.force {
                    return Ok(Planned::right(format!("Image {name} already present")));
                }
                let name = name.clone();
                change(would, Map::new(), move |_| {
                    let pulled = image::pull(&engine, &name)?;
                    match id(&engine, &name)? {
                        None => Err(format!("Image '{name}' is not there, though the engine reported no error").into()),
                        new if new == old => Ok(Report::done(
                            format!("Image '{name}' was pulled, but there were no changes"),
                            Map::new(),
                        )),
                        _ => Ok(Report::done(format!("Image '{name}' was pulled"), pulled)),
                    }
                })
            },
        )
    }
}

impl Whole for Absent {
    const NAMES: &[&str] = &["docker_image.absent"];
    const SUMMARY: &str = "Removes a tag, and its image if that has no other.";

    fn plan(self, stage: &Stage) -> Result<Plan> {
        let names = self.images.unwrap_or(vec![self.name]);
        let about = |names: &[String], [one, several]: [&str; 2]| match names {
            [name] => format!("Image {name} {one} removed"),
            _ => format!("The following images {several} removed: {}", names.join(", ")),
        };
        let present = |engine: &Engine| {
            names.iter().filter_map(|name| id(engine, name).map(|it| it.map(|_| name.clone())).transpose()).collect()
        };
        seeing(stage, about(&names, ["will be"; 2]), present, |engine, found: Vec<String>, _| match &names[..] {
            [name] if found.is_empty() => Ok(Planned::right(format!("Image {name} is not present"))),
            _ if found.is_empty() => Ok(Planned::right("All specified images are not present")),
            _ => change(about(&found, ["will be"; 2]), Map::new(), move |_| {
                let mut removed = image::remove(&engine, &found, self.force, true)?;
                let Some(errors) = removed.shift_remove("Errors") else {
                    return Ok(Report::done(about(&found, ["was", "were"]), removed));
                };
                removed.retain(|key, it| it.is_truthy() && key.as_str() != Some("retcode"));
                let errors: Vec<_> = errors.as_list().into_iter().flatten().map(Value::py_str).collect();
                Ok(Report::failed(errors.join("; "), removed))
            }),
        })
    }
}

fn id(engine: &Engine, name: &str) -> Result<Option<String>> {
    Ok(image::find(engine, name)?.map(|it| text(&it, &["Id"]).into()))
}
