//! What a peer that says what it likes can get from the file server.

use sylvite_common::config::HashType;
use sylvite_common::served::{Digest, FileAnswer, FileRequest, Tree};
use sylvite_transport::link::Role;

use super::*;
use crate::guards::peer::Stranger;

fn find(tree: Tree, saltenv: &str, path: &str) -> FileRequest {
    FileRequest::Find { tree, saltenv: saltenv.into(), path: path.into() }
}

#[test]
fn no_path_environment_or_symlink_leaves_the_roots() {
    let fleet = Fleet::sylvite();
    let trees = fleet.node("trees");
    let secret = trees.write("secret", "hello\n");
    trees.write("base/open", "open");
    symlink(&secret, trees.root.join("base/link")).unwrap();
    symlink("..", trees.root.join("base/up")).unwrap();
    let options =
        format!("file_roots: {{__env__: ['{}/__env__']}}\nfileserver_followsymlinks: False", trees.root.display());
    let top = fleet.master("top", &options);
    let stranger = Stranger::new(&top, 1);
    let mut peer = stranger.join(&stranger.key(0), "m1", Role::Caller);

    assert!(matches!(peer.ask_for_file(find(Tree::Files, "base", "open")), FileAnswer::Found(_)));
    let paths =
        ["../secret", "a/../../secret", secret.to_str().unwrap(), "link", "up/secret"].map(|path| ("base", path));
    for (saltenv, path) in paths.into_iter().chain([".", "base/..", "", "base/up"].map(|saltenv| (saltenv, "secret"))) {
        assert_eq!(peer.ask_for_file(find(Tree::Files, saltenv, path)), FileAnswer::Absent, "{saltenv} {path}");
    }
    let classic = fleet.lone_minion("m2", "");
    fleet.configure_minion(&classic, &top, "link: off");
    for (url, expected) in [("open", json!("open")), ("link", json!(false)), ("up/secret", json!(false))] {
        assert_eq!(classic.data(&format!("salt-call cp.get_file_str salt://{url}"))["local"], expected);
    }
}

#[test]
fn pillar_sources_and_private_options_are_not_for_minions() {
    let fleet = Fleet::sylvite();
    let grants = "syndics: {east: {minions: '*', pillar: 'east/*'}, west: '*'}";
    let top = fleet
        .master("top", &format!("{ABOVE_SYNDICS}{grants}\ngitfs_password: hush\nstate_top: main.sls\nfile_recv: True"));
    top.write("srv/pillar/east/a.sls", "hello\n");
    top.write("srv/pillar/west.sls", "other");
    let stranger = Stranger::new(&top, 2);
    let sha256 = "5891b5b522d5df086d0ff0b110fbd9d21bb4fc7163af34d08286a2e846f6be03";
    let read = || FileRequest::Read { digest: Digest::new(HashType::Sha256, sha256).unwrap(), offset: 0 };
    let list = || FileRequest::List { tree: Tree::Pillar, saltenv: "base".into() };

    let mut east = stranger.join(&stranger.key(0), "east", Role::Syndic);
    assert!(matches!(east.ask_for_file(find(Tree::Pillar, "base", "east/a.sls")), FileAnswer::Found(_)));
    assert_eq!(east.ask_for_file(read()), FileAnswer::Data("hello\n".into()));
    assert!(matches!(east.ask_for_file(list()), FileAnswer::Listing(it) if it.files == ["east/a.sls"]));
    for path in ["west.sls", "east/../west.sls"] {
        assert_eq!(east.ask_for_file(find(Tree::Pillar, "base", path)), FileAnswer::Absent);
    }
    let push = FileRequest::Push { name: "a".into(), size: 0, offset: 0, data: "".into() };
    assert!(matches!(east.ask_for_file(push), FileAnswer::Failed(_)));

    for (key, id, role) in [(0, "east", Role::Caller), (1, "west", Role::Syndic)] {
        let mut peer = stranger.join(&stranger.key(key), id, role);
        for request in
            [find(Tree::Pillar, "base", "east/a.sls"), list(), FileRequest::Environments { tree: Tree::Pillar }]
        {
            assert!(matches!(peer.ask_for_file(request), FileAnswer::Failed(why) if why.contains("grants")));
        }
        assert_eq!(peer.ask_for_file(read()), FileAnswer::Absent);
        let FileAnswer::Options(options) = peer.ask_for_file(FileRequest::Options) else { panic!("no options") };
        assert_eq!(options.unpack().py_repr(), "{'state_top': 'main.sls'}");
    }
}
