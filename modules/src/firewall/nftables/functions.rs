//! The functions of `nftables`. Most return a `result` and a `comment`.

use sylvite_common::function::{Function, Kwargs, Result};
use sylvite_common::{Map, Value, functions, map};
use sylvite_macros::function;
use sylvite_render::Place;

use super::{Nftables, handles, make, nft, objects, path, rule};
use crate::firewall::chain::{Address, Chain, Filter, RuleAt, needed, write};

pub const FUNCTIONS: &[Function] = functions![
    append,
    build_rule,
    check,
    check_chain,
    check_table,
    delete,
    delete_chain,
    delete_table,
    flush,
    get_policy,
    get_rule_handle,
    get_rules,
    get_rules_json,
    insert,
    list_tables,
    new_chain,
    new_table,
    save,
    set_policy,
    version,
];

/// Returns the version of nft.
#[function("nftables.version", example = "salt '*' nftables.version", read_only)]
fn version(place: &Place) -> Result<String> {
    Ok(nft().arg("--version").run(place)?.split_whitespace().nth(1).unwrap_or_default().into())
}

/// Returns under `rule` the text of a rule that is given in parts.
#[function("nftables.build_rule", example = "salt '*' nftables.build_rule proto=tcp dport=22 jump=accept", read_only)]
fn build_rule(
    place: &Place,
    table: Option<String>,
    chain: Option<String>,
    /// As in `add` or `insert`.
    command: Option<String>,
    position: Option<i64>,
    /// Returns the whole command.
    #[default(false)]
    full: bool,
    #[default("ipv4")] family: String,
    parts: Kwargs,
) -> Result<Map> {
    let mut rule = rule::build(super::family(&family)?, parts.0)?;
    if full {
        let path = path(&Chain::named(place, &family, &needed("Table", table)?, chain)?)?;
        let position = position.map(|handle| format!(" position {handle}")).unwrap_or_default();
        rule = format!("nft {} rule {path}{position} {rule}", needed("Command", command)?.to_ascii_lowercase());
    }
    Ok(map! { "comment" => "Successfully built rule", "rule" => rule, "result" => true })
}

/// Returns a family's tables.
#[function("nftables.list_tables", example = "salt '*' nftables.list_tables", read_only)]
fn list_tables(place: &Place, #[default("ipv4")] family: String) -> Result<Vec<Value>> {
    Ok(objects(place, "tables", &family)?.iter().filter_map(|it| it.get("table")).cloned().collect())
}

/// Returns the text of each of a family's tables.
#[function("nftables.get_rules", example = "salt '*' nftables.get_rules", read_only)]
fn get_rules(place: &Place, #[default("ipv4")] family: String) -> Result<Vec<String>> {
    let printed = nft().args(["--numeric", "list", "ruleset", super::family(&family)?]).run(place)?;
    Ok(printed.split_inclusive("\n}\n").map(|table| table.trim().to_owned()).collect())
}

/// Returns a family's tables, chains and rules as data.
#[function("nftables.get_rules_json", example = "salt '*' nftables.get_rules_json", read_only)]
fn get_rules_json(place: &Place, #[default("ipv4")] family: String) -> Result<Vec<Value>> {
    objects(place, "ruleset", &family)
}

/// Writes the rules of all families to a file, by default /etc/nftables, and returns them.
#[function("nftables.save", example = "salt '*' nftables.save /etc/nftables.conf")]
fn save(place: &Place, filename: Option<String>, #[default("ipv4")] family: String) -> Result<String> {
    let (file, rules) = Nftables::dump(&Chain::new(place, &family, "", ""), filename.as_deref())?;
    write(&file, &rules).map(|()| rules)
}

/// Says whether a table exists.
#[function("nftables.check_table", example = "salt '*' nftables.check_table filter", read_only)]
fn check_table(place: &Place, table: String, #[default("ipv4")] family: String) -> Result<Map> {
    let table = Chain::new(place, &family, &table, "");
    Ok(existence(&title(&table), Nftables::exists(&table)?))
}

