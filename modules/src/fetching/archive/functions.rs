//! The functions of `archive`.

use std::path::Path;

use sylvite_common::function::{FromArg, Function, Result, Unsupported};
use sylvite_common::{Value, functions};
use sylvite_macros::function;
use sylvite_render::Place;

use super::member::{Listing, confine};
use super::options::Choice;
use super::reading::{Archive, Format};
use super::unpack::{rehearse, unpack};
use crate::fetching::http::{Terms, is_web, shown};
use crate::file::checksum::Checksum;
use crate::file::path::FilePath;
use crate::file::perms::{Perms, umask};
use crate::file::source::Found;
use crate::file::spot::{Last, Spot};
use crate::file::tree::make_folders;
use crate::host::{Tool, operand};

pub const FUNCTIONS: &[Function] = functions![list, unzip, tar, gzip, gunzip];

/// A `trim_output` argument: how many names are listed. True is 100.
pub struct Trim(pub Option<usize>);

/// A list, or text with commas between.
struct Names(Vec<String>);

/// Returns the paths in a tar or zip archive.
#[function("archive.list", example = "salt '*' archive.list salt://app.tar.gz")]
fn list(
    place: &Place,
    name: String,
    archive_format: Option<Format>,
    /// An archive's compression is known by its content.
    _options: Option<String>,
    strip_components: Option<usize>,
    /// Leaves no copy of a web source in the cache.
    #[default(false)]
    clean: bool,
    /// Returns them by kind, with those at the top.
    #[default(false)]
    verbose: bool,
    #[default("base")] saltenv: String,
    source_hash: Option<String>,
    #[default(false)] use_etag: bool,
) -> Result<Value> {
    let format = archive_format.or(Format::guess(&name));
    let format = format.ok_or("Unable to guess archive format, please pass an 'archive_format' argument.")?;
    let hash = source_hash.as_deref().map(Checksum::parse).transpose()?;
    let found = match is_web(&name) {
        true => {
            Found::on_web(place, &name, &saltenv, &Terms { hash, use_etag, is_fleeting: clean, ..Terms::default() })?
        }
        false => {
            let found = find(place, &name, &saltenv)?;
            hash.iter().try_for_each(|hash| hash.check(found.open()?, &name))?;
            found
        }
    };
    let choice = Choice { strip: strip_components.unwrap_or(0), ..Choice::default() };
    let listing = Listing::of(&Archive { found, format, password: None, choice }.members()?);
    Ok(if verbose { listing.verbose().into() } else { listing.all().into_iter().collect() })
}

/// Extracts a zip archive, and returns its members' names.
#[function("archive.unzip", example = "salt '*' archive.unzip /tmp/app.zip /srv/app excludes=README")]
fn unzip(
    place: &Place,
    zip_file: String,
    dest: FilePath,
    /// Whole names.
    excludes: Option<Names>,
    _options: Option<Unsupported>,
    _template: Option<Unsupported>,
    _runas: Option<Unsupported>,
    #[default(false)] trim_output: Trim,
    password: Option<String>,
    #[default(true)] extract_perms: bool,
) -> Result<Vec<String>> {
    let choice = Choice {
        left_out: excludes.map(|it| it.0).unwrap_or_default(),
        drops_mode: !extract_perms,
        ..Choice::default()
    };
    let archive = Archive { found: find(place, &zip_file, "base")?, format: Format::Zip, password, choice };
    let (members, dest) = (archive.members()?, dest.absolute()?);
    confine(&members)?;
    rehearse(&archive, &members, &dest)?;
    make_folders(&dest, Perms::default(), umask())?;
    unpack(&archive, &Spot::at(&dest, Last::Target)?, umask())?;
    Ok(trim_output.apply(members.iter().map(|member| member.listed()).collect(), true))
}

