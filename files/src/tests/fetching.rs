//! Files from a master that a test plays.

use std::fs::{self, File, FileTimes};
use std::os::unix::fs::PermissionsExt;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use sylvite_common::capability::{BoxFuture, Files, Listing};
use sylvite_common::config::HashType;
use sylvite_common::lock;
use sylvite_common::served::{Digest, FileAnswer, FileRequest, Found, Tree};
use tempfile::TempDir;
use tokio::task::JoinSet;

use crate::{Cache, Mirror, Remote, Upload, Uploads, Upstream, digest};

type Fault = fn(&mut State);

/// Every path but `absent` has the same content, which it gives four bytes at a time.
#[derive(Default)]
struct Master(Mutex<State>);

#[derive(Default)]
struct State {
    content: Bytes,
    finds: usize,
    reads: Vec<u64>,
    is_down: bool,
    /// What befalls it once, at the read of this offset.
    fault: Option<(u64, Fault)>,
    garbles: bool,
}

impl State {
    fn answer(&mut self, request: FileRequest) -> Option<FileAnswer> {
        if let FileRequest::Read { offset, .. } = request
            && let Some((_, fault)) = self.fault.take_if(|it| it.0 == offset)
        {
            fault(self);
        }
        let own = digest(HashType::Sha256, &self.content[..]).unwrap();
        Some(match request {
            _ if self.is_down => return None,
            FileRequest::Find { path, .. } if path == "absent" => FileAnswer::Absent,
            FileRequest::Find { .. } => {
                self.finds += 1;
                FileAnswer::Found(Found { digest: own, size: Some(self.content.len() as u64), mode: 0o755 })
            }
            FileRequest::Read { digest, .. } if digest != own => FileAnswer::Absent,
            FileRequest::Read { .. } if self.garbles => FileAnswer::Data("????".into()),
            FileRequest::Read { offset, .. } => {
                self.reads.push(offset);
                FileAnswer::Data(self.content.iter().skip(offset as usize).take(4).copied().collect())
            }
            FileRequest::List { saltenv, .. } => {
                FileAnswer::Listing(Arc::new(Listing { files: vec![saltenv], ..Listing::default() }))
            }
            _ => FileAnswer::Stored,
        })
    }
}

impl Upstream for Master {
    fn ask(&self, request: FileRequest) -> BoxFuture<'_, Option<FileAnswer>> {
        Box::pin(async { lock(&self.0).answer(request) })
    }

    fn relinked(&self) -> BoxFuture<'_, bool> {
        Box::pin(async { false })
    }
}

struct Site {
    dir: TempDir,
    master: Arc<Master>,
    cache: Arc<Cache>,
}

impl Site {
    fn new(content: &'static str, limit: u64) -> Self {
        let (dir, master) = (tempfile::tempdir().unwrap(), Arc::<Master>::default());
        lock(&master.0).content = content.into();
        Self { cache: Arc::new(Cache::new(dir.path(), limit)), dir, master }
    }

    fn job(&self) -> Remote {
        Remote::new(self.master.clone(), self.cache.clone())
    }

    fn with<T>(&self, step: impl FnOnce(&mut State) -> T) -> T {
        step(&mut lock(&self.master.0))
    }

    fn kept(&self) -> usize {
        fs::read_dir(self.dir.path().join("sylvite/files")).unwrap().count()
    }
}

async fn read(files: &dyn Files, path: &str) -> Result<Option<String>, String> {
    Ok(files.fetch("base", path).await?.map(|it| fs::read_to_string(it.path).unwrap()))
}

#[tokio::test]
async fn a_job_asks_once_and_keeps_to_the_answer() {
    let site = Site::new("0123456789", u64::MAX);
    let (job, mode) = (site.job(), |path: &std::path::Path| path.metadata().unwrap().permissions().mode() & 0o777);
    let fetched = job.fetch("base", "a").await.unwrap().unwrap();
    assert_eq!((fetched.mode, mode(&fetched.path), mode(fetched.path.parent().unwrap())), (0o755, 0o600, 0o700));
    assert_eq!(read(&site.job(), "a").await.unwrap().unwrap(), "0123456789");
    site.with(|it| it.content = "new".into());
    assert_eq!(read(&job, "./a").await.unwrap().unwrap(), "0123456789");
    assert_eq!(site.with(|it| (it.finds, it.reads.clone())), (2, vec![0, 4, 8]));
}

