//! What is done to a project's containers.

use std::collections::BTreeMap;
use std::path::PathBuf;

use sylvite_common::function::{Function, Result};
use sylvite_common::{Map, Value, functions, map};
use sylvite_macros::function;
use sylvite_render::Place;

use super::{Project, done};
use crate::containers::engine::{at, text};

pub const FUNCTIONS: &[Function] = functions![build, kill, pause, ps, pull, restart, rm, start, stop, unpause, up];

/// Makes and starts a project's containers, and says for each service what that took.
#[function("dockercompose.up", example = "salt '*' dockercompose.up /srv/app")]
fn up(place: &Place, path: PathBuf, service_names: Option<Vec<String>>) -> Result<Map> {
    let (project, services) = (Project::find(place, &path)?, service_names.unwrap_or_default());
    let before = project.containers(&services)?;
    project.run(&["up", "--detach"], &services)?;
    let label = |container: &Value, name: &str| {
        text(container, &["Config", "Labels", &format!("com.docker.compose.{name}")]).to_owned()
    };
    let mut steps = BTreeMap::new();
    for new in project.containers(&services)?.iter().filter(|it| label(it, "oneoff") != "True") {
        let service = label(new, "service");
        let step = match before.iter().find(|old| old.get("Id") == new.get("Id")) {
            Some(old) if at(old, &["State", "Running"]).is_truthy() => (0, "Container is up to date"),
            Some(_) => (1, "Starting container"),
            None if before.iter().any(|old| label(old, "service") == service) => (2, "Re-creating container"),
            None => (3, "Creating container"),
        };
        let greatest = steps.entry(service).or_insert(step);
        *greatest = step.max(*greatest);
    }
    let steps = steps.into_iter().map(|(service, step)| (service.into(), step.1.into())).collect();
    Ok(done("Adding containers via docker-compose", Some(steps)))
}

/// Returns a project's containers by name, each with its `id`, `command`, `state` and `ports`.
#[function("dockercompose.ps", example = "salt '*' dockercompose.ps /srv/app", read_only)]
fn ps(place: &Place, path: PathBuf) -> Result<Map> {
    let mut rows: Map = Project::find(place, &path)?.containers(&[])?.iter().map(row).collect();
    rows.sort_by_cached_key(|name, _| name.py_str());
    Ok(done("Listing docker-compose containers", Some(rows)))
}

/// Builds the images of a project's services.
#[function("dockercompose.build", example = "salt '*' dockercompose.build /srv/app")]
fn build(place: &Place, path: PathBuf, service_names: Option<Vec<String>>) -> Result<Map> {
    order(place, path, &["build"], service_names)?;
    Ok(done("Building containers images via docker-compose succeeded", None))
}

/// Pulls the images of a project's services.
#[function("dockercompose.pull", example = "salt '*' dockercompose.pull /srv/app")]
fn pull(place: &Place, path: PathBuf, service_names: Option<Vec<String>>) -> Result<Map> {
    order(place, path, &["pull"], service_names)?;
    Ok(done("Pulling containers images via docker-compose succeeded", None))
}

/// Removes a project's stopped containers.
#[function("dockercompose.rm", example = "salt '*' dockercompose.rm /srv/app")]
fn rm(place: &Place, path: PathBuf, service_names: Option<Vec<String>>) -> Result<Map> {
    order(place, path, &["rm", "--force"], service_names)?;
    Ok(done("Removing stopped containers via docker-compose", None))
}

/// Starts a project's containers.
#[function("dockercompose.start", example = "salt '*' dockercompose.start /srv/app web")]
fn start(place: &Place, path: PathBuf, service_names: Option<Vec<String>>) -> Result<Map> {
    order(place, path, &["start"], service_names).map(|()| switched("Starting"))
}

/// Stops a project's containers.
#[function("dockercompose.stop", example = "salt '*' dockercompose.stop /srv/app web")]
fn stop(place: &Place, path: PathBuf, service_names: Option<Vec<String>>) -> Result<Map> {
    order(place, path, &["stop"], service_names).map(|()| switched("Stopping"))
}

/// Restarts a project's containers.
#[function("dockercompose.restart", example = "salt '*' dockercompose.restart /srv/app web")]
fn restart(place: &Place, path: PathBuf, service_names: Option<Vec<String>>) -> Result<Map> {
    order(place, path, &["restart"], service_names).map(|()| switched("Restarting"))
}

/// Kills a project's containers.
#[function("dockercompose.kill", example = "salt '*' dockercompose.kill /srv/app web")]
fn kill(place: &Place, path: PathBuf, service_names: Option<Vec<String>>) -> Result<Map> {
    order(place, path, &["kill"], service_names).map(|()| switched("Killing"))
}

/// Pauses a project's containers.
#[function("dockercompose.pause", example = "salt '*' dockercompose.pause /srv/app web")]
fn pause(place: &Place, path: PathBuf, service_names: Option<Vec<String>>) -> Result<Map> {
    order(place, path, &["pause"], service_names).map(|()| switched("Pausing"))
}

/// Lets a project's paused containers go on.
#[function("dockercompose.unpause", example = "salt '*' dockercompose.unpause /srv/app web")]
fn unpause(place: &Place, path: PathBuf, service_names: Option<Vec<String>>) -> Result<Map> {
    order(place, path, &["unpause"], service_names).map(|()| switched("Un-Pausing"))
}

fn order(place: &Place, path: PathBuf, words: &[&str], services: Option<Vec<String>>) -> Result<()> {
    Project::find(place, &path)?.run(words, &services.unwrap_or_default()).map(drop)
}

fn switched(verb: &str) -> Map {
    done(format!("{verb} containers via docker-compose"), Some(Map::new()))
}

fn row(container: &Value) -> (Value, Value) {
    let name = text(container, &["Name"]).trim_start_matches('/');
    let words = ["Entrypoint", "Cmd"].into_iter().filter_map(|key| at(container, &["Config", key]).as_list());
    let mut command = words.flatten().map(Value::py_str).collect::<Vec<_>>().join(" ");
    if command.chars().count() > 30 {
        command = command.chars().take(26).chain(" ...".chars()).collect();
    }
    let state = match (text(container, &["State", "Status"]), text(container, &["State", "Health", "Status"])) {
        ("paused", _) => "Paused".to_owned(),
        ("restarting", _) => "Restarting".to_owned(),
        ("running", "") => "Up".to_owned(),
        ("running", "starting") => "Up (health: starting)".to_owned(),
        ("running", health) => format!("Up ({health})"),
        _ => format!("Exit {}", at(container, &["State", "ExitCode"]).py_str()),
    };
    let (id, ports) = (text(container, &["Id"]), ports(at(container, &["NetworkSettings", "Ports"])));
    (name.into(), map! { "id" => id, "name" => name, "command" => command, "state" => state, "ports" => ports }.into())
}

fn ports(all: &Value) -> String {
    let shown = |(port, bindings): (&Value, &Value)| {
        let bound = |it: &Value| format!("{}:{}->{}", text(it, &["HostIp"]), text(it, &["HostPort"]), port.py_str());
        match bindings.as_list().unwrap_or_default() {
            [] => port.py_str(),
            bindings => bindings.iter().map(bound).collect::<Vec<_>>().join(","),
        }
    };
    all.as_map().into_iter().flatten().map(shown).collect::<Vec<_>>().join(", ")
}
