//! The functions that leave a schedule as it is.

use sylvite_common::capability::{Schedule, ScheduleOrder, ScheduleView};
use sylvite_common::config::ScheduleConfig;
use sylvite_common::function::{Error, Function, Result};
use sylvite_common::{Map, Value, functions, map, yaml};
use sylvite_macros::function;
use sylvite_schedule::{SETTINGS, TIME_FORMAT};

use super::item::Item;
use super::{find, listed, verdict};

pub const FUNCTIONS: &[Function] =
    functions![list, is_enabled, job_status, show_next_fire_time, build_schedule_item, run_job];

/// Returns the schedule, as YAML unless `return_yaml` is off.
#[function("schedule.list", example = "salt '*' schedule.list", read_only)]
async fn list(
    schedule: &dyn Schedule,
    /// Includes the jobs whose names start with `__`.
    #[default(false)]
    show_all: bool,
    #[default(true)] show_disabled: bool,
    /// `opts` or `pillar`, for the jobs of that source alone.
    r#where: Option<String>,
    #[default(true)] return_yaml: bool,
    /// Reads the saved file, and does not ask the minion.
    #[default(false)]
    offline: bool,
) -> Result<Value> {
    let ScheduleView { own, pillar, dir, .. } = schedule.ask(ScheduleOrder::Read, offline).await?;
    let mut all = match r#where.as_deref() {
        Some("opts") => own,
        Some("pillar") => pillar,
        None | Some("all") => pillar.into_iter().chain(own).collect(),
        Some(_) => return Err(Error::Invocation("Argument 'where' must be opts or pillar".into())),
    };
    let saved = return_yaml.then(|| yaml::read_file(dir.join(ScheduleConfig::FILE)).unwrap_or_default());
    all.retain(|name, entry| {
        let name = name.py_str();
        if SETTINGS.contains(&name.as_str()) {
            return true;
        }
        let mut shown = listed(&name, entry);
        let is_saved = |file: &Value| file.get("schedule").and_then(|it| it.get(&name)).is_some();
        shown.extend(saved.as_ref().map(|file| ("saved".into(), is_saved(file).into())));
        let is_kept = (show_all || !name.starts_with("__")) && (show_disabled || shown["enabled"].is_truthy());
        *entry = shown.into();
        is_kept
    });
    Ok(if return_yaml { yaml::dump(&map! { "schedule" => all }.into()).into() } else { all.into() })
}

/// Returns whether the schedule as a whole is enabled, or for a name that job's entry.
#[function("schedule.is_enabled", example = "salt '*' schedule.is_enabled name=backup", read_only)]
async fn is_enabled(schedule: &dyn Schedule, name: Option<String>) -> Result<Value> {
    let view = schedule.ask(ScheduleOrder::Read, false).await?;
    Ok(match name {
        Some(name) => find(&view, &name).map(|entry| listed(&name, entry)).unwrap_or_default().into(),
        None => view.own.get("enabled").or(view.pillar.get("enabled")).cloned().unwrap_or(true.into()),
    })
}

/// Returns a job's entry with `_next_fire_time`, `_last_run` and `_skip_reason`, or the `_error` that keeps it from running.
#[function("schedule.job_status", example = "salt '*' schedule.job_status backup", read_only)]
async fn job_status(schedule: &dyn Schedule, name: String, #[default(TIME_FORMAT)] time_fmt: String) -> Result<Map> {
    let view = schedule.ask(ScheduleOrder::Status { name: name.clone(), time_format: time_fmt }, false).await?;
    let entry = find(&view, &name).map(|entry| listed(&name, entry)).unwrap_or_default();
    Ok(entry.into_iter().chain(view.status).collect())
}

/// Returns when a job is next due, in the host's time and with its splay.
#[function("schedule.show_next_fire_time", example = "salt '*' schedule.show_next_fire_time backup", read_only)]
async fn show_next_fire_time(schedule: &dyn Schedule, name: String) -> Result<Map> {
    let status = job_status(schedule, name, TIME_FORMAT.into()).await?;
    Ok(map! { "result" => true, "next_fire_time" => status.get("_next_fire_time").cloned() })
}

/// Returns the entry that `schedule.add` would make.
#[function(
    "schedule.build_schedule_item",
    example = "salt '*' schedule.build_schedule_item ping function=test.ping hours=1",
    read_only
)]
async fn build_schedule_item(schedule: &dyn Schedule, name: String, #[flatten] item: Item) -> Result<Map> {
    let view = schedule.ask(ScheduleOrder::Read, false).await?;
    Ok(item.entry(&name, &view.whens).unwrap_or_else(|why| verdict(Err::<(), _>(why))))
}

/// Starts a job now, and does not wait for it. Its next turn stays as it was.
#[function("schedule.run_job", example = "salt '*' schedule.run_job backup")]
async fn run_job(
    schedule: &dyn Schedule,
    name: String,
    /// Even if it is disabled.
    #[default(false)]
    force: bool,
) -> Result<Map> {
    let view = schedule.ask(ScheduleOrder::Read, false).await?;
    Ok(verdict(match find(&view, &name) {
        None => Err(format!("Job {name} does not exist.")),
        Some(entry) if !force && !listed(&name, entry)["enabled"].is_truthy() => Ok(format!("Job {name} is disabled.")),
        Some(_) => match schedule.ask(ScheduleOrder::Run(name.clone()), false).await {
            Ok(_) => Ok(format!("Scheduling Job {name} on minion.")),
            Err(why) => Err(format!("Failed to run job {name} on minion: {why}.")),
        },
    }))
}
