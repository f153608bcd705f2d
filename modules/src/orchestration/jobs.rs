//! `salt.state` and `salt.function`: a job for minions as one step of an orchestration.

use sylvite_common::capability::Host;
use sylvite_common::function::{Error, Result};
use sylvite_common::job::{Call, Outcome, Silence};
use sylvite_common::{Jid, Map, MinionId, Value, map};
use sylvite_macros::FromArgs;
use sylvite_render::Place;
use sylvite_state::{Others, Planned, Report, Stage, State};

use super::{Order, Whom, call_of, conductor};
use crate::states::whole::arguments;

const LACKING: &[&str] = &["ret", "ret_config", "ret_kwargs", "ssh", "roster"];

arguments!(Apply(Tree, Whom));
arguments!(Run(Function, Whom));

/// A job that is ready to go.
struct Step {
    place: Place,
    /// `state` or `function`, and the state's name.
    label: (&'static str, String),
    order: Order,
    expect_minions: bool,
    may_fail: Vec<String>,
}

/// What came of a step.
struct Heard {
    jid: Option<Jid>,
    /// A minion that gave no return is among them only if it was expected.
    minions: Vec<(MinionId, Result<Outcome, Silence>)>,
    warnings: Vec<String>,
    may_fail: Vec<String>,
}

impl Step {
    fn new(stage: &Stage, label: (&'static str, String), whom: &Whom, mut call: Call) -> Result<Self> {
        conductor(&*stage.place.capabilities)?;
        mark(stage, &mut call);
        let failhard = stage.low.get("failhard").or(stage.place.get::<dyn Host>()?.opts().get("failhard"));
        let order = whom.order(call, failhard.is_some_and(Value::is_truthy))?;
        Ok(Self { place: stage.place.clone(), label, order, expect_minions: false, may_fail: Vec::new() })
    }

    fn expecting(self, expect_minions: bool, fail_minions: Option<Vec<String>>) -> Self {
        let may_fail = fail_minions.iter().flatten().flat_map(|it| it.split(',')).map(|id| id.trim().into()).collect();
        Self { expect_minions, may_fail, ..self }
    }

    fn take(self) -> Result<Heard> {
        let Self { place, label: (kind, name), order, expect_minions, may_fail } = self;
        let master = conductor(&*place.capabilities)?;
        let mut args = map! {
            "arg" => order.call.args.clone(),
            "kwarg" => order.call.kwargs.clone(),
            "timeout" => order.timeout.map(|it| it.as_secs_f64()),
            "tgt_type" => order.target.tgt_type(),
            "expect_minions" => expect_minions,
        };
        args.extend(order.batch.iter().map(|size| ("batch".into(), size.into())));
        args.extend(order.subset.map(|count| ("subset".into(), count.into())));
        master.announce(map! { "type" => kind, "tgt" => order.target.tgt(), "name" => name, "args" => args });
        let mut heard = Heard { jid: None, minions: Vec::new(), warnings: Vec::new(), may_fail };
        for (id, answer) in place.wait(master.publish(order))? {
            heard.jid = heard.jid.or(answer.jid);
            match answer.outcome {
                Err(why) if !expect_minions => heard.warnings.push(format!("{id}: {}", why.message())),
                outcome => heard.minions.push((id, outcome)),
            }
        }
        Ok(heard)
    }
}

/// Keeps a secret that a template has put in an argument out of the journal.
pub(super) fn mark(stage: &Stage, call: &mut Call) {
    let mut secrets = stage.renderer.known_secrets();
    secrets.add_pillar(stage.place);
    call.args.iter_mut().chain(call.kwargs.values_mut()).for_each(|it| *it = secrets.mark(std::mem::take(it)));
}

impl Heard {
    fn must_succeed(&self, id: &MinionId) -> bool {
        !self.may_fail.iter().any(|it| it == id.as_str())
    }

