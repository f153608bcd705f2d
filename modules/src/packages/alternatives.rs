//! Which of several programs a common name leads to.

use std::path::Path;

use sylvite_common::function::{Function, Result};
use sylvite_common::{Map, Value, functions, map};
use sylvite_macros::{FromArgs, function};
use sylvite_render::Place;
use sylvite_state::{Planned, Report, Stage, State, StateFunction, states};

use crate::host::{Tool, file_name, operand, which};

pub const FUNCTIONS: &[Function] =
    functions![display, show_current, show_link, check_exists, check_installed, install, remove, set, auto];
pub const STATES: &[StateFunction] = states![Install, Remove, Set, Auto];

fn tool(action: &str, words: &[&str]) -> Result<Tool> {
    let program = if which("update-alternatives").is_some() { "update-alternatives" } else { "alternatives" };
    Ok(Tool::new(program).arg(action).args(words.iter().map(|it| operand(it)).collect::<Result<Vec<_>>>()?))
}

fn change(place: &Place, tool: Tool) -> Result<String> {
    Ok(tool.run(place)?.trim_end().to_owned())
}

fn current(name: &str) -> Result<Option<String>> {
    Ok(Path::new("/etc/alternatives").join(file_name(name)?).read_link().ok().map(|it| it.display().to_string()))
}

/// Returns what the system's tool says of a group of alternatives.
#[function("alternatives.display", example = "salt '*' alternatives.display editor", read_only)]
fn display(place: &Place, name: String) -> Result<String> {
    let output = tool("--display", &[&name])?.output(place)?;
    Ok(if output.code == 0 { output.stdout.trim_end() } else { output.message() }.to_owned())
}

/// Returns what an alternative points to, or False if there is no such alternative.
#[function("alternatives.show_current", example = "salt '*' alternatives.show_current editor", read_only)]
fn show_current(_place: &Place, name: String) -> Result<Value> {
    Ok(current(&name)?.map_or(false.into(), Value::from))
}

/// Returns the link by which a group is used, or False.
#[function("alternatives.show_link", example = "salt '*' alternatives.show_link editor", read_only)]
fn show_link(_place: &Place, name: String) -> Result<Value> {
    let (name, folders) =
        (file_name(&name)?, ["/var/lib/dpkg/alternatives", "/var/lib/alternatives", "/var/lib/rpm/alternatives"]);
    let record = folders.iter().find_map(|it| std::fs::read_to_string(Path::new(it).join(name)).ok());
    Ok(record.as_deref().and_then(|it| it.lines().nth(1)).map_or(false.into(), Value::from))
}

/// Returns whether a path is one of a group's choices.
#[function("alternatives.check_exists", example = "salt '*' alternatives.check_exists editor /bin/nano", read_only)]
fn check_exists(place: &Place, name: String, path: String) -> Result<bool> {
    Ok(display(place, name)?.lines().any(|it| it.strip_prefix(&path).is_some_and(|rest| rest.starts_with(" - "))))
}

/// Returns whether a path is the one that a group points to.
#[function(
    "alternatives.check_installed",
    example = "salt '*' alternatives.check_installed editor /bin/nano",
    read_only
)]
fn check_installed(_place: &Place, name: String, path: String) -> Result<bool> {
    Ok(current(&name)? == Some(path))
}

/// Adds a choice to a group.
#[function("alternatives.install", example = "salt '*' alternatives.install editor /usr/bin/editor /bin/nano 50")]
fn install(place: &Place, name: String, link: String, path: String, priority: i32) -> Result<String> {
    change(place, tool("--install", &[&link, &name, &path])?.arg(priority.to_string()))
}

/// Takes a choice out of a group.
#[function("alternatives.remove", example = "salt '*' alternatives.remove editor /bin/nano")]
fn remove(place: &Place, name: String, path: String) -> Result<String> {
    change(place, tool("--remove", &[&name, &path])?)
}

/// Has a group point to one of its choices.
#[function("alternatives.set", example = "salt '*' alternatives.set editor /bin/nano")]
fn set(place: &Place, name: String, path: String) -> Result<String> {
    change(place, tool("--set", &[&name, &path])?)
}

/// Has a group point to the choice with the highest priority.
#[function("alternatives.auto", example = "salt '*' alternatives.auto editor")]
fn auto(place: &Place, name: String) -> Result<String> {
    change(place, tool("--auto", &[&name])?)
}

#[derive(FromArgs)]
struct Install {
    name: String,
    /// The link by which the group is used.
    link: String,
    path: String,
    /// That of a choice that is there already stays as it is.
    priority: Value,
}

