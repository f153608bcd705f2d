//! The limits on the connections of the host's other accounts, at their figures and one beyond.

use sylvite_common::testing::{at_limit, nth, up_to};
use tokio::io::AsyncWriteExt;

use super::*;
use crate::limits::Bench;

#[test]
fn seats() {
    for (most, accounts) in [(64, 1), (512, 1000)] {
        let (mut guests, mut seats, mut uids) = (HashMap::new(), Vec::new(), (0..accounts).map(Uid::from_raw).cycle());
        up_to(most, nth(|| take_seat(&mut guests, uids.next().unwrap()).map(|it| seats.push(it)).is_some()));
    }
}

#[test]
fn the_request_of_an_account_without_a_rule() {
    let Bench { master, runtime, .. } = &Bench::start();
    at_limit(64 << 10, "larger than 64 KiB", |n| {
        runtime.block_on(async {
            let (near, mut far) = UnixStream::pair()?;
            far.write_u32(n as u32).await?;
            drop(far);
            let account = Account { name: "guest".into(), is_operator: false };
            let heard = hear(master, &mut Socket::new(near), account).await.map(drop);
            if let Err(LocalError::Closed) = heard { Ok(()) } else { heard }
        })
    });
}
