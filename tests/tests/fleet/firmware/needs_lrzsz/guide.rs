//! The guide for embedded teams, with all its hosts in one folder.

use super::*;
use crate::support::guide::{Step, is_printed, steps};

/// Stand-ins for the gateway's own programs.
const TOOLS: [(&str, &str); 2] =
    [("rauc", "[ \"$1\" = install ] && head -n 1 \"$2\" > ROOT/slot"), ("restart", "mv ROOT/slot ROOT/release")];

#[test]
#[ignore = "needs lrzsz"]
fn the_guide_works_as_written() {
    let fleet = Fleet::sylvite();
    let (node, board) = (fleet.node("bench"), Board::start(&fleet, "meter", "rb", Mishap::None));
    fleet.configure_master(&node, None, "auto_accept: False");
    fleet.configure_minion(&node, &node, "");
    node.write("conf/proxy", node.read("conf/minion"));
    let root = node.root.to_str().unwrap();
    for (name, script) in TOOLS {
        node.write_program(&format!("bin/{name}"), format!("#!/bin/sh\n{}\n", script.replace("ROOT", root)));
    }
    node.write("release", "1.0.0\n");
    node.write("build/meter.bin", image("2.0.0", 3000));
    node.write("build/gateway.raucb", image("2.0.0", 3000));
    let here = |text: &str| {
        let places =
            [("/etc/salt", "conf"), ("/srv", "srv"), ("/etc/release", "release"), ("/sbin/reboot", "bin/restart")];
        let text =
            places.iter().fold(text.to_owned(), |text, (real, own)| text.replace(real, &format!("{root}/{own}")));
        assert!(!text.replace("reboot: [/", "").contains("reboot"), "this could reboot the machine: {text}");
        text.replace("/dev/ttyUSB0", &board.port).replace("salt.example.net", "127.0.0.1")
    };
    let path = format!("{root}/bin:{}", std::env::var("PATH").unwrap());
    let mut daemons = Vec::new();
    for step in steps("guides/embedded.md") {
        let (line, shown) = match step {
            Step::File { path, text } => {
                node.write(here(&path).trim_start_matches(root).trim_start_matches('/'), here(&text));
                continue;
            }
            Step::Command { line, shown } => (here(&line).replace("rollout start", "rollout start -c $CONF"), shown),
        };
        let run = || {
            let run = node.run(&line);
            (run.code == 0 && is_printed(&shown, &run.out)).then_some(()).ok_or(format!("{shown:?} from {line}: {run}"))
        };
        match line.strip_suffix(" -d") {
            Some("salt-master") => fleet.start(&node, "salt-master", "master"),
            Some(daemon) => daemons.push(node.spawn_with(daemon, |command| _ = command.env("PATH", &path))),
            // A reader takes a moment to type these.
            None if line.starts_with("salt-key") || line.ends_with("test.ping") => retry(PATIENCE, run),
            None if line.starts_with("salt") || line.starts_with("sylvite") => {
                run().unwrap_or_else(|it| panic!("{it}"))
            }
            None => assert!(is_printed(&shown, &shell(&node, &line)), "{line}"),
        }
    }
    assert_eq!(node.read("release"), "2.0.0\n");
}
