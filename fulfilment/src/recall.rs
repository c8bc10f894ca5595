//! Stops a refunded order's deliveries, and starts them again if the refund fails after all.

use paidonce_shared::{
    config::Config,
    db::column,
    records::{
        Subject, SubjectKind, deliveries,
        exceptions::{self, Exception, ExceptionKind},
        orders::OrderState,
    },
    sql,
};
use sqlx::PgConnection;

/// Cancels what has not shipped of those orders that are refunded in full. What may have shipped goes to a person.
pub async fn stop(tx: &mut PgConnection, config: &Config, orders: &[i64]) -> anyhow::Result<()> {
    if orders.is_empty() {
        return Ok(());
    }
    let refunded = lock(tx, orders, OrderState::Refunded).await?;
    let in_doubt: Vec<(i64, String, String, String)> =
        sqlx::query_as(sql!("stop_deliveries")).bind(refunded).fetch_all(&mut *tx).await?;
    let uncertain = column(&in_doubt, |(id, merchant, destination, order)| Exception {
        merchant: merchant.clone(),
        kind: ExceptionKind::DeliveryUncertain,
        subject: Subject::new(SubjectKind::Delivery, id),
        reference: Some(order.clone()),
        money: None,
        detail: format!(
            "{destination} may have acted on an earlier try. The order is refunded, so nothing more is sent."
        ),
    });
    exceptions::open(tx, config, &uncertain).await
}

/// Remembers that a try of each of these deliveries may have been acted on.
pub async fn doubt(tx: &mut PgConnection, deliveries: &[i64]) -> sqlx::Result<()> {
    if !deliveries.is_empty() {
        sqlx::query(sql!("doubt_deliveries")).bind(deliveries).execute(tx).await?;
    }
    Ok(())
}

pub async fn revive(tx: &mut PgConnection, orders: &[i64]) -> sqlx::Result<()> {
    if orders.is_empty() {
        return Ok(());
    }
    let paid = lock(tx, orders, OrderState::Paid).await?;
    let revived = sqlx::query_as(sql!("revive_deliveries")).bind(paid).fetch_all(&mut *tx).await?;
    deliveries::send(tx, &revived).await
}

async fn lock(tx: &mut PgConnection, orders: &[i64], state: OrderState) -> sqlx::Result<Vec<i64>> {
    sqlx::query_scalar(sql!("lock_orders")).bind(orders).bind(state).fetch_all(tx).await
}
