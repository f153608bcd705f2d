//! A trace as lines for a person, and as data.

use std::time::Duration;

use sylvite_common::entry::Origin;
use sylvite_common::job::Silence;
use sylvite_common::{Jid, Map, MinionId, Value, map};
use sylvite_transport::local::Trace;

use super::steps::{Account, Kind, Slow, Spread, Step};
use crate::output::text::{clean, count, sample};
use crate::output::{Color, Palette};

/// How many missing minions a line names.
const MAX_NAMED: usize = 10;

/// A shorter wait after the last return goes unmentioned.
const NOTABLE_WAIT: Duration = Duration::from_millis(100);

pub fn lines(jid: &Jid, trace: &Trace, account: &Account, palette: Palette) -> String {
    let steps = account.steps.iter().map(|step| {
        let depth = step.path.len()
            + usize::from(matches!(step.kind, Kind::Function(_) | Kind::MinionLink(_) | Kind::Minion(_)));
        let is_share = matches!(step.kind, Kind::LinkDown(_) | Kind::LinkUp(_)) && step.time.is_some();
        let time = format!("{}{}", if is_share { "~" } else { "" }, span(step.time));
        [format!("{}{}", "  ".repeat(depth), label(&step.kind)), time, remark(step)]
    });
    let slowest = account.slowest.iter().map(|Slow { id, path, answered, ran }| {
        let name = path.iter().chain([id]).map(MinionId::as_str).collect::<Vec<_>>().join(" > ");
        [name, span(Some(*answered)), format!("function {}", span(*ran))]
    });
    let missing = trace.missing.iter().map(|(why, ids)| format!("{}: {}", reason(why), sample(ids, MAX_NAMED)));
    let sections = [
        (format!("Job {jid}: {} for {}", trace.functions.join(", "), trace.user), summary(trace, account)),
        ("Steps".into(), table(steps.collect())),
        ("Slowest minions".into(), table(slowest.collect())),
        ("No return".into(), missing.collect()),
        ("Not known".into(), account.notes.clone()),
    ];
    let section = |(title, lines): (String, Vec<String>)| {
        let lines: String = lines.iter().map(|line| format!("\n  {}", clean(line))).collect();
        palette.bold(Color::Cyan, &clean(&title)) + &lines
    };
    sections.into_iter().filter(|it| !it.1.is_empty()).map(section).collect::<Vec<_>>().join("\n\n")
}

pub fn data(jid: &Jid, trace: &Trace, account: &Account) -> Value {
    let slow = |it: &Slow| {
        let path: Value = it.path.iter().collect();
        map! { "id" => &it.id, "path" => path, "seconds" => seconds(Some(it.answered)), "function_seconds" => seconds(it.ran) }
    };
    let missing = |(why, ids): &(Option<Silence>, Vec<MinionId>)| {
        let name = why.as_ref().map_or("awaited", Silence::name);
        map! { "reason" => name, "text" => reason(why), "ids" => ids.iter().collect::<Value>() }
    };
    let data = map! {
        "jid" => jid,
        "functions" => trace.functions.clone(),
        "user" => &trace.user,
        "running" => trace.is_running,
        "expected" => expected(trace),
        "returned" => trace.stage.returned(),
        "seconds" => seconds(last_return(trace)),
        "ended_seconds" => seconds(trace.ended),
        "longest" => account.longest().map(step_data),
        "steps" => account.steps.iter().map(step_data).collect::<Value>(),
        "slowest" => account.slowest.iter().map(slow).collect::<Value>(),
        "missing" => trace.missing.iter().map(missing).collect::<Value>(),
        "notes" => account.notes.clone(),
    };
    data.into()
}

