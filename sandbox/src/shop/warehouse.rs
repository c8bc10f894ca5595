//! A destination for deliveries and notifications. It checks their Standard Webhooks signatures with code of its
//! own, records every call, and misbehaves on request.

use std::collections::{HashMap, HashSet, VecDeque};
use std::mem::DropGuard;
use std::net::Ipv4Addr;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use anyhow::Result;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use bytes::Bytes;
use hmac::{Hmac, KeyInit, Mac};
use serde_json::Value;
use sha2::Sha256;
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use crate::secrets;

/// How far a signature's time may be from ours, as in the reference libraries.
const TOLERANCE: Duration = Duration::from_mins(5);

/// The type of a call that asks for goods. Any other is a notification.
const DELIVERY: &str = "fulfilment.requested";

/// What a warehouse does with an authentic call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reply {
    /// Acts, and answers 200.
    Accept,
    /// Does nothing, and answers with this status.
    Refuse(u16),
    /// Does nothing until the standing reply is next set, and then follows that.
    Hang,
    /// Acts, and answers with this status, as a proxy in front of it might.
    ActThenFail(u16),
    /// Acts, and never answers.
    ActThenHang,
}

#[derive(Clone, Debug)]
pub struct Call {
    /// The `webhook-id` header.
    pub key: String,
    pub idempotency_key: String,
    /// Empty unless traces are exported.
    pub traceparent: String,
    /// Null if it was not JSON.
    pub body: Value,
    pub authentic: bool,
    /// Whether another call with this key was still waiting for its answer.
    pub overlapped: bool,
    pub received: Instant,
}

impl Call {
    pub fn order(&self) -> &str {
        self.body["data"]["order"].as_str().unwrap_or_default()
    }

    pub fn item(&self) -> &str {
        self.body["data"]["item"].as_str().unwrap_or_default()
    }
}

/// Dropping it closes its port.
#[derive(Debug)]
pub struct Warehouse {
    url: String,
    desk: Arc<Desk>,
    _serving: AbortOnDropHandle<std::io::Result<()>>,
}

#[derive(Debug)]
struct Desk {
    signing_key: String,
    idempotent: bool,
    standing_reply: watch::Sender<Reply>,
    records: Mutex<Records>,
}

#[derive(Debug, Default)]
struct Records {
    next_replies: VecDeque<Reply>,
    calls: Vec<Call>,
    /// Positions in `calls`.
    acted_on: Vec<usize>,
    keys_acted_on: HashSet<String>,
    unanswered: HashMap<String, usize>,
    mishaps: usize,
}

impl Warehouse {
    /// Listens on a free loopback port. An `idempotent` warehouse acts once per key; any other acts on every call.
    pub async fn start(signing_key: String, idempotent: bool) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let url = format!("http://{}/", listener.local_addr()?);
        let standing_reply = watch::Sender::new(Reply::Accept);
        let desk = Arc::new(Desk { signing_key, idempotent, standing_reply, records: Mutex::default() });
        let routes = axum::Router::new().route("/", axum::routing::post(receive)).with_state(desk.clone());
        let serving = tokio::spawn(axum::serve(listener, routes).into_future());
        Ok(Self { url, desk, _serving: AbortOnDropHandle::new(serving) })
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    pub fn is_idempotent(&self) -> bool {
        self.desk.idempotent
    }

    /// The secret that a sender must sign with.
    pub fn secret(&self) -> String {
        secrets::for_standard_webhooks(&self.desk.signing_key)
    }

    /// Sets the reply to all calls from now on.
    pub fn reply(&self, reply: Reply) {
        self.desk.standing_reply.send_replace(reply);
    }

    /// Queues a reply for one call, ahead of the standing one.
    pub fn reply_once(&self, reply: Reply) {
        self.desk.records().next_replies.push_back(reply);
    }

    /// Drops the queued replies that no call has had yet.
    pub fn forget_replies(&self) {
        self.desk.records().next_replies.clear();
    }

    /// How many calls got any reply but [`Reply::Accept`].
    pub fn mishaps(&self) -> usize {
        self.desk.records().mishaps
    }

    /// Whether it has acted on a call for that order.
    pub fn has_served(&self, order: &str) -> bool {
        !self.acted_on(|call| call.order() == order).is_empty()
    }

    /// Every call, in the order received, whatever became of it.
    pub fn calls(&self) -> Vec<Call> {
        self.desk.records().calls.clone()
    }

    /// The deliveries that goods left for.
    pub fn parcels(&self) -> Vec<Call> {
        self.acted_on(|call| call.body["type"] == DELIVERY)
    }

    /// The other calls that it acted on.
    pub fn notifications(&self) -> Vec<Call> {
        self.acted_on(|call| call.body["type"] != DELIVERY)
    }

