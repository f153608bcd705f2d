//! Functions that only look at files.

use std::fs::Metadata;
use std::os::unix::fs::{FileTypeExt, MetadataExt};

use sylvite_common::function::{Error, Function, Result};
use sylvite_common::{Map, Value, functions, map};
use sylvite_files::digest;
use sylvite_macros::function;

use crate::file::accounts::{Kind, Who};
use crate::file::checksum::Checksum;
use crate::file::edit::Words;
use crate::file::path::FilePath;
use crate::file::pattern::{Flags, Pattern};
use crate::file::perms::Mode;
use crate::file::spot::{Failing, Last, Spot};
use crate::file::text::{self, Text};
use crate::host::blocking;

pub const FUNCTIONS: &[Function] = functions![
    file_exists,
    directory_exists,
    is_link,
    readlink,
    readdir,
    read,
    stats,
    get_mode,
    get_user,
    get_group,
    get_uid,
    get_gid,
    get_hash,
    check_hash,
    search,
    contains,
    contains_regex
];

/// Returns whether there is an ordinary file, or a link to one.
#[function("file.file_exists", example = "salt '*' file.file_exists /etc/hosts", read_only)]
async fn file_exists(path: FilePath) -> Result<bool> {
    blocking(move || Ok(path.is_file())).await
}

/// Returns whether there is a folder, or a link to one.
#[function("file.directory_exists", example = "salt '*' file.directory_exists /etc", read_only)]
async fn directory_exists(path: FilePath) -> Result<bool> {
    blocking(move || Ok(path.is_dir())).await
}

/// Returns whether there is a symbolic link.
#[function("file.is_link", example = "salt '*' file.is_link /etc/localtime", read_only)]
async fn is_link(path: FilePath) -> Result<bool> {
    blocking(move || Ok(path.is_symlink())).await
}

/// Returns what a symbolic link points to.
#[function("file.readlink", example = "salt '*' file.readlink /etc/localtime", read_only)]
async fn readlink(
    path: FilePath,
    /// Follows every link on the way, and returns an absolute path.
    #[default(false)]
    canonicalize: bool,
) -> Result<String> {
    blocking(move || {
        let path = path.absolute()?;
        let target =
            path.read_link().map_err(|_| Error::Invocation(format!("A valid link was not specified: {path}")))?;
        Ok(if canonicalize { real(&FilePath::of(&path.folder().join(target))) } else { FilePath::of(&target).0 })
    })
    .await
}

fn real(path: &FilePath) -> String {
    path.canonicalize().map_or_else(|_| crate::file::path::normal(&path.0), |real| FilePath::of(&real).0)
}

/// Returns the names in a folder, after `.` and `..`.
#[function("file.readdir", example = "salt '*' file.readdir /etc/cron.d", read_only)]
async fn readdir(path: FilePath) -> Result<Vec<String>> {
    blocking(move || {
        if !path.is_absolute() || !path.is_dir() {
            return Err(Error::Invocation(format!("A valid directory was not specified: {path}")));
        }
        let children = Spot::at(&path, Last::Target)?.children()?;
        let names = children.iter().map(|child| child.name.to_string_lossy().into());
        Ok([".".into(), "..".into()].into_iter().chain(names).collect())
    })
    .await
}

/// Returns the content of a file of up to 64 MiB.
#[function("file.read", example = "salt '*' file.read /etc/hostname", read_only)]
async fn read(
    path: FilePath,
    /// Returns bytes, and not text.
    #[default(false)]
    binary: bool,
) -> Result<Value> {
    blocking(move || match text::read(&Spot::at(&path, Last::Target)?)? {
        bytes if binary => Ok(Value::Bytes(bytes)),
        bytes => Ok(String::from_utf8(bytes).map_err(|_| format!("{path} is not UTF-8; try binary=True"))?.into()),
    })
    .await
}

/// Returns a file's type, owner, mode, size and times.
#[function("file.stats", example = "salt '*' file.stats /etc/hosts", read_only)]
async fn stats(
    path: FilePath,
    /// Adds the file's hash of this kind, as `sum`.
    hash_type: Option<String>,
    #[default(true)] follow_symlinks: bool,
) -> Result<Map> {
    let it = metadata(path.clone(), follow_symlinks).await?;
    let seconds = |whole: i64, nanos: i64| whole as f64 + nanos as f64 * 1e-9;
    blocking(move || {
        let mut stats = map! {
            "inode" => it.ino(), "uid" => it.uid(), "gid" => it.gid(),
            "group" => &Who::of(Kind::Group, it.gid()), "user" => &Who::of(Kind::User, it.uid()),
            "atime" => seconds(it.atime(), it.atime_nsec()),
            "mtime" => seconds(it.mtime(), it.mtime_nsec()),
            "ctime" => seconds(it.ctime(), it.ctime_nsec()),
            "size" => it.size(), "mode" => Mode::of(&it),
        };
        stats.extend(hash_type.map(|form| hash(&path, &form)).transpose()?.map(|sum| ("sum".into(), sum.into())));
        stats.extend(map! { "type" => kind_of(&it), "target" => real(&path) });
        Ok(stats)
    })
    .await
}

/// A link that leads nowhere stands for itself.
async fn metadata(path: FilePath, follows: bool) -> Result<Metadata> {
    blocking(move || {
        let found = follows.then(|| path.metadata().ok()).flatten().or_else(|| path.symlink_metadata().ok());
        found.ok_or_else(|| format!("Path not found: {path}").into())
    })
    .await
}

