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
use crate::login::Line;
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
type Awaited = BTreeSet<(MinionId, Daemon)>;

pub async fn start(fleet: &mut Fleet) -> Result<(), Failure> {
    let patience = PATIENCE + PATIENCE_PER_NODE * fleet.topology.nodes().len() as u32;
    let wait = Wait { patience, deadline: Instant::now() + patience };
    let masters = fleet.topology.nodes().iter().filter(|node| node.runs(Daemon::Master));
    let sock_dir = |node| Ok::<_, Failure>(MasterConfig::load(&fleet.config_dir(node))?.config.node.sock_dir);
    let sockets: Vec<(_, PathBuf)> =
        masters.map(|node| Ok((node.id.clone(), sock_dir(node)?))).collect::<Result<_, Failure>>()?;
    let (children, top) = (&mut fleet.children, &sockets[0].1);

    let listen = async |awaited: &mut Awaited| {
        for (id, sock_dir) in &sockets {
            let master = (id.clone(), Daemon::Master);
            if awaited.contains(&master) && crate::tree::fetch(&Line::own(sock_dir)).await.is_ok() {
                awaited.remove(&master);
            }
        }
    };
    let connect = async |awaited: &mut Awaited| {
        _ = crate::tree::fetch(&Line::own(top)).await.map(|it| note_presence(&it, awaited))
    };
    // A master that fails a request has ended, which is reported, or else is asked again.
    let answer = async |awaited: &mut Awaited| _ = ping(top, awaited).await;

    // The masters go first, so that nobody's first call fails and has to back off.
    children.start(Daemon::Master)?;
    wait.until(children, &[Daemon::Master], listen).await?;
    children.start(Daemon::Syndic)?;
    children.start(Daemon::Minion)?;
    wait.until(children, &[Daemon::Syndic, Daemon::Minion], connect).await?;
    wait.until(children, &[Daemon::Minion], answer).await
}

struct Wait {
    patience: Duration,
    deadline: Instant,
}

impl Wait {
    /// Repeats `look` until it has struck off every daemon of some kinds.
    async fn until(
        &self,
        children: &mut Children,
        kinds: &[Daemon],
        look: impl AsyncFn(&mut Awaited),
    ) -> Result<(), Failure> {
        let started = children.iter().filter(|child| kinds.contains(&child.daemon));
        let mut awaited: Awaited = started.map(|child| (child.id.clone(), child.daemon)).collect();
        let all_work = async {
            while !awaited.is_empty() {
                look(&mut awaited).await;
                if !awaited.is_empty() {
                    sleep(INTERVAL).await;
                }
            }
        };
        tokio::select! {
            ended = children.next_end() => Err(Failure::new(format!("the fleet did not come up. {}", ended.report(None)))),
            in_time = timeout_at(self.deadline, all_work) => in_time.map_err(|_| self.late(children, &awaited)),
        }
    }

    fn late(&self, children: &Children, awaited: &Awaited) -> Failure {
        let late: Vec<_> = children.iter().filter(|it| awaited.contains(&(it.id.clone(), it.daemon))).collect();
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

/// Strikes off the syndics and minions that are connected.
fn note_presence(tree: &Tree, awaited: &mut Awaited) {
    for leaf in tree.minions.iter().filter(|leaf| leaf.connected) {
        awaited.remove(&(leaf.id.clone(), Daemon::Minion));
    }
    for branch in tree.branches.iter().filter(|branch| branch.connected) {
        awaited.remove(&(branch.syndic.clone(), Daemon::Syndic));
        note_presence(&branch.tree, awaited);
    }
}

/// Strikes off the minions that answer.
async fn ping(sock_dir: &Path, awaited: &mut Awaited) -> Result<(), Failure> {
    let target = Target::list_of(awaited.iter().map(|(id, _)| id));
    let publish = Publish::new(target, vec![Call::new("test.ping")], PING_TIMEOUT);
    let mut client = Client::request(sock_dir, &Request::Publish(publish)).await?;
    loop {
        match client.next().await? {
            Reply::Job(Progress::Done) => return Ok(()),
            Reply::Job(Progress::Returns(returns)) => {
                returns.into_iter().for_each(|it| _ = awaited.remove(&(it.id, Daemon::Minion)));
            }
            _ => {}
        }
    }
}
