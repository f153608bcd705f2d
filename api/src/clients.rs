//! Has the master carry out a command, and tells what came of it as Salt's clients do.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use axum::http::StatusCode;
use sylvite_common::event::Event;
use sylvite_common::job::{Call, Outcome, Return};
use sylvite_common::{Jid, Map, MinionId, Value, map};
use sylvite_transport::local::{Progress, Publish, Reply, Request};

use crate::caller::Caller;
use crate::lowstate::{Command, Shape};
use crate::problem::{Problem, Result};

/// The items that it adds to `return`: one, or for a batch one a minion.
pub async fn run(caller: &Caller, command: Command) -> Result<Vec<Value>> {
    let told = match command {
        Command::Job { publish, shape, ignored } => {
            let course = Course::follow(caller, *publish).await?;
            // Only now, so that a stranger cannot fill the log.
            if !ignored.is_empty() {
                tracing::warn!(
                    "a command for {} had names without effect: {:.200}",
                    course.funs.join(","),
                    ignored.join(", ")
                );
            }
            return Ok(course.tell(shape));
        }
        Command::Runner { call, full: false, patience } => returned(&runner(caller, call, patience).await?.1),
        Command::Runner { call, full: true, patience } => {
            let mut data = about("runner", &call, caller).await?;
            data.insert("fun_args".into(), call.plain_arg());
            let (jid, outcome) = runner(caller, call, patience).await?;
            report(format!("salt/run/{jid}/ret"), data, &jid, &outcome)
        }
        Command::Wheel(call) => {
            let mut data = about("wheel", &call, caller).await?;
            let (jid, outcome) = wheel(caller, call).await?;
            data.insert("tag".into(), format!("salt/wheel/{jid}").into());
            report(format!("salt/wheel/{jid}"), data, &jid, &outcome)
        }
        Command::StartRunner(call) => {
            start(caller, "run", Request::Start { call, timeout: None, sudo_user: None }).await?
        }
        Command::StartWheel(call) => start(caller, "wheel", Request::Wheel { call, wait: false }).await?,
    };
    Ok(vec![told])
}

pub async fn runner(caller: &Caller, call: Call, patience: Option<Duration>) -> Result<(Jid, Outcome)> {
    let request = Request::Run { call, timeout: None, sudo_user: None };
    let Some(patience) = patience else { return ran(caller.reply(&request).await?) };
    // To hang up would interrupt the runner, which in Salt goes on.
    let caller = caller.clone();
    let reply = tokio::spawn(async move { caller.reply(&request).await });
    let late = |_| Problem::new(StatusCode::GATEWAY_TIMEOUT, "the runner has not ended within `timeout`, and goes on");
    ran(tokio::time::timeout(patience, reply).await.map_err(late)?.map_err(|_| Problem::unexpected_reply())??)
}

pub async fn wheel(caller: &Caller, call: Call) -> Result<(Jid, Outcome)> {
    ran(caller.reply(&Request::Wheel { call, wait: true }).await?)
}

/// With its secrets, which are for the one who asked.
pub fn returned(outcome: &Outcome) -> Value {
    outcome.value.unpack().exposed()
}

fn of_minion(outcome: &Outcome) -> Value {
    outcome.shown().exposed()
}

fn ran(reply: Reply) -> Result<(Jid, Outcome)> {
    let Reply::Ran { jid, outcome } = reply else { return Err(Problem::unexpected_reply()) };
    Ok((jid, outcome))
}

async fn start(caller: &Caller, kind: &str, request: Request) -> Result<Value> {
    let Reply::Job(Progress::Published(jid)) = caller.reply(&request).await? else {
        return Err(Problem::unexpected_reply());
    };
    Ok(map! { "tag" => format!("salt/{kind}/{jid}"), "jid" => &jid }.into())
}

async fn about(kind: &str, call: &Call, caller: &Caller) -> Result<Map> {
    Ok(map! { "fun" => format!("{kind}.{}", call.fun), "user" => caller.name().await? })
}

/// In the form of the event that ends the call.
fn report(tag: String, about: Map, jid: &Jid, outcome: &Outcome) -> Value {
    let mut data = Event::new("", about, jiff::Timestamp::now()).data.unpack().into_map().unwrap_or_default();
    data.extend(map! { "jid" => jid, "return" => returned(outcome), "success" => !outcome.failed });
    map! { "tag" => tag, "data" => data }.into()
}

/// All that the master said of a job.
#[derive(Default)]
struct Course {
    funs: Vec<String>,
    jid: Option<Jid>,
    /// In a batch, each minion's own.
    jids: HashMap<MinionId, Jid>,
    expected: Vec<MinionId>,
    dropped: HashSet<MinionId>,
    returns: Vec<Return>,
    missing: Vec<MinionId>,
}

impl Course {
    async fn follow(caller: &Caller, publish: Publish) -> Result<Self> {
        let mut course = Self { funs: publish.calls.iter().map(|it| it.fun.clone()).collect(), ..Self::default() };
        let mut client = caller.ask(&Request::Publish(publish)).await?;
        loop {
            let Reply::Job(progress) = client.next().await? else { return Err(Problem::unexpected_reply()) };
            match progress {
                Progress::Expected { ids, .. } => course.expected.extend(ids),
                Progress::Published(jid) => course.jid = Some(jid),
                Progress::Wave { jid, ids } => course.jids.extend(ids.into_iter().map(|id| (id, jid.clone()))),
                Progress::Dropped(ids) => course.dropped.extend(ids),
                Progress::Returns(returns) => course.returns.extend(returns),
                Progress::Missing { ids, .. } => course.missing.extend(ids),
                Progress::Output(_) => {}
                Progress::Done => return Ok(course),
            }
        }
    }

    fn tell(&self, shape: Shape) -> Vec<Value> {
        let value = |it: &Return| if shape == Shape::FullReturns { self.full(it) } else { self.each(it, of_minion) };
        let silent = self.missing.iter().map(|id| (Value::from(id), false.into()));
        let all = self.returns.iter().map(|it| (Value::from(&it.id), value(it))).chain(silent);
        match (shape, &self.jid) {
            (Shape::Returns | Shape::FullReturns, _) => vec![all.collect::<Map>().into()],
            (Shape::OneByOne, _) => all.map(|entry| Map::from([entry]).into()).collect(),
            (Shape::Receipt, None) => vec![Map::new().into()],
            (Shape::Receipt, Some(jid)) => {
                let minions: Value = self.expected.iter().filter(|id| !self.dropped.contains(*id)).collect();
                vec![map! { "jid" => jid, "minions" => minions }.into()]
            }
        }
    }

    fn full(&self, of: &Return) -> Value {
        let mut full = map! { "ret" => self.each(of, of_minion) };
        if let [Outcome { out: Some(out), .. }] = &of.outcomes[..] {
            full.insert("out".into(), out.into());
        }
        let jid = self.jids.get(&of.id).or(self.jid.as_ref());
        full.extend(map! { "retcode" => self.each(of, |it| it.retcode.into()), "jid" => jid });
        full.into()
    }

    /// One fact of the outcome, or for several functions a map from each to that fact.
    fn each(&self, of: &Return, fact: impl Fn(&Outcome) -> Value) -> Value {
        match &of.outcomes[..] {
            [outcome] if self.funs.len() == 1 => fact(outcome),
            all => self.funs.iter().zip(all).map(|(fun, it)| (Value::from(fun), fact(it))).collect::<Map>().into(),
        }
    }
}
