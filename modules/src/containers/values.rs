//! The forms in which Salt's users write a container's settings, as the API wants them.

use sylvite_common::function::FromArg;
use sylvite_common::{Map, Value, map};

use crate::shell_words;

/// The error continues the sentence "Argument 'name' ...".
pub type Reading<T = Value> = Result<T, String>;

pub fn plain<T: FromArg + Into<Value>>(value: Value) -> Reading {
    T::from_arg(value).map(Into::into)
}

/// A list, or text with commas between.
pub fn items(value: Value) -> Vec<Value> {
    match value {
        Value::Null => Vec::new(),
        Value::Str(text) => text.split(',').map(str::trim).filter(|it| !it.is_empty()).map(Value::from).collect(),
        Value::List(items) => items,
        item => vec![item],
    }
}

pub fn texts(value: Value) -> Reading<Vec<String>> {
    items(value).into_iter().map(String::from_arg).collect()
}

pub fn list(value: Value) -> Reading {
    texts(value).map(Value::from)
}

/// The keys of a map, which is how the API has a set.
pub fn set(value: Value) -> Reading {
    Ok(texts(value)?.into_iter().map(|key| (key.into(), Map::new().into())).collect::<Map>().into())
}

pub fn words(value: Value) -> Reading {
    match value {
        Value::Str(line) => shell_words::split(&line).map(Value::from).map_err(|why| format!("is wrong: {why}")),
        words => plain::<Vec<String>>(words),
    }
}

/// From a map, or from a list of maps and of texts such as `KEY=VALUE`. A key alone has the value None.
pub fn entries(value: Value, separator: char) -> Reading<Vec<(String, Value)>> {
    let mut all = Vec::new();
    for item in items(value) {
        match item {
            Value::Map(map) => all.extend(map.into_iter().map(|(key, value)| (key.py_str(), value))),
            item => {
                let text = String::from_arg(item).map_err(|_| "must be a map, or a list of maps and texts")?;
                all.push(
                    text.split_once(separator).map_or((text.clone(), Value::Null), |(key, it)| (key.into(), it.into())),
                );
            }
        }
    }
    Ok(all)
}

fn pairs(value: Value, separator: char) -> Reading<impl Iterator<Item = (String, String)>> {
    Ok(entries(value, separator)?
        .into_iter()
        .map(|(key, it)| (key, if it == Value::Null { String::new() } else { it.py_str() })))
}

pub fn mapping(value: Value) -> Reading {
    Ok(pairs(value, '=')?.map(|(key, value)| (key.into(), value.into())).collect::<Map>().into())
}

/// In order of name, since their order means nothing.
pub fn joined<const SEPARATOR: char>(value: Value) -> Reading {
    let sorted: std::collections::BTreeMap<_, _> = pairs(value, SEPARATOR)?.collect();
    Ok(sorted.iter().map(|(key, value)| format!("{key}{SEPARATOR}{value}")).collect())
}

pub fn tmpfs(value: Value) -> Reading {
    Ok(pairs(value, ':')?.map(|(path, options)| (path.into(), options.into())).collect::<Map>().into())
}

pub fn links(value: Value) -> Reading {
    Ok(pairs(value, ':')?
        .map(|(name, alias)| format!("{name}:{}", if alias.is_empty() { &name } else { &alias }))
        .collect())
}

/// As in `512m`.
pub fn bytes(value: Value) -> Reading {
    let text = String::from_arg(value)?.to_ascii_lowercase();
    let (digits, unit) = text.split_at(text.find(|it: char| it.is_ascii_alphabetic()).unwrap_or(text.len()));
    let power = ["", "k", "m", "g", "t"].iter().position(|it| *it == unit.trim_end_matches('b'));
    let size =
        digits.trim().parse::<f64>().ok().zip(power).map(|(count, power)| (count * 1024_f64.powi(power as i32)) as i64);
    size.map(Value::from).ok_or(format!("must be a size such as 512m, not '{text}'"))
}

/// As in `on-failure:5`.
pub fn restart_policy(value: Value) -> Reading {
    let text = match value {
        Value::Map(_) => return Ok(value),
        // YAML makes this of `no`.
        Value::Bool(false) => "no".into(),
        value => String::from_arg(value)?,
    };
    let (name, count) = text.split_once(':').unwrap_or((&text, "0"));
    Ok(map! { "Name" => name, "MaximumRetryCount" => u32::from_arg(count.into())? }.into())
}

/// Each is `HOST:CONTAINER[:MODE]`, or a map from the host's path to `bind` and `mode`.
pub fn binds(value: Value) -> Reading {
    let Value::Map(map) = value else { return list(value) };
    let bind = |(host, target): (Value, Value)| {
        let mode = target
            .get("mode")
            .map_or(if target.get("ro").is_some_and(Value::is_truthy) { "ro" } else { "rw" }.into(), Value::py_str);
        Ok(format!("{}:{}:{mode}", host.py_str(), String::from_arg(target.get("bind").unwrap_or(&target).clone())?))
    };
    map.into_iter().map(bind).collect()
}

/// Each is `HOST[:CONTAINER[:PERMISSIONS]]`.
pub fn devices(value: Value) -> Reading {
    let device = |text: &String| {
        let mut parts = text.split(':');
        let host = parts.next().unwrap_or_default();
        let (inside, permissions) = (parts.next().unwrap_or(host), parts.next().unwrap_or("rwm"));
        map! { "PathOnHost" => host, "PathInContainer" => inside, "CgroupPermissions" => permissions }
    };
    Ok(texts(value)?.iter().map(device).collect())
}

