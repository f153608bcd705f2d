//! An HTTP server on loopback that answers as a test says, and remembers what it was asked.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use super::*;

pub struct Web {
    pub url: String,
    asked: Arc<Mutex<Vec<Asked>>>,
}

#[derive(Clone, Debug)]
pub struct Asked {
    /// As in `GET /a?b=c`.
    pub line: String,
    headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

impl Web {
    /// `answer` gives the whole reply. An empty one hangs up.
    pub fn start(answer: impl Fn(&Asked) -> Vec<u8> + Send + Sync + 'static) -> Self {
        Self::slow_to_read(|_| {}, answer)
    }

    /// `stall` is called before a request's body is read.
    pub fn slow_to_read(
        stall: impl Fn(&Asked) + Send + Sync + 'static,
        answer: impl Fn(&Asked) -> Vec<u8> + Send + Sync + 'static,
    ) -> Self {
        let listener = TcpListener::bind(loopback(0)).unwrap();
        let web = Self { url: format!("http://{}", listener.local_addr().unwrap()), asked: Arc::default() };
        let (log, script) = (web.asked.clone(), Arc::new((stall, answer)));
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let (log, script) = (log.clone(), script.clone());
                std::thread::spawn(move || {
                    let (stall, answer) = &*script;
                    let asked = Asked::read(&stream, stall)?;
                    log.lock().unwrap().push(asked.clone());
                    stream.write_all(&answer(&asked)).ok()
                });
            }
        });
        web
    }

    /// The requests whose line begins so.
    pub fn asked(&self, start: &str) -> Vec<Asked> {
        self.asked.lock().unwrap().iter().filter(|it| it.line.starts_with(start)).cloned().collect()
    }
}

impl Asked {
    /// The body is as much as came.
    fn read(stream: &TcpStream, stall: impl Fn(&Self)) -> Option<Self> {
        let mut reader = BufReader::new(stream);
        let head: Vec<String> = reader.by_ref().lines().map_while(Result::ok).take_while(|it| !it.is_empty()).collect();
        let headers = head.iter().filter_map(|it| it.split_once(": "));
        let headers = headers.map(|(name, value)| (name.to_lowercase(), value.to_owned())).collect();
        let mut asked = Self { line: head.first()?.rsplit_once(' ')?.0.to_owned(), headers, body: Vec::new() };
        stall(&asked);
        _ = reader.take(asked.header("content-length").parse().unwrap_or(0)).read_to_end(&mut asked.body);
        Some(asked)
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers.iter().find(|it| it.0 == name).map_or("", |it| &it.1)
    }
}

/// `headers` are whole lines.
pub fn reply(status: u16, headers: &str, body: &[u8]) -> Vec<u8> {
    let head = format!("HTTP/1.1 {status} X\r\n{headers}Connection: close\r\nContent-Length: {}\r\n\r\n", body.len());
    [head.as_bytes(), body].concat()
}

pub fn json_reply(status: u16, body: Value) -> Vec<u8> {
    reply(status, "Content-Type: application/json\r\n", body.to_string().as_bytes())
}
