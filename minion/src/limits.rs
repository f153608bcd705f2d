//! A minion's part of `docs/limits.md`.

use std::sync::Arc;
use std::task::{Context, Waker};

use sylvite_common::capability::ThisJob;
use sylvite_common::config::MinionConfig;
use sylvite_common::event::Event;
use sylvite_common::job::Stream;
use sylvite_common::served::FileRequest;
use sylvite_common::testing::{at_limit, nth, up_to};
use sylvite_common::{Map, Packed, map};
use sylvite_files::Upstream;
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};
use tokio::time::Instant;

use crate::MinionError;
use crate::body::ThisHost;
use crate::home::{Home, Notice};
use crate::place::Place;
use crate::requests::Above;
use crate::run::Running;

/// With no agent behind it, so its notices stay unread.
pub(crate) fn home(grains: Map) -> Result<(Arc<Home>, UnboundedReceiver<Notice>), MinionError> {
    let (dir, (sender, notices)) = (tempfile::tempdir().unwrap(), unbounded_channel());
    std::fs::write(dir.path().join("minion"), format!("id: m1\nroot_dir: {}", dir.path().display())).unwrap();
    let config = Arc::new(MinionConfig::load(dir.path(), String::new).unwrap().config);
    Ok((Home::new(config.clone(), ThisHost::new(&config), &grains, sender, true)?, notices))
}

#[test]
fn grains() {
    let with = |len: usize| home(map! { "a" => "x".repeat(len) });
    let others = Packed::of_map(&with(1 << 16).unwrap().0.grains()).size() - (1 << 16);
    at_limit(1 << 20, "a master takes at most", |n| with(n - others));
}

#[tokio::test(start_paused = true)]
async fn events_that_wait() {
    let (home, _notices) = home(Map::new()).unwrap();
    let send = async |len: usize| {
        let (start, event) = (Instant::now(), Event::new("a/b", map! { "a" => "x".repeat(len) }, Default::default()));
        (home.send_event(event).await.is_ok(), start.elapsed().as_secs())
    };
    for _ in 0..8190 {
        assert_eq!(send(1).await, (true, 0));
    }
    assert_eq!([send(2048).await, send(1024).await, send(1).await], [(false, 0), (true, 0), (false, 0)]);
    home.is_linked.send_replace(true);
    assert_eq!(send(1).await, (false, 10));
}

#[test]
fn followed_output() {
    let (home, _notices) = home(Map::new()).unwrap();
    // A line counts 64 bytes more than it has.
    up_to((1 << 20) - 1, |n| {
        let running = Running::new(home.own_job(Vec::new()), &home);
        [n - 64, 1].into_iter().for_each(|len| Place::new(&running).show(Stream::Stdout, &"x".repeat(len)));
        running.take_output().iter().all(|it| it.skipped == 0)
    });
}

#[tokio::test(start_paused = true)]
async fn requests_for_files() {
    let ((home, notices), start) = (home(Map::new()).unwrap(), Instant::now());
    let above = Above(home, None);
    let mut waiting = Vec::new();
    assert_eq!((above.relinked().await, start.elapsed().as_secs()), (false, 60));
    let is_sent = || {
        let mut answer = above.ask(FileRequest::Options);
        assert!(answer.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending());
        waiting.push(answer);
        notices.len() == waiting.len()
    };
    up_to(32, nth(is_sent));
}
