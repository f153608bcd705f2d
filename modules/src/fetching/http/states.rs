//! States that check what a URL answers.

use std::time::Duration;

use sylvite_common::function::Result;
use sylvite_common::{Map, Value};
use sylvite_macros::FromArgs;
use sylvite_state::{Others, Report, Stage, StateFunction, states};

use super::query::{Patience, Query};
use crate::file::pattern::{Flags, Pattern};
use crate::states::whole::{Of, Plan, Whole, arguments, change};

pub const STATES: &[StateFunction] = states![Of<Once>, Of<Repeated>];

#[derive(FromArgs)]
struct Expected {
    name: String,
    /// What the body must hold.
    r#match: Option<String>,
    /// `string` or `pcre`.
    #[default("string")]
    match_type: String,
    status: Option<Value>,
    /// `string`, `list` or `pcre`.
    #[default("string")]
    status_type: String,
    /// Seconds for which the request is repeated.
    wait_for: Option<f64>,
    request_interval: Option<f64>,
}

arguments!(Once(Expected, Query));
arguments!(Repeated(Expected, Query));

impl Whole for Once {
    const NAMES: &[&str] = &["http.query"];
    const SUMMARY: &str = "Makes a request, and checks the status or the body of the answer.";
    const OTHERS: Others = Others::Warned;

    fn plan(self, _: &Stage) -> Result<Plan> {
        self.0.plan(self.1, |answer, _| !answer.contains_key("error"))
    }
}

impl Whole for Repeated {
    const NAMES: &[&str] = &["http.wait_for_successful_query"];
    const SUMMARY: &str = "Repeats a request until the answer is as expected, by default for 300 seconds.";
    const OTHERS: Others = Others::Warned;

    fn plan(self, _: &Stage) -> Result<Plan> {
        Expected { wait_for: self.0.wait_for.or(Some(300.0)), ..self.0 }.plan(self.1, |_, report| !report.has_failed())
    }
}

impl Expected {
    fn plan(self, mut query: Query, is_final: fn(&Map, &Report) -> bool) -> Result<Plan> {
        if self.r#match.is_none() && self.status.is_none() {
            return Err(" Either match text (match) or a status code (status) is required.".into());
        }
        query.text = true;
        // A dry run makes no request, as in Salt.
        change(format!("{} (TEST MODE)", self.judge(&Map::new())?.comment), Map::new(), move |stage| {
            let attempt = |limit: Option<Duration>| {
                let answer = query.ask(stage.place, &self.name, true, limit)?;
                self.judge(&answer).map(|report| (answer, report))
            };
            let (_, report) = match self.wait_for {
                None => attempt(None)?,
                Some(span) => {
                    let patience = Patience::new(span, self.request_interval)?;
                    patience.until(stage.place, |it: &(_, _)| is_final(&it.0, &it.1), |limit| attempt(Some(limit)))?
                }
            };
            Ok(report)
        })
    }

    fn judge(&self, answer: &Map) -> Result<Report> {
        let field = |name: &str| answer.get(name).map(Value::py_str).unwrap_or_default();
        let text = self.r#match.as_ref().map(|wanted| self.in_text(wanted, &field("text")));
        let status = self.status.as_ref().map(|wanted| self.in_status(wanted, &field("status")));
        let findings = text.into_iter().chain(status).collect::<Result<Vec<_>>>()?;
        let is_right = findings.iter().all(|(_, is_found)| *is_found);
        let sentence =
            |(what, is_found): &(String, bool)| format!("{what} {}found.", if *is_found { "" } else { "not " });
        let mut sentences: Vec<_> = findings.iter().map(sentence).collect();
        // Without the reason, nobody could tell a wrong answer from none.
        sentences.extend((field("status") == "0").then(|| format!("The request failed: {}", field("error"))));
        Ok(Report { result: Some(is_right), ..Report::done(sentences.join(" "), Map::new()) })
    }

    fn in_text(&self, wanted: &str, text: &str) -> Result<(String, bool)> {
        match &*self.match_type {
            "string" => Ok((format!("Match text \"{wanted}\" was"), text.contains(wanted))),
            "pcre" => Ok((format!("Match pattern \"{wanted}\" was"), Pattern::new(wanted, Flags::NONE)?.is_in(text)?)),
            other => Err(format!("Argument 'match_type' must be string or pcre, not '{other}'").into()),
        }
    }

    fn in_status(&self, wanted: &Value, status: &str) -> Result<(String, bool)> {
        let shown = wanted.py_str();
        match (&*self.status_type, wanted.as_list()) {
            ("string" | "list", Some(all)) if all.iter().any(|it| it.py_str() == status) => {
                Ok((format!("Status {status} was"), true))
            }
            ("string" | "list", Some(_)) => Ok((format!("Statuses {shown} were"), false)),
            ("string" | "list", None) => Ok((format!("Status {shown} was"), shown == status)),
            ("pcre", _) => {
                Ok((format!("Status pattern \"{shown}\" was"), Pattern::new(&shown, Flags::NONE)?.is_in(status)?))
            }
            (other, _) => Err(format!("Argument 'status_type' must be string, list or pcre, not '{other}'").into()),
        }
    }
}
