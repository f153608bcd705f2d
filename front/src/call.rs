//! `salt-call`: runs one function on this host.

use std::net::Ipv6Addr;
use std::time::Duration;

use sylvite_common::config::MinionConfig;
use sylvite_common::function::{FromArg, parse_args, parse_value};
use sylvite_common::job::{Job, Outcome};
use sylvite_common::{Map, MinionId, Value, map};
use sylvite_minion::Caller;
use sylvite_modules::{grains, registry};
use tokio::signal::unix::{SignalKind, signal};

use crate::daemon::Account;
use crate::failure::{Context, Exit, Failure, code};
use crate::flags::{ConfigDir, Invocation, LACKING_IN_CLIENTS, Lacking, LogFlags, NoParse, seconds};
use crate::output::{OutputFlags, Printer, note};

const USAGE: &str = "salt-call [OPTIONS] FUNCTION [ARGUMENTS]...";

const LACKING: Lacking = &[
    "-r --resources",
    "--proxyid=",
    "--module-executors=",
    "--executor-opts=",
    "--cachedir=",
    "--args-stdin",
    "--return=",
    "--skip-grains",
    "--priv=",
    "--tgt=",
    "--tgt-type=",
    "--enable-profiling",
    "--profiling-path=",
];

/// Runs a function on this host, and has the master record it.
#[derive(clap::Parser)]
#[command(override_usage = USAGE)]
struct Flags {
    #[arg(hide = true)]
    words: Vec<String>,
    #[command(flatten)]
    config: ConfigDir,
    /// Work without a master
    #[arg(long)]
    local: bool,
    /// Use this id [default: the `id` option]
    #[arg(long)]
    id: Option<MinionId>,
    /// Use this master [default: the `master` option]
    #[arg(long, value_name = "HOST[:PORT]", value_parser = master)]
    master: Option<(String, Option<u16>)>,
    /// How long to wait for the master
    #[arg(short, long, value_name = "SECONDS", default_value = "60", value_parser = seconds)]
    timeout: Duration,
    /// Do not have the master record the job
    #[arg(long)]
    no_return_event: bool,
    /// The folder of the files under --local [default: the `file_roots` option]
    #[arg(long, value_name = "DIR")]
    file_root: Option<std::path::PathBuf>,
    /// The folder of the pillar under --local [default: the `pillar_roots` option]
    #[arg(long, value_name = "DIR")]
    pillar_root: Option<std::path::PathBuf>,
    /// A further folder of modules
    #[arg(short, long, value_name = "DIR")]
    module_dirs: Vec<std::path::PathBuf>,
    /// A further folder of state modules
    #[arg(long, value_name = "DIR")]
    states_dir: Vec<std::path::PathBuf>,
    /// Show the grains
    #[arg(short, long)]
    grains: bool,
    /// Asks Salt to pass over its cache of grains. Here they are computed for every call.
    #[arg(long, hide = true)]
    refresh_grains_cache: bool,
    /// Show the documentation of the functions whose names start with FUNCTION
    #[arg(short, long, alias = "documentation")]
    doc: bool,
    /// Exit with the function's own code, not just 1
    #[arg(long)]
    retcode_passthrough: bool,
    /// Print the job's id and retcode with the return
    #[arg(long)]
    metadata: bool,
    /// Data to keep with the job
    #[arg(long, value_name = "YAML")]
    set_metadata: Option<String>,
    #[command(flatten)]
    parsing: NoParse,
    #[command(flatten)]
    output: OutputFlags,
    #[command(flatten)]
    log: LogFlags,
}

pub fn main(invocation: Invocation) -> Exit {
    let flags: Flags = invocation.parse(&[LACKING, LACKING_IN_CLIENTS]);
    if flags.words.is_empty() && !flags.grains && !flags.doc {
        return Err(Failure::new(format!("name a function\n\nUsage: {USAGE}")));
    }
    let config = flags.load_config()?;
    Account::for_command(None, &config.node)?.assume().context("cannot change the user")?;
    crate::log::start_for_command(&flags.log, &config.node)?;
    let mut printer = Printer::open(&flags.output, &config.node)?;
    let end = match &flags.words[..] {
        _ if flags.doc => show_docs(flags.words.first().map_or("", String::as_str), &mut printer),
        [fun, words @ ..] if !flags.grains => crate::block_on(flags.call(fun, words, config, &mut printer)),
        _ => crate::block_on(async {
            printer.data(&map! { "local" => (*Caller::new(config).await?.grains()).clone() }.into(), None, false);
            Ok(code::OK)
        }),
    };
    printer.flush().and(end)
}

