//! `salt-api`, and enough of an HTTP client to send it exactly what a test has written.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;

use serde_json::{Value, json};

use crate::{Node, PATIENCE, Ports, loopback, wait_until};

pub struct Api {
    ports: Ports,
}

/// It stays open between requests.
pub struct Connection(pub BufReader<TcpStream>);

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    /// By their names in lower case.
    pub headers: BTreeMap<String, String>,
    pub body: String,
}

impl Api {
    pub const PASSWORD: &str = "open-sesame";

    /// Options for a master that has every client on, and whose `users`, a map of names to rules, share one password.
    pub fn master_options(users: &str) -> String {
        let clients = "local, local_async, local_batch, local_subset, runner, runner_async, wheel, wheel_async";
        let logins = format!("sharedsecret: {}\nexternal_auth: {{sharedsecret: {users}}}", Self::PASSWORD);
        format!("netapi_enable_clients: [{clients}]\n{logins}\n")
    }

    /// It is listening when this returns. `options` are added to `rest_cherrypy`, and without `ssl_crt` it has no TLS.
    #[track_caller]
    pub fn start(master: &Node, options: Value) -> Self {
        let api = Self { ports: Ports::claim() };
        let mut all = json!({"host": "127.0.0.1", "port": api.port(), "disable_ssl": options.get("ssl_crt").is_none()});
        all.as_object_mut().unwrap().extend(options.as_object().unwrap().clone());
        master.write("conf/master.d/api.conf", format!("rest_cherrypy: {all}"));
        master.start("salt-api");
        wait_until("the API to listen", || {
            assert!(master.daemon("salt-api").is_running(), "the API did not start");
            TcpStream::connect(loopback(api.port())).is_ok()
        });
        api
    }

    pub fn port(&self) -> u16 {
        self.ports.ret
    }

    pub fn connect(&self) -> Connection {
        let stream = TcpStream::connect(loopback(self.port())).expect("cannot reach the API");
        stream.set_nodelay(true).and_then(|()| stream.set_read_timeout(Some(PATIENCE))).unwrap();
        Connection(BufReader::new(stream))
    }

    /// On a connection of its own.
    #[track_caller]
    pub fn send(&self, request: &str, headers: &[&str], body: &str) -> Answer {
        self.connect().send(request, headers, body)
    }

    pub fn credentials(user: &str) -> Value {
        json!({"eauth": "sharedsecret", "username": user, "password": Self::PASSWORD})
    }

    /// Gives the whole header that carries the token.
    #[track_caller]
    pub fn log_in(&self, user: &str) -> String {
        let login = self.send("POST /login", &[], &Self::credentials(user).to_string()).returned();
        format!("X-Auth-Token: {}", login[0]["token"].as_str().unwrap())
    }
}

impl Connection {
    /// `request` is a method and a path. The body is JSON, unless a header says otherwise.
    #[track_caller]
    pub fn send(&mut self, request: &str, headers: &[&str], body: &str) -> Answer {
        self.write(request, headers, body);
        let mut answer = self.head().expect("the API hung up");
        answer.body = match answer.headers.get("content-length") {
            Some(length) => self.take(length.parse().unwrap()),
            None => std::iter::from_fn(|| self.chunk()).collect(),
        };
        answer
    }

    pub fn write(&mut self, request: &str, headers: &[&str], body: &str) {
        let mut text = format!("{request} HTTP/1.1\r\n");
        let own = ["Host: api", "Content-Type: application/json", &format!("Content-Length: {}", body.len())];
        let is_replaced = |line: &str| headers.iter().any(|it| it.split(':').next() == line.split(':').next());
        let own = own.iter().take(if request.starts_with("POST") { 3 } else { 1 }).filter(|it| !is_replaced(it));
        text.extend(own.chain(headers).flat_map(|line| [line, "\r\n"]));
        // A refusal may come before all is sent.
        _ = self.0.get_mut().write_all((text + "\r\n" + body).as_bytes());
    }

    /// An answer without its body; `None` if the API has hung up.
    pub fn head(&mut self) -> Option<Answer> {
        let status = self.line()?.split(' ').nth(1).and_then(|it| it.parse().ok()).expect("this is not HTTP");
        let header = |line: String| line.split_once(':').map(|(name, it)| (name.to_lowercase(), it.trim().to_owned()));
        let headers = std::iter::from_fn(|| header(self.line()?)).collect();
        Some(Answer { status, headers, body: String::new() })
    }

    /// The next part of a streamed body; `None` at its end.
    pub fn chunk(&mut self) -> Option<String> {
        let length = usize::from_str_radix(self.line().expect("the stream was cut").trim(), 16).unwrap();
        let text = self.take(length);
        self.line();
        (length > 0).then_some(text)
    }

    fn line(&mut self) -> Option<String> {
        let mut line = String::new();
        match self.0.read_line(&mut line) {
            Err(error) if error.kind() == std::io::ErrorKind::WouldBlock => panic!("the API says nothing"),
            read => read.is_ok_and(|count| count > 0).then_some(line),
        }
    }

    fn take(&mut self, length: usize) -> String {
        let mut bytes = vec![0; length];
        self.0.read_exact(&mut bytes).expect("the body was cut");
        String::from_utf8_lossy(&bytes).into()
    }
}

impl Answer {
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap_or_else(|_| panic!("expected JSON in {self:?}"))
    }

    /// The `return` of a request that must succeed.
    #[track_caller]
    pub fn returned(&self) -> Value {
        assert_eq!(self.status / 100, 2, "{self:?}");
        self.json()["return"].take()
    }

    #[track_caller]
    pub fn fails(&self, status: u16, reason: &str) {
        assert!(self.status == status && self.body.contains(reason), "expected {status} and {reason:?} in {self:?}");
    }
}
