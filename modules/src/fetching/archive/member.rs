//! What an archive holds, and the rule that none of it may lead outside.

use std::collections::{BTreeSet, HashSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use sylvite_common::function::Result;
use sylvite_common::{Map, map};

use crate::file::perms::Perms;

pub struct Member {
    /// As the archive has it.
    pub name: PathBuf,
    /// Without the steps that are to be stripped.
    pub path: PathBuf,
    pub kind: Kind,
    pub perms: Perms,
    pub modified: Option<i64>,
    pub size: u64,
}

#[derive(PartialEq)]
pub enum Kind {
    File,
    Folder,
    Link(PathBuf),
    /// Another name for an earlier file.
    Hard(PathBuf),
    /// A device or a pipe.
    Special,
}

/// Paths as Salt lists them: a folder's ends in a slash.
#[derive(Default)]
pub struct Listing {
    pub dirs: BTreeSet<String>,
    pub files: BTreeSet<String>,
    pub links: BTreeSet<String>,
}

impl Member {
    pub fn listed(&self) -> String {
        self.ending(&self.path)
    }

    pub fn ending(&self, path: &Path) -> String {
        let text = path.to_string_lossy();
        format!("{}{}", text.trim_end_matches('/'), if self.kind == Kind::Folder { "/" } else { "" })
    }

    /// As tar counts them, where a first `.` is a step too.
    pub fn stripped(self, steps: usize) -> Option<Self> {
        let kind = match self.kind {
            Kind::Hard(target) => Kind::Hard(strip(&target, steps).unwrap_or_default()),
            kind => kind,
        };
        Some(Self { path: strip(&self.name, steps)?, kind, ..self })
    }
}

fn strip(path: &Path, steps: usize) -> Option<PathBuf> {
    let rest: Vec<_> =
        path.as_os_str().as_bytes().split(|it| *it == b'/').filter(|it| !it.is_empty()).skip(steps).collect();
    if steps == 0 {
        Some(path.into())
    } else {
        (!rest.is_empty()).then(|| rest.into_iter().map(OsStr::from_bytes).collect())
    }
}

/// The names on the way to a member, from the folder that is extracted to.
pub fn steps(path: &Path) -> Result<Vec<&OsStr>> {
    let step = |part| match part {
        Component::Normal(name) => Ok(name),
        _ => Err(refusal(path, "would be outside the folder").into()),
    };
    path.components().filter(|part| *part != Component::CurDir).map(step).collect()
}

/// Refuses the whole archive, before anything is written.
pub fn confine(members: &[Member]) -> Result<()> {
    let (mut files, mut leaves) = (HashSet::new(), HashSet::new());
    for member in members {
        let own = steps(&member.path)?;
        let fault = match &member.kind {
            Kind::Folder => continue,
            _ if own.is_empty() => "has no name",
            Kind::Special => "is a device or a pipe, which is not supported by Sylvite",
            Kind::Hard(target) if !steps(target).is_ok_and(|it| files.contains(&it)) => {
                "is a hard link to no earlier file of its own"
            }
            kind => {
                _ = if matches!(kind, Kind::Link(_)) { files.remove(&own) } else { files.insert(own.clone()) };
                leaves.insert(own);
                continue;
            }
        };
        return Err(refusal(&member.name, fault).into());
    }
    for member in members {
        let own = steps(&member.path)?;
        if (1..own.len() + usize::from(member.kind == Kind::Folder)).any(|depth| leaves.contains(&own[..depth])) {
            return Err(refusal(&member.name, "would be written through a link or a file").into());
        }
    }
    Ok(())
}

fn refusal(name: &Path, fault: &str) -> String {
    format!("Refusing the archive: its member '{}' {fault}", name.to_string_lossy().escape_debug())
}

impl Listing {
    pub fn of(members: &[Member]) -> Self {
        let mut listing = Self::default();
        for member in members {
            let kind = match member.kind {
                Kind::Folder => &mut listing.dirs,
                Kind::Link(_) => &mut listing.links,
                _ => &mut listing.files,
            };
            kind.insert(member.listed());
        }
        listing
    }

    pub fn all(&self) -> BTreeSet<&String> {
        self.dirs.iter().chain(&self.files).chain(&self.links).collect()
    }

    /// Those that are only implied count too.
    pub fn top_dirs(&self) -> BTreeSet<&str> {
        self.all().into_iter().filter_map(|path| path.find('/').map(|slash| &path[..=slash])).collect()
    }

    pub fn has_one_top(&self) -> bool {
        self.top_dirs().len() <= 1 && on_top(&self.files).is_empty()
    }

    pub fn verbose(&self) -> Map {
        let [dirs, files, links] = [&self.dirs, &self.files, &self.links].map(Vec::from_iter);
        map! {
            "dirs" => dirs, "files" => files, "links" => links, "top_level_dirs" => Vec::from_iter(self.top_dirs()),
            "top_level_files" => on_top(&self.files), "top_level_links" => on_top(&self.links),
        }
    }
}

fn on_top(paths: &BTreeSet<String>) -> Vec<&String> {
    paths.iter().filter(|path| !path.contains('/')).collect()
}
