//! `hosts.*`: the lines of /etc/hosts.

use std::net::IpAddr;

use sylvite_common::function::{FromArg, Function, Result};
use sylvite_common::{Map, Value, functions, map};
use sylvite_macros::function;
use sylvite_render::Place;

use super::config::ConfigFile;
use super::words::{Line, Word, join};

pub const FUNCTIONS: &[Function] =
    functions![list_hosts, get_ip, get_alias, has_pair, set_host, add_host, rm_host, set_comment];

pub struct Hosts(pub ConfigFile);

pub struct Entry {
    pub ip: String,
    pub names: Vec<String>,
    pub comment: Option<String>,
}

/// It may have a zone, as in `fe80::1%eth0`.
#[derive(Clone)]
pub struct Address(pub String);

/// A list of names, or text with spaces between them.
pub struct Names(pub Vec<String>);

impl Hosts {
    pub fn open(place: &Place) -> Result<Self> {
        ConfigFile::open(crate::data::option(place, "hosts.file")?.as_deref().unwrap_or("/etc/hosts")).map(Self)
    }

    pub fn entries(&self) -> impl Iterator<Item = Entry> {
        self.0.lines.iter().filter_map(|line| Entry::parse(line))
    }

    /// All the lines of an address, as one.
    pub fn get(&self, ip: &str) -> Entry {
        let empty = Entry { ip: ip.into(), names: Vec::new(), comment: None };
        self.entries().filter(|it| it.ip == ip).fold(empty, |all, it| Entry {
            names: [all.names, it.names].concat(),
            comment: it.comment.or(all.comment),
            ..all
        })
    }

    pub fn has(&self, ip: &str, name: &str) -> bool {
        self.get(ip).names.iter().any(|it| it == name)
    }

    /// Gives an address one line, in the place of its first, or none if it is left without names.
    pub fn edit(&mut self, ip: &str, edit: impl FnOnce(&mut Entry)) {
        let (mut entry, lines) = (self.get(ip), &mut self.0.lines);
        edit(&mut entry);
        let is_own = |line: &String| Entry::parse(line).is_some_and(|it| it.ip == ip);
        let at = lines.iter().position(is_own).unwrap_or(lines.len());
        lines.retain(|line| !is_own(line));
        if !entry.names.is_empty() {
            let comment = entry.comment.map(|it| format!("\t\t# {it}")).unwrap_or_default();
            lines.insert(at, format!("{ip}\t\t{}{comment}", join(entry.names, " ")));
        }
    }

    /// Returns whether it was new.
    pub fn add(&mut self, ip: &str, name: &str) -> bool {
        (!self.has(ip, name)).then(|| self.edit(ip, |it| it.names.push(name.into()))).is_some()
    }

    /// Returns whether it was there.
    pub fn remove(&mut self, ip: &str, name: &str) -> bool {
        self.has(ip, name).then(|| self.edit(ip, |it| it.names.retain(|it| it != name))).is_some()
    }
}

impl Entry {
    fn parse(line: &str) -> Option<Self> {
        let (words, comment) = line.split_once('#').unwrap_or((line, ""));
        let mut words = words.split_whitespace().map(String::from);
        let comment = Some(comment.trim().to_owned()).filter(|it| !it.is_empty());
        Some(Self { ip: words.next()?, names: words.collect(), comment })
    }
}

impl FromArg for Address {
    fn from_arg(value: Value) -> Result<Self, String> {
        let text = Word::from_arg(value)?.0;
        let is_address = text.split('%').next().is_some_and(|it| it.parse::<IpAddr>().is_ok());
        if is_address { Ok(Self(text)) } else { Err(format!("is not an IP address: '{text}'")) }
    }
}

impl FromArg for Names {
    fn from_arg(value: Value) -> Result<Self, String> {
        let texts = Vec::<Line>::from_arg(value)?;
        let names = texts.iter().flat_map(|it| it.split_whitespace()).map(|it| Ok(Word::from_arg(it.into())?.0));
        names.collect::<Result<_, String>>().map(Self)
    }
}

