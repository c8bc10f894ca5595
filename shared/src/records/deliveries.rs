//! Adds signed POSTs for `fulfilment` to make. The body is fixed here, so every try sends the same bytes.

use serde::Serialize;
use serde_json::Value;
use sqlx::PgConnection;
use time::OffsetDateTime;

use super::{Subject, SubjectKind};
use crate::{
    calls::{self, CallKind, Lane, NewCall},
    config::{Config, Topic},
    db::column,
    names::derived_key,
    sql, words,
};

words! {
    pub enum DeliveryState { Pending, Done, Uncertain, Dead, Cancelled }
}

pub struct NewDelivery {
    pub merchant: String,
    pub destination: String,
    pub key: String,
    pub body: String,
    /// The order's id and the item's key, unless it is a notification.
    pub item: Option<(i64, String)>,
}

pub fn body(kind: &str, data: impl Serialize) -> serde_json::Result<String> {
    #[derive(Serialize)]
    struct Envelope<'a, Data> {
        r#type: &'a str,
        #[serde(with = "time::serde::rfc3339")]
        timestamp: OffsetDateTime,
        data: Data,
    }
    serde_json::to_string(&Envelope {
        r#type: kind,
        timestamp: OffsetDateTime::now_utc().truncate_to_millisecond(),
        data,
    })
}

/// A key that is already there adds nothing.
pub async fn add(tx: &mut PgConnection, deliveries: &[NewDelivery]) -> sqlx::Result<()> {
    if deliveries.is_empty() {
        return Ok(());
    }
    let added: Vec<Sendable> = sqlx::query_as(sql!("add_deliveries"))
        .bind(column(deliveries, |delivery| &delivery.merchant))
        .bind(column(deliveries, |delivery| &delivery.destination))
        .bind(column(deliveries, |delivery| &delivery.key))
        .bind(column(deliveries, |delivery| &delivery.body))
        .bind(column(deliveries, |delivery| delivery.item.as_ref().map(|(order, _)| *order)))
        .bind(column(deliveries, |delivery| delivery.item.as_ref().map(|(_, item)| item)))
        .fetch_all(&mut *tx)
        .await?;
    send(tx, &added).await
}

/// A delivery that this transaction has made pending.
#[derive(sqlx::FromRow)]
pub struct Sendable {
    id: i64,
    merchant: String,
    destination: String,
}

pub async fn send(tx: &mut PgConnection, deliveries: &[Sendable]) -> sqlx::Result<()> {
    let calls = column(deliveries, |Sendable { id, merchant, destination }| {
        NewCall::now(Lane::new(CallKind::Delivery, merchant, destination), Subject::new(SubjectKind::Delivery, id))
    });
    calls::schedule(tx, &calls).await
}

/// Something that a shop may have asked to be told.
#[derive(Clone, Debug, PartialEq)]
pub struct Notice {
    pub merchant: String,
    pub topic: Topic,
    /// With the topic, makes the notification's key, so that each is sent under one key for ever.
    pub name: String,
    /// An object.
    pub data: Value,
}

pub async fn notify(tx: &mut PgConnection, config: &Config, notices: &[Notice]) -> anyhow::Result<()> {
    let mut deliveries = Vec::new();
    for Notice { merchant, topic, name, data } in notices {
        for destination in config.subscribers(merchant, *topic) {
            let mut data = data.clone();
            data["merchant"] = merchant.as_str().into();
            deliveries.push(NewDelivery {
                merchant: merchant.clone(),
                destination: destination.into(),
                key: derived_key("notice", &[merchant, destination, topic.as_str(), name]),
                body: body(topic.as_str(), data)?,
                item: None,
            });
        }
    }
    Ok(add(tx, &deliveries).await?)
}