/// Runs the system's `tar`, and returns the lines that it prints.
#[function("archive.tar", example = "salt '*' archive.tar czf /tmp/etc.tgz /etc/nginx,/etc/ssh")]
fn tar(
    place: &Place,
    /// They must end in `f`.
    options: String,
    tarfile: String,
    /// They may be globs.
    sources: Option<Names>,
    dest: Option<String>,
    cwd: Option<String>,
    _template: Option<Unsupported>,
    runas: Option<String>,
) -> Result<Vec<String>> {
    if options.trim().is_empty() {
        return Err("Tar options can not be empty".into());
    }
    let sources = sources.into_iter().flat_map(|it| it.0).flat_map(|it| expanded(&it));
    let tar = Tool::new("tar")
        .args(options.split_whitespace())
        .arg(operand(&tarfile)?)
        .option("-C", dest)
        .arg("--")
        .args(sources);
    lines(place, tar.cwd(cwd.unwrap_or("/".into())), runas)
}

/// Compresses a file with the system's `gzip`, and returns the lines that it prints.
#[function("archive.gzip", example = "salt '*' archive.gzip /var/log/old.log")]
fn gzip(
    place: &Place,
    sourcefile: String,
    _template: Option<Unsupported>,
    runas: Option<String>,
    options: Option<String>,
) -> Result<Vec<String>> {
    lines(place, Tool::new("gzip").args(options).args(["--", &sourcefile]), runas)
}

/// Decompresses a file with the system's `gunzip`, and returns the lines that it prints.
#[function("archive.gunzip", example = "salt '*' archive.gunzip /tmp/dump.sql.gz")]
fn gunzip(
    place: &Place,
    gzipfile: String,
    _template: Option<Unsupported>,
    runas: Option<String>,
    options: Option<String>,
) -> Result<Vec<String>> {
    lines(place, Tool::new("gunzip").args(options).args(["--", &gzipfile]), runas)
}

fn find(place: &Place, url: &str, saltenv: &str) -> Result<Found> {
    Found::at(place, url, saltenv)?.ok_or_else(|| format!("Source file {} not found", shown(url)).into())
}

fn lines(place: &Place, tool: Tool, user: Option<String>) -> Result<Vec<String>> {
    let output = tool.user(user.as_deref()).output(place)?;
    let remarks = output.stderr.clone();
    Ok(remarks.lines().chain(output.success()?.lines()).map(String::from).collect())
}

/// What an absolute glob matches, or else the text itself.
fn expanded(pattern: &str) -> Vec<String> {
    let found = sylvite_common::glob::paths(Path::new(pattern)).into_iter();
    let found: Vec<_> =
        found.filter(|it| it.is_absolute() && it.symlink_metadata().is_ok()).map(|it| FilePath::of(&it).0).collect();
    if found.is_empty() { vec![pattern.to_owned()] } else { found }
}

impl Trim {
    pub fn apply(&self, mut names: Vec<String>, says_so: bool) -> Vec<String> {
        if let Some(count) = self.0.filter(|count| names.len() > *count) {
            names.truncate(count);
            names.extend(says_so.then(|| format!("List trimmed after {count} files.")));
        }
        names
    }
}

impl FromArg for Trim {
    fn from_arg(value: Value) -> Result<Self, String> {
        match value {
            Value::Bool(true) => Ok(Self(Some(100))),
            _ => value.is_truthy().then(|| usize::from_arg(value)).transpose().map(Self),
        }
    }
}

impl FromArg for Names {
    fn from_arg(value: Value) -> Result<Self, String> {
        match value.as_str() {
            Some(text) => Ok(Self(text.split(',').map(|name| name.trim().to_owned()).collect())),
            None => Vec::from_arg(value).map(Self),
        }
    }
}

#[cfg(test)]
mod tests {
    use sylvite_common::testing::Nowhere;

    use super::*;

    #[tokio::test]
    async fn a_local_archive_is_listed_only_if_it_has_its_hash() {
        let (folder, place) = (tempfile::tempdir().unwrap(), Place::new(std::sync::Arc::new(Nowhere)));
        let name = folder.path().join("empty.tar").display().to_string();
        std::fs::write(&name, [0; 1024]).unwrap();
        let listed = |hash: &str| {
            list(&place, name.clone(), None, None, None, false, false, "base".into(), Some(hash.into()), false)
        };
        assert_eq!(listed("0f343b0931126a20f133d67c2b018a3b").unwrap(), Value::List(Vec::new()));
        assert!(listed(&"0".repeat(32)).unwrap_err().to_string().contains("does not match actual checksum"));
    }
}
