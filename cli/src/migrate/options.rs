//! What the config loader's findings mean for a swap, and what changes whatever the options are.

use sylvite_common::config::{ConfigError, LinkMode, Problem, Upstream};
use sylvite_common::{Map, Value};

use super::installation::Installation;
use super::report::Verdict::{Blocks, Differs, Missing};
use super::report::{Finding, Report, Topic};
use super::{pillar, uses};

/// If the loader passes over one of these, peers are locked out or get other data than they did.
const VITAL: &[(&str, &str)] = &[
    ("cluster_id", "this master would leave its cluster; Sylvite's is on PostgreSQL, by the option `store`"),
    ("decrypt_pillar", "minions would get secrets still encrypted"),
    ("fileserver_backend", "minions would lose those files"),
    ("keys.cache_driver", "only keys in `pki_dir` are known"),
    ("transport", "no Salt node could reach this one"),
];

pub fn loaded(role: &str, written: &Map, warnings: &[Problem], report: &mut Report) {
    report.add(Topic::Options.works(format!("salt-{role} accepts its config")));
    warnings.iter().for_each(|warning| report.add(of_warning(warning, written)));
    for message in crate::check_config::bad_jobs(written) {
        report.add(Topic::Options.finding(Missing, message, "Change the job, or keep Salt on this node."));
    }
    let pipeline = written.get("renderer").and_then(Value::as_str).unwrap_or_default();
    for name in uses::renderers(pipeline).into_iter().filter(|name| !uses::is_renderer(name)) {
        let message = format!("`renderer`: there is no renderer `{name}`, so no SLS file could be read");
        report.add(Topic::Options.finding(Blocks, message, "Keep Salt on this node, or do without that renderer."));
    }
}

pub fn refused(role: &str, error: &ConfigError, report: &mut Report) {
    let next = "Change or remove it, and check again: no daemon starts with this.";
    for Problem { file, line, message } in &error.problems {
        report.add(Topic::Options.finding(Blocks, message, next).at(file, *line));
    }
    // A syndic's warnings are those of the master and the minion.
    if role != "syndic" {
        error.warnings.iter().for_each(|warning| report.add(of_warning(warning, &Map::new())));
    }
    let message = format!("the {role}'s keys and trees are not checked while its config has errors");
    report.add(Topic::Options.finding(Blocks, message, next));
}

fn of_warning(Problem { file, line, message }: &Problem, written: &Map) -> Finding {
    let name = message.split('`').nth(1).unwrap_or_default();
    let is_in_use = written.get(name).is_some_and(|value| is_in_use(name, value));
    let finding = match VITAL.iter().find(|(vital, _)| *vital == name && is_in_use) {
        Some((_, loss)) => {
            let next = "Keep Salt on this node, or do without the option.";
            Topic::Options.finding(Blocks, format!("{message}; {loss}"), next)
        }
        None if message.contains("not supported") => {
            let next = "Keep Salt on this node if you rely on it. It can stay in the file, for the way back.";
            Topic::Options.finding(Missing, message, next)
        }
        None => Topic::Options.finding(Differs, message, "Correct it, if it is meant to have an effect."),
    };
    finding.at(file, *line)
}

/// Whether the value asks for more than what happens anyway.
fn is_in_use(name: &str, value: &Value) -> bool {
    match (name, value.as_str()) {
        ("keys.cache_driver", Some(driver)) => driver != "localfs_key",
        _ => value.is_truthy(),
    }
}

pub fn behaviour(installation: &Installation, report: &mut Report) {
    if let Some(master) = &installation.master {
        if master.link != LinkMode::Off {
            let message = format!("this master also listens on port {}, for Sylvite's nodes", master.link_port);
            report.add(Topic::Network.finding(Differs, message, "Open that port wherever `ret_port` is open."));
        }
        if master.node.cachedir.join("minions").exists() {
            let message = "the mine starts empty, and each minion fills it within its `mine_interval`";
            report.add(Topic::Minions.finding(Differs, message, "Run `salt '*' mine.update` after the swap."));
        }
        for Problem { file, line, message } in sylvite_master::check_inventories(master) {
            report.add(Topic::Options.finding(Blocks, message, "Mend the inventory.").at(&file, line));
        }
    }
    if let Some(minion) = installation.minion.as_ref().filter(|minion| !minion.local) {
        report.add(upstream("minion", &minion.upstream));
    }
    if let Some(syndic) = &installation.syndic {
        report.add(upstream("syndic", &syndic.upstream));
    }
    for proxy in &installation.proxies {
        report.add(upstream("proxy", &proxy.minion.upstream));
        if let Some(why) = proxy.proxy.as_ref().and_then(pillar::undriven) {
            let next = "Keep Salt's proxy for this device, or describe it with a profile.";
            report.add(Topic::Options.finding(Blocks, format!("`proxy`: {why}"), next));
        }
    }
}

fn upstream(role: &str, upstream: &Upstream) -> Finding {
    let (message, next) = match upstream.link {
        LinkMode::Off => {
            return Topic::Network.works(format!("this {role} speaks only Salt's protocol, to {upstream}"));
        }
        LinkMode::Required => (
            format!("with `link: required`, this {role} cannot reach a Salt master"),
            format!("See that Sylvite answers at {upstream} before the swap."),
        ),
        LinkMode::Auto => (
            format!("this {role} tries the link at {upstream} first, and keeps to it once it has worked"),
            "Let it reach that port. Run `sylvite link forget` just before any swap back.".to_owned(),
        ),
    };
    Topic::Network.finding(Differs, message, next)
}
