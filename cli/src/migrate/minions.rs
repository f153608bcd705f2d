//! What a Salt master's cache of grains says about its minions.

use std::fs;
use std::path::Path;

use sylvite_common::config::MasterConfig;
use sylvite_common::value::unpack_salt;
use sylvite_common::{MinionId, Value};

use super::report::Verdict::{Blocks, Differs};
use super::report::{Report, Topic, Verdict};
use crate::output::text::{count, sample};

/// A file of 3006 holds the minion's whole pillar too.
const MAX_FILE_BYTES: u64 = 64 << 20;
const MAX_ITEMS: usize = 4_000_000;

const MAX_NAMED: usize = 10;

#[derive(Default)]
struct Sorted {
    swappable: Vec<MinionId>,
    /// They run no Linux, so they keep Salt.
    staying: Vec<MinionId>,
    too_old: Vec<MinionId>,
    unknown: Vec<MinionId>,
}

pub fn check(config: &MasterConfig, accepted: &[MinionId], report: &mut Report) {
    let Sorted { swappable, staying, too_old, unknown } = Sorted::of(accepted, &config.node.cachedir);
    let is_shut_out = |id: &&MinionId| !config.classic.as_ref().is_some_and(|classic| classic.allows(id));
    let shut_out = |ids: &[MinionId]| ids.iter().filter(is_shut_out).cloned().collect::<Vec<_>>();
    if !swappable.is_empty() {
        report.add(Topic::Minions.works(named("able to run Sylvite", &swappable)).about(&swappable));
    }
    let mut add = |verdict: Verdict, what: &str, ids: &[MinionId], next: &str| {
        if !ids.is_empty() {
            report.add(Topic::Minions.finding(verdict, named(what, ids), next).about(ids));
        }
    };
    let line = classic_minions(&staying);
    let next = format!("When all others are swapped, put this in the master's config: {line}");
    add(Differs, "not on Linux, and so keeping Salt", &staying, &next);
    let next = format!("Let this master speak Salt's protocol, with at least: {line}");
    add(Blocks, "keeping Salt, which this master's config shuts out", &shut_out(&staying), &next);
    let next = "Swap them first, or see to `link` and `classic_minions`.";
    add(Differs, "shut out by this master's config while on Salt", &shut_out(&swappable), next);
    let next =
        "Upgrade their Salt, or swap them at the same time as this master. Delete the keys of any that are gone.";
    add(Blocks, "on a Salt before 3006.12 or 3007.4, whose protocol is not spoken", &too_old, next);
    let next = "Run `salt '*' saltutil.refresh_pillar` under Salt, with `minion_data_cache` on, and check again.";
    add(Differs, "with no cached grains that tell the kernel and the release of Salt", &unknown, next);
}

impl Sorted {
    fn of(ids: &[MinionId], cachedir: &Path) -> Self {
        let mut sorted = Self::default();
        for id in ids {
            let grains = cached_grains(cachedir, id).unwrap_or_default();
            let text = |name| grains.get(name).and_then(Value::as_str);
            // Salt gives a proxy the kernel `proxy`, whatever its host runs.
            let can_swap = text("kernel").map(|kernel| ["Linux", "proxy"].contains(&kernel));
            if can_swap == Some(false) {
                sorted.staying.push(id.clone());
            }
            match (text("saltversion").and_then(is_too_old), can_swap) {
                (Some(true), _) => sorted.too_old.push(id.clone()),
                (None, _) | (_, None) => sorted.unknown.push(id.clone()),
                (_, Some(true)) => sorted.swappable.push(id.clone()),
                (_, Some(false)) => {}
            }
        }
        sorted
    }
}

/// A master that has run both releases has both files, and the later one counts.
fn cached_grains(cachedir: &Path, id: &MinionId) -> Option<Value> {
    let layouts = [(format!("minions/{id}/data.p"), Some("grains")), (format!("grains/{id}.p"), None)];
    let present = layouts.into_iter().filter_map(|(name, key)| {
        let file = cachedir.join(name);
        let facts = fs::metadata(&file).ok().filter(|it| it.is_file() && it.len() <= MAX_FILE_BYTES)?;
        Some((facts.modified().ok(), file, key))
    });
    let (_, file, key) = present.max_by_key(|(modified, ..)| *modified)?;
    let data = unpack_salt(&fs::read(file).ok()?, MAX_ITEMS).ok()?;
    key.map_or(Some(&data), |key| data.get(key)).cloned()
}

/// Whether a release lacks version 3 of Salt's protocol.
fn is_too_old(version: &str) -> Option<bool> {
    let mut numbers = version.split(|c: char| !c.is_ascii_digit()).map(|digits| digits.parse::<u32>().ok());
    let (major, minor) = (numbers.next()??, numbers.next().flatten().unwrap_or(0));
    Some(matches!((major, minor), (..3006, _) | (3006, ..12) | (3007, ..4)))
}

fn named(what: &str, ids: &[MinionId]) -> String {
    format!("{} {what}: {}", count(ids.len(), "minion"), sample(ids, MAX_NAMED))
}

/// The option that matches these ids and no others.
fn classic_minions(ids: &[MinionId]) -> String {
    let escape = |c| match c {
        '*' | '?' | '[' => format!("[{c}]"),
        '\'' => "''".to_owned(),
        _ => c.to_string(),
    };
    let quote = |id: &MinionId| format!("'{}'", id.as_str().chars().map(escape).collect::<String>());
    format!("classic_minions: [{}]", ids.iter().map(quote).collect::<Vec<_>>().join(", "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_line_of_releases_has_its_first_with_version_3() {
        for old in ["2019.2.8", "3004", "3005.5", "3006.11", "3006.9+12.gabc", "3007.0rc1", "3007.3"] {
            assert_eq!(is_too_old(old), Some(true), "{old}");
        }
        for new in ["3006.12", "3006.29", "3007.4", "3008.0rc1", "3009"] {
            assert_eq!(is_too_old(new), Some(false), "{new}");
        }
        assert_eq!(is_too_old("unknown"), None);
    }
}
