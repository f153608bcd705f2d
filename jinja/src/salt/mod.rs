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

/// Calls an execution function.
pub fn call(run: &Run, name: &str, args: Args) -> Result<Object> {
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
