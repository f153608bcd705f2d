//! Starts a fleet's daemons and waits until every minion has answered.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use sylvite_common::MinionId;
use sylvite_common::config::MasterConfig;
use sylvite_common::job::Call;
use sylvite_common::target::Target;
use sylvite_topology::file::Daemon;
use sylvite_transport::local::{Client, Progress, Publish, Reply, Request, Tree};
use tokio::time::{Instant, sleep, timeout_at};

use super::Fleet;
use super::children::Children;
use crate::failure::Failure;
use crate::output::text::sample;

/// How long the daemons have in all, and how much longer for each node.
const PATIENCE: Duration = Duration::from_secs(20);
const PATIENCE_PER_NODE: Duration = Duration::from_millis(200);

/// Between two looks at a fleet that is not ready.
const INTERVAL: Duration = Duration::from_millis(10);

const PING_TIMEOUT: Duration = Duration::from_secs(2);

/// Of the daemons that are late, this many are named and have their logs shown.
const MAX_SHOWN: usize = 5;

/// The daemons that have yet to show that they work.
type Awaited = BTreeSet<(MinionId, &'static str)>;

pub async fn start(fleet: &mut Fleet) -> Result<(), Failure> {
    let patience = PATIENCE + PATIENCE_PER_NODE * fleet.topology.nodes().len() as u32;
    let wait = Wait { patience, deadline: Instant::now() + patience };
    let masters = fleet.topology.nodes().iter().filter(|node| node.runs(Daemon::Master));
    let sock_dir = |node| Ok::<_, Failure>(MasterConfig::load(&fleet.config_dir(node))?.config.node.sock_dir);
    let sockets: Vec<(_, PathBuf)> =
        masters.map(|node| Ok((node.id.clone(), sock_dir(node)?))).collect::<Result<_, Failure>>()?;
    let (children, top) = (&mut fleet.children, &sockets[0].1);

    // The masters go first, so that nobody's first call fails and has to back off.
    let listen = async |awaited: &mut Awaited| {
        for (id, sock_dir) in &sockets {
            let master = (id.clone(), Daemon::Master.command());
            if awaited.contains(&master) && crate::tree::fetch(sock_dir).await.is_ok() {
                awaited.remove(&master);
            }
        }
    };
    wait.start(children, &[Daemon::Master], listen).await?;
    let answer = async |awaited: &mut Awaited| {
        if let Ok(tree) = crate::tree::fetch(top).await {
            let mut minions = Vec::new();
            note_presence(&tree, awaited, &mut minions);
            // A master that fails here has ended, which is reported, or is asked again.
            _ = ping(top, &minions, awaited).await;
        }
    };
    wait.start(children, &[Daemon::Syndic, Daemon::Minion], answer).await
}

struct Wait {
    patience: Duration,
    deadline: Instant,
}

impl Wait {
    /// Starts the daemons of some kinds, and repeats `look` until it has struck each of them off.
    async fn start(
        &self,
        children: &mut Children,
        kinds: &[Daemon],
        look: impl AsyncFn(&mut Awaited),
    ) -> Result<(), Failure> {
        kinds.iter().try_for_each(|&daemon| children.start(daemon))?;
        let started = children.iter().filter(|child| kinds.contains(&child.daemon));
        let mut awaited: Awaited = started.map(|child| (child.id.clone(), child.daemon.command())).collect();
        let all_work = async {
            while !awaited.is_empty() {
                sleep(INTERVAL).await;
                look(&mut awaited).await;
            }
        };
        tokio::select! {
            ended = children.next_end() => Err(Failure::new(format!("the fleet did not come up. {}", ended.report("")))),
            in_time = timeout_at(self.deadline, all_work) => in_time.map_err(|_| self.late(children, &awaited)),
        }
    }

    fn late(&self, children: &Children, awaited: &Awaited) -> Failure {
        let late: Vec<_> =
            children.iter().filter(|it| awaited.contains(&(it.id.clone(), it.daemon.command()))).collect();
        let ids: Vec<_> = late.iter().map(|child| &child.id).collect();
        let (seconds, ids) = (self.patience.as_secs(), sample(&ids, MAX_SHOWN));
        let mut message = format!("the fleet did not come up: after {seconds} s there is no answer from {ids}");
        for child in late.iter().take(MAX_SHOWN) {
            let log = Some(child.log()).filter(|log| !log.is_empty()).map(|log| format!(":{log}"));
            message += &format!("\n{} has logged{}", child.name(), log.as_deref().unwrap_or(" nothing."));
        }
        Failure::new(message)
    }
}

/// Strikes off the syndics that are connected, and lists the awaited minions that are.
fn note_presence(tree: &Tree, awaited: &mut Awaited, minions: &mut Vec<MinionId>) {
    let connected = tree.minions.iter().filter(|leaf| leaf.connected).map(|leaf| leaf.id.clone());
    minions.extend(connected.filter(|id| awaited.contains(&(id.clone(), Daemon::Minion.command()))));
    for branch in tree.branches.iter().filter(|branch| branch.connected) {
        awaited.remove(&(branch.syndic.clone(), Daemon::Syndic.command()));
        note_presence(&branch.tree, awaited, minions);
    }
}

/// Strikes off the minions that answer.
async fn ping(sock_dir: &Path, minions: &[MinionId], awaited: &mut Awaited) -> Result<(), Failure> {
    if minions.is_empty() {
        return Ok(());
    }
    let publish = Publish::new(Target::list_of(minions), vec![Call::new("test.ping")], PING_TIMEOUT);
    let mut client = Client::request(sock_dir, &Request::Publish(publish)).await?;
    loop {
        match client.next().await? {
            Reply::Job(Progress::Done) => return Ok(()),
            Reply::Job(Progress::Returns(returns)) => {
                returns.into_iter().for_each(|it| _ = awaited.remove(&(it.id, Daemon::Minion.command())));
            }
            _ => {}
        }
    }
}
