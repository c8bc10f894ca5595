//! Tests each promise against the stored records, in one snapshot, with queries that share no code with the rules.

use paidonce_shared::{db::Database, sql};
use serde::Serialize;
use sqlx::AssertSqlSafe;

/// Enough to start from. The count says how many more there are.
const EXAMPLES: i64 = 10;

/// Each query gives a sentence for every record that breaks the promise.
const PROMISES: &[(&str, &str)] = &[
    ("The ledger is append-only", sql!("audit/ledger_is_guarded")),
    ("Balances are the sum of the ledger's entries", sql!("audit/totals_match_the_ledger")),
    ("Each payment, refund and chargeback is booked once", sql!("audit/payments_are_booked_once")),
    ("Each credit matches an attempt, or a person's decision", sql!("audit/credits_match_attempts")),
    ("Each paid order has one credited payment", sql!("audit/orders_are_paid_once")),
    ("Held money has an open exception", sql!("audit/held_money_is_seen")),
    ("Each item of a paid order is fulfilled once", sql!("audit/items_are_fulfilled_once")),
    ("Refunds never pass their payment", sql!("audit/refunds_fit_their_payments")),
    ("Each payout is booked once", sql!("audit/payouts_are_booked_once")),
    ("Each settlement reaches the bank once", sql!("audit/settlements_are_booked_once")),
    ("Each payment's fee is booked once", sql!("audit/fees_are_booked_once")),
    ("Each held settlement line is in suspense, with an exception", sql!("audit/held_lines_are_seen")),
    ("Nothing is stuck unseen", sql!("audit/nothing_is_stuck_unseen")),
];

#[derive(Serialize)]
pub struct Checked {
    pub promise: &'static str,
    pub violations: i64,
    pub examples: Vec<String>,
}

pub async fn audit(db: &Database) -> anyhow::Result<Vec<Checked>> {
    let mut snapshot = db.begin_reading().await?;
    // Every check reads whole tables. With statistics out of date, a nested loop over them would take quadratic time.
    sqlx::query("SET LOCAL enable_nestloop = off").execute(&mut *snapshot).await?;
    let mut checked = Vec::new();
    for (promise, query) in PROMISES {
        let counted =
            format!("SELECT count(*) OVER (), sentence FROM (\n{query}\n) AS found (sentence) LIMIT {EXAMPLES}");
        let found: Vec<(i64, String)> = sqlx::query_as(AssertSqlSafe(counted)).fetch_all(&mut *snapshot).await?;
        let violations = found.first().map_or(0, |(count, _)| *count);
        checked.push(Checked {
            promise,
            violations,
            examples: found.into_iter().map(|(_, sentence)| sentence).collect(),
        });
    }
    Ok(checked)
}
