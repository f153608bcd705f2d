//! Salt's filters that look at the host. Each asks the execution function that does the same.

use super::call;
use crate::builtin::{Args, Builtin, Input, ok};
use crate::error::Result;
use crate::object::Object;

pub const FILTERS: &[Builtin] = &[
    Builtin("which", "", |it| ask(it, "cmd.which")),
    Builtin("get_uid", "", |it| ok(Some(ask(it, "file.user_to_uid")?).filter(|uid| uid.as_int().is_some()))),
    Builtin("file_hashsum", "* **", |it| ask(it, "file.get_hash")),
    Builtin("http_query", "* **", |it| ask(it, "http.query")),
    Builtin("is_empty", "", |it| {
        ok(ask(it, "file.file_exists")?.is_true()?
            && it.run.item(&ask(it, "file.stats")?, &"size".into())?.as_int() == Some(0))
    }),
];

fn ask(it: &Input, function: &str) -> Result<Object> {
    let positional = [&it.this].into_iter().chain(it.rest()).cloned().collect();
    call(it.run, function, Args { positional, ..it.others() })
}
