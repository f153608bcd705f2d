//! Functions that change the text of a file.

use sylvite_common::capability::Host;
use sylvite_common::function::{Error, Function, Rest, Result};
use sylvite_common::{Value, functions};
use sylvite_macros::function;

use crate::file::diff;
use crate::file::edit::Words;
use crate::file::edit::block::Block;
use crate::file::edit::comment::Comment;
use crate::file::edit::line::Line;
use crate::file::edit::replace::Replace;
use crate::file::path::FilePath;
use crate::file::spot::{Last, Spot};
use crate::file::text::{Backup, Text, append_lines, put};
use crate::host::blocking;

pub const FUNCTIONS: &[Function] = functions![write, append, prepend, replace, line, blockreplace, comment_line];

/// Replaces a file's content with these lines.
#[function("file.write", example = "salt '*' file.write /etc/motd 'Welcome' 'Be careful'")]
async fn write(
    path: FilePath,
    lines: Rest<Words>,
    /// The lines, for those that would be taken for named arguments.
    args: Option<Vec<Words>>,
) -> Result<String> {
    let (count, text) = joined(lines, args);
    blocking(move || put(&path, &text).map(|()| format!("Wrote {count} lines to \"{path}\""))).await
}

/// Adds lines at the end of a file.
#[function("file.append", example = "salt '*' file.append /etc/motd 'Be careful'")]
async fn append(
    path: FilePath,
    lines: Rest<Words>,
    /// The lines, for those that would be taken for named arguments.
    args: Option<Vec<Words>>,
) -> Result<String> {
    let (count, added) = joined(lines, args);
    blocking(move || {
        append_lines(&Spot::find(&path, Last::Target)?.ok_or_else(|| not_found(&path))?.0, &added)?;
        Ok(format!("Wrote {count} lines to \"{path}\""))
    })
    .await
}

/// Adds lines at the start of a file, and makes it if it is missing.
#[function("file.prepend", example = "salt '*' file.prepend /etc/motd 'Welcome'")]
async fn prepend(
    path: FilePath,
    lines: Rest<Words>,
    /// The lines, for those that would be taken for named arguments.
    args: Option<Vec<Words>>,
) -> Result<String> {
    let (count, added) = joined(lines, args);
    blocking(move || {
        match Text::read(&path)? {
            Some(file) => file.save(&(added + &file.content), &Backup(None))?,
            None => put(&path, &added)?,
        }
        Ok(format!("Prepended {count} lines to \"{path}\""))
    })
    .await
}

fn joined(lines: Rest<Words>, args: Option<Vec<Words>>) -> (usize, String) {
    let lines = args.unwrap_or(lines.0);
    (lines.len(), lines.into_iter().map(|line| line.0 + "\n").collect())
}

fn found(path: &FilePath) -> Result<Text> {
    Text::read(path)?.ok_or_else(|| not_found(path))
}

fn not_found(path: &FilePath) -> Error {
    Error::Invocation(format!("File not found: {path}"))
}

/// Returns the diff, or only whether there is one.
fn finish(file: &Text, new: &str, backup: &Backup, is_dry: bool, shows: bool) -> Result<Value> {
    if !is_dry {
        file.save(new, backup)?;
    }
    Ok(if shows { file.diff(new).into() } else { (new != file.content).into() })
}

/// Replaces what a regular expression matches in a file, and returns the diff.
#[function(
    "file.replace",
    example = "salt '*' file.replace /etc/default/grub pattern='^GRUB_TIMEOUT=.*' repl='GRUB_TIMEOUT=1'"
)]
async fn replace(
    path: FilePath,
    #[flatten(
        pattern,
        repl,
        count,
        flags,
        _bufsize,
        append_if_not_found,
        prepend_if_not_found,
        not_found_content,
        backup
    )]
    replace: Replace,
    /// Changes nothing.
    #[default(false)]
    dry_run: bool,
    /// Only returns whether the pattern matches.
    #[default(false)]
    search_only: bool,
) -> Result<Value> {
    blocking(move || {
        if replace.ignore_if_missing && !path.exists() {
            return Ok(false.into());
        }
        let file = found(&path)?;
        if search_only {
            return Ok(replace.pattern()?.is_in(&file.content)?.into());
        }
        finish(&file, &replace.edit(&file.content)?, &replace.backup, dry_run, replace.show_changes)
    })
    .await
}

/// Inserts, replaces or deletes one line of a file. Returns the diff, or False if nothing changed.
#[function("file.line", example = "salt '*' file.line /etc/hosts '10.0.0.7 db' match='db$' mode=replace")]
async fn line(
    host: &dyn Host,
    path: FilePath,
    #[flatten(content, r#match, mode, location, before, after, show_changes, backup, quiet, indent)] line: Line,
) -> Result<Value> {
    let is_dry = host.opts().get("test").is_some_and(Value::is_truthy);
    blocking(move || {
        if line.quiet && !path.is_file() {
            return Ok(false.into());
        }
        let file = found(&path)?;
        let new = line.edit(&file.content)?;
        finish(&file, &new, &line.backup(), is_dry, line.show_changes && new != file.content)
    })
    .await
}

/// Replaces what lies between two marker lines of a file, and returns the diff.
#[function(
    "file.blockreplace",
    example = "salt '*' file.blockreplace /etc/hosts '# from' '# to' '10.0.0.7 db' append_newline=True"
)]
async fn blockreplace(
    path: FilePath,
    #[flatten(marker_start, marker_end, content, append_if_not_found, prepend_if_not_found, backup)] block: Block,
    /// Changes nothing.
    #[default(false)]
    dry_run: bool,
    /// Adds a newline to the content. None adds one if it lacks one.
    #[named]
    #[default(false)]
    append_newline: Option<bool>,
) -> Result<Value> {
    blocking(move || {
        let file = found(&path)?;
        let new = block.edit(&file.content, block.content.as_ref().map_or("", |it| &it.0), append_newline)?;
        finish(&file, &new, &block.backup, dry_run, block.show_changes)
    })
    .await
}

/// Comments the matching lines of a file out, or in again. Returns a diff of those lines, or False if none match.
#[function("file.comment_line", example = "salt '*' file.comment_line /etc/fstab '^/swapfile'")]
async fn comment_line(
    path: FilePath,
    #[flatten(regex, char)] comment: Comment,
    /// False takes the mark away.
    #[default(true)]
    cmnt: bool,
) -> Result<Value> {
    blocking(move || {
        let file = found(&path)?;
        let changes = comment.changes(&file.content, cmnt)?;
        let (old, new): (Vec<&str>, Vec<&str>) = changes.iter().filter_map(|it| Some((it.0, it.1.as_deref()?))).unzip();
        file.save(&comment.edit(&file.content, cmnt)?, &comment.backup)?;
        Ok(if old.is_empty() { false.into() } else { diff::of_lines(&old, &new).concat().into() })
    })
    .await
}
