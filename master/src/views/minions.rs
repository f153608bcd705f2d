//! Minions and devices, from the census. A user is shown those on which they may run anything.

use sylvite_common::target::Target;
use sylvite_common::{Map, MinionId, Value, map};
use sylvite_topology::{Member, Selection};

use super::clip::Clip;
use super::{Query, Result, refused};
use crate::access::Caller;
use crate::master::Master;

const PAGE: usize = 50;
const GRAINS_BYTES: usize = 256 << 10;

/// Those that a row of the list is made from.
const LISTED_GRAINS: [&str; 7] = ["kernel", "os", "osrelease", "vendor", "model", "version", "ipv4"];

pub(super) async fn list(master: &Master, who: &Caller, query: &Query) -> Result<Map> {
    query.only(&["tgt", "tgt_type", "presence", "kind", "offset"])?;
    let (presence, kind) = (query.one_of("presence", &["up", "down"])?, query.one_of("kind", &["host", "device"])?);
    let (tgt, tgt_type) = (query.text("tgt").unwrap_or("*"), query.text("tgt_type").unwrap_or("glob"));
    let target = Target::of_type(tgt_type, &tgt.into());
    let target = target.ok_or_else(|| refused(format!("there is no matcher '{tgt_type:.100}'")))?;
    let mut ids = who.preview(master, &target).await?;
    if let Some(kind) = kind {
        let devices = devices(master)?;
        ids.retain(|id| devices.binary_search(id).is_ok() == (kind == "device"));
    }
    let connected = master.with(|core| presence_of(&ids, core.census.members()));
    let up = connected.iter().filter(|it| **it).count();
    let shown = ids.iter().zip(connected).filter(|(_, up)| presence.is_none_or(|it| (it == "up") == *up));
    let rows = query.page(shown, PAGE)?.filter_map(|(id, _)| Some(row(id, &member(master, id)?)));
    Ok(map! { "up" => up, "down" => ids.len() - up, "page" => PAGE, "minions" => rows.collect::<Value>() })
}

pub(super) async fn one(master: &Master, who: &Caller, query: &Query) -> Result<Map> {
    query.only(&["id"])?;
    let id: MinionId = query.need("id")?;
    let is_theirs = !who.preview(master, &Target::list_of([&id])).await?.is_empty();
    let member = member(master, &id).filter(|_| is_theirs);
    let member = member.ok_or_else(|| refused(format!("there is no minion {id} that you may see")))?;
    let mut grains = member.grains().unwrap_or_default();
    grains.sort_by_cached_key(|name, _| name.py_str());
    let mut shown = row(&id, &member);
    shown.insert("grains".into(), Clip::to(GRAINS_BYTES).value(grains.into()));
    Ok(shown)
}

/// In order.
fn devices(master: &Master) -> Result<Vec<MinionId>> {
    let matcher = Target::Grain { expr: "kernel:proxy".into(), delimiter: ":".into() }.compile().map_err(refused)?;
    let selection = Selection { matcher: &matcher, above: &[], only: None };
    Ok(master.with(|core| core.census.select(selection).into_iter().map(|it| it.0.clone()).collect()))
}

/// Both are in order, so one pass finds them all.
fn presence_of<'a>(ids: &[MinionId], members: impl Iterator<Item = (&'a MinionId, &'a Member)>) -> Vec<bool> {
    let mut members = members.peekable();
    let mut is_up = |id: &MinionId| {
        while members.next_if(|it| it.0 < id).is_some() {}
        members.next_if(|it| it.0 == id).is_some_and(|it| it.1.connected)
    };
    ids.iter().map(&mut is_up).collect()
}

fn member(master: &Master, id: &MinionId) -> Option<Member> {
    master.with(|core| core.census.member(id.as_str()).cloned())
}

fn row(id: &MinionId, member: &Member) -> Map {
    let mut all = member.grains().unwrap_or_default();
    let grains: Map = LISTED_GRAINS.iter().filter_map(|name| all.swap_remove_entry(*name)).collect();
    let path: Value = member.path.iter().collect();
    map! { "id" => id, "connected" => member.connected, "path" => path, "grains" => Clip::brief(grains.into()) }
}
