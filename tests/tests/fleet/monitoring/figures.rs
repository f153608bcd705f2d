//! What the daemons count.

use std::collections::BTreeSet;

use super::*;
use crate::dark::start_relay;
use crate::proxies::Switches;

/// A scrape of each kind of daemon, when all have had work. The syndic's name needs escaping.
pub fn scrape_every_daemon() -> Vec<String> {
    let (fleet, ports) = (Fleet::sylvite(), std::array::from_fn::<_, 7, _>(|_| Port::claim()));
    let [of_top, of_api, of_region, of_syndic, of_minion, of_proxy, of_relay] = &ports;
    let users = Api::master_options("{ann: ['.*']}");
    let top = fleet.master("top", &format!("{ABOVE_SYNDICS}{users}{}api_{}", of_top.option(), of_api.option()));
    let switches = Switches::start(&fleet, "--switches 2");
    let inventory = switches.node.root.join("sim/inventory.yaml");
    let pools = format!("proxy_pools: {{dc: {{proxies: [px, spare], inventory: {inventory:?}, lease: 3}}}}");
    let east = fleet.syndic("e\"ast", &top, &format!("{}syndic_{}{pools}", of_region.option(), of_syndic.option()));
    fleet.minion("web1", &east, &of_minion.option());
    fleet.proxy("px", &east, &of_proxy.option());
    let _relay = start_relay(&fleet.node("relay"), &["ab"; 32].join(":"), &of_relay.option());
    let api = Api::start(&top, json!({}));

    top.wait_for_minions(&["web1", "switch0", "switch1"]);
    api.log_in("ann");
    let wrong = json!({"eauth": "sharedsecret", "username": "ann", "password": "guess"});
    assert_eq!(api.send("POST /login", &[], &wrong.to_string()).status, 401);
    of_api.says("ok", "");
    of_top.has_some(r#"sylvite_branch_round_trip_seconds{branch="e\"ast"}"#);
    of_proxy.has_some("sylvite_proxy_lease_seconds");
    of_minion.has_some("process_resident_memory_bytes");
    of_top.has_some("sylvite_store_bytes");
    let scrapes = vec![
        of_top.shows(&[
            r#"sylvite_branch_minions_connected{branch="e\"ast"} 3"#,
            r#"sylvite_branch_backlog_entries{branch="e\"ast"} 0"#,
            "sylvite_master_leader 1",
            "sylvite_spool_bytes 0",
        ]),
        of_api.shows(&[
            r#"sylvite_api_logins_total{result="ok"} 1"#,
            r#"sylvite_api_logins_total{result="refused"} 1"#,
            r#"sylvite_api_requests_total{status="4xx"} 1"#,
            "sylvite_api_request_seconds_count 2",
        ]),
        of_region.shows(&[
            "sylvite_region_uplinks 1",
            "sylvite_region_backlog_entries 0",
            r#"sylvite_pool_devices_leased{pool="dc"} 2"#,
            r#"sylvite_pool_proxies{pool="dc"} 2"#,
            r#"sylvite_pool_proxies_connected{pool="dc"} 1"#,
        ]),
        of_syndic.shows(&["sylvite_links_up 1", "sylvite_healthy 1"]),
        of_minion.shows(&["sylvite_links_up 1", "sylvite_minion_outbox_returns 0"]),
        of_proxy.shows(&["sylvite_proxy_devices_linked 2", "sylvite_proxy_devices_connected 2", "sylvite_healthy 1"]),
        of_relay.shows(&["sylvite_relay_master_up 0", "sylvite_healthy 0"]),
    ];

    east.kill("salt-master");
    of_proxy.says("failing", "it has no lease");
    of_syndic.says("failing", "it waits for this host's master");
    top.kill("salt-master");
    of_api.says("failing", "it cannot reach its master");
    scrapes
}

/// A histogram's series count as the histogram.
fn names_in(text: &str) -> BTreeSet<&str> {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && !"_.".contains(c));
    let names = words.filter(|it| (it.starts_with("sylvite_") || it.starts_with("process_")) && !it.contains('.'));
    names
        .map(|name| ["_bucket", "_sum", "_count"].iter().find_map(|end| name.strip_suffix(end)).unwrap_or(name))
        .collect()
}

