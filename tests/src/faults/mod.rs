//! A stream of jobs through three tiers of real processes, while they are killed and their links are cut.

mod client;
mod counts;
mod plan;
mod tree;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use client::Client;
pub use counts::Counts;
use plan::Blow;
pub use plan::{Fault, Plan};
use tree::{MINIONS, Tree};

use crate::Commands;

/// How often a minion is sent an extra job, while a fault waits for one to be running there.
const AIM_EVERY: Duration = Duration::from_secs(2);

/// Carries the plan out on one implementation, and counts what came of it.
pub fn run(commands: &Commands, plan: &Plan) -> Counts {
    let tree = Tree::start(commands);
    let client = Client::start(commands, &tree);
    let (blows, began) = (plan.blows(), Instant::now());
    let (mut hits, allowed) = (BTreeMap::<Fault, Vec<usize>>::new(), Allowance::default());
    thread::scope(|scope| {
        scope.spawn(|| pace(&client, plan, &allowed));
        let _rest = Release(&allowed);
        for (number, blow) in blows.iter().enumerate() {
            // The stream waits for faults that have fallen behind, so that they go on to its end.
            allowed.store(plan.jobs * (number + 1) / blows.len(), Ordering::Relaxed);
            let due = plan.span.mul_f64((number as f64 + 0.3) / blows.len() as f64);
            thread::sleep(due.saturating_sub(began.elapsed()));
            hits.entry(blow.fault).or_default().push(strike(&tree, &client, blow, plan.patience));
        }
    });
    Counts::take(&tree, &client, hits, began, plan.patience)
}

/// How many jobs may have been sent by now.
type Allowance = AtomicUsize;

/// Lets the stream run to its end, after a panic too.
struct Release<'a>(&'a Allowance);

impl Drop for Release<'_> {
    fn drop(&mut self) {
        self.0.store(usize::MAX, Ordering::Relaxed);
    }
}

/// Sends jobs at an even rate, whether or not the fleet is in a state to take them.
fn pace(client: &Client, plan: &Plan, allowed: &Allowance) {
    let (mut random, mut due, mut sent) = (fastrand::Rng::with_seed(plan.seed), Instant::now(), 0);
    while sent < plan.jobs {
        due += plan.span.div_f64(plan.jobs as f64);
        thread::sleep(due.saturating_duration_since(Instant::now()));
        if sent < allowed.load(Ordering::Relaxed) {
            client.send(random.usize(..MINIONS.len()));
            sent += 1;
        }
    }
}

/// Returns how many jobs were running behind the fault from before it until after it.
fn strike(tree: &Tree, client: &Client, blow: &Blow, patience: Duration) -> usize {
    let (behind, since) = (blow.behind(), Instant::now());
    let stale = tree.running(behind);
    let running = || &tree.running(behind) - &stale;
    tree.hold(behind, true);
    let mut aim_at = since + AIM_EVERY / 5;
    while running().is_empty() && since.elapsed() < patience {
        if aim_at <= Instant::now() {
            client.send(behind[0]);
            aim_at = Instant::now() + AIM_EVERY;
        }
        thread::sleep(Duration::from_millis(10));
    }
    let before = running();
    tree.inflict(blow);
    let hit = before.intersection(&running()).count();
    tree.hold(behind, false);
    thread::sleep(blow.lasts);
    tree.mend(blow);
    hit
}
