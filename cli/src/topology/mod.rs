//! `sylvite topology`: checks, renders or runs the fleet that one file describes.

mod check;
pub mod render;
mod stale;
#[cfg(test)]
mod tests;
pub mod up;

use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;

pub use check::Checked;
use render::Outcome;
use sylvite_topology::file::{Daemon, Topology};

use crate::failure::{Exit, Failure, code};
use crate::flags::Invocation;
use crate::output::text::count;
use crate::output::{self, Palette, note};

/// Works with a YAML file that describes a master, its syndics and their minions.
#[derive(clap::Parser)]
#[command(after_help = "`sylvite demo --print` prints a file to start from.")]
struct Flags {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List every mistake in the file
    Check { file: PathBuf },
    /// Write each node's config and keys to DIR/ID, to be copied onto / of its host
    Render { file: PathBuf, dir: PathBuf },
    /// Run the whole fleet on this host's loopback, until Ctrl-C
    Up { file: PathBuf },
}

pub fn main(invocation: Invocation) -> Exit {
    match invocation.parse::<Flags>(&[]).action {
        Some(Action::Check { file }) => check(&file),
        Some(Action::Render { file, dir }) => render(&Checked::read(&file)?.accept()?, &dir),
        Some(Action::Up { file }) => {
            up::run(Checked::read(&file)?.accept()?, |_| Ok(()), async |fleet| fleet.say(&up::guide(fleet, &[], "")))
        }
        None => Err(Failure::usage("name an action: check FILE, render FILE DIR or up FILE")),
    }
}

fn check(file: &Path) -> Exit {
    let checked = Checked::read(file)?;
    output::print(&checked.report(Palette::detect(std::io::stdout().is_terminal())))?;
    Ok(if checked.is_sound() { code::OK } else { code::FAILED })
}

fn render(topology: &Topology, dir: &Path) -> Exit {
    let outcomes = render::write(topology, dir, &AtomicBool::new(false))?;
    let leftovers = stale::sweep(topology, dir)?;
    let to_ship = || topology.nodes().iter().zip(&outcomes).filter(|(_, outcome)| **outcome != Outcome::Unchanged);
    let width = to_ship().map(|(node, _)| node.id.as_str().chars().count()).max().unwrap_or(0);
    let mut text = String::new();
    for (node, outcome) in to_ship() {
        let daemons: Vec<_> = node.daemons().map(Daemon::command).collect();
        text += &format!("{:<9}{:<width$}  {} on {}\n", outcome.name(), node.id, daemons.join(", "), node.host);
    }
    let tally =
        Outcome::ALL.map(|it| format!("{} {}", outcomes.iter().filter(|&&other| other == it).count(), it.name()));
    output::print(&format!("{text}{}: {}", dir.display(), tally.join(", ")))?;
    leftovers.iter().for_each(|leftover| note(format_args!("stale: {leftover}")));
    Ok(code::OK)
}

/// `1 master, 3 syndics and 8 minions`.
fn census(topology: &Topology) -> String {
    let running = |daemon| topology.nodes().iter().filter(|node| node.runs(daemon)).count();
    let (syndics, minions) = (running(Daemon::Syndic), running(Daemon::Minion));
    let masters = running(Daemon::Master) - syndics;
    format!("{}, {} and {}", count(masters, "master"), count(syndics, "syndic"), count(minions, "minion"))
}
