//! What a minion cannot get by what others have asked for, or by what it asks for itself.

use std::process::Command;

use sylvite_common::config::{External, GitOrigin, GitPillar, GitPillarRemote};

use super::*;

#[test]
fn a_template_with_other_marks_is_rendered_for_each_minion() {
    let marks = "{variable_start_string: '<<', variable_end_string: '>>'}";
    let header = r#"#jinja2: {"variable_start_string": "<<", "variable_end_string": ">>"}"#;
    // A region is served the options of the master above.
    for (served, text) in [
        ("{}".into(), format!("{header}\nx: << grains.n >>")),
        (format!("jinja_sls_env: {marks}"), "x: << grains.n >>".into()),
        (
            "jinja_sls_env: {line_statement_prefix: '%'}".into(),
            "% if grains.n == 1\nx: 1\n% else\nx: 2\n% endif".into(),
        ),
    ] {
        let dir = tempfile::tempdir().unwrap();
        std::fs::write(dir.path().join("top.sls"), "base: {'*': [a]}").unwrap();
        std::fs::write(dir.path().join("a.sls"), &text).unwrap();
        let served = yaml::load(&served).unwrap().into_map().unwrap();
        let files = sylvite_files::Roots::new([("base".into(), vec![dir.path().into()])].into(), served.into());
        let tree = Arc::new(PillarTree::new(PillarConfig::default(), Arc::new(files), Default::default(), dir.path()));
        for n in [1, 2] {
            assert_eq!(compile(&tree, map! { "n" => n }), map! { "x" => n }, "{text}");
        }
    }
}

#[tokio::test]
async fn a_minion_names_a_branch_of_a_git_pillar_and_never_a_commit() {
    let (dir, cache) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let git = |words: &str| {
        let mut git = Command::new("git");
        git.current_dir(&dir).args(["-c", "user.name=a", "-c", "user.email=a@example.com"]).args(words.split(' '));
        let output = git.output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    };
    git("init -b dev");
    std::fs::write(dir.path().join("top.sls"), "{{ saltenv }}: {'*': [a]}").unwrap();
    for text in ["x: withdrawn", "x: current"] {
        std::fs::write(dir.path().join("a.sls"), text).unwrap();
        git("add .");
        git("commit -m change");
    }
    let origin = GitOrigin { url: dir.path().display().to_string(), ..GitOrigin::default() };
    let remote = GitPillarRemote { origin, branch: "__env__".into(), base: "master".into(), ..Default::default() };
    let source = GitPillar { remotes: vec![remote], shares_includes: false, update_interval: std::time::Duration::MAX };
    let config = PillarConfig { external: vec![External::Git(source)], ..PillarConfig::default() };
    let files = Arc::new(sylvite_files::Roots::new(Roots::default(), Arc::default()));
    let tree = Arc::new(PillarTree::new(config, files, Default::default(), cache.path()));
    for (pillarenv, expected) in [("dev".into(), map! { "x" => "current" }), (git("rev-parse HEAD~"), Map::new())] {
        let minion = GivenGrains("web1".parse().unwrap(), Arc::default());
        let wanted = Environments { pillarenv: Some(pillarenv), saltenv: None };
        assert_eq!(tree.clone().compile(Arc::new(Nowhere), minion, wanted).await, expected);
    }
}
