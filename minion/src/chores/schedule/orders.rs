//! What `schedule.*` asks of an agent.

use std::sync::Arc;

use sylvite_common::capability::{BoxFuture, Schedule, ScheduleOrder, ScheduleView};
use sylvite_common::{Map, Value, lock};
use sylvite_schedule::{MAX_JOBS, Scheduler};

use super::{launch, running, saved};
use crate::control::{Answer, Request};
use crate::home::{Home, blocking};
use crate::place::Place;

impl Schedule for Place {
    fn ask(&self, order: ScheduleOrder, offline: bool) -> BoxFuture<'_, Result<ScheduleView, String>> {
        Box::pin(async move {
            let home = &self.running.home;
            if offline {
                return on_file(home, order).await;
            }
            match self.control(Request::Schedule(order.clone())).await? {
                Some(Answer::Schedule(view)) => Ok(*view),
                _ => obey(home, order).await,
            }
        })
    }
}

pub(crate) async fn obey(home: &Arc<Home>, order: ScheduleOrder) -> Result<ScheduleView, String> {
    let mut status = Map::new();
    match order {
        ScheduleOrder::Read => {}
        ScheduleOrder::Edit { persist: false, .. } if !home.is_agent() => {
            return Err("no minion is running here, so a change that is not saved would be lost".into());
        }
        ScheduleOrder::Edit { changes, persist } => {
            let _turn = home.agenda.editing.lock().await;
            let own = edited(lock(&home.agenda.state).own(home), changes)?;
            if persist {
                save(home, own.clone()).await?;
            }
            let mut state = lock(&home.agenda.state);
            state.own = Some(own.into());
            state.apply(home);
        }
        ScheduleOrder::Run(name) => {
            let scheduler = scheduler(home).ok_or("no minion is running its schedule here")?;
            launch(home, scheduler.run_now(&name, running(home, &name))?)?;
        }
        ScheduleOrder::Status { name, time_format } => {
            status = scheduler(home).map(|it| it.status(&name, &time_format)).transpose()?.unwrap_or_default();
        }
    }
    Ok(ScheduleView { status, ..view(home) })
}

/// The file takes the place of the config's entries, so a new one starts with those.
async fn on_file(home: &Arc<Home>, order: ScheduleOrder) -> Result<ScheduleView, String> {
    let (_turn, dir) = (home.agenda.editing.lock().await, home.config.schedule.dir.clone());
    let own = blocking(move || saved::read(&dir)).await?;
    let mut own = own.unwrap_or_else(|| saved::entries(home.config.opts.get("schedule")));
    if let ScheduleOrder::Edit { changes, .. } = order {
        own = edited(own, changes)?;
        save(home, own.clone()).await?;
    }
    Ok(ScheduleView { own, pillar: Map::new(), ..view(home) })
}

fn view(home: &Home) -> ScheduleView {
    let (state, dir) = (lock(&home.agenda.state), home.config.schedule.dir.clone());
    let (own, pillar, whens) = (state.own(home), state.of_pillar(home, "schedule"), state.whens(home));
    ScheduleView { own, pillar, whens, status: Map::new(), dir }
}

fn scheduler(home: &Home) -> Option<Arc<Scheduler>> {
    lock(&home.agenda.state).task.as_ref().map(|it| it.0.clone())
}

fn edited(mut own: Map, changes: Map) -> Result<Map, String> {
    let most = own.len().max(MAX_JOBS);
    own.extend(changes);
    own.retain(|_, entry| *entry != Value::Null);
    if own.len() > most { Err(format!("a schedule has at most {MAX_JOBS} jobs")) } else { Ok(own) }
}

async fn save(home: &Home, own: Map) -> Result<(), String> {
    let dir = home.config.schedule.dir.clone();
    blocking(move || saved::write(&dir, own)).await
}