fn show_docs(start: &str, printer: &mut Printer) -> Exit {
    let found: Vec<_> = registry().list().into_iter().filter(|(name, _)| name.starts_with(start)).collect();
    found.iter().for_each(|(name, function)| printer.doc(name, function.doc().into()));
    if found.is_empty() { Err(Failure::new(format!("no function's name starts with {start}"))) } else { Ok(code::OK) }
}

impl Flags {
    fn load_config(&self) -> Result<MinionConfig, Failure> {
        let host_name = || self.id.as_ref().map_or_else(grains::host_name, MinionId::to_string);
        let mut config = MinionConfig::load(&self.config.path(), host_name)?.config;
        if let Some(id) = &self.id {
            config.opts.insert("id".into(), id.into());
            (config.id, config.uncached_id) = (id.clone(), None);
        }
        if let Some((host, link_port)) = &self.master {
            config.opts.insert("master".into(), host.into());
            config.upstream.others.clear();
            (config.upstream.host, config.upstream.port) = (host.clone(), link_port.unwrap_or(config.upstream.port));
            if let (Some(classic), Some(link_port)) = (&mut config.upstream.classic, link_port) {
                classic.ret_port = link_port - 1;
            }
        }
        if let Some(dir) = &self.file_root {
            let dir = std::path::absolute(dir)?;
            let roots = map! { "base" => vec![dir.to_string_lossy().into_owned()] };
            config.opts.insert("file_roots".into(), roots.into());
            config.files.roots = [("base".into(), vec![dir])].into();
        }
        if let Some(dir) = &self.pillar_root {
            let dir = std::path::absolute(dir)?;
            let roots = map! { "base" => vec![dir.to_string_lossy().into_owned()] };
            config.opts.insert("pillar_roots".into(), roots.into());
            config.pillar_roots = [("base".into(), vec![dir])].into();
        }
        for (option, given) in [("module_dirs", &self.module_dirs), ("states_dirs", &self.states_dir)] {
            let mut all: Vec<Value> =
                Option::from_arg(config.opts.get(option).cloned().into()).ok().flatten().unwrap_or_default();
            for dir in given {
                all.insert(0, std::path::absolute(dir)?.display().to_string().into());
            }
            config.opts.extend((!all.is_empty()).then(|| (option.into(), all.into())));
        }
        if self.local {
            config.opts.insert("file_client".into(), "local".into());
            config.local = true;
        }
        Ok(config)
    }

