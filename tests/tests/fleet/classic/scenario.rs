//! What every pairing must do.

use super::site::{GATHER_JOB_TIMEOUT, Member, SYNDIC_WAIT};
use super::*;

/// Salt's `salt-key` leaves this for its master, which removes it and changes the shared key.
const ROTATION_DUE: &str = "var/cache/salt/master/.dfn";

impl Site {
    pub fn check_all(&self) {
        self.wait_for_members();
        self.check_jobs();
        self.check_long_job();
        self.check_restart();
        self.check_key_deletion();
        if self.wire == Wire::HARDENED {
            self.check_end_of_session();
        }
    }

    #[track_caller]
    pub fn wait_for_members(&self) {
        self.top.wait_for_minions(&self.ids(|_, _| true));
    }

    pub fn check_jobs(&self) {
        let (all, hosts) = (self.ids(|_, _| true), self.ids(|_, member| member.runs_commands));
        assert_eq!(self.ask("'*' test.ping"), each(&all, true));
        assert_eq!(self.ask(&format!("-L {} cmd.run 'echo $((6 * 7)) ø'", hosts.join(","))), each(&hosts, "42 ø"));
        assert_eq!(self.ask("-G role:web test.ping"), each(&self.ids(|id, _| id != Self::SPARE), true));
        let pillars: Value = self.members.iter().map(|(id, member)| (*id, member.pillar.clone())).collect();
        assert_eq!(self.ask(&format!("-L {} pillar.items", all.join(","))), pillars);
    }

    /// It outlasts every timer, so the command sees its end only if the minions say that they are still at it.
    fn check_long_job(&self) {
        let (all, timeout) = (self.ids(|_, _| true), 2);
        let seconds = timeout + GATHER_JOB_TIMEOUT + if self.has_syndics { SYNDIC_WAIT } else { 0 } + 2;
        assert_eq!(self.ask(&format!("-t {timeout} -L {} test.sleep {seconds}", all.join(","))), each(&all, true));
    }

    fn check_restart(&self) {
        self.stop_top();
        self.start_top_again();
        self.wait_for_members();
    }

    /// The job that follows the deletion is not sent twice: the others must take it under the new shared key.
    fn check_key_deletion(&self) {
        let (gate, others) = (Gate::new(&self.fleet), self.ids(|id, _| id != Self::SPARE));
        gate.open();
        self.top.run(&format!("salt-key -y -d {}", Self::SPARE)).ok();
        wait_until("the master to see the deletion", || !self.top.has(ROTATION_DUE));

        let hosts = self.ids(|id, member| id != Self::SPARE && member.runs_commands);
        let pattern = format!("{}|{}", hosts.join("|"), Self::SPARE);
        assert_eq!(self.ask(&format!("-E '^({pattern})$' {}", gate.call())), each(&hosts, Gate::OUTPUT));
        assert_eq!(self.ask(&format!("-L {} test.ping", others.join(","))), each(&others, true));
        assert_eq!(gate.arrivals().len(), hosts.len(), "the deleted minion ran the job");
    }

    /// `publish_session` replaces every key, and the very next job is not lost.
    fn check_end_of_session(&self) {
        let others = self.ids(|id, _| id != Self::SPARE);
        assert_eq!(Events::of(&self.top).wait_for("key")["rotate_aes_key"], true);
        assert_eq!(self.ask("'*' test.ping"), each(&others, true));
    }

    /// The returns of one `salt` command, in which no minion may be printed twice.
    #[track_caller]
    fn ask(&self, arguments: &str) -> Value {
        let run = self.top.json(&format!("salt {arguments}"));
        let mut returns = run.data();
        let map = returns.as_object_mut().unwrap_or_else(|| panic!("no returns from {run}"));
        let count = map.len();
        map.retain(|id, _| !self.nested.contains(&id.as_str()));
        if map.len() == count {
            run.ok();
        }
        returns
    }

    fn ids(&self, wanted: impl Fn(&str, &Member) -> bool) -> Vec<&'static str> {
        self.members.iter().filter(|(id, member)| wanted(id, member)).map(|(id, _)| *id).collect()
    }
}
