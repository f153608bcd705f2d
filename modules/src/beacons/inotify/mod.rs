//! The `inotify` beacon, and the watching of files for the others.

mod watcher;

use std::path::{Path, PathBuf};

use rustix::fs::inotify::WatchFlags;
use serde::Deserialize;
use sylvite_common::beacon::{Config, Found, Pace, Sensor};
use sylvite_common::capability::{BoxFuture, Capabilities};
use sylvite_common::function::Result;
use sylvite_common::glob::Glob;
use sylvite_common::{Value, map};
pub use watcher::{Rule, Watcher};

use super::Named;
use crate::file::pattern::{Flags, Pattern};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Options {
    files: Named<Option<Wish>>,
    #[serde(default)]
    coalesce: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Wish {
    mask: Option<Vec<Mask>>,
    recurse: bool,
    auto_add: bool,
    exclude: Vec<Value>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
#[repr(u32)]
enum Mask {
    Access = nix::libc::IN_ACCESS,
    Attrib = nix::libc::IN_ATTRIB,
    CloseNowrite = nix::libc::IN_CLOSE_NOWRITE,
    CloseWrite = nix::libc::IN_CLOSE_WRITE,
    Create = nix::libc::IN_CREATE,
    Delete = nix::libc::IN_DELETE,
    DeleteSelf = nix::libc::IN_DELETE_SELF,
    ExclUnlink = nix::libc::IN_EXCL_UNLINK,
    Ignored = nix::libc::IN_IGNORED,
    Modify = nix::libc::IN_MODIFY,
    MovedFrom = nix::libc::IN_MOVED_FROM,
    MovedTo = nix::libc::IN_MOVED_TO,
    MoveSelf = nix::libc::IN_MOVE_SELF,
    Oneshot = nix::libc::IN_ONESHOT,
    Onlydir = nix::libc::IN_ONLYDIR,
    Open = nix::libc::IN_OPEN,
    Unmount = nix::libc::IN_UNMOUNT,
}

pub enum Exclusion {
    Start(String),
    Glob(Glob),
    Regex(Box<Pattern>),
}

struct Inotify {
    watcher: Watcher,
    coalesces: bool,
}

pub fn make(config: &mut Config) -> Result<Box<dyn Sensor>> {
    let Options { files, coalesce } = config.read()?;
    let rule = |(path, wish): (String, Option<Wish>)| {
        wish.unwrap_or_default().rule(&path).map_err(|why| format!("files.{path}: {why}"))
    };
    let rules = files.into_iter().map(rule).collect::<Result<_, _>>()?;
    Ok(Box::new(Inotify { watcher: Watcher::new(rules), coalesces: coalesce }))
}

impl Wish {
    fn rule(self, path: &str) -> Result<Rule> {
        let masks = self.mask.unwrap_or(vec![Mask::Create, Mask::Delete, Mask::Modify]);
        let mask = WatchFlags::from_bits_retain(masks.into_iter().fold(0, |all, it| all | it as u32));
        if mask.contains(WatchFlags::ONESHOT) {
            return Err("the mask `oneshot` is not supported; `run_once` ends a beacon after its first events".into());
        }
        let exclude = self.exclude.iter().map(Exclusion::new).collect::<Result<_>>()?;
        Ok(Rule { recurse: self.recurse, auto_add: self.auto_add, exclude, ..Rule::new(absolute(path)?, mask) })
    }
}

/// Without a closing or a doubled slash.
pub fn absolute(path: &str) -> Result<PathBuf> {
    Ok(Some(Path::new(path)).filter(|it| it.is_absolute()).ok_or("the path must be absolute")?.components().collect())
}

impl Exclusion {
    fn new(written: &Value) -> Result<Self> {
        let (text, is_regex) = match written.as_map().and_then(|it| it.first()) {
            Some((text, how)) => (text.as_str(), how.get("regex").is_some_and(Value::is_truthy)),
            None => (written.as_str(), false),
        };
        Ok(match text.ok_or("each of `exclude` must be a path, a glob or `{PATTERN: {regex: True}}`")? {
            text if is_regex => Self::Regex(Pattern::new(text, Flags::NONE)?.into()),
            text if text.contains('*') => Self::Glob(Glob::new(text)),
            text => Self::Start(text.into()),
        })
    }

    fn covers(&self, path: &str) -> bool {
        match self {
            Self::Start(start) => path.starts_with(start),
            Self::Glob(glob) => glob.matches(path),
            Self::Regex(pattern) => pattern.is_in(path).unwrap_or(false),
        }
    }
}

impl Sensor for Inotify {
    fn pace(&self) -> Pace {
        if self.coalesces { Pace::Coalesced } else { Pace::Told }
    }

    fn look<'a>(&'a mut self, _: &'a dyn Capabilities, found: &'a mut Found) -> BoxFuture<'a, Result<()>> {
        Box::pin(async {
            let text = |path: &Path| path.to_string_lossy().into_owned();
            for it in self.watcher.changes(&mut found.problems).await? {
                found.events.push(map! { "tag" => text(&it.watched), "path" => text(&it.path), "change" => it.name() });
            }
            Ok(())
        })
    }

    fn wait(&mut self) -> BoxFuture<'_, ()> {
        Box::pin(self.watcher.wait())
    }
}
