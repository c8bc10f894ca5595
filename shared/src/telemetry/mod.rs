//! Logs, traces and metrics. None holds a secret or a customer's details, and nothing here can hold up a payment:
//! exporters run on threads of their own and drop what a collector does not take.

mod logs;
pub mod metrics;
pub mod trace;

use std::{env, time::Duration};

use anyhow::{Context, ensure};
use opentelemetry::{KeyValue, global, trace::TracerProvider};
use opentelemetry_otlp::{MetricExporter, SpanExporter};
use opentelemetry_sdk::{Resource, metrics::SdkMeterProvider, resource::EnvResourceDetector, trace::SdkTracerProvider};
use prometheus::Registry;
use tokio::task::spawn_blocking;

pub(crate) const NAME: &str = "paidonce";
/// How long a stopping process waits for a collector to take its last spans and metrics.
const LAST_CALL: Duration = Duration::from_secs(2);

pub(crate) struct Telemetry {
    /// What `/metrics` serves.
    pub registry: Registry,
    meters: SdkMeterProvider,
    tracers: Option<SdkTracerProvider>,
}

impl Telemetry {
    /// Once per process, before any instrument is used.
    pub fn start() -> anyhow::Result<Self> {
        logs::start();
        let (registry, resource) = (Registry::new(), resource());
        let scraped = opentelemetry_prometheus::exporter().with_registry(registry.clone()).scope_info_enabled(false);
        let mut meters = SdkMeterProvider::builder().with_resource(resource.clone()).with_reader(scraped.build()?);
        if is_exported("METRICS")? {
            let exporter = MetricExporter::builder().with_http().build().context("cannot export metrics by OTLP")?;
            meters = meters.with_periodic_exporter(exporter);
        }
        let meters = meters.build();
        global::set_meter_provider(meters.clone());

        let mut tracers = None;
        if is_exported("TRACES")? {
            let exporter = SpanExporter::builder().with_http().build().context("cannot export traces by OTLP")?;
            let provider = SdkTracerProvider::builder().with_resource(resource).with_batch_exporter(exporter).build();
            trace::TRACER.get_or_init(|| provider.tracer(NAME));
            tracers = Some(provider);
        }
        Ok(Self { registry, meters, tracers })
    }

    pub async fn finish(self) {
        let Self { meters, tracers, .. } = self;
        let spans = spawn_blocking(move || tracers.map(|tracers| tracers.shutdown()));
        let metrics = spawn_blocking(move || meters.shutdown());
        _ = tokio::time::timeout(LAST_CALL, async { tokio::join!(spans, metrics) }).await;
    }
}

/// OpenTelemetry counts an empty variable as unset.
fn setting(variable: &str) -> Option<String> {
    env::var(variable).ok().filter(|value| !value.is_empty())
}

/// A signal is exported only to an endpoint that someone named.
fn is_exported(signal: &str) -> anyhow::Result<bool> {
    let otlp = |what| {
        setting(&format!("OTEL_EXPORTER_OTLP_{signal}_{what}")).or(setting(&format!("OTEL_EXPORTER_OTLP_{what}")))
    };
    let is = |variable: &str, word| setting(variable).is_some_and(|value| value.eq_ignore_ascii_case(word));
    if otlp("ENDPOINT").is_none() || is("OTEL_SDK_DISABLED", "true") || is(&format!("OTEL_{signal}_EXPORTER"), "none") {
        return Ok(false);
    }
    ensure!(
        otlp("PROTOCOL").is_none_or(|protocol| protocol == "http/protobuf"),
        "OTEL_EXPORTER_OTLP_PROTOCOL must be http/protobuf, which a collector usually takes on port 4318"
    );
    Ok(true)
}

fn resource() -> Resource {
    let defaults = [
        KeyValue::new("service.name", NAME),
        KeyValue::new("service.version", env!("CARGO_PKG_VERSION")),
        // Keeps the counters of two pods apart.
        KeyValue::new("service.instance.id", format!("{:016x}", fastrand::u64(..))),
    ];
    Resource::builder_empty()
        .with_attributes(defaults)
        .with_detector(Box::new(EnvResourceDetector::new()))
        .with_attributes(setting("OTEL_SERVICE_NAME").map(|name| KeyValue::new("service.name", name)))
        .build()
}
