//! `docker_network.*`.

use sylvite_common::function::Result;
use sylvite_common::{Map, Value, map};
use sylvite_macros::FromArgs;
use sylvite_state::{Planned, Report, Stage};

use super::seeing;
use crate::containers::attachments::{brief, connect, disconnect};
use crate::containers::container::Container;
use crate::containers::engine::{Engine, at, covers, text};
use crate::containers::values::{Reading, entries, items, mapping, texts};
use crate::states::whole::{Plan, Whole, change};

#[derive(FromArgs)]
pub struct Present {
    name: String,
    driver: Option<String>,
    driver_opts: Option<Value>,
    /// Another name for `driver_opts`.
    options: Option<Value>,
    labels: Option<Value>,
    #[default(false)]
    internal: bool,
    enable_ipv6: Option<bool>,
    /// Another name for `enable_ipv6`.
    ipv6: Option<bool>,
    attachable: Option<bool>,
    subnet: Option<String>,
    gateway: Option<String>,
    iprange: Option<String>,
    aux_addresses: Option<Value>,
    /// Several maps of the four arguments before it.
    ipam_pools: Option<Value>,
    ipam_driver: Option<String>,
    ipam_opts: Option<Value>,
    /// These are connected if they run.
    containers: Option<Value>,
    /// If the network has to be made anew, those that were on it are connected again, unless `containers` names others.
    #[default(true)]
    reconnect: bool,
    /// No name is ever made twice.
    _check_duplicate: Option<bool>,
    /// The engine checks them.
    _validate_ip_addrs: Option<bool>,
}

#[derive(FromArgs)]
pub struct Absent {
    name: String,
}

/// A network as it was found, with the containers on it, stopped ones too.
struct Network {
    info: Value,
    members: Vec<Container>,
}

impl Whole for Present {
    const NAMES: &[&str] = &["docker_network.present"];
    const SUMMARY: &str = "Keeps a network, and makes it anew when its settings differ.";
    const LACKING: &[&str] = &["ipam", "ingress", "scope", "skip_translate", "ignore_collisions"];

    fn plan(self, stage: &Stage) -> Result<Plan> {
        let (name, settings) =
            (self.name.clone(), self.settings().map_err(|why| format!("A setting of the network {why}"))?);
        let wanted =
            texts(self.containers.clone().unwrap_or_default()).map_err(|why| format!("Argument 'containers' {why}"))?;
        let look = |engine: &Engine| {
            let found = wanted.iter().map(|name| Container::named(engine, name)).collect::<Result<Vec<_>>>()?;
            Ok((
                Network::find(engine, &name)?,
                found.into_iter().flatten().filter(|it| it.state() == "running").collect(),
            ))
        };
        seeing(
            stage,
            "Network will be created".into(),
            look,
            |engine, (old, mut joining): (_, Vec<Container>), would| {
                let Some(old) = old else {
                    return change(would, Map::new(), move |_| {
                        create(&engine, &self.name, settings)?;
                        self.join(
                            &joining,
                            None,
                            format!("Network '{}' created", self.name),
                            map! { "created" => true },
                        )
                    });
                };
                let differences = old.differences(&settings);
                if !differences.is_empty() {
                    let changes = map! { &self.name => differences };
                    return change("Network would be recreated with new config".into(), changes.clone(), move |_| {
                        self.remake(&engine, old, settings, joining, changes)
                    });
                }
                let right = format!("Network '{}' already exists, and is configured as specified", self.name);
                joining.retain(|it| !old.members.iter().any(|member| member.id() == it.id()));
                if joining.is_empty() {
                    return Ok(Planned::right(right));
                }
                change(right.clone(), map! { "connected" => names(&joining) }, move |_| {
                    self.join(&joining, None, right, Map::new())
                })
            },
        )
    }
}

impl Present {
    /// As the API has them.
    fn settings(&self) -> Reading<Map> {
        let own = map! { "subnet" => self.subnet.clone(), "gateway" => self.gateway.clone(), "iprange" => self.iprange.clone(), "aux_addresses" => self.aux_addresses.clone() };
        let pools = items(self.ipam_pools.clone().unwrap_or_default()).into_iter().chain([own.into()]).map(pool);
        let pools: Vec<_> = pools.collect::<Reading<Vec<_>>>()?.into_iter().filter(|it| !it.is_empty()).collect();
        let read = |value: Option<&Value>| mapping(value.map(Value::exposed).unwrap_or_default());
        let ipam = map! { "Driver" => self.ipam_driver.clone(), "Options" => read(self.ipam_opts.as_ref())?, "Config" => pools };
        let mut settings = given(map! {
            "Driver" => self.driver.clone(), "Options" => read(self.driver_opts.as_ref().or(self.options.as_ref()))?,
            "Labels" => read(self.labels.as_ref())?, "Attachable" => self.attachable, "IPAM" => given(ipam),
        });
        settings.extend(self.enable_ipv6.or(self.ipv6).map(|it| ("EnableIPv6".into(), it.into())));
        settings.insert("Internal".into(), self.internal.into());
        Ok(settings)
    }

