//! `reactor.*`: the rules of this master's reactor, and what they would do.

use sylvite_common::capability::Described;
use sylvite_common::config::ReactorRule;
use sylvite_common::function::{Error, Function, Reply, Result};
use sylvite_common::{Map, Value, functions, map};
use sylvite_macros::function;
use sylvite_reactor::{Action, Cue};

use super::Runner;
use crate::events;

pub(super) const FUNCTIONS: &[Function] = functions![list, add, delete, test];

/// Lists the patterns, each with its files.
#[function("reactor.list", example = "salt-run reactor.list", read_only)]
async fn list(runner: &Runner) -> Value {
    let rules = runner.master.reactor().rules();
    let listed = |same: &[std::sync::Arc<ReactorRule>]| map! { same[0].tags.as_str() => same.iter().map(|it| &it.file).collect::<Value>() };
    rules.chunk_by(|a, b| a.tags == b.tags).map(listed).collect()
}

/// Adds a pattern with its files, until the master stops.
#[function("reactor.add", example = "salt-run reactor.add 'myco/*' reactors='[salt://reactor/myco.sls]'")]
async fn add(runner: &Runner, event: String, reactors: Value) -> Result<Map> {
    let (master, rules) = (&runner.master, ReactorRule::read_all(&event, &reactors).map_err(Error::Invocation)?);
    if master.reactor().rules().iter().any(|rule| rule.tags.as_str() == event) {
        return Ok(map! { "status" => false, "comment" => "Reactor already exists." });
    }
    master.reactor().add(&rules);
    master.first_rule.send_modify(|cursor| _ = cursor.get_or_insert(master.journal.head()));
    Ok(map! { "status" => true, "comment" => "Reactor added." })
}

/// Takes a pattern away, until the master stops.
#[function("reactor.delete", example = "salt-run reactor.delete 'myco/*'")]
async fn delete(runner: &Runner, event: String) -> Map {
    let was_there = runner.master.reactor().remove(&event);
    map! { "status" => was_there, "comment" => if was_there { "Reactor deleted." } else { "Reactor does not exist." } }
}

/// Shows, by file, what an event would set off, with the minions of each job. Nothing is sent, but the functions that
/// a template itself calls do run.
#[function("reactor.test", example = "salt-run reactor.test salt/beacon/web1/load/ data='{id: web1, 1m: 9}'")]
async fn test(runner: &Runner, tag: String, data: Option<Map>) -> Result<Reply> {
    let (master, data) = (&runner.master, data.unwrap_or_default());
    let minion = data.get("id").and_then(|id| id.as_str()?.parse().ok());
    let (cue, mut shown, mut retcode) = (Cue { event: events::now(tag, data), minion }, Vec::new(), 0);
    for rule in master.reactor().rules() {
        let Some(cue) = cue.under(&rule.tags) else { continue };
        let place = std::sync::Arc::new(master.place_for(runner.who.clone()).await);
        let (mut reactions, mut errors) = (Vec::new(), Vec::new());
        for reaction in sylvite_reactor::render(place, &rule.file, &cue.event).await {
            match reaction {
                Ok(reaction) => {
                    errors.extend(
                        lacking(runner, &reaction.action).await.map(|fun| format!("'{fun}' is not available.")),
                    );
                    reactions.push(map! { &reaction.id => describe(runner, &reaction).await });
                }
                Err(why) => errors.push(why),
            }
        }
        let mut entry = map! { "pattern" => rule.tags.as_str(), "reactor" => &rule.file, "reactions" => reactions };
        retcode |= i32::from(!errors.is_empty());
        entry.extend((!errors.is_empty()).then(|| ("errors".into(), errors.into())));
        shown.push(entry);
    }
    Ok(Reply::new(shown, retcode))
}

/// Only a minion knows which functions it has.
async fn lacking<'a>(runner: &Runner, action: &'a Action) -> Option<&'a str> {
    match action {
        Action::Runner(call) => matches!(Described::function(runner, &call.fun).await, Ok(None)).then_some(&call.fun),
        Action::Wheel(call) => super::WHEEL.get(&call.fun).is_none().then_some(&call.fun),
        Action::Local { .. } | Action::Caller(_) => None,
    }
}

async fn describe(runner: &Runner, reaction: &sylvite_reactor::Reaction) -> Map {
    let mut described = reaction.describe();
    if let Action::Local { target, .. } = &reaction.action {
        let minions = crate::publish::preview(&runner.master, target).await;
        described.insert("minions".into(), minions.map_or_else(Value::from, |ids| ids.iter().collect()));
    }
    described
}
