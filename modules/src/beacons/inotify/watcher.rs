//! Watches paths, not inodes: the folders above each are watched too, so one that is made or replaced is taken up.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ffi::OsStr;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use rustix::fs::inotify::{self, CreateFlags, ReadFlags, Reader, WatchFlags};
use rustix::io::Errno;
use sylvite_common::function::Result;
use sylvite_common::lock;
use tokio::io::unix::AsyncFd;

use super::Exclusion;
use crate::host::blocking;

/// Twice what the kernel queues by default, so that one look empties the queue and yet ends in a flood.
const MAX_READ: usize = 32_768;

const COMING: WatchFlags = WatchFlags::CREATE.union(WatchFlags::MOVED_TO).union(WatchFlags::MOVED_FROM);
/// The kernel sends these whatever the mask.
const ALWAYS: ReadFlags = ReadFlags::IGNORED.union(ReadFlags::UNMOUNT).union(ReadFlags::QUEUE_OVERFLOW);

pub struct Rule {
    pub path: PathBuf,
    pub mask: WatchFlags,
    pub recurse: bool,
    pub auto_add: bool,
    pub exclude: Vec<Exclusion>,
}

pub struct Change {
    /// The file or folder whose watch saw it.
    pub watched: PathBuf,
    pub path: PathBuf,
    flags: ReadFlags,
}

pub struct Watcher {
    queue: Option<Arc<AsyncFd<OwnedFd>>>,
    watches: Arc<Mutex<Watches>>,
    has_trees: bool,
}

#[derive(Default)]
struct Watches {
    rules: Vec<Rule>,
    /// By watch descriptor. The kernel has one for each inode, which several rules may share.
    roles: BTreeMap<i32, Vec<Role>>,
    /// The descriptor of each rule's own path.
    roots: BTreeMap<usize, i32>,
    unread: VecDeque<Raw>,
    changes: Vec<Change>,
    problems: Vec<String>,
}

#[derive(Clone)]
struct Role {
    rule: usize,
    path: PathBuf,
    part: Part,
}

#[derive(Clone, Copy, PartialEq)]
enum Part {
    Above,
    Within,
    /// It has left its path, by the move with this cookie.
    Moved(u32),
}

struct Raw {
    wd: i32,
    flags: ReadFlags,
    cookie: u32,
    name: Option<PathBuf>,
}

impl Rule {
    pub fn new(path: PathBuf, mask: WatchFlags) -> Self {
        Self { path, mask, recurse: false, auto_add: false, exclude: Vec::new() }
    }

    fn excludes(&self, path: &Path) -> bool {
        self.exclude.iter().any(|it| it.covers(&path.to_string_lossy()))
    }

    fn is_tree(&self) -> bool {
        self.recurse || self.auto_add
    }
}

impl Change {
    /// As in `IN_CREATE|IN_ISDIR`.
    pub fn name(&self) -> String {
        let name = |(name, _): (&str, _)| format!("IN_{}", name.replace("QUEUE", "Q"));
        let (kind, is_dir) = (self.flags - ReadFlags::ISDIR, self.flags & ReadFlags::ISDIR);
        kind.iter_names().chain(is_dir.iter_names()).map(name).collect::<Vec<_>>().join("|")
    }
}

impl Watcher {
    pub fn new(rules: Vec<Rule>) -> Self {
        let has_trees = rules.iter().any(Rule::is_tree);
        Self { queue: None, watches: Mutex::new(Watches { rules, ..Watches::default() }).into(), has_trees }
    }

    /// Those since the last call. The first call sets the watches.
    pub async fn changes(&mut self, problems: &mut Vec<String>) -> Result<Vec<Change>> {
        let is_first = self.queue.is_none();
        let queue = match self.queue.take() {
            Some(queue) => queue,
            None => {
                open().map_err(|why| format!("cannot watch files: {why}; see fs.inotify.max_user_instances"))?.into()
            }
        };
        let (raws, watches) = (read(self.queue.insert(queue.clone()).get_ref()), self.watches.clone());
        let may_walk = self.has_trees && raws.iter().any(|it| it.flags.intersects(ALWAYS | ReadFlags::ISDIR));
        let digest = move || Ok(lock(&watches).digest(queue.get_ref(), raws, is_first));
        let (changes, more) = if is_first || may_walk { blocking(digest).await? } else { digest()? };
        problems.extend(more);
        Ok(changes)
    }

    pub async fn wait(&self) {
        let Some(queue) = &self.queue else { return std::future::pending().await };
        while let Ok(mut ready) = queue.readable().await {
            if rustix::io::ioctl_fionread(queue.get_ref()) != Ok(0) {
                return;
            }
            ready.clear_ready();
        }
        std::future::pending().await
    }
}

fn open() -> std::io::Result<AsyncFd<OwnedFd>> {
    crate::beacons::awaitable(inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?)
}

