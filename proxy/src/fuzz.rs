//! Profiles, and the way from a device's reply to a function's return, for every driver.

use sylvite_common::value::from_value;
use sylvite_common::{Value, map, yaml};
use sylvite_device::{Library, Recording};
use sylvite_fuzz::Fuzz;

use crate::kinds::KINDS;

fn shipped(driver: &str, folder: &str, name: &str) -> String {
    std::fs::read_to_string(format!("../{driver}/{folder}/{name}.yaml")).unwrap()
}

/// An input's first line is the number of a recorded reply, for which the rest stands.
fn check_replies(driver: &str, names: &[&str]) {
    let (mut places, mut seeds) = (Vec::new(), Vec::new());
    for name in names {
        let loaded = Library::new(KINDS, Vec::new()).load(name).unwrap();
        for recording in yaml::load(&shipped(driver, "recordings", name)).unwrap().as_list().unwrap() {
            for (fetch, reply) in recording.get("replies").and_then(Value::as_map).into_iter().flatten() {
                seeds.push(format!("{}\n{}", places.len(), reply.py_str()));
                places.push((loaded.clone(), recording.as_map().unwrap().clone(), fetch.clone()));
            }
        }
    }
    Fuzz::new(seeds).words("null [] {} true").mebibytes(64).cases(300).text(move |text| {
        let (number, reply) = text.split_once('\n').unwrap_or_default();
        let Some(((profile, kind), mut recording, fetch)) =
            number.parse().ok().and_then(|at: usize| places.get(at)).cloned()
        else {
            return false;
        };
        if let Some(Value::Map(replies)) = recording.get_mut("replies") {
            replies.extend(map! { fetch => reply });
        }
        from_value::<Recording>(&recording.into()).unwrap().play(&profile, kind).is_ok()
    });
}

#[test]
fn replies_of_consoles() {
    check_replies("console", &["iosxe", "eos", "frr", "at"]);
}

#[test]
fn replies_of_netconf() {
    check_replies("netconf", &["ietf", "openconfig", "junos"]);
}

#[test]
fn replies_of_rest() {
    check_replies("rest", &["redfish", "restconf"]);
}

#[test]
fn profiles() {
    let function = |request: &str| {
        format!(
            "functions:\n  net.arp:\n    fetch: {{a: {request}}}\n    each: {{row: 'a | many'}}\n    where: row is defined\n    \
             fields: {{ip: \"row | regex('[0-9]+')\", age: \"'1d 2:03' | seconds * 2\"}}\n"
        )
    };
    let seeds = [
        "driver: console\noptions:\n  prompts: {user: '>$', config: '#$'}\n  settle: 0.1\n  pager: ~\n  typed_as: {'?': a}\n  \
         config: {running: show, enter: conf, blocks: [{start: '^b(.)'}]}\n"
            .to_owned()
            + &function("{command: show, json: true}"),
        "driver: line\noptions: {ping: AT, quiet: 0.5}\npoints: {a: {read: R, write: 'W {value}', type: int, scale: 2}}\n".into(),
        "driver: netconf\noptions: {dialect: junos, ping: <get/>, keys: {a: [b]}}\n".to_owned() + &function("{get: '<a>{x}</a>'}"),
        "extends: modbus\noptions: {address_base: 1, max_registers: 2}\npoints: {a: {input: 1, type: u32}, b: {input: 3}}\n".to_owned()
            + &function("{points: [a, b]}"),
        "extends: json\n".to_owned() + &function("{get: /arp}"),
        shipped("rest", "profiles", "redfish"),
    ];
    let folder = tempfile::tempdir().unwrap();
    let recordings = Recording::parse_all("", "- {function: net.arp, replies: {a: '[1, \"b2\"]'}}").unwrap();
    Fuzz::new(seeds).mebibytes(64).cases(150).text(move |text| {
        std::fs::write(folder.path().join("own.yaml"), text).unwrap();
        let loaded = Library::new(KINDS, vec![folder.path().into()]).load("own");
        loaded.map(|(profile, kind)| recordings[0].play(&profile, kind)).is_ok()
    });
}
