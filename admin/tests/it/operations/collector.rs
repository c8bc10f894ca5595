//! Receives OTLP over HTTP and decodes its protobuf, as a collector does.

use std::sync::{Arc, Mutex};

use axum::body::Bytes;
use axum::extract::State;
use axum::routing::post;
use opentelemetry_proto::tonic::collector::metrics::v1::ExportMetricsServiceRequest;
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::metrics::v1::Metric;
use opentelemetry_proto::tonic::trace::v1::Span;
use paidonce_sandbox::stage::Plan;
use prost::Message;
use tokio::net::TcpListener;

#[derive(Default)]
struct Received {
    traces: Vec<ExportTraceServiceRequest>,
    metrics: Vec<ExportMetricsServiceRequest>,
}

type Shared = Arc<Mutex<Received>>;

pub struct Collector {
    url: String,
    received: Shared,
}

impl Collector {
    pub async fn start() -> Self {
        let (listener, received) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), Shared::default());
        let url = format!("http://{}", listener.local_addr().unwrap());
        let traces = async |State(received): State<Shared>, body: Bytes| {
            received.lock().unwrap().traces.push(Message::decode(body).unwrap());
        };
        let metrics = async |State(received): State<Shared>, body: Bytes| {
            received.lock().unwrap().metrics.push(Message::decode(body).unwrap());
        };
        let routes = axum::Router::new().route("/v1/traces", post(traces)).route("/v1/metrics", post(metrics));
        tokio::spawn(axum::serve(listener, routes.with_state(received.clone())).into_future());
        Self { url, received }
    }

    pub fn watching(&self, plan: Plan) -> Plan {
        plan.env("OTEL_EXPORTER_OTLP_ENDPOINT", &self.url)
            .env("OTEL_BSP_SCHEDULE_DELAY", "50")
            .env("OTEL_METRIC_EXPORT_INTERVAL", "500")
    }

    /// In the order in which they began.
    pub fn spans(&self) -> Vec<Span> {
        let received = self.received.lock().unwrap();
        let scopes = received.traces.iter().flat_map(|request| &request.resource_spans).flat_map(|of| &of.scope_spans);
        let mut spans: Vec<Span> = scopes.flat_map(|scope| scope.spans.clone()).collect();
        spans.sort_by_key(|span| span.start_time_unix_nano);
        spans
    }

    pub fn named(&self, name: &str) -> Vec<Span> {
        self.spans().into_iter().filter(|span| span.name == name).collect()
    }

    pub fn latest_metric(&self, name: &str) -> Option<Metric> {
        let received = self.received.lock().unwrap();
        let scopes =
            received.metrics.iter().flat_map(|request| &request.resource_metrics).flat_map(|of| &of.scope_metrics);
        scopes.flat_map(|scope| &scope.metrics).rfind(|metric| metric.name == name).cloned()
    }

    /// Every field of everything received.
    pub fn text(&self) -> String {
        let received = self.received.lock().unwrap();
        format!("{:?} {:?}", received.traces, received.metrics)
    }
}
