//! What a container is to be, and how one that exists differs from that.

use std::collections::BTreeMap;

use sylvite_common::config::HashType;
use sylvite_common::function::Result;
use sylvite_common::value::MASK;
use sylvite_common::{Map, Value, map};

use super::engine::{at, covers, json, text};
use super::values::{self, Reading, entries, joined, list, mapping, plain, set, words};

/// It holds a hash of each field that was given. Engines respell some fields, drop some and fill in others, so what they
/// report does not tell what a container was asked to be.
const LABEL: &str = "sylvite.definition";

/// The names of an argument, its field in the API, and how it is read. A field with `/` is within `HostConfig`.
const FIELDS: &[(&str, &str, Reader)] = &[
    ("auto_remove rm", "/AutoRemove", plain::<bool>),
    ("binds", "/Binds", values::binds),
    ("blkio_weight", "/BlkioWeight", plain::<u32>),
    ("cap_add", "/CapAdd", list),
    ("cap_drop", "/CapDrop", list),
    ("cgroup_parent", "/CgroupParent", plain::<String>),
    ("command cmd", "Cmd", words),
    ("cpu_period", "/CpuPeriod", plain::<i64>),
    ("cpu_quota", "/CpuQuota", plain::<i64>),
    ("cpu_shares", "/CpuShares", plain::<i64>),
    ("cpuset_cpus cpuset", "/CpusetCpus", plain::<String>),
    ("cpuset_mems", "/CpusetMems", plain::<String>),
    ("devices", "/Devices", values::devices),
    ("dns", "/Dns", list),
    ("dns_opt dns_option", "/DnsOptions", list),
    ("dns_search", "/DnsSearch", list),
    ("domainname", "Domainname", plain::<String>),
    ("entrypoint", "Entrypoint", words),
    ("environment env", "Env", joined::<'='>),
    ("extra_hosts", "/ExtraHosts", joined::<':'>),
    ("group_add", "/GroupAdd", list),
    ("healthcheck", "Healthcheck", values::healthcheck),
    ("hostname", "Hostname", plain::<String>),
    ("init", "/Init", plain::<bool>),
    ("ipc_mode ipc", "/IpcMode", plain::<String>),
    ("labels label", "Labels", mapping),
    ("links", "/Links", values::links),
    ("log_config", "/LogConfig", plain::<Map>),
    ("mac_address", "MacAddress", plain::<String>),
    ("mem_limit memory", "/Memory", values::bytes),
    ("mem_reservation", "/MemoryReservation", values::bytes),
    ("mem_swappiness", "/MemorySwappiness", plain::<i64>),
    ("memswap_limit memory_swap", "/MemorySwap", values::bytes),
    ("nano_cpus", "/NanoCpus", plain::<i64>),
    ("network_disabled", "NetworkDisabled", plain::<bool>),
    ("network_mode", "/NetworkMode", plain::<String>),
    ("oom_kill_disable", "/OomKillDisable", plain::<bool>),
    ("oom_score_adj", "/OomScoreAdj", plain::<i64>),
    ("pid_mode", "/PidMode", plain::<String>),
    ("pids_limit", "/PidsLimit", plain::<i64>),
    ("port_bindings publish", "/PortBindings", values::port_bindings),
    ("ports expose", "ExposedPorts", values::ports),
    ("privileged", "/Privileged", plain::<bool>),
    ("publish_all_ports publish_all", "/PublishAllPorts", plain::<bool>),
    ("read_only", "/ReadonlyRootfs", plain::<bool>),
    ("restart_policy restart", "/RestartPolicy", values::restart_policy),
    ("runtime", "/Runtime", plain::<String>),
    ("security_opt security_opts", "/SecurityOpt", list),
    ("shm_size", "/ShmSize", values::bytes),
    ("stdin_open interactive", "OpenStdin", plain::<bool>),
    ("stop_signal", "StopSignal", plain::<String>),
    ("stop_timeout", "StopTimeout", plain::<u32>),
    ("storage_opt", "/StorageOpt", mapping),
    ("sysctls sysctl", "/Sysctls", mapping),
    ("tmpfs", "/Tmpfs", values::tmpfs),
    ("tty", "Tty", plain::<bool>),
    ("ulimits ulimit", "/Ulimits", values::ulimits),
    ("user", "User", plain::<String>),
    ("userns_mode user_ns_mode", "/UsernsMode", plain::<String>),
    ("volume_driver", "/VolumeDriver", plain::<String>),
    ("volumes volume", "Volumes", set),
    ("volumes_from", "/VolumesFrom", list),
    ("working_dir workdir", "WorkingDir", plain::<String>),
];

/// These are empty, or else as in the image, unless somebody asks for them.
const WITHOUT_DEFAULT: [&str; 8] =
    ["/Binds", "/CapAdd", "/Devices", "/PortBindings", "/Privileged", "Cmd", "Entrypoint", "User"];

type Reader = fn(Value) -> Reading;

