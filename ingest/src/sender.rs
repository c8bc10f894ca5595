//! The accounts that may call: how each proves itself, and what is counted and logged about it.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use paidonce_shared::{
    config::{Account, Config},
    signature::{NotAuthentic, Verifier},
    telemetry::metrics::{METRICS, Party},
};
use strum::VariantArray;

/// Anyone can send a callback, so a log line each would let anyone fill the disk. The metrics count them all.
const LOG_REFUSALS_EVERY: Duration = Duration::from_secs(10);

/// By merchant and account name.
pub struct Senders(pub(crate) HashMap<(String, String), Arc<Sender>>);

pub struct Sender {
    pub account: Account,
    pub verifier: Verifier,
    next_refusal_log: Mutex<Instant>,
    labels: Party,
}

#[derive(Clone, Copy, strum::IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Outcome {
    Stored,
    Repeat,
    NotAuthentic,
    BadBody,
    NotStored,
}

impl Senders {
    /// Reads the secrets that prove callbacks, and no others.
    pub fn read(config: &Config) -> anyhow::Result<Self> {
        let senders = config.accounts().map(|account| {
            let address = (account.merchant.clone(), account.name.clone());
            Ok((address, Arc::new(Sender::new(account)?)))
        });
        senders.collect::<anyhow::Result<_>>().map(Self)
    }
}

impl Sender {
    fn new(account: Account) -> anyhow::Result<Self> {
        let labels = Party::account(&account.merchant, &account.name);
        // A counter that begins at its first event hides that event from `increase()`.
        for outcome in Outcome::VARIANTS {
            METRICS.callbacks.add(0, &labels.with_outcome(outcome.into()));
        }
        Ok(Self { verifier: Verifier::new(&account)?, account, next_refusal_log: Mutex::new(Instant::now()), labels })
    }

    pub fn count(&self, outcome: Outcome) {
        METRICS.callbacks.add(1, &self.labels.with_outcome(outcome.into()));
    }

    pub fn refuse(&self, refusal: NotAuthentic) {
        self.count(Outcome::NotAuthentic);
        let (now, mut next) = (Instant::now(), self.next_refusal_log.lock().expect("no holder panics"));
        if now >= *next {
            *next = now + LOG_REFUSALS_EVERY;
            let Account { merchant, name, .. } = &self.account;
            tracing::warn!(merchant, account = name, %refusal, "refused a callback");
        }
    }
}