/// Returns the names of each address, and the comments.
#[function("hosts.list_hosts", example = "salt '*' hosts.list_hosts", read_only)]
fn list_hosts(place: &Place) -> Result<Map> {
    let (hosts, mut all, mut comments) = (Hosts::open(place)?, Map::new(), 0..);
    for line in hosts.0.lines.iter().map(|it| it.trim()).filter(|it| !it.is_empty()) {
        let Some(Entry { ip, names, comment }) = Entry::parse(line) else {
            all.insert(format!("comment-{}", comments.next().unwrap_or(0)).into(), vec![line].into());
            continue;
        };
        let Value::Map(known) = all.entry(ip.into()).or_insert(map! { "aliases" => Vec::<Value>::new() }.into()) else {
            continue;
        };
        if let Some(Value::List(aliases)) = known.get_mut("aliases") {
            aliases.extend(names.into_iter().map(Value::from));
        }
        known.extend(comment.map(|it| ("comment".into(), it.into())));
    }
    Ok(all)
}

/// Returns the first address of a name, or "".
#[function("hosts.get_ip", example = "salt '*' hosts.get_ip db", read_only)]
fn get_ip(place: &Place, host: String) -> Result<String> {
    Ok(Hosts::open(place)?.entries().find(|it| it.names.contains(&host)).map(|it| it.ip).unwrap_or_default())
}

/// Lists the names of an address.
#[function("hosts.get_alias", example = "salt '*' hosts.get_alias 10.0.0.5", read_only)]
fn get_alias(place: &Place, ip: String) -> Result<Vec<String>> {
    Ok(Hosts::open(place)?.get(&ip).names)
}

/// Returns whether an address has a name, or each of a list.
#[function("hosts.has_pair", example = "salt '*' hosts.has_pair 10.0.0.5 db", read_only)]
fn has_pair(place: &Place, ip: String, alias: Vec<String>) -> Result<bool> {
    Hosts::open(place).map(|hosts| alias.iter().all(|name| hosts.has(&ip, name)))
}

/// Replaces the names of an address. With none, its line is removed.
#[function("hosts.set_host", example = "salt '*' hosts.set_host 10.0.0.5 'db.example.com db'")]
fn set_host(place: &Place, ip: Address, alias: Names, comment: Option<Line>) -> Result<bool> {
    let comment = comment.map(|it| it.0).filter(|it| !it.is_empty());
    changed(place, |hosts| hosts.edit(&ip.0, |it| (it.names, it.comment) = (alias.0, comment)))
}

/// Gives an address a further name.
#[function("hosts.add_host", example = "salt '*' hosts.add_host 10.0.0.5 db")]
fn add_host(place: &Place, ip: Address, alias: Names) -> Result<bool> {
    changed(place, |hosts| alias.0.iter().for_each(|name| _ = hosts.add(&ip.0, name)))
}

/// Takes a name from an address.
#[function("hosts.rm_host", example = "salt '*' hosts.rm_host 10.0.0.5 db")]
fn rm_host(place: &Place, ip: String, alias: String) -> Result<bool> {
    changed(place, |hosts| _ = hosts.remove(&ip, &alias))
}

/// Sets the comment of an address, and returns whether there is such an address.
#[function("hosts.set_comment", example = "salt '*' hosts.set_comment 10.0.0.5 'The database'")]
fn set_comment(place: &Place, ip: String, comment: Line) -> Result<bool> {
    changed(place, |hosts| hosts.edit(&ip, |it| it.comment = Some(comment.0)))?;
    Ok(!get_alias(place, ip)?.is_empty())
}

fn changed(place: &Place, edit: impl FnOnce(&mut Hosts)) -> Result<bool> {
    let mut hosts = Hosts::open(place)?;
    edit(&mut hosts);
    hosts.0.save().map(|()| true)
}
