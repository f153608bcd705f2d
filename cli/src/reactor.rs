//! `sylvite reactor test`: what an event would set off.

use sylvite_common::config::MasterConfig;
use sylvite_common::function::parse_args;
use sylvite_common::job::Call;
use sylvite_common::{Value, yaml};

use crate::failure::{Exit, Failure, code};
use crate::flags::{ConfigDir, Invocation};
use crate::output::{OutputFlags, Printer};

/// Shows what the running master's reactor would do for an event. No job is sent.
#[derive(clap::Parser)]
#[command(override_usage = "sylvite reactor test [OPTIONS] TAG [NAME=VALUE]...")]
struct Flags {
    #[arg(hide = true, value_parser = ["test"])]
    command: String,
    /// The event's tag
    tag: String,
    /// The event's data, such as id=web1 data='{version: 2}'
    #[arg(value_name = "NAME=VALUE")]
    fields: Vec<String>,
    /// A file of YAML or JSON with the event's data, which the fields go over
    #[arg(long, value_name = "FILE")]
    data: Option<std::path::PathBuf>,
    #[command(flatten)]
    config: ConfigDir,
    #[command(flatten)]
    output: OutputFlags,
}

pub fn main(invocation: Invocation) -> Exit {
    let flags: Flags = invocation.parse(&[]);
    let node = MasterConfig::load(&flags.config.path())?.config.node;
    let mut printer = Printer::open(&flags.output, &node)?;
    let Call { args, kwargs, .. } = parse_args("", &flags.fields, &[]);
    if let Some(word) = args.first() {
        return Err(Failure::usage(format!("expected NAME=VALUE, found {}", word.py_repr())));
    }
    let file = flags.data.as_deref().map(read).transpose()?;
    let mut data =
        file.map_or(Some(Default::default()), Value::into_map).ok_or(Failure::new("--data must hold a map"))?;
    data.extend(kwargs);
    let call = Call { args: vec![flags.tag.clone().into(), data.into()], ..Call::new("reactor.test") };
    crate::block_on(async {
        let outcome = crate::run::run(&crate::login::Line::own(&node.sock_dir), call, None).await?;
        match outcome.value.unpack() {
            shown if shown.is_truthy() => printer.data(&shown, None, false),
            _ => return Err(Failure::new(format!("no pattern of the `reactor` option matches {}", flags.tag))),
        }
        printer.flush().map(|()| code::of(outcome.retcode))
    })
}

/// YAML does not join the halves of a character that JSON has escaped in two.
fn read(path: &std::path::Path) -> Result<Value, Failure> {
    let json = sylvite_common::files::read_text(path).ok().and_then(|text| serde_json::from_str(&text).ok());
    json.map_or_else(|| yaml::read_file(path).map_err(|error| Failure::new(error.to_string())), Ok)
}
