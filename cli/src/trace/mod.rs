//! `sylvite trace`: where a job's time went, hop by hop.

mod steps;
mod view;

use std::time::Duration;

use sylvite_common::Jid;
use sylvite_common::config::MasterConfig;
use sylvite_transport::local::{Reply, Request};

use crate::failure::{Exit, Failure, code, unexpected_reply};
use crate::flags::{ConfigDir, Invocation, seconds};
use crate::login::LoginFlags;
use crate::output::{OutputFlags, Printer};

/// How much longer than its regions the master itself gets.
const GRACE: Duration = Duration::from_secs(30);

/// Shows where a job's time went on the way to its minions and back, and who has not answered.
#[derive(clap::Parser)]
struct Flags {
    /// The job, as `salt --show-jid` or `salt-run jobs.list_jobs` names it
    jid: Jid,
    #[command(flatten)]
    config: ConfigDir,
    /// How long to wait for the regions
    #[arg(short, long, value_name = "SECONDS", value_parser = seconds, default_value = "5")]
    timeout: Duration,
    #[command(flatten)]
    output: OutputFlags,
    #[command(flatten)]
    login: LoginFlags,
}

pub fn main(invocation: Invocation) -> Exit {
    let flags: Flags = invocation.parse(&[]);
    let config = MasterConfig::load(&flags.config.path())?.config;
    let mut printer = Printer::open(&flags.output, &config.node)?;
    crate::block_on(async {
        let line = flags.login.connect(&config).await?;
        let request = Request::Trace { jid: flags.jid.clone(), within: flags.timeout };
        let answer = tokio::time::timeout(flags.timeout.saturating_add(GRACE), line.ask(&request)).await;
        let answer = answer.map_err(|_| Failure::new("this host's master does not answer"))??;
        let Reply::Trace(trace) = answer.0 else { return Err(unexpected_reply()) };
        let account = steps::Account::of(&trace);
        if flags.output.names_outputter() {
            printer.data(&view::data(&flags.jid, &trace, &account), None, false);
        } else {
            printer.data_line(&view::lines(&flags.jid, &trace, &account, printer.palette()));
        }
        printer.flush().map(|()| code::OK)
    })
}
