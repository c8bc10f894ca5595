//! What each process counts and times. The same instruments feed `/metrics` and OTLP.
//! A label's value comes from the configuration or from a fixed list, never from a request.

use std::sync::{Arc, LazyLock};

pub use opentelemetry::KeyValue;
use opentelemetry::{
    global,
    metrics::{Counter, Histogram},
};

/// From one commit on a local disk to the longest default timeout.
const SECONDS: [f64; 12] = [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1.0, 2.5, 10.0, 30.0];

pub struct Metrics {
    pub callbacks: Counter<u64>,
    pub callback_duration: Histogram<f64>,
    pub credits: Counter<u64>,
    pub repeated_reports: Counter<u64>,
    pub batch_duration: Histogram<f64>,
    pub relayed_batches: Counter<u64>,
    pub broker_failures: Counter<u64>,
    pub provider_duration: Histogram<f64>,
    pub delivery_duration: Histogram<f64>,
    pub api_duration: Histogram<f64>,
}

pub static METRICS: LazyLock<Metrics> = LazyLock::new(|| {
    let meter = global::meter(super::NAME);
    let counter = |name: &'static str, what: &'static str| meter.u64_counter(name).with_description(what).build();
    let timer = |name: &'static str, what: &'static str| {
        meter.f64_histogram(name).with_description(what).with_unit("s").with_boundaries(SECONDS.into()).build()
    };
    Metrics {
        callbacks: counter("paidonce.callbacks", "Callbacks, by how they were answered"),
        callback_duration: timer("paidonce.callback.duration", "From an authentic callback's arrival to its answer"),
        credits: counter("paidonce.credits", "Payments credited to sales"),
        repeated_reports: counter("paidonce.repeated_reports", "Reports of a payment that claimed nothing new"),
        batch_duration: timer("paidonce.batch.duration", "Transactions on work from a queue"),
        relayed_batches: counter("paidonce.relayed_batches", "Batches that the relay published when they fell due"),
        broker_failures: counter("paidonce.broker.failures", "Connections to RabbitMQ that broke or could not be made"),
        provider_duration: timer("paidonce.provider.request.duration", "Requests to providers"),
        delivery_duration: timer("paidonce.delivery.duration", "Tries to deliver to a destination"),
        api_duration: timer("paidonce.api.request.duration", "Requests to the API and the console"),
    }
});

/// Shares its text, so that a label made once costs no allocation when it is used.
pub fn label(key: &'static str, value: &str) -> KeyValue {
    KeyValue::new(key, Arc::<str>::from(value))
}

/// The labels of one provider account or destination.
pub struct Party([KeyValue; 2]);

impl Party {
    pub fn account(merchant: &str, name: &str) -> Self {
        Self([label("merchant", merchant), label("account", name)])
    }

    pub fn destination(merchant: &str, name: &str) -> Self {
        Self([label("merchant", merchant), label("destination", name)])
    }

    pub fn with_outcome(&self, outcome: &'static str) -> [KeyValue; 3] {
        let [merchant, name] = self.0.clone();
        [merchant, name, KeyValue::new("outcome", outcome)]
    }
}
