//! The functions of `pkg` for repositories.

use sylvite_common::function::{Error, Function, Kwargs, Result};
use sylvite_common::{Map, functions, map};
use sylvite_macros::function;
use sylvite_render::Place;

use super::{LACKING, Terms, apt, family, ini};
use crate::packages::backends::Family;
use crate::packages::manager::Manager;

pub const FUNCTIONS: &[Function] = functions![list_repos, get_repo, mod_repo, del_repo];

/// Returns the repositories: for apt a list for each URI, and otherwise each by its name.
#[function("pkg.list_repos", example = "salt '*' pkg.list_repos", read_only)]
fn list_repos(place: &Place) -> Result<Map> {
    match family(place)? {
        Family::Apt => apt::list(),
        family => ini::list(family),
    }
}

/// Returns one repository, or an empty map. For apt it is named by its line.
#[function("pkg.get_repo", example = "salt '*' pkg.get_repo epel", read_only)]
fn get_repo(place: &Place, repo: String, #[flatten] terms: Terms) -> Result<Map> {
    get(place, &repo, &terms)
}

/// Adds or changes a repository, and returns it. For dnf and zypper, any other argument is one of its settings.
#[function("pkg.mod_repo", example = "salt '*' pkg.mod_repo epel enabled=False")]
fn mod_repo(
    place: &Place,
    repo: String,
    #[default("base")] saltenv: String,
    #[flatten] terms: Terms,
    others: Kwargs,
) -> Result<Map> {
    let is_apt = family(place)? == Family::Apt;
    if let Some(name) = others.0.keys().map(|it| it.py_str()).find(|it| is_apt || LACKING.contains(&it.as_str())) {
        return Err(Error::Invocation(format!("Argument '{name}' is not supported by Sylvite")));
    }
    terms.manage(place, &repo, others.0)?.apply(place, &saltenv)?;
    terms.import_key(place, &repo)?;
    if terms.refreshes(place)? {
        Manager::plain(place)?.refresh()?;
    }
    Ok(map! { repo.as_str() => get(place, &repo, &terms)? })
}

/// Removes a repository, and its file if that holds no other.
#[function("pkg.del_repo", example = "salt '*' pkg.del_repo epel")]
fn del_repo(place: &Place, repo: String, #[flatten] terms: Terms) -> Result<String> {
    let edit = terms.remove(place, &repo)?;
    let lines: Vec<_> =
        edit.writes.iter().map(|it| format!("Repo '{repo}' has been removed from {}.", it.path.display())).collect();
    edit.apply(place, "base")?;
    if lines.is_empty() { Err(format!("Repo {repo} doesn't exist").into()) } else { Ok(lines.join("\n")) }
}

fn get(place: &Place, repo: &str, terms: &Terms) -> Result<Map> {
    match family(place)? {
        Family::Apt => apt::get(place, repo, terms),
        family => ini::get(family, repo),
    }
}
