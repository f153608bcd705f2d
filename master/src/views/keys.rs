//! The keys that wait, here and in every region.

use std::sync::Arc;

use sylvite_common::job::Call;
use sylvite_common::rules::Kind;
use sylvite_common::{Map, Value, map};
use sylvite_transport::keys::fingerprint;
use sylvite_transport::local::{Key, KeyReport, KeyState};

use super::clip::Clip;
use super::{Query, Result};
use crate::access::Caller;
use crate::master::Master;
use crate::survey;

const PAGE: usize = 50;

pub(super) async fn waiting(master: &Arc<Master>, who: &Caller, query: &Query) -> Result<Map> {
    who.permit_call(master, Kind::Wheel, &Call::new("key.list_all"), None)?;
    query.only(&["search", "offset"])?;
    let KeyReport { mut keys, problems } = survey::list_keys(master, &[KeyState::Pending], survey::PATIENCE).await;
    keys.sort_unstable();
    keys.retain(|key| query.text("search").is_none_or(|text| key.id.as_str().contains(text)));
    let hash = master.config().node.hash_type;
    let describe = |key: &Key| {
        let namesakes = keys[keys.partition_point(|it| it.id < key.id)..].iter().take_while(|it| it.id == key.id);
        let is_taken = master.with(|core| core.census.member(key.id.as_str()).is_some());
        map! {
            "id" => &key.id,
            "region" => key.region.iter().collect::<Value>(),
            "pem" => format!("{:.8192}", key.pem),
            "finger" => fingerprint(&key.pem, hash),
            "contested" => is_taken || namesakes.count() > 1,
        }
    };
    let page: Value = query.page(&keys, PAGE)?.map(describe).collect();
    Ok(map! { "count" => keys.len(), "page" => PAGE, "keys" => page, "problems" => Clip::brief(problems.into()) })
}
