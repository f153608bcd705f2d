//! A root of BusyBox and the agent, in a mount namespace of its own.

use std::path::Path;

use super::*;

/// `$0` becomes a read-only root, with `$1` as its one writable folder.
const BOOT: &str = r#"
    mount --bind "$0" "$0"; mount -o remount,bind,ro "$0"
    mount --bind "$1" "$0/data"; mount -t proc proc "$0/proc"; mount --bind /dev/null "$0/dev/null"
    exec env -i PATH=/bin "$(command -v chroot)" "$0" /bin/sylvite-agent salt-minion"#;

#[test]
#[ignore = "needs root and BusyBox"]
fn it_works_on_a_read_only_root_with_busybox_and_nothing_else() {
    let fleet = Fleet::sylvite();
    let (top, root, data) = (fleet.master("top", ""), fleet.node("root"), fleet.node("data"));
    copy_with_libraries(&Commands::agent_binary(), &root.root, "/bin/sylvite-agent");
    copy_with_libraries("/bin/busybox".as_ref(), &root.root, "/bin/busybox");
    for file in ["data/.keep", "proc/.keep", "dev/null"] {
        root.write(file, "");
    }
    for name in ["sh", "echo", "touch", "cat"] {
        std::os::unix::fs::symlink("busybox", root.root.join("bin").join(name)).unwrap();
    }
    root.write("etc/passwd", "root:x:0:0::/:/bin/sh\n");
    root.write("etc/group", "root:x:0:\n");
    let port = top.ports().ret;
    root.write("etc/salt/minion", format!("id: box\nmaster: 127.0.0.1\nmaster_port: {port}\nroot_dir: /data\n"));
    let mut boot = std::process::Command::new("unshare");
    boot.args(["-m", "sh", "-ec", BOOT]).args([&root.root, &data.root]);
    let _agent = Process::start(boot, &data.root.join("agent"), |_| {});
    top.wait_for_minions(&["box"]);

    top.write("srv/pillar/top.sls", "base: {box: [box]}");
    top.write("srv/pillar/box.sls", "rate: 9600");
    top.write("srv/salt/app.conf", "rate={{ pillar.rate }} on {{ grains.id }}\n");
    top.write(
        "srv/salt/app.sls",
        "/data/app.conf: {file.managed: [source: salt://app.conf, template: jinja, user: root]}\n\
         cat /data/app.conf > /data/loaded: {cmd.run: [onchanges: [/data/app.conf]]}",
    );
    top.run("salt box state.apply app").ok();
    assert_eq!(data.read("loaded"), "rate=9600 on box\n");
    assert!(top.json("salt box cmd.run 'touch /etc/new'").out.contains("Read-only file system"));
    assert_eq!(top.data("salt box cmd.which python3"), json!({"box": null}));
    let refusal = top.json(&format!("salt box agent.upgrade salt://app.conf {} 9.9.9", "a".repeat(64))).out;
    assert!(refusal.contains("must lie in a folder that it can write"), "{refusal}");
    assert_eq!(top.data("salt box test.ping"), json!({"box": true}));
}

fn copy_with_libraries(binary: &Path, root: &Path, to: &str) {
    let script =
        r#"for it in $(ldd "$0" | grep -o '/[^ ]*'); do install -D "$it" "$1$it"; done; install -D "$0" "$1$2""#;
    assert!(
        std::process::Command::new("sh").args(["-ec", script]).args([binary, root]).arg(to).status().unwrap().success()
    );
}
