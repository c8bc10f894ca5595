//! Commits a batch of callbacks with its outbox row. Headers are never stored: some carry a secret.

use std::sync::Arc;

use bytes::Bytes;
use paidonce_shared::{
    batcher::Writer,
    config::Account,
    db::column,
    queue::{Publisher, WorkKind, enqueue_weighed, weight_of},
    role::Context,
    sql,
};

pub struct Event {
    pub fingerprint: [u8; 16],
    pub account: Arc<Account>,
    pub body_is_signed: bool,
    pub body: Bytes,
}

pub struct Store {
    pub context: Context,
    pub publisher: Publisher,
}

impl Writer for Store {
    type Item = Event;
    type Answer = ();

    fn weight(event: &Event) -> i32 {
        weight_of(event.body.len())
    }

    async fn write(&self, events: &[Event]) -> anyhow::Result<Vec<()>> {
        // In one order everywhere, so that two pods with the same events cannot deadlock.
        let mut sorted: Vec<&Event> = events.iter().collect();
        sorted.sort_by_key(|event| event.fingerprint);
        let copies: Vec<&[&Event]> = sorted.chunk_by(|a, b| a.fingerprint == b.fingerprint).collect();
        let distinct = column(&copies, |same| same[0]);

        let mut tx = self.context.db.begin().await?;
        let work: Vec<i64> = sqlx::query_scalar(sql!("store_events"))
            .bind(column(&distinct, |event| &event.fingerprint[..]))
            .bind(column(&distinct, |event| &event.account.merchant))
            .bind(column(&distinct, |event| &event.account.name))
            .bind(column(&distinct, |event| event.account.provider_name()))
            .bind(column(&distinct, |event| event.body_is_signed))
            .bind(column(&distinct, |event| &event.body[..]))
            .bind(column(&copies, |same| same.len() as i32))
            .fetch_one(&mut *tx)
            .await?;
        let weight = distinct.iter().copied().map(Self::weight).sum();
        let ticket = enqueue_weighed(&mut tx, &self.context.config.timing, WorkKind::Event, work, weight).await?;
        tx.commit().await?;
        self.publisher.publish(ticket);
        Ok(vec![(); events.len()])
    }
}
