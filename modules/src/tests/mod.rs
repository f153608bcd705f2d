//! A minion without a network, for calling functions as a command line would.

mod calling;
mod functions;
pub(crate) mod limits;

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use sylvite_common::capability::{BoxFuture, Capabilities, Functions, Grains, Host, Jobs, ThisJob};
use sylvite_common::config::MinionConfig;
use sylvite_common::function::parse_args;
use sylvite_common::job::Stream;
use sylvite_common::{Jid, Map, MinionId, Value, map};
use tempfile::TempDir;

use crate::{LocalHost, grains, registry, shell_words};

/// The one other job that it runs.
pub const OTHER_JID: &str = "20260102030405060708";

pub struct Minion {
    folder: TempDir,
    config: Arc<MinionConfig>,
    host: LocalHost,
    grains: Mutex<Arc<Map>>,
    /// What its job was told, in order.
    pub told: Mutex<Vec<String>>,
}

impl Minion {
    pub fn new(options: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let text = format!("id: m1\nroot_dir: {}\n{options}", folder.path().display());
        std::fs::write(folder.path().join("minion"), text).unwrap();
        let config = Arc::new(MinionConfig::load(folder.path(), String::new).unwrap().config);
        let grains = Mutex::new(Arc::new(grains::complete(&core(), &config).unwrap()));
        Self { folder, host: LocalHost::new(&config), config, grains, told: Mutex::default() }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub async fn call(&self, line: &str) -> (Value, i32) {
        let words = shell_words::split(line).unwrap();
        let outcome = registry().call(self, &parse_args(&words[0], &words[1..], &[])).await;
        assert_eq!(outcome.failed, outcome.retcode != 0, "{line}");
        (outcome.value.unpack(), outcome.retcode)
    }

    /// `expected` is as Python prints the value; one that ends in `...` gives only its start.
    pub async fn check(&self, line: &str, retcode: i32, expected: &str) {
        let (value, found_retcode) = self.call(line).await;
        let mut found = value.py_str();
        if expected.strip_suffix("...").is_some_and(|start| found.starts_with(start)) {
            found = expected.into();
        }
        assert_eq!((found.as_str(), found_retcode), (expected, retcode), "{line}");
    }
}

fn core() -> Map {
    map! { "os_family" => "Debian", "host" => "web", "serialnumber" => "12345678" }
}

impl Capabilities for Minion {
    fn grains(&self) -> Option<&dyn Grains> {
        Some(self)
    }

    fn jobs(&self) -> Option<&dyn Jobs> {
        Some(self)
    }

    fn this_job(&self) -> Option<&dyn ThisJob> {
        Some(self)
    }

    fn host(&self) -> Option<&dyn Host> {
        Some(&self.host)
    }

    fn functions(&self) -> Option<&dyn Functions> {
        Some(registry())
    }
}

impl Grains for Minion {
    fn id(&self) -> &MinionId {
        &self.config.id
    }

    fn current(&self) -> Arc<Map> {
        self.grains.lock().unwrap().clone()
    }

    fn refresh(&self, _: bool) -> BoxFuture<'_, Result<(), String>> {
        let fresh = grains::complete(&core(), &self.config).map_err(|why| why.to_string());
        Box::pin(async { fresh.map(|fresh| *self.grains.lock().unwrap() = Arc::new(fresh)) })
    }
}

impl Jobs for Minion {
    fn running(&self) -> BoxFuture<'_, Result<Vec<Map>, String>> {
        Box::pin(async { Ok(vec![map! { "jid" => OTHER_JID, "fun" => "cmd.run" }]) })
    }

    fn signal<'a>(&'a self, jid: &'a Jid, _: i32) -> BoxFuture<'a, Result<Option<u32>, String>> {
        Box::pin(async { Ok((jid.as_str() == OTHER_JID).then_some(7)) })
    }
}

impl ThisJob for Minion {
    fn add_process_group(&self, group: u32) {
        self.told.lock().unwrap().push(format!("add {group}"));
    }

    fn remove_process_group(&self, group: u32) {
        self.told.lock().unwrap().push(format!("remove {group}"));
    }

    fn is_followed(&self) -> bool {
        true
    }

    fn show(&self, stream: Stream, line: &str) {
        self.told.lock().unwrap().push(format!("{stream:?} {line}"));
    }
}
