//! A large file on its way to a region.

use sylvite_tests::{Commands, Fleet, Relay};

use crate::Size;
use crate::cases::warm_up;

pub const MINIONS: usize = 20;

/// The megabytes that go down the link above a region while all its minions fetch the file at once.
pub fn upper_link_mb(commands: Commands, size: &Size) -> f64 {
    let fleet = Fleet::of(commands);
    let top = fleet.master("top", "order_masters: True");
    let mut content = vec![0; size.megabytes.get() * 1_000_000];
    // Random, so that the link cannot compress it.
    fastrand::fill(&mut content);
    top.write("srv/salt/big", &content);
    let link = Relay::to(&top);
    let region = fleet.syndic("region", &link, "fileserver_backend: [above]");
    let ids: Vec<_> = (0..MINIONS).map(|number| format!("m{number}")).collect();
    ids.iter().for_each(|id| _ = fleet.minion(id, &region, ""));
    warm_up(&top, &ids, size);

    let before = link.traffic().down;
    let run = top.json("salt '*' cp.stat_file salt://big").ok();
    let modes = run.data();
    assert!(ids.iter().all(|id| modes[id].is_string()), "{run}");
    for id in &ids {
        let mut kept = std::fs::read_dir(fleet.root.join(id).join("var/cache/salt/minion/sylvite/files")).unwrap();
        assert!(std::fs::read(kept.next().unwrap().unwrap().path()).unwrap() == content, "{id} has other content");
    }
    (link.traffic().down - before) as f64 / 1e6
}
