//! Ids and hosts, and the ranges that stand for many of them.

use std::net::IpAddr;
use std::ops::RangeInclusive;

use sylvite_common::{MinionId, Value};

use super::MAX_NODES;
use super::item::expected;

/// Of an id or a host with its ranges. It bounds what expanding them can cost.
const MAX_WRITTEN_BYTES: usize = 1024;

/// The ids that a name such as `web[1-20]` stands for.
pub(super) fn ids(name: &Value) -> Result<Vec<MinionId>, String> {
    expand(text(name, "an id")?)?.iter().map(|name| id(name)).collect()
}

pub(super) fn hosts(name: &Value) -> Result<Vec<String>, String> {
    if name.as_list().is_some() {
        return Err("expected one host, found a list; several masters for one tier are not supported".into());
    }
    let name = text(name, "a host name or an IP address")?;
    let bare = name.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).filter(|it| it.contains(':'));
    expand(bare.unwrap_or(name))?.iter().map(|name| host(name)).collect()
}

/// YAML has already turned `007` into 7 and `no` into False, so only quotes can keep what was meant.
pub(super) fn text<'a>(value: &'a Value, what: &str) -> Result<&'a str, String> {
    match value {
        Value::Str(text) if text.len() > MAX_WRITTEN_BYTES => {
            Err(format!("expected {what}, found more than {MAX_WRITTEN_BYTES} bytes"))
        }
        Value::Str(text) => Ok(text),
        Value::Bool(_) | Value::Int(_) | Value::Float(_) => Err(expected(what, value) + "; put it in quotes"),
        _ => Err(expected(what, value)),
    }
}

/// Stricter than a master is, since these characters mean a list or a pattern that was meant to be several ids.
fn id(name: &str) -> Result<MinionId, String> {
    let id = name.parse::<MinionId>().map_err(|error| error.to_string())?;
    match name.chars().find(|&c| c.is_whitespace() || "*?]{},;:".contains(c)) {
        Some(c) => Err(format!("{name:?} is not a valid id: it holds {c:?}; write many as a list, or as web[1-20]")),
        None => Ok(id),
    }
}

pub(super) fn host(name: &str) -> Result<String, String> {
    let is_label = |it: &str| !it.is_empty() && it.chars().all(|c| c.is_alphanumeric() || "-_".contains(c));
    let labels = || name.strip_suffix('.').unwrap_or(name).split('.');
    match name.parse::<IpAddr>() {
        Ok(address) if address.is_unspecified() => {
            Err(format!("nothing can connect to {name}; the address to listen on is `interface`, in `master_config`"))
        }
        Ok(address) => Ok(address.to_string()),
        Err(_) if labels().all(is_label) && !labels().all(is_number) => Ok(name.to_owned()),
        Err(_) if name.split_once(':').is_some_and(|(_, port)| is_number(port)) => {
            Err(format!("{name:?} holds a port, which belongs under `port`"))
        }
        Err(_) => Err(format!("{name:?} is neither a host name nor an IP address")),
    }
}

/// Every combination of the ranges in a name, with the last range counting fastest.
fn expand(written: &str) -> Result<Vec<String>, String> {
    let (mut names, mut rest) = (vec![String::new()], written);
    while let Some((before, after)) = rest.split_once('[') {
        let (inside, after) = after.split_once(']').ok_or_else(|| format!("{written:?} has a `[` and no `]`"))?;
        let spans: Option<Vec<_>> = inside.split(',').map(span).collect();
        let spans = spans.ok_or_else(|| {
            format!("[{inside}] is not a range; write numbers from low to high, as in [1-20], [01-20] or [1,4-6]")
        })?;
        let numbers = || spans.iter().flat_map(|(span, width)| span.clone().map(move |n| format!("{n:0width$}")));
        let numbers: Vec<_> = numbers().take(MAX_NODES + 1).collect();
        if names.len().saturating_mul(numbers.len()) > MAX_NODES {
            return Err(format!("{written:?} stands for more than the {MAX_NODES} nodes that a file may have"));
        }
        names = names.iter().flat_map(|name| numbers.iter().map(move |n| format!("{name}{before}{n}"))).collect();
        rest = after;
    }
    Ok(names.into_iter().map(|name| name + rest).collect())
}

/// The numbers of `7` or `01-20`, and how many digits each has at least.
fn span(text: &str) -> Option<(RangeInclusive<u64>, usize)> {
    let (low, high) = text.split_once('-').unwrap_or((text, text));
    let [low, high] = [low, high].map(str::trim);
    let number = |digits: &str| digits.parse().ok().filter(|_| is_number(digits));
    Some((number(low)?..=number(high)?, low.len())).filter(|(span, _)| !span.is_empty())
}

fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}
