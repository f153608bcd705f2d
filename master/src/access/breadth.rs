//! Finds the rules that grant more than they seem to.

use sylvite_common::config::{MasterConfig, Problem};
use sylvite_common::glob::Glob;
use sylvite_common::job::Call;
use sylvite_common::rules::{Fit, Grant, Kind, Reach, Rule};
use sylvite_modules::orchestration::Desk;

use crate::runners;

/// Whoever may call one of these with any arguments can run anything on every minion.
#[rustfmt::skip]
const MASTER_KEYS: [&str; 10] = [
    "salt.cmd", "salt.execute", "state.orchestrate", "state.orch", "state.sls", "state.orchestrate_single",
    "reactor.add", "survey.hash", "survey.diff", "mine.update",
];

pub fn check_rules(config: &MasterConfig) -> Vec<Problem> {
    let (access, mut problems) = (&config.access, Vec::new());
    for page in access.external.values().chain([&access.local]).chain(&access.accepted).flat_map(|it| &it.0) {
        let is_unlimited = page.rules.iter().any(|it| it.written.as_str() == Some(".*"));
        let found = page.rules.iter().filter(|_| !is_unlimited).flat_map(|rule| surprises(rule));
        let place = &page.place;
        problems.extend(found.map(|why| Problem { message: format!("`{}`: {why}", place.message), ..place.clone() }));
    }
    problems.dedup();
    problems
}

fn surprises(rule: &Rule) -> Vec<String> {
    let mut found = Vec::new();
    for grant in &rule.grants {
        found.extend(further_functions(rule, grant));
        if grant.limits.iter().any(|it| it.args.is_empty() && it.kwargs.is_empty()) {
            found.push(format!("`{}` has an empty limit, which allows any arguments", grant.function.as_str()));
        }
        for pattern in grant.limits.iter().flat_map(|it| it.patterns()).filter(|it| !it.has_ending()) {
            found.push(format!("the argument `{}` may have anything after it; end it with `$`", pattern.as_str()));
        }
    }
    if let Some(key) = MASTER_KEYS.iter().find(|fun| rule.fit(Kind::Runner, &Call::new(fun)) == Fit::Fits) {
        found.push(format!("{} includes the runner {key}, which can run anything on every minion", rule.brief()));
    }
    let mut known = [(Kind::Runner, Desk::Runner), (Kind::Wheel, Desk::Wheel)].into_iter();
    let is_for = |(kind, desk)| runners::registry(desk).list().iter().any(|it| rule.name_for(kind, it.0).is_some());
    if matches!(rule.reach, Reach::Master(_)) && !known.any(is_for) {
        found.push(format!("{} names no built-in module of runners or wheel functions", rule.brief()));
    }
    if matches!(&rule.reach, Reach::Minions(it) if it.compile().is_ok_and(|it| it.needs_grains())) {
        found.push(format!("{} goes by grains, which any minion can give itself", rule.brief()));
    }
    found
}

/// A pattern that reads as a name or a glob is a regular expression all the same, and only its start has to match.
fn further_functions(rule: &Rule, grant: &Grant) -> Option<String> {
    let text = grant.function.as_str();
    if !text.chars().all(|c| c.is_alphanumeric() || "_.*".contains(c)) || text.starts_with('.') {
        return None;
    }
    // `pkg.list_.*` is plainly meant as a regular expression, and `pkg.*` as a module.
    let is_module = text.matches('.').count() == 1 && !matches!(rule.reach, Reach::Master(_));
    let meant = Glob::new(&if is_module { text.to_owned() } else { text.replace(".*", "*") });
    let desks = [
        (Kind::Minion, sylvite_modules::registry()),
        (Kind::Runner, runners::registry(Desk::Runner)),
        (Kind::Wheel, runners::registry(Desk::Wheel)),
    ];
    let names = desks.iter().flat_map(|(kind, all)| all.list().into_iter().filter_map(|it| rule.name_for(*kind, it.0)));
    let further: Vec<&str> = names.filter(|name| grant.function.matches(name) && !meant.matches(name)).collect();
    let exact = text.trim_end_matches('*').replace('.', r"\.") + if text.ends_with('*') { ".*" } else { "$" };
    let more = if further.len() > 3 { format!(" and {} more", further.len() - 3) } else { String::new() };
    let named = further.get(..further.len().min(3)).filter(|it| !it.is_empty())?.join(", ");
    Some(format!("`{text}` also grants {named}{more}; `{exact}` would not"))
}
