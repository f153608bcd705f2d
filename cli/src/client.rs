//! `sylvite client`: the master for programs. The Python package is made of it.

use std::io::Read;
use std::path::Path;

use sylvite_api::wish::{Usual, Wanted, Wish, span};
use sylvite_common::config::MasterConfig;
use sylvite_common::job::Outcome;
use sylvite_common::json::Json;
use sylvite_common::value::from_value;
use sylvite_common::{Map, Value, map};
use sylvite_transport::local::{Client, Progress, Publish, Reply, Request};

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

pub fn main(invocation: Invocation) -> Exit {
    let (flags, mut text): (Flags, _) = (invocation.parse(&[]), String::new());
    let len = std::io::stdin().take(MAX_REQUEST + 1).read_to_string(&mut text).context("cannot read the request")?;
    if len as u64 > MAX_REQUEST {
        return Err(Failure::new(format!("the request is larger than {} MiB", MAX_REQUEST >> 20)));
    }
    let wish: Value = serde_json::from_str(text.trim_start_matches('\u{feff}')).context("the request is not JSON")?;
    let wish: Wish = from_value(&wish).context("the request is wrong")?;
    let config = MasterConfig::load(&flags.config.path())?.config;
    let sock_dir = &config.node.sock_dir;
    crate::block_on(async {
        match wish.client.as_str() {
            "local" | "local_async" => {
                let publish = wish.publish(Usual::of(&config)).map_err(Failure::usage)?;
                follow(sock_dir, Publish { sudo_user: sudo_user(), ..publish }).await
            }
            "runner" => run(sock_dir, wish).await,
            "config" => say(config.opts.clone()).map(|()| code::OK),
            other => Err(Failure::usage(format!("`client` is {other}, and not local, local_async, runner or config"))),
        }
    })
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
    let timeout = span("timeout", wish.timeout).map_err(Failure::usage)?;
    let request = Request::Run { call: wanted.call(), timeout, sudo_user: sudo_user() };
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

fn say(document: Map) -> Result<(), Failure> {
    output::print(&Json { escape: sylvite_common::json::Escape::NonAscii, ..Json::default() }.dump(&document.into()))
}
