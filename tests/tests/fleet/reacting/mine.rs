use super::*;

#[test]
fn the_mine_is_read_across_regions_by_those_who_may() {
    let fleet = Fleet::sylvite();
    let top = fleet.master("top", &format!("{ABOVE_SYNDICS}mine_get: {{'.*': [addr, key], db: [own]}}"));
    top.write("srv/pillar/top.sls", "base: {hub: [peers]}");
    top.write("srv/pillar/peers.sls", "peers: {{ salt['mine.get']('*', 'addr') | json }}");
    let link = Relay::to(&top);
    let (east, west) = (fleet.syndic("east", &link, ""), fleet.syndic("west", &top, ""));
    let options = |addr: &str| {
        format!("grains: {{role: {addr}}}\nmine_functions: {{addr: [{{mine_function: test.echo}}, {addr}]}}")
    };
    let (web, _) = (fleet.minion("web", &east, &options("w")), fleet.minion("db", &west, &options("d")));
    fleet.minion("hub", &top, "");
    top.wait_for_minions(&["web", "db", "hub"]);
    let (both, get) = (json!({"web": "w", "db": "d"}), |id: &str, what: &str| {
        top.data(&format!("salt {id} mine.get {what}"))[id].take()
    });

    wait_eq(|| web.data("salt-call mine.get '*' addr")["local"].take(), both.clone());
    assert_eq!(get("db", "G@role:w addr compound"), json!({"web": "w"}));
    assert_eq!(top.data("salt hub pillar.items")["hub"]["peers"], both);
    top.run("salt db mine.send key mine_function=test.echo k allow_tgt=role:w allow_tgt_type=grain").ok();
    top.run("salt db mine.send own mine_function=test.echo o").ok();
    wait_eq(|| top.data("salt-run mine.get db own"), json!({"db": "o"}));
    assert_eq!(get("web", "db key,own"), json!({"key": {"db": "k"}}));
    assert_eq!(get("db", "db key,own"), json!({"own": {"db": "o"}}));
    assert!(top.run("salt web mine.get 'secret:a*' addr pillar").exits(1).out.contains("exact value"));

    top.run("salt db mine.delete addr").ok();
    wait_eq(|| get("web", "'*' addr"), json!({"web": "w"}));
    link.cut();
    east.stop("salt-master");
    east.start("salt-master");
    east.wait_for_minions(&["web"]);
    assert_eq!(east.data("salt web mine.get '*' addr,key")["web"], json!({"addr": {"web": "w"}}));
}

#[test]
fn a_minion_without_a_master_has_a_mine_of_its_own() {
    let fleet = Fleet::sylvite();
    let alone = fleet.lone_minion("m", "file_client: local\nmine_functions: {test.ping: []}");
    let get = |tgt: &str| alone.data(&format!("salt-call mine.get {tgt} test.ping"))["local"].take();
    assert_eq!(get("m"), json!({}));
    alone.run("salt-call mine.update").ok();
    assert_eq!((get("m"), get("other")), (json!({"m": true}), json!({})));
    alone.run("salt-call mine.flush").ok();
    assert_eq!(get("m"), json!({}));
}

#[test]
fn peers_run_what_the_rules_allow_across_regions() {
    let fleet = Fleet::sylvite();
    let rules = "peer: {'web2$': [test.echo, {'G@role:db': [grains.get]}]}\npeer_run: {'web2$': [manage.up]}";
    let Estate { top, .. } = Estate::start(&fleet, rules);
    let ask = |id: &str, line: &str| top.data(&format!("salt {id} publish.{line} timeout=60"))[id].take();
    assert_eq!(ask("web2", "publish '*' test.echo hi"), each(&Estate::IDS, "hi"));
    assert_eq!(ask("web2", "full_data 'db*' grains.get role"), json!({"db1": {"ret": "db"}}));
    assert_eq!(ask("web2", "runner manage.up"), json!(Estate::IDS));
    let refused =
        [("web2", "publish '*' grains.get role"), ("web2", "publish db1 cmd.run id"), ("web2", "runner manage.down")];
    for (id, line) in refused.into_iter().chain([("web1", "publish db1 test.echo hi"), ("hub", "runner manage.up")]) {
        assert_eq!(ask(id, line), json!({}), "{id} {line}");
    }
    let jobs = top.data("salt-run jobs.list_jobs search_function=test.echo,grains.get,cmd.run");
    assert_eq!(Vec::from_iter(jobs.as_object().unwrap().values().map(|job| &job["User"])), ["peer:web2"; 2]);
}
