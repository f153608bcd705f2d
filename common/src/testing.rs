//! What the tests of several crates share. Those of `docs/limits.md` state each figure as that page does, and not
//! by its constant.

use std::fmt::Display;
use std::path::Path;

use crate::capability::{BoxFuture, Capabilities, Command, End, Finished, GrainsEdit, Host, ThisJob};
use crate::function;
use crate::{Map, Value};

/// A place that offers nothing.
pub struct Nowhere;

impl Capabilities for Nowhere {}

/// A host on which nothing runs, and every command is said to take so many seconds.
pub struct Slow(pub usize, pub Map);

impl Capabilities for Slow {
    fn host(&self) -> Option<&dyn Host> {
        Some(self)
    }
}

impl Host for Slow {
    fn opts(&self) -> &Map {
        &self.1
    }

    fn cache_dir(&self) -> &Path {
        Path::new("unused")
    }

    fn run<'a>(&'a self, command: Command, _: Option<&'a dyn ThisJob>) -> BoxFuture<'a, function::Result<Finished>> {
        let end = if command.timeout.is_some_and(|it| it.as_secs_f64() < self.0 as f64) {
            End::TimedOut
        } else {
            End::Exited(0)
        };
        Box::pin(async move { Ok(Finished { pid: 0, end, stdout: Vec::new(), stderr: Vec::new() }) })
    }

    fn edit_grains_file(&self, _: GrainsEdit) -> BoxFuture<'_, function::Result<Value>> {
        Box::pin(async { Err("it has no grains".into()) })
    }
}

/// `attempt` must succeed at the limit, and fail one beyond it with an error that holds `why`.
#[track_caller]
pub fn at_limit<T, E: Display>(limit: usize, why: &str, mut attempt: impl FnMut(usize) -> Result<T, E>) {
    judge(limit, why, attempt(limit).err(), attempt(limit + 1).err());
}

/// As [`at_limit`].
pub async fn at_limit_async<T, E: Display>(
    limit: usize,
    why: &str,
    mut attempt: impl AsyncFnMut(usize) -> Result<T, E>,
) {
    judge(limit, why, attempt(limit).await.err(), attempt(limit + 1).await.err());
}

/// For a limit beyond which nothing fails: `holds` must be true at the limit, and false one beyond it.
#[track_caller]
pub fn up_to(limit: usize, mut holds: impl FnMut(usize) -> bool) {
    assert_eq!([holds(limit), holds(limit + 1)], [true, false], "at {limit}, and one beyond");
}

/// For a limit on a count. It makes attempts until there have been `n` in all, and gives the result of the last.
pub fn nth<T>(mut attempt: impl FnMut() -> T) -> impl FnMut(usize) -> T {
    let mut made = 0;
    move |n| {
        (std::mem::replace(&mut made, n) + 1..n).for_each(|_| _ = attempt());
        attempt()
    }
}

#[track_caller]
fn judge(limit: usize, why: &str, at: Option<impl Display>, beyond: Option<impl Display>) {
    let (at, beyond) = (at.map(|it| it.to_string()), beyond.map(|it| it.to_string()));
    assert!(at.is_none(), "{limit} is refused: {:.500}", at.unwrap_or_default());
    let beyond = beyond.unwrap_or_else(|| "no error".into());
    assert!(beyond.contains(why), "one more than {limit} gives {beyond:.500}, and not {why:?}");
}