    fn report(self, has_failed: bool, comment: String, changes: Map) -> Report {
        Report { result: Some(!has_failed), comment, changes, warnings: self.warnings, jid: self.jid }
    }
}

fn listed<'a>(ids: impl IntoIterator<Item = &'a Value>) -> String {
    ids.into_iter().map(Value::py_str).collect::<Vec<_>>().join(", ")
}

#[derive(FromArgs)]
struct Tree {
    name: String,
    /// Apply all that the top file gives each minion.
    #[default(false)]
    highstate: bool,
    sls: Option<Vec<String>>,
    /// Apply all that this top file gives each minion.
    top: Option<String>,
    saltenv: Option<String>,
    pillarenv: Option<String>,
    /// Data to go over each minion's pillar.
    pillar: Option<Map>,
    exclude: Option<Value>,
    /// Goes over the minions' `test` option. A dry run of the orchestration is always dry on them too.
    test: Option<bool>,
    #[default(false)]
    queue: bool,
    #[default(false)]
    concurrent: bool,
    /// A minion that gives no return has failed, and so has a target that matches nobody.
    #[default(true)]
    expect_minions: bool,
    /// Minions whose failure does not count.
    fail_minions: Option<Vec<String>>,
    /// How many others may fail.
    #[default(0)]
    allow_fail: usize,
}

pub struct Applying {
    step: Step,
    allow_fail: usize,
}

impl State for Apply {
    const NAMES: &[&str] = &["salt.state"];
    const SUMMARY: &str = "In an orchestration: applies states on minions.";
    const LACKING: &[&str] = LACKING;
    const OTHERS: Others = Others::Warned;
    type Args = Self;
    type Plan = Applying;

    fn plan(stage: &Stage, Self(args, whom): Self) -> Result<Planned<Applying>> {
        let (fun, first) = match (args.highstate, args.top, args.sls.filter(|it| !it.is_empty())) {
            (true, ..) => ("state.highstate", None),
            (_, Some(top), _) => ("state.top", Some(top)),
            (_, _, Some(sls)) => ("state.sls", Some(sls.join(","))),
            _ => return Err(Error::new("No highstate or sls specified, no execution made")),
        };
        let mut kwargs = map! {
            "test" => args.test,
            "pillar" => args.pillar.filter(|it| !it.is_empty()),
            "pillarenv" => args.pillarenv,
            "saltenv" => args.saltenv,
            "exclude" => args.exclude,
            "queue" => args.queue,
            "concurrent" => args.concurrent,
        };
        kwargs.retain(|_, value| *value != Value::Null);
        let call = Call { fun: fun.into(), args: first.into_iter().map(Value::from).collect(), kwargs };
        let step = Step::new(stage, ("state", args.name), &whom, call)?;
        let step = step.expecting(args.expect_minions, args.fail_minions);
        Ok(Planned::Change(Applying { step, allow_fail: args.allow_fail }))
    }

    /// Only the minions know what would change.
    fn describe(mut plan: Applying) -> Report {
        plan.step.order.call.kwargs.insert("test".into(), true.into());
        plan.run().unwrap_or_else(|why| Report::failed(why.to_string(), Map::new()))
    }