fn kind_of(metadata: &Metadata) -> &'static str {
    match metadata.file_type() {
        kind if kind.is_dir() => "dir",
        kind if kind.is_symlink() => "link",
        kind if kind.is_char_device() => "char",
        kind if kind.is_block_device() => "block",
        kind if kind.is_fifo() => "pipe",
        kind if kind.is_socket() => "socket",
        _ => "file",
    }
}

/// Returns a file's mode, as four octal digits.
#[function("file.get_mode", example = "salt '*' file.get_mode /etc/shadow", read_only)]
pub(super) async fn get_mode(path: FilePath, #[default(true)] follow_symlinks: bool) -> Result<Value> {
    Ok(Mode::of(&metadata(path, follow_symlinks).await?).into())
}

/// Returns the name of a file's owner, or the uid if it has none.
#[function("file.get_user", example = "salt '*' file.get_user /etc/shadow", read_only)]
async fn get_user(path: FilePath, #[default(true)] follow_symlinks: bool) -> Result<Value> {
    let uid = get_uid(path, follow_symlinks).await?;
    blocking(move || Ok(Value::from(&Who::of(Kind::User, uid)))).await
}

/// Returns the name of a file's group, or the gid if it has none.
#[function("file.get_group", example = "salt '*' file.get_group /etc/shadow", read_only)]
async fn get_group(path: FilePath, #[default(true)] follow_symlinks: bool) -> Result<Value> {
    let gid = get_gid(path, follow_symlinks).await?;
    blocking(move || Ok(Value::from(&Who::of(Kind::Group, gid)))).await
}

/// Returns the uid of a file's owner.
#[function("file.get_uid", example = "salt '*' file.get_uid /etc/shadow", read_only)]
async fn get_uid(path: FilePath, #[default(true)] follow_symlinks: bool) -> Result<u32> {
    Ok(metadata(path, follow_symlinks).await?.uid())
}

/// Returns the gid of a file's group.
#[function("file.get_gid", example = "salt '*' file.get_gid /etc/shadow", read_only)]
async fn get_gid(path: FilePath, #[default(true)] follow_symlinks: bool) -> Result<u32> {
    Ok(metadata(path, follow_symlinks).await?.gid())
}

/// Returns a file's hash, in hex.
#[function("file.get_hash", example = "salt '*' file.get_hash /etc/hosts sha512", read_only)]
async fn get_hash(
    path: FilePath,
    /// md5, sha1, sha224, sha256, sha384 or sha512.
    #[default("sha256")]
    form: String,
    /// Changes no result.
    #[default(65536)]
    _chunk_size: usize,
) -> Result<String> {
    blocking(move || hash(&path, &form)).await
}

/// Returns whether a file has a hash, which is given as `HEX`, `KIND=HEX` or `KIND:HEX`.
#[function(
    "file.check_hash",
    example = "salt '*' file.check_hash /etc/motd md5=d41d8cd98f00b204e9800998ecf8427e",
    read_only
)]
async fn check_hash(path: FilePath, file_hash: String) -> Result<bool> {
    let wanted = Checksum::parse(&file_hash.replacen(':', "=", 1))?;
    blocking(move || Ok(wanted.is_of(Spot::at(&path, Last::Target)?.open()?))).await
}

fn hash(path: &FilePath, form: &str) -> Result<String> {
    let kind = form.parse().map_err(|_| Error::Invocation(format!("Invalid hash type: {form}")))?;
    Ok(digest(kind, Spot::at(path, Last::Target)?.open()?).or_cannot("read", path)?.hex().into())
}

/// Returns whether a regular expression matches anywhere in a file.
#[function("file.search", example = "salt '*' file.search /etc/fstab '^UUID='", read_only)]
async fn search(
    path: FilePath,
    pattern: String,
    /// Names such as MULTILINE and IGNORECASE, or the sum of their values.
    #[default(8)]
    flags: Flags,
    /// Changes no result: the file is always searched as a whole.
    #[default(1)]
    _bufsize: Value,
    /// Returns False for a missing file.
    #[default(false)]
    ignore_if_missing: bool,
    /// Adds MULTILINE to the flags.
    #[default(false)]
    multiline: bool,
) -> Result<bool> {
    let flags = flags.and(if multiline { Flags::MULTILINE } else { Flags::NONE }).and(Flags::ASCII);
    blocking(move || match Text::read(&path)? {
        Some(text) => Pattern::new(&pattern, flags)?.is_in(&text.content),
        None if ignore_if_missing => Ok(false),
        None => Err(Error::Invocation(format!("File not found: {path}"))),
    })
    .await
}

/// Returns whether a file holds a text, less the white space around that text.
#[function("file.contains", example = "salt '*' file.contains /etc/hosts localhost", read_only)]
async fn contains(path: FilePath, text: Words) -> Result<bool> {
    blocking(move || Ok(Text::read(&path)?.is_some_and(|file| file.content.contains(text.0.trim())))).await
}

/// Returns whether a regular expression matches any one line of a file.
#[function("file.contains_regex", example = "salt '*' file.contains_regex /etc/hosts '^127'", read_only)]
async fn contains_regex(
    path: FilePath,
    regex: String,
    /// Characters to pass over at the start of each line.
    #[default("")]
    lchar: String,
) -> Result<bool> {
    blocking(move || {
        let (pattern, content) = (Pattern::new(&regex, Flags::NONE)?, Text::read(&path)?.map(|it| it.content));
        let mut lines = text::lines(content.as_deref().unwrap_or_default());
        lines.try_fold(false, |found, line| {
            Ok(found || pattern.is_in(line.trim_start_matches(|it| lchar.contains(it)))?)
        })
    })
    .await
}
