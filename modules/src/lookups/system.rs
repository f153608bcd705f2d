//! Single facts that formulas branch on.

use std::path::Path;

use jiff::ZonedDateTime;
use sylvite_common::capability::{Capabilities, Command, End, Functions, Grains, Host, Program};
use sylvite_common::function::{Error, Rest, Result, require};
use sylvite_common::job::Call;
use sylvite_common::target::Target;
use sylvite_common::{Map, Value};
use sylvite_jinja::format_time;
use sylvite_macros::function;

use super::blocking;

/// Returns the installed version of a package, or "" if there is none. For several, it returns a map.
#[function("pkg.version", example = "salt '*' pkg.version nginx", read_only)]
pub async fn package_version(host: &dyn Host, grains: &dyn Grains, names: Rest<String>) -> Result<Value> {
    let query: &[&str] = match grains.current().get("os_family").and_then(Value::as_str) {
        Some("Debian") => &["dpkg-query", "--show", "--showformat", "${db:Status-Status} ${Version}\n"],
        Some("RedHat" | "Suse") => {
            &["rpm", "--query", "--queryformat", "installed %|EPOCH?{%{EPOCH}:}|%{VERSION}-%{RELEASE}\n"]
        }
        _ => return Err(Error::new("Only the packages of dpkg and rpm can be looked up")),
    };
    let mut versions = Map::new();
    for name in &names.0 {
        let words = query.iter().copied().chain(["--", name]).map(String::from).collect();
        let command = Command { program: Program::Words(words), c_locale: true, ..Command::default() };
        let finished = host.run(command, None).await?;
        if !matches!(finished.end, End::Exited(0 | 1)) {
            return Err(format!("{} failed: {}", query[0], String::from_utf8_lossy(&finished.stderr).trim()).into());
        }
        let text = String::from_utf8_lossy(&finished.stdout);
        let installed: Vec<_> = text.lines().filter_map(|line| line.strip_prefix("installed ")).collect();
        versions.insert(name.into(), installed.join(",").into());
    }
    Ok(if versions.len() > 1 { versions.into() } else { versions.pop().map_or("".into(), |(_, version)| version) })
}

/// Returns -1, 0 or 1 as the first version is older than the second, the same or newer. It asks dpkg.
#[function("pkg.version_cmp", example = "salt '*' pkg.version_cmp 1.2-1 1.10-1", read_only)]
pub async fn compare_versions(
    host: &dyn Host,
    pkg1: String,
    pkg2: String,
    #[default(false)] ignore_epoch: bool,
) -> Result<Option<i32>> {
    let compared = |version: &'_ str| {
        version.split_once(':').filter(|_| ignore_epoch).map_or(version, |(_, rest)| rest).to_owned()
    };
    for (relation, order) in [("lt", -1), ("eq", 0), ("gt", 1)] {
        let words =
            ["dpkg", "--compare-versions", "--", &compared(&pkg1), relation, &compared(&pkg2)].map(String::from);
        if host.run(Command { program: Program::Words(words.into()), ..Command::default() }, None).await?.end
            == End::Exited(0)
        {
            return Ok(Some(order));
        }
    }
    Ok(None)
}

/// Returns what an alternative points to, or False if there is no such alternative.
#[function("alternatives.show_current", example = "salt '*' alternatives.show_current editor", read_only)]
pub async fn alternative(_host: &dyn Host, name: String) -> Result<Value> {
    let target = blocking(move || Path::new("/etc/alternatives").join(name).read_link()).await?;
    Ok(target.map_or(false.into(), |path| path.display().to_string().into()))
}

/// Returns a variable of the minion's environment, or `default`.
#[function("environ.get", example = "salt '*' environ.get PATH", read_only)]
pub fn environment(_host: &dyn Host, key: String, #[default("")] default: Value) -> Value {
    std::env::var_os(key).map_or(default, |value| value.display().to_string().into())
}

/// Returns the local time, in a format of `strftime`.
#[function("status.time", example = "salt '*' status.time %s", read_only)]
pub fn time(#[default("%A, %d. %B %Y %I:%M%p")] format: String) -> Result<String> {
    Ok(format_time(&ZonedDateTime::now(), &format)?)
}

/// Returns the serial number of a DNS zone, which is kept in a grain and starts each day at `YYYYMMDD01`.
#[function("dnsutil.serial", example = "salt '*' dnsutil.serial example.com update=True")]
pub async fn zone_serial(
    place: &dyn Capabilities,
    #[default("")] zone: String,
    /// Raise it first.
    #[default(false)]
    update: bool,
) -> Result<Value> {
    let key = if zone.is_empty() { "dnsserial".into() } else { format!("dnsserial_{zone}") };
    let stored = require::<dyn Grains>(place)?.current().get(key.as_str()).filter(|it| it.is_truthy()).cloned();
    let first = format_time(&ZonedDateTime::now(), "%Y%m%d01")?;
    if !update {
        return Ok(stored.unwrap_or(first.into()));
    }
    let next =
        stored.map(|it| it.py_str()).filter(|it| *it >= first).and_then(|it| it.parse::<u64>().ok()?.checked_add(1));
    let serial = Value::from(next.map_or(first, |it| it.to_string()));
    let call = Call { args: vec![key.into(), serial.clone()], ..Call::new("grains.setval") };
    require::<dyn Functions>(place)?.try_call(place, &call).await.map(|_| serial)
}

/// Returns what minions have sent to the mine. Without a master that is nothing, and with one it is not supported.
#[function("mine.get", example = "salt-call --local mine.get '*' network.ip_addrs", read_only)]
pub fn mine(
    host: &dyn Host,
    tgt: Value,
    _fun: Value,
    #[default("glob")] tgt_type: String,
    #[default(false)] _exclude_minion: bool,
) -> Result<Map> {
    Target::of_type(&tgt_type, &tgt).ok_or_else(|| Error::Invocation(format!("There is no matcher '{tgt_type}'")))?;
    let is_alone = host.opts().get("file_client").and_then(Value::as_str) == Some("local");
    is_alone.then(Map::new).ok_or_else(|| Error::new("The mine of a master is not supported by Sylvite"))
}
