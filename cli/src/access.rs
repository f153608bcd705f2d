//! `sylvite access`: the `access.*` runners, for people.

use sylvite_common::config::MasterConfig;
use sylvite_common::function::parse_args;
use sylvite_common::job::Call;
use sylvite_common::{Map, Value, map};
use sylvite_transport::local::{Denial, LocalError, Request};

use crate::failure::{Exit, Failure, code};
use crate::flags::{ConfigDir, Invocation};
use crate::login::Line;
use crate::output::text::clean;
use crate::output::{OutputFlags, Printer, note};

/// Explains who may run what, and lists or revokes tokens.
#[derive(clap::Parser)]
enum Flags {
    /// Say which rule allows or refuses a call. Nothing is run, and a refusal exits 1.
    Explain(Question),
    /// List the tokens that are still good
    Tokens {
        /// Only this user's
        user: Option<String>,
        #[command(flatten)]
        common: Common,
    },
    /// Revoke every token of a user, or one token
    Revoke {
        #[arg(required_unless_present = "id")]
        user: Option<String>,
        /// The id that `tokens` lists
        #[arg(long, conflicts_with = "user")]
        id: Option<String>,
        #[command(flatten)]
        common: Common,
    },
    /// Revoke your own token, and remove its file
    Logout(Common),
}

#[derive(clap::Args)]
#[command(override_usage = "sylvite access explain [OPTIONS] USER TARGET FUNCTION [ARGUMENTS]...\n       \
    sylvite access explain [OPTIONS] USER --runner|--wheel FUNCTION [ARGUMENTS]...")]
struct Question {
    #[arg(hide = true, required = true)]
    user: String,
    #[arg(hide = true, required = true)]
    words: Vec<String>,
    /// The backend that the user logs in by [default: none, for an account under `publisher_acl`]
    #[arg(short = 'a', long = "auth", visible_alias = "eauth", value_name = "BACKEND")]
    eauth: Option<String>,
    /// A group of the user; it may be repeated [default: those of the user's newest token]
    #[arg(short, long, requires = "eauth")]
    group: Vec<String>,
    /// The kind of the target, such as list, grain or compound
    #[arg(long, value_name = "KIND", default_value = "glob", group = "place")]
    tgt_type: String,
    /// The function is a runner
    #[arg(long, group = "place")]
    runner: bool,
    /// The function is a wheel function
    #[arg(long, group = "place")]
    wheel: bool,
    #[command(flatten)]
    common: Common,
}

#[derive(clap::Args)]
struct Common {
    #[command(flatten)]
    config: ConfigDir,
    #[command(flatten)]
    output: OutputFlags,
}

pub fn main(invocation: Invocation) -> Exit {
    match invocation.parse(&[]) {
        Flags::Explain(question) => ask("access.explain", question.arguments()?, &question.common),
        Flags::Tokens { user, common } => ask("access.tokens", map! { "user" => user }, &common),
        Flags::Revoke { user, id, common } => ask("access.revoke", map! { "user" => user, "id" => id }, &common),
        Flags::Logout(common) => crate::block_on(log_out(MasterConfig::load(&common.config.path())?.config)),
    }
}

impl Question {
    fn arguments(&self) -> Result<Map, Failure> {
        let client = [(self.runner, "runner"), (self.wheel, "wheel")].iter().find(|it| it.0).map_or("local", |it| it.1);
        let (tgt, words) = self.words.split_at(usize::from(client == "local"));
        let (fun, words) = words.split_first().ok_or_else(|| Failure::usage("name a user, a target and a function"))?;
        if fun.contains(',') {
            return Err(Failure::usage("name one function at a time; in a job of several, each has to pass"));
        }
        let Call { fun, args, kwargs } = parse_args(fun, words, &[]);
        Ok(map! {
            "user" => &self.user,
            "fun" => fun,
            "eauth" => self.eauth.clone(),
            "groups" => (!self.group.is_empty()).then(|| self.group.clone()),
            "client" => client,
            "tgt" => tgt.first(),
            "tgt_type" => &self.tgt_type,
            "arg" => args,
            "kwarg" => kwargs,
        })
    }
}

fn ask(fun: &str, kwargs: Map, common: &Common) -> Exit {
    let node = MasterConfig::load(&common.config.path())?.config.node;
    let mut printer = Printer::open(&common.output, &node)?;
    crate::block_on(async {
        let outcome = crate::run::run(&Line::own(&node.sock_dir), Call { kwargs, ..Call::new(fun) }, None).await?;
        match outcome.value.unpack() {
            Value::Str(why) => return Err(Failure::new(why.strip_prefix("ERROR: ").unwrap_or(&why))),
            verdict @ Value::Map(_) if !common.output.names_outputter() => show_verdict(&verdict, &mut printer),
            value => printer.data(&value, None, false),
        }
        printer.flush().map(|()| code::of(outcome.retcode))
    })
}

fn show_verdict(verdict: &Value, printer: &mut Printer) {
    let texts = |key| {
        verdict.get(key).and_then(Value::as_list).unwrap_or_default().iter().map(|it| clean(&it.py_str()).into_owned())
    };
    printer.data_line(if verdict.get("allowed").is_some_and(Value::is_truthy) { "Allowed" } else { "Refused" });
    texts("reasons").for_each(|reason| printer.data_line(&format!("  {reason}")));
    if texts("groups").next().is_some() {
        printer.data_line(&format!("  with the groups {}", texts("groups").collect::<Vec<_>>().join(", ")));
    }
    if verdict.get("minions").is_some() {
        printer
            .data_line(&format!("  the job would be held to the minions that match now: {}", texts("minions").count()));
    }
}

async fn log_out(config: MasterConfig) -> Exit {
    let line =
        Line::by_token(&config)?.ok_or_else(|| Failure::new("there is no token file, so nobody is logged in"))?;
    match line.ask(&Request::Logout).await {
        Ok(_) => note("The token is revoked."),
        Err(LocalError::NotAllowed(Denial::Unknown(_))) => note("The token was no longer good."),
        Err(error) => return Err(error.into()),
    }
    line.token_file().map(std::fs::remove_file).transpose()?;
    Ok(code::OK)
}
