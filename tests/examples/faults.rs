//! Runs the same faults on Sylvite and on Salt, one after the other, and prints the counts side by side.

use std::num::NonZero;
use std::process::ExitCode;
use std::time::Duration;

use clap::Parser;
use sylvite_tests::Commands;
use sylvite_tests::faults::{self, Counts, Fault, Plan};

/// Sends jobs through three tiers while daemons are killed and links are cut. It fails if Sylvite breaks a promise.
#[derive(Parser)]
#[command(bin_name = "scripts/faults")]
struct Flags {
    /// Jobs for Sylvite
    #[arg(long, default_value = "10000")]
    jobs: NonZero<usize>,
    /// Jobs for Salt, in the same time
    #[arg(long, default_value = "500")]
    salt_jobs: NonZero<usize>,
    /// The time over which they are sent
    #[arg(long, default_value = "150")]
    seconds: NonZero<u64>,
    /// How many times each kind of fault comes
    #[arg(long, default_value = "3")]
    rounds: NonZero<usize>,
    /// Chooses the order of the faults, their victims and lengths, and each job's minion
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// Run Sylvite alone
    #[arg(long)]
    no_salt: bool,
    /// Run Salt alone
    #[arg(long, conflicts_with = "no_salt")]
    only_salt: bool,
}

type Count = fn(&Counts) -> usize;

const ROWS: [(&str, Count); 12] = [
    ("Jobs", |it| it.jobs),
    ("Finished: the result is in the top job cache", |it| it.finished),
    ("The cache has an error from the minion", |it| it.failed),
    ("The cache says why there is no return", |it| it.explained),
    ("The sender got an error", |it| it.refused),
    ("No outcome in the cache", |it| it.silent),
    ("Ran twice", |it| it.ran_twice),
    ("Ran, though reported as not connected", |it| it.surprises),
    ("Ran, and the cache has no return", |it| it.lost),
    ("Return announced more than once", |it| it.doubled),
    ("Return in the cache, and never announced", |it| it.unannounced),
    ("Seconds, with the count", |it| it.elapsed.as_secs() as usize),
];

fn main() -> ExitCode {
    let flags = Flags::parse();
    let run = |name: &'static str, commands: Commands, jobs: NonZero<usize>| {
        eprintln!("Running {jobs} jobs on {name}");
        let (span, patience) = (Duration::from_secs(flags.seconds.get()), Duration::from_secs(12));
        let plan = Plan { jobs: jobs.get(), span, rounds: flags.rounds.get(), seed: flags.seed, patience };
        (name, faults::run(&commands, &plan))
    };
    let ours = (!flags.only_salt).then(|| run("Sylvite", Commands::sylvite(), flags.jobs));
    let theirs = (!flags.no_salt).then(|| run("Salt", Commands::salt(), flags.salt_jobs));
    draw(&Vec::from_iter(ours.iter().chain(&theirs)));
    let problems = ours.map(|(_, counts)| problems(counts)).unwrap_or_default();
    problems.iter().for_each(|problem| eprintln!("error: {problem}"));
    if problems.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn draw(sides: &[&(&str, Counts)]) {
    let row = |name: &str, cell: &dyn Fn(&str, &Counts) -> String| {
        println!("| {name} | {} |", Vec::from_iter(sides.iter().map(|it| cell(it.0, &it.1))).join(" | "));
    };
    let head = |name| (row(name, &|side, _| side.into()), row("---", &|_, _| "---:".into()));
    head("Count");
    ROWS.iter().for_each(|(name, count)| row(name, &|_, counts| count(counts).to_string()));
    println!();
    head("Jobs running behind each fault");
    for fault in Fault::all() {
        row(&fault.to_string(), &|_, it| Vec::from_iter(it.hits[&fault].iter().map(usize::to_string)).join(", "));
    }
}

fn problems(counts: Counts) -> Vec<String> {
    let idle = counts.hits.iter().filter(|(_, hits)| hits.iter().all(|hit| *hit == 0));
    let few = (counts.finished * 10 < counts.jobs * 9).then(|| "fewer than 9 jobs in 10 finished".to_owned());
    idle.map(|(fault, _)| format!("{fault} hit no job")).chain(few).chain(counts.broken).collect()
}
