//! `sylvite tree`: the fleet below a master.

use sylvite_common::config::MasterConfig;
use sylvite_common::{Map, Value, map};
use sylvite_transport::local::{Branch, Leaf, Reply, Request, Tree};

use crate::failure::{Exit, Failure, code, unexpected_reply};
use crate::flags::{ConfigDir, Invocation};
use crate::login::{Line, LoginFlags};
use crate::output::text::{clean, count};
use crate::output::{Color, OutputFlags, Palette, Printer};

/// How many minions, and how many refused ids, one master lists without `--all`.
const MAX_LISTED: usize = 10;

/// Draws the syndics and minions below this host's master, with their presence.
#[derive(clap::Parser)]
struct Flags {
    #[command(flatten)]
    config: ConfigDir,
    /// List every minion; by default a master with many lists only those that are down
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    output: OutputFlags,
    #[command(flatten)]
    login: LoginFlags,
}

pub fn main(invocation: Invocation) -> Exit {
    let flags: Flags = invocation.parse(&[]);
    let config = MasterConfig::load(&flags.config.path())?.config;
    let mut printer = Printer::open(&flags.output, &config.node)?;
    crate::block_on(async {
        let tree = fetch(&flags.login.connect(&config).await?).await?;
        if flags.output.names_outputter() {
            printer.data(&data(&tree).into(), None, false);
        } else {
            printer.data_line(&draw("master", &tree, flags.all, printer.palette()));
        }
        printer.flush().map(|()| code::OK)
    })
}

pub async fn fetch(line: &Line) -> Result<Tree, Failure> {
    match line.ask(&Request::Tree).await?.0 {
        Reply::Tree(tree) => Ok(tree),
        _ => Err(unexpected_reply()),
    }
}

/// The drawing, under the name given to its top, without a final newline.
pub fn draw(name: &str, tree: &Tree, all: bool, palette: Palette) -> String {
    let drawing = Drawing { all, palette };
    let top = format!("{}  {}", palette.bold(Color::Cyan, name), drawing.facts(tree).join(", "));
    [vec![top], drawing.below(tree)].concat().join("\n")
}

struct Drawing {
    all: bool,
    palette: Palette,
}

impl Drawing {
    /// The lines under a master, with the strokes that join them.
    fn below(&self, tree: &Tree) -> Vec<String> {
        let has_many = !self.all && tree.minions.len() > MAX_LISTED;
        let listed: Vec<_> = tree.minions.iter().filter(|leaf| !has_many || !leaf.connected).collect();
        let leaves = self.bounded(listed.into_iter().map(|leaf| self.leaf(leaf)), "down");
        let children: Vec<_> =
            leaves.into_iter().map(|line| vec![line]).chain(tree.branches.iter().map(|it| self.branch(it))).collect();
        let mut lines = Vec::new();
        for (index, child) in children.iter().enumerate() {
            let strokes = if index + 1 == children.len() { ["└── ", "    "] } else { ["├── ", "│   "] };
            lines.extend(child.iter().enumerate().map(|(row, line)| format!("{}{line}", strokes[row.min(1)])));
        }
        lines
    }

    fn leaf(&self, leaf: &Leaf) -> String {
        format!("{}  {}{}", leaf.id, self.presence(leaf.connected), if leaf.classic { ", classic" } else { "" })
    }

    fn branch(&self, branch: &Branch) -> Vec<String> {
        let mut facts = vec![format!("syndic {}", self.presence(branch.connected))];
        facts.extend(branch.inexact.then(|| self.palette.paint(Color::Yellow, "not exact (classic hop)")));
        facts.extend(branch.round_trip.map(|time| format!("round trip {:.1} ms", time.as_secs_f64() * 1e3)));
        facts.extend(self.facts(&branch.tree));
        facts.extend(branch.tree.backlog.map(|entries| format!("backlog {entries}")));
        let head = format!("{}  {}", self.palette.bold(Color::Cyan, branch.syndic.as_str()), facts.join(", "));

        let below = self.below(&branch.tree);
        let refusals = branch
            .refused
            .iter()
            .map(|(id, why)| self.palette.paint(Color::Red, &format!("refused {id}: {}", clean(why))));
        let stroke = if below.is_empty() { "  " } else { "│ " };
        let refusals = self.bounded(refusals, "refused").into_iter().map(|line| format!("{stroke}{line}")).collect();
        [vec![head], refusals, below].concat()
    }

