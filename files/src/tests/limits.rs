//! The limits of the file server, at their figures and one beyond.

use std::fs::{File, FileTimes};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, SystemTime};

use sylvite_common::capability::BoxFuture;
use sylvite_common::config::HashType;
use sylvite_common::served::{FileAnswer, FileRequest, Found};
use sylvite_common::testing::{at_limit_async, up_to};

use crate::client::Client;
use crate::{Cache, Upload, Uploads, Upstream};

#[test]
fn a_path() {
    up_to(4096, |n| crate::Inside::new(&"x".repeat(n)).is_some());
}

/// `is_kept` makes a file of that age and says whether it is spared. The real clock moves meanwhile, so a file that was
/// a second too young may have been old enough.
pub(crate) fn at_age(seconds: u64, is_kept: impl Fn(FileTimes) -> bool) {
    let start = SystemTime::now();
    let aged = |seconds| start - Duration::from_secs(seconds);
    let [young, old] =
        [seconds - 1, seconds + 1].map(|it| is_kept(FileTimes::new().set_accessed(aged(it)).set_modified(aged(it))));
    assert!(!old && (young || start.elapsed().unwrap() >= Duration::from_secs(1)), "{young} {old}");
}

#[test]
fn the_start_of_a_pushed_file() {
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    at_age(3600, |times| {
        let dir = tempfile::tempdir().unwrap();
        let part = super::write(dir.path(), "sylvite/uploads/a", "a");
        File::open(&part).unwrap().set_times(times).unwrap();
        let upload = Upload { name: "b".into(), size: 1, offset: 0, data: "b".into() };
        runtime.block_on(Uploads::new(dir.path(), Some(1)).take(&"m1".parse().unwrap(), upload)).unwrap();
        part.exists()
    });
}

/// Gives the wrong content so many times.
struct Fickle(Found, AtomicUsize);

impl Upstream for Fickle {
    fn ask(&self, request: FileRequest) -> BoxFuture<'_, Option<FileAnswer>> {
        Box::pin(std::future::ready(Some(match request {
            FileRequest::Read { .. } if self.1.fetch_sub(1, Ordering::Relaxed) > 0 => FileAnswer::Data("b".into()),
            FileRequest::Read { .. } => FileAnswer::Data("a".into()),
            _ => FileAnswer::Found(self.0.clone()),
        })))
    }

    fn relinked(&self) -> BoxFuture<'_, bool> {
        Box::pin(async { false })
    }
}

#[tokio::test]
async fn starts_of_a_transfer() {
    let found = Found { digest: crate::digest(HashType::Sha256, &b"a"[..]).unwrap(), size: Some(1), mode: 0 };
    at_limit_async(5, "does not match its hash", async |n| {
        let (dir, upstream) = (tempfile::tempdir().unwrap(), Arc::new(Fickle(found.clone(), (n - 1).into())));
        let client = Client { upstream, cache: Cache::new(dir.path(), 1 << 20).into() };
        client.bring(&FileRequest::Options, FileAnswer::Found(found.clone())).await
    })
    .await;
}

#[tokio::test]
async fn a_pushed_file() {
    let dir = tempfile::tempdir().unwrap();
    let (uploads, id) = (Uploads::new(dir.path(), Some(1000)), "m1".parse().unwrap());
    at_limit_async(1000, "file_recv_max_size", async |n| {
        uploads.take(&id, Upload { name: "a".into(), size: n as u64, offset: 0, data: vec![0; n].into() }).await
    })
    .await;
}
