//! The load generator. It shares its cores with what it measures, so requests are built and signed beforehand,
//! and one thread writes them to keep-alive connections.

use std::io::Write;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use tokio::net::TcpStream;
use tokio::task::JoinSet;
use url::Url;

use super::wire::Wire;
use super::{LONGEST_PHASE, on_one_thread};
use crate::providers::Callback;
use crate::shop::Shop;

pub const CONNECTIONS: usize = 256;

/// The bytes of one request. Cheap to clone.
#[derive(Clone, Debug)]
pub struct Request(Arc<[u8]>);

impl Request {
    /// Signed now, so it has to be sent within the provider's tolerance.
    pub fn callback(merchant: &str, account: &str, callback: &Callback) -> Self {
        Self::new("POST", &format!("/callbacks/{merchant}/{account}"), &callback.headers(), &callback.body)
    }

    /// A call to the merchant API. The path leaves out `/v1`.
    pub fn api(shop: &Shop, method: &str, path: &str, body: &str) -> Self {
        Self::new(
            method,
            &format!("/v1{path}"),
            &[("authorization", format!("Bearer {}", shop.key()))],
            body.as_bytes(),
        )
    }

    /// A page of the console, for the session that has this cookie.
    pub fn page(cookie: &str, path: &str) -> Self {
        Self::new("GET", path, &[("cookie", cookie.to_owned())], b"")
    }

    fn new(method: &str, path: &str, headers: &[(&str, String)], body: &[u8]) -> Self {
        let mut bytes = format!("{method} {path} HTTP/1.1\r\nhost: 127.0.0.1\r\n").into_bytes();
        let length = ("content-length", body.len().to_string());
        for (name, value) in headers.iter().chain([&("content-type", "application/json".to_owned()), &length]) {
            write!(bytes, "{name}: {value}\r\n").expect("a vector takes any write");
        }
        Self([&bytes, &b"\r\n"[..], body].concat().into())
    }
}

#[derive(Clone, Debug)]
pub struct Latencies(Vec<Duration>);

impl Latencies {
    pub fn new(mut each: Vec<Duration>) -> Self {
        each.sort_unstable();
        Self(each)
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    /// The least time within which this share of them ended.
    pub fn percentile(&self, percent: usize) -> Duration {
        self.0.get((self.0.len() * percent).div_ceil(100).saturating_sub(1)).copied().unwrap_or_default()
    }
}

#[derive(Clone, Debug)]
pub struct Sent {
    /// When the first request went, with every connection already open.
    pub began: Instant,
    /// Until the last answer.
    pub took: Duration,
    pub latencies: Latencies,
}

pub struct Connection(Wire);

impl Connection {
    pub async fn open(url: &str) -> Result<Self> {
        let url = Url::parse(url)?;
        let port = url.port().filter(|_| url.host_str() == Some("127.0.0.1"));
        let address = SocketAddr::from((Ipv4Addr::LOCALHOST, port.context("load goes only to a port of 127.0.0.1")?));
        Wire::new(TcpStream::connect(address).await?).map(Self)
    }

    /// Fails unless the answer is a success.
    pub async fn exchange(&mut self, request: &Request) -> Result<()> {
        self.0.write(&request.0).await?;
        let answer = self.0.read("", |answer| {
            let text = String::from_utf8_lossy;
            let is_success = answer.first_line.starts_with(b"HTTP/1.1 2");
            ensure!(is_success, "a request was answered {}: {}", text(answer.first_line).trim(), text(answer.body));
            Ok(())
        });
        answer.await?
    }
}

/// Sends each request once, in order, on [`CONNECTIONS`] connections. Fails unless every answer is a success.
pub async fn send(url: &str, requests: &[Request]) -> Result<Sent> {
    send_on(CONNECTIONS, url, requests).await
}

pub async fn send_on(connections: usize, url: &str, requests: &[Request]) -> Result<Sent> {
    let (url, requests) = (url.to_owned(), Arc::<[Request]>::from(requests));
    let sending = async move {
        let mut open = Vec::new();
        for _ in 0..connections.min(requests.len()) {
            open.push(Connection::open(&url).await?);
        }
        let (next, began, mut senders) = (Arc::new(AtomicUsize::new(0)), Instant::now(), JoinSet::new());
        for connection in open {
            senders.spawn(take_turns(connection, requests.clone(), next.clone()));
        }
        let mut each = Vec::with_capacity(requests.len());
        while let Some(finished) = senders.join_next().await {
            each.append(&mut finished??);
        }
        Ok(Sent { began, took: began.elapsed(), latencies: Latencies::new(each) })
    };
    on_one_thread(async { tokio::time::timeout(LONGEST_PHASE, sending).await.context("the load was not answered")? })
        .await?
}

async fn take_turns(
    mut connection: Connection,
    requests: Arc<[Request]>,
    next: Arc<AtomicUsize>,
) -> Result<Vec<Duration>> {
    let mut each = Vec::new();
    while let Some(request) = requests.get(next.fetch_add(1, Ordering::Relaxed)) {
        let began = Instant::now();
        connection.exchange(request).await?;
        each.push(began.elapsed());
    }
    Ok(each)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_percentile_is_a_time_that_was_seen() {
        let latencies = Latencies::new((1..=200).rev().map(Duration::from_millis).collect());
        assert_eq!([50, 99, 100].map(|percent| latencies.percentile(percent).as_millis()), [100, 198, 200]);
    }
}