    fn facts(&self, tree: &Tree) -> Vec<String> {
        let (up, all) = census(tree);
        let color = if up == all { Color::Green } else { Color::Red };
        let waiting = || self.palette.paint(Color::Yellow, &format!("{} waiting", count(tree.waiting_keys, "key")));
        let presence = self.palette.paint(color, &format!("{up} of {} up", count(all, "minion")));
        [Some(presence), (tree.waiting_keys > 0).then(waiting)].into_iter().flatten().collect()
    }

    fn bounded(&self, lines: impl ExactSizeIterator<Item = String>, what: &str) -> Vec<String> {
        let (all, shown) = (lines.len(), if self.all { lines.len() } else { MAX_LISTED });
        let more = (all > shown).then(|| format!("and {} more {what}; --all lists them", all - shown));
        lines.take(shown).chain(more).collect()
    }

    fn presence(&self, connected: bool) -> String {
        if connected { self.palette.paint(Color::Green, "up") } else { self.palette.paint(Color::Red, "down") }
    }
}

/// How many minions are up at any depth, and how many there are.
fn census(tree: &Tree) -> (usize, usize) {
    let own = (tree.minions.iter().filter(|leaf| leaf.connected).count(), tree.minions.len());
    tree.branches.iter().map(|branch| census(&branch.tree)).fold(own, |sum, it| (sum.0 + it.0, sum.1 + it.1))
}

fn data(tree: &Tree) -> Map {
    let ids = |up| tree.minions.iter().filter(|leaf| leaf.connected == up).map(|leaf| &leaf.id).collect::<Value>();
    let syndics: Map = tree.branches.iter().map(|it| ((&it.syndic).into(), branch_data(it).into())).collect();
    let classic: Value = tree.minions.iter().filter(|leaf| leaf.classic).map(|leaf| &leaf.id).collect();
    let mut data = map! { "up" => ids(true), "down" => ids(false), "classic" => classic };
    data.extend(map! { "waiting_keys" => tree.waiting_keys, "syndics" => syndics });
    data
}

fn branch_data(branch: &Branch) -> Map {
    let mut facts = map! {
        "connected" => branch.connected,
        "exact" => !branch.inexact,
        "round_trip_ms" => branch.round_trip.map(|time| time.as_micros() as f64 / 1e3),
        "backlog" => branch.tree.backlog,
        "refused" => branch.refused.iter().map(|(id, why)| (id.into(), why.into())).collect::<Map>(),
    };
    facts.extend(data(&branch.tree));
    facts
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_large_region_lists_only_the_first_that_are_down() {
        let leaf = |id: &str, connected| Leaf { id: id.parse().unwrap(), connected, classic: false };
        let region = Tree {
            minions: (0..100).map(|n| leaf(&format!("web{n}"), n >= 12)).collect(),
            waiting_keys: 1,
            backlog: Some(7),
            ..Tree::default()
        };
        let east = Branch {
            syndic: "east".parse().unwrap(),
            connected: true,
            inexact: false,
            round_trip: Some(Duration::from_micros(1500)),
            refused: vec![("db1".parse().unwrap(), "held \x1b[2J".into())],
            tree: region,
        };
        let tree = Tree { minions: vec![leaf("db1", true)], branches: vec![east], ..Tree::default() };
        let drawing = draw("top", &tree, false, Palette::default());
        let lines: Vec<_> = drawing.lines().collect();
        let expected = [
            "top  89 of 101 minions up",
            "├── db1  up",
            "└── east  syndic up, round trip 1.5 ms, 88 of 100 minions up, 1 key waiting, backlog 7",
            "    │ refused db1: held ?[2J",
            "    ├── web0  down",
        ];
        assert_eq!(lines[..5], expected);
        assert_eq!(lines[14..], ["    └── and 2 more down; --all lists them"]);
        assert_eq!(draw("top", &tree, true, Palette::default()).lines().count(), 104);
    }
}
