//! The functions of `iptables`.

use sylvite_common::function::{Function, Kwargs, Result};
use sylvite_common::{Map, Value, functions};
use sylvite_macros::function;
use sylvite_render::Place;

use super::{Iptables, line, listing, program, rule, run, saved, usual_file, words};
use crate::file::text::Text;
use crate::firewall::chain::{Address, Chain, Filter, RuleAt, needed, write};
use crate::host::Tool;

pub const FUNCTIONS: &[Function] = functions![
    append,
    build_rule,
    check,
    check_chain,
    delete,
    delete_chain,
    flush,
    get_policy,
    get_rules,
    get_saved_rules,
    insert,
    new_chain,
    save,
    set_policy,
    version,
];

/// Returns the version of iptables.
#[function("iptables.version", example = "salt '*' iptables.version", read_only)]
fn version(place: &Place, #[default("ipv4")] family: String) -> Result<String> {
    Ok(Tool::new(program(&family)?).arg("--version").run(place)?.split_whitespace().nth(1).unwrap_or_default().into())
}

/// Returns the text of a rule that is given in parts. A part whose value starts with `!` or `not` is negated.
#[function("iptables.build_rule", example = "salt '*' iptables.build_rule proto=tcp dport=22 jump=ACCEPT", read_only)]
fn build_rule(
    place: &Place,
    #[default("filter")] table: String,
    chain: Option<String>,
    /// As in `A` or `append`.
    command: Option<String>,
    #[default("")] position: String,
    /// Returns the whole command.
    #[default(false)]
    full: bool,
    #[default("ipv4")] family: String,
    parts: Kwargs,
) -> Result<String> {
    let mut parts = parts.0;
    parts.retain(|name, _| !matches!(name.as_str(), Some("name" | "state" | "save")));
    let rule = rule::build(parts)?;
    if !full {
        return Ok(rule);
    }
    Ok(line(&Chain::named(place, &family, &table, chain)?, &needed("Command", command)?, &position, &rule))
}

/// Returns each table's chains, with their policy, counters and rules.
#[function("iptables.get_rules", example = "salt '*' iptables.get_rules", read_only)]
fn get_rules(place: &Place, #[default("ipv4")] family: String) -> Result<Map> {
    Ok(listing::parse(&saved(&Chain::new(place, &family, "", ""))?))
}

/// As `iptables.get_rules`, for the file that `iptables.save` writes.
#[function("iptables.get_saved_rules", example = "salt '*' iptables.get_saved_rules", read_only)]
fn get_saved_rules(place: &Place, conf_file: Option<String>, #[default("ipv4")] family: String) -> Result<Map> {
    let file = conf_file.map_or_else(|| usual_file(&Chain::new(place, &family, "", "")), Ok)?;
    Ok(listing::parse(&Text::require(file.as_ref())?.content))
}

/// Writes all rules to a file, by default the one that the system loads at boot.
#[function("iptables.save", example = "salt '*' iptables.save")]
fn save(place: &Place, filename: Option<String>, #[default("ipv4")] family: String) -> Result<String> {
    let (file, rules) = Iptables::dump(&Chain::new(place, &family, "", ""), filename.as_deref())?;
    write(&file, &rules).map(|()| format!("Wrote 1 lines to \"{file}\""))
}

/// Returns a chain's policy, or None if there is no such chain.
#[function("iptables.get_policy", example = "salt '*' iptables.get_policy filter INPUT", read_only)]
fn get_policy(place: &Place, #[flatten(table, chain, family)] at: Address) -> Result<Option<String>> {
    Iptables::policy(&at.chain(place)?)
}

/// Sets a chain's policy, and returns "".
#[function("iptables.set_policy", example = "salt '*' iptables.set_policy filter INPUT DROP")]
fn set_policy(
    place: &Place,
    #[default("filter")] table: String,
    chain: Option<String>,
    policy: Option<String>,
    #[default("ipv4")] family: String,
) -> Result<&'static str> {
    Iptables::set_policy(&Chain::named(place, &family, &table, chain)?, &needed("Policy", policy)?).map(|()| "")
}

