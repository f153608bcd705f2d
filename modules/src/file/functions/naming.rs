//! Functions on the text of paths, as in Python's `os.path`.

use sylvite_common::function::{Function, Rest};
use sylvite_common::functions;
use sylvite_macros::function;

pub const FUNCTIONS: &[Function] = functions![basename, dirname, join, normpath];

/// Returns what follows the last slash of a path.
#[function("file.basename", example = "salt '*' file.basename /etc/hosts", read_only)]
fn basename(path: String) -> String {
    path.rsplit('/').next().unwrap_or_default().to_owned()
}

/// Returns what comes before the last slash of a path.
#[function("file.dirname", example = "salt '*' file.dirname /etc/hosts", read_only)]
fn dirname(path: String) -> String {
    let head = &path[..path.rfind('/').map_or(0, |at| at + 1)];
    Some(head.trim_end_matches('/')).filter(|it| !it.is_empty()).unwrap_or(head).to_owned()
}

/// Joins paths. An absolute one starts afresh.
#[function("file.join", example = "salt '*' file.join /etc ssh sshd_config", read_only)]
fn join(args: Rest<String>) -> String {
    args.0.iter().collect::<std::path::PathBuf>().to_string_lossy().into()
}

/// Returns a path without doubled slashes, `.` and `..`. It does not look at the disk.
#[function("file.normpath", example = "salt '*' file.normpath /etc/ssh/../hosts", read_only)]
fn normpath(path: String) -> String {
    crate::file::path::normal(&path)
}