    async fn call(&self, fun: &str, words: &[String], config: MinionConfig, printer: &mut Printer) -> Exit {
        let id = config.id.clone();
        let mut caller = self.connect(config).await?;
        let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
        let mut signalled = async || tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} };
        let (call, metadata) = (parse_args(fun, words, &self.parsing.no_parse), self.set_metadata.as_deref());
        let (job, outcome) = caller.run(call, metadata.map(parse_value), &mut signalled).await;

        let exit_code = self.show(fun, &id, &job, &outcome, printer);
        printer.flush()?;
        // The function has run, so its own exit code stands even if the master never hears of it.
        let recorded = tokio::select! {
            biased;
            () = async {}, if self.no_return_event => Ok(()),
            recorded = self.in_time(caller.record(job, outcome)) => recorded,
            () = signalled() => Err(Failure::new("interrupted before the master had recorded the job")),
        };
        recorded.unwrap_or_else(|failure| note(format_args!("warning: {}", failure.message)));
        Ok(exit_code)
    }

    async fn connect(&self, config: MinionConfig) -> Result<Caller, Failure> {
        let is_local = config.local;
        if !is_local {
            crate::daemon::warn_if_uncached(config.cache_id());
        }
        let mut caller = Caller::new(config).await?;
        if is_local {
            caller.connect().await?;
        } else {
            let connected = self.in_time(caller.connect()).await;
            connected.map_err(|failure| Failure::new(format!("{}\n--local needs no master.", failure.message)))?;
        }
        Ok(caller)
    }

    async fn in_time(&self, work: impl Future<Output = Result<(), impl Into<Failure>>>) -> Result<(), Failure> {
        let limit = if self.timeout.is_zero() { Duration::MAX } else { self.timeout };
        let late = |_| Failure::new(format!("the master did not answer within {} s", limit.as_secs_f64()));
        tokio::time::timeout(limit, work).await.map_err(late)?.map_err(Into::into)
    }

    fn show(&self, fun: &str, id: &MinionId, job: &Job, outcome: &Outcome, printer: &mut Printer) -> u8 {
        let value = outcome.value.unpack();
        // A function's error is not data. `Outcome::failure` sets it apart from a command's output by its outputter.
        if let (Some(error), true, Some("nested")) = (value.as_str(), outcome.failed, outcome.out.as_deref()) {
            match error.strip_prefix("ERROR: ") {
                Some(why) => note(format_args!("Error running '{fun}': {why}")),
                None => note(error.trim_end()),
            }
            // Only the error for a function that is not there starts with a name.
            return if error.starts_with('\'') { code::NO_FUNCTION } else { code::FAILED };
        }
        let (shown, suggested) = match self.metadata {
            true => (self.with_metadata(value, id, job, outcome).into(), None),
            false => (value, outcome.out.as_deref()),
        };
        printer.data(&map! { "local" => shown }.into(), suggested, outcome.retcode != 0);
        if self.retcode_passthrough { code::of(outcome.retcode) } else { u8::from(outcome.retcode != 0) }
    }

    fn with_metadata(&self, value: Value, id: &MinionId, job: &Job, outcome: &Outcome) -> Map {
        let words: Value = self.words.iter().skip(1).collect();
        let mut all = map! { "jid" => &job.jid, "return" => value, "retcode" => outcome.retcode };
        all.extend(outcome.out.as_ref().map(|out| ("out".into(), out.into())));
        all.extend(map! { "id" => id, "fun" => job.fun(), "fun_args" => words });
        all.extend(job.metadata.clone().map(|metadata| ("metadata".into(), metadata)));
        all
    }
}

/// The host, and the link's port if the text has a `ret_port`, which is the one before it.
fn master(text: &str) -> Result<(String, Option<u16>), &'static str> {
    let is_bare = text.ends_with(']') || text.parse::<Ipv6Addr>().is_ok();
    let (host, port) = text.rsplit_once(':').filter(|_| !is_bare).map_or((text, None), |(host, it)| (host, Some(it)));
    let link_port = |port: &str| port.parse::<u16>().ok()?.checked_add(1);
    let port = port.map(|port| link_port(port).ok_or("the port must be a number below 65535")).transpose()?;
    Ok((host.trim_matches(['[', ']']).to_owned(), port))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_master_may_come_with_its_port() {
        for (text, host, port) in [
            ("salt", "salt", None),
            ("salt:5506", "salt", Some(5507)),
            ("::1", "::1", None),
            ("[::1]:1", "::1", Some(2)),
        ] {
            assert_eq!(master(text), Ok((host.into(), port)));
        }
        assert!(master("salt:x").is_err() && master("salt:65535").is_err());
    }

    #[test]
    fn a_master_that_is_named_is_the_only_one() {
        let dir = tempfile::tempdir().unwrap();
        std::fs::write(dir.path().join("minion"), "id: m1\nmaster: [a.example, b.example]").unwrap();
        let flags: Flags = clap::Parser::parse_from(["", "-c", dir.path().to_str().unwrap(), "--master=c.example"]);
        let hosts: Vec<_> = flags.load_config().unwrap().upstream.each().map(|it| it.host).collect();
        assert_eq!(hosts, ["c.example"]);
    }
}
