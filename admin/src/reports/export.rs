//! Streams a period's entries in flat memory. Each page is a short transaction of its own,
//! so a slow reader holds no connection and no snapshot.

use std::sync::Arc;

use axum::{
    body::Body,
    response::{IntoResponse, Response},
};
use futures_util::{StreamExt, stream};
use http::{HeaderName, header};
use paidonce_shared::{
    db::{Database, transact},
    errors::describe,
    money::{Money, Unit},
    sql,
};
use serde::{Deserialize, Serialize};
use time::OffsetDateTime;

use super::{
    period::{Period, stored},
    spreadsheet::as_text,
};

/// How many entries follow, at least: it shows a short file for what it is, even behind a proxy that hides a break.
pub const ENTRIES: HeaderName = HeaderName::from_static("paidonce-entries");
/// Whether exporting the period again will give the same file.
pub const CLOSED: HeaderName = HeaderName::from_static("paidonce-closed");
/// Under a megabyte of text, and a small fraction of a transaction's time limit.
const IDS_PER_PAGE: usize = 4000;
/// The byte-order mark is how Excel knows UTF-8.
const CSV_HEADER: &str = "\u{feff}entry,date,booked_at,purpose,debit,credit,amount,currency,order,reference,provider_id,payout_key,settlement_id\r\n";

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, clap::ValueEnum, utoipa::ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    /// For spreadsheets, with amounts in major units
    #[default]
    Csv,
    /// JSON Lines, with amounts in minor units
    Jsonl,
}

#[derive(Serialize, Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Formatted {
    #[serde(default)]
    #[param(inline)]
    pub format: Format,
}

#[derive(sqlx::FromRow, Serialize)]
struct Entry {
    #[sqlx(rename = "id")]
    entry: i64,
    #[sqlx(skip)]
    date: String,
    #[sqlx(skip)]
    booked_at: String,
    #[sqlx(rename = "booked_at")]
    #[serde(skip)]
    moment: OffsetDateTime,
    purpose: String,
    debit: String,
    credit: String,
    #[sqlx(flatten)]
    #[serde(flatten)]
    money: Money,
    #[sqlx(rename = "order_name")]
    order: Option<String>,
    reference: Option<String>,
    provider_id: Option<String>,
    payout_key: Option<String>,
    settlement_id: Option<String>,
}

pub struct Export {
    pub db: Database,
    pub merchant: String,
    pub period: Period,
    pub format: Format,
}

impl Export {
    /// A failure after the first byte breaks the connection, so the download fails instead of ending early.
    pub async fn respond(self) -> anyhow::Result<Response> {
        let covered = self.period.covered();
        let extent = sqlx::query_as(sql!("reports/export_extent")).bind(&self.merchant).bind(stored(self.period.from));
        let (count, first, last): (i64, i64, i64) =
            extent.bind(stored(self.period.until)).fetch_one(&mut *self.db.begin_reading().await?).await?;
        let (media_type, extension, heading) = match self.format {
            Format::Csv => ("text/csv; charset=utf-8", "csv", CSV_HEADER),
            Format::Jsonl => ("application/jsonl", "jsonl", ""),
        };
        let start = covered.from.as_ref().and_then(|from| from.get(..10)).unwrap_or("all");
        let headers = [
            (header::CONTENT_TYPE, media_type.into()),
            (header::CONTENT_DISPOSITION, format!("attachment; filename=ledger-{}-{start}.{extension}", self.merchant)),
            (ENTRIES, count.to_string()),
            (CLOSED, covered.closed.to_string()),
        ];
        let export = Arc::new(self);
        let pages = stream::iter((first..=last).step_by(IDS_PER_PAGE)).then(move |from| {
            let export = export.clone();
            async move {
                let page = export.page(from, last.min(from + IDS_PER_PAGE as i64 - 1)).await;
                page.inspect_err(|error| tracing::error!(error = describe(error), "an export broke off"))
            }
        });
        Ok((headers, Body::from_stream(stream::iter([Ok(heading.as_bytes().to_vec())]).chain(pages))).into_response())
    }

    async fn page(&self, first: i64, last: i64) -> anyhow::Result<Vec<u8>> {
        let mut entries: Vec<Entry> = transact(|| async {
            let query = sqlx::query_as(sql!("reports/export_entries")).bind(&self.merchant);
            let query = query.bind(stored(self.period.from)).bind(stored(self.period.until)).bind(first).bind(last);
            Ok(query.fetch_all(&mut *self.db.begin().await?).await?)
        })
        .await?;
        for entry in &mut entries {
            entry.booked_at = self.period.local(jiff::Timestamp::from_second(entry.moment.unix_timestamp())?);
            entry.date = entry.booked_at.chars().take_while(|character| *character != 'T').collect();
        }
        match self.format {
            Format::Csv => csv(entries),
            Format::Jsonl => json_lines(&entries),
        }
    }
}

fn csv(entries: Vec<Entry>) -> anyhow::Result<Vec<u8>> {
    let mut page = csv::WriterBuilder::new().terminator(csv::Terminator::CRLF).from_writer(Vec::new());
    for row in entries {
        let (amount, currency) = (row.money.written_in(Unit::Major)?, row.money.currency.to_string());
        let ours =
            [row.entry.to_string(), row.date, row.booked_at, row.purpose, row.debit, row.credit, amount, currency];
        let theirs = [row.order, row.reference, row.provider_id, row.payout_key, row.settlement_id];
        page.write_record(ours.into_iter().chain(theirs.map(|name| name.as_deref().map_or_default(as_text))))?;
    }
    Ok(page.into_inner()?)
}

fn json_lines(entries: &[Entry]) -> anyhow::Result<Vec<u8>> {
    let mut page = Vec::new();
    for entry in entries {
        serde_json::to_writer(&mut page, entry)?;
        page.push(b'\n');
    }
    Ok(page)
}
