//! `firewalld.present` and `firewalld.service`.

use sylvite_common::function::Result;
use sylvite_common::{Map, Value, map};
use sylvite_macros::FromArgs;
use sylvite_render::Place;
use sylvite_state::{Planned, Report, Stage, StateFunction, states};

use super::{Scope, forward, forward_fields, reload, zones};
use crate::states::whole::{Of, Plan, Whole, change, later};

pub const STATES: &[StateFunction] = states![Of<Zone>, Of<Service>];

/// Each `prune_` argument removes what its list does not name.
#[derive(FromArgs)]
struct Zone {
    name: String,
    block_icmp: Option<Vec<String>>,
    #[default(false)]
    prune_block_icmp: bool,
    #[default(false)]
    default: bool,
    /// False turns it off.
    #[default(false)]
    masquerade: bool,
    ports: Option<Vec<String>>,
    #[default(false)]
    prune_ports: bool,
    /// Each is `PORT:TO_PORT:PROTOCOL`, perhaps with `:ADDRESS`.
    port_fwd: Option<Vec<String>>,
    #[default(false)]
    prune_port_fwd: bool,
    services: Option<Vec<String>>,
    #[default(false)]
    prune_services: bool,
    interfaces: Option<Vec<String>>,
    #[default(false)]
    prune_interfaces: bool,
    sources: Option<Vec<String>>,
    #[default(false)]
    prune_sources: bool,
    rich_rules: Option<Vec<String>>,
    #[default(false)]
    prune_rich_rules: bool,
}

#[derive(FromArgs)]
struct Service {
    name: String,
    ports: Option<Vec<String>>,
    protocols: Option<Vec<String>>,
}

/// Commands in their order, with the changes that they come to.
#[derive(Default)]
struct Edits {
    commands: Vec<(Scope, String)>,
    changes: Map,
}

/// One of the lists that a zone or a service has.
struct List<'a> {
    /// In `changes`.
    key: &'a str,
    /// After `--add-` and `--remove-`.
    option: &'a str,
    now: Vec<String>,
    wanted: &'a [String],
    prunes: bool,
}

impl Whole for Zone {
    const NAMES: &[&str] = &["firewalld.present"];
    const SUMMARY: &str = "Keeps a zone's permanent settings, and reloads firewalld when they change.";

    fn plan(self, stage: &Stage) -> Result<Plan> {
        let forwards = self.port_fwd.iter().flatten().map(|text| match text.splitn(4, ':').collect::<Vec<_>>()[..] {
            [port, to_port, protocol] => Ok(forward([port, to_port, protocol, ""])),
            [port, to_port, protocol, address] => Ok(forward([port, to_port, protocol, address])),
            _ => Err(format!("'{text}' in port_fwd must be PORT:TO_PORT:PROTOCOL, perhaps with :ADDRESS")),
        });
        Edits::plan(&self.name, self.edits(stage.place, &forwards.collect::<Result<Vec<_>, _>>()?))
    }
}

impl Zone {
    fn edits(&self, place: &Place, forwards: &[String]) -> Result<Edits> {
        let (name, all, mut edits) = (&self.name, Scope::all(place, true), Edits::default());
        let (scope, mut known) = (Scope::zone(place, Some(name), true), zones(&all.run("--list-all-zones")?));
        known.iter_mut().for_each(|(title, _)| title.truncate(title.find(' ').unwrap_or(title.len())));
        let settings = known.iter().find(|it| it.0 == *name).map(|it| &it.1);
        if settings.is_none() {
            edits.note(name, known.iter().map(|it| &it.0).collect::<Value>(), name);
            edits.commands.push((all, format!("--new-zone={name}")));
        }
        let lines = |title: &str| settings.into_iter().flatten().find(|it| it.0 == title).map_or(&[][..], |it| &it.1);
        if self.masquerade != (lines("masquerade") == ["yes"]) {
            let (verb, done) = if self.masquerade { ("add", "set") } else { ("remove", "disabled") };
            edits.note("masquerade", "", format!("Masquerading successfully {done}."));
            edits.commands.push((scope.clone(), format!("--{verb}-masquerade")));
        }
        for (key, option, wanted, prunes) in [
            ("icmp_types", "icmp-block", self.block_icmp.as_deref(), self.prune_block_icmp),
            ("ports", "port", self.ports.as_deref(), self.prune_ports),
            ("port_fwd", "forward-port", Some(forwards), self.prune_port_fwd),
            ("services", "service", self.services.as_deref(), self.prune_services),
            ("interfaces", "interface", self.interfaces.as_deref(), self.prune_interfaces),
            ("sources", "source", self.sources.as_deref(), self.prune_sources),
        ] {
            let now =
                lines(&format!("{option}s")).iter().flat_map(|it| it.split_whitespace()).map(String::from).collect();
            edits.mend(&scope, List { key, option, now, wanted: wanted.unwrap_or_default(), prunes });
        }
        let now: Vec<_> = lines("rich rules").iter().filter(|it| !it.is_empty()).cloned().collect();
        let wanted = &self.respelled_rules(&scope, &now)?;
        edits.mend(&scope, List { key: "rich_rules", option: "rich-rule", now, wanted, prunes: self.prune_rich_rules });
        let running = Scope::all(place, false);
        if let Some(now) = self.default.then(|| running.run("--get-default-zone")).transpose()?.filter(|it| it != name)
        {
            // A new zone can be the default only once it has been loaded.
            edits.note("default", now, name);
            edits
                .commands
                .extend(["--reload".into(), format!("--set-default-zone={name}")].map(|it| (running.clone(), it)));
        }
        Ok(edits)
    }

