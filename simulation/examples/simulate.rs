//! Runs many schedules on every core, or one with a trace.

use std::num::NonZero;
use std::process::ExitCode;
use std::time::Instant;

use clap::Parser;
use sylvite_simulation::{Report, Sabotage, simulate};

/// How many breaches of each promise are shown.
const SHOWN: usize = 8;

/// Simulates a tree under seeded schedules of faults. It fails if a promise is broken.
#[derive(Parser)]
#[command(bin_name = "scripts/simulate")]
struct Flags {
    /// How many schedules to run
    #[arg(long, default_value_t = 100_000)]
    schedules: u64,
    /// The seed of the first
    #[arg(long, default_value_t = 0)]
    from: u64,
    /// Run this one alone, and print all that happens in it
    #[arg(long, conflicts_with_all = ["schedules", "from"])]
    seed: Option<u64>,
    /// Take a safeguard out
    #[arg(long, value_name = "SAFEGUARD")]
    without: Option<Safeguard>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Safeguard {
    CommitFirst,
    Acknowledgements,
    MinionDeduplication,
    MasterDeduplication,
    Deadlines,
    Timeouts,
}

fn main() -> ExitCode {
    let (flags, began) = (Flags::parse(), Instant::now());
    let sabotage = flags.without.map(|it| match it {
        Safeguard::CommitFirst => Sabotage::EarlyAcknowledgement,
        Safeguard::Acknowledgements => Sabotage::NoAcknowledgement,
        Safeguard::MinionDeduplication => Sabotage::NoDeduplicationAtMinion,
        Safeguard::MasterDeduplication => Sabotage::NoDeduplicationAtMaster,
        Safeguard::Deadlines => Sabotage::NoDeadline,
        Safeguard::Timeouts => Sabotage::NoTimeout,
    });
    let (schedules, mut report) = match flags.seed {
        Some(seed) => (1, simulate(seed, sabotage, true)),
        None => (flags.schedules, many(flags.from..flags.from.saturating_add(flags.schedules), sabotage)),
    };
    report.trace.iter().for_each(|line| println!("{line}"));
    report.counts.iter().for_each(|(kind, count)| println!("{count:>9} {kind}"));
    report.breaches.sort_by_key(|it| it.seed);
    let failed = report.breaches.chunk_by(|a, b| a.seed == b.seed).count();
    report.breaches.sort_by_key(|it| it.promise);
    report.breaches.dedup_by_key(|it| (it.promise, it.seed));
    for alike in report.breaches.chunk_by(|a, b| a.promise == b.promise) {
        println!("{:?} is broken in {} schedules:", alike[0].promise, alike.len());
        alike.iter().take(SHOWN).for_each(|it| println!("  --seed {}: {}", it.seed, it.what));
    }
    println!("{failed} of {schedules} schedules broke a promise, in {:.0?}", began.elapsed());
    if failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn many(seeds: std::ops::Range<u64>, sabotage: Option<Sabotage>) -> Report {
    let (seeds, cores) = (std::sync::Mutex::new(seeds), std::thread::available_parallelism().map_or(1, NonZero::get));
    let total = std::sync::Mutex::new(Report::default());
    let work = || {
        for seed in std::iter::from_fn(|| seeds.lock().unwrap().next()) {
            let report = std::panic::catch_unwind(|| simulate(seed, sabotage, false));
            let report = report.unwrap_or_else(|_| panic!("the schedule of --seed {seed} has panicked"));
            total.lock().unwrap().add(report);
        }
    };
    std::thread::scope(|scope| (0..cores).for_each(|_| _ = scope.spawn(work)));
    total.into_inner().unwrap()
}
