//! `sylvite client`: the master for programs. The Python package is made of it.

use std::io::Read;
use std::path::Path;
use std::time::Duration;

use sylvite_common::config::MasterConfig;
use sylvite_common::function::parse_args;
use sylvite_common::job::{Call, Outcome};
use sylvite_common::json::Json;
use sylvite_common::target::Target;
use sylvite_common::value::from_value;
use sylvite_common::{Map, Value, map};
use sylvite_transport::local::{Batch, Client, Progress, Publish, Reply, Request};

use crate::failure::{Context, Exit, Failure, code, unexpected_reply};
use crate::flags::{ConfigDir, Invocation, sudo_user};
use crate::output;

const MAX_REQUEST: u64 = 16 << 20;

/// Reads one request as JSON, and prints what comes of it, one JSON document a line.
#[derive(clap::Parser)]
struct Flags {
    #[command(flatten)]
    config: ConfigDir,
}

#[derive(serde::Deserialize)]
#[serde(deny_unknown_fields)]
struct Wish {
    client: String,
    tgt: Option<Value>,
    tgt_type: Option<String>,
    #[serde(default)]
    calls: Vec<Wanted>,
    timeout: Option<f64>,
    subset: Option<usize>,
    batch: Option<String>,
    batch_wait: Option<f64>,
    #[serde(default)]
    failhard: bool,
    metadata: Option<Value>,
}

#[derive(serde::Deserialize)]
#[serde(deny_unknown_fields)]
struct Wanted {
    fun: String,
    #[serde(default)]
    arg: Vec<Value>,
    #[serde(default)]
    kwarg: Map,
}

pub fn main(invocation: Invocation) -> Exit {
    let (flags, mut text): (Flags, _) = (invocation.parse(&[]), String::new());
    std::io::stdin().take(MAX_REQUEST).read_to_string(&mut text).context("cannot read the request")?;
    let wish: Value = serde_json::from_str(text.trim_start_matches('\u{feff}')).context("the request is not JSON")?;
    let wish: Wish = from_value(&wish).context("the request is wrong")?;
    let config = MasterConfig::load(&flags.config.path())?.config;
    let sock_dir = &config.node.sock_dir;
    crate::block_on(async {
        match wish.client.as_str() {
            "local" | "local_async" => follow(sock_dir, wish.publish(config.timeout)?).await,
            "runner" => run(sock_dir, wish).await,
            "config" => say(config.opts.clone()).map(|()| code::OK),
            other => Err(Failure::usage(format!("`client` is {other}, and not local, local_async, runner or config"))),
        }
    })
}

impl Wish {
    fn publish(self, usual: Duration) -> Result<Publish, Failure> {
        let (kind, tgt) =
            (self.tgt_type.as_deref().unwrap_or("glob"), self.tgt.ok_or(Failure::usage("there is no `tgt`"))?);
        let target =
            Target::of_type(kind, &tgt).ok_or_else(|| Failure::usage(format!("there is no matcher '{kind}'")))?;
        let size = self.batch.as_deref().map(str::parse).transpose().map_err(Failure::usage)?;
        let wait = span("batch_wait", self.batch_wait)?.unwrap_or_default();
        let calls = self.calls.into_iter().map(Wanted::call).collect();
        Ok(Publish {
            wait: self.client == "local",
            subset: self.subset,
            batch: size.map(|size| Batch { size, wait, from: 0, failhard: self.failhard }),
            metadata: self.metadata,
            sudo_user: sudo_user(),
            ..Publish::new(target, calls, span("timeout", self.timeout)?.unwrap_or(usual))
        })
    }
}

impl Wanted {
    /// As in Salt, a text of the form `name=value` is a named argument.
    fn call(self) -> Call {
        let mut call = Call::new(&self.fun);
        for arg in self.arg {
            let named = arg.as_str().map(|word| parse_args("", &[word.into()], &[]).kwargs).unwrap_or_default();
            call.args.extend(named.is_empty().then_some(arg));
            call.kwargs.extend(named);
        }
        call.kwargs.extend(self.kwarg);
        call
    }
}

async fn follow(sock_dir: &Path, publish: Publish) -> Exit {
    let (mut client, mut expected) = (Client::request(sock_dir, &Request::Publish(publish)).await?, Vec::new());
    loop {
        let Reply::Job(progress) = client.next().await? else { return Err(unexpected_reply()) };
        match progress {
            Progress::Expected { ids, .. } => expected.extend(ids),
            Progress::Published(jid) => say(map! { "jid" => &jid, "minions" => expected.iter().collect::<Value>() })?,
            Progress::Wave { jid, ids } => say(map! { "jid" => &jid, "minions" => ids.iter().collect::<Value>() })?,
            Progress::Returns(returns) => returns.iter().try_for_each(|it| {
                say(map! { "id" => &it.id, "outcomes" => it.outcomes.iter().map(shown).collect::<Value>() })
            })?,
            Progress::Missing { ids, why } => {
                ids.iter().try_for_each(|id| say(map! { "id" => id, "missing" => why.to_string() }))?;
            }
            Progress::Dropped(_) | Progress::Output(_) => {}
            Progress::Done => return Ok(code::OK),
        }
    }
}

async fn run(sock_dir: &Path, wish: Wish) -> Exit {
    let Ok([wanted]) = <[Wanted; 1]>::try_from(wish.calls) else {
        return Err(Failure::usage("a runner takes one call"));
    };
    let request = Request::Run { call: wanted.call(), timeout: span("timeout", wish.timeout)?, sudo_user: sudo_user() };
    match Client::request(sock_dir, &request).await?.next().await? {
        Reply::Ran { jid, outcome } => {
            say(map! { "jid" => &jid, "outcomes" => vec![shown(&outcome)] }).map(|()| code::OK)
        }
        _ => Err(unexpected_reply()),
    }
}

fn shown(outcome: &Outcome) -> Map {
    let value = outcome.value.unpack().exposed();
    map! { "ret" => value, "retcode" => outcome.retcode, "success" => !outcome.failed, "out" => outcome.out.clone() }
}

fn span(name: &str, seconds: Option<f64>) -> Result<Option<Duration>, Failure> {
    let read = |seconds: f64| {
        crate::flags::seconds(&seconds.to_string()).map_err(|why| Failure::usage(format!("`{name}`: {why}")))
    };
    seconds.filter(|it| *it != 0.0).map(read).transpose()
}

fn say(document: Map) -> Result<(), Failure> {
    output::print(&Json { escape: sylvite_common::json::Escape::NonAscii, ..Json::default() }.dump(&document.into()))
}
