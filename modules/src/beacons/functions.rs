//! `beacons.*`: changes to a running minion's beacons.

use std::path::{Path, PathBuf};

use sylvite_common::beacon::{Config, Order, entries};
use sylvite_common::capability::{Beacons, Capabilities, Host};
use sylvite_common::function::{Error, Function, Result, Unsupported};
use sylvite_common::{Map, Value, files, functions, map, yaml};
use sylvite_macros::{FromArgs, function};

use crate::host::blocking;

pub const FUNCTIONS: &[Function] =
    functions![list, list_available, add, modify, delete, save, enable, disable, enable_beacon, disable_beacon, reset];

/// The beacons of a minion, by where they come from.
pub struct Known {
    pub own: Map,
    pub pillar: Map,
}

#[derive(FromArgs)]
struct Options {
    /// Say what would change, and change nothing.
    #[default(false)]
    test: bool,
    _timeout: Unsupported,
}

impl Known {
    pub async fn of(beacons: &dyn Beacons) -> Result<Self> {
        let all = beacons.ask(Order::List).await?;
        let [own, pillar] =
            ["own", "pillar"].map(|key| all.get(key).and_then(Value::as_map).cloned().unwrap_or_default());
        Ok(Self { own, pillar })
    }

    pub fn get(&self, name: &str) -> Option<&Value> {
        self.pillar.get(name).or(self.own.get(name)).filter(|_| name != "enabled")
    }

    /// The refusal to change one that the pillar has.
    pub fn fixed(&self, verb: &str, name: &str) -> Option<String> {
        self.pillar.contains_key(name).then(|| format!("Cannot {verb} beacon item {name}, it is configured in pillar."))
    }
}

/// Lists the beacons that are configured, as YAML or as data.
#[function("beacons.list", example = "salt '*' beacons.list", read_only)]
async fn list(
    beacons: &dyn Beacons,
    #[default(true)] return_yaml: bool,
    #[default(true)] include_pillar: bool,
    /// Those of the config, and those that were added since the start.
    #[default(true)]
    include_opts: bool,
) -> Result<Value> {
    let Known { mut own, mut pillar } = Known::of(beacons).await?;
    own.retain(|_, _| include_opts);
    pillar.retain(|name, _| include_pillar && !(name.as_str() == Some("enabled") && own.contains_key(name)));
    own.extend(pillar);
    Ok(shown(own.into(), return_yaml))
}

/// Lists the kinds of beacon that the minion has.
#[function("beacons.list_available", example = "salt '*' beacons.list_available", read_only)]
async fn list_available(beacons: &dyn Beacons, #[default(true)] return_yaml: bool) -> Result<Value> {
    Ok(shown(beacons.ask(Order::Available).await?, return_yaml))
}

/// Starts a beacon. It is watching when this returns, and lasts until the minion stops, unless it is saved.
#[function("beacons.add", example = "salt '*' beacons.add ps \"[{processes: {nginx: stopped}}]\"")]
async fn add(beacons: &dyn Beacons, name: String, beacon_data: Value, #[flatten] options: Options) -> Result<Map> {
    if Known::of(beacons).await?.get(&name).is_some() {
        return Ok(said(true, format!("Beacon {name} is already configured.")));
    }
    if let Some(why) = refusal(beacons, &name, &beacon_data, "adding").await? {
        return Ok(said(false, why));
    }
    let comments = [format!("Beacon: {name} would be added."), format!("Added beacon: {name}.")];
    options.carry_out(beacons, set(name, beacon_data), comments).await
}

