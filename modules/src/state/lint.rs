//! `state.lint`: what would fail on any host, with nothing applied.

use sylvite_common::capability::{Capabilities, Files};
use sylvite_common::function::{FromArg, Reply, Result};
use sylvite_common::{Map, Value, map};
use sylvite_macros::function;
use sylvite_render::name_of;
use sylvite_state::{Chunk, Errors, Matches, Plan};

use super::session::{Options, Session, Stop};
use crate::file::source::{Sources, Template, in_roots, variables};

#[derive(Default)]
struct Findings {
    states: usize,
    errors: Errors,
    warnings: Errors,
}

/// Renders and compiles the named SLS files, or else all that the top file gives this minion, and checks their states'
/// names, arguments, requisites and files. Returns `states`, `errors` and `warnings`.
#[function("state.lint", example = "salt '*' state.lint nginx")]
pub(super) async fn lint(
    place: &dyn Capabilities,
    mods: Option<Vec<String>>,
    /// Take each SLS file by itself: those that are named, which may be globs, or else all that there are.
    #[default(false)]
    each: bool,
    /// Look for the `salt://` source of each `file.managed`, and render it if it is a template.
    #[default(true)]
    sources: bool,
    #[flatten] options: Options,
) -> Result<Reply> {
    let work = move |session: &mut Session| {
        let mut findings = Findings::default();
        for matches in runs(session, &mods.unwrap_or_default(), each)? {
            findings.check(session, &matches, sources).unwrap_or_else(|errors| findings.errors.extend(errors));
        }
        let Findings { states, errors, warnings } = findings;
        let retcode = i32::from(!errors.is_empty());
        let found = map! { "states" => states, "errors" => distinct(errors), "warnings" => distinct(warnings) };
        Ok(Reply::new(session.secrets().mask_fields(found), retcode))
    };
    options.run_with(place, Map::new(), false, work).await
}

fn runs(session: &Session, mods: &[String], each: bool) -> Result<Vec<Matches>, Stop> {
    if !each {
        let matches = if mods.is_empty() { session.matches()? } else { session.named(mods) };
        return if matches.is_empty() {
            Err("no top file gives this minion any state".to_owned().into())
        } else {
            Ok(vec![matches])
        };
    }
    let (place, (saltenv, globs)) = (session.renderer.place(), session.named(mods).remove(0));
    let listing = place.wait(place.get::<dyn Files>()?.list(&saltenv))?;
    let globs: Vec<_> = globs.iter().map(|glob| sylvite_common::glob::Glob::new(glob)).collect();
    let is_wanted = |name: &String| name != "top" && (globs.is_empty() || globs.iter().any(|glob| glob.matches(name)));
    let names = distinct(listing.files.iter().filter_map(|path| name_of(path)).filter(is_wanted).collect());
    if names.is_empty() {
        return Err(format!("there is no such SLS file in the environment '{saltenv}'").into());
    }
    Ok(names.into_iter().map(|name| vec![(saltenv.clone(), vec![name])]).collect())
}

impl Findings {
    fn check(&mut self, session: &Session, matches: &Matches, sources: bool) -> Result<(), Errors> {
        let plan = Plan::new(session.compile(matches)?, &session.settings, None)?;
        let (errors, warnings) =
            plan.lint(session.renderer.place(), crate::states::of(&*session.renderer.place().capabilities));
        self.errors.extend(errors);
        self.warnings.extend(warnings);
        for (chunk, at) in plan.chunks() {
            self.states += 1;
            let fault = (sources && chunk.function() == "file.managed").then(|| source(session, chunk).err()).flatten();
            self.errors.extend(fault.map(|why| format!("ID '{}' {at}: {why}", chunk.id())));
        }
        Ok(())
    }
}

/// Any other source may be one that only the real host has.
fn source(session: &Session, Chunk { low, .. }: &Chunk) -> Result<()> {
    let given = |name: &str| low.get(name).cloned().unwrap_or_default();
    let (sources, saltenv) = (Sources::from_arg(given("source"))?, low.get("saltenv").or(low.get("__env__")));
    if sources.urls.is_empty() || sources.urls.iter().any(|url| in_roots(url, "").is_none()) {
        return Ok(());
    }
    let saltenv = saltenv.and_then(Value::as_str).unwrap_or("base");
    let found = sources.find(session.renderer.place(), saltenv)?;
    if Template::from_arg(given("template"))?.0 {
        let mut all = map! { "accumulator" => Map::new(), "user" => (), "group" => (), "mode" => () };
        all.extend(low.clone());
        all.insert("source".into(), (&found.url).into());
        found.render(&session.renderer, &variables(all, given("defaults").into_map(), given("context").into_map()))?;
    }
    Ok(())
}

fn distinct(mut texts: Vec<String>) -> Vec<String> {
    let mut seen = std::collections::HashSet::new();
    texts.retain(|text| seen.insert(text.clone()));
    texts
}
