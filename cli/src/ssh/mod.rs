//! `salt-ssh`: runs a function on hosts that have no minion.

mod flags;
mod saltfile;

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use flags::{Flags, LACKING, USAGE};
use sylvite_agentless::{Agents, Enroller, Host, NO_KEY, Purpose, Report, Roster, Ssh, Tokens, Tour, provide_key};
use sylvite_common::config::MasterConfig;
use sylvite_common::function::parse_args;
use sylvite_common::target::Target;
use sylvite_common::{Map, MinionId, Value, map};
use sylvite_master::Standalone;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::{mpsc, watch};

use crate::failure::{Context, Exit, Failure, code};
use crate::flags::Invocation;
use crate::output::{Printer, note};

/// Salt's exit code when any host has failed.
const SOME_FAILED: u8 = 20;

pub fn main(invocation: Invocation) -> Exit {
    let flags = read_flags(invocation)?;
    let mut config = MasterConfig::load(&flags.config.path())?.config;
    let kind = flags.roster.clone().or_else(|| config.opts.get("roster").map(Value::py_str));
    if let Some(kind) = kind.filter(|it| it != "flat") {
        return Err(Failure::usage(format!("this release of salt-ssh has no roster `{kind}`, only `flat`")));
    }
    flags.apply(&mut config.ssh)?;
    use_own_cache(&mut config);
    crate::log::start_for_command(&flags.log, &config.node)?;
    let mut printer = Printer::open(&flags.output, &config.node)?;
    // Hosts are served by other threads than the one that prints, which a pager may hold up for minutes.
    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    let runtime = runtime.worker_threads(2).enable_all().build().context("cannot start")?;
    let end = runtime.block_on(run(&flags, config, &mut printer));
    // That ends any `ssh` that is left.
    runtime.shutdown_timeout(Duration::from_secs(1));
    printer.flush().and(end)
}

fn read_flags(invocation: Invocation) -> Result<Flags, Failure> {
    let (name, typed) = (invocation.name, invocation.words.clone());
    let mut flags: Flags = invocation.parse(&[LACKING]);
    let filed = saltfile::flags(flags.saltfile.as_deref())?;
    if !filed.is_empty() {
        flags = Invocation::new("sylvite", name, [filed, typed].concat()).parse(&[LACKING]);
    }
    match (flags.words.len(), flags.enrolment.enroll) {
        _ if flags.hosts => Ok(flags),
        (1, true) | (2.., false) => Ok(flags),
        (_, true) => Err(Failure::usage(format!("--enroll takes a target and no function\n\nUsage: {USAGE}"))),
        (_, false) => Err(Failure::usage(format!("name a target and a function\n\nUsage: {USAGE}"))),
    }
}

/// Files that another user left in the master's cache would be in the master's way.
fn use_own_cache(config: &mut MasterConfig) {
    let owner = config.node.cachedir.ancestors().find_map(|it| it.metadata().ok()).map(|it| it.uid());
    if let Some(home) = std::env::home_dir().filter(|_| owner != Some(nix::unistd::geteuid().as_raw())) {
        config.node.cachedir = home.join(".cache/sylvite");
    }
}

async fn run(flags: &Flags, mut config: MasterConfig, printer: &mut Printer) -> Exit {
    if !flags.hosts {
        choose_key(&mut config)?;
    }
    let config = Arc::new(config);
    let master = Standalone::new(config.clone());
    let roster = Roster::load(&config.ssh.roster_file, master.place()).await?;
    let hosts = if flags.hosts { Vec::new() } else { select(flags, &roster, &config).await? };
    if roster.is_missing() && (hosts.is_empty() || flags.roster_file.is_some()) {
        return Err(Failure::new(format!("there is no roster at {}", config.ssh.roster_file.display())));
    } else if flags.hosts {
        printer.data(&roster.addresses().into(), None, false);
        return Ok(code::OK);
    } else if hosts.is_empty() {
        note("No matching targets found in roster.");
        return Ok(code::OK);
    }
    let (interrupter, interrupt) = watch::channel(false);
    let tour = Tour {
        purpose: purpose(flags, &config).await?,
        ssh: Ssh { host_keys: flags.host_keys(&config.ssh), config_file: config.ssh.config_file.clone() },
        keeping: flags.keeping(&config.ssh),
        deploys_key: flags.login.key_deploy,
        master,
        interrupt,
    };
    show(|| tour.start(hosts, config.ssh.max_procs), &interrupter, flags.is_static, printer).await
}

