//! `sylvite swarm`: many minions in one process, to load a master.

use std::num::NonZero;

use sylvite_common::config::{Loaded, MinionConfig};
use sylvite_minion::Swarm;

use crate::daemon::{Account, stop_signal};
use crate::failure::{Context, Exit, Failure, code};
use crate::flags::{ConfigDir, Invocation, LogFlags};
use crate::output::note;
use crate::output::text::count;

/// Runs many minions in one process, from one minion config, until SIGTERM or SIGINT. Each has its own id, key and
/// connection.
///
/// Their keys are for tests only: they share their primes, so anyone who sees two public keys can break them. Never
/// accept them on a master that matters.
#[derive(clap::Parser)]
#[command(about = "Runs many minions in one process. Their keys are easy to break, and are for tests only.")]
struct Flags {
    #[command(flatten)]
    config: ConfigDir,
    /// How many minions to run
    #[arg(long, value_name = "N")]
    count: Option<NonZero<usize>>,
    /// What their ids start with: they are P0, P1 and so on
    #[arg(long, value_name = "P", default_value = "swarm")]
    prefix: String,
    /// Give each the names and addresses of a host of its own, in its grains
    #[arg(long)]
    unlike: bool,
    #[command(flatten)]
    log: LogFlags,
}

pub fn main(invocation: Invocation) -> Exit {
    let Flags { config, count: size, prefix, unlike, log } = invocation.parse(&[]);
    let size = size.ok_or_else(|| Failure::usage("say how many minions to run: --count N"))?.get();
    // The config's own id is not used, so the host's name need not be looked up.
    let Loaded { config, warnings } = MinionConfig::load(&config.path(), || "swarm".into())?;
    let account = Account::find(config.node.user.as_deref())?;
    for folder in [&config.node.pki_dir, &config.node.cachedir] {
        account.provide_private(folder).context(format_args!("cannot set up {}", folder.display()))?;
    }
    account.assume().context("cannot change the user")?;
    crate::log::start_for_command(&log, &config.node)?;
    warnings.iter().for_each(|warning| tracing::warn!("{warning}"));

    crate::block_on(async {
        let mut stop = stop_signal()?;
        let mut swarm = tokio::select! {
            started = Swarm::start(config, size, &prefix) => started?,
            () = &mut stop => return Ok(code::OK),
        };
        swarm.is_unlike = unlike;
        note(format_args!("The swarm has started: {}, {prefix}0 to {prefix}{}.", count(size, "minion"), size - 1));
        tokio::spawn(crate::huge_pages::gather_regularly());
        swarm.run(stop).await?;
        Ok(code::OK)
    })
}