#[test]
fn the_docs_name_just_what_is_served_and_the_examples_use_nothing_else() {
    let (scrapes, docs) = (scrape_every_daemon().concat(), read("docs/monitoring.md"));
    let samples = scrapes.lines().filter(|it| !it.starts_with('#')).collect::<Vec<_>>().join("\n");
    let served = names_in(&samples);
    assert_eq!(names_in(&docs), served);
    for example in ["alerts.yml", "dashboard.json"].map(|name| read(&format!("examples/monitoring/{name}"))) {
        let used = names_in(&example);
        assert!(used.len() > 15 && used.is_subset(&served), "{:?}", used.difference(&served));
    }
}

#[test]
fn a_master_counts_minions_jobs_and_missing_returns_as_a_branch_comes_and_goes() {
    let (fleet, [port, of_east, of_hub]) = (Fleet::sylvite(), [(); 3].map(|()| Port::claim()));
    let (top, gate) = (fleet.master("top", &format!("{ABOVE_SYNDICS}{}", port.option())), Gate::new(&fleet));
    let east = fleet.syndic("east", &top, &of_east.option());
    fleet.minion("web1", &east, "");
    fleet.minion("hub", &top, &format!("{}accept_jobs: {{'*': ['test.*', cmd.run]}}", of_hub.option()));
    port.shows(&["sylvite_master_minions_connected 2", r#"sylvite_branch_minions_known{branch="east"} 1"#]);

    top.run("salt '*' test.ping").ok();
    top.run("salt hub test.retcode 3").exits(1);
    top.run("salt hub grains.items").exits(1);
    gate.hold(&top, "'*'", 2);
    port.shows(&["sylvite_master_jobs_running 1"]);
    of_hub.shows(&["sylvite_minion_jobs_running 1"]);
    east.stop("salt-syndic");
    port.shows(&[r#"sylvite_branch_up{branch="east"} 0"#, r#"sylvite_branch_minions_connected{branch="east"} 0"#]);
    gate.open();
    top.run("salt web1 test.ping").exits(1);
    port.shows(&[
        "sylvite_master_minions_known 2",
        "sylvite_master_minions_connected 1",
        r#"sylvite_master_jobs_total{origin="here"} 5"#,
        "sylvite_master_job_seconds_count 5",
        r#"sylvite_master_returns_total{result="ok"} 3"#,
        r#"sylvite_master_returns_total{result="failed"} 2"#,
        r#"sylvite_master_missing_returns_total{reason="syndic_lost"} 1"#,
        r#"sylvite_master_missing_returns_total{reason="syndic_down"} 1"#,
    ]);
    of_hub.shows(&[
        r#"sylvite_minion_jobs_total{result="ok"} 2"#,
        r#"sylvite_minion_jobs_total{result="failed"} 1"#,
        r#"sylvite_minion_jobs_total{result="refused"} 1"#,
    ]);
    of_east.says("ok", "works on its own");
    of_east.has_some("sylvite_region_backlog_entries");
    of_east.has_some("sylvite_spool_bytes");

    east.start("salt-syndic");
    port.shows(&["sylvite_master_minions_connected 2", r#"sylvite_master_returns_total{result="ok"} 4"#]);
    of_east.shows(&["sylvite_region_backlog_entries 0", "sylvite_spool_bytes 0"]);
    port.has_some(r#"sylvite_master_handshakes_total{result="accepted"}"#);
    east.stop("salt-syndic");
    top.run("salt-key -y -d east").ok();
    assert!(!port.shows(&["sylvite_master_minions_known 1"]).contains("east"));
}
