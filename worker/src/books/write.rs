//! Writes a decision's effects: claims, ledger, states and outbox, a statement per table that changes.

use paidonce_shared::{
    calls,
    config::Config,
    db::column,
    queue::{Ticket, WorkKind, enqueue},
    records::{deliveries, exceptions, history, orders::OrderState},
    sql,
};
use sqlx::{PgConnection, types::Json};
use strum::VariantArray;

use crate::rules::{Effects, Entry, Payment};

pub(super) async fn effects(
    tx: &mut PgConnection,
    config: &Config,
    effects: &mut Effects,
) -> anyhow::Result<Vec<Ticket>> {
    // In one order everywhere, so that two batches that claim the same payments cannot deadlock.
    effects.new_payments.sort_by(|a, b| (&a.provider_id, &a.merchant).cmp(&(&b.provider_id, &b.merchant)));
    payments(tx, sql!("claim_payments"), &effects.new_payments).await?;
    payments(tx, sql!("update_payments"), &effects.changed_payments).await?;
    each_of(tx, sql!("delete_returns"), &effects.merged_returns).await?;
    if !effects.returns.is_empty() {
        sqlx::query(sql!("save_returns")).bind(Json(&effects.returns)).execute(&mut *tx).await?;
    }
    if !effects.payouts.is_empty() {
        let ids = column(&effects.payouts, |payout| payout.id);
        sqlx::query(sql!("update_payouts")).bind(ids).bind(Json(&effects.payouts)).execute(&mut *tx).await?;
    }
    super::settlement::write(tx, &effects.settlement).await?;
    entries(tx, &effects.entries).await?;
    for &state in OrderState::VARIANTS {
        let ids: Vec<i64> = effects.orders.iter().filter(|order| order.state == state).map(|order| order.id).collect();
        if !ids.is_empty() {
            sqlx::query(sql!("update_orders")).bind(ids).bind(state).execute(&mut *tx).await?;
        }
    }
    each_of(tx, sql!("fail_attempts"), &effects.failed_attempts).await?;
    each_of(tx, sql!("mark_hints"), &effects.hints).await?;
    exceptions::close(tx, &effects.closings).await?;
    exceptions::open(tx, config, &effects.exceptions).await?;
    history::add(tx, &effects.history).await?;
    deliveries::notify(tx, config, &effects.notices).await?;
    calls::schedule(tx, &effects.calls).await?;
    let mut tickets =
        enqueue(tx, &config.timing, WorkKind::Fulfilment, &column(&effects.orders, |order| order.id)).await?;
    tickets.extend(enqueue(tx, &config.timing, WorkKind::Payment, &effects.rematch).await?);
    Ok(tickets)
}

async fn payments(tx: &mut PgConnection, query: &'static str, payments: &[Payment]) -> sqlx::Result<()> {
    if !payments.is_empty() {
        sqlx::query(query)
            .bind(column(payments, |payment| payment.id))
            .bind(column(payments, |payment| &payment.merchant))
            .bind(column(payments, |payment| &payment.provider))
            .bind(column(payments, |payment| &payment.provider_id))
            .bind(column(payments, |payment| payment.alias.as_deref()))
            .bind(column(payments, |payment| &payment.account))
            .bind(column(payments, |payment| payment.reference.as_deref()))
            .bind(column(payments, |payment| payment.amount))
            .bind(column(payments, |payment| payment.currency))
            .bind(column(payments, |payment| payment.fee))
            .bind(column(payments, |payment| payment.payer_fee))
            .bind(column(payments, |payment| payment.paid_at))
            .bind(column(payments, |payment| payment.reversed))
            .bind(column(payments, |payment| payment.conflicted))
            .bind(column(payments, |payment| payment.event_id))
            .bind(column(payments, |payment| payment.disposition))
            .bind(column(payments, |payment| payment.held_for))
            .bind(column(payments, |payment| payment.dismissed))
            .bind(column(payments, |payment| payment.order_id))
            .bind(column(payments, |payment| payment.credited))
            .execute(tx)
            .await?;
    }
    Ok(())
}

async fn entries(tx: &mut PgConnection, entries: &[Entry]) -> sqlx::Result<()> {
    if !entries.is_empty() {
        sqlx::query(sql!("book_entries"))
            .bind(column(entries, |entry| &entry.merchant))
            .bind(column(entries, |entry| &entry.subject))
            .bind(column(entries, |entry| entry.purpose))
            .bind(column(entries, |entry| &entry.debit))
            .bind(column(entries, |entry| &entry.credit))
            .bind(column(entries, |entry| entry.money.amount))
            .bind(column(entries, |entry| entry.money.currency))
            .execute(tx)
            .await?;
    }
    Ok(())
}

async fn each_of(tx: &mut PgConnection, query: &'static str, ids: &[i64]) -> sqlx::Result<()> {
    if !ids.is_empty() {
        sqlx::query(query).bind(ids).execute(tx).await?;
    }
    Ok(())
}
