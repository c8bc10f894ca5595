//! Callbacks as values, and the sender that delivers them as a provider would: with retries, and faults on request.

use std::sync::Arc;
use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use bytes::Bytes;
use reqwest::StatusCode;
use time::OffsetDateTime;
use tokio::sync::{Notify, Semaphore};

use super::CallbackFault;
use super::book::next_id;
use super::dialects::{Dialect, Keys, Message};

/// About five minutes of retries: a provider's ladder, shortened so that a run can wait for it.
const RETRIES: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(100))
    .with_max_delay(Duration::from_secs(3))
    .with_max_times(100);
/// Keeps a burst of callbacks well inside the limit on open files.
const CONNECTIONS: usize = 32;
/// A callback held for reordering goes out after this long if no other overtakes it.
const REORDER_PATIENCE: Duration = Duration::from_secs(3);

/// One announcement. It is signed afresh at each send, as providers do, so it can be kept and sent at any time.
#[derive(Clone)]
pub struct Callback {
    pub body: Bytes,
    id: String,
    age: Duration,
    dialect: &'static dyn Dialect,
    keys: Arc<Keys>,
}

impl Callback {
    pub(super) fn new(body: impl Into<Bytes>, dialect: &'static dyn Dialect, keys: Arc<Keys>) -> Self {
        Self { body: body.into(), id: format!("msg_{}", next_id()), age: Duration::ZERO, dialect, keys }
    }

    /// The same body from somebody who does not have the account's secrets.
    pub fn forged(&self) -> Self {
        Self { keys: Arc::new(self.dialect.keys(self.keys.mode, self.keys.signing)), ..self.clone() }
    }

    /// As if signed this long before it is sent.
    pub fn signed_ago(&self, age: Duration) -> Self {
        Self { age, ..self.clone() }
    }

    /// The headers that authenticate it now.
    pub fn headers(&self) -> Vec<(&'static str, String)> {
        let timestamp = (OffsetDateTime::now_utc() - self.age).unix_timestamp().to_string();
        self.dialect.sign(&self.keys, &Message { id: &self.id, timestamp: &timestamp, body: &self.body })
    }

    /// Ready to send, or to alter first.
    pub fn request(&self, client: &reqwest::Client, url: &str) -> reqwest::RequestBuilder {
        let request = client.post(url).header("content-type", "application/json").body(self.body.clone());
        self.headers().into_iter().fold(request, |request, (name, value)| request.header(name, value))
    }
}

pub(super) struct Sender {
    client: reqwest::Client,
    connections: Semaphore,
    sent: Notify,
}

impl Sender {
    pub fn new() -> anyhow::Result<Self> {
        Ok(Self { client: crate::loopback::client()?, connections: Semaphore::new(CONNECTIONS), sent: Notify::new() })
    }

    pub async fn send(&self, callback: &Callback, url: &str) -> reqwest::Result<StatusCode> {
        let _connection = self.connections.acquire().await;
        Ok(callback.request(&self.client, url).send().await?.status())
    }

    pub async fn send_until_acknowledged(&self, callback: &Callback, url: &str) -> anyhow::Result<()> {
        let send = async || {
            let status = self.send(callback, url).await?;
            anyhow::ensure!(status == StatusCode::OK, "{url} answered {status}");
            Ok(())
        };
        send.retry(RETRIES).await
    }

    pub async fn announce(&self, callback: Callback, url: String, fault: Option<CallbackFault>) {
        match fault {
            Some(CallbackFault::Drop) => return,
            Some(CallbackFault::Delay(wait)) => tokio::time::sleep(wait).await,
            Some(CallbackFault::Reorder) => _ = tokio::time::timeout(REORDER_PATIENCE, self.sent.notified()).await,
            Some(CallbackFault::Repeat) | None => {}
        }
        let copies = if fault == Some(CallbackFault::Repeat) { 2 } else { 1 };
        let sends = (0..copies).map(|_| self.send_until_acknowledged(&callback, &url));
        if let Err(error) = futures_util::future::try_join_all(sends).await {
            tracing::warn!("a simulated provider gave up on a callback: {error:#}");
        }
        self.sent.notify_waiters();
    }
}
