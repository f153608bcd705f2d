//! `netconfig.*`: a config from a template, with Salt's arguments and results.

use sylvite_common::function::{Error, Result};
use sylvite_common::{Map, Value, map};
use sylvite_macros::FromArgs;
use sylvite_state::{Others, Planned, Report, Stage, State};

use super::{DIFF_HEADING, call, succeeded, text};

/// Those that it does not read itself go to `net.load_template` as they were written.
#[derive(FromArgs)]
pub(super) struct Managed {
    _name: String,
    /// A `salt://` file, or a list of them.
    _template_name: Option<Vec<String>>,
    /// The template itself. It wins over `template_name`.
    _template_source: Option<String>,
    #[default("jinja")]
    _template_engine: String,
    _context: Option<Map>,
    _defaults: Option<Map>,
    /// Makes this one state a dry run.
    #[default(false)]
    test: bool,
    /// If False, the candidate stays for a later state or `net.commit`.
    #[default(true)]
    _commit: bool,
    /// Shows what was loaded.
    #[default(false)]
    _debug: bool,
    /// The template is the whole config.
    #[default(false)]
    _replace: bool,
    /// Lets a template that renders empty be loaded.
    #[default(false)]
    _allow_empty: bool,
    _commit_in: Option<Value>,
    _commit_at: Option<Value>,
    /// The commit is undone after this time, unless it is confirmed.
    _revert_in: Option<Value>,
    _revert_at: Option<Value>,
    /// Commits under a timer, logs in anew, runs the checks and confirms; or else rolls back.
    #[default(false)]
    _confirm: bool,
    /// As `check.run` takes them. They imply `confirm`.
    _checks: Option<Value>,
    /// Seconds for the checks to pass.
    _within: Option<f64>,
}

/// A load that a dry run has found to change something.
pub(super) struct Load {
    fun: &'static str,
    kwargs: Map,
    pub tried: Value,
}

/// `CONFIRMS`, or else cancels.
pub(super) struct Ending<const CONFIRMS: bool>;

#[derive(FromArgs)]
pub(super) struct Commit {
    /// The `commit_id` of the change.
    name: String,
}

impl State for Managed {
    const NAMES: &[&str] = &["netconfig.managed"];
    const SUMMARY: &str = "Sees that a device has the config that a template gives. Any other named argument is a variable of the template.";
    const LACKING: &[&str] = &["template_hash", "template_hash_name"];
    const OTHERS: Others = Others::Taken;
    type Args = Self;
    type Plan = Load;

    fn plan(stage: &Stage, args: Self) -> Result<Planned<Load>> {
        let passed = stage.others().filter(|(name, _)| !matches!(name.as_str(), Some("name" | "test")));
        let mut kwargs: Map = passed.map(|(name, value)| (name.clone(), value.clone())).collect();
        kwargs.insert("saltenv".into(), stage.saltenv.into());
        Ok(match Load::plan(stage, "net.load_template", kwargs)? {
            Planned::Change(load) if args.test => Planned::Settled(Self::describe(load)),
            planned => planned,
        })
    }

    fn describe(Load { tried, .. }: Load) -> Report {
        let comment = with_details(&tried);
        if is_true(&tried, "result") { Report::would(comment, Map::new()) } else { Report::failed(comment, Map::new()) }
    }

    fn apply(stage: &Stage, load: Load) -> Result<Report> {
        load.apply(stage)
    }
}

impl Load {
    /// The device itself says whether the load would change anything.
    pub fn plan(stage: &Stage, fun: &'static str, kwargs: Map) -> Result<Planned<Self>> {
        let tried = call(stage, fun, kwargs.clone().into_iter().chain(map! { "test" => true }).collect())?;
        // After a state of this run with `commit: False` nothing can be tried, but more can be loaded.
        let adds_to_candidate = text(&tried, "comment").contains(crate::net::change::OWN_CANDIDATE);
        if !is_true(&tried, "result") && !adds_to_candidate {
            Ok(Planned::Settled(Report::failed(with_details(&tried), Map::new())))
        } else if is_true(&tried, "already_configured") {
            Ok(Planned::right("Already configured."))
        } else {
            Ok(Planned::Change(Self { fun, kwargs, tried }))
        }
    }

    pub fn apply(self, stage: &Stage) -> Result<Report> {
        let loaded = call(stage, self.fun, self.kwargs)?;
        if !is_true(&loaded, "result") {
            return Ok(Report::failed(with_details(&loaded), Map::new()));
        } else if is_true(&loaded, "already_configured") {
            return Ok(Report::done(text(&loaded, "comment"), Map::new()));
        }
        let part = |name: &str| Some((name.into(), loaded.get(name).filter(|it| it.is_truthy())?.clone()));
        let mut changes: Map = ["diff", "commit_id"].into_iter().filter_map(part).collect();
        changes.extend(shown_config(&loaded).map(|config| ("loaded_config".into(), config.into())));
        Ok(Report::done(format!("Configuration changed!\n{}", text(&loaded, "comment")), changes))
    }
}

fn is_true(returned: &Value, name: &str) -> bool {
    returned.get(name).is_some_and(Value::is_truthy)
}

fn with_details(loaded: &Value) -> String {
    let mut comment = text(loaded, "comment");
    comment.extend(is_true(loaded, "diff").then(|| format!("{DIFF_HEADING}{}", text(loaded, "diff"))));
    comment.extend(shown_config(loaded).map(|config| format!("\n\nLoaded config:\n\n{config}")));
    comment
}

/// One that holds a known secret is marked as a whole, and so shows as a mask.
fn shown_config(loaded: &Value) -> Option<String> {
    is_true(loaded, "loaded_config").then(|| sylvite_common::config_text::masked(&text(loaded, "loaded_config")))
}

impl<const CONFIRMS: bool> State for Ending<CONFIRMS> {
    const NAMES: &[&str] = &[if CONFIRMS { "netconfig.commit_confirmed" } else { "netconfig.commit_cancelled" }];
    const SUMMARY: &str = match CONFIRMS {
        true => "Confirms a commit that would otherwise be undone.",
        false => "Rolls back a commit that waits for its confirmation, or drops one that was postponed.",
    };
    type Args = Commit;
    type Plan = String;

    fn plan(_: &Stage, commit: Commit) -> Result<Planned<String>, Error> {
        Ok(Planned::Change(commit.name))
    }

    fn describe(id: String) -> Report {
        Report::would(format!("It would {} commit #{id}", if CONFIRMS { "confirm" } else { "cancel" }), Map::new())
    }

    fn apply(stage: &Stage, id: String) -> Result<Report> {
        let fun = if CONFIRMS { "net.confirm_commit" } else { "net.cancel_commit" };
        let ended = succeeded(stage.call(fun, vec![id.into()], Map::new())?.value)?;
        Ok(Report::done(
            text(&ended, "comment"),
            ended.get("changes").and_then(Value::as_map).cloned().unwrap_or_default(),
        ))
    }
}
