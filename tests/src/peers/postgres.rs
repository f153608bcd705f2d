//! A PostgreSQL server of the test's own, on loopback.

use std::cell::RefCell;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;
use std::rc::Rc;

use nix::unistd::{Uid, User};

use crate::{Above, Fleet, Node, Process, Run, Signal, wait_until};

pub struct Postgres {
    pub node: Rc<Node>,
    server: RefCell<Option<Process>>,
}

impl Postgres {
    /// Its superuser `test` has the password `secret`. The server reads `db/postgresql.conf` at each start.
    pub fn start(fleet: &Fleet) -> Self {
        let peer = Self { node: fleet.node("postgres"), server: RefCell::default() };
        peer.node.write("password", "secret\n");
        if let Some(owner) = owner() {
            std::os::unix::fs::chown(&peer.node.root, Some(owner.uid.as_raw()), None).unwrap();
        }
        peer.run("initdb", &["-N", "-A", "scram-sha-256", "--pwfile", "password", "-U", "test", "-D", "db"]).ok();
        peer.resume();
        peer
    }

    /// A master's options.
    pub fn options(&self) -> String {
        format!("store: postgresql://test:secret@127.0.0.1:{}/postgres\n", self.node.ports().ret)
    }

    /// As a loss of power would.
    pub fn crash(&self) {
        drop(self.server.take().map(|mut server| server.end_with(Signal::SIGQUIT)));
    }

    pub fn resume(&self) {
        let mut command = self.command("postgres");
        // Only the server is ever crashed, so it need not wait for a disk that other tests keep busy.
        command.args(["-F", "-D", "db", "-h", "127.0.0.1", "-k", "", "-p", &self.node.ports().ret.to_string()]);
        self.server.replace(Some(Process::start(command, &self.node.root.join("postgres"), |_| {})));
        wait_until("PostgreSQL to answer", || self.psql("SELECT 1").code == 0);
    }

    pub fn psql(&self, sql: &str) -> Run {
        self.run("psql", &["-XAtc", sql, self.options().trim_start_matches("store: ").trim_end()])
    }

    /// Runs a program as the server's user, in its folder.
    pub fn run(&self, program: &str, args: &[&str]) -> Run {
        let mut command = self.command(program);
        command.args(args);
        Run::of(command)
    }

    fn command(&self, program: &str) -> Command {
        let versions = std::fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
        let path = versions.map(|it| it.path().join("bin").join(program)).filter(|it| it.exists()).max();
        let mut command = Command::new(path.unwrap_or_else(|| PathBuf::from(program)));
        command.current_dir(&self.node.root).env("LC_ALL", "C");
        if let Some(owner) = owner() {
            command.uid(owner.uid.as_raw()).gid(owner.gid.as_raw());
        }
        command
    }
}

/// The server does not run as root.
fn owner() -> Option<User> {
    Uid::effective().is_root().then(|| User::from_name("nobody").ok().flatten().expect("there is no user nobody"))
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.crash();
    }
}
