//! How a folder differs from an archive, and who owns what is in it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use sylvite_common::function::Result;

use super::member::{Kind, Member, steps};
use super::unpack::{Standing, look};
use crate::file::perms::Wanted;
use crate::file::spot::{Last, Spot};

#[derive(Default)]
pub struct Survey {
    pub lacks_some: bool,
    /// What is there as the wrong kind of thing.
    pub misfits: BTreeSet<String>,
    /// What is in the way of a folder that the archive only implies. It may be a link that the system needs, as /lib.
    pub obstacle: Option<PathBuf>,
}

/// The owner that paths below a folder are to have, with all that is below them.
pub struct Ownership {
    pub wanted: Wanted,
    pub paths: BTreeSet<PathBuf>,
}

impl Survey {
    pub fn of(folder: &Path, members: &[Member]) -> Result<Self> {
        let Some((top, _)) = Spot::find(folder, Last::Target)? else {
            return Ok(Self { lacks_some: true, ..Self::default() });
        };
        let (mut survey, mut blocked) = (Self::default(), BTreeSet::new());
        for member in members {
            match look(&top, &member.path)? {
                Standing::Nothing => survey.lacks_some = true,
                Standing::Blocked(path) => _ = blocked.insert(path),
                Standing::There(_, it) => {
                    let fits = (it.is_dir(), it.is_symlink())
                        == (member.kind == Kind::Folder, matches!(member.kind, Kind::Link(_)));
                    survey.misfits.extend((!fits).then(|| member.listed()));
                }
            }
        }
        let is_member = |path: &PathBuf| members.iter().any(|member| steps(&member.path) == steps(path));
        Ok(Self { obstacle: blocked.into_iter().find(|path| !is_member(path)), ..survey })
    }
}

/// The first step of each member. That of the folder itself, which `tar -C folder .` packs, is empty.
pub fn tops(members: &[Member]) -> Result<BTreeSet<PathBuf>> {
    members.iter().map(|member| Ok(steps(&member.path)?.first().map(PathBuf::from).unwrap_or_default())).collect()
}

/// Returns those that were there, in full.
pub fn remove(folder: &Path, paths: impl IntoIterator<Item: AsRef<Path>>) -> Result<Vec<String>> {
    let (Some((top, _)), mut removed) = (Spot::find(folder, Last::Target)?, Vec::new()) else { return Ok(Vec::new()) };
    for path in paths {
        if let Standing::There(spot, _) = look(&top, path.as_ref())?
            && !steps(path.as_ref())?.is_empty()
        {
            spot.remove()?;
            removed.push(folder.join(path).to_string_lossy().into());
        }
    }
    Ok(removed)
}

impl Ownership {
    pub fn is_kept(&self, folder: &Path) -> Result<bool> {
        Ok(self.strays(folder)?.is_empty())
    }

    /// Returns whether anything changed.
    pub fn enforce(&self, folder: &Path) -> Result<bool> {
        let (perms, strays, top) = (self.wanted.resolve()?, self.strays(folder)?, Spot::at(folder, Last::Target)?);
        for path in &strays {
            match look(&top, path)? {
                Standing::There(spot, _) => spot.set(perms)?,
                _ => {
                    return Err(
                        format!("Cannot set the owner of {}: it is missing", folder.join(path).display()).into()
                    );
                }
            }
        }
        Ok(!strays.is_empty())
    }

    /// What has another owner, or is missing.
    fn strays(&self, folder: &Path) -> Result<BTreeSet<PathBuf>> {
        let mut strays = BTreeSet::new();
        for path in self.paths.iter().filter(|_| self.wanted.user.is_some() || self.wanted.group.is_some()) {
            let Standing::There(spot, metadata) = look(&Spot::at(folder, Last::Target)?, path)? else {
                strays.insert(path.clone());
                continue;
            };
            let below = if metadata.is_dir() { spot.entries(None)? } else { Vec::new() };
            let below = below.into_iter().map(|entry| (path.join(entry.path), entry.metadata));
            for (path, metadata) in below.chain([(path.clone(), *metadata)]) {
                strays.extend((!self.wanted.lacking_in(&metadata)?.is_empty()).then_some(path));
            }
        }
        Ok(strays)
    }
}