/// Gives a beacon another config.
#[function("beacons.modify", example = "salt '*' beacons.modify ps \"[{processes: {nginx: running}}]\"")]
async fn modify(beacons: &dyn Beacons, name: String, beacon_data: Value, #[flatten] options: Options) -> Result<Map> {
    let known = Known::of(beacons).await?;
    let Some(old) = known.get(&name) else { return Ok(said(true, format!("Beacon {name} is not configured."))) };
    if *old == beacon_data {
        return Ok(said(true, format!("Job {name} in correct state")));
    }
    if let Some(why) = refusal(beacons, &name, &beacon_data, "modifying").await?.or(known.fixed("modify", &name)) {
        return Ok(said(false, why));
    }
    let changes = changes(old, &beacon_data);
    let comments = [format!("Beacon: {name} would be modified."), format!("Modified beacon: {name}.")];
    let mut reply = options.carry_out(beacons, set(name, beacon_data), comments).await?;
    reply.extend((!options.test).then(|| ("changes".into(), changes.into())));
    Ok(reply)
}

/// Ends a beacon and forgets it.
#[function("beacons.delete", example = "salt '*' beacons.delete ps")]
async fn delete(beacons: &dyn Beacons, name: String, #[flatten] options: Options) -> Result<Map> {
    if let Some(why) = Known::of(beacons).await?.fixed("delete", &name) {
        return Ok(said(false, why));
    }
    let comments = [format!("Beacon: {name} would be deleted."), format!("Deleted beacon: {name}.")];
    options.carry_out(beacons, Order::Set { name, config: Value::Null }, comments).await
}

/// Writes the beacons that are not the pillar's to `minion.d/beacons.conf`.
#[function("beacons.save", example = "salt '*' beacons.save")]
async fn save(place: &dyn Capabilities, host: &dyn Host, beacons: &dyn Beacons) -> Result<Map> {
    if place.grains().is_some_and(|it| it.current().contains_key("proxy_id")) {
        return Err(Error::new("A device has no config file of its own. Put its beacons in its pillar."));
    }
    Ok(said(true, format!("Beacons saved to {}.", write(host, beacons).await?)))
}

/// Lets the beacons run.
#[function("beacons.enable", example = "salt '*' beacons.enable")]
async fn enable(beacons: &dyn Beacons, #[flatten] options: Options) -> Result<Map> {
    let comments = ["Beacons would be enabled.", "Enabled beacons on minion."].map(String::from);
    options.carry_out(beacons, set("enabled".into(), true.into()), comments).await
}

/// Stops all beacons, also the pillar's.
#[function("beacons.disable", example = "salt '*' beacons.disable")]
async fn disable(beacons: &dyn Beacons, #[flatten] options: Options) -> Result<Map> {
    let comments = ["Beacons would be disabled.", "Disabled beacons on minion."].map(String::from);
    options.carry_out(beacons, set("enabled".into(), false.into()), comments).await
}

/// Lets one beacon run.
#[function("beacons.enable_beacon", example = "salt '*' beacons.enable_beacon ps")]
async fn enable_beacon(beacons: &dyn Beacons, name: String, #[flatten] options: Options) -> Result<Map> {
    options.switch(beacons, name, true).await
}

/// Stops one beacon, and keeps its config.
#[function("beacons.disable_beacon", example = "salt '*' beacons.disable_beacon ps")]
async fn disable_beacon(beacons: &dyn Beacons, name: String, #[flatten] options: Options) -> Result<Map> {
    options.switch(beacons, name, false).await
}

/// Ends and forgets all beacons but the pillar's.
#[function("beacons.reset", example = "salt '*' beacons.reset")]
async fn reset(beacons: &dyn Beacons, #[flatten] options: Options) -> Result<Map> {
    let comments = ["Beacons would be reset.", "Beacon configuration reset."].map(String::from);
    options.carry_out(beacons, Order::Reset, comments).await
}

impl Options {
    async fn carry_out(&self, beacons: &dyn Beacons, order: Order, [would, did]: [String; 2]) -> Result<Map> {
        if !self.test {
            beacons.ask(order).await?;
        }
        Ok(said(true, if self.test { would } else { did }))
    }

