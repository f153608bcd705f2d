//! A transaction as data.

use sylvite_common::{Map, Value, map};

use super::Handle;
use super::course::{Course, Device, Holds};

pub(super) fn summary(handle: &Handle, course: &Course) -> Map {
    map! {
        "transaction" => &handle.id,
        "name" => handle.terms.name.clone(),
        "user" => &handle.who.user,
        "status" => course.phase.name(),
        "reason" => course.reason.clone(),
        "goal" => name(course.goal),
        "total" => course.devices.len(),
    }
}

impl Handle {
    pub fn summary(&self) -> Map {
        summary(self, &self.lock().course)
    }

    pub fn report(&self) -> Map {
        let state = self.lock();
        let (devices, mut report) = (&state.course.devices, summary(self, &state.course));
        let those =
            |is: &dyn Fn(&Device) -> bool| devices.iter().filter(|it| is(it.1)).map(|it| it.0).collect::<Value>();
        let kinds = [Holds::New, Holds::Old, Holds::Unchanged, Holds::Other, Holds::Unknown];
        let diffs = state
            .alike()
            .into_iter()
            .map(|(diff, ids)| map! { "minions" => ids.iter().collect::<Value>(), "diff" => diff });
        report.extend(map! {
            "holds" => kinds.iter().map(|kind| (name(*kind).into(), those(&|it| it.holds == *kind))).collect::<Map>(),
            "weaker" => those(&|it| it.is_weak),
            "notes" => devices.iter().filter_map(|(id, it)| Some((id.into(), it.note.clone()?.into()))).collect::<Map>(),
            "diffs" => diffs.collect::<Value>(),
        });
        report
    }
}

fn name(holds: Holds) -> String {
    format!("{holds:?}").to_lowercase()
}
