//! A project's file.

use std::path::{Path, PathBuf};

use sylvite_common::function::{Function, Result};
use sylvite_common::{Map, Value, functions, map, yaml};
use sylvite_macros::function;
use sylvite_render::Place;

use super::{FILE_NAMES, Project, done, file_at};
use crate::file::draft::Draft;
use crate::file::perms::{ORDINARY, Perms, umask};
use crate::file::spot::{Last, Spot};
use crate::file::text::Text;
use crate::file::tree::make_folders;
use crate::system::config::Turn;

pub const FUNCTIONS: &[Function] =
    functions![create, get, service_create, service_remove, service_set_tag, service_upsert];

/// Returns the text of a project's file, and whether Compose finds it `valid`.
#[function("dockercompose.get", example = "salt '*' dockercompose.get /srv/app", read_only)]
fn get(place: &Place, path: PathBuf) -> Result<Map> {
    let project = Project::find(place, &path)?;
    let name = project.file.file_name().unwrap_or_default().display().to_string();
    let found = map! { name => Text::require(&project.file)?.content, "valid" => project.check(&project.file).is_ok() };
    Ok(done(format!("Reading content of {}", project.file.display()), Some(found)))
}

/// Writes a project's file, if Compose accepts it.
#[function("dockercompose.create", example = "salt '*' dockercompose.create /srv/app \"$(cat compose.yml)\"")]
fn create(place: &Place, path: PathBuf, docker_compose: Value) -> Result<Map> {
    let is_file = path.extension().is_some_and(|it| it == "yml" || it == "yaml");
    let file = file_at(&path).unwrap_or_else(|| if is_file { path.clone() } else { path.join(FILE_NAMES[0]) });
    let (project, content) = (Project::at(place, &file)?, docker_compose.exposed());
    make_folders(project.folder(), Perms::default(), umask())?;
    save(&project, &content.as_str().map_or_else(|| yaml::dump(&content), String::from))?;
    let folder = map! { "compose.base_dir" => path.display().to_string() };
    Ok(done("Successfully created the docker-compose file", Some(folder)))
}

/// Adds a service to a project's file.
#[function(
    "dockercompose.service_create",
    example = "salt '*' dockercompose.service_create /srv/app db 'image: redis'"
)]
fn service_create(place: &Place, path: PathBuf, service_name: String, definition: Value) -> Result<Map> {
    edit(place, &path, |services| match services.insert(service_name.as_str().into(), parsed(definition)?) {
        Some(_) => Err(format!("Service {service_name} already exists").into()),
        None => Ok(format!("Service {service_name} created")),
    })
}

/// Adds a service to a project's file, or replaces it.
#[function(
    "dockercompose.service_upsert",
    example = "salt '*' dockercompose.service_upsert /srv/app db 'image: redis'"
)]
fn service_upsert(place: &Place, path: PathBuf, service_name: String, definition: Value) -> Result<Map> {
    edit(place, &path, |services| {
        services.insert(service_name.as_str().into(), parsed(definition)?);
        Ok(format!("Service definition for {service_name} is set"))
    })
}

/// Takes a service out of a project's file.
#[function("dockercompose.service_remove", example = "salt '*' dockercompose.service_remove /srv/app db")]
fn service_remove(place: &Place, path: PathBuf, service_name: String) -> Result<Map> {
    edit(place, &path, |services| {
        services.shift_remove(service_name.as_str()).ok_or_else(|| format!("There is no service {service_name}"))?;
        Ok(format!("Service {service_name} is removed from {}", path.display()))
    })
}

/// Changes the tag of a service's image in a project's file.
#[function("dockercompose.service_set_tag", example = "salt '*' dockercompose.service_set_tag /srv/app db latest")]
fn service_set_tag(place: &Place, path: PathBuf, service_name: String, tag: String) -> Result<Map> {
    edit(place, &path, |services| {
        let Some(Value::Map(service)) = services.get_mut(service_name.as_str()) else {
            return Err(format!("There is no service {service_name}").into());
        };
        let image = service.get_mut("image").ok_or_else(|| format!("Service {service_name} has no `image`"))?;
        let old = image.py_str();
        let named = old.split('@').next().unwrap_or_default();
        // A colon before a slash is that of a registry's port.
        let untagged = named.rsplit_once(':').filter(|it| !it.1.contains('/')).map_or(named, |it| it.0);
        *image = format!("{untagged}:{tag}").into();
        Ok(format!("Service {service_name} is set to tag \"{tag}\""))
    })
}

fn parsed(definition: Value) -> Result<Value> {
    match definition.as_str() {
        Some(text) => yaml::load(text).map_err(|why| format!("Cannot read `definition`: {why}").into()),
        None => Ok(definition),
    }
}

/// `change` gets the services, and returns the message.
fn edit(place: &Place, path: &Path, change: impl FnOnce(&mut Map) -> Result<String>) -> Result<Map> {
    let project = Project::find(place, path)?;
    let _turn = Turn::take(&project.file)?;
    let content = yaml::read_file(&project.file).map_err(|why| why.to_string())?;
    let mut content = content.into_map().ok_or_else(|| format!("{} holds no map", project.file.display()))?;
    let mut services = content.get("services").and_then(Value::as_map).cloned().unwrap_or_default();
    let message = change(&mut services)?;
    content.insert("services".into(), services.into());
    save(&project, &yaml::dump(&Value::from(content.clone()).exposed()))?;
    Ok(done(message, Some(content)))
}

fn save(project: &Project, text: &str) -> Result<()> {
    let spot = Spot::at(&project.file, Last::Target)?;
    let draft = Draft::ending_in(".yml", &spot, &mut text.as_bytes(), Perms::if_new(&spot, ORDINARY)?)?;
    project.check(draft.path())?;
    draft.commit()
}
