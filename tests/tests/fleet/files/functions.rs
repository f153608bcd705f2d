//! `cp.*`, with a master and without.

use super::*;

#[test]
fn a_minion_sees_the_masters_files_on_either_wire() {
    let fleet = Fleet::sylvite();
    let top = fleet.master("top", "file_recv: True");
    plant(&top);
    for (id, options) in [("linked", ""), ("classic", "link: off")] {
        let minion = fleet.minion(id, &top, options);
        top.wait_for_minions(&[id]);
        check_planted(&top, &minion);
        assert_eq!(minion.data("salt-call cp.get_file_str salt://web/default"), json!({"local": "listen 80\n"}));
    }
    assert_eq!(top.data("salt-run fileserver.file_list backend=-roots"), json!([]));
    assert_eq!(top.data("salt-run fileserver.dir_list"), json!(["web", "web/conf", "web/logs"]));
}

#[test]
fn a_minion_with_no_master_reads_its_own_roots() {
    let fleet = Fleet::sylvite();
    let minion = fleet.lone_minion("m1", "file_client: local");
    plant(&minion);
    minion.write("other/motd", "other");
    assert_eq!(minion.data("salt-call cp.get_file_str salt://motd")["local"], "hello\n");
    assert_eq!(minion.data("salt-call --file-root other cp.get_file_str salt://motd")["local"], "other");
    assert_eq!(minion.data("salt-call cp.get_file_str salt://motd?saltenv=dev")["local"], false);
    assert_eq!(minion.data("salt-call cp.push $CONF/minion")["local"], false);
}

#[test]
fn a_copy_keeps_the_mode_of_the_file_that_it_replaces() {
    let fleet = Fleet::sylvite();
    let minion = fleet.lone_minion("m1", "file_client: local");
    plant(&minion);
    let file = minion.write("conf/real", "old");
    fs::set_permissions(&file, fs::Permissions::from_mode(0o640)).unwrap();
    symlink("real", minion.root.join("conf/link")).unwrap();
    minion.run("salt-call cp.get_file salt://motd $CONF/link").ok();
    assert_eq!(
        (minion.read("conf/real"), file.metadata().unwrap().permissions().mode() & 0o777),
        ("hello\n".into(), 0o640)
    );
}

#[test]
fn a_master_takes_pushed_files_only_within_its_limits() {
    let fleet = Fleet::sylvite();
    let (top, [minion]) = flat(&fleet, "");
    for (name, size) in [("a.log", MIB), ("sub/b.log", 0), ("large", MIB + 1)] {
        minion.write(&format!("conf/logs/{name}"), noise(size));
    }
    let refusal = |line: &str| {
        let run = minion.json(&format!("salt-call {line}"));
        assert_eq!(run.data()["local"], false, "{run}");
        run.err
    };
    assert!(refusal("cp.push $CONF/logs/a.log").contains("file_recv: True"));

    top.stop("salt-master");
    top.set_options("master", "file_recv: True\nfile_recv_max_size: 1");
    top.start("salt-master");
    assert!(refusal("cp.push $CONF/logs/large").contains("file_recv_max_size"));
    assert!(refusal("cp.push $CONF/logs/a.log upload_path=../../m2/files/a").contains("cannot name"));
    assert_eq!(minion.data("salt-call cp.push_dir $CONF/logs glob=*.log upload_path=in")["local"], true);
    let has = |name| top.has(&format!("var/cache/salt/master/minions/m1/files/in/{name}"));
    assert_eq!(["a.log", "sub/b.log", "large"].map(has), [true, true, false]);
}

mod needs_root {
    use std::os::unix::fs::{lchown, symlink};

    use super::*;

    #[test]
    #[ignore = "needs root"]
    fn another_users_link_leads_no_copy_to_a_file_of_roots() {
        let fleet = Fleet::sylvite();
        let (_top, [minion]) = flat(&fleet, "");
        let secret = minion.write("conf/private/secret", "a");
        minion.write("conf/home/text", "b");
        let home = minion.root.join("conf/home");
        for (name, target) in [("file", "../private/secret"), ("folder", "../private")] {
            symlink(target, home.join(name)).unwrap();
        }
        ["", "file", "folder"].iter().for_each(|name| lchown(home.join(name), Some(1), None).unwrap());
        for line in [
            "get_template $CONF/home/text $CONF/home/file",
            "get_template $CONF/home/text $CONF/home/folder/new/file makedirs=True",
            "recv '{file: b}' $CONF/home",
            "recv_chunked $CONF/home/file Yg== compressed=False",
            "recv_chunked $CONF/home/file Yg== compressed=False append=True",
            "recv_chunked $CONF/home/folder/new None",
            "push $CONF/home/file remove_source=True",
            "push_dir $CONF/home glob=file",
        ] {
            let run = minion.json(&format!("salt-call cp.{line}"));
            assert!(run.to_string().contains("and what it leads to does not"), "{run}");
        }
        assert_eq!(std::fs::read_to_string(&secret).unwrap(), "a");
        assert!(!minion.has("conf/private/new"));
    }
}
