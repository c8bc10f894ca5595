//! Spans, and the trace context that rows and messages carry between them. With no exporter it all does nothing.
//!
//! Work that is batched gets one span. It continues the trace of its first cause and links to the others,
//! so a lone payment is one trace from end to end and a crowd costs a span per batch.

use std::{borrow::Cow, collections::HashMap, sync::OnceLock};

use futures_util::{FutureExt as _, future::Either};
pub use opentelemetry::trace::SpanKind;
use opentelemetry::{
    Array, Context, KeyValue, SpanId, TraceId, Value,
    context::FutureExt as _,
    propagation::TextMapPropagator,
    trace::{Link, SpanContext, Status, TraceContextExt, Tracer},
};
use opentelemetry_sdk::{propagation::TraceContextPropagator, trace::SdkTracer};

use crate::{db::Trouble, errors::describe};

/// The name of the header, in HTTP and AMQP alike.
pub const TRACEPARENT: &str = "traceparent";
/// Enough to find a payment's span by its name whenever traffic is light enough for that to be wanted.
const MAX_NAMES: usize = 32;

pub(super) static TRACER: OnceLock<SdkTracer> = OnceLock::new();

/// A span's identity in W3C form. Text that is not one causes nothing.
#[derive(Clone, Debug, sqlx::Type)]
#[sqlx(transparent, no_pg_array)]
pub struct TraceParent(pub String);

impl TraceParent {
    pub fn current() -> Option<Self> {
        TRACER.get()?;
        let mut headers = HashMap::new();
        TraceContextPropagator::new().inject(&mut headers);
        headers.remove(TRACEPARENT).map(Self)
    }

    fn span(&self) -> Option<SpanContext> {
        let headers = HashMap::from([(TRACEPARENT.to_owned(), self.0.clone())]);
        let context = TraceContextPropagator::new().extract_with_context(&Context::new(), &headers);
        context.has_active_span().then(|| context.span().span_context().clone())
    }
}

/// It ends with the work that it is put around.
#[must_use]
pub struct Span(Option<Context>);

impl Span {
    /// Part of the current span, or else the start of a trace.
    pub fn start(name: impl Into<Cow<'static, str>>, kind: SpanKind) -> Self {
        Self::caused_by(name, kind, [])
    }

    pub fn caused_by<'a>(
        name: impl Into<Cow<'static, str>>,
        kind: SpanKind,
        causes: impl IntoIterator<Item = &'a TraceParent>,
    ) -> Self {
        Self(TRACER.get().map(|tracer| {
            let mut causes: Vec<SpanContext> = causes.into_iter().filter_map(TraceParent::span).collect();
            // A trace that is being kept goes on, whatever it shares a batch with.
            causes.sort_by_key(|cause| !cause.is_sampled());
            causes.dedup();
            let mut causes = causes.into_iter();
            let parent =
                causes.next().map_or_else(Context::current, |first| Context::new().with_remote_span_context(first));
            let links = causes.filter(SpanContext::is_sampled).map(Link::with_context).collect();
            let span = tracer.span_builder(name).with_kind(kind).with_links(links).start_with_context(tracer, &parent);
            parent.with_span(span)
        }))
    }

    pub fn around<F: Future>(self, work: F) -> impl Future<Output = F::Output> {
        match self.0 {
            Some(context) => Either::Left(work.with_context(context)),
            None => Either::Right(work),
        }
    }

    /// As [`Self::around`], and an error fails the span. A lost race does not: the work is simply done again.
    pub fn around_fallible<T, F>(self, work: F) -> impl Future<Output = F::Output>
    where
        F: Future<Output = anyhow::Result<T>>,
    {
        let record = |error: &anyhow::Error| match Trouble::of(error) {
            Trouble::Contention => note(|| [KeyValue::new("paidonce.lost_race", true)]),
            Trouble::Outage | Trouble::Fault => fail(|| describe(error)),
        };
        self.around(work.map(move |outcome| outcome.inspect_err(record)))
    }
}

/// Adds attributes to the current span. They are worked out only if it is being kept.
pub fn note<const N: usize>(attributes: impl FnOnce() -> [KeyValue; N]) {
    if let Some(context) = recording() {
        context.span().set_attributes(attributes());
    }
}

/// Names the first few things that the current span's batch is about.
pub fn note_names<'a>(key: &'static str, names: impl Iterator<Item = &'a str>) {
    let first = || names.take(MAX_NAMES).map(|name| name.to_owned().into()).collect();
    note(|| [KeyValue::new(key, Value::Array(Array::String(first())))]);
}

pub fn fail(cause: impl FnOnce() -> String) {
    if let Some(context) = recording() {
        context.span().set_status(Status::error(cause()));
    }
}

fn recording() -> Option<Context> {
    TRACER.get().map(|_| Context::current()).filter(|context| context.span().is_recording())
}

pub(super) fn current_ids() -> Option<(TraceId, SpanId)> {
    Context::map_current(|context| {
        let span = context.span();
        let span = span.span_context();
        span.is_valid().then(|| (span.trace_id(), span.span_id()))
    })
}
