//! What the engine has.

use sylvite_common::function::{Function, Result, Unsupported};
use sylvite_common::{Map, Value, functions};
use sylvite_macros::function;
use sylvite_render::Place;

use crate::containers::container::Container;
use crate::containers::engine::{Engine, at, json, text};
use crate::containers::image;
use crate::containers::values::items;

pub const FUNCTIONS: &[Function] = functions![
    exists,
    images,
    inspect,
    inspect_container,
    inspect_image,
    list_containers,
    list_tags,
    networks,
    ps,
    state,
    version,
    volumes,
];

/// Returns the versions of the engine and its API.
#[function("docker.version", example = "salt '*' docker.version", read_only)]
fn version(place: &Place) -> Result<Map> {
    let mut all = Engine::new(place)?.get(&["version"])?.send()?.into_map().unwrap_or_default();
    for key in ["Version", "ApiVersion"] {
        let text = all.get(key).map(Value::py_str).unwrap_or_default();
        let numbers = text.split(|it: char| it != '.' && !it.is_ascii_digit()).take(1).flat_map(|it| it.split('.'));
        all.insert(format!("{key}Info").into(), numbers.filter_map(|it| it.parse::<u32>().ok()).collect());
    }
    Ok(all)
}

/// Returns the containers that run, by id.
#[function("docker.ps", example = "salt '*' docker.ps all=True", read_only)]
fn ps(
    place: &Place,
    /// As in `{label: role=web}`.
    filters: Option<Map>,
    /// Those that are stopped too.
    #[named]
    #[default(false)]
    all: bool,
    /// Adds each one's `Info`, as `docker.inspect` has it.
    #[named]
    #[default(false)]
    verbose: bool,
    #[named] _host: Option<Unsupported>,
) -> Result<Map> {
    let engine = Engine::new(place)?;
    by_id(&engine, "containers", &containers(&engine, all, filters)?, verbose)
}

/// Returns the names of the containers that run.
#[function("docker.list_containers", example = "salt '*' docker.list_containers all=True", read_only)]
fn list_containers(
    place: &Place,
    #[named]
    #[default(false)]
    all: bool,
) -> Result<Vec<String>> {
    let listed = containers(&Engine::new(place)?, all, None)?;
    let names = listed.iter().filter_map(|it| at(it, &["Names"]).as_list()).flatten();
    Ok(sorted(names.map(|name| name.py_str().trim_start_matches('/').into())))
}

/// Returns the images that have a tag, by id.
#[function("docker.images", example = "salt '*' docker.images", read_only)]
fn images(
    place: &Place,
    /// Adds each one's `Info`, as `docker.inspect` has it.
    #[default(false)]
    verbose: bool,
    /// Those without a tag too.
    #[named]
    #[default(false)]
    all: bool,
) -> Result<Map> {
    let engine = Engine::new(place)?;
    let mut listed = image::all(&engine, all)?;
    listed.retain(|it| all || image::tags(it).next().is_some());
    by_id(&engine, "images", &listed, verbose)
}

/// Returns the tags of all images.
#[function("docker.list_tags", example = "salt '*' docker.list_tags", read_only)]
fn list_tags(place: &Place) -> Result<Vec<String>> {
    Ok(sorted(image::all(&Engine::new(place)?, false)?.iter().flat_map(image::tags).map(Value::py_str)))
}

/// Returns all that the engine knows of a container, or else of an image, a volume or a network.
#[function("docker.inspect", example = "salt '*' docker.inspect web", read_only)]
fn inspect(place: &Place, name: String) -> Result<Value> {
    let engine = Engine::new(place)?;
    let paths: [&[&str]; 4] =
        [&["containers", &name, "json"], &["images", &name, "json"], &["volumes", &name], &["networks", &name]];
    let found =
        paths.into_iter().filter_map(|path| engine.get(path).ok()).find_map(|request| request.find().transpose());
    found.ok_or_else(|| format!("Error 404: No such image/container/volume/network: {name}"))?
}

/// Returns all that the engine knows of a container.
#[function("docker.inspect_container", example = "salt '*' docker.inspect_container web", read_only)]
fn inspect_container(place: &Place, name: String) -> Result<Value> {
    Ok(Container::require(&Engine::new(place)?, &name)?.info)
}