/// Says whether a chain exists.
#[function("nftables.check_chain", example = "salt '*' nftables.check_chain filter input", read_only)]
fn check_chain(place: &Place, #[flatten(table, chain, family)] at: Address) -> Result<Map> {
    let chain = at.chain(place)?;
    Ok(existence(&title(&chain), Nftables::exists(&chain)?))
}

/// Says whether a chain has a rule, however it is spelled.
#[function("nftables.check", example = "salt '*' nftables.check filter input rule='tcp dport 22 accept'", read_only)]
fn check(place: &Place, #[flatten(table, chain, rule, family)] at: RuleAt) -> Result<Map> {
    let (chain, rule) = at.parts(place)?;
    Ok(existence(&format!("Rule {rule} in {}", within(&chain)), Nftables::holds(&chain, &rule)?))
}

/// Returns a rule's `handle`.
#[function(
    "nftables.get_rule_handle",
    example = "salt '*' nftables.get_rule_handle filter input rule=accept",
    read_only
)]
fn get_rule_handle(place: &Place, #[flatten(table, chain, rule, family)] at: RuleAt) -> Result<Map> {
    let (chain, rule) = at.parts(place)?;
    Ok(match handles(&chain, &rule)?.first() {
        Some(handle) => map! { "result" => true, "handle" => handle.to_string() },
        None => existence(&format!("Rule {rule} in {}", within(&chain)), false),
    })
}

/// Makes a table.
#[function("nftables.new_table", example = "salt '*' nftables.new_table filter")]
fn new_table(place: &Place, table: String, #[default("ipv4")] family: String) -> Result<Map> {
    let table = Chain::new(place, &family, &table, "");
    if Nftables::exists(&table)? {
        return Ok(existence(&title(&table), true));
    }
    Ok(outcome(make(&table, Default::default()), format!("{} created", title(&table))))
}

/// Removes a table with all that it holds.
#[function("nftables.delete_table", example = "salt '*' nftables.delete_table filter")]
fn delete_table(place: &Place, table: String, #[default("ipv4")] family: String) -> Result<Map> {
    let table = Chain::new(place, &family, &table, "");
    Ok(outcome(Nftables::remove(&table), format!("{} deleted", title(&table))))
}

/// Makes a chain. With `table_type`, `hook` and `priority` it is a base chain, which packets enter.
#[function("nftables.new_chain", example = "salt '*' nftables.new_chain filter input filter input 0")]
fn new_chain(
    place: &Place,
    #[default("filter")] table: String,
    chain: Option<String>,
    table_type: Option<String>,
    hook: Option<String>,
    priority: Option<String>,
    #[default("ipv4")] family: String,
) -> Result<Map> {
    let chain = Chain::named(place, &family, &table, chain)?;
    if Nftables::exists(&chain)? {
        return Ok(said(false, format!("{} already exists", title(&chain))));
    }
    Ok(outcome(make(&chain, [table_type, hook, priority]), format!("{} created", title(&chain))))
}

/// Removes a chain with its rules.
#[function("nftables.delete_chain", example = "salt '*' nftables.delete_chain filter web")]
fn delete_chain(place: &Place, #[flatten(table, chain, family)] at: Address) -> Result<Map> {
    let chain = at.chain(place)?;
    Ok(outcome(Nftables::remove(&chain), format!("{} deleted", title(&chain))))
}

/// Adds a rule at the end of a chain that lacks it.
#[function("nftables.append", example = "salt '*' nftables.append filter input rule='tcp dport 22 accept'")]
fn append(place: &Place, #[flatten(table, chain, rule, family)] at: RuleAt) -> Result<Map> {
    let (chain, rule) = at.parts(place)?;
    add(&chain, &rule, Nftables::append)
}

