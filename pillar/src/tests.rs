mod limits;
mod sharing;

use std::sync::Arc;

use sylvite_common::capability::Environments;
use sylvite_common::config::{PillarConfig, Roots};
use sylvite_common::testing::Nowhere;
use sylvite_common::{Map, Value, map, yaml};
use sylvite_render::GivenGrains;

use crate::PillarTree;

fn tree(roots: Roots) -> Arc<PillarTree> {
    let files = Arc::new(sylvite_files::Roots::new(roots, Arc::default()));
    Arc::new(PillarTree::new(PillarConfig::default(), files, Default::default(), "/nonexistent".as_ref()))
}

fn compile(tree: &Arc<PillarTree>, grains: Map) -> Map {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let minion = GivenGrains("web1".parse().unwrap(), grains.into());
    runtime.block_on(tree.clone().compile(Arc::new(Nowhere), minion, Environments::default()))
}

/// Writes the files, and compares the pillar of `web1`, whose role is `spine`.
fn check(files: &[(&str, &str)], expected: &str) {
    let dir = tempfile::tempdir().unwrap();
    let tree = tree([("base".into(), vec![dir.path().join("root")])].into());
    for _ in ["first", "from the cache"] {
        for (name, text) in files {
            let path = dir.path().join("root").join(name);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
        }
        let pillar = compile(&tree, map! { "role" => "spine", "sly" => "{{ 6 * 7 }}" });
        assert_eq!(Value::from(pillar), yaml::load(expected).unwrap());
    }
}

#[test]
fn the_top_file_chooses_and_later_files_override() {
    let top = "base:\n  'web*': [a, b]\n  'db*': [secret]\n  'role:spine': [match: grain, c]\n  'I@x:1': [secret]\n";
    let files = [
        ("top.sls", top),
        ("a.sls", "\u{feff}x: 1  \r\nmap: {keep: 1, list: [1]}\r\n"),
        ("b/init.sls", "map: {list: [2]}"),
        ("c.sls", ""),
        ("secret.sls", "leak: true"),
    ];
    check(&files, "{x: 1, map: {keep: 1, list: [2]}}");
    check(
        &[("top.sls", "base: {'*': [order: 2, a], 'w*': [order: 1, b]}"), ("a.sls", "x: a"), ("b.sls", "x: b")],
        "x: a",
    );
    check(&[], "{}");
}

#[test]
fn globs_and_includes_stay_inside_the_root() {
    let files = [
        ("top.sls", "base: {'*': [d.o*]}"),
        ("d/one.sls", "include: [.sub, ..shared]\nx: own"),
        ("d/sub/init.sls", "include: [d.one]\nx: included\ny: 1"),
        ("shared.sls", "z: 1"),
    ];
    check(&files, "{x: own, y: 1, z: 1}");
    let missing = "_errors: [Specified SLS '../outside' in environment 'base' is not available on the salt master]";
    check(&[("top.sls", "base: {'*': [../outside]}"), ("../outside.sls", "leak: true")], missing);
    check(&[("top.sls", "base: {'*': [ignore_missing: True, gone]}")], "{}");
}

#[test]
fn a_broken_file_is_named_and_never_quoted() {
    let failed = "{ok: 1, _errors: [Rendering SLS 'bad' failed. Please see master log for details.]}";
    for text in
        ["password: [hunter2", "- hunter2", "x: '{{ hunter2 }}'", "#!py\nx: 1", "include: [...up]", "a: 1\na: 2"]
    {
        check(&[("top.sls", "base: {'*': [bad, good]}"), ("bad.sls", text), ("good.sls", "ok: 1")], failed);
    }
    check(&[("top.sls", "base: {'*': [a]}"), ("a.sls", "#!yaml\nx: '{{ text }}'")], "x: '{{ text }}'");
    let top_failed = "_errors: [Rendering Primary Top file failed. Please see master log for details.]";
    check(&[("top.sls", "base: {'a and': [a]}")], top_failed);
}

#[test]
fn a_file_that_is_included_again_overrides_again() {
    let files = [
        ("top.sls", "base: {'*': [a, b, c], 'w*': [b]}"),
        ("a.sls", "x: a"),
        ("b.sls", "x: b"),
        ("c.sls", "include: [a]"),
    ];
    check(&files, "x: a");
}

#[test]
fn a_later_top_file_replaces_a_target() {
    let dir = tempfile::tempdir().unwrap();
    let roots = ["base", "dev"].map(|name| (name.to_owned(), vec![dir.path().join(name)]));
    roots.iter().for_each(|(_, root)| std::fs::create_dir(&root[0]).unwrap());
    for (name, text) in [
        ("base/top.sls", "base: {'*': [a]}"),
        ("dev/top.sls", "base: {'*': [b]}"),
        ("base/a.sls", "a: 1"),
        ("base/b.sls", "proxy: {host: h}"),
    ] {
        std::fs::write(dir.path().join(name), text).unwrap();
    }
    let tree = tree(roots.into());
    assert_eq!(compile(&tree, map! {}), map! { "proxy" => map! { "host" => "h" } });
}

#[test]
fn grains_are_data_and_includes_have_an_end() {
    let top = ("top.sls", "base: {'*': [a]}");
    check(&[top, ("a.sls", "x: {{ grains.sly | json }}")], "x: '{{ 6 * 7 }}'");
    let twice = "include: [{b: {key: one, defaults: {n: 1}}}, {b: {key: two, defaults: {n: 2}}}]";
    check(&[top, ("a.sls", twice), ("b.sls", "n: {{ n }}")], "{one: {n: 1}, two: {n: 2}}");
    check(&[top, ("a.sls", "include: [{a: {defaults: {n: 1}}}]\nx: 1")], "x: 1");
    let names: Vec<_> = (0..70).map(|n| (format!("f{n}.sls"), format!("include: [f{}]", n + 1))).collect();
    let mut chain: Vec<_> = names.iter().map(|(name, text)| (name.as_str(), text.as_str())).collect();
    chain.push(("top.sls", "base: {'*': [f0]}"));
    check(&chain, "_errors: [Rendering SLS 'f64' failed. Please see master log for details.]");
}

#[test]
fn a_file_that_is_remembered_is_read_again_when_it_changes() {
    let dir = tempfile::tempdir().unwrap();
    let tree = tree([("base".into(), vec![dir.path().into()])].into());
    for (top, a, expected) in
        [("a", "x: 1", map! { "x" => 1 }), ("a", "x: 2", map! { "x" => 2 }), ("", "x: 2", map! {})]
    {
        std::fs::write(dir.path().join("top.sls"), format!("base: {{'*': [{top}]}}")).unwrap();
        std::fs::write(dir.path().join("a.sls"), a).unwrap();
        assert_eq!(compile(&tree, map! {}), expected);
    }
}
