//! The configured destinations, and one signed POST to one of them.

use std::{collections::HashMap, path::Path};

use anyhow::{Context, ensure};
use http::header::CONTENT_TYPE;
use paidonce_shared::{
    calls::{Lane, retry_after},
    config::{self, Config},
    signature::StandardKey,
    telemetry::{
        metrics::{METRICS, Party},
        trace::{TRACEPARENT, TraceParent},
    },
};
use reqwest::{Certificate, Client, redirect, retry};
use time::OffsetDateTime;
use tokio::time::Instant;

use crate::outcome::{Answer, Outcome};

/// An answer's body is read only so that its connection can be used again.
const MAX_DRAINED_BYTES: u64 = 16 << 10;

pub struct Destinations(HashMap<String, HashMap<String, Destination>>);

pub struct Destination {
    pub settings: config::Destination,
    keys: Vec<StandardKey>,
    client: Client,
    labels: Party,
}

impl Destinations {
    /// Reads the destinations' secrets, and no others.
    pub fn read(config: &Config) -> anyhow::Result<Self> {
        // A kept connection that the other side has just closed fails like a lost answer. Where that
        // would need a person, each delivery gets a connection of its own.
        let client = |idempotent: bool| {
            Client::builder()
                .pool_max_idle_per_host(if idempotent { usize::MAX } else { 0 })
                .redirect(redirect::Policy::none())
                .retry(retry::never())
                .no_proxy()
                .user_agent("paidonce")
                .connect_timeout(config.timing.delivery_timeout / 2)
        };
        let (pooled, unpooled) = (client(true).build()?, client(false).build()?);
        let mut all: HashMap<String, HashMap<String, Destination>> = HashMap::new();
        for (merchant, settings) in &config.merchants {
            for (name, settings) in &settings.destinations {
                let secrets =
                    [("secret", Some(&settings.secret)), ("previous_secret", settings.previous_secret.as_ref())];
                let keys = secrets.into_iter().filter_map(|(key, source)| {
                    let read = source?.read().and_then(|secret| StandardKey::new(&secret));
                    Some(read.with_context(|| format!("merchants.{merchant}.destinations.{name}.{key}")))
                });
                let client = match &settings.ca_file {
                    Some(file) => authorities(file)
                        .and_then(|trusted| Ok(client(settings.idempotent).tls_certs_only(trusted).build()?))
                        .with_context(|| format!("merchants.{merchant}.destinations.{name}.ca_file"))?,
                    None if settings.idempotent => pooled.clone(),
                    None => unpooled.clone(),
                };
                let destination = Destination {
                    settings: settings.clone(),
                    keys: keys.collect::<anyhow::Result<_>>()?,
                    client,
                    labels: Party::destination(merchant, name),
                };
                all.entry(merchant.clone()).or_default().insert(name.clone(), destination);
            }
        }
        Ok(Self(all))
    }

    pub(crate) fn of(&self, lane: &Lane) -> Option<&Destination> {
        self.0.get(&lane.merchant)?.get(&lane.target)
    }
}

fn authorities(file: &Path) -> anyhow::Result<Vec<Certificate>> {
    let pem = std::fs::read(file).with_context(|| format!("cannot read {}", file.display()))?;
    let certificates = Certificate::from_pem_bundle(&pem)?;
    ensure!(!certificates.is_empty(), "{} holds no PEM certificate", file.display());
    Ok(certificates)
}

impl Destination {
    pub(crate) async fn post(&self, key: &str, body: String, deadline: Instant) -> Answer {
        let began = Instant::now();
        let answer = self.send(key, body, deadline).await;
        METRICS
            .delivery_duration
            .record(began.elapsed().as_secs_f64(), &self.labels.with_outcome(answer.outcome.into()));
        answer
    }

    async fn send(&self, key: &str, body: String, deadline: Instant) -> Answer {
        let timestamp = OffsetDateTime::now_utc().unix_timestamp().to_string();
        let signatures: Vec<String> =
            self.keys.iter().map(|secret| secret.sign(key, &timestamp, body.as_bytes())).collect();
        let Some(time_left) = deadline.checked_duration_since(Instant::now()) else {
            return Answer::new(Outcome::NotDelivered, "the lease lapsed before the call began");
        };
        let mut request = self
            .client
            .post(self.settings.url.clone())
            .timeout(time_left)
            .header(CONTENT_TYPE, "application/json")
            .header("webhook-id", key)
            .header("webhook-timestamp", timestamp)
            .header("webhook-signature", signatures.join(" "))
            .header("idempotency-key", key)
            .body(body);
        if let Some(TraceParent(trace)) = TraceParent::current() {
            request = request.header(TRACEPARENT, trace);
        }
        match request.send().await {
            Ok(response) => {
                let pause = retry_after(response.headers());
                let status = response.status();
                if response.content_length().is_some_and(|length| length <= MAX_DRAINED_BYTES) {
                    _ = response.bytes().await;
                }
                Answer { retry_after: pause, ..Answer::new(status.into(), format!("answered {status}")) }
            }
            Err(error) if error.is_connect() => {
                let error = anyhow::Error::from(error.without_url());
                Answer::new(Outcome::NotDelivered, format!("could not be reached: {}", error.root_cause()))
            }
            Err(error) if error.is_timeout() => Answer::new(Outcome::Unknown, "did not answer in time"),
            Err(_) => Answer::new(Outcome::Unknown, "closed the connection without an answer"),
        }
    }
}
