//! What needs a person. A subject has at most one open exception of each kind.

use serde_json::json;
use sqlx::PgConnection;

use super::{
    Subject,
    deliveries::{self, Notice},
};
use crate::{
    config::{Config, Topic},
    db::column,
    money::{Currency, Money},
    sql, words,
};

words! {
    pub enum ExceptionKind {
        UnknownReference,
        AmountMismatch,
        CurrencyMismatch,
        SecondPayment,
        PredatesAttempt,
        OrderCancelled,
        WrongMode,
        ConflictingReports,
        Dispute,
        Unresolved,
        DeliveryUncertain,
        SweepIncomplete,
        SettlementUnknown,
        SettlementAmountMismatch,
        SettlementFeeMismatch,
        SettlementTotalMismatch,
        SettlementConflict,
        SettledTwice,
        Unsettled,
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Exception {
    pub merchant: String,
    pub kind: ExceptionKind,
    pub subject: Subject,
    /// The name by which the merchant knows the subject.
    pub reference: Option<String>,
    pub money: Option<Money>,
    pub detail: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Closing {
    pub merchant: String,
    pub kind: ExceptionKind,
    pub subject: Subject,
    /// One word, such as `matched` or `accept`.
    pub resolution: &'static str,
}

#[derive(sqlx::FromRow)]
struct Opened {
    id: i64,
    merchant: String,
    kind: ExceptionKind,
    reference: Option<String>,
    amount: Option<i64>,
    currency: Option<Currency>,
    is_new: bool,
}

/// Opens them, or updates those already open, and tells the destinations that asked about new ones.
pub async fn open(tx: &mut PgConnection, config: &Config, exceptions: &[Exception]) -> anyhow::Result<()> {
    if exceptions.is_empty() {
        return Ok(());
    }
    let opened: Vec<Opened> = sqlx::query_as(sql!("open_exceptions"))
        .bind(column(exceptions, |exception| &exception.merchant))
        .bind(column(exceptions, |exception| exception.kind))
        .bind(column(exceptions, |exception| &exception.subject))
        .bind(column(exceptions, |exception| exception.reference.as_deref()))
        .bind(column(exceptions, |exception| exception.money.map(|money| money.amount)))
        .bind(column(exceptions, |exception| exception.money.map(|money| money.currency)))
        .bind(column(exceptions, |exception| &exception.detail))
        .fetch_all(&mut *tx)
        .await?;
    let notices = opened.into_iter().filter(|row| row.is_new).map(|row| Notice {
        topic: Topic::ExceptionOpened,
        name: row.id.to_string(),
        data: json!({
            "id": row.id, "kind": row.kind, "reference": row.reference, "amount": row.amount, "currency": row.currency,
        }),
        merchant: row.merchant,
    });
    deliveries::notify(tx, config, &notices.collect::<Vec<_>>()).await
}

/// Closes those that are open, and ignores the rest.
pub async fn close(tx: &mut PgConnection, closings: &[Closing]) -> sqlx::Result<()> {
    if !closings.is_empty() {
        sqlx::query(sql!("close_exceptions"))
            .bind(column(closings, |closing| &closing.merchant))
            .bind(column(closings, |closing| closing.kind))
            .bind(column(closings, |closing| &closing.subject))
            .bind(column(closings, |closing| closing.resolution))
            .execute(tx)
            .await?;
    }
    Ok(())
}
