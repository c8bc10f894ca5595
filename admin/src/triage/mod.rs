//! What people do to keep payments moving. Each capability is written once here, checks the caller's scopes itself,
//! and serves the API, and so the command line, as well as the console.

pub mod actions;
pub mod callbacks;
pub mod clock;
pub mod dead_letters;
pub mod exceptions;
pub mod explain;
pub mod forecast;
pub mod overview;
pub mod payouts;
pub mod replay;
pub mod resolve;
pub mod search;
pub mod trail;

use std::time::Duration;

use paidonce_shared::records::{Subject, history::Line};
use sqlx::{
    FromRow, Postgres,
    postgres::{PgArguments, PgRow},
    query::QueryAs,
};
use tokio::time::timeout;

use crate::{app::App, auth::Caller};

/// Far above what any of these reads takes. It ends a wait on a connection that has gone silent.
const READ_DEADLINE: Duration = Duration::from_secs(20);

/// Planned afresh each time, so that a filter that was left out costs nothing.
async fn read<Row>(app: &App, query: QueryAs<'_, Postgres, Row, PgArguments>) -> anyhow::Result<Vec<Row>>
where
    Row: for<'r> FromRow<'r, PgRow> + Send + Unpin,
{
    let rows = async { query.fetch_all(&mut *app.db().begin_reading().await?).await };
    Ok(timeout(READ_DEADLINE, rows).await??)
}

/// A line of the audit trail, for a decision that moves no money and so does not pass through the rules.
fn decided(caller: &Caller, subject: &Subject, happened: &str, reason: Option<&str>) -> Line {
    let line = Line::new(&caller.merchant, subject.clone(), "decision", happened).by(&caller.name);
    match reason {
        Some(reason) => line.because(reason),
        None => line,
    }
}

/// `1 parcel`, `12,000 parcels`.
pub fn counted(count: impl TryInto<u64>, noun: &str) -> String {
    let count = count.try_into().unwrap_or_default();
    format!("{} {noun}{}", grouped(count), if count == 1 { "" } else { "s" })
}

/// `12,000`
pub fn grouped<Count: TryInto<u64>>(count: Count) -> String {
    match count.try_into().unwrap_or_default() {
        count @ ..1000 => count.to_string(),
        count => format!("{},{:03}", grouped::<u64>(count / 1000), count % 1000),
    }
}
