//! Calls a wheel function on this host's master, for the commands that are made of one.

use sylvite_common::config::MasterConfig;
use sylvite_common::job::Call;
use sylvite_common::{Map, Value};
use sylvite_transport::local::{Reply, Request};

use crate::failure::{Exit, Failure, code, unexpected_reply};
use crate::flags::ConfigDir;
use crate::output::{OutputFlags, Printer};

#[derive(clap::Args)]
pub struct Wheel {
    #[command(flatten)]
    config: ConfigDir,
    #[command(flatten)]
    login: crate::login::LoginFlags,
    #[command(flatten)]
    output: OutputFlags,
}

impl Wheel {
    /// Prints the return: in `words`, unless an outputter is named or there are none for it.
    pub fn call(self, fun: &str, kwargs: Map, words: impl FnOnce(&Value) -> Option<String>) -> Exit {
        let config = MasterConfig::load(&self.config.path())?.config;
        let mut printer = Printer::open(&self.output, &config.node)?;
        let request = Request::Wheel { call: Call { kwargs, ..Call::new(fun) }, wait: true };
        crate::block_on(async {
            let Reply::Ran { outcome, .. } = self.login.connect(&config).await?.ask(&request).await?.0 else {
                return Err(unexpected_reply());
            };
            let value = outcome.value.unpack().exposed();
            if outcome.failed {
                return Err(Failure::new(value.py_str().trim_start_matches("ERROR: ")));
            }
            match words(&value).filter(|_| !self.output.names_outputter()) {
                Some(text) => text.lines().for_each(|line| printer.data_line(line)),
                None => printer.data(&value, None, false),
            }
            printer.flush().map(|()| code::OK)
        })
    }
}

/// One field of a return, as text.
pub fn field(value: &Value, name: &str) -> String {
    value.get(name).map(Value::py_str).unwrap_or_default()
}
