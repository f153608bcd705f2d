//! The file server: over the link, over Salt's wire, through regions and from git.

mod copying;
mod functions;
mod gitfs;
mod needs_salt;
mod needs_salt_3008;
mod regions;
mod roots;
mod transfers;

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use crate::support::*;

const MIB: usize = 1 << 20;

/// No link can compress it.
fn noise(bytes: usize) -> Vec<u8> {
    let mut noise = vec![0; bytes];
    fastrand::fill(&mut noise);
    noise
}

#[track_caller]
fn assert_holds(node: &Node, path: &str, content: &[u8]) {
    assert!(fs::read(node.root.join(path)).unwrap() == content, "{path} has other content");
}

/// What a call on one minion returns, whatever its exit code.
#[track_caller]
fn call(master: &Node, id: &str, line: &str) -> Value {
    master.json(&format!("salt -t 30 {id} {line}")).data()[id].take()
}

/// A little of everything, for the master's default `file_roots`.
fn plant(master: &Node) {
    master.write("srv/salt/motd", "hello\n");
    master.write("srv/salt/empty", "");
    master.write("srv/salt/web/init.sls", "a: test.nop\n");
    master.write("srv/salt/web/conf/site.conf", "listen 80\n");
    master.write("srv/salt/web/motd.jinja", "{{ grains['id'] }} of {{ owner }}\n");
    fs::set_permissions(master.write("srv/salt/web/run", "#!/bin/sh\n"), fs::Permissions::from_mode(0o750)).unwrap();
    fs::create_dir(master.root.join("srv/salt/web/logs")).unwrap();
    symlink("conf/site.conf", master.root.join("srv/salt/web/default")).unwrap();
}

/// What [`plant`] must look like from a minion, whichever of the two is Salt's.
#[track_caller]
fn check_planted(master: &Node, minion: &Node) {
    let (id, root) = (minion.root.file_name().unwrap().to_str().unwrap(), minion.root.to_str().unwrap());
    let (big, cache) = (noise(2 * MIB + 7), format!("{root}/var/cache/salt/minion/files/base"));
    master.write("srv/salt/big", &big);
    let sha256 = "5891b5b522d5df086d0ff0b110fbd9d21bb4fc7163af34d08286a2e846f6be03";
    let web = ["web/conf/site.conf", "web/default", "web/init.sls", "web/motd.jinja", "web/run"];
    let cases = [
        ("cp.envs", json!(["base"])),
        ("cp.list_master prefix=web", json!(web)),
        ("cp.list_master saltenv=none", json!([])),
        ("cp.list_master_dirs", json!(["web", "web/conf", "web/logs"])),
        ("cp.list_master_symlinks", json!({"web/default": "conf/site.conf"})),
        ("cp.list_states", json!(["web"])),
        ("cp.get_file_str salt://motd", json!("hello\n")),
        ("cp.get_file_str salt://none", json!(false)),
        ("cp.hash_file salt://motd", json!({"hash_type": "sha256", "hsum": sha256})),
        ("cp.hash_file salt://none", json!("")),
        ("cp.stat_file salt://web/run", json!("0750")),
        ("cp.cache_file salt://empty", json!(format!("{cache}/empty"))),
        ("cp.is_cached salt://big", json!("")),
        ("cp.cache_files salt://web/run", json!([format!("{cache}/web/run")])),
        ("cp.cache_dir salt://web include_pat=*.conf", json!([format!("{cache}/web/conf/site.conf")])),
        (r"cp.cache_dir salt://web/conf 'exclude_pat=E@\.conf\Z'", json!([])),
        (&format!("cp.get_file salt://big {root}/no/folder"), json!(false)),
        (&format!("cp.get_file salt://none {root}/none"), json!("")),
        (&format!("cp.get_file salt://big {root}/in/ makedirs=True gzip=1"), json!(format!("{root}/in/big"))),
        (&format!("cp.get_dir salt://web/conf {root}"), json!([format!("{root}/conf/site.conf")])),
        (&format!("cp.get_template salt://web/motd.jinja {root}/motd owner=ops"), json!(format!("{root}/motd"))),
    ];
    for (line, expected) in cases {
        assert_eq!(call(master, id, line), expected, "{line}");
    }
    assert_holds(minion, "in/big", &big);
    assert_eq!(minion.read("motd"), format!("{id} of ops\n"));

    assert_eq!(call(master, id, &format!("cp.push {root}/in/big upload_path=/up/big")), true);
    assert_holds(master, &format!("var/cache/salt/master/minions/{id}/files/up/big"), &big);
}
