//! `iptables.*`, for ip6tables too.

mod functions;
mod listing;
mod rule;

use std::time::Duration;

use sylvite_common::capability::Grains;
use sylvite_common::function::{FromArg, Result};
use sylvite_common::{Map, Value};
use sylvite_state::{Stage, StateFunction, states};

use super::chain::{Chain, Edit, Filter};
use super::chains::{Flush, For, Named, Policy};
use super::rules::Rules;
use crate::file::pattern::{Flags, Pattern};
use crate::host::{Tool, operand, which};
use crate::shell_words;
use crate::states::whole::{Of, Plan, Whole, arguments};

pub use functions::FUNCTIONS;

pub const STATES: &[StateFunction] = states![
    Of<Rules<Iptables, 0>>,
    Of<Rules<Iptables, 1>>,
    Of<Rules<Iptables, 2>>,
    Of<For<Iptables, Policy>>,
    Of<For<Iptables, Flush>>,
    Of<For<Iptables, Named>>,
    Of<ChainPresent>,
];

/// Most of it may be spent waiting for another program's lock.
const TIMEOUT: Duration = Duration::from_secs(120);
const MAX_DUPLICATES: usize = 1000;

struct Iptables;

arguments!(ChainPresent(Named));

impl Whole for ChainPresent {
    const NAMES: &[&str] = &["iptables.chain_present"];
    const SUMMARY: &str = "Keeps a chain of the user's own.";

    fn plan(self, stage: &Stage) -> Result<Plan> {
        self.0.present::<Iptables>(stage, |chain| run(chain, "-N", []))
    }
}

impl Filter for Iptables {
    const TOOL: &str = "iptables";
    const STATES: [&str; 6] = [
        "iptables.append",
        "iptables.insert",
        "iptables.delete",
        "iptables.set_policy",
        "iptables.flush",
        "iptables.chain_absent",
    ];

    fn rule(_: &Chain, fields: Map) -> Result<String> {
        rule::build(fields)
    }

    fn shown(chain: &Chain, edit: Edit, position: &str, rule: &str) -> String {
        line(chain, ["A", "I", "D"][edit as usize], position, rule).trim().into()
    }

    fn holds(chain: &Chain, rule: &str) -> Result<bool> {
        let output = tool(chain, "-C")?.args(words(rule)?).output(&chain.place)?;
        // A rule cannot be there if the chain that it jumps to is not.
        let lacks_target = ["does not exist", "Couldn't load target"].iter().any(|it| output.stderr.contains(it));
        if output.code == 1 || (output.code == 2 && lacks_target) { Ok(false) } else { output.success().map(|_| true) }
    }

    fn append(chain: &Chain, rule: &str) -> Result<()> {
        run(chain, "-A", words(rule)?)
    }

    fn insert(chain: &Chain, position: Option<i64>, rule: &str) -> Result<()> {
        let number = number(position.unwrap_or(1), || count(chain))?.unwrap_or(1);
        run(chain, "-I", std::iter::once(number.to_string()).chain(words(rule)?))
    }

    fn delete(chain: &Chain, rule: &str) -> Result<()> {
        until_gone(&chain.name, || run(chain, "-D", words(rule)?).and_then(|()| Self::holds(chain, rule)))
    }

    fn delete_at(chain: &Chain, position: i64) -> Result<()> {
        let missing = || format!("The chain {} has no rule at position {position}", chain.name);
        run(chain, "-D", [number(position, || count(chain))?.ok_or_else(missing)?.to_string()])
    }

    fn exists(chain: &Chain) -> Result<bool> {
        Ok(chain.name.is_empty() || listed(chain)?.is_some())
    }

    fn remove(chain: &Chain) -> Result<()> {
        // It has to be emptied first, which must not be all that comes of it.
        let (name, table) = (&chain.name, saved(chain)?);
        let jumps_here = |line: &str| ["-j", "-g"].iter().any(|option| line.ends_with(&format!(" {option} {name}")));
        if Self::policy(chain)?.is_some_and(|it| it != "-") || table.lines().any(jumps_here) {
            return Err(format!("Failed to delete {name} chain: it is built in, or a rule jumps to it").into());
        }
        Self::flush(chain).and_then(|()| run(chain, "-X", []))
    }

    fn flush(chain: &Chain) -> Result<()> {
        run(chain, "-F", [])
    }

    fn policy(chain: &Chain) -> Result<Option<String>> {
        Ok(listed(chain)?.and_then(|it| it.get("policy").map(Value::py_str)))
    }

    fn set_policy(chain: &Chain, policy: &str) -> Result<()> {
        run(chain, "-P", [operand(policy)?.to_ascii_uppercase()])
    }