fn read(queue: &OwnedFd) -> VecDeque<Raw> {
    let (mut buffer, mut raws) = ([MaybeUninit::uninit(); 8192], VecDeque::new());
    let mut reader = Reader::new(queue, &mut buffer);
    while (raws.len() < MAX_READ || !reader.is_buffer_empty())
        && let Ok(it) = reader.next()
    {
        let name = it.file_name().map(|name| OsStr::from_bytes(name.to_bytes()).into());
        raws.push_back(Raw { wd: it.wd(), flags: it.events(), cookie: it.cookie(), name });
    }
    raws
}

impl Watches {
    fn digest(&mut self, queue: &OwnedFd, raws: VecDeque<Raw>, is_first: bool) -> (Vec<Change>, Vec<String>) {
        if is_first {
            (0..self.rules.len()).for_each(|rule| _ = self.arm(queue, rule));
        }
        let has_moves = raws.iter().any(|it| it.flags.contains(ReadFlags::MOVED_FROM));
        self.unread = raws;
        while let Some(raw) = self.unread.pop_front() {
            if raw.flags.contains(ReadFlags::QUEUE_OVERFLOW) {
                self.recover(queue);
            }
            let is_over = raw.flags.contains(ReadFlags::IGNORED);
            let roles = if is_over { self.roles.remove(&raw.wd) } else { self.roles.get(&raw.wd).cloned() };
            roles.into_iter().flatten().for_each(|role| self.handle(queue, &raw, role));
        }
        if has_moves {
            self.drop_roles(queue, |_, role| matches!(role.part, Part::Moved(_)));
        }
        (std::mem::take(&mut self.changes), std::mem::take(&mut self.problems))
    }

    fn handle(&mut self, queue: &OwnedFd, raw: &Raw, Role { rule, path: watched, part }: Role) {
        let path = raw.name.as_ref().map_or_else(|| watched.clone(), |name| watched.join(name));
        let (is_over, is_root) = (raw.flags.contains(ReadFlags::IGNORED), self.roots.get(&rule) == Some(&raw.wd));
        match part {
            Part::Moved(_) => {}
            Part::Above => {
                let is_on_the_way = raw.flags.bits() & COMING.bits() != 0 && self.rules[rule].path.starts_with(&path);
                if (is_over || is_on_the_way) && self.arm(queue, rule) {
                    self.welcome(rule);
                }
            }
            Part::Within => {
                self.report(rule, watched, path.clone(), raw.flags);
                if is_over && is_root {
                    self.roots.remove(&rule);
                    if self.arm(queue, rule) {
                        self.welcome(rule);
                    }
                } else if raw.flags.contains(ReadFlags::ISDIR) && raw.name.is_some() && self.rules[rule].is_tree() {
                    self.follow_folder(queue, raw, rule, &path);
                }
            }
        }
    }

    fn report(&mut self, rule: usize, watched: PathBuf, path: PathBuf, flags: ReadFlags) {
        let rule = &self.rules[rule];
        let is_wanted = flags.bits() & (rule.mask & WatchFlags::ALL_EVENTS).bits() != 0 || flags.intersects(ALWAYS);
        if is_wanted && !rule.excludes(&path) {
            self.changes.push(Change { watched, path, flags });
        }
    }

    /// What was written to a new file before its watch was set would otherwise go unseen.
    fn welcome(&mut self, rule: usize) {
        let Rule { path, mask, .. } = &self.rules[rule];
        let kinds = [ReadFlags::CREATE, ReadFlags::MODIFY, ReadFlags::CLOSE_WRITE];
        if let Some(kind) = kinds.into_iter().find(|it| mask.bits() & it.bits() != 0) {
            let flags = if path.is_dir() { kind | ReadFlags::ISDIR } else { kind };
            self.report(rule, path.clone(), path.clone(), flags);
        }
    }

    /// Events are lost, so each path is reported, and every tree is walked anew.
    fn recover(&mut self, queue: &OwnedFd) {
        self.problems.push("the kernel's queue of changes overflowed; see fs.inotify.max_queued_events".into());
        for rule in 0..self.rules.len() {
            let path = self.rules[rule].path.clone();
            self.changes.push(Change { watched: path.clone(), path: path.clone(), flags: ReadFlags::QUEUE_OVERFLOW });
            self.arm(queue, rule);
            if self.rules[rule].auto_add {
                self.add_tree(queue, rule, &path, self.rules[rule].recurse);
            }
        }
    }