    /// The wanted rules, with those that the zone has as it spells them. Only firewalld knows every spelling.
    fn respelled_rules(&self, scope: &Scope, now: &[String]) -> Result<Vec<String>> {
        let bare = |rule: &str| rule.replace(['"', '\''], "").split_whitespace().collect::<Vec<_>>().join(" ");
        let listed = |rule: &String| now.iter().find(|it| bare(it) == bare(rule)).unwrap_or(rule).clone();
        let (mut wanted, mut respelled) = (Vec::new(), Vec::new());
        for rule in self.rich_rules.iter().flatten().map(listed) {
            let is_respelled =
                !now.is_empty() && !now.contains(&rule) && scope.ask(&format!("--query-rich-rule={rule}"))?;
            if is_respelled { respelled.push(rule) } else { wanted.push(rule) }
        }
        let others: Vec<_> = now.iter().filter(|it| !wanted.contains(it)).cloned().collect();
        if self.prune_rich_rules {
            // If not all the others are wanted, they all go, and the wanted come back.
            wanted.extend(if others.len() <= respelled.len() { others } else { respelled });
        }
        Ok(wanted)
    }
}

impl Whole for Service {
    const NAMES: &[&str] = &["firewalld.service"];
    const SUMMARY: &str = "Keeps a service of firewalld with just these ports and protocols.";

    fn plan(self, stage: &Stage) -> Result<Plan> {
        Edits::plan(&self.name, self.edits(stage.place))
    }
}

impl Service {
    fn edits(&self, place: &Place) -> Result<Edits> {
        let (all, scope, mut edits) = (Scope::all(place, true), Scope::service(place, &self.name), Edits::default());
        let exists = all.words("--get-services")?.contains(&self.name);
        edits.commands.extend((!exists).then(|| (all, format!("--new-service={}", self.name))));
        for (key, option, wanted) in [("ports", "port", &self.ports), ("protocols", "protocol", &self.protocols)] {
            let now = if exists { scope.words(&format!("--get-{key}"))? } else { Vec::new() };
            edits.mend(&scope, List { key, option, now, wanted: wanted.as_deref().unwrap_or_default(), prunes: true });
        }
        if !exists && edits.changes.is_empty() {
            edits.note(&self.name, (), &self.name);
        }
        Ok(edits)
    }
}

impl Edits {
    fn note(&mut self, key: &str, old: impl Into<Value>, new: impl Into<Value>) {
        self.changes.insert(key.into(), map! { "old" => old.into(), "new" => new.into() }.into());
    }

    fn mend(&mut self, scope: &Scope, List { key, option, now, wanted, prunes }: List) {
        let added: Vec<_> = wanted.iter().filter(|it| !now.contains(it)).collect();
        let removed: Vec<_> = now.iter().filter(|it| prunes && !wanted.contains(it)).collect();
        if added.is_empty() && removed.is_empty() {
            return;
        }
        let edits = removed.iter().map(|it| ("remove", it)).chain(added.iter().map(|it| ("add", it)));
        self.commands.extend(edits.map(|(verb, item)| (scope.clone(), format!("--{verb}-{option}={item}"))));
        let shown = |item: &String| if key == "port_fwd" { forward_fields(item).into() } else { Value::from(item) };
        let new: Value =
            if prunes { wanted.iter().map(shown).collect() } else { now.iter().chain(added).map(shown).collect() };
        self.note(key, now.iter().map(shown).collect::<Value>(), new);
    }

    fn plan(name: &str, edits: Result<Self>) -> Result<Plan> {
        let (would, done) = (format!("Configuration for '{name}' will change."), format!("'{name}' was configured."));
        match edits {
            Err(why) => later(would, why),
            Ok(edits) if edits.commands.is_empty() => {
                Ok(Planned::right(format!("'{name}' is already in the desired state.")))
            }
            Ok(Self { commands, changes }) => change(would, changes.clone(), move |stage| {
                // A half-made zone is not put into effect, as it might lock everybody out.
                commands.iter().try_for_each(|(scope, option)| scope.run(option).map(drop))?;
                reload(stage.place).map(|_| Report::done(done, changes))
            }),
        }
    }
}
