//! Real tools, and real Salt 3006 as the judge.

mod accounts;
mod containers;
mod containment;
mod databases;
mod fetching;
mod firewall;
mod packages;
mod provisioning;
mod services;
mod system;

use crate::support::*;

/// Applies a tree under Salt and under Sylvite, each in a machine of its own that the script `setup` has prepared.
/// What the script `probe` prints must be the same in both at the end, and unchanged by our dry run.
///
/// It returns our machine, for more checks. [`trial`] says how a state is excused from part of the comparison.
#[track_caller]
fn compare(init: Init, setup: &str, tree: &str, probe: &str) -> Machine {
    let observe = |commands| {
        let machine = Machine::start(commands, init);
        machine.shell(setup).ok();
        machine.write("/srv/salt/tree.sls", tree);
        let look = || [("the system".to_owned(), machine.shell(probe).ok().out)].into();
        (trial::observe(|words| apply(&machine, &format!("tree {words}")), look), machine)
    };
    let (salt, (ours, machine)) = std::thread::scope(|scope| {
        let salt = scope.spawn(|| observe(Commands::salt()).0);
        let ours = observe(Commands::sylvite());
        (salt.join().unwrap(), ours)
    });
    trial::judge(&salt, &ours);
    machine
}

/// Each state's `result`, `changes` and `comment`, by id, from `state.apply WORDS`.
#[track_caller]
fn apply(machine: &Machine, words: &str) -> trial::Results {
    trial::results(&machine.call(&format!("state.apply {words}")).data()["local"])
}