/// Returns whether a chain has a rule.
#[function("iptables.check", example = "salt '*' iptables.check filter INPUT rule='-i lo -j ACCEPT'", read_only)]
fn check(place: &Place, #[flatten(table, chain, rule, family)] at: RuleAt) -> Result<bool> {
    let (chain, rule) = at.parts(place)?;
    Iptables::holds(&chain, &rule)
}

/// Returns whether a chain exists.
#[function("iptables.check_chain", example = "salt '*' iptables.check_chain filter INPUT", read_only)]
fn check_chain(place: &Place, #[flatten(table, chain, family)] at: Address) -> Result<bool> {
    Iptables::exists(&at.chain(place)?)
}

/// Makes a chain, and returns True.
#[function("iptables.new_chain", example = "salt '*' iptables.new_chain filter web")]
fn new_chain(place: &Place, #[flatten(table, chain, family)] at: Address) -> Result<bool> {
    run(&at.chain(place)?, "-N", []).map(|()| true)
}

/// Removes an empty chain, and returns True.
#[function("iptables.delete_chain", example = "salt '*' iptables.delete_chain filter web")]
fn delete_chain(place: &Place, #[flatten(table, chain, family)] at: Address) -> Result<bool> {
    run(&at.chain(place)?, "-X", []).map(|()| true)
}

/// Adds a rule at the end of a chain. Returns False if the chain has it already.
#[function(
    "iptables.append",
    alias = "network.iptables_append",
    example = "salt '*' iptables.append filter INPUT rule='-p tcp --dport 22 -j ACCEPT'"
)]
fn append(place: &Place, #[flatten(table, chain, rule, family)] at: RuleAt) -> Result<bool> {
    let (chain, rule) = at.parts(place)?;
    if Iptables::holds(&chain, &rule)? { Ok(false) } else { Iptables::append(&chain, &rule).map(|()| true) }
}

/// Adds a rule at a position, and returns "". Returns False if the chain has it already.
#[function("iptables.insert", example = "salt '*' iptables.insert filter INPUT position=1 rule='-i lo -j ACCEPT'")]
fn insert(
    place: &Place,
    #[default("filter")] table: String,
    chain: Option<String>,
    /// 1 is the first, and -1 is before the last.
    position: Option<i64>,
    rule: Option<String>,
    #[default("ipv4")] family: String,
) -> Result<Value> {
    let (chain, rule) = (Chain::named(place, &family, &table, chain)?, needed("Rule", rule)?);
    let position = position.ok_or("Position needs to be specified or use append (-A)")?;
    if Iptables::holds(&chain, &rule)? {
        return Ok(false.into());
    }
    Iptables::insert(&chain, Some(position), &rule).map(|()| "".into())
}

/// Removes a rule, by its position or its text, and returns "".
#[function("iptables.delete", example = "salt '*' iptables.delete filter INPUT position=3")]
fn delete(
    place: &Place,
    table: String,
    chain: Option<String>,
    position: Option<i64>,
    rule: Option<String>,
    #[default("ipv4")] family: String,
) -> Result<&'static str> {
    let chain = Chain::named(place, &family, &table, chain)?;
    match (position, rule) {
        (Some(_), Some(_)) => Err("Only specify a position or a rule, not both".into()),
        (Some(position), None) => Iptables::delete_at(&chain, position),
        (None, rule) => run(&chain, "-D", words(&needed("Rule", rule)?)?),
    }
    .map(|()| "")
}

/// Removes all rules of a chain, or else of the table, and returns "".
#[function("iptables.flush", example = "salt '*' iptables.flush filter INPUT")]
fn flush(place: &Place, #[flatten(table, chain, family)] at: Address) -> Result<&'static str> {
    Iptables::flush(&at.chain_or_table(place)).map(|()| "")
}
