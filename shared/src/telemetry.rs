//! Logs: JSON lines on standard error, or plain ones on a terminal.

use std::io::{IsTerminal, stderr};

use tracing_subscriber::EnvFilter;

/// The AMQP client logs each failure that we also log, with more cause, where we handle it.
const DEFAULT_FILTER: &str = "info,lapin=off,sqlx=error";

pub fn init() {
    let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| DEFAULT_FILTER.into());
    let logs = tracing_subscriber::fmt().with_env_filter(filter).with_writer(stderr);
    if stderr().is_terminal() { logs.init() } else { logs.json().flatten_event(true).init() }
}
