//! The configured destinations, and one signed POST to one of them.

use std::{collections::HashMap, time::Duration};

use anyhow::Context;
use http::header::{CONTENT_TYPE, RETRY_AFTER};
use paidonce_shared::{
    calls::Lane,
    config::{self, Config},
    signature::StandardKey,
};
use reqwest::{Client, redirect, retry};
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
}

impl Destinations {
    /// Reads the destinations' secrets, and no others.
    pub fn read(config: &Config) -> anyhow::Result<Self> {
        let client = || {
            Client::builder()
                .redirect(redirect::Policy::none())
                .retry(retry::never())
                .no_proxy()
                .user_agent("paidonce")
                .connect_timeout(config.timing.delivery_timeout / 2)
        };
        // A kept connection that the other side has just closed fails like a lost answer. Where that
        // would need a person, each delivery gets a connection of its own.
        let (pooled, unpooled) = (client().build()?, client().pool_max_idle_per_host(0).build()?);
        let mut all: HashMap<String, HashMap<String, Destination>> = HashMap::new();
        for (merchant, settings) in &config.merchants {
            for (name, settings) in &settings.destinations {
                let secrets =
                    [("secret", Some(&settings.secret)), ("previous_secret", settings.previous_secret.as_ref())];
                let keys = secrets.into_iter().filter_map(|(key, source)| {
                    let read = source?.read().and_then(|secret| StandardKey::new(&secret));
                    Some(read.with_context(|| format!("merchants.{merchant}.destinations.{name}.{key}")))
                });
                let destination = Destination {
                    settings: settings.clone(),
                    keys: keys.collect::<anyhow::Result<_>>()?,
                    client: if settings.idempotent { pooled.clone() } else { unpooled.clone() },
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

impl Destination {
    pub(crate) async fn post(&self, key: &str, body: String, deadline: Instant) -> Answer {
        let timestamp = OffsetDateTime::now_utc().unix_timestamp().to_string();
        let signatures: Vec<String> =
            self.keys.iter().map(|secret| secret.sign(key, &timestamp, body.as_bytes())).collect();
        let Some(time_left) = deadline.checked_duration_since(Instant::now()) else {
            return Answer::new(Outcome::NotDelivered, "the lease lapsed before the call began");
        };
        let request = self
            .client
            .post(self.settings.url.clone())
            .timeout(time_left)
            .header(CONTENT_TYPE, "application/json")
            .header("webhook-id", key)
            .header("webhook-timestamp", timestamp)
            .header("webhook-signature", signatures.join(" "))
            .header("idempotency-key", key)
            .body(body);
        match request.send().await {
            Ok(response) => {
                let pause = response.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
                let status = response.status();
                if response.content_length().is_some_and(|length| length <= MAX_DRAINED_BYTES) {
                    _ = response.bytes().await;
                }
                Answer {
                    retry_after: pause.map(Duration::from_secs),
                    ..Answer::new(status.into(), format!("answered {status}"))
                }
            }
            Err(error) if error.is_connect() => {
                let error = anyhow::Error::from(error.without_url());
                Answer::new(Outcome::NotDelivered, format!("could not connect: {}", error.root_cause()))
            }
            Err(error) if error.is_timeout() => Answer::new(Outcome::Unknown, "did not answer in time"),
            Err(_) => Answer::new(Outcome::Unknown, "closed the connection without an answer"),
        }
    }
}
