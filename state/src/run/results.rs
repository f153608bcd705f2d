//! The results of a run, in Salt's form.

use sylvite_common::capability::ThisJob;
use sylvite_common::job::Stream;
use sylvite_common::value::MASK;
use sylvite_common::{Map, Value, map};
use sylvite_render::Secrets;

use super::call::Ended;
use crate::{Chunk, Report};

pub(super) struct Results<'a> {
    pub secrets: Secrets,
    /// Whether a listener has.
    pub has_failed: bool,
    job: Option<&'a dyn ThisJob>,
    zone: jiff::tz::TimeZone,
    by_tag: Map,
    numbered: usize,
}

impl<'a> Results<'a> {
    pub fn new(secrets: Secrets, job: Option<&'a dyn ThisJob>) -> Self {
        Self { secrets, has_failed: false, job, zone: jiff::tz::TimeZone::system(), by_tag: Map::new(), numbered: 0 }
    }

    pub fn next_number(&mut self) -> usize {
        self.numbered += 1;
        self.numbered - 1
    }

    /// Gives the result as it is returned.
    pub fn add(&mut self, chunk: &Chunk, number: usize, ended: &Ended) -> &Value {
        let is_hidden = chunk.flag("no_log") == Some(true);
        let report = if is_hidden { hidden(&ended.report) } else { ended.report.clone() };
        let name = if is_hidden && chunk.name() != chunk.id() { MASK.into() } else { chunk.low["name"].clone() };
        let mut fields = map! { "name" => name };
        fields.extend(Value::from(report).into_map().unwrap_or_default());
        fields.extend(ended.skip_watch.then(|| ("skip_watch".into(), true.into())));
        fields.extend((!ended.ran).then(|| ("__state_ran__".into(), false.into())));
        fields.extend(map! {
            "__sls__" => chunk.low.get("__sls__").cloned(),
            "__run_num__" => number,
            "start_time" => self.zone.to_datetime(ended.started).strftime("%H:%M:%S.%6f").to_string(),
            "duration" => ended.took.as_micros() as f64 / 1e3,
            "__id__" => chunk.id(),
        });
        let entry = self.secrets.mask_fields(fields);
        let text = |key| entry.get(key).map(Value::py_str).unwrap_or_default();
        let mut tag = format!("{}_|-{}_|-{}_|-{}", chunk.module(), text("__id__"), text("name"), chunk.text("fun"));
        // Two names that are both masked must not take each other's place.
        if self.by_tag.contains_key(tag.as_str()) {
            tag = format!(
                "{}_|-{}_|-{} ({number})_|-{}",
                chunk.module(),
                text("__id__"),
                text("name"),
                chunk.text("fun")
            );
        }
        if let Some(job) = self.job.filter(|job| job.is_followed()) {
            let line =
                format!("{:<9} {} {} ({} ms)", word(&ended.report), chunk.function(), text("name"), text("duration"));
            job.show(if ended.report.has_failed() { Stream::Stderr } else { Stream::Stdout }, &line.replace('\n', " "));
        }
        self.by_tag.entry(tag.into()).insert_entry(entry).into_mut()
    }

    /// With whether the run has failed.
    pub fn finish(self, has_failed: bool) -> (Map, bool) {
        (self.by_tag, has_failed || self.has_failed)
    }
}

fn word(report: &Report) -> &'static str {
    match report.result {
        Some(false) => "Failed",
        None => "Differs",
        Some(true) if report.changes.is_empty() => "Clean",
        Some(true) => "Changed",
    }
}

/// It still shows whether anything changed.
fn hidden(report: &Report) -> Report {
    let changes = if report.changes.is_empty() {
        Map::new()
    } else {
        map! { "no_log" => MASK }
    };
    Report { result: report.result, comment: MASK.into(), changes, warnings: Vec::new(), jid: report.jid.clone() }
}
