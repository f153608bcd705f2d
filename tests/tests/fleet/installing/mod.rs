//! The packages, and the commands that the README and the guide for several data centres give.

mod needs_debian;

use crate::support::guide::{Step, is_printed, steps};
use crate::support::*;

/// A reader is slower than a test, so a command is repeated until it prints what the page shows.
#[track_caller]
fn follow(line: &str, shown: &[String], run: impl Fn(&str) -> Run) {
    retry(PATIENCE, || {
        let run = run(line);
        let is_right = is_printed(shown, &format!("{}{}", run.out, run.err)) && (run.code == 0 || !shown.is_empty());
        is_right.then_some(()).ok_or_else(|| format!("`{line}` to print {shown:#?}, and not {run}"))
    });
}

#[test]
fn the_guide_for_several_data_centres_works_as_written() {
    let fleet = Fleet::sylvite();
    let host = fleet.node("host");
    let Commands::Binary(binary) = Commands::sylvite() else { unreachable!() };
    let (mut up, mut setting) = (None::<Process>, format!("PATH={:?}:$PATH", binary.parent().unwrap()));
    let mut folder = host.root.clone();
    for step in steps("guides/data-centres.md") {
        match step {
            Step::File { path, text } if path.starts_with('/') => {
                _ = host.write(&format!("{}/top{path}", folder.display()), text)
            }
            Step::File { path, text } => _ = host.write(&path, text),
            Step::Command { line, .. } if line.starts_with("sylvite topology up") => {
                let fleet = up.insert(host.spawn(&line));
                fleet.wait_for("Ctrl-C stops");
                setting = fleet.out().lines().find(|it| it.contains("export PATH")).unwrap().to_owned();
                folder = setting.split_once("SALT_CONFIG_DIR=").unwrap().1.trim_end_matches("/top/etc/salt").into();
            }
            // The rehearsal has no hosts.
            Step::Command { line, .. } if line == "ssh west systemctl stop salt-syndic" => {
                let pid = std::fs::read_to_string(folder.join("west/var/run/salt-syndic.pid")).unwrap();
                assert!(std::process::Command::new("sh").args(["-c", "kill $0", &pid]).status().unwrap().success());
                up.as_ref().unwrap().wait_for("starts it again");
            }
            Step::Command { line, .. } if line == "ssh west systemctl start salt-syndic" => {
                up.as_ref().unwrap().signal(Signal::SIGUSR1);
            }
            Step::Command { line, shown } => follow(&line, &shown, |line| {
                let mut shell = std::process::Command::new("sh");
                shell.args(["-ec", &format!("{setting}\n{line}")]).current_dir(&host.root);
                Run::of(shell)
            }),
        }
    }
    up.unwrap().end_with(Signal::SIGINT).ok();
}
