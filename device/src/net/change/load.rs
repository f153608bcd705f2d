//! `net.load_config` and `net.load_template`.

use std::time::Duration;

use sylvite_common::capability::Capabilities;
use sylvite_common::function::Kwargs;
use sylvite_common::value::nearest;
use sylvite_common::{Map, Value, map};
use sylvite_macros::{FromArgs, function};

use super::apply::{Applying, call};
use super::desk::Postponed;
use super::source::{Reader, Templates};
use super::steps::returned;
use super::terms::{MAX_DELAY, MAX_TIMER, Terms, now, wait};
use crate::{Device, DeviceError, Result};

/// With `confirm` and no timer given, the time for a new login and the confirmation, beside that for the checks.
const MARGIN: Duration = Duration::from_secs(120);

#[derive(FromArgs)]
pub struct How {
    /// Show the diff, and change nothing.
    #[default(false)]
    test: bool,
    /// If False, the candidate stays for `net.commit` or `net.discard_config`, until `candidate_timeout`.
    #[default(true)]
    commit: bool,
    /// Return what was loaded.
    #[default(false)]
    debug: bool,
    #[default(false)]
    replace: bool,
    /// Postpones the commit by a time such as 5 (minutes), 30s or 1h30m.
    #[default(())]
    commit_in: Value,
    /// Postpones it until a time such as 14h30, 2:30pm or Unix seconds.
    #[default(())]
    commit_at: Value,
    /// The commit is undone after this time, unless `net.confirm_commit` comes first.
    #[default(())]
    revert_in: Value,
    #[default(())]
    revert_at: Value,
    #[default("base")]
    saltenv: String,
    /// Commits under a timer, logs in anew, runs the checks and confirms; or else rolls back.
    #[default(false)]
    confirm: bool,
    /// As `check.run` takes them. They imply `confirm`.
    checks: Option<Value>,
    /// Seconds for the checks to pass.
    #[default(0)]
    within: f64,
    /// Lets a config with nothing in it be loaded.
    #[default(false)]
    allow_empty: bool,
}

/// Merges config into the device, or replaces its config, and commits at once unless told otherwise.
#[function("net.load_config", example = "salt sw1 net.load_config text='ntp server 192.0.2.1' test=True")]
pub async fn load_config(
    place: &dyn Capabilities,
    device: &Device,
    /// A `salt://` file, or one on the proxy's host. It wins over `text`.
    filename: Option<String>,
    text: Option<String>,
    #[flatten(test, commit, debug, replace, commit_in, commit_at, revert_in, revert_at, saltenv)] how: How,
) -> Map {
    let reader = Reader::new(place, device, &how.saltenv);
    let text = reader.file_or_text(filename, text).await;
    how.load(device, &reader, text).await
}

/// Renders Jinja templates, and loads the result as `net.load_config` does.
#[function("net.load_template", example = "salt sw1 net.load_template salt://ntp.jinja server=192.0.2.1 confirm=True")]
pub async fn load_template(
    place: &dyn Capabilities,
    device: &Device,
    #[flatten(template_name, template_source, context, defaults, template_engine)] templates: Templates,
    #[flatten(saltenv)] how: How,
    variables: Kwargs,
) -> Map {
    let mut reader = Reader::new(place, device, &how.saltenv);
    let text = match misspelt(&variables) {
        Some(why) => Err(why),
        None => reader.render(templates, variables).await,
    };
    how.load(device, &reader, text).await
}

/// Taken for a variable, it would leave the change without the protection that was meant.
fn misspelt(Kwargs(variables): &Kwargs) -> Option<DeviceError> {
    variables.keys().map(Value::py_str).find_map(|name| {
        let short = [("tests", "test"), ("tset", "test"), ("check", "checks")].into_iter().find(|it| it.0 == name);
        let meant = short.map(|it| it.1).or_else(|| nearest(&name, ["confirm", "revert_in", "revert_at"]))?;
        Some(DeviceError::invalid(format!("did you mean `{meant}`? If `{name}` is a variable, give it in `context`")))
    })
}

impl How {
    async fn load(&self, device: &Device, reader: &Reader<'_>, text: Result<String>) -> Map {
        let text = text.and_then(|text| reader.check_not_empty(text, self.replace, self.allow_empty));
        let shown = text.as_ref().ok().filter(|_| self.debug).map(|text| reader.hider.marked(text));
        let mut applying = Applying::new(reader.place, device);
        let done = async { self.apply(&mut applying, text?).await }.await;
        report(applying, &reader.hider, done, shown)
    }

    /// Returns the comment.
    async fn apply(&self, applying: &mut Applying<'_>, text: String) -> Result<String> {
        let from = jiff::ZonedDateTime::now();
        let delay = wait("commit", &self.commit_in, &self.commit_at, &from, MAX_DELAY)?;
        let terms = self.terms(&from.saturating_add(delay.unwrap_or_default()))?;
        if let Some(checks) = terms.as_ref().and_then(|it| it.checks.clone()) {
            call(applying.place, "check.run", map! { "checks" => checks, "saltenv" => &self.saltenv, "test" => true })
                .await?;
        }
        match (delay, terms) {
            (_, terms) if self.test => applying.test(text, self.replace, terms.is_some()).await,
            (None, None) => applying.at_once(text, self.replace, self.commit, true).await,
            _ if !self.commit => Err(DeviceError::invalid("commit=False cannot go with a timer or with `confirm`")),
            (None, Some(terms)) => applying.on_trial(text, self.replace, &terms).await,
            (Some(delay), terms) => {
                applying.postpone(Postponed { commit_at: now() + delay, text, replace: self.replace, terms }).await
            }
        }
    }

    /// `None` for a commit that needs no confirmation.
    fn terms(&self, commit_at: &jiff::ZonedDateTime) -> Result<Option<Terms>> {
        let checks = self.checks.clone();
        if checks.as_ref().is_some_and(|it| !it.is_truthy()) {
            return Err(DeviceError::invalid("`checks` is empty"));
        }
        let confirms = self.confirm || checks.is_some();
        let within = Duration::try_from_secs_f64(self.within).ok().filter(|it| *it <= MAX_TIMER - MARGIN);
        let within =
            within.ok_or_else(|| DeviceError::invalid("`within` must be from 0 seconds to less than a day"))?;
        if checks.is_none() && !within.is_zero() {
            return Err(DeviceError::invalid("`within` goes with `checks`"));
        }
        let timer = wait("revert", &self.revert_in, &self.revert_at, commit_at, MAX_TIMER)?;
        if timer.is_some_and(|it| it <= within) {
            return Err(DeviceError::invalid("the commit would be undone before `within` is over"));
        }
        let terms =
            |revert_in| Terms { revert_in, confirms, checks, within: self.within, saltenv: self.saltenv.clone() };
        Ok(timer.or(confirms.then_some(within + MARGIN)).map(terms))
    }
}

/// In Salt's shape.
pub(super) fn report(applying: Applying, hider: &super::Hider, done: Result<String>, loaded: Option<Value>) -> Map {
    let is_done = done.is_ok();
    let mut report = returned(hider, done.map(|comment| map! { "comment" => comment }));
    report.extend(map! {
        "already_configured" => is_done && applying.diff.is_empty(),
        "diff" => hider.diff(&applying.diff),
        "loaded_config" => loaded.filter(|_| is_done).unwrap_or_else(|| "".into()),
    });
    report.extend(applying.extras.into_iter().map(|(name, it)| (name, hider.masked(it))));
    report
}
