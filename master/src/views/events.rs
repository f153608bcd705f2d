//! The latest events. Whoever cannot keep up with them is shown the newest, and told that some were left out.

use std::collections::VecDeque;

use sylvite_common::glob::Glob;
use sylvite_common::{Map, Value, map};
use sylvite_store::Seq;

use super::clip::Clip;
use super::{Query, Result, refused};
use crate::access::Caller;
use crate::events::{Heard, Listener};
use crate::master::Master;

const MAX_SHOWN: usize = 100;

/// How far back in the journal a request looks: for any tag, and for some.
const WINDOWS: [Seq; 2] = [500, 20_000];

/// `after` is the `cursor` of the last answer.
pub(super) async fn latest(master: &Master, who: &Caller, query: &Query) -> Result<Map> {
    query.only(&["after", "tag"])?;
    let (tag, after) = (query.text("tag").map(Glob::new), query.get::<Seq>("after")?);
    let (head, is_wanted) = (master.journal.head(), |it: &str| tag.as_ref().is_none_or(|glob| glob.matches(it)));
    let start = head.saturating_sub(WINDOWS[usize::from(tag.is_some())]).max(after.unwrap_or(0));
    let mut listener = Listener::after(&master.journal, start).within(who.permit_reading(master, "events")?);
    let (mut events, mut has_skipped) = (VecDeque::new(), after.is_some_and(|it| it < start));
    while listener.cursor() < head {
        events.extend(listener.read(&is_wanted).await.map_err(refused)?);
        has_skipped |= events.drain(..events.len().saturating_sub(MAX_SHOWN)).count() > 0 && after.is_some();
    }
    let describe = |Heard { event, .. }| {
        let data = event.data.unpack();
        let time = data.get("_stamp").map(|it| format!("{:.32}", it.py_str()));
        map! { "tag" => format!("{:.1024}", event.tag), "time" => time, "data" => Clip::brief(data) }
    };
    let events: Value = events.into_iter().map(describe).collect();
    Ok(map! { "events" => events, "cursor" => listener.cursor().to_string(), "skipped" => has_skipped })
}