    /// Watches whatever is at the rule's path now. Returns whether there was nothing before, and is something.
    fn arm(&mut self, queue: &OwnedFd, rule: usize) -> bool {
        let path = self.rules[rule].path.clone();
        let folders: Vec<_> = path.ancestors().skip(1).collect();
        let above: BTreeSet<_> = folders.iter().rev().filter_map(|it| self.add(queue, rule, it, Part::Above)).collect();
        let (old, new) = (self.roots.remove(&rule), self.add(queue, rule, &path, Part::Within));
        self.roots.extend(new.map(|wd| (rule, wd)));
        if old != new {
            // What the kernel still has to say of the old one is reported now, since its role ends here.
            let is_told = self.unread.iter().any(|it| Some(it.wd) == old && it.flags.contains(ReadFlags::IGNORED));
            let last_words: Vec<_> =
                self.unread.iter().filter(|it| Some(it.wd) == old && it.name.is_none()).map(|it| it.flags).collect();
            let farewell = old.filter(|_| !is_told).map(|_| ReadFlags::IGNORED);
            last_words
                .into_iter()
                .chain(farewell)
                .for_each(|flags| self.report(rule, path.clone(), path.clone(), flags));
        }
        let is_kept = |wd, part| if part == Part::Above { above.contains(&wd) } else { old == new || Some(wd) == new };
        self.drop_roles(queue, |wd, role| role.rule == rule && !is_kept(wd, role.part));
        if old != new && new.is_some() && self.rules[rule].recurse {
            self.add_tree(queue, rule, &path, true);
        }
        old.is_none() && new.is_some()
    }

    fn follow_folder(&mut self, queue: &OwnedFd, raw: &Raw, rule: usize, path: &Path) {
        let (auto_add, moved) = (self.rules[rule].auto_add, Part::Moved(raw.cookie));
        let mut own = self.roles.values_mut().flatten().filter(|it| it.rule == rule);
        if raw.flags.contains(ReadFlags::MOVED_FROM) {
            own.filter(|it| it.part == Part::Within && it.path.starts_with(path)).for_each(|it| it.part = moved);
        } else if raw.flags.contains(ReadFlags::MOVED_TO) && (auto_add || own.any(|it| it.part == moved)) {
            self.add_tree(queue, rule, path, true);
        } else if raw.flags.contains(ReadFlags::CREATE) && auto_add && !self.rules[rule].excludes(path) {
            // What was made in it before its watch was set is reported as if it had been seen.
            let Some(wd) = self.add(queue, rule, path, Part::Within) else { return };
            for (name, is_dir) in entries(path) {
                let flags = if is_dir { ReadFlags::CREATE | ReadFlags::ISDIR } else { ReadFlags::CREATE };
                self.unread.push_back(Raw { wd, flags, cookie: 0, name: Some(name) });
            }
        }
    }

    fn add_tree(&mut self, queue: &OwnedFd, rule: usize, top: &Path, descends: bool) {
        let (mut folders, mut seen) = (vec![top.to_owned()], BTreeSet::new());
        while let Some(folder) = folders.pop() {
            let is_wanted = !self.rules[rule].excludes(&folder);
            if is_wanted && self.add(queue, rule, &folder, Part::Within).is_some_and(|wd| seen.insert(wd)) && descends {
                folders.extend(entries(&folder).filter(|it| it.1).map(|it| folder.join(it.0)));
            }
        }
    }

    fn add(&mut self, queue: &OwnedFd, rule: usize, path: &Path, part: Part) -> Option<i32> {
        let own = &self.rules[rule];
        let mask = match part {
            Part::Above => COMING | WatchFlags::ONLYDIR,
            // A link that has taken a folder's place must not lead the watch elsewhere.
            _ if path != own.path => own.mask | COMING | WatchFlags::ONLYDIR | WatchFlags::DONT_FOLLOW,
            _ if own.is_tree() => own.mask | COMING,
            _ => own.mask | WatchFlags::DELETE_SELF,
        };
        let why = match inotify::add_watch(queue, path, mask | WatchFlags::MASK_ADD) {
            Ok(wd) => {
                let roles = self.roles.entry(wd).or_default();
                roles.retain(|it| it.rule != rule || (it.part == Part::Above) != (part == Part::Above));
                roles.push(Role { rule, path: path.into(), part });
                return Some(wd);
            }
            Err(Errno::NOENT | Errno::NOTDIR) => return None,
            Err(Errno::ACCESS) if part == Part::Above => return None,
            Err(Errno::NOSPC) => format!("cannot watch all of {}: see fs.inotify.max_user_watches", own.path.display()),
            Err(why) => format!("cannot watch {}: {why}", path.display()),
        };
        if self.problems.last() != Some(&why) {
            self.problems.push(why);
        }
        None
    }

    fn drop_roles(&mut self, queue: &OwnedFd, goes: impl Fn(i32, &Role) -> bool) {
        self.roles.retain(|wd, roles| {
            roles.retain(|role| !goes(*wd, role));
            // It fails if the kernel has already ended the watch.
            _ = roles.is_empty().then(|| inotify::remove_watch(queue, *wd));
            !roles.is_empty()
        });
    }
}

/// Each name, and whether it is a folder. Links are not followed.
fn entries(folder: &Path) -> impl Iterator<Item = (PathBuf, bool)> + use<> {
    let all = std::fs::read_dir(folder).into_iter().flatten().flatten();
    all.map(|it| (it.file_name().into(), it.file_type().is_ok_and(|it| it.is_dir())))
}
