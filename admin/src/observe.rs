//! A span and a timing for each request to the API or the console. This port is the merchant's own,
//! so a `traceparent` from the shop is followed.

use std::time::Instant;

use axum::{
    extract::{MatchedPath, Request},
    middleware::Next,
    response::Response,
};
use http::Method;
use paidonce_shared::telemetry::{
    metrics::{KeyValue, METRICS, label},
    trace::{self, Span, SpanKind, TRACEPARENT, TraceParent},
};

const METHODS: [Method; 4] = [Method::GET, Method::PUT, Method::POST, Method::DELETE];

pub async fn request(request: Request, next: Next) -> Response {
    let began = Instant::now();
    // The route's pattern and a known method, so that no caller's text becomes a label.
    let method = if METHODS.contains(request.method()) { request.method().as_str() } else { "OTHER" };
    let pattern = request.extensions().get().map_or("unknown", MatchedPath::as_str);
    let route = format!("{method} {pattern}");
    let cause = request.headers().get(TRACEPARENT).and_then(|value| Some(TraceParent(value.to_str().ok()?.into())));
    let route_label = label("route", &route);
    let answering = async {
        let response = next.run(request).await;
        let status = i64::from(response.status().as_u16());
        trace::note(|| [KeyValue::new("http.response.status_code", status)]);
        if response.status().is_server_error() {
            trace::fail(|| response.status().to_string());
        }
        METRICS.api_duration.record(began.elapsed().as_secs_f64(), &[route_label, KeyValue::new("status", status)]);
        response
    };
    Span::caused_by(route, SpanKind::Server, &cause).around(answering).await
}
