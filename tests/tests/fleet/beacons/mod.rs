//! Beacons on a host. `beacons.list` returns once each that waits to be told has read all that has happened.

mod devices;
mod files;
mod managing;
mod needs_debian;
mod needs_salt;
mod needs_userns;

use std::fs;

use crate::support::*;

/// A master, and a minion `m1` whose beacons are watching. `$ROOT` in its options is its folder.
struct Watched {
    top: Rc<Node>,
    minion: Rc<Node>,
    events: Events,
    /// How many events of each beacon have been handed out.
    taken: std::cell::RefCell<std::collections::BTreeMap<String, usize>>,
}

impl Watched {
    fn new(fleet: &Fleet, options: &str, prepare: impl FnOnce(&Node, &Node)) -> Self {
        let (top, minion) = (fleet.master("top", ""), fleet.node("m1"));
        prepare(&top, &minion);
        fleet.configure_minion(&minion, &top, &options.replace("$ROOT", minion.root.to_str().unwrap()));
        let events = Events::of(&top);
        fleet.start(&minion, "salt-minion", "m1");
        top.wait_for_minions(&["m1"]);
        let watched = Self { top, minion, events, taken: Default::default() };
        watched.call("beacons.list");
        watched
    }

    #[track_caller]
    fn call(&self, call: &str) -> Value {
        let call = call.replace("$ROOT", self.minion.root.to_str().unwrap());
        self.top.json(&format!("salt m1 {call}")).data()["m1"].take()
    }

    fn sh(&self, script: &str) {
        let status = std::process::Command::new("sh").args(["-ec", script]).current_dir(&self.minion.root).status();
        assert!(status.unwrap().success(), "{script}");
    }

    /// The end of the tag and the data of all that has been heard of one beacon.
    fn heard(&self, name: &str) -> Vec<(String, Value)> {
        self.tagged(&format!("salt/beacon/m1/{name}/"))
    }

    fn tagged(&self, start: &str) -> Vec<(String, Value)> {
        let local = |text: &str| text.replace(self.minion.root.to_str().unwrap(), "");
        let own = |(tag, mut data): (String, Value)| {
            let end = local(tag.strip_prefix(start)?);
            assert_eq!(data.as_object_mut()?.shift_remove("id"), Some(json!("m1")));
            data.as_object_mut()?.shift_remove("_stamp");
            Some((end, serde_json::from_str(&local(&data.to_string())).unwrap()))
        };
        self.events.heard().into_iter().filter_map(own).collect()
    }

    /// What a beacon that waits to be told has sent since the last call.
    fn news(&self, name: &str) -> Vec<(String, Value)> {
        self.call("beacons.list");
        self.events.until_now();
        let all = self.heard(name);
        all[self.taken.borrow_mut().insert(name.into(), all.len()).unwrap_or(0)..].to_vec()
    }

    /// The same for `inotify`, as `CHANGE PATH`, with a repeat left out, since the kernel may merge it.
    fn changes(&self, name: &str) -> Vec<String> {
        let line = |(_, it): (_, Value)| format!("{} {}", it["change"].as_str().unwrap(), it["path"].as_str().unwrap());
        let mut lines: Vec<_> = self.news(name).into_iter().map(line).collect();
        lines.dedup();
        lines
    }

    #[track_caller]
    fn first(&self, name: &str) -> (String, Value) {
        retry(PATIENCE, || self.heard(name).into_iter().next().ok_or(format!("an event of {name}")))
    }

    #[track_caller]
    fn problem_of(&self, name: &str) -> String {
        let of = || self.tagged("salt/minion/m1/beacon/error").into_iter().find(|it| it.1["beacon"] == name);
        retry(PATIENCE, || of().ok_or(format!("a problem of {name}"))).1["error"].as_str().unwrap().into()
    }
}
