//! `test.*`: functions for trying out a fleet.

use sylvite_common::function::Function;
use sylvite_common::{Value, functions};
use sylvite_macros::function;

pub const FUNCTIONS: &[Function] = functions![ping, echo];

/// Returns True, which shows that the minion answers.
#[function("test.ping", example = "salt '*' test.ping", read_only)]
fn ping() -> bool {
    true
}

/// Returns its argument.
#[function("test.echo", example = "salt '*' test.echo 'hello there'", read_only)]
fn echo(text: Value) -> Value {
    text
}
