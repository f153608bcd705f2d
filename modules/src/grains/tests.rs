use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use crate::tests::Minion;

#[tokio::test]
async fn reading() {
    let minion = Minion::new("grains: {app: {ports: [80, 443]}, roles: [db, web]}\n");
    for (line, expected) in [
        ("grains.item id server_id master", "{'id': 'm1', 'server_id': 890885657, 'master': 'salt'}"),
        (
            "grains.item host serialnumber x sanitize=True default=0",
            "{'host': 'MINION', 'serialnumber': '123456XX', 'x': 0}",
        ),
        ("grains.fetch app/ports/1 delimiter=/", "443"),
        ("grains.has_value app:none", "False"),
        ("grains.equals app:ports:0 80", "True"),
        ("grains.filter_by '{w*: 1, x: 2}' roles", "1"),
        ("grains.filter_by '{x: 1, default: 2}'", "2"),
        (
            "grains.filter_by '{b: {a: {x: 1}}, Debian: {a: {y: 2}}}' merge='{a: {x: 3}}' base=b",
            "{'a': {'x': 3, 'y': 2}}",
        ),
    ] {
        minion.check(line, 0, expected).await;
    }
}

#[tokio::test]
async fn writing() {
    let minion = Minion::new("");
    for (line, retcode, expected) in [
        ("grains.set a:b 1", 0, "{'comment': '', 'changes': {'a': {'b': 1}}, 'result': True}"),
        ("grains.set a:b 1", 0, "{'comment': 'Grain is already set', 'changes': {}, 'result': True}"),
        ("grains.set a 2", 1, "{'comment': \"The key 'a' exists but is a dict or a list...."),
        ("grains.set a:b:c 2", 1, "{'comment': \"The key 'a:b' value is '1', which is different ..."),
        ("grains.append a:l [x,y]", 0, "{'a': {'b': 1, 'l': ['x', 'y']}}"),
        ("grains.append a:l x", 0, "The val x was already in the list a:l"),
        ("grains.append a:b x", 0, "The key a:b is not a valid list"),
        ("grains.remove a:l x", 0, "{'a': {'b': 1, 'l': ['y']}}"),
        ("grains.set a:l:y 3", 0, "{'comment': '', 'changes': {'a': {'b': 1, 'l': [{'y': 3}]}}, 'result': True}"),
        ("grains.delval a:b", 0, "{'comment': '', 'changes': {'a': {'b': None, ..."),
        ("grains.delkey a:l force=True", 0, "{'comment': '', 'changes': {'a': {'b': None}}, 'result': True}"),
        ("grains.setval a None destructive=True", 0, "{'a': None}"),
        ("grains.has_value a", 0, "False"),
    ] {
        minion.check(line, retcode, expected).await;
    }
}

#[tokio::test]
async fn the_option_overrides_the_file_and_the_file_the_core() {
    let minion = Minion::new("grains: {a: option}\n");
    minion.call("grains.setvals '{a: file, host: file}'").await;
    minion.check("grains.item a host", 0, "{'a': 'option', 'host': 'file'}").await;
}

#[tokio::test]
async fn writers_at_once_lose_nothing() {
    let minion = Minion::new("");
    tokio::join!(minion.call("grains.append l a"), minion.call("grains.append l b"), minion.call("grains.append l c"));
    assert_eq!(minion.call("grains.get l").await.0.as_list().unwrap().len(), 3);
}

#[tokio::test]
async fn the_file_keeps_its_mode_and_a_broken_one_its_text() {
    let minion = Minion::new("");
    let path = minion.path("grains");
    fs::write(&path, "a: 1\n").unwrap();
    fs::set_permissions(&path, Permissions::from_mode(0o640)).unwrap();
    minion.check("grains.setval b 2", 0, "{'b': 2}").await;
    assert_eq!(fs::read_to_string(&path).unwrap(), "a: 1\nb: 2\n");
    assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o777, 0o640);
    for broken in ["a: [", "- a"] {
        fs::write(&path, broken).unwrap();
        minion.check("grains.setval b 3", 1, "ERROR: Unable to read existing grains file: ...").await;
        assert_eq!(fs::read_to_string(&path).unwrap(), broken);
    }
}
