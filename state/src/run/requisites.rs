//! Whether a chunk runs, by how its requisites ended.

use super::call::Ended;
use crate::Report;
use crate::compile::{Kind, Node};

pub(super) enum Verdict {
    /// With those that it watches and that changed.
    Go(Vec<String>),
    Stay(Ended),
}

/// In a dry run for a `prereq`, the states that wait on it have yet to run, and do not count.
pub(super) fn judge(
    node: &Node,
    is_dry: bool,
    nodes: &[Node],
    ended: &[Option<Ended>],
    tried: &[Option<Report>],
) -> Verdict {
    if !node.is_whole() {
        return Verdict::Stay(Ended::failed(not_found(node)));
    }
    let report = |kind, at: usize| match kind {
        Kind::Prereq => tried[at].as_ref(),
        _ => ended[at].as_ref().map(|it| &it.report),
    };
    let of = |kinds: &[Kind]| -> Vec<(usize, &Report)> {
        let named = node.requisites.iter().filter(|(kind, _)| kinds.contains(kind));
        named.flat_map(|(kind, all)| all.iter().filter_map(|at| Some((*at, report(*kind, *at)?)))).collect()
    };
    let mut failed = of(&[Kind::Require, Kind::Watch, Kind::Prereq]);
    failed.extend(of(if is_dry { &[] } else { &[Kind::Prerequired] }));
    for any in [of(&[Kind::RequireAny]), of(&[Kind::WatchAny])] {
        let has_succeeded =
            |(at, it): &(usize, &Report)| !it.has_failed() && ended[*at].as_ref().is_some_and(|it| it.ran);
        failed.extend(if any.iter().any(has_succeeded) { Vec::new() } else { any });
    }
    failed.retain(|(_, report)| report.has_failed());
    if !failed.is_empty() {
        return Verdict::Stay(Ended::failed(blame(&failed, nodes)));
    }

    let none =
        |all: Vec<(usize, &Report)>, holds: fn(&Report) -> bool| !all.is_empty() && !all.iter().any(|it| holds(it.1));
    if none(of(&[Kind::Prereq]), |it| it.result.is_none()) {
        Verdict::Stay(Ended { ran: true, ..Ended::skipped("No changes detected") })
    } else if none(of(&[Kind::Onfail]), Report::has_failed)
        || none(of(&[Kind::OnfailAny]), Report::has_failed)
        || of(&[Kind::OnfailAll]).iter().any(|(_, it)| !it.has_failed())
    {
        Verdict::Stay(Ended::skipped("State was not run because onfail req did not change"))
    } else if none(of(&[Kind::Onchanges, Kind::OnchangesAny]), has_changed) {
        Verdict::Stay(Ended::skipped("State was not run because none of the onchanges reqs changed"))
    } else {
        Verdict::Go(changed(
            of(&[Kind::Watch, Kind::WatchAny]).iter().filter(|it| !it.1.has_failed()).map(|(at, _)| at),
            nodes,
            ended,
        ))
    }
}

fn has_changed(report: &Report) -> bool {
    !report.has_failed() && !report.changes.is_empty()
}

/// Each as `MODULE: ID`.
pub(super) fn changed<'a>(
    among: impl Iterator<Item = &'a usize>,
    nodes: &[Node],
    ended: &[Option<Ended>],
) -> Vec<String> {
    let changed = among.filter(|at| ended[**at].as_ref().is_some_and(|it| !it.report.changes.is_empty()));
    changed.map(|at| format!("{}: {}", nodes[*at].chunk.module(), nodes[*at].chunk.id())).collect()
}

fn blame(failed: &[(usize, &Report)], nodes: &[Node]) -> String {
    let name = |(at, _): &(usize, _)| format!("{}.{}", nodes[*at].chunk.text("__sls__"), nodes[*at].chunk.id());
    let mut names: Vec<String> = failed.iter().map(name).collect();
    names.sort_unstable();
    names.dedup();
    format!("One or more requisite failed: {}", names.join(", "))
}

fn not_found(node: &Node) -> String {
    let mut comment = "The following requisites were not found:\n".to_owned();
    for lost in node.lost.chunk_by(|a, b| a.0 == b.0).filter(|lost| lost[0].0 != Kind::Listen) {
        comment += &format!("{:19}{}:\n", "", lost[0].0.name());
        comment.extend(lost.iter().map(|(_, reference)| format!("{:23}{reference}\n", "")));
    }
    comment
}