    /// Parcels and notifications together, without copying them.
    pub fn count(&self) -> usize {
        self.desk.records().acted_on.len()
    }

    fn acted_on(&self, wanted: impl Fn(&Call) -> bool) -> Vec<Call> {
        let records = self.desk.records();
        records.acted_on.iter().map(|position| &records.calls[*position]).filter(|call| wanted(call)).cloned().collect()
    }
}

async fn receive(State(desk): State<Arc<Desk>>, headers: HeaderMap, body: Bytes) -> StatusCode {
    let key = header(&headers, "webhook-id");
    let authentic = desk.is_authentic(&headers, &body);
    let position = desk.record(Call {
        key: key.to_owned(),
        idempotency_key: header(&headers, "idempotency-key").to_owned(),
        traceparent: header(&headers, "traceparent").to_owned(),
        body: serde_json::from_slice(&body).unwrap_or_default(),
        authentic,
        overlapped: false,
        received: Instant::now(),
    });
    // A guard, because this future is dropped when the caller hangs up.
    let _unanswered = DropGuard::new(&desk, |desk| desk.answered(key));
    if !authentic {
        return StatusCode::UNAUTHORIZED;
    }

    let mut standing = desk.standing_reply.subscribe();
    let mut reply = desk.records().next_replies.pop_front().unwrap_or(*standing.borrow());
    desk.records().mishaps += usize::from(reply != Reply::Accept);
    loop {
        if matches!(reply, Reply::Accept | Reply::ActThenFail(_) | Reply::ActThenHang) {
            desk.act(position, key);
        }
        match reply {
            Reply::Accept => return StatusCode::OK,
            Reply::Refuse(status) | Reply::ActThenFail(status) => {
                return StatusCode::from_u16(status).expect("a reply's status has three digits");
            }
            Reply::ActThenHang => return std::future::pending().await,
            Reply::Hang => {
                standing.changed().await.expect("the desk holds the sender");
                reply = *standing.borrow_and_update();
            }
        }
    }
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> &'a str {
    headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}

impl Desk {
    fn records(&self) -> MutexGuard<'_, Records> {
        self.records.lock().unwrap()
    }

    fn is_authentic(&self, headers: &HeaderMap, body: &[u8]) -> bool {
        let (id, timestamp) = (header(headers, "webhook-id"), header(headers, "webhook-timestamp"));
        let now = time::OffsetDateTime::now_utc().unix_timestamp();
        let fresh = timestamp.parse().is_ok_and(|sent: i64| sent.abs_diff(now) <= TOLERANCE.as_secs());
        let mac = Hmac::<Sha256>::new_from_slice(self.signing_key.as_bytes()).expect("HMAC takes a key of any length");
        let mac = mac.chain_update(format!("{id}.{timestamp}.")).chain_update(body);
        let expected = format!("v1,{}", STANDARD.encode(mac.finalize().into_bytes()));
        fresh && header(headers, "webhook-signature").split(' ').any(|signature| signature == expected)
    }

    fn record(&self, call: Call) -> usize {
        let mut records = self.records();
        let unanswered = records.unanswered.entry(call.key.clone()).or_default();
        *unanswered += 1;
        let overlapped = *unanswered > 1;
        records.calls.push(Call { overlapped, ..call });
        records.calls.len() - 1
    }

    fn act(&self, position: usize, key: &str) {
        let mut records = self.records();
        if records.keys_acted_on.insert(key.to_owned()) || !self.idempotent {
            records.acted_on.push(position);
        }
    }

    fn answered(&self, key: &str) {
        if let Some(unanswered) = self.records().unanswered.get_mut(key) {
            *unanswered -= 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn it_acts_only_on_a_fresh_signature_of_the_body_and_only_an_idempotent_one_skips_repeats() {
        let body = r#"{"type": "fulfilment.requested"}"#;
        for (idempotent, parcels) in [(true, 1), (false, 2)] {
            let warehouse = Warehouse::start(secrets::random(), idempotent).await.unwrap();
            let signer = standardwebhooks::Webhook::new(&warehouse.secret()).unwrap();
            for (signed, age, status) in [("{}", 0, 401), (body, 600, 401), (body, 0, 200), (body, 0, 200)] {
                let timestamp = time::OffsetDateTime::now_utc().unix_timestamp() - age;
                let request = crate::loopback::client().unwrap().post(warehouse.url()).body(body);
                let request = request.header("webhook-id", "k").header("webhook-timestamp", timestamp);
                let request =
                    request.header("webhook-signature", signer.sign("k", timestamp, signed.as_bytes()).unwrap());
                assert_eq!(request.send().await.unwrap().status(), status, "{signed}, {age} s old");
            }
            assert_eq!((warehouse.calls().len(), warehouse.parcels().len()), (4, parcels));
        }
    }
}
