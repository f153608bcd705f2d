//! `nftables.*`.

mod functions;
mod rule;
mod states;

use std::path::Path;
use std::time::Duration;

use sylvite_common::function::Result;
use sylvite_common::{Map, Value};
use sylvite_render::Place;

use super::chain::{Chain, Edit, Filter};
use crate::host::Tool;

pub use functions::FUNCTIONS;
pub use states::STATES;

const TIMEOUT: Duration = Duration::from_secs(120);
const USUAL_FILE: &str = "/etc/nftables";

struct Nftables;

impl Filter for Nftables {
    const TOOL: &str = "nftables";
    const STATES: [&str; 6] = [
        "nftables.append",
        "nftables.insert",
        "nftables.delete",
        "nftables.set_policy",
        "nftables.flush",
        "nftables.chain_absent",
    ];

    fn rule(chain: &Chain, fields: Map) -> Result<String> {
        rule::build(family(&chain.family)?, fields)
    }

    fn shown(_: &Chain, _: Edit, _: &str, rule: &str) -> String {
        rule.into()
    }

    fn holds(chain: &Chain, rule: &str) -> Result<bool> {
        Ok(!handles(chain, rule)?.is_empty())
    }

    fn append(chain: &Chain, rule: &str) -> Result<()> {
        edit(chain, &format!("add rule {} {}", path(chain)?, rule::checked(rule)?))
    }

    fn insert(chain: &Chain, position: Option<i64>, rule: &str) -> Result<()> {
        let position = position.filter(|it| *it != 0).map(|handle| format!("position {handle}")).unwrap_or_default();
        edit(chain, &format!("insert rule {} {position} {}", path(chain)?, rule::checked(rule)?))
    }

    fn delete(chain: &Chain, rule: &str) -> Result<()> {
        handles(chain, rule)?.into_iter().try_for_each(|handle| Self::delete_at(chain, handle))
    }

    fn delete_at(chain: &Chain, position: i64) -> Result<()> {
        edit(chain, &format!("delete rule {} handle {position}", path(chain)?))
    }

    fn exists(chain: &Chain) -> Result<bool> {
        Ok(listed(chain)?.is_some())
    }

    /// Both happen, or neither.
    fn remove(chain: &Chain) -> Result<()> {
        edit(chain, &format!("flush {0} {1}\ndelete {0} {1}", kind(chain), path(chain)?))
    }

    fn flush(chain: &Chain) -> Result<()> {
        edit(chain, &format!("flush {} {}", kind(chain), path(chain)?))
    }

    fn policy(chain: &Chain) -> Result<Option<String>> {
        Ok(listed(chain)?.and_then(|it| it.get("policy").map(Value::py_str)))
    }

    fn set_policy(chain: &Chain, policy: &str) -> Result<()> {
        let fields = listed(chain)?.unwrap_or_default();
        let [Some(kind), Some(hook), Some(priority)] =
            ["type", "hook", "prio"].map(|key| fields.get(key).map(Value::py_str))
        else {
            return Err(format!("There is no chain {} with a hook in the table {}", chain.name, chain.table).into());
        };
        let (path, policy) = (path(chain)?, word(policy)?.to_ascii_lowercase());
        edit(chain, &format!("add chain {path} {{ type {kind} hook {hook} priority {priority}; policy {policy}; }}"))
    }

    fn dump(chain: &Chain, file: Option<&str>) -> Result<(String, String)> {
        let file = file.unwrap_or(USUAL_FILE);
        let file = if Path::new(file).is_dir() { format!("{file}/salt-all-in-one.nft") } else { file.into() };
        Ok((file, format!("#! nft -f\n\n{}", nft().args(["--stateless", "list", "ruleset"]).run(&chain.place)?)))
    }
}

fn nft() -> Tool {
    Tool::new("nft").timeout(Some(TIMEOUT))
}

/// The lines are one transaction.
fn edit(chain: &Chain, lines: &str) -> Result<()> {
    nft().args(["--", lines]).run(&chain.place).map(drop)
}

fn family(name: &str) -> Result<&str> {
    match name {
        "ipv4" | "ip4" => Ok("ip"),
        "ipv6" => Ok("ip6"),
        "ip" | "ip6" | "inet" | "arp" | "bridge" | "netdev" => Ok(name),
        _ => Err(format!("Argument 'family' must be ipv4, ipv6, inet, arp, bridge or netdev, not '{name}'").into()),
    }
}

