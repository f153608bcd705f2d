//! How far an event from a user, a minion or a region is believed.

use jiff::Timestamp;
use sylvite_common::MinionId;
use sylvite_common::entry::Entry;
use sylvite_common::event::{Event, MAX_EVENT, check_minions_tag};
use sylvite_common::{Packed, Value};
use sylvite_topology::Census;

/// The syndics between this master and the minion whose event it is, nearest first.
pub(crate) const PATH: &str = "_path";

/// One that a runner or a template sends. It cannot be one from which the audit trail or the job cache is made.
pub(crate) fn from_user(event: Event) -> Result<Event, String> {
    event.check_size()?;
    match event.tag.split('/').collect::<Vec<_>>()[..] {
        ["salt", "auth" | "key"] | ["salt", "run" | "wheel", .., "ret"] | ["sylvite", ..] => {
            Err(format!("only the master itself may use the tag {:.200}", Value::from(&event.tag).py_repr()))
        }
        _ => Ok(event),
    }
}

/// It cannot pass for the master's own, or for another minion's.
pub(crate) fn from_minion(id: &MinionId, event: Event) -> Result<Entry, String> {
    event.check_size()?;
    check_minions_tag(id, &event.tag)?;
    let mut data = event.data.unpack().into_map().ok_or("its data is not a map")?;
    data.insert("id".into(), id.into());
    data.shift_remove(PATH);
    let event = Event { depth: event.depth, number: event.number, ..Event::new(event.tag, data, Timestamp::now()) };
    Ok(Entry::Event { event, minion: Some(id.clone()), serial: 0 })
}

/// The event of a minion that the syndic may speak for keeps its tag. All else goes under `syndic/ID/`, so that nothing
/// from below can pass for this master's own, or for a minion's of another branch.
pub(crate) fn from_below(census: &Census, syndic: &MinionId, event: Event, minion: Option<MinionId>) -> Option<Entry> {
    if event.tag.len() + event.data.size() > 2 * MAX_EVENT {
        return None;
    }
    let mut data = event.data.unpack().into_map()?;
    let is_its_own = |id: &MinionId| {
        census.may_speak_for(syndic, id)
            && check_minions_tag(id, &event.tag).is_ok()
            && data.get("id") == Some(&id.into())
    };
    let Some(id) = minion.filter(is_its_own) else {
        return Some(super::own(Event { tag: format!("syndic/{syndic}/{}", event.tag), ..event }));
    };
    let path = census.member(id.as_str()).map_or(std::slice::from_ref(syndic), |member| &member.path);
    data.insert(PATH.into(), path.iter().collect::<Value>());
    Some(Entry::Event { event: Event { data: Packed::new(&data.into()), ..event }, minion: Some(id), serial: 0 })
}

#[cfg(test)]
mod tests {
    use sylvite_common::job::Call;
    use sylvite_common::{Map, map};

    use super::*;

    fn sent(tag: &str, data: Map) -> Result<Entry, String> {
        from_minion(&"me".parse().unwrap(), crate::events::now(tag, data))
    }

    #[test]
    fn a_minion_may_use_no_tag_of_the_master_or_of_another() {
        let own = "app/done minion_start salt/minion/me/start salt/beacon/me/inotify//a/b/c salt/job/1/prog/me/0 \
            salt/state_result/1/me/x";
        own.split(' ').for_each(|tag| assert!(sent(tag, Map::new()).is_ok(), "{tag}"));
        let others = "salt/minion/you/start salt/syndic/you/start salt/beacon/you/load salt/job/1/prog/you/0 \
            salt/job/1/ret/me salt/job/1/new salt/auth salt/key key salt/run/1/ret salt/presence/change \
            syndic/me/x 20260102030405060708 salt/job/1/prog/me/ret/you salt/netapi/hook/x sylvite/rollout/1 \
            salt/state_result/1/you/x salt/state_result/me";
        others.split(' ').chain([""]).for_each(|tag| assert!(sent(tag, Map::new()).is_err(), "{tag}"));
    }

    #[test]
    fn a_user_may_send_nothing_that_the_master_keeps_as_a_record() {
        let bench = crate::limits::Bench::start();
        let is_sent = |tag: &str| {
            let call = Call { args: vec![tag.into(), map! { "by" => "me" }.into()], ..Call::new("event.send") };
            let run = crate::runners::run(&bench.master, crate::master::Asker::user("me"), &call, None);
            let outcome = bench.runtime.block_on(run).1;
            assert_eq!(outcome.failed, outcome.value.unpack().py_str().contains("only the master itself"));
            !outcome.failed
        };
        let records = "salt/key salt/auth sylvite/enroll/refused salt/run/1/ret salt/wheel/1/ret";
        records.split(' ').for_each(|tag| assert!(!is_sent(tag), "{tag}"));
        let others = "app/done salt/minion/web1/start salt/run/1/progress salt/netapi/hook/x";
        others.split(' ').for_each(|tag| assert!(is_sent(tag), "{tag}"));
    }

    #[test]
    fn a_minions_event_bears_its_id_and_has_a_limit() {
        let Ok(Entry::Event { event, .. }) = sent("x", map! { "id" => "you", PATH => vec!["east"] }) else {
            panic!("it was refused")
        };
        assert_eq!((event.data.unpack().get("id"), event.data.unpack().get(PATH)), (Some(&"me".into()), None));
        assert!(sent("x", map! { "data" => "x".repeat(MAX_EVENT) }).is_err());
        assert!(sent(&"/".repeat(MAX_EVENT), Map::new()).is_err());
    }
}
