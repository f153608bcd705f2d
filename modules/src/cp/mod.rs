//! `cp.*`: copies of the master's files, and files for the master.

mod cache;
mod get;
mod list;
mod push;
mod put;
mod receive;

use std::io;
use std::path::{Path, PathBuf};

use sylvite_common::capability::{Capabilities, Files};
use sylvite_common::function::{Error, Function, Result};
use sylvite_render::Place;

use crate::file::source::in_roots;

pub use cache::room_for;

pub const GET: &[Function] = get::FUNCTIONS;
pub const CACHE: &[Function] = cache::FUNCTIONS;
pub const LIST: &[Function] = list::FUNCTIONS;
pub const PUSH: &[Function] = push::FUNCTIONS;
pub const RECEIVE: &[Function] = receive::FUNCTIONS;

/// Does work that blocks, given the environment that is named or else the minion's own.
async fn with<T: Send + 'static>(
    place: &dyn Capabilities,
    saltenv: Option<String>,
    work: impl FnOnce(&Place, &str) -> Result<T> + Send + 'static,
) -> Result<T> {
    let saltenv = saltenv_or_own(place, saltenv);
    Place::of(place)?.run(move |place| work(&place, &saltenv)).await?
}

fn saltenv_or_own(place: &dyn Capabilities, named: Option<String>) -> String {
    let own = || Some(place.host()?.opts().get("saltenv").filter(|it| it.is_truthy())?.py_str());
    named.filter(|it| !it.is_empty()).or_else(own).unwrap_or_else(|| "base".into())
}

/// The path and the environment of what must be a `salt://` URL.
fn served<'a>(url: &'a str, saltenv: &'a str) -> Result<(&'a str, &'a str)> {
    in_roots(url, saltenv).ok_or_else(|| Error::new("Unsupported path: it must start with salt://"))
}

/// Where a file of the master's can be read. A `?` is part of the name.
fn listed(place: &Place, saltenv: &str, name: &str) -> Result<Option<PathBuf>> {
    Ok(place.wait(place.get::<dyn Files>()?.fetch(saltenv, name))?.map(|it| it.path))
}

fn cannot(verb: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Error {
    let path = path.to_owned();
    move |cause| Error::new(format!("cannot {verb} {}: {cause}", path.display()))
}

fn shown(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}
