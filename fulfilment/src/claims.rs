//! Brings an order's fulfilments into line with its state. It reads the state afresh,
//! so a message that is repeated, late or out of order does no harm.

use std::{collections::HashSet, sync::Arc};

use paidonce_shared::{
    config::Config,
    db::column,
    names::fulfilment_key,
    queue::{Handler, Work, WorkKind},
    records::{
        Subject, SubjectKind,
        deliveries::{self, NewDelivery},
        exceptions::{self, Exception, ExceptionKind},
        orders::{Item, ItemKind, OrderState},
    },
    sql,
    telemetry::trace,
};
use serde::Serialize;
use serde_json::value::RawValue;
use sqlx::PgConnection;
use tokio::sync::Notify;

pub struct Claims {
    pub config: Arc<Config>,
    pub deliveries_added: Notify,
}

#[derive(sqlx::FromRow)]
struct Order {
    id: i64,
    merchant: String,
    name: String,
    state: OrderState,
    items: String,
}

impl Handler for Claims {
    /// Whether there is something new to send.
    type Outcome = bool;

    async fn handle(&self, tx: &mut PgConnection, work: &Work) -> anyhow::Result<bool> {
        let ids = work.items(WorkKind::Fulfilment);
        let orders: Vec<Order> = sqlx::query_as(sql!("read_orders")).bind(ids).fetch_all(&mut *tx).await?;
        trace::note_names("paidonce.orders", orders.iter().map(|order| order.name.as_str()));
        let (mut items, mut refunded) = (Vec::new(), Vec::new());
        for order in &orders {
            match order.state {
                OrderState::Paid => {
                    items
                        .extend(serde_json::from_str::<Vec<Item>>(&order.items)?.into_iter().map(|item| (order, item)));
                }
                OrderState::Refunded => refunded.push(order.id),
                OrderState::Open | OrderState::Refunding | OrderState::Cancelled => {}
            }
        }
        stop(tx, &self.config, &refunded).await?;
        claim(tx, &items).await?;
        Ok(items.iter().any(|(_, item)| item.destination.is_some()))
    }

    fn committed(&self, something_to_send: bool) {
        if something_to_send {
            self.deliveries_added.notify_one();
        }
    }
}

async fn claim(tx: &mut PgConnection, items: &[(&Order, Item)]) -> anyhow::Result<()> {
    let won: Vec<(i64, String)> = sqlx::query_as(sql!("claim_items"))
        .bind(column(items, |(order, _)| order.id))
        .bind(column(items, |(_, item)| &item.key))
        .bind(column(items, |(_, item)| item.kind))
        .fetch_all(&mut *tx)
        .await?;
    let won: HashSet<(i64, &str)> = won.iter().map(|(order, item)| (*order, item.as_str())).collect();
    let (mut new, mut claimed_before) = (Vec::new(), Vec::new());
    for (order, item) in items {
        match &item.destination {
            Some(destination) if won.contains(&(order.id, &item.key)) => new.push(delivery(order, item, destination)?),
            Some(_) => claimed_before.push(order.id),
            None => {}
        }
    }
    deliveries::add(tx, &new).await?;
    Ok(revive(tx, &claimed_before).await?)
}

fn delivery(order: &Order, item: &Item, destination: &str) -> serde_json::Result<NewDelivery> {
    #[derive(Serialize)]
    struct Requested<'a> {
        key: &'a str,
        merchant: &'a str,
        order: &'a str,
        item: &'a str,
        kind: ItemKind,
        data: &'a RawValue,
    }
    let key = fulfilment_key(&order.merchant, &order.name, &item.key);
    let data = item.data.as_deref().map_or_else(|| serde_json::from_str("{}"), Ok)?;
    let requested =
        Requested { key: &key, merchant: &order.merchant, order: &order.name, item: &item.key, kind: item.kind, data };
    Ok(NewDelivery {
        body: deliveries::body("fulfilment.requested", requested)?,
        merchant: order.merchant.clone(),
        destination: destination.into(),
        key,
        item: Some((order.id, item.key.clone())),
    })
}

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

async fn revive(tx: &mut PgConnection, orders: &[i64]) -> sqlx::Result<()> {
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
