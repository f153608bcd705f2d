//! `salt-run`: calls a runner on the master.

mod events;

use std::path::Path;
use std::time::Duration;

use sylvite_common::Value;
use sylvite_common::config::MasterConfig;
use sylvite_common::function::parse_args;
use sylvite_common::job::{Call, Outcome};
use sylvite_transport::local::{Client, LocalError, Progress, Reply, Request};

use crate::failure::{Exit, Failure, code, unexpected_reply};
use crate::flags::{
    ConfigDir, Invocation, LACKING_IN_CLIENTS, LACKING_LOGIN, Lacking, LogFlags, NoParse, seconds, sudo_user,
};
use crate::output::{OutputFlags, Printer, note};

const LACKING: Lacking = &[
    "-a --auth --eauth --external-auth=",
    "--jid=",
    "--args-stdin",
    "--skip-grains",
    "--enable-profiling",
    "--profiling-path=",
];

/// Runs a function on the master. Without one, it shows the documentation of all.
#[derive(clap::Parser)]
#[command(override_usage = "salt-run [OPTIONS] FUNCTION [ARGUMENTS]...")]
struct Flags {
    #[arg(hide = true)]
    words: Vec<String>,
    #[command(flatten)]
    config: ConfigDir,
    /// How long minions have to answer a runner that asks them
    #[arg(short, long, value_name = "SECONDS", value_parser = seconds)]
    timeout: Option<Duration>,
    /// Show the documentation of a runner or module, or of all
    #[arg(short, long, alias = "documentation")]
    doc: bool,
    /// Print the jid and do not wait; jobs.lookup_jid has the return later
    #[arg(long = "async")]
    is_async: bool,
    /// Do not print the return
    #[arg(long)]
    quiet: bool,
    #[command(flatten)]
    parsing: NoParse,
    #[command(flatten)]
    output: OutputFlags,
    #[command(flatten)]
    log: LogFlags,
}

pub fn main(invocation: Invocation) -> Exit {
    let flags: Flags = invocation.parse(&[LACKING, LACKING_IN_CLIENTS, LACKING_LOGIN]);
    let node = MasterConfig::load(&flags.config.path())?.config.node;
    crate::log::start_for_command(&flags.log, &node)?;
    let mut printer = Printer::open(&flags.output, &node)?;
    crate::block_on(async {
        let Some((fun, words)) = flags.words.split_first().filter(|_| !flags.doc) else {
            return show_docs(&node.sock_dir, &flags.words, printer).await;
        };
        let call = parse_args(fun, words, &flags.parsing.no_parse);
        let timeout = flags.timeout.filter(|it| !it.is_zero());
        if flags.is_async {
            return start(&node.sock_dir, call, timeout, printer).await;
        } else if fun == events::NAME {
            return events::watch(&node.sock_dir, call, printer).await;
        }
        let outcome = run(&node.sock_dir, call, timeout).await?;
        let retcode = if outcome.retcode == 0 { outcome.failed.into() } else { outcome.retcode };
        if !flags.quiet {
            printer.data(&outcome.value.unpack(), outcome.out.as_deref(), false);
        }
        printer.flush().map(|()| code::of(retcode))
    })
}

pub async fn run(sock_dir: &Path, call: Call, timeout: Option<Duration>) -> Result<Outcome, LocalError> {
    match Client::request(sock_dir, &Request::Run { call, timeout, sudo_user: sudo_user() }).await?.next().await? {
        Reply::Ran { outcome, .. } => Ok(outcome),
        _ => Err(LocalError::Garbled("the reply holds no outcome".into())),
    }
}

async fn start(sock_dir: &Path, call: Call, timeout: Option<Duration>, mut printer: Printer) -> Exit {
    let mut client = Client::request(sock_dir, &Request::Start { call, timeout, sudo_user: sudo_user() }).await?;
    let Reply::Job(Progress::Published(jid)) = client.next().await? else { return Err(unexpected_reply()) };
    note(format_args!("It is running under tag salt/run/{jid}"));
    printer.data(&(&jid).into(), None, false);
    printer.flush().map(|()| code::OK)
}

async fn show_docs(sock_dir: &Path, names: &[String], mut printer: Printer) -> Exit {
    let call = Call { args: names.iter().map(Value::from).collect(), ..Call::new("doc.runner") };
    let mut docs = match run(sock_dir, call, None).await?.value.unpack() {
        Value::Map(docs) => docs,
        why => return Err(Failure::new(why.py_str())),
    };
    if names.first().is_none_or(|name| events::NAME.starts_with(name)) {
        docs.entry(events::NAME.into()).or_insert(events::DOC.into());
    }
    if docs.is_empty() {
        return Err(Failure::new(format!("no runner is named {}", names.join(" "))));
    }
    for (fun, doc) in Value::py_sorted(&docs).unwrap_or_default() {
        printer.doc(&fun.py_str(), doc.clone());
    }
    printer.flush().map(|()| code::OK)
}
