//! What a large file costs, and what becomes of it when something fails on the way.

use super::*;

const SIZE: usize = 8 * MIB;

struct Halfway {
    top: Rc<Node>,
    relay: Relay,
    minion: Rc<Node>,
    content: Vec<u8>,
    line: String,
}

impl Halfway {
    /// The link will freeze when about half of the file has crossed it.
    fn prepare(fleet: &Fleet) -> Self {
        let (top, content) = (fleet.master("top", ""), noise(SIZE));
        let relay = Relay::to(&top);
        let minion = fleet.minion("m1", &relay, "");
        top.write("srv/salt/big", &content);
        top.wait_for_minions(&["m1"]);
        relay.freeze_at(SIZE / 2);
        let line = format!("cp.get_file salt://big {:?}", minion.write("big", "old"));
        Self { top, relay, minion, content, line }
    }

    fn wait(&self) {
        wait_until("half of the file", || self.relay.traffic().down >= SIZE / 2);
    }

    #[track_caller]
    fn check_it_crossed_once(&self) {
        assert_holds(&self.minion, "big", &self.content);
        assert!(self.relay.traffic().down < SIZE + MIB, "{:?}", self.relay.traffic());
    }
}

#[test]
fn a_job_goes_on_with_its_file_after_a_lost_link() {
    for command in ["salt m1", "salt-call"] {
        let fleet = Fleet::sylvite();
        let site = Halfway::prepare(&fleet);
        let _job =
            if command == "salt-call" { &site.minion } else { &site.top }.spawn(&format!("{command} {}", site.line));
        site.wait();
        site.relay.cut();
        site.relay.heal();
        wait_eq(|| site.minion.root.join("big").metadata().unwrap().len(), SIZE as u64);
        site.check_it_crossed_once();
    }
}

#[test]
fn a_kill_in_mid_fetch_leaves_the_old_file_and_loses_no_ground() {
    let fleet = Fleet::sylvite();
    let site = Halfway::prepare(&fleet);
    site.top.run(&format!("salt --async m1 {}", site.line)).ok();
    site.wait();
    site.minion.kill("salt-minion");
    assert_eq!(site.minion.read("big"), "old");

    site.relay.cut();
    site.relay.heal();
    site.minion.start("salt-minion");
    site.top.wait_for_minions(&["m1"]);
    for _ in 0..2 {
        site.top.run(&format!("salt m1 {}", site.line)).ok();
        site.check_it_crossed_once();
    }
}

#[test]
fn a_change_on_the_master_is_seen_by_the_next_job() {
    let fleet = Fleet::sylvite();
    let (top, [_minion]) = flat(&fleet, "");
    for content in ["one", "two", "one"] {
        top.write("srv/salt/motd", content);
        assert_eq!(call(&top, "m1", "cp.get_file_str salt://motd"), content);
    }
}

#[test]
fn a_pillar_that_waits_holds_up_neither_files_nor_returns() {
    let fleet = Fleet::sylvite();
    let (top, [_minion]) = flat(&fleet, "");
    let gate = Gate::new(&fleet);
    top.write("srv/salt/motd", "hello");
    top.write("srv/pillar/top.sls", "base: {'*': [slow]}");
    top.write("srv/pillar/slow.sls", format!("word: {{{{ salt['cmd.shell']('{}').split()[1] }}}}", gate.command()));
    let mut slow = top.spawn("salt m1 pillar.items --out=json");
    gate.wait_for(1);
    assert_eq!(call(&top, "m1", "cp.get_file_str salt://motd"), "hello");
    gate.open();
    assert_eq!(slow.wait().data(), json!({"m1": {"word": "passed"}}));
}
