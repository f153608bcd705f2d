use sylvite_common::glob::Glob;
use sylvite_common::{Value, yaml};

use super::*;
use crate::MAX_TIERS;

const FLEET: &str = "
defaults:
  grains: {env: prod, role: none}
  minion_config: {log_level: info, recon_max: 5000}
master:
  id: hq
  host: salt.example.com
  minions: [db1]
  syndics:
    east:
      host: '[fd00::0:1]'
      port: 5000
      run_minion: True
      master_config: {timeout: 9}
      defaults:
        grains: {region: east}
      minions:
        web[1-20]:
          host: 10.0.0.[11-30]
          grains: {role: web}
          minion_config: {log_level: debug}
      syndics:
        edge:
          scope: 'kiosk-*'
          minions: till7
";

fn read(text: &str) -> (Topology, Findings) {
    Topology::read("f".as_ref(), &Document::parse(text).unwrap())
}

fn sound(text: &str) -> Topology {
    let (topology, findings) = read(text);
    assert!(findings.errors.is_empty() && findings.warnings.is_empty(), "{findings:?}");
    topology
}

fn node<'a>(topology: &'a Topology, id: &str) -> &'a Node {
    topology.nodes().iter().find(|node| node.id.as_str() == id).unwrap()
}

#[track_caller]
fn check_config(topology: &Topology, id: &str, role: Role, expected: &str) {
    let config = Value::from(topology.config(node(topology, id), role, Some("ab")));
    assert_eq!(yaml::dump(&config), yaml::dump(&yaml::load(expected).unwrap()));
}

#[test]
fn each_node_gets_the_config_of_its_place() {
    let fleet = sound(FLEET);
    let check = |id, role, expected| check_config(&fleet, id, role, expected);
    check(
        "hq",
        Role::Master,
        "{link: required, link_port: 4507, order_masters: True,
          syndics: {east: {minions: ['kiosk-*', till7, 'web1[0-9]', web20, 'web[1-9]']}}}",
    );
    check(
        "east",
        Role::Master,
        "{link: required, link_port: 5000, ipv6: True, timeout: 9, order_masters: True, syndics: {edge: {minions: ['kiosk-*', till7]}},
          syndic_master: salt.example.com, syndic_link_port: 4507, syndic_finger: ab}",
    );
    check(
        "edge",
        Role::Master,
        "{link: required, link_port: 4507, order_masters: False, syndic_master: 'fd00::1', syndic_link_port: 5000, syndic_finger: ab}",
    );
    check(
        "web3",
        Role::Minion,
        "{id: web3, master: 'fd00::1', link: required, link_port: 5000, master_finger: ab, log_level: debug, recon_max: 5000,
          grains: {env: prod, role: web, region: east}}",
    );
    check(
        "edge",
        Role::Minion,
        "{id: edge, master: 'fd00::1', link: required, link_port: 5000, master_finger: ab, log_level: info, recon_max: 5000}",
    );
    assert_eq!(node(&fleet, "web3").host, "10.0.0.13");
    assert_eq!(node(&fleet, "east").daemons().count(), 3);
    assert_eq!(fleet.accepted_by(node(&fleet, "hq")).map(|it| it.id.as_str()).collect::<Vec<_>>(), ["db1", "east"]);
}

#[test]
fn a_minion_on_the_top_master_answers_to_it() {
    let fleet = sound("master: {run_minion: yes}");
    check_config(
        &fleet,
        "master",
        Role::Minion,
        "{id: master, master: salt, link: required, link_port: 4507, master_finger: ab}",
    );
    check_config(&fleet, "master", Role::Master, "{link: required, link_port: 4507, order_masters: False}");
    assert_eq!(fleet.accepted_by(node(&fleet, "master")).count(), 1);
}

#[test]
fn minions_are_written_in_many_ways() {
    let check = |minions: &str, expected: &str| {
        let fleet = sound(&format!("master:\n  minions: {minions}"));
        assert_eq!(fleet.nodes()[1..].iter().map(|it| it.id.as_str()).collect::<Vec<_>>().join(" "), expected);
    };
    check("web[1-3]", "web1 web2 web3");
    check("web[08-10].lan", "web08.lan web09.lan web10.lan");
    check("r[1-2]n[1,5-6]", "r1n1 r1n5 r1n6 r2n1 r2n5 r2n6");
    check("[a, {b: {grains: {x: 1}}}, '007']", "a b 007");
    check("{a: , b: {}}", "a b");
    check("", "");
}