/// nft joins its arguments and parses them, so a name must be one word of its language.
fn word(name: &str) -> Result<&str> {
    let is_plain = name.starts_with(|it: char| it.is_ascii_alphabetic() || it == '_')
        && name.chars().all(|it| it.is_ascii_alphanumeric() || "_-./".contains(it));
    if is_plain { Ok(name) } else { Err(format!("'{}' cannot be a name in nftables", name.escape_debug()).into()) }
}

fn kind(chain: &Chain) -> &'static str {
    if chain.name.is_empty() { "table" } else { "chain" }
}

fn path(chain: &Chain) -> Result<String> {
    let table = format!("{} {}", family(&chain.family)?, word(&chain.table)?);
    if chain.name.is_empty() { Ok(table) } else { Ok(format!("{table} {}", word(&chain.name)?)) }
}

/// What `nft list WHAT` says, each thing as a map from its kind to its fields.
fn objects(place: &Place, what: &str, of_family: &str) -> Result<Vec<Value>> {
    let printed = nft().args(["--json", "list", what, family(of_family)?]).run(place)?;
    let all: Value = serde_json::from_str(&printed).map_err(|why| format!("Cannot read what nft printed: {why}"))?;
    Ok(all.get("nftables").and_then(Value::as_list).unwrap_or_default().to_vec())
}

/// The fields of the chain or the table.
fn listed(chain: &Chain) -> Result<Option<Value>> {
    let has = |fields: &Value, key, text: &str| fields.get(key).and_then(Value::as_str) == Some(text);
    let is_it = |it: &&Value| match &*chain.name {
        "" => has(it, "name", &chain.table),
        name => has(it, "table", &chain.table) && has(it, "name", name),
    };
    let all = objects(&chain.place, &format!("{}s", kind(chain)), &chain.family)?;
    Ok(all.iter().filter_map(|it| it.get(kind(chain))).find(is_it).cloned())
}

/// `hook` is a base chain's type, hook and priority.
fn make(chain: &Chain, hook: [Option<String>; 3]) -> Result<()> {
    let body = match hook {
        [None, None, None] => String::new(),
        [Some(kind), Some(hook), Some(priority)]
            if priority.chars().all(|it| it.is_ascii_alphanumeric() || " +-".contains(it)) =>
        {
            format!("{{ type {} hook {} priority {priority}; }}", word(&kind)?, word(&hook)?)
        }
        _ => return Err("Table_type, hook, and priority required.".into()),
    };
    edit(chain, &format!("add {} {} {body}", kind(chain), path(chain)?))
}

/// Of the chain's rules that are this one.
fn handles(chain: &Chain, rule: &str) -> Result<Vec<i64>> {
    let output = nft().args(["--stateless", "--handle", "list", "chain", &path(chain)?]).output(&chain.place)?;
    if output.stderr.contains("No such file or directory") {
        return Ok(Vec::new());
    }
    let listing = output.success()?;
    let rules =
        listing.lines().filter(|line| line.starts_with("\t\t")).filter_map(|line| line.rsplit_once(" # handle "));
    let rules: Vec<(String, i64)> =
        rules.filter_map(|(text, handle)| Some((rule::essence(text), handle.parse().ok()?))).collect();
    let find = |text: &str| {
        let wanted = rule::essence(text);
        rules.iter().filter(|it| it.0 == wanted).map(|it| it.1).collect::<Vec<_>>()
    };
    let found = find(rule::checked(rule)?);
    if found.is_empty() && !rules.is_empty() {
        Ok(respelled(chain, rule)?.as_deref().map(find).unwrap_or_default())
    } else {
        Ok(found)
    }
}

/// As nft lists it, which only nft knows. It echoes the rule from a chain that no packet reaches, and that one
/// transaction both makes and removes. `None` if the rule names what does not exist.
fn respelled(chain: &Chain, rule: &str) -> Result<Option<String>> {
    let spare =
        path(&Chain::new(&chain.place, &chain.family, &chain.table, &format!("sylvite_{:016x}", fastrand::u64(..))))?;
    let lines = format!("add chain {spare}\nadd rule {spare} {rule}\nflush chain {spare}\ndelete chain {spare}");
    let output = nft().args(["--stateless", "--echo", "--", &lines]).output(&chain.place)?;
    if output.stderr.contains("No such file or directory") {
        return Ok(None);
    }
    Ok(output.success()?.lines().find_map(|line| line.strip_prefix(&format!("add rule {spare} "))).map(String::from))
}

#[cfg(test)]
mod limits {

    use super::*;

    #[tokio::test]
    async fn one_run() {
        crate::host::may_take(2 * 60, |_| nft()).await;
    }
}
