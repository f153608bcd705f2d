//! The checks on a minion's, a syndic's or a proxy's own host.

use std::path::Path;
use std::time::Duration;

use sylvite_common::MinionId;
use sylvite_common::config::{
    ConfigError, Loaded, MasterConfig, MinionConfig, NodeConfig, ProxyConfig, SyndicConfig, Upstream,
};
use sylvite_modules::grains::host_name;
use sylvite_transport::keys::KeyPair;
use sylvite_transport::link::{Dialer, Role};
use sylvite_transport::local::{Client, Finding, Grade, Reply, Request};

use super::Report;
use crate::failure::Failure;

struct Patient {
    role: Role,
    id: MinionId,
    node: NodeConfig,
    upstream: Upstream,
    has_master: bool,
}

type Read = Result<Loaded<Patient>, ConfigError>;

pub async fn check(
    dir: &Path,
    proxy: Option<&MinionId>,
    patience: Duration,
) -> Result<(Report, Option<NodeConfig>), Failure> {
    let (mut report, mut node) = (Report::new(), None);
    for (daemon, read) in daemons(dir, proxy)? {
        let mut add = |finding| report.push((daemon.to_owned(), finding));
        match read {
            Ok(Loaded { config: patient, warnings }) => {
                add(Finding::ok("config", format!("the config is sound, and the id is {}", patient.id)));
                warnings.iter().for_each(|it| add(Finding::note("config", it)));
                report.extend(patient.examine(daemon, patience).await);
                node = Some(patient.node);
            }
            Err(error) => error.problems.iter().for_each(|it| add(Finding::problem("config", it, "correct it"))),
        }
    }
    Ok((report, node))
}

/// A syndic has a minion's config too, so its host counts as a minion only once one has run there.
fn daemons(dir: &Path, proxy: Option<&MinionId>) -> Result<Vec<(&'static str, Read)>, Failure> {
    if let Some(id) = proxy {
        return Ok(vec![("salt-proxy", ProxyConfig::load(dir, id).map(|it| as_patient(it, |it| it.minion.into())))]);
    }
    let has = |name: &str| dir.join(name).exists() || dir.join(format!("{name}.d")).exists();
    let minion = has("minion").then(|| MinionConfig::load(dir, host_name).map(|it| as_patient(it, Patient::from)));
    let mut found = Vec::new();
    match has("master").then(|| MasterConfig::load(dir)) {
        Some(Ok(master)) if master.config.is_region => {
            found.push(("salt-syndic", SyndicConfig::load(dir, host_name).map(|it| as_patient(it, Patient::from))));
        }
        Some(Err(error)) => found.push(("salt-master", Err(error))),
        _ => {}
    }
    let has_run = |it: &Read| it.as_ref().is_ok_and(|it| it.config.node.cachedir.join("sylvite/minion.lock").exists());
    let minion = minion.filter(|it| found.is_empty() || has_run(it));
    found.extend(minion.map(|it| ("salt-minion", it)));
    if found.is_empty() {
        let why = format!(
            "{} has no config of a minion or a syndic: name a minion, or a proxy with --proxyid",
            dir.display()
        );
        return Err(Failure::usage(why));
    }
    Ok(found)
}

fn as_patient<C>(Loaded { config, warnings }: Loaded<C>, convert: impl FnOnce(C) -> Patient) -> Loaded<Patient> {
    Loaded { config: convert(config), warnings }
}

impl From<MinionConfig> for Patient {
    fn from(MinionConfig { id, node, upstream, local, .. }: MinionConfig) -> Self {
        Self { role: Role::Minion, id, node, upstream, has_master: !local }
    }
}

impl From<SyndicConfig> for Patient {
    fn from(SyndicConfig { id, node, upstream, .. }: SyndicConfig) -> Self {
        Self { role: Role::Syndic, id, node, upstream, has_master: true }
    }
}

