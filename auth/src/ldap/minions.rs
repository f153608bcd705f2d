//! The computers below an entry, for rules with `ldap(BASE)`.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use ldap3::Scope;
use sylvite_common::lock;

use super::connection::Servers;
use crate::Refusal;
use crate::gate::Gate;

const AT_ONCE: usize = 8;
const KEEP: Duration = Duration::from_secs(30);
/// So that jobs which waited on a directory that hangs do not each wait again.
const KEEP_FAILURE: Duration = Duration::from_secs(2);

type Found = Result<Vec<String>, Refusal>;
/// The last answer, and until when it is used. Whoever holds the lock asks for all who wait.
type Slot = Arc<tokio::sync::Mutex<Option<(Found, Instant)>>>;

pub struct Minions {
    servers: Arc<Servers>,
    /// Not that of logins, a flood of which must delay no job.
    gate: Gate,
    /// Bases come from the config, so there are few.
    slots: Mutex<BTreeMap<String, Slot>>,
}

impl Minions {
    pub fn new(servers: &Arc<Servers>) -> Self {
        let gate = Gate::new("the directory", AT_ONCE, servers.config.timeout);
        Self { servers: servers.clone(), gate, slots: Mutex::default() }
    }

    pub async fn under(&self, base: &str) -> Found {
        let slot = lock(&self.slots).entry(base.into()).or_default().clone();
        let mut slot = slot.lock().await;
        if let Some((found, _)) = slot.as_ref().filter(|(_, until)| Instant::now() < *until) {
            return found.clone();
        }
        let found = self.gate.run(search(self.servers.clone(), base.trim().into())).await;
        *slot = Some((found.clone(), Instant::now() + if found.is_ok() { KEEP } else { KEEP_FAILURE }));
        found
    }
}

async fn search(servers: Arc<Servers>, base: String) -> Found {
    let mut connection = servers.connect().await?;
    let computers = connection.search(&base, Scope::Subtree, "(objectClass=computer)", &["cn"]).await?;
    connection.close().await;
    let id = |name: &str| {
        let name = name.to_lowercase();
        let mut domains = servers.config.strip_domains.iter();
        domains.find_map(|domain| name.strip_suffix(&domain.to_lowercase())).unwrap_or(&name).to_owned()
    };
    Ok(computers.iter().filter_map(|computer| computer.common_name()).map(id).collect())
}

#[cfg(test)]
mod limits {

    use super::*;
    use crate::limits::{crowd, ldap};

    #[tokio::test(start_paused = true)]
    async fn at_once_and_for_how_long() {
        let backend = Minions::new(&Servers::new(&ldap()).into());
        assert_eq!(crowd(&backend.gate).await, (8, 7));
    }
}
