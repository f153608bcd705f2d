//! Starts, stops and removes containers, and pulls and removes images.

use sylvite_common::function::{Function, Reply, Rest, Result, Unsupported};
use sylvite_common::{Map, functions, map};
use sylvite_macros::function;
use sylvite_render::Place;

use crate::containers::container::Container;
use crate::containers::engine::Engine;
use crate::containers::image;

pub const FUNCTIONS: &[Function] = functions![pull, restart, rm, rmi, start, stop];

/// Starts a container, and returns its `old` and `new` state.
#[function("docker.start", example = "salt '*' docker.start web")]
fn start(place: &Place, name: String) -> Result<Map> {
    let container = Container::require(&Engine::new(place)?, &name)?;
    match container.state() {
        "running" => Ok(declined(&container, "already running")),
        "paused" => Ok(declined(&container, "is paused, cannot start")),
        _ => container.order("start", None).and_then(|()| container.outcome("running")),
    }
}

/// Stops a container, and returns its `old` and `new` state.
#[function("docker.stop", example = "salt '*' docker.stop web timeout=30")]
fn stop(
    place: &Place,
    name: String,
    /// The seconds until it is killed.
    timeout: Option<u32>,
    #[named]
    #[default(false)]
    unpause: bool,
) -> Result<Map> {
    let container = Container::require(&Engine::new(place)?, &name)?;
    match container.state() {
        "stopped" => Ok(declined(&container, "already stopped")),
        "paused" if !unpause => Ok(declined(&container, "is paused, run with unpause=True to unpause before stopping")),
        _ => container.end("stop", timeout).and_then(|()| container.outcome("stopped")),
    }
}

/// Stops a container and starts it again.
#[function("docker.restart", example = "salt '*' docker.restart web")]
fn restart(place: &Place, name: String, #[default(10)] timeout: u32) -> Result<Map> {
    let container = Container::require(&Engine::new(place)?, &name)?;
    let mut result = container.end("restart", Some(timeout)).and_then(|()| container.outcome("running"))?;
    result.extend(result["result"].is_truthy().then(|| ("restarted".into(), true.into())));
    Ok(result)
}

/// Removes a container, and returns its id in a list.
#[function("docker.rm", example = "salt '*' docker.rm web stop=True")]
fn rm(
    place: &Place,
    name: String,
    /// Kills it if it runs.
    #[default(false)]
    force: bool,
    /// Removes its unnamed volumes too.
    #[default(false)]
    volumes: bool,
    /// Stops it first.
    #[named]
    #[default(false)]
    stop: bool,
    #[named] timeout: Option<u32>,
) -> Result<Vec<String>> {
    let container = Container::require(&Engine::new(place)?, &name)?;
    if container.state() != "stopped" && !force {
        if !stop {
            return Err(
                format!("Container '{name}' is running, use force=True to forcibly remove this container").into()
            );
        }
        container.end("stop", timeout)?;
    }
    container.remove(force, volumes).map(|()| vec![container.id().into()])
}

/// Pulls an image, and returns its `Layers` and the engine's `Status`.
#[function("docker.pull", example = "salt '*' docker.pull nginx:stable")]
fn pull(
    place: &Place,
    image: String,
    _insecure_registry: Option<Unsupported>,
    _api_response: Option<Unsupported>,
    /// A pull may take an hour, whatever this says.
    _client_timeout: Option<f64>,
) -> Result<Map> {
    image::pull(&Engine::new(place)?, &image)
}

/// Removes tags, and the images that then have none. Returns the `Layers` and `Tags` that are gone.
#[function("docker.rmi", example = "salt '*' docker.rmi nginx:stable")]
fn rmi(
    place: &Place,
    names: Rest<String>,
    #[default(false)] force: bool,
    #[default(true)] prune: bool,
) -> Result<Reply> {
    let result = image::remove(&Engine::new(place)?, &names.0, force, prune)?;
    let retcode = i32::from(result.contains_key("Errors"));
    Ok(Reply::new(result, retcode))
}

fn declined(container: &Container, why: &str) -> Map {
    let (state, comment) = (container.state(), format!("Container '{}' {why}", container.name()));
    map! { "result" => false, "state" => map! { "old" => state, "new" => state }, "comment" => comment }
}
