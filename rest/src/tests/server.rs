//! A scripted device on loopback.

use std::sync::Mutex;

use tokio::net::TcpListener;
use tokio::sync::Notify;

use super::*;
pub use crate::sim::http::{Request, response};

pub struct Server {
    pub url: String,
    log: Arc<(Mutex<Vec<Request>>, Notify)>,
}

impl Server {
    /// `script` is given each request, and how many of the same method and target came before it.
    pub async fn new(script: impl Fn(&Request, usize) -> Vec<u8> + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let server = Self { url: format!("http://{}", listener.local_addr().unwrap()), log: Arc::default() };
        let log = server.log.clone();
        tokio::spawn(crate::sim::http::serve(listener, move |request| {
            let mut all = log.0.lock().unwrap();
            let before = all.iter().filter(|it| line(it) == line(&request)).count();
            all.push(request.clone());
            log.1.notify_one();
            script(&request, before)
        }));
        server
    }

    pub fn device(&self, profile: &str, settings: &str) -> Proxied {
        Proxied::new(profile, &format!("url: '{}', {settings}", self.url))
    }

    pub fn lines(&self) -> Vec<String> {
        self.log.0.lock().unwrap().iter().map(line).collect()
    }

    pub fn count(&self, wanted: &str) -> usize {
        self.lines().iter().filter(|it| *it == wanted).count()
    }

    /// The last such request, once there is one.
    pub async fn heard(&self, wanted: &str) -> Request {
        loop {
            if let Some(request) = self.log.0.lock().unwrap().iter().rfind(|it| line(it) == wanted) {
                return request.clone();
            }
            let more = tokio::time::timeout(std::time::Duration::from_secs(20), self.log.1.notified()).await;
            assert!(more.is_ok(), "no {wanted} among {:?}", self.lines());
        }
    }
}

pub fn line(request: &Request) -> String {
    format!("{} {}", request.method, request.target)
}

/// The body is written as YAML.
pub fn ok(body: &str) -> Vec<u8> {
    response(200, &["Content-Type: application/json"], &crate::json::write(&data(body)).unwrap())
}
