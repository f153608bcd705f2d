//! The limits of a pattern, at their figures and one beyond.

use sylvite_common::capability::{Capabilities, Grains};
use sylvite_common::map;
use sylvite_common::testing::{at_limit, at_limit_async};
use sylvite_render::GivenGrains;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;

use super::http::Server;
use super::pattern::Pattern;

struct Minion(GivenGrains);

impl Capabilities for Minion {
    fn grains(&self) -> Option<&dyn Grains> {
        Some(&self.0)
    }
}

#[test]
fn paths() {
    at_limit(256, "more than 256 paths", |n| {
        let grains = map! { "a" => (0..n).map(|it| format!("r{it}")).collect::<Vec<_>>() };
        Pattern::of(&Minion(GivenGrains("m1".parse().unwrap(), grains.into()))).expand("roles/{grains[a]}")
    });
}

async fn ask(listener: &TcpListener) -> Result<(), String> {
    let server = Server::new(&map! { "url" => format!("http://{}", listener.local_addr().unwrap()) }.into())?;
    server.ask("a", None, None).await.map(drop)
}

#[tokio::test]
async fn an_answer() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    at_limit_async(16 << 20, "larger than 16 MiB", async |n| {
        let serve = async {
            let mut socket = BufReader::new(listener.accept().await.unwrap().0);
            while socket.read_line(&mut String::new()).await.unwrap() > 2 {}
            _ = socket.write_all(&[&b"HTTP/1.0 404 Not Found\r\n\r\n"[..], &vec![0; n]].concat()).await;
        };
        tokio::join!(ask(&listener), serve).0
    })
    .await;
    tokio::time::pause();
    let start = tokio::time::Instant::now();
    assert!(ask(&listener).await.is_err());
    assert_eq!(start.elapsed().as_secs(), 30);
}
