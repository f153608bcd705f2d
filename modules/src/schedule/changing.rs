//! The functions that change a schedule.

use std::time::Duration;

use sylvite_common::capability::{Errand, Fleet, Pillar, Schedule, ScheduleOrder, ScheduleView};
use sylvite_common::function::{Function, Result};
use sylvite_common::job::Call;
use sylvite_common::target::Target;
use sylvite_common::{Map, Value, functions, map, yaml};
use sylvite_macros::{FromArgs, function};
use sylvite_schedule::TIME_FORMAT;

use super::change::{Change, Saving, own};
use super::item::{Item, arguments};
use super::{find, listed, verdict};

pub const FUNCTIONS: &[Function] = functions![
    add,
    modify,
    delete,
    purge,
    enable,
    disable,
    enable_job,
    disable_job,
    postpone_job,
    skip_job,
    save,
    reload,
    copy,
    move_job
];

const SAVED: Saving = Saving { persist: true, offline: false };

/// How long other minions get to take a job.
const PATIENCE: Duration = Duration::from_secs(5);

#[derive(FromArgs)]
struct Manner {
    /// Says what would be done, and does nothing.
    #[default(false)]
    test: bool,
}

/// Plans a change and makes it. The answer has Salt's `result`, `comment` and `changes`.
async fn carry_out(
    schedule: &dyn Schedule,
    saving: Saving,
    Manner { test }: Manner,
    plan: impl FnOnce(&ScheduleView) -> Result<Change, String>,
) -> Result<Map> {
    let (said, changes) = match plan(&schedule.ask(ScheduleOrder::Read, saving.offline).await?) {
        Err(why) => (Err(why), Map::new()),
        // As in Salt, a dry run shows changes only where they have two sides.
        Ok(plan) if test => (Ok(plan.would), plan.changes.into_iter().filter(|it| it.1.as_map().is_some()).collect()),
        Ok(plan) => match plan.make(schedule, saving).await {
            Ok(()) => (Ok(plan.did), plan.changes),
            Err(why) => (Err(format!("The schedule is unchanged: {why}.")), Map::new()),
        },
    };
    Ok(verdict(said).into_iter().chain(map! { "changes" => changes }).collect())
}

fn without_changes(mut answer: Map) -> Map {
    answer.shift_remove("changes");
    answer
}

/// Adds a job.
#[function("schedule.add", example = "salt '*' schedule.add backup function=cmd.run job_args='[backup.sh]' when=2am")]
async fn add(
    schedule: &dyn Schedule,
    name: String,
    #[flatten] item: Item,
    #[flatten] saving: Saving,
    #[flatten] manner: Manner,
) -> Result<Map> {
    carry_out(schedule, saving, manner, |view| Change::add(view, &name, item)).await
}

/// Replaces a job. Of what is not given, only its `function` is kept.
#[function("schedule.modify", example = "salt '*' schedule.modify ping hours=2")]
async fn modify(
    schedule: &dyn Schedule,
    name: String,
    #[flatten] item: Item,
    #[flatten] saving: Saving,
    #[flatten] manner: Manner,
) -> Result<Map> {
    let view = schedule.ask(ScheduleOrder::Read, saving.offline).await?;
    match Change::modify(&view, &name, item).transpose() {
        Some(plan) => carry_out(schedule, saving, manner, |_| plan).await,
        None => {
            Ok(map! { "result" => true, "comment" => format!("Job {name} in correct state"), "changes" => Map::new() })
        }
    }
}

/// Removes a job. A run that has started goes on.
#[function("schedule.delete", example = "salt '*' schedule.delete backup")]
async fn delete(
    schedule: &dyn Schedule,
    name: String,
    #[flatten] saving: Saving,
    #[flatten] manner: Manner,
) -> Result<Map> {
    carry_out(schedule, saving, manner, |view| Change::delete(view, &name)).await
}