/// Adds a rule at the start of a chain that lacks it, or before the rule whose handle is `position`.
#[function("nftables.insert", example = "salt '*' nftables.insert filter input rule='iif lo accept'")]
fn insert(
    place: &Place,
    #[default("filter")] table: String,
    chain: Option<String>,
    position: Option<i64>,
    rule: Option<String>,
    #[default("ipv4")] family: String,
) -> Result<Map> {
    add(&Chain::named(place, &family, &table, chain)?, &needed("Rule", rule)?, |chain, rule| {
        Nftables::insert(chain, position, rule)
    })
}

/// Removes a rule, by its text or by its handle as `position`.
#[function("nftables.delete", example = "salt '*' nftables.delete filter input rule='tcp dport 22 accept'")]
fn delete(
    place: &Place,
    table: String,
    chain: Option<String>,
    position: Option<i64>,
    rule: Option<String>,
    #[default("ipv4")] family: String,
) -> Result<Map> {
    let chain = Chain::named(place, &family, &table, chain)?;
    let (deleted, rule) = match (position, rule) {
        (Some(handle), None) => (Nftables::delete_at(&chain, handle), format!("handle {handle}")),
        (None, Some(rule)) if Nftables::holds(&chain, &rule)? => (Nftables::delete(&chain, &rule), rule),
        (None, Some(rule)) => return Ok(existence(&format!("Rule {rule} {}", within(&chain)), false)),
        _ => return Ok(said(false, "Only specify a position or a rule, not both".into())),
    };
    Ok(outcome(deleted, format!("Deleted rule \"{rule}\" in {}.", within(&chain))))
}

/// Removes all rules of a chain, or else of the table.
#[function("nftables.flush", example = "salt '*' nftables.flush filter input")]
fn flush(place: &Place, #[flatten(table, chain, family)] at: Address) -> Result<Map> {
    let chain = at.chain_or_table(place);
    Ok(outcome(Nftables::flush(&chain), format!("Flushed rules from {}.", within(&chain))))
}

/// Returns a base chain's policy, or None.
#[function("nftables.get_policy", example = "salt '*' nftables.get_policy filter input", read_only)]
fn get_policy(place: &Place, #[flatten(table, chain, family)] at: Address) -> Result<Option<String>> {
    Nftables::policy(&at.chain(place)?)
}

/// Sets a base chain's policy, and returns True.
#[function("nftables.set_policy", example = "salt '*' nftables.set_policy filter input drop")]
fn set_policy(
    place: &Place,
    #[default("filter")] table: String,
    chain: Option<String>,
    policy: Option<String>,
    #[default("ipv4")] family: String,
) -> Result<bool> {
    Nftables::set_policy(&Chain::named(place, &family, &table, chain)?, &needed("Policy", policy)?).map(|()| true)
}

fn add(chain: &Chain, rule: &str, work: impl Fn(&Chain, &str) -> Result<()>) -> Result<Map> {
    if Nftables::holds(chain, rule)? {
        return Ok(said(false, format!("Rule {rule} {} already exists", within(chain))));
    }
    Ok(outcome(work(chain, rule), format!("Added rule \"{rule}\" {}.", within(chain))))
}

fn within(chain: &Chain) -> String {
    let table = format!("table {} in family {}", chain.table, chain.family);
    if chain.name.is_empty() { table } else { format!("chain {} in {table}", chain.name) }
}

fn title(chain: &Chain) -> String {
    let mut text = within(chain);
    text[..1].make_ascii_uppercase();
    text
}

fn said(result: bool, comment: String) -> Map {
    map! { "comment" => comment, "result" => result }
}

fn existence(subject: &str, exists: bool) -> Map {
    said(exists, format!("{subject} {}", if exists { "exists" } else { "does not exist" }))
}

fn outcome(result: Result<()>, comment: String) -> Map {
    result.map_or_else(|why| said(false, why.to_string()), |()| said(true, comment))
}