#[tokio::test]
async fn a_transfer_goes_on_from_where_it_stopped() {
    let site = Site::new("0123456789", u64::MAX);
    site.with(|it| it.fault = Some((8, |it| it.is_down = true)));
    assert!(read(&site.job(), "a").await.unwrap_err().contains("no link"));
    site.with(|it| it.is_down = false);
    assert_eq!(read(&site.job(), "a").await.unwrap().unwrap(), "0123456789");
    assert_eq!((site.with(|it| it.reads.clone()), site.kept()), (vec![0, 4, 8], 1));
}

#[tokio::test]
async fn a_file_that_changes_on_the_way_comes_whole_and_a_wrong_one_never() {
    let site = Site::new("0123456789", u64::MAX);
    site.with(|it| it.garbles = true);
    assert!(read(&site.job(), "a").await.unwrap_err().contains("does not match its hash"));
    assert_eq!(site.kept(), 0);
    site.with(|it| it.garbles = false);
    site.with(|it| it.fault = Some((4, |it| it.content = "abcdefghij".into())));
    assert_eq!(read(&site.job(), "a").await.unwrap().unwrap(), "abcdefghij");
}

#[tokio::test]
async fn a_full_cache_drops_what_has_not_been_used() {
    let (site, mut paths) = (Site::new("", 4096), Vec::new());
    for content in ["old", "recent", "new"] {
        site.with(|it| it.content = content.into());
        paths.push(site.job().fetch("base", "a").await.unwrap().unwrap().path);
        if content == "old" {
            let long_ago = SystemTime::now() - Duration::from_secs(3600);
            let times = FileTimes::new().set_accessed(long_ago).set_modified(long_ago);
            File::open(&paths[0]).unwrap().set_times(times).unwrap();
        }
    }
    assert_eq!(paths.iter().map(|it| it.exists()).collect::<Vec<_>>(), [false, true, true]);
}

#[tokio::test]
async fn a_region_reads_a_content_once_and_answers_from_its_notes() {
    let site = Site::new("0123456789", u64::MAX);
    let mirror = || Mirror::new(site.master.clone(), site.cache.clone(), Tree::Files);
    let (shared, mut minions) = (Arc::new(mirror()), JoinSet::new());
    for path in ["a", "b"].repeat(10) {
        let mirror = shared.clone();
        minions.spawn(async move { read(&*mirror, path).await });
    }
    assert_eq!(minions.join_all().await, vec![Ok(Some("0123456789".into())); 20]);
    assert_eq!((site.with(|it| it.reads.clone()), read(&*shared, "absent").await), (vec![0, 4, 8], Ok(None)));

    site.with(|it| it.is_down = true);
    assert_eq!(read(&mirror(), "a").await.unwrap().unwrap(), "0123456789");
    assert_eq!(read(&mirror(), "absent").await, Ok(None));
    assert!(mirror().list(&"e".repeat(9000)).await.unwrap_err().contains("too long"));
    assert!(read(&mirror(), "unknown").await.unwrap_err().contains("is down"));
}

#[tokio::test]
async fn a_master_cannot_name_a_path_on_the_minion() {
    let site = Site::new("", 0);
    for path in ["../x", "/etc/x", "a/../../x"] {
        assert!(site.job().list(path).await.unwrap_err().contains("outside its roots"));
    }
    let hex = "0".repeat(64);
    for name in [format!("../sha256-{hex}"), format!("sha256-{hex}/.."), format!(" sha256-{hex}"), "sha256-".into()] {
        assert!(Digest::try_from(name).is_err());
    }
}

#[tokio::test]
async fn a_pushed_file_appears_when_it_is_whole() {
    let dir = tempfile::tempdir().unwrap();
    let (uploads, kept) =
        (Uploads::new(dir.path(), Some(8)), || fs::read_to_string(dir.path().join("minions/m/files/a/b")).ok());
    let push = async |name: &str, size, offset, data: &'static str| {
        uploads.take(&"m".parse().unwrap(), Upload { name: name.into(), size, offset, data: data.into() }).await
    };
    assert_eq!((push("a/b", 4, 2, "cd").await, push("a/b", 4, 0, "ab").await, kept()), (Ok(false), Ok(true), None));
    assert_eq!((push("a/b", 4, 3, "d").await, push("a/b", 4, 2, "cd").await), (Ok(false), Ok(true)));
    assert_eq!((push("a/b", 4, 4, "ef").await, kept()), (Ok(true), Some("abcdef".into())));
    for (name, size, offset) in [("../x", 1, 0), ("/x", 1, 0), ("x", 9, 0), ("a/b", 4, 6), ("x", 1, u64::MAX)] {
        assert!(push(name, size, offset, "xyz").await.is_err(), "{name}");
    }
}