/// Removes every job but the pillar's and those whose names start with `__`.
#[function("schedule.purge", example = "salt '*' schedule.purge")]
async fn purge(schedule: &dyn Schedule, #[flatten] saving: Saving, #[flatten] manner: Manner) -> Result<Map> {
    let plan = |view: &ScheduleView| {
        let names = || view.own.keys().filter(|name| name.py_str() != "enabled" && !name.py_str().starts_with("__"));
        Ok(Change {
            entries: names().map(|name| (name.clone(), Value::Null)).collect(),
            would: names().map(|name| format!("Job: {} would be deleted from schedule.", name.py_str())).collect(),
            did: names().map(|name| format!("Deleted job: {} from schedule.", name.py_str())).collect(),
            changes: names().map(|name| (name.clone(), "removed".into())).collect(),
        })
    };
    carry_out(schedule, saving, manner, plan).await
}

/// Lets the schedule as a whole run again.
#[function("schedule.enable", example = "salt '*' schedule.enable")]
async fn enable(schedule: &dyn Schedule, #[flatten] saving: Saving, #[flatten] manner: Manner) -> Result<Map> {
    carry_out(schedule, saving, manner, |_| Ok(Change::switch_all(true))).await
}

/// Stops every job from starting, the pillar's too.
#[function("schedule.disable", example = "salt '*' schedule.disable")]
async fn disable(schedule: &dyn Schedule, #[flatten] saving: Saving, #[flatten] manner: Manner) -> Result<Map> {
    carry_out(schedule, saving, manner, |_| Ok(Change::switch_all(false))).await
}

/// Lets one job run again. What passed meanwhile is not made up for.
#[function("schedule.enable_job", example = "salt '*' schedule.enable_job backup")]
async fn enable_job(
    schedule: &dyn Schedule,
    name: String,
    #[flatten] saving: Saving,
    #[flatten] manner: Manner,
) -> Result<Map> {
    carry_out(schedule, saving, manner, |view| Change::switch(view, &name, true)).await
}

/// Stops one job from starting.
#[function("schedule.disable_job", example = "salt '*' schedule.disable_job backup")]
async fn disable_job(
    schedule: &dyn Schedule,
    name: String,
    #[flatten] saving: Saving,
    #[flatten] manner: Manner,
) -> Result<Map> {
    carry_out(schedule, saving, manner, |view| Change::switch(view, &name, false)).await
}

/// Moves the run that is due at `current_time` to `new_time`.
#[function(
    "schedule.postpone_job",
    example = "salt '*' schedule.postpone_job backup 2030-01-31T02:00:00 2030-01-31T04:00:00"
)]
async fn postpone_job(
    schedule: &dyn Schedule,
    name: String,
    current_time: String,
    new_time: String,
    #[named]
    #[default(TIME_FORMAT)]
    time_fmt: String,
    #[flatten] manner: Manner,
) -> Result<Map> {
    let plan = |view: &_| Change::except(view, &name, &current_time, Some(&new_time), &time_fmt);
    carry_out(schedule, SAVED, manner, plan).await.map(without_changes)
}

/// Leaves out the run that is due at `current_time`.
#[function("schedule.skip_job", example = "salt '*' schedule.skip_job backup 2030-01-31T02:00:00")]
async fn skip_job(
    schedule: &dyn Schedule,
    name: String,
    current_time: String,
    #[named]
    #[default(TIME_FORMAT)]
    time_fmt: String,
    #[flatten] manner: Manner,
) -> Result<Map> {
    let plan = |view: &_| Change::except(view, &name, &current_time, None, &time_fmt);
    carry_out(schedule, SAVED, manner, plan).await.map(without_changes)
}

/// Saves every job but the pillar's.
#[function("schedule.save", example = "salt '*' schedule.save")]
async fn save(schedule: &dyn Schedule, #[flatten] manner: Manner) -> Result<Map> {
    let (would, did) = ("Schedule would be saved.".into(), "Schedule (non-pillar items) saved.".into());
    let plan = |_: &_| Ok(Change { entries: Map::new(), would, did, changes: Map::new() });
    carry_out(schedule, SAVED, manner, plan).await.map(without_changes)
}

