//! Tells the user how to work with a running fleet, in lines that can be pasted into a shell.

use std::borrow::Cow;
use std::path::Path;

use sylvite_topology::file::Daemon;

use super::{COMMANDS_DIR, Fleet};
use crate::output::Color;

/// `ideas` are command lines to try, each with what it shows. `more` is a last section, or empty.
pub fn guide(fleet: &Fleet, ideas: &[(&str, &str)], more: &str) -> String {
    let word = |path: &Path| quoted(&path.to_string_lossy()).into_owned();
    let (binary, config) = (word(&fleet.binary), word(&fleet.config_dir(fleet.top())));
    let commands = word(&fleet.dir.join(COMMANDS_DIR));
    let sections = [
        ("From another terminal:", rows(fleet, &[(&format!("{binary} salt -c {config} '*' test.ping"), "")])),
        (
            "Or give that terminal Salt's commands for this fleet:",
            rows(fleet, &[(&format!("export PATH={commands}:\"$PATH\" SALT_CONFIG_DIR={config}"), "")]),
        ),
        ("Then try:", rows(fleet, ideas)),
        ("Stop a daemon, and ping again. The rest go on:", sabotage(fleet)),
    ];
    let sections = sections.iter().filter(|(_, rows)| !rows.is_empty());
    let text: String = sections.map(|(heading, rows)| format!("\n{heading}\n{rows}")).collect();
    text + more + "\nCtrl-C stops the fleet and removes its folder."
}

pub(super) fn revival() -> String {
    format!("`kill -USR1 {}` starts it again.", std::process::id())
}

/// How to stop a minion and a syndic, and to start them again.
fn sabotage(fleet: &Fleet) -> String {
    let first = |daemon| fleet.children.iter().find(|child| child.daemon == daemon);
    let victims = [Daemon::Minion, Daemon::Syndic].into_iter().filter_map(first);
    let mut steps: Vec<_> = victims
        .filter_map(|it| Some((format!("kill {}", it.pid()?), format!("the {} of {}", it.daemon.command(), it.id))))
        .collect();
    if !steps.is_empty() {
        steps.push((format!("kill -USR1 {}", std::process::id()), "start whatever has stopped".into()));
    }
    rows(fleet, &steps.iter().map(|(line, remark)| (line.as_str(), remark.as_str())).collect::<Vec<_>>())
}

fn rows(fleet: &Fleet, rows: &[(&str, &str)]) -> String {
    let width = rows.iter().map(|(line, _)| line.len()).max().unwrap_or(0);
    let row = |(line, remark): &(&str, &str)| {
        let remark =
            if remark.is_empty() { String::new() } else { format!("{:1$}  # {remark}", "", width - line.len()) };
        format!("  {}{remark}\n", fleet.palette.paint(Color::Cyan, line))
    };
    rows.iter().map(row).collect()
}

pub fn shell_line(name: &str, args: &[&str]) -> String {
    [name].iter().chain(args).map(|word| quoted(word)).collect::<Vec<_>>().join(" ")
}

/// One word for a POSIX shell.
pub fn quoted(word: &str) -> Cow<'_, str> {
    let is_plain = !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "/._-:@,+".contains(c));
    if is_plain { word.into() } else { format!("'{}'", word.replace('\'', r"'\''")).into() }
}
