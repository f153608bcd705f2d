//! The mine. It travels up with the census, so each master has that of every minion below it.

use std::collections::HashMap;
use std::time::Duration;

use sylvite_common::capability::{Errand, Rebuff};
use sylvite_common::mine::{self, MAX_MINE};
use sylvite_common::target::Target;
use sylvite_common::value::merge;
use sylvite_common::{Map, MinionId, Packed, Value};
use sylvite_topology::Selection;

use crate::master::Master;
use crate::publish;

const MAX_NAMES: usize = 256;
const MAX_ANSWER: usize = 32 << 20;
/// After this, a region answers from what it has itself.
const PATIENCE: Duration = Duration::from_secs(10);

impl Master {
    pub(super) fn set_mine(&self, id: &MinionId, entries: &Packed, clear: bool) -> Result<(), Rebuff> {
        check_size(entries)?;
        let entries = entries.masked().unpack().into_map().ok_or_else(|| "the mine takes a map".to_owned())?;
        self.edit_mine(id, |mine| if clear { *mine = entries } else { mine.extend(entries) })
    }

    pub fn edit_mine<T>(&self, id: &MinionId, edit: impl FnOnce(&mut Map) -> T) -> Result<T, Rebuff> {
        self.with(|core| {
            let member = core.census.member(id.as_str()).filter(|it| it.path.is_empty());
            let member = member.ok_or_else(|| format!("{id} is not a minion of this master's own"))?;
            let mut mine = member.mine.as_ref().and_then(|it| it.unpack().into_map()).unwrap_or_default();
            let result = edit(&mut mine);
            let packed = (!mine.is_empty()).then(|| Packed::new(&mine.into()));
            packed.as_ref().map(check_size).transpose()?;
            core.census.set_mine(id, packed);
            Ok(result)
        })
    }

    /// `{name: {id: value}}`. A minion is also given what the masters above let it read, and the master itself all that
    /// lies below it.
    pub async fn read_mine(
        &self,
        reader: Option<&MinionId>,
        target: &Target,
        mut names: Vec<String>,
    ) -> Result<Map, Rebuff> {
        if names.len() > MAX_NAMES {
            return Err(format!("at most {MAX_NAMES} names can be read from the mine at once").into());
        }
        let Some(reader) = reader else { return self.mine_below(None, target, &names).await };
        names.retain(|name| self.config().peers.mine.as_ref().is_none_or(|grants| grants.allow(reader, name)));
        // A nodegroup that is not defined here may be above.
        let target = target.expand(&self.config().nodegroups).unwrap_or_else(|_| target.clone());
        refuse_guesses(&target)?;
        let errand = Errand::MineGet { target: target.clone(), names: names.clone() };
        let above = tokio::time::timeout(PATIENCE, self.upward.ask(reader, errand)).await.ok().flatten();
        match (above.and_then(|it| it.ok()?.into_map()), self.mine_below(Some(reader), &target, &names).await) {
            (None, own) => own,
            (Some(mut all), own) => {
                // What is here may be newer than its copy above.
                for (name, values) in own.unwrap_or_default() {
                    match (all.entry(name).or_insert_with(|| Map::new().into()), values.into_map()) {
                        (Value::Map(known), Some(values)) => known.extend(values),
                        _ => continue,
                    }
                }
                Ok(all)
            }
        }
    }

    async fn mine_below(&self, reader: Option<&MinionId>, target: &Target, names: &[String]) -> Result<Map, Rebuff> {
        let ids = publish::preview(self, target).await?;
        let mines: Vec<(MinionId, Packed)> = self.with(|core| {
            ids.into_iter().filter_map(|id| core.census.member(id.as_str())?.mine.clone().map(|it| (id, it))).collect()
        });
        let (mut found, mut verdicts, mut size) = (Map::new(), HashMap::new(), 0);
        for (id, mine) in mines.iter().map(|(id, mine)| (id, mine.unpack())) {
            for name in names {
                let is_reader = |allowed: Target| {
                    let key = (allowed.tgt_type(), allowed.tgt());
                    reader.is_none_or(|it| *verdicts.entry(key).or_insert_with(|| self.is_surely_among(it, &allowed)))
                };
                let Some(value) = mine.get(name).and_then(|stored| mine::opened(stored, is_reader)) else { continue };
                size += Packed::new(value).size();
                merge(&mut found, sylvite_common::map! { name => sylvite_common::map! { id => value.clone() } });
            }
            if size > MAX_ANSWER {
                return Err(format!("the mine has more than {} MiB for that target", MAX_ANSWER >> 20).into());
            }
        }
        Ok(found)
    }

    /// Only a minion's own master knows its pillar.
    fn is_surely_among(&self, id: &MinionId, target: &Target) -> bool {
        let Ok(matcher) = target.expand(&self.config().nodegroups).and_then(|it| it.compile()) else { return false };
        let selection = Selection { matcher: &matcher, above: &[], only: Some(std::slice::from_ref(id)) };
        self.with(|core| {
            core.census.select(selection).iter().any(|(_, it)| it.path.is_empty() || !matcher.needs_pillar())
        })
    }
}

/// With patterns, a minion could spell out another's pillar from who matches.
pub(super) fn refuse_guesses(target: &Target) -> Result<(), Rebuff> {
    let is_loose = |expr: &str| expr.contains(['*', '?', '[']);
    let is_guess = match target {
        Target::Pillar { expr, .. } => is_loose(expr),
        Target::PillarPcre { .. } => true,
        Target::Compound(expr) => expr.split_whitespace().any(|word| {
            let engine = word.trim_start_matches('(').split_once('@').map_or("", |it| it.0);
            engine.starts_with('J') || (engine.starts_with('I') && is_loose(word))
        }),
        _ => false,
    };
    if is_guess { Err("a minion may target by pillar only with an exact value".to_owned().into()) } else { Ok(()) }
}

fn check_size(mine: &Packed) -> Result<(), Rebuff> {
    let why = || format!("a minion's mine holds at most {} MiB", MAX_MINE >> 20).into();
    (mine.size() <= MAX_MINE).then_some(()).ok_or_else(why)
}
