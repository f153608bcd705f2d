//! Counts how the minions of a job ended.

use sylvite_common::MinionId;
use sylvite_common::job::Silence;

#[derive(Default)]
pub struct Tally {
    pub expected: usize,
    pub dropped: usize,
    pub held: usize,
    /// The highest that is not 0, where a missing minion counts as 1.
    pub retcode: i32,
    returned: usize,
    failed: Vec<MinionId>,
    not_connected: Vec<MinionId>,
    not_responding: Vec<MinionId>,
}

impl Tally {
    pub fn returned(&mut self, id: &MinionId, retcode: i32) {
        self.returned += 1;
        if retcode != 0 {
            self.failed.push(id.clone());
            self.retcode = self.retcode.max(retcode).max(1);
        }
    }

    pub fn missing(&mut self, id: &MinionId, why: &Silence) {
        let is_held = *why == Silence::Held;
        self.held += usize::from(is_held);
        if why.never_reached() || is_held { &mut self.not_connected } else { &mut self.not_responding }
            .push(id.clone());
        self.retcode = self.retcode.max((!is_held).into());
    }

    pub fn targeted(&self) -> usize {
        self.returned + self.not_connected.len() + self.not_responding.len()
    }

    /// In Salt's words, which scripts match on.
    pub fn summary(&self, with_names: bool) -> String {
        let rule = "-".repeat(43);
        let mut text = format!("\n\n{rule}\nSummary\n{rule}\n");
        for (what, number) in [
            ("targeted", self.targeted()),
            ("returned", self.returned),
            ("that did not return", self.targeted() - self.returned),
            ("with errors", self.failed.len()),
        ] {
            text += &format!("# of minions {what}: {number}\n");
        }
        for (what, ids) in [
            ("not connected", &self.not_connected),
            ("not responding", &self.not_responding),
            ("with failures", &self.failed),
        ] {
            if with_names && !ids.is_empty() {
                text +=
                    &format!("Minions {what}: {}\n", ids.iter().map(MinionId::as_str).collect::<Vec<_>>().join(" "));
            }
        }
        text + &rule
    }
}
