//! The labels that a policy gives files.

use std::path::Path;

use sylvite_common::function::{FromArg, Function, Result};
use sylvite_common::{Map, Value, functions, map};
use sylvite_macros::{FromArgs, function};
use sylvite_render::Place;
use sylvite_state::{Stage, StateFunction, states};

use super::{listing, run_all};
use crate::host::{Tool, which};
use crate::states::whole::{self, arguments};
use crate::system::plan::{Of, Plan, Whole, change, done, right};
use crate::system::words::{Operand, Word};

pub const FUNCTIONS: &[Function] = functions![get_policy, add_policy, delete_policy, is_applied, apply_policy];
pub const STATES: &[StateFunction] = states![Of<Present>, Of<Absent>, Of<Applied>];

const KINDS: [(&str, &str); 8] = [
    ("a", "all files"),
    ("f", "regular file"),
    ("d", "directory"),
    ("c", "character device"),
    ("b", "block device"),
    ("s", "socket"),
    ("l", "symbolic link"),
    ("p", "named pipe"),
];

arguments!(Present(Rule));
arguments!(Absent(Rule));

#[derive(Clone, FromArgs)]
struct Rule {
    /// A regular expression for paths.
    name: Operand,
    /// `a` for all, which is the default, or one of `f`, `d`, `c`, `b`, `s`, `l` and `p`.
    filetype: Option<Kind>,
    sel_type: Option<Word>,
    sel_user: Option<Word>,
    sel_level: Option<Word>,
}

/// Its letter, and its name in a listing.
#[derive(Clone, Copy)]
struct Kind(&'static str, &'static str);

#[derive(FromArgs)]
struct Applied {
    name: Operand,
    #[default(false)]
    recursive: bool,
}

impl Whole for Present {
    const NAMES: &[&str] = &["selinux.fcontext_policy_present"];
    const SUMMARY: &str = "Sees that the policy gives a label to some paths.";

    fn plan(self, stage: &Stage) -> Result<Plan> {
        let (rule, name) = (Rule { filetype: Some(self.0.kind()), ..self.0.clone() }, &self.0.name);
        let (kind, label) = (rule.kind().1, self.0.sel_type.as_ref().ok_or("Missing parameter sel_type")?);
        let (old, new) = match rule.listed(stage.place)? {
            Some(now) if rule.admits(&now) => {
                let with = format!("with specified filetype \"{kind}\" and sel_type \"{label}\".");
                return right(format!("SELinux policy for \"{name}\" already present {with}"));
            }
            Some(now) => {
                (map! { name => map! { "sel_type" => now.get("sel_type").cloned() } }, map! { "sel_type" => label })
            }
            None => (Map::new(), map! { "filetype" => kind, "sel_type" => label }),
        };
        let changes = map! { "old" => old, "new" => map! { name => new } };
        change("", move |place| add_policy(place, rule).and_then(|_| done("", changes)))
    }
}

impl Whole for Absent {
    const NAMES: &[&str] = &["selinux.fcontext_policy_absent"];
    const SUMMARY: &str = "Sees that the policy has no rule of its own for some paths.";

    fn plan(self, stage: &Stage) -> Result<Plan> {
        let (rule, name) = (Rule { filetype: Some(self.0.kind()), ..self.0.clone() }, &self.0.name);
        let Some(now) = get_policy(stage.place, rule.clone())? else {
            let label = rule.sel_type.as_deref().unwrap_or("None");
            let with = format!("with specified filetype \"{}\" and sel_type \"{label}\".", rule.kind().0);
            return right(format!("SELinux policy for \"{name}\" already absent {with}"));
        };
        let changes = map! { "old" => map! { name => now }, "new" => Map::new() };
        whole::change(String::new(), changes.clone(), |stage| {
            delete_policy(stage.place, rule).and_then(|_| done("", changes))
        })
    }
}

impl Whole for Applied {
    const NAMES: &[&str] = &["selinux.fcontext_policy_applied"];
    const SUMMARY: &str = "Sees that files have the labels that the policy gives them.";

    fn plan(self, stage: &Stage) -> Result<Plan> {
        let Self { name, recursive } = self;
        let can_tell = which("restorecon").is_some() && Path::new(&*name).symlink_metadata().is_ok();
        if can_tell && relabellings(&is_applied(stage.place, name.clone(), recursive)?).is_empty() {
            return right(format!("SElinux policies are already applied for filespec \"{name}\""));
        }
        change("", move |place| {
            done(
                "",
                apply_policy(place, name, recursive)?
                    .shift_remove("changes")
                    .and_then(Value::into_map)
                    .unwrap_or_default(),
            )
        })
    }
}

/// Returns the rule for some paths, if it has all that is given.
#[function("selinux.fcontext_get_policy", example = "salt '*' selinux.fcontext_get_policy '/srv(/.*)?'", read_only)]
fn get_policy(
    place: &Place,
    #[flatten(name, filetype, sel_type, sel_user, sel_level)] rule: Rule,
) -> Result<Option<Map>> {
    Ok(rule.listed(place)?.filter(|it| rule.admits(it)))
}

