//! Runs the same fleets on Sylvite and on Salt, one after the other, and prints the figures beside their targets.

mod api;
mod cases;
mod chart;
mod classic;
mod files;
mod floor;
mod metered;
mod outages;
mod proxies;
mod reactions;
mod scale;
mod sizes;
mod soak;
mod ssh;
mod states;
mod strains;
mod table;

use std::num::NonZero;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::path::PathBuf;

use chart::Series;
use clap::error::ErrorKind;
use clap::{CommandFactory, Parser};
use proxies::Fault;
use sylvite_tests::Commands;
use table::{Pair, Row, Target};

/// Measures Sylvite beside Salt 3006. `scripts/bench` builds and installs both, and runs this.
#[derive(Parser)]
#[command(bin_name = "scripts/bench")]
struct Flags {
    /// The cases to run [default: all but `sizes`, `scale` and `soak`]
    cases: Vec<Case>,
    /// Measure Sylvite alone
    #[arg(long)]
    no_salt: bool,
    /// Draw the pings of `sizes` and `scale` in this SVG file
    #[arg(long, value_name = "FILE")]
    chart: Option<PathBuf>,
    /// The part of `metered` that runs in a network namespace
    #[arg(long, hide = true)]
    in_namespace: bool,
    /// One process of the floor in `scale`
    #[arg(long, hide = true)]
    floor_side: Option<String>,
    #[command(flatten)]
    size: Size,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Case {
    /// A ping of minions under one master, and the memory of each
    Flat,
    /// The same minions below two syndics; runs `flat` too, for the cost of a tier
    Tiers,
    /// A ping of many agents under four syndics; Sylvite only
    Swarm,
    /// What a job for one minion sends to other branches
    Branches,
    /// One proxy with a NETCONF session to each of many switches; Sylvite only
    Proxy,
    /// How soon a pool of three takes over from a member; Sylvite only
    Pool,
    /// One change of config on many switches that take a second to commit; Sylvite only
    Transaction,
    /// What a large file for 20 minions of a region costs the link above it; Sylvite only
    Files,
    /// A run of templated `file.managed` states with nothing to change, and one ten times as large
    States,
    /// The tree of `examples/vagrant` with nothing to change, under systemd; it needs root on Debian 12
    Nginx,
    /// From a write to a watched file to the reaction's effect, on one master and between two regions
    Reaction,
    /// A stream of events through a syndic, with pings beside it; Sylvite only
    Events,
    /// From a webhook to the effect of its reaction, on a minion behind a syndic
    Webhook,
    /// Pings a second through `salt-api`, for `--runs` seconds
    Api,
    /// How soon many agents are back after their master is killed and started; Sylvite only
    Storm,
    /// How soon commands work after either of two masters on PostgreSQL is killed; Sylvite only
    Cluster,
    /// The bytes of an idle minion under `link_metered`, with their headers; Sylvite only
    Metered,
    /// `salt-ssh` to a host that has the agent, beside `ssh HOST true`; it needs sshd
    Ssh,
    /// A job over a slow link to a region; Sylvite only
    WideArea,
    /// Many agents fetch their pillar and apply states at once; Sylvite only
    Crowd,
    /// Pings beside one very large return; Sylvite only
    LargeReturn,
    /// A ping of 1, 10 and 100 minions, and for Sylvite of up to `--agents`; only if named
    Sizes,
    /// Each tier's costs for `--fleet` agents and for a tenth of them, beside the floor; only if named
    Scale,
    /// Whether anything grows in `--minutes` of work and reconnections; only if named
    Soak,
    /// The master's CPU for a ping of Salt's minions; left out by `--no-salt`
    Classic,
}

#[derive(clap::Args)]
struct Size {
    /// Minion processes in `flat`, `tiers`, `cluster` and `classic`
    #[arg(long, default_value = "24")]
    minions: NonZero<usize>,
    /// Agents in `swarm` and `storm`; `crowd` has a tenth
    #[arg(long, default_value = "10000")]
    agents: NonZero<usize>,
    /// Agents in `scale`
    #[arg(long, default_value = "100000")]
    fleet: NonZero<usize>,
    /// The length of `soak`
    #[arg(long, default_value = "60")]
    minutes: NonZero<u64>,
    /// Switches in `proxy` and `pool`; `transaction` has half as many
    #[arg(long, default_value = "1000")]
    devices: NonZero<usize>,
    /// Megabytes of the file in `files`, and of `large-return`
    #[arg(long, default_value = "100")]
    megabytes: NonZero<usize>,
    /// States in `states`
    #[arg(long, default_value = "200")]
    states: NonZero<usize>,
    /// Events a second in `events`
    #[arg(long, default_value = "21000")]
    events: NonZero<usize>,
    /// Seconds for which `events` runs
    #[arg(long, default_value = "60")]
    seconds: NonZero<usize>,
    /// Commands behind each figure
    #[arg(long, default_value = "15")]
    runs: NonZero<usize>,
    /// Seconds for which a new fleet is left alone before it is measured
    #[arg(long, default_value_t = 5)]
    settle: u64,
}

fn main() {
    let flags = Flags::parse();
    if flags.in_namespace {
        return metered::print_costs();
    }
    if let Some(part) = &flags.floor_side {
        return floor::play(part);
    }
    if flags.no_salt && flags.cases.contains(&Case::Classic) {
        Flags::command().error(ErrorKind::ArgumentConflict, "`classic` needs Salt's minions; drop `--no-salt`").exit();
    }
    if flags.chart.is_some() && !flags.cases.iter().any(|it| matches!(it, Case::Sizes | Case::Scale)) {
        Flags::command().error(ErrorKind::MissingRequiredArgument, "`--chart` needs `sizes` or `scale`").exit();
    }
    let (file, mut rows, mut curves) = (flags.chart.clone(), Vec::new(), Vec::new());
    // A case that fails must not take the figures of those before it along.
    let ended = catch_unwind(AssertUnwindSafe(|| run_cases(flags, &mut rows, &mut curves)));
    println!("{}\n\n{}", machine(), table::draw(&rows));
    if let Err(failure) = ended {
        eprintln!("The last case that was started failed, and those after it were not run.");
        resume_unwind(failure);
    }
    if let Some(file) = file {
        std::fs::write(&file, chart::draw(&curves)).unwrap_or_else(|why| panic!("{}: {why}", file.display()));
    }
}

fn run_cases(Flags { cases, no_salt, size, .. }: Flags, rows: &mut Vec<Row>, curves: &mut Vec<Series>) {
    let wants = |case| cases.is_empty() || cases.contains(&case);
    let sides = Pair { sylvite: Commands::sylvite(), salt: (!no_salt).then(Commands::salt) };
    let alone = Pair { sylvite: sides.sylvite.clone(), salt: None };
    if wants(Case::Flat) || wants(Case::Tiers) {
        rows.extend(minion_rows(&sides, &size, wants(Case::Tiers)));
    }
    if wants(Case::Swarm) {
        let time = measure("swarm", &alone, |commands| cases::swarm(commands, &size));
        let what = format!("Ping of {} agents under {} syndics", size.agents, cases::SWARM_SYNDICS);
        rows.push(Row::new(what, "ms", time, Target::AtMost(500.0)));
    }
    if wants(Case::Branches) {
        let bytes = measure("branches", &sides, |commands| cases::branches(commands, &size));
        rows.push(Row::new("Job for one minion, on other branches", "B", bytes, Target::AtMost(0.0)));
    }
    if wants(Case::Proxy) {
        let (held, count) = (measure("proxy", &alone, |commands| proxies::held(commands, &size)), size.devices);
        rows.push(Row::new(
            format!("Proxy of {count} switches, PSS"),
            "MiB",
            held.map(|it| it.mib),
            Target::AtMost(300.0),
        ));
        rows.push(Row::new("`net.interfaces` on them all", "ms", held.map(|it| it.call_ms), Target::AtMost(1000.0)));
    }
    if wants(Case::Pool) {
        for (fault, what) in [(Fault::Killed, "killed"), (Fault::Frozen, "frozen"), (Fault::CutOff, "cut off")] {
            let time = measure("pool", &alone, |commands| proxies::takeover(commands, &size, fault));
            rows.push(Row::new(format!("Takeover from a proxy that is {what}"), "s", time, Target::AtMost(10.0)));
        }
    }
    if wants(Case::Transaction) {
        let time = measure("transaction", &alone, |commands| proxies::transaction(commands, &size));
        let what = format!("A transaction over {} switches", size.devices.get().div_ceil(2));
        rows.push(Row::new(what, "s", time, Target::AtMost(10.0)));
    }
    if wants(Case::States) {
        rows.extend(state_rows(&sides, &size));
    }
    if cases.contains(&Case::Nginx) || (cases.is_empty() && std::env::var_os("DEBIAN_ROOT").is_some()) {
        let time = measure("nginx", &sides, |commands| states::nginx_ms(commands, &size));
        rows.push(Row::new("The nginx tree, with nothing to change", "ms", time, Target::Ratio(10.0)));
    }
    if wants(Case::Reaction) {
        let far = measure("reaction between regions", &alone, |commands| reactions::reaction_ms(commands, true, &size));
        rows.push(Row::new("From a write to its effect in another region", "ms", far, Target::AtMost(15.0)));
        let near = measure("reaction", &sides, |commands| reactions::reaction_ms(commands, false, &size));
        rows.push(Row::new("The same on one master", "ms", near, Target::Ratio(40.0)));
    }
    if wants(Case::Events) {
        rows.extend(event_rows(&alone, &size));
    }
    if wants(Case::Webhook) {
        let time = measure("webhook", &sides, |commands| api::webhook_ms(commands, &size));
        rows.push(Row::new("From a webhook to its effect behind a syndic", "ms", time, Target::AtMost(25.0)));
    }
    if wants(Case::Api) {
        let rate = measure("api", &sides, |commands| api::pings_per_second(commands, &size));
        let what = format!("Pings through the API, from {} clients", api::CLIENTS);
        rows.push(Row::new(what, "/s", rate, Target::Times(20.0)));
    }
    if wants(Case::Files) {
        let sent = measure("files", &alone, |commands| files::upper_link_mb(commands, &size));
        let what = format!("{} MB to {} minions of a region, on the link above", size.megabytes, files::MINIONS);
        rows.push(Row::new(what, "MB", sent, Target::AtMost((size.megabytes.get() * 101) as f64 / 100.0)));
    }
    if wants(Case::Storm) {
        let storm = measure("storm", &alone, |commands| outages::storm(commands, &size));
        let what = format!("{} agents back after a restart of their master", size.agents);
        rows.push(Row::new(what, "s", storm.map(|it| it.seconds), Target::AtMost(20.0)));
        let slowest = storm.map(|it| it.slowest_ping_ms);
        rows.push(Row::new("The slowest ping of a connected minion meanwhile", "ms", slowest, Target::AtMost(250.0)));
    }
    if wants(Case::Cluster) {
        for (kills_leader, whose) in [(true, "leader"), (false, "follower")] {
            let time = measure("cluster", &alone, |commands| outages::cluster(commands, &size, kills_leader));
            let what = format!("{} minions answer after a cluster's {whose} is killed", size.minions);
            rows.push(Row::new(what, "s", time, Target::AtMost(5.0)));
        }
    }
    if wants(Case::Metered) {
        rows.extend(metered_rows(&alone));
    }
    if wants(Case::Ssh) {
        let times = measure("ssh", &sides, |commands| ssh::warm(commands, &size));
        let what = format!("Ping by `salt-ssh`, over the {:.0} ms of `ssh HOST true`", times.sylvite.bare_ms);
        rows.push(Row::new(what, "times", times.map(|it| it.ping_ms / it.bare_ms), Target::AtMost(1.5)));
    }
    rows.extend(wants(Case::WideArea).then(|| strains::wide_area(&sides.sylvite, &size)).into_iter().flatten());
    rows.extend(wants(Case::Crowd).then(|| strains::crowd(&sides.sylvite, &size)));
    rows.extend(wants(Case::LargeReturn).then(|| strains::large_return(&sides.sylvite, &size)).into_iter().flatten());
    rows.extend(cases.contains(&Case::Sizes).then(|| size_rows(&sides, &size, curves)).into_iter().flatten());
    rows.extend(cases.contains(&Case::Scale).then(|| scale::rows(&sides.sylvite, &size, curves)).into_iter().flatten());
    rows.extend(cases.contains(&Case::Soak).then(|| soak::rows(&sides.sylvite, &size)).into_iter().flatten());
    if let Some(salt) = sides.salt.as_ref().filter(|_| wants(Case::Classic)) {
        let minions = classic::SaltMinions::start(salt, &size);
        let cpu = measure("classic", &sides, |commands| minions.master_cpu_ms(commands, &size));
        let what = format!("Master's CPU for a ping of {} Salt minions", size.minions);
        rows.push(Row::new(what, "ms", cpu, Target::Ratio(10.0)));
    }
}

fn minion_rows(sides: &Pair<Commands>, size: &Size, with_tiers: bool) -> Vec<Row> {
    let (count, flat) = (size.minions, measure("flat", sides, |commands| cases::flat(commands, size)));
    let ping = flat.map(|it| it.ping_ms);
    let mut rows = vec![Row::new(format!("Ping of {count} minions, flat"), "ms", ping, Target::Ratio(100.0))];
    if with_tiers {
        let deep = measure("tiers", sides, |commands| cases::tiers(commands, size));
        let each = |(deep, flat): (f64, f64)| (deep - flat) / 2.0;
        let tier = Pair { sylvite: each((deep.sylvite, ping.sylvite)), salt: deep.salt.zip(ping.salt).map(each) };
        rows.push(Row::new("The same through two syndics", "ms", deep, Target::Ratio(200.0)));
        rows.push(Row::new("Added by each tier", "ms", tier, Target::AtMost(3.0)));
    }
    rows.push(Row::new("Idle minion, PSS", "MiB", flat.map(|it| it.minion_mib), Target::Ratio(20.0)));
    rows.push(Row::new("Master of those minions, PSS", "MiB", flat.map(|it| it.master_mib), Target::Ratio(15.0)));
    rows
}

fn size_rows(sides: &Pair<Commands>, size: &Size, curves: &mut Vec<Series>) -> Vec<Row> {
    eprintln!("Running sizes");
    let own = sizes::pings(sides.sylvite.clone(), size.agents.get(), size);
    let salts = sides.salt.clone().map(|salt| sizes::of_salt(salt, size));
    let row = |(at, &(count, sylvite)): (usize, &(usize, f64))| {
        let salt = salts.as_ref().and_then(|all| Some(all.get(at)?.1));
        Row::new(format!("Ping of {count} under one master"), "ms", Pair { sylvite, salt }, Target::None)
    };
    let rows = own.iter().enumerate().map(row).collect();
    curves.extend(salts.map(|points| Series { name: "Salt, one master", color: "#b45309", points }));
    curves.push(Series { name: "Sylvite, one master", color: "#1d4ed8", points: own });
    rows
}

fn state_rows(sides: &Pair<Commands>, size: &Size) -> [Row; 3] {
    let count = size.states.get();
    let masterless = measure("states", sides, |commands| states::masterless_ms(commands, count, size));
    let served = measure("states from a master", sides, |commands| states::from_master_ms(commands, count, size));
    let growth = states::masterless_ms(sides.sylvite.clone(), 10 * count, size) / masterless.sylvite;
    [
        Row::new(format!("{count} templated states, masterless"), "ms", masterless, Target::Ratio(40.0)),
        Row::new("The same from a master", "ms", served, Target::Ratio(60.0)),
        Row::new("Ten times the states", "times", Pair { sylvite: growth, salt: None }, Target::AtMost(12.0)),
    ]
}

fn event_rows(alone: &Pair<Commands>, size: &Size) -> [Row; 4] {
    let stream = measure("events", alone, |commands| reactions::stream(commands, size));
    let what = format!("Events through a syndic for {} s", size.seconds);
    [
        Row::new(what, "/s", stream.map(|it| it.per_second), Target::AtLeast(20_000.0)),
        Row::new("Of those, lost", "events", stream.map(|it| it.lost), Target::AtMost(0.0)),
        Row::new("Growth of both masters meanwhile", "MiB", stream.map(|it| it.growth_mib), Target::AtMost(5.0)),
        Row::new("The slowest ping meanwhile", "ms", stream.map(|it| it.slowest_ping_ms), Target::AtMost(100.0)),
    ]
}

fn metered_rows(alone: &Pair<Commands>) -> [Row; 6] {
    let costs = measure("metered", alone, metered::costs);
    [
        Row::new("A metered minion's heartbeat", "B", costs.map(|it| it.heartbeat), Target::AtMost(350.0)),
        Row::new("Its first connection", "B", costs.map(|it| it.first), Target::AtMost(20_000.0)),
        Row::new("A resumed connection", "B", costs.map(|it| it.resumed), Target::AtMost(3000.0)),
        Row::new("One after a restart of its master", "B", costs.map(|it| it.after_restart), Target::AtMost(12_000.0)),
        Row::new("A look for a new key of the master", "B", costs.map(|it| it.look), Target::AtMost(7000.0)),
        Row::new(
            "An idle month, with such a restart each day",
            "MB",
            costs.map(metered::Costs::month),
            Target::AtMost(2.0),
        ),
    ]
}

fn measure<T>(case: &str, sides: &Pair<Commands>, run: impl Fn(Commands) -> T) -> Pair<T> {
    let on = |side: &str, commands: &Commands| {
        eprintln!("Running {case} on {side}");
        run(commands.clone())
    };
    Pair { sylvite: on("Sylvite", &sides.sylvite), salt: sides.salt.as_ref().map(|salt| on("Salt", salt)) }
}

fn machine() -> String {
    let cpus = std::fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let model = cpus.lines().find_map(|line| Some(line.strip_prefix("model name")?.split_once(':')?.1.trim()));
    let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
    let build = if cfg!(debug_assertions) { "debug" } else { "release" };
    format!("{cores} cores of {}, {build} build", model.unwrap_or(std::env::consts::ARCH))
}

#[test]
fn there_is_a_row_for_each_target() {
    let small = "bench --no-salt --minions=2 --agents=6 --devices=3 --runs=3 --settle=0 tiers swarm branches proxy";
    let mut rows = Vec::new();
    run_cases(Flags::parse_from(small.split(' ')), &mut rows, &mut Vec::new());
    let table = table::draw(&rows);
    let cells: Vec<Vec<_>> =
        table.lines().skip(2).map(|line| line.split('|').skip(1).map(str::trim).collect()).collect();
    let targets: Vec<_> = cells.iter().map(|row| row[4]).collect();
    let ratios = ["at least 100x", "at least 200x", "at most 3 ms", "at least 20x", "at least 15x"];
    assert_eq!(
        targets,
        [&ratios[..], &["at most 500 ms", "at most 0 B", "at most 300 MiB", "at most 1000 ms"]].concat()
    );
    assert!(cells[3][1].strip_suffix(" MiB").is_some_and(|it| it.parse::<f64>().unwrap() > 0.0), "{table}");
    assert_eq!(cells[6][1..6], ["0.0 B", "-", "-", "at most 0 B", "met"]);
}