    /// If the engine refuses the new settings, the network is made again with the old.
    fn remake(
        &self,
        engine: &Engine,
        old: Network,
        settings: Map,
        joining: Vec<Container>,
        mut changes: Map,
    ) -> Result<Report> {
        old.remove(engine)?;
        if let Err(why) = create(engine, &self.name, settings) {
            create(engine, &self.name, old.info.as_map().cloned().unwrap_or_default())
                .map_err(|again| format!("{why}. {again}"))?;
            self.join(&old.members, Some(&old), String::new(), Map::new())?;
            return Err(format!("{why}. The old network was put back").into());
        }
        let joining = if self.containers.is_none() && self.reconnect { &old.members } else { &joining };
        let left = names(old.members.iter().filter(|member| !joining.iter().any(|it| it.id() == member.id())));
        changes.extend(given(map! { "recreated" => true, "disconnected" => left }));
        self.join(joining, Some(&old), format!("Network '{}' was replaced with updated config", self.name), changes)
    }

    /// Those that were on the `old` network keep their aliases, and their fixed address if the new one has it.
    fn join(&self, joining: &[Container], old: Option<&Network>, comment: String, mut changes: Map) -> Result<Report> {
        let (mut report, mut joined) = (Report::done(comment, Map::new()), Vec::new());
        for container in joining {
            let mut endpoint = brief(at(&container.info, &["NetworkSettings", "Networks", &self.name]));
            let attempt =
                |endpoint: &Map| connect(&container.engine, &self.name, container.id(), endpoint.clone().into());
            match attempt(&endpoint)
                .or_else(|why| endpoint.shift_remove("IPAMConfig").map_or(Err(why), |_| attempt(&endpoint)))
            {
                Ok(()) => joined.push(container),
                Err(why) => report = Report::failed(format!("{}. {why}", report.comment), Map::new()),
            }
        }
        let was_on = |it: &&Container| old.is_some_and(|old| old.members.iter().any(|member| member.id() == it.id()));
        let (again, anew): (Vec<_>, Vec<_>) = joined.into_iter().partition(was_on);
        changes.extend(given(map! { "reconnected" => names(again), "connected" => names(anew) }));
        Ok(Report { changes, ..report })
    }
}

impl Whole for Absent {
    const NAMES: &[&str] = &["docker_network.absent"];
    const SUMMARY: &str = "Takes all containers off a network, and removes it.";

    fn plan(self, stage: &Stage) -> Result<Plan> {
        let name = &self.name;
        seeing(
            stage,
            format!("Network '{name}' will be removed"),
            |engine| Network::find(engine, name),
            |engine, old, would| {
                let Some(old) = old else { return Ok(Planned::right(format!("Network '{name}' already absent"))) };
                let changes = given(map! { "disconnected" => names(&old.members), "removed" => true });
                let done = Report::done(format!("Removed network '{name}'"), changes);
                change(would, Map::new(), move |_| old.remove(&engine).map(|()| done))
            },
        )
    }
}

impl Network {
    fn find(engine: &Engine, name: &str) -> Result<Option<Self>> {
        let Some(info) = engine.get(&["networks", name])?.find()?.filter(|it| text(it, &["Name"]) == name) else {
            return Ok(None);
        };
        let all = engine.get(&["containers", "json"])?.query("all", Some(true)).send()?;
        let own =
            all.as_list().into_iter().flatten().filter(|it| at(it, &["NetworkSettings", "Networks", name]).is_truthy());
        let members =
            own.filter_map(|it| Container::find(engine, text(it, &["Id"])).transpose()).collect::<Result<_>>()?;
        Ok(Some(Self { info, members }))
    }

    fn differences(&self, settings: &Map) -> Map {
        let both = settings.iter().map(|(key, new)| (key, at(&self.info, &[&key.py_str()]), new));
        both.filter(|(_, old, new)| !covers(old, new))
            .map(|(key, old, new)| (key.clone(), map! { "old" => old.clone(), "new" => new.clone() }.into()))
            .collect()
    }

    fn remove(&self, engine: &Engine) -> Result<()> {
        let name = text(&self.info, &["Name"]);
        if ["bridge", "host", "none", "podman"].contains(&name) {
            return Err(format!("The network '{name}' is the engine's own, and cannot be removed").into());
        }
        self.members.iter().try_for_each(|member| disconnect(engine, name, member.id()))?;
        engine.delete(&["networks", name])?.bytes().map(drop)
    }
}

fn create(engine: &Engine, name: &str, mut settings: Map) -> Result<()> {
    settings.extend(map! { "Name" => name, "CheckDuplicate" => true });
    let made = engine.post(&["networks", "create"])?.body(settings).send();
    made.map(drop).map_err(|why| format!("Failed to create network '{name}': {why}").into())
}

fn pool(settings: Value) -> Reading<Map> {
    let field = |(key, value): (String, Value)| match &*key {
        "subnet" => Ok(("Subnet".into(), value)),
        "gateway" => Ok(("Gateway".into(), value)),
        "iprange" => Ok(("IPRange".into(), value)),
        "aux_addresses" => Ok(("AuxiliaryAddresses".into(), mapping(value)?)),
        _ => Err(format!("holds '{key}', which no pool has")),
    };
    entries(settings, '=')?.into_iter().map(field).collect::<Reading<_>>().map(given)
}

fn given(mut fields: Map) -> Map {
    fields.retain(|_, value| value.is_truthy());
    fields
}

fn names<'a>(containers: impl IntoIterator<Item = &'a Container>) -> Value {
    containers.into_iter().map(Container::name).collect()
}