fn step_data(Step { path, kind, time, is_critical }: &Step) -> Map {
    let (name, of) = match kind {
        Kind::Publish => ("publish", None),
        Kind::Minions(_) => ("minions", None),
        Kind::Function(id) => ("function", Some(id)),
        Kind::MinionLink(id) => ("minion_link", Some(id)),
        Kind::Minion(id) => ("minion", Some(id)),
        Kind::LinkDown(id) => ("link_down", Some(id)),
        Kind::LinkUp(id) => ("link_up", Some(id)),
        Kind::Link(id) => ("link", Some(id)),
        Kind::Region(id, _) => ("region", Some(id)),
        Kind::Branch(id, _) => ("branch", Some(id)),
        Kind::Commit => ("commit", None),
    };
    let path: Value = path.iter().collect();
    let mut data =
        map! { "path" => path, "step" => name, "of" => of, "seconds" => seconds(*time), "critical" => *is_critical };
    match kind {
        Kind::Minions(spread) | Kind::Branch(_, spread) => {
            let [first, median] = [spread.first, spread.median].map(|it| seconds(time.and(Some(it))));
            data.extend(map! { "returned" => spread.returned, "first_seconds" => first, "median_seconds" => median });
        }
        Kind::Region(_, returned) => data.extend(map! { "returned" => *returned }),
        _ => {}
    }
    data
}

fn summary(trace: &Trace, account: &Account) -> Vec<String> {
    let mut line = format!("{} of {} returned", trace.stage.returned(), count(expected(trace), "minion"));
    if let Some(last) = last_return(trace) {
        line += &format!(", the last after {}", span(Some(last)));
    }
    line += if trace.is_running { ". The job is still running." } else { "." };
    let longest = account.longest().map(|step| {
        let place = step.path.last().map(|syndic| format!(" in region {syndic}")).unwrap_or_default();
        format!("The longest step of the last return: {}{place}, {}.", label(&step.kind), span(step.time))
    });
    let waited = trace.ended.filter(|ended| *ended > last_return(trace).unwrap_or_default() + NOTABLE_WAIT);
    let cause = if trace.missing.is_empty() { "regions to say that no more would come" } else { "the others" };
    let waited = waited.map(|ended| format!("The master waited until {} for {cause}.", span(Some(ended))));
    [line].into_iter().chain(longest).chain(waited).collect()
}

/// Of a job from below, this master knows only when it was told.
fn last_return(trace: &Trace) -> Option<Duration> {
    trace.stage.last().filter(|_| matches!(trace.origin, Origin::Here | Origin::Above))
}

fn expected(trace: &Trace) -> usize {
    trace.missing.iter().map(|it| it.1.len()).sum::<usize>() + trace.stage.returned()
}

fn label(kind: &Kind) -> String {
    match kind {
        Kind::Publish => "publishing".into(),
        Kind::Minions(spread) => count(spread.returned, "minion"),
        Kind::Function(id) => format!("function on {id}"),
        Kind::MinionLink(id) | Kind::Link(id) => format!("link to {id} and back"),
        Kind::Minion(id) => format!("link and function of {id}"),
        Kind::LinkDown(id) => format!("link down to {id}"),
        Kind::LinkUp(id) => format!("link up from {id}"),
        Kind::Region(id, _) => format!("region {id}"),
        Kind::Branch(id, _) => format!("all behind the link to {id}"),
        Kind::Commit => "commit".into(),
    }
}

fn remark(Step { kind, time, .. }: &Step) -> String {
    let range = |it: &Spread| format!("first {}, median {}", span(Some(it.first)), span(Some(it.median)));
    match kind {
        Kind::Minions(spread) if spread.returned > 1 => range(spread),
        Kind::Branch(_, spread) if spread.returned > 1 && time.is_some() => {
            format!("{} returns, {}", spread.returned, range(spread))
        }
        Kind::Branch(_, Spread { returned, .. }) | Kind::Region(_, returned) => count(*returned, "return"),
        _ => String::new(),
    }
}

fn reason(why: &Option<Silence>) -> String {
    why.as_ref().map_or_else(|| "Still awaited".into(), ToString::to_string)
}

/// A name, a time and a remark on each line.
fn table(rows: Vec<[String; 3]>) -> Vec<String> {
    let width = rows.iter().map(|row| row[0].chars().count()).max().unwrap_or_default();
    rows.iter().map(|[name, time, remark]| format!("{name:<width$}  {time:>10}  {remark}").trim_end().into()).collect()
}

fn span(time: Option<Duration>) -> String {
    match time.map(|it| it.as_secs_f64()) {
        None => "-".into(),
        Some(seconds @ ..1.0) => format!("{:.1} ms", seconds * 1e3),
        Some(seconds) => format!("{seconds:.2} s"),
    }
}

/// To the microsecond.
fn seconds(time: Option<Duration>) -> Option<f64> {
    time.map(|it| it.as_micros() as f64 / 1e6)
}
