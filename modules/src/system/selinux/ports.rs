//! The labels that a policy gives ports.

use sylvite_common::function::{Error, Function, Result};
use sylvite_common::{Map, functions, map};
use sylvite_macros::{FromArgs, function};
use sylvite_render::Place;
use sylvite_state::{Stage, StateFunction, states};

use super::{listing, run_all};
use crate::host::Tool;
use crate::states::whole::arguments;
use crate::system::plan::{Of, Plan, Whole, change, done, right};
use crate::system::words::Word;

pub const FUNCTIONS: &[Function] = functions![get_policy, add_policy, delete_policy];
pub const STATES: &[StateFunction] = states![Of<Present>, Of<Absent>];

arguments!(Present(Rule, Range));
arguments!(Absent(Rule));

#[derive(Clone, FromArgs)]
struct Rule {
    /// As `tcp/8080` or `udp/6000-6010`, unless `protocol` and `port` are given.
    name: String,
    sel_type: Option<Word>,
    protocol: Option<String>,
    port: Option<String>,
}

#[derive(FromArgs)]
struct Range {
    sel_range: Option<Word>,
}

impl Whole for Present {
    const NAMES: &[&str] = &["selinux.port_policy_present"];
    const SUMMARY: &str = "Sees that the policy gives a label to a port.";

    fn plan(self, stage: &Stage) -> Result<Plan> {
        let Self(rule, range) = self;
        rule.sel_type.as_ref().ok_or("Missing parameter sel_type")?;
        if get_policy(stage.place, rule.clone())?.is_some() {
            return right(rule.already("present"));
        }
        change("", move |place| {
            add_policy(place, rule.clone(), range)?;
            done("", map! { "old" => (), "new" => get_policy(place, rule)? })
        })
    }
}

impl Whole for Absent {
    const NAMES: &[&str] = &["selinux.port_policy_absent"];
    const SUMMARY: &str = "Sees that the policy has no rule of its own for a port.";

    fn plan(self, stage: &Stage) -> Result<Plan> {
        let Some(old) = get_policy(stage.place, self.0.clone())? else { return right(self.0.already("absent")) };
        change("", move |place| {
            run_all(place, self.0.tool("--delete")?)?;
            done("", map! { "old" => old, "new" => get_policy(place, self.0)? })
        })
    }
}

/// Returns the rule that names a port, if it is of the type that is given.
#[function("selinux.port_get_policy", example = "salt '*' selinux.port_get_policy tcp/80", read_only)]
fn get_policy(place: &Place, #[flatten(name, sel_type, protocol, port)] rule: Rule) -> Result<Option<Map>> {
    let (protocol, port) = rule.port()?;
    let row = |line: &str| {
        let (label, rest) =
            line.split_once(' ').filter(|it| rule.sel_type.as_deref().is_none_or(|label| label == it.0))?;
        let ports = rest.trim_start().strip_prefix(protocol)?.trim();
        ports
            .split(", ")
            .any(|it| it == port)
            .then(|| map! { "sel_type" => label, "protocol" => protocol, "port" => ports })
    };
    Ok(listing(place, "semanage", &["port", "-l"])?.lines().find_map(row))
}

/// Gives a port a label, in place of any that it has.
#[function("selinux.port_add_policy", example = "salt '*' selinux.port_add_policy tcp/8080 http_port_t")]
fn add_policy(
    place: &Place,
    #[flatten(name, sel_type, protocol, port)] rule: Rule,
    #[flatten(sel_range)] range: Range,
) -> Result<Map> {
    let label = rule.sel_type.as_ref().ok_or("SELinux Type is required to add a policy")?;
    let is_new = get_policy(place, Rule { sel_type: None, ..rule.clone() })?.is_none();
    let tool = rule.tool(if is_new { "--add" } else { "--modify" })?;
    run_all(place, tool.args(["--type", label]).option("--range", range.sel_range))
}

/// Removes the rule for a port.
#[function("selinux.port_delete_policy", example = "salt '*' selinux.port_delete_policy tcp/8080")]
fn delete_policy(place: &Place, name: String, protocol: Option<String>, port: Option<String>) -> Result<Map> {
    run_all(place, Rule { name, sel_type: None, protocol, port }.tool("--delete")?)
}

impl Rule {
    /// The protocol, and the port or range.
    fn port(&self) -> Result<(&str, &str)> {
        let is_valid = |(protocol, port): &(&str, &str)| {
            ["tcp", "udp", "sctp", "dccp"].contains(protocol) && port.splitn(2, '-').all(|it| it.parse::<u16>().is_ok())
        };
        let found = [self.name.split_once('/'), self.protocol.as_deref().zip(self.port.as_deref())]
            .into_iter()
            .flatten()
            .find(is_valid);
        found.ok_or_else(|| {
            Error::Invocation(format!("'{}' is not such as tcp/80, and no 'protocol' and 'port' say more", self.name))
        })
    }

    fn tool(&self, action: &str) -> Result<Tool> {
        self.port().map(|(protocol, port)| Tool::new("semanage").args(["port", action, "--proto", protocol, port]))
    }

    fn already(&self, state: &str) -> String {
        let [label, protocol, port] =
            [self.sel_type.as_deref(), self.protocol.as_deref(), self.port.as_deref()].map(|it| it.unwrap_or("None"));
        let with = format!("with specified sel_type \"{label}\", protocol \"{protocol}\" and port \"{port}\".");
        format!("SELinux policy for \"{}\" already {state} {with}", self.name)
    }
}