/// The fields that were given.
pub struct Definition(BTreeMap<&'static str, Value>);

impl Definition {
    pub fn read(arguments: Map) -> Result<Self> {
        let (mut arguments, mut fields) =
            (Value::from(arguments).exposed().into_map().unwrap_or_default(), BTreeMap::new());
        // Nothing stays attached to a container.
        arguments.retain(|name, value| *value != Value::Null && name.as_str() != Some("detach"));
        let (driver, options) = (arguments.shift_remove("log_driver"), arguments.shift_remove("log_opt"));
        if driver.is_some() || options.is_some() {
            let options = mapping(options.unwrap_or_default()).map_err(|why| format!("Argument 'log_opt' {why}"))?;
            fields.insert("/LogConfig", map! { "Type" => driver.unwrap_or("".into()), "Config" => options }.into());
        }
        for (name, value) in arguments.into_iter().map(|(name, value)| (name.py_str(), value)) {
            let known = FIELDS.iter().find(|(names, ..)| names.split(' ').any(|it| it == name));
            let (names, field, read) =
                known.ok_or_else(|| format!("Argument '{name}' of a container is not supported by Sylvite"))?;
            if fields.insert(*field, read(value).map_err(|why| format!("Argument '{name}' {why}"))?).is_some() {
                return Err(format!("`{names}` name one setting, which is given twice").into());
            }
        }
        fields.retain(|field, value| value.is_truthy() || value.as_int().is_some() || *field == "Entrypoint");
        Ok(Self(fields))
    }

    /// What creates the container. Its name keeps the label from being believed in an image that is made of it.
    pub fn body(&self, name: &str, image: &str) -> Map {
        let (mut body, mut host) = (map! { "Image" => image }, Map::new());
        for (field, value) in &self.0 {
            if field.starts_with('/') { &mut host } else { &mut body }
                .insert(field.trim_start_matches('/').into(), value.clone());
        }
        let published = host.get("PortBindings").and_then(Value::as_map).into_iter().flatten();
        let exposed: Map = published.map(|(port, _)| (port.clone(), Map::new().into())).collect();
        let hashes: Map = self.0.iter().map(|(field, value)| ((*field).into(), hash(value).into())).collect();
        let label = json(&map! { "name" => name, "fields" => hashes }.into());
        sylvite_common::value::merge(
            &mut body,
            map! { "ExposedPorts" => exposed, "Labels" => map! { LABEL => label }, "HostConfig" => host },
        );
        body
    }

    /// As Salt's `changes` have them: by section and field, `old` and `new`.
    pub fn differences(&self, name: &str, container: &Value, image: &Value) -> Map {
        let label: Option<Value> = serde_json::from_str(text(container, &["Config", "Labels", LABEL])).ok();
        let label = label.filter(|it| text(it, &["name"]) == name);
        let mut differences = Map::new();
        for (_, field, _) in FIELDS {
            let (section, key) = field.strip_prefix('/').map_or(("Config", *field), |key| ("HostConfig", key));
            let (old, new) = (at(container, &[section, key]), self.0.get(field));
            let is_same = match (&label, new) {
                // This is the one that people change by `docker update`.
                (_, Some(new)) if key == "RestartPolicy" => is_reported(key, old, new),
                (Some(label), _) => at(label, &["fields", field]).as_str() == new.map(hash).as_deref(),
                (None, Some(new)) => is_reported(key, old, new),
                (None, None) => {
                    !WITHOUT_DEFAULT.contains(field) || !old.is_truthy() || old == at(image, &[section, key])
                }
            };
            if !is_same {
                let both = map! { "old" => shown(key, old), "new" => new.map(|it| shown(key, it)) };
                sylvite_common::value::merge(&mut differences, map! { section => map! { key => both } });
            }
        }
        differences
    }
}

/// For a container that Sylvite did not make.
fn is_reported(key: &str, found: &Value, wanted: &Value) -> bool {
    let all = |value: &Value| value.as_list().unwrap_or_default().to_vec();
    match key {
        "Cmd" | "Entrypoint" => all(found) == all(wanted),
        "Env" => all(wanted).iter().all(|it| all(found).contains(it)),
        // They are listed as `/NAME:/OWN/ALIAS`.
        "Links" => {
            let short = |link: &Value| {
                link.py_str().split(':').filter_map(|it| it.rsplit('/').next()).collect::<Vec<_>>().join(":")
            };
            covers(&all(found).iter().map(short).collect(), wanted)
        }
        "PortBindings" => covers(found, wanted) && covers(wanted, found),
        "RestartPolicy" if text(wanted, &["Name"]) == "no" => ["", "no"].contains(&text(found, &["Name"])),
        _ => covers(found, wanted),
    }
}

/// The environment is where a container gets its passwords.
fn shown(key: &str, value: &Value) -> Value {
    match key {
        "Env" => {
            entries(value.clone(), '=').unwrap_or_default().iter().map(|(name, _)| format!("{name}={MASK}")).collect()
        }
        _ => value.clone(),
    }
}

fn hash(value: &Value) -> String {
    sylvite_files::digest(HashType::Sha256, json(value).as_bytes()).map(|it| it.hex()[..16].into()).unwrap_or_default()
}
