//! What Salt adds to Jinja: its filters, its formats, and `salt[...]`.

pub mod collections;
pub mod digests;
pub mod formats;
mod in_place;
mod nested;
pub mod network;
pub mod patterns;
pub mod system;
pub mod text;

pub use formats::read;
pub use patterns::Patterns;
use sylvite_common::job::Call;
pub use text::{format_time, normalize_path};

use crate::builtin::Args;
use crate::error::Result;
use crate::eval::Run;
use crate::limits::spend;
use crate::object::Object;

/// As in Salt, these use no shell in a template or a module unless they are told to, since their words are often made of data.
const COMMANDS: [&str; 5] = ["cmd.run", "cmd.run_all", "cmd.run_stdout", "cmd.run_stderr", "cmd.retcode"];
/// How many arguments come before their `python_shell`.
const BEFORE_SHELL: usize = 6;

/// Whether `python_shell` is to be False by default for a function with so many arguments by position.
pub fn takes_no_shell(name: &str, positional: usize) -> bool {
    COMMANDS.contains(&name) && positional <= BEFORE_SHELL
}

/// Calls an execution function.
pub fn call(run: &Run, name: &str, mut args: Args) -> Result<Object> {
    if takes_no_shell(name, args.positional.len()) && args.named("python_shell").is_none_or(Object::is_none) {
        args.named.push(("python_shell".into(), false.into()));
    }
    match in_place::find(name, &args).filter(|_| run.host.has(name)) {
        Some(function) => function.call(run, name.into(), args),
        None => call_host(run, name, &args),
    }
}

fn call_host(run: &Run, name: &str, args: &Args) -> Result<Object> {
    spend(50)?;
    let named = args.named.iter().map(|(name, value)| Ok(((&**name).into(), value.to_value()?)));
    let positional = args.positional.iter().map(Object::to_value).collect::<Result<_>>()?;
    let call = Call { fun: name.to_owned(), args: positional, kwargs: named.collect::<Result<_>>()? };
    Ok(Object::from_value(&run.host.call(&call)?, false))
}
