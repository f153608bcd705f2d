//! `sylvite migrate check`: how a Salt installation would fare under Sylvite. It only reads.

mod installation;
mod keys;
mod minions;
mod options;
mod outline;
pub mod pillar;
mod report;
mod states;
mod tree;
mod uses;

use std::io::IsTerminal;

use installation::Installation;
use report::Report;

use crate::failure::{Exit, code};
use crate::flags::{ConfigDir, Invocation};
use crate::output::{self, Format, Palette};

/// Reads a Salt installation's config, keys, trees and cached minion data, and lists what will work, what differs and
/// what is missing. It changes nothing, and exits with 1 if anything blocks the swap.
#[derive(clap::Parser)]
struct Flags {
    action: Action,
    #[command(flatten)]
    config: ConfigDir,
    /// Print the findings as data: json, yaml, nested and so on
    #[arg(long, alias = "output", value_name = "OUTPUTTER")]
    out: Option<Format>,
}

#[derive(Clone, clap::ValueEnum)]
enum Action {
    Check,
}

pub fn main(invocation: Invocation) -> Exit {
    let Flags { action: Action::Check, config, out } = invocation.parse(&[]);
    let mut report = Report::new(config.path());
    let installation = Installation::load(&mut report)?;
    check(&installation, &mut report);
    let mut text = String::new();
    match out {
        Some(format) => format.write(&report.data(), Default::default(), &mut text),
        None => text = report.text(Palette::detect(std::io::stdout().is_terminal())),
    }
    if !text.is_empty() {
        output::print(&text)?;
    }
    Ok(if report.is_blocked() { code::FAILED } else { code::OK })
}

fn check(installation: &Installation, report: &mut Report) {
    options::behaviour(installation, report);
    if let Some(master) = &installation.master {
        let accepted = keys::of_master(master, report);
        minions::check(master, &accepted, report);
        pillar::check(&master.pillar_roots, &master.nodegroups, report);
        states::check_roots(&master.opts, &master.node, report);
    }
    match &installation.minion {
        Some(minion) if minion.local => {
            pillar::check(&minion.pillar_roots, &Default::default(), report);
            states::check_roots(&minion.opts, &minion.node, report);
        }
        Some(minion) => {
            keys::of_node(&minion.node.pki_dir, &minion.upstream, keys::MINIONS_MASTER, report);
            states::check_cache(&minion.opts, &minion.node, report);
        }
        None => {}
    }
    if let Some(syndic) = &installation.syndic {
        keys::of_node(&syndic.node.pki_dir, &syndic.upstream, keys::SYNDICS_MASTER, report);
    }
    for proxy in &installation.proxies {
        keys::of_node(&proxy.minion.node.pki_dir, &proxy.minion.upstream, keys::MINIONS_MASTER, report);
    }
}
