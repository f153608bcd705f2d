//! `sylvite rollout`: the `rollout.*` runners, for people.

mod view;

use std::time::Duration;

use sylvite_common::config::MasterConfig;
use sylvite_common::function::parse_args;
use sylvite_common::job::Call;
use sylvite_common::{Value, map};
use sylvite_transport::local::LocalError;
use view::{Status, View};

use crate::failure::{Exit, Failure, code, unexpected_reply};
use crate::flags::{ConfigDir, Invocation, absolute};
use crate::login::{Line, LoginFlags};
use crate::output::{OutputFlags, Printer, note};

/// While the master is away.
const TRY_EVERY: Duration = Duration::from_millis(250);

/// Sends a job out in waves. It runs on the master, so closing this terminal does not stop it.
#[derive(clap::Parser)]
enum Flags {
    /// Start a rollout, and watch it
    Start {
        #[command(flatten)]
        described: Described,
        /// Do not stay to watch
        #[arg(short, long)]
        detach: bool,
    },
    /// Show the waves that a rollout would have, and start nothing
    Plan(Described),
    /// List the rollouts
    List(Common),
    /// Show how far one is
    Status(Named),
    /// Follow one until it halts or ends
    Watch(Named),
    /// Send no more waves for now
    Pause(Named),
    /// Go on after a pause or a halt, and watch
    Resume {
        #[command(flatten)]
        named: Named,
        /// Do not stay to watch
        #[arg(short, long)]
        detach: bool,
    },
    /// End one for good
    Abort(Named),
}

#[derive(clap::Args)]
struct Common {
    #[command(flatten)]
    config: ConfigDir,
    #[command(flatten)]
    output: OutputFlags,
    #[command(flatten)]
    login: LoginFlags,
}

#[derive(clap::Args)]
struct Described {
    /// A file, here or under salt://, and settings such as tgt='web*' fun=state.apply arg=nginx waves=1,25%
    #[arg(value_name = "FILE | NAME=VALUE", required = true)]
    words: Vec<String>,
    #[command(flatten)]
    common: Common,
}

#[derive(clap::Args)]
struct Named {
    /// Its id, or its name
    rollout: String,
    #[command(flatten)]
    common: Common,
}

pub fn main(invocation: Invocation) -> Exit {
    let ((call, common), watches) = match invocation.parse(&[]) {
        Flags::Start { described, detach } => (described.call("rollout.start"), !detach),
        Flags::Plan(described) => (described.call("rollout.plan"), false),
        Flags::List(common) => ((Call::new("rollout.list"), common), false),
        Flags::Status(named) => (named.call("rollout.status"), false),
        Flags::Watch(named) => (named.call("rollout.status"), true),
        Flags::Pause(named) => (named.call("rollout.pause"), false),
        Flags::Resume { named, detach } => (named.call("rollout.resume"), !detach),
        Flags::Abort(named) => (named.call("rollout.abort"), false),
    };
    if call.kwargs.contains_key("wait") {
        return Err(Failure::usage("`wait` is for salt-run; this command waits unless it is given --detach"));
    } else if call.args.len() > 1 {
        return Err(Failure::usage("name at most one file, and give all else as NAME=VALUE"));
    }
    let config = MasterConfig::load(&common.config.path())?.config;
    let mut view = View::new(Printer::open(&common.output, &config.node)?);
    crate::block_on(async {
        let line = &common.login.connect(&config).await?;
        let (mut value, mut exit) = (ask(line, call).await??, code::OK);
        if watches {
            (value, exit) = watch(line, value, &mut view).await?;
        }
        view.finish(&value).map(|()| exit)
    })
}

impl Described {
    fn call(self, fun: &str) -> (Call, Common) {
        let mut call = parse_args(fun, &self.words, &[]);
        for file in call.args.iter_mut().filter(|it| !it.py_str().starts_with("salt://")) {
            *file = absolute(file.py_str().into()).display().to_string().into();
        }
        (call, self.common)
    }
}

impl Named {
    fn call(self, fun: &str) -> (Call, Common) {
        (Call { kwargs: map! { "rollout" => self.rollout }, ..Call::new(fun) }, self.common)
    }
}

/// The inner error is the runner's.
pub async fn ask(line: &Line, call: Call) -> Result<Result<Value, Failure>, LocalError> {
    let outcome = crate::run::run(line, call, None).await?;
    Ok(match outcome.value.unpack() {
        Value::Str(why) => Err(Failure::new(why.strip_prefix("ERROR: ").unwrap_or(&why))),
        Value::Map(status) => Ok(Value::Map(status)),
        _ if outcome.failed => Err(unexpected_reply()),
        value => Ok(value),
    })
}

/// Gives the last status, and the exit code.
async fn watch(line: &Line, mut value: Value, view: &mut View) -> Result<(Value, u8), Failure> {
    loop {
        let status = Status::read(&value)?;
        view.follow(&status)?;
        if !["running", "paused"].contains(&status.status.as_str()) {
            return Ok((value, if status.status == "done" { code::OK } else { code::FAILED }));
        }
        let kwargs = map! { "rollout" => status.rollout, "after" => status.revision };
        let next = ask_patiently(line, Call { kwargs, ..Call::new("rollout.watch") }, "rollout").await?;
        if std::mem::replace(&mut value, next) == value {
            tokio::time::sleep(TRY_EVERY).await;
        }
    }
}

/// Waits out a restart of the master.
pub async fn ask_patiently(line: &Line, call: Call, what: &str) -> Result<Value, Failure> {
    let mut is_away = false;
    loop {
        match ask(line, call.clone()).await {
            Err(LocalError::NotRunning(_) | LocalError::Closed | LocalError::Io(_)) => {
                if !std::mem::replace(&mut is_away, true) {
                    note(format_args!("The master has stopped. The {what} goes on when it is back."));
                }
                tokio::time::sleep(TRY_EVERY).await;
            }
            answer => return answer?,
        }
    }
}
