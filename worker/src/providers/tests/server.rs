//! A loopback server that gives scripted answers, byte for byte, and keeps what it was asked.

use std::sync::{Arc, Mutex};

use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
};

use super::{Adapter, adapter};

#[derive(Clone)]
pub enum Reply {
    Bytes(String),
    Silence,
    HangUp,
}

pub fn reply(status: u16, headers: &str, body: &str) -> Reply {
    Reply::Bytes(format!("HTTP/1.1 {status} X\r\n{headers}content-length: {}\r\n\r\n{body}", body.len()))
}

pub fn ok(body: &str) -> Reply {
    reply(200, "", body)
}

#[derive(Clone, Debug)]
pub struct Request {
    /// Such as `GET /refund?page=2`.
    pub line: String,
    pub headers: String,
    pub body: String,
    pub connection: usize,
}

type Script = dyn Fn(&Request) -> Reply + Send + Sync;

pub struct Server {
    pub url: String,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Server {
    pub async fn start(script: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let server = Self { url: format!("http://{}", listener.local_addr().unwrap()), requests: Arc::default() };
        let (script, requests): (Arc<Script>, _) = (Arc::new(script), server.requests.clone());
        tokio::spawn(async move {
            for connection in 0..usize::MAX {
                let (stream, _) = listener.accept().await.unwrap();
                tokio::spawn(converse(stream, connection, script.clone(), requests.clone()));
            }
        });
        server
    }

    /// Answers by the first route whose text is in the request line.
    pub async fn with_routes(routes: Vec<(&'static str, Reply)>) -> Self {
        Self::start(move |request| {
            let route = routes.iter().find(|(text, _)| request.line.contains(text));
            route.map_or_else(|| reply(501, "", ""), |(_, reply)| reply.clone())
        })
        .await
    }

    pub fn adapter(&self, provider: &str, extra: &str) -> Box<dyn Adapter> {
        adapter(provider, &format!("api_url = '{}'\n{extra}", self.url))
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }

    pub fn count(&self, text: &str) -> usize {
        self.requests().iter().filter(|request| request.line.contains(text)).count()
    }
}

async fn converse(
    stream: TcpStream,
    connection: usize,
    script: Arc<Script>,
    requests: Arc<Mutex<Vec<Request>>>,
) -> Option<()> {
    let mut stream = BufReader::new(stream);
    loop {
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            stream.read_line(&mut head).await.ok().filter(|length| *length > 0)?;
        }
        let (line, headers) = head.split_once(" HTTP/1.1\r\n")?;
        let length = headers.lines().find_map(|header| header.strip_prefix("content-length: ")?.parse().ok());
        let mut body = vec![0; length.unwrap_or(0)];
        stream.read_exact(&mut body).await.ok()?;
        let request =
            Request { line: line.into(), headers: headers.into(), body: String::from_utf8(body).ok()?, connection };
        requests.lock().unwrap().push(request.clone());
        match script(&request) {
            Reply::Bytes(bytes) => stream.write_all(bytes.as_bytes()).await.ok()?,
            Reply::Silence => std::future::pending().await,
            Reply::HangUp => return None,
        }
    }
}
