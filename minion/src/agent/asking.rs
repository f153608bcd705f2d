//! Which master a job's requests go to.

use sylvite_common::capability::{Errand, Rebuff};
use sylvite_transport::link::Up;
use tokio::sync::oneshot;

use super::Agent;
use super::lines::Line;
use crate::home::{Home, Notice};

impl Agent {
    /// To the master that sent the job, or else the first that is there. With none, the request is dropped.
    pub(super) fn ask(&mut self, sender: Option<usize>, request: Notice) {
        let Some(chosen) = self.lines.best(sender).map(|line| line.master) else { return };
        for line in self.lines.up().filter(|line| line.master != chosen) {
            copy_for_others(&request).into_iter().for_each(|copy| line.ask(copy, &self.home));
        }
        if let Some(line) = self.lines.best(chosen) {
            line.ask(request, &self.home);
        }
    }
}

impl Line {
    fn ask(&mut self, request: Notice, home: &Home) {
        match request {
            Notice::WantErrand(errand, reply) if matches!(*errand, Errand::History(_)) && self.wire.lacks_history() => {
                _ = reply.send(Err(Rebuff::Forbidden("the master keeps no history".into())));
            }
            request => match self.requests.handle_notice(request, home) {
                // What comes after the grains must not pass them.
                Some(message @ Up::Pillar { .. }) => self.send_naming(message, home),
                Some(message) => self.wire.send_loose(&message),
                None => {}
            },
        }
    }
}

/// Every master goes by the minion's pillar and its mine, though only one's answer counts.
fn copy_for_others(request: &Notice) -> Option<Notice> {
    match request {
        Notice::WantPillar(true, from, _) => Some(Notice::WantPillar(true, from.clone(), oneshot::channel().0)),
        Notice::WantErrand(errand, _) if matches!(**errand, Errand::MineSet { .. } | Errand::MineDelete(_)) => {
            Some(Notice::WantErrand(errand.clone(), oneshot::channel().0))
        }
        _ => None,
    }
}
