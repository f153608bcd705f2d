//! Finds, pulls and removes images.

use std::collections::BTreeSet;
use std::time::Instant;

use base64::Engine as _;
use base64::engine::general_purpose::{STANDARD, URL_SAFE};
use sylvite_common::function::Result;
use sylvite_common::{Map, Value, map};

use super::engine::{Engine, LONG, at, json, text};

const HUB: &str = "docker.io";

pub fn find(engine: &Engine, name: &str) -> Result<Option<Value>> {
    engine.get(&["images", name, "json"])?.find()
}

pub fn all(engine: &Engine, has_layers: bool) -> Result<Vec<Value>> {
    Ok(engine.get(&["images", "json"])?.query("all", Some(has_layers)).send()?.as_list().unwrap_or_default().to_vec())
}

pub fn tags(image: &Value) -> impl Iterator<Item = &Value> {
    at(image, &["RepoTags"]).as_list().into_iter().flatten().filter(|tag| tag.as_str() != Some("<none>:<none>"))
}

pub fn pull(engine: &Engine, name: &str) -> Result<Map> {
    // Without a tag, the engine would pull them all.
    let has_tag = name.rsplit('/').next().is_some_and(|last| last.contains([':', '@']));
    let (start, full) = (Instant::now(), if has_tag { name.into() } else { format!("{name}:latest") });
    let request = engine.post(&["images", "create"])?.query("fromImage", Some(full)).login(login(engine, name)?);
    let failed = |why: String| format!("Failed to pull {name}: {why}");
    let bytes = request.timeout(LONG).bytes().map_err(|why| failed(why.to_string()))?;
    let events: Vec<Value> = serde_json::Deserializer::from_slice(&bytes).into_iter().map_while(Result::ok).collect();
    if let Some(why) = events.iter().find_map(|event| event.get("error")) {
        return Err(failed(why.py_str()).into());
    }
    let with = |statuses: &[&str]| {
        let ids = events.iter().filter(|it| statuses.contains(&text(it, &["status"]))).map(|it| text(it, &["id"]));
        Vec::from_iter(ids.collect::<BTreeSet<_>>())
    };
    let mut layers = map! { "Already_Pulled" => with(&["Already exists"]), "Pulled" => with(&["Pull complete", "Download complete"]) };
    layers.retain(|_, ids| ids.is_truthy());
    let status = events.iter().find_map(|it| text(it, &["status"]).strip_prefix("Status: "));
    let mut result = map! { "Time_Elapsed" => start.elapsed().as_secs_f64(), "retcode" => 0 };
    result.extend(map! { "Layers" => layers, "Status" => status }.into_iter().filter(|it| it.1.is_truthy()));
    Ok(result)
}

/// Returns the `Layers` and `Tags` that are gone, and any `Errors`.
pub fn remove(engine: &Engine, names: &[String], force: bool, prune: bool) -> Result<Map> {
    let before = all(engine, true)?;
    let remove = |name: &String| {
        engine.delete(&["images", name])?.query("force", Some(force)).query("noprune", Some(!prune)).send()
    };
    let errors: Vec<_> = names.iter().filter_map(|name| remove(name).err()).map(|why| why.to_string()).collect();
    let after = all(engine, true)?;
    let layers =
        before.iter().map(|it| text(it, &["Id"])).filter(|id| !after.iter().any(|it| text(it, &["Id"]) == *id));
    let gone = before.iter().flat_map(tags).filter(|tag| !after.iter().flat_map(tags).any(|it| it == *tag));
    let mut result = map! { "Layers" => layers.collect::<Value>(), "Tags" => Vec::from_iter(gone.map(Value::py_str).collect::<BTreeSet<_>>()), "retcode" => i32::from(!errors.is_empty()) };
    result.extend((!errors.is_empty()).then(|| ("Errors".into(), errors.into())));
    Ok(result)
}

/// For the image's registry, from the setting `docker-registries` or else from what `docker login` has stored.
fn login(engine: &Engine, image: &str) -> Result<Option<String>> {
    let first = image.split_once('/').map(|it| it.0).filter(|it| it.contains(['.', ':']) || *it == "localhost");
    let registry = host(first.unwrap_or(HUB));
    let entry = |all: &Value| Some(all.as_map()?.iter().find(|(url, _)| host(&url.py_str()) == registry)?.1.exposed());
    let given = entry(&crate::data::setting(&engine.place, "docker-registries")?);
    let stored = || {
        let file = sylvite_common::files::read_text(&std::env::home_dir()?.join(".docker/config.json")).ok()?;
        let entry = entry(serde_json::from_str::<Value>(&file).ok()?.get("auths")?)?;
        let pair = String::from_utf8(STANDARD.decode(text(&entry, &["auth"])).ok()?).ok()?;
        pair.split_once(':').map(|(user, password)| [user.to_owned(), password.to_owned()])
    };
    let pair = given.map(|it| ["username", "password"].map(|key| at(&it, &[key]).py_str())).or_else(stored);
    let fields =
        pair.map(|[user, password]| map! { "username" => user, "password" => password, "serveraddress" => registry });
    Ok(fields.map(|fields| URL_SAFE.encode(json(&fields.into()))))
}

fn host(url: &str) -> &str {
    let host = url.split_once("://").map_or(url, |it| it.1).split('/').next().unwrap_or_default();
    if ["hub", "index.docker.io", "registry-1.docker.io"].contains(&host) { HUB } else { host }
}
