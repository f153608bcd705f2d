//! Functions that fail on request, for trying out the scripts around them.

use sylvite_common::Value;
use sylvite_common::capability::{Capabilities, Functions};
use sylvite_common::function::{Error, Kwargs, Reply, Rest, Result};
use sylvite_common::job::Call;
use sylvite_macros::function;

/// Returns True, with the given retcode.
#[function("test.retcode", example = "salt '*' test.retcode 3", read_only)]
pub fn retcode(#[default(42)] code: i32) -> Reply {
    Reply::new(true, code)
}

/// Fails as a function does that meets something unforeseen.
#[function("test.exception", example = "salt '*' test.exception 'Out of cheese'", read_only)]
pub fn exception(#[default("Test Exception")] message: Value) -> Result<()> {
    Err(Error::Exception(format!("Exception: {}", message.py_str())))
}

/// Fails as a Salt function does that raises the named exception. Returns False if the name is not an exception's.
#[function(
    "test.raise_exception",
    example = "salt '*' test.raise_exception salt.exceptions.CommandExecutionError oops",
    read_only
)]
pub fn raise_exception(name: String, args: Rest<Value>) -> Result<bool> {
    let message = args.0.iter().map(Value::py_str).collect::<Vec<_>>().join(", ");
    Err(match name.as_str() {
        "salt.exceptions.CommandExecutionError" => Error::Execution(message),
        "salt.exceptions.CommandNotFoundError" => Error::CommandNotFound(message),
        "salt.exceptions.SaltInvocationError" | "salt.exceptions.SaltClientError" => Error::Invocation(message),
        "TypeError" => Error::Arguments(message),
        _ if ["Error", "Exception", "Warning"].iter().any(|kind| name.ends_with(kind)) => {
            Error::Exception(format!("{name}: {message}"))
        }
        _ => return Ok(false),
    })
}

/// Fails unless its argument is true.
#[function("test.assertion", example = "salt '*' test.assertion False", read_only)]
pub fn assertion(assertion: Value) -> Result<()> {
    if assertion.is_truthy() { Ok(()) } else { Err(Error::Exception("AssertionError".into())) }
}

/// Calls a function with the named arguments, and returns None if it fails.
#[function("test.try", example = "salt '*' test.try grains.get key=os")]
pub async fn try_(
    place: &dyn Capabilities,
    functions: &dyn Functions,
    module: String,
    /// Returns the error's text instead of None.
    #[default(false)]
    return_try_exception: bool,
    kwargs: Kwargs,
) -> Reply {
    let called = functions.try_call(place, &Call { kwargs: kwargs.0, ..Call::new(&module) }).await;
    called.unwrap_or_else(|error| Reply::new(return_try_exception.then(|| error.to_string()), 0))
}