#[test]
fn a_mistake_is_reported_at_its_line() {
    let check = |body: &str, expected: &str| {
        let (_, findings) = read(&format!("master:\n  {}", body.replace('\n', "\n  ")));
        let errors: Vec<_> = findings.errors.iter().map(ToString::to_string).collect();
        assert!(matches!(&errors[..], [only] if only.contains(expected)), "{body}: {errors:?}");
    };
    check("minons: [a]", "f:2: unknown key `minons`; did you mean `minions`?");
    check("minions:\n  a:\n    grain: {}", "f:4: unknown key `grain`; did you mean `grains`?");
    check("minions:\n  a:\n  grains:", "f:4: `grains` stands where a node's id belongs");
    check("minions:\n  a: web", "f:3: `a`: expected lines of `key: value`");
    check("minions:\n- w[1-9]\n- w[5-7]", "f:4: the id w5 is already used on line 3");
    check("syndics: [a]\nminions: [a]", "f:3: the id a is already used on line 2");
    check("minions: ../x", "f:2: \"../x\" is not a valid id");
    check("minions: a, b", "it holds ','");
    check("minions: web*", "it holds '*'");
    check("minions:\n  007:", "f:3: expected an id, found 7; put it in quotes");
    check("minions: w[9-1]", "[9-1] is not a range");
    check("minions: w[1-", "has a `[` and no `]`");
    check("minions: w[0-18446744073709551615]", "more than the 50000 nodes");
    check("minions: w[1-999]x[1-999]", "more than the 50000 nodes");
    check("minions:\n- a[1-30000]\n- b[1-30000]\n- c[1-30000]", "f:4: a file may have at most 50000 nodes");
    check("minions:\n  w[1-3]: {host: h}", "the hosts number 1 and the ids 3");
    check("syndics: s[1-2]", "only minions can be written as a range");
    check("syndics: a+b", "a+b needs a `host`");
    check("port: 65536", "f:2: `port`: expected a port from 1 to 65535, found 65536");
    check("port: 0", "expected a port");
    check("host: a:4507", "belongs under `port`");
    check("host: 10.0.0.256", "neither a host name nor an IP address");
    check("host: 0.0.0.0", "nothing can connect");
    check("host: [a, b]", "several masters");
    check("host: A.\nsyndics:\n  s: {host: a}", "f:4: port 4507 of A. is already taken by master, on line 1");
    check("grains: {a: 1}", "no minion runs here");
    check("minions:\n  a: {grains: {role:web}}", "'role:web' needs a space");
    check("master_config:\n  pki_dir: /x", "f:3: `pki_dir`: it cannot be set here");
}

#[test]
fn one_reading_finds_every_mistake() {
    let (_, findings) = read("default: {}\nmaster:\n  port: x\n  syndics:\n    .a:\n      minions: [b, b]\n");
    assert_eq!(findings.errors.iter().filter_map(|it| it.line).collect::<Vec<_>>(), [1, 3, 5, 6]);
    for text in ["", "[]", "master:", "master: 7", "master: {id: [], minions: [a], syndics: [b]}"] {
        assert!(!read(text).1.errors.is_empty(), "{text}");
    }
}

#[test]
fn two_nodes_on_one_host_get_a_warning() {
    let (_, findings) = read("master:\n  host: h\n  minions: {a: {host: h}}\n  syndics:\n    s: {host: h, port: 1}");
    assert_eq!((findings.errors.len(), findings.warnings.len()), (0, 2));
}

#[test]
fn tiers_are_limited() {
    let errors = |tiers| {
        let nested = (0..tiers).fold("{minions: m}".to_owned(), |below, n| format!("{{syndics: {{s{n}: {below}}}}}"));
        read(&format!("master: {nested}")).1.errors.len()
    };
    assert_eq!((errors(MAX_TIERS), errors(MAX_TIERS + 1)), (0, 1));
}

#[test]
fn a_scope_matches_its_ids_and_no_others() {
    let all: Vec<_> = (0..12).flat_map(|rack| (0..120).map(move |n| format!("r{rack}n{n}.lan"))).collect();
    for step in [1, 2, 7, 10, 121] {
        let is_in = |index: usize| index.is_multiple_of(step) || (300..700).contains(&index);
        let ids = all.iter().enumerate().filter(|(index, _)| is_in(*index)).map(|(_, id)| id.as_str());
        let globs: Vec<_> = scope::exactly(ids).iter().map(|pattern| Glob::new(pattern)).collect();
        for (index, id) in all.iter().enumerate() {
            assert_eq!(globs.iter().any(|glob| glob.matches(id)), is_in(index), "{id}");
        }
    }
    assert_eq!(scope::exactly(all.iter().map(String::as_str)).len(), 6);
}

#[test]
fn a_trial_keeps_only_harmless_options() {
    let mut fleet = sound(
        "master:
          host: '::1'
          master_config: {interface: 0.0.0.0, log_file: ../../x, user: nobody, timeout: 9}
          minions: {a: {minion_config: {cachedir: /../x, recon_max: 7}}}",
    );
    assert_eq!(fleet.confine("/t", || Ok::<_, ()>(9)).unwrap(), ["cachedir", "interface", "log_file", "user"]);
    let master =
        "{root_dir: /t/master, interface: 127.0.0.1, link: required, link_port: 9, order_masters: False, timeout: 9}";
    check_config(&fleet, "master", Role::Master, master);
    let minion = "{root_dir: /t/a, id: a, master: 127.0.0.1, link: required, link_port: 9, master_finger: ab, recon_default: 100, recon_max: 7}";
    check_config(&fleet, "a", Role::Minion, minion);
}

mod fuzz {
    use super::*;

    #[test]
    fn a_sound_file_gives_every_node_a_config() {
        // A range may stand for 50,000 nodes.
        sylvite_fuzz::Fuzz::new([FLEET]).mebibytes(256).cases(200).text(|text| {
            let Ok(document) = yaml::Document::parse(text) else { return false };
            let (topology, findings) = Topology::read("fleet.yaml".as_ref(), &document);
            for node in topology.nodes().iter().take(100).filter(|_| findings.errors.is_empty()) {
                node.roles().for_each(|role| assert!(!topology.config(node, role, None).is_empty()));
            }
            findings.errors.is_empty()
        });
    }
}
