//! The requests for files on one link. Each has a task of its own, so that the link goes on meanwhile.

use std::collections::VecDeque;
use std::sync::Arc;

use sylvite_common::capability::{Files, Listing};
use sylvite_common::config::MasterConfig;
use sylvite_common::glob::Glob;
use sylvite_common::served::{CHUNK, Digest, FileAnswer, FileRequest, Tree};
use sylvite_common::{MinionId, Packed};
use sylvite_files::{Inside, MAX_REQUESTS, Offer, Upload};
use sylvite_transport::link::{Down, LinkError, Role};
use tokio::task::JoinSet;

use super::FileServer;

/// A node does not count the requests of a job that has been ended, so it gets some room beyond its limit.
const MAX_RUNNING: usize = 2 * MAX_REQUESTS;

const MAX_LISTING_BYTES: usize = 24 << 20;

type Answered = (FileAnswer, Option<Offer>);

#[derive(Default)]
pub(crate) struct Desk {
    running: JoinSet<(u64, Answered)>,
    /// What the peer may read, with what it used last at the back.
    offers: VecDeque<(Digest, Offer)>,
}

/// Who asks, with the files and the config that are in force.
pub(crate) struct Patron {
    pub id: MinionId,
    pub role: Role,
    pub server: Arc<FileServer>,
    pub config: Arc<MasterConfig>,
}

impl Desk {
    /// Returns the answer if there is one at once.
    pub fn take(&mut self, patron: Patron, number: u64, request: FileRequest) -> Option<Down> {
        if self.running.len() >= MAX_RUNNING {
            let answer = FileAnswer::Failed(format!("more than {MAX_RUNNING} requests for files wait on this link"));
            return Some(Down::File { number, answer: Box::new(answer) });
        }
        let offer = if let FileRequest::Read { digest, .. } = &request { self.withdraw(digest) } else { None };
        self.offers.extend(offer.clone());
        self.running.spawn(async move {
            let answered = answer(&patron, request, offer.map(|it| it.1)).await;
            (number, answered.unwrap_or_else(|why| (FileAnswer::Failed(why), None)))
        });
        None
    }

    /// The next answer. Safe to cancel.
    pub async fn next(&mut self, role: Role) -> Result<Down, LinkError> {
        let Some(joined) = self.running.join_next().await else { return std::future::pending().await };
        let (number, (answer, offer)) = joined.map_err(std::io::Error::other)?;
        if let (FileAnswer::Found(found), Some(offer)) = (&answer, offer) {
            self.withdraw(&found.digest);
            if self.offers.len() >= if role == Role::Syndic { 4096 } else { 2 * MAX_REQUESTS } {
                self.offers.pop_front();
            }
            self.offers.push_back((found.digest.clone(), offer));
        }
        Ok(Down::File { number, answer: Box::new(answer) })
    }

    fn withdraw(&mut self, digest: &Digest) -> Option<(Digest, Offer)> {
        self.offers.remove(self.offers.iter().rposition(|it| it.0 == *digest)?)
    }
}

async fn answer(patron: &Patron, request: FileRequest, offer: Option<Offer>) -> Result<Answered, String> {
    let server = &patron.server;
    let answer = match request {
        FileRequest::Options => FileAnswer::Options(Packed::new(&server.public_options().await?.into())),
        FileRequest::Environments { tree } => {
            FileAnswer::Environments(View::of(patron, tree)?.files.environments().await?)
        }
        FileRequest::List { tree, saltenv } => FileAnswer::Listing(View::of(patron, tree)?.list(&saltenv).await?),
        FileRequest::Find { tree, saltenv, path } => {
            let view = View::of(patron, tree)?;
            if let Some(path) = Inside::new(&path).filter(|path| view.shows(path.as_str()))
                && let Some(fetched) = view.files.fetch(&saltenv, path.as_str()).await?
                && let Some((found, offer)) = server.reader.describe(fetched, None).await?
            {
                return Ok((FileAnswer::Found(found), Some(offer)));
            }
            FileAnswer::Absent
        }
        FileRequest::Read { offset, .. } => match offer {
            Some(offer) => server.reader.read(offer, offset, CHUNK).await?.map_or(FileAnswer::Absent, FileAnswer::Data),
            None => FileAnswer::Absent,
        },
        FileRequest::Push { .. } if !matches!(patron.role, Role::Minion | Role::Caller) => {
            return Err("only a minion can push a file".into());
        }
        FileRequest::Push { name, size, offset, data } => {
            let is_stored = server.uploads.take(&patron.id, Upload { name, size, offset, data }).await?;
            if is_stored { FileAnswer::Stored } else { FileAnswer::Absent }
        }
    };
    Ok((answer, None))
}

/// As much of a tree as a peer may see.
struct View {
    files: Arc<dyn Files>,
    only: Option<Vec<Glob>>,
}

impl View {
    fn of(Patron { id, role, server, config }: &Patron, tree: Tree) -> Result<Self, String> {
        if tree == Tree::Files {
            return Ok(Self { files: server.files.clone(), only: None });
        }
        let scope = config.syndics.as_ref().and_then(|scopes| scopes.get(id));
        match scope.filter(|scope| *role == Role::Syndic && !scope.pillar.is_empty()) {
            Some(scope) => Ok(Self { files: server.for_pillar(), only: Some(scope.pillar.clone()) }),
            None => Err(format!("the master above grants {id} no sources of pillar under `syndics`")),
        }
    }

    fn shows(&self, path: &str) -> bool {
        self.only.as_ref().is_none_or(|patterns| patterns.iter().any(|pattern| pattern.matches(path)))
    }

    async fn list(&self, saltenv: &str) -> Result<Arc<Listing>, String> {
        let mut listing = self.files.list(saltenv).await?;
        if self.only.is_some() {
            let listing = Arc::make_mut(&mut listing);
            listing.files.retain(|path| self.shows(path));
            listing.dirs.retain(|path| self.shows(&format!("{path}/")));
            listing.symlinks.retain(|(path, _)| self.shows(path));
        }
        check_size(&listing)?;
        Ok(listing)
    }
}

fn check_size(listing: &Listing) -> Result<(), String> {
    let paths = listing.files.iter().chain(&listing.dirs).chain(listing.symlinks.iter().flat_map(|it| [&it.0, &it.1]));
    if paths.map(|path| path.len() + 3).sum::<usize>() > MAX_LISTING_BYTES {
        return Err(format!("the list of the environment's files is larger than {} MiB", MAX_LISTING_BYTES >> 20));
    }
    Ok(())
}

#[cfg(test)]
mod limits {
    use sylvite_common::testing::at_limit;

    use super::*;

    #[test]
    fn a_listing() {
        // A path counts three bytes more than it has.
        let listing =
            |n: usize| Listing { files: vec!["x".repeat(n - 7)], dirs: vec!["d".into()], symlinks: Vec::new() };
        at_limit(24 << 20, "larger than 24 MiB", |n| check_size(&listing(n)));
    }
}
