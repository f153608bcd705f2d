//! A job that runs until the test lets it end.

use super::*;

/// It also ends when the fleet's folder is removed, since it may outlive its minion.
const SCRIPT: &str = r#"
cd "${0%/*}"
echo waiting
echo $$ >> arrivals
while [ -e "$0" ] && [ ! -e open ]; do sleep 0.02; done
echo passed
"#;

pub struct Gate(Rc<Node>);

impl Gate {
    pub const OUTPUT: &str = "waiting\npassed";

    pub fn new(fleet: &Fleet) -> Self {
        let folder = fleet.node("gate");
        folder.write("script", SCRIPT);
        folder.write("arrivals", "");
        Self(folder)
    }

    /// A shell command.
    pub fn command(&self) -> String {
        format!("sh {}/script", self.0.root.display())
    }

    /// A function and its argument.
    pub fn call(&self) -> String {
        format!("cmd.run '{}'", self.command())
    }

    /// Starts the job without waiting for its returns, and gives its id once it runs on that many minions.
    #[track_caller]
    pub fn hold(&self, master: &Node, target: &str, minions: usize) -> String {
        let jid = master.run(&format!("salt --async {target} {}", self.call())).ok().jid();
        self.wait_for(minions);
        jid
    }

    /// The process id of each run that has started.
    pub fn arrivals(&self) -> Vec<i32> {
        self.0.read("arrivals").lines().map(|line| line.parse().unwrap()).collect()
    }

    #[track_caller]
    pub fn wait_for(&self, runs: usize) {
        wait_eq(|| self.arrivals().len(), runs);
    }

    pub fn open(&self) {
        self.0.write("open", "");
    }
}
