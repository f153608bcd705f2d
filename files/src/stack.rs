//! Several sources of files as one.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use sylvite_common::Map;
use sylvite_common::capability::{BoxFuture, Fetched, Files, Listing};

use crate::flights::Flights;

/// The first source that has a file gives it. One that fails is not passed over, since it may have had the file.
pub struct Stack {
    sources: Vec<Arc<dyn Files>>,
    options: Arc<Map>,
    listings: Flights<String, Result<Arc<Listing>, String>>,
}

impl Stack {
    pub fn new(sources: Vec<Arc<dyn Files>>, options: Arc<Map>) -> Self {
        Self { sources, options, listings: Flights::default() }
    }

    async fn list_all(&self, saltenv: &str) -> Result<Arc<Listing>, String> {
        let mut listings = Vec::new();
        for source in &self.sources {
            listings.push(source.list(saltenv).await?);
        }
        Ok(if listings.len() == 1 { listings.remove(0) } else { Arc::new(merge(listings.iter().map(|it| &**it))) })
    }
}

impl Files for Stack {
    fn environments(&self) -> BoxFuture<'_, Result<Vec<String>, String>> {
        Box::pin(async {
            let (mut names, mut seen) = (Vec::new(), HashSet::new());
            for source in &self.sources {
                names.extend(source.environments().await?.into_iter().filter(|name| seen.insert(name.clone())));
            }
            Ok(names)
        })
    }

    fn list<'a>(&'a self, saltenv: &'a str) -> BoxFuture<'a, Result<Arc<Listing>, String>> {
        Box::pin(self.listings.run(saltenv.to_owned(), self.list_all(saltenv)))
    }

    fn fetch<'a>(&'a self, saltenv: &'a str, path: &'a str) -> BoxFuture<'a, Result<Option<Fetched>, String>> {
        Box::pin(async {
            for source in &self.sources {
                if let Some(fetched) = source.fetch(saltenv, path).await? {
                    return Ok(Some(fetched));
                }
            }
            Ok(None)
        })
    }

    fn options(&self) -> BoxFuture<'_, Result<Arc<Map>, String>> {
        Box::pin(async { Ok(self.options.clone()) })
    }
}

pub(crate) fn merge<'a>(listings: impl DoubleEndedIterator<Item = &'a Listing>) -> Listing {
    let (mut all, mut symlinks) = (Listing::default(), BTreeMap::new());
    for listing in listings.rev() {
        all.files.extend_from_slice(&listing.files);
        all.dirs.extend_from_slice(&listing.dirs);
        symlinks.extend(listing.symlinks.iter().cloned());
    }
    for paths in [&mut all.files, &mut all.dirs] {
        paths.sort();
        paths.dedup();
    }
    Listing { symlinks: symlinks.into_iter().collect(), ..all }
}

/// The folders in which nothing is listed.
pub fn empty_dirs(listing: &Listing) -> Vec<&String> {
    let paths = listing.files.iter().chain(&listing.dirs).chain(listing.symlinks.iter().map(|it| &it.0));
    let parents: HashSet<_> = paths.filter_map(|path| Some(path.rsplit_once('/')?.0)).collect();
    listing.dirs.iter().filter(|dir| !parents.contains(dir.as_str())).collect()
}