/// A user who may not have the master's key is left with their own.
fn choose_key(config: &mut MasterConfig) -> Result<(), Failure> {
    let (usual, key) = (config.node.pki_dir.join("ssh/salt-ssh.rsa"), &mut config.ssh.defaults.key);
    let provide = |path: &Path| {
        provide_key(path).map(|is_new| _ = is_new.then(|| tracing::info!("made the key {}", path.display())))
    };
    match key.as_deref() {
        Some(NO_KEY) => {}
        Some(named) => {
            let in_home = named.strip_prefix("~/").and_then(|rest| Some(std::env::home_dir()?.join(rest)));
            let path = in_home.unwrap_or_else(|| named.into());
            provide(&path).context(format_args!("there is no key at {}", path.display()))?;
            *key = Some(path.display().to_string());
        }
        None => match provide(&usual).map_err(Failure::from).and_then(|()| Ok(std::fs::File::open(&usual)?)) {
            Ok(_) => *key = Some(usual.display().to_string()),
            Err(failure) => tracing::info!("{} is not used: {}", usual.display(), failure.message),
        },
    }
    Ok(())
}

async fn select(flags: &Flags, roster: &Roster, config: &MasterConfig) -> Result<Vec<Host>, Failure> {
    let target = match flags.target(&flags.words[0]) {
        Target::Nodegroup(name) if config.ssh.nodegroups.contains_key(&name) => {
            Target::List(config.ssh.nodegroups[&name].clone())
        }
        target => target.expand(&config.nodegroups)?,
    };
    // A host's grains are not known before it is visited, and under `not` every host would match.
    let is_by_id =
        |word: &str| word.trim_start_matches('(').split_once('@').is_none_or(|it| ["L", "E"].contains(&it.0));
    if matches!(&target, Target::Compound(words) if !words.split_whitespace().all(is_by_id)) {
        return Err(Failure::usage(format!("salt-ssh knows only ids, and the group {} needs more", flags.words[0])));
    }
    Ok(roster.select(&target, &config.ssh).await?)
}

async fn purpose(flags: &Flags, config: &MasterConfig) -> Result<Purpose, Failure> {
    let agents = || Agents::find(&config.ssh.agent_dir, &config.node.cachedir);
    Ok(match &flags.words[1..] {
        words if flags.raw => {
            if flags.login.sudo {
                note("warning: as in Salt, --sudo does not apply to -r; put sudo in the command");
            }
            Purpose::Raw(words.join(" "))
        }
        [fun, words @ ..] => Purpose::Call(agents()?, parse_args(fun, words, &flags.parsing.no_parse)),
        [] => {
            let tokens = match std::env::var("SYLVITE_TOKEN").ok().filter(|it| !it.is_empty()) {
                Some(token) => Tokens::given(token).context("$SYLVITE_TOKEN")?,
                None => (Tokens::of_master(&config.node.sock_dir).await)
                    .context("--enroll needs this host's master, or a token in $SYLVITE_TOKEN")?,
            };
            let (master, path) = (flags.enrolment.enroll_master.clone(), flags.enrolment.enroll_path.clone());
            Purpose::Enroll(agents()?, Enroller { tokens, master, path })
        }
    })
}

/// The first Ctrl-C interrupts the jobs and waits for their returns. The second does not wait.
async fn show(
    start: impl FnOnce() -> mpsc::Receiver<(MinionId, Report)>,
    interrupter: &watch::Sender<bool>,
    is_static: bool,
    printer: &mut Printer,
) -> Exit {
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let (mut reports, mut gathered, mut out, mut has_failed) = (start(), Map::new(), None, false);
    loop {
        let next = tokio::select! {
            next = reports.recv() => Some(next),
            _ = interrupt.recv() => None,
            _ = terminate.recv() => None,
        };
        match next {
            Some(Some((id, report))) if is_static => {
                has_failed |= report.retcode != 0;
                // No host may choose an outputter that hides the returns of the others.
                out = out.or(report.out.filter(|it| it == "highstate"));
                gathered.insert((&id).into(), report.value);
            }
            Some(Some((id, report))) => {
                has_failed |= report.retcode != 0;
                printer.data(&map! { &id => report.value }.into(), report.out.as_deref(), report.retcode != 0);
                printer.flush()?;
            }
            None if !interrupter.send_replace(true) => note("Interrupting the jobs. Ctrl-C again does not wait."),
            Some(None) | None => break,
        }
    }
    if is_static {
        printer.data(&gathered.into(), out.as_deref(), false);
    }
    Ok(match *interrupter.borrow() {
        true => code::INTERRUPTED,
        false if has_failed => SOME_FAILED,
        false => code::OK,
    })
}
