//! A proxy in no pool: the id that it was started with, and any that it controls as a `deltaproxy`.

use std::collections::HashSet;
use std::sync::Arc;

use sylvite_common::MinionId;
use tokio::sync::{Notify, watch};

use crate::crew::{Crew, Recruit};
use crate::{ProxyError, Site};

pub(crate) async fn run(site: &Arc<Site>, stop: impl Future<Output = ()>) -> Result<(), ProxyError> {
    let (controlled, mut ids) = watch::channel(Vec::new());
    let own = Recruit::new(site, &site.config.minion.id, None, |body| {
        (body.fixed, body.controlled) = (site.config.proxy.clone(), Some(controlled));
    })?;
    let (never, mut crew) = (Notify::new(), Crew::default());
    let mut own = std::pin::pin!(own.run(&never, stop));
    let result = loop {
        tokio::select! {
            result = &mut own => break result,
            Ok(()) = ids.changed() => {}
            Some(_) = crew.next_stopped() => {}
        }
        let listed = ids.borrow_and_update().clone();
        let wanted: HashSet<&MinionId> = listed.iter().collect();
        crew.stop_unless(|id| wanted.contains(id));
        for id in &listed {
            if !crew.has(id) {
                crew.start(site, id, None);
            }
        }
    };
    crew.stop_unless(|_| false);
    while crew.next_stopped().await.is_some() {}
    result
}
