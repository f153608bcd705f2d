//! A short fault run. `scripts/faults` does the long one, which also holds the share that finishes to its target.

use std::time::Duration;

use crate::support::faults::{self, Fault, Plan};
use crate::support::*;

#[test]
fn every_kind_of_fault_hits_a_running_job_and_breaks_no_promise() {
    let plan = Plan { jobs: 150, span: Duration::from_secs(8), rounds: 1, seed: 1, patience: PATIENCE / 2 };
    let counts = faults::run(&Commands::sylvite(), &plan);
    assert!(counts.broken.is_empty(), "{counts:#?}");
    assert!(Fault::all().iter().all(|fault| counts.hits[fault][0] > 0), "{counts:#?}");
    assert!(counts.finished > 0 && counts.failed > 0, "{counts:#?}");
}