impl Patient {
    async fn examine(&self, daemon: &str, patience: Duration) -> Report {
        let (masters, is_connected) = self.check_masters(daemon, patience).await;
        let mut own = vec![self.check_process(daemon, is_connected)];
        if self.role == Role::Syndic {
            own.push(self.check_own_master(patience).await);
        }
        let is_open = |it: &Finding| it.grade == Grade::Ok;
        let is_let_in = masters.iter().any(|it| it.1.cause == "key" && is_open(&it.1));
        let is_refused = masters.iter().any(|it| it.1.cause == "refused");
        if is_connected {
            own.push(Finding::ok("connected", format!("a master has a link of {}", self.id)));
        } else if is_let_in && !is_refused && own.iter().all(is_open) {
            let next = "it may be waiting to dial again, or have an older config: read its log, or send it SIGHUP";
            own.push(Finding::problem(
                "not_connected",
                "it runs and would be let in, and no master has its link",
                next,
            ));
        }
        own.into_iter().map(|it| (daemon.to_owned(), it)).chain(masters).collect()
    }

    /// Also gives whether any has a link of the daemon.
    async fn check_masters(&self, daemon: &str, patience: Duration) -> (Report, bool) {
        let alone = |finding| (vec![(daemon.to_owned(), finding)], false);
        if !self.has_master {
            return alone(Finding::note("no_master", "its config says that it works without a master"));
        }
        let key = match KeyPair::load(&self.node.pki_dir.join("minion.pem")) {
            Ok(key) => key,
            Err(why) => {
                return alone(Finding::problem(
                    "own_key",
                    why,
                    "run this as root; a daemon makes its key when it first starts",
                ));
            }
        };
        let (mut report, mut is_connected) = (Report::new(), false);
        for dialer in Dialer::new(&self.node, &self.upstream, &self.id, self.role, key).each() {
            let (found, has_link) = dialer.check_up(patience).await;
            report.extend(found.into_iter().map(|it| (format!("{daemon} > master {}", dialer.master()), it)));
            is_connected |= has_link;
        }
        (report, is_connected)
    }

    /// The file's lock is left alone, since a daemon that was starting would find it taken.
    fn check_process(&self, daemon: &str, is_connected: bool) -> Finding {
        let pid = std::fs::read_to_string(&self.node.pidfile).ok().and_then(|it| it.trim().parse::<u32>().ok());
        let of_process = |name: &str| std::fs::read_to_string(format!("/proc/{}/{name}", pid?)).ok();
        let is_stopped = of_process("status").is_some_and(|it| it.contains("\nState:\tT"));
        let missing = format!("{} names no running {daemon}", self.node.pidfile.display());
        match pid.filter(|_| of_process("cmdline").is_some_and(|it| it.contains(daemon))) {
            Some(pid) if is_stopped => Finding::problem(
                "frozen",
                format!("process {pid} is stopped by a signal"),
                format!("run `kill -CONT {pid}`"),
            ),
            Some(pid) => Finding::ok("daemon", format!("it runs as process {pid}")),
            None if is_connected => {
                Finding::note("daemon", format!("{missing}, so it has another pid file, or another host has its key"))
            }
            None => Finding::problem(
                "daemon",
                missing,
                format!("start {daemon}; if it stops again, {} says why", self.node.log_file.display()),
            ),
        }
    }

    async fn check_own_master(&self, patience: Duration) -> Finding {
        let ask = async { Client::request(&self.node.sock_dir, &Request::Leader).await?.next().await };
        let why = match tokio::time::timeout(patience, ask).await {
            Ok(Ok(Reply::Leader(Some(leader)))) => {
                return Finding::note(
                    "leader",
                    format!("{leader} leads this cluster, and only the syndic there dials"),
                );
            }
            Ok(Ok(_)) => return Finding::ok("own_master", "this host's master answers"),
            Ok(Err(why)) => why.to_string(),
            Err(_) => format!("it has not answered within {patience:?}"),
        };
        Finding::problem(
            "own_master",
            format!("a syndic does not dial without its host's master: {why}"),
            "start salt-master",
        )
    }
}