/// Returns all that the engine knows of an image.
#[function("docker.inspect_image", example = "salt '*' docker.inspect_image nginx:stable", read_only)]
fn inspect_image(place: &Place, name: String) -> Result<Value> {
    Engine::new(place)?.get(&["images", &name, "json"])?.send()
}

/// Returns whether there is such a container.
#[function("docker.exists", example = "salt '*' docker.exists web", read_only)]
fn exists(place: &Place, name: String) -> Result<bool> {
    Ok(Container::find(&Engine::new(place)?, &name)?.is_some())
}

/// Returns `running`, `paused` or `stopped`.
#[function("docker.state", example = "salt '*' docker.state web", read_only)]
fn state(place: &Place, name: String) -> Result<&'static str> {
    Ok(Container::require(&Engine::new(place)?, &name)?.state())
}

/// Returns the networks, with the containers on each.
#[function("docker.networks", example = "salt '*' docker.networks names=front", read_only)]
fn networks(place: &Place, names: Option<Value>, ids: Option<Value>) -> Result<Vec<Value>> {
    let filters =
        [("name", names), ("id", ids)].into_iter().filter_map(|(key, it)| Some((key.into(), items(it?).into())));
    let engine = Engine::new(place)?;
    let listed = engine.get(&["networks"])?.query("filters", Some(filtering(filters.collect()))).send()?;
    let whole =
        |network: &Value| Ok(engine.get(&["networks", text(network, &["Id"])])?.find()?.unwrap_or(network.clone()));
    listed.as_list().unwrap_or_default().iter().map(whole).collect()
}

/// Returns the `Volumes`.
#[function("docker.volumes", example = "salt '*' docker.volumes filters='{dangling: True}'", read_only)]
fn volumes(place: &Place, filters: Option<Map>) -> Result<Value> {
    Engine::new(place)?.get(&["volumes"])?.query("filters", filters.map(filtering)).send()
}

fn containers(engine: &Engine, all: bool, filters: Option<Map>) -> Result<Vec<Value>> {
    let listed =
        engine.get(&["containers", "json"])?.query("all", Some(all)).query("filters", filters.map(filtering)).send()?;
    Ok(listed.as_list().unwrap_or_default().to_vec())
}

/// The API wants a list of texts for each.
fn filtering(filters: Map) -> String {
    let word = |value: &Value| value.as_bool().map_or_else(|| value.py_str(), |it| it.to_string());
    let all = |value: &Value| value.as_list().unwrap_or(std::slice::from_ref(value)).iter().map(word).collect();
    json(&filters.iter().map(|(key, value)| (key.clone(), all(value))).collect::<Map>().into())
}

fn by_id(engine: &Engine, kind: &str, listed: &[Value], is_verbose: bool) -> Result<Map> {
    let entry = |item: &Value| {
        let (id, mut fields) = (text(item, &["Id"]), item.as_map().cloned().unwrap_or_default());
        let (_, created) = (fields.shift_remove("Id"), fields.shift_remove("Created").unwrap_or_default());
        let time = created.as_int().and_then(|it| jiff::Timestamp::from_second(it.try_into().ok()?).ok());
        let local = time
            .map(|it| it.to_zoned_datetime(jiff::tz::TimeZone::system()).strftime("%Y-%m-%d %H:%M:%S %Z").to_string());
        fields.extend([("Time_Created_Epoch".into(), created), ("Time_Created_Local".into(), local.into())]);
        for key in ["Size", "VirtualSize"] {
            fields.extend(
                item.get(key).and_then(Value::as_int).map(|size| (format!("{key}_Human").into(), human(size).into())),
            );
        }
        if is_verbose {
            fields.insert("Info".into(), engine.get(&[kind, id, "json"])?.find()?.into());
        }
        Ok((id.into(), fields.into()))
    };
    listed.iter().map(entry).collect()
}

fn human(size: i128) -> String {
    let power = (size.max(1).ilog(1024) as usize).min(5);
    let unit = ["bytes", "KiB", "MiB", "GiB", "TiB", "PiB"][power];
    format!("{:.*} {unit}", usize::from(power > 0), size as f64 / 1024_f64.powi(power as i32))
}

fn sorted(names: impl Iterator<Item = String>) -> Vec<String> {
    Vec::from_iter(names.collect::<std::collections::BTreeSet<_>>())
}
