//! Commits a batch of callbacks with its outbox row. Headers are never stored: some carry a secret.

use std::{collections::HashMap, sync::Arc, time::Instant};

use bytes::Bytes;
use paidonce_shared::{
    batcher::Writer,
    db::column,
    queue::{Publisher, WorkKind, enqueue_weighed, weight_of},
    role::Context,
    sql,
    telemetry::{
        metrics::KeyValue,
        trace::{self, Span, SpanKind},
    },
};

use crate::sender::{Outcome, Sender};

pub struct Event {
    pub fingerprint: [u8; 16],
    pub sender: Arc<Sender>,
    pub body_is_signed: bool,
    pub body: Bytes,
}

pub struct Store {
    pub context: Context,
    pub publisher: Publisher,
}

impl Writer for Store {
    type Item = Event;
    type Answer = Outcome;

    fn weight(event: &Event) -> i32 {
        weight_of(event.body.len())
    }

    async fn write(&self, events: &[Event]) -> anyhow::Result<Vec<Outcome>> {
        Span::start("store callbacks", SpanKind::Server).around_fallible(self.store(events)).await
    }
}

impl Store {
    async fn store(&self, events: &[Event]) -> anyhow::Result<Vec<Outcome>> {
        trace::note(|| [KeyValue::new("paidonce.callbacks", events.len() as i64)]);
        // In one order everywhere, so that two pods with the same events cannot deadlock.
        let mut sorted: Vec<&Event> = events.iter().collect();
        sorted.sort_by_key(|event| event.fingerprint);
        let copies: Vec<&[&Event]> = sorted.chunk_by(|a, b| a.fingerprint == b.fingerprint).collect();
        let distinct = column(&copies, |same| same[0]);

        let mut tx = self.context.db.begin().await?;
        let (work, repeated, times): (Vec<i64>, Vec<[u8; 16]>, Vec<i32>) = sqlx::query_as(sql!("store_events"))
            .bind(column(&distinct, |event| &event.fingerprint[..]))
            .bind(column(&distinct, |event| &event.sender.account.merchant))
            .bind(column(&distinct, |event| &event.sender.account.name))
            .bind(column(&distinct, |event| event.sender.account.provider_name()))
            .bind(column(&distinct, |event| event.body_is_signed))
            .bind(column(&distinct, |event| &event.body[..]))
            .bind(column(&copies, |same| same.len() as i32))
            .fetch_one(&mut *tx)
            .await?;
        let weight = distinct.iter().copied().map(Self::weight).sum();
        let ticket = enqueue_weighed(&mut tx, &self.context.config.timing, WorkKind::Event, work, weight).await?;
        let now = Instant::now();
        let unnoted: Vec<&Sender> =
            distinct.iter().map(|event| &*event.sender).filter(|sender| sender.note.is_due(now)).collect();
        if !unnoted.is_empty() {
            let query =
                sqlx::query(sql!("note_last_callbacks")).bind(column(&unnoted, |sender| &sender.account.merchant));
            query.bind(column(&unnoted, |sender| &sender.account.name)).execute(&mut *tx).await?;
        }
        tx.commit().await?;
        self.publisher.publish(ticket);
        unnoted.iter().for_each(|sender| sender.note.done());

        let mut repeats: HashMap<[u8; 16], i32> = repeated.into_iter().zip(times).collect();
        let outcomes = events.iter().map(|event| match repeats.get_mut(&event.fingerprint) {
            Some(left) if *left > 0 => {
                *left -= 1;
                Outcome::Repeat
            }
            _ => Outcome::Stored,
        });
        Ok(outcomes.collect())
    }
}