/// Adds or changes the rule for some paths.
#[function("selinux.fcontext_add_policy", example = "salt '*' selinux.fcontext_add_policy '/srv(/.*)?' sel_type=var_t")]
fn add_policy(place: &Place, #[flatten(name, filetype, sel_type, sel_user, sel_level)] rule: Rule) -> Result<Map> {
    let is_new = Rule { filetype: Some(rule.kind()), ..rule.clone() }.listed(place)?.is_none();
    let tool = rule.tool(if is_new { "--add" } else { "--modify" }).option("--type", rule.sel_type.as_ref());
    run_all(
        place,
        tool.option("--seuser", rule.sel_user.as_ref()).option("--range", rule.sel_level.as_ref()).arg(&rule.name),
    )
}

/// Removes the rule for some paths.
#[function("selinux.fcontext_delete_policy", example = "salt '*' selinux.fcontext_delete_policy '/srv(/.*)?'")]
fn delete_policy(place: &Place, #[flatten(name, filetype, sel_type, sel_user, sel_level)] rule: Rule) -> Result<Map> {
    run_all(place, rule.tool("--delete").option("--type", rule.sel_type.as_ref()).arg(&rule.name))
}

/// Returns what `restorecon` would change, which is "" if all labels are right.
#[function(
    "selinux.fcontext_policy_is_applied",
    example = "salt '*' selinux.fcontext_policy_is_applied /srv",
    read_only
)]
fn is_applied(place: &Place, name: Operand, #[default(false)] recursive: bool) -> Result<String> {
    Ok(Tool::new("restorecon").args(["-n", "-v"]).flag("-R", recursive).arg(name).run(place)?.trim_end().into())
}

/// Gives files the labels of the policy.
#[function("selinux.fcontext_apply_policy", example = "salt '*' selinux.fcontext_apply_policy /srv recursive=True")]
fn apply_policy(place: &Place, name: Operand, #[default(false)] recursive: bool) -> Result<Map> {
    let mut ran = run_all(place, Tool::new("restorecon").args(["-v", "-F"]).flag("-R", recursive).arg(name))?;
    let changes = relabellings(ran.get("stdout").and_then(Value::as_str).unwrap_or_default());
    ran.insert("changes".into(), changes.into());
    Ok(ran)
}

impl Rule {
    fn kind(&self) -> Kind {
        self.filetype.unwrap_or(Kind(KINDS[0].0, KINDS[0].1))
    }

    /// The last for these paths, since local rules follow the policy's own.
    fn listed(&self, place: &Place) -> Result<Option<Map>> {
        let row = |line: &str| {
            let rest = line.strip_prefix(&*self.name)?.strip_prefix(' ')?.trim_start();
            let mut kinds = KINDS.iter().filter(|it| self.filetype.is_none_or(|kind| kind.0 == it.0));
            let (kind, label) = kinds.find_map(|(_, kind)| Some((*kind, rest.strip_prefix(kind)?)))?;
            Some(map! { "filespec" => &self.name, "filetype" => kind }.into_iter().chain(context(label)).collect())
        };
        Ok(listing(place, "semanage", &["fcontext", "-l"])?.lines().rev().find_map(row))
    }

    fn admits(&self, listed: &Map) -> bool {
        let parts = [("sel_type", &self.sel_type), ("sel_user", &self.sel_user), ("sel_level", &self.sel_level)];
        parts.iter().all(|(key, part)| part.as_ref().is_none_or(|it| listed.get(*key) == Some(&it.into())))
    }

    fn tool(&self, action: &str) -> Tool {
        Tool::new("semanage").args(["fcontext", action]).option("--ftype", Some(self.kind().0).filter(|it| *it != "a"))
    }
}

impl FromArg for Kind {
    fn from_arg(value: Value) -> Result<Self, String> {
        let found = KINDS.iter().find(|it| value.as_str() == Some(it.0));
        found.map(|it| Self(it.0, it.1)).ok_or("must be one of a, f, d, c, b, s, l and p".into())
    }
}

fn context(label: &str) -> Map {
    let keys = ["sel_user", "sel_role", "sel_type", "sel_level"];
    keys.into_iter().zip(label.trim().splitn(4, ':')).map(|(key, part)| (key.into(), part.into())).collect()
}

/// By path, with the parts of the label that differ.
fn relabellings(said: &str) -> Map {
    let one = |line: &str| {
        let newer =
            || line.strip_prefix("Would relabel ").or(line.strip_prefix("Relabeled ")).map(|it| (it, " from ", " to "));
        let (rest, from, to) = newer().or(line.split_once(" reset ").map(|it| (it.1, " context ", "->")))?;
        let (path, labels) = rest.rsplit_once(from)?;
        let (old, new) = labels.split_once(to).map(|(old, new)| (context(old), context(new)))?;
        let unlike = |own: &Map, other: &Map| -> Map {
            own.clone().into_iter().filter(|(key, it)| other.get(key) != Some(it)).collect()
        };
        Some((path.into(), map! { "old" => unlike(&old, &new), "new" => unlike(&new, &old) }.into()))
    };
    said.lines().filter_map(one).collect()
}
