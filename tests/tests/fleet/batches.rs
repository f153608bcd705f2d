//! Running on a few minions at a time, counted over the whole tree.

use std::time::Duration;

use crate::support::*;

/// The minions of each "Executing run on" line.
fn waves(output: &str) -> Vec<Vec<String>> {
    let lists = output.lines().filter_map(|line| line.strip_prefix("Executing run on "));
    lists.map(|list| serde_json::from_str(&list.replace('\'', "\"")).unwrap()).collect()
}

#[test]
fn no_more_than_a_batch_runs_at_once() {
    for (flags, size) in [("-b 3", 3), ("-b 50%", 2), ("--batch-safe-limit 4 --batch-safe-size 1", 1)] {
        let fleet = Fleet::sylvite();
        let (Estate { top, .. }, gate) = (Estate::start(&fleet, ""), Gate::new(&fleet));
        let mut batch = top.spawn(&format!("salt {flags} '*' {}", gate.call()));
        gate.wait_for(size);
        let running = top.data("salt '*' saltutil.is_running cmd.run");
        assert_eq!(Estate::IDS.iter().filter(|id| running[id] != json!([])).count(), size, "{flags}");
        gate.open();
        let run = batch.wait().ok();
        assert_eq!(waves(&run.out)[0], Estate::IDS[..size], "{run}");
        assert_eq!(waves(&run.out).concat(), Estate::IDS);
        assert_eq!((run.out.matches("passed").count(), gate.arrivals().len()), (4, 4));
    }
}

#[test]
fn a_batch_pauses_stops_on_a_failure_and_names_the_missing() {
    let fleet = Fleet::sylvite();
    let (top, [_, _, last]) = flat(&fleet, "");
    assert!(top.run("salt -b 1 --batch-wait 0.4 '*' test.ping").ok().elapsed >= Duration::from_millis(800));
    assert!(waves(&top.run("salt --batch-safe-limit 4 '*' test.ping").ok().out).is_empty());
    assert_eq!(waves(&top.run("salt -b 1 '*' cmd.run 'exit 7'").exits(7).out), [["m1"], ["m2"], ["m3"]]);
    let stopped = top.run("salt -b 1 --failhard '*' cmd.run 'exit 7'").fails(7, "stopped before 2 minions");
    assert_eq!(waves(&stopped.out), [["m1"]]);

    last.stop("salt-minion");
    top.wait_for_tree("/down", json!(["m3"]));
    let returns = top.json("salt -b 1 --static '*' test.ping").exits(1).data();
    assert_eq!(returns, json!({"m1": true, "m2": true, "m3": NOT_CONNECTED}));
}

#[test]
fn a_subset_is_of_the_connected_minions_in_every_region() {
    let fleet = Fleet::sylvite();
    let (Estate { top, hub, .. }, gate) = (Estate::start(&fleet, ""), Gate::new(&fleet));
    hub.stop("salt-minion");
    top.wait_for_tree("/down", json!(["hub"]));
    gate.open();
    let mut chosen = std::collections::BTreeSet::new();
    wait_until("every connected minion to be chosen", || {
        let before = gate.arrivals().len();
        let ids = keys_of(&top.data(&format!("salt --subset 1 '*' {}", gate.call())));
        assert_eq!((ids.len(), gate.arrivals().len() - before), (1, 1));
        chosen.extend(ids);
        chosen.len() == 3
    });
    assert_eq!(top.data("salt --subset 9 '*' test.ping"), each(&["db1", "web1", "web2"], true));
}
