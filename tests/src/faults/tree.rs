//! The fleet of a fault run. A `/` is a link that can be cut.
//!
//! ```text
//! top ─/─ region ─/─ site ─/─ web2
//!  └ hub   └ web1     └ device
//! ```

use std::collections::BTreeSet;
use std::fs;
use std::rc::Rc;

use super::plan::{Blow, Fault};
use crate::{Commands, Fleet, Node, Relay};

/// From the top down. The last is a proxy's.
pub(super) const MINIONS: [&str; 4] = ["hub", "web1", "web2", "device"];

/// Every job appends its number to `ran`, waits while `hold` is there, appends it to `ended`, and returns it.
const JOB: &str = r#"cd "${0%/*}"; echo $1 >> ran; while [ -e hold ]; do sleep 0.02; done; echo $1 >> ended; echo $1"#;

pub(super) struct Tree {
    pub top: Rc<Node>,
    regions: [Rc<Node>; 2],
    pub minions: [Rc<Node>; 4],
    hops: [Relay; 3],
    is_sylvite: bool,
    _fleet: Fleet,
}

impl Tree {
    pub fn start(commands: &Commands) -> Self {
        let fleet = Fleet::of(commands.clone()).with(commands);
        let events = fleet.root.join("top/events");
        let (beat, sink) = match commands.is_sylvite() {
            true => {
                ("link_heartbeat: 1\n", "event_sinks: {all: {file: /events, whitelist: 'salt/job/*/ret/*'}}".into())
            }
            false => ("", format!("event_return: rawfile_json\nrawfile_json.filename: {events:?}")),
        };
        let top = fleet.master("top", &format!("order_masters: True\n{sink}"));
        let upper = Relay::to(&top);
        let region = fleet.syndic("region", &upper, &format!("order_masters: True\n{beat}"));
        let middle = Relay::to(&region);
        let site = fleet.syndic("site", &middle, &format!("{beat}{}", device_files(&fleet)));
        let lower = Relay::to(&site);
        let minions = [
            fleet.minion(MINIONS[0], &top, beat),
            fleet.minion(MINIONS[1], &region, beat),
            fleet.minion(MINIONS[2], &lower, beat),
            fleet.proxy(MINIONS[3], &site, beat),
        ];
        minions.iter().for_each(|node| _ = node.write("job", JOB));
        top.wait_for_minions(&MINIONS);
        Self {
            top,
            regions: [region, site],
            minions,
            hops: [upper, middle, lower],
            is_sylvite: commands.is_sylvite(),
            _fleet: fleet,
        }
    }

    /// The numbers in `ran` or `ended`, as often as they were written.
    pub fn log(&self, minion: usize, name: &str) -> Vec<usize> {
        let text = fs::read_to_string(self.minions[minion].root.join(name)).unwrap_or_default();
        text.lines().filter_map(|line| line.parse().ok()).collect()
    }

    /// The jobs that have started and not ended.
    pub fn running(&self, minions: &[usize]) -> BTreeSet<usize> {
        let all = |name| minions.iter().flat_map(|minion| self.log(*minion, name)).collect::<BTreeSet<_>>();
        &all("ran") - &all("ended")
    }

    pub fn hold(&self, minions: &[usize], is_held: bool) {
        for path in minions.iter().map(|minion| self.minions[*minion].root.join("hold")) {
            if is_held { fs::write(path, "") } else { fs::remove_file(path) }.unwrap();
        }
    }

    pub fn inflict(&self, blow: &Blow) {
        match blow.fault {
            Fault::Cut(hop) => self.hops[hop].cut(),
            Fault::Freeze(hop) => self.hops[hop].freeze(),
            _ => self.victim(blow).0.kill(self.victim(blow).1),
        }
    }

    pub fn mend(&self, blow: &Blow) {
        match blow.fault {
            Fault::Cut(hop) | Fault::Freeze(hop) => self.hops[hop].heal(),
            Fault::KillProxy => self.victim(blow).0.start_proxy(),
            // Salt's syndic passes no job to a master that has restarted, until it is restarted too.
            Fault::KillRegion if !self.is_sylvite => {
                self.regions[blow.which].kill("salt-syndic");
                ["salt-master", "salt-syndic"].iter().for_each(|daemon| self.regions[blow.which].start(daemon));
            }
            _ => self.victim(blow).0.start(self.victim(blow).1),
        }
    }

    fn victim(&self, blow: &Blow) -> (&Node, &'static str) {
        match blow.fault {
            Fault::KillRegion => (&self.regions[blow.which], "salt-master"),
            Fault::KillSyndic => (&self.regions[blow.which], "salt-syndic"),
            Fault::KillMinion => (&self.minions[blow.which], "salt-minion"),
            Fault::KillProxy => (&self.minions[3], "salt-proxy"),
            _ => (&self.top, "salt-master"),
        }
    }
}

/// A device runs no commands, so it gets a Python module that does the same. Returns the options that serve it.
fn device_files(fleet: &Fleet) -> String {
    let files = fleet.node("files");
    files.write("salt/_proxy/logger.py", include_str!("logger.py"));
    files.write("salt/_modules/logger.py", include_str!("append.py"));
    files.write("pillar/top.sls", "base: {device: [device]}");
    files.write("pillar/device.sls", "proxy: {proxytype: logger}");
    let (salt, pillar) = (files.root.join("salt"), files.root.join("pillar"));
    format!("file_roots: {{base: [{salt:?}]}}\npillar_roots: {{base: [{pillar:?}]}}\n")
}