    fn apply(_: &Stage, plan: Applying) -> Result<Report> {
        plan.run()
    }
}

impl Applying {
    fn run(self) -> Result<Report> {
        let is_dry = self.step.order.call.kwargs.get("test").is_some_and(Value::is_truthy);
        let (expect_minions, heard) = (self.step.expect_minions, self.step.take()?);
        if heard.minions.is_empty() && expect_minions {
            return Ok(heard.report(true, "No minions returned".into(), Map::new()));
        }
        let (mut changed, mut unchanged, mut failed, mut details) = (Map::new(), Vec::new(), Vec::new(), String::new());
        for (id, outcome) in &heard.minions {
            let value = outcome.as_ref().map_or(false.into(), |it| it.shown());
            let states = value.as_map().filter(|_| outcome.as_ref().is_ok_and(|it| it.retcode == 0));
            if states.is_some_and(|all| !all.values().any(|it| it.get("changes").is_some_and(Value::is_truthy))) {
                unchanged.push(id.into());
                continue;
            } else if states.is_none() && heard.must_succeed(id) {
                failed.push(id.into());
                details.extend(detail(outcome, &value).map(|what| format!("\nMinion {id} {what}")));
            }
            changed.insert(id.into(), value);
        }
        let has_failed = failed.len() > self.allow_fail;
        let mut comment = format!("Run failed on minions: {}{details}", listed(&failed));
        if !has_failed {
            comment = "States ran successfully.".into();
            comment.extend((!changed.is_empty()).then(|| format!(" Updating {}.", listed(changed.keys()))));
            comment.extend((!unchanged.is_empty()).then(|| format!(" No changes made to {}.", listed(&unchanged))));
        }
        let is_pending = is_dry && !has_failed && !changed.is_empty();
        let changes = (!changed.is_empty()).then(|| map! { "out" => "highstate", "ret" => changed });
        let report = heard.report(has_failed, comment, changes.unwrap_or_default());
        Ok(Report { result: report.result.filter(|_| !is_pending), ..report })
    }
}

/// States that ran speak for themselves.
fn detail(outcome: &Result<Outcome, Silence>, value: &Value) -> Option<String> {
    match (outcome, value.masked()) {
        (Err(why), _) => Some(format!("did not return a state result. [{why}]")),
        (_, Value::Map(_)) => None,
        (_, Value::List(errors)) => {
            Some(format!("returned errors: {}", errors.iter().map(Value::py_str).collect::<Vec<_>>().join("; ")))
        }
        (_, other) => Some(format!("returned {} instead of a state result.", other.py_repr())),
    }
}

#[derive(FromArgs)]
struct Function {
    /// The function.
    name: String,
    arg: Option<Value>,
    kwarg: Option<Map>,
    /// A minion that gives no return has failed.
    #[default(false)]
    expect_minions: bool,
    /// Minions whose failure does not count.
    fail_minions: Option<Vec<String>>,
    /// A function on the master that is given each return, and says whether it is good.
    fail_function: Option<String>,
}

pub struct Running {
    step: Step,
    judge: Option<String>,
    warning: Option<String>,
}

impl State for Run {
    const NAMES: &[&str] = &["salt.function"];
    const SUMMARY: &str = "In an orchestration: runs a function on minions.";
    const LACKING: &[&str] = LACKING;
    const OTHERS: Others = Others::Warned;
    type Args = Self;
    type Plan = Running;

    fn plan(stage: &Stage, Self(args, whom): Self) -> Result<Planned<Running>> {
        let (arg, warning) = match args.arg {
            Some(Value::List(items)) => (items, None),
            Some(Value::Str(words)) => {
                let warning = "Please specify 'arg' as a list of arguments.".to_owned();
                (words.split_whitespace().map(Value::from).collect(), Some(warning))
            }
            one => (Vec::from_iter(one), None),
        };
        let call = call_of(&args.name, &arg, args.kwarg);
        let step = Step::new(stage, ("function", args.name), &whom, call)?;
        let step = step.expecting(args.expect_minions, args.fail_minions);
        Ok(Planned::Change(Running { step, judge: args.fail_function, warning }))
    }

    fn describe(Running { step: Step { order, .. }, warning, .. }: Running) -> Report {
        let comment =
            format!("Function {} would be executed on target {}", order.call.fun, order.target.tgt().py_str());
        Report { warnings: Vec::from_iter(warning), ..Report::would(comment, Map::new()) }
    }

    fn apply(stage: &Stage, Running { step, judge, warning }: Running) -> Result<Report> {
        let (fun, mut heard) = (step.order.call.fun.clone(), step.take()?);
        heard.warnings.extend(warning);
        if heard.minions.is_empty() {
            return Ok(heard.report(true, "No minions responded".into(), Map::new()));
        }
        let (mut returns, mut failed, mut reasons) = (Map::new(), Vec::new(), String::new());
        for (id, outcome) in &heard.minions {
            let value = outcome.as_ref().map_or(false.into(), |it| it.shown());
            let mut is_good = value != false.into() && outcome.as_ref().is_ok_and(|it| it.retcode == 0);
            if let Some(judge) = judge.as_ref().filter(|_| is_good) {
                is_good = stage.call(judge, vec![value.clone()], Map::new())?.value.is_truthy();
            }
            failed.extend((!is_good && heard.must_succeed(id)).then(|| id.into()));
            reasons.extend(outcome.as_ref().err().map(|why| format!("\n{id}: {}", why.message())));
            returns.insert(id.into(), value);
        }
        let verdict = match failed.is_empty() {
            true => "Function ran successfully.".to_owned(),
            false => format!("Running function {fun} failed on minions: {}", listed(&failed)),
        };
        let comment = format!("{verdict} Function {fun} ran on {}.{reasons}", listed(returns.keys()));
        Ok(heard.report(!failed.is_empty(), comment, map! { "ret" => returns }))
    }
}
