use crate::tests::Minion;

#[tokio::test]
async fn settings_come_from_the_options_before_the_grains() {
    let minion = Minion::new("app: {a: 1}\napp.port: 80\ngrains: {app: {a: 2, b: 3}}\n");
    for (line, expected) in [
        ("config.get app", "{'a': 1}"),
        ("config.get app:b", "3"),
        ("config.get app omit_opts=True", "{'a': 2, 'b': 3}"),
        ("config.get app merge=recurse", "{'a': 1, 'b': 3}"),
        ("config.get app merge=overwrite", "{'a': 1}"),
        ("config.get absent 7", "7"),
        ("config.option master_port", "4506"),
        ("config.option 'app.*' wildcard=True", "{'app.port': 80}"),
        ("config.dot_vals app", "{'app.port': 80}"),
        ("config.merge app", "{'a': 1}"),
    ] {
        minion.check(line, 0, expected).await;
    }
}

#[tokio::test]
async fn targets_are_matched_against_this_minion() {
    let minion = Minion::new("nodegroups: {all: 'm*'}\n");
    for (line, expected) in [
        ("match.compound 'N@all and G@os_family:Deb*'", "True"),
        ("match.compound 'm1 and'", "False"),
        ("match.glob 'm*' minion_id=other", "False"),
        ("match.grain 'os_family|Debian' '|'", "True"),
        ("match.filter_by '{x: {a: 0}, m1: {a: 1}}' merge='{b: 2}'", "{'a': 1, 'b': 2}"),
        ("match.search_by '{a: [x], b: [m1]}'", "['b']"),
    ] {
        minion.check(line, 0, expected).await;
    }
}

#[tokio::test]
async fn maps_merge_and_serialize() {
    let minion = Minion::new("");
    for (line, retcode, expected) in [
        ("defaults.merge '{a: [1]}' '{a: [2]}' merge_lists=True", 0, "{'a': [1, 2]}"),
        ("defaults.merge None '{a: 1}'", 1, "ERROR executing 'defaults.merge': Only maps ..."),
        ("defaults.update '{x: {a: 1}, y: null}' '{a: 0}'", 0, "{'x': {'a': 1}, 'y': {'a': 0}}"),
        ("slsutil.merge_all '[{a: {b: 1}}, {a: {c: 2}}]' overwrite", 0, "{'a': {'c': 2}}"),
        ("slsutil.serialize yaml '{b: [1], a: é}'", 0, "a: \"\\xE9\"\nb: [1]"),
        ("slsutil.serialize json '{b: [1], a: é}'", 0, "{\"b\": [1], \"a\": \"é\"}"),
        ("slsutil.serialize toml 1", 1, "ERROR: Serializer 'toml' not found..."),
        ("slsutil.boolstr 0 false=nay", 0, "nay"),
        (
            "slsutil.banner 9 title=a text='bb cccc'",
            0,
            "#########\n#       #\n#   a   #\n#       #\n# bb    #\n# cccc  #\n#########",
        ),
    ] {
        minion.check(line, retcode, expected).await;
    }
}
