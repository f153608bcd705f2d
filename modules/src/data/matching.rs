//! `match.*`: whether a target would reach this minion. As in Salt, one that cannot be read is logged and does not.

use sylvite_common::capability::{Capabilities, Grains};
use sylvite_common::function::{Error, Result, require};
use sylvite_common::target::{Nodegroups, Subject, Target, TargetError};
use sylvite_common::value::Strategy;
use sylvite_common::{Map, Value};
use sylvite_macros::function;

use super::pillar_of;

async fn matches(place: &dyn Capabilities, target: Target, id: Option<&str>) -> Result<bool> {
    let grains = require::<dyn Grains>(place)?;
    let served = match place.files().filter(|_| target.tgt().py_str().contains("N@")) {
        Some(files) => Some(files.options().await?),
        None => None,
    };
    let opts = served.as_deref().into_iter().chain(place.host().map(|host| host.opts()));
    let matcher = nodegroups(opts).and_then(|groups| target.expand(&groups)?.compile());
    let (id, grains, pillar) = (id.unwrap_or(grains.id().as_str()), grains.current(), pillar_of(place));
    let subject = Subject { id, grains: &grains, pillar: Some(&pillar), path: &[] };
    Ok(matcher.inspect_err(|why| tracing::error!("{why}")).is_ok_and(|matcher| matcher.matches(&subject)))
}

fn nodegroups<'a>(opts: impl Iterator<Item = &'a Map>) -> Result<Nodegroups, TargetError> {
    let mut groups = Nodegroups::default();
    for (name, definition) in opts.filter_map(|opts| opts.get("nodegroups")?.as_map()).flatten() {
        groups.insert(&name.py_str(), definition)?;
    }
    Ok(groups)
}

async fn matches_as(place: &dyn Capabilities, kind: &str, tgt: &Value, id: Option<&str>) -> Result<bool> {
    let target =
        Target::of_type(kind, tgt).ok_or_else(|| Error::Invocation(format!("There is no matcher '{kind}'")))?;
    matches(place, target, id).await
}

/// Returns whether a compound target matches.
#[function("match.compound", example = "salt '*' match.compound 'web* and G@os:Debian'", read_only)]
pub async fn compound(place: &dyn Capabilities, tgt: Value, minion_id: Option<String>) -> Result<bool> {
    matches_as(place, "compound", &tgt, minion_id.as_deref()).await
}

/// Returns whether a glob matches the minion's id.
#[function("match.glob", example = "salt '*' match.glob 'web*'", read_only)]
pub async fn glob(place: &dyn Capabilities, tgt: String, minion_id: Option<String>) -> Result<bool> {
    matches(place, Target::Glob(tgt), minion_id.as_deref()).await
}

/// Returns whether a regular expression matches the start of the minion's id.
#[function("match.pcre", example = "salt '*' match.pcre 'web[0-9]+'", read_only)]
pub async fn pcre(place: &dyn Capabilities, tgt: String, minion_id: Option<String>) -> Result<bool> {
    matches(place, Target::Pcre(tgt), minion_id.as_deref()).await
}

/// Returns whether a list holds the minion's id.
#[function("match.list", example = "salt '*' match.list web1,web2", read_only)]
pub async fn list(place: &dyn Capabilities, tgt: Value, minion_id: Option<String>) -> Result<bool> {
    matches_as(place, "list", &tgt, minion_id.as_deref()).await
}

/// Returns whether a grain matches a glob.
#[function("match.grain", example = "salt '*' match.grain 'os:Deb*'", read_only)]
pub async fn grain(place: &dyn Capabilities, tgt: String, #[default(":")] delimiter: String) -> Result<bool> {
    matches(place, Target::Grain { expr: tgt, delimiter }, None).await
}

/// Returns whether a grain matches a regular expression.
#[function("match.grain_pcre", example = "salt '*' match.grain_pcre 'os:(Debian|Ubuntu)'", read_only)]
pub async fn grain_pcre(place: &dyn Capabilities, tgt: String, #[default(":")] delimiter: String) -> Result<bool> {
    matches(place, Target::GrainPcre { expr: tgt, delimiter }, None).await
}

/// Returns whether a pillar value matches a glob.
#[function("match.pillar", example = "salt '*' match.pillar 'role:web*'", read_only)]
pub async fn pillar(place: &dyn Capabilities, tgt: String, #[default(":")] delimiter: String) -> Result<bool> {
    matches(place, Target::Pillar { expr: tgt, delimiter }, None).await
}

/// Returns whether a pillar value matches a regular expression.
#[function("match.pillar_pcre", example = "salt '*' match.pillar_pcre 'role:(web|db)'", read_only)]
pub async fn pillar_pcre(place: &dyn Capabilities, tgt: String, #[default(":")] delimiter: String) -> Result<bool> {
    matches(place, Target::PillarPcre { expr: tgt, delimiter }, None).await
}

/// Returns whether the minion has an address in a network.
#[function("match.ipcidr", example = "salt '*' match.ipcidr 10.0.0.0/8", read_only)]
pub async fn ipcidr(place: &dyn Capabilities, tgt: String) -> Result<bool> {
    matches(place, Target::Ipcidr(tgt), None).await
}

/// Returns the value of the first key in a map that matches as a target.
#[function("match.filter_by", example = "salt '*' match.filter_by '{web*: 80, default: 22}'", read_only)]
pub async fn filter_by(
    place: &dyn Capabilities,
    lookup: Map,
    #[default("compound")] tgt_type: String,
    minion_id: Option<String>,
    /// A map to merge over what matches.
    merge: Option<Map>,
    #[default(false)] merge_lists: bool,
    /// The key to use if none matches.
    #[default("default")]
    default: Value,
) -> Result<Value> {
    for (target, value) in &lookup {
        if matches_as(place, &tgt_type, target, minion_id.as_deref()).await? {
            let Some(merge) = merge.filter(|it| !it.is_empty()) else { return Ok(value.clone()) };
            let base = if *value == Value::Null { Some(Map::new()) } else { value.as_map().cloned() };
            let mut base = base.ok_or("filter_by can only merge a map over a map")?;
            Strategy::Recurse.merge(&mut base, merge, merge_lists);
            return Ok(base.into());
        }
    }
    Ok(lookup.get(&default).cloned().unwrap_or_default())
}

/// Lists the keys of a map, once for each of their targets that matches, or returns None.
#[function("match.search_by", example = "salt '*' match.search_by '{front: [web*], back: [db*]}'", read_only)]
pub async fn search_by(
    place: &dyn Capabilities,
    lookup: Map,
    #[default("compound")] tgt_type: String,
    minion_id: Option<String>,
) -> Result<Option<Vec<Value>>> {
    let mut found = Vec::new();
    for (key, targets) in &lookup {
        for target in targets.as_list().unwrap_or(std::slice::from_ref(targets)) {
            found.extend(matches_as(place, &tgt_type, target, minion_id.as_deref()).await?.then(|| key.clone()));
        }
    }
    Ok(Some(found).filter(|found| !found.is_empty()))
}