/// Refreshes a pillar that has a schedule, and takes up the jobs in `minion.d/schedule.conf`.
#[function("schedule.reload", example = "salt '*' schedule.reload")]
async fn reload(schedule: &dyn Schedule, pillar: &dyn Pillar) -> Result<Map> {
    let mut said = Vec::new();
    if pillar.current().contains_key("schedule") {
        pillar.refresh().await?;
        said.push("Reloaded schedule from pillar on minion.");
    }
    let file = schedule.ask(ScheduleOrder::Read, false).await?.dir.join("schedule.conf");
    match yaml::read_file(&file) {
        Err(error) if error.is_not_found() => {}
        read => {
            let entries = read.map_err(|error| error.to_string())?.get("schedule").and_then(Value::as_map).cloned();
            let changes = entries.ok_or_else(|| format!("{} has no map under `schedule`", file.display()))?;
            schedule.ask(ScheduleOrder::Edit { changes, persist: false }, false).await?;
            said.push("Reloaded schedule on minion from schedule.conf.");
        }
    }
    Ok(verdict(Ok(said)))
}

/// Adds a job to the minions that match a glob. The master's `peer` must let this one run `schedule.add` on them.
#[function("schedule.copy", example = "salt web1 schedule.copy backup 'web*'")]
async fn copy(
    schedule: &dyn Schedule,
    fleet: &dyn Fleet,
    name: String,
    target: String,
    #[flatten] manner: Manner,
) -> Result<Map> {
    let view = schedule.ask(ScheduleOrder::Read, false).await?;
    let kwargs = match find(&view, &name) {
        None => return Ok(verdict(Err::<(), _>(format!("Job {name} does not exist.")))),
        Some(_) if manner.test => return Ok(verdict(Ok(format!("Job: {name} would be copied from schedule.")))),
        Some(entry) => arguments(listed(&name, entry)),
    };
    let call = Call { kwargs, ..Call::new("schedule.add") };
    let answers =
        fleet.ask(Errand::Publish { target: Target::Glob(target), call, timeout: PATIENCE, depth: 0 }).await?;
    let has_taken = |answer: &Value| answer.get("ret").and_then(|it| it.get("result")) == Some(&true.into());
    let (taken, refused): (Map, Map) =
        answers.into_map().unwrap_or_default().into_iter().partition(|it| has_taken(&it.1));
    let (said, minions) = match (taken.is_empty(), refused.is_empty()) {
        (false, true) => (Ok(format!("Copied Job {name} from schedule to minion(s).")), taken),
        (true, true) => (Err("No minion answered.".into()), taken),
        (_, false) => (Err("These minions did not take the job.".into()), refused),
    };
    Ok(verdict(said).into_iter().chain(map! { "minions" => minions.into_keys().collect::<Value>() }).collect())
}

/// As `schedule.copy`, and then removes the job here if all that answered have taken it.
#[function("schedule.move", example = "salt web1 schedule.move backup web2")]
async fn move_job(
    schedule: &dyn Schedule,
    fleet: &dyn Fleet,
    name: String,
    target: String,
    #[flatten] manner: Manner,
) -> Result<Map> {
    let movable = own(&schedule.ask(ScheduleOrder::Read, false).await?, &name);
    if movable.is_err() || manner.test {
        return Ok(verdict(movable.map(|_| format!("Job: {name} would be moved from schedule."))));
    }
    let mut answer = copy(schedule, fleet, name.clone(), target, manner).await?;
    if answer["result"].is_truthy() {
        schedule.ask(ScheduleOrder::Edit { changes: map! { &name => () }, persist: true }, false).await?;
        answer.insert("comment".into(), format!("Moved Job {name} from schedule.").into());
    }
    Ok(answer)
}
