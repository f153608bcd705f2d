//! Metrics, health checks, logs in JSON, and `sylvite trace`.

mod figures;
mod health;
mod logs;
mod needs_postgres;
mod needs_promtool;
mod port;
mod trace;

use std::io::{BufReader, Read, Write};
use std::net::TcpStream;
use std::path::{Path, PathBuf};

use crate::support::*;

/// Where one daemon serves its metrics.
pub struct Port(Ports);

impl Port {
    pub fn claim() -> Self {
        Self(Ports::claim())
    }

    /// The option for most daemons. Those of a syndic and the API only have a word before it.
    pub fn option(&self) -> String {
        format!("metrics_listen: {}\n", self.0.link)
    }

    fn connect(&self) -> std::io::Result<TcpStream> {
        let stream = TcpStream::connect(loopback(self.0.link))?;
        stream.set_read_timeout(Some(PATIENCE)).map(|()| stream)
    }

    /// All that comes back, which is nothing if the port is closed or busy.
    fn exchange(&self, request: &[u8]) -> String {
        let mut answer = String::new();
        _ = self.connect().and_then(|mut it| it.write_all(request).and(BufReader::new(it).read_to_string(&mut answer)));
        answer
    }

    /// The status and the body.
    fn get(&self, path: &str) -> (u16, String) {
        let answer = self.exchange(format!("GET {path} HTTP/1.1\r\nHost: x\r\n\r\n").as_bytes());
        let (head, body) = answer.split_once("\r\n\r\n").unwrap_or_default();
        (head.split(' ').nth(1).map_or(0, |it| it.parse().unwrap()), body.into())
    }

    /// Waits for a health that has these words, and the status that goes with them.
    #[track_caller]
    pub fn says(&self, start: &str, words: &str) {
        let status = if start == "failing" { 503 } else { 200 };
        retry(PATIENCE, || match self.get("/health") {
            (found, body) if found == status && body.starts_with(start) && body.contains(words) => Ok(()),
            other => Err(format!("{start} and {words:?}, and last saw {other:?}")),
        });
    }

    /// Waits until one scrape has all these lines, and gives it.
    #[track_caller]
    pub fn shows(&self, lines: &[&str]) -> String {
        retry(PATIENCE, || {
            let text = self.get("/metrics").1;
            let samples = || text.lines().filter(|it| !it.starts_with('#') && !it.contains("_bucket"));
            match lines.iter().find(|line| !samples().any(|it| it == **line)) {
                Some(lacking) => Err(format!("{lacking} in {:#?}", samples().collect::<Vec<_>>())),
                None => Ok(text),
            }
        })
    }

    /// Waits for a sample above zero.
    #[track_caller]
    pub fn has_some(&self, series: &str) {
        wait_until(series, || {
            let text = self.get("/metrics").1;
            text.lines().filter_map(|it| it.strip_prefix(series)?.trim().parse::<f64>().ok()).any(|it| it > 0.0)
        });
    }
}

fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

fn read(path: &str) -> String {
    std::fs::read_to_string(in_repository(path)).unwrap()
}

/// Gives a daemon new options, and returns when it has them.
#[track_caller]
fn reload(node: &Node, role: &str, options: &str) {
    let daemon = node.daemon(&format!("salt-{role}"));
    daemon.wait_for("is ready");
    let reloads = || daemon.err().matches("has reloaded its config").count();
    let before = reloads();
    node.set_options(role, options);
    daemon.signal(Signal::SIGHUP);
    wait_eq(reloads, before + 1);
}
