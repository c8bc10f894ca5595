//! The benchmark's PostgreSQL: its settings, and the statements on which it spends its time.

use std::fmt;

use anyhow::Result;
use serde::Serialize;
use sqlx::{AssertSqlSafe, Connection, PgConnection, PgPool};

use crate::servers::Postgres;

/// Enough of a statement to tell which file it is.
const TEXT_SHOWN: usize = 110;

#[derive(Clone, Debug, Serialize, sqlx::FromRow)]
pub struct Statement {
    pub phase: String,
    pub milliseconds: f64,
    pub calls: i64,
    pub rows: i64,
    pub text: String,
}

/// Restarts the server with the memory and log that a small production server has. Commits stay durable.
/// Tells whether it counts statements.
pub async fn tune(postgres: &Postgres) -> Result<bool> {
    let mut connection = PgConnection::connect(&postgres.url("postgres")).await?;
    let installed = "SELECT EXISTS (SELECT FROM pg_available_extensions WHERE name = 'pg_stat_statements')";
    let counts: bool = sqlx::query_scalar(installed).fetch_one(&mut connection).await?;
    let counting = counts.then_some("shared_preload_libraries = 'pg_stat_statements'");
    for setting in ["shared_buffers = '1GB'", "max_wal_size = '4GB'"].into_iter().chain(counting) {
        sqlx::raw_sql(AssertSqlSafe(format!("ALTER SYSTEM SET {setting}"))).execute(&mut connection).await?;
    }
    connection.close().await?;
    postgres.stop().await?;
    postgres.start().await?;
    Ok(counts)
}

pub async fn forget(database: &PgPool) -> Result<()> {
    let forget = "CREATE EXTENSION IF NOT EXISTS pg_stat_statements; SELECT pg_stat_statements_reset()";
    sqlx::raw_sql(forget).execute(database).await?;
    Ok(())
}

/// The ten that have taken longest in all since [`forget`].
pub async fn costliest(database: &PgPool, phase: &str) -> Result<Vec<Statement>> {
    let costliest = r"SELECT $1 AS phase, total_exec_time AS milliseconds, calls, rows,
            trim(regexp_replace(query, '(--[^\n]*|\s)+', ' ', 'g')) AS text
        FROM pg_stat_statements ORDER BY total_exec_time DESC LIMIT 10";
    Ok(sqlx::query_as(costliest).bind(phase).fetch_all(database).await?)
}

impl fmt::Display for Statement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { milliseconds, calls, rows, text, .. } = self;
        write!(f, "{milliseconds:>8.0} ms {calls:>7} calls {rows:>8} rows  {text:.TEXT_SHOWN$}")
    }
}
