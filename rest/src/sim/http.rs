//! As much of an HTTP/1.1 server as the simulator needs.

use std::sync::Arc;

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;

/// For a request's head and body together.
const MAX_REQUEST: u64 = 64 << 10;
const MAX_CLIENTS: usize = 2048;

#[derive(Clone, Debug, Default)]
pub struct Request {
    pub method: String,
    pub target: String,
    /// The names are in lower case.
    pub headers: Vec<(String, String)>,
    pub body: String,
}

impl Request {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(it, _)| it == name).map(|(_, value)| value.as_str())
    }
}

/// `headers` are whole lines.
pub fn response(status: u16, headers: &[&str], body: &str) -> Vec<u8> {
    let headers: String = headers.iter().map(|line| format!("{line}\r\n")).collect();
    format!("HTTP/1.1 {status} \r\n{headers}Content-Length: {}\r\n\r\n{body}", body.len()).into()
}

/// Its clients' sockets close when it is dropped, and each after a response that says so.
pub async fn serve(listener: TcpListener, answer: impl Fn(Request) -> Vec<u8> + Send + Sync + 'static) {
    let (answer, mut clients) = (Arc::new(answer), JoinSet::new());
    while let Ok((socket, _)) = listener.accept().await {
        while clients.try_join_next().is_some() {}
        let (answer, mut socket) = (answer.clone(), BufReader::with_capacity(1024, socket));
        if clients.len() < MAX_CLIENTS {
            clients.spawn(async move {
                while let Some(response) = read(&mut socket).await.map(&*answer) {
                    let closes = response.windows(17).take(200).any(|it| it == b"Connection: close");
                    if socket.write_all(&response).await.is_err() || closes {
                        break;
                    }
                }
            });
        }
    }
}

async fn read(socket: &mut BufReader<TcpStream>) -> Option<Request> {
    let (mut socket, mut head) = (socket.take(MAX_REQUEST), String::new());
    while !head.ends_with("\r\n\r\n") {
        socket.read_line(&mut head).await.ok().filter(|count| *count > 0)?;
    }
    let (method, target) = head.split(' ').next().zip(head.split(' ').nth(1))?;
    let headers = head.lines().skip(1).filter_map(|line| line.split_once(':'));
    let headers = headers.map(|(name, value)| (name.to_lowercase(), value.trim().to_owned())).collect();
    let mut request = Request { method: method.into(), target: target.into(), headers, body: String::new() };
    let length = request.header("content-length").map_or(Some(0), |it| it.parse().ok())?;
    let count = socket.take(length).read_to_string(&mut request.body).await.ok()?;
    (count as u64 == length).then_some(request)
}
