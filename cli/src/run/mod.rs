//! `salt-run`: calls a runner on the master.

mod events;

use std::time::Duration;

use sylvite_common::Value;
use sylvite_common::config::MasterConfig;
use sylvite_common::function::parse_args;
use sylvite_common::job::{Call, Outcome};
use sylvite_transport::local::{LocalError, Progress, Reply, Request};

use crate::failure::{Exit, Failure, code, unexpected_reply};
use crate::flags::{ConfigDir, Invocation, LACKING_IN_CLIENTS, Lacking, LogFlags, NoParse, seconds, sudo_user};
use crate::login::{Line, LoginFlags};
use crate::output::{OutputFlags, Printer, note};

const LACKING: Lacking = &["--jid=", "--args-stdin", "--skip-grains", "--enable-profiling", "--profiling-path="];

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
    login: LoginFlags,
    #[command(flatten)]
    log: LogFlags,
}

pub fn main(invocation: Invocation) -> Exit {
    let flags: Flags = invocation.parse(&[LACKING, LACKING_IN_CLIENTS]);
    let config = MasterConfig::load(&flags.config.path())?.config;
    crate::log::start_for_command(&flags.log, &config.node)?;
    let mut printer = Printer::open(&flags.output, &config.node)?;
    crate::block_on(async {
        let line = &flags.login.connect(&config).await?;
        let Some((fun, words)) = flags.words.split_first().filter(|_| !flags.doc) else {
            return show_docs(line, &flags.words, printer).await;
        };
        let call = parse_args(fun, words, &flags.parsing.no_parse);
        let timeout = flags.timeout.filter(|it| !it.is_zero());
        if flags.is_async {
            return start(line, call, timeout, printer).await;
        } else if fun == events::NAME {
            return events::watch(line, call, printer).await;
        }
        let outcome = run(line, call, timeout).await?;
        let retcode = if outcome.retcode == 0 { outcome.failed.into() } else { outcome.retcode };
        if !flags.quiet {
            printer.data(&outcome.value.unpack(), outcome.out.as_deref(), false);
        }
        printer.flush().map(|()| code::of(retcode))
    })
}

pub async fn run(line: &Line, call: Call, timeout: Option<Duration>) -> Result<Outcome, LocalError> {
    match line.ask(&Request::Run { call, timeout, sudo_user: sudo_user() }).await?.0 {
        Reply::Ran { outcome, .. } => Ok(outcome),
        _ => Err(LocalError::Garbled("the reply holds no outcome".into())),
    }
}

async fn start(line: &Line, call: Call, timeout: Option<Duration>, mut printer: Printer) -> Exit {
    let (reply, _) = line.ask(&Request::Start { call, timeout, sudo_user: sudo_user() }).await?;
    let Reply::Job(Progress::Published(jid)) = reply else { return Err(unexpected_reply()) };
    note(format_args!("It is running under tag salt/run/{jid}"));
    printer.data(&(&jid).into(), None, false);
    printer.flush().map(|()| code::OK)
}

async fn show_docs(line: &Line, names: &[String], mut printer: Printer) -> Exit {
    let call = Call { args: names.iter().map(Value::from).collect(), ..Call::new("doc.runner") };
    let mut docs = match run(line, call, None).await?.value.unpack() {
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
