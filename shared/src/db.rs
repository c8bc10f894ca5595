//! The way to PostgreSQL: transactions that are durable and bounded, and what to do when one fails.

use std::{borrow::Cow, time::Duration};

use anyhow::Context;
use backon::{ExponentialBuilder, Retryable};
use sqlx::{
    ConnectOptions, Connection, PgPool, Postgres,
    postgres::{PgConnectOptions, PgPoolOptions},
};
use tokio::time::{error::Elapsed, timeout};

use crate::errors::describe;

/// The text of `sql/NAME.sql` in the calling crate.
#[macro_export]
macro_rules! sql {
    ($name:literal) => {
        include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/sql/", $name, ".sql"))
    };
}

pub type Tx = sqlx::Transaction<'static, Postgres>;

/// Per role and process. Batching needs few; the rest serve the API's reads and outside calls' results.
const CONNECTIONS: u32 = 10;
/// With the database away, this is how long a 503 takes.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
/// Above the server's own statement timeout: it ends a wait on a connection that has gone silent.
const TRANSACTION_DEADLINE: Duration = Duration::from_secs(20);
/// A connection used this recently is not pinged first. No server restarts so fast.
const TRUSTED_FOR: Duration = Duration::from_millis(100);
/// Each lost race means that a rival committed, so a few rounds settle any real one.
const CONTENTION_RETRIES: usize = 12;

#[derive(Clone)]
pub struct Database {
    pool: PgPool,
}

impl Database {
    /// Connects to `DATABASE_URL` when first used.
    pub fn from_env() -> anyhow::Result<Self> {
        let url = std::env::var("DATABASE_URL")
            .ok()
            .filter(|url| !url.trim().is_empty())
            .context("DATABASE_URL is not set")?;
        let options: PgConnectOptions = url.trim().parse().context("DATABASE_URL is not a PostgreSQL URL")?;
        let pool = PgPoolOptions::new()
            .max_connections(CONNECTIONS)
            .acquire_timeout(CONNECT_TIMEOUT)
            .test_before_acquire(false)
            .before_acquire(|connection, state| {
                Box::pin(async move { if state.idle_for < TRUSTED_FOR { Ok(true) } else { answers(connection).await } })
            })
            .after_release(|connection, _| Box::pin(answers(connection)))
            .connect_lazy_with(options.extra_float_digits(None).disable_statement_logging());
        Ok(Self { pool })
    }

    /// For work on rows found by key: a batch, or one request.
    pub async fn begin(&self) -> sqlx::Result<Tx> {
        self.pool.begin_with(sql!("begin")).await
    }

    /// For reports and checks: one snapshot, any plan, no time limit.
    pub async fn begin_reading(&self) -> sqlx::Result<Tx> {
        self.pool
            .begin_with(
                "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; \
                 SET LOCAL plan_cache_mode = force_custom_plan; SET LOCAL jit = off",
            )
            .await
    }

    /// Outside the pool, which would hide why connecting failed behind its own timeout.
    pub async fn connect(&self) -> anyhow::Result<sqlx::PgConnection> {
        let options = self.pool.connect_options();
        let connection = async { anyhow::Ok(timeout(CONNECT_TIMEOUT * 3, options.connect()).await??) };
        connection.await.context("cannot connect to PostgreSQL at DATABASE_URL")
    }
}

async fn answers(connection: &mut sqlx::PgConnection) -> sqlx::Result<bool> {
    timeout(CONNECT_TIMEOUT / 2, connection.ping()).await.map_err(std::io::Error::from)??;
    Ok(true)
}

/// Runs a transaction within a deadline, and again from the start when it loses a race.
pub async fn transact<T, F>(mut transaction: impl FnMut() -> F) -> anyhow::Result<T>
where
    F: Future<Output = anyhow::Result<T>>,
{
    let pauses = ExponentialBuilder::new()
        .with_min_delay(Duration::from_millis(1))
        .with_max_delay(Duration::from_millis(200))
        .with_max_times(CONTENTION_RETRIES)
        .with_jitter();
    let bounded = || {
        // A transaction is tens of kilobytes of state, which a request would otherwise hold even while it has none.
        let attempt = Box::pin(timeout(TRANSACTION_DEADLINE, transaction()));
        async { attempt.await? }
    };
    bounded.retry(pauses).when(|error| Trouble::of(error) == Trouble::Contention).await
}

/// Waits between tries to reach a server that is away, without end.
pub fn until_it_returns() -> ExponentialBuilder {
    ExponentialBuilder::new()
        .with_min_delay(Duration::from_millis(50))
        .with_max_delay(Duration::from_secs(1))
        .without_max_times()
        .with_jitter()
}

/// As [`transact`], but waits out an outage of the database.
pub async fn transact_patiently<T, F>(transaction: impl Fn() -> F) -> anyhow::Result<T>
where
    F: Future<Output = anyhow::Result<T>>,
{
    (|| transact(&transaction))
        .retry(until_it_returns())
        .when(|error| Trouble::of(error) == Trouble::Outage)
        .notify(|error, _| tracing::warn!(error = describe(error), "waiting for the database"))
        .await
}

/// Whose failure it was, which decides whether it counts against the work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trouble {
    /// The database is away, full, overloaded or misconfigured. Any other work would have failed too.
    Outage,
    /// Another transaction got there first.
    Contention,
    /// Something about this work.
    Fault,
}

impl Trouble {
    pub fn of(error: &anyhow::Error) -> Self {
        use sqlx::Error::{Database, Io, PoolClosed, PoolTimedOut, Protocol, Tls, WorkerCrashed};
        match error.downcast_ref() {
            Some(Database(refusal)) => match refusal.code().as_deref().unwrap_or_default() {
                "23505" | "40001" | "40P01" => Self::Contention,
                // A missing privilege, table or column: the schema is being changed, or was set up wrongly.
                "42501" | "42P01" | "42703" => Self::Outage,
                code => match code.get(..2) {
                    Some("08" | "25" | "28" | "3D" | "53" | "55" | "57" | "58") => Self::Outage,
                    _ => Self::Fault,
                },
            },
            Some(Io(_) | Tls(_) | Protocol(_) | PoolTimedOut | PoolClosed | WorkerCrashed) => Self::Outage,
            None if error.is::<Elapsed>() => Self::Outage,
            Some(_) | None => Self::Fault,
        }
    }
}

/// Whether the server cancelled a statement at its time limit.
pub fn ran_too_long(error: &anyhow::Error) -> bool {
    code_of(error).is_some_and(|code| code == "57014")
}

/// The SQLSTATE, if the error is the server's.
pub fn code_of(error: &anyhow::Error) -> Option<Cow<'_, str>> {
    error.downcast_ref::<sqlx::Error>()?.as_database_error()?.code()
}

/// One field of each row, as an array parameter.
pub fn column<'a, Row, Field>(rows: &'a [Row], field: impl Fn(&'a Row) -> Field) -> Vec<Field> {
    rows.iter().map(field).collect()
}
