//! `test.*`: functions for trying out a fleet.

mod arguments;
mod failures;
mod load;
mod minion;

use sylvite_common::function::Function;
use sylvite_common::functions;
use sylvite_macros::function;

pub const PING: &[Function] = functions![ping];

pub const FUNCTIONS: &[Function] = functions![
    true_,
    false_,
    arguments::echo,
    arguments::outputter,
    arguments::arg,
    arguments::arg_clean,
    arguments::arg_repr,
    arguments::arg_type,
    arguments::kwarg,
    failures::retcode,
    failures::exception,
    failures::raise_exception,
    failures::assertion,
    failures::try_,
    load::sleep,
    load::rand_sleep,
    load::fib,
    load::collatz,
    load::random_hash,
    minion::version,
    minion::versions_information,
    minion::versions_report,
    minion::conf_test,
    minion::get_opts,
    minion::cross_test,
];

/// Returns True, which shows that the minion answers.
#[function("test.ping", example = "salt '*' test.ping", read_only)]
fn ping() -> bool {
    true
}

/// Returns True.
#[function("test.true", example = "salt '*' test.true", read_only)]
fn true_() -> bool {
    true
}

/// Returns False.
#[function("test.false", example = "salt '*' test.false", read_only)]
fn false_() -> bool {
    false
}
