//! Paths that Salt's minion would never send.

use std::os::unix::fs::symlink;

use sylvite_common::config::Transport;
use sylvite_common::{Value as Load, map};

use super::peer::*;

#[test]
fn no_path_leaves_the_roots_or_the_minions_own_folder() {
    let site = Site::start(Transport::Tcp, "file_recv: True\nfileserver_followsymlinks: False");
    let (mut member, secret) = (site.join("m1"), site.top.write("srv/secret", "hunter2"));
    site.top.write("srv/salt/open", "welcome");
    symlink("../secret", site.top.root.join("srv/salt/link")).unwrap();
    symlink("..", site.top.root.join("srv/salt/up")).unwrap();
    let mut serve = |path: &str, loc: i64| {
        let reply = member.ask(map! { "cmd" => "_serve_file", "path" => path, "saltenv" => "base", "loc" => loc });
        String::from_utf8_lossy(reply.get("data").and_then(Load::as_bytes).unwrap()).into_owned()
    };
    assert_eq!([0, 3, i64::MAX, -1].map(|loc| serve("open", loc)), ["welcome", "come", "", ""]);
    for path in ["../secret", "|../secret", "secret?saltenv=..", "link", "up/secret", secret.to_str().unwrap()] {
        assert_eq!(serve(path, 0), "", "{path}");
    }

    let mut push = |path: &[&str], loc: i64| {
        let path: Load = path.iter().copied().collect();
        member.ask(map! { "cmd" => "_file_recv", "path" => path, "loc" => loc, "size" => 1, "data" => "x" }).is_truthy()
    };
    let outside: [&[&str]; 4] = [&["..", "..", "m2", "files", "a"], &["../a"], &[secret.to_str().unwrap()], &[]];
    assert_eq!(outside.map(|path| push(path, 0)), [false; 4]);
    assert_eq!([-1, i64::MAX, 0].map(|loc| push(&["a"], loc)), [false, false, true]);
    assert_eq!(site.top.read("var/cache/salt/master/minions/m1/files/a"), "x");
    assert_eq!(site.top.read("srv/secret"), "hunter2");
}
