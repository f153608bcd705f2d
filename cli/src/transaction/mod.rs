//! `sylvite transaction`: the `transaction.*` runners, for people.

mod view;

use std::io::{self, Write};

use sylvite_common::config::MasterConfig;
use sylvite_common::function::parse_args;
use sylvite_common::job::Call;
use sylvite_common::{Map, Value, map};
use view::{Status, View};

use crate::failure::{Exit, Failure, code};
use crate::flags::{ConfigDir, Invocation, absolute};
use crate::login::{Line, LoginFlags};
use crate::output::{OutputFlags, Printer};
use crate::rollout::{ask, ask_patiently};

/// Changes the config of many devices, or of none. It runs on the master, so closing this terminal does not stop it.
#[derive(clap::Parser)]
enum Flags {
    /// Stage a change everywhere, show the diffs, ask, and see it through
    Apply {
        /// A file that describes it, and settings that go over the file's
        #[arg(value_name = "FILE|NAME=VALUE", required = true)]
        words: Vec<String>,
        /// Do not ask before the commit
        #[arg(short, long)]
        yes: bool,
        /// Show the diffs, and change nothing
        #[arg(long, conflicts_with = "yes")]
        test: bool,
        #[command(flatten)]
        common: Common,
    },
    /// List the transactions
    List(Common),
    /// Show one's diffs, and which devices hold which config
    Status(Named),
    /// Follow one until it ends
    Watch(Named),
    /// Let one that is staged go on
    Commit(Named),
    /// Send one back that has not been decided
    Abort(Named),
    /// Bring the devices of one that ended mixed to one config
    Reconcile {
        #[command(flatten)]
        named: Named,
        /// Which config [default: the one that it had decided on]
        #[arg(long, value_parser = ["new", "old"])]
        to: Option<String>,
        /// Also change the devices that hold neither, or whose diff is no longer the same
        #[arg(long)]
        force: bool,
    },
}

#[derive(clap::Args)]
struct Named {
    /// Its id, or its name
    transaction: String,
    #[command(flatten)]
    common: Common,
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

/// What follows the first answer.
#[derive(Clone, Copy, PartialEq)]
enum Then {
    Leave,
    /// Until it ends. With one of these statuses, the command has succeeded.
    Follow(&'static [&'static str]),
    /// As that, and asks whether to commit.
    Ask,
}

const GOOD: &[&str] = &["committed", "tested"];

pub fn main(invocation: Invocation) -> Exit {
    let ((call, common), then) = match invocation.parse(&[]) {
        Flags::Apply { words, yes, test, common } => {
            ((start(&words, yes, test)?, common), if yes { Then::Follow(GOOD) } else { Then::Ask })
        }
        Flags::List(common) => ((Call::new("transaction.list"), common), Then::Leave),
        Flags::Status(named) => (named.call("status", Map::new()), Then::Leave),
        Flags::Watch(named) => (named.call("status", Map::new()), Then::Follow(GOOD)),
        Flags::Commit(named) => (named.call("commit", map! { "wait" => false }), Then::Follow(GOOD)),
        Flags::Abort(named) => (named.call("abort", Map::new()), Then::Follow(&["rolled_back"])),
        Flags::Reconcile { named, to, force } => (
            named.call("reconcile", map! { "to" => to, "force" => force }),
            Then::Follow(&["committed", "rolled_back"]),
        ),
    };
    let config = MasterConfig::load(&common.config.path())?.config;
    let mut view =
        View::new(Printer::open(&common.output, &config.node)?, call.fun.ends_with("start") || then == Then::Leave);
    crate::block_on(async {
        let line = &common.login.connect(&config).await?;
        let (mut value, mut exit) = (ask(line, call).await??, code::OK);
        if then != Then::Leave {
            (value, exit) = follow(line, value, then, &mut view).await?;
        }
        view.finish(&value).map(|()| exit)
    })
}

fn start(words: &[String], yes: bool, test: bool) -> Result<Call, Failure> {
    let mut call = parse_args("transaction.start", words, &["text".into(), "template_source".into()]);
    if call.args.len() > 1 {
        return Err(Failure::usage("name at most one file, and give all else as NAME=VALUE"));
    } else if let Some(name) = ["wait", "commit", "test"].iter().find(|name| call.kwargs.contains_key(**name)) {
        return Err(Failure::usage(format!("`{name}` is for salt-run; this command has --yes and --test")));
    }
    for file in call.args.iter_mut().filter(|it| !it.py_str().starts_with("salt://")) {
        *file = absolute(file.py_str().into()).display().to_string().into();
    }
    call.kwargs.extend(map! { "wait" => false, "commit" => yes, "test" => test });
    Ok(call)
}

impl Named {
    fn call(self, verb: &str, mut kwargs: Map) -> (Call, Common) {
        kwargs.insert("transaction".into(), self.transaction.into());
        (Call { kwargs, ..Call::new(&format!("transaction.{verb}")) }, self.common)
    }
}

/// Gives the last status, and the exit code.
async fn follow(line: &Line, mut value: Value, then: Then, view: &mut View) -> Result<(Value, u8), Failure> {
    let mut must_ask = then == Then::Ask;
    loop {
        let status = Status::read(&value)?;
        view.follow(&status)?;
        let call = |verb: &str, more: Map| {
            let kwargs = map! { "transaction" => &status.transaction }.into_iter().chain(more).collect();
            Call { kwargs, ..Call::new(&format!("transaction.{verb}")) }
        };
        if status.is_final() {
            let good = if let Then::Follow(good) = then { good } else { GOOD };
            return Ok((value, if good.contains(&status.status.as_str()) { code::OK } else { code::FAILED }));
        } else if status.status == "staged" && std::mem::take(&mut must_ask) {
            let order = if confirm()? { call("commit", map! { "wait" => false }) } else { call("abort", Map::new()) };
            // It may have lapsed meanwhile, which its status will say.
            _ = ask_patiently(line, order, "transaction").await.inspect_err(|failure| _ = failure.report());
        }
        value = ask_patiently(line, call("watch", map! { "after" => &status.status }), "transaction").await?;
    }
}

fn confirm() -> Result<bool, Failure> {
    let mut answer = String::new();
    write!(io::stderr(), "Commit? [y/N] ").and_then(|()| io::stdin().read_line(&mut answer))?;
    Ok(answer.trim().starts_with(['y', 'Y']))
}
