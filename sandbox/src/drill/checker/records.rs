//! What Paidonce has stored, read straight from its tables in one snapshot.
//!
//! `seen` always means that an open exception or dead letter shows the record to a person.

use anyhow::Result;
use serde::Serialize;
use sqlx::{FromRow, PgExecutor, PgPool, query_as, query_scalar};

#[derive(Clone, Debug, Default)]
pub struct Records {
    pub payments: Vec<Payment>,
    pub items: Vec<Item>,
    pub refunds: Vec<Refund>,
    pub payouts: Vec<Payout>,
    /// The balance of the ledger's `bank`.
    pub bank: i64,
    /// A kind of work, and how much of it is left.
    pub unfinished: Vec<(String, i64)>,
    /// Exceptions and dead letters that nothing in a drill justifies: a name, and what it says.
    pub alarms: Vec<(String, String)>,
}

/// Its amounts are sums of ledger entries.
#[derive(Clone, Debug, Default, FromRow)]
pub struct Payment {
    pub provider_id: String,
    pub order: Option<String>,
    pub currency: String,
    pub received: i64,
    pub fee: i64,
    pub returned: i64,
    pub sales: i64,
    pub suspense: i64,
    pub dismissed: bool,
    /// A person has been asked what became of a refund of it.
    pub refund_in_doubt: bool,
    pub seen: bool,
}

/// A claim on one item, with its delivery if it has one.
#[derive(Clone, Debug, FromRow, Serialize)]
pub struct Item {
    pub order: String,
    pub item: String,
    pub key: Option<String>,
    pub state: String,
    #[serde(skip)]
    pub seen: bool,
}

#[derive(Clone, Debug, FromRow)]
pub struct Refund {
    pub key: String,
    pub reference: String,
    pub state: String,
    pub seen: bool,
}

#[derive(Clone, Debug, FromRow)]
pub struct Payout {
    pub key: String,
    pub state: String,
    /// By the ledger.
    pub paid: i64,
    pub seen: bool,
}

impl Records {
    pub async fn read(database: &PgPool) -> Result<Self> {
        // The tables may have grown a thousandfold since they were last analysed.
        let begin = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL enable_nestloop = off; \
                     SET LOCAL jit = off; SET LOCAL work_mem = '256MB'";
        let mut tx = database.begin_with(begin).await?;
        Ok(Self {
            payments: query_as(include_str!("../../../sql/drill/payments.sql")).fetch_all(&mut *tx).await?,
            items: query_as(include_str!("../../../sql/drill/items.sql")).fetch_all(&mut *tx).await?,
            refunds: query_as(include_str!("../../../sql/drill/refunds.sql")).fetch_all(&mut *tx).await?,
            payouts: query_as(include_str!("../../../sql/drill/payouts.sql")).fetch_all(&mut *tx).await?,
            bank: query_scalar(include_str!("../../../sql/drill/bank.sql")).fetch_one(&mut *tx).await?,
            unfinished: unfinished(&mut *tx).await?,
            alarms: query_as(include_str!("../../../sql/drill/alarms.sql")).fetch_all(&mut *tx).await?,
        })
    }
}

pub async fn unfinished(database: impl PgExecutor<'_>) -> Result<Vec<(String, i64)>> {
    Ok(query_as(include_str!("../../../sql/drill/unfinished.sql")).fetch_all(database).await?)
}
