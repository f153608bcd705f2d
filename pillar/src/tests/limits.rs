//! The limits of a pillar, at their figures and one beyond.

use sylvite_common::config::{External, FileTree};
use sylvite_common::testing::up_to;

use super::*;

/// Whether the pillar compiles from this top file and the SLS files 1 to `n`.
fn is_sound(top: &str, n: usize, text: impl Fn(usize) -> String) -> bool {
    let dir = tempfile::tempdir().unwrap();
    std::fs::write(dir.path().join("top.sls"), top).unwrap();
    (1..=n).for_each(|it| std::fs::write(dir.path().join(format!("f{it}.sls")), text(it)).unwrap());
    !compile(&tree([("base".into(), vec![dir.path().into()])].into()), Map::new()).contains_key("_errors")
}

#[test]
fn includes() {
    let link = |at: usize, last| if at < last { format!("include: [f{}]", at + 1) } else { String::new() };
    up_to(64, |n| is_sound("base: {'*': [f1]}", n + 1, |at| link(at, n + 1)));
    let names = |n| (1..=n).map(|it| format!("f{it}")).collect::<Vec<_>>().join(", ");
    up_to(1000, |n| is_sound(&format!("include: [{}]", names(n)), n, |_| "base: {}".into()));
}

#[test]
fn files() {
    up_to(10_000, |n| is_sound("base: {'*': ['f*']}", n, |_| String::new()));
}

#[test]
fn a_file_tree() {
    let is_sound = |depth: usize, size: usize| {
        let dir = tempfile::tempdir().unwrap();
        let folder = dir.path().join("hosts/web1").join("d/".repeat(depth));
        std::fs::create_dir_all(&folder).unwrap();
        std::fs::File::create(folder.join("a")).unwrap().set_len(size as u64).unwrap();
        let (root, (follows_links, keep_newline, is_template, renderer)) = (dir.path().into(), Default::default());
        let external = vec![External::FileTree(FileTree { root, follows_links, keep_newline, is_template, renderer })];
        let files = Arc::new(sylvite_files::Roots::new(Roots::default(), Arc::default()));
        let tree =
            PillarTree::new(PillarConfig { external, ..Default::default() }, files, Default::default(), dir.path());
        !compile(&tree.into(), Map::new()).contains_key("_errors")
    };
    up_to(32, |n| is_sound(n, 1));
    up_to(16 << 20, |n| is_sound(0, n));
}
