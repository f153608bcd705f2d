//! Prometheus's own judgement of the metrics and of the examples.

use super::*;

#[test]
#[ignore = "needs promtool"]
fn promtool_takes_the_metrics_the_rules_and_the_dashboards_queries() {
    let (scrapes, fleet) = (figures::scrape_every_daemon(), Fleet::sylvite());
    let host = fleet.node_of("prometheus", Commands::Folder("/usr/bin".into()));
    for scrape in scrapes {
        let file = std::fs::File::open(host.write("scrape", scrape)).unwrap();
        host.run_with("promtool check metrics", |it| _ = it.stdin(file)).ok();
    }
    host.run(&format!("promtool check config {:?}", in_repository("examples/monitoring/prometheus.yml"))).ok();
    host.run(&format!("promtool test rules {:?}", in_repository("tests/tests/fleet/monitoring/alerts_test.yml"))).ok();

    let dashboard: Value = serde_json::from_str(&read("examples/monitoring/dashboard.json")).unwrap();
    let targets = dashboard["panels"].as_array().unwrap().iter().filter_map(|it| it["targets"].as_array()).flatten();
    let queries = targets.map(|it| it["expr"].as_str().unwrap().replace("$__rate_interval", "1m"));
    let rules: Vec<_> = queries.enumerate().map(|(at, it)| json!({"record": format!("q{at}"), "expr": it})).collect();
    host.write("queries.yml", json!({"groups": [{"name": "dashboard", "rules": rules}]}).to_string());
    assert!(host.run("promtool check rules queries.yml").ok().out.contains(&format!("{} rules", rules.len())));
}
