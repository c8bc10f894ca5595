//! Logs: JSON lines on standard error, or plain ones on a terminal.

use std::{
    fmt,
    io::{IsTerminal, stderr},
};

use tracing::{Event, Subscriber};
use tracing_subscriber::{
    EnvFilter,
    fmt::{FmtContext, FormatEvent, FormatFields, format::Writer},
    registry::LookupSpan,
};

use super::trace;

/// The AMQP client logs each failure that we also log, with more cause, where we handle it.
const DEFAULT_FILTER: &str = "info,lapin=off,sqlx=error,opentelemetry=warn";

pub fn start() {
    let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| DEFAULT_FILTER.into());
    let logs = tracing_subscriber::fmt().with_env_filter(filter).with_writer(stderr);
    if stderr().is_terminal() {
        logs.init();
    } else {
        logs.json().flatten_event(true).map_event_format(WithTraceId).init();
    }
}

/// Starts a JSON line with the ids of the span in which it was written.
struct WithTraceId<Json>(Json);

impl<S, N, Json> FormatEvent<S, N> for WithTraceId<Json>
where
    S: Subscriber + for<'a> LookupSpan<'a>,
    N: for<'a> FormatFields<'a> + 'static,
    Json: FormatEvent<S, N>,
{
    fn format_event(&self, context: &FmtContext<'_, S, N>, mut writer: Writer<'_>, event: &Event<'_>) -> fmt::Result {
        let Some((trace, span)) = trace::current_ids() else {
            return self.0.format_event(context, writer, event);
        };
        let mut line = String::new();
        self.0.format_event(context, Writer::new(&mut line), event)?;
        write!(writer, r#"{{"trace_id":"{trace}","span_id":"{span}",{}"#, line.trim_start_matches('{'))
    }
}
