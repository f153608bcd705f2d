//! Finds a rule's files and renders them for an event.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use sylvite_common::capability::{Capabilities, Files};
use sylvite_common::event::Event;
use sylvite_common::files::read_text;
use sylvite_common::{Map, glob, map};
use sylvite_render::{Place, Renderer, Source};

use crate::{Reaction, reaction};

/// A file's name, and where it can be read.
type Found = (String, PathBuf);

/// A file that has a mistake gives that alone: none of its reactions runs.
pub async fn render(place: Arc<dyn Capabilities>, file: &str, event: &Event) -> Vec<Result<Reaction, String>> {
    let (file, event) = (file.to_owned(), event.clone());
    let work = move |place: Place| {
        let (saltenv, paths) = find(&place, &file)?;
        let context = map! { "tag" => event.tag, "data" => event.data.unpack() };
        let renderer = Renderer::shielded(place);
        let of_file = |(name, path): &Found| match render_one(&renderer, name, path, saltenv, &context) {
            Ok(reactions) => reactions.into_iter().map(Ok).collect(),
            Err(why) => vec![Err(why)],
        };
        Ok(paths.iter().flat_map(of_file).collect())
    };
    let rendered = Place::new(place).run(work).await.map_err(|why| why.to_string()).flatten();
    rendered.unwrap_or_else(|why| vec![Err(why)])
}

/// With the environment that they are in.
fn find<'a>(place: &Place, file: &'a str) -> Result<(&'a str, Vec<Found>), String> {
    let (saltenv, found) = match file.strip_prefix("salt://") {
        Some(url) => {
            let (path, saltenv) = url.split_once("?saltenv=").unwrap_or((url, "base"));
            let files = place.get::<dyn Files>().map_err(|why| why.to_string())?;
            let fetched = place.wait(files.fetch(saltenv, path.trim_start_matches('/')))?;
            (saltenv, Vec::from_iter(fetched.map(|it| (path.to_owned(), it.path))))
        }
        None => (
            "base",
            glob::paths(Path::new(file))
                .into_iter()
                .filter(|it| it.exists())
                .map(|it| (it.display().to_string(), it))
                .collect(),
        ),
    };
    if found.is_empty() { Err(format!("there is no file {file}")) } else { Ok((saltenv, found)) }
}

fn render_one(
    renderer: &Renderer,
    name: &str,
    path: &Path,
    saltenv: &str,
    context: &Map,
) -> Result<Vec<Reaction>, String> {
    let text = read_text(path).map_err(|error| format!("cannot read {name}: {error}"))?;
    let source = Source { text: &text, saltenv, path: name, sls: None };
    let rendered = renderer.sls(&source, context).map_err(|error| error.to_string())?;
    let secrets = renderer.known_secrets();
    let reactions = reaction::read_all(&rendered.value, renderer.shield()).map_err(|(id, why)| {
        format!("{name}, line {}: {}", rendered.line_of(&[id]), secrets.mask(why.into()).py_str())
    })?;
    Ok(reactions.into_iter().map(|it| it.with_values(&|value| secrets.mark(value))).collect())
}
