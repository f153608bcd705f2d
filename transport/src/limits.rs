//! The limits on handshakes and on local messages, at their figures and one beyond.

use std::time::Duration;

use sylvite_common::testing::{at_limit_async, up_to};
use tokio::io::AsyncWriteExt;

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
