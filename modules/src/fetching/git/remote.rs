//! What a remote has, and which of its commits is wanted.

use std::collections::BTreeMap;

use sylvite_common::function::Result;

use super::command::Git;

/// The object of each ref.
pub struct Refs(BTreeMap<String, String>);

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Head,
    Branch,
    Tag,
    Commit,
}

pub struct Goal {
    pub kind: Kind,
    /// The user may have given only its start.
    pub commit: String,
    /// As in `origin/main`, `v1.0` or `remote HEAD`.
    pub name: String,
}

impl Refs {
    pub fn of(git: &Git, url: &str) -> Result<Self> {
        let listed = git.run(["ls-remote", "--", url]).map_err(|why| format!("Failed to check remote refs: {why}"))?;
        Ok(Self::parse(&listed))
    }

    pub fn local(git: &Git) -> Result<Self> {
        git.run(["for-each-ref", "--format=%(objectname)\t%(refname)"]).map(|listed| Self::parse(&listed))
    }

    fn parse(listed: &str) -> Self {
        let is_hash = |text: &str| text.bytes().all(|it| it.is_ascii_hexdigit());
        let pairs = listed.lines().filter_map(|line| line.split_once('\t')).filter(|it| is_hash(it.0));
        Self(pairs.map(|(object, name)| (name.into(), object.into())).collect())
    }

    /// Those below `prefix`, by the rest of their name.
    pub fn below(&self, prefix: &str) -> BTreeMap<&str, &str> {
        let own = self.0.iter().filter_map(|(name, object)| Some((name.strip_prefix(prefix)?, &**object)));
        own.filter(|it| !it.0.ends_with("^{}")).collect()
    }

    /// `None` for the HEAD of an empty repository.
    pub fn goal(&self, rev: &str, remote: &str) -> Result<Option<Goal>> {
        let goal =
            |kind, commit: &str, name: &str| Goal { kind, commit: commit.to_ascii_lowercase(), name: name.into() };
        let tag = || self.0.get(&format!("refs/tags/{rev}^{{}}")).or(self.0.get(&format!("refs/tags/{rev}")));
        if rev == "HEAD" {
            Ok(self.0.get("HEAD").map(|commit| goal(Kind::Head, commit, "remote HEAD")))
        } else if let Some(commit) = self.0.get(&format!("refs/heads/{rev}")) {
            Ok(Some(goal(Kind::Branch, commit, &format!("{remote}/{rev}"))))
        } else if let Some(commit) = tag() {
            Ok(Some(goal(Kind::Tag, commit, rev)))
        } else if (4..=64).contains(&rev.len()) && rev.bytes().all(|it| it.is_ascii_hexdigit()) {
            Ok(Some(goal(Kind::Commit, rev, rev)))
        } else {
            Err(format!("No revision matching '{rev}' exists in the remote repository").into())
        }
    }
}

impl Goal {
    pub fn is(&self, commit: Option<&str>) -> bool {
        commit.is_some_and(|it| it.starts_with(&self.commit))
    }

    pub fn title(&self) -> String {
        let short = short(&self.commit);
        if self.kind == Kind::Commit { short.into() } else { format!("{} ({short})", self.name) }
    }
}

pub fn short(commit: &str) -> &str {
    commit.get(..7).unwrap_or(commit)
}