    async fn switch(&self, beacons: &dyn Beacons, name: String, is_on: bool) -> Result<Map> {
        let (known, (verb, did)) =
            (Known::of(beacons).await?, if is_on { ("enable", "Enabled") } else { ("disable", "Disabled") });
        match (known.get(&name), known.fixed(verb, &name)) {
            (None, _) => Ok(said(false, format!("Beacon {name} is not currently configured."))),
            (_, Some(why)) => Ok(said(false, why)),
            (Some(old), None) => {
                let comments = [format!("Beacon {name} would be {verb}d."), format!("{did} beacon {name} on minion.")];
                self.carry_out(beacons, set(name, switched(old, is_on)), comments).await
            }
        }
    }
}

pub fn set(name: String, config: Value) -> Order {
    Order::Set { name, config: if config == Value::Null { Value::List(Vec::new()) } else { config } }
}

/// Why a config cannot be taken.
pub async fn refusal(beacons: &dyn Beacons, name: &str, config: &Value, verb: &str) -> Result<Option<String>> {
    let why = match name {
        "enabled" => "`enabled` is the switch of all beacons, and cannot name one".into(),
        _ => beacons.ask(Order::Check { name: name.into(), config: config.clone() }).await?,
    };
    let Some(why) = why.as_str() else { return Ok(None) };
    let (kind, all) = (Config::new(name, config).map(|it| it.kind), beacons.ask(Order::Available).await?);
    Ok(Some(match kind.ok().filter(|kind| !all.as_list().is_some_and(|all| all.contains(&kind.into()))) {
        Some(kind) => format!("Beacon \"{kind}\" is not available."),
        None => format!("Beacon {name} configuration invalid, not {verb}.\n{why}"),
    }))
}

/// Returns the file's path.
pub async fn write(host: &dyn Host, beacons: &dyn Beacons) -> Result<String> {
    let (own, path) = (Known::of(beacons).await?.own, file_of(host)?);
    let text =
        if own.is_empty() { String::new() } else { yaml::dump(&Value::from(map! { "beacons" => own }).exposed()) };
    blocking(move || {
        let cannot = |why| format!("Unable to write to beacons file at {}: {why}", path.display());
        std::fs::create_dir_all(path.with_file_name("")).map_err(cannot)?;
        files::replace(&path, text.as_bytes(), 0o600).map_err(|why| cannot(why.cause))?;
        Ok(path.display().to_string())
    })
    .await
}

pub fn file_of(host: &dyn Host) -> Result<PathBuf> {
    let option = |name: &str| host.opts().get(name).map(Value::py_str);
    let pattern = option("default_include").unwrap_or_else(|| "minion.d/*.conf".into());
    Ok(Path::new(&option("config_dir").ok_or("There is no config folder")?)
        .join(pattern)
        .with_file_name("beacons.conf"))
}

/// The config, in the form that it has, with its `enabled` set.
pub fn switched(config: &Value, is_on: bool) -> Value {
    let mut config = if *config == Value::Null { Value::List(Vec::new()) } else { config.clone() };
    match &mut config {
        Value::Map(map) => _ = map.insert("enabled".into(), is_on.into()),
        Value::List(parts) => match parts.iter_mut().rfind(|it| it.get("enabled").is_some()) {
            Some(part) => *part = switched(part, is_on),
            None => parts.push(map! { "enabled" => is_on }.into()),
        },
        _ => {}
    }
    config
}

pub fn changes(old: &Value, new: &Value) -> Map {
    let lines = |config: &Value| -> String {
        let line = |(key, it): (Value, Value)| format!("{}:{}\n", key.py_str(), it.py_str());
        entries(&config.masked()).unwrap_or_default().into_iter().map(line).collect()
    };
    map! { "diff" => crate::file::diff::unified(&lines(old), &lines(new)) }
}

fn shown(beacons: Value, as_yaml: bool) -> Value {
    if as_yaml { yaml::dump(&Value::from(map! { "beacons" => beacons }).masked()).into() } else { beacons }
}

fn said(result: bool, comment: String) -> Map {
    map! { "comment" => comment, "result" => result }
}
