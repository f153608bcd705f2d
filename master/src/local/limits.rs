//! The limits on the connections of the host's other accounts, at their figures and one beyond.

use sylvite_common::testing::{at_limit, nth, up_to};
use tokio::io::AsyncWriteExt;

use super::*;
use crate::limits::{Bench, timed};

#[test]
fn seats() {
    for (most, accounts) in [(64, 1), (512, 1000)] {
        let (mut guests, mut seats, mut uids) = (HashMap::new(), Vec::new(), (0..accounts).map(Uid::from_raw).cycle());
        up_to(most, nth(|| take_seat(&mut guests, uids.next().unwrap()).map(|it| seats.push(it)).is_some()));
    }
}

#[test]
fn the_request_of_another_account() {
    let Bench { master, runtime, .. } = &Bench::with("publisher_acl: {ruled: [test.ping]}");
    let account = |name: &str| Account { name: name.into(), is_operator: false };
    let send = |name, n: usize| {
        runtime.block_on(async {
            let (near, mut far) = UnixStream::pair()?;
            far.write_u32(n as u32).await?;
            drop(far);
            let heard = hear(master, &mut Socket::new(near), account(name)).await.map(drop);
            if let Err(LocalError::Closed) = heard { Ok(()) } else { heard }
        })
    };
    at_limit(64 << 10, "larger than 64 KiB", |n| send("guest", n));
    at_limit(16 << 20, "larger than 16384 KiB", |n| send("ruled", n));
    runtime.block_on(async {
        tokio::time::pause();
        let (near, _far) = UnixStream::pair().unwrap();
        let (took, heard) = timed(hear(master, &mut Socket::new(near), account("guest"))).await;
        assert!(took == 10 && heard.is_err_and(|it| it.to_string().contains("no request came")), "{took}");
    });
}
