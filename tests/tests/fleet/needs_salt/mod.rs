//! The same commands on real Salt 3006 and on Sylvite. `docs/compatibility.md` lists what is left out on purpose.

mod calls;
mod commands;
mod engine;
mod keys;
mod orchestration;
mod pillar;
mod schedules;
mod templates;

use crate::support::*;

/// Salt is slow to start, so each test asks it many things and reports every difference at the end.
#[derive(Default)]
struct Differences(Vec<String>);

impl Differences {
    fn compare<T: PartialEq + std::fmt::Debug>(&mut self, what: &str, salt: T, sylvite: T) {
        if salt != sylvite {
            self.0.push(format!("{what}\n     Salt: {salt:?}\n  Sylvite: {sylvite:?}"));
        }
    }

    /// The exit code and the text on stdout.
    fn compare_text(&mut self, nodes: &[Rc<Node>; 2], line: &str) {
        let [salt, sylvite] = nodes.each_ref().map(|node| node.run(line)).map(|run| (run.code, without_jids(&run.out)));
        self.compare(line, salt, sylvite);
    }

    /// The exit code and the JSON on stdout, in any order of keys.
    fn compare_data(&mut self, nodes: &[Rc<Node>; 2], line: &str) {
        let [salt, sylvite] = nodes.each_ref().map(|node| node.json(line)).map(|run| (run.code, run.data()));
        self.compare(line, salt, sylvite);
    }

    #[track_caller]
    fn expect_none(self) {
        assert!(self.0.is_empty(), "these differ:\n{}", self.0.join("\n"));
    }
}

/// Salt's, then ours.
fn both() -> [Fleet; 2] {
    [Fleet::of(Commands::salt()), Fleet::sylvite()]
}

/// Puts `JID` in the place of each job id.
fn without_jids(text: &str) -> String {
    let runs = text.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
    let masked = runs.flat_map(|run| if run.len() == 20 && run[0].is_ascii_digit() { b"JID" } else { run });
    String::from_utf8(masked.copied().collect()).unwrap()
}

/// One worker is enough, and starts sooner. Patience keeps a busy machine from looking like a missing minion.
const SMALL_MASTER: &str = "worker_threads: 1\ntimeout: 30\ngather_job_timeout: 1\n";