/// Each is `NAME=SOFT[:HARD]`.
pub fn ulimits(value: Value) -> Reading {
    let limit = |item: Value| {
        let Some((name, limits)) = item.as_str().and_then(|it| it.split_once('=')) else { return Map::from_arg(item) };
        let (soft, hard) = limits.split_once(':').unwrap_or((limits, limits));
        Ok(map! { "Name" => name, "Soft" => i64::from_arg(soft.into())?, "Hard" => i64::from_arg(hard.into())? })
    };
    items(value).into_iter().map(limit).collect()
}

/// Its keys may be the API's, or in lower case. Its times are in nanoseconds.
pub fn healthcheck(value: Value) -> Reading {
    let names = ["Test", "Interval", "Timeout", "Retries", "StartPeriod"];
    let field = |(key, value): (String, Value)| {
        let name = names
            .into_iter()
            .find(|it| it.eq_ignore_ascii_case(&key.replace('_', "")))
            .ok_or(format!("has no '{key}'"))?;
        Ok((
            name.into(),
            if name == "Test" && value.as_str().is_some() { vec!["CMD-SHELL".into(), value].into() } else { value },
        ))
    };
    entries(value, '=')?.into_iter().map(field).collect::<Reading<Map>>().map(Value::from)
}

/// Each is a port or a range, perhaps with `/udp`.
pub fn ports(value: Value) -> Reading {
    set(texts(value)?.iter().map(|it| inner_ports(it)).collect::<Reading<Vec<_>>>()?.concat().into())
}

/// Each is `[[ADDRESS:]HOST:]CONTAINER`, or a map from the container's port to the host's.
pub fn port_bindings(value: Value) -> Reading {
    let outside = |host: &Value| {
        host.as_list().map_or(host.py_str(), |it| it.iter().map(Value::py_str).collect::<Vec<_>>().join(":"))
    };
    let written = match value {
        Value::Map(map) => map
            .iter()
            .map(|(port, host)| {
                format!("{}:{}", if host.is_truthy() { outside(host) } else { String::new() }, port.py_str())
            })
            .collect(),
        value => texts(value)?,
    };
    let mut bound = std::collections::BTreeMap::<String, Vec<Map>>::new();
    for text in &written {
        let mut parts = text.rsplitn(3, ':');
        let [inner, outer, address] = [(); 3].map(|()| parts.next().unwrap_or_default());
        let inner = inner_ports(inner)?;
        let outer = if outer.is_empty() {
            vec![String::new(); inner.len()]
        } else {
            range(outer)?.map(|it| it.to_string()).collect()
        };
        if outer.len() != inner.len() {
            return Err(format!("has ranges of different lengths in '{text}'"));
        }
        for (inner, outer) in inner.into_iter().zip(outer) {
            bound
                .entry(inner)
                .or_default()
                .push(map! { "HostIp" => address.trim_matches(['[', ']']), "HostPort" => outer });
        }
    }
    Ok(bound.into_iter().map(|(port, hosts)| (port.into(), hosts.into())).collect::<Map>().into())
}

fn inner_ports(text: &str) -> Reading<Vec<String>> {
    let (ports, protocol) = text.split_once('/').unwrap_or((text, "tcp"));
    Ok(range(ports)?.map(|port| format!("{port}/{}", protocol.to_ascii_lowercase())).collect())
}

fn range(text: &str) -> Reading<std::ops::RangeInclusive<u16>> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    let range = first.parse().ok().zip(last.parse().ok()).map(|(first, last)| first..=last).filter(|it| !it.is_empty());
    range.ok_or(format!("holds '{text}', which is no port. YAML reads 2222:22 as a number unless it is quoted"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_the_forms_that_trees_use() {
        let load = |text| sylvite_common::yaml::load(text).unwrap();
        let check = |read: fn(Value) -> Reading, text, expected| {
            assert_eq!(read(load(text)).ok(), Some(load(expected)).filter(Value::is_truthy), "{text}")
        };
        check(
            port_bindings,
            "['[::1]:1-2:5-6/udp', 80]",
            "{5/udp: [{HostIp: '::1', HostPort: '1'}], 6/udp: [{HostIp: '::1', HostPort: '2'}], 80/tcp: [{HostIp: '', HostPort: ''}]}",
        );
        check(port_bindings, "{80: [127.0.0.1, 8080]}", "{80/tcp: [{HostIp: 127.0.0.1, HostPort: '8080'}]}");
        check(port_bindings, "[2222:22]", "null");
        check(port_bindings, "['1-3:80']", "null");
        check(joined::<'='>, "[B: 1, A=x=y, {C: true}]", "[A=x=y, B=1, C=True]");
        check(binds, "{/a: {bind: /b, ro: true}, data: /c}", "['/a:/b:ro', 'data:/c:rw']");
        check(ulimits, "[nofile=1:2]", "[{Name: nofile, Soft: 1, Hard: 2}]");
        check(restart_policy, "no", "{Name: 'no', MaximumRetryCount: 0}");
        check(healthcheck, "{test: a b, start_period: 1}", "{Test: [CMD-SHELL, a b], StartPeriod: 1}");
        check(bytes, "1.5G", "1610612736");
        check(bytes, "much", "null");
    }
}