impl State for Install {
    const NAMES: &[&str] = &["alternatives.install"];
    const SUMMARY: &str = "A path is one of the choices of a group of alternatives.";
    type Args = Self;
    type Plan = Self;

    fn plan(stage: &Stage, args: Self) -> Result<Planned<Self>> {
        Ok(match check_exists(stage.place, args.name.clone(), args.path.clone())? {
            true => Planned::right(format!("Alternative {} for {} is already registered", args.path, args.name)),
            false => Planned::Change(args),
        })
    }

    fn describe(Self { name, path, priority, .. }: Self) -> Report {
        Report::would(
            format!("Alternative will be set for {name} to {path} with priority {}", priority.py_str()),
            Map::new(),
        )
    }

    fn apply(stage: &Stage, Self { name, link, path, priority }: Self) -> Result<Report> {
        let rank = priority.py_str().trim().parse().map_err(|_| "Argument 'priority' must be a whole number")?;
        install(stage.place, name.clone(), link.clone(), path.clone(), rank)?;
        let comment = match current(&name)?.as_ref() == Some(&path) {
            true => format!("Alternative for {name} set to path {path} with priority {rank}"),
            false => format!("Alternative {path} for {name} registered with priority {rank} and not set to default"),
        };
        Ok(Report::done(comment, map! { "name" => name, "link" => link, "path" => path, "priority" => priority }))
    }
}

#[derive(FromArgs)]
struct Choice {
    name: String,
    path: String,
}

struct Remove;

impl State for Remove {
    const NAMES: &[&str] = &["alternatives.remove"];
    const SUMMARY: &str = "A path is not one of the choices of a group of alternatives.";
    type Args = Choice;
    type Plan = Choice;

    fn plan(stage: &Stage, args: Choice) -> Result<Planned<Choice>> {
        let name = &args.name;
        Ok(match current(name)? {
            _ if check_exists(stage.place, name.clone(), args.path.clone())? => Planned::Change(args),
            Some(path) => Planned::right(format!("Alternative for {name} is set to it's default path {path}")),
            None => Planned::right(format!("Alternative for {name} doesn't exist")),
        })
    }

    fn describe(Choice { name, .. }: Choice) -> Report {
        Report::would(format!("Alternative for {name} will be removed"), Map::new())
    }

    fn apply(stage: &Stage, Choice { name, path }: Choice) -> Result<Report> {
        remove(stage.place, name.clone(), path)?;
        let left = current(&name)?;
        let ending = left.as_ref().map(|it| format!(". Falling back to path {it}")).unwrap_or_default();
        Ok(Report::done(format!("Alternative for {name} removed{ending}"), map! { "path" => left }))
    }
}

struct Set;

impl State for Set {
    const NAMES: &[&str] = &["alternatives.set"];
    const SUMMARY: &str = "A group of alternatives points to one of its choices.";
    type Args = Choice;
    type Plan = Choice;

    fn plan(_: &Stage, args: Choice) -> Result<Planned<Choice>> {
        Ok(match current(&args.name)?.as_ref() == Some(&args.path) {
            true => Planned::right(format!("Alternative for {} already set to {}", args.name, args.path)),
            false => Planned::Change(args),
        })
    }

    fn describe(Choice { name, path }: Choice) -> Report {
        Report::would(format!("Alternative for {name} will be set to path {path}"), Map::new())
    }

    fn apply(stage: &Stage, Choice { name, path }: Choice) -> Result<Report> {
        if !check_exists(stage.place, name.clone(), path.clone())? {
            return Err(format!("Alternative {path} for {name} doesn't exist").into());
        }
        set(stage.place, name.clone(), path.clone())?;
        Ok(Report::done(format!("Alternative for {name} set to path {path}"), map! { "path" => path }))
    }
}

#[derive(FromArgs)]
struct Auto {
    name: String,
}

impl State for Auto {
    const NAMES: &[&str] = &["alternatives.auto"];
    const SUMMARY: &str = "A group of alternatives follows the priorities of its choices.";
    type Args = Self;
    type Plan = Self;

    fn plan(stage: &Stage, args: Self) -> Result<Planned<Self>> {
        let shown = display(stage.place, args.name.clone())?;
        let is_auto =
            shown.lines().next().is_some_and(|it| it.ends_with(" auto mode") || it.ends_with(" status is auto."));
        Ok(if is_auto { Planned::right(format!("{} already in auto mode", args.name)) } else { Planned::Change(args) })
    }

    fn describe(Self { name }: Self) -> Report {
        Report::would(format!("{name} will be put in auto mode"), Map::new())
    }

    fn apply(stage: &Stage, Self { name }: Self) -> Result<Report> {
        Ok(Report::done("", map! { "result" => auto(stage.place, name)? }))
    }
}
