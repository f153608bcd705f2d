//! Salt's events: those that a master makes, and those that stand for the entries of its journal.

mod listener;
mod senders;

use jiff::Timestamp;
pub(crate) use listener::{Heard, Listener};
pub(crate) use senders::{from_below, from_minion, from_user};
use sylvite_common::entry::Entry;
pub(crate) use sylvite_common::event::MAX_EVENT;
use sylvite_common::event::{Event, start_events};
use sylvite_common::{Map, MinionId, Value, map};
use sylvite_topology::Refusal;
use sylvite_transport::keys::PublicKey;
use sylvite_transport::link::{Hello, Role};
use sylvite_transport::local::KeyAction;

use crate::master::Asker;

pub(crate) fn own(event: Event) -> Entry {
    Entry::Event { event, minion: None, serial: 0 }
}

pub(crate) fn now(tag: impl Into<String>, data: Map) -> Event {
    Event::new(tag, data, Timestamp::now())
}

pub(crate) fn auth(id: &MinionId, key: &PublicKey, act: &str) -> Event {
    now("salt/auth", auth_data(id, key, act))
}

/// For a key that is not accepted.
pub(crate) fn auth_from(id: &MinionId, key: &PublicKey, act: &str, from: &str) -> Event {
    now("salt/auth", auth_data(id, key, act).into_iter().chain(map! { "from" => from }).collect())
}

fn auth_data(id: &MinionId, key: &PublicKey, act: &str) -> Map {
    map! { "result" => matches!(act, "accept" | "pend"), "act" => act, "id" => id, "pub" => key.pem().trim_end() }
}

pub(crate) fn key_changed(id: &MinionId, action: KeyAction, who: &Asker) -> Event {
    let mut data = map! { "result" => true, "act" => act_of(action), "id" => id };
    data.extend(who.via.iter().flat_map(|_| who.described()));
    now("salt/key", data)
}

pub(crate) fn act_of(action: KeyAction) -> &'static str {
    match action {
        KeyAction::Accept => "accept",
        KeyAction::Reject => "reject",
        KeyAction::Delete => "delete",
    }
}

/// A change that no operator's command made. `by` says what did, and `from` where the key was shown.
pub(crate) fn key_changed_by(id: &MinionId, act: &str, by: &str, from: Option<&str>) -> Event {
    let mut data = map! { "result" => true, "act" => act, "id" => id, "by" => by };
    data.extend(from.map(|from| ("from".into(), from.into())));
    now("salt/key", data)
}

pub(crate) fn claim_refused(syndic: &MinionId, id: &MinionId, why: &Refusal) -> Entry {
    let data = map! { "syndic" => syndic, "id" => id, "reason" => why.to_string() };
    own(now(format!("salt/syndic/{syndic}/refused"), data))
}

/// The events of a daemon's start; none for a daemon that has only reconnected.
pub(crate) fn started(id: &MinionId, hello: &Hello) -> impl Iterator<Item = Entry> {
    let (is_syndic, starting) = (hello.role == Role::Syndic, hello.starting);
    start_events(id, is_syndic, hello.legacy_events).into_iter().filter(move |_| starting).map(move |data| {
        let tag = data.get("tag").map(Value::py_str).unwrap_or_default();
        Entry::Event { event: now(tag, data), minion: (!is_syndic).then(|| id.clone()), serial: 0 }
    })
}

/// In which role the id has started, if that is what the tag says.
pub(crate) fn starter(id: &MinionId, tag: &str) -> Option<Role> {
    let says = |role: &Role| tag == format!("{role}_start") || tag == format!("salt/{role}/{id}/start");
    [Role::Minion, Role::Syndic].into_iter().find(says)
}
