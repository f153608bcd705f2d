//! Files from git repositories.

use super::*;

fn commit(repository: &Node, files: &[(&str, &str)]) {
    files.iter().for_each(|(path, content)| _ = repository.write(path, content));
    ["add -A", "commit -qm change"].iter().for_each(|line| git(repository, line));
}

/// The branches `main`, `dev` and `wip`, and the tag `v1`.
fn repository(fleet: &Fleet) -> Rc<Node> {
    let repository = fleet.node("repository");
    git(&repository, "init -qb main");
    fs::set_permissions(repository.write("salt/run", ""), fs::Permissions::from_mode(0o700)).unwrap();
    symlink(fleet.node("outside").write("secret", "secret"), repository.root.join("salt/out")).unwrap();
    commit(&repository, &[("salt/motd", "v1\n"), ("README", ""), (".gitattributes", "* text eol=crlf")]);
    ["tag v1", "branch wip", "checkout -qb dev"].iter().for_each(|line| git(&repository, line));
    commit(&repository, &[("salt/motd", "dev\n")]);
    git(&repository, "checkout -q main");
    commit(&repository, &[("salt/motd", "main\n")]);
    repository
}

#[test]
fn branches_and_tags_are_environments() {
    let fleet = Fleet::sylvite();
    let repository = repository(&fleet);
    let url = format!("file://{}", repository.root.display());
    let options = format!(
        "fileserver_backend: [roots, gitfs]\ngitfs_base: main\ngitfs_root: salt\ngitfs_saltenv_blacklist: ['w.p']\n\
         gitfs_remotes:\n- {url}\n- {url}: [mountpoint: 'salt://old/one', base: v1, saltenv_whitelist: [base, prod], \
         saltenv: [prod: [ref: dev, mountpoint: new]]]"
    );
    let (top, [_minion]) = flat(&fleet, &options);
    let read = |url: &str| call(&top, "m1", &format!("cp.get_file_str salt://{url}"));
    assert_eq!(top.data("salt-run fileserver.envs"), json!(["base", "dev", "prod", "v1"]));
    assert_eq!(top.data("salt-run fileserver.file_list"), json!(["motd", "old/one/motd", "old/one/run", "run"]));
    assert_eq!(top.data("salt-run fileserver.dir_list"), json!(["old", "old/one"]));
    let served = ["motd", "motd?saltenv=dev", "old/one/motd", "new/motd?saltenv=prod"];
    assert_eq!(served.map(read), ["main\n", "dev\n", "v1\n", "dev\n"]);
    assert_eq!(["out", "../README", "old/one/../../../README", "motd?saltenv=wip"].map(read), [false; 4]);
    assert_eq!(["run", "motd"].map(|it| call(&top, "m1", &format!("cp.stat_file salt://{it}"))), ["0755", "0644"]);

    commit(&repository, &[("salt/motd", "newer\n")]);
    git(&repository, "branch -qD dev");
    let run = |fun: &str| top.data(&format!("salt-run fileserver.{fun}"));
    assert_eq!(run("lock"), json!({"locked": [format!("Set update lock for {url}")]}));
    assert_eq!((run("update"), read("motd")), (json!(true), json!("main\n")));
    top.run("salt-run fileserver.clear_cache").exits(1);
    assert_eq!(run("clear_lock remote='https:*'"), "No locks were removed");
    assert_eq!((keys_of(&run("clear_lock")), run("update")), (vec!["cleared".into()], json!(true)));
    assert_eq!((read("motd"), keys_of(&run("clear_cache"))), (json!("newer\n"), vec!["cleared".into()]));
    assert_eq!((read("motd"), read("motd?saltenv=dev")), (json!("newer\n"), json!(false)));

    // What was fetched outlasts the remote and a restart, and `roots` comes first.
    fs::remove_dir_all(repository.root.join(".git")).unwrap();
    top.stop("salt-master");
    top.start("salt-master");
    top.wait_for_minions(&["m1"]);
    assert!(top.run("salt-run fileserver.update").exits(1).out.contains("cannot fetch"));
    assert_eq!(read("motd"), "newer\n");
    top.write("srv/salt/motd", "local");
    assert_eq!(read("motd"), "local");
}

#[test]
fn remotes_are_fetched_at_their_interval_and_by_a_minion_with_no_master() {
    let fleet = Fleet::sylvite();
    let repository = repository(&fleet);
    let options = format!("fileserver_backend: [git]\ngitfs_base: main\ngitfs_remotes: [{:?}]\n", repository.root);
    let top = fleet.master("top", &format!("{options}gitfs_update_interval: 1"));
    wait_eq(|| top.json("salt-run fileserver.envs").data(), json!(["base", "dev", "v1", "wip"]));
    git(&repository, "tag v2");
    wait_eq(|| top.data("salt-run fileserver.envs"), json!(["base", "dev", "v1", "v2", "wip"]));
    let alone = fleet.lone_minion("m1", &options);
    assert_eq!(alone.data("salt-call --local cp.get_file_str salt://salt/motd")["local"], "main\n");

    top.set_options("master", "gitfs_remotes: ['https://me:hush@localhost/a': [ref_types: [tag]]]");
    let run = top.run("sylvite check-config -c $CONF").exits(1);
    assert!(run.out.contains("https://localhost/a: `ref_types`: it is not supported"), "{run}");
}
