//! The limits on what a device sends, at their figures and one beyond.

use sylvite_common::testing::{at_limit, at_limit_async, up_to};
use sylvite_device::MAX_REPLY;
use tokio::io::AsyncWriteExt;

use crate::framing::Framer;
use crate::reply::Reply;
use crate::session::Session;
use crate::xml::parse;

#[test]
fn a_reply() {
    at_limit(64 << 20, "longer than 64 MiB", |n| {
        let mut framer = Framer::new(0);
        framer.switch_to_chunks(true, MAX_REPLY);
        framer.handle_input(format!("\n#{n}\n").as_bytes());
        framer.poll_message()
    });
    at_limit(48, "more than 48 deep", |n| parse(&("<a>".repeat(n) + &"</a>".repeat(n))));
    let attributes = |n| (0..n).map(|it| format!(" a{it}=''")).collect::<String>();
    at_limit(1024, "more than 1024 attributes", |n| parse(&format!("<a{}/>", attributes(n))));
    at_limit(256, "longer than 256 bytes", |n| parse(&format!("<a xmlns='{}'/>", "x".repeat(n))));
    up_to(100, |n| {
        let root = parse(&format!("<rpc-reply>{}</rpc-reply>", "<rpc-error/>".repeat(n))).unwrap();
        Reply::new(String::new(), root).problems().len() == n
    });
}

#[tokio::test]
async fn a_hello() {
    let hello = "<hello><capabilities><capability>urn:ietf:params:netconf:base:1.0</capability></capabilities></hello>";
    at_limit_async(4 << 20, "longer than 4 MiB", async |n| {
        let (near, mut far) = tokio::io::duplex(8 << 20);
        far.write_all(format!("{hello}{}]]>]]>", " ".repeat(n - hello.len())).as_bytes()).await.unwrap();
        Session::open(Box::new(near), Default::default()).await
    })
    .await;
}
