//! The limits on handshakes and on local messages, at their figures and one beyond.

use std::time::Duration;

use sylvite_common::config::MinionConfig;
use sylvite_common::testing::{at_limit_async, up_to};
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpListener, TcpStream};
use tokio::time::Instant;

use crate::link::Time;
use crate::local::{LocalError, Socket};
use crate::slots::Slots;

#[test]
fn the_time_that_a_handshake_keeps_its_slot() {
    for (seconds, is_storm) in [(2, false), (10, true)] {
        up_to(seconds * 1000 - 1, |millis| {
            let (mut slots, start) = (Slots::new(1), Time::default());
            let now = start + Duration::from_millis(millis as u64);
            slots.take([192, 0, 2, 1].into(), start, ());
            if is_storm {
                slots.handle_success(now);
            }
            slots.take([192, 0, 2, 2].into(), now, ()).is_none()
        });
    }
}

#[tokio::test]
async fn a_local_message() {
    at_limit_async(1 << 30, "larger than", async |n| {
        let (near, mut far) = tokio::net::UnixStream::pair()?;
        far.write_u32(n as u32).await?;
        drop(far);
        Socket::new(near).receive::<()>().await.or_else(|it| if let LocalError::Closed = it { Ok(()) } else { Err(it) })
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_proxy_that_does_not_answer() {
    let (proxy, dir) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), tempfile::tempdir().unwrap());
    let options = format!("id: m1\nmaster: a.example\nlink_proxy: http://{}", proxy.local_addr().unwrap());
    std::fs::write(dir.path().join("minion"), options).unwrap();
    let (config, start) = (MinionConfig::load(dir.path(), String::new).unwrap().config, Instant::now());
    let error = crate::net::connect(&config.upstream, 1).await.unwrap_err();
    assert_eq!((error.kind(), start.elapsed().as_secs()), (std::io::ErrorKind::TimedOut, 30));
}

#[tokio::test]
async fn the_kernel_is_told_how_long_a_relayed_link_may_stall() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let node = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
    let master = listener.accept().await.unwrap().0;
    let copies = [&node, &master].map(|it| socket2::SockRef::from(it).try_clone().unwrap());
    copies[0].shutdown(std::net::Shutdown::Write).unwrap();
    crate::relay::splice(node, master).await.unwrap();
    assert_eq!(copies.map(|it| it.tcp_user_timeout().unwrap()), [Some(Duration::from_secs(5 * 60)); 2]);
}
