//! `host.*`: the states of /etc/hosts.

use sylvite_common::function::Result;
use sylvite_common::{Map, map};
use sylvite_macros::FromArgs;
use sylvite_state::{Stage, StateFunction, states};

use super::hosts::{Address, Hosts, Names};
use super::plan::{Of, Plan, Whole, change, done, right};
use super::words::{Line, Word, join};
use crate::states::whole;

pub const STATES: &[StateFunction] = states![Of<Present>, Of<Absent>, Of<Only>];

#[derive(FromArgs)]
struct Present {
    name: Word,
    /// One address, or a list.
    ip: Vec<Address>,
    comment: Option<Line>,
    /// Takes the name from any other address.
    #[default(false)]
    clean: bool,
}

#[derive(FromArgs)]
struct Absent {
    name: String,
    ip: Vec<String>,
}

#[derive(FromArgs)]
struct Only {
    /// The address.
    name: Address,
    hostnames: Names,
}

/// What a state has found and done.
#[derive(Default)]
struct Account {
    would: Vec<String>,
    did: Vec<String>,
    changes: Map,
}

impl Account {
    fn say(&mut self, would: String, did: String) {
        self.would.push(would);
        self.did.push(did);
    }

    fn count(&mut self, kind: &str, ip: &str, what: &str) {
        let mut all = self.changes.get(kind).and_then(|it| it.as_map()).cloned().unwrap_or_default();
        all.insert(ip.into(), vec![what].into());
        self.changes.insert(kind.into(), all.into());
    }
}

impl Whole for Present {
    const NAMES: &[&str] = &["host.present"];
    const SUMMARY: &str = "Sees that /etc/hosts gives a name to some addresses.";

    fn plan(self, stage: &Stage) -> Result<Plan> {
        let (mut hosts, mut account, name) = (Hosts::open(stage.place)?, Account::default(), &self.name);
        let holders = hosts.entries().filter(|it| it.names.contains(&name.0)).map(|it| it.ip);
        let others: Vec<String> = holders.filter(|ip| self.ip.iter().all(|it| it.0 != *ip)).collect();
        self.ip.iter().for_each(|ip| self.add(&mut hosts, &ip.0, &mut account));
        let mut warnings = Vec::new();
        for ip in others {
            if !self.clean {
                warnings.push(format!("Host {name} is also present for {ip}: add that to 'ip', or set 'clean'"));
            } else if hosts.remove(&ip, name) {
                account.say(format!("Host {name} ({ip}) would be removed"), format!("Removed host {name} ({ip})"));
                account.count("removed", &ip, name);
            }
        }
        let Account { would, did, changes } = account;
        let plan = match changes.is_empty() {
            true => right(join(did, "\n")),
            false => whole::change(join(would, "\n"), changes.clone(), move |_| {
                hosts.0.save().and_then(|()| done(join(did, "\n"), changes))
            }),
        };
        Ok(whole::amended(plan?, move |report| sylvite_state::Report { warnings: warnings.clone(), ..report }))
    }
}

impl Present {
    fn add(&self, hosts: &mut Hosts, ip: &str, account: &mut Account) {
        let (name, old) = (&self.name, hosts.get(ip).comment);
        let comment = self.comment.as_deref().map(str::trim).filter(|it| !it.is_empty() && old.as_deref() != Some(it));
        if hosts.add(ip, name) {
            account.say(format!("Host {name} ({ip}) would be added"), format!("Added host {name} ({ip})"));
            account.count("added", ip, name);
        } else if comment.is_none() {
            let already = format!("Host {name} ({ip}) already present");
            account.say(already.clone(), already);
        }
        if let Some(comment) = comment {
            hosts.edit(ip, |it| it.comment = Some(comment.into()));
            account.say(
                format!("Comment for {ip} ({comment}) would be added"),
                format!("Set comment for host {ip} ({comment})"),
            );
            account.count("comment_added", ip, comment);
        }
    }
}

impl Whole for Absent {
    const NAMES: &[&str] = &["host.absent"];
    const SUMMARY: &str = "Sees that /etc/hosts does not give a name to some addresses.";

    fn plan(self, stage: &Stage) -> Result<Plan> {
        let (mut hosts, mut account, name) = (Hosts::open(stage.place)?, Account::default(), self.name);
        for ip in self.ip {
            let host = format!("{name} ({ip})");
            match hosts.remove(&ip, &name) {
                true => account.say(format!("Host {host} needs to be removed"), format!("Removed host {host}")),
                false => account.say(format!("Host {host} already absent"), format!("Host {host} already absent")),
            }
        }
        let (would, did) = (join(account.would, "\n"), join(account.did, "\n"));
        if !hosts.0.is_changed() {
            return right(did);
        }
        change(would, move |_| hosts.0.save().and_then(|()| done(did, map! { "host" => name })))
    }
}

impl Whole for Only {
    const NAMES: &[&str] = &["host.only"];
    const SUMMARY: &str = "Sees that /etc/hosts gives an address these names and no others.";

    fn plan(self, stage: &Stage) -> Result<Plan> {
        let (mut hosts, ip, names) = (Hosts::open(stage.place)?, self.name.0, self.hostnames.0);
        let (old, new) = (join(hosts.get(&ip).names, " "), join(&names, " "));
        if old == new {
            return right(format!("IP address {ip} already set to \"{new}\""));
        }
        let what = format!("{ip} from \"{old}\" to \"{new}\"");
        change(format!("Would change {what}"), move |_| {
            hosts.edit(&ip, |it| it.names = names);
            hosts.0.save()?;
            done(format!("successfully changed {what}"), map! { ip => map! { "old" => old, "new" => new } })
        })
    }
}
