//! One fleet of Salt's minions, served by each master in turn.

use std::rc::Rc;

use sylvite_tests::{Commands, Fleet, Node, Signal};

use crate::Size;
use crate::cases::{median_ms, start_minions, warm_up};

pub struct SaltMinions {
    top: Rc<Node>,
    ids: Vec<String>,
    _fleet: Fleet,
}

impl SaltMinions {
    pub fn start(salt: &Commands, size: &Size) -> Self {
        let fleet = Fleet::of(salt.clone());
        let top = fleet.master("top", "");
        let (ids, _) = start_minions(&fleet, &top, size);
        warm_up(&top, &ids, size);
        Self { top, ids, _fleet: fleet }
    }

    /// The mean for one job, since a master may put off part of the work until after the command has ended.
    pub fn master_cpu_ms(&self, commands: Commands, size: &Size) -> f64 {
        let Self { top, ids, .. } = self;
        top.take("salt-master").end_with(Signal::SIGTERM);
        top.install(commands);
        top.start("salt-master");
        warm_up(top, ids, size);

        let before = top.daemon("salt-master").cpu_time();
        median_ms(top, "*", ids, size);
        let used = top.daemon("salt-master").cpu_time() - before;
        used.as_secs_f64() * 1e3 / size.runs.get() as f64
    }
}