    fn dump(chain: &Chain, file: Option<&str>) -> Result<(String, String)> {
        let filters = Some(crate::data::setting(&chain.place, "iptables.save_filters")?)
            .filter(Value::is_truthy)
            .map(Vec::<String>::from_arg);
        let filters = filters.transpose().map_err(|why| format!("`iptables.save_filters` {why}"))?.unwrap_or_default();
        let filters = filters.iter().map(|it| Pattern::new(it, Flags::NONE)).collect::<Result<Vec<_>>>()?;
        let mut rules = String::new();
        for line in saved(&Chain::new(&chain.place, &chain.family, "", ""))?.split_inclusive('\n') {
            if !filters.iter().try_fold(false, |is_out, filter| filter.is_in(line).map(|it| is_out || it))? {
                rules += line;
            }
        }
        Ok((file.map_or_else(|| usual_file(chain), |file| Ok(file.into()))?, rules))
    }
}

fn program(family: &str) -> Result<&'static str> {
    match family {
        "ipv4" => Ok("iptables"),
        "ipv6" => Ok("ip6tables"),
        _ => Err(format!("Argument 'family' must be ipv4 or ipv6, not '{family}'").into()),
    }
}

fn tool(chain: &Chain, command: &str) -> Result<Tool> {
    let name = (!chain.name.is_empty()).then(|| operand(&chain.name)).transpose()?;
    let tool = timed(program(&chain.family)?);
    Ok(tool.args(["--wait", "-t", operand(&chain.table)?, command]).args(name))
}

fn run(chain: &Chain, command: &str, words: impl IntoIterator<Item = String>) -> Result<()> {
    tool(chain, command)?.args(words).run(&chain.place).map(drop)
}

fn words(rule: &str) -> Result<Vec<String>> {
    Ok(shell_words::split(rule).map_err(|why| format!("Cannot split the rule '{rule}': {why}"))?)
}

/// The whole command, for people to read.
fn line(chain: &Chain, command: &str, position: &str, rule: &str) -> String {
    let name = program(&chain.family).unwrap_or(Iptables::TOOL);
    let (path, dashes) = (which(name).unwrap_or(name.into()), if command.len() == 1 { "-" } else { "--" });
    format!("{path} --wait -t {} {dashes}{command} {} {position} {rule}", chain.table, chain.name)
}

/// Of the chain's table, or of all if it has none.
fn saved(chain: &Chain) -> Result<String> {
    let tool = timed(&format!("{}-save", program(&chain.family)?));
    tool.option("-t", Some(&chain.table).filter(|it| !it.is_empty())).run(&chain.place)
}

fn listed(chain: &Chain) -> Result<Option<Value>> {
    Ok(listing::parse(&saved(chain)?).get(&*chain.table).and_then(|table| table.get(&chain.name)).cloned())
}

fn count(chain: &Chain) -> Result<usize> {
    Ok(listed(chain)?.and_then(|it| Some(it.get("rules")?.as_list()?.len())).unwrap_or(0))
}

/// -1 is that of the last rule. `None` if it counts back beyond the first.
fn number(position: i64, count: impl FnOnce() -> Result<usize>) -> Result<Option<i64>> {
    Ok(if position >= 0 { Some(position) } else { Some(count()? as i64 + position + 1).filter(|it| *it > 0) })
}

fn usual_file(chain: &Chain) -> Result<String> {
    let system = chain.place.get::<dyn Grains>()?.current().get("os_family").map(Value::py_str).unwrap_or_default();
    let files = match &*system {
        "Debian" => ["/etc/iptables/rules.v4", "/etc/iptables/rules.v6"],
        "RedHat" => ["/etc/sysconfig/iptables", "/etc/sysconfig/ip6tables"],
        "Arch" | "Void" => ["/etc/iptables/iptables.rules", "/etc/iptables/ip6tables.rules"],
        "Alpine" => ["/etc/iptables/rules-save", "/etc/iptables/rules6-save"],
        "Gentoo" => ["/var/lib/iptables/rules-save", "/var/lib/ip6tables/rules-save"],
        _ => return Err(format!("{system} has no usual file for iptables rules: name one").into()),
    };
    Ok(files[usize::from(chain.family == "ipv6")].into())
}

/// `delete` deletes one copy of a rule, and says whether another is left.
fn until_gone(chain: &str, mut delete: impl FnMut() -> Result<bool>) -> Result<()> {
    for _ in 0..MAX_DUPLICATES {
        if !delete()? {
            return Ok(());
        }
    }
    Err(format!("The chain {chain} still has the rule after {MAX_DUPLICATES} were deleted").into())
}

fn timed(program: &str) -> Tool {
    Tool::new(program).timeout(Some(TIMEOUT))
}

#[cfg(test)]
mod limits {
    use sylvite_common::testing::at_limit;

    use super::*;

    #[test]
    fn copies_of_a_rule() {
        at_limit(1000, "after 1000 were deleted", |n| {
            let mut others = 1..n;
            until_gone("a", || Ok(others.next().is_some()))
        });
    }

    #[tokio::test]
    async fn one_run() {
        crate::host::may_take(2 * 60, |_| timed("iptables")).await;
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_position_before_the_first_rule_is_not_the_first() {
        let numbers = [2, -1, -3, -4].map(|position| super::number(position, || Ok(3)).unwrap());
        assert_eq!(numbers, [Some(2), Some(3), Some(1), None]);
    }
}
