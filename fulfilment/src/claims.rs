//! Brings an order's fulfilments into line with its state. It reads the state afresh,
//! so a message that is repeated, late or out of order does no harm.

use std::{collections::HashSet, sync::Arc};

use paidonce_shared::{
    config::Config,
    db::column,
    names::fulfilment_key,
    queue::{Handler, Work, WorkKind},
    records::{
        deliveries::{self, NewDelivery},
        orders::{Item, ItemKind, OrderState},
    },
    sql,
    telemetry::trace,
};
use serde::Serialize;
use serde_json::value::RawValue;
use sqlx::PgConnection;
use tokio::sync::Notify;

use crate::recall;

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
    erased: bool,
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
        recall::stop(tx, &self.config, &refunded).await?;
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
    let erased: Vec<i64> = items.iter().filter(|(order, _)| order.erased).map(|(order, _)| order.id).collect();
    if !erased.is_empty() {
        sqlx::query(sql!("withhold_bodies")).bind(erased).execute(&mut *tx).await?;
    }
    Ok(recall::revive(tx, &claimed_before).await?)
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
